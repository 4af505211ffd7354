"""Outlines cut into arcs at the points where they meet, so that a shared border exists only once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oboa.objects.groups import runs_of
from oboa.objects.outlines.edge_loops import copy_runs
from oboa.objects.outlines.rings import VERTEX_TYPE, Rings, starts_of
from oboa.runtime.workspace import Workspace

_STRIPS = 32


@dataclass(frozen=True)
class Arcs:
    """A ring is a series of uses of arcs. An arc has one use, or two that run in opposite directions."""

    vertices: np.ndarray  # int32 (column, row)
    starts: np.ndarray  # into the vertices, with the end appended
    free: np.ndarray  # for each arc, whether it is a whole ring that meets no other
    used: np.ndarray  # for each use, its arc
    backwards: np.ndarray  # for each use
    ring_starts: np.ndarray  # into the uses, with the end appended
    polygon_starts: np.ndarray  # into the rings, with the end appended

    @classmethod
    def of(cls, rings: Rings, fixed: Callable[[np.ndarray], np.ndarray], workspace: Workspace) -> "Arcs":
        """`fixed` is given the vertices that only one ring has, and tells which are to end arcs too."""
        keys, ring_starts = rings.vertices.view(VERTEX_TYPE).ravel(), rings.ring_starts
        parting, lone = _junctions(keys, ring_starts, workspace)
        is_cut = np.zeros(len(keys), bool)
        is_cut[parting], is_cut[lone] = True, fixed(rings.vertices[lone])
        # A ring that meets no other is cut at its lowest vertex, which its twin finds too.
        free_ring = ~np.logical_or.reduceat(is_cut, ring_starts[:-1])
        loose = runs_of(ring_starts[:-1][free_ring], np.diff(ring_starts)[free_ring] - 1)
        is_cut[loose[np.isin(keys[loose], np.minimum.reduceat(keys, ring_starts[:-1])[free_ring])]] = True

        cuts = np.flatnonzero(is_cut)
        use_starts = np.searchsorted(cuts, ring_starts)
        keys = _turned(keys, ring_starts, cuts[use_starts[:-1]])
        first = cuts - np.repeat(cuts[use_starts[:-1]] - ring_starts[:-1], np.diff(use_starts))
        last = np.roll(first, -1)
        last[use_starts[1:] - 1] = ring_starts[1:] - 1

        used, owners = _twins(keys, first, last)
        sizes = (last - first + 1)[owners]
        starts = starts_of(sizes)
        vertices = np.empty(starts[-1], VERTEX_TYPE)
        copy_runs(keys, first[owners], sizes, starts, vertices)
        return cls(
            vertices.view(np.int32).reshape(-1, 2),
            starts,
            np.repeat(free_ring, np.diff(use_starts))[owners],
            used,
            owners[used] != np.arange(len(used)),
            use_starts,
            rings.polygon_starts,
        )

    def rings_of(self, polygons: np.ndarray) -> np.ndarray:
        return members_of(self.polygon_starts, polygons)

    def uses_of(self, rings: np.ndarray) -> np.ndarray:
        return members_of(self.ring_starts, rings)


def members_of(starts: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """The indices in some of the runs that `starts` marks out."""
    return runs_of(starts[runs], starts[runs + 1] - starts[runs])


def _junctions(
    keys: np.ndarray, ring_starts: np.ndarray, workspace: Workspace
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the vertices at which rings part, and of those that only one ring has."""
    closing = ring_starts[1:] - 1
    # This is the same for two rings that pass a vertex between the same two neighbours.
    passages = np.empty_like(keys)
    np.bitwise_xor(keys[:-2], keys[2:], out=passages[1:-1])
    passages[ring_starts[:-1]] = keys[closing - 1] ^ keys[ring_starts[:-1] + 1]
    # The vertices are sorted in strips of rows, on threads. A ring's closing vertex is in none.
    rows = keys.view(np.int32)[1::2]
    strips = (rows // (rows.max() // _STRIPS + 1)).astype(np.int8)
    strips[closing] = -1
    parting, lone = zip(
        *workspace.map_here(_junctions_in, range(_STRIPS), strips, keys, passages), strict=True
    )
    return np.concatenate(parting), np.concatenate(lone)


def _junctions_in(
    strip: int, strips: np.ndarray, keys: np.ndarray, passages: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    order = np.flatnonzero(strips == strip)
    order = order[np.argsort(keys[order])]
    keys, passages = keys[order], passages[order]
    repeats = keys[1:] == keys[:-1]
    parting = np.unique(keys[1:][repeats & (passages[1:] != passages[:-1])])
    firsts = np.searchsorted(keys, parting)
    is_lone = (np.append(True, ~repeats) & np.append(~repeats, True))[: len(order)]
    return order[runs_of(firsts, np.searchsorted(keys, parting, "right") - firsts)], order[is_lone]


def _turned(keys: np.ndarray, ring_starts: np.ndarray, new_firsts: np.ndarray) -> np.ndarray:
    """The closed rings, each starting at another of its vertices."""
    turned, firsts, tails = np.empty_like(keys), ring_starts[:-1], ring_starts[1:] - 1 - new_firsts
    copy_runs(keys, new_firsts, tails, firsts, turned)
    copy_runs(keys, firsts, new_firsts - firsts + 1, firsts + tails, turned)
    return turned


def _twins(keys: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each use's arc, and each arc's first use. An arc is known by the lower of its two end segments."""
    head, tail = (keys[first], keys[first + 1]), (keys[last], keys[last - 1])
    from_tail = (tail[0] < head[0]) | ((tail[0] == head[0]) & (tail[1] < head[1]))
    end, beside = np.where(from_tail, tail, head)
    order = np.lexsort((beside, end))
    is_new = np.append(True, (np.diff(end[order]) != 0) | (np.diff(beside[order]) != 0))
    used = np.empty(len(first), np.int64)
    used[order] = np.cumsum(is_new) - 1
    return used, order[is_new]
