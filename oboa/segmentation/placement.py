"""Where a new level goes among the others, and so what it is made from and which borders it keeps to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oboa.errors import OboaError
from oboa.objects.level import Level
from oboa.objects.network import ObjectNetwork
from oboa.objects.reshape.joining import restricted
from oboa.segmentation.method_run import Method


@dataclass(frozen=True)
class Placement:
    """The name of a new level, and the levels around it.

    Attributes
    ----------
    parent : the level just above it.
    region : the level whose borders it may not cross: the parent, or itself if it is cut in place.
    seeds : the level whose objects it joins; None if it starts from pixels.
    source : `region` or `seeds`, whichever the step picks objects from. The others are carried over.
    """

    name: str
    parent: Level | None
    region: Level | None
    seeds: Level | None
    source: Level | None

    def narrowed(self, chosen: np.ndarray) -> Self:
        """The same place with only the chosen objects of `source` in it."""
        if self.source is None or chosen.all():
            return self
        source = restricted(self.source, chosen)
        if self.source is self.seeds:
            return replace(self, seeds=source, source=source)
        seeds = self.seeds and restricted(
            self.seeds, chosen[self.seeds.partition.rows_in(self.source.partition)]
        )
        return replace(self, region=source, seeds=seeds, source=source)


def place_level(
    network: ObjectNetwork,
    name: str,
    *,
    above: str | None,
    below: str | None,
    method: str,
    how: Method,
    partial: bool,
) -> Placement:
    """Find the place of a level, and refuse one that the method cannot fill.

    Parameters
    ----------
    method, how : the method's name, and its declaration.
    partial : whether the step picks only some objects.
    """
    others = [level for level in network.levels if level.name != name]
    names = [level.name for level in others]
    own = network[name] if name in network.names and not (above or below) else None
    if above or below:
        index = names.index(above) if above else names.index(str(below)) + 1
    else:
        index = len(network.above(name)) if own else 0
    parent = others[index - 1] if index else None
    child = others[index] if index < len(others) else None
    starts = how.starts
    if how.splits:
        # It cuts through the finer levels, which are then divided to fit.
        place = Placement(name, parent, region=own or parent, seeds=None, source=own or parent)
    elif own and "pixels" not in starts:
        # It joins the level's own objects.
        place = Placement(name, parent, region=parent, seeds=own, source=own)
    elif own and partial:
        # It segments the chosen objects anew, each within its own outline.
        place = Placement(name, parent, region=own, seeds=child, source=own)
    else:
        source = child if above else parent if below else None
        place = Placement(name, parent, region=parent, seeds=child, source=source)
    if place.seeds and "objects" not in starts:
        raise OboaError(
            f"The method {method} cuts pixels, so it cannot make a level above '{place.seeds.name}'. Make "
            f"this level first, and '{place.seeds.name}' below it."
        )
    if not place.seeds and "pixels" not in starts:
        raise OboaError(f"The method {method} joins objects. Use it on an existing level, or 'above' one.")
    return place
