import numpy as np
import pytest

import oboa
from oboa.classification.learned import fitting, level_scorer
from tests.classification.learned.farmland import (
    COVERS,
    all_scores,
    class_map,
    farmland,
    patches,
    plots,
    share_right,
    trained,
)
from tests.classification.sampled import boxes, points

IMAGE, TRUTH = farmland()
PLOTS = plots(TRUTH)


@pytest.fixture(scope="module")
def project():
    return trained(IMAGE, PLOTS)


def test_context_makes_a_better_map_than_the_objects_own_means(project):
    alone = trained(IMAGE, PLOTS, features="mean(image)", neighbour_share=0)
    assert alone.models["cover"].features == tuple(f"mean(b{n}) (object)" for n in (1, 2, 3))
    assert 1 - share_right(project, TRUTH) < (1 - share_right(alone, TRUTH)) / 3


def test_scores_add_up_to_1_and_the_best_gives_the_class(project):
    scores, objects = all_scores(project), project.levels["patches"]
    np.testing.assert_allclose(scores.sum(axis=0), 1, atol=1e-5)
    assert (np.array(COVERS)[scores.argmax(axis=0)] == objects.classes).all()
    np.testing.assert_allclose(objects["uncertainty(cover)"], 1 - objects["stability"], atol=1e-5)


def test_wrong_objects_are_the_uncertain_ones(project):
    objects = project.levels["patches"]
    doubt = objects["uncertainty(cover)"][objects.labels - 1]
    right = class_map(project) == np.array(COVERS)[TRUTH]
    assert doubt[~right].mean() > doubt[right].mean() + 0.2


def test_the_report_counts_each_sample_once_and_names_the_telling_layer():
    noise = np.random.default_rng(1).normal(50, 5, TRUTH.shape)
    project = patches(noise, PLOTS, inputs={"telling": TRUTH + noise / 100})
    report = project.train(
        "patches", model="cover", samples="plots", features=["mean(image)", "mean(telling)"]
    )
    assert report.confusion.sum(axis=1).tolist() == project.models["cover"].counts.tolist()
    assert report.accuracy > 0.95
    assert report.importances["mean(telling)"] > 0.9
    assert sum(report.to_json()["weights"].values()) == pytest.approx(1)
    assert report.plot().axes


def test_cross_validation_does_not_score_a_polygon_by_its_own_objects():
    """The labels are random, so only a leak from a polygon's other objects could get them right."""
    random = np.random.default_rng(0)
    image = np.kron(random.normal(size=(3, 12, 12)), np.ones((8, 8)))
    cells = [(top, left, top + 8, left + 8) for top in range(0, 96, 16) for left in range(0, 96, 16)]
    project = patches(image, boxes(random.permutation(["a", "b", "c"] * 12), cells))
    report = project.train("patches", model="cover", samples="plots", context="none", groups="none")
    assert report.accuracy < 0.6
    assert report.confused[0][2] == (report.confusion * (1 - np.eye(3))).max()


@pytest.mark.parametrize("learner", ["extra_trees", "kernel", "local", "linear", "random_forest"])
def test_each_learner_can_be_named(learner):
    project = trained(IMAGE, PLOTS, learners=learner)
    assert project.results["model cover"].to_json()["weights"] == {learner: pytest.approx(1)}
    assert share_right(project, TRUTH) > 0.88


def test_given_weights_are_kept():
    project = trained(IMAGE, PLOTS, learners={"kernel": 3, "linear": 1})
    assert project.results["model cover"].to_json()["weights"] == {"kernel": 0.75, "linear": 0.25}


def test_priors_scale_the_odds_as_bayes_rule_says():
    equal, skewed = (
        all_scores(trained(IMAGE, PLOTS, learners="linear", priors=priors))
        for priors in ("equal", {"crop": 0.6, "Grass": 0.2, "wood": 0.2})
    )
    np.testing.assert_allclose(skewed[0] / skewed[1], 3 * equal[0] / equal[1], rtol=1e-4)


def test_a_class_that_was_sampled_too_often_does_not_flood_the_map():
    image, truth = farmland(noise=25)
    samples = plots(truth, (80, 8, 8))
    as_sampled, corrected = (trained(image, samples, priors=priors) for priors in ("samples", "map"))
    crop = [np.mean(class_map(each) == "crop") for each in (as_sampled, corrected)]
    assert abs(crop[1] - 1 / 3) < abs(crop[0] - 1 / 3) / 2


def test_a_large_polygon_counts_no_more_than_a_small_one():
    image, truth = farmland(noise=25)
    windows, names = [], []
    for code, side in enumerate([14, 4, 4]):
        for top, left in 16 * np.argwhere(truth[::16, ::16] == code)[::3]:
            windows.append((top, left, top + side, left + side))
            names.append(COVERS[code])
    project = trained(image, boxes(names, windows), priors="equal")
    assert project.models["cover"].counts.tolist() == [196, 16, 16]
    np.testing.assert_allclose(project.models["cover"].learner.factors, 1)
    assert 0.2 < np.mean(class_map(project) == "crop") < 0.5


def test_an_input_called_elevation_is_learnt_from():
    flat = np.random.default_rng(0).normal(size=IMAGE.shape)
    project = patches(flat, PLOTS, inputs={"elevation": 100.0 * TRUTH})
    right = []
    for elevation in (None, "none"):
        project.train("patches", model="cover", samples="plots", elevation=elevation)
        project.classify("patches", by="cover")
        right.append(share_right(project, TRUTH))
    assert right[0] > right[1] + 0.15


@pytest.mark.parametrize("bands", [1, 2, 200])
def test_any_number_of_bands(bands):
    random = np.random.default_rng(0)
    image = random.normal(1, 0.3, (bands, 1, 1)) * TRUTH + random.normal(0, 0.4, (bands, *TRUTH.shape))
    assert share_right(trained(image, PLOTS), TRUTH) > 0.9


def test_gaps_and_empty_bands_leave_no_object_without_a_class():
    image = np.concatenate([IMAGE, IMAGE[:1] + 1, np.full_like(IMAGE[:1], np.nan), np.ones_like(IMAGE[:1])])
    image[0, :40], image[3, 60:] = np.nan, np.nan
    project = oboa.Project({"whole": IMAGE, "image": image, "plots": PLOTS})
    project.segment("patches", method="chessboard", size=2)
    project.train("patches", model="cover", samples="plots", layers="image")
    project.classify("patches", by="cover")
    assert share_right(project, TRUTH) > 0.9
    assert "unclassified" not in project.levels["patches"].classes


def test_an_object_without_any_value_gets_no_score():
    image = IMAGE.copy()
    image[:, :10, :10] = np.nan
    project = oboa.Project({"whole": IMAGE, "image": image, "plots": PLOTS})
    project.segment("patches", method="chessboard", size=2)
    project.train("patches", model="cover", samples="plots", layers="image")
    project.classify("patches", by="cover")
    assert ((class_map(project) == "unclassified") == np.isnan(image[0])).all()


def test_the_unit_of_the_bands_does_not_matter(project):
    assert np.mean(class_map(trained(IMAGE / 4096, PLOTS)) == class_map(project)) > 0.99


def test_there_is_no_kappa_where_only_one_class_can_be_held_out():
    report = trained(IMAGE, plots(TRUTH, (10, 1, 1))).results["model cover"]
    assert report.accuracy > 0.5
    assert np.isnan(report.kappa)


def test_a_class_with_one_sample_is_mapped_but_not_validated():
    project = trained(IMAGE, plots(TRUTH, (10, 10, 1)))
    report = project.results["model cover"]
    assert report.confusion[2].sum() == 0
    assert "wood could not be cross-validated" in str(report)
    assert np.mean(class_map(project)[TRUTH == 2] == "wood") > 0.5


def test_one_sample_in_each_class_is_enough():
    project = trained(IMAGE, plots(TRUTH, (1, 1, 1)))
    assert np.isnan(project.results["model cover"].accuracy)
    assert share_right(project, TRUTH) > 0.5


def test_a_label_raster_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_TRAINED", 600)
    project = trained(IMAGE, {"path": TRUTH + 1, "categorical": True})
    assert project.models["cover"].counts.tolist() == [200, 200, 200]
    assert np.mean(class_map(project) == (TRUTH + 1).astype(str)) > 0.97


def test_only_the_samples_in_the_domain_count():
    project = patches(IMAGE, PLOTS, inputs={"truth": TRUTH})
    project.train("patches", model="cover", samples="plots", where="mean(truth) < 2")
    project.classify("patches", by="cover")
    assert project.models["cover"].counts[2] == 0
    assert set(project.levels["patches"].classes) == {"crop", "grass"}


def test_small_districts_give_the_same_map_on_any_number_of_workers(monkeypatch, project):
    monkeypatch.setattr(level_scorer, "DISTRICT_SIDES", (12, 12, 12))
    results = []
    for resources in ({"workers": 1}, {"workers": 3, "memory": "8MB"}):
        tiled = patches(IMAGE, PLOTS, **resources)
        tiled.train("patches", model="cover", samples="plots")
        results.append(all_scores(tiled))
    np.testing.assert_array_equal(*results)
    assert np.mean(results[0].argmax(axis=0) == all_scores(project).argmax(axis=0)) > 0.96


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"crop": 1}}, "no share for grass"),
        ({"priors": {"crops": 1}}, "no samples of 'crops'"),
        ({"priors": "even"}, "unknown choice 'even'"),
        ({"learners": "network"}, "needs embedding"),
        ({"features": "area", "context": 3}, "applies to `layers`"),
        ({"context": 1000}, "out of range"),
        ({"where": "area < 0"}, "has no samples in the objects"),
    ],
)
def test_mistakes_name_their_cause(options, message):
    with pytest.raises(oboa.OboaError, match=message):
        trained(IMAGE, PLOTS, **options)


def test_codes_of_categories_are_not_averaged():
    project = patches(IMAGE, PLOTS, inputs={"soil": {"path": TRUTH, "categorical": True}})
    with pytest.raises(oboa.OboaError, match="'soil' holds categories"):
        project.train("patches", model="cover", samples="plots", layers=["image", "soil"])


def test_one_class_is_refused():
    with pytest.raises(oboa.OboaError, match="only samples of 'crop'"):
        trained(IMAGE, points(["crop"] * 2, [3, 50], [3, 50]))
