"""An object's surroundings: means over neighbours that are like it, and the nested groups that hold it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from oboa.classification.learned.survey import ObjectSums
from oboa.scene.layers.tones import SPREAD
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.multiresolution import merge_objects

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The weight of form when objects are grouped.
_SHAPE = 0.3
# In each round of spreading, an object keeps this share of its value.
_KEPT = 0.25
# Even the sharpest border lets this much through, so that no object is left without neighbours.
_LEAK = 1e-3


def differences(survey: ObjectSums, tones: int) -> np.ndarray:
    """The squared distance between the mean tones on either side of each entry of `survey.borders`."""
    means = np.ascontiguousarray(survey.means[:, :tones])
    steps = means.take(survey.sources, axis=0) - means.take(survey.borders.indices, axis=0)
    return np.einsum("ij,ij->i", steps, steps)


def averaging(survey: ObjectSums, unlikeness: np.ndarray | float = 0) -> csr_array:
    """The matrix that averages over each object's neighbours, weighted by border x exp(-unlikeness).

    An undefined unlikeness cuts the link. An object without links gets an empty row.
    """
    matrix = survey.borders.copy()
    matrix.data = np.nan_to_num(matrix.data * (np.exp(-unlikeness) + _LEAK)).astype(np.float32)
    totals = np.bincount(survey.sources, matrix.data, len(survey))
    matrix.data /= np.maximum(totals, 1e-9).astype(np.float32)[survey.sources]
    return matrix


def spread(matrix: csr_array, values: np.ndarray, rounds: Sequence[int]) -> Iterator[np.ndarray]:
    """The values after each of the given numbers of rounds, in which objects mix with their neighbours."""
    from scipy.sparse import diags_array

    from oboa.classification.learned.scoring_loops import mixed_by, widened

    alone = matrix.sum(axis=1) == 0
    step = (1 - _KEPT) * matrix + diags_array(np.where(alone, 1, _KEPT).astype(np.float32))
    known = ~np.isnan(values)
    # Where there are gaps, the share of known values spreads too, and the result is divided by it.
    gappy = np.flatnonzero(~known.all(axis=0))
    mixed, width = widened(np.where(known, values, 0), known[:, gappy]), values.shape[1]
    for done in range(1, max(rounds, default=0) + 1):
        mixed = mixed_by(step, mixed)
        if done in rounds:
            result = mixed[:, :width].copy()
            with np.errstate(invalid="ignore", divide="ignore"):
                result[:, gappy] /= mixed[:, width : width + len(gappy)]
            yield result


def contrasts(survey: ObjectSums, tones: int) -> np.ndarray:
    """The root of the mean absolute difference from the neighbours, by border, for each tone."""
    from scipy.sparse import csr_array

    matrix, means = averaging(survey), np.ascontiguousarray(survey.means[:, :tones])
    steps = np.abs(means.take(survey.sources, axis=0) - means.take(matrix.indices, axis=0))
    by_entry = csr_array((matrix.data, np.arange(matrix.nnz), matrix.indptr), (len(survey), matrix.nnz))
    return np.sqrt(by_entry @ np.nan_to_num(steps, copy=False))


def grouped(survey: ObjectSums, scale: float) -> np.ndarray:
    """The group of each object, by multiresolution merging on the layers that have sums of squares."""
    layers = survey.squares.shape[1]
    means = survey.means[:, :layers].astype(float)
    deviations = np.maximum(survey.squares - survey.sums[:, :layers] * means, 0)
    once = survey.sources < survey.borders.indices
    return merge_objects(
        survey.pixels,
        SPREAD * means.T,
        SPREAD**2 * deviations.T,
        survey.perimeters,
        (survey.boxes * [1, 1, -1, -1]).T,
        survey.sources[once],
        survey.borders.indices[once],
        survey.borders.data[once],
        Criterion(scale, _SHAPE, 0.5, (1.0,) * layers),
    )


def fit_scales(survey: ObjectSums, sizes: Sequence[int]) -> tuple[float, ...]:
    """The scales that join objects into nested groups of about these many each."""
    scales, objects, pixels = [], len(survey), survey.pixels.sum()
    for size in sizes:
        wanted = max(objects / size, 2)
        scale = math.sqrt(2 * pixels / wanted)
        groups = grouped(survey, scale)
        for _ in range(4):
            excess = (groups.max() + 1) / wanted
            if abs(math.log(excess)) < 0.12:
                break
            scale *= math.sqrt(excess)
            groups = grouped(survey, scale)
        scales.append(scale)
        survey = survey.pooled(groups)
    return tuple(scales)
