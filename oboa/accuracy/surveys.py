"""The ground on which maps are judged, and what their gaps mean there.

A gap in a map of land cover is unknown, and is left out. But a map of things, such as buildings, says of each
gap that nothing is there. That ground is the background, on which misses and false detections lie.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.site_maps import FeatureMap
from oboa.errors import OboaError
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

BACKGROUND = "background"
# Things that lie this many times their own extent apart are taken to be in the wrong CRS, not to be missed.
_FARTHEST = 20


@dataclass(frozen=True)
class SurveyArea:
    """Where to look.

    Attributes
    ----------
    ground : a shapely polygon in the CRS of the first map, or None for everywhere.
    of_things : the positions of the sources whose gaps are background. The reference comes after the maps.
    """

    ground: Any = None
    of_things: frozenset[int] = frozenset()

    @classmethod
    def within(cls, area: ClassMap, first: ClassMap) -> SurveyArea:
        return cls(_union(area.polygons(), first.crs))

    def with_things(self, sources: Sequence[ClassMap], of_things: Sequence[int]) -> SurveyArea:
        """This survey, with its ground bounded so that the background has an area.

        The bounds are those of the rasters, or if there is none, a box round all the features.
        """
        import shapely

        outlines = [_outline(each, sources[0]) for each in sources]
        reach = _FARTHEST * math.sqrt(max(shapely.area(outlines)))
        if not (shapely.distance(outlines, outlines[0]) <= reach).all():
            raise no_overlap(sources)
        bounds = [
            own for own, each in zip(outlines, sources, strict=True) if not isinstance(each, FeatureMap)
        ]
        bounds += [] if self.ground is None else [self.ground]
        # The margin keeps a point on the edge of the box inside it.
        bounds = bounds or [shapely.union_all(outlines).envelope.buffer(reach * 1e-12, join_style="mitre")]
        ground = shapely.intersection_all(bounds)
        if not ground.area:
            raise no_overlap(sources)
        return SurveyArea(ground, frozenset(of_things))

    def inside(self, grid: Grid, first: ClassMap) -> Layer | None:
        """A layer that is true on the ground, or None if that is the whole grid."""
        if self.ground is None:
            return None
        mask = replace(grid, boundary=_union(self.shapes(first), grid.crs)).mask
        return None if mask is None else Layer(grid.shape, mask.read)

    def holds(self, features: Any, first: ClassMap) -> np.ndarray:
        """Which features of a GeoDataFrame lie on the ground, judged by a point inside each."""
        if self.ground is None:
            return np.ones(len(features), bool)
        points = features.representative_point()
        return (points.to_crs(first.crs) if first.crs else points).intersects(self.ground).to_numpy()

    def shapes(self, first: ClassMap) -> Any:
        """The ground as a GeoDataFrame."""
        import geopandas

        return geopandas.GeoDataFrame(geometry=[self.ground], crs=first.crs)


def shows_things(source: ClassMap, class_count: int, background: str | None) -> bool:
    """Whether gaps are background, as in a map of one class, or of polygons that lie apart or name one."""
    return class_count == 1 or (isinstance(source, FeatureMap) and bool(background or lies_scattered(source)))


def lies_scattered(source: ClassMap) -> bool:
    """Whether these are polygons that lie apart, as things do, and do not tile the ground."""
    from oboa.accuracy.overlay import is_tiling

    return isinstance(source, FeatureMap) and not is_tiling(source.features.geometry.to_numpy())


def no_overlap(sources: Sequence[ClassMap]) -> OboaError:
    spans = "; ".join(f"{each.name} spans {each.bounds_text}" for each in sources)
    return OboaError(
        f"The overlap is empty: no ground has a class in all of the inputs. {spans}. Check the CRS and the "
        "nodata value of each, that x and y are not swapped, and that any `extent` lies on them."
    )


def require_crs_alike(sources: Sequence[ClassMap]) -> None:
    if len({bool(each.crs) for each in sources}) > 1:
        lacking = next(each for each in sources if not each.crs)
        raise OboaError(f"{lacking.name} has no CRS, but the other inputs have one. Assign it the right CRS.")


def _outline(source: ClassMap, first: ClassMap) -> Any:
    """A raster's footprint, or the box round a vector's features, in the CRS of the first map."""
    import geopandas
    import shapely

    if isinstance(source, FeatureMap):
        shape = shapely.box(*source.features.total_bounds).convex_hull
    else:
        shape = source.grid.footprint
    if source.crs != first.crs and shape.length:
        # Straight sides bend in another CRS.
        shape = shape.segmentize(shape.length / 200)
    return _union(geopandas.GeoDataFrame(geometry=[shape], crs=source.crs), first.crs)


def _union(features: Any, crs: Any) -> Any:
    import shapely

    moved = features.to_crs(crs) if features.crs and crs else features
    shapes = moved.geometry.to_numpy()
    return shapely.union_all(shapely.make_valid(shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]))
