"""Which pixels geometries cover, found a block at a time."""

import json
import math
import threading
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.enums import MergeAlg
from rasterio.features import rasterize

from oboa.inputs.placing import batches
from oboa.runtime.blocks import LABEL, Raster, Window, blocks
from oboa.runtime.memory.machine import collector_paused
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import BYTES_PER_SAMPLE
from oboa.scene.grid import Grid
from oboa.scene.layer import values_at

# rasterize silences one of its own warnings in a way that threads undo for each other.
_RASTERIZING = threading.Lock()
_MANY_VERTICES = 2000
# This margin is in pixels. It is no whole or half number, so the cut meets no pixel's corner or centre.
_CLIP_MARGIN = 1.3
# The background is sampled in squares of this side, each of which is one site.
_SQUARE = 32
MOST_BACKGROUND_PIXELS = 1_000_000


class _Block(NamedTuple):
    """A window, the geometries that reach it and their sites, with the grid that it lies on."""

    grid: Grid
    window: Window
    geometries: np.ndarray
    sites: np.ndarray


def burn_sites(geometries: np.ndarray, sites: np.ndarray, grid: Grid, workspace: Workspace) -> Raster:
    """A raster of each pixel's site plus one, or 0. Where features overlap, the last one wins."""
    raster = workspace.new_raster(grid.shape, LABEL)
    parts = _blocks_of(geometries, sites, grid)
    workspace.run(_store_block, parts, raster, label="Rasterising")
    return raster


def covered_pixels(
    geometries: np.ndarray, sites: np.ndarray, grid: Grid, workspace: Workspace
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sites, rows and columns of the pixels of every feature.

    A polygon that holds no pixel's centre gets the pixel under it, unless another feature has that.
    """
    height, width = grid.shape
    is_point = shapely.get_dimensions(geometries) == 0
    shapes, shape_sites = geometries[~is_point], sites[~is_point]
    pixels = min(shapely.area(shapes).sum() / abs(grid.transform.determinant), height * width)
    # The blocks' pixels are held twice while they are joined.
    workspace.require(2 * pixels * BYTES_PER_SAMPLE, f"Sampling {pixels:,.0f} pixels", "use smaller polygons")
    found = [_point_pixels(grid.in_pixels(geometries[is_point]), sites[is_point], grid)]
    found += workspace.map(
        _block_pixels, _blocks_of(shapes, shape_sites, grid), width, label="Reading samples"
    )

    missed = ~np.isin(shape_sites, np.concatenate([np.unique(part[0]) for part in found]))
    site, rows, cols = pixels_under(shapes[missed], shape_sites[missed], grid)
    place = rows * width + cols
    # Among parcels, a sliver would otherwise put its label on a neighbour's pixel, and so on its object.
    free = ~np.isin(place, np.concatenate([part[1] for part in found])) if len(place) else slice(None)
    found.append((site[free], place[free]))

    site, place = (np.concatenate(column) for column in zip(*found, strict=True))
    if grid.mask:
        inside = values_at(grid.mask.read, grid.shape, *np.divmod(place, width), bool)
        site, place = site[inside], place[inside]
    order = np.lexsort((place, site))
    order = order[(np.diff(site[order], prepend=-1) != 0) | (np.diff(place[order], prepend=-1) != 0)]
    return site[order], *np.divmod(place[order], width)


def pixels_under(
    geometries: np.ndarray, sites: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sites, rows and columns of one pixel under each geometry that reaches the grid and its extent."""
    points = [_inner_points(geometries[batch], grid) for batch in batches(geometries)]
    sites, places = _point_pixels(np.concatenate([geometries[:0], *points]), sites, grid)
    rows, cols = np.divmod(places, grid.shape[1])
    inside = values_at(grid.mask.read, grid.shape, rows, cols, bool) if grid.mask else slice(None)
    return sites[inside], rows[inside], cols[inside]


def background_pixels(burnt: Raster, grid: Grid, workspace: Workspace) -> tuple[np.ndarray, ...]:
    """Sites, rows and columns of pixels that `burn_sites` left empty. Each small square is one site.

    On a large image, only an even lattice of the squares is taken.
    """
    pixels = grid.mask.count if grid.mask else math.prod(grid.shape)
    step = math.ceil(math.sqrt(pixels / MOST_BACKGROUND_PIXELS)) or 1
    most = pixels / step**2
    workspace.require(most * BYTES_PER_SAMPLE, "Sampling the background", "give points for it instead")
    rows, cols = np.hstack(list(workspace.map(_empty_pixels, blocks(grid.shape), burnt, grid, step)))
    sites = np.unique_inverse(rows // _SQUARE * grid.shape[1] + cols // _SQUARE).inverse_indices
    order = np.lexsort((cols, rows, sites))
    return sites[order], rows[order], cols[order]


def _empty_pixels(window: Window, burnt: Raster, grid: Grid, step: int) -> np.ndarray:
    down, across = (axis // _SQUARE % step == 0 for axis in np.ogrid[window.slices])
    inside = grid.mask.read(window) if grid.mask else True
    rows, cols = np.nonzero((burnt[window.slices] == 0) & down & across & inside)
    return np.stack([rows + window.top, cols + window.left])


def _inner_points(shapes: np.ndarray, grid: Grid) -> np.ndarray:
    """A point on the part of each shape that lies on the grid, in pixel coordinates, or else None."""
    parts = shapely.intersection(shapely.make_valid(grid.in_pixels(shapes)), _box(Window(0, 0, *grid.shape)))
    parts[shapely.get_dimensions(parts) < shapely.get_dimensions(shapes)] = None
    return shapely.point_on_surface(parts)


def _blocks_of(geometries: np.ndarray, sites: np.ndarray, grid: Grid) -> list[_Block]:
    windows, tree = blocks(grid.shape), shapely.STRtree(geometries)
    boxes = shapely.transform(
        list(map(_box, windows)), lambda xy: np.column_stack(grid.to_map(xy[:, 1], xy[:, 0]))
    )
    hits = ((window, np.sort(tree.query(box))) for window, box in zip(windows, boxes, strict=True))
    return [_Block(grid, window, geometries[near], sites[near]) for window, near in hits if len(near)]


def _box(window: Window) -> shapely.Polygon:
    return shapely.box(window.left, window.top, window.right, window.bottom)


def _burn(block: _Block, values: np.ndarray, merge: MergeAlg = MergeAlg.replace) -> np.ndarray:
    burnt = np.zeros(block.window.shape, LABEL)
    for batch in batches(block.geometries):
        _burn_into(burnt, block.window, block.grid.in_pixels(block.geometries[batch]), values[batch], merge)
    return burnt


def _burn_into(
    burnt: np.ndarray, window: Window, geometries: np.ndarray, values: np.ndarray, merge: MergeAlg
) -> None:
    # A large polygon would otherwise be handed over whole for each block that it reaches.
    large = (shapely.get_num_coordinates(geometries) > _MANY_VERTICES) & (
        shapely.get_dimensions(geometries) == 2
    )
    geometries[large] = shapely.clip_by_rect(geometries[large], *_box(window).buffer(_CLIP_MARGIN).bounds)
    present = ~shapely.is_empty(geometries)
    # rasterio would turn each vertex into a tuple in Python, which is slower.
    shapes = map(json.loads, shapely.to_geojson(geometries[present]))
    with _RASTERIZING, collector_paused():
        rasterize(
            zip(shapes, values[present].tolist(), strict=True),
            out=burnt,
            transform=Affine.translation(window.left, window.top),
            merge_alg=merge,
        )


def _store_block(block: _Block, raster: Raster) -> None:
    raster[block.window.slices] = _burn(block, block.sites + 1)


def _point_pixels(points: np.ndarray, sites: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    xy, owners = shapely.get_coordinates(points, return_index=True)
    inside = grid.holds(xy[:, 1], xy[:, 0])
    cols, rows = xy[inside].astype(np.int64).T
    return sites[owners[inside]], rows * grid.shape[1] + cols


def _block_pixels(block: _Block, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The site and flat position of each covered pixel; where features overlap, once for each."""
    top, left = block.window[:2]
    burnt = _burn(block, block.sites + 1)
    rows, cols = np.nonzero(burnt)
    sites, places = burnt[rows, cols].astype(np.int64) - 1, (rows + top) * width + cols + left
    rows, cols = np.nonzero(_burn(block, np.ones_like(block.sites), MergeAlg.add) > 1)
    centres = shapely.STRtree(shapely.points(*block.grid.to_map(rows + top + 0.5, cols + left + 0.5)))
    holders, held = centres.query(block.geometries, predicate="contains")
    return np.r_[sites, block.sites[holders]], np.r_[places, (rows[held] + top) * width + cols[held] + left]
