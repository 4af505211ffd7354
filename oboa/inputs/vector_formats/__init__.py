"""A reader for each kind of vector file. Field names are read at once, and features later."""
