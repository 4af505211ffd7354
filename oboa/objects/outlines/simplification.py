"""Gap-free simplification, one tile at a time.

Simplifying only drops vertices, so its result is a choice of corners that all outlines then share.
Outlines stay inside their tile and keep their points on its frame, so the tiles still fit together.

The method is Visvalingam and Whyatt's, as in `shapely.coverage_simplify`. It is many times as quick here,
since every vertex is a corner of a pixel, and so a raster of the corners tells which lie in a triangle.
"""

import numpy as np

from oboa.objects.outlines.edge_loops import VERTEX, mark_edges, step
from oboa.runtime.blocks import LABEL
from oboa.runtime.kernels import kernel

_EAST, _NORTH, _WEST, _SOUTH = 1, 2, 4, 8
# The mark of a corner at which arcs end: a junction, or a point of the frame.
_NODE = 2 * VERTEX
# The columns of a table of arcs: where its points start and stop, and whether it is a ring with no node.
_FIRST, _STOP, _FREE = range(3)
# Small triangles go first. Each sweep allows areas so many times as large as the one before.
_GROWTH = 1.4


def surviving_corners(labels: np.ndarray, tolerance: float) -> np.ndarray:
    """Which corners of a tile remain vertices, at a tolerance in pixels. Has one row and column more."""
    marks = np.zeros((labels.shape[0] + 1, labels.shape[1] + 1), np.uint8)
    if labels.size == 0:
        return marks > 0
    # Nodata counts as an object, so that its edges are simplified too. The frame itself gets no edges.
    pixels = np.pad(labels.astype(LABEL, copy=False), 1, "edge")
    pixels += 1
    edge_count = mark_edges(np.ascontiguousarray(pixels), marks)
    for side, inwards in (marks[0], _SOUTH), (marks[-1], _NORTH), (marks.T[0], _EAST), (marks.T[-1], _WEST):
        side[side > 0] = inwards | VERTEX | _NODE
    # Each edge was counted from both of its ends, and an arc has a point more than edges at most.
    points, arcs = np.empty((edge_count, 2), np.int32), np.empty((edge_count // 2, 3), np.int64)
    arcs = arcs[: _find_arcs(marks, points, arcs)]

    survivors = (marks & VERTEX) > 0
    doubled_area, most = 1.0, 2 * min(tolerance, labels.size) ** 2
    while doubled_area < most:
        _sweep(points, arcs, survivors, int(doubled_area))
        doubled_area = max(doubled_area + 1, doubled_area * _GROWTH)
    _sweep(points, arcs, survivors, int(most))
    # The tile's other three corners lie on its first row or column, where vertices stay anyway.
    survivors[-1, -1] = True
    return survivors


@kernel
def _is_node(mark: int) -> bool:
    return mark >= _NODE or (mark & 1) + (mark >> 1 & 1) + (mark >> 2 & 1) + (mark >> 3 & 1) > 2


@kernel
def _find_arcs(marks: np.ndarray, points: np.ndarray, arcs: np.ndarray) -> int:
    """Fill `points` (row, column) and `arcs`, using up the edges in `marks`. Returns the number of arcs.

    An arc starts at the earlier of its nodes, so arcs between the same two nodes stand close in the table.
    """
    count = used = 0
    for free in range(2):
        for top in range(marks.shape[0]):
            line = marks[top]
            for left in range(len(line)):
                if line[left] < VERTEX or not (free or _is_node(line[left])):
                    continue
                while line[left] & VERTEX - 1:
                    arcs[count, _FIRST], arcs[count, _FREE] = used, free
                    used = arcs[count, _STOP] = _walk(marks, top, left, points, used)
                    count += 1
    return count


@kernel
def _walk(marks: np.ndarray, row: int, col: int, points: np.ndarray, used: int) -> int:
    """Follow an unused edge from this corner to a node, or back here. Returns the number of points in use."""
    marks[row, col] |= _NODE
    mark = int(np.int64(marks[row, col]))
    points[used, 0], points[used, 1] = row, col
    used += 1
    while True:
        # The heading of an edge is the place of its bit. This is the lowest that is set.
        heading = (mark & 1 == 0) + (mark & 3 == 0) + (mark & 7 == 0)
        marks[np.uint64(row), np.uint64(col)] = mark ^ 1 << heading
        row, col = step(row, col, heading)
        mark = int(np.int64(marks[np.uint64(row), np.uint64(col)]))
        points[np.uint64(used), 0], points[np.uint64(used), 1] = row, col
        used += mark >= VERTEX
        ends = _is_node(mark)
        mark ^= 1 << (heading ^ 2)
        if ends:
            marks[row, col] = mark | _NODE
            return used


@kernel
def _sweep(points: np.ndarray, arcs: np.ndarray, survivors: np.ndarray, limit: int) -> None:
    """Drop each vertex whose triangle has twice its area within the limit, and holds no other vertex."""
    for arc in range(len(arcs)):
        first, stop = arcs[arc, _FIRST], arcs[arc, _STOP]
        if stop - first < 3:
            continue
        # The points up to `kept` are those that have stayed so far.
        kept, spare = first + 1, stop - first - _fewest_points(points, arcs, arc, survivors.shape)
        for index in range(first + 2, stop):
            while spare and kept > first and _drops(points, kept - 1, kept, index, survivors, limit):
                kept, spare = kept - 1, spare - 1
            kept += 1
            points[kept, 0], points[kept, 1] = points[index, 0], points[index, 1]
        if arcs[arc, _FREE] and spare and _drops(points, kept - 1, first, first + 1, survivors, limit):
            kept -= 1
            points[first, 0], points[first, 1] = points[kept, 0], points[kept, 1]
        arcs[arc, _STOP] = kept + 1


@kernel
def _fewest_points(points: np.ndarray, arcs: np.ndarray, arc: int, shape: tuple[int, int]) -> int:
    """A ring stays a triangle, and an arc stays bent where the frame or another arc goes straight."""
    first, last = arcs[arc, _FIRST], arcs[arc, _STOP] - 1
    if _coincide(points, first, last):
        return 4
    for axis in range(2):
        if points[first, axis] == points[last, axis] and points[first, axis] in (0, shape[axis] - 1):
            return 3
    for other in range(max(arc - 3, 0), min(arc + 4, len(arcs))):
        start = arcs[other, _FIRST]
        if (
            (arcs[other, _STOP] == start + 2)
            & _coincide(points, start, first)
            & _coincide(points, start + 1, last)
        ):
            return 3
    return 2


@kernel
def _coincide(points: np.ndarray, one: int, other: int) -> bool:
    return (points[one, 0] == points[other, 0]) & (points[one, 1] == points[other, 1])


@kernel
def _drops(points: np.ndarray, before: int, at: int, after: int, survivors: np.ndarray, limit: int) -> bool:
    """Whether the vertex `at` can go. If so, it is taken from the survivors."""
    a, b, c = _point(points, before), _point(points, at), _point(points, after)
    doubled_area = abs((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]))
    # By Pick's theorem, a triangle of half a pixel holds no corners but its own three.
    if doubled_area > limit or (doubled_area > 1 and _holds_another(a, b, c, survivors)):
        return False
    survivors[b] = False
    return True


@kernel
def _point(points: np.ndarray, index: int) -> tuple[int, int]:
    return int(np.int64(points[np.uint64(index), 0])), int(np.int64(points[np.uint64(index), 1]))


@kernel
def _holds_another(a: tuple[int, int], b: tuple[int, int], c: tuple[int, int], survivors: np.ndarray) -> bool:
    """Whether a fourth vertex lies in this triangle, or on its sides."""
    a, b = (a, b) if a[0] < b[0] else (b, a)
    b, c = (b, c) if b[0] < c[0] else (c, b)
    a, b = (a, b) if a[0] < b[0] else (b, a)
    found = 0
    for row in range(a[0], c[0] + 1):
        one = _crossing(a, c, row)
        other = b[1] if row == b[0] else _crossing(a, b, row) if row < b[0] else _crossing(b, c, row)
        for col in range(int(np.ceil(min(one, other))), int(max(one, other)) + 1):
            found += survivors[np.uint64(row), np.uint64(col)]
        if found > 3:
            return True
    return False


@kernel
def _crossing(upper: tuple[int, int], lower: tuple[int, int], row: int) -> float:
    """The column at which a side crosses a row. It is exact where it is a whole number."""
    return upper[1] + (lower[1] - upper[1]) * (row - upper[0]) / (lower[0] - upper[0])
