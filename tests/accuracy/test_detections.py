import json

import numpy as np
import pytest
import shapely

import oboa
from oboa.accuracy.overlay import overlaps
from oboa.errors import OboaError
from tests.accuracy.builders import boxes, painted, points, write_map
from tests.support import command, put_level

TRUE = [(0, 0, 4, 4), (10, 0, 14, 6), (20, 0, 24, 4), (30, 0, 34, 4), (30, 5, 34, 9)]
# Exact; an IoU of one half; an IoU of one third; two roofs as one; false.
FOUND = [(0, 0, 4, 4), (10, 2, 14, 8), (20, 2, 24, 6), (30, 0, 34, 9), (0, 20, 4, 24)]


def counts(result):
    return result.found, result.missed, result.false


def test_objects_worked_by_hand_in_every_form(tmp_path):
    maps = boxes(FOUND).to_crs(4326), write_map(tmp_path / "found.tif", painted(FOUND, 1), {1: "roof"})
    for mapped in maps:
        for reference in (boxes(TRUE), boxes(TRUE, label=["roof"] * 5)):
            options = {"by": "object", "map_mapping": {"feature": "roof"}, "mapping": {"feature": "roof"}}
            result = oboa.assess(mapped, reference, iou=0.49, **options)
            assert counts(result) == (2, 3, 3)
            assert (result.precision, result.recall, result.f1) == pytest.approx((0.4, 0.4, 0.4))
            assert result.scores[0]["mean_iou"] == pytest.approx(0.75, rel=1e-4)
            # The joined roof fits each of two by 4/9, and finds only one of them.
            assert counts(oboa.assess(mapped, reference, iou=0.3, **options)) == (4, 1, 1)
    assert counts(oboa.assess(boxes(FOUND), boxes(TRUE), by="object")) == (2, 3, 3)


def test_an_object_of_the_wrong_class_is_both_missed_and_false():
    mapped, reference = (boxes(TRUE[:2], label=labels) for labels in (["roof", "roof"], ["roof", "pool"]))
    result = oboa.assess(mapped, reference, by="object")
    by_class = {each["class"]: (each["found"], each["missed"], each["false"]) for each in result.scores}
    assert by_class == {"all classes": (1, 1, 1), "pool": (0, 1, 0), "roof": (1, 0, 1)}


def test_an_extent_takes_the_forms_that_a_ruleset_s_does():
    ground = boxes([(0, 0, 21, 10)])
    bounds, in_degrees = ground.total_bounds.tolist(), ground.to_crs(4326).total_bounds.tolist()
    written = ",".join(map(str, [*in_degrees, "EPSG:4326"]))
    for extent in (
        bounds,
        {"bounds": in_degrees, "crs": 4326},
        written,
        ground.geometry[0],
        {"path": ground},
    ):
        assert counts(oboa.assess(boxes(FOUND), boxes(TRUE), by="object", extent=extent)) == (2, 0, 0)


def test_objects_off_the_ground_or_trained_on_are_left_out():
    mapped, reference = boxes(FOUND), boxes(TRUE)
    assert counts(oboa.assess(mapped, reference, by="object", extent=boxes([(0, 0, 21, 10)]))) == (2, 0, 0)
    trained = oboa.assess(mapped, reference, by="object", training=points([1, 1], [1, 21]))
    assert counts(trained) == (1, 3, 2)
    with pytest.raises(OboaError, match="also used for training"):
        oboa.assess(mapped, reference, by="object", training=reference)


def test_the_step_and_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    boxes(TRUE).to_file("true.gpkg")
    inputs = {
        "image": write_map("image.tif", np.ones((40, 40))),
        "roofs": {"path": "true.gpkg", "label": "roof"},
        "west": boxes([(0, 0, 40, 15)]),
    }
    project = oboa.Project(inputs, classes={"roof": None, "lawn": None})
    put_level(project, "things", 1 + painted(FOUND, range(1, 6)), classes=["lawn", *["roof"] * 5])
    assert counts(project.assess("things", reference="roofs", by="object", to=["a.csv", "a.png"])) == (
        2,
        3,
        3,
    )
    assert counts(project.assess("things", reference="roofs", by="object", extent="west")) == (2, 3, 2)
    west = inputs["west"].total_bounds.tolist()
    assert counts(project.assess("things", reference="roofs", by="object", extent=west)) == (2, 3, 2)
    for extent, message in [(west[:3], "four numbers"), ({"path": "true.gpkg"}, "under `inputs`")]:
        with pytest.raises(OboaError, match=message):
            project.assess("things", reference="roofs", extent=extent)
    project.export("things", only="roof", to="roofs.gpkg")
    run = command("assess", "out/roofs.gpkg", "true.gpkg", "--by", "object", "--iou", "0.9", "--json")
    assert json.loads(run.stdout)["f1"] == pytest.approx(0.2)


def test_maps_are_compared_by_object():
    result = oboa.compare_maps({"rough": boxes(FOUND), "exact": boxes(TRUE)}, boxes(TRUE), by="object")
    assert [(each["map"], each["f1"]) for each in result.scores[::2]] == [("rough", 0.4), ("exact", 1)]


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [
        (points([1], [1]), {"by": "object"}, "needs outlines"),
        (boxes(TRUE), {"by": "object", "iou": 50}, "must be a fraction"),
        (boxes(TRUE), {"iou": 0.5}, "only to scores by object"),
    ],
)
def test_mistakes(reference, options, message):
    with pytest.raises(OboaError, match=message):
        oboa.assess(boxes(FOUND), reference, **options)


@pytest.mark.parametrize("least", [0.1, 0.5, 0.8])
def test_no_pair_that_fits_well_enough_is_passed_over(least):
    generator = np.random.default_rng(0)
    first, second = shapely.buffer(
        shapely.points(generator.uniform(0, 20, (2, 80, 2))), generator.uniform(2, 4, (2, 80))
    )
    shared = shapely.area(shapely.intersection(first[:, None], second))
    fits = shared / shapely.area(shapely.union(first[:, None], second))
    found = overlaps(first, second, least)
    assert set(map(tuple, np.argwhere(fits >= least))) <= set(zip(found.first, found.second, strict=True))
    assert 0 < np.sum(fits >= least) <= len(found.areas) < np.count_nonzero(shared)
