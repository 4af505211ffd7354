"""A saved process on another scene. The scenes are synthetic: stripes of three covers, 8 pixels wide."""

import csv
import shutil

import geopandas
import numpy as np
import pytest
import rasterio
from affine import Affine
from click.testing import CliRunner
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.svm import SVC

import oboa
from oboa.cli import main

COVERS = np.array(["field", "water", "wood"])
COLOURS = np.array([[80, 120], [10, 5], [30, 200]])
HOME, AWAY = [0, 1, 2, 0, 2, 1], [2, 2, 0, 2, 1, 2]
RULES = """\
oboa: 1
inputs:
  image: home.tif
  plots: plots.gpkg
  checks: checks.gpkg
params:
  least: 0.3
layers:
  contrast: stretch(principal_component(image, number=1))
classes:
  field: {when: &learnt 'random_forest(plots, mean(image), mean(contrast), trees=25) > least'}
  water: {when: *learnt}
  wood: {when: *learnt}
process:
  - segment: {level: cells, method: chessboard, size: 4}
  - classify: {level: cells, classes: [field, water, wood]}
  - assess: {level: cells, reference: checks}
  - export: {level: cells, to: map.tif}
"""


def pixels(stripes, seed=0):
    covers = np.tile(np.repeat(stripes, 8), (16, 1))
    return np.random.default_rng(seed).normal(np.moveaxis(COLOURS[covers], -1, 0), 2).astype(np.float32)


def write(path, values, west=0, size=10, bands=("red", "nir")):
    count, height, width = values.shape
    place = {"transform": Affine(size, 0, 500_000 + west, 0, -size, 5_000_000), "crs": "EPSG:32633"}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=values.dtype, **place) as file:
        file.write(values)
        file.descriptions = bands
    return path


def plots(stripes, rows, west=0):
    cols, rows = np.meshgrid(np.arange(2, 8 * len(stripes), 4), rows)
    places = geopandas.points_from_xy(500_005 + west + 10 * cols.ravel(), 4_999_995 - 10 * rows.ravel())
    labels = COVERS[np.array(stripes)[cols.ravel() // 8]]
    return geopandas.GeoDataFrame({"label": labels}, geometry=places, crs=32633)


def truth(stripes):
    return np.tile(np.repeat(COVERS[stripes], 2), 4).tolist()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write(folder / "home.tif", pixels(HOME))
    write(folder / "away.tif", pixels(AWAY, 1), west=9000)
    plots(HOME, [1, 5]).to_file(folder / "plots.gpkg")
    plots(HOME, [13]).to_file(folder / "checks.gpkg")
    (folder / "rules.yaml").write_text(RULES, encoding="utf-8")
    oboa.run(folder / "rules.yaml", out=folder / "out")
    return folder


@pytest.fixture
def here(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))
    return tmp_path / "copy"


def session(**inputs):
    project = oboa.Project({"image": "home.tif", "plots": "plots.gpkg", **inputs}, out="session")
    project.segment("cells", method="chessboard", size=4)
    return project


def classify(project, term):
    project.define(classes=dict.fromkeys(COVERS.tolist(), term))
    project.classify("cells", classes=COVERS.tolist())


def away(project="out", **options):
    return oboa.apply(project, **{"inputs": {"image": "away.tif"}, "out": "away"} | options)


def test_the_saved_project_alone_maps_another_scene(trained, tmp_path, caplog):
    caplog.set_level("INFO", "oboa")
    lone = shutil.copy(trained / "out" / "project.oboa", tmp_path)
    applied = oboa.apply(lone, inputs={"image": trained / "away.tif"}, out=tmp_path / "away")
    assert applied.levels["cells"].classes.tolist() == truth(AWAY)
    assert [record.name for record in applied.history] == ["segment", "classify", "export"]
    assert "own samples: assess" in caplog.text
    assert {"map.tif", "report.html", "unlike.tif"} <= {path.name for path in (tmp_path / "away").iterdir()}


def test_on_its_own_scene_it_repeats_the_run_and_leaves_out_its_samples(here):
    again = oboa.apply("out", out="again").levels["cells"]
    assert np.array_equal(again.memberships, oboa.open("out").levels["cells"].memberships)
    with pytest.raises(oboa.OboaError, match="train"):
        oboa.apply("out", inputs={"checks": "plots.gpkg"}, out="leak")


def test_the_new_scenes_own_reference_is_assessed(here):
    applied = away(inputs={"image": "away.tif", "checks": plots(AWAY, [1], west=9000)})
    (scores,) = (each for each in applied.results.values() if hasattr(each, "kappa"))
    assert (scores.to_json()["samples"], scores.kappa) == (12, 1)


@pytest.mark.parametrize(
    "term",
    [
        "nearest(plots, mean(image))",
        "likelihood(plots, mean(image), priors=plots)",
        "mean(random_forest(plots, image, trees=9))",
        "mean(fuzzy_likelihood(plots, image))",
        "cluster_vote(plots, isodata(mean(image), clusters=3))",
        "cluster_vote(plots, majority(isodata(image, clusters=3)))",
        "extra(plots, mean(image))",
    ],
)
def test_every_kind_of_model_travels(here, term):
    oboa.classifier("extra", ExtraTreesClassifier(9))
    project = session()
    classify(project, term)
    project.save()
    (here / "plots.gpkg").unlink()
    assert away("session").levels["cells"].classes.tolist() == truth(AWAY)


def test_a_model_from_train_travels_and_reports_unlike_ground(here):
    project = session()
    project.train("cells", model="cover", samples="plots", learners="extra_trees")
    project.classify("cells", by="cover")
    project.save()
    snow = pixels(AWAY, 1)
    snow[0, :, :8] = 2000
    applied = away("session", inputs={"image": write("snow.tif", snow)})
    assert applied.levels["cells"].classes.tolist()[4:12] == truth(AWAY)[4:12]
    assert applied.results["unlike ground"].shares["cover"] >= 1 / 6
    assert applied.levels["cells"].trained_on[0].name == "plots"
    assert "model cover" in project.results and "model cover" not in applied.results


def test_a_band_that_is_out_of_range_everywhere_gives_a_warning(here, caplog):
    def with_blue(usual):
        # One cloud spreads the samples' blue so far that a shift in the rest hardly adds to distances.
        blue = np.full((1, 16, 48), usual, np.float32)
        blue[:, :4, :4] = 5000
        return write(f"{usual}.tif", np.concatenate([pixels(HOME), blue]), bands=("red", "nir", "blue"))

    project = session(image=with_blue(50))
    classify(project, "nearest(plots, mean(image))")
    away(project, inputs={"image": "50.tif"})
    assert "outside the range" not in caplog.text
    applied = away(project, inputs={"image": with_blue(45)})
    assert max(applied.results["unlike ground"].shares.values()) < 0.5
    assert "mean(blue) is outside the range" in caplog.text


def test_an_input_that_stays_is_named_once(here, caplog):
    caplog.set_level("INFO", "oboa")
    project = session(height=write("height.tif", pixels(HOME)[:1], bands=["height"]))
    away(project, inputs={"image": "home.tif"})
    assert caplog.text.count("'height' stays height.tif") == 1


def test_run_takes_an_input_with_options_as_apply_does(here, monkeypatch):
    (here / "survey").mkdir()
    monkeypatch.chdir(here / "survey")
    checks = plots(HOME, [13])
    checks.assign(seen=checks["label"], label="water").to_file("visit.gpkg")
    given = {"checks": {"path": "visit.gpkg", "field": "seen"}}
    assert oboa.run("../rules.yaml", inputs=given).results["accuracy of cells"].overall == 1


def test_a_series_of_another_year_must_have_about_the_same_dates(here):
    def series(*dates):
        return {"image": write("series.tif", pixels(AWAY), bands=[f"ndvi {each}" for each in dates])}

    write("first.tif", pixels(HOME), bands=["ndvi 2020-01-03", "ndvi 2020-07-01"])
    project = session(image="first.tif")
    classify(project, "nearest(plots, mean(image))")
    applied = away(project, inputs=series("2022-12-28", "2023-07-09"))
    assert applied.levels["cells"].classes.tolist() == truth(AWAY)
    with pytest.raises(oboa.OboaError, match=r"It has nearest.*2020_07_01.*same bands and dates"):
        away(project, inputs=series("2023-04-01", "2023-10-01"))


def test_bands_that_the_ruleset_names_go_by_position_unless_the_file_contradicts_them(here):
    project = session(image={"path": "home.tif", "bands": ["red", "nir"]})
    classify(project, "nearest(plots, mean(image))")
    unnamed = away(project, inputs={"image": write("unnamed.tif", pixels(AWAY), bands=["", ""])})
    assert unnamed.levels["cells"].classes.tolist() == truth(AWAY)
    with pytest.raises(oboa.OboaError, match="this one has nir, red"):
        away(project, inputs={"image": write("turned.tif", pixels(AWAY), bands=["nir", "red"])})


def test_a_map_whose_codes_mean_something_else_is_refused(here):
    soil = {"path": np.ones((16, 48), np.uint8), "legend": {1: "clay", 2: "sand"}}
    project = session(soil=soil)
    classify(project, "likelihood(plots, mean(image), strata=majority(soil))")
    assert away(project, inputs={"image": "away.tif", "soil": soil}).levels[
        "cells"
    ].classes.tolist() == truth(AWAY)
    with pytest.raises(oboa.OboaError, match="'sand' has the code 1, but the model learnt other codes"):
        away(project, inputs={"image": "away.tif", "soil": soil | {"legend": {1: "sand"}}})


def test_induced_rules_travel(here):
    project = session()
    project.induce(level="cells", samples="plots", features="mean(image)", to="rules.yaml")
    project.save()
    assert away("session").levels["cells"].classes.tolist() == truth(AWAY)


def test_another_estimator_travels_only_with_the_open_project(here):
    oboa.classifier("svm", SVC())
    project = session()
    classify(project, "svm(plots, mean(image))")
    project.save()
    assert away(project).levels["cells"].classes.tolist() == truth(AWAY)
    with pytest.raises(oboa.OboaError, match=r"holds no fit of svm\(plots"):
        away("session")


@pytest.mark.parametrize(
    "feature",
    ["mean(stretch(nir))", "mean(principal_component(image, number=2))", "glcm_contrast(nir, levels=8)"],
)
def test_scalings_are_those_of_the_first_scene(here, feature):
    project = session()
    project.assign("cells", where=f"{feature} > 0", to="unclassified")
    # The left third has no wood, so anything fitted to it would differ.
    write("part.tif", pixels(HOME)[:, :, :16])
    applied = away(project, inputs={"image": "part.tif"})
    expected = project.levels["cells"][feature].reshape(4, 12)[:, :4].ravel()
    assert applied.levels["cells"][feature] == pytest.approx(expected)
    fresh = session(image="part.tif").levels["cells"][feature]
    assert fresh != pytest.approx(expected, rel=0.05)


def test_a_found_scale_and_a_terrain_constant_are_kept(here):
    hills = 300 * np.sin(np.arange(48) / 5) * np.ones((1, 16, 1), np.float32)
    project = oboa.Project({"image": "home.tif", "dem": write("dem.tif", hills, bands=[""])})
    project.segment("patches", mean_pixels=20, layers="minnaert(nir, dem, 50, 100)")
    write("dem_away.tif", hills[:, :, ::-1], west=9000, bands=[""])
    applied = away(project, inputs={"image": "away.tif", "dem": "dem_away.tif"})
    assert applied.fits["scale of patches"] == project.fits["scale of patches"]
    assert applied.results["minnaert of nir"] == project.results["minnaert of nir"]


def test_each_step_has_the_definitions_and_the_fit_that_it_had(here):
    swapped = plots(HOME, [9])
    swapped["label"] = swapped["label"].replace({"field": "wood", "wood": "field"})
    project = session(swapped=swapped)
    classify(project, "nearest(swapped, mean(image))")
    project.export("cells", to="first.csv")
    classify(project, "nearest(plots, mean(image))")
    project.merge("cells")
    classify(project, "nearest(plots, mean(image))")
    project.save()
    applied = away("session")
    with (here / "away" / "first.csv").open(encoding="utf-8-sig") as file:
        assert [row["class"] for row in csv.DictReader(file)] == truth([2 - each for each in AWAY])
    assert applied.levels["cells"].classes.tolist() == ["wood", "field", "wood", "water", "wood"]
    assert [fit.key for fit in applied.fits.records] == [fit.key for fit in project.fits.records]


def test_split_samples_repeats_and_includes_are_replayed(here):
    (here / "inner.yaml").write_text("oboa: 1\nprocess:\n  - merge: cells\n", encoding="utf-8")
    rules = RULES.replace("(plots,", "(part,").replace("checks}", "rest}")
    split = "  - split_samples: {samples: plots, train: part, test: rest, test_share: 0.2}\n"
    rules = rules.replace("process:\n", f"process:\n{split}") + "  - repeat: [{include: inner.yaml}]\n"
    (here / "rules.yaml").write_text(rules, encoding="utf-8")
    oboa.run("rules.yaml", out="split")
    (here / "inner.yaml").unlink()
    assert away("split").levels["cells"].classes.tolist() == ["wood", "field", "wood", "water", "wood"]


def test_params_can_be_set_and_an_applied_project_applies_again(here):
    assert set(away(params={"least": "1"}).levels["cells"].classes) == {"unclassified"}
    away()
    back = oboa.apply("away", inputs={"image": "home.tif"}, out="back")
    assert back.levels["cells"].classes.tolist() == truth(HOME)
    feature = "random_forest(plots, mean(image), mean(contrast), trees=25, label=wood)"
    assert oboa.open("away").levels["cells"][feature].round().sum() == truth(AWAY).count("wood")


def test_a_new_fit_in_the_same_folder_is_not_taken_from_the_cache(here):
    (here / "rules.yaml").write_text(RULES.replace("to: map.tif}", "to: a.csv}"), encoding="utf-8")
    write("part.tif", pixels(HOME)[:, :, 8:24])
    feature = "mean(contrast)"
    kept = away(inputs={"image": "part.tif"}).levels["cells"][feature]
    project = oboa.Project({"image": "part.tif"}, layers=dict(oboa.open("out").ruleset.layers), out="away")
    with project.workspace.cache.in_folder(here / "away"):
        project.segment("cells", method="chessboard", size=4)
        assert not np.allclose(project.levels["cells"][feature], kept, atol=0.001)


@pytest.mark.parametrize("term", ["nearest(plots, mean(image))", "mean(likelihood(plots, image))"])
def test_ground_unlike_the_samples_is_measured_and_mapped(here, term):
    project = session()
    classify(project, term)
    snow = pixels(AWAY)
    snow[0, :, :12] = 250
    unlike = away(project, inputs={"image": write("snow.tif", snow)}).results["unlike ground"]
    (share,) = unlike.shares.values()
    assert 0.25 <= share < 0.45
    assert "red" in str(unlike)
    with rasterio.open("away/unlike.tif") as file:
        distances = file.read(1)
    assert (distances[:, :12] > 10).all() and np.median(distances[:, 12:]) < 1


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (pixels(AWAY)[:1], {"bands": ["red"]}, "with the bands red, nir, but this one has"),
        (pixels(AWAY), {"bands": ["nir", "red"]}, "red, nir, but this one has nir, red"),
        (pixels(AWAY), {"size": 20}, "pixels of 10 x 10 m, but those of this 'image' are 20 x 20 m"),
    ],
)
def test_other_bands_or_pixels_are_refused(here, values, options, message):
    with pytest.raises(oboa.OboaError, match=message):
        away(inputs={"image": write("other.tif", values, **options)})
    assert not (here / "away" / "map.tif").exists()


def test_another_input_stays_only_where_it_covers_the_new_scene(here):
    write("dem.tif", np.ones((1, 16, 48), np.float32), bands=[""])
    parcels = geopandas.GeoDataFrame(
        {"kind": [1]}, geometry=[plots(HOME, [1, 9]).union_all().envelope], crs=32633
    )
    parcels.to_file("parcels.gpkg")
    project = session(dem="dem.tif", parcels="parcels.gpkg")
    project.assign("cells", where="mean(dem) > 0 and share(parcels == 1) > 0", to="unclassified")
    away(project, inputs={"image": write("later.tif", pixels(AWAY))})
    shifted = write("shifted.tif", pixels(AWAY), west=200)
    with pytest.raises(oboa.OboaError, match=r"needs 'dem' for this scene. Give it with --input dem=FILE"):
        away(project, inputs={"image": shifted})
    with pytest.raises(oboa.OboaError, match="needs 'parcels'"):
        away(project, inputs={"image": shifted, "dem": np.ones((16, 48))})


def test_what_cannot_be_repeated_is_refused(here, request):
    project = session()
    project.assign("cells", where=np.arange(48) < 5, to="unclassified")
    with pytest.raises(oboa.OboaError, match="Step 2, assign, rests on values from Python"):
        away(project)
    project = session()
    project.levels["cells"].classes = ["wood"] * 48
    project.save()
    with pytest.raises(oboa.OboaError, match="has classes from Python"):
        away("session")
    project.merge("cells")
    with pytest.raises(oboa.OboaError, match="Step 2, merge, rests on values from Python"):
        away(project)
    with pytest.raises(oboa.OboaError, match="an earlier oboa saved it"):
        away(request.path.parent / "format_1")
    with pytest.raises(oboa.OboaError, match="would overwrite an input"):
        away(out="out")
    with pytest.raises(oboa.OboaError, match=r"no input 'imag'. Did you mean 'image'"):
        away(inputs={"imag": "away.tif"})


def test_the_command_maps_each_scene_and_goes_on_after_one_that_does_not_match(here):
    (here / "tiles").mkdir()
    write("tiles/a.tif", pixels(AWAY), west=9000)
    write("tiles/b.tif", pixels(AWAY), size=30)
    write("tiles/c.tif", pixels(HOME), west=19000)
    outcome = CliRunner().invoke(main, ["apply", "out", "--each", "image=tiles/*.tif", "--out", "maps"])
    assert outcome.exit_code == 1 and "1 of 3 scenes failed: b" in outcome.output
    for name, stripes in (("a", AWAY), ("c", HOME)):
        assert oboa.open(f"maps/{name}").levels["cells"].classes.tolist() == truth(stripes)


def test_running_the_ruleset_on_another_image_says_that_it_fits_anew(here, caplog):
    oboa.run("rules.yaml", inputs={"image": write("part.tif", pixels(HOME)[:, :, :24])}, out="part")
    assert "This is a new fit, to the 12 samples of 'plots' on this image" in caplog.text
    with pytest.raises(oboa.OboaError, match=r"Another image means a new fit.*oboa apply"):
        oboa.run("rules.yaml", inputs={"image": "away.tif"}, out="away")
    caplog.clear()
    oboa.run("rules.yaml", inputs={"image": "part.tif", "plots": "plots.gpkg"}, out="part")
    assert "new fit" not in caplog.text


def test_a_vector_stays_only_inside_the_extent_that_it_served(here):
    plots(HOME, [1, 5]).to_file("roads.gpkg")
    west, east = ((500_000 + left, 4_999_840, 500_240 + left, 5_000_000) for left in (0, 240))
    project = oboa.Project({"image": "home.tif", "roads": "roads.gpkg"}, extent=west)
    project.segment("cells", method="chessboard", size=4)
    project.assign("cells", where="share(roads) > 0", to="unclassified")
    assert len(away(project, inputs={}, extent=west).levels["cells"]) == 24
    with pytest.raises(oboa.OboaError, match="needs 'roads'"):
        away(project, inputs={}, extent=east)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_in_another_district_of_dubai_the_unlike_ground_is_mapped_worse(scenes, tmp_path):
    dubai = scenes / "dubai"
    project = oboa.Project({"image": dubai / "rgb.tif", "plots": dubai / "task/many_1.tif"})
    project.segment("patches", layers="tones(image)", mean_pixels=250)
    project.train("patches", model="cover", samples="plots")
    project.classify("patches", by="cover")
    applied = oboa.apply(project, inputs={"image": dubai / "neighbour_rgb.tif"}, out=tmp_path)
    with (
        rasterio.open(tmp_path / "unlike.tif") as file,
        rasterio.open(dubai / "neighbour_cover.tif") as cover,
    ):
        unlike, codes = file.read(1) > 1, cover.read(1)
    names = np.array(["", "building", "land", "road", "vegetation", "water"])
    level = applied.levels["patches"]
    right = np.searchsorted(names, level.classes.astype(str))[level.labels - 1] == codes
    assert right[~unlike & (codes > 0)].mean() > right[unlike & (codes > 0)].mean() + 0.1


def test_parcels_are_needed_but_corrections_are_left_out(here):
    def parcel(west):
        return geopandas.GeoDataFrame(geometry=[plots(HOME, [1, 9], west).union_all().envelope], crs=32633)

    parcel(0).to_file("parcels.gpkg")
    inputs = {"image": "home.tif", "parcels": "parcels.gpkg", "fixes": "checks.gpkg"}
    project = oboa.Project(inputs, classes=dict.fromkeys(COVERS.tolist()))
    project.segment("fields", method="import", source="parcels")
    project.segment("cells", method="chessboard", size=4, below="fields")
    project.edit("cells", source="fixes")
    with pytest.raises(oboa.OboaError, match="needs 'parcels'"):
        away(project)
    applied = away(project, inputs={"image": "away.tif", "parcels": parcel(9000)})
    assert [record.name for record in applied.history] == ["segment", "segment"]


def test_a_param_that_asks_for_objects_of_another_size_is_refused(here):
    project = oboa.Project({"image": "home.tif"}, params={"size": 16, "limit": 1})
    project.segment("cells", mean_pixels="size")
    assert away(project, params={"size": 16, "limit": 2}).params["limit"] == 2
    with pytest.raises(oboa.OboaError, match="mean_pixels of 'cells' from 16 to 64, but apply keeps"):
        away(project, params={"size": 64})


def test_objects_of_another_size_are_put_down_to_the_kept_scale(here, caplog):
    project = oboa.Project({"image": "home.tif"})
    project.segment("cells", mean_pixels=16)
    away(project, inputs={"image": write("flat.tif", pixels(AWAY) / 100)})
    assert "The scale of the first scene is kept" in caplog.text


def test_a_level_that_python_dropped_is_dropped_again(tmp_path):
    image = write(tmp_path / "home.tif", pixels(HOME))
    project = oboa.Project({"image": image}, classes={"land": None}, out=tmp_path)
    project.segment("tiles", method="chessboard", size=16)
    project.segment("cells", method="chessboard", size=4, below="tiles")
    del project.levels["tiles"]
    project.assign("cells", to="land")
    project.merge("cells")
    applied = oboa.apply(project.save(), out=tmp_path / "again")
    assert {name: len(level) for name, level in applied.levels.items()} == {"cells": 1}


@pytest.mark.parametrize("looks_again", [False, True])
def test_a_step_keeps_its_own_fit_when_python_has_tried_another_of_that_name(tmp_path, looks_again):
    project = oboa.Project({"image": write(tmp_path / "home.tif", pixels(HOME))}, classes={"bright": None})
    project.segment("cells", method="chessboard", size=4)
    cells = project.levels["cells"]

    def look_at(*formulas):
        for formula in formulas:
            project.define(layers={"shade": formula})
            cells["mean(stretch(shade))"]

    look_at("red", "red * 9", "red")
    project.assign("cells", where="mean(stretch(shade)) > 0.5", to="bright")
    look_at(*["red * 5"] * looks_again)
    applied = oboa.apply(project, out=tmp_path)
    assert applied.levels["cells"].classes.tolist() == cells.classes.tolist()
    assert set(cells.classes) == {"bright", "unclassified"}
