"""How well segments fit reference outlines, by the measures of Clinton et al. (2010) and others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.overlay import in_metres, overlaps
from oboa.accuracy.partial_cover import require_same_cover
from oboa.accuracy.site_maps import FeatureMap
from oboa.accuracy.surveys import SurveyArea, lies_scattered, no_overlap, require_crs_alike
from oboa.export.charts import dot_chart
from oboa.export.result import Result, Table, by_column, number, plain
from oboa.objects.groups import largest_of_each

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = {
    "over_segmentation": "Over-segmentation (OS2; best 0)",
    "under_segmentation": "Under-segmentation (US2; best 0)",
    "over_segmentation_matched": "Over-segmentation, all matches (OS1; best 0)",
    "under_segmentation_matched": "Under-segmentation, all matches (US1; best 0)",
    "area_fit_index": "Area fit index (best 0)",
    "iou": "Intersection over union (best 1)",
    "precision": "Precision (best 1)",
    "recall": "Recall (best 1)",
    "f_measure": "F-measure (best 1)",
}
_COUNTS = {
    "outlines": "Outlines that overlap",
    "segments": "Segments that overlap",
    "missed": "Outlines that meet no segment",
    "false": "Lone segments that meet no outline",
    "found": "Outlines found (IoU above 0.5)",
}


def score_segments(
    segmentations: Sequence[ClassMap], reference: ClassMap, survey: SurveyArea
) -> SegmentationQuality:
    """Score each segmentation on the same outlines: those that lie on the ground of every one."""
    require_crs_alike([*segmentations, reference])
    first, outlines, notes = segmentations[0], reference.polygons(), []
    if survey.ground is not None or any(
        each.ground or not isinstance(each, FeatureMap) for each in segmentations
    ):
        survey = survey.with_things(segmentations, ())
    on_ground = survey.holds(outlines, first)
    if not on_ground.all():
        notes.append(
            f"{np.sum(~on_ground):,} of the {len(outlines):,} outlines lie off the map, and are left out."
        )
    shapes, scores = in_metres(outlines, outlines, local=True)[on_ground], {}
    # Segments that tile a scene claim nothing of the ground between the outlines, but lone ones do.
    are_lone = [lies_scattered(each) for each in segmentations]
    sources = [*segmentations, reference]
    of_things = [
        index for index, lone in enumerate(are_lone) if lone or isinstance(sources[index], FeatureMap)
    ]
    of_things += [len(segmentations)] if all(are_lone) else []
    require_same_cover(sources, of_things, survey.with_things(sources, ()))
    for source, detections in zip(segmentations, are_lone, strict=True):
        features = source.polygons(near=None if detections else outlines)
        claimed = survey.holds(features, first) & detections
        if (score := fit(in_metres(features, outlines, local=True), shapes, claimed)) is None:
            raise no_overlap([source, reference])
        scores[source.name] = score
    return SegmentationQuality(scores, notes)


def fit(segments: np.ndarray, outlines: np.ndarray, claimed: np.ndarray) -> dict[str, float] | None:
    """The `MEASURES` for polygons in one equal-area CRS; None if none overlap.

    An outline that meets no segment is missed. A `claimed` segment that meets no outline is false.
    """
    outline, segment, _, shared = overlaps(outlines, segments)
    if not len(shared):
        return None
    false = claimed & ~np.isin(np.arange(len(segments)), segment)
    outline_area, segment_area = shapely.area(outlines)[outline], shapely.area(segments)[segment]
    over, under = 1 - shared / outline_area, 1 - shared / segment_area
    best_segment, best_outline = largest_of_each(outline, shared), largest_of_each(segment, shared)
    matched = (
        (over < 0.5)
        | (under < 0.5)
        | shapely.intersects(segments[segment], shapely.centroid(outlines)[outline])
        | shapely.intersects(outlines[outline], shapely.centroid(segments[segment]))
    )
    precision = shared[best_outline].sum() / (
        segment_area[best_outline].sum() + shapely.area(segments[false]).sum()
    )
    recall = shared[best_segment].sum() / shapely.area(outlines).sum()
    iou = (shared / (outline_area + segment_area - shared))[best_segment]
    return {
        "outlines": len(best_segment),
        "segments": len(best_outline),
        "missed": len(outlines) - len(best_segment),
        "false": int(false.sum()),
        "found": np.count_nonzero(iou > 0.5),
        "over_segmentation": 1 - (1 - over[best_segment]).sum() / len(outlines),
        "under_segmentation": under[best_segment].mean(),
        "over_segmentation_matched": over[matched].mean() if matched.any() else np.nan,
        "under_segmentation_matched": under[matched].mean() if matched.any() else np.nan,
        "area_fit_index": (1 - segment_area / outline_area)[best_segment].mean(),
        "iou": iou.sum() / len(outlines),
        "precision": precision,
        "recall": recall,
        "f_measure": 2 * precision * recall / (precision + recall),
    }


class SegmentationQuality(Result):
    """The fit of one or more segmentations to the same outlines.

    Attributes
    ----------
    scores : by segmentation, then by measure. `quality["f_measure"]` is that of the first segmentation.
    """

    def __init__(self, scores: Mapping[str, Mapping[str, float]], notes: Sequence[str] = ()) -> None:
        self.scores, self.notes = plain(scores), notes

    def __getitem__(self, measure: str) -> float:
        return next(iter(self.scores.values()))[measure]

    def to_json(self) -> dict[str, Any]:
        return {"segmentations": self._records(), "notes": list(self.notes)}

    def columns(self) -> dict[str, Any]:
        return by_column(self._records())

    def tables(self) -> list[Table]:
        columns = self.columns()
        rows = [[label, *map(number, np.array(columns[key], float))] for key, label in MEASURES.items()]
        rows += [[label, *(f"{count:,}" for count in columns[key])] for key, label in _COUNTS.items()]
        return [Table("Fit of segments to the reference outlines", ["", *self.scores], rows)]

    def plot(self) -> Figure:
        """The over- and under-segmentation and the F-measure of each segmentation."""
        keys, columns = ("over_segmentation", "under_segmentation", "f_measure"), self.columns()
        series = {key.replace("_", "-").capitalize(): np.array(columns[key]) for key in keys}
        return dot_chart(list(self.scores), series, "Score", right=1.03)

    def _records(self) -> list[dict[str, Any]]:
        return [{"segmentation": name, **scores} for name, scores in self.scores.items()]
