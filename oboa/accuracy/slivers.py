"""Which changes are too small or too narrow to count."""

from __future__ import annotations

import math
from dataclasses import dataclass

import geopandas
import numpy as np
import shapely

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.overlay import in_metres
from oboa.accuracy.site_maps import SiteMap
from oboa.objects.partition import Partition
from oboa.runtime.blocks import BLOCK, Raster, Window, blocks, read_window
from oboa.scene.grid import Grid

# GEOS draws a circle as a polygon, so pixels decide only the widths that are this far from the limit.
_DOUBT = 0.02


@dataclass(frozen=True)
class Slivers:
    """A sliver is under `min_area` square metres, or nowhere wider than `min_width` metres."""

    min_area: float
    min_width: float

    @property
    def least_area(self) -> float:
        """The area under which any shape is a sliver, since even a disc that small is too narrow."""
        return max(self.min_area, math.pi * self.min_width**2 / 4) * (1 - 1e-9)

    def among(self, features: geopandas.GeoDataFrame, areas: np.ndarray) -> np.ndarray:
        slivers = areas < self.least_area
        if self.min_width and not slivers.all():
            shapes = in_metres(features[~slivers], features, local=True)
            slivers[~slivers] = shapely.is_empty(shapely.buffer(shapes, -self.min_width / 2, quad_segs=4))
        return slivers

    def without(self, source: ClassMap, chosen: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """Which of a map's `chosen` objects are no slivers.

        Buffering is slow, so it is left to the objects that their pixels do not settle. On square pixels and
        at the default width, there are none.
        """
        doubtful = chosen & (areas >= self.least_area)
        if not (self.min_width and doubtful.any()):
            return doubtful
        real = np.zeros_like(doubtful)
        if not isinstance(source, SiteMap):
            needed, enough = self._rectangles(source.grid)
            if max(enough) <= BLOCK:
                real = doubtful & _holding(source.partition, enough)
                doubtful &= ~real & (needed != enough and _holding(source.partition, needed))
        if doubtful.any():
            shapes = source.polygons(doubtful)
            real[shapes.index[~self.among(shapes, areas[shapes.index])]] = True
        return real

    def _rectangles(self, grid: Grid) -> list[tuple[int, int]]:
        """The rows and columns that a disc of `min_width` always touches, and that always hold one."""
        lattice = np.meshgrid(*(np.linspace(0, side, 17) for side in grid.shape))
        steps = grid.steps(*lattice).reshape(2, 2, -1)[:, ::-1]
        lengths = np.hypot(*steps)
        skew = np.abs(steps.prod(axis=1).sum(axis=0) / lengths.prod(axis=0)).max()
        inscribed = (1 - _DOUBT) * self.min_width / math.sqrt(2 + 2 * skew) / lengths.max(axis=1)
        around = (1 + _DOUBT) * self.min_width / math.sqrt(1 - skew**2) / lengths.min(axis=1)
        # A pixel at a pole has no width, and so no rectangle is enough.
        sides = np.fmin([np.ceil(inscribed), np.floor(around) + 1], BLOCK + 1)
        return [(int(rows), int(cols)) for rows, cols in sides]


def _holding(partition: Partition, shape: tuple[int, int]) -> np.ndarray:
    """Which objects hold a rectangle of so many rows and columns."""
    found = np.zeros(partition.count + 1, bool)
    for ids in partition.workspace.map(_ids_holding, blocks(partition.shape), partition.labels, shape):
        found[ids] = True
    return found[1:]


def _ids_holding(window: Window, labels: Raster, shape: tuple[int, int]) -> np.ndarray:
    reach = Window(window.top, window.left, window.bottom + shape[0] - 1, window.right + shape[1] - 1)
    ids = read_window(labels, reach)
    for side in shape:
        # An id stays where a run of `length` of it starts, and each round can double that length.
        length = 1
        while step := min(length, side - length):
            ids, length = ids[step:] * (ids[step:] == ids[:-step]), length + step
        ids = ids.T
    ids = ids.ravel()
    return np.unique(ids[np.append(True, ids[1:] != ids[:-1])])
