"""Polygons that share their borders vertex for vertex, and the operations that keep them so."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from oboa.objects.groups import best_in_group
from oboa.objects.measure.measurements import Links
from oboa.scene.grid import Grid

# What is left of a polygon after a cut is dropped if it is smaller than this share of a pixel.
_CRUMB = 1e-6


class Coverage(NamedTuple):
    """Single polygons, each with the row of its object. An object that has been cut may have several."""

    rows: np.ndarray
    polygons: np.ndarray

    def only(self, chosen: np.ndarray) -> "Coverage":
        return Coverage(self.rows[chosen], self.polygons[chosen])

    def plus(self, other: "Coverage") -> "Coverage":
        return Coverage(np.append(self.rows, other.rows), np.append(self.polygons, other.polygons))

    def united(self) -> "Coverage":
        """The same ground, with the polygons of an object joined wherever they share a border."""
        rows, shapes = self.gathered()
        several = shapely.get_num_geometries(shapes) > 1
        unions = [shapely.coverage_union_all(shapely.get_parts(shape)) for shape in shapes[several]]
        joined = np.array(unions, object)
        # Where the joined pieces touch at a point, GEOS can give a ring that touches itself.
        invalid = ~shapely.is_valid(joined)
        joined[invalid] = shapely.make_valid(joined[invalid], method="structure")
        parts, owners = shapely.get_parts(joined, return_index=True)
        return Coverage(rows[~several], shapes[~several]).plus(
            Coverage(rows[several][owners], shapely.orient_polygons(parts))
        )

    def gathered(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct rows in order, and for each its polygon, or a multipolygon if it has several."""
        order = np.argsort(self.rows, kind="stable")
        rows, firsts, counts = np.unique(self.rows[order], return_index=True, return_counts=True)
        polygons, several = self.polygons[order], counts > 1
        shapes = polygons[firsts]
        if several.any():
            owners = np.repeat(np.arange(several.sum()), counts[several])
            shapes[several] = shapely.multipolygons(polygons[np.repeat(several, counts)], indices=owners)
        return rows, shapes

    def clipped(self, region: shapely.Geometry, side: float) -> "Coverage":
        """What lies inside the region. `side` is that of a pixel."""
        # Short pieces of the border have small boxes, which few polygons come near.
        border = segments_of(
            shapely.get_rings(shapely.get_parts(region)), max(32 * side, region.length / 1e4)
        )
        near = np.zeros(len(self.rows), bool)
        near[shapely.STRtree(self.polygons).query(border)[1]] = True
        inside = shapely.contains_xy(region, *shapely.bounds(self.polygons)[:, :2].T)
        faces, marks = faces_inside(_borders_once(self.polygons[near]), region, side)
        owners, owned = inner_points(self.polygons[near], marks)
        return self.only(inside & ~near).plus(Coverage(self.rows[near][owners], faces[owned]))

    def links(self, chosen: np.ndarray) -> Links:
        """The borders that the chosen polygons share with any other, in both directions and map units."""
        near = np.unique(shapely.STRtree(self.polygons).query(self.polygons[chosen])[1])
        rings, owners = shapely.get_rings(self.polygons[near], return_index=True)
        starts, ends, ring_of = edges_of(rings)
        middles, owners = starts + ends, near[owners[ring_of]]
        wanted = np.flatnonzero(np.isin(middles.real, middles.real[chosen[owners]]))
        twins = wanted[_twin_edges(middles[wanted])]
        one, other = twins.ravel(), twins[::-1].ravel()
        links = Links(owners[one], owners[other], np.abs(ends[one] - starts[one]))
        return links.only(chosen[links.source] | chosen[links.target])

    def without_holes(self, fills: Callable[[np.ndarray], np.ndarray]) -> tuple["Coverage", np.ndarray]:
        """The polygons without the holes that `fills` picks, and for each the one that now covers it.

        A polygon that lay in a filled hole is still in the result. Any other covers itself.
        """
        holed = np.flatnonzero(shapely.get_num_interior_rings(self.polygons))
        rings, owners = shapely.get_rings(self.polygons[holed], return_index=True)
        holes = np.flatnonzero(owners[1:] == owners[:-1]) + 1
        holes = holes[fills(shapely.polygons(rings[holes]))]
        polygons, covering = self.polygons.copy(), np.arange(len(self.rows))
        if len(holes):
            polygons[holed] = shapely.polygons(np.delete(rings, holes), indices=np.delete(owners, holes))
            filled = shapely.polygons(rings[holes])
            hole, inner = inner_points(filled, shapely.point_on_surface(self.polygons))
            # Of holes within holes, the outermost counts.
            outermost = best_in_group(inner, shapely.area(filled)[hole], len(covering))
            covering[outermost >= 0] = holed[owners[holes[hole[outermost[outermost >= 0]]]]]
        return Coverage(self.rows, polygons), covering


def faces_inside(
    outlines: np.ndarray, region: shapely.Geometry, side: float, grid_size: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The faces into which some outlines cut a region, and a point inside each.

    Clipping each polygon by itself could give two neighbours slightly different points on one border.
    """
    lines = shapely.multilinestrings(np.append(outlines, shapely.get_rings(shapely.get_parts(region))))
    noded = shapely.union_all(lines, grid_size=grid_size)
    faces = shapely.get_parts(shapely.polygonize([noded]))
    faces = faces[shapely.area(faces) > _CRUMB * side**2]
    marks = shapely.point_on_surface(faces)
    inside = shapely.contains_xy(region, *shapely.get_coordinates(marks).T)
    return shapely.orient_polygons(faces[inside]), marks[inside]


def _borders_once(polygons: np.ndarray) -> np.ndarray:
    """The outlines as lines, each shared edge in only one. GEOS would cut a doubled line at every vertex."""
    starts, ends, ring_of = edges_of(shapely.get_rings(polygons))
    kept = np.delete(np.arange(len(starts)), _twin_edges(starts + ends)[1])
    is_last = (np.diff(kept, append=-1) != 1) | (np.diff(ring_of[kept], append=-1) != 0)
    # Each edge gives its start, and the last edge of a line its end too.
    given = np.column_stack([np.ones(len(kept), bool), is_last])
    points = np.column_stack([starts[kept], ends[kept]])[given]
    line_of = np.repeat(np.cumsum(is_last) - is_last, 1 + is_last)
    return shapely.linestrings(points.view(float).reshape(-1, 2), indices=line_of)


def _twin_edges(middles: np.ndarray) -> np.ndarray:
    """Two rows of indices, the lower first. In a coverage, only the two sides of one edge share a middle."""
    order = np.argsort(middles, kind="stable")
    twins = np.flatnonzero(middles[order[1:]] == middles[order[:-1]])
    return order[np.array([twins, twins + 1])]


def inner_points(polygons: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The indices of polygons, and those of the points that lie inside them and not on their outlines."""
    return shapely.STRtree(points).query(polygons, "contains_properly")


def edges_of(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start and end of every edge as complex numbers, and the index of its ring."""
    coordinates, owners = shapely.get_coordinates(rings, return_index=True)
    points, within = coordinates.view(complex).ravel(), owners[1:] == owners[:-1]
    return points[:-1][within], points[1:][within], owners[1:][within]


def segments_of(rings: np.ndarray, longest: float) -> np.ndarray:
    """The rings as straight lines of at most this length."""
    starts, ends, _ = edges_of(shapely.segmentize(rings, longest))
    return shapely.linestrings(np.column_stack([starts, ends]).view(float).reshape(-1, 2, 2))


def pixel_side(grid: Grid) -> float:
    """The side of a square as large as a pixel, in map units."""
    return abs(grid.transform.determinant) ** 0.5
