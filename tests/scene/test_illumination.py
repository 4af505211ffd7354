import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oboa
from oboa.errors import OboaError
from oboa.runtime.workspace import Workspace
from tests.scene.files import scene_of, write_raster

SUN = "sun_elevation=30, sun_azimuth=150"
TAGS = {"SUN_ELEVATION": 30, "SUN_AZIMUTH": 150}
ROWS, COLS = np.indices((60, 600))
# Synthetic hills on 1 m pixels, steep enough to shade themselves.
HILLS = 9 * np.sin(ROWS / 7) * np.cos(COLS / 9)


def lighting():
    """The textbook's cos i and cos e."""
    scene = scene_of(dem=HILLS)
    slope, aspect = (np.radians(scene.layer(f"{name}(dem)").read()) for name in ("slope", "aspect"))
    zenith, azimuth = np.radians([60, 150])
    incidence = np.cos(zenith) * np.cos(slope) + np.sin(zenith) * np.sin(slope) * np.cos(azimuth - aspect)
    return incidence, np.cos(slope)


def test_illumination_follows_the_formula_and_is_defined_on_level_ground():
    assert_allclose(scene_of(dem=HILLS).layer(f"illumination(dem, {SUN})").read(), lighting()[0], atol=1e-5)
    assert_allclose(scene_of(dem=np.zeros((3, 3))).layer(f"illumination(dem, {SUN})").read(), 0.5, atol=1e-6)


def test_illumination_under_another_images_sun_is_not_taken_from_the_cache(tmp_path):
    def key(name, tags):
        image = write_raster(tmp_path / name, COLS + 1.0, tags=tags)
        return scene_of(image=image, dem=HILLS).layer("illumination(dem)").key

    assert key("a.tif", TAGS) == key("b.tif", TAGS) != key("c.tif", TAGS | {"SUN_ELEVATION": 60})


@pytest.mark.parametrize("function", ["lambertian", "minnaert", "c_correction"])
def test_each_correction_undoes_its_own_model_and_leaves_shade_alone(function):
    incidence, tilt = lighting()
    lit, shade = incidence > 0.051, incidence < 0.049
    band, constants = {
        "lambertian": (80 * incidence / 0.5, {}),
        "minnaert": (80 * (np.abs(incidence) * tilt / 0.5) ** 0.6 / tilt, {"k": 0.6}),
        "c_correction": (80 * (incidence + 0.3) / 0.8, {"c": 0.3}),
    }[function]
    band[shade] = 7
    scene = scene_of(band=band, dem=HILLS)
    corrected = scene.layer(f"{function}(band, dem, {SUN})").read()
    assert shade.mean() > 0.1
    assert_allclose(corrected[lit], 80, rtol=1e-3)
    assert_array_equal(corrected[shade], 7)
    for symbol, value in constants.items():
        assert scene.fits.results[f"{function} of band"][symbol] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("c", [-3, -0.7, -0.5, -0.2])
def test_a_negative_c_never_blows_up(c):
    scene = scene_of(band=lighting()[0] + c, dem=HILLS)
    assert np.abs(scene.layer(f"c_correction(band, dem, {SUN})").read()).max() < 4
    assert scene.fits.results["c_correction of band"]["c"] == pytest.approx(c, abs=1e-4)


def test_the_fit_keeps_to_the_cover_and_ignores_workers_and_memory():
    band = np.where(COLS % 2, 80 * (lighting()[0] + 0.3), 500)
    expression = f"c_correction(band, dem, {SUN}, cover=odd == 1)"
    workspaces = Workspace(1), Workspace(2, "1MB")
    first, second = (scene_of(each, band=band, dem=HILLS, odd=COLS % 2) for each in workspaces)
    assert_array_equal(first.layer(expression).read(), second.layer(expression).read())
    assert first.fits.results["c_correction of band in odd == 1"]["c"] == pytest.approx(0.3, abs=1e-4)


def test_level_ground_changes_nothing_and_a_gap_in_the_dem_is_undefined():
    assert_array_equal(scene_of(band=COLS, dem=0 * HILLS).layer(f"minnaert(band, dem, {SUN})").read(), COLS)
    scene = scene_of(band=COLS + 1, dem=np.where(COLS < 9, np.nan, HILLS))
    for function in ("lambertian", "minnaert", "c_correction"):
        assert_array_equal(np.isnan(scene.layer(f"{function}(band, dem, {SUN})").read()), COLS < 9)


@pytest.mark.parametrize(
    "text",
    [
        "GROUP = IMAGE_ATTRIBUTES\r\n  SUN_AZIMUTH = -210.0\r\n  SUN_ELEVATION = 30.00\r\n",
        "<SUN_AZIMUTH>150</SUN_AZIMUTH><SUN_ELEVATION>30</SUN_ELEVATION>",
        '{"SUN_AZIMUTH": "150.0", "SUN_ELEVATION": "30"}',
    ],
)
def test_angles_come_from_the_metadata_file_of_the_bands_own_input(tmp_path, text):
    (tmp_path / "MTL.txt").write_text(text, encoding="utf-8")
    summer = write_raster(tmp_path / "a.tif", COLS + 1.0, tags={"SUN_ELEVATION": 60, "sun_azimuth": 120})
    scene = scene_of(summer=summer, autumn={"path": summer, "metadata": tmp_path / "MTL.txt"}, dem=30 * HILLS)
    for band, angles in [("autumn * 2", SUN), ("summer", "60, 120")]:
        found, expected = (scene.layer(f"lambertian({band}, dem, {given})").read() for given in ("", angles))
        assert_allclose(found, expected, rtol=1e-4)
    with pytest.raises(OboaError, match="autumn, summer differ in sun_elevation"):
        scene.layer("lambertian(summer - autumn, dem)")


def test_an_mtl_file_beside_landsat_band_files_is_found(scenes, tmp_path):
    name = "LT52240631988227CUB02"
    (tmp_path / f"{name}_MTL.txt").write_bytes((scenes / "para_tm" / f"{name}_MTL.txt").read_bytes())
    scene = scene_of(nir=write_raster(tmp_path / f"{name}_B4.TIF", np.ones((3, 3))), dem=np.zeros((3, 3)))
    assert_allclose(scene.layer("illumination(dem)").read(), np.sin(np.radians(49.75588889)), rtol=1e-6)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("minnaert(band, dem)", "needs sun_elevation and sun_azimuth.*'band'.*MTL"),
        ("minnaert(band, dem, sun_elevation=30)", "needs sun_azimuth,"),
        ("illumination(dem, 150, 30)", "sun_elevation=150"),
        (f"c_correction(band, dem, {SUN}, cover=band < 0)", "band in band < 0 has 0 sunlit pixels"),
    ],
)
def test_what_cannot_be_corrected_names_the_cause(tmp_path, expression, message):
    scene = scene_of(other=write_raster(tmp_path / "a.tif", 1.0 * COLS, tags=TAGS), band=COLS, dem=30 * HILLS)
    with pytest.raises(OboaError, match=message):
        scene.layer(expression)


def test_a_metadata_file_without_angles_is_refused(tmp_path):
    (tmp_path / "MTL.txt").write_text("SUN_AZIMUTH = 150", encoding="utf-8")
    for name, message in [("MTL.txt", "has no SUN_ELEVATION"), ("absent.txt", "does not exist")]:
        with pytest.raises(OboaError, match=message):
            scene_of(band={"path": COLS, "metadata": tmp_path / name})


def test_elevations_that_may_be_in_feet_are_noted_once(tmp_path, caplog):
    scene = scene_of(dem=write_raster(tmp_path / "a.tif", HILLS, crs="EPSG:2263"))
    with caplog.at_level(logging.INFO, "oboa"):
        scene.layers("[slope(dem), slope(2 * dem), illumination(2 * dem, 30, 150)]")
    assert len(caplog.messages) == 1
    assert "'2 * dem' counts as metres" in caplog.text


def test_pennsylvania_in_november_loses_its_shading(scenes):
    folder = scenes / "pennsylvania"
    scene = scene_of(image=folder / "etm_2002-11-25.tif", dem=folder / "dem.tif")
    incidence = scene.layer("illumination(dem)").read()
    lit = incidence > 0.05

    def correlations(expression):
        return np.array(
            [np.corrcoef(band.read()[lit], incidence[lit])[0, 1] for band in scene.layers(expression)]
        )

    raw, overcorrected = correlations("image"), correlations("lambertian(image, dem)")
    assert [raw.min(), raw.max()] == pytest.approx([0.32, 0.74], abs=0.01)
    assert [overcorrected.min(), overcorrected.max()] == pytest.approx([-0.89, -0.31], abs=0.01)
    assert np.abs(correlations("minnaert(image, dem, sun_elevation=26.2, sun_azimuth=159.5)")).max() < 0.08
    assert np.abs(correlations("c_correction(image, dem)")).max() < 0.04
    fitted = [scene.fits.results[f"minnaert of {band}"]["k"] for band in scene.image.bands]
    assert fitted == pytest.approx([0.09, 0.19, 0.34, 0.57, 0.77, 0.68], abs=0.01)


@pytest.mark.parametrize(("function", "symbol"), [("minnaert", "k"), ("c_correction", "c")])
def test_a_constant_can_be_given(function, symbol):
    hills = 30 * np.sin(np.arange(40) / 5) * np.ones((8, 1))
    scene = oboa.Project({"band": 50 + np.gradient(hills, axis=1), "dem": hills}).scene
    fitted = scene.layer(f"{function}(band, dem, 60, 270)").read()
    constant = scene.fits.results.pop(f"{function} of band")[symbol]
    assert scene.layer(f"{function}(band, dem, 60, 270, {symbol}={constant!r})").read() == pytest.approx(
        fitted
    )
    assert scene.layer(f"{function}(band, dem, 60, 270, {symbol}=1)").read() != pytest.approx(fitted)
    assert not scene.fits.results
