"""From objects to the polygons that are delivered: clipped, smoothed or squared, and without small ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import shapely

from oboa.export.selection import Finish, Selection
from oboa.export.vector.polygon_areas import area_meter
from oboa.objects.groups import (
    class_leaders,
    connected_groups,
    largest_of_each,
)
from oboa.objects.measure import metres
from oboa.objects.measure.measurements import Links
from oboa.objects.outlines.coverage import Coverage, pixel_side
from oboa.objects.outlines.polygons import Outlines, all_rings
from oboa.objects.outlines.reprojection import Reprojection
from oboa.objects.outlines.rim import with_rim
from oboa.objects.reshape.absorbing import Minimum, join_until_large
from oboa.objects.reshape.connected import connected_pieces
from oboa.runtime.blocks import Raster
from oboa.runtime.progress import log
from oboa.scene.scene import Scene

# The measured peak, for each vertex of the pixel outlines.
_VERTEX_BYTES = 110

Measure = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Delivery:
    """The objects as they have been joined, and for those with a polygon its row, shape and area."""

    selection: Selection
    rows: np.ndarray
    shapes: np.ndarray
    areas: np.ndarray
    polygon_counts: np.ndarray


def finished(selection: Selection, finish: Finish) -> Delivery:
    """The polygons of the chosen objects. They are a valid coverage after each stage."""
    grid = selection.objects.scene.grid
    measure = area_meter(grid, finish.crs)
    if finish.min_area:
        selection = _without_small_objects(selection, finish)
    coverage = _outlines(selection, finish)
    if finish.dissolve and grid.boundary is not None:
        # Reaching out to the boundary can bring objects together.
        everything = np.arange(len(coverage.rows))
        selection, coverage = _merged(
            selection, coverage, everything, coverage.links(everything >= 0), finish
        )
    if finish.min_area:
        selection, coverage = _without_small_polygons(selection, coverage, measure, finish)
    if finish.fill_holes:
        coverage, covering = coverage.without_holes(partial(_is_filled, selection, measure, finish))
        selection, coverage = _handed_over(selection, coverage, covering)
        coverage = coverage.only(covering == np.arange(len(covering)))
    rows, shapes = coverage.gathered()
    areas, counts = measure(shapes), shapely.get_num_geometries(shapes)
    if finish.crs:
        shapes = Reprojection.of(grid, finish.crs)(shapes)
    return Delivery(selection, rows, shapes, areas, counts)


def _outlines(selection: Selection, finish: Finish) -> Coverage:
    objects = selection.objects
    pieces, owners = connected_pieces(objects.partition)
    rows, polygons = _piece_outlines(objects.scene, pieces.labels, selection.chosen[owners], finish)
    coverage = Coverage(owners[rows], polygons)
    # Reaching out to the boundary can bring the parts of an object together.
    return (
        coverage if pieces is objects.partition or objects.scene.grid.boundary is None else coverage.united()
    )


def _piece_outlines(scene: Scene, labels: Raster, chosen: np.ndarray, finish: Finish) -> Coverage:
    grid, footprint = scene.grid, scene.grid.footprint
    if not chosen.any():
        return Coverage(np.empty(0, np.int64), np.empty(0, object))
    if scene.grid.boundary is not None:
        labels, grid = with_rim(labels, grid)
    rings = all_rings(labels, chosen, grid, scene.workspace, finish.simplify, _VERTEX_BYTES)
    if finish.smooth:
        from oboa.objects.outlines.smooth_outlines import smoothed

        coverage = Coverage(rings.rows, smoothed(rings, grid, footprint, finish.smooth, scene.workspace))
    else:
        coverage = Coverage(rings.rows, Outlines(rings, grid).to_shapely())
    if finish.square:
        from oboa.objects.outlines.squaring import squared

        return squared(coverage, grid, footprint)
    return coverage if scene.grid.boundary is None else coverage.clipped(footprint, pixel_side(grid))


def _without_small_objects(selection: Selection, finish: Finish) -> Selection:
    """Join the objects whose pixels are too few. Doing so before tracing leaves no kinks where they were."""
    partition, grid, chosen = selection.objects.partition, selection.objects.scene.grid, selection.chosen
    links, classes = metres.links(partition, grid), selection.objects.level.state["class"]
    links = links.only(chosen[links.source] & chosen[links.target])
    areas, edited = metres.areas(partition, grid), selection.objects.level.state["edited"]
    receivers = _receivers(links, areas, classes, edited, Minimum(finish.min_area).limit)
    rows = np.arange(partition.count)
    selection = selection.joined(connected_groups(len(rows), rows, receivers), leading=receivers == rows)
    return selection.dissolved() if finish.dissolve else selection


def _without_small_polygons(
    selection: Selection, coverage: Coverage, measure: Measure, finish: Finish
) -> tuple[Selection, Coverage]:
    """Join small polygons to their neighbours, and drop those that have none. Corrected ones stay."""
    while (small := (areas := measure(coverage.polygons)) < finish.min_area).any():
        state, links = selection.objects.level.state[coverage.rows], coverage.links(small)
        # The crumbs that clipping cuts off a corrected object are not what its correction was about.
        corrected = state["edited"] & np.isin(np.arange(len(areas)), largest_of_each(coverage.rows, areas))
        receivers = _receivers(links, areas, state["class"], corrected, finish.min_area)
        lonely = small & ~corrected & (np.bincount(links.source, minlength=len(small)) == 0)
        if not lonely.any() and (receivers == np.arange(len(areas))).all():
            log.info(f"Corrections keep {small.sum():,} of the polygons under min_area.")
            break
        selection, coverage = _merged(selection, coverage, receivers, links, finish, dropped=lonely)
    return selection, coverage


def _merged(
    selection: Selection,
    coverage: Coverage,
    receivers: np.ndarray,
    links: Links,
    finish: Finish,
    dropped: np.ndarray | None = None,
) -> tuple[Selection, Coverage]:
    """Merge polygons into their receivers and, with `dissolve`, into linked ones of the same class."""
    rows = coverage.rows[receivers]
    classes = selection.objects.level.state["class"][rows]
    alike = links.only((classes[links.source] == classes[links.target]) & finish.dissolve)
    selection, coverage = _handed_over(
        selection, coverage, receivers, (rows[alike.source], rows[alike.target])
    )
    return selection, (coverage if dropped is None else coverage.only(~dropped)).united()


def _receivers(
    links: Links, areas: np.ndarray, classes: np.ndarray, corrected: np.ndarray, limit: float
) -> np.ndarray:
    """For each shape, the one whose class it takes, so that none with a neighbour is under the limit.

    A patch of one class with a small corrected shape in it keeps its class, and is joined only within itself.
    """
    small, alike = areas < limit, classes[links.source] == classes[links.target]

    def leaders(among: Links, moving: np.ndarray) -> np.ndarray:
        return class_leaders(join_until_large(among, moving, areas, limit, ()), classes, areas, fixed=~moving)

    inner = links.only(alike)
    patches = connected_groups(len(areas), inner.source, inner.target)
    held = small & np.isin(patches, patches[small & corrected])
    # A neighbour of the same class comes first, since joining it changes nothing on the map.
    weighted = links._replace(length=np.where(alike, links.length * 1e9, links.length))
    receivers = leaders(weighted, small & ~held)
    return leaders(inner, held)[receivers] if held.any() else receivers


def _is_filled(selection: Selection, measure: Measure, finish: Finish, holes: np.ndarray) -> np.ndarray:
    """Small holes are filled, unless they hold a correction or the extent leaves out some of their ground."""
    objects, grid = selection.objects, selection.objects.scene.grid
    allowed = grid.footprint.buffer(1e-3 * pixel_side(grid))
    shapely.prepare(allowed)
    filled = (measure(holes) < finish.fill_holes) & shapely.covers(allowed, holes)
    corrected = objects.level.state["edited"] & (metres.areas(objects.partition, grid) < finish.fill_holes)
    if corrected.any():
        outlines = _outlines(replace(selection, chosen=corrected), Finish()).polygons
        inside = shapely.point_on_surface(outlines)
        filled[shapely.STRtree(inside).query(holes, "contains")[0]] = False
    return filled


def _handed_over(
    selection: Selection, coverage: Coverage, receivers: np.ndarray, bridged: Any = ([], [])
) -> tuple[Selection, Coverage]:
    """Give each polygon to its receiver's object, and join the pairs of objects that are `bridged`.

    An object that is left with no polygon joins the one that got its largest, so that the columns count it.
    """
    rows, new_rows, count = coverage.rows, coverage.rows[receivers], len(selection.chosen)
    stays = np.bincount(new_rows, minlength=count) > 0
    largest = largest_of_each(rows, shapely.area(coverage.polygons))
    gone = largest[~stays[rows[largest]]]
    first, second = (
        np.append(one[gone], other).astype(np.int64)
        for one, other in zip((rows, new_rows), bridged, strict=True)
    )
    groups = connected_groups(count, first, second)
    return selection.joined(groups, leading=stays), Coverage(groups[new_rows], coverage.polygons)
