import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

import oboa
from oboa.report.contents import map_data, page_rasters, page_tables
from tests.project.strips import BARE, DARK, GREEN, RULESET, run_strips
from tests.support import drawn, put_level


def page_of(project):
    return project.report().read_text(encoding="utf-8")


def features_in(page):
    data = json.loads(re.search('<script id="data" type="application/json">(.*?)</script>', page)[1])
    return {level["name"]: [each["text"] for each in level["features"]] for level in data["levels"]}


def test_a_run_writes_one_page_that_names_no_folder(tmp_path):
    run_strips(tmp_path)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert tmp_path.name not in page and "http://" not in page and "https://" not in page
    assert features_in(page)["strips"] == [
        "area",
        "pixels",
        "1 - stability",
        "greenness",
        "mean(nir)",
        "mean(red)",
        "brightness",
    ]


def test_assessments_appear_with_their_plot_and_fitted_constants_as_tables(tmp_path):
    rows = "".join(
        f"{x},{y},{name}\n" for (x, y), name in ((GREEN, "plants"), (BARE, "soil"), (DARK, "soil"))
    )
    (tmp_path / "truth.csv").write_text(f"x,y,class\n{rows}", encoding="utf-8")
    ruleset = RULESET.replace("params:", "  truth: {path: truth.csv, crs: 'EPSG:32633'}\nparams:")
    project = run_strips(tmp_path, ruleset + "  - assess: {level: strips, reference: truth}\n")
    project.scene.layer("principal_component(image, number=1)")
    page, assessment = page_of(project), project.results["accuracy of strips"]
    assert assessment._repr_html_() in page and page.count("data:image/png") == 1
    assert "variance_shares" in page
    assert assessment._repr_html_() in page_of(oboa.open(tmp_path / "out"))


def test_a_step_may_take_the_name_of_the_report(tmp_path):
    run_strips(tmp_path, RULESET + "  - sample_size: {level: strips, to: report.html}\n")
    assert "<canvas" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_custom_features_that_no_rule_uses_run_on_the_main_level_only(tmp_path):
    calls = []

    @oboa.feature
    def noted(objects):
        calls.append(objects.name)
        return objects.ids

    @oboa.feature
    def failing(objects):
        raise ValueError("no")

    project = drawn([[1, 1]], features={"a": "noted", "b": "failing"}, out=tmp_path)
    put_level(project, "fine", [[1, 2]], under="objects")
    features = features_in(page_of(project))
    assert calls == ["fine"] and "a" in features["fine"] and "b" not in features["fine"]


def test_repeated_steps_share_a_row(tmp_path):
    ruleset = RULESET + "  - repeat: {times: 3, steps: [{merge: strips}]}\n"
    assert page_of(run_strips(tmp_path, ruleset)).count("merge (strips.yaml:25) × 3") == 1


def test_many_features_and_bands_stay_within_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(map_data, "MOST_BYTES", 1_000_000)
    monkeypatch.setattr(page_rasters, "MOST_BANDS", 4)
    labels, noise = np.arange(1, 10_001).reshape(100, 100), np.random.default_rng(0).random((6, 100, 100))
    features = {f"f{number}": f"mean(b1) * {number}" for number in range(2, 60)}
    classes = {name: f"{name} > 0.5" for name in features}
    project = drawn(labels, noise, features=features, classes=classes, out=tmp_path)
    project.classify("objects", classes=list(classes))
    page = page_of(project)
    assert page.index('"use strict"') - page.index('<script id="data"') < 1_050_000
    for note in ("Not among the features", "values are left out", "Not among the bands to show: b5, b6."):
        assert note in page


@pytest.mark.parametrize("values", [[[np.nan, np.nan]], [[7, 7]], [[-1e300, 1e300]], [[0, np.inf]]])
@pytest.mark.filterwarnings("error::RuntimeWarning:oboa.report")
def test_any_values_make_a_page(tmp_path, values):
    assert "area" in features_in(page_of(drawn([[1, 2]], values, out=tmp_path)))["objects"]


def test_no_folder_is_named_by_includes_options_or_errors(tmp_path):
    folder = tmp_path / "secret client"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/more.yaml").write_text("oboa: 1\nprocess:\n- include: ../parts/last.yaml\n")
    (folder / "parts/last.yaml").write_text("oboa: 1\nprocess:\n- assign: {level: strips, to: soil}\n")
    project = run_strips(folder, RULESET + f"  - include: {(folder / 'parts/more.yaml').as_posix()}\n")
    project.include(folder / "parts/last.yaml")
    pages = [
        page_of(project),
        page_of(oboa.apply(folder / "out", inputs={"image": folder / "image.tif"}, out=tmp_path / "applied")),
    ]
    (folder / "image.tif").unlink()
    pages.append(page_of(oboa.open(folder / "out")))
    assert "The image is not shown" in pages[-1]
    for page in pages:
        assert "assign (last.yaml:3)" in page
        assert "secret" not in page and tmp_path.name not in page and "parts/" not in page


def test_no_folder_is_named_by_a_result_though_html_spells_it_otherwise(tmp_path):
    folder = tmp_path / "O'Secret & sons"
    folder.mkdir()
    project = run_strips(folder)
    project.scene.fits.results["source"] = {"file": folder / "image.tif"}
    page = page_of(project)
    assert "<td>image.tif</td>" in page
    assert "Secret" not in page


def test_what_rules_use_is_the_last_to_be_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(map_data, "MOST_BYTES", 600_000)
    labels, noise = np.arange(1, 10_001).reshape(100, 100), np.random.default_rng(0).random((100, 100))
    features = {f"f{number}": f"mean(image) * {number}" for number in range(2, 60)}
    project = drawn(labels, noise, features=features, classes={"high": "f59 > 30"}, out=tmp_path)
    project.classify("objects", classes=["high"])
    page = page_of(project)
    assert "f59" in features_in(page)["objects"] and "f58" not in features_in(page)["objects"]
    assert "values are left out" not in page


def test_plots_follow_class_colours_and_none_is_dropped_unmentioned(tmp_path, monkeypatch):
    monkeypatch.setattr(page_tables, "MOST_PLOTS", 1)
    (tmp_path / "truth.csv").write_text(
        f"x,y,class\n{GREEN[0]},{GREEN[1]},plants\n{BARE[0]},{BARE[1]},soil\n"
    )
    ruleset = RULESET.replace("params:", "  truth: {path: truth.csv, crs: 'EPSG:32633'}\nparams:")
    ruleset += "  - assess: {level: strips, reference: truth}\n" * 2
    run_strips(tmp_path, ruleset)
    runs = oboa.watch(tmp_path / "strips.yaml", out=tmp_path / "out")
    for color in ("2e7d32", "ff00fe"):
        (tmp_path / "strips.yaml").write_text(ruleset.replace("2e7d32", color), encoding="utf-8")
        next(runs)
        page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
        (plot,) = re.findall('data:image/png;base64,([^"]+)', page)
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(plot))).convert("RGB"))
        assert (pixels == [*bytes.fromhex(color)]).all(axis=2).sum() > 50
        assert page.count("Its plot is left out") == 1
    runs.close()
    assert page_of(oboa.open(tmp_path / "out")).count("Its plot is left out") == 2
