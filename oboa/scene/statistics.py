"""Statistics of whole layers, from partial results that combine in block order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oboa.runtime.blocks import Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer

# Pixels turned into float64 at a time, so that 200 bands take little memory.
_BATCH = 16_384
_SIGN_BIT = np.uint32(1 << 31)


@dataclass(frozen=True)
class JointMoments:
    """The count, the means and the sums of products of deviations of several variables."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, variables: Sequence[np.ndarray]) -> JointMoments:
        """Measure the variables at the places where all of them are finite."""
        flat = [variable.ravel() for variable in variables]
        total = cls(0, np.zeros(len(flat)), np.zeros((len(flat), len(flat))))
        for start in range(0, len(flat[0]), _BATCH):
            batch = np.array([variable[start : start + _BATCH] for variable in flat], np.float64)
            known = np.isfinite(batch).all(axis=0)
            if known.any():
                batch = batch if known.all() else batch.compress(known, axis=1)
                mean = batch.mean(axis=1)
                batch -= mean[:, None]
                total += cls(batch.shape[1], mean, batch @ batch.T)
        return total

    def __add__(self, other: JointMoments) -> JointMoments:
        count, shift = self.count + other.count, other.mean - self.mean
        share = other.count / max(count, 1)
        scatter = self.scatter + other.scatter + np.outer(shift, shift) * (self.count * share)
        return JointMoments(count, self.mean + shift * share, scatter)


def moments(layers: Sequence[Layer], workspace: Workspace, label: str) -> JointMoments:
    """The layers' joint moments, over the pixels where all of them have a value."""
    return pooled(workspace.map(_block_moments, blocks(layers[0].shape), layers, label=label))


def pooled(parts: Iterator[JointMoments]) -> JointMoments:
    """The moments of all blocks together."""
    return sum(parts, next(parts))


def quantiles(layer: Layer, shares: Sequence[float], workspace: Workspace) -> list[float]:
    """The values at the nearest ranks, exact in float32; NaN for an empty layer.

    One pass counts the upper 16 bits of every value, and a second the lower 16 bits where those ranks fall.
    """
    windows = blocks(layer.shape)
    upper_counts = np.cumsum(sum(workspace.map(_count_upper_bits, windows, layer)))
    if not upper_counts[-1]:
        return [np.nan] * len(shares)
    ranks = np.round(np.array(shares) * (upper_counts[-1] - 1))
    uppers = np.searchsorted(upper_counts, ranks, side="right")
    lower_counts = np.cumsum(sum(workspace.map(_count_lower_bits, windows, layer, uppers)), axis=1)
    before = upper_counts[uppers] - lower_counts[:, -1]
    lowers = (lower_counts <= (ranks - before)[:, None]).sum(axis=1)
    codes = (uppers << 16 | lowers).astype(np.uint32)
    return np.where(codes & _SIGN_BIT, codes ^ _SIGN_BIT, ~codes).view(np.float32).tolist()


def _block_moments(window: Window, layers: Sequence[Layer]) -> JointMoments:
    return JointMoments.of([layer.read(window) for layer in layers])


def _ordered_codes(window: Window, layer: Layer) -> np.ndarray:
    """The known values' bits, changed so that they sort as the values do."""
    values = layer.read(window)
    bits = values[np.isfinite(values)].astype(np.float32, copy=False).view(np.uint32)
    return np.where(bits & _SIGN_BIT, ~bits, bits | _SIGN_BIT)


def _count_upper_bits(window: Window, layer: Layer) -> np.ndarray:
    return np.bincount(_ordered_codes(window, layer) >> 16, minlength=2**16)


def _count_lower_bits(window: Window, layer: Layer, uppers: np.ndarray) -> np.ndarray:
    codes = _ordered_codes(window, layer)
    return np.array([np.bincount(codes[codes >> 16 == upper] & 0xFFFF, minlength=2**16) for upper in uppers])
