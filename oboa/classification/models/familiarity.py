"""How far pixels or objects lie from all that a model was trained on.

It follows the dissimilarity index of Meyer and Pebesma's area of applicability: the distance to the closest
sample, against the distances at which the samples lie from each other.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oboa.classification.models.distances import squared_distances, standard_scale
from oboa.classification.models.training import Training
from oboa.runtime.storable import Storable, require, require_array
from oboa.runtime.workers.blas import one_blas_thread

MOST_SAMPLES_KEPT = 500
# More inputs are projected onto this many random axes, which keeps distances to within about an eighth.
_AXES = 32


class Unlikeness(NamedTuple):
    """How some rows compare with a model's samples.

    Attributes
    ----------
    distances : from each row to the closest sample. Above 1, it is unlike them all.
    outside : for each input, the number of rows in which it is lower or higher than in any sample.
    """

    distances: np.ndarray
    outside: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Unlikeness]) -> Unlikeness:
        distances, outside = zip(*parts, strict=True)
        return cls(np.concatenate(distances), np.sum(outside, axis=0))


@dataclass(frozen=True, eq=False)
class Familiarity(Storable):
    """Some of the samples that a model saw, and how far from them is usual.

    Attributes
    ----------
    values : the samples' inputs, a row each, with NaN for gaps.
    centre, axes : (inputs - centre) @ axes are the coordinates in which distances count.
    reach : the upper fence (Q3 + 1.5 IQR) of the distances from each sample to the closest of another site.
    low, high : the range of each input among all samples; NaN for one that is not compared.
    """

    kind = "familiarity"

    values: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    reach: float
    low: np.ndarray
    high: np.ndarray

    def check(self) -> None:
        require_array(self.axes, float, len(self.centre), None)
        require(
            self.values.shape[1:] == self.centre.shape == self.low.shape == self.high.shape, "samples' values"
        )

    @classmethod
    def of(
        cls, training: Training, compared: Sequence[bool] | None = None, range_only: Sequence[int] = ()
    ) -> Familiarity:
        """By default all inputs are `compared`. Those at the places `range_only` add nothing to distances."""
        inputs, rows = training.inputs, training.thinned(MOST_SAMPLES_KEPT)
        used = np.ones(inputs.shape[1], bool) if compared is None else np.array(compared)
        counted = np.setdiff1d(np.flatnonzero(used), range_only)
        axes = np.diag(standard_scale(inputs, training.angular))[:, counted]
        known = np.ma.masked_invalid(inputs)
        centre = known.mean(axis=0).filled(0)
        with one_blas_thread():
            if axes.shape[1] > _AXES:
                axes = axes @ np.random.default_rng(0).normal(size=(axes.shape[1], _AXES))
            points = _coordinates(inputs[rows], centre, axes)
            lengths = np.square(points).sum(axis=1)
            squared = (lengths[:, None] + lengths - 2 * points @ points.T).clip(0)
        # The pixels of one site are near copies, so they say nothing about how far apart samples lie.
        sites = training.sites[rows]
        squared[sites[:, None] == sites] = np.inf
        apart = np.sqrt(squared.min(axis=1) if np.ptp(sites) else lengths)
        lower, upper = np.quantile(apart, [0.25, 0.75])
        reach = float(upper + 1.5 * (upper - lower) or apart.max() or 1)
        low, high = (np.where(used, each.filled(np.nan), np.nan) for each in (known.min(0), known.max(0)))
        return cls(inputs[rows], centre, axes, reach, low, high)

    def compare(self, inputs: np.ndarray) -> Unlikeness:
        rows, points = (_coordinates(each, self.centre, self.axes) for each in (inputs, self.values))
        distances = np.sqrt(squared_distances(rows, points)) / self.reach
        values = inputs[:, : len(self.centre)]
        return Unlikeness(
            distances.astype(np.float32), ((values < self.low) | (values > self.high)).sum(axis=0)
        )


def _coordinates(inputs: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.nan_to_num(inputs[:, : len(centre)] - centre, posinf=0, neginf=0) @ axes
