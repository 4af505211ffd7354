"""The ground that a file of things covers: as it is recorded, or as far as its things can tell.

A file of buildings does not show where its survey ended. Beyond that end, its gaps are not open ground.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

_TAG = "OBOA_MAPPED_GROUND"
# An outline with more vertices, such as one round every speck of cloud, would swell a file's header.
_MOST_VERTICES = 50_000
_PLACES_TO_JUDGE_BY, _LATTICE = 500, 24
# A thing's spacing is its distance from its third nearest neighbour. Things reach so many spacings out.
_NEIGHBOURS, _REACH = 3, 1.5
# A few things lie far apart, but reach no further beyond the box round them than this share of the ground.
_WIDEST_MARGIN = 0.3


class Ground(NamedTuple):
    """A shapely polygon and its CRS. Unless it `is_exact`, only some part of it may have been covered."""

    shape: Any
    crs: Any
    is_exact: bool = True

    def in_crs(self, crs: Any) -> Any:
        import shapely

        from oboa.inputs.placing import placed

        if not (self.crs and crs) or crs == self.crs:
            return self.shape
        # Straight sides bend in another CRS.
        dense = self.shape.segmentize(self.shape.length / 200)
        return placed(np.array([dense]), self.crs, crs)[0] or shapely.Polygon()

    def tags(self, size: int) -> dict[str, str]:
        """The metadata that record this ground, in a file of `size` features or pixels."""
        import shapely

        if shapely.get_num_coordinates(self.shape) > _MOST_VERTICES:
            return {}
        outline = shapely.to_wkt(self.shape, rounding_precision=-1)
        crs = self.crs and self.crs.to_wkt()
        return {_TAG: json.dumps({"size": size, "exact": self.is_exact, "crs": crs, "outline": outline})}


def recorded_ground(tags: Mapping[str, str], size: int) -> Ground | None:
    """Undo `Ground.tags`. GDAL copies metadata to clipped and merged files, so the size must still hold."""
    import shapely
    from rasterio.crs import CRS

    try:
        record = json.loads(tags[_TAG])
        crs = record["crs"] and CRS.from_wkt(record["crs"])
        ground = Ground(shapely.from_wkt(record["outline"]), crs, record["exact"])
        return ground if record["size"] == size and shapely.area(ground.shape) > 0 else None
    except (KeyError, TypeError, ValueError, shapely.errors.GEOSException):
        return None


def out_of_reach(boxes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Which places, as rows of x and y, lie further from all the things than those lie from each other.

    `boxes` has a row of west, south, east and north for each thing.
    """
    if not len(places):
        return np.zeros(0, bool)
    sides = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    typical = evenly_chosen(sides**2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = _REACH * np.median(np.maximum(spacings(centres, centres[typical]), sides[typical]))
    west, south = (boxes[:, :2] - reach).T.copy()
    east, north = (boxes[:, 2:] + reach).T.copy()
    near = np.array([((west <= x) & (x <= east) & (south <= y) & (y <= north)).any() for x, y in places])
    margin = _WIDEST_MARGIN * np.ptp(places, axis=0).max()
    within = (places >= boxes[:, :2].min(axis=0) - margin) & (places <= boxes[:, 2:].max(axis=0) + margin)
    return ~(near & within.all(axis=1))


def spacings(places: np.ndarray, some: np.ndarray) -> np.ndarray:
    """The spacing at some of the places."""
    rank, (xs, ys) = min(_NEIGHBOURS, len(places) - 1), places.T.copy()
    return np.sqrt([np.partition((xs - x) ** 2 + (ys - y) ** 2, rank)[rank] for x, y in some])


def evenly_chosen(areas: np.ndarray) -> np.ndarray:
    """The indices of a few things, each as often as its area deserves, so that specks count for little."""
    totals = np.cumsum(areas if areas.any() else areas + 1)
    return np.searchsorted(totals, (np.arange(_PLACES_TO_JUDGE_BY) + 0.5) / _PLACES_TO_JUDGE_BY * totals[-1])


def places_on(polygon: Any) -> np.ndarray:
    """Rows of x and y that are spread evenly over a polygon."""
    import shapely

    west, south, east, north = polygon.bounds
    steps = (np.arange(_LATTICE) + 0.5) / _LATTICE
    x, y = np.meshgrid(west + steps * (east - west), south + steps * (north - south))
    return np.stack([x, y], axis=-1)[shapely.intersects_xy(polygon, x, y)]
