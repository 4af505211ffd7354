import numpy as np
import pandas as pd
import pytest

import oboa
from tests.classification.learned.farmland import all_scores, class_map, farmland, patches, plots, trained
from tests.support import drawn

IMAGE, TRUTH = farmland()
PLOTS = plots(TRUTH)
# Four objects in a row, and how likely each is to be beech, oak or water.
TABLE = pd.DataFrame(
    [[0.6, 0.1, 0.3], [0.3, 0.25, 0.45], [0.1, 0.1, 0.8], [0.2, 0.7, 0.1]],
    pd.Index([1, 2, 3, 4], name="id"),
    ["beech", "oak", "water"],
)


def classes_by(table=TABLE, classes=None, **options):
    project = drawn([[1, 2, 3, 4]], classes=classes)
    project.classify("objects", by=table, classes=options.pop("listed", None), **options)
    return project.levels["objects"].classes.tolist()


def test_a_table_goes_by_its_index_and_makes_its_classes():
    assert classes_by(TABLE.iloc[[3, 0, 2]]) == ["beech", "unclassified", "water", "oak"]


def test_labels_find_their_classes_whatever_the_spelling():
    assert classes_by(classes={"Beech": None})[0] == "Beech"


def test_a_condition_caps_its_class():
    assert classes_by(classes={"water": "mean(image) > 2"}) == ["beech", "beech", "water", "oak"]


def test_a_parent_has_the_sum_of_its_children_when_it_is_listed():
    forest = {"forest": {"children": {"beech": None, "oak": None}}, "water": None}
    assert classes_by(classes=forest)[1] == "water"
    assert classes_by(classes=forest, listed=["forest", "water"]) == ["beech", "beech", "water", "oak"]


def test_a_parents_condition_caps_the_labels_below_it():
    forest = {"forest": {"when": "mean(image) > 1", "children": {"beech": None, "oak": None}}}
    assert classes_by(classes=forest) == ["water", "water", "water", "oak"]


def test_rules_divide_a_learned_class_and_compete_with_it():
    classes = {"water": {"children": {"deep": "mean(image) == 3"}}, "cloud": "mean(image) == 1", "oak": None}
    assert classes_by(classes=classes, listed=["cloud", "water", "oak"]) == ["cloud", "water", "deep", "oak"]


def test_min_membership_leaves_doubtful_objects_out():
    assert classes_by(min_membership=0.5)[:2] == ["beech", "unclassified"]


def test_smoothing_lets_neighbours_outvote_a_narrow_lead():
    table = pd.DataFrame({"a": [0.9, 0.45, 0.9, 0.0], "b": [0.1, 0.55, 0.1, 1.0]}, [1, 2, 3, 4])
    assert classes_by(table) == ["a", "b", "a", "b"]
    assert classes_by(table, neighbour_share=0.3) == ["a", "a", "a", "b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.set_axis([1, 2, 3, 9]), "id"),
        (TABLE * 100, "between 0 and 1"),
        (TABLE.assign(oak="x"), "numbers"),
    ],
)
def test_a_table_that_is_no_scores_is_refused(table, message):
    with pytest.raises(oboa.OboaError, match=message):
        classes_by(table)


def test_an_explanation_gives_each_score_and_condition():
    project = patches(IMAGE, PLOTS, classes={"wood": "area > 1"})
    project.train("patches", model="cover", samples="plots")
    project.classify("patches", by="cover")
    reason, scores = project.explain(0.5, -0.5)["patches"], all_scores(project)[:, 0]
    assert reason.terms["crop"]["score(cover, crop)"] == pytest.approx(scores[0], abs=1e-6)
    assert reason.terms["wood"]["score(cover, wood)"] == pytest.approx(scores[2], abs=1e-6)
    assert reason.terms["wood"]["area > 1"] == 1


def test_merged_objects_get_the_mean_score_of_their_pixels():
    project = trained(IMAGE, PLOTS)
    before = all_scores(project)[0][project.levels["patches"].labels - 1]
    project.merge("patches")
    labels = project.levels["patches"].labels.ravel() - 1
    np.testing.assert_allclose(
        all_scores(project)[0], np.bincount(labels, before.ravel()) / np.bincount(labels)
    )


def test_training_again_changes_the_scores_that_rules_see():
    project = trained(IMAGE, PLOTS)
    before = all_scores(project)
    project.train("patches", model="cover", samples="plots", priors={"crop": 9, "grass": 1, "wood": 1})
    assert (all_scores(project)[0] > before[0]).all()


RULES = """\
oboa: 1
inputs: {{image: image.tif, plots: plots.gpkg}}
classes:
  sure: score(cover, wood) > 0.5
process:
  - segment: {{level: patches, method: chessboard, size: 2}}
  - train: {{model: cover, level: patches, samples: plots}}
  - {step}
"""


@pytest.fixture
def ruleset(tmp_path):
    from affine import Affine

    from tests.support import write_raster

    write_raster(tmp_path / "image.tif", IMAGE, transform=Affine(1, 0, 500_000, 0, -1, 0))
    PLOTS.set_geometry(PLOTS.translate(500_000)).set_crs(32633).to_file(tmp_path / "plots.gpkg")

    def write(step):
        (tmp_path / "rules.yaml").write_text(RULES.format(step=step))
        return tmp_path / "rules.yaml"

    return write


def test_a_ruleset_may_name_the_labels_as_classes(ruleset, tmp_path):
    step = 'assign: {level: patches, where: "score(cover, crop) > 0.5", to: crop}'
    project = oboa.run(ruleset(step), out=tmp_path / "out")
    assert np.mean((class_map(project) == "crop") == (TRUTH == 0)) > 0.9


def test_a_rerun_fits_and_scores_nothing(ruleset, tmp_path, monkeypatch):
    first = oboa.run(ruleset("classify: {level: patches, by: cover}"), out=tmp_path / "out")
    monkeypatch.setattr("oboa.classification.learned.level_scorer.LevelScorer.__init__", None)
    again = oboa.run(
        ruleset("classify: {level: patches, by: cover, min_membership: 0}"), out=tmp_path / "out"
    )
    np.testing.assert_array_equal(all_scores(first), all_scores(again))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("classify: {level: patches, by: covr}", "Did you mean 'cover'"),
        ("classify: {level: patches}", "needs 'classes'"),
        ("classify: {level: patches, classes: sure, neighbour_share: 0.5}", "needs 'by'"),
        ('assign: {level: patches, where: "score(cover, oak) > 0", to: crop}', "no label 'oak'"),
    ],
)
def test_check_finds_mistakes_about_models(ruleset, tmp_path, step, message):
    with pytest.raises(oboa.OboaError, match=message):
        oboa.check(ruleset(step), out=tmp_path / "out")
