import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, stats

import oboa
from oboa.objects.measure import gathering
from tests.features.patches import patches
from tests.support import drawn, put_level, write_raster

NAN = np.nan


def test_hand_worked_ranks_skip_nodata():
    labels = [[1, 1, 1, 1, 2, 3, 3, 4, 4, 4]]
    objects = drawn(labels, [[4, 1, 9, 2, 7, NAN, NAN, 5, NAN, -5]]).levels["objects"]
    np.testing.assert_array_equal(objects["median(image)"], [3, 7, NAN, 0])
    np.testing.assert_array_equal(objects["quantile(image, 0.25)"], [1.75, 7, NAN, -2.5])
    np.testing.assert_array_equal(objects["quantile(image, 1)"], [9, 7, NAN, 5])
    np.testing.assert_array_equal(objects["majority(image)"], [1, 7, NAN, -5])


def test_a_layer_without_values_is_undefined():
    assert np.isnan(drawn([[1, 2]]).levels["objects"]["median(where(image > 5, image))"]).all()


@pytest.mark.parametrize("resources", [{"workers": 1}, {"workers": 3, "memory": "9MB"}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_objects_that_span_blocks_and_batches_agree_with_numpy(resources, dtype, monkeypatch):
    monkeypatch.setattr(gathering, "BATCH_PIXELS", 20_000)
    monkeypatch.setattr(gathering, "GIANT_PIXELS", 3_000)
    labels = patches((560, 600), 150)
    random = np.random.default_rng(1)
    image = np.where(random.random(labels.shape) < 0.1, NAN, random.integers(-20, 20, labels.shape) / 3)
    image = image.astype(dtype).astype(float)
    objects = drawn(labels, inputs={"image": image.astype(dtype)}, **resources).levels["objects"]

    def expected(function):
        known = np.where(np.isnan(image), 0, labels)
        return ndimage.labeled_comprehension(image, known, objects.ids, function, float, NAN)

    np.testing.assert_allclose(objects["median(image)"], expected(np.median), atol=1e-12)
    np.testing.assert_allclose(objects["quantile(image, 0.9)"], expected(lambda each: np.quantile(each, 0.9)))
    np.testing.assert_array_equal(objects["majority(image)"], expected(lambda each: stats.mode(each).mode))


def test_directions_are_ranked_across_north():
    aspect = {"path": np.array([[350.0, 10, 20, 359, 1, 90, 270]]), "angular": True}
    objects = drawn([[1, 1, 1, 2, 2, 3, 3]], inputs={"aspect": aspect}).levels["objects"]
    np.testing.assert_array_equal(objects["median(aspect)"], [10, 0, NAN])
    np.testing.assert_array_equal(objects["quantile(aspect, 0)"], [350, 359, NAN])


def test_the_majority_of_named_categories_compares_and_exports_as_text(tmp_path):
    image = write_raster(tmp_path / "image.tif", np.ones((1, 7), "uint8"))
    boxes = [
        shapely.box(500_000 + west, 4_999_990, 500_000 + east, 5e6) for west, east in ((0, 20), (20, 60))
    ]
    soil = geopandas.GeoDataFrame({"kind": ["clay", "sand"]}, geometry=boxes, crs=32633)
    project = oboa.Project({"image": image, "soil": {"path": soil, "field": "kind"}}, out=tmp_path / "out")
    objects = put_level(project, "objects", [[1, 1, 1, 2, 2, 2, 3]])
    np.testing.assert_array_equal(objects['majority(soil) == "clay"'], [1, 0, 0])
    project.export(level="objects", to="objects.gpkg", features={"soil": "majority(soil)"})
    exported = geopandas.read_file(tmp_path / "out/objects.gpkg", layer="objects").sort_values("id")
    assert exported["soil"].fillna("none").tolist() == ["clay", "sand", "none"]


def test_a_percentage_is_refused_as_a_quantile():
    with pytest.raises(oboa.OboaError, match="q from 0 to 1, not 90"):
        drawn([[1]]).levels["objects"]["quantile(image, 90)"]


def test_an_object_larger_than_the_memory_needs_room_only_for_its_distinct_values():
    image = np.random.default_rng(2).normal(100, 20, (1100, 1000))
    objects = drawn(np.ones(image.shape, int), image, memory="4MB").levels["objects"]
    assert objects["quantile(round(image), 0.3)"] == np.quantile(image.round(), 0.3)
    assert objects["majority(round(image))"] == stats.mode(image.round(), axis=None).mode
    assert np.isnan(objects["median(where(image > 999, image))"])
    with pytest.raises(
        oboa.OboaError, match=r"different values needs about .* --memory, or take it of round"
    ):
        objects["median(image)"]


@given(arrays(float, (4, 5), elements=st.integers(-3, 3) | st.just(NAN)), st.floats(0, 1))
def test_a_quantile_lies_between_the_extremes(image, q):
    objects = drawn(np.arange(1, 5).repeat(5).reshape(4, 5), image).levels["objects"]
    for expression in (f"quantile(image, {q})", "majority(image)"):
        clipped = np.clip(objects[expression], objects["min(image)"], objects["max(image)"])
        np.testing.assert_array_equal(objects[expression], clipped)
