"""Brings the edges up to date after a round of merges: their ends move, and some become one."""

from typing import Any

import numpy as np

from oboa.runtime.lanes import LANES, append, larger, load, repeat, smaller, store, take
from oboa.segmentation.merging.graph import BORDER, HIGHER, LOWER, RANK, mixed, pad
from oboa.segmentation.merging.inner_kernels import inlined, inner, unsigned

# `targets` gives the row that each row has been merged into. During a round, this bit is set in the targets
# of both objects of each merge.
MERGED = 2**31

# The size of the hash table that finds twins, for each edge.
SLOTS_PER_EDGE = 3


@inlined
def _append_edges(edges: np.ndarray, count: int, lower: Any, higher: Any, borders: Any, mask: int) -> int:
    append(edges[LOWER], count, lower, mask)
    append(edges[HIGHER], count, higher, mask)
    return append(edges[BORDER], count, borders, mask)


@inner
def set_aside(edges: np.ndarray, size: int, targets: np.ndarray, moved: np.ndarray) -> tuple[int, int]:
    """Keep the edges that no merge touched at the front, and copy the others to `moved` with their new ends.

    Edges that now lie inside one object are dropped. Returns how many were kept and how many moved.
    """
    pad(edges, size)
    kept_count = moved_count = 0
    for edge in range(0, size, LANES):
        one, other = take(targets, load(edges[LOWER], edge)), take(targets, load(edges[HIGHER], edge))
        borders, apart, untouched = load(edges[BORDER], edge), one != other, one | other < MERGED
        append(edges[RANK], kept_count, load(edges[RANK], edge), apart & untouched)
        kept_count = _append_edges(edges, kept_count, one, other, borders, apart & untouched)
        one, other = one & MERGED - 1, other & MERGED - 1
        lower, higher = smaller(one, other), larger(one, other)
        moved_count = _append_edges(moved, moved_count, lower, higher, borders, apart & ~untouched)
    return kept_count, moved_count


@inner
def unite_twins(moved: np.ndarray, count: int, slots: np.ndarray, waiting: np.ndarray) -> None:
    """After merges, several edges can have the same ends. Give the first of these twins all their border.

    Each edge is hashed to a slot, which the first such edge takes. Its twins are then done, and other
    edges with that slot wait for another pass. `waiting` is room for their numbers and slots.
    """
    lower, higher, borders = moved[LOWER], moved[HIGHER], moved[BORDER]
    numbers, places, slot_count = waiting[0], waiting[1], np.uint32(min(SLOTS_PER_EDGE * count, MERGED))
    for edge in range(count):
        numbers[edge] = edge
        places[edge] = unsigned(mixed(lower[edge], higher[edge], 0)) * slot_count >> unsigned(32)
    while count:
        count, left = 0, _take_slots(numbers, places, count, slots)
        for index in range(left):
            edge, place = numbers[index], places[index]
            first = slots[place]
            is_twin = (lower[edge] == lower[first]) & (higher[edge] == higher[first])
            given = borders[edge] * is_twin
            borders[edge] -= given
            borders[first] += given
            numbers[unsigned(count)], places[unsigned(count)] = edge, place
            count += not is_twin


@inlined
def _take_slots(numbers: np.ndarray, places: np.ndarray, count: int, slots: np.ndarray) -> int:
    """Give each slot to the first edge that wants it. The others move to the front, and are counted."""
    # The edges write their slots from the last to the first, so the first one's number stays.
    for step in range(count):
        index = unsigned(count - 1 - step)
        slots[places[index]] = numbers[index]
    # The places past the last edge repeat the first. That one has its slot, so they are never kept.
    store(numbers, count, repeat(numbers[0]))
    store(places, count, repeat(places[0]))
    left = 0
    for index in range(0, count, LANES):
        edges, wanted = load(numbers, index), load(places, index)
        beaten = take(slots, wanted) != edges
        append(numbers, left, edges, beaten)
        left = append(places, left, wanted, beaten)
    return left


@inner
def put_back(moved: np.ndarray, count: int, edges: np.ndarray, size: int) -> int:
    """Add the moved edges that still have a border to the others. Returns the new number of edges."""
    store(moved[BORDER], count, repeat(np.uint32(0)))
    for edge in range(0, count, LANES):
        lower, higher, borders = (
            load(moved[LOWER], edge),
            load(moved[HIGHER], edge),
            load(moved[BORDER], edge),
        )
        size = _append_edges(edges, size, lower, higher, borders, borders != 0)
    return size
