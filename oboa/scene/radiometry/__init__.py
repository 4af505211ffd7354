"""Putting bands on one scale, and another scene on that of the first."""
