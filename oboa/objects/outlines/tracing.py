"""Traces a level block by block, and serves the rings of a range of objects at a time."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import numpy as np

from oboa.objects.outlines.edge_loops import OBJECT, SIZE
from oboa.objects.outlines.rings import PIECE_TYPE, VERTEX_TYPE, Rings, join_pieces, starts_of, trace_pieces
from oboa.runtime.blocks import BLOCK, LABEL, Raster, Window, blocks, read_window
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

# Corners along the side of what is traced, and simplified, at once.
TILE = 2 * BLOCK

# Traced pieces beyond this share of the memory cap wait in a scratch file.
SHARE_FOR_PIECES = 0.05


class _Spilled:
    """An array that is added to a file, and read back in slices."""

    def __init__(self, file: IO[bytes], values: np.ndarray, dtype: np.dtype) -> None:
        self._file, self._start, self._dtype = file, file.tell(), dtype
        file.write(values.data)

    def __getitem__(self, span: slice) -> np.ndarray:
        self._file.seek(self._start + span.start * self._dtype.itemsize)
        return np.frombuffer(self._file.read((span.stop - span.start) * self._dtype.itemsize), self._dtype)


class _StoredBlock(NamedTuple):
    """One block's pieces and vertices, both in order of object."""

    ids: np.ndarray
    vertex_starts: np.ndarray
    pieces: np.ndarray | _Spilled
    vertices: np.ndarray | _Spilled


class Tracing:
    """The traced outlines of the objects that `keep` selects. Close it to free its scratch space."""

    def __init__(
        self, labels: Raster, keep: np.ndarray, grid: Grid, workspace: Workspace, simplify: float
    ) -> None:
        self.keep = keep
        self.sizes = np.zeros(len(keep), np.int64)
        self._room = workspace.memory * SHARE_FOR_PIECES
        # It reaches the disk only once something is written to it.
        self._file = SpooledTemporaryFile(1, dir=str(workspace.scratch))  # noqa: SIM115
        self._shelves: list[_StoredBlock] = []
        tiles = blocks((labels.shape[0] + 1, labels.shape[1] + 1), TILE, TILE)
        for pieces, vertices in workspace.map(
            _trace_tile, tiles, labels, grid, simplify, label="Tracing outlines"
        ):
            wanted = keep[pieces[:, OBJECT] - 1]
            if not wanted.all():
                pieces, vertices = pieces[wanted], vertices[np.repeat(wanted, pieces[:, SIZE])]
            if len(pieces):
                self._shelve(pieces, vertices)
        self._id_ranges = np.array([shelf.ids[[0, -1]] for shelf in self._shelves]).reshape(-1, 2)

    def close(self) -> None:
        self._shelves.clear()
        self._file.close()

    def rings(self, rows: range) -> Rings:
        """The polygons of the kept objects among these rows."""
        pieces, vertices = self._load(rows.start + 1, rows.stop + 1)
        return join_pieces(pieces, vertices, rows.start + np.flatnonzero(self.keep[rows.start : rows.stop]))

    def _shelve(self, pieces: np.ndarray, vertices: np.ndarray) -> None:
        np.add.at(self.sizes, pieces[:, OBJECT] - 1, pieces[:, SIZE])
        ids, starts = pieces[:, OBJECT].astype(LABEL), starts_of(pieces[:, SIZE]).astype(np.int32)
        self._room -= pieces.nbytes + vertices.nbytes
        if self._room >= 0:
            self._shelves.append(_StoredBlock(ids, starts, pieces, vertices))
        else:
            spilled = _Spilled(self._file, pieces, PIECE_TYPE), _Spilled(self._file, vertices, VERTEX_TYPE)
            self._shelves.append(_StoredBlock(ids, starts, *spilled))

    def _load(self, first_id: int, end_id: int) -> tuple[np.ndarray, np.ndarray]:
        pieces, vertices = [np.empty(0, PIECE_TYPE)], [np.empty(0, VERTEX_TYPE)]
        for index in np.flatnonzero((self._id_ranges[:, 0] < end_id) & (self._id_ranges[:, 1] >= first_id)):
            shelf = self._shelves[index]
            first, end = np.searchsorted(shelf.ids, np.array([first_id, end_id], LABEL)).tolist()
            pieces.append(shelf.pieces[first:end])
            vertices.append(shelf.vertices[int(shelf.vertex_starts[first]) : int(shelf.vertex_starts[end])])
        return np.concatenate(pieces), np.concatenate(vertices)


def split_rows(sizes: np.ndarray, most: int) -> Iterator[range]:
    """Ranges of rows whose sizes sum to at most `most`, or that hold one larger row.

    Rows of size 0 between the ranges are left out.
    """
    starts, first = starts_of(sizes), 0
    while starts[first] < starts[-1]:
        first = int(np.searchsorted(starts, starts[first], "right")) - 1
        end = max(first + 1, int(np.searchsorted(starts, starts[first] + most, "right")) - 1)
        yield range(first, end)
        first = end


def _trace_tile(
    corners: Window, labels: Raster, grid: Grid, simplify: float
) -> tuple[np.ndarray, np.ndarray]:
    pixels = read_window(labels, corners._replace(top=corners.top - 1, left=corners.left - 1))
    chosen = None
    if simplify:
        from oboa.objects.outlines.simplification import surviving_corners

        inside = corners.clipped(labels.shape)
        height, width = inside.shape
        # The tolerance bounds the areas of triangles, so one figure serves pixels of any shape.
        side = np.sqrt(grid.pixel_area(inside.top + height / 2, inside.left + width / 2)).item()
        chosen = surviving_corners(pixels[1 : height + 1, 1 : width + 1], simplify / side)[:TILE, :TILE]
    return trace_pieces(
        pixels, corners.top, corners.left, mirrored=grid.transform.determinant > 0, chosen=chosen
    )
