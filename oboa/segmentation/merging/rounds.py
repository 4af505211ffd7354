"""Merges mutual best fits in a graph of objects, round after round.

The loops avoid branches, which the processor could not predict: they write every item, and advance
a counter only past those to keep.
"""

import numpy as np

from oboa.runtime.kernels import kernel
from oboa.runtime.lanes import LANES
from oboa.segmentation.merging.costs import Terms, absorb_along
from oboa.segmentation.merging.edge_ranks import FORBIDDEN, LOT, rank_edges, ranked_graph
from oboa.segmentation.merging.graph import BORDER, HIGHER, LOWER, RANK, Graph
from oboa.segmentation.merging.hubs import absorb_suitors
from oboa.segmentation.merging.inner_kernels import inner, signed, unsigned
from oboa.segmentation.merging.rewiring import MERGED, SLOTS_PER_EDGE, put_back, set_aside, unite_twins
from oboa.segmentation.merging.row_pairs import HALF, load_rows, store_rows

# An object's choice is an int64 with an edge's rank in the upper bits and its index in the lower, so the
# smallest choice is the cheapest edge. A frozen object starts with a choice that no edge can replace.
_INDEX_BITS = 31
_NO_CHOICE = FORBIDDEN << _INDEX_BITS
_FROZEN = 0

# Setting these bits in every rank makes costs tie if they share their first three binary digits. On a
# smooth slope, where no two objects choose each other, the ties let merging start.
_BLUR = 2**21 - 1 - LOT

# Merging crawls if, for so many rounds in a row, under this share of the objects that could merge do so.
# `absorb_suitors` then takes over.
_SLOW_ROUNDS, _SLOW_SHARE = 16, 0.004


def settle(
    graph: Graph, frozen: np.ndarray, terms: Terms, *, patience: float = 0.0, crowd: int = MERGED
) -> tuple[Graph, np.ndarray]:
    """Merge in place. Returns what is left of the graph, and the new row of each old one.

    Parameters
    ----------
    frozen : True for objects that can be a best fit but may not merge.
    patience : stop when the mutual pairs are at most this share of the objects with a permitted edge.
    crowd : if more objects than this still have a permitted edge when merging stalls, let similar costs tie
        for one round, and go on if that helps.
    """
    graph, rows, crawled = _settle_strictly(graph, frozen, terms, patience, crowd)
    while crawled:
        graph, grouped = _regrouped(graph, absorb_suitors(graph, _frozen_now(frozen, rows), terms), terms)
        rows = grouped[rows]
        graph, merged, crawled = _settle_strictly(graph, _frozen_now(frozen, rows), terms, patience, crowd)
        rows = merged[rows]
    return graph, rows


def _settle_strictly(
    graph: Graph, frozen: np.ndarray, terms: Terms, patience: float, crowd: int
) -> tuple[Graph, np.ndarray, bool]:
    """Merge only mutual best fits. Also returns whether that was broken off because it crawled."""
    targets = np.arange(len(frozen), dtype=np.uint32)
    rows, size, crawled = _run_rounds(graph, frozen, targets, terms, patience, crowd)
    return Graph(graph.objects[:rows], graph.edges, size), targets, crawled


def _frozen_now(frozen: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The flags of the first graph, moved to the `rows` that its objects have now."""
    return np.bincount(rows, frozen) > 0


def _regrouped(graph: Graph, targets: np.ndarray, terms: Terms) -> tuple[Graph, np.ndarray]:
    """The graph of the rows that are targets, and the new row of each old one."""
    kept, rows = np.unique(targets, return_inverse=True)
    if len(kept) == len(targets):
        return graph, rows
    *old_ends, borders, _ = graph.used_edges
    lower, higher = np.sort(rows[old_ends], axis=0)
    pairs, pair_of = np.unique((lower * len(kept) + higher)[lower != higher], return_inverse=True)
    borders = np.bincount(pair_of, borders[lower != higher], len(pairs))
    first, second = np.divmod(pairs, len(kept))
    return ranked_graph(graph.objects[kept], first, second, borders, terms), rows


@kernel
def _run_rounds(
    graph: Graph, frozen: np.ndarray, targets: np.ndarray, terms: Terms, patience: float, crowd: int
) -> tuple[int, int, bool]:
    """Merge in place, and fill `targets` with the new row of each old one.

    Returns the objects and the edges that are left, as counts, and whether it stopped because it crawled.
    """
    objects, edges, size = graph
    rows = len(objects)
    choices, free, chosen = np.empty(rows, np.int64), np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    merging = np.empty((3, rows // 2 + LANES), np.uint32)
    moved, waiting = np.empty((3, size + LANES), np.uint32), np.empty((2, size + LANES), np.uint32)
    slots = np.empty(SLOTS_PER_EDGE * size, np.uint32)
    active = _list_free(frozen, free, choices)
    blurred, slow_rounds = False, 0
    while size and slow_rounds < _SLOW_ROUNDS:
        _choose(edges, size, _BLUR * blurred, choices.view(np.float64))
        merges, willing = _find_mutual(edges[LOWER], choices, free[:active], chosen)
        stalled = merges <= patience * willing
        if stalled and (blurred or willing <= crowd):
            break
        blurred = stalled
        slow_rounds = slow_rounds + 1 if merges < _SLOW_SHARE * willing else 0
        active -= merges
        _mark(edges, chosen[:merges], merging, targets)
        absorb_along(objects, merging, merges, terms)
        kept, count = set_aside(edges, size, targets, moved)
        _unmark(targets, merging[LOWER, :merges])
        unite_twins(moved, count, slots, waiting)
        size = put_back(moved, count, edges, kept)
        rank_edges(Graph(objects, edges, size), kept, terms)
    crawled = size > 0 and slow_rounds == _SLOW_ROUNDS
    return _close_gaps(Graph(objects, edges, size), targets, free), size, crawled


@inner
def _list_free(frozen: np.ndarray, free: np.ndarray, choices: np.ndarray) -> int:
    """List the rows that may merge, highest first."""
    count = 0
    for row in range(len(frozen) - 1, -1, -1):
        choices[row] = _FROZEN if frozen[row] else _NO_CHOICE
        free[count] = row
        count += not frozen[row]
    return count


@inner
def _choose(edges: np.ndarray, size: int, blur: int, choices: np.ndarray) -> None:
    """Give each object its cheapest permitted edge.

    The choices' bits are compared as floats, which sort alike and have a quicker minimum.
    """
    for edge in range(size):
        lower, higher = edges[LOWER, edge], edges[HIGHER, edge]
        choice = signed((edges[RANK, edge] | blur) << _INDEX_BITS | edge).view(np.float64)
        first, second = choices[lower], choices[higher]
        choices[lower] = first if first < choice else choice
        choices[higher] = second if second < choice else choice


@inner
def _find_mutual(
    lower: np.ndarray, choices: np.ndarray, free: np.ndarray, chosen: np.ndarray
) -> tuple[int, int]:
    """List in `chosen` the edges that both ends chose. Returns their count and that of objects with a choice.

    Rows are visited from the highest down, and each choice is cleared once it is read. So a match is found
    once, at the edge's higher end. That end will be absorbed, and is taken out of `free`.
    """
    merges = willing = unsigned(0)
    for index in range(len(free)):
        row = free[index]
        choice = choices[row]
        choices[row] = _NO_CHOICE
        edge = np.uint32(choice & 2**_INDEX_BITS - 1)  # 0 for no choice
        free[unsigned(index) - merges], chosen[merges] = row, edge
        merges += unsigned((choice != _NO_CHOICE) & (choices[lower[edge]] == choice))
        willing += unsigned(choice != _NO_CHOICE)
    return signed(merges), signed(willing)


@inner
def _mark(edges: np.ndarray, chosen: np.ndarray, merging: np.ndarray, targets: np.ndarray) -> None:
    """Copy the chosen edges to `merging`, and point both ends of each at the lower, which survives."""
    for index in range(len(chosen)):
        edge = chosen[index]
        lower, higher, border = edges[LOWER, edge], edges[HIGHER, edge], edges[BORDER, edge]
        merging[LOWER, index], merging[HIGHER, index], merging[BORDER, index] = lower, higher, border
        targets[lower] = targets[higher] = lower | MERGED


@inner
def _unmark(targets: np.ndarray, survivors: np.ndarray) -> None:
    """Clear the survivors' `MERGED` bit. Absorbed rows keep theirs, since no edge leads to them any more."""
    for index in range(len(survivors)):
        targets[survivors[index]] = survivors[index]


@inner
def _close_gaps(graph: Graph, targets: np.ndarray, survivors: np.ndarray) -> int:
    """Move the surviving rows to the front, and point `targets` and the edges at them.

    `survivors` is room for their old rows.
    """
    objects, edges, size = graph
    count = unsigned(0)
    for row in range(len(objects)):
        # A row merges into a lower one, whose new place is known by now.
        target = np.uint32(targets[row] & MERGED - 1)
        survivors[count], targets[row] = row, count
        targets[row] = targets[target]
        count += unsigned(target == row)
    for place in range(count):
        old, new = (survivors[place], survivors[place]), (np.uint32(place), np.uint32(place))
        for column in range(0, objects.shape[1], HALF):
            store_rows(objects, new, column, load_rows(objects, old, column))
    for end in (LOWER, HIGHER):
        for edge in range(size):
            edges[end, edge] = targets[edges[end, edge]]
    return signed(count)
