"""Corrections that were drawn on the map: polygons cut objects and give the class, and points give it."""

from functools import partial
from typing import Any

import numpy as np
import shapely

from oboa.errors import OboaError, suggest
from oboa.inputs.burning import burn_sites, pixels_under
from oboa.inputs.vectors import VectorInput
from oboa.objects.groups import connected_groups
from oboa.objects.measure import metres
from oboa.objects.network import Decision, ObjectNetwork
from oboa.objects.objects import Objects
from oboa.objects.reshape.dividing import divide_finer_levels, divided
from oboa.objects.reshape.joining import joined_level, may_join
from oboa.runtime.blocks import Raster, Window
from oboa.runtime.keys import key_of
from oboa.samples.samples import Samples, code_named, encode_labels
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, raster_layer

# A polygon of fewer pixels than this may hold no pixel's centre, so it also gets the pixel under it.
_FEW_PIXELS = 4


def correct(objects: Objects, source: VectorInput, step: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply the polygons and lines in the order of the file, then the points.

    Returns for each correction its class, the square metres that it covers, and those whose class changed.
    """
    network, grid = objects.network, objects.scene.grid
    codes = _class_codes(source, network)
    sites, polygon_sites = np.full(len(objects), -1), np.empty(0, np.int64)
    if (codes >= 0).any():
        source.load(objects.scene.workspace, grid.crs)
        shapes = source.frame(grid.crs, grid).geometry
        shapes = shapes[codes[shapes.index] >= 0]
        is_point = shapely.get_dimensions(shapes.to_numpy()) == 0
        drawn, drawn_sites = _to_burn(shapes[~is_point], grid)
        sites = _cut_by_shapes(objects, drawn, drawn_sites, source) if len(drawn) else sites
        polygon_sites = drawn_sites[shapely.get_dimensions(drawn) == 2]
        points = shapes[is_point].explode()
        pixels = pixels_under(points.to_numpy(), points.index.to_numpy(), grid)
        sites = _place_points(objects, pixels, codes, sites)
        _note_as_training(objects, source, pixels, drawn, codes)
    rows = np.flatnonzero(sites >= 0)
    areas = metres.areas(objects.partition, grid)[rows]
    differs = objects.class_codes[rows] != codes[sites[rows]]
    covered, changed = (np.bincount(sites[rows], each, len(codes)) for each in (areas, areas * differs))

    sites = _join_pieces(objects, sites, polygon_sites)
    rows = np.flatnonzero(sites >= 0)
    evidence = {source.name: {"number of the correction": sites[rows] + 1.0}}
    network.set_classes(objects.name, rows, codes[sites[rows]], Decision(step, evidence), edited=True)
    return np.array([*network.classes.names, None], object)[codes], covered, changed


def _join_pieces(objects: Objects, sites: np.ndarray, polygon_sites: np.ndarray) -> np.ndarray:
    """Make one object of the pieces under each polygon, and return the site of each object that remains."""
    level, drawn = objects.level, np.isin(sites, polygon_sites)
    if not drawn.any():
        return sites
    first, second = level.partition.edges[:2]
    joined = drawn[first] & (sites[first] == sites[second])
    joined &= may_join(level, objects.network.parent(level.name), first, second)
    groups = connected_groups(len(sites), first[joined], second[joined])
    objects.network.replace(joined_level(level, groups))
    return sites[np.unique(groups, return_index=True)[1]]


def _note_as_training(
    objects: Objects,
    source: VectorInput,
    points: tuple[np.ndarray, ...],
    drawn: np.ndarray,
    codes: np.ndarray,
) -> None:
    """The map is right wherever it has been corrected, so no score may count that ground."""
    (sites, rows, cols), scene = points, objects.scene
    if len(sites) or len(drawn):
        key, labels = key_of("corrections", source, scene.grid), tuple(objects.network.classes.names)
        samples = Samples(source.name, key, labels, rows, cols, codes[sites], sites, shapes=tuple(drawn))
        scene.fits.note_samples(samples)


def _class_codes(source: VectorInput, network: ObjectNetwork) -> np.ndarray:
    """The class of each correction; -1 where it has none yet."""
    labels, places = encode_labels(source.labels if source.count else ())
    known = dict(enumerate(network.classes.names))
    codes = [code_named(known, label) for label in labels]
    for label in (label for label, code in zip(labels, codes, strict=True) if code is None):
        raise OboaError(
            f"'{source.name}' has a correction to '{label}', which is no class. "
            f"{suggest(label, known.values())} Mend it in the file, or add it under 'classes'."
        )
    return np.array([*codes, -1])[places]


def _to_burn(shapes: Any, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The shapes and their sites in order, with a point on each shape that is very small."""
    geometries, sites = shapes.to_numpy(), shapes.index.to_numpy()
    small = shapely.area(geometries) < _FEW_PIXELS * abs(grid.transform.determinant)
    geometries = np.append(geometries, shapely.point_on_surface(geometries[small]))
    sites = np.append(sites, sites[small])
    order = np.argsort(sites, kind="stable")
    return geometries[order], sites[order]


def _cut_by_shapes(
    objects: Objects, shapes: np.ndarray, sites: np.ndarray, source: VectorInput
) -> np.ndarray:
    """Cut the objects along the shapes, and return the site of the shape over each; -1 for none."""
    grid = objects.scene.grid
    burnt = raster_layer(burn_sites(shapes, sites, grid, objects.scene.workspace))
    return _cut(objects, Layer(grid.shape, burnt.reader, key=key_of("corrections", source, grid)))[1] - 1


def _place_points(
    objects: Objects, points: tuple[np.ndarray, ...], codes: np.ndarray, sites: np.ndarray
) -> np.ndarray:
    """Give each point's site to the object under it. Points of several classes share their object out."""
    point_sites, rows, cols = points
    # Of two points on one pixel, the later counts.
    last = len(rows) - 1 - np.unique((rows * objects.partition.shape[1] + cols)[::-1], return_index=True)[1]
    holders = objects.partition.rows_at(rows, cols)
    used = np.sort(last[holders[last] >= 0])
    point_sites, rows, cols, holders = point_sites[used], rows[used], cols[used], holders[used]
    sites[holders] = point_sites
    disputed = np.isin(holders, holders[codes[point_sites] != codes[sites[holders]]])
    if not disputed.any():
        return sites
    places = np.column_stack([holders, rows, cols])[disputed]
    reader = partial(_nearest_points, objects.partition.labels, places, point_sites[disputed])
    old_rows, nearest = _cut(objects, Layer(objects.partition.shape, reader))
    return np.where(nearest >= 0, nearest, sites[old_rows])


def _nearest_points(labels: Raster, places: np.ndarray, sites: np.ndarray, window: Window) -> np.ndarray:
    """For each pixel, the site of the nearest point in its own object; -1 if that has none."""
    from scipy.spatial import KDTree

    owners, nearest = labels[window.slices].astype(np.int64) - 1, np.full(window.shape, -1.0)
    rows, cols = np.nonzero(np.isin(owners, places[:, 0]))
    # The object is a third coordinate, stretched so that another object's points are never the nearest.
    stretch = np.array([sum(labels.shape), 1, 1])
    pixels = np.column_stack([owners[rows, cols], rows + window.top, cols + window.left])
    nearest[rows, cols] = sites[KDTree(places * stretch).query(pixels * stretch)[1]]
    return nearest


def _cut(objects: Objects, codes: Layer) -> tuple[np.ndarray, np.ndarray]:
    """Cut a level, and those below it, wherever a layer changes. Returns each object's old row and code."""
    level, old_rows = divided(objects.level, codes)
    objects.network.replace(level)
    divide_finer_levels(objects.network, level)
    extent = level.partition.extent
    return old_rows, codes.at(extent.top, extent.first_col).astype(np.int64)
