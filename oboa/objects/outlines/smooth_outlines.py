"""Turns the staircases of pixel edges into curves, and keeps the polygons a valid coverage.

Each arc is smoothed once, for both of its sides. If every polygon is then valid and still turns the same
way, and the outer arcs keep clear of each other, no two polygons can overlap. Wherever that is not so,
the smoothing is halved around the place, until it is.
"""

import numpy as np
import shapely

from oboa.objects.groups import runs_of
from oboa.objects.outlines import curve_loops
from oboa.objects.outlines.arcs import Arcs, members_of
from oboa.objects.outlines.coverage import inner_points, pixel_side
from oboa.objects.outlines.rings import Rings, starts_of
from oboa.objects.outlines.tangles import may_be_tangled
from oboa.objects.outlines.tracing import split_rows
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

# The fewest samples of an open arc and of a ring. Short ones are smoothed less, so they keep their shape.
_LEAST_SAMPLES, _LEAST_IN_A_RING = curve_loops.REACH, 16
# In pixels: no step is shorter, since a smaller one would only add vertices.
_SHORTEST_STEP = 0.05
# After so many rounds, an arc that is still in the way goes back to its pixel edges.
_MOST_ROUNDS = 16
_VERTICES_IN_A_TASK = 100_000


def smoothed(
    rings: Rings, grid: Grid, footprint: shapely.Geometry, metres: float, workspace: Workspace
) -> np.ndarray:
    """The polygons with curved outlines. Outer edges stay as they are on the footprint's edge and beyond."""
    inside = footprint.buffer(-1e-6 * pixel_side(grid))
    arcs = Arcs.of(
        rings, lambda at: ~shapely.contains_xy(inside, *grid.to_map(at[:, 1], at[:, 0])), workspace
    )
    curves = _Curves(arcs, grid, metres, workspace)
    polygons = np.empty(len(rings.rows), object)
    polygon_of_use = np.repeat(np.arange(len(polygons)), np.diff(arcs.ring_starts[arcs.polygon_starts]))
    outer = np.flatnonzero(np.bincount(arcs.used) == 1)
    changed, rounds = np.arange(len(arcs.free)), 0
    while len(changed):
        curves.draw(changed)
        touched = np.unique(polygon_of_use[np.isin(arcs.used, changed, kind="table")])
        polygons[touched], sound = curves.polygons(touched)
        faulty = touched[~sound]
        blamed = [curves.faults_of(faulty, polygons[faulty]), curves.outer_faults(outer, polygons)]
        rounds += 1
        changed = curves.weaken(np.concatenate(blamed), to_nothing=rounds >= _MOST_ROUNDS)
        # A fault that has no moved arc to blame nearby is mended by giving up all of the polygon's arcs.
        stuck = np.setdiff1d(faulty, polygon_of_use[np.isin(arcs.used, changed, kind="table")])
        changed = np.union1d(changed, curves.give_up(arcs.used[arcs.uses_of(arcs.rings_of(stuck))]))
    return polygons


class _Curves:
    """The present curve of each arc. A segment of a curve is known by the index of its first point."""

    def __init__(self, arcs: Arcs, grid: Grid, metres: float, workspace: Workspace) -> None:
        self._arcs, self._workspace = arcs, workspace
        a, b, c, d, e, f = grid.transform[:6]
        east, north = grid.steps(grid.shape[0] / 2, grid.shape[1] / 2)
        across, down = east + 1j * north
        self._points, self._lengths = np.empty(len(arcs.vertices), complex), np.empty(len(arcs.vertices))
        to_map = complex(a, d), complex(b, e), complex(c, f)
        curve_loops.place_vertices(arcs.vertices, to_map, across, down, self._points, self._lengths)
        self._lengths[arcs.starts[1:] - 1] = 0
        self._shortest = _SHORTEST_STEP * min(abs(across), abs(down))
        # In map units, further than any point can move.
        self._reach = 4 * pixel_side(grid) * max(1, metres / min(abs(across), abs(down)))
        is_ring = self._points[arcs.starts[:-1]] == self._points[arcs.starts[1:] - 1]
        longest = np.add.reduceat(self._lengths, arcs.starts[:-1]) / np.where(
            is_ring, _LEAST_IN_A_RING, _LEAST_SAMPLES
        )
        # The step between samples, for each segment of the arcs.
        self._steps = np.repeat(
            longest.clip(self._shortest, max(metres, self._shortest)), np.diff(arcs.starts)
        )
        self._plain = np.diff(arcs.starts) == 2
        self._curves, self._sources = np.empty(0, complex), np.empty(0, np.int64)
        self._firsts, self._sizes = np.zeros((2, len(arcs.free)), np.int64)

    def draw(self, chosen: np.ndarray) -> None:
        """Make these arcs' curves. They are added at the end, and their earlier ones fall out of use."""
        spans = self._lengths / self._steps
        counts = np.add.reduceat(spans, self._arcs.starts[:-1])[chosen].round().astype(np.int64)
        counts = np.where(self._plain[chosen], 0, counts.clip(_LEAST_SAMPLES))
        self._workspace.require(50 * counts.sum(), f"Smoothing {counts.sum():,} points", "smooth more")
        room = np.where(counts, counts + 1, np.diff(self._arcs.starts)[chosen])
        tasks = [(chosen[part], counts[part], room[part].sum()) for part in _tasks(room)]
        curves, sources, sizes = zip(*self._workspace.map_here(self._draw, tasks, spans), strict=True)
        self._sizes[chosen] = np.concatenate(sizes)
        self._firsts[chosen] = len(self._curves) + starts_of(self._sizes[chosen])[:-1]
        self._curves = np.concatenate([self._curves, *curves])
        self._sources = np.concatenate([self._sources, *sources])

    def _draw(self, task: tuple[np.ndarray, np.ndarray, int], spans: np.ndarray) -> tuple[np.ndarray, ...]:
        (chosen, counts, room), starts = task, self._arcs.starts
        curves, sources, sizes = np.empty(room, complex), np.empty(room, np.int64), np.empty_like(chosen)
        lines = self._points, spans, starts[chosen], starts[chosen + 1] - 1, self._arcs.free[chosen]
        curve_loops.smooth_arcs(*lines, counts, curve_loops.filter_weights(), curves, sources, sizes)
        return curves[: sizes.sum()], sources[: sizes.sum()], sizes

    def polygons(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These polygons, and whether each is valid with its rings turning as they should."""
        arcs = self._arcs
        sizes = np.add.reduceat(self._sizes[arcs.used], arcs.ring_starts[arcs.polygon_starts[:-1]])
        tasks = [chosen[part] for part in _tasks(sizes[chosen])]
        polygons, sound = zip(*self._workspace.map_here(self._polygons, tasks), strict=True)
        return np.concatenate(polygons), np.concatenate(sound)

    def _polygons(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, offsets, flipped = self._rings(chosen)
        polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, _pairs(points), offsets)
        shells, sound = offsets[1][:-1], ~np.logical_or.reduceat(flipped, offsets[1][:-1])
        doubtful = sound & ((np.diff(offsets[1]) > 1) | may_be_tangled(points, offsets[0])[shells])
        sound[doubtful] = shapely.is_valid(polygons[doubtful])
        return polygons, sound

    def _rings(self, chosen: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The polygons' points, the starts of their rings and polygons, and which rings have flipped."""
        arcs = self._arcs
        rings = arcs.rings_of(chosen)
        uses, use_starts = (
            arcs.uses_of(rings),
            starts_of(arcs.ring_starts[rings + 1] - arcs.ring_starts[rings]),
        )
        firsts, sizes = self._firsts[arcs.used[uses]], self._sizes[arcs.used[uses]]
        ring_starts = starts_of(np.add.reduceat(sizes - 1, use_starts[:-1]) + 1)
        points, areas = np.empty(ring_starts[-1], complex), np.empty(len(rings))
        curve_loops.join_curves(self._curves, firsts, sizes, arcs.backwards[uses], use_starts, points, areas)
        polygon_starts = starts_of(arcs.polygon_starts[chosen + 1] - arcs.polygon_starts[chosen])
        areas[polygon_starts[:-1]] *= -1
        return points, (ring_starts, polygon_starts), areas >= 0

    def faults_of(self, faulty: np.ndarray, polygons: np.ndarray) -> np.ndarray:
        """The segments to blame in these polygons: they cross, have flipped a ring or have passed a hole."""
        if not len(faulty):
            return np.empty(0, np.int64)
        arcs, rings = self._arcs, self._arcs.rings_of(faulty)
        segments = self._segments(np.unique(arcs.used[arcs.uses_of(rings)]))
        flipped = self._segments(arcs.used[arcs.uses_of(rings[self._rings(faulty)[2]])])
        return np.concatenate([flipped, self._clashes(segments, _stray_holes(polygons))])

    def outer_faults(self, outer: np.ndarray, polygons: np.ndarray) -> np.ndarray:
        """The segments to blame where outer arcs, which border no other polygon, cross or enter one."""
        marks = shapely.points(_pairs(self._curves[self._firsts[outer] + self._sizes[outer] // 2]))
        swallowed = marks[inner_points(polygons, marks)[1]]
        lines = shapely.linestrings(
            _pairs(self._curves[runs_of(self._firsts[outer], self._sizes[outer])]),
            indices=np.repeat(np.arange(len(outer)), self._sizes[outer]),
        )
        # Arcs that share an end are not simple if one is a ring, so this only narrows the search.
        one, other = shapely.STRtree(lines).query(lines, "intersects")
        pairs = shapely.multilinestrings(np.column_stack([lines[one], lines[other]])[one < other])
        clashing = np.column_stack([one, other])[one < other][~shapely.is_simple(pairs)]
        passed = shapely.STRtree(lines).query(swallowed, "dwithin", self._reach)[1]
        suspects = np.concatenate([clashing.ravel(), passed, np.flatnonzero(~shapely.is_simple(lines))])
        return self._clashes(self._segments(outer[np.unique(suspects)]), swallowed)

    def _segments(self, chosen: np.ndarray) -> np.ndarray:
        return runs_of(self._firsts[chosen], self._sizes[chosen] - 1)

    def _clashes(self, segments: np.ndarray, passed: np.ndarray) -> np.ndarray:
        """Those of the segments that meet other than at their ends, and those nearest to passed points."""
        ends = np.column_stack([self._curves[segments], self._curves[segments + 1]])
        lines = shapely.linestrings(_pairs(ends).reshape(-1, 2, 2))
        tree = shapely.STRtree(lines)
        one, other = tree.query(lines)
        one, other = one[one < other], other[one < other]
        shared = (ends[one][:, :, np.newaxis] == ends[other][:, np.newaxis]).sum(axis=(1, 2))
        clash = shared > 1
        clash[shared == 0] = shapely.intersects(lines[one[shared == 0]], lines[other[shared == 0]])
        near = tree.query(passed, "dwithin", self._reach)[1]
        return segments[np.concatenate([one[clash], other[clash], near])]

    def weaken(self, segments: np.ndarray, *, to_nothing: bool) -> np.ndarray:
        """Halve the smoothing where these segments stem from, and return the arcs that have changed."""
        firsts, starts = self._sources[segments], self._arcs.starts
        places = np.unique(runs_of(firsts, self._sources[segments + 1] - firsts + 1))
        owners = np.searchsorted(starts, places, "right") - 1
        self._steps[places] /= 2
        changed = np.unique(owners[~self._plain[owners]])
        self._plain[owners[to_nothing | (self._steps[places] < self._shortest)]] = True
        self._ease(changed)
        return changed

    def _ease(self, chosen: np.ndarray) -> None:
        """Let the steps along these arcs change only gradually, so that a weakened stretch has no kinks."""
        members = members_of(self._arcs.starts, chosen)
        lengths, largest = self._lengths[members], self._steps[members].max(initial=0)
        steps = np.where(lengths > 0, self._steps[members], largest)
        # The gap after each arc keeps one arc's steps from limiting the next one's.
        allowance = np.cumsum(np.where(lengths > 0, lengths / 8, largest))
        ahead = np.minimum.accumulate(steps - allowance) + allowance
        behind = np.minimum.accumulate((steps + allowance)[::-1])[::-1] - allowance
        self._steps[members] = np.minimum(ahead, behind)

    def give_up(self, chosen: np.ndarray) -> np.ndarray:
        """Let these arcs follow their pixel edges, and return those that did not already."""
        changed = np.unique(chosen[~self._plain[chosen]])
        self._plain[changed] = True
        return changed


def _stray_holes(polygons: np.ndarray) -> np.ndarray:
    """A point of each hole that has come to lie outside its shell, or inside another hole."""
    rings, owners = shapely.get_rings(polygons, return_index=True)
    is_hole = np.append(False, owners[1:] == owners[:-1])
    marks = shapely.line_interpolate_point(rings[is_hole], 0.5, normalized=True)
    ring, mark = inner_points(shapely.polygons(rings), marks)
    around = (owners[ring] == owners[is_hole][mark]) & (ring != np.flatnonzero(is_hole)[mark])
    depths = np.bincount(mark[around], np.where(is_hole[ring[around]], -1, 1), len(marks))
    return marks[depths < 1]


def _tasks(sizes: np.ndarray) -> list[slice]:
    return [slice(part.start, part.stop) for part in split_rows(sizes, _VERTICES_IN_A_TASK)]


def _pairs(points: np.ndarray) -> np.ndarray:
    return points.view(float).reshape(-1, 2)
