"""The units of a sample with their weights, and the variance of what is estimated from them.

Every accuracy figure is a smooth function of weighted totals. So one variance formula, applied to each unit's
influence on the figure, gives the textbook results for simple random, stratified and cluster samples.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.96
# Rounding leaves less than this of a variance of 0.
_NO_VARIANCE = 1e-24


def divide(numerator: ArrayLike, denominator: ArrayLike) -> Any:
    """A quotient that is NaN, not infinite, where the denominator is zero."""
    return np.asarray(numerator, float) / np.where(np.equal(denominator, 0), np.nan, denominator)


@dataclass(frozen=True, eq=False)
class Units:
    """Sampled units, in rows. A row is `counts` identical units, and each unit stands for `weights`.

    Strata and clusters are numbered from 0. Units of one cluster were not drawn independently. `beyond`
    holds the units of the same draw that fell off the map. They change no figure, but widen its variance.
    """

    counts: np.ndarray
    weights: np.ndarray
    strata: np.ndarray
    clusters: np.ndarray | None = None
    beyond: Units | None = None

    @classmethod
    def alike(cls, counts: np.ndarray) -> Units:
        """Units of a simple random sample."""
        return cls(counts, np.ones(len(counts)), np.zeros(len(counts), np.intp))

    @cached_property
    def totals(self) -> np.ndarray:
        return self.counts * self.weights

    @cached_property
    def draws(self) -> int:
        """The number of independent draws."""
        return int(self.counts.sum()) if self.clusters is None else len(np.unique(self.clusters))

    def where(self, keep: np.ndarray) -> Units:
        clusters = None if self.clusters is None else self.clusters[keep]
        return Units(self.counts[keep], self.weights[keep], self.strata[keep], clusters)

    def with_beyond(self) -> Units:
        """These units, followed by those beyond the map."""
        if (rest := self.beyond) is None:
            return self
        return Units(
            np.append(self.counts, rest.counts),
            np.append(self.weights, rest.weights),
            np.append(self.strata, rest.strata),
            None
            if self.clusters is None or rest.clusters is None
            else np.append(self.clusters, rest.clusters),
        )

    def scaled_to(self, strata: np.ndarray, sizes: np.ndarray) -> Units:
        """The same units in these strata, with weights that sum to each stratum's size."""
        factors = divide(sizes, np.bincount(strata, self.totals, len(sizes)))
        return replace(self, strata=strata, weights=self.weights * factors[strata])

    def ratio(self, numerator: np.ndarray, denominator: ArrayLike = 1.0) -> tuple[float, float]:
        """The ratio of two population totals, and its variance."""
        base = float((self.totals * denominator).sum())
        if base == 0:
            return np.nan, np.nan
        ratio = float((self.totals * numerator).sum()) / base
        return ratio, self._variance((numerator - ratio * np.asarray(denominator)) / base)

    def margin(self, variance: ArrayLike) -> Any:
        """Half the width of a 95 % interval. Clusters are often few, so they take Student's t."""
        if self.clusters is None:
            return Z_95 * np.sqrt(variance)
        from scipy.special import stdtrit

        return stdtrit(self.draws - 1, 0.975) * np.sqrt(variance)

    def share_margin(self, hits: np.ndarray, among: np.ndarray) -> float:
        """The margin on the share of hits among some units.

        Where all or none are hits, the variance is 0, yet n draws can miss up to 3/n. That is given then.
        """
        share, variance = self.ratio(hits & among, among)
        if share in (0, 1):
            return min(1, 3 / self.where(among).draws)
        return float(self.margin(variance))

    def class_margin(self, members: np.ndarray) -> float:
        """The margin on the share of all units that are members of a class.

        The variance is 0 if no stratum mixes members with others. Yet 3/n of either may be wrongly so.
        """
        share, variance = self.ratio(members)
        if not variance < _NO_VARIANCE:
            return float(self.margin(variance))
        sides = [(share, members), (1 - share, ~members)]
        return max(part * self.share_margin(side, side) for part, side in sides if side.any())

    def _variance(self, influence: np.ndarray) -> float:
        """The variance of the weighted total of a value whose estimated total is zero."""
        if self.draws < 2:
            return np.nan
        if self.beyond is not None:
            return self.with_beyond()._variance(np.pad(influence, (0, len(self.beyond.counts))))
        sizes = np.bincount(self.strata, self.counts)
        means = divide(
            np.bincount(self.strata, self.totals * influence), np.bincount(self.strata, self.totals)
        )
        # A stratum with one unit has no spread of its own; measuring from zero errs on the wide side.
        residuals = self.weights * (influence - np.where(sizes > 1, means, 0)[self.strata])
        if self.clusters is None:
            corrections = sizes / np.maximum(sizes - 1, 1)
            return float((corrections[self.strata] * self.counts * residuals**2).sum())
        sums = np.bincount(self.clusters, self.counts * residuals)
        return self.draws / (self.draws - 1) * float((sums**2).sum())
