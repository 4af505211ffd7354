"""The two tables that merging works on: objects, and the edges between them.

An object is one float64 row, so that costing an edge reads two short runs of memory. After the named
columns come the layers in groups of four: their means, then their sums of squared deviations.

Where some pixels lack some layers, the table is wider. It then ends with the number of each object's pixels
that have a value in each layer, and a layer adds to the heterogeneity through those pixels alone.

An edge is one uint32 column, so that a kernel loads one field of eight edges at once. No index is checked,
and a loop's last step can reach past the last edge. So every list of edges has `LANES` spare columns.
"""

from typing import Any, NamedTuple

import numpy as np

from oboa.runtime.blocks import Shape, Window
from oboa.runtime.lanes import LANES, load, repeat, store
from oboa.segmentation.merging.inner_kernels import inlined
from oboa.segmentation.merging.row_pairs import HALF

# The box's top and left are stored negated. The box around two objects is then the maximum of their four
# numbers, and half of a box's perimeter is the sum of its four numbers.
PIXELS, PERIMETER, HETEROGENEITY, ZONE, MINUS_TOP, MINUS_LEFT, BOTTOM, RIGHT, LAYERS = range(9)
BOX = MINUS_TOP

# An edge has the lower and the higher row of its two objects, their border in pixel edges, and its rank.
LOWER, HIGHER, BORDER, RANK = range(4)

_CACHE_LINE = 64


class Graph(NamedTuple):
    """A table of objects, and one edge for each two that touch and share a zone."""

    objects: np.ndarray
    edges: np.ndarray  # with its spare columns
    size: int  # the number of edges

    @property
    def used_edges(self) -> np.ndarray:
        return self.edges[:, : self.size]

    @property
    def nbytes(self) -> int:
        return self.objects.nbytes + self.edges.nbytes

    def with_objects(self, objects: np.ndarray) -> "Graph":
        """These objects with a copy of the edges, which lets go of the room that merging has emptied."""
        return Graph(objects, self.edges[:, : self.size + LANES].copy(), self.size)


def new_edges(count: int) -> np.ndarray:
    return np.empty((RANK + 1, count + LANES), np.uint32)


def graph_of(objects: np.ndarray, first: np.ndarray, second: np.ndarray, borders: Any) -> Graph:
    """The graph with an edge for each pair of rows. The edges have no ranks yet."""
    graph = Graph(objects, new_edges(len(first)), len(first))
    graph.used_edges[LOWER], graph.used_edges[HIGHER] = np.minimum(first, second), np.maximum(first, second)
    graph.used_edges[BORDER] = borders
    return graph


@inlined
def pad(edges: np.ndarray, count: int) -> None:
    """Fill the spare columns with edges from row 0 to itself, whose ends a kernel can safely look up."""
    store(edges[LOWER], count, repeat(np.uint32(0)))
    store(edges[HIGHER], count, repeat(np.uint32(0)))


@inlined
def mixed(lower: int, higher: int, seed: int) -> Any:
    """A 32-bit hash of an edge's ends, whose upper bits are the best."""
    bits = np.uint32(np.int64(lower) * 0x9E3779B1 + np.int64(higher) * 0x85EBCA6B + seed)
    return np.uint32(np.uint32(bits ^ bits >> 15) * 0x2C1B3C6D)


def inner_sides(window: Window, scene: Shape) -> np.ndarray:
    """The named columns of a row whose box is the window. All but its sides inside the scene are infinite."""
    top, left, bottom, right = (
        np.inf if side == edge else side for side, edge in zip(window, (0, 0, *scene), strict=True)
    )
    return np.array([np.inf] * BOX + [-top, -left, bottom, right])


@inlined
def touches(named: Any, sides: np.ndarray) -> bool:
    """Whether an object, given as the lanes of its named columns, reaches one of the `inner_sides`."""
    return (named != load(sides, 0)) != 2**LANES - 1


def row_width(layers: int, *, gaps: bool = False) -> int:
    """The columns of a table of objects. The last group of layers is filled up to four."""
    return LAYERS + (3 if gaps else 2) * (layers + -layers % HALF)


def mean_columns(layers: int) -> np.ndarray:
    """Where each layer's mean is; its sum of squared deviations is `HALF` further on."""
    layer = np.arange(layers, dtype=np.uint32)
    return LAYERS + 2 * layer - layer % HALF


def new_table(rows: int, width: int) -> np.ndarray:
    """An unfilled table of objects that starts on a cache line."""
    memory = np.empty(rows * width + _CACHE_LINE // 8)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE // 8
    return memory[start : start + rows * width].reshape(rows, width)


def with_counts(objects: np.ndarray, layers: int) -> np.ndarray:
    """A table that has the counts for gaps: this one, or else a copy in which no pixel lacks a layer."""
    width = row_width(layers)
    if objects.shape[1] > width:
        return objects
    wide = new_table(len(objects), row_width(layers, gaps=True))
    wide[:, :width], wide[:, width:] = objects, objects[:, [PIXELS]]
    return wide
