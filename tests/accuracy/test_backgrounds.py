"""Maps of things, such as buildings: their misses and their false detections count."""

import geopandas
import numpy as np
import pytest
import shapely
from sklearn.metrics import jaccard_score, precision_score, recall_score

import oboa
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, painted, points, traced, write_map
from tests.support import write_raster

ROOFS = {1: "roof"}
FOUND, TRUE = [(0, 0, 10, 10)], [(5, 5, 15, 15)]


def roof_figures(result):
    roof = result.classes.index("roof")
    return result.users[roof], result.producers[roof], result.iou[roof]


def forms(tmp_path, name, values, names):
    """The same things as polygons, as polygons in degrees, and as a raster with nodata between them."""
    polygons = traced(values, names)
    return polygons, polygons.to_crs(4326), write_map(tmp_path / f"{name}.tif", values, names)


@pytest.mark.parametrize("seed", range(3))
def test_things_score_as_their_pixels_do_in_every_form(tmp_path, seed):
    found, true = np.random.default_rng(seed).random((2, 12, 12)) < 0.3
    expected = [
        score(true.ravel(), found.ravel()) for score in (precision_score, recall_score, jaccard_score)
    ]
    whole = write_map(tmp_path / "whole.tif", 2 - found, {1: "roof", 2: "lawn"})
    for mapped in (*forms(tmp_path, "found", found, ROOFS), whole):
        for reference in forms(tmp_path, "true", true, ROOFS):
            result = oboa.assess(mapped, reference)
            assert result.classes == ["roof", "background"]
            assert roof_figures(result) == pytest.approx(expected, rel=2e-3)


def test_scattered_things_of_several_classes():
    mapped = boxes([*FOUND, (30, 0, 34, 4)], label=["roof", "pool"])
    reference = boxes([*TRUE, (30, 2, 34, 10)], label=["roof", "pool"])
    result = oboa.assess(mapped, reference)
    assert result.classes == ["pool", "roof", "background"]
    assert result.matrix / 0.09 == pytest.approx(np.array([[8, 0, 8], [0, 25, 75], [24, 75, 295]]))


def test_a_point_that_a_map_of_things_misses_counts():
    plots = points([1, 20, 2, 30], [1, 20, 2, 30], label=["roof", "roof", "lawn", "road"])
    result = oboa.assess(boxes(FOUND, label=["roof"]), plots)
    assert (result.classes, result.matrix.tolist()) == (["roof", "background"], [[1, 1], [1, 1]])


def test_samples_of_one_class_measure_no_users_accuracy(tmp_path):
    cover = write_map(tmp_path / "cover.tif", 2 - painted(FOUND, 1), {1: "roof", 2: "lawn"})
    result = oboa.assess(cover, points([1, 20], [1, 20], label=["roof"] * 2)).to_json()
    assert (result["users"], result["f1"], result["producers"][0]) == ([None, None], [None, None], 0.5)


def test_only_the_surveyed_ground_is_scored(tmp_path):
    found, reference = painted([*FOUND, (30, 30, 40, 40)], 1), boxes(TRUE, label=["roof"])
    for mapped in forms(tmp_path, "found", found, ROOFS):
        assert roof_figures(oboa.assess(mapped, reference))[0] == pytest.approx(0.125)
        result = oboa.assess(mapped, reference, extent=boxes([(0, 0, 20, 20)]).to_crs(4326))
        assert roof_figures(result)[:2] == pytest.approx((0.25, 0.25), rel=1e-4)
        assert result.mapped_area == pytest.approx([9, 27], rel=2e-3)


def test_a_named_background_and_outlines_with_no_field(tmp_path):
    cover = write_map(tmp_path / "cover.tif", 2 - painted(FOUND, 1), {1: "roof", 2: "lawn"})
    result = oboa.assess(cover, boxes(TRUE), label="roof", background="lawn")
    assert (result.classes, result.matrix.tolist()) == (["roof", "lawn"], [[25, 75], [75, 1425]])
    reference = {"path": boxes(TRUE), "label": "roof", "background": "lawn"}
    project = oboa.Project({"cover": {"path": cover, "categorical": True}, "roofs": reference})
    assert project.assess(layer="cover", reference="roofs").matrix.tolist() == result.matrix.tolist()
    assert roof_figures(oboa.assess(boxes(FOUND, label=["roof"]), boxes(TRUE)))[0] == pytest.approx(0.25)
    with pytest.raises(OboaError, match="--label"):
        oboa.assess(cover, boxes(TRUE))


def test_things_that_share_no_ground_score_nothing_unless_they_lie_far_apart():
    mapped = boxes(FOUND, label=["roof"])
    assert roof_figures(oboa.assess(mapped, boxes([(20, 20, 30, 30)]))) == (0, 0, 0)
    with pytest.raises(OboaError, match="overlap is empty"):
        oboa.assess(mapped, boxes([(9000, 20, 9010, 30)]))


def test_training_polygons_are_cut_out_exactly():
    result = oboa.assess(boxes(FOUND), boxes(TRUE), training=boxes([(0, 0, 10, 5)]))
    assert result.users[0] == pytest.approx(0.5)


def test_a_map_that_found_nothing_misses_everything(tmp_path):
    roofs = boxes([(0, 0, 4, 4), (6, 6, 9, 9)], label=["roof", "roof"])
    roofs.iloc[:0].to_file(tmp_path / "none.gpkg")
    blank = write_map(tmp_path / "blank.tif", np.full((10, 10), 2))
    for mapped, options in (tmp_path / "none.gpkg", {}), (blank, {"legend": {1: "roof", 2: "ground"}}):
        figures = oboa.assess(mapped, roofs, **options).to_json()
        assert figures["producers"][figures["classes"].index("roof")] == 0
    assert oboa.assess(tmp_path / "none.gpkg", roofs, by="object").recall == 0


def test_a_raster_that_is_all_nodata_has_missed_everything(tmp_path):
    empty = write_raster(tmp_path / "empty.tif", np.zeros((8, 8), "u1"), nodata=0)
    house = shapely.box(500_000, 4_999_980, 500_040, 5_000_000)
    truth = geopandas.GeoDataFrame({"class": ["house"]}, geometry=[house], crs=32633)
    result = oboa.assess(empty, truth)
    assert result.classes == ["house", "background"] and result.matrix.tolist() == [[0, 0], [8, 56]]
    assert oboa.assess(empty, truth, by="object").f1 == 0
