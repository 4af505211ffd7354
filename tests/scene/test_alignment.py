import logging

import numpy as np
import pyproj
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS

from oboa.errors import OboaError
from oboa.inputs.raster_options import open_raster
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from tests.scene.files import UTM, read_raster, write_raster

CRS_UTM = CRS.from_epsg(32618)


def scene(shape, transform=UTM):
    return Grid(shape, transform, CRS_UTM)


def centres(grid):
    return grid.to_map(*np.indices(grid.shape) + 0.5)


@given(st.integers(-7, 5), st.integers(-8, 6), st.sampled_from(["u1", "i1", "u2", "i4", "f4"]), st.booleans())
def test_a_whole_pixel_offset_copies_values_exactly(down, across, dtype, has_nodata):
    values = np.arange(72).reshape(8, 9).astype(dtype)
    like = scene((8, 9), UTM @ Affine.translation(across, down))
    expected = np.full((30, 30), np.nan)
    expected[10 + down : 18 + down, 10 + across : 19 + across] = np.where(
        has_nodata & (values == 5), np.nan, values
    )
    found = read_raster(values, scene((6, 7)), like=like, nodata=5 if has_nodata else None)
    assert_array_equal(found[0], expected[10:16, 10:17])


def test_coarsening_averages_the_valid_pixels_of_each_band():
    values = np.random.default_rng(0).random((2, 30, 36)).astype("f4")
    values[0, ::4, ::5] = np.nan
    found = read_raster(values, scene((10, 12)), like=scene((30, 36), UTM @ Affine.scale(1 / 3)))
    assert_allclose(found, np.nanmean(values.reshape(2, 10, 3, 12, 3), axis=(2, 4)), rtol=1e-5)


def test_refining_is_bilinear_and_nodata_does_not_leak():
    like = scene((1, 4), UTM @ Affine.scale(2))
    for fill in (0, 9999):
        found = read_raster(
            np.array([[10, 30, fill, 50]] * 2), scene((2, 8)), like=scene((2, 4), like.transform), nodata=fill
        )
        assert_array_equal(found[0, 1], [10, 15, 25, 30, np.nan, np.nan, 50, 50])


@pytest.mark.parametrize(
    "codes", [np.array([[0, 5], [900, 16_777_217]], "u4"), np.array([[0, 5], [9, 255]], "u1")]
)
def test_codes_stay_exact_and_are_never_blended(codes):
    found = read_raster(codes, scene((4, 5)), like=scene((2, 2), UTM @ Affine.scale(2)), categorical=True)[0]
    assert_array_equal(found[:, :4], codes.repeat(2, 0).repeat(2, 1))
    assert np.isnan(found[:, 4]).all()


@pytest.mark.parametrize("west", [-75.1, 284.9])
def test_another_crs_lands_in_place_across_blocks(tmp_path, west):
    source = Grid((500, 700), Affine(0.0005, 0, west, 0, -0.0005, 40.6), CRS.from_epsg(4326))
    path = write_raster(tmp_path / "a.tif", centres(source), crs=source.crs, transform=source.transform)
    target = scene((530, 540))
    longitude, latitude = pyproj.Transformer.from_crs(32618, 4326, always_xy=True).transform(*centres(target))
    found = read_raster(path, target)
    assert_allclose(found, [longitude + west + 75.1, latitude], rtol=0, atol=0.0005 / 8)


@pytest.mark.parametrize("crs", [None, CRS_UTM])
def test_unit_pixels_at_the_origin_are_resampled_the_right_way_up(crs):
    values = np.arange(16.0).reshape(4, 4)
    fine, coarse = Grid((4, 4), Affine.scale(1, -1), crs), Grid((2, 2), Affine.scale(2, -2), crs)
    assert_allclose(read_raster(values, coarse, like=fine)[0], [[2.5, 4.5], [10.5, 12.5]])
    assert_array_equal(
        read_raster(values[:2, :2], fine, like=coarse, categorical=True)[0, ::2, ::2], values[:2, :2]
    )


def test_a_south_up_input_is_turned_over():
    values = np.arange(12.0).reshape(3, 4)
    like = scene((3, 4), UTM @ Affine.translation(0, 3) @ Affine.scale(1, -1))
    assert_allclose(read_raster(values, scene((3, 4)), like=like)[0], values[::-1], atol=1e-6)


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 768, "blockysize": 768}])
@pytest.mark.parametrize("shift", [Affine.translation(3, -2), Affine.rotation(2) @ Affine.scale(1.1)])
def test_workers_and_memory_change_nothing(tmp_path, layout, shift):
    values = np.random.default_rng(0).integers(0, 50, (2, 600, 1100), np.uint16)
    path, grid = write_raster(tmp_path / "a.tif", values, nodata=0, **layout), scene((600, 1100), UTM @ shift)
    assert_array_equal(read_raster(path, grid, Workspace(1)), read_raster(path, grid, Workspace(2, "2MB")))


def test_band_files_share_the_finest_grid_and_only_those_in_use_are_decoded(tmp_path):
    files = {
        "swir": write_raster(
            tmp_path / "swir.tif", np.full((2, 2), 7, "u2"), transform=UTM @ Affine.scale(2)
        ),
        "red": write_raster(tmp_path / "red.tif", np.ones((4, 4), "u2")),
    }
    raster, workspace = open_raster("image", files), Workspace()
    assert (raster.bands, raster.grid) == (("swir", "red"), scene((4, 4)))
    files["red"].unlink()
    assert_array_equal(raster.layer("swir", raster.grid, workspace).read(), np.full((4, 4), 7))
    files["swir"].unlink()
    assert_array_equal(raster.layer("swir", raster.grid, workspace).read(), np.full((4, 4), 7))


def test_a_partial_cover_is_noted_once(caplog):
    half = [np.ones((4, 5))] * 2
    with caplog.at_level(logging.INFO, "oboa"):
        read_raster(half, scene((4, 5)), like=scene((4, 5)))
        read_raster(np.array([[1, np.nan]]))
        read_raster(np.ones((1, 199)), scene((1, 200)), like=scene((1, 199)))
        assert not caplog.messages
        read_raster(half, scene((4, 10)), like=scene((4, 5)))
    assert len(caplog.messages) == 1
    assert "'image' covers 50.0% of the scene" in caplog.text


def test_a_small_input_inside_a_large_scene_overlaps_it():
    tiny = Grid((2, 2), Affine(1e-5, 0, -74.5, 0, -1e-5, 40.2), CRS.from_epsg(4326))
    open_raster("plot", np.ones((2, 2)), like=tiny).require_overlap(scene((9000, 9000)))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (scene((4, 5), UTM @ Affine.translation(5, 0)), "x 500150 to 500300.*x 500000 to 500150.*EPSG:32618"),
        (Grid((4, 5), UTM, CRS.from_epsg(32733)), "does not overlap.*EPSG:32733.*EPSG:32618"),
        (Grid((4, 5), UTM, None), "'dem' has no CRS, but the scene has one"),
        (Grid((4, 5), UTM, CRS.from_wkt('LOCAL_CS["site",UNIT["metre",1]]')), "no way to convert.*site"),
    ],
)
def test_inputs_that_cannot_be_placed_are_refused(grid, message):
    with pytest.raises(OboaError, match=message):
        open_raster("dem", np.ones((4, 5)), like=grid).require_overlap(scene((4, 5)))


def test_directions_are_not_blended_through_south():
    like = scene((1, 2), UTM @ Affine.scale(2))
    assert_array_equal(
        read_raster(np.array([[359, 1]]), scene((1, 4)), like=like, angular=True), [[[359, 359, 1, 1]]]
    )


def test_a_scene_on_the_antimeridian_is_covered_by_a_world_map():
    world = Grid((4, 36_000), Affine(0.01, 0, -180, 0, -1, 47), CRS.from_epsg(4326))
    target = Grid((9, 500), Affine(2000, 0, 300_000, 0, -2000, 5_000_000), CRS.from_epsg(32660))
    assert_allclose(read_raster(np.ones(world.shape), target, like=world), 1)


def test_a_file_without_a_crs_is_placed_by_the_one_it_is_given(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.full((8, 8), 7, "u1"), crs=None)
    grid = scene((3, 3), UTM @ Affine.scale(1.3))
    with pytest.raises(OboaError, match="with `crs:`"):
        open_raster("image", path).require_overlap(grid)
    assert_allclose(open_raster("image", path, crs="EPSG:32618").layer("image", grid, Workspace()).read(), 7)
    with pytest.raises(OboaError, match="world file"):
        open_raster("image", np.ones((2, 2)), crs="EPSG:32618")
