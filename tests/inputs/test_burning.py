import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.features import rasterize

from oboa.inputs.burning import burn_sites
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def ragged_disc(radius, seed):
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    radii = radius + np.random.default_rng(seed).uniform(0, 30, len(angles))
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]) + 770


@pytest.mark.parametrize("hole", [50, 450])
def test_a_polygon_of_many_vertices_covers_the_pixels_that_gdal_gives_it_whole(hole):
    # The middle block lies wholly in the larger hole.
    ring = shapely.Polygon(ragged_disc(700, 0), [ragged_disc(hole, 1)])
    shapes = np.array([ring, shapely.Point(3.2, 4.7)])
    grid = Grid((1540, 1540), Affine(1, 0, 0, 0, -1, 1540), None)
    expected = rasterize(zip(shapes, [1, 2], strict=True), grid.shape, transform=grid.transform)
    np.testing.assert_array_equal(burn_sites(shapes, np.arange(2), grid, Workspace())[:, :], expected)
