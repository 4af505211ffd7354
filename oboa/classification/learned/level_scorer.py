"""Describing and scoring all objects of a level, district by district on the workers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oboa.classification.learned.description import Describer, Description, Heading
from oboa.classification.learned.districts import MARGIN, District, districts_of
from oboa.classification.learned.learners import Blend
from oboa.classification.learned.recipe import Ingredients
from oboa.classification.learned.smoothing import smoothed
from oboa.classification.learned.survey import ObjectSums
from oboa.classification.models.familiarity import Familiarity, Unlikeness
from oboa.objects.partition import Partition
from oboa.runtime.blocks import Raster

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# In objects. Districts with many tones or an embedding are smaller, so that all take about equal memory.
DISTRICT_SIDES, _FEW_TONES = (320, 200, 128), 6
_PILOT_SIDE = 120
# Objects are scored this many at a time, so that their table stays in the processor's cache.
_BATCH = 2048
# The peak while a district is described, and what its description then holds, per object.
_BYTES_WORKING, _BYTES_WORKING_PER_TONE, _BYTES_HELD_PER_TONE = 700, 130, 70
# Descriptions made for training are kept for scoring, if all of them fit in this share of the memory.
_SHARE_KEPT = 0.1


class _Task(NamedTuple):
    """A district, with its values of the named features, and its description if that is at hand."""

    district: District
    named: np.ndarray
    description: Description | None


class _Shared(NamedTuple):
    """What all districts share."""

    describer: Describer
    labels: Raster
    objects: int
    ingredients: Ingredients

    def describe(self, task: _Task, surveyed: tuple[np.ndarray, ObjectSums] | None = None) -> Description:
        if task.description:
            return task.description
        surveyed = surveyed or self.describer.survey(self.labels, task.district.view, self.ingredients)
        return self.describer.describe(
            task.district, task.named, surveyed, self.ingredients, self.labels, self.objects
        )


class LevelScorer:
    """Works through the districts of one level."""

    def __init__(self, partition: Partition, ingredients: Ingredients, describer: Describer) -> None:
        self._partition, self.workspace, tones = partition, partition.workspace, describer.tones.count
        embedded = sum(features.dimensions for features in ingredients.embedded)
        side = DISTRICT_SIDES[2 if embedded else tones > _FEW_TONES]
        self._tasks = [
            _Task(district, ingredients.columns[district.rows].astype(np.float32), None)
            for district in districts_of(partition, side)
        ]
        self._shared = _Shared(describer, partition.labels, partition.count, ingredients.for_workers())
        held = partition.count * (_BYTES_HELD_PER_TONE * (tones + 2) + 2 * embedded)
        self._keeps = held < _SHARE_KEPT * self.workspace.memory
        largest = max(len(task.district.rows) for task in self._tasks)
        in_view = min(partition.count, largest * (1 + 2 * MARGIN / side) ** 2)
        working = in_view * (_BYTES_WORKING + _BYTES_WORKING_PER_TONE * tones) + 8 * largest * embedded
        self.workspace.require(
            working * min(self.workspace.workers, len(self._tasks)),
            f"Describing {partition.count:,} objects",
            "use fewer workers",
        )

    def fit_describer(self) -> Describer:
        """Fit the describer to all of a small level, or else to a part, and use it from now on."""
        shared, is_small = self._shared, len(self._tasks) == 1
        parts = [self._tasks[0].district] if is_small else districts_of(self._partition, _PILOT_SIDE)
        view = max(parts, key=lambda district: len(district.rows)).view
        surveyed = shared.describer.survey(shared.labels, view, shared.ingredients)
        describer = shared.describer.fitted_to(surveyed[1], shared.objects)
        self._shared = shared = shared._replace(describer=describer)
        if is_small:
            self._tasks[0] = self._tasks[0]._replace(description=shared.describe(self._tasks[0], surveyed))
        return shared.describer

    def tables(
        self, rows: np.ndarray, others: int
    ) -> tuple[list[Heading], np.ndarray, np.ndarray, np.ndarray]:
        """The columns; the table of some rising rows, and which have values; and a table of other objects.

        The others are about so many, spread evenly over the districts that hold any of the rows.
        """
        wanted = [np.flatnonzero(np.isin(task.district.rows, rows)) for task in self._tasks]
        # Descriptions that can be kept are all made now, so that no worker waits for the others.
        used = [index for index, places in enumerate(wanted) if len(places) or self._keeps]
        items = [(self._tasks[index], wanted[index]) for index in used]
        arguments = self._shared, -(-others // sum(len(places) > 0 for places in wanted)), self._keeps
        parts = list(self.workspace.map(_tabulate, items, *arguments, label="Describing objects"))
        for index, part in zip(used, parts, strict=True):
            self._tasks[index] = self._tasks[index]._replace(description=part.description)
        order = np.argsort(np.concatenate([task.district.rows[places] for task, places in items]))
        table, seen = np.vstack([part.table for part in parts]), np.concatenate([part.seen for part in parts])
        around = np.vstack([part.others for part in parts if len(part.table)])
        return parts[0].columns, table[order], seen[order], around

    def scores(self, blend: Blend, labels: int, familiarity: Familiarity | None = None) -> list[np.ndarray]:
        """The smoothed scores, with a row per object. They are NaN where an object has no values.

        Given a model's `familiarity`, the two arrays of the objects' `Unlikeness` follow.
        """
        count = self._shared.objects
        self.workspace.require(count * (20 * labels + 150), f"Scoring {count:,} objects")
        scores, links = np.empty((count, labels), np.float32), []
        rows = [task.district.rows for task in self._tasks]
        parts = self.workspace.map(
            _score, self._tasks, self._shared, blend, familiarity, label="Scoring objects"
        )
        compared = []
        for own, (values, near, unlike) in zip(rows, parts, strict=True):
            compared += unlike
            scores[own] = values
            links.append((own, near))
        scores = smoothed(scores, links, self._shared.describer.recipe.neighbour_share)
        if not familiarity:
            return [scores]
        distances, outside = Unlikeness.joined(compared)
        return [scores, distances[np.argsort(np.concatenate(rows))], outside]


class _Tabulated(NamedTuple):
    columns: list[Heading]
    table: np.ndarray
    seen: np.ndarray
    others: np.ndarray
    description: Description | None


def _tabulate(item: tuple[_Task, np.ndarray], shared: _Shared, others: int, keep: bool) -> _Tabulated:
    task, places = item
    described = shared.describe(task)
    seen = np.flatnonzero(described.seen)
    table, spread = described.table(places), described.table(seen[:: max(1, len(seen) // others)])
    return _Tabulated(described.columns, table, described.seen[places], spread, described if keep else None)


def _score(
    task: _Task, shared: _Shared, blend: Blend, familiarity: Familiarity | None
) -> tuple[np.ndarray, csr_array, list[Unlikeness]]:
    described, parts, compared = shared.describe(task), [], []
    for start in range(0, len(described.seen), _BATCH):
        table = described.table(slice(start, start + _BATCH))
        parts.append(blend.memberships(table).T)
        compared += [familiarity.compare(table)] if familiarity else []
    scores = np.vstack(parts, dtype=np.float32)
    scores[~described.seen] = np.nan
    if compared:
        compared = [Unlikeness.joined(compared)]
        compared[0].distances[~described.seen] = np.nan
    return scores, described.links, compared
