"""Refuses to compare things that plainly cover different ground, where nothing says what each side covers."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.matching import MatchedClasses
from oboa.accuracy.site_maps import SiteMap
from oboa.accuracy.surveys import SurveyArea
from oboa.errors import OboaError
from oboa.inputs.covered_ground import evenly_chosen, out_of_reach, places_on, spacings
from oboa.scene.alignment import transformer

# So many of one side's things must lie out of the other's reach, and make up this share of them.
_FEWEST_BEYOND, _PLAIN_SHARE = 8, 0.1
# Things that lie so many times further apart than the rest are strays, and must make up a larger share.
_THINNED, _PLAIN_SHARE_OF_STRAYS = 3, 0.4


def require_same_cover(
    sources: Sequence[ClassMap],
    of_things: Collection[int],
    survey: SurveyArea,
    matched: MatchedClasses | None = None,
) -> None:
    """Check each map against the last source. `of_things` are those whose gaps count as open ground."""
    first, last = sources[0], len(sources) - 1
    for index in of_things:
        own = sources[index]
        if survey.is_given or own.knows_its_ground or not len(boxes := _boxes(own, first)):
            continue
        # Finding a raster's things takes a while, and is needless if these reach everywhere.
        if not out_of_reach(boxes, places_on(survey.ground)).any():
            continue
        for other in range(last) if index == last else [last]:
            alike = None
            if matched:
                classes = [matched.classes_of(each, sources[each].object_codes) for each in (index, other)]
                alike = np.isin(classes[1], classes[0][classes[0] >= 0])
            if share := _share_beyond(boxes, _boxes(sources[other], first, alike), survey):
                raise _covers_a_part(own, sources[other], share, boxes, survey)


def _share_beyond(boxes: np.ndarray, others: np.ndarray, survey: SurveyArea) -> float:
    """The share of the other things that these do not reach, or 0 if chance or thinning out explains it."""
    import shapely

    centres = (others[:, :2] + others[:, 2:]) / 2
    on_ground = shapely.intersects_xy(survey.ground, *centres.T)
    if on_ground.sum() < _FEWEST_BEYOND:
        return 0
    # One huge false object should not pass for a district.
    areas = np.minimum(_areas(others), _areas(boxes).max())
    chosen, weights = np.unique(evenly_chosen(areas[on_ground]), return_counts=True)
    places = centres[on_ground][chosen]
    beyond = out_of_reach(boxes, places)
    if beyond.sum() < _FEWEST_BEYOND:
        return 0
    share = np.average(beyond, weights=weights)
    if share >= _PLAIN_SHARE_OF_STRAYS:
        return share
    apart = spacings(places, places)
    crowded = beyond & (apart <= _THINNED * np.median(apart[~beyond]))
    return share if np.average(crowded, weights=weights) >= _PLAIN_SHARE else 0


def _boxes(source: ClassMap, first: ClassMap, keep: np.ndarray | None = None) -> np.ndarray:
    """The bounds of the objects that `keep` selects, in the CRS of the first map."""
    if isinstance(source, SiteMap):
        rows, (left, bottom, right, top) = source.features.index, source.features.bounds.to_numpy().T
        x, y = np.array([left, right]), np.array([bottom, top])
    else:
        rows, extent = slice(None), source.partition.extent
        x, y = source.grid.to_map([extent.bottom, extent.top], [extent.left, extent.right])
    if source.crs and first.crs and source.crs != first.crs:
        x, y = transformer(source.crs.to_wkt(), first.crs.to_wkt()).transform(x, y)
    boxes = np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
    return boxes[np.isfinite(boxes).all(axis=1) & (True if keep is None else keep[rows])]


def _areas(boxes: np.ndarray) -> np.ndarray:
    return np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)


def _covers_a_part(
    own: ClassMap, other: ClassMap, share: float, boxes: np.ndarray, survey: SurveyArea
) -> OboaError:
    part, whole = (
        ",".join(f"{edge:.10g}" for edge in bounds)
        for bounds in ([*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)], survey.ground.bounds)
    )
    return OboaError(
        f"{own.name} seems to cover only a part of the ground: it has nothing near {share:.0%} of the things "
        f"in {other.name}, and does not say where it ends. Give the ground that both cover as `extent`, in "
        f"polygons or bounds. The box round its own things is --extent {part}. If it really has nothing "
        f"beyond them, give the whole: --extent {whole}."
    )
