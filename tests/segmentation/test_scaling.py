"""What a scale means, and finding one from a mean size. The images are synthetic."""

import logging

import numpy as np
import pytest
import rasterio
from scipy import ndimage

import oboa
from oboa.segmentation import scale_search
from tests.support import command, write_raster


def texture(shape=(200, 200)):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, *shape)), (0, 2, 2))
    return np.round(3000 + 500 * noise / noise.std())


@pytest.fixture
def tagged(tmp_path):
    path = write_raster(tmp_path / "tagged.tif", texture().astype("uint16"))
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [1e-4] * 2, [-0.1] * 2
    return path


def objects_of(image, **options):
    project = oboa.Project({"image": image})
    project.segment("made", **options)
    return project.levels["made"]


@pytest.mark.parametrize(
    ("method", "scales"), [("multiresolution", [0.5, 7, 8, 30, 120]), ("felzenszwalb", [300, 1200, 9000])]
)
def test_a_scale_counts_in_the_stored_numbers_over_its_whole_range(tagged, method, scales):
    counts = []
    for scale in scales:
        made = objects_of(tagged, method=method, scale=scale)
        assert np.array_equal(made.labels, objects_of(texture(), method=method, scale=scale).labels)
        counts.append(len(made))
    assert counts == sorted(set(counts), reverse=True)


def test_a_scale_meant_for_the_tagged_values_is_explained(tagged, caplog):
    objects_of(tagged, scale=0.4, shape=0.0003)
    assert "counts in the numbers stored in the file" in caplog.text


def test_reflectance_follows_colour_by_default():
    disc = np.hypot(*(np.indices((60, 60)) - 30.3)) < 17
    image = 0.1 + 0.05 * disc + np.random.default_rng(0).normal(0, 0.002, disc.shape)
    for labels in (objects_of(image, scale=0.3).labels, oboa.multiresolution(image, 0.3)):
        assert labels.max() < 60
        assert not set(labels[disc]) & set(labels[~disc])


@pytest.mark.parametrize("method", ["multiresolution", "felzenszwalb"])
@pytest.mark.parametrize("wanted", [60, 400])
def test_mean_pixels_gives_that_size_and_the_same_objects_in_any_unit(method, wanted):
    made = [
        objects_of(texture() * unit, method=method, mean_pixels=wanted) for unit in (1, 2.0**-14, 2.0**12)
    ]
    assert made[0]["pixels"].mean() == pytest.approx(wanted, rel=0.1)
    for other in made[1:]:
        assert (np.diff(other.labels) != 0)[np.diff(made[0].labels) != 0].mean() > 0.9


def test_mean_area_is_in_square_metres_in_the_step_and_the_command(tagged, tmp_path):
    made = objects_of(tagged, mean_area=5000)
    assert made["area"].mean() == pytest.approx(5000, rel=0.05)
    assert command("segment", tagged, "--mean-area", 5000, "-o", tmp_path / "a.tif").exit_code == 0
    with rasterio.open(tmp_path / "a.tif") as file:
        assert np.array_equal(file.read(1), made.labels)
    assert "Give one of --mean-pixels" in command("segment", tagged, "-o", tmp_path / "b.tif").stderr


def test_an_array_takes_mean_pixels_and_a_mask():
    mask = np.indices((200, 200)).sum(axis=0) < 200
    labels = oboa.multiresolution(np.where(mask, texture(), -9999), mask=mask, mean_pixels=40)
    assert mask.sum() / labels.max() == pytest.approx(40, rel=0.05)


def test_the_found_scale_is_recorded_and_gives_the_same_objects(tagged, caplog):
    project = oboa.Project({"image": tagged})
    with caplog.at_level(logging.INFO):
        project.segment("made", mean_pixels=50)
    found = project.fits["scale of made"]
    assert f"scale {found['scale']:.4g}" in caplog.text
    assert np.array_equal(objects_of(tagged, **found).labels, project.levels["made"].labels)


def test_the_log_says_how_the_given_shape_became_the_one_used(tagged, caplog):
    project = oboa.Project({"image": tagged})
    with caplog.at_level(logging.INFO):
        project.segment("made", mean_pixels=50, shape=0.25)
    used = project.fits["scale of made"]["shape"]
    assert f"shape {used:.4g}, which is your shape of 0.25 adjusted" in caplog.text


def test_a_large_scene_is_sampled_on_every_level_and_within_a_domain(monkeypatch):
    monkeypatch.setattr(scale_search, "_PATCHES", 4)
    image = texture((520, 700))
    image[:, :, :150] = np.nan
    project = oboa.Project({"image": image})
    project.segment("middle", mean_pixels=30)
    project.segment("coarse", above="middle", mean_pixels=120)
    for name, wanted in (("middle", 30), ("coarse", 120)):
        assert project.levels[name]["pixels"].mean() == pytest.approx(wanted, rel=0.15)
    project.segment("fine", below="middle", where="x > 500", mean_pixels=8)
    fine = project.levels["fine"]
    assert fine["pixels"][fine["x"] > 520].mean() == pytest.approx(8, rel=0.15)


def test_a_size_that_the_parents_rule_out_is_reported(caplog):
    project = oboa.Project({"image": texture((60, 60))})
    project.segment("squares", method="chessboard", size=5)
    project.segment("made", below="squares", mean_pixels=500)
    assert len(project.levels["made"]) == 144
    assert "25 pixels on average, where 500 were asked for" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "needs 'scale', or 'mean_pixels'"), ({"scale": 3, "mean_area": 9}, "not both")],
)
def test_one_of_scale_and_size_is_needed(options, message):
    with pytest.raises(oboa.OboaError, match=message):
        objects_of(np.ones((2, 2)), **options)


def test_suggested_scales_count_in_the_stored_numbers_too(tagged):
    advice = oboa.suggest_scales(tagged, between=(20, 60))
    assert advice.shape == 0.1
    assert advice.objects[0] == len(objects_of(tagged, scale=20))


def test_apply_keeps_the_found_scale_on_another_scene(tagged, tmp_path):
    project = oboa.Project({"image": tagged}, out=tmp_path / "first")
    project.segment("made", mean_pixels=50)
    project.save()
    calm = write_raster(tmp_path / "calm.tif", (texture() / 4).astype("uint16"))
    applied = oboa.apply(tmp_path / "first", inputs={"image": calm}, out=tmp_path / "second")
    assert np.array_equal(
        applied.levels["made"].labels, objects_of(calm, **project.fits["scale of made"]).labels
    )
    assert applied.levels["made"]["pixels"].mean() > 80
