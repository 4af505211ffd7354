import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from oboa.classification.models.gaussian.gaussians import fit_gaussians, posteriors
from oboa.errors import OboaError
from oboa.runtime.workspace import Workspace
from oboa.scene.scene import Scene
from tests.classification.sampled import add_table, boxes, named, objects_of, points, scene_of

CODES = np.array([0, 1, 1, 2, 2, 2] * 50)
IMAGE = (np.random.default_rng(3).normal(size=(3, 1, 300)) * (1 + CODES) + CODES).astype(np.float32)
NAMES = np.array(["ash", "beech", "oak"])
VALUES = IMAGE[:, 0].T.astype(float)


def quadratic_analysis(priors):
    """The covariance is named, since whether the default divides by n or n - 1 depends on the release."""
    return QuadraticDiscriminantAnalysis(
        priors=priors, solver="eigen", covariance_estimator=EmpiricalCovariance()
    )


@pytest.fixture
def scene():
    scene = scene_of(image=IMAGE)
    scene.add_input("plots", points(NAMES[CODES[:180]], range(180)))
    return scene


@pytest.mark.parametrize(
    ("option", "priors"), [("", [1 / 3] * 3), (", priors=plots", None), (", priors=expert", [0.7, 0.1, 0.2])]
)
def test_pixels_and_objects_agree_with_quadratic_discriminant_analysis(scene, tmp_path, option, priors):
    add_table(scene, tmp_path, "expert", "class;prior\nOak;20\nash;70\nbeech;10\n")
    oracle = quadratic_analysis(priors=priors).fit(VALUES[:180], CODES[:180])
    posterior = oracle.predict_proba(VALUES)[:, 2]
    assert named(scene.layer(f"likelihood(plots, image{option})")) == list(NAMES[oracle.predict(VALUES)])
    assert scene.layer(f"likelihood(plots, image, label=oak{option})").read()[0] == pytest.approx(
        posterior, abs=1e-6
    )
    assert objects_of(scene, NAMES)[f"likelihood(plots, mean(image), of=oak{option})"] == pytest.approx(
        posterior
    )


def test_agrees_with_scikit_learn_on_a_real_scene_with_gaps(scenes):
    scene = Scene(Workspace())
    scene.add_input("image", scenes / "north_carolina" / "landsat7_2000_with_gaps.tif")
    scene.add_input("plots", scenes / "north_carolina" / "training_polygons.gpkg", field="code")
    plots, pixels = (
        scene.samples("plots"),
        np.dstack([layer.read() for layer in scene.layers()]).astype(float),
    )
    valid = np.isfinite(pixels).all(axis=2)
    usable = valid[plots.rows, plots.cols]
    codes = plots.codes[usable] + 1
    oracle = quadratic_analysis(priors=np.ones(len(set(codes))) / len(set(codes)))
    oracle.fit(pixels[plots.rows, plots.cols][usable], codes)
    scene.add_input("whole", valid.astype(np.uint8))
    mapped = pickle.loads(pickle.dumps(scene.layer("likelihood(plots, where(whole, image))"))).read()
    assert np.array_equal(mapped[valid], oracle.predict(pixels[valid]))
    assert np.isnan(mapped[~valid]).all()
    with_gaps = scene.layer("likelihood(plots, image)").read()
    assert np.array_equal(np.isfinite(with_gaps), np.isfinite(pixels).any(axis=2))


def test_constant_and_repeated_bands_change_nothing(scene):
    scene.add_input("flat", np.full((1, 300), 0.1))
    scene.add_input("total", VALUES.sum(axis=1)[None])
    plain = scene.layer("likelihood(plots, image, label=ash)").read()
    assert scene.layer("likelihood(plots, image, flat, total, label=ash)").read() == pytest.approx(
        plain, abs=1e-5
    )


def test_one_sample_or_no_spread_is_handled_and_named(caplog):
    caplog.set_level("INFO", "oboa")
    scene = scene_of(red=[0] * 10 + [*range(40, 50), 100, 1, 52, 97])
    scene.add_input(
        "plots", boxes(["water", "field", "roof"], [(0, 0, 1, 10), (0, 10, 1, 20), (0, 20, 1, 21)])
    )
    assert named(scene.layer("likelihood(plots, red)"))[-3:] == ["water", "field", "roof"]
    assert "roof, water: fewer than 3 samples per feature, or no spread" in caplog.text


@given(
    arrays(float, (8, 3), elements=st.sampled_from([0, 0.1, 1, 1e6])),
    arrays(int, 8, elements=st.integers(0, 3)),
)
def test_any_samples_give_posteriors_that_sum_to_one(values, codes):
    degrees = posteriors(fit_gaussians(values, np.eye(4)[codes]).log_densities(values))
    assert degrees.sum(axis=0) == pytest.approx(1)
    assert not degrees[np.bincount(codes, minlength=4) == 0].any()


def test_crisp_fuzzy_sites_equal_maximum_likelihood(scene, tmp_path):
    add_table(scene, tmp_path, "crisp", "site,ash,beech,oak\noak,0,0,1\nash,1,,\nbeech,0,1,0\n")
    for label in ("", ", label=beech"):
        fuzzy = scene.layer(f"fuzzy_likelihood(plots, image, partition=crisp{label})").read()
        assert fuzzy == pytest.approx(scene.layer(f"likelihood(plots, image{label})").read())


@pytest.mark.parametrize("partition", ["matrix", "plots"])
def test_fuzzy_signatures_are_weighted_by_grade(tmp_path, partition):
    scene = scene_of(red=[0, 2, 4, 6, 8, 10, 12, 14])
    sites = boxes(["a", "b"], [(0, 0, 1, 4), (0, 4, 1, 8)], id=[1, 2], wood=[0.75, 0.25], grass=[0.25, 0.75])
    scene.add_input("plots", sites)
    add_table(scene, tmp_path, "matrix", "site;wood;grass\na;75;25\nb;25;75\n")
    signatures = scene.layer(
        f"fuzzy_likelihood(plots, red, partition={partition})"
    ).reader.model.learner.signatures[0]
    # Each site has variance 5, and their means lie 8 apart: 5 + 0.75 * 0.25 * 64.
    assert signatures.means.ravel() == pytest.approx([5, 9])
    assert signatures.covariances.ravel() == pytest.approx([17, 17])
    wood = scene.layer(f"fuzzy_likelihood(plots, red, partition={partition}, label=wood)").read()[0]
    densities = np.exp(-((np.arange(0, 16, 2) - np.array([[5], [9]])) ** 2) / 34)
    assert wood == pytest.approx(densities[0] / densities.sum(axis=0))


def test_the_partition_matrix_is_derived_from_histograms():
    scene = scene_of(red=[1, 1, 1, 5, 5, 5, 9, 9])
    scene.add_input("plots", boxes(["a", "b"], [(0, 0, 1, 4), (0, 4, 1, 8)]))
    partition = scene.layer("fuzzy_likelihood(plots, red)").reader.model.learner.partition
    # The value 5 has frequency 1/4 under a and 1/2 under b, so its grades are 1/3 and 2/3.
    assert partition["a"] == pytest.approx([5 / 6, 1 / 6])
    assert partition["b"] == pytest.approx([1 / 6, 5 / 6])


@pytest.mark.parametrize(
    ("table", "call", "message"),
    [
        (
            "site,a,b\nash,1,0\nbeech,0,1\n",
            "fuzzy_likelihood(plots, image, partition=t)",
            "one row for the site 'oak'",
        ),
        (
            "site,a,b\nash,1,0\nbeech,0,1\noak,0.5,0.1\n",
            "fuzzy_likelihood(plots, image, partition=t)",
            "a 0.5, b 0.1",
        ),
        (
            "class,prior\nash,1\nbeech,1\n",
            "likelihood(plots, image, priors=t)",
            "one row for the class 'oak'",
        ),
        ("class,prior\nash,1\nbeech,1\noak,-1\n", "likelihood(plots, image, priors=t)", "must be 0 or more"),
        ("class\nash\n", "likelihood(plots, image, label=elm)", "Its labels are ash, beech, oak"),
    ],
)
def test_mistakes_are_named(scene, tmp_path, table, call, message):
    add_table(scene, tmp_path, "t", table)
    with pytest.raises(OboaError, match=message):
        scene.layer(call)


@pytest.mark.parametrize("partition", ["matrix", "plots"])
@pytest.mark.parametrize(
    ("grades", "fits"),
    [
        ({"wood": [0.75, 0.25], "grass": [0.25, 0.75], "year": [2020, 2021]}, True),
        ({"wood": [75, 25], "grass": [25, 75], "year": [2020, 2021]}, True),
        ({"wood": [0.75, 25], "grass": [0.25, 75]}, False),
        ({"wood": [0.75, 0.25], "grass": [0.25, 0.75], "checked": [1, 0]}, False),
    ],
)
def test_a_table_and_the_sites_own_fields_give_grades_by_one_rule(tmp_path, partition, grades, fits):
    scene = scene_of(red=[0, 2, 4, 6, 8, 10, 12, 14])
    sites = boxes(["a", "b"], [(0, 0, 1, 4), (0, 4, 1, 8)], **grades)
    scene.add_input("plots", sites)
    add_table(scene, tmp_path, "matrix", sites.drop(columns="geometry").to_csv(index=False))
    call = f"fuzzy_likelihood(plots, red, partition={partition})"
    if fits:
        model = scene.layer(call).reader.model
        assert model.labels == ("wood", "grass")
        assert model.learner.partition["a"] == pytest.approx([0.75, 0.25])
    else:
        with pytest.raises(OboaError, match="sum to 1 at every site, or else to 100"):
            scene.layer(call)
