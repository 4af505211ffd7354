"""Moves shapes to another CRS, so that they stay valid and neighbours still fit."""

from functools import cached_property
from typing import Any

import numpy as np
import pyproj
import rasterio.warp
import shapely

from oboa.errors import OboaError
from oboa.objects.outlines.coverage import Coverage, pixel_side
from oboa.scene.grid import Grid

# Nine decimals of a degree are a tenth of a millimetre; the usual seven distort drone pixels.
_DECIMALS = 9

# A straight edge is curved in the new CRS, so it gets a vertex at least every so many pixels.
_PIXELS_PER_EDGE = 32
# An edge this long bends by less than a millimetre, so the walls of buildings need no more vertices.
_STRAIGHT_METRES = 100


def longest_edge(grid: Grid) -> float:
    return max(_PIXELS_PER_EDGE, _STRAIGHT_METRES / grid.central_pixel_area**0.5) * pixel_side(grid)


class Reprojection:
    """From one CRS to another. In degrees, shapes are cut at the antimeridian.

    Edges that are longer than `longest_edge`, in the units of the source, get more vertices first.
    Making one raises pyproj's `ProjError` if there is no way between the two.
    """

    def __init__(self, source: Any, target: Any, longest_edge: float = np.inf) -> None:
        self.source, self.target = (pyproj.CRS.from_user_input(crs).to_2d() for crs in (source, target))
        self._transformer = pyproj.Transformer.from_crs(self.source, self.target, always_xy=True)
        self._longest_edge = longest_edge

    @classmethod
    def of(cls, grid: Grid, target: Any) -> "Reprojection":
        return cls(grid.crs, target, longest_edge(grid))

    @cached_property
    def _in_degrees(self) -> bool:
        return self.target.is_geographic and self.target.axis_info[0].unit_name.startswith("degree")

    def __call__(self, shapes: np.ndarray) -> np.ndarray:
        shapes = _densified(shapes, self._longest_edge)
        moved = self._moved(shapes)
        if self._in_degrees:
            moved = _rounded(self._cut(shapes, _rounded(moved)))
        # Rounding, or the bending of an edge, can make a vertex cross one that it nearly touched.
        invalid = ~shapely.is_valid(moved)
        moved[invalid] = shapely.make_valid(moved[invalid], method="structure", keep_collapsed=False)
        return shapely.orient_polygons(moved)

    def moved(self, shapes: np.ndarray) -> np.ndarray:
        """The shapes in the new CRS, neither cut nor mended, for measuring."""
        return self._moved(_densified(shapes, self._longest_edge))

    def _moved(self, shapes: Any) -> Any:
        def move(points: np.ndarray) -> np.ndarray:
            moved = np.column_stack(self._transformer.transform(*points.T))
            if not np.isfinite(moved).all():
                raise OboaError(
                    f"Some outlines have no place in {self.target.name}. Export to .gpkg, without 'crs'."
                )
            return moved

        return shapely.transform(shapes, move)

    def _cut(self, shapes: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """The moved shapes with longitudes from -180 to 180, in parts where they cross that line."""
        west, _, east, _ = shapely.bounds(moved).T
        # A grid in degrees counts on past 180. From any other, longitudes jump there.
        jumps = (east - west > 180) & (not self.source.is_geographic)
        unwound = moved.copy()
        unwound[jumps] = shapely.transform(moved[jumps], lambda xy: xy + (xy[:, :1] < 0) * [360, 0])
        west, _, east, _ = shapely.bounds(unwound).T
        polar = jumps & (east - west > 180)
        for row in np.flatnonzero(polar):
            cut = rasterio.warp.transform_geom(self.source.to_wkt(), self.target.to_wkt(), shapes[row])
            moved[row] = shapely.geometry.shape(cut)
        beyond = np.flatnonzero(((east > 180) | (west < -180)) & ~polar)
        if len(beyond):
            rows, wrapped = _wrapped(unwound[beyond])
            moved[beyond[rows]] = wrapped
        return moved


def unfit_reason(grid: Grid, target: Any) -> str | None:
    """Why a scene's polygons cannot be given this CRS, with the remedy; None if they can."""
    if not grid.crs:
        return "the scene has no CRS to start from. Give its first input one with 'crs'."
    if not (target.is_projected or target.is_geographic):
        return "that is no CRS of a map. Choose a projected or a geographic one."
    frame = grid.footprint.envelope.exterior
    try:
        reprojection = Reprojection(grid.crs, target)
        moved = reprojection.moved(np.array([frame.segmentize(frame.length / 4000)]))
    except (pyproj.exceptions.ProjError, OboaError):
        return "the scene has no place in that CRS. Choose one that covers it."
    steps = np.hypot(*np.diff(shapely.get_coordinates(moved), axis=0).T)
    if not reprojection.target.is_geographic and steps.max() > steps.sum() / 20:
        return "the edge of that projection runs through the scene. Choose one that holds it in one piece."
    return None


def _wrapped(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which shapes remain, and those shapes with each turn of the globe laid over the first."""
    if shapely.get_dimensions(shapes[0]) == 0:
        return np.arange(len(shapes)), shapely.transform(
            shapes, lambda xy: xy - (xy[:, :1] + 180) // 360 * [360, 0]
        )
    parts, rows = shapely.get_parts(
        shapely.make_valid(shapes, method="structure", keep_collapsed=False), return_index=True
    )
    world = Coverage(rows[:0], parts[:0])
    for turn in (-360, 0, 360):
        turned = Coverage(
            rows, _rounded(shapely.transform(parts, lambda xy, turn=turn: xy + np.array([turn, 0])))
        )
        world = world.plus(turned.clipped(shapely.box(-180, -91, 180, 91), 10.0**-_DECIMALS))
    return world.united().gathered()


def _rounded(shapes: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, lambda xy: xy.round(_DECIMALS))


def _densified(shapes: np.ndarray, longest: float) -> np.ndarray:
    """Polygons with no longer edge. Unlike GEOS, this gives both sides of an edge the very same points."""
    west, south, east, north = shapely.bounds(shapes).T
    large = np.flatnonzero(np.hypot(east - west, north - south) > longest)
    # The step from one ring to the next counts as an edge here, which can only keep a shape in.
    coordinates, owners = shapely.get_coordinates(shapes[large], return_index=True)
    long = (np.abs(np.diff(coordinates.view(complex).ravel())) > longest) & (np.diff(owners) == 0)
    large = large[np.unique(owners[1:][long])]
    if not len(large):
        return shapes
    parts, shape_of = shapely.get_parts(shapes[large], return_index=True)
    rings, part_of = shapely.get_rings(parts, return_index=True)
    coordinates, ring_of = shapely.get_coordinates(rings, return_index=True)
    points = coordinates.view(complex).ravel()
    following = np.where(np.append(ring_of[1:] == ring_of[:-1], False), np.roll(points, -1), points)
    counts = np.ceil(np.abs(following - points) / longest).astype(np.int64).clip(1)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    start, end, count, ring_of = (np.repeat(each, counts) for each in (points, following, counts, ring_of))
    # The sum of two products does not depend on which end is the start.
    dense = np.where(steps == 0, start, start * ((count - steps) / count) + end * (steps / count))
    parts = shapely.polygons(
        shapely.linearrings(dense.view(float).reshape(-1, 2), indices=ring_of), indices=part_of
    )
    shapes = shapes.copy()
    shapes[large] = Coverage(shape_of, parts).gathered()[1]
    return shapes
