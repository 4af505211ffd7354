"""The graph that merging starts from: each pixel is an object, joined to the four beside it."""

from collections.abc import Sequence

import numpy as np

from oboa.runtime.blocks import LABEL, Window
from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import LANES, load, store
from oboa.segmentation.merging.costs import Terms, cost_pixels, table_of
from oboa.segmentation.merging.edge_ranks import rank_by_cost
from oboa.segmentation.merging.graph import (
    BORDER,
    BOTTOM,
    HIGHER,
    LAYERS,
    LOWER,
    MINUS_LEFT,
    MINUS_TOP,
    RIGHT,
    ZONE,
    Graph,
    mean_columns,
    new_edges,
    new_table,
    row_width,
    touches,
    with_counts,
)
from oboa.segmentation.merging.inner_kernels import inner, signed, unsigned

# What is added to a pixel's named columns for each line down, each column across, and each unit of its zone.
_UNIT = np.eye(LAYERS)
_DOWN, _ACROSS, _ZONE = _UNIT[BOTTOM] - _UNIT[MINUS_TOP], _UNIT[RIGHT] - _UNIT[MINUS_LEFT], _UNIT[ZONE].copy()


class PixelGraphs:
    """Makes the graphs of windows of one scene."""

    def __init__(self, layers: int, terms: Terms) -> None:
        self._terms, self._columns = terms, mean_columns(layers)
        self._blank = table_of(1, np.zeros((layers, 1)), 0, 4, [0, 0, 1, 1], terms)

    def make(
        self, window: Window, sides: np.ndarray, layers: Sequence[np.ndarray], zones: np.ndarray, gaps: bool
    ) -> tuple[Graph, np.ndarray]:
        """The graph of the pixels whose zone is not 0, in turn, and which of them touch one of the sides.

        `gaps` says whether any of those pixels lacks a layer.
        """
        values, zones = np.array(layers, np.float64, order="C"), zones.astype(LABEL, order="C")
        blank = with_counts(self._blank, len(layers)) if gaps else self._blank
        objects, edges = new_table(zones.size + 1, blank.shape[1]), new_edges(2 * zones.size)
        touching = np.empty(len(objects), bool)
        count, size = _fill(
            values, zones, window[:2], sides, blank[0], self._columns, self._terms, objects, touching, edges
        )
        if gaps:
            _note_gaps(objects[:count], self._columns, row_width(len(layers)))
        return Graph(objects[:count], edges, size), touching[:count]


@kernel
def _fill(
    values: np.ndarray,
    zones: np.ndarray,
    corner: tuple[int, int],
    sides: np.ndarray,
    blank: np.ndarray,
    columns: np.ndarray,
    terms: Terms,
    objects: np.ndarray,
    touching: np.ndarray,
    edges: np.ndarray,
) -> tuple[int, int]:
    """Fill both tables, one line of pixels at a time. Returns the numbers of objects and of edges."""
    (top, left), width = corner, zones.shape[1]
    rows, rows_above = np.empty(width, np.uint32), np.empty(width, np.uint32)
    leftward, upward, costs = np.empty(width), np.empty(width), np.empty(2 * width + 1)
    count = size = 0
    for y in range(len(zones)):
        rows, rows_above = rows_above, rows
        count = _number_pixels(zones[y], count, rows)
        _set_places(objects, rows, blank, zones[y], top + y, left, sides, touching)
        _set_values(objects, rows, blank, values, y, columns)
        cost_pixels(values, y, 0, 1, terms, leftward)
        cost_pixels(values, y, min(y, 1), 0, terms, upward)
        first, size = size, _list_edges(zones, y, rows, rows_above, leftward, upward, edges, size, costs)
        rank_by_cost(objects, edges, first, size, costs, terms)
    return count, size


@inner
def _number_pixels(zones: np.ndarray, count: int, rows: np.ndarray) -> int:
    """Give each pixel of a line its row in the table, and return the new count of objects.

    A pixel outside the zones shares the row of the next one inside, which overwrites it. The table has one
    spare row for those that no such pixel follows.
    """
    for x in range(len(zones)):
        rows[x] = count
        count += zones[x] != 0
    return count


@inner
def _set_values(
    objects: np.ndarray, rows: np.ndarray, blank: np.ndarray, values: np.ndarray, y: int, columns: np.ndarray
) -> None:
    """Give each row the layers of a `blank` pixel, and enter the values of line `y` as their means."""
    for start in range(LAYERS, len(blank), LANES):
        column = min(start, len(blank) - LANES)
        part = load(blank, column)
        for x in range(len(rows)):
            store(objects[rows[x]], column, part)
    for layer in range(len(values)):
        line, mean_column = values[layer, y], columns[layer]
        for x in range(len(rows)):
            objects[rows[x], mean_column] = line[x]


@inner
def _set_places(
    objects: np.ndarray,
    rows: np.ndarray,
    blank: np.ndarray,
    zones: np.ndarray,
    top: int,
    left: int,
    sides: np.ndarray,
    touching: np.ndarray,
) -> None:
    """Write the named columns of a line of pixels: those of a `blank` one, moved to its place and zone."""
    across, zone = load(_ACROSS, 0), load(_ZONE, 0)
    named = load(blank, 0) + top * load(_DOWN, 0) + left * across
    for x in range(len(rows)):
        store(objects, rows[x], named + zones[x] * zone)
        touching[rows[x]] = touches(named, sides)
        named = named + across


@inner
def _list_edges(
    zones: np.ndarray,
    y: int,
    rows: np.ndarray,
    rows_above: np.ndarray,
    leftward: np.ndarray,
    upward: np.ndarray,
    edges: np.ndarray,
    size: int,
    costs: np.ndarray,
) -> int:
    """Join each pixel of a line to those to its left and above it in the same zone, and list the costs."""
    line, line_above = zones[y], zones[y - 1]
    lower, higher, borders = edges[LOWER][size:], edges[HIGHER][size:], edges[BORDER][size:]
    count, left_zone, left_row = unsigned(0), np.uint32(0), np.uint32(0)
    for x in range(len(line)):
        zone, row = line[x], rows[x]
        lower[count], higher[count], costs[count] = left_row, row, leftward[x]
        count += unsigned((zone != 0) & (zone == left_zone))
        lower[count], higher[count], costs[count] = rows_above[x], row, upward[x]
        count += unsigned((zone != 0) & (zone == line_above[x]) & (y > 0))
        left_zone, left_row = zone, row
    for edge in range(count):
        borders[edge] = 1
    return size + signed(count)


@kernel
def _note_gaps(pixels: np.ndarray, columns: np.ndarray, first_count: int) -> None:
    """Where a pixel's row lacks a layer, set its mean and its count there to 0."""
    for row in range(len(pixels)):
        for layer in range(len(columns)):
            if not np.isfinite(pixels[row, columns[layer]]):
                pixels[row, columns[layer]] = pixels[row, first_count + layer] = 0
