"""Joining the objects of a level, in ways that keep the levels nested."""

import numpy as np

from oboa.objects.groups import best_in_group, connected_groups, weighted_mean
from oboa.objects.level import Level


def may_join(level: Level, parent: Level | None, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Which pairs of objects share a parent and a thematic area, and are both corrected or both not."""
    zones, edited = level.state["zone"], level.state["edited"]
    permitted = (zones[first] == zones[second]) & (edited[first] == edited[second])
    if parent:
        parents = level.partition.rows_in(parent.partition)
        permitted &= parents[first] == parents[second]
    return permitted


def same_class_groups(level: Level, chosen: np.ndarray, permitted: np.ndarray | bool = True) -> np.ndarray:
    """Groups of touching chosen objects of one class. `permitted` is per edge."""
    first, second = level.partition.edges[:2]
    classes = level.state["class"]
    joined = permitted & chosen[first] & chosen[second] & (classes[first] == classes[second])
    return connected_groups(level.partition.count, first[joined], second[joined])


def joined_level(
    level: Level, groups: np.ndarray, *, leading: np.ndarray | None = None, stored: bool = True
) -> Level:
    """The level in which each group is one object. `stored` is as for `Partition.grouped`."""
    partition = level.partition.grouped(groups, stored=stored)
    if partition is level.partition:
        return level
    return Level(level.name, partition, joined_state(level, groups, leading=leading))


def joined_state(level: Level, groups: np.ndarray, *, leading: np.ndarray | None = None) -> np.ndarray:
    """A group has the class of its `leading` or largest member, and that class's mean membership."""
    pixels, old, count = level.partition.extent.pixels.astype(float), level.state, int(groups.max()) + 1
    state = old.take(
        best_in_group(groups, pixels if leading is None else np.where(leading, np.inf, pixels), count)
    )
    agreeing = pixels * (old["class"] == state["class"][groups])
    state["membership"] = weighted_mean(groups, old["membership"], agreeing, count)
    state["edited"] = np.bincount(groups, old["edited"], count) > 0
    state["parts"] = np.bincount(groups, old["parts"], count)
    return state


def restricted(level: Level, chosen: np.ndarray) -> Level:
    """The level with only the chosen objects."""
    groups = np.where(chosen, np.cumsum(chosen) - 1, -1)
    return Level(level.name, level.partition.grouped(groups), level.state.compress(chosen))
