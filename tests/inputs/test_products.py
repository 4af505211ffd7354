"""Sentinel-2 and Landsat products, and their band files. All but those in `scenes` are synthetic."""

import logging
import math
import os
import pickle
import re
import shutil
from datetime import date

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from oboa.errors import OboaError
from oboa.inputs.acquisition import sun_angle
from oboa.inputs.products.sensors import STACK
from oboa.inputs.raster_options import open_raster
from oboa.runtime.workspace import Workspace
from tests.inputs.downloads import CLOUD, FOREST, JP2, landsat, placed, quarters, sentinel2
from tests.scene.files import read_raster, write_raster


def band(raster, name):
    return raster.layer(name, raster.grid, Workspace()).read()


def assert_clear_forest(source, roles=tuple(FOREST), **options):
    """The upper half is nodata, and the lower half has the forest's reflectance, right up to the cloud."""
    raster = open_raster("image", source, **options)
    assert raster.bands == tuple(roles)
    for role in roles:
        upper, lower = np.vsplit(band(raster, role), 2)
        assert np.isnan(upper).all()
        assert_allclose(lower, FOREST.get(role, 0.2), atol=1.1e-4)
    return raster


def packed(folder, form):
    """Sentinel-2's archives hold the product's folder, and Landsat's only its files."""
    if form == "zip":
        return shutil.make_archive(folder, form, folder.parent, folder.name)
    return shutil.make_archive(folder, form, folder)


@pytest.mark.parametrize("level", ["1C", "2A"])
@pytest.mark.parametrize("baseline", ["02.14", "05.10"])
def test_sentinel2_of_either_level_and_any_baseline(tmp_path, level, baseline):
    raster = assert_clear_forest(sentinel2(tmp_path, level, baseline))
    assert set(raster.aside) == {"coastal", "scl" if level == "2A" else "qa"}
    assert raster.headers[0].date == date(2024, 6, 2)
    assert (sun_angle(raster.tags, "sun_elevation"), sun_angle(raster.tags, "sun_azimuth")) == (60, 150)


def test_sentinel2_in_every_wrapping(tmp_path):
    safe = sentinel2(tmp_path / "unpacked")
    archive = shutil.move(packed(safe, "zip"), tmp_path / "renamed.ZIP")
    (safe / "manifest.safe").touch()
    for source in (archive, safe.parent, safe / "MTD_MSIL2A.xml", safe / "manifest.safe", f"{safe}/"):
        assert_clear_forest(source)
    assert_clear_forest(f"/vsizip/{archive}/{safe.name}/MTD_MSIL2A.xml")


def test_each_scene_class_is_masked_or_kept(tmp_path):
    def paint(name, side):
        return (
            np.tile(np.arange(side, dtype="u1") % 12, (side, 1))
            if name == "SCL"
            else np.full((side, side), 0.3)
        )

    safe = sentinel2(tmp_path, paint=paint)
    masked, kept = (np.isnan(read_raster(safe, clouds=choice)[0, 0, :24:2]) for choice in ("mask", "keep"))
    assert np.flatnonzero(masked).tolist() == [0, 1, 3, 8, 9, 10]
    assert np.flatnonzero(kept).tolist() == [0]
    assert_array_equal(band(open_raster("image", safe), "scl")[0, 2:24], np.repeat(np.arange(1, 12), 2))


def test_a_saturated_pixel_is_nodata(tmp_path):
    safe = sentinel2(tmp_path, "1C", paint=lambda _, side: np.full((side, side), 6.4535))
    assert np.isnan(read_raster(safe)).all()


@pytest.mark.parametrize(
    ("mission", "level", "numbers", "roles"),
    [
        ("LC09", 2, (2, 3, 4, 5, 6, 7), tuple(FOREST)),
        ("LC08", 1, (2, 3, 4, 5, 6, 7), tuple(FOREST)),
        ("LE07", 2, (1, 2, 3, 4, 5, 7), tuple(FOREST)),
        ("LT05", 1, (1, 2, 3, 4, 5, 7), tuple(FOREST)),
        ("LM05", 1, (1, 2, 3, 4), ("green", "red", "rededge", "nir")),
        ("LM02", 1, (4, 5, 6, 7), ("green", "red", "rededge", "nir")),
    ],
)
def test_landsat_of_every_sensor_and_level(tmp_path, mission, level, numbers, roles):
    raster = assert_clear_forest(landsat(tmp_path, mission, level, numbers, roles), roles)
    assert (raster.headers[0].date, sun_angle(raster.tags, "sun_azimuth")) == (date(2020, 8, 13), 140)


@pytest.mark.parametrize("form", ["txt", "xml", "json"])
def test_landsat_in_every_wrapping(tmp_path, form):
    product = landsat(tmp_path, form=form)
    for source in (product, next(product.glob("*MTL*")), packed(product, "tar"), packed(product, "gztar")):
        assert_clear_forest(source)
    assert len(list(tmp_path.iterdir())) == 3


def test_each_landsat_quality_bit_is_masked_or_kept(tmp_path):
    product = landsat(tmp_path)
    bits = np.tile(1 << np.arange(16, dtype="u2"), (16, 1))
    with rasterio.open(next(product.glob("*QA_PIXEL.TIF")), "r+") as file:
        file.write(bits, 1)
    assert np.flatnonzero(np.isnan(read_raster(product)[0, -1])).tolist() == [0, 1, 2, 3, 4]
    assert np.flatnonzero(np.isnan(read_raster(product, clouds="keep")[0, -1])).tolist() == [0]
    assert_array_equal(band(open_raster("image", product), "qa")[:, 1:], bits[:, 1:])


def test_level_1_thermal_is_brightness_temperature(tmp_path):
    kelvin = band(open_raster("image", landsat(tmp_path, level=1)), "thermal")
    assert kelvin[-1, 0] == pytest.approx(1321.0789 / math.log(774.8853 / 10.126 + 1), abs=1e-3)
    assert np.isnan(kelvin[:8]).all()


def test_a_run_says_once_what_was_applied_and_masked(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "oboa"):
        read_raster(sentinel2(tmp_path))
    (note,) = caplog.messages
    assert "of 2024-06-02, surface reflectance = stored number x 0.0001 - 0.1" in note
    assert "25.0% as cloud or shadow, and 25.0% as fill" in note


def test_bands_chooses_the_stack_and_its_grid(tmp_path):
    safe = sentinel2(tmp_path)
    assert assert_clear_forest(safe, ["swir2", "swir1"], bands=["swir2", "swir1"]).grid.shape == (24, 24)
    with pytest.raises(OboaError, match=r"no band 'swir'. Did you mean"):
        open_raster("image", safe, bands=["swir"])


def test_clouds_do_not_bleed_into_a_product_on_another_grid(tmp_path):
    other = open_raster("other", write_raster(tmp_path / "a.tif", np.ones((60, 60)), **placed(7, east=3)))
    nir = read_raster(landsat(tmp_path), other.grid)[3]
    assert np.nanmax(nir) == pytest.approx(FOREST["nir"], abs=5e-5)


def test_a_partial_download(tmp_path):
    product = landsat(tmp_path)
    next(product.glob("*B7.TIF")).unlink()
    assert_clear_forest(product, list(FOREST)[:5])
    next(product.glob("*QA_PIXEL.TIF")).unlink()
    with pytest.raises(OboaError, match=r"lacks .*QA_PIXEL.TIF.*`clouds: keep`"):
        open_raster("image", product)
    assert_allclose(read_raster(product, clouds="keep")[0, 4:8], CLOUD, atol=5e-5)


def test_broken_products_name_the_cause(tmp_path):
    safe, product = sentinel2(tmp_path), landsat(tmp_path)
    archive = packed(safe, "zip")
    os.truncate(archive, 2000)
    (safe / "MTD_MSIL2A.xml").write_text("<a><b>", encoding="utf-8")
    mtl = next(product.glob("*MTL.txt"))
    mtl.write_text(mtl.read_text(encoding="utf-8").replace("SUN_EL", "EL"), encoding="utf-8")
    (empty := tmp_path / "S2A_MSIL2A_empty.SAFE").mkdir()
    causes = {
        archive: "is whole",
        safe: "as Sentinel-2 metadata",
        product: "no 'SUN_ELEVATION'",
        empty: "holds no",
    }
    for source, cause in causes.items():
        with pytest.raises(OboaError, match=cause):
            open_raster("image", source)


def test_band_files_get_their_products_factors_fill_and_codes(tmp_path):
    safe, product = sentinel2(tmp_path), landsat(tmp_path)
    red, scl = (next(safe.rglob(f"*_{name}_*.jp2")) for name in ("B04", "SCL"))
    zipped = f"/vsizip/{packed(safe, 'zip')}/{red.relative_to(tmp_path)}"
    for file in (red, zipped, next(product.glob("*SR_B4.TIF"))):
        values = read_raster(file)[0]
        assert_allclose(values[:: len(values) // 4, 0], [np.nan, CLOUD, 0.03, 0.03], atol=5e-5)
    raster = open_raster("image", {"scl": scl, "red": red})
    assert (raster.bands, raster.aside, raster.categories) == (("red",), ("scl",), None)
    assert set(band(raster, "scl")[12:].flat) == {4, 9}
    assert open_raster("image", [red, scl]).aside == ("SCL",)


def test_a_band_file_without_its_metadata_needs_an_offset(tmp_path):
    safe = sentinel2(tmp_path / "product")
    loose = shutil.copy(next(safe.rglob("*_B04_10m.jp2")), tmp_path)
    with pytest.raises(OboaError, match=r"`offset: -0.1`"):
        open_raster("image", loose)
    with pytest.raises(OboaError, match=r"Write `offset: -0.1`"):
        open_raster("image", loose, offset=-1000)
    for options in ({"offset": -0.1}, {"metadata": safe / "MTD_MSIL2A.xml"}):
        assert_allclose(read_raster(loose, **options)[0, [0, -1], 0], [np.nan, 0.03], atol=1e-6)
    assert_array_equal(read_raster(loose, raw=True)[0, [0, -1], 0], [0, 1300])
    renamed = write_raster(tmp_path / "SR_B4.tif", np.ones((4, 4), "u2"))
    with pytest.raises(OboaError, match=r"`offset: -0.2`"):
        open_raster("image", renamed)


def test_metadata_of_another_product_are_not_borrowed(tmp_path):
    shutil.copy(sentinel2(tmp_path / "other", day="20240101") / "MTD_MSIL2A.xml", tmp_path)
    loose = write_raster(tmp_path / "T33UXP_20240602T095029_B04_10m.jp2", quarters(8, 0, 1, 1), **JP2)
    with pytest.raises(OboaError, match="offset is unknown"):
        open_raster("image", loose)


def test_a_converted_band_file_is_not_scaled_twice(tmp_path):
    name = "LC08_L2SP_190026_20200813_20200919_02_T1_SR_B4_{}.tif"
    floats = write_raster(tmp_path / name.format("a"), np.full((4, 4), 0.25, "f4"))
    tagged = write_raster(tmp_path / name.format("b"), np.full((4, 4), 250, "u2"), scales=[1e-3])
    assert_allclose([read_raster(floats), read_raster(tagged)], 0.25)


@pytest.mark.parametrize(
    ("name", "is_codes"),
    [("scl.tif", True), ("T33UXP_20240602T095029_SCL_20m_clip.tif", True), ("ndvi_scl_masked.tif", False)],
)
def test_only_the_name_of_a_quality_file_makes_it_codes(tmp_path, name, is_codes):
    raster = open_raster("layer", write_raster(tmp_path / name, np.ones((4, 4), "i2")))
    assert (raster.categories is not None) == is_codes


def stacked(path, *bands, extra=""):
    """A VRT on the grid of the synthetic Landsat product, with a list of files for each band."""
    entries = (
        "".join(
            f"<ComplexSource><SourceFilename>{file}</SourceFilename>{extra}</ComplexSource>" for file in files
        )
        for files in bands
    )
    inner = "".join(f'<VRTRasterBand dataType="UInt16">{entry}</VRTRasterBand>' for entry in entries)
    path.write_text(f'<VRTDataset rasterXSize="16" rasterYSize="16">{inner}</VRTDataset>', encoding="utf-8")
    return path


def test_a_vrt_of_band_files_means_what_they_do(tmp_path):
    product = landsat(tmp_path)
    files = [list(product.glob(f"*_{band}.TIF")) for band in ("SR_B4", "QA_PIXEL", "SR_B5")]
    values = read_raster(stacked(tmp_path / "a.vrt", *files))
    assert_allclose(values[:, [0, -1], 0], [[np.nan, 0.03], [np.nan, 0.4]], atol=5e-5)
    assert_allclose(read_raster(stacked(tmp_path / "b.vrt", files[2]))[0, -1], 0.4, atol=5e-5)
    rescaled = stacked(tmp_path / "c.vrt", files[2], extra="<ScaleRatio>2</ScaleRatio>")
    assert read_raster(rescaled)[0, -1, 0] == 2 * round(0.6 / 2.75e-5)
    reds = [next(sentinel2(tmp_path, baseline=each).rglob("*B04*")) for each in ("02.14", "05.10")]
    with pytest.raises(OboaError, match="differ in their factors"):
        open_raster("image", stacked(tmp_path / "d.vrt", reds))


def test_a_stack_with_landsats_band_names_needs_an_offset(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", np.full((2, 4, 4), 20_000, "u2"), descriptions=["ST_B10", "SR_B4"]
    )
    with pytest.raises(OboaError, match=r"`offset: -0.2`"):
        open_raster("image", path)
    assert_allclose(read_raster(path, offset=-0.2)[:, 0, 0], [217.3604, 0.35], rtol=1e-6)


def test_a_stack_made_through_gdals_sentinel2_driver(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", [quarters(8, 0, 1300, 1300)] * 2, tags={"BOA_QUANTIFICATION_VALUE": 10000}
    )
    with rasterio.open(path, "r+") as file:
        for index, name in enumerate(["B4", "B8"], 1):
            file.update_tags(index, BANDNAME=name, BOA_ADD_OFFSET=-1000)
    assert_allclose(read_raster(path)[:, [0, -1], 0], [[np.nan, 0.03]] * 2, atol=1e-6)


def test_the_real_landsat_product_agrees_with_the_published_formula(scenes):
    product = next((scenes / "products").glob("LC08*"))
    red, quality = (
        rasterio.open(next(product.glob(f"*_{name}.TIF"))).read(1) for name in ("SR_B4", "QA_PIXEL")
    )
    expected = np.where((quality & 0b11111 == 0) & (red > 0), red * 2.75e-5 - 0.2, np.nan)
    for source in (product, *product.glob("*MTL.*"), *product.glob("*stac.json")):
        assert_allclose(band(open_raster("image", source), "red"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "shift", "elevation"), [("L1C*", 0, 63.5), ("*N0509*", 1000, 51.6), ("*N0214*", 0, 57.6)]
)
def test_real_sentinel2_metadata_with_synthetic_pixels(scenes, tmp_path, pattern, shift, elevation):
    real = next((scenes / "products").glob(f"S2?_MSI{pattern}"))
    safe = tmp_path / real.name
    for file in real.rglob("*.xml"):
        (copy := safe / file.relative_to(real)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    for stem in re.findall(r"<IMAGE_FILE>([^<]+)", next(safe.glob("*.xml")).read_text(encoding="utf-8")):
        pixel = int(stem[-3:-1]) if stem.endswith("m") else 10
        values = np.full((120 // pixel,) * 2, 4 if "SCL" in stem else 2000 + shift, "u2")
        (safe / stem).parent.mkdir(parents=True, exist_ok=True)
        write_raster(safe / f"{stem}.jp2", values, **placed(pixel), **JP2)
    item = [shutil.copy(scenes / "products/sentinel2_stac_item.json", safe)] if shift else []
    # The copy of Level-1C has only its metadata, and so no cloud mask.
    options = {"clouds": "keep"} if "L1C" in pattern else {}
    for source in (safe, *item):
        raster = open_raster("image", source, **options)
        assert raster.bands == tuple(name for name in STACK if name != "rededge")
        assert raster.grid.shape == (12, 12)
        assert sun_angle(raster.tags, "sun_elevation") == pytest.approx(elevation, abs=0.1)
        assert_allclose(read_raster(source, **options), 0.2, atol=1e-6)


def test_a_product_pickles_for_other_processes(tmp_path):
    class Pickling(Workspace):
        def map(self, function, items, *shared, label=""):
            pickle.dumps((function, items, shared))
            return super().map(function, items, *shared)

    tiles = [sentinel2(tmp_path, "1C", "02.14"), sentinel2(tmp_path, "1C", "02.14", east=480)]
    raster = open_raster("image", tiles)
    layer = pickle.loads(pickle.dumps(raster.layer("swir1", raster.grid, Pickling())))
    assert_allclose(layer.read()[-1], FOREST["swir1"], atol=1e-6)


@pytest.mark.parametrize("form", ["tar", "gztar"])
def test_sentinel2_in_a_tar_that_keeps_its_long_names_apart(tmp_path, form):
    safe = sentinel2(tmp_path / "unpacked", "1C")
    archive = shutil.make_archive(tmp_path / "download", form, safe.parent, safe.name)
    shutil.rmtree(safe.parent)
    assert_clear_forest(archive)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("baseline", ["02.14", "05.10"])
def test_level_1c_without_its_mask_is_refused_until_clouds_are_asked_for(tmp_path, baseline):
    safe = sentinel2(tmp_path, "1C", baseline)
    next(safe.rglob("MSK_*")).unlink()
    with pytest.raises(OboaError, match=r"lacks its cloud mask.*`clouds: keep`"):
        open_raster("image", safe)
    assert_allclose(band(open_raster("image", safe, clouds="keep"), "red")[12], CLOUD, atol=1e-6)
