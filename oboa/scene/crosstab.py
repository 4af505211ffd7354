"""Count the combinations of codes that layers hold, a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
import rasterio
from PIL import Image

from oboa.errors import OboaError, listing
from oboa.inputs.pixels.staging import Stream
from oboa.runtime.blocks import BLOCK, Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

# Stands for nodata among codes, and sorts last.
NO_CODE = np.iinfo(np.int64).max
MOST_CLASSES = 1000
# Up to this many possible combinations they are counted in a table; above it they are sorted.
DENSE_CELLS = 1 << 15
WIDEST_RANGE = 1 << 12
# Two layers with so few codes have combinations that fit in a byte.
_FEW_CODES = 15
# Several blocks are numbered at once, since threads queue for Python's lock between short calls.
_NUMBERED_WIDTH = 4 * BLOCK


class CodeCounts(NamedTuple):
    """The pixels and square metres of each combination of codes. `codes` has a row for each layer."""

    codes: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray

    def where(self, keep: np.ndarray) -> CodeCounts:
        return CodeCounts(self.codes[:, keep], self.pixels[keep], self.areas[keep])

    def valid(self) -> CodeCounts:
        """The combinations in which every layer has a value."""
        return self.where((self.codes != NO_CODE).all(axis=0))


class _Numbered(NamedTuple):
    """A window's pixels as indices into `codes`."""

    places: np.ndarray
    codes: np.ndarray


def tabulate(layers: Sequence[Layer | Stream], grid: Grid, workspace: Workspace) -> CodeCounts:
    """The combinations over the whole grid, in sorted order."""
    return merge(list(tabulate_blocks(layers, grid, workspace).values()))


def tabulate_blocks(
    layers: Sequence[Layer | Stream], grid: Grid, workspace: Workspace
) -> dict[Window, CodeCounts]:
    """The counts of each block, in block order."""
    streams = [layer for layer in layers if isinstance(layer, Stream)]
    # The largest windows hold whole tiles of every file, so that none is decoded twice.
    tasks = min(
        (stream.tasks for stream in streams),
        key=lambda tasks: sum(map(len, tasks)),
        default=[[window] for window in blocks(grid.shape)],
    )
    tallies: dict[Window, CodeCounts] = {}
    # GDAL has one cache for all threads. Setting its size here restores it when they are done.
    with rasterio.Env(**({"GDAL_CACHEMAX": streams[0].cache} if streams else {})):
        for found in workspace.map(_tabulate_windows, tasks, tuple(layers), grid, label="Counting classes"):
            tallies |= found
    return {window: tallies[window] for window in sorted(tallies)}


def merge(tallies: Sequence[CodeCounts]) -> CodeCounts:
    """Add counts together, so that each combination appears once."""
    codes, pixels, areas = (np.concatenate(parts, axis=-1) for parts in zip(*tallies, strict=True))
    order = np.lexsort(codes[::-1])
    codes = codes[:, order]
    first = np.ones(len(order), bool)
    first[1:] = (codes[:, 1:] != codes[:, :-1]).any(axis=0)
    starts = np.flatnonzero(first)
    return CodeCounts(
        codes[:, starts], *(np.add.reduceat(values[order], starts) for values in (pixels, areas))
    )


def as_codes(values: np.ndarray) -> np.ndarray:
    """A layer's values as whole numbers, with `NO_CODE` for NaN."""
    codes = np.full(values.shape, NO_CODE)
    np.copyto(codes, values, casting="unsafe", where=np.isfinite(values))
    return codes


def require_classes(name: str, values: np.ndarray) -> None:
    """Refuse the distinct values of something that is a quantity or object ids, not classes."""
    if len(values) > MOST_CLASSES:
        raise OboaError(
            f"{name} holds more than {MOST_CLASSES:,} different values ({listing(values[:5])}, ...), so they "
            "are hardly classes. Give a classified map, or name the field that holds the class."
        )


def require_whole(name: str, values: np.ndarray) -> None:
    fractions = values[values - np.floor(values) > 0]
    if len(fractions):
        raise OboaError(
            f"{name} holds values such as {fractions[0]:.6g}, which are not class codes. Give a "
            "classified map."
        )


def _tabulate_windows(
    windows: list[Window], layers: Sequence[Layer | Stream], grid: Grid
) -> dict[Window, CodeCounts]:
    tallies: dict[Window, CodeCounts] = {}
    with ExitStack() as stack:
        readers = [
            stack.enter_context(each.reading()) if isinstance(each, Stream) else None for each in layers
        ]
        for window in windows:
            streamed = [read(window) if read else np.empty(0) for read in readers]
            for part in blocks(window.shape, BLOCK, _NUMBERED_WIDTH):
                place = part.moved(window.top, window.left)
                numbered = [
                    _number(layer, whole[part.slices] if isinstance(layer, Stream) else layer.read(place))
                    for layer, whole in zip(layers, streamed, strict=True)
                ]
                for block, tally in _count_blocks(_combined(numbered), place, grid):
                    _require_few_codes(layers, tally)
                    tallies[block] = tally
    return tallies


def _count_blocks(combined: _Numbered, window: Window, grid: Grid) -> Iterator[tuple[Window, CodeCounts]]:
    cells = combined.places.reshape(window.shape)
    for part in blocks(window.shape):
        block = part.moved(window.top, window.left)
        rows, cols = (0, 0) if grid.uniform else np.ogrid[block.slices]
        areas = grid.pixel_area(rows + 0.5, cols + 0.5).ravel()
        yield block, _count(cells[part.slices].ravel(), combined.codes, areas)


def _require_few_codes(layers: Sequence[Layer | Stream], tally: CodeCounts) -> None:
    """Refuse an image given as a map at its first block. Layers with no name may hold any number of ids."""
    for layer, codes in zip(layers, tally.codes, strict=True):
        if layer.name and len(codes) > MOST_CLASSES:
            require_classes(layer.name, np.unique(codes[codes != NO_CODE]))


def _number(layer: Layer | Stream, values: np.ndarray) -> _Numbered:
    """Number a window's codes, with few numbers unused, even if nodata lies far from the others."""
    fill = layer.fill if isinstance(layer, Stream) else None
    if values.dtype.kind == "f":
        low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
        require_whole(layer.name, values)
        if math.isnan(low):
            return _Numbered(np.zeros(values.size, np.uint8), np.array([NO_CODE]))
        if high - low < WIDEST_RANGE:
            places = np.fmin(values - low, high - low + 1).astype(np.uint16)
            return _Numbered(places.ravel(), np.append(np.arange(int(low), int(high) + 1), NO_CODE))
        return _number_sparse(as_codes(values))
    least, most = int(values.min()), int(values.max())
    if most - least < _FEW_CODES:
        codes = np.arange(most - least + 1, dtype=values.dtype) + least
        places = (values - least).view(f"u{values.itemsize}")
        return _Numbered(places.ravel(), np.where(codes == fill, NO_CODE, codes.astype(np.int64)))
    # Unsigned arithmetic wraps round, so this turns nodata into 0, and one less into the largest number.
    origin = values.dtype.type(least if fill is None else fill)
    shifted = (values - origin).view(f"u{values.itemsize}").ravel()
    high = int(shifted.max())
    low = min(int((shifted - 1).min()) + 1, high)
    if high - low >= WIDEST_RANGE:
        return _number_sparse(np.where(values == fill, NO_CODE, values.astype(np.int64)))
    steps = np.append(np.arange(high - low + 1, dtype=shifted.dtype) + low, shifted.dtype.type(0))
    codes = (steps.view(values.dtype) + origin).astype(np.int64)
    if fill is not None:
        codes[steps == 0] = NO_CODE
    shifted -= low
    return _Numbered(np.minimum(shifted, np.full_like(shifted, high - low + 1), out=shifted), codes)


def _number_sparse(codes: np.ndarray) -> _Numbered:
    """Number codes that lie far apart, such as ids. They come in runs, so only the runs are sorted."""
    codes = codes.ravel()
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    distinct, places = np.unique(codes[starts], return_inverse=True)
    return _Numbered(np.repeat(places, np.diff(starts, append=len(codes))), distinct)


def _combined(numbered: Sequence[_Numbered]) -> _Numbered:
    """Number the combinations of the layers' codes, which get a row for each layer."""
    cells, codes = numbered[0].places, numbered[0].codes[None]
    for places, more in numbered[1:]:
        size = codes.shape[1] * len(more)
        dtype = np.min_scalar_type(size) if size <= DENSE_CELLS else np.dtype(np.int64)
        cells = cells.astype(dtype, copy=False) * len(more) + places.astype(dtype, copy=False)
        cells, kept = (cells, np.arange(size)) if size <= DENSE_CELLS else _number_sparse(cells)
        codes = np.vstack([codes[:, kept // len(more)], more[kept % len(more)]])
    return _Numbered(cells, codes)


def _count(cells: np.ndarray, codes: np.ndarray, areas: np.ndarray) -> CodeCounts:
    """`areas` has one value for all pixels, or one for each."""
    if codes.shape[1] <= 256 and len(cells) % 4 == 0:
        # Pillow counts bytes several times as fast as numpy, and fastest as four interleaved channels.
        channels = Image.fromarray(cells.astype(np.uint8, copy=False).reshape(1, -1, 4))
        pixels = np.reshape(channels.histogram(), (4, 256)).sum(axis=0)
    else:
        pixels = np.bincount(cells.astype(np.intp))
    found = np.flatnonzero(pixels)
    sums = pixels * areas if len(areas) == 1 else np.bincount(cells.astype(np.intp), areas)
    return CodeCounts(codes[:, found], pixels[found], sums[found])
