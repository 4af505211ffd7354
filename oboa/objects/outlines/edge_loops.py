"""The hot loops that follow pixel edges, join the pieces into rings and encode them.

A corner is a point between pixels: corner (r, c) is the top left of pixel (r, c). An outline keeps
its object on its left. Headings count left turns from east: 0 east, 1 north, 2 west, 3 south.
"""

import numpy as np

from oboa.runtime.kernels import kernel

# The columns of a table of pieces. A piece is the part of a ring inside one block. ENTRY and EXIT
# name the edges by which it enters and leaves the block; both are CLOSED for a whole ring.
OBJECT, SIZE, TURNS, ENTRY, EXIT = range(5)
CLOSED = -1

# A corner's marks: bit h for an outline that leaves on heading h, and this bit if it is a vertex.
VERTEX = 16

_SOUTH = 3
_WKB_POLYGON = 3


@kernel
def mark_edges(pixels: np.ndarray, edges: np.ndarray) -> int:
    """Fill in the marks of the corners between these pixels. Returns the number of edges.

    A corner is a vertex unless one straight line runs through it, so neighbours share their vertices.
    """
    total = 0
    for row in range(edges.shape[0]):
        above, below, marks = pixels[row], pixels[row + 1], edges[row]
        for col in range(edges.shape[1]):
            north_west, north_east = above[col], above[col + 1]
            south_west, south_east = below[col], below[col + 1]
            east = np.uint8((north_east != south_east) & (north_east != 0))
            north = np.uint8((north_west != north_east) & (north_west != 0))
            west = np.uint8((south_west != north_west) & (south_west != 0))
            south = np.uint8((south_east != south_west) & (south_east != 0))
            level = (north_west == north_east) & (south_west == south_east)
            upright = (north_west == south_west) & (north_east == south_east)
            marks[col] = east | north << 1 | west << 2 | south << 3 | VERTEX * (not level | upright)
            total += int(east + north + west + south)
    return total


@kernel
def _ahead_left(pixels: np.ndarray, row: int, col: int, heading: int) -> int:
    """The pixel on the left of the edge that leaves a corner on this heading."""
    return pixels[np.uint64(row + (heading >> 1 & 1)), np.uint64(col + (~(heading + 1) >> 1 & 1))]


@kernel
def step(row: int, col: int, heading: int) -> tuple[int, int]:
    return row + (heading == 3) - (heading == 1), col + (heading == 0) - (heading == 2)


@kernel
def _edge_key(row: int, col: int, heading: int) -> int:
    """Names the edge that arrives at a corner on this heading."""
    return (row << 31 | col) << 2 | heading


@kernel
def _follow(
    pixels: np.ndarray,
    edges: np.ndarray,
    top: int,
    left: int,
    row: int,
    col: int,
    heading: int,
    piece: np.ndarray,
    vertices: np.ndarray,
    first: int,
) -> int:
    """Walk on from an edge that arrives at a corner, until the ring closes or leaves the block."""
    label = _ahead_left(pixels, row, col, heading + 1)
    entry, used, turns = _edge_key(top + row, left + col, heading), first, 0
    while 0 <= row < edges.shape[0] and 0 <= col < edges.shape[1]:
        right = _ahead_left(pixels, row, col, heading + 3)
        # Right turns come first, so where an object touches itself at a corner the ring stays with
        # the pixel outside. Shell and holes then touch each other, and no ring touches itself.
        blocked = (right != label) & (_ahead_left(pixels, row, col, heading) != label)
        turn = int(blocked) - int(right == label)
        heading = (heading + turn) & 3
        corner = np.uint64(row), np.uint64(col)
        if not edges[corner] >> heading & 1:
            entry = CLOSED
            break
        edges[corner] ^= 1 << heading
        vertices[np.uint64(used), 0], vertices[np.uint64(used), 1] = left + col, top + row
        used += edges[corner] >= VERTEX
        turns += turn
        row, col = step(row, col, heading)
    piece[OBJECT], piece[SIZE], piece[TURNS], piece[ENTRY] = label, used - first, turns, entry
    piece[EXIT] = CLOSED if entry == CLOSED else _edge_key(top + row, left + col, heading)
    return used


@kernel
def trace(
    pixels: np.ndarray, edges: np.ndarray, top: int, left: int, pieces: np.ndarray, vertices: np.ndarray
) -> int:
    """Fill `pieces` and `vertices` (column, row), using up `edges`. Returns the number of pieces."""
    height, width = edges.shape
    # With a plain constant numba would compile `_follow` once more for each.
    count = used = int(np.int64(0))
    for heading in range(4):
        for along in range(width if heading & 1 else height):
            row = (height - 1) * (heading == 1) if heading & 1 else along
            col = along if heading & 1 else (width - 1) * (heading == 2)
            label = _ahead_left(pixels, row, col, heading + 1)
            if label != 0 and label != _ahead_left(pixels, row, col, heading + 2):
                used = _follow(pixels, edges, top, left, row, col, heading, pieces[count], vertices, used)
                count += 1
    # What remains are whole rings, and each has an edge that heads south.
    south = int(np.int64(_SOUTH))
    for row in range(height):
        for col in range(width):
            if edges[row, col] >> _SOUTH & 1:
                used = _follow(pixels, edges, top, left, row + 1, col, south, pieces[count], vertices, used)
                count += 1
    return count


@kernel
def walk_rings(following: np.ndarray, order: np.ndarray, ring_of: np.ndarray) -> None:
    """List the pieces ring by ring in `order`, and number each entry's ring. Overwrites `following`."""
    position = ring = 0
    for first in range(len(following)):
        piece, start = first, position
        while following[piece] >= 0:
            order[position], ring_of[position] = piece, ring
            position += 1
            piece, following[order[position - 1]] = following[piece], -1
        ring += position > start


@kernel
def copy_runs(
    source: np.ndarray, starts: np.ndarray, sizes: np.ndarray, places: np.ndarray, target: np.ndarray
) -> None:
    """Copy runs of values from `starts` in one array to `places` in another."""
    for run in range(len(starts)):
        start, place = np.uint64(starts[run]), np.uint64(places[run])
        for offset in range(np.uint64(sizes[run])):
            target[place + offset] = source[start + offset]


@kernel
def _put_count(buffer: np.ndarray, position: int, count: int) -> int:
    for byte in range(4):
        buffer[position + byte] = count >> 8 * byte & 255
    return position + 4


@kernel
def encode_polygons(
    vertices: np.ndarray,
    ring_starts: np.ndarray,
    polygon_starts: np.ndarray,
    transform: np.ndarray,
    places: np.ndarray,
    buffer: np.ndarray,
    floats: np.ndarray,
) -> None:
    """Write each polygon at its place in `buffer` as little-endian WKB in map coordinates.

    `floats` is the same memory, with a number starting at every byte. A kernel that made such views itself
    would import much of numba's compiler when it is loaded.
    """
    a, b, c, d, e, f = transform[0], transform[1], transform[2], transform[3], transform[4], transform[5]
    for polygon in range(len(places)):
        first, end = polygon_starts[polygon], polygon_starts[polygon + 1]
        buffer[places[polygon]] = 1
        position = _put_count(buffer, places[polygon] + 1, _WKB_POLYGON)
        position = _put_count(buffer, position, end - first)
        for ring in range(first, end):
            points = vertices[ring_starts[ring] : ring_starts[ring + 1]]
            position = _put_count(buffer, position, len(points))
            numbers = floats[position:]
            position += 16 * len(points)
            for index in range(len(points)):
                x = a * points[index, 0] + b * points[index, 1] + c
                y = d * points[index, 0] + e * points[index, 1] + f
                numbers[16 * index], numbers[16 * index + 8] = x, y
