"""Decodes a source once, onto the scene's grid, into rasters that any block can be read from quickly."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning

from oboa.inputs.fingerprints import Fingerprint
from oboa.inputs.pixels.filling import Filling
from oboa.inputs.pixels.sources import RasterSource, Reader
from oboa.runtime.blocks import BLOCK, Raster, Shape, Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene import alignment
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, bounded, raster_layer
from oboa.scene.pixel_mask import PixelMask

# Windows never depend on workers or memory, because a warped VRT gives other values for other windows.
_MOST_WINDOW_BYTES = 2**25
_PIXELS_PER_TASK = 16 * BLOCK**2
_TASKS_WANTED = 16
_STREAM_WIDTH, _STREAM_CACHE, _MOST_TASKS_JOINED = 8 * BLOCK, 2**23, 8
# These shares of the memory cap go to GDAL's cache of decoded tiles, and to what all the readers hold.
_SHARE_FOR_CACHE = 0.16
_SHARE_FOR_READERS = 0.2
_MOST_CACHE_PER_WORKER = 2**29
# The most source values that one warp holds. It is fixed, since a warp's windows decide its last digits.
_WARP_VALUES = 2**23
# Programs round the ends of float32's range differently when they use them for nodata.
_LARGEST_VALUE = 3.4e38


def stage(
    source: RasterSource, grid: Grid, workspace: Workspace, fingerprint: Fingerprint, key: object
) -> tuple[list[Layer], float]:
    """A layer for each band, and the share of the grid's pixels at which any of them has a value.

    Only the windows that the grid's boundary reaches are read, and only pixels inside it count. A source
    that has changed since its fingerprint was taken is refused.

    If an earlier run has left that share under `key`, it has probably left all else that the pixels are
    needed for. They are then decoded only once they are read.
    """
    placed = replace(source, grid=alignment.turned_towards(source.grid, grid))
    offset = alignment.whole_pixel_offset(placed.grid, grid)
    method = _Warp.of(placed, grid) if offset is None else _Copy.of(placed, grid, offset)
    size = math.prod(grid.shape) * len(source.bands) * method.dtype.itemsize
    workspace.require_disk(size, f"Reading {source.label} onto {grid.shape[0]:,} x {grid.shape[1]:,} pixels")
    rasters = [workspace.new_raster(grid.shape, method.dtype) for _ in source.bands]
    tasks, cache = _plan(source, grid, workspace, offset)

    def decode() -> int:
        # GDAL has one cache for all threads. Setting its size here as well restores it when they are done.
        with (
            fingerprint.unchanged(source.paths, source.url, source.held),
            rasterio.Env(GDAL_CACHEMAX=cache),
            warnings.catch_warnings(),
        ):
            # rasterio hides this warning while it warps, with filters that threads undo for each other.
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            return sum(
                workspace.map(
                    _stage_windows, tasks, method, rasters, cache, grid.mask, label="Reading pixels"
                )
            )

    # Decoding in the middle of other work takes memory that its estimate has left out, which a cap forbids.
    if workspace.is_capped or workspace.cluster or workspace.cache.resident:
        valid, readable = decode(), rasters
    else:
        filling = Filling(decode)
        valid = int(workspace.cache.arrays(key, lambda: [filling.result()])[0])
        readable = [filling.when_read(raster) for raster in rasters]
    layers = [
        replace(raster_layer(raster, fill, band.scale, band.offset), categories=source.categories)
        for raster, band, fill in zip(readable, source.bands, method.fills, strict=True)
    ]
    pixels = grid.mask.count if grid.mask else math.prod(grid.shape)
    return [bounded(layer, grid.mask) for layer in layers], valid / pixels


@dataclass(frozen=True)
class Stream:
    """Reads a file's first band as it is stored, for a single pass that keeps no pixels.

    `fill` is the integer that stands for nodata. Each of `tasks` is a list of windows that are best read
    inside one `reading` block.
    """

    name: str
    fill: int | None
    tasks: list[list[Window]]
    cache: int
    _method: _Copy

    @classmethod
    def of(cls, name: str, source: RasterSource, grid: Grid, workspace: Workspace) -> Stream | None:
        """A stream of the source, or None if its stored numbers would need resampling, scaling or masking."""
        offset = alignment.whole_pixel_offset(source.grid, grid)
        if offset is None or grid.mask or (source.bands[0].scale, source.bands[0].offset) != (1, 0):
            return None
        method = _Copy.of(source, grid, offset)
        # Each read and each opening holds Python's lock for longer than counting a tile takes.
        wide = replace(source, tile=(source.tile[0], max(source.tile[1], _STREAM_WIDTH)))
        tasks, cache = _plan(wide, grid, workspace, offset)
        size = min(max(len(tasks) // (2 * workspace.workers), 1), _MOST_TASKS_JOINED)
        # Tiles are seldom needed again, and would fill all the cache that a longer task is allowed.
        tile = math.prod(source.tile) * len(source.bands) * source.dtype.itemsize
        cache = min(cache, workspace.workers * max(_STREAM_CACHE, 4 * tile))
        return cls(name, method.fills[0], _joined(tasks, size), cache, method)

    @contextmanager
    def reading(self) -> Iterator[Callable[[Window], np.ndarray]]:
        with self._method.source.reading(self.cache) as read:
            yield lambda window: self._method.values(read, window)[0]


def _plan(
    source: RasterSource, grid: Grid, workspace: Workspace, offset: Shape | None
) -> tuple[list[list[Window]], int]:
    """Lists of windows, each to be read through one open dataset, and the bytes for GDAL's cache.

    `offset` is that of the grid in the source, or None if the source is warped.
    """
    tasks = _tasks(source, grid, offset)
    pixel_bytes = len(source.bands) * source.dtype.itemsize
    window = max((math.prod(each.shape) for task in tasks for each in task), default=0) * pixel_bytes
    if offset is None:
        window += min(_WARP_VALUES, math.prod(source.grid.shape) * len(source.bands)) * 4
    # GDAL holds a tile packed and in its cache, and between those with its bands still mixed.
    # One tile can be the whole file.
    tile = math.prod(source.tile) * pixel_bytes
    reader = 2 * window + tile * (len(source.bands) > 1) + (source.packed_bytes or tile)
    cache = min(int(workspace.memory * _SHARE_FOR_CACHE), workspace.workers * _MOST_CACHE_PER_WORKER)
    cache = max(2**20, cache, tile + 2**20)
    if max(tile, source.packed_bytes) > _MOST_WINDOW_BYTES:
        workspace.require(
            reader + cache,
            f"Decoding {source.label}, which is stored in very large pieces,",
            "store it in tiles with gdal_translate -co TILED=YES",
        )
    readers = max(1, int(workspace.memory * _SHARE_FOR_READERS / max(reader, 1)))
    if readers < min(workspace.workers, len(tasks)):
        tasks = _joined(tasks, -(-len(tasks) // readers))
    return tasks, cache


def _tasks(source: RasterSource, grid: Grid, offset: Shape | None) -> list[list[Window]]:
    """Windows of whole blocks. Those that share the file's tiles share a task, so tiles are decoded once."""
    tile = tuple(-(-side // BLOCK) * BLOCK for side in source.tile)
    height, width = (BLOCK, BLOCK) if offset is None and math.prod(tile) <= _PIXELS_PER_TASK else tile
    if offset and any(shift % side for shift, side in zip(offset, source.tile, strict=True) if side > 1):
        # An extent starts inside a tile, so the tiles along each task's edge are decoded twice.
        height, width = max(height, 4 * BLOCK), max(width, 4 * BLOCK)
    most_blocks = max(1, _MOST_WINDOW_BYTES // (BLOCK**2 * len(source.bands) * source.dtype.itemsize))
    across = min(tile[1] // BLOCK, most_blocks) if offset else 1
    down = min(tile[0] // BLOCK, most_blocks // across) if offset else 1
    groups = [
        [window.moved(part.top, part.left) for window in blocks(part.shape, down * BLOCK, across * BLOCK)]
        for part in blocks(grid.shape, height, width)
    ]
    if mask := grid.mask:
        groups = [kept for group in groups if (kept := list(filter(mask.reaches, group)))]
    run = max(1, min(_PIXELS_PER_TASK // (height * width), len(groups) // _TASKS_WANTED))
    if source.sequential and offset:
        run = len(groups)
    return _joined(groups, run)


def _joined(tasks: list[list[Window]], size: int) -> list[list[Window]]:
    return [list(chain(*tasks[start : start + size])) for start in range(0, len(tasks), size)]


def _stage_windows(
    windows: list[Window], method: _Copy | _Warp, rasters: list[Raster], cache: int, mask: PixelMask | None
) -> int:
    with method.source.reading(cache) as read:
        return sum(_store(method.values(read, each), method.fills, rasters, each, mask) for each in windows)


def _store(
    bands: np.ndarray, fills: list[int | None], rasters: list[Raster], window: Window, mask: PixelMask | None
) -> int:
    """Write a window, and count its pixels inside the mask that have a value in any band."""
    empty = np.ones(window.shape, bool)
    for raster, values, fill in zip(rasters, bands, fills, strict=True):
        raster[window.slices] = values
        if empty.any():
            empty &= np.isnan(values) if fill is None else values == fill
    return int(np.count_nonzero(~empty & mask.read(window) if mask else ~empty))


@dataclass(frozen=True)
class _Copy:
    """Copies pixels that coincide with the grid's. Their dtype widens only to make room for nodata."""

    source: RasterSource
    offset: Shape
    dtype: np.dtype
    # What stands for nodata in each band of integers; None in floats, and where there is no nodata.
    fills: list[int | None]

    @classmethod
    def of(cls, source: RasterSource, grid: Grid, offset: Shape) -> _Copy:
        whole = Window(0, 0, *grid.shape).moved(*offset)
        gaps = source.masked or whole.clipped(source.grid.shape) != whole
        fills = [_as_integer(band.nodata, source.dtype) for band in source.bands]
        if not gaps or None not in fills:
            return cls(source, offset, source.dtype, fills)
        if source.dtype.itemsize == 1:
            return cls(source, offset, np.dtype(np.int16), [256 if fill is None else fill for fill in fills])
        return cls(source, offset, np.result_type(source.dtype, np.float32), [None] * len(fills))

    def values(self, read: Reader, window: Window) -> np.ndarray:
        wanted = window.moved(*self.offset)
        inner = wanted.clipped(self.source.grid.shape)
        if inner == wanted:
            return self._filled(read, inner)
        values = np.empty((len(self.fills), *window.shape), self.dtype)
        values[:] = self._fill_values
        if min(inner.shape) > 0:
            values[:, *inner.moved(-wanted.top, -wanted.left).slices] = self._filled(read, inner)
        return values

    def _filled(self, read: Reader, window: Window) -> np.ndarray:
        if self.dtype.kind == "f":
            return _floats(self.source, read, window)
        values, hidden = read(window)
        return values if hidden is None else np.where(hidden, self._fill_values, values)

    @property
    def _fill_values(self) -> np.ndarray:
        return np.array([np.nan if fill is None else fill for fill in self.fills], self.dtype)[:, None, None]


@dataclass(frozen=True)
class _Warp:
    """Resamples pixels that do not coincide with the grid's, as floats in which nodata is NaN."""

    source: RasterSource
    grid: Grid
    resampling: Resampling
    side: int
    dtype: np.dtype
    fills: list[int | None]

    @classmethod
    def of(cls, source: RasterSource, grid: Grid) -> _Warp:
        fineness = alignment.fineness(source.grid, grid)
        categorical = source.categories is not None
        side = int(np.clip(math.sqrt(_WARP_VALUES / len(source.bands)) / fineness, 1, BLOCK))
        dtype, fill = np.result_type(source.dtype, np.float32), None
        if categorical and source.dtype.itemsize == 1:
            dtype, fill = np.dtype(np.int16), 256
        resampling = alignment.resampling_for(fineness, blend=not (categorical or source.angular))
        return cls(source, grid, resampling, side, dtype, [fill] * len(source.bands))

    def values(self, read: Reader, window: Window) -> np.ndarray:
        floats = np.result_type(self.source.dtype, np.float32)
        values = np.full((len(self.fills), *window.shape), np.nan, floats)
        for piece in blocks(window.shape, self.side, self.side):
            target = piece.moved(window.top, window.left)
            if under := alignment.source_window(self.source.grid, self.grid, target):
                values[:, *piece.slices] = alignment.warp(
                    _floats(self.source, read, under),
                    self.source.grid.part(under),
                    self.grid.part(target),
                    self.resampling,
                )
        fill = self.fills[0]
        return values if fill is None else np.nan_to_num(values, nan=fill).astype(self.dtype)


def _floats(source: RasterSource, read: Reader, window: Window) -> np.ndarray:
    """A window's stored numbers, with NaN for every kind of nodata."""
    stored, hidden = read(window)
    values = stored.astype(np.result_type(stored.dtype, np.float32), copy=False)
    for numbers, band in zip(values, source.bands, strict=True):
        if band.nodata is not None and abs(band.nodata) < _LARGEST_VALUE:
            np.putmask(numbers, numbers == float(band.nodata), np.nan)
        if stored.dtype.kind == "f":
            np.putmask(numbers, np.abs(numbers) >= _LARGEST_VALUE, np.nan)
    if hidden is not None:
        np.copyto(values, np.nan, where=hidden)
    return values


def _as_integer(nodata: float | None, dtype: np.dtype) -> int | None:
    """The nodata value, if this is a dtype of integers that can hold it."""
    if nodata is None or dtype.kind == "f" or not float(nodata).is_integer():
        return None
    limits = np.iinfo(dtype)
    # Headers give nodata as a float, which rounds the largest 64-bit integers up.
    return min(int(nodata), limits.max) if limits.min <= nodata <= float(limits.max) else None
