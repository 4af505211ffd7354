"""Exact overlaps between polygons, measured on the ground."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS

from oboa.inputs.placing import placed
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Overlaps below this share of the smaller polygon are rounding errors along a shared border.
SLIVER = 1e-9
_POLYGONS_PER_TILE = 20
_MANY_VERTICES = 1000
# An overlay holds a few pieces for each polygon, and a piece costs as much as some vertices more.
_BYTES_PER_VERTEX, _VERTICES_PER_OVERHEAD = 100, 25
_POLYGONS_TO_JUDGE_BY, _POINTS_PER_OUTLINE = 200, 16


class Overlaps(NamedTuple):
    """For each pair of polygons that share area: their indices, and the shared part."""

    first: np.ndarray
    second: np.ndarray
    shapes: np.ndarray
    areas: np.ndarray


def overlaps(first: np.ndarray, second: np.ndarray, least_iou: float = 0) -> Overlaps:
    """With `least_iou`, pairs whose intersection over union cannot reach it may be left out."""
    left, right = shapely.STRtree(second).query(first, predicate=None if least_iou else "intersects")
    if least_iou:
        possible = _most_iou(first, second, left, right) >= least_iou - 1e-6
        left, right = left[possible], right[possible]
    # A small polygon often lies wholly in a huge one, and that is much quicker to test than to intersect.
    shapely.prepare(first)
    shapely.prepare(second)
    in_second = shapely.contains_properly(second[right], first[left])
    cut = ~in_second & ~shapely.contains_properly(first[left], second[right])
    shapely.destroy_prepared(first)
    shapely.destroy_prepared(second)
    shapes = np.where(in_second, first[left], second[right])
    shapes[cut] = areal(shapely.intersection(first[left[cut]], second[right[cut]]))
    areas = shapely.area(shapes)
    real = areas > SLIVER * np.minimum(shapely.area(first)[left], shapely.area(second)[right])
    return Overlaps(left[real], right[real], shapes[real], areas[real])


def _most_iou(first: np.ndarray, second: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Two polygons share no more than the area of either, nor than their boxes share."""
    boxes = np.array([shapely.bounds(first)[left], shapely.bounds(second)[right]])
    areas = np.array([shapely.area(first)[left], shapely.area(second)[right]])
    shared = np.minimum(
        (boxes[..., 2:].min(axis=0) - boxes[..., :2].max(axis=0)).prod(axis=1), areas.min(axis=0)
    )
    return shared / np.maximum(areas.sum(axis=0) - shared, np.finfo(float).tiny)


def areal(shapes: np.ndarray) -> np.ndarray:
    """The shapes without the lines and points that an intersection leaves where polygons only touch."""
    for index in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        shapes[index] = shapely.MultiPolygon(list(parts[shapely.get_dimensions(parts) == 2]))
    return shapes


def cut_by_all(
    layers: Sequence[np.ndarray], ground: Any, workspace: Workspace, lead: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the ground, or else the polygons of the layer `lead`, into pieces that no layer's border crosses.

    Returns the pieces, and for each layer a row with each piece's polygon in it, or -1.
    """
    vertices = sum(
        shapely.get_num_coordinates(each).sum() + _VERTICES_PER_OVERHEAD * len(each) for each in layers
    )
    workspace.require(vertices * _BYTES_PER_VERTEX, "Overlaying the polygons", "give the maps as rasters")
    pieces = layers[lead] if ground is None else _tiles_of(ground, sum(map(len, layers)))
    owners = np.full((len(layers), len(pieces)), -1)
    if ground is None:
        owners[lead] = np.arange(len(pieces))
    for row, polygons in enumerate(layers):
        if ground is None and row == lead:
            continue
        shared = overlaps(pieces, polygons)
        left_over, rests = _remainders(pieces, polygons, shared)
        owners = owners[:, np.r_[shared.first, left_over]]
        owners[row, : len(shared.first)] = shared.second
        pieces = np.concatenate([shared.shapes, rests])
    return pieces, owners


def is_tiling(polygons: np.ndarray) -> bool:
    """Whether polygons share most of their borders, or some of them while filling their convex hull."""
    chosen = shapely.boundary(polygons[:: math.ceil(len(polygons) / _POLYGONS_TO_JUDGE_BY)])
    chosen = chosen[shapely.length(chosen) > 0]
    along = (np.arange(_POINTS_PER_OUTLINE) + 0.37) / _POINTS_PER_OUTLINE
    points = shapely.line_interpolate_point(chosen[:, None], along, normalized=True).ravel()
    if not len(points):
        return False
    tolerance = 1e-4 * np.median(shapely.length(chosen))
    near = shapely.STRtree(points).query(polygons, "dwithin", distance=tolerance)[1]
    shared = np.mean(np.bincount(near, minlength=len(points)) > 1)
    if not 0 < shared < 0.5:
        return bool(shared)
    hull = shapely.convex_hull(shapely.geometrycollections(polygons))
    return bool(shapely.area(polygons).sum() > 0.95 * hull.area)


def _remainders(pieces: np.ndarray, polygons: np.ndarray, shared: Overlaps) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the pieces that the polygons do not wholly cover, and what is left of each."""
    sizes = shapely.area(pieces)
    covered = np.bincount(shared.first, shared.areas, len(pieces))
    # Polygons that overlap each other can sum to more than the piece, and still leave some of it.
    partial = np.flatnonzero(np.abs(covered - sizes) > SLIVER * sizes)
    rests, order = pieces[partial], np.argsort(shared.first, kind="stable")
    starts, ends = (np.searchsorted(shared.first[order], partial, side) for side in ("left", "right"))
    cutters, touched = np.full(len(rests), None, object), ends > starts
    cutters[touched] = polygons[shared.second[order[starts[touched]]]]
    for index in np.flatnonzero(ends > starts + 1):
        near = polygons[shared.second[order[starts[index] : ends[index]]]]
        # A huge polygon is cut down first, or it would be joined whole for each piece that it reaches.
        huge = shapely.get_num_coordinates(near) > _MANY_VERTICES
        if huge.any():
            near[huge] = areal(shapely.intersection(near[huge], rests[index].envelope.buffer(1)))
        cutters[index] = shapely.union_all(near)
    rests[touched] = shapely.difference(rests[touched], cutters[touched])
    real = shapely.area(rests) > SLIVER * sizes[partial]
    return partial[real], rests[real]


def _tiles_of(ground: Any, polygon_count: int) -> np.ndarray:
    """The ground in squares, so that no remainder gets a hole for every polygon."""
    west, south, east, north = ground.bounds
    count = math.ceil(math.sqrt(polygon_count / _POLYGONS_PER_TILE)) or 1
    x, y = np.linspace(west, east, count + 1), np.linspace(south, north, count + 1)[:, None]
    return overlaps(shapely.box(x[:-1], y[:-1], x[1:], y[1:]).ravel(), shapely.get_parts(ground)).shapes


def in_metres(features: GeoDataFrame, like: GeoDataFrame, *, local: bool = False) -> np.ndarray:
    """The features' geometries in a plane in which areas near `like` are true; if `local`, distances too."""
    if not like.crs:
        return features.geometry.to_numpy().copy()
    plane, metres = _plane_for(like, local=local)
    shapes = features.geometry.to_numpy()
    # Maps give valid shapes, and checking them again would take longer than reading them did.
    shapes = shapes.copy() if features.crs == plane else placed(shapes, features.crs, plane)
    return shapes if metres == 1 else shapely.transform(shapes, lambda xy: xy * metres)


def from_metres(shapes: np.ndarray, like: GeoDataFrame) -> np.ndarray:
    """Undo `in_metres`."""
    if not like.crs:
        return shapes
    plane, metres = _plane_for(like)
    return placed(shapely.transform(shapes, lambda xy: xy / metres), plane, like.crs)


def _plane_for(like: GeoDataFrame, *, local: bool = False) -> tuple[Any, float]:
    """A CRS in which areas are true, which is that of `like` if it can be, and the metres in its unit."""
    west, south, east, north = like.total_bounds
    crs, side = CRS.from_user_input(like.crs), max(east - west, north - south) / 100 or 1
    if Grid((100, 100), Affine(side, 0, west, 0, -side, north), crs).uniform:
        return like.crs, crs.units_factor[1]
    longitude, latitude = like.geometry.iloc[:1].to_crs(4326).total_bounds[:2]
    # The cylinder keeps meridians and parallels straight, so outlines traced in degrees still fit.
    projection = f"laea +lat_0={latitude}" if local else "cea"
    return f"+proj={projection} +lon_0={longitude} +datum=WGS84", 1
