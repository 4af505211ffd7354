"""Objects as polygons: each valid, and together a coverage whose neighbours share their vertices."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely
from affine import Affine

from oboa.errors import OboaError
from oboa.objects.outlines.coverage import Coverage
from oboa.objects.outlines.edge_loops import encode_polygons
from oboa.objects.outlines.rings import Rings, starts_of
from oboa.objects.outlines.tracing import Tracing, split_rows
from oboa.objects.partition import Partition
from oboa.objects.reshape.connected import connected_pieces
from oboa.runtime.blocks import Raster
from oboa.runtime.progress import track
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

if TYPE_CHECKING:
    import pyarrow as pa

# Never depends on the memory cap, so files are laid out alike under any cap.
BATCH_VERTICES = 250_000

# SQLite holds a value of up to 1 GB, and a vertex can take 21 bytes with its share of a small ring.
MOST_VERTICES = 45_000_000

# The measured peak, in bytes for each vertex, of making a polygon a shapely geometry.
SHAPELY_BYTES = 100

# How every geometry starts in well-known binary.
_HEADER = np.dtype([("little_endian", "u1"), ("kind", "<u4"), ("count", "<u4")])


class Outlines(NamedTuple):
    """A batch of polygons on a grid."""

    rings: Rings
    grid: Grid

    @property
    def rows(self) -> np.ndarray:
        return self.rings.rows

    def to_shapely(self) -> np.ndarray:
        cols, rows = self.rings.vertices.T
        return self.rings.to_shapely(np.stack(self.grid.to_map(rows, cols), axis=1))

    def to_wkb(self) -> "pa.Array":
        """The polygons as well-known binary. Going through shapely would double the time of an export."""
        return _encoded(self.rings, self.grid.transform)


class DrawnShapes(NamedTuple):
    """A batch of shapely polygons, or else of multipolygons, that are flat and not empty."""

    rows: np.ndarray
    geometries: np.ndarray

    def to_shapely(self) -> np.ndarray:
        return self.geometries

    def to_wkb(self) -> "pa.Array":
        """What `shapely.to_wkb` gives, in a quarter of its time."""
        is_multi = isinstance(self.geometries[0], shapely.MultiPolygon)
        parts = shapely.get_parts(self.geometries) if is_multi else self.geometries
        counts = 1 + shapely.get_num_interior_rings(parts)
        # Asking for rings copies them, so only polygons with holes are asked.
        sizes = np.repeat(shapely.get_num_coordinates(parts), counts)
        sizes[np.repeat(counts > 1, counts)] = shapely.get_num_points(shapely.get_rings(parts[counts > 1]))
        rings = Rings(self.rows, shapely.get_coordinates(parts), starts_of(sizes), starts_of(counts))
        return _encoded(
            rings, Affine.identity(), shapely.get_num_geometries(self.geometries) if is_multi else None
        )


def _encoded(rings: Rings, transform: Affine, part_counts: np.ndarray | None = None) -> "pa.Array":
    """Polygons as well-known binary or, given how many go together, multipolygons."""
    import pyarrow as pa

    _, vertices, ring_starts, polygon_starts = rings
    sizes = _HEADER.itemsize + 4 * np.diff(polygon_starts) + 16 * np.diff(ring_starts[polygon_starts])
    room, firsts = sizes.copy(), np.arange(len(sizes) + 1) if part_counts is None else starts_of(part_counts)
    if part_counts is not None:
        room[firsts[:-1]] += _HEADER.itemsize
    bounds = starts_of(room)
    buffer, starts = np.empty(bounds[-1], np.uint8), bounds[firsts]
    floats = np.ndarray(max(len(buffer) - 7, 0), float, buffer, strides=(1,))
    to_map = np.array(transform[:6], float)
    encode_polygons(vertices, ring_starts, polygon_starts, to_map, bounds[1:] - sizes, buffer, floats)
    if part_counts is not None:
        headers = np.full(len(part_counts), np.array((1, shapely.GeometryType.MULTIPOLYGON, 0), _HEADER))
        headers["count"] = part_counts
        buffer[np.add.outer(starts[:-1], np.arange(_HEADER.itemsize)).ravel()] = headers.view(np.uint8)
    buffers = [None, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(buffer)]
    return pa.Array.from_buffers(pa.binary(), len(starts) - 1, buffers)


def polygons(
    labels: Raster, count: int, grid: Grid, workspace: Workspace, *, simplify: float = 0.0
) -> np.ndarray:
    """One shapely polygon for each object, in id order and map coordinates.

    Parameters
    ----------
    labels : ids from 1 to `count`, each on one 4-connected group of pixels; 0 is no object.
    simplify : a tolerance in metres. Neighbours still fit, without gaps or overlaps.
    """
    shapes = np.empty(count, object)
    for batch in outline_batches(
        labels, count, grid, workspace, simplify=simplify, vertex_bytes=SHAPELY_BYTES
    ):
        shapes[batch.rows] = batch.to_shapely()
    return shapes


def object_shapes(partition: Partition, grid: Grid) -> np.ndarray:
    """Each object's polygon, or its multipolygon if it has several parts."""
    pieces, owners = connected_pieces(partition)
    return Coverage(owners, polygons(pieces.labels, pieces.count, grid, partition.workspace)).gathered()[1]


def all_rings(
    labels: Raster, keep: np.ndarray, grid: Grid, workspace: Workspace, simplify: float, vertex_bytes: int
) -> Rings:
    """The rings of all the objects that `keep` selects, if `vertex_bytes` for each vertex fit in memory."""
    with closing(Tracing(labels, keep, grid, workspace, simplify)) as tracing:
        total = int(tracing.sizes.sum())
        remedy = "dissolve them, choose fewer, or write a .tif"
        workspace.require(total * vertex_bytes, f"Shaping outlines of {total:,} vertices", remedy)
        return tracing.rings(range(len(keep)))


def outline_batches(
    labels: Raster,
    count: int,
    grid: Grid,
    workspace: Workspace,
    *,
    keep: np.ndarray | None = None,
    simplify: float = 0.0,
    vertex_bytes: int = 0,
) -> Iterator[Outlines]:
    """The polygons of the objects that `keep` selects, in id order, a bounded batch at a time.

    A polygon is never split, so the largest must fit in memory at `vertex_bytes` for each vertex.
    """
    if not 0 <= simplify < np.inf:
        raise OboaError(f"simplify is {simplify}, but must be a distance in metres, 0 or more.")
    keep = np.ones(count, bool) if keep is None else np.asarray(keep, bool)
    if not keep.any():
        return
    with closing(Tracing(labels, keep, grid, workspace, simplify)) as tracing:
        largest = int(tracing.sizes.max())
        remedy = "export it simplified, unmerged or as a .tif"
        if largest > MOST_VERTICES:
            raise OboaError(
                f"A polygon has {largest:,} vertices; the limit is {MOST_VERTICES:,}. Instead, {remedy}."
            )
        workspace.require(largest * vertex_bytes, f"A polygon of {largest:,} vertices", remedy)
        # A vertex more for each, so that an id with no pixels is noticed wherever it falls.
        ranges = list(split_rows(tracing.sizes + keep, BATCH_VERTICES))
        for rows in track(ranges, len(ranges), "Building polygons"):
            yield Outlines(tracing.rings(rows), grid)
