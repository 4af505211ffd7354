"""A map knows exactly which samples trained it."""

import numpy as np
import pytest

import oboa
from tests.classification.sampled import boxes, points

IMAGE = np.tile(np.repeat([10.0, 90.0], 4), (4, 1)) + np.arange(8)
CLASSES = ["dark", "bright"]


@pytest.fixture
def project(tmp_path):
    folds = {"a": points(CLASSES * 2, [0, 5, 2, 7], 0), "b": points(CLASSES * 2, [1, 4, 3, 6], 3)}
    project = oboa.Project({"image": IMAGE, **folds}, classes=dict.fromkeys([*CLASSES, "wide"]), out=tmp_path)
    project.segment("cells", method="chessboard", size=1)
    return project


def learn(project, samples, level="cells", term="nearest({}, mean(image))", **domain):
    project.define(classes=dict.fromkeys(CLASSES, term.format(samples)))
    project.classify(level, classes=CLASSES, **domain)


def behind(project, level="cells"):
    return sorted(samples.name for samples in project.levels[level].trained_on)


@pytest.mark.parametrize(
    "term",
    ["nearest({}, mean(image))", "mean(likelihood({}, image))", "random_forest({}, mean(image), trees=9)"],
)
def test_folds_can_swap_again_and_again(project, term):
    for train, test in ("ab", "ba", "ab"):
        learn(project, train, term=term)
        assert behind(project) == [train]
        assert project.assess(level="cells", reference=test).to_json()["samples"] == 4


def test_objects_that_keep_an_earlier_class_keep_its_samples(project):
    learn(project, "a")
    learn(project, "b", where="mean(image) > 50")
    assert behind(project) == ["a", "b"]
    project.assign("cells", to="unclassified")
    assert behind(project) == []


def test_a_map_by_rules_has_no_samples_even_beside_a_trained_one(project):
    learn(project, "a")
    project.segment("blocks", scale=5, above="cells")
    project.assign("blocks", where="mean(image) > 50", to="bright")
    assert behind(project, "blocks") == []
    project.assign("blocks", where="rel_area(dark) > 0.5", to="dark")
    assert behind(project, "blocks") == ["a"]


def test_classes_that_are_made_from_trained_ones_inherit_their_samples(project):
    learn(project, "a")
    project.assign("cells", only=CLASSES, to="wide")
    assert behind(project) == ["a"]


def test_borders_that_trained_classes_drew_outlast_those_classes(project):
    learn(project, "a")
    project.merge("cells", where="area > 0")
    learn(project, "b")
    assert behind(project) == ["a", "b"]
    project.segment("cells", method="chessboard", size=1)
    assert behind(project) == []


def test_a_model_that_a_refused_step_fitted_first_still_counts(project):
    with pytest.raises(oboa.OboaError, match="must lie between 0 and 1"):
        project.assign("cells", where="mean(likelihood(a, image))", to="dark")
    assert not project.models
    project.assign("cells", where="mean(likelihood(a, image)) > 1.5", to="dark")
    assert behind(project) == ["a"]
    assert list(project.models) == ["likelihood(a, image)"]


def test_a_value_that_was_worked_out_before_still_counts(project):
    project.levels["cells"]["nearest(a, mean(image), label=dark)"]
    project.assign("cells", where="nearest(a, mean(image), label=dark) > 0.5", to="dark")
    assert behind(project) == ["a"]


def test_a_custom_feature_is_traced(project):
    @oboa.feature
    def darkness(objects):
        return objects["nearest(b, mean(image), label=dark)"]

    project.assign("cells", where="darkness > 0.5", to="dark")
    assert behind(project) == ["b"]


def test_induced_rules_rest_on_their_samples_whenever_they_are_used(project):
    rules = project.induce(level="cells", samples="b", features="mean(image)", to="rules.yaml")
    assert behind(project) == ["b"]
    project.assign("cells", to="unclassified")
    project.classify("cells", classes=list(rules.parts))
    assert behind(project) == ["b"]


def test_a_trained_model_brings_its_samples_and_those_behind_its_features(project):
    project.train("cells", model="plain", samples="a", learners="extra_trees")
    project.train(
        "cells", model="stacked", samples="b", features="score(plain, dark)", learners="extra_trees"
    )
    project.classify("cells", by="plain")
    assert behind(project) == ["a"]
    project.classify("cells", by="stacked")
    assert behind(project) == ["a", "b"]


def test_a_layer_is_scored_without_only_its_own_samples(project):
    project.define(layers={"first": "likelihood(a, image)", "second": "likelihood(b, image)"})
    for layer, test in (("first", "b"), ("second", "a"), ("first", "b")):
        assert project.assess(layer=layer, reference=test).to_json()["samples"] == 4
    with pytest.raises(oboa.OboaError, match="train"):
        project.assess(layer="first", reference="a")


def test_the_record_outlasts_saving(project, tmp_path):
    learn(project, "a")
    project.merge("cells")
    learn(project, "b")
    project.segment("cells", method="chessboard", size=1)
    learn(project, "b")
    project.save()
    assert behind(oboa.open(tmp_path)) == ["b"]
    project.merge("cells")
    project.assign("cells", to="wide")
    project.save()
    assert behind(oboa.open(tmp_path)) == ["b"]


def computed_from_a(project):
    """`middle` is the mean of the objects that the samples "a" call bright, less 40. No class is left."""
    learn(project, "a")
    project.compute("cells", only="bright", values={"middle": "level_mean(mean(image)) - 40"})
    project.assign("cells", to="unclassified")


@pytest.mark.parametrize(
    "where",
    [
        "mean(image) > middle",
        "mean(image) > middle / 2 + 1",
        "high",
        "mean(over) > 0",
        "rises(area, 0, middle) > 0",
    ],
)
def test_a_computed_value_brings_its_samples_to_the_rules_that_use_it(project, where):
    computed_from_a(project)
    project.define(layers={"over": "image - middle"}, features={"high": "mean(image) > middle"})
    project.assign("cells", where="mean(image) > 50", to="bright")
    assert behind(project) == []
    project.assign("cells", where=where, to="bright")
    assert behind(project) == ["a"]


def test_a_computed_value_is_traced_through_options_layers_and_saving(project, tmp_path):
    computed_from_a(project)
    project.segment("blocks", scale="middle", above="cells")
    assert behind(project, "blocks") == ["a"]
    with pytest.raises(oboa.OboaError, match="train"):
        project.assess(layer="image > middle", reference="a", mapping={"dark": 0, "bright": 1})
    project.save()
    reopened = oboa.open(tmp_path, inputs={"image": IMAGE})
    reopened.assign("cells", where="mean(image) > middle", to="bright")
    assert behind(reopened) == ["a"]


def test_a_value_computed_without_samples_brings_none(project):
    computed_from_a(project)
    project.compute("cells", values={"middle": "otsu(mean(image))"})
    project.assign("cells", where="mean(image) > middle", to="bright")
    assert behind(project) == []


def test_values_from_python_rest_on_the_samples_whose_results_it_has_read(project, tmp_path):
    cells = project.levels["cells"]
    learn(project, "b")
    project.assign("cells", to="unclassified")
    cells["plain"] = cells["mean(image)"] > 50
    learnt = cells["nearest(a, mean(image), label=dark)"] > 0.5
    cells["learnt"] = learnt
    project.save()
    reopened = oboa.open(tmp_path)
    for own, where, samples in [
        (project, "plain", []),
        (reopened, "learnt", ["a"]),
        (project, learnt, ["a"]),
    ]:
        own.assign("cells", where=where, to="dark")
        assert behind(own) == samples


def test_classes_that_python_passes_through_keep_their_samples(project):
    learn(project, "a")
    project.levels["cells"].classes = list(project.levels["cells"].classes)
    assert behind(project) == ["a"]
    with pytest.raises(oboa.OboaError, match="train"):
        project.assess("cells", reference="a")


def test_a_custom_feature_that_takes_samples_learns_from_them(project):
    @oboa.feature
    def is_sampled(objects, samples: oboa.Samples):
        return np.isin(objects.ids, objects.labels[samples.rows, samples.cols])

    project.assign("cells", where="is_sampled(b)", to="dark")
    assert behind(project) == ["b"]


@pytest.mark.parametrize("reopen", [False, True])
def test_corrected_ground_counts_in_no_score(project, tmp_path, reopen):
    truth = boxes(CLASSES, [(0, 0, 4, 4), (0, 4, 4, 8)])
    # The second polygon holds no pixel's centre, and corrects the pixel under it.
    fixes = boxes(["bright", "bright"], [(0, 4, 2, 8), (3.1, 4.1, 3.3, 4.3)])
    project.define(inputs={"truth": truth, "fixes": fixes})
    project.assign("cells", to="dark")
    project.edit("cells", source="fixes")
    if reopen:
        project.save()
        project = oboa.open(tmp_path, inputs={"truth": truth, "a": points(CLASSES * 2, [0, 5, 2, 7], 0)})
    assert project.assess("cells", reference="truth").overall == pytest.approx(16 / 23)
    assert project.assess("cells", reference="a").left_out["training"] == 2


def test_what_a_condition_excludes_is_not_said_to_be_off_the_map(project):
    learn(project, "a")
    result = project.assess("cells", reference="b", where="mean(image) < 95")
    assert "outside the chosen objects" in str(result) and result.left_out["outside"] == 1


def test_a_model_rests_on_the_samples_that_chose_its_objects(project):
    learn(project, "a")
    project.train("cells", model="second", samples="b", only=CLASSES, learners="extra_trees")
    project.assign("cells", to="unclassified")
    project.classify("cells", by="second")
    assert behind(project) == ["a", "b"]
