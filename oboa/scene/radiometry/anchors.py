"""Pixels of the scene that a model was trained on, by which another date of that ground is matched to it.

This is relative radiometric normalisation. Each band of the first date is regressed on all bands of the new
one, since a season changes the covers' colours, and not only their brightness.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from oboa.runtime.storable import Storable, require, require_array
from oboa.scene.alignment import positions_on
from oboa.scene.grid import Grid

MOST_ANCHORS = 2000
FEWEST_SHARED = 200
# A regression is fitted to these shares of the pixels, so that the rest may be clouds or real change.
_UNCHANGED = (0.5, 0.75)
_ROUNDS = 10
_RIDGE = 1e-4
# Each pixel is compared with so many others, to see if it is recognised.
_RIVALS = 8
# A simpler match is preferred while it misses the first date's covers by at most this many times as much.
_AS_CLOSE = 1.2


@dataclass(frozen=True, eq=False)
class Anchors(Storable):
    """Some pixels of a scene.

    Attributes
    ----------
    crs, transform : of the scene's grid.
    places, values : the row and column of each pixel, and its tones.
    """

    kind = "anchors"

    crs: str
    transform: tuple[float, ...]
    places: np.ndarray
    values: np.ndarray

    def check(self) -> None:
        require_array(self.places, np.int32, None, 2)
        require_array(self.values, np.float32, len(self.places), None)
        require(len(self.transform) == 6, "anchors and their grid")

    @classmethod
    def among(cls, grid: Grid, places: np.ndarray, values: np.ndarray) -> Anchors | None:
        """Some of these pixels; None without a CRS, since there is then no telling the same ground."""
        if not grid.crs:
            return None
        kept = np.sort(np.random.default_rng(0).permutation(len(places))[:MOST_ANCHORS])
        return cls(
            grid.crs.to_wkt(), grid.transform[:6], places[kept].astype("i4"), values[kept].astype("f4")
        )

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The places on another grid of those that it holds, and their values."""
        if not grid.crs:
            return self.places[:0], self.values[:0]
        own = Grid((1, 1), Affine(*self.transform), CRS.from_wkt(self.crs))
        places = np.floor(positions_on(grid, own, *(self.places.T + 0.5))).T
        inside = grid.holds(*places.T)
        return places[inside].astype(np.int64), self.values[inside]


def recognition(then: np.ndarray, now: np.ndarray) -> float:
    """How much more often a pixel is closer to its own earlier tones than to another's, than the reverse.

    It is 1 for equal images, and 0 if the new tones say nothing about the old. A regression that turns most
    ground into one cover has small residuals, but is found out by this.
    """
    random = np.random.default_rng(0)
    rivals = [_squared(random.permutation(then) - now) for _ in range(_RIVALS)]
    return float(np.sign(rivals - _squared(then - now)).mean())


def simplest_mixing(then: np.ndarray, now: np.ndarray, unmatched: np.ndarray) -> np.ndarray | None:
    """The least that must be done for the earlier covers to be found again, anywhere on the new scene.

    That is nothing, standardising alone, or `best_mixing`. Where two covers have traded places, as rotated
    crops do, the last would trade them back.
    """
    choices = (
        None,
        np.eye(now.shape[1] + 1, now.shape[1], dtype=np.float32),
        best_mixing(then, now, unmatched),
    )
    misses = [_miss(then, unmatched if each is None else mixed(now, each)) for each in choices]
    return next(each for each, miss in zip(choices, misses, strict=True) if miss <= _AS_CLOSE * min(misses))


def best_mixing(then: np.ndarray, now: np.ndarray, unmatched: np.ndarray) -> np.ndarray:
    """The matrix for `mixed` that best turns the pixels' tones `now` into those that they had `then`.

    Where much has changed, a trimmed regression depends on its start. So it starts from the `unmatched`
    tones, from those that are standardised on the new scene, and from a plain regression.
    """
    then = then.astype(float)
    starts = unmatched, now, mixed(now, _regression(then, now))
    tried = [_trimmed_regression(then, now, *each) for each in product(starts, _UNCHANGED)]
    return max(tried, key=lambda mixing: recognition(then, mixed(now, mixing))).astype(np.float32)


def mixed(tones: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Rows of tones, through a matrix whose last row holds the offsets."""
    return tones @ mixing[:-1] + mixing[-1]


def _miss(then: np.ndarray, now: np.ndarray) -> float:
    """The median distance from earlier tones to the closest new ones, among other pixels."""
    from scipy.spatial.distance import cdist

    return float(np.median(cdist(then[::2], now[1::2]).min(axis=1)))


def _trimmed_regression(then: np.ndarray, now: np.ndarray, guess: np.ndarray, share: float) -> np.ndarray:
    for _ in range(_ROUNDS):
        misfits = _squared(guess - then)
        kept = misfits <= np.quantile(misfits, share)
        mixing = _regression(then[kept], now[kept])
        guess = mixed(now, mixing)
    return mixing


def _regression(then: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Least squares, stretched to the spread of `then`, since it would draw all covers towards the mean."""
    centred = now - now.mean(axis=0, dtype=float)
    normal = centred.T @ centred + _RIDGE * len(now) * np.eye(now.shape[1])
    weights = np.linalg.solve(normal, centred.T @ (then - then.mean(axis=0)))
    weights *= then.std(axis=0) / np.maximum((centred @ weights).std(axis=0), 1e-9)
    return np.vstack([weights, then.mean(axis=0) - now.mean(axis=0, dtype=float) @ weights])


def _squared(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
