import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from oboa.errors import OboaError
from oboa.inputs.raster_options import open_raster
from oboa.runtime.blocks import blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.crosstab import NO_CODE, merge, tabulate, tabulate_blocks
from oboa.scene.grid import Grid
from oboa.scene.layer import raster_layer
from tests.support import write_raster


@st.composite
def coded(draw):
    """Codes of any dtype, near each other or far apart, with nodata at an end, among them or nowhere."""
    dtype = np.dtype(draw(st.sampled_from(["u1", "i1", "u2", "i2", "i4", "u4", "i8", "f4", "f8"])))
    limits = np.iinfo("i4" if dtype.kind == "f" else dtype)
    low, high = max(limits.min, -(2**23)), min(limits.max, 2**23)
    anywhere = st.integers(low, high) | st.sampled_from([low, high, 0, 1, 2, 3])
    pool = draw(st.lists(anywhere, min_size=1, max_size=5))
    values = np.random.default_rng(draw(st.integers(0, 99))).choice(pool, (6, 20)).astype(dtype)
    return values, draw(st.none() | st.sampled_from(pool))


@given(st.lists(coded(), min_size=1, max_size=3))
@pytest.mark.parametrize("streamed", [True, False])
def test_combinations_are_those_that_sorting_finds(streamed, inputs):
    workspace, grid = Workspace(), Grid.of_pixels((6, 20))
    layers = [
        open_raster("a", values, categorical=True, nodata=nodata).stream(grid, workspace)
        if streamed
        else raster_layer(values, nodata)
        for values, nodata in inputs
    ]
    codes = [
        np.where(values == nodata, NO_CODE, values.astype(np.int64)).ravel() for values, nodata in inputs
    ]
    expected, counts = np.unique(codes, axis=1, return_counts=True)
    tally = tabulate(layers, grid, workspace)
    assert tally.codes.tolist() == expected.tolist()
    assert tally.pixels.tolist() == counts.tolist()


@pytest.mark.parametrize("nodata", [None, 0, 255, 7])
def test_every_byte_value_at_once(nodata):
    values = np.arange(256, dtype=np.uint8).reshape(8, 32)
    workspace, grid = Workspace(), Grid.of_pixels(values.shape)
    stream = open_raster("a", values, categorical=True, nodata=nodata).stream(grid, workspace)
    tally = tabulate([stream, stream], grid, workspace)
    assert sorted(NO_CODE if code == nodata else code for code in range(256)) == tally.codes[1].tolist()
    assert set(tally.pixels) == {1}


def test_areas_in_degrees_are_true_and_the_same_for_any_workers():
    values = np.repeat([1, 2], 300)[:, None].repeat(1200, axis=1).astype(np.uint8)
    grid = Grid(values.shape, Affine(0.3, 0, -180, 0, -0.15, 90), CRS.from_epsg(4326))
    one, two = (tabulate([raster_layer(values)], grid, Workspace(workers)) for workers in (1, 2))
    assert one.areas.tolist() == two.areas.tolist()
    assert one.areas.sum() == pytest.approx(5.10066e14 / 2, rel=1e-3)
    assert one.areas[0] / one.areas.sum() == pytest.approx(1 - np.sin(np.pi / 4), abs=0.003)


def test_a_quantity_is_refused():
    with pytest.raises(OboaError, match=r"values such as 0\.5"):
        tabulate([raster_layer(np.array([[1, 0.5]]))], Grid.of_pixels((1, 2)), Workspace())


def test_a_wide_file_and_a_layer_are_counted_block_by_block(tmp_path):
    first, second = np.random.default_rng(0).integers(0, 4, (2, 520, 4700), np.uint8)
    path = write_raster(tmp_path / "a.tif", first, nodata=0, tiled=True)
    workspace, raster = Workspace(), open_raster("a", path, categorical=True)
    tallies = tabulate_blocks(
        [raster.stream(raster.grid, workspace), raster_layer(second)], raster.grid, workspace
    )
    assert list(tallies) == list(blocks(first.shape))
    for block, tally in tallies.items():
        counts = np.bincount((4 * first + second)[block.slices].ravel())
        assert merge([tally.valid()]).pixels.tolist() == counts[4:].tolist()
