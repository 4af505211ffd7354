"""Cutting the objects of existing levels, in ways that keep the levels nested."""

import numpy as np

from oboa.objects.level import Level
from oboa.objects.network import ObjectNetwork
from oboa.objects.reshape.connected import constant_areas
from oboa.scene.layer import Layer


def divided(level: Level, codes: Layer) -> tuple[Level, np.ndarray]:
    """The level, cut wherever a layer changes; and the old row of each object, whose state it keeps."""
    old = level.partition
    pieces = constant_areas([old.as_layer(), codes], old.workspace)
    owners, (found,) = pieces.rows_in(old), old.moments(codes)
    # An object that the layer does not cut stays one, even if it has several parts.
    parts = np.where((found.low == found.high)[owners], 0, np.arange(pieces.count))
    keys, groups = np.unique(owners * pieces.count + parts, return_inverse=True)
    if len(keys) == old.count:
        return level, np.arange(old.count)
    old_rows = keys // pieces.count
    return Level(level.name, pieces.grouped(groups, touching=old.connected), level.state[old_rows]), old_rows


def divide_finer_levels(network: ObjectNetwork, level: Level) -> None:
    """After a level has been cut, cut those below it along the same lines."""
    for finer in network.below(level.name):
        network.replace(divided(finer, level.partition.as_layer())[0])
