"""The objects that an export writes, and how their polygons are to be finished."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oboa.expressions.terms import Term
from oboa.objects.level import Level
from oboa.objects.objects import Objects
from oboa.objects.reshape.joining import joined_level, restricted, same_class_groups


@dataclass(frozen=True)
class Finish:
    """The options of `export` that shape polygons. Lengths are in metres, and areas in square metres."""

    dissolve: bool = False
    simplify: float = 0
    smooth: float = 0
    square: bool = False
    min_area: float = 0
    fill_holes: float = 0
    crs: Any = None

    @property
    def reshapes(self) -> bool:
        """Whether it takes more than tracing, which can be done a batch at a time."""
        return self.reshapes_outlines or bool(self.crs)

    @property
    def reshapes_outlines(self) -> bool:
        return bool(self.smooth or self.square or self.min_area or self.fill_holes)


@dataclass(frozen=True)
class Selection:
    """A level's objects, with a flag for each that is to be written, and the id of each one's parent."""

    objects: Objects
    chosen: np.ndarray
    parents: np.ndarray

    @property
    def level(self) -> Level:
        """A level of the chosen objects alone."""
        return self.objects.level if self.chosen.all() else restricted(self.objects.level, self.chosen)

    def columns(self, features: Mapping[str, Term]) -> dict[str, np.ndarray]:
        """The attributes of every object, chosen or not."""
        return self.objects.columns(features) | {"parent": self.parents}

    def dissolved(self) -> "Selection":
        """Touching objects of one class as one."""
        return self.joined(same_class_groups(self.objects.level, self.chosen))

    def joined(self, groups: np.ndarray, *, leading: np.ndarray | None = None) -> "Selection":
        """Each group as one object, with the class of its `leading` member. See `joined_level`.

        An object that spreads over several parents has parent 0.
        """
        objects = self.objects
        # The joined objects get a network of their own, without the levels whose borders they cross.
        level = joined_level(objects.level, groups, leading=leading, stored=False)
        levels = [level, *objects.network.below(objects.name)]
        network = objects.network.with_levels(levels)
        parents = np.zeros(level.partition.count, self.parents.dtype)
        parents[groups] = self.parents
        parents[groups[parents[groups] != self.parents]] = 0
        return Selection(
            Objects(objects.scene, network, objects.name), np.bincount(groups, self.chosen) > 0, parents
        )
