"""What lies inside a printed map's frame: the classes, the relief and a boundary."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import rasterio.warp
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from PIL import Image
from rasterio.transform import from_bounds

from oboa.export.selection import Finish, Selection
from oboa.export.vector.finishing import finished
from oboa.export.vector.polygon_areas import area_meter
from oboa.inputs.vectors import VectorInput
from oboa.objects.outlines.reprojection import Reprojection
from oboa.report.map_key import FAINT_INK, INK
from oboa.report.map_view import MapView, class_colors
from oboa.report.printing.map_frame import MapFrame
from oboa.report.printing.placed_picture import PlacedPicture
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

# Past this many vertices the classes are drawn as a picture, since PDF viewers and printers would stall.
MOST_VERTICES = 1_000_000
PICTURE_SIDE = 3_000
_RELIEF_SIDE = 1_800
_VERTICES_AT_ONCE = 20_000
# The measured peak of memory, for each pixel of a picture.
_PICTURE_BYTES = 30
# Outlines would hide polygons that have fewer square millimetres than this, on average.
_LEAST_OUTLINED = 12
# Widths are in points on A4.
BOUNDARY_STYLE: dict[str, Any] = {"color": INK, "linewidth": 1.1, "linestyle": (0, (6, 1.5, 1, 1.5))}
_OUTLINE_WIDTH, _SEAM_WIDTH = 0.2, 0.35


def draw_classes(axes: Axes, frame: MapFrame, selection: Selection, finish: Finish) -> np.ndarray:
    """Draw the polygons that an export with this finish would write, and return their class codes."""
    objects = selection.objects
    colors = objects.network.classes.colors
    follows_pixels = not (finish.reshapes_outlines or finish.simplify)
    if follows_pixels and objects.partition.edges.perimeter[:, selection.chosen].sum() > MOST_VERTICES:
        rgba = class_colors(objects.class_codes, colors) * selection.chosen[:, np.newaxis]
        view = _view(
            objects.scene, int(np.clip(2 * max(objects.partition.shape), _RELIEF_SIDE, PICTURE_SIDE))
        )
        picture = view.objects(objects.partition.labels, rgba)
        _draw_picture(axes, frame, objects.scene, picture, Image.Resampling.NEAREST)
        return objects.class_codes[selection.chosen]

    delivery = finished(selection, finish)
    codes = delivery.selection.objects.class_codes[delivery.rows]
    _draw_polygons(axes, frame, delivery.shapes, codes, colors, delivery.areas.sum())
    return codes


def draw_features(axes: Axes, frame: MapFrame, selection: Selection, vector: VectorInput) -> np.ndarray:
    """Draw a vector's own polygons on the scene's ground, and return their class codes."""
    from oboa.export.vector.onto import classified_polygons

    grid, colors = selection.objects.scene.grid, selection.objects.network.classes.colors
    shapes, codes = classified_polygons(selection, vector)
    area = area_meter(grid, None)(shapes).sum()
    shapes = Reprojection.of(grid, frame.crs).moved(shapes) if frame.is_moved else shapes
    _draw_polygons(axes, frame, shapes, codes, colors, area)
    return codes


def _draw_polygons(
    axes: Axes, frame: MapFrame, shapes: np.ndarray, codes: np.ndarray, colors: Sequence[str], area: float
) -> None:
    """`shapes` are in the map's CRS, and `area` is their sum in square metres."""
    shapes = frame.unwrapped(shapes)
    is_outlined = area * (1000 / frame.scale) ** 2 >= _LEAST_OUTLINED * len(codes)
    is_picture = shapely.get_num_coordinates(shapes).sum() > MOST_VERTICES
    for code in np.unique(codes):
        color = colors[code]
        for path in _paths(shapes[codes == code]):
            add = partial(_add, axes, path, rasterized=is_picture, joinstyle="round")
            if is_outlined:
                edge = np.multiply(to_rgb(color), 0.6)
                add(facecolor=color, edgecolor=edge, linewidth=frame.layout.zoom * _OUTLINE_WIDTH)
            else:
                # Paper shows through where two fills share a dot. A line under all of them hides it, and
                # unlike one on top, takes no ground from a neighbour.
                add(
                    fill=False,
                    edgecolor=color,
                    linewidth=frame.layout.zoom * _SEAM_WIDTH,
                    zorder=0.9,
                    snap=False,
                )
                add(facecolor=color, linewidth=0, snap=False)


def draw_relief(axes: Axes, frame: MapFrame, scene: Scene, elevation: Layer) -> None:
    picture = _view(scene, _RELIEF_SIDE).relief(elevation)
    _draw_picture(axes, frame, scene, picture, Image.Resampling.BILINEAR)


def draw_footprint(axes: Axes, frame: MapFrame) -> None:
    """The edge of the mapped ground, which tells ground without polygons from ground that was not mapped."""
    for path in _paths(np.array([frame.footprint])):
        _add(axes, path, fill=False, edgecolor=FAINT_INK, linewidth=0.4 * frame.layout.zoom, zorder=3)


def draw_boundary(axes: Axes, frame: MapFrame, shapes: np.ndarray) -> None:
    """Draw the outlines of polygons, and lines as they are. `shapes` are in the map's CRS."""
    parts = shapely.get_parts(shapely.get_parts(frame.unwrapped(shapes)))
    lines = np.where(shapely.get_dimensions(parts) == 2, shapely.boundary(parts), parts)
    corners = np.reshape(frame.bounds, (2, 2))
    lines = shapely.clip_by_rect(lines, *corners.min(axis=0), *corners.max(axis=0))
    # Dashes would fill each other's gaps where two polygons share a border.
    lines = shapely.get_parts(shapely.line_merge(shapely.union_all(lines[shapely.length(lines) > 0])))
    if len(lines):
        width = frame.layout.zoom * 1.1
        _add(axes, _path(lines), fill=False, color="white", alpha=0.8, linewidth=2 * width, zorder=4)
        _add(axes, _path(lines), fill=False, zorder=4, **(BOUNDARY_STYLE | {"linewidth": width}))


def _view(scene: Scene, longest: int) -> MapView:
    view = MapView(scene.grid, scene.workspace, longest)
    scene.workspace.require(_PICTURE_BYTES * view.size[0] * view.size[1], "Drawing a map to print")
    return view


def _draw_picture(
    axes: Axes, frame: MapFrame, scene: Scene, picture: Image.Image, blend: Image.Resampling
) -> None:
    """Lay a picture of the scene's bounds on the map, cut to the scene's ground."""
    bounds = scene.grid.bounds
    if frame.is_moved:
        source, bounds = from_bounds(*bounds, *picture.size), frame.footprint.bounds
        # The four bytes of a colour move as one number.
        packed = np.asarray(picture).view(np.uint32)[..., 0]
        moved, _ = rasterio.warp.reproject(
            packed,
            np.zeros_like(packed),
            src_transform=source,
            src_crs=scene.grid.crs,
            dst_transform=from_bounds(*bounds, *picture.size),
            dst_crs=frame.crs,
        )
        picture = Image.fromarray(moved[..., np.newaxis].view(np.uint8))
    placed = axes.add_artist(PlacedPicture(picture, bounds, blend))
    placed.set_zorder(2)
    placed.set_clip_path(Path.make_compound_path(*_paths(np.array([frame.footprint]))), axes.transData)


def _add(axes: Axes, path: Path, **style: object) -> None:
    # Unlike add_patch, this does not walk along the path in Python to find its limits.
    axes.add_artist(PathPatch(path, **style))


def _paths(shapes: np.ndarray) -> Iterator[Path]:
    """Paths of many whole polygons each. Holes run against their shells, which leaves them unfilled."""
    polygons = shapely.get_parts(shapes)
    batches = np.cumsum(shapely.get_num_coordinates(polygons)) // _VERTICES_AT_ONCE
    for batch in np.split(polygons, np.flatnonzero(np.diff(batches)) + 1):
        yield _path(shapely.get_rings(shapely.orient_polygons(batch)))


def _path(lines: Sequence[shapely.Geometry] | np.ndarray) -> Path:
    points, owners = shapely.get_coordinates(lines, return_index=True)
    starts = np.diff(owners, prepend=-1) > 0
    return Path(points, np.where(starts, Path.MOVETO, Path.LINETO))
