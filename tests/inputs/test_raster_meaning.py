"""What a plain raster's values mean, by its metadata or by its user's word."""

import logging
import shutil

import geopandas
import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import oboa
from oboa.errors import OboaError
from oboa.inputs.acquisition import sun_angle
from oboa.inputs.datasets import locate, relative_to
from oboa.inputs.raster_options import open_raster
from oboa.runtime.blocks import Window
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from tests.scene.files import UTM, read_raster, write_raster

PIXELS = np.random.default_rng(0).integers(1, 200, (4, 40, 50), np.uint8)


def shifted(cols):
    return {"transform": UTM @ Affine.translation(cols, 0)}


def test_the_users_factors_replace_the_files(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([[0, 1300]], "u2"), nodata=0, scales=[2], offsets=[5])
    assert_allclose(read_raster(path, scale=1e-4, offset=-0.1), [[[np.nan, 0.03]]], atol=1e-7)
    assert_allclose(read_raster(path, offset=0), [[[np.nan, 2600]]])
    assert_allclose(read_raster(np.array([[10, 20]]), scale=0.5), [[[5, 10]]])
    assert open_raster("a", path, scale=3).key != open_raster("a", path).key


def test_a_legend_names_codes_and_joins_those_of_one_name(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", np.array([[41, 22, 21, 90]], "u1"), tags={"CLASS_NAMES": '{"90": "Bog"}'}
    )
    legend = {"41": "deciduous", 21: "other", 22: "other", "bog": "wet"}
    assert open_raster("cover", path, legend=legend).categories == {21: "other", 41: "deciduous", 90: "wet"}
    assert_array_equal(read_raster(path, legend=legend), [[[41, 21, 21, 90]]])
    with pytest.raises(OboaError, match=r"'bogs' in the legend.*Did you mean 'Bog'"):
        open_raster("cover", path, legend={"bogs": "wet"})


def test_class_names_in_an_attribute_table_of_arcgis(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([[11, 41]], "u1"))
    table = geopandas.GeoDataFrame({"VALUE": [11, 41], "COUNT": [1, 1]})
    pyogrio.write_dataframe(table, tmp_path / "a.tif.vat.dbf", driver="ESRI Shapefile")
    assert open_raster("cover", path).categories is None
    pyogrio.write_dataframe(
        table.assign(COVER=["water", "forêt"]), tmp_path / "a.tif.vat.dbf", driver="ESRI Shapefile"
    )
    raster = open_raster("cover", path)
    assert raster.categories == {11: "water", 41: "forêt"}
    assert raster.paths[-1].name == "a.tif.vat.dbf"
    assert open_raster("cover", path, categorical=False).categories is None


def test_a_band_marked_as_alpha_is_judged_by_its_values(tmp_path):
    values = PIXELS.copy()
    values[3, :10] = 0
    assert_array_equal(read_raster(write_raster(tmp_path / "nir.tif", values)), values)
    values[3, 10:], values[3, 10:14] = 255, [[50], [100], [150], [200]]
    feathered = read_raster(write_raster(tmp_path / "feathered.tif", values))
    assert_array_equal(feathered, np.where(values[3] > 0, values[:3], np.nan))
    Image.fromarray(np.moveaxis(PIXELS, 0, -1)).save(tmp_path / "glass.png")
    assert open_raster("image", tmp_path / "glass.png").bands == ("red", "green", "blue")


def test_a_mask_for_each_band(tmp_path):
    path = write_raster(tmp_path / "a.tif", PIXELS[:2])
    shown = PIXELS[2:] > 100
    flags = {"INTERNAL_MASK_FLAGS_1": 0, "INTERNAL_MASK_FLAGS_2": 0}
    write_raster(tmp_path / "a.tif.msk", shown.astype("u1") * 255, driver="GTiff", tags=flags)
    assert_array_equal(read_raster(path), np.where(shown, PIXELS[:2], np.nan))


def test_bad_bands_of_an_envi_header_stay_out_of_the_stack(tmp_path):
    path = write_raster(tmp_path / "cube.dat", PIXELS.astype("i2"), driver="ENVI")
    (tmp_path / "cube.dat.aux.xml").unlink(missing_ok=True)
    with (tmp_path / "cube.hdr").open("a", encoding="utf-8") as header:
        header.write("bbl = {1.0, 0.0,\n 1.0, 1.0}\n")
    assert_array_equal(read_raster(path), PIXELS[[0, 2, 3]])
    assert len(open_raster("image", path).aside) == 1


def test_an_empty_band_is_named(tmp_path, caplog):
    values = PIXELS.astype("f4")
    values[2] = np.nan
    with caplog.at_level(logging.INFO, "oboa"):
        read_raster(write_raster(tmp_path / "a.tif", values))
    assert caplog.messages == ["The input 'image' has no value in b3."]


def test_a_band_that_the_user_names_like_a_quality_band_is_codes(tmp_path):
    files = [write_raster(tmp_path / f"{number}.tif", band) for number, band in enumerate(PIXELS[:2])]
    assert open_raster("image", dict(zip(["red", "scl"], files, strict=True))).aside == ("scl",)
    assert open_raster("image", files, bands=["qa", "red"], raw=True).aside == ()


def test_a_quality_band_inside_a_stack_is_codes(tmp_path):
    values = np.array([PIXELS[0], np.where(PIXELS[1] > 100, 4, 9), PIXELS[2]], "u2")
    raster = open_raster("image", write_raster(tmp_path / "a.tif", values, descriptions=["B4", "SCL", "B8"]))
    assert (raster.bands, raster.aside) == (("B4", "B8"), ("SCL",))
    finer = Grid((50, 50), UTM @ Affine.scale(0.7), raster.grid.crs)
    assert set(raster.layer("SCL", finer, Workspace()).read().flat) == {4, 9}


@pytest.mark.parametrize(
    ("unit", "metres"), [("cm", 0.01), ("Millimeters", 0.001), ("dm", 0.1), ("km", 1000)]
)
def test_heights_in_other_metric_units(tmp_path, unit, metres):
    raster = open_raster("dem", write_raster(tmp_path / "a.tif", PIXELS[0], units=[unit]))
    assert raster.layer("dem", raster.grid, Workspace()).metres_per_unit == metres


@pytest.mark.parametrize("bands", [slice(0, 1), slice(0, 3)])
@pytest.mark.parametrize("start", [20, 30])
def test_tiles_that_overlap_or_touch_make_a_mosaic(tmp_path, bands, start):
    west = write_raster(tmp_path / "west.tif", PIXELS[bands, :, :30])
    east = write_raster(tmp_path / "east.tif", PIXELS[bands, :, start:], **shifted(start))
    assert_array_equal(read_raster([east, west]), PIXELS[bands])


def test_files_that_could_be_tiles_or_dates_need_the_users_word(tmp_path):
    files = [write_raster(tmp_path / f"{n}.tif", PIXELS[:2, :, n : 45 + n], **shifted(n)) for n in (0, 5)]
    with pytest.raises(OboaError, match=r"share 89%.*`mosaic: true`.*`bands:`"):
        open_raster("image", files)
    assert_array_equal(read_raster(files, mosaic=True), PIXELS[:2])
    assert len(open_raster("image", files, bands=list("abcd")).bands) == 4


@given(st.integers(2, 6), st.integers(0, 5), st.integers(0, 5), st.sampled_from([0, 0.3]))
def test_coarse_pixels_are_refined_as_gdal_would(factor, top, left, gaps):
    random = np.random.default_rng(factor)
    coarse = np.where(random.random((7, 9)) < gaps, np.nan, random.random((7, 9))).astype("f4")
    grid = Grid(coarse.shape, UTM, rasterio.CRS.from_epsg(32618))
    fine = Grid((7 * factor, 9 * factor), UTM @ Affine.scale(1 / factor), grid.crs)
    expected = np.full(fine.shape, np.nan, "f4")
    places = {"src_transform": UTM, "dst_transform": fine.transform, "src_crs": grid.crs, "dst_crs": grid.crs}
    rasterio.warp.reproject(
        coarse, expected, **places, src_nodata=np.nan, resampling=rasterio.warp.Resampling.bilinear
    )
    window = Window(top, left, fine.shape[0] - left, fine.shape[1] - top)
    assert_allclose(read_raster(coarse, fine.part(window), like=grid)[0], expected[window.slices], atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "GTIFF_DIR:1:a.tif",
        "vrt://a.tif?bands=1",
        "/vsizip/{all.zip}/a.tif",
        "/vsitar/all.tar/a.tif",
        "zip://all.zip!/a.tif",
        "vrt:///vsizip/all.zip/a.tif?bands=1",
        "DERIVED_SUBDATASET:REAL:a.tif",
        'ZARR:"a.zarr":/a',
        'HDF5:"a.nc"://Band1',
        "file://a.tif",
    ],
)
def test_any_name_that_rasterio_opens(tmp_path, name):
    (tmp_path / "in").mkdir()
    values = np.full((8, 8), 7, "u1")
    path = shutil.copy(write_raster(tmp_path / "in/a.tif", values), tmp_path)
    for form in ("zip", "tar"):
        shutil.make_archive(tmp_path / "all", form, tmp_path / "in")
    rasterio.shutil.copy(path, tmp_path / "a.zarr", driver="Zarr")
    rasterio.shutil.copy(path, tmp_path / "a.nc", driver="netCDF", format="NC4")
    located = locate(name, tmp_path)
    assert_array_equal(read_raster(located), [values])
    assert open_raster("image", located).paths
    assert locate(relative_to(located, tmp_path), tmp_path) == located


def test_the_suns_angles_from_inside_a_tar(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a_MTL.txt").write_text("SUN_AZIMUTH = 120.5\nSUN_ELEVATION = 40\n", encoding="utf-8")
    archive = shutil.make_archive(tmp_path / "all", "tar", tmp_path / "in")
    raster = open_raster("image", PIXELS, metadata=f"/vsitar/{archive}/a_MTL.txt")
    assert sun_angle(raster.tags, "sun_azimuth") == 120.5


def test_hdf4_is_refused_with_the_way_to_convert_it(tmp_path):
    with rasterio.Env() as environment:
        if "HDF4" in environment.drivers():
            pytest.skip("this GDAL reads HDF4")
    (tmp_path / "MOD13Q1.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(2000))
    for name in ("MOD13Q1.hdf", 'HDF4_EOS:EOS_GRID:"MOD13Q1.hdf":grid:NDVI'):
        with pytest.raises(OboaError, match=r"is HDF4.*gdal_translate"):
            open_raster("image", locate(name, tmp_path))


def test_a_unit_in_a_bands_tags_counts_and_unlike_units_do_not_mix(tmp_path):
    rise = np.tile(np.arange(8, dtype="f4") * 1000, (8, 1))
    file = write_raster(tmp_path / "dem.tif", rise)
    with rasterio.open(file, "r+") as dataset:
        dataset.update_tags(1, UNITS="cm")
        slope = np.degrees(np.arctan(10 / dataset.res[0]))
    project = oboa.Project({"dem": file, "ground": {"path": file, "unit": "m"}})
    project.segment("all", method="chessboard", size=8)
    assert project.levels["all"]["median(slope(dem))"] == pytest.approx([slope])
    with pytest.raises(OboaError, match="different units"):
        project.levels["all"]["mean(dem - ground)"]


@pytest.mark.parametrize(
    ("unit", "metres"),
    [("US_survey_feet", 1200 / 3937), ("feet (US)", 1200 / 3937), ("m a.s.l", 1), ("[cm]", 0.01)],
)
def test_units_as_people_spell_them(tmp_path, unit, metres):
    raster = open_raster("dem", write_raster(tmp_path / "a.tif", PIXELS[0], units=[unit]))
    assert raster.layer("dem", raster.grid, Workspace()).metres_per_unit == metres


def test_heights_in_an_unknown_unit_have_no_slope_until_the_user_says_which(tmp_path):
    file = write_raster(tmp_path / "dem.tif", np.tile(np.arange(8, dtype="f4"), (8, 1)), units=["fathom"])
    project = oboa.Project({"dem": file, "told": {"path": file, "unit": "yd"}})
    project.segment("all", method="chessboard", size=8)
    level, pixel = project.levels["all"], project.scene.grid.transform.a
    for heights in ("dem", "dem - 3", "dem + told"):
        with pytest.raises(OboaError, match=r"is in 'fathom'.*`unit:`"):
            level[f"mean(slope({heights}))"]
    assert level["median(slope(told))"] == pytest.approx(np.degrees(np.arctan(0.9144 / pixel)), abs=0.01)
    assert level["median(slope(dem * 1.8))"] == pytest.approx(np.degrees(np.arctan(1.8 / pixel)), abs=0.01)
    assert level["mean(aspect(dem))"] == pytest.approx(270, abs=3)
