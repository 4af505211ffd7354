"""`oboa apply` on another date of the same ground. The farmland is synthetic."""

import logging
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import calculate_default_transform, reproject
from scipy.ndimage import binary_dilation, binary_erosion

import oboa
from oboa.scene.radiometry.anchors import best_mixing, mixed, recognition
from oboa.scene.radiometry.fitted_tones import Match
from tests.classification.learned.farmland import COVERS, all_scores, class_map, farmland, share_right
from tests.support import command, write_raster

BANDS = ["red", "green", "blue"]
IMAGE, TRUTH = farmland(noise=2)
ELSEWHERE = Affine(10, 0, 600_000, 0, -10, 5_000_000)


def autumn(image):
    """Darker, and in other colours, which no gain and offset of each band can undo."""
    change = np.array([[0.1, 0.2, 0.4], [0, 0.5, -0.2], [0.4, 0, 0.1]])
    return np.tensordot(change, image, 1) + np.random.default_rng(1).normal(5, 0.3, image.shape)


def felled(rows):
    """The image and the truth, once everything in the first rows has become a crop."""
    image, truth = IMAGE.copy(), TRUTH.copy()
    image[:, :rows], truth[:rows] = np.resize(IMAGE[:, TRUTH == 0].T, (rows, 96, 3)).transpose(2, 0, 1), 0
    return image, truth


def some_of(classes, count=10):
    """So many random pixels of each class. The rest are 0."""
    random, samples = np.random.default_rng(0), np.zeros(classes.shape, np.uint8)
    for code in np.unique(classes[classes > 0]):
        samples.flat[random.choice(np.flatnonzero(classes == code), count, replace=False)] = code
    return samples


def learnt(folder, image, bands=None):
    samples = write_raster(folder / "samples.tif", some_of(TRUTH + 1), nodata=0)
    labelled = {"path": samples, "legend": dict(enumerate(COVERS, 1))}
    oboa.learn(write_raster(folder / "image.tif", image, bands=bands), labelled, out=folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def summer(tmp_path_factory):
    return learnt(tmp_path_factory.mktemp("summer"), IMAGE, BANDS)


@pytest.fixture
def apply(summer, tmp_path, caplog):
    caplog.set_level(logging.INFO, "oboa")

    def applied(image, match=None, **profile):
        path = write_raster(tmp_path / "later.tif", image, bands=BANDS, **profile)
        return oboa.apply(summer, inputs={"image": path}, match=match, out=tmp_path / "later")

    return applied


def test_another_season_is_matched_unless_that_is_declined(apply, caplog):
    assert share_right(apply(autumn(IMAGE)), TRUTH) > 0.97
    assert caplog.text.count("Matched red, green, blue") == 1
    # It shares its folder, and so its cache, with the matched run.
    assert share_right(apply(autumn(IMAGE), match=False), TRUTH) < 0.5


def test_features_keep_the_new_scenes_own_values(apply):
    objects = apply(autumn(IMAGE)).levels["patches"]
    assert np.average(objects["mean(red)"], weights=objects["area"]) == pytest.approx(autumn(IMAGE)[0].mean())


def test_real_change_shows_through_a_match(apply):
    image, truth = felled(32)
    assert share_right(apply(autumn(image)), truth) > 0.95


@pytest.mark.parametrize("rows", [0, 48, 80])
def test_real_change_alone_is_never_matched_away(apply, caplog, rows):
    image, truth = felled(rows)
    assert share_right(apply(image), truth) > 0.95
    assert "Matched" not in caplog.text


@pytest.mark.parametrize("match", [None, True])
def test_crops_that_have_traded_fields_are_not_traded_back(apply, match):
    truth = np.array([1, 0, 2])[TRUTH]
    image = IMAGE.copy()
    image[:, TRUTH == 0], image[:, TRUTH == 1] = IMAGE[:, TRUTH == 1], IMAGE[:, TRUTH == 0]
    assert share_right(apply(image, match), truth) > 0.97
    assert share_right(apply(image / 2 + 5, True), truth) > 0.97


def test_a_scene_that_cannot_be_matched_gets_a_warning(apply, caplog):
    apply(autumn(farmland(seed=3, field=2)[0]))
    assert "looks nothing like the first one" in caplog.text and "Matched" not in caplog.text


def test_other_ground_is_matched_only_on_request(apply, caplog):
    image, truth = farmland(seed=5, noise=2)
    image = image * np.array([1, 0.6, 1.3])[:, None, None]
    assert share_right(apply(image, transform=ELSEWHERE), truth) < 0.7
    assert "Matched" not in caplog.text
    assert share_right(apply(image, match=True, transform=ELSEWHERE), truth) > 0.95


def test_a_part_of_the_ground_with_gaps_is_enough(apply):
    image = autumn(IMAGE)[:, 32:, 16:]
    image[2, ::5] = image[:, :4, :4] = np.nan
    project = apply(image, transform=Affine(10, 0, 500_160, 0, -10, 5_000_000 - 320))
    assert share_right(project, TRUTH[32:, 16:]) > 0.95


def test_an_extent_is_matched_as_the_whole_scene_is(apply, tmp_path, monkeypatch):
    monkeypatch.setattr("oboa.scene.radiometry.scene_matching._WINDOW", 40)
    (whole,) = apply(autumn(IMAGE)).fits.of_kind(Match).values()
    # These 400 pixels hold too few of those that the project keeps.
    corner = oboa.apply(
        tmp_path / "later", extent=[500_000, 4_999_800, 500_200, 5_000_000], out=tmp_path / "a"
    )
    assert share_right(corner, TRUTH[:20, :20]) > 0.95
    (own,) = corner.fits.of_kind(Match).values()
    np.testing.assert_array_equal(own.mixing, whole.mixing)


def test_the_same_ground_is_found_in_another_crs(apply):
    first = {"src_crs": "EPSG:32633", "src_transform": Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    bounds = 500_000, 4_999_040, 500_960, 5_000_000
    transform, width, height = calculate_default_transform("EPSG:32633", "EPSG:32632", 96, 96, *bounds)
    warped = np.full((4, height, width), np.nan)
    stack = np.concatenate([autumn(IMAGE), TRUTH[None]])
    reproject(stack, warped, **first, dst_crs="EPSG:32632", dst_transform=transform, dst_nodata=np.nan)
    mapped, seen = class_map(apply(warped[:3], transform=transform, crs="EPSG:32632")), warped[3] >= 0
    assert np.mean(mapped[seen] == np.array(COVERS)[warped[3, seen].astype(int)]) > 0.95


def test_a_matched_project_reopens_with_its_scores_and_applies_again(apply, summer, tmp_path):
    scores = all_scores(apply(autumn(IMAGE)))
    np.testing.assert_array_equal(all_scores(oboa.open(tmp_path / "later")), scores)
    back = oboa.apply(
        tmp_path / "later", inputs={"image": summer.parent / "image.tif"}, out=tmp_path / "back"
    )
    np.testing.assert_allclose(all_scores(back), all_scores(oboa.open(summer)), atol=1e-6)


def test_many_bands_are_matched_by_their_components(tmp_path):
    random = np.random.default_rng(0)
    image = np.tensordot(random.random((24, 3)), IMAGE, 1) + random.normal(0, 1, (24, 96, 96))
    later = write_raster(tmp_path / "later.tif", image * random.uniform(0.3, 0.6, (24, 1, 1)))
    applied = oboa.apply(learnt(tmp_path, image), inputs={"image": later}, out=tmp_path / "later")
    assert share_right(applied, TRUTH) > 0.97


def test_the_layers_of_two_dates_are_not_mixed_unasked(tmp_path, caplog):
    caplog.set_level(logging.INFO, "oboa")
    names = [f"{band}_{year}_07_01" for year in (2020, 2021) for band in BANDS]
    stack = np.concatenate([IMAGE, felled(16)[0]])
    later = write_raster(tmp_path / "later.tif", stack / 2, bands=names)
    oboa.apply(learnt(tmp_path, stack, names), inputs={"image": later}, out=tmp_path / "later")
    assert "Matched" not in caplog.text


def test_the_command_passes_the_choice_to_each_scene(summer, tmp_path):
    write_raster(tmp_path / "later.tif", autumn(IMAGE), bands=BANDS)
    for flags, is_right in (([], True), (["--no-match"], False)):
        result = command(
            "apply", summer, "--each", f"image={tmp_path}/*.tif", "--out", tmp_path / "o", *flags
        )
        assert result.exit_code == 0, result.output
        assert (share_right(oboa.open(tmp_path / "o/later"), TRUTH) > 0.9) == is_right


def test_a_new_process_reads_the_models_for_a_batch(summer, tmp_path):
    each = f"image={summer.parent}/image*.tif"
    words = [sys.executable, "-m", "oboa", "apply", summer, "--each", each, "--out", tmp_path]
    finished = subprocess.run(words, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


def test_the_regression_finds_a_known_mixing_among_changed_pixels():
    random = np.random.default_rng(0)
    now, mixing = random.normal(size=(1000, 3)), random.normal(size=(4, 3))
    then = mixed(now, mixing)
    assert recognition(then, then) > 0.99 and abs(recognition(then, random.permutation(then))) < 0.06
    then[:300] = random.normal(0, 2, (300, 3))
    np.testing.assert_allclose(best_mixing(then, now, now), mixing, atol=0.01)


def test_a_model_of_july_maps_the_forest_in_november(scenes, tmp_path):
    july, november = (scenes / f"pennsylvania/etm_2002-{day}.tif" for day in ("07-20", "11-25"))
    with rasterio.open(july) as dataset:
        (blue, _, red, nir, swir1, _), place = dataset.read(), {"transform": dataset.transform}
    # The scene has no labels, so thresholds on July give forest, fields, cloud and shadow.
    cloud, shadow = blue > 130, (nir < 60) & (swir1 < 45)
    clear = ~binary_dilation(cloud | shadow, iterations=5)
    covers = clear & (red < 42) & (nir > 95), clear & (red > 52), cloud, shadow
    classes = np.select([*map(binary_erosion, covers)], [1, 2, 3, 4])
    samples = write_raster(tmp_path / "samples.tif", some_of(classes), crs="EPSG:32618", nodata=0, **place)
    oboa.learn(july, samples, out=tmp_path / "july")
    mapped = class_map(oboa.apply(tmp_path / "july", inputs={"image": november}, out=tmp_path / "november"))
    assert np.mean(mapped[classes == 1] == "1") > 0.9 and np.mean(mapped[classes == 2] == "2") > 0.8
    assert np.mean(np.isin(mapped, ["3", "4"])) < 0.03
