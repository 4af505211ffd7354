import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pytest
import shapely

import oboa
from tests.studio.sitting import FOREST, RULES, SAND, WATER, Refused, classes_of, opened
from tests.support import save, write_raster

STRIPS = np.tile(np.repeat(["water", "forest", "sand"], 40), (90, 1))
LEARNING = RULES.replace("# synthetic\n", "# synthetic\n  plots: PLOTS\n").replace(
    "  # Deliver.",
    "  - train: {model: cover, level: patches, samples: plots}\n"
    "  - classify: {level: patches, by: cover}\n  # Deliver.",
)


def features(path):
    frame = geopandas.read_file(path)
    return [
        (name, shape.centroid.x, shape.centroid.y)
        for name, shape in zip(frame["class"], frame.geometry, strict=True)
    ]


def rerun(ruleset):
    return classes_of(oboa.run(ruleset, out=ruleset.parent / "rerun"), "patches")


def test_a_band_of_the_air_is_not_learnt_from(ruleset):
    ruleset.write_text(RULES.replace("blue", "cirrus"))
    with opened(ruleset, ruleset.parent / "out") as studio:
        studio.settled()
        assert studio.teach(water=WATER, forest=FOREST)["mistakes"] == []
    model = oboa.run(ruleset, out=ruleset.parent / "rerun").models["cover"]
    assert "red (object)" in model.features and "cirrus (object)" not in model.features


def test_the_files_run_after_every_action_and_give_the_map_on_show(studio, ruleset):
    studio.teach(water=WATER)
    assert features(ruleset.parent / "samples.gpkg")[0] == ("water", 500_185, 4_999_815)
    assert "train" not in ruleset.read_text()
    assert (rerun(ruleset) == "unclassified").all()

    assert studio.teach(forest=FOREST, sand=SAND)["mistakes"] == []
    assert (studio.classes() == STRIPS).all()
    assert (rerun(ruleset) == STRIPS).all()
    assert [line for line in ruleset.read_text().splitlines() if line and line in RULES] == [
        *filter(None, RULES.splitlines())
    ]
    assert {path.name for path in ruleset.parent.iterdir()} == {
        "scene.tif",
        "ruleset.yaml",
        "samples.gpkg",
        "out",
        "rerun",
    }
    assert [path.name for path in (ruleset.parent / "out").iterdir()] == [".oboa-cache"]


def test_a_drag_labels_each_object_once_and_a_second_label_replaces_the_first(studio, ruleset):
    studio.teach(water=[], sand=[])
    studio.act("label", level="patches", name="water", path=[[-0.2, 0.05], [0.3, 0.05], [0.02, 0.06]])
    assert [(x - 500_000) // 100 for _, x, _ in features(ruleset.parent / "samples.gpkg")] == [0, 1, 2, 3]
    studio.act("label", level="patches", name="sand", path=[[0.01, 0.01]])
    assert [name for name, *_ in features(ruleset.parent / "samples.gpkg")] == ["water"] * 3 + ["sand"]
    studio.act("erase", level="patches", path=[[0.1, 0.1], [0.2, 0.1]], reach=0)
    assert [name for name, *_ in features(ruleset.parent / "samples.gpkg")] == ["water", "sand"]


def test_undo_and_redo_pass_through_the_same_files_and_maps(studio, ruleset):
    def snapshot():
        files = [ruleset.parent / f"{name}.gpkg" for name in ("samples", "corrections")]
        return (
            ruleset.read_text(),
            [features(each) if each.exists() else [] for each in files],
            studio.classes().tolist(),
        )

    seen = [snapshot()]
    for request, arguments in [
        ("add_class", {"name": "water"}),
        ("add_class", {"name": "dry land"}),
        ("label", {"level": "patches", "name": "water", "path": WATER}),
        ("label", {"level": "patches", "name": "dry land", "path": SAND}),
        ("label", {"level": "patches", "name": "dry land", "path": WATER[1:2]}),
        ("correct", {"level": "patches", "name": "water", "path": SAND[:1]}),
        ("set_color", {"name": "water", "color": "#0000ff"}),
    ]:
        studio.act(request, **arguments)
        seen.append(snapshot())
    for request, wanted in [
        *(("undo", each) for each in seen[-2::-1]),
        *(("redo", each) for each in seen[1:]),
    ]:
        studio.act(request)
        assert snapshot() == wanted
    with pytest.raises(Refused, match="nothing to redo"):
        studio.ask("redo")


def test_undo_keeps_what_other_programs_have_added(studio, ruleset):
    studio.teach(water=WATER[:1])
    samples = ruleset.parent / "samples.gpkg"
    drawn = geopandas.GeoDataFrame(
        {"class": ["sand"]}, geometry=[shapely.box(501_000, 4_999_500, 501_100, 4_999_600)], crs=32633
    )
    with studio.looking_away():
        drawn.to_file(samples, layer="samples", mode="a")
        drawn.to_file(samples, layer="notes")
    save(ruleset, "# Mine.\n" + ruleset.read_text())
    studio.act("undo")
    assert geopandas.read_file(samples, layer="samples")["class"].tolist() == ["sand"]
    assert len(geopandas.read_file(samples, layer="notes")) == 1
    assert ruleset.read_text().startswith("# Mine.\n")

    save(ruleset, theirs := ruleset.read_text().replace("#2b6cb0", "navy"))
    with pytest.raises(Refused, match="changed in another program"):
        studio.ask("undo")
    assert ruleset.read_text() == theirs


def test_samples_are_added_to_a_file_that_a_gis_has_indexed_and_projected(studio, ruleset):
    studio.teach(water=WATER[:1])
    samples = ruleset.parent / "samples.gpkg"
    with studio.looking_away():
        geopandas.read_file(samples).to_crs(4326).to_file(
            samples, layer="samples", DESCRIPTION="Made by oboa studio"
        )
    studio.teach(sand=SAND[:1])
    in_east = geopandas.read_file(samples, bbox=(15.01, 45, 15.02, 46)).to_crs(32633)
    assert in_east["class"].tolist() == ["sand"]
    assert in_east.geometry.x[0] == pytest.approx(501_025)


def test_a_locked_file_refuses_the_action_and_loses_nothing(studio, ruleset, monkeypatch):
    monkeypatch.setattr("oboa.studio.files.marks_file._SECONDS_FOR_A_LOCK", 0.01)
    studio.teach(water=WATER[:1], sand=[])
    before = ruleset.read_text()
    with closing(sqlite3.connect(ruleset.parent / "samples.gpkg")) as gis:
        gis.execute("BEGIN IMMEDIATE")
        with pytest.raises(Refused, match="save the edits there first"):
            studio.ask("label", level="patches", name="sand", path=SAND)
    assert ruleset.read_text() == before
    assert len(features(ruleset.parent / "samples.gpkg")) == 1


@pytest.mark.parametrize("kind", ["polygons", "raster"])
def test_the_users_own_samples_are_copied_and_never_changed(studio, ruleset, kind):
    if kind == "polygons":
        boxes = [shapely.box(500_000 + west, 4_999_300, 500_200 + west, 4_999_600) for west in (100, 900)]
        own, entry = ruleset.parent / "samples.gpkg", "{path: samples.gpkg, field: kind}"
        geopandas.GeoDataFrame({"kind": ["water", "sand"]}, geometry=boxes, crs=32633).to_crs(4326).to_file(
            own
        )
    else:
        codes = np.zeros((90, 120), np.uint8)
        codes[40:70, 10:30], codes[40:70, 90:110] = 1, 2
        own = write_raster(ruleset.parent / "plots.tif", codes, nodata=0)
        entry = "{path: plots.tif, legend: {1: water, 2: sand}}"
    save(ruleset, LEARNING.replace("PLOTS", entry))
    before = own.read_bytes()
    studio.act("run_again")
    studio.teach(forest=FOREST)
    assert own.read_bytes() == before
    assert (studio.classes()[:, [5, 60, 115]] == ["water", "forest", "sand"]).all()
    assert (studio.classes() == rerun(ruleset)).all()


def test_the_copy_of_outlines_keeps_their_background_and_where_they_are_complete(studio, ruleset):
    for name, east in ("lake.gpkg", 500_400), ("district.gpkg", 500_800):
        box = shapely.box(500_000, 4_999_100, east, 5_000_000)
        geopandas.GeoDataFrame(geometry=[box], crs=32633).to_file(ruleset.parent / name)
    entry = "{path: lake.gpkg, label: water, background: forest, surveyed: district.gpkg}"
    save(ruleset, LEARNING.replace("PLOTS", entry))
    studio.act("run_again")
    studio.teach(sand=SAND)
    assert (studio.classes()[:, [5, 60]] == ["water", "forest"]).all()
    assert ruleset.read_text(encoding="utf-8").count("surveyed: district.gpkg") == 2


def test_a_correction_holds_against_later_samples_and_another_size_of_object(studio, ruleset):
    studio.teach(water=WATER, forest=FOREST, sand=SAND)
    studio.act("correct", level="patches", name="water", path=[[0.95, 0.95]])
    studio.act("label", level="patches", name="sand", path=[[0.95, 0.95]])
    assert (studio.classes() != STRIPS).sum() == 100
    text = ruleset.read_text()
    studio.act("save_rules", base=text, text=text.replace("size: 10", "size: 5"))
    assert np.argwhere(studio.classes() != STRIPS)[[0, -1]].tolist() == [[85, 110], [89, 114]]


def test_samples_are_for_the_objects_that_train_met_before_a_merge(studio, ruleset):
    studio.teach(water=WATER, sand=SAND)
    text = ruleset.read_text()
    studio.act("save_rules", base=text, text=text.replace("  # Deliver.", "  - merge: patches"))
    studio.act("label", level="patches", name="water", path=[[0.02, 0.02]])
    assert len(features(ruleset.parent / "samples.gpkg")) == 7


def test_the_least_sure_object_is_that_of_the_highest_uncertainty_and_comes_once(studio, ruleset):
    studio.teach(water=WATER, sand=SAND)
    patches = oboa.run(ruleset, out=ruleset.parent / "rerun").levels["patches"]
    first = studio.ask("least_sure", level="patches", visited=[])
    assert first["id"] == patches["uncertainty(cover)"].argmax() + 1
    across, down = first["position"]
    assert patches.labels[int(down * 90), int(across * 120)] == first["id"]
    assert studio.ask("least_sure", level="patches", visited=[first["position"]])["id"] != first["id"]


@pytest.mark.parametrize(
    ("action", "arguments", "message"),
    [
        ("add_class", {"name": " WATER"}, "already a class"),
        ("add_class", {"name": "Unclassified"}, "already a class"),
        ("add_class", {"name": "  "}, "needs a name"),
        ("label", {"level": "patches", "name": "ice", "path": WATER}, "no class 'ice'"),
        ("label", {"level": "patches", "name": "water", "path": [[2, 2]]}, "no object there"),
        ("label", {"level": "patches", "name": "water", "path": [[0, 0], [1e9, 0]]}, "100,000 pixels"),
        ("label", {"level": "patches", "name": "water", "path": [["here"]]}, "pairs of numbers"),
        ("correct", {"level": "parts", "name": "water", "path": WATER}, "unknown level"),
        ("set_color", {"name": "water", "color": "wet"}, "a colour"),
    ],
)
def test_a_refused_action_changes_no_file(studio, ruleset, action, arguments, message):
    studio.teach(water=[])
    before = ruleset.read_text()
    with pytest.raises(Refused, match=message):
        studio.ask(action, **arguments)
    assert ruleset.read_text() == before
    assert not list(ruleset.parent.glob("*.gpkg"))
