"""An image's bands in a form that suits segmenting and learning: on one scale, few, and without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oboa.errors import OboaError, listing
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.storable import Storable, require, require_array
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer
from oboa.scene.radiometry.anchors import Anchors, mixed

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

# More bands than this are condensed into components.
MOST_PLAIN_BANDS = 16
MOST_COMPONENTS = 20
_SAMPLED_BLOCKS = 25
_SAMPLED_PIXELS = 25_000
# Added to the variances, so that bands which repeat each other leave the equations solvable.
_RIDGE = 1e-4
# Pixels turned into float64 at a time, to fill their gaps.
_BATCH = 4096


@dataclass(frozen=True, eq=False)
class Match(Storable):
    """Gives another scene the tones of the first: its bands' own `centre` and `gain`, and then a `mixing`."""

    kind = "match"

    centre: np.ndarray
    gain: np.ndarray
    mixing: np.ndarray

    def check(self) -> None:
        require_array(self.gain, np.float32, len(self.centre))
        require_array(self.mixing, np.float32, len(self.mixing), len(self.mixing) - 1)


@dataclass(frozen=True, eq=False)
class Tones(Storable):
    """Turns bands into tones, each of mean 0 and standard deviation 1 on the scene that it was fitted to.

    Attributes
    ----------
    centre, gain : standardise each band. The gain of an empty or constant band is 0.
    precision : the inverse of the bands' correlation matrix, from which gaps are filled.
    components : a row for each minimum noise fraction (Green et al. 1988); none where the bands are few.
    axes : the one or two mixtures of tones that vary most.
    anchors : some pixels of that scene, by which another date is matched to it.
    match : how the scene at hand is matched to that one, if it is.
    """

    kind = "tones"

    centre: np.ndarray
    gain: np.ndarray
    precision: np.ndarray
    components: np.ndarray
    axes: np.ndarray
    anchors: Anchors | None = None
    match: Match | None = None

    def __post_init__(self) -> None:
        bands = len(self.centre)
        require_array(self.gain, np.float32, bands)
        require_array(self.precision, float, bands, bands)
        require_array(self.components, np.float32, None, bands)
        require_array(self.axes, np.float32, None, self.count)
        require(not self.anchors or self.anchors.values.shape[1:] == (self.count,), "tones and their anchors")

    @property
    def is_condensed(self) -> bool:
        return len(self.components) > 0

    @property
    def count(self) -> int:
        return len(self.components) or len(self.centre)

    def read(self, layers: Sequence[Layer], window: Window) -> np.ndarray:
        """The tones in a window, as (tones, rows, columns). They are NaN where no band has a value."""
        values = np.empty((len(layers), *window.shape), np.float32)
        scaling = self.match or self
        for band, layer, centre, gain in zip(values, layers, scaling.centre, scaling.gain, strict=True):
            band[:] = (layer.read(window) - float(centre)) * gain
        flat = self.of_standardised(values.reshape(len(values), -1))
        return (mixed(flat.T, self.match.mixing).T if self.match else flat).reshape(-1, *window.shape)

    def of_standardised(self, bands: np.ndarray) -> np.ndarray:
        """The tones of standardised bands, with a column per pixel. Their gaps are filled in place."""
        _fill_gaps(bands, self.precision)
        return self.components @ bands if self.is_condensed else bands

    def as_bands(self, tones: np.ndarray) -> np.ndarray:
        """Rows of tones that are not condensed, back in the bands' own units."""
        return self.centre + tones / np.where(self.gain > 0, self.gain, np.inf)


def fit_tones(scene: Scene, layers: Sequence[Layer]) -> Tones:
    """Fit to a regular sample of pixels."""
    (here, beside), places = sample_pixels(layers, scene.workspace)
    centre, gain = standardising(here)
    here, beside = ((each - centre[:, None]) * gain[:, None] for each in (here, beside))

    ridge, filled = _RIDGE * np.eye(len(layers)), np.nan_to_num(here)
    # Gaps weaken the correlations that fill them, so both are worked out in turn.
    for _ in range(4 if np.isnan(here).any() else 1):
        correlation = filled @ filled.T / filled.shape[1]
        precision = np.linalg.inv(correlation + ridge)
        filled = here.copy()
        _fill_gaps(filled, precision)

    if len(layers) <= MOST_PLAIN_BANDS:
        components, axes = np.empty((0, len(layers))), np.linalg.eigh(correlation)[1].T[::-1][:2]
    else:
        _fill_gaps(beside, precision)
        steps = np.nan_to_num(beside - filled)
        components = _noise_fractions(correlation + ridge, steps @ steps.T / steps.shape[1] + 2 * ridge)
        axes = np.eye(2, len(components))
    anchors = Anchors.among(scene.grid, places, (components @ filled if len(components) else filled).T)
    return Tones(centre, gain.astype("f4"), precision, components.astype("f4"), axes.astype("f4"), anchors)


def standardising(bands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and gain of each row."""
    known = np.ma.masked_invalid(bands)
    centre, spread = known.mean(axis=1).filled(0), known.std(axis=1).filled(0)
    return centre, 1 / np.where(spread > 1e-7 * np.abs(centre), spread, np.inf)


def _fill_gaps(values: np.ndarray, precision: np.ndarray) -> None:
    """Put in each gap its expected value, given the other standardised bands in its column."""
    gaps = ~np.isfinite(values)
    if not gaps.any():
        return
    from oboa.scene.gaps_kernel import fill_rows

    counts = gaps.sum(axis=0)
    values[:, counts == len(values)] = np.nan
    columns = np.flatnonzero((counts > 0) & (counts < len(values)))
    for start in range(0, len(columns), _BATCH):
        batch = columns[start : start + _BATCH]
        rows = np.ascontiguousarray(values[:, batch].T, float)
        fill_rows(rows, np.ascontiguousarray(precision))
        values[:, batch] = rows.T


def _noise_fractions(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The mixtures of bands, of variance 1, that differ least from one pixel to the next."""
    whitening = np.linalg.inv(np.linalg.cholesky(signal))
    return (np.linalg.eigh(whitening @ noise @ whitening.T)[1].T @ whitening)[:MOST_COMPONENTS]


def sample_pixels(layers: Sequence[Layer], workspace: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The bands at pixels that have any value, and at a neighbour of each, as (2, bands, pixels).

    The row and column of each pixel follow.
    """
    windows = blocks(layers[0].shape)
    # Steps of the golden ratio spread the first blocks over the scene, whatever its width.
    order = np.argsort(np.arange(len(windows)) * 0.618034 % 1)
    area = min(np.prod(layers[0].shape), _SAMPLED_BLOCKS * np.prod(windows[0].shape))
    stride = max(1, int(np.sqrt(area / _SAMPLED_PIXELS)))
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for start in range(0, len(windows), _SAMPLED_BLOCKS):
        chosen = [windows[index] for index in order[start : start + _SAMPLED_BLOCKS]]
        parts += workspace.map(_sample_block, chosen, layers, stride)
        if sum(len(places) for _, places in parts) >= _SAMPLED_PIXELS / 4:
            break
    sample = np.concatenate([pairs for pairs, _ in parts], axis=2)
    if not sample.size:
        raise OboaError(
            f"No pixel has a value of {listing(layer.name for layer in layers)}. Check the input."
        )
    return sample, np.concatenate([places for _, places in parts])


def _sample_block(window: Window, layers: Sequence[Layer], stride: int) -> tuple[np.ndarray, np.ndarray]:
    rows, cols = np.mgrid[: window.shape[0] : stride, : window.shape[1] : stride].reshape(2, -1)
    # Every other pixel is paired with the one below it, and the rest with the one to its right.
    down = np.arange(len(rows)) % 2
    rows = np.array([rows, np.minimum(rows + down, window.shape[0] - 1)])
    cols = np.array([cols, np.minimum(cols + 1 - down, window.shape[1] - 1)])
    pairs = np.stack([layer.read(window)[rows, cols] for layer in layers], axis=1).astype(float)
    pairs[np.isinf(pairs)] = np.nan
    seen = ~np.isnan(pairs[0]).all(axis=0)
    return pairs[:, :, seen], np.column_stack([rows[0] + window.top, cols[0] + window.left])[seen]
