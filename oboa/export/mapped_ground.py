"""The ground on which a level was mapped, which a choice of its objects does not show."""

import math

import numpy as np

from oboa.errors import OboaError
from oboa.inputs.covered_ground import Ground
from oboa.objects.objects import Objects
from oboa.objects.reshape.connected import constant_areas
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, pixelwise


def mapped_ground(objects: Objects, chosen: np.ndarray | None) -> Ground | None:
    """The scene's ground, less the gaps in the level where the image has no value.

    Objects that are not `chosen` by class alone may be those of one district, so their ground is not exact.
    """
    scene, codes = objects.scene, objects.class_codes
    is_exact = chosen is None or not np.isin(codes[~chosen], codes[chosen]).any()
    if not has_gaps(objects):
        return Ground(scene.grid.footprint, scene.grid.crs, is_exact)
    try:
        band = scene.first_band()
    except OboaError:  # A saved project may have lost its image.
        return None
    ground = ground_with_values([objects.partition.as_layer(), band], scene.grid, scene.workspace)
    return ground._replace(is_exact=is_exact)


def has_gaps(objects: Objects) -> bool:
    grid = objects.scene.grid
    return objects.partition.extent.pixels.sum() < (grid.mask.count if grid.mask else math.prod(grid.shape))


def ground_with_values(layers: list[Layer], grid: Grid, workspace: Workspace) -> Ground:
    """The pixels at which any of the layers has a value."""
    import shapely

    from oboa.objects.outlines.polygons import outline_batches

    areas = constant_areas([pixelwise(_one_where_any, *layers)], workspace)
    batches = outline_batches(areas.labels, areas.count, grid, workspace)
    return Ground(shapely.MultiPolygon([part for batch in batches for part in batch.to_shapely()]), grid.crs)


def _one_where_any(*blocks: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(np.fmax.reduce(blocks)), np.float32(np.nan), np.float32(1))
