"""Districts: the parts of a level that are described one at a time, each with a margin for context.

They depend only on the objects and the layers, never on workers or memory.
"""

import math
from typing import NamedTuple

import numpy as np

from oboa.objects.partition import Partition
from oboa.runtime.blocks import Window, blocks, blocks_under

# The margin is this many objects wide, which is well beyond the reach of the default context.
MARGIN = 32


class District(NamedTuple):
    """`rows` are the objects whose first pixel lies in the district; `view` includes the margin."""

    view: Window
    rows: np.ndarray


def districts_of(partition: Partition, side: int) -> list[District]:
    """Districts of equal size, at most about `side` objects across. Empty ones are left out."""
    extent, (height, width) = partition.extent, partition.shape
    object_width = math.sqrt(extent.pixels.mean())
    down, across = (math.ceil(size / math.ceil(size / (side * object_width))) for size in (height, width))
    cores = blocks(partition.shape, down, across)
    home = extent.top // down * math.ceil(width / across) + extent.first_col // across
    members = np.split(np.argsort(home, kind="stable"), np.cumsum(np.bincount(home, minlength=len(cores))))
    return [
        District(core.grown(math.ceil(MARGIN * object_width)).clipped(partition.shape), rows)
        for core, rows in zip(cores, members, strict=False)
        if len(rows)
    ]


def blocks_in(view: Window) -> list[Window]:
    """The parts of the scene's blocks that lie in a view."""
    return [block.within(view) for block in blocks_under(view, (view.bottom, view.right))]
