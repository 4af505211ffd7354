"""The criterion's formulas: the heterogeneity of objects, the union of two, and what that union costs.

The eight lanes hold two objects or edges at once, with a group of four layers of each. The cost of a merge is
the heterogeneity of the union less that of its two parts. Heterogeneity is the sum of a colour term for each
layer, the pixels times their standard deviation, and a term for the form.
"""

from typing import Any, NamedTuple

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import LANES, as_floats, larger, load, repeat, root, store
from oboa.segmentation.merging.criterion import Criterion
from oboa.segmentation.merging.graph import (
    BORDER,
    BOX,
    HETEROGENEITY,
    HIGHER,
    LAYERS,
    LOWER,
    PERIMETER,
    PIXELS,
    mean_columns,
    new_table,
    row_width,
)
from oboa.segmentation.merging.inner_kernels import inlined, inner
from oboa.segmentation.merging.row_pairs import (
    HALF,
    RowPair,
    firsts,
    load_cells,
    load_columns,
    load_rows,
    load_rows_twice,
    store_cells,
    store_rows,
    totals,
)

# Among merges that cost nothing, this tiny cost for each pixel puts small unions first. Without it, one
# object would take up a flat area at one pixel per round.
_COST_OF_A_PIXEL = 1e-36

# So many unions are made before they are measured. Two short loops run faster than one long one.
_UNIONS_AT_ONCE = 64


class Terms(NamedTuple):
    """A `Criterion` in the form that kernels take: a factor for each term of the cost, and its limit."""

    colour: np.ndarray  # (groups, HALF), padded with zeros
    compactness: float
    smoothness: float
    limit: float


def terms_of(criterion: Criterion) -> Terms:
    scale, shape, compactness = map(float, (criterion.scale, criterion.shape, criterion.compactness))
    colour = np.pad(criterion.weights, (0, -len(criterion.weights) % HALF)) * (1 - shape)
    return Terms(colour.reshape(-1, HALF), shape * compactness, shape * (1 - compactness), scale * scale)


def table_of(
    pixels: Any,
    means: np.ndarray,
    deviations: Any,
    perimeters: Any,
    boxes: Any,
    terms: Terms,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """The table of objects with these statistics, which have one column per object.

    `counts` has the pixels with a value in each layer, and is needed only if some pixels lack one.
    """
    layers, count = means.shape
    objects = new_table(count, row_width(layers, gaps=counts is not None))
    objects[:] = 0
    if counts is not None:
        objects.T[row_width(layers) :][:layers] = counts
    objects[:, PIXELS], objects[:, PERIMETER] = pixels, perimeters
    objects[:, BOX:LAYERS] = np.transpose(boxes) * [-1.0, -1.0, 1.0, 1.0]
    columns = mean_columns(layers)
    objects.T[columns], objects.T[columns + HALF] = means, np.maximum(deviations, 0)
    _measure_all(objects, terms)
    return objects


@inlined
def _count_column(group: int, terms: Terms) -> int:
    """Where a table with gaps starts to count the pixels that have a value in a group's layers."""
    return LAYERS + HALF * (2 * len(terms.colour) + group)


@inlined
def _has_gaps(objects: np.ndarray, terms: Terms) -> bool:
    return objects.shape[1] > _count_column(0, terms)


@inlined
def _group(objects: np.ndarray, rows: RowPair, group: int, terms: Terms, gaps: bool) -> Any:
    """For each layer of a group: how many pixels have a value, their mean, and their deviations."""
    means, deviations = load_rows_twice(objects, rows, LAYERS + 2 * HALF * group)
    if gaps:
        return load_rows(objects, rows, _count_column(group, terms)), means, deviations
    return firsts(load_rows_twice(objects, rows, PIXELS)[0]), means, deviations


@inlined
def _weights(group: int, terms: Terms) -> Any:
    return load_rows(terms.colour, (np.uint32(group), np.uint32(group)), 0)


@inlined
def _two_ends(edges: np.ndarray, end: int, edge: int) -> RowPair:
    """One end of an edge, and of the next."""
    return edges[end, np.uint64(edge)], edges[end, np.uint64(edge + 1)]


@inlined
def _form(pixels: Any, perimeter: Any, half_box: Any, terms: Terms) -> Any:
    """The form's part of the heterogeneity. `half_box` is the height plus the width of the object's box."""
    return perimeter * (terms.compactness * root(pixels) + terms.smoothness * pixels / (2 * half_box))


@inlined
def _measure(objects: np.ndarray, rows: RowPair, terms: Terms, groups: int, gaps: bool) -> None:
    """Work out the heterogeneity of objects from the rest of their rows."""
    colour = repeat(0.0)
    for group in range(groups):
        counts, _, deviations = _group(objects, rows, group, terms, gaps)
        colour = colour + _weights(group, terms) * root(counts * deviations)
    pixels, perimeter = load_cells(objects, rows, PIXELS), load_cells(objects, rows, PERIMETER)
    form = _form(pixels, perimeter, totals(load_rows(objects, rows, BOX)), terms)
    store_cells(objects, rows, HETEROGENEITY, totals(colour) + form)


@kernel
def _measure_all(objects: np.ndarray, terms: Terms) -> None:
    for row in range(0, len(objects), 2):
        rows = np.uint32(row), np.uint32(min(row + 1, len(objects) - 1))
        _measure(objects, rows, terms, len(terms.colour), _has_gaps(objects, terms))


@inner
def absorb_along(objects: np.ndarray, edges: np.ndarray, count: int, terms: Terms) -> None:
    """Overwrite the lower end of each edge with the union of both. No two of the edges share an object."""
    if count % 2:
        # Edges are taken in pairs, so the last is paired with its copy. Both write the same to one row.
        for field in (LOWER, HIGHER, BORDER):
            edges[field, count] = edges[field, count - 1]
    # For most images, constants let the compiler drop the test for gaps and the loop over groups.
    if _has_gaps(objects, terms) or len(terms.colour) > 1:
        _absorb_each(objects, edges, count, terms, len(terms.colour), _has_gaps(objects, terms))
    else:
        _absorb_each(objects, edges, count, terms, 1, False)


@inlined
def _absorb_each(
    objects: np.ndarray, edges: np.ndarray, count: int, terms: Terms, groups: int, gaps: bool
) -> None:
    for start in range(0, count, _UNIONS_AT_ONCE):
        stop = min(start + _UNIONS_AT_ONCE, count)
        for edge in range(start, stop, 2):
            _absorb(objects, edges, edge, terms, groups, gaps)
        for edge in range(start, stop, 2):
            _measure(objects, _two_ends(edges, LOWER, edge), terms, groups, gaps)


@inlined
def _absorb(objects: np.ndarray, edges: np.ndarray, edge: int, terms: Terms, groups: int, gaps: bool) -> None:
    one, other = _two_ends(edges, LOWER, edge), _two_ends(edges, HIGHER, edge)
    for group in range(groups):
        own, mean, deviations = _group(objects, one, group, terms, gaps)
        added, other_mean, other_deviations = _group(objects, other, group, terms, gaps)
        share, step, column = added / larger(own + added, 1.0), other_mean - mean, LAYERS + 2 * HALF * group
        store_rows(objects, one, column, mean + step * share)
        store_rows(objects, one, column + HALF, deviations + other_deviations + step * step * (share * own))
        if gaps:
            store_rows(objects, one, _count_column(group, terms), own + added)
    store_rows(objects, one, BOX, larger(load_rows(objects, one, BOX), load_rows(objects, other, BOX)))
    perimeters = load_cells(objects, one, PERIMETER) + load_cells(objects, other, PERIMETER)
    borders = as_floats(load_cells(edges.T, (np.uint32(edge), np.uint32(edge + 1)), BORDER))
    store_cells(objects, one, PERIMETER, perimeters - 2 * borders)
    store_cells(objects, one, PIXELS, load_cells(objects, one, PIXELS) + load_cells(objects, other, PIXELS))


@inner
def cost_edges(
    objects: np.ndarray,
    edges: np.ndarray,
    start: int,
    stop: int,
    terms: Terms,
    sums: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fill `costs` with the cost of merging along each edge from `start` to `stop`.

    `sums` is room to work in. It and `costs` must hold the run, rounded up to a multiple of `LANES`.
    """
    if _has_gaps(objects, terms):
        _sum_unions(objects, edges, start, stop, sums, terms, len(terms.colour), True)
    elif len(terms.colour) == 1:
        _sum_unions(objects, edges, start, stop, sums, terms, 1, False)
    else:
        _sum_unions(objects, edges, start, stop, sums, terms, len(terms.colour), False)
    for edge in range(0, stop - start, LANES):
        pixels, perimeters, heterogeneity, _ = load_columns(sums[0], edge)
        perimeter = perimeters - 2 * as_floats(load(edges[BORDER], start + edge))
        form = _form(pixels, perimeter, _row_sums(sums[1], edge), terms)
        store(costs, edge, _row_sums(sums[2], edge) - heterogeneity + form + _COST_OF_A_PIXEL * pixels)


@inlined
def _sum_unions(
    objects: np.ndarray,
    edges: np.ndarray,
    start: int,
    stop: int,
    sums: np.ndarray,
    terms: Terms,
    groups: int,
    gaps: bool,
) -> None:
    """The half of the cost that reads the table. Each edge gets a row in each of the three tables of `sums`.

    They hold the sums of both ends' first four columns, the union's box, and the terms of its colour.
    """
    for edge in range(start, stop, 2):
        one, other = _two_ends(edges, LOWER, edge), _two_ends(edges, HIGHER, edge)
        colour = repeat(0.0)
        for group in range(groups):
            own, mean, deviations = _group(objects, one, group, terms, gaps)
            added, other_mean, other_deviations = _group(objects, other, group, terms, gaps)
            step = mean - other_mean
            # This equals the union's pixels times its standard deviation, and needs no division.
            spread = root((own + added) * (deviations + other_deviations) + own * added * step * step)
            colour = colour + _weights(group, terms) * spread
        sizes, box = load_rows_twice(objects, one, PIXELS)
        other_sizes, other_box = load_rows_twice(objects, other, PIXELS)
        store(sums[0], edge - start, sizes + other_sizes)
        store(sums[1], edge - start, larger(box, other_box))
        store(sums[2], edge - start, colour)


@inlined
def _row_sums(table: np.ndarray, row: int) -> Any:
    """The sum of each of eight rows, from `row` on."""
    first, second, third, fourth = load_columns(table, row)
    return (first + third) + (second + fourth)


@inner
def cost_pixels(values: np.ndarray, y: int, up: int, left: int, terms: Terms, costs: np.ndarray) -> None:
    """Fill `costs` with the cost of merging each pixel of line `y` with a neighbour.

    That one lies `up` lines above and `left` columns to the left. The first `left` costs stay as they are.

    For two pixels, count times standard deviation is just their difference, so no table need be read.
    """
    costs, form = costs[left:], _form(2.0, 6.0, 3.0, terms) - 2 * _form(1.0, 4.0, 2.0, terms)
    for x in range(len(costs)):
        costs[x] = form + 2 * _COST_OF_A_PIXEL
    for layer in range(len(values)):
        own, other = values[layer, y][left:], values[layer, y - up]
        weight = terms.colour[layer // HALF, layer % HALF]
        for x in range(len(costs)):
            difference = abs(own[x] - other[x])
            costs[x] += weight * difference if np.isfinite(own[x]) & np.isfinite(other[x]) else 0.0
