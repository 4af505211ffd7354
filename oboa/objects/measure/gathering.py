"""Bringing each object's pixels together, for statistics that cannot be pooled from blocks.

Objects are dealt into batches of about equal area. A worker reads the parts of the blocks that its
batch lies in, so memory follows the largest object and not the scene.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oboa.objects.groups import runs_of
from oboa.objects.measure.runs import find_runs
from oboa.objects.partition import Partition
from oboa.runtime.blocks import BLOCK, Raster, Window, blocks
from oboa.scene.layer import Layer

BATCH_PIXELS = 2 * BLOCK**2
GIANT_PIXELS = 4 * BLOCK**2
# The memory that a batch takes at its peak, with the indices and the copies that sorting makes.
_BYTES_PER_PIXEL, _BYTES_PER_VALUE = 48, 16


class Gathered(NamedTuple):
    """The pixels that have a value in every layer: object by object, each in reading order.

    `values` has an array per layer. The object in table row `rows[i]` has `counts[i]` pixels, at least one.
    """

    rows: np.ndarray
    counts: np.ndarray
    values: list[np.ndarray]

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @property
    def owners(self) -> np.ndarray:
        """For each pixel, an index into `rows`."""
        return np.repeat(np.arange(len(self.rows)), self.counts)


class _ObjectBatch(NamedTuple):
    rows: np.ndarray
    windows: list[Window]
    pixels: int

    @property
    def is_giant(self) -> bool:
        return len(self.rows) == 1 and self.pixels > GIANT_PIXELS


def reduce_pixels(
    partition: Partition,
    layers: Sequence[Layer],
    reducer: Callable[[Gathered], np.ndarray],
    name: str,
    giant: Callable[[Iterator[Gathered]], float] | None = None,
) -> np.ndarray:
    """The number that `reducer` gives each object; NaN for objects without a pixel that has values.

    With `giant`, an object of more than `GIANT_PIXELS` is never held whole. That function gets its pixels
    a block at a time.
    """
    workspace, result = partition.workspace, np.full(partition.count, np.nan)
    batches = partition.cached("batches", lambda: _batches(partition))
    whole = [batch for batch in batches if not (giant and batch.is_giant)]
    sizes = sorted(batch.pixels for batch in whole)[-workspace.workers :]
    workspace.require(
        sum(sizes) * (_BYTES_PER_PIXEL + _BYTES_PER_VALUE * len(layers)),
        f"Working out {name} for {sum(sizes):,} pixels at a time",
        "use fewer workers or a level with smaller objects",
    )
    shared, label = (partition.labels, layers), f"Measuring {name}"
    for rows, values in workspace.map(_reduce_batch, whole, *shared, reducer, label=label):
        result[rows] = values
    for batch in batches:
        if giant and batch.is_giant:
            pieces = [batch._replace(windows=[window]) for window in batch.windows]
            result[batch.rows] = giant(workspace.map(_gather, pieces, *shared, label=label))
    return result


def _batches(partition: Partition) -> list[_ObjectBatch]:
    extent, windows = partition.extent, blocks(partition.shape)
    order = np.lexsort((extent.left, extent.top // BLOCK))
    alone = extent.pixels[order] > GIANT_PIXELS
    filled = np.where(alone, -1 - order, (np.cumsum(extent.pixels[order] * ~alone) - 1) // BATCH_PIXELS)
    batch_of = np.empty(partition.count, np.intp)
    batch_of[order] = np.unique(filled, return_inverse=True)[1]
    members = np.split(np.argsort(batch_of, kind="stable"), np.cumsum(np.bincount(batch_of))[:-1])
    batches = [_ObjectBatch(rows, [], int(extent.pixels[rows].sum())) for rows in members]
    for block, rows in zip(
        windows, partition.workspace.map(_rows_in, windows, partition.labels), strict=True
    ):
        for number in np.unique(batch_of[rows]):
            held = rows[batch_of[rows] == number]
            top, left = int(extent.top[held].min()), int(extent.left[held].min())
            bottom, right = int(extent.bottom[held].max()), int(extent.right[held].max())
            batches[number].windows.append(block.within(Window(top, left, bottom, right)))
    return batches


def _rows_in(window: Window, labels: Raster) -> np.ndarray:
    return find_runs(labels, window).rows


def _reduce_batch(
    batch: _ObjectBatch, labels: Raster, layers: Sequence[Layer], reducer: Callable[[Gathered], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    gathered = _gather(batch, labels, layers)
    return gathered.rows, reducer(gathered) if len(gathered.rows) else np.empty(0)


def _gather(batch: _ObjectBatch, labels: Raster, layers: Sequence[Layer]) -> Gathered:
    parts = [_read_part(window, batch.rows, labels, layers) for window in batch.windows]
    owners, positions, lengths, *values = (np.concatenate(each) for each in zip(*parts, strict=True))
    del parts
    order = np.lexsort((positions, owners))
    pixels = runs_of((np.cumsum(lengths) - lengths)[order], lengths[order])
    values = [each[pixels] for each in values]
    counts = np.bincount(owners, lengths).astype(np.intp)
    missing = np.logical_or.reduce([np.isnan(each) for each in values])
    if missing.any():
        counts -= np.add.reduceat(missing, np.cumsum(counts) - counts, dtype=np.intp)
        values = [each[~missing] for each in values]
    return Gathered(batch.rows[counts > 0], counts[counts > 0], values)


def _read_part(
    window: Window, wanted: np.ndarray, labels: Raster, layers: Sequence[Layer]
) -> list[np.ndarray]:
    """The owner, place in the scene and length of the wanted objects' runs, then each layer's values."""
    runs = find_runs(labels, window)
    places = np.minimum(np.searchsorted(wanted, runs.rows), len(wanted) - 1)
    kept = (wanted[places] == runs.rows)[runs.owners]
    starts, lengths = runs.starts[kept], runs.lengths[kept]
    row, col = np.divmod(starts, window.shape[1])
    positions = (row + window.top) * labels.shape[1] + col + window.left
    pixels = runs_of(starts, lengths)
    values = [layer.read(window).ravel()[pixels] for layer in layers]
    return [places[runs.owners[kept]], positions, lengths, *values]
