"""Graphs of rectangles of the scene: made from pixels, then joined into larger rectangles.

A pixel on a side that its rectangle shares with another does not know all its neighbours, so it is
frozen: it competes as a best fit, but stays single until a join removes that side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oboa.runtime.blocks import Shape, Window
from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import load
from oboa.segmentation.merging.costs import Terms
from oboa.segmentation.merging.edge_ranks import ranked_graph
from oboa.segmentation.merging.graph import (
    BORDER,
    BOTTOM,
    PIXELS,
    RIGHT,
    ZONE,
    Graph,
    inner_sides,
    new_table,
    row_width,
    touches,
    with_counts,
)
from oboa.segmentation.merging.inner_kernels import inlined
from oboa.segmentation.merging.pixel_graph import PixelGraphs
from oboa.segmentation.merging.rounds import settle

# Pixels start in tiles of this side, whose tables stay in the processor's cache.
TILE = 128

# The zone of an object that stays frozen because some of its neighbours have left the graph.
PINNED = -1

# Merging in a tile stops once fewer than this share of its objects merge in a round. The next join scans the
# same edges anyway, and does the rest.
_TILE_PATIENCE = 0.08
_JOIN_PATIENCE = 0.015
# If merging stalls while a tile still has this many objects, the tile shows a smooth slope. Every best fit
# there points the same way, so none is mutual. See `crowd` in `settle`.
_CROWD = int(0.4 * TILE**2)


class Tile(NamedTuple):
    window: Window
    graph: Graph


class Tiler:
    """Makes and joins the tiles of one scene."""

    def __init__(self, scene: Shape, layers: int, terms: Terms) -> None:
        self.scene, self.layers, self.terms = scene, layers, terms
        self._pixels = PixelGraphs(layers, terms)

    def from_pixels(
        self, window: Window, layers: Sequence[np.ndarray], zones: np.ndarray, gaps: bool
    ) -> tuple[Tile, np.ndarray]:
        """Segment a window's pixels. Also returns the row of each pixel whose zone is not 0, in turn.

        `gaps` says whether any of those pixels lacks a layer.
        """
        graph, frozen = self._pixels.make(window, inner_sides(window, self.scene), layers, zones, gaps)
        graph, rows = settle(graph, frozen, self.terms, patience=_TILE_PATIENCE, crowd=_CROWD)
        return Tile(window, graph.with_objects(graph.objects.copy())), rows

    def join(self, tiles: Sequence[Tile]) -> tuple[Tile, np.ndarray, np.ndarray]:
        """Unite a grid of tiles, given row by row.

        Also returns the new row of each of their rows in turn, and which of the new objects touch a side
        that lies inside the scene.
        """
        window = Window(*tiles[0].window[:2], *tiles[-1].window[2:])
        tables = [tile.graph.objects for tile in tiles]
        *starts, count = np.cumsum([0, *map(len, tables)]).tolist()
        if any(table.shape[1] > row_width(self.layers) for table in tables):
            tables = [with_counts(table, self.layers) for table in tables]
        objects = np.concatenate(tables, out=new_table(count, tables[0].shape[1]))
        seams = ranked_graph(objects, *_seam_pairs(objects, window, tiles[0].window.shape), 1, self.terms)
        edges = np.concatenate([*(tile.graph.used_edges for tile in tiles), seams.edges], axis=1)
        first = 0
        for tile, start in zip(tiles, starts, strict=True):
            edges[:BORDER, first : first + tile.graph.size] += start
            first += tile.graph.size
        touching, frozen = np.empty((2, count), bool)
        _mark_frozen(objects, inner_sides(window, self.scene), touching, frozen)
        patience = 0.0 if window.shape == self.scene else _JOIN_PATIENCE
        graph, rows = settle(Graph(objects, edges, first + seams.size), frozen, self.terms, patience=patience)
        on_sides = np.zeros(len(graph.objects), bool)
        on_sides[rows[touching]] = True
        return Tile(window, graph), rows, on_sides


@kernel
def _mark_frozen(objects: np.ndarray, sides: np.ndarray, touching: np.ndarray, frozen: np.ndarray) -> None:
    for row in range(len(objects)):
        touching[row] = touches(load(objects, row), sides)
        frozen[row] = touching[row] | (objects[row, ZONE] == PINNED)


def _seam_pairs(objects: np.ndarray, window: Window, tile: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The edges across the sides between a window's tiles."""
    # The pixels on either side of each seam, at their places along it.
    facing = tuple(
        np.full(((window.shape[axis] - 1) // tile[axis], window.shape[1 - axis], 2), -1, np.int64)
        for axis in (0, 1)
    )
    _place_at_seams(objects, window[:2], tile, facing)
    pairs = np.concatenate([seams.reshape(-1, 2) for seams in facing])
    before, after = pairs.compress((pairs[:, 0] | pairs[:, 1]) >= 0, axis=0).T
    same_zone = objects[before, ZONE] == objects[after, ZONE]
    return before[same_zone], after[same_zone]


@kernel
def _place_at_seams(objects: np.ndarray, corner: Shape, tile: Shape, facing: tuple[np.ndarray, ...]) -> None:
    """Enter in `facing` the row of each object beside a seam. Those were frozen, so each is one pixel."""
    across_rows, across_columns = facing
    for row in range(len(objects)):
        if objects[row, PIXELS] == 1:
            y, x = int(objects[row, BOTTOM]) - 1 - corner[0], int(objects[row, RIGHT]) - 1 - corner[1]
            _place(row, y, x, tile[0], across_rows)
            _place(row, x, y, tile[1], across_columns)


@inlined
def _place(row: int, across: int, along: int, step: int, facing: np.ndarray) -> None:
    tile, depth = divmod(np.uint32(across), np.uint32(step))
    if depth == step - 1 and tile < len(facing):
        facing[tile, along, 0] = row
    if depth == 0 and tile > 0:
        facing[tile - 1, along, 1] = row
