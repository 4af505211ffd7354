import numpy as np
import pytest

from oboa.classification.models.sample_objects import sample_objects
from oboa.errors import OboaError
from tests.classification.sampled import add_table, boxes, objects_of, points, scene_of

QUARTERS = np.kron([[1, 2], [3, 4]], np.ones((4, 4), int))


def claimed(samples, labels=QUARTERS, **options):
    scene = scene_of(red=np.zeros(np.shape(labels)))
    scene.add_input("plots", samples, **options)
    plots = scene.samples("plots")
    entries, codes, _ = sample_objects(objects_of(scene, [], labels), plots)
    return sorted((int(entry) + 1, plots.labels[code]) for entry, code in zip(entries, codes, strict=True))


def test_a_clipped_corner_trains_nothing():
    assert claimed(boxes(["beech"], [(0, 0, 5, 5)])) == [(1, "beech")]


def test_a_polygon_claims_every_object_that_it_half_covers():
    assert claimed(boxes(["beech"], [(0, 0, 5, 6)])) == [(1, "beech"), (2, "beech")]


def test_a_small_polygon_claims_the_object_that_holds_most_of_it():
    assert claimed(boxes(["beech"], [(0, 3, 1, 6)])) == [(2, "beech")]


def test_a_raster_of_samples_claims_as_its_polygons_would():
    painted = np.full((8, 8), np.nan)
    painted[:5, :5], painted[7, 7] = 1, 2
    assert claimed(painted, categorical=True) == [(1, "1"), (4, "2")]


def test_most_pixels_win_a_disputed_object_and_a_tie_drops_it(caplog):
    caplog.set_level("INFO", "oboa")
    labels = ["oak", "oak", "ash", "oak", "ash", "ash"]
    plots = points(labels, cols=[0, 1, 2, 4, 5, 0], rows=[0, 0, 0, 0, 0, 7])
    assert claimed(plots) == [(1, "oak"), (3, "ash")]
    assert "2 objects of 'stands' hold samples of several classes" in caplog.text


def test_an_outvoted_class_keeps_one_object():
    assert claimed(points(["oak", "oak", "ash"], [0, 1, 2])) == [(1, "ash"), (1, "oak")]


def test_samples_all_on_nodata_are_refused():
    with pytest.raises(OboaError, match="all are on nodata"):
        claimed(points(["oak"], [0]), [[0, 1]])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("class,NIR,mean_red\noak,50,1\nash,10,9\n", {}),
        ("x,y,class,band_1,band_2\n900,900,oak,1,50\n950,950,ash,9,10\n", {"columns": "band_*"}),
    ],
)
def test_a_table_of_values_trains_by_name_or_by_order(tmp_path, table, options):
    scene = scene_of(red=[9, 1, 5], nir=[10, 50, 30])
    add_table(scene, tmp_path, "library", table, **options)
    degrees = objects_of(scene, ["oak", "ash"])["nearest(library, mean(red), mean(nir), of=oak)"]
    assert degrees == pytest.approx([0.2**12, 1, 0.2**3])
    assert [(each.name, len(each)) for each in scene.fits.samples.values()] == [("library", 0)]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("class,blue\noak,1\n", {}, r"no column of numbers for mean\(red\) among blue"),
        ("class,a,b\noak,1,2\n", {"columns": ["a", "b"]}, "2 columns .* for 1 features"),
        ("class,red\noak,0.1\noak,0.9\n", {}, "reaches 0.9, but mean.red. reaches 9000"),
    ],
)
def test_a_table_that_does_not_fit_the_features_is_refused(tmp_path, table, options, message):
    scene = scene_of(red=[9000, 1000, 5000])
    add_table(scene, tmp_path, "library", table, **options)
    with pytest.raises(OboaError, match=message):
        objects_of(scene, ["oak"])["nearest(library, mean(red), of=oak)"]


def test_a_field_of_ids_is_refused():
    scene = scene_of(red=range(300))
    scene.add_input("plots", points(range(300), range(300)))
    with pytest.raises(OboaError, match=r"has 300 labels .* Check that its `field:` holds the class"):
        scene.layer("likelihood(plots, red)")


@pytest.mark.parametrize("classifier", ["random_forest", "likelihood"])
def test_long_class_codes_stay_exact_in_a_map_of_pixels(classifier):
    codes = [3301010101] * 3 + [3301010102] * 3
    scene = scene_of(red=[1, 2, 3, 11, 12, 13, np.nan])
    scene.add_input("plots", points(codes, range(6)), field="label")
    np.testing.assert_array_equal(scene.layer(f"{classifier}(plots, red)").read(), [[*codes, np.nan]])
