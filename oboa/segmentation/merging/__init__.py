"""The engine of multiresolution segmentation: costs, rounds of merges, tiles and their schedule.

Start with `graph`, which holds the data, and `rounds`, which merges it. `tiles` and `schedule` split a scene
into such graphs. `runtime.lanes` and `row_pairs` give the kernels their vector instructions.
"""
