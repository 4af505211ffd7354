"""Band files that have been renamed, moved or copied into another type since they were downloaded."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oboa.errors import OboaError
from oboa.inputs.raster_options import open_raster
from tests.inputs.downloads import JP2, sentinel2
from tests.scene.files import read_raster, write_raster

LANDSAT = "LC08_L2SP_190026_20200813_20200919_02_T1"


@pytest.mark.parametrize(
    "name",
    [
        "B04.tif",
        "b8a_20m.TIF",
        "farm_B11_clip.tif",
        "B04.jp2",
        "B04_10m.jp2",
        "S2B_33UXP_20240602_0_L2A/B04.tif",
        "S2B_33UXP_20240602_0_L2A_B04.tif",
    ],
)
def test_a_band_as_cloud_archives_name_it_needs_its_offset(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    file = write_raster(tmp_path / name, np.full((32, 32), 1300, "u2"), **(JP2 if "jp2" in name else {}))
    with pytest.raises(OboaError, match=r"`offset: -0\.1`"):
        open_raster("red", file)
    assert_allclose(read_raster(file, offset=-0.1), 0.03, atol=1e-6)


def test_a_renamed_band_goes_by_its_folder_or_by_the_metadata_given(tmp_path):
    safe = sentinel2(tmp_path)
    band = next(safe.rglob("*B04_10m.jp2"))
    inside, outside = (shutil.copy(band, folder / "red.jp2") for folder in (band.parent, tmp_path))
    assert np.nanmin(read_raster(inside)) == pytest.approx(0.03, abs=1e-6)
    assert np.nanmin(read_raster(outside, metadata=safe / "MTD_MSIL2A.xml")) == pytest.approx(0.03, abs=1e-6)
    with pytest.raises(OboaError, match="its `scale:` too"):
        open_raster("red", outside, offset=-0.1)


@pytest.mark.parametrize(("ending", "dtype"), [("B4", "u2"), ("SR_B4_clip", "f4")])
def test_landsat_numbers_under_a_shorter_name_or_as_floats(tmp_path, ending, dtype):
    file = write_raster(tmp_path / f"{LANDSAT}_{ending}.tif", np.full((4, 4), 10_000, dtype))
    assert_allclose(read_raster(file), 0.075, atol=1e-6)


def test_a_folder_that_is_no_whole_product_says_what_to_give(tmp_path):
    write_raster(tmp_path / f"{LANDSAT}_SR_B4.TIF", np.ones((4, 4), "u2"))
    with pytest.raises(OboaError, match="list the files as the path"):
        open_raster("image", tmp_path)
    with pytest.raises(OboaError, match=r"Give the whole product: .*\.SAFE$"):
        open_raster("image", next(sentinel2(tmp_path / "inner").rglob("R10m")))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("B4.tif", "u2"), ("LC80080592019335LGN00_B10.TIF", "u2"), ("modis_B04.tif", "i2"), ("B04.tif", "u1")],
)
def test_the_bands_of_other_missions_keep_their_numbers(tmp_path, name, dtype):
    assert_allclose(read_raster(write_raster(tmp_path / name, np.full((4, 4), 130, dtype))), 130)


def test_a_bare_temperature_band_is_kelvin_once_an_offset_vouches_for_it(tmp_path):
    heat = write_raster(tmp_path / "ST_B10.tif", np.full((4, 4), 44_000, "u2"))
    red = write_raster(tmp_path / "SR_B4.tif", np.full((4, 4), 10_000, "u2"))
    with pytest.raises(OboaError, match="`offset: 149`"):
        open_raster("heat", heat)
    assert_allclose(read_raster(heat, offset=149), 299.393, atol=1e-3)
    assert_allclose(read_raster([red, heat], offset=-0.2)[:, 0, 0], [0.075, 299.393], atol=1e-3)
    assert_allclose(read_raster(heat, scale=0.01, offset=0), 440)
