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
from oboa.inputs.covered_ground import Ground
from oboa.objects.partition import Partition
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
    is_given : whether the user has named the ground.
    """

    ground: Any = None
    of_things: frozenset[int] = frozenset()
    is_given: bool = False

    @classmethod
    def within(cls, area: ClassMap, first: ClassMap) -> SurveyArea:
        return cls(_union(area.polygons(), first.crs), is_given=True)

    def with_things(self, sources: Sequence[ClassMap], of_things: Sequence[int]) -> SurveyArea:
        """This survey, with its ground bounded so that the background has an area.

        The bounds are those of the rasters and the ground that any source is known to cover. If there is
        neither, they are a box round all the features.
        """
        import shapely

        outlines = [each.span.in_crs(sources[0].crs) for each in sources]
        reach = _FARTHEST * math.sqrt(max(shapely.area(outlines)))
        if not (shapely.distance(outlines, outlines[0]) <= reach).all():
            raise no_overlap(sources)
        bounds = [
            own for own, each in zip(outlines, sources, strict=True) if not isinstance(each, FeatureMap)
        ]
        bounds += [each.ground.in_crs(sources[0].crs) for each in sources if each.ground]
        bounds += [] if self.ground is None else [self.ground]
        # The margin keeps a point on the edge of the box inside it.
        bounds = bounds or [shapely.union_all(outlines).envelope.buffer(reach * 1e-12, join_style="mitre")]
        return SurveyArea(_shared(bounds, sources), frozenset(of_things), self.is_given)

    def cut_to(self, ground: Ground, sources: Sequence[ClassMap]) -> SurveyArea:
        return replace(self, ground=_shared([self.ground, ground.in_crs(sources[0].crs)], sources))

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
    """Whether its objects lie apart, as things do, and do not tile the ground."""
    from oboa.accuracy.overlay import is_tiling

    if isinstance(source, FeatureMap):
        return not is_tiling(source.features.geometry.to_numpy())
    return _lie_apart(source.partition)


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


def _shared(polygons: Sequence[Any], sources: Sequence[ClassMap]) -> Any:
    import shapely

    from oboa.accuracy.overlay import areal

    (ground,) = areal(np.array([shapely.intersection_all(polygons)]))
    if not ground.area:
        raise no_overlap(sources)
    return ground


def _lie_apart(partition: Partition) -> bool:
    """Whether the objects of a raster have nodata on most of their sides."""
    edges = partition.edges
    return bool(
        4 * edges.border.sum() < edges.perimeter.sum()
        and partition.extent.pixels.sum() < 0.95 * math.prod(partition.shape)
    )


def _union(features: Any, crs: Any) -> Any:
    import shapely

    moved = features.to_crs(crs) if features.crs and crs else features
    shapes = moved.geometry.to_numpy()
    return shapely.union_all(shapely.make_valid(shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]))
