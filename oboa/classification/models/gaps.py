"""Features that some pixels or objects lack, such as the clouded dates of a series."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from oboa.runtime.storable import Storable, require, require_array
from oboa.runtime.workers.blas import one_blas_thread

# The source of a feature that says nothing about missing data, such as a direction or a measure of shape.
NO_SOURCE = -1
_MOST_ROWS = 5000
_ROUNDS = 8


def numbered_sources(origins: Sequence[Hashable], angular: Sequence[bool]) -> tuple[int, ...]:
    """Give one number to the features that share an origin. An empty origin, or a direction, has none."""
    counted = [None if is_angle else each for each, is_angle in zip(origins, angular, strict=True)]
    if not any(counted):
        return tuple(NO_SOURCE if is_angle else 0 for is_angle in angular)
    return tuple(counted.index(each) if each else NO_SOURCE for each in counted)


def has_enough(columns: Sequence[np.ndarray], sources: Sequence[int]) -> np.ndarray:
    """Which rows have more than half of their features, or at least one from every source.

    So a series with a few clear dates is classified, but not a pixel off the image that has a height.
    """
    counted = [(source, each) for source, each in zip(sources, columns, strict=False) if source != NO_SOURCE]
    known = np.array([np.isfinite(column) for _, column in counted], bool).reshape(-1, len(columns[0]))
    if known.all():
        return np.ones(len(columns[0]), bool)
    numbers = np.array([source for source, _ in counted])
    from_each = [known[numbers == number].any(axis=0) for number in np.unique(numbers)]
    return (2 * known.sum(axis=0) > len(known)) | np.all(from_each, axis=0)


@dataclass(frozen=True, eq=False)
class GapFiller(Storable):
    """Gives a missing input its most likely value, given the row's others, under one Gaussian of all samples.

    Attributes
    ----------
    mean, spread : of each input. The spread is 0 for one that never varies, and NaN for one that no sample
        has. Nothing was learnt about the latter, so its values are always replaced.
    precision : the inverse of the inputs' correlations.
    """

    kind = "gap filler"

    mean: np.ndarray
    spread: np.ndarray
    precision: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.mean, float, None)
        require_array(self.spread, float, len(self.mean))
        require_array(self.precision, float, len(self.mean), len(self.mean))

    @classmethod
    def of(cls, inputs: np.ndarray) -> GapFiller:
        """Where the samples have gaps too, filling them and measuring the correlations take turns."""
        known = np.ma.masked_invalid(inputs)
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(np.nan)
        filler, rows = cls(mean, spread, np.eye(len(mean))), inputs[:: -(-len(inputs) // _MOST_ROWS)]
        for _ in range(1 if np.isfinite(rows).all() else _ROUNDS):
            standard = filler._standardised(filler.filled(rows))
            with one_blas_thread():
                # A few samples show correlations that are not there, so these are shrunk towards none.
                correlations = standard.T @ standard / (1.01 * len(rows) + len(mean) / 10)
                np.fill_diagonal(correlations, np.maximum(1, correlations.diagonal() + 0.01))
                filler = cls(mean, spread, np.linalg.inv(correlations))
        return filler

    def filled(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs without gaps. Columns after those that it was fitted to are left as they are."""
        width, unseen = len(self.mean), np.flatnonzero(np.isnan(self.spread))
        rows = np.flatnonzero(~np.isfinite(inputs[:, :width]).all(axis=1))
        if not len(rows) and not len(unseen):
            return inputs
        from oboa.scene.gaps_kernel import fill_rows

        values, filled = inputs[rows, :width], inputs.copy(order="F")
        standard = np.ascontiguousarray(self._standardised(values))
        require(standard.shape[1] == width, "a model's features and their gaps")
        fill_rows(standard, np.ascontiguousarray(self.precision))
        filled[rows, :width] = np.where(np.isfinite(values), values, self.mean + standard * self.spread)
        filled[:, unseen] = 0
        return filled

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        varies = self.spread > 1e-9 * np.abs(self.mean)
        return np.divide(values - self.mean, self.spread, out=np.zeros(values.shape), where=varies)
