"""Puts a source's bands on a grid: with its clouds hidden, its tiles joined and its coarse pixels refined."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from oboa.inputs.fingerprints import Fingerprint
from oboa.inputs.pixels.sources import CLEAR, CLOUD, FILL, Pixels, RasterSource, also_hidden
from oboa.inputs.pixels.staging import stage
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.workspace import Workspace
from oboa.scene import alignment
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, bounded
from oboa.scene.pixel_mask import PixelMask

# A cloud mask is read this many of its pixels beyond the grid, as far as resampling a band may reach.
_MASK_MARGIN = 16
# Pixels up to this many times as wide as the grid's are refined as they are read.
_MOST_REFINED = 8

LayerReader = Callable[[Window], np.ndarray]


class BandsOnGrid:
    """The sources of one input on one grid. Each file is decoded once, a shared cloud mask too.

    Attributes
    ----------
    used : the sources that have been read, among them the parts of mosaics.
    """

    def __init__(self, grid: Grid, workspace: Workspace, fingerprint: Fingerprint) -> None:
        self.grid, self.workspace, self._fingerprint = grid, workspace, fingerprint
        self.used: list[RasterSource] = []
        self._placed: dict[RasterSource, tuple[list[Layer], float]] = {}
        self._masks: dict[RasterSource, _Mask] = {}

    def layers(self, source: RasterSource) -> tuple[list[Layer], float]:
        """A layer for each band, and the share of the grid at which any of them has a value."""
        if source not in self._placed:
            self._placed[source] = (self._joined(source), 1) if source.parts else self._on(source, self.grid)
        return self._placed[source]

    def masked_shares(self, clouds: RasterSource) -> tuple[float, float]:
        """The shares of a product's pixels on the grid that its mask marks as cloud and as fill."""
        mask = self._masks[clouds]
        inner = _under(mask.grid, self.grid, margin=0) or Window(0, 0, *mask.grid.shape)
        part = self._part(mask.grid, inner, 0)

        def count() -> list[int]:
            counts = self.workspace.map(_count_kinds, blocks(inner.shape), mask.layer, inner, part.mask)
            return np.sum(list(counts), axis=0).tolist()

        clear, cloud, fill = self.workspace.cache.arrays(("masked", self._fingerprint, mask, part), count)
        return cloud / max(clear + cloud + fill, 1), fill / max(clear + cloud + fill, 1)

    def _on(self, source: RasterSource, grid: Grid) -> tuple[list[Layer], float]:
        self.used.append(source)
        if source.clouds:
            source = source.converted(_hide_clouds, source.grid, self._mask(source.clouds), masked=True)
        if nesting := _nesting(source.grid, grid):
            return self._refined(source, grid, *nesting)
        return self._staged(source, grid)

    def _staged(self, source: RasterSource, grid: Grid) -> tuple[list[Layer], float]:
        """Decode a source, unless a watched ruleset's last run has."""
        key = "staged", self._fingerprint, source, source.categories is None, grid
        return self.workspace.cache.remembered(
            key, partial(stage, source, grid, self.workspace, self._fingerprint, key)
        )

    def _part(self, grid: Grid, window: Window, margin: int) -> Grid:
        """A window of a grid, of which only the extent and a margin of pixels around it need be read."""
        part = grid.part(window)
        if self.grid.mask is None or grid.crs != self.grid.crs:
            return part
        cut = replace(part, boundary=self.grid.boundary.buffer(margin * abs(grid.transform.a)))
        return cut if cut.mask is None or cut.mask.count else part

    def _mask(self, clouds: RasterSource) -> _Mask:
        if clouds not in self._masks:
            under = _under(clouds.grid, self.grid, _MASK_MARGIN) or Window(0, 0, 1, 1)
            part = self._part(clouds.grid, under, _MASK_MARGIN)
            layer = self._staged(clouds, part)[0][0]
            self._masks[clouds] = _Mask(layer, part, key_of(clouds.key, part.key))
        return self._masks[clouds]

    def _refined(
        self, source: RasterSource, grid: Grid, factor: int, span: Window
    ) -> tuple[list[Layer], float]:
        """Keep the coarse pixels, which take less room and less time than a warp of the whole band would."""
        under = _cells(span, factor).grown(1).clipped(source.grid.shape)
        layers, cover = self._staged(source, self._part(source.grid, under, 2))
        corner = span.top - under.top * factor, span.left - under.left * factor
        blend = source.categories is None and not source.angular

        def finer(layer: Layer, reader: LayerReader) -> LayerReader:
            return partial(_read_finer, replace(layer, reader=reader), factor, corner, blend)

        refined = []
        for layer in layers:
            untagged = finer(layer, layer.untagged) if layer.untagged else None
            fine = replace(layer, shape=grid.shape, reader=finer(layer, layer.reader), untagged=untagged)
            refined.append(bounded(fine, grid.mask))
        return refined, cover

    def _joined(self, source: RasterSource) -> list[Layer]:
        """Each tile is kept on its own part of the grid, so a mosaic takes no more room than its tiles."""
        tiles: list[tuple[Window, list[Layer]]] = []
        for part in source.parts:
            if window := _under(self.grid, part.grid, margin=0):
                tile = replace(part, categories=source.categories, angular=source.angular)
                tiles.append((window, self._on(tile, self._part(self.grid, window, 0))[0]))
        joined = []
        for index, band in enumerate(source.bands):
            dtype = np.result_type(np.float32, *(part.dtype for part in source.parts))
            reader = partial(_read_joined, [(window, layers[index]) for window, layers in tiles], dtype)
            untagged = None if band.scale == 1 else partial(_read_as_stored, reader, band.scale, band.offset)
            joined.append(Layer(self.grid.shape, reader, source.categories, untagged=untagged))
        return [bounded(layer, self.grid.mask) for layer in joined]


@dataclass(frozen=True, eq=False)
class _Mask:
    """The part of a cloud mask that has been read, and the grid of that part."""

    layer: Layer
    grid: Grid
    key: str


def _under(grid: Grid, other: Grid, margin: int) -> Window | None:
    """The pixels of `grid` that the other grid reaches."""
    if not alignment.overlap(grid, other):
        return None
    window = alignment.span_on(grid, other).grown(margin).clipped(grid.shape)
    return window if min(window.shape) > 0 else None


def _count_kinds(block: Window, mask: Layer, inner: Window, extent: PixelMask | None) -> list[int]:
    kinds = mask.read(block.moved(inner.top, inner.left))
    kinds = kinds[extent.read(block)] if extent else kinds
    return [int(np.count_nonzero(kinds == kind)) for kind in (CLEAR, CLOUD, FILL)]


def _hide_clouds(values: np.ndarray, hidden: Any, window: Window, grid: Grid, mask: _Mask) -> Pixels:
    """Each pixel takes the mask at its centre. The grids are parallel, so rows and columns separate."""
    rows, _ = mask.grid.to_pixels(*grid.to_map(np.arange(window.top, window.bottom) + 0.5, 0))
    _, cols = mask.grid.to_pixels(*grid.to_map(0, np.arange(window.left, window.right) + 0.5))
    rows, cols = (
        np.floor(places + 1e-6).astype(int).clip(0, size - 1)
        for places, size in zip((rows, cols), mask.grid.shape, strict=True)
    )
    span = Window(int(rows.min()), int(cols.min()), int(rows.max()) + 1, int(cols.max()) + 1)
    covered = mask.layer.read(span) != CLEAR
    if not covered.any():
        return values, hidden
    return values, also_hidden(hidden, covered.take(cols - span.left, axis=1).take(rows - span.top, axis=0))


def _nesting(source: Grid, target: Grid) -> tuple[int, Window] | None:
    """How many target pixels lie along a source pixel, and the target's window; None unless they nest."""
    factor = round(math.sqrt(abs(source.transform.determinant / target.transform.determinant)))
    if source.crs != target.crs or not 2 <= factor <= _MOST_REFINED:
        return None
    shape = source.shape[0] * factor, source.shape[1] * factor
    divided = Grid(shape, source.transform @ source.transform.scale(1 / factor), source.crs)
    offset = alignment.whole_pixel_offset(divided, target)
    span = offset and Window(0, 0, *target.shape).moved(*offset)
    return (factor, span) if span and span == span.clipped(shape) else None


def _cells(window: Window, factor: int) -> Window:
    """The coarse pixels that hold a window of fine ones."""
    return Window(
        window.top // factor, window.left // factor, -(-window.bottom // factor), -(-window.right // factor)
    )


def _read_finer(
    coarse: Layer, factor: int, corner: tuple[int, int], blend: bool, window: Window
) -> np.ndarray:
    wanted = window.moved(*corner)
    cells = _cells(wanted, factor)
    if blend:
        values = _bilinear(coarse.read(cells.grown(1)), factor)
    else:
        values = _repeated(coarse.read(cells), factor)
    return np.ascontiguousarray(values[wanted.moved(-cells.top * factor, -cells.left * factor).slices])


def _repeated(values: np.ndarray, factor: int) -> np.ndarray:
    return values.repeat(factor, axis=1).repeat(factor, axis=0)


def _bilinear(values: np.ndarray, factor: int) -> np.ndarray:
    """Interpolate over the valid pixels, as GDAL does. The outermost pixels serve only as neighbours."""
    gaps = np.isnan(values)
    if not gaps.any():
        return _stretched(values, factor)
    weights = _stretched((~gaps).astype(values.dtype), factor)
    np.putmask(weights, _repeated(gaps[1:-1, 1:-1], factor), np.nan)
    return _stretched(np.where(gaps, 0, values), factor) / weights


def _stretched(values: np.ndarray, factor: int) -> np.ndarray:
    """Linear interpolation along the rows, and then down the columns."""
    height, width = values.shape
    wide = np.empty((height, (width - 2) * factor), values.dtype)
    _interpolate(values.T, wide.T, factor)
    fine = np.empty(((height - 2) * factor, wide.shape[1]), values.dtype)
    _interpolate(wide, fine, factor)
    return fine


def _interpolate(coarse: np.ndarray, fine: np.ndarray, factor: int) -> None:
    """Fill `fine` along its first axis."""
    steps = np.diff(coarse, axis=0)
    for place in range(factor):
        shift = (place + 0.5) / factor - 0.5
        np.add(coarse[1:-1], shift * (steps[1:] if shift > 0 else steps[:-1]), out=fine[place::factor])


def _read_joined(tiles: Sequence[tuple[Window, Layer]], dtype: np.dtype, window: Window) -> np.ndarray:
    values = np.full(window.shape, np.nan, dtype)
    for place, layer in tiles:
        inner = window.moved(-place.top, -place.left).clipped(place.shape)
        if min(inner.shape) > 0:
            target = values[inner.moved(place.top - window.top, place.left - window.left).slices]
            np.copyto(target, layer.read(inner), where=np.isnan(target))
    return values


def _read_as_stored(reader: LayerReader, scale: float, offset: float, window: Window) -> np.ndarray:
    """A mosaic's values in the numbers of its first tile, since tiles can differ in their factors."""
    return (reader(window) - offset) / scale
