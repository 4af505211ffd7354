"""Tuning on a synthetic ramp, whose right thresholds are known, and on the synthetic forest."""

import re
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import oboa
from oboa.advice.tuning.param_search import ParamSearch
from oboa.expressions.ruleset import ParamRange
from oboa.objects.measure import block_sums
from oboa.ruleset.step import STEPS, load_builtins
from tests.support import command, write_raster

ROOT = Path(__file__).parents[2]
IMAGE = np.random.default_rng(0).uniform(0, 100, (20, 20)).astype("f4").repeat(2, 0).repeat(2, 1)
RULES = """\
oboa: 1   # Größe
inputs: {image: image.tif}
params:
  line: {value: 20, between: [0, 100]}   # chosen by eye
  idle: {value: 3, between: [1, 9]}
classes: {low: mean(image) < line, high: otherwise}
process:
  - segment: {level: cells, method: chessboard, size: 2}
  - classify: {level: cells, classes: [low, high]}
  - merge: cells
  - export: {level: cells, to: cells.gpkg}
"""


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("image.tif", IMAGE)
    Path("rules.yaml").write_text(RULES, encoding="utf-8")
    return Path("rules.yaml")


def points(labels, **columns):
    """A point in each cell of 2 x 2 pixels."""
    rows, cols = np.indices((20, 20)).reshape(2, -1)
    places = geopandas.points_from_xy(500_005 + 20 * cols, 4_999_995 - 20 * rows, crs=32633)
    return geopandas.GeoDataFrame({"class": np.ravel(labels), **columns}, geometry=places)


def split_at(line):
    return np.where(IMAGE[::2, ::2] < line, "low", "high").ravel()


def test_a_threshold_is_found_and_only_its_value_is_rewritten(rules):
    rules.write_bytes(b"\xef\xbb\xbf" + RULES.replace("\n", "\r\n").encode())
    before = rules.read_bytes()
    points(split_at(63)).to_file("plots.gpkg")
    done = command("tune", rules, "--reference", "plots.gpkg")
    found = oboa.check(rules).params
    assert found["line"] == pytest.approx(63, abs=1)
    assert found["idle"] == 3
    assert rules.read_bytes() == before.replace(b"value: 20", f"value: {found['line']:g}".encode())
    assert "held out" in done.stdout
    assert {path.name for path in Path().iterdir()} == {"image.tif", "plots.gpkg", "rules.yaml"}


def test_kappas_are_those_of_scikit_learn(rules):
    truth = split_at(63)
    truth[::7] = "high"
    tuning = oboa.tune(rules, points(truth), write=False)
    assert tuning.kappa_before == pytest.approx(cohen_kappa_score(truth, split_at(20)))
    assert tuning.kappa_fitted == pytest.approx(cohen_kappa_score(truth, split_at(tuning.params["line"])))
    assert tuning.trials <= 200
    assert rules.read_text(encoding="utf-8") == RULES
    tuning.save("tuning.png")


def test_what_only_fits_noise_is_seldom_taken(rules):
    noise = [np.random.default_rng(seed).choice(["low", "high"], 400) for seed in range(8)]
    tunings = [oboa.tune(rules, points(each), trials=30, write=False) for each in noise]
    fitted, held_out = np.mean([(each.kappa_fitted, each.kappa_held_out) for each in tunings], axis=0)
    assert fitted > held_out + 0.02
    assert sum(each.gained for each in tunings) <= 2
    assert all(each.params == each.before for each in tunings if not each.gained)


def test_values_that_are_right_stay(rules):
    assert not oboa.tune(rules, points(split_at(20)), trials=20).gained
    assert rules.read_text(encoding="utf-8") == RULES


def test_trials_on_thresholds_measure_nothing_again(rules, monkeypatch):
    passes, measure = [], block_sums.measure_moments
    monkeypatch.setattr(block_sums, "measure_moments", lambda *given: passes.append(1) or measure(*given))
    assert oboa.tune(rules, points(split_at(63)), trials=20).trials == 20
    assert len(passes) == 1


def test_a_size_is_tuned_in_whole_numbers_in_the_file_that_defines_it(rules):
    Path("part.yaml").write_text(
        "oboa: 1\nparams:\n  side:\n    value: 8\n    between: [0, 10]\n    whole: true\n"
        "process:\n  - segment: {level: cells, method: chessboard, size: side}\n"
    )
    rules.write_text(re.sub("segment: .*", "include: part.yaml", RULES), encoding="utf-8")
    tuning = oboa.tune(rules, points(split_at(50)), params={"line": 50, "idle": 1})
    assert tuning.params == {"side": 2}
    assert "value: 2\n" in Path("part.yaml").read_text()


def test_labels_can_be_renamed_joined_and_ignored(rules):
    truth = np.select([IMAGE < 30, IMAGE < 63, IMAGE < 90], ["a", "b", "high"], "cloud")[::2, ::2]
    tuning = oboa.tune(rules, points(truth), mapping={"a": "low", "b": "low", "cloud": ""})
    assert tuning.kappa_fitted > 0.98
    with pytest.raises(oboa.OboaError, match="match no class"):
        oboa.tune(rules, points(truth))


def test_a_recorded_design_weighs_the_points(rules):
    truth = split_at(63)
    weights = np.where(truth == "low", 1.0, 5.0)
    areas = np.where(truth == "low", (truth == "low").sum(), 5.0 * (truth == "high").sum())
    drawn = points(truth, design="stratified", stratum=truth, stratum_ha=areas, weight=weights)
    expected = cohen_kappa_score(truth, split_at(20), sample_weight=weights)
    assert oboa.tune(rules, drawn, trials=10, field="class").kappa_before == pytest.approx(expected)


def test_the_samples_that_trained_the_map_cannot_tune_it(rules):
    points(split_at(63)).to_file("plots.gpkg")
    trained = RULES.replace("image.tif", "image.tif, plots: plots.gpkg")
    rules.write_text(trained.replace("mean(image) < line", '"nearest(plots, mean(image))"'), encoding="utf-8")
    with pytest.raises(oboa.OboaError, match="did not train it"):
        oboa.tune(rules, "plots")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("20", "no param to tune"),
        ("{value: 20, between: [30, 100]}", r"rules.yaml:4:\d+: the value lies outside"),
        ("{value: 20, between: [100, 0]}", "the lowest value and then the highest"),
        ("{between: [0, 100]}", "needs 'value'"),
        ("{value: 2.5, between: [0, 9], whole: true}", "whole numbers"),
    ],
)
def test_a_range_that_makes_no_sense_is_refused(rules, written, message):
    rules.write_text(RULES.replace("{value: 20, between: [0, 100]}", written), encoding="utf-8")
    with pytest.raises(oboa.OboaError, match=message):
        oboa.tune(rules, points(split_at(63)), params={"idle": 1})


def test_trials_leave_out_only_the_steps_that_describe_the_map():
    load_builtins()
    left_out = {name for name, step in STEPS.items() if step.describes}
    assert left_out >= {"assess", "change", "compare", "design_study", "export", "segmentation_quality"}
    assert not left_out & {"classify", "edit", "sample", "split_samples", "train"}


def test_the_synthetic_forest_recovers_from_poor_thresholds(tmp_path):
    """The map is scored on the truth that it is tuned to, so this tests the search, and not the map."""
    for name in ("rulesets", "sample_data/forest"):
        shutil.copytree(ROOT / name, tmp_path / name)
    ruleset, part = (
        tmp_path / "rulesets/forest_integrated.yaml",
        tmp_path / "rulesets/parts/forest_refinement.yaml",
    )

    def kappa():
        return oboa.run(ruleset, out=tmp_path / "out").results["accuracy of patches"].kappa

    expert = kappa()
    text = part.read_text(encoding="utf-8")
    for good, poor in {"1200": 1700, "700": 350, "68": 58, "96": 108}.items():
        text = text.replace(f"{{value: {good},", f"{{value: {poor},")
    part.write_text(text, encoding="utf-8")
    assert kappa() < expert - 0.08
    assert oboa.tune(ruleset, "truth", trials=200).gained
    assert kappa() >= expert


def test_a_pixel_model_follows_the_samples_that_a_param_labels(rules):
    steps = """\
  - sample: {level: cells, n: 200, labels: image >= line, name: drawn}
  - assign: {level: cells, to: low}
  - assign: {level: cells, where: "mean(likelihood(drawn, image)) > 0.5", to: high}
  - merge"""
    rules.write_text(RULES.replace("  - merge", steps), encoding="utf-8")
    tuning = oboa.tune(rules, points(split_at(63)), trials=40, params={"idle": 3}, write=False)
    assert tuning.params["line"] == pytest.approx(63, abs=8)


def test_ctrl_c_in_a_trial_ends_the_search_as_itself():
    asked = []

    def trial(values):
        asked.append(values)
        raise KeyboardInterrupt

    search = ParamSearch({"a": ParamRange(0, 1, False, None)}, (0.5,), oboa.OboaError("It failed."), trial)
    with pytest.raises(KeyboardInterrupt):
        search.best(np.arange(1), until=50)
    assert len(asked) == 1
