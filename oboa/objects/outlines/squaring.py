"""Gives outlines straight walls and right angles, as buildings have."""

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from shapely import affinity

from oboa.objects.groups import best_in_group, largest_of_each
from oboa.objects.outlines.coverage import Coverage, faces_inside, inner_points, pixel_side
from oboa.runtime.progress import track
from oboa.scene.grid import Grid

# The shortest wall is this share of the side of a square as large as the ring, within these limits.
_SHORTEST_WALL, _LEAST_PIXELS, _MOST_METRES = 0.1, 2, 2
# The directions tried, in degrees from the mean direction of the outline.
_TURNS = (0, -4, 4)
# A gap that squaring has opened is closed if the objects covered this much of it before.
_ONCE_COVERED = 0.9


def squared(coverage: Coverage, grid: Grid, footprint: shapely.Geometry) -> Coverage:
    """The polygons, squared one by one, fitted together again and cut to the footprint.

    Where two overlap, the one with the smaller shell keeps its shape.
    """
    pixel = float(np.sqrt(grid.central_pixel_area))
    side = pixel_side(grid)
    edge = shapely.boundary(footprint)
    shapely.prepare(edge)
    cut = shapely.dwithin(edge, coverage.polygons, side / 2)
    shapes = np.array(
        [
            _squared_polygon(polygon, grid, pixel, footprint if is_cut else None)
            for polygon, is_cut in track(
                zip(coverage.polygons, cut, strict=True), len(cut), "Squaring outlines"
            )
        ],
        object,
    )
    # Snapping keeps walls that nearly coincide from making slivers too thin for a double.
    outlines = shapely.get_rings(shapely.get_parts(shapes))
    faces, marks = faces_inside(outlines, footprint, side, grid_size=side / 4096)
    shape, face = inner_points(shapes, marks)
    ranks = -shapely.area(shapely.polygons(shapely.get_exterior_ring(coverage.polygons)))
    top = best_in_group(face, ranks[shape], len(faces))
    painted = Coverage(coverage.rows[shape[top[top >= 0]]], faces[top >= 0]).united()
    gaps = _once_covered(faces[top < 0], marks[top < 0], coverage.polygons)

    areas = shapely.area(painted.polygons)
    is_scrap = areas < (2 * max(_MOST_METRES / pixel, _LEAST_PIXELS) * side) ** 2
    is_scrap[largest_of_each(painted.rows, areas)] = False
    return _with_scraps(painted.only(~is_scrap), np.append(painted.polygons[is_scrap], gaps))


def _squared_polygon(
    polygon: shapely.Polygon, grid: Grid, pixel: float, footprint: shapely.Geometry | None
) -> shapely.Geometry:
    """`footprint` is given if its edge cuts the polygon."""
    # Angles are right on the ground, whatever the CRS, so the rings are fitted in metres.
    west, south, east, north = polygon.bounds
    origin = np.array([west + east, south + north]) / 2
    linear = np.array(grid.transform[:6]).reshape(2, 3)[:, :2]
    to_metres = grid.steps(*grid.to_pixels(*origin)) @ np.linalg.inv(linear)
    local = shapely.transform(polygon, lambda xy: (xy - origin) @ to_metres.T)
    if footprint is not None:
        reach = east - west + north - south
        footprint = footprint.intersection(shapely.box(*(origin - reach), *(origin + reach)))
        local = _completed(local, shapely.transform(footprint, lambda xy: (xy - origin) @ to_metres.T), pixel)
    shell, *holes = (squared_ring(ring, pixel) for ring in shapely.get_rings(local))
    shape = shell.difference(shapely.union_all(holes)) if holes else shell
    # The holes in a thin frame may have eaten it up.
    shape = shape if shape.area > local.area / 4 else shell
    return shapely.transform(shape, lambda xy: xy @ np.linalg.inv(to_metres).T + origin)


def _completed(polygon: shapely.Polygon, footprint: shapely.Geometry, pixel: float) -> shapely.Polygon:
    """A building that the scene's edge cuts, carried on beyond it. That edge would pass for a wall."""
    points, steps = _traced(polygon.exterior, _shortest_wall(polygon, pixel))
    on_wall = shapely.contains_xy(footprint.buffer(-2 * pixel), points.real, points.imag)
    if on_wall.mean() < 0.5:
        return polygon
    angle = _mean_angle(steps[on_wall])
    upright = affinity.rotate(polygon, -angle, (0, 0), use_radians=True)
    box = affinity.rotate(upright.envelope, angle, (0, 0), use_radians=True)
    # The margin makes the added part overlap the polygon, which ends on the very edge.
    parts = shapely.get_parts(polygon.union(box.difference(footprint.buffer(-pixel / 100))))
    return parts[shapely.area(shapely.intersection(parts, polygon)).argmax()]


def squared_ring(ring: shapely.LinearRing, pixel: float) -> shapely.Polygon:
    """The polygon of right angles that fits a ring best. The ring and the pixel's side are in metres."""
    outline = shapely.Polygon(ring).normalize()
    shortest = _shortest_wall(outline, pixel)
    points, steps = _traced(outline.exterior, shortest)
    mean = _mean_angle(steps)
    box = shapely.get_coordinates(outline.oriented_envelope).view(complex).ravel()
    directions = np.exp(1j * np.array([*(mean + np.radians(_TURNS)), np.angle(box[1] - box[0])]))
    fits = np.array([_fitted(points / each, steps / each, shortest, each) for each in directions], object)
    fits = fits[shapely.is_valid(fits) & (shapely.area(fits) > outline.area / 2)]
    if not len(fits):
        scale = (outline.area / outline.oriented_envelope.area) ** 0.5
        return shapely.transform(
            outline.oriented_envelope, lambda xy: (xy - xy[1:].mean(axis=0)) * scale + xy[1:].mean(axis=0)
        )
    # Each corner must pay for itself, or a staircase would beat a straight wall in another direction.
    misfits = shapely.area(shapely.symmetric_difference(fits, outline))
    return fits[np.argmin(misfits + shapely.get_num_coordinates(fits) * shortest**2 / 4)]


def _shortest_wall(outline: shapely.Polygon, pixel: float) -> float:
    return max(min(_SHORTEST_WALL * outline.area**0.5, _MOST_METRES), _LEAST_PIXELS * pixel)


def _traced(ring: shapely.LinearRing, shortest: float) -> tuple[np.ndarray, np.ndarray]:
    """Points along a ring and its direction at each, without the pixels' steps, as complex numbers."""
    points = _resampled(ring, shortest / 4)
    return points, gaussian_filter1d(np.roll(points, -1) - np.roll(points, 1), 2, mode="wrap")


def _mean_angle(steps: np.ndarray) -> float:
    # Four times its angle is the same for each wall of a rectangle, so those angles can be averaged.
    return float(np.angle((np.exp(4j * np.angle(steps)) * np.abs(steps) ** 2).sum()) / 4)


def _resampled(ring: shapely.LinearRing, step: float) -> np.ndarray:
    """Points at even distances along a ring, as complex numbers."""
    points = shapely.get_coordinates(ring).view(complex).ravel()
    distances = np.append(0, np.cumsum(np.abs(np.diff(points))))
    count = max(int(distances[-1] / step), 32)
    return np.interp((np.arange(count) + 0.5) * distances[-1] / count, distances, points)


def _fitted(points: np.ndarray, steps: np.ndarray, shortest: float, direction: complex) -> shapely.Polygon:
    """The polygon of level and upright walls along the points, turned to a direction. It may be invalid."""
    is_level = np.abs(steps.real) > np.abs(steps.imag)
    corners = np.flatnonzero(is_level != np.roll(is_level, 1))
    if len(corners) < 4:
        return shapely.Polygon()
    # A wall's place is the mean y of its points if it is level, and else their mean x. Points count by how
    # far they advance along it, so the wall leaves as much area on one side as on the other.
    advance = np.roll(points, -1) - np.roll(points, 1)
    weights = np.abs(np.where(is_level, advance.real, advance.imag)) + 1e-9
    wall_of = np.cumsum(is_level != np.roll(is_level, 1)) % len(corners)
    lengths = np.bincount(wall_of, weights)
    places = np.bincount(wall_of, weights * np.where(is_level, points.imag, points.real)) / lengths
    levels = np.bincount(wall_of, is_level) > 0
    while True:
        spans = np.abs(np.roll(places, -1) - np.roll(places, 1))
        wall = int(spans.argmin())
        if len(places) == 4 or spans[wall] >= shortest:
            following = np.roll(places, -1)
            fit = np.where(levels, following + 1j * places, places + 1j * following) * direction
            polygon = shapely.Polygon(fit.view(float).reshape(-1, 2))
            if len(places) == 4 or polygon.is_valid:
                return polygon
        # The shortest wall goes, and the two that it stood between become one.
        pair = [wall - 1, (wall + 1) % len(places)]
        total = lengths[pair].sum()
        places[pair[0]], lengths[pair[0]] = places[pair] @ lengths[pair] / total, total
        staying = np.delete(np.arange(len(places)), [wall, pair[1]])
        places, lengths, levels = places[staying], lengths[staying], levels[staying]


def _once_covered(faces: np.ndarray, marks: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """The faces that lay almost wholly under the polygons."""
    faces = faces[np.unique(shapely.STRtree(marks).query(polygons, "intersects")[1])]
    face, polygon = shapely.STRtree(polygons).query(faces)
    covered = np.bincount(
        face, shapely.area(shapely.intersection(faces[face], polygons[polygon])), len(faces)
    )
    return faces[covered >= _ONCE_COVERED * shapely.area(faces)]


def _with_scraps(coverage: Coverage, scraps: np.ndarray) -> Coverage:
    """Each scrap joins its largest neighbour, so that smaller ones stay square. Others are dropped."""
    coverage = coverage.plus(Coverage(np.full(len(scraps), -1), scraps))
    rows, links, areas = coverage.rows, coverage.links(coverage.rows < 0), shapely.area(coverage.polygons)
    while len((ready := links.only((rows[links.source] < 0) & (rows[links.target] >= 0))).source):
        best = largest_of_each(ready.source, areas[ready.target])
        rows[ready.source[best]] = rows[ready.target[best]]
    return coverage.only(rows >= 0).united()
