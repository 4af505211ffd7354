"""`oboa init`, on synthetic images."""

from datetime import date

import numpy as np
import pyproj
import pytest
from click.testing import CliRunner
from rasterio.crs import CRS

import oboa
from oboa.advice import trials
from oboa.advice.first_input import band_roles
from oboa.cli import main
from oboa.inputs.raster_options import open_raster
from oboa.inputs.rasters import RasterInput
from tests.inputs.downloads import landsat, sentinel2
from tests.support import write_raster

# Blue, green, red and near infrared of water, forest, grass and soil, in four stripes.
COVERS = np.array([[6, 5, 3, 1], [2, 4, 2, 30], [4, 9, 5, 45], [12, 16, 20, 25]]) / 100
BANDS = ("blue", "green", "red", "nir")


def stripes(factor=1):
    noise = np.random.default_rng(0).normal(0, 0.002, (4, 40, 40))
    return (factor * (COVERS.T.repeat(10, axis=1)[:, None] + noise)).astype(np.float32)


def init(folder, values, *options, bands=None):
    image = write_raster(folder / "my: scène #1.tif", values, bands=bands)
    return CliRunner().invoke(
        main, ["init", str(image), "-o", str(folder / "rules/a.yaml"), *map(str, options)]
    )


def classes_by_stripe(folder):
    objects = oboa.run(folder / "rules/a.yaml", out=folder / "out").levels["objects"]
    painted = objects.classes[objects.labels - 1]
    return [max(set(part.flat), key=list(part.flat).count) for part in np.hsplit(painted, 4)]


@pytest.mark.parametrize("factor", [1, 255, 10_000])
def test_the_first_map_finds_the_covers_whatever_the_units(tmp_path, factor):
    init(tmp_path, stripes(factor), bands=BANDS)
    expected = ["water_or_shadow", "dark_vegetation", "light_vegetation", "sparse_or_bare"]
    assert classes_by_stripe(tmp_path) == expected


def test_a_dem_marks_slopes(tmp_path):
    dem = write_raster(tmp_path / "dem.tif", 5 * np.indices((40, 40), np.float32)[0])
    init(tmp_path, stripes(), "--dem", dem, "--bands", "blue, green, red, nir")
    assert classes_by_stripe(tmp_path)[1] == "dark_vegetation_on_slopes"


@pytest.mark.parametrize(
    "bands",
    [
        ("ndvi",),
        ("red", "nir"),
        ("blue", "green", "red"),
        ("ndvi", "size", "red", "nir"),
        ("elevation", "slope", "null", "brightness"),
        ("", "", "", ""),
    ],
)
def test_any_bands_give_a_ruleset_that_runs(tmp_path, bands):
    values = stripes()[: len(bands)] if len(bands) == 3 else stripes()[-len(bands) :]
    dem = write_raster(tmp_path / "dem.tif", np.ones((20, 40), np.float32))
    assert init(tmp_path, values, "--dem", dem, bands=bands).exit_code == 0
    found = set(classes_by_stripe(tmp_path))
    assert len(found) > 1
    assert "unclassified" not in found


def roles_of(*bands):
    return band_roles(open_raster("image", np.ones((len(bands), 20, 20)), bands=bands))


def test_band_roles_come_from_names_that_leave_no_doubt():
    sentinel = roles_of("B02", "B03", "B04", "B08", "B8A", "B11")
    assert sentinel == {"blue": "B02", "green": "B03", "red": "B04", "nir": "B08", "swir1": "B11"}
    assert roles_of("Near_Infra_Red", "Red_Edge", "Band_3_Red") == {
        "nir": "Near_Infra_Red",
        "red": "Band_3_Red",
    }
    assert roles_of("nir08", "nir") == {"nir": "nir"}
    assert not roles_of(*(f"B{number:02}" for number in range(1, 12)))


@pytest.mark.parametrize(
    ("bands", "factor", "names"),
    [
        (BANDS[:3], 255, {"other"}),
        (BANDS, 1, {"sparse_or_bare"}),
        (BANDS, 255, {"greener", "less_green"}),
    ],
)
def test_roofs_are_not_called_vegetation(tmp_path, bands, factor, names):
    roofs = np.array([[20, 22, 45, 44], [40, 41, 40, 46], [30, 31, 30, 36], [50, 51, 50, 57]]) / 100
    values = stripes() - COVERS.T.repeat(10, axis=1)[:, None] + roofs.T.repeat(10, axis=1)[:, None]
    init(tmp_path, (factor * values[: len(bands)]).astype(np.float32), bands=bands)
    assert set(classes_by_stripe(tmp_path)) == names


@pytest.mark.parametrize(("fill", "dtype"), [(0, "u2"), (-9999, "f4"), (255, "u1")])
def test_an_untagged_collar_is_left_out(tmp_path, fill, dtype):
    values = stripes(500).astype(dtype)
    values[:, :5] = fill
    assert f"border of {fill}" in init(tmp_path, values, bands=BANDS).stderr
    assert (
        oboa.run(tmp_path / "rules/a.yaml", out=tmp_path / "out").levels["objects"]["pixels"].sum() == 35 * 40
    )


def test_ground_at_a_height_of_zero_is_no_collar(tmp_path):
    heights = stripes(50)[3:] * (np.arange(40) > 20)
    init(tmp_path, heights)
    assert "nodata" not in (tmp_path / "rules/a.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "clear"), [("landsat", 128), ("series", 1152), ("files", 1728), ("kept", 192)]
)
def test_products_give_a_first_map_of_their_clear_ground(tmp_path, kind, clear):
    if kind in ("landsat", "kept"):
        arguments = [landsat(tmp_path), *["--clouds", "keep"] * (kind == "kept")]
    elif kind == "series":
        arguments = [sentinel2(tmp_path, day=day) for day in ("20240602", "20240612")]
    else:
        arguments = sorted(sentinel2(tmp_path).rglob("*0m.jp2"))[:4] + list(tmp_path.rglob("*SCL*"))
    result = CliRunner().invoke(main, ["init", *map(str, arguments), "-o", str(tmp_path / "a.yaml")])
    assert result.exit_code == 0, result.stderr
    objects = oboa.run(tmp_path / "a.yaml", out=tmp_path / "out").levels["objects"]
    assert objects["pixels"].sum() == clear
    assert objects.classes[objects.labels[-1, -1] - 1].endswith("vegetation")


def test_nothing_is_overwritten_or_left_behind(tmp_path):
    result = init(tmp_path, stripes(), "--dem", tmp_path / "my: scène #1.tif")
    assert "no elevation model" in result.stderr
    assert not (tmp_path / "rules").exists()
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/a.yaml").write_text("mine", encoding="utf-8")
    assert "exists already" in init(tmp_path, stripes()).stderr
    assert (tmp_path / "rules/a.yaml").read_text(encoding="utf-8") == "mine"


def test_options_from_python_are_written_as_a_ruleset_has_them(tmp_path):
    days = [date(2020, month, 1) for month in (3, 5, 7, 9)]
    image = {"path": write_raster(tmp_path / "a.tif", stripes()), "dates": days, "nodata": np.int16(-1)}
    written = oboa.check(oboa.init(image, tmp_path / "a.yaml")).input_entries["image"].written
    assert (written["dates"], written["nodata"]) == ([str(day) for day in days], -1)


@pytest.mark.parametrize("crs", [CRS.from_epsg(32634), pyproj.CRS(32634)])
def test_a_crs_from_python_is_written_as_text(tmp_path, crs):
    image = {"path": write_raster(tmp_path / "a.tif", stripes(), crs=None), "crs": crs}
    written = oboa.check(oboa.init(image, tmp_path / "a.yaml")).input_entries["image"].written
    assert CRS.from_string(written["crs"]).to_epsg() == 32634


def test_one_file_per_band_is_named_by_its_files(tmp_path):
    names = [f"T18SVG_20160112T155642_{band}_10m.tif" for band in ("B02", "B03", "B04", "B08")]
    files = [str(write_raster(tmp_path / name, band)) for name, band in zip(names, stripes(), strict=True)]
    CliRunner().invoke(main, ["init", *files, "-o", str(tmp_path / "rules/a.yaml")])
    assert "(B08 - B04) / (B08 + B04)" in (tmp_path / "rules/a.yaml").read_text()
    assert classes_by_stripe(tmp_path)[::3] == ["water_or_shadow", "sparse_or_bare"]


def test_a_cloudy_product_is_searched_through_one_band(tmp_path, monkeypatch):
    read, excerpt = [], RasterInput.excerpt
    monkeypatch.setattr(
        RasterInput, "excerpt", lambda *given, **how: read.append(len(given[3])) or excerpt(*given, **how)
    )
    for name, value in {"PATCH": 12, "MOST_PIXELS": 2 * 144}.items():
        monkeypatch.setattr(trials, name, value)
    image = open_raster("image", sentinel2(tmp_path))
    assert np.isfinite(trials.Trials(image, image.grid).patches).all()
    assert read == [1] * (len(read) - 2) + [6, 6]
    assert len(read) > 4
