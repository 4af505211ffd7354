"""Accuracy by object: how many of the reference's objects a map finds, and how many of its own are false."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely

from oboa.accuracy.maps import ClassMap
from oboa.accuracy.matching import Renaming, match_classes
from oboa.accuracy.overlay import in_metres, overlaps
from oboa.accuracy.partial_cover import require_same_cover
from oboa.accuracy.site_maps import FeatureMap, SampleMap
from oboa.accuracy.surveys import SurveyArea, lies_scattered, no_overlap, require_crs_alike, shows_things
from oboa.errors import OboaError, listing
from oboa.export.charts import dot_chart
from oboa.export.mapped_ground import ground_with_values
from oboa.export.result import Result, Table, by_column, number, plain
from oboa.expressions.classes import UNCLASSIFIED
from oboa.inputs.covered_ground import Ground
from oboa.samples.samples import find_label
from oboa.samples.units import divide

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from matplotlib.figure import Figure

ALL_CLASSES = "all classes"


class ObjectAccuracy(Result):
    """Objects matched one to one, within each class, where their intersection over union reaches `iou`.

    Attributes
    ----------
    scores : a record for each map and class, and one for all classes of each map. The figures of the first
        map for all classes are attributes too: `precision`, `recall`, `f1`, `found`, `missed` and `false`.
    """

    def __init__(self, scores: Sequence[dict[str, Any]], iou: float, notes: Sequence[str]) -> None:
        self.scores, self.iou, self.notes = scores, iou, notes
        self.precision, self.recall, self.f1 = (scores[0][key] for key in ("precision", "recall", "f1"))
        self.found, self.missed, self.false = (scores[0][key] for key in ("found", "missed", "false"))

    def to_json(self) -> dict[str, Any]:
        headline = {key: value for key, value in self.scores[0].items() if key != "class"}
        return plain(headline | {"iou": self.iou, "scores": self.scores, "notes": self.notes})

    def columns(self) -> dict[str, Any]:
        return by_column(self.scores)

    def tables(self) -> list[Table]:
        rows = [
            [
                name,
                *(f"{score[key]:,}" for key in ("found", "missed", "false")),
                *(number(score[key]) for key in ("precision", "recall", "f1", "mean_iou")),
            ]
            for name, score in self._shown().items()
        ]
        header = ["", "Found", "Missed", "False", "Precision", "Recall", "F1", "Mean IoU of found"]
        return [Table(f"Accuracy by object, at an intersection over union of {self.iou:g}", header, rows)]

    def plot(self) -> Figure:
        """The precision, recall and F1 of each class."""
        shown = self._shown()
        series = {
            key.capitalize(): [each[key] for each in shown.values()] for key in ("precision", "recall", "f1")
        }
        return dot_chart(list(shown), series, f"By object, at an IoU of {self.iou:g}", right=1.03)

    def _shown(self) -> dict[str, dict[str, Any]]:
        """The scores by name. The total of a single class would only repeat it."""
        single = len({score["class"] for score in self.scores}) == 2
        scores = [score for score in self.scores if not (single and score["class"] == ALL_CLASSES)]
        return {f"{score['map']}: {score['class']}": score for score in scores}


class _Things(NamedTuple):
    """Objects cut to the survey's ground. Those that are not `counted` may still be another's match."""

    shapes: np.ndarray
    classes: np.ndarray
    counted: np.ndarray
    trained: np.ndarray


def score_objects(
    maps: Sequence[ClassMap],
    reference: ClassMap,
    renaming: Renaming,
    survey: SurveyArea,
    *,
    training: Sequence[ClassMap] = (),
    background: str | None = None,
    iou: float = 0.5,
) -> ObjectAccuracy:
    """Score the objects of the classes that the reference has, on the ground that all sources cover."""
    if isinstance(reference, SampleMap) or (isinstance(reference, FeatureMap) and reference.points):
        raise OboaError(
            f"Scoring by object needs outlines, but {reference.name} holds samples. Give polygons."
        )
    sources = [*maps, reference]
    require_crs_alike(sources)
    survey = survey.with_things(sources, ())
    if not len(reference.object_codes):
        raise no_overlap(sources)
    matched = match_classes(sources, [each.object_codes for each in sources], renaming, lenient=True)
    classes = [matched.classes_of(index, each.object_codes) for index, each in enumerate(sources)]
    named = background or (reference.vector.background if isinstance(reference, FeatureMap) else "")
    no_objects = {-1, find_label(matched.classes, named), find_label(matched.classes, UNCLASSIFIED)}
    scored = [index for index in np.unique(classes[-1]).tolist() if index not in no_objects]

    of_things = _of_things(sources, classes, named)
    for index, each in enumerate(sources):
        if index not in of_things and not each.knows_its_ground:
            survey = survey.cut_to(_own_cover(each), sources)
    require_same_cover(sources, of_things, survey, matched)

    like = survey.shapes(maps[0])
    ground = shapely.get_parts(in_metres(like, like))
    trained = np.concatenate([ground[:0], *(in_metres(each.features, like) for each in training)])
    *found, truth = (
        _things(each.polygons(np.isin(own, scored)), own, like, ground, trained)
        for each, own in zip(sources, classes, strict=True)
    )
    if not truth.counted.any():
        raise no_overlap(sources)
    if truth.trained[truth.counted].all():
        raise OboaError(
            f"All objects of {reference.name} on the map were also used for training, so none is left to "
            "score. Train on a part of the ground, and score another."
        )
    names = {index: matched.classes[index] for index in scored}
    scores = [
        {"map": each.name, **score}
        for each, things in zip(maps, found, strict=True)
        for score in _scores(things, truth, names, iou)
    ]
    notes = list(matched.notes)
    if others := sorted(set(np.concatenate(classes).tolist()) - no_objects - set(scored)):
        notes.append(
            f"Not scored, as the reference has none: {listing(matched.classes[each] for each in others)}."
        )
    unsure = [sources[index].name for index in of_things if not sources[index].knows_its_ground]
    if unsure and not survey.is_given:
        notes.append(
            f"All ground counts as surveyed or mapped in {listing(unsure)}. If only a part was, give that "
            "part as `extent`."
        )
    if beyond := np.count_nonzero(~truth.counted):
        notes.append(f"{beyond:,} objects of the reference lie off the ground compared, and are left out.")
    if left_out := np.count_nonzero(truth.trained & truth.counted):
        notes.append(f"{left_out:,} objects of the reference hold training samples, and are left out.")
    return ObjectAccuracy(scores, iou, notes)


def _of_things(sources: Sequence[ClassMap], classes: Sequence[np.ndarray], background: str) -> list[int]:
    """The sources whose gaps are open ground. The others show land cover, and say nothing of their gaps."""
    *mapped, true = (set(np.unique(own).tolist()) for own in classes)
    *maps, reference = sources
    found = [
        index
        for index, (each, own) in enumerate(zip(maps, mapped, strict=True))
        if len(own) == 1 or (background and isinstance(each, FeatureMap)) or lies_scattered(each)
    ]
    all_found = len(found) == len(maps) and isinstance(reference, FeatureMap) and true <= set().union(*mapped)
    return [*found, len(maps)] if all_found or shows_things(reference, len(true), background) else found


def _own_cover(source: ClassMap) -> Ground:
    if isinstance(source, FeatureMap):
        return Ground(shapely.union_all(source.features.geometry.to_numpy()), source.crs)
    return ground_with_values([source.layer(source.grid)], source.grid, source.workspace)


def _things(
    features: GeoDataFrame, classes: np.ndarray, like: GeoDataFrame, ground: np.ndarray, trained: np.ndarray
) -> _Things:
    """Cut the objects to the survey's ground. One is counted if at least half of it lies there."""
    whole = in_metres(features, like)
    parts = overlaps(whole, ground)
    shapes = np.full(len(whole), None, object)
    for index, part in zip(parts.first.tolist(), parts.shapes, strict=True):
        shapes[index] = part if shapes[index] is None else shapes[index].union(part)
    own, samples = shapely.STRtree(trained).query(whole, "intersects")
    holds_samples = np.isin(np.arange(len(whole)), own[~shapely.touches(whole[own], trained[samples])])
    return _Things(
        shapes, classes[features.index], shapely.area(shapes) >= shapely.area(whole) / 2, holds_samples
    )


def _scores(found: _Things, truth: _Things, names: dict[int, str], iou: float) -> list[dict[str, Any]]:
    mapped, true, fits = _pairs(found, truth, iou)
    wanted, claimed = truth.counted & ~truth.trained, found.counted & ~found.trained
    claimed[mapped] = False
    scores = []
    for name, indices in [(ALL_CLASSES, list(names)), *((name, [index]) for index, name in names.items())]:
        present = wanted & np.isin(truth.classes, indices)
        hits, false = int(present[true].sum()), int((claimed & np.isin(found.classes, indices)).sum())
        missed = int(present.sum()) - hits
        scores.append(
            {
                "class": name,
                "found": hits,
                "missed": missed,
                "false": false,
                "precision": float(divide(hits, hits + false)),
                "recall": float(divide(hits, hits + missed)),
                "f1": float(divide(2 * hits, 2 * hits + missed + false)),
                "mean_iou": float(divide(fits[present[true]].sum(), hits)),
            }
        )
    return scores


def _pairs(found: _Things, truth: _Things, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matched objects of each side, with their intersection over union. The best fits choose first."""
    mapped, true, _, shared = overlaps(found.shapes, truth.shapes, least)
    fits = shared / (shapely.area(found.shapes)[mapped] + shapely.area(truth.shapes)[true] - shared)
    # Rounding keeps a fit of exactly one half from falling either way.
    possible = np.flatnonzero((fits.round(9) >= least) & (found.classes[mapped] == truth.classes[true]))
    taken_mapped, taken_true = np.zeros(len(found.shapes), bool), np.zeros(len(truth.shapes), bool)
    chosen = []
    for pair in possible[np.argsort(-fits[possible], kind="stable")].tolist():
        if not taken_mapped[mapped[pair]] and not taken_true[true[pair]]:
            taken_mapped[mapped[pair]] = taken_true[true[pair]] = True
            chosen.append(pair)
    return mapped[chosen], true[chosen], fits[chosen]
