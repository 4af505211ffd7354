"""The order of the work: blocks first, then a quadtree of joins, then the labels.

The tree depends on the scene's size alone, so the labels do not depend on who does which task.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from oboa.runtime.blocks import BLOCK, LABEL, Raster, Window, blocks
from oboa.runtime.kernels import kernel
from oboa.runtime.progress import log
from oboa.runtime.shelf import Shelf, Shelved
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer
from oboa.segmentation.merging.costs import terms_of
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.merging.graph import MINUS_LEFT, MINUS_TOP, row_width
from oboa.segmentation.merging.interior import drop_interior
from oboa.segmentation.merging.tiles import TILE, Tile, Tiler

# Objects within this many neighbours of one that may still merge stay in a tile's graph; the rest are
# finished. If merges reach further, the scene is segmented again with a wider margin. On real imagery, each
# further neighbour makes that at least ten times less likely.
MARGIN = 8

# These estimate memory. A need under `_TRIFLE` bytes is less than Python itself takes, and is never refused.
_RECORD_BYTES_PER_PIXEL = 0.5
_BYTES_TO_NUMBER = 24
_COPIES_IN_A_JOIN = 3
_SHARE_FOR_A_BATCH = 0.02
_TRIFLE = 100e6


class TileRecord(NamedTuple):
    """A record of one block or one join, from which the final labels are passed back down to the blocks."""

    window: Window
    corners: np.ndarray  # of the objects that it finished, as sortable numbers
    # For each tile that it joined, the row of each object: finished ones first, then those passed on.
    sources: dict[Window, np.ndarray]


class _Waiting(NamedTuple):
    """A tile that waits to be joined. On a cluster it goes from worker to worker, and not to the client."""

    window: Window
    objects: int
    nbytes: int
    tile: Shelved

    @classmethod
    def on(cls, shelf: Shelf, tile: Tile) -> "_Waiting":
        return cls(tile.window, len(tile.graph.objects), tile.graph.nbytes, shelf.put(tile))


def segment_scene(
    layers: Sequence[Layer], criterion: Criterion, workspace: Workspace, zones: Raster | None
) -> tuple[Raster, int]:
    """Segment the layers, and return the labels and their count. See `segment_pixels`."""
    scene = layers[0].shape
    tiler = Tiler(scene, len(layers), terms_of(criterion))
    labels = workspace.new_raster(scene, LABEL)
    # A cluster may run a task twice, so there a task must not overwrite what it reads.
    drafts = workspace.new_raster(scene, LABEL) if workspace.cluster else labels
    margin = MARGIN
    with workspace.shelf() as shelf:
        while not (records := _Tree(tiler, margin, workspace, shelf).climb(layers, zones, drafts)):
            log.info("Merges reached objects that had been set aside as finished. Segmenting again.")
            margin *= 4
    write = workspace.map_here if drafts is labels else workspace.map
    deque(write(_write_labels, _label_tables(records), drafts, labels), maxlen=0)
    return labels, sum(len(record.corners) for record in records)


@dataclass
class _Tree:
    """One pass from the blocks to the whole scene, and the memory that it holds."""

    tiler: Tiler
    margin: int
    workspace: Workspace
    shelf: Shelf
    records: list[TileRecord] = field(default_factory=list)
    held: int = 0

    def climb(self, layers: Sequence[Layer], zones: Raster | None, drafts: Raster) -> list[TileRecord]:
        """The record of each block and join, from the blocks upward. Empty if the margin was too narrow."""
        scene = self.tiler.scene
        self._require(self._block_bytes + scene[0] * scene[1] * _RECORD_BYTES_PER_PIXEL)
        sides = [BLOCK << level for level in range(1, ((max(scene) - 1) // BLOCK).bit_length() + 1)]
        windows = sorted(blocks(scene), key=lambda window: [_cell(window, side) for side in reversed(sides)])
        shared = layers, zones, drafts, self.tiler, self.margin, self.shelf
        tasks = list(zip(windows, self._threads_for(len(windows)), strict=True))
        tiles = self._recorded(self.workspace.map(_segment_block, tasks, *shared, label="Segmenting"))
        for side in sides:
            tiles = self._recorded(self._joined(tiles, side))
        (whole,) = tiles
        self._require(self.held + _BYTES_TO_NUMBER * sum(len(record.corners) for record in self.records))
        return [] if whole.objects else self.records

    def _threads_for(self, count: int) -> list[int]:
        """One for each block. The last few, which would leave this machine's workers idle, share those."""
        workers = 1 if self.workspace.cluster else self.workspace.workers
        last = count % workers
        return [1] * (count - last) + [min(workers // max(last, 1), BLOCK // TILE)] * last

    def _joined(self, tiles: Iterator[_Waiting], side: int) -> Iterator[tuple[_Waiting, TileRecord]]:
        """Join tiles into squares as they arrive, so that few wait at each level of the tree."""
        groups = (list(group) for _, group in groupby(tiles, lambda tile: _cell(tile.window, side)))
        while batch := self._next_batch(groups):
            size = _bytes_of(batch)
            self._require(self._block_bytes + self.held + _COPIES_IN_A_JOIN * size)
            results = deque(self.workspace.map(_join_waiting, batch, self.tiler, self.margin, self.shelf))
            self.held -= size
            # The generator pauses below, and must not hold on to the old tiles meanwhile.
            _discard(batch)
            while results:
                yield results.popleft()

    def _next_batch(self, groups: Iterator[list[_Waiting]]) -> list[list[_Waiting]]:
        """Take a group of tiles for each worker, or fewer groups where they are large."""
        batch = []
        for group in groups:
            batch.append(group)
            if (
                len(batch) == self.workspace.workers
                or _bytes_of(batch) > _SHARE_FOR_A_BATCH * self.workspace.memory
            ):
                break
        return batch

    def _recorded(self, results: Iterator[tuple[_Waiting, TileRecord]]) -> Iterator[_Waiting]:
        for tile, record in results:
            self.records.append(record)
            self.held += tile.nbytes + record.corners.nbytes
            self.held += sum(rows.nbytes for rows in record.sources.values())
            yield tile

    @property
    def _block_bytes(self) -> float:
        """The memory for the blocks being worked on: their pixels, and a table row for a third of them."""
        pixels = min(prod(self.tiler.scene), self.workspace.workers * BLOCK**2)
        row = 8 * row_width(self.tiler.layers)
        return pixels * (row / 4 + row / 3 + 40)

    def _require(self, size: float) -> None:
        if size > _TRIFLE:
            rows, cols = self.tiler.scene
            remedy = "use fewer workers, fewer layers or a larger scale"
            self.workspace.require(size, f"Segmenting {rows:,} x {cols:,} pixels", remedy)


def _bytes_of(batch: list[list[_Waiting]]) -> int:
    return sum(tile.nbytes for group in batch for tile in group)


def _discard(batch: list[list[_Waiting]]) -> None:
    while batch:
        for waiting in batch.pop():
            waiting.tile.discard()


def _cell(window: Window, side: int) -> tuple[int, int]:
    return window.top // side, window.left // side


def _segment_block(
    task: tuple[Window, int],
    layers: Sequence[Layer],
    zones: Raster | None,
    drafts: Raster,
    tiler: Tiler,
    margin: int,
    shelf: Shelf,
) -> tuple[_Waiting, TileRecord]:
    """Segment a block on so many threads, and write each pixel's row, counted from 1, to `drafts`."""
    window, threads = task
    values = [layer.read(window) for layer in layers]
    in_all, in_any = np.ones(window.shape, bool), np.zeros(window.shape, bool)
    for finite in map(np.isfinite, values):
        in_all &= finite
        in_any |= finite
    zone = in_any if zones is None else zones[window.slices] * in_any
    partial = zone.astype(bool) & ~in_all
    any_partial, cuts = bool(partial.any()), blocks(window.shape, TILE, TILE)

    def segment_tile(cut: Window) -> tuple[Tile, np.ndarray]:
        place, gaps = cut.moved(window.top, window.left), any_partial and bool(partial[cut.slices].any())
        return tiler.from_pixels(place, [layer[cut.slices] for layer in values], zone[cut.slices], gaps)

    with ThreadPoolExecutor(threads) as pool:
        parts = list(pool.map(segment_tile, cuts) if threads > 1 else map(segment_tile, cuts))
    tile, record = _join([tile for tile, _ in parts], tiler, margin)
    draft = np.empty(window.shape, LABEL)
    for cut, (part, rows) in zip(cuts, parts, strict=True):
        _paint(
            draft,
            cut.top,
            cut.left,
            zone[cut.slices].astype(bool, order="C"),
            rows,
            record.sources[part.window],
        )
    drafts[window.slices] = draft
    return _Waiting.on(shelf, tile), record._replace(sources={})


@kernel
def _paint(
    draft: np.ndarray, top: int, left: int, valid: np.ndarray, rows: np.ndarray, sources: np.ndarray
) -> None:
    """Follow each valid pixel of a tile to its row there, and on to its row in the block."""
    pixel = np.uint64(0)
    for y in range(len(valid)):
        line, chosen = draft[top + y][left:], valid[y]
        for x in range(len(chosen)):
            line[x] = sources[rows[pixel]] + 1 if chosen[x] else 0
            pixel += np.uint64(chosen[x])


def _join_waiting(
    group: Sequence[_Waiting], tiler: Tiler, margin: int, shelf: Shelf
) -> tuple[_Waiting, TileRecord]:
    tile, record = _join([waiting.tile.get() for waiting in group], tiler, margin)
    return _Waiting.on(shelf, tile), record


def _join(tiles: Sequence[Tile], tiler: Tiler, margin: int) -> tuple[Tile, TileRecord]:
    """Join tiles, and finish the objects that later joins will not reach."""
    (window, graph), rows, on_sides = tiler.join(tiles)
    rest, kept = drop_interior(graph, on_sides, margin)
    top, left = (-graph.objects[:, column][~kept].astype(np.int64) for column in (MINUS_TOP, MINUS_LEFT))
    places = np.where(kept, len(top) + np.cumsum(kept), np.cumsum(~kept)).astype(LABEL) - 1
    parts = np.split(places[rows], np.cumsum([len(tile.graph.objects) for tile in tiles[:-1]], dtype=int))
    sources = {tile.window: part for tile, part in zip(tiles, parts, strict=True)}
    return Tile(window, rest), TileRecord(window, top << 32 | left, sources)


def _label_tables(records: list[TileRecord]) -> list[tuple[Window, np.ndarray]]:
    """The label of each row of each block. Objects are numbered by the top, then the left of their boxes."""
    order = np.argsort(np.concatenate([record.corners for record in records]), kind="stable")
    numbers = np.empty(len(order), LABEL)
    numbers[order] = np.arange(1, len(order) + 1, dtype=LABEL)
    finished = np.split(numbers, np.cumsum([len(record.corners) for record in records[:-1]], dtype=int))
    passed_on = {records[-1].window: numbers[:0]}
    tables = []
    for record, own in zip(reversed(records), reversed(finished), strict=True):
        table = np.concatenate([own, passed_on.pop(record.window)])
        passed_on.update({window: table[rows] for window, rows in record.sources.items()})
        if not record.sources:
            tables.append((record.window, table))
    return tables


def _write_labels(block: tuple[Window, np.ndarray], drafts: Raster, labels: Raster) -> None:
    window, table = block
    block_labels = np.array(drafts[window.slices])
    _look_up(block_labels.ravel(), np.insert(table, 0, 0))
    labels[window.slices] = block_labels


@kernel
def _look_up(rows: np.ndarray, table: np.ndarray) -> None:
    """`table.take(rows)` in place, without numpy's copy of the rows as int64."""
    for pixel in range(len(rows)):
        rows[pixel] = table[rows[pixel]]
