import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support

import oboa
from oboa.accuracy.results.comparison import kappa_z, mcnemar
from oboa.errors import OboaError
from oboa.samples.units import Units
from tests.accuracy.builders import pairs_of


@pytest.fixture(scope="module")
def published(scenes):
    return json.loads((scenes / "published_accuracy/matrices.json").read_text(encoding="utf-8"))


def test_a_matrix_worked_by_hand():
    result = oboa.assess_matrix([[40, 10], [0, 50]], ["a", "b"])
    assert (result.overall, result.kappa) == pytest.approx((0.9, 0.8))
    assert result.users == pytest.approx([0.8, 1])
    assert result.producers == pytest.approx([1, 5 / 6])
    assert result.commission == pytest.approx([0.2, 0])
    assert result.omission == pytest.approx([0, 1 / 6])
    assert result.in_class == pytest.approx([4, 5])
    assert result.class_kappa == pytest.approx([2 / 3, 1])
    assert result.class_kappa_producers == pytest.approx([1, 2 / 3])
    assert (result.quantity_disagreement, result.allocation_disagreement) == pytest.approx((0.1, 0))
    assert result.overall_ci95 == pytest.approx(1.96 * (0.09 / 99) ** 0.5)
    assert "rows are the map, columns the reference" in str(result)
    axes = result.plot().axes[0]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("Map", "Reference")


@pytest.mark.parametrize(
    ("users", "producers", "in_class"), [(0.2647, 0.2920, 0.1922), (0.6162, 0.7085, 0.9669)]
)
def test_published_in_class_accuracies(users, producers, in_class):
    committed, omitted = (round(1e6 / share - 1e6) for share in (users, producers))
    result = oboa.assess_matrix([[1e6, committed], [omitted, 1]])
    assert result.in_class[0] == pytest.approx(in_class, abs=2e-4)


@pytest.mark.parametrize(
    "name", ["congalton_1991", "congalton_green_1999_analyst2", "olofsson_2014", "olofsson_2013_example1"]
)
def test_published_matrices(published, name):
    case = published[name]
    areas = np.multiply(case["mapped_pixels"], 0.09) if "mapped_pixels" in case else case.get("mapped_area")
    result = oboa.assess_matrix(case["matrix"], mapped_area=areas).to_json()
    for key in case["recomputed"].keys() - {"z_against_congalton_1991"}:
        assert result[key] == pytest.approx(case["recomputed"][key], rel=1e-9), key


def test_published_difference_of_kappas(published):
    first, second = published["congalton_1991"], published["congalton_green_1999_analyst2"]
    z = kappa_z(oboa.assess_matrix(first["matrix"]), oboa.assess_matrix(second["matrix"]))
    assert z == pytest.approx(second["recomputed"]["z_against_congalton_1991"])


@given(st.integers(2, 6), st.integers(0, 10**6))
def test_figures_agree_with_scikit_learn(size, seed):
    matrix = np.random.default_rng(seed).integers(0, 30, (size, size)) + np.eye(size, dtype=int)
    mapped, reference = pairs_of(matrix)
    result = oboa.assess(mapped[None], reference[None])
    assert result.matrix.tolist() == matrix.tolist()
    assert result.kappa == pytest.approx(cohen_kappa_score(mapped, reference))
    expected = precision_recall_fscore_support(reference, mapped)[:3]
    assert np.array([result.users, result.producers, result.f1]) == pytest.approx(np.array(expected))
    assert result.quantity_disagreement + result.allocation_disagreement == pytest.approx(1 - result.overall)


def test_strata_that_are_not_the_map_classes():
    """The stratified variance of a mean, written out."""
    values, strata = np.array([1, 1, 0, 1, 0, 0, 1.0]), np.array([0, 0, 0, 1, 1, 1, 1])
    units = Units.alike(np.ones(7, int)).scaled_to(strata, np.array([70.0, 30.0]))
    variance = 0.7**2 * values[:3].var(ddof=1) / 3 + 0.3**2 * values[3:].var(ddof=1) / 4
    assert units.ratio(values) == pytest.approx((0.7 * 2 / 3 + 0.3 / 2, variance))


def test_equal_clusters_vary_as_their_means():
    values = np.random.default_rng(0).integers(0, 2, (8, 9))
    units = Units(np.ones(72, int), np.ones(72), np.zeros(72, int), np.arange(8).repeat(9))
    assert units.ratio(values.ravel())[1] == pytest.approx(values.mean(axis=1).var(ddof=1) / 8)
    assert units.margin(1.0) == pytest.approx(2.3646, abs=1e-4)


def test_mcnemar_agrees_with_scipy():
    from scipy.stats import binomtest, chisquare

    assert mcnemar(59, 121) == pytest.approx(tuple(chisquare([59, 121])))
    assert mcnemar(3, 12)[1] == pytest.approx(binomtest(3, 15).pvalue)
    assert mcnemar(0, 0) == (0, 1)


def test_undefined_figures_are_null():
    alone = json.loads(json.dumps(oboa.assess_matrix([[7]]).to_json(), allow_nan=False))
    assert (alone["overall"], alone["kappa"], alone["in_class"]) == (1, None, [None])
    never = oboa.assess_matrix([[5, 2], [0, 0]]).to_json()
    assert (never["users"][1], never["producers"][1], never["f1"][1]) == (None, 0, 0)


@pytest.mark.parametrize("matrix", [[[1, 2]], [[0]], [[0.4, 0.1], [0, 0.5]], [[-1, 2], [3, 4]]])
def test_what_is_no_matrix_of_counts_is_refused(matrix):
    with pytest.raises(OboaError, match="error matrix"):
        oboa.assess_matrix(matrix)


def test_class_names_stay_text_in_every_format(tmp_path):
    names = ["<b>$a_^$", "=SUM(A1)"]
    result = oboa.assess_matrix([[40, 10], [0, 50]], names, mapped_area=[10, 90])
    for suffix in ("txt", "csv", "json", "html", "png", "svg"):
        result.save(tmp_path / f"result.{suffix}")
    assert "<b>" not in (tmp_path / "result.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["classes"] == names
    rows = list(csv.DictReader((tmp_path / "result.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["map class"] for row in rows] == ["<b>$a_^$", "'=SUM(A1)"]
    assert (rows[0]["reference =SUM(A1)"], float(rows[0]["area_ha"])) == ("10", pytest.approx(8))
    with pytest.raises(OboaError, match=r"one of \.txt"):
        result.save(tmp_path / "result.xlsx")


@pytest.mark.parametrize(
    ("matrix", "areas", "message"),
    [
        ([[4, 1], [0]], None, "all of one length"),
        ([[4, 1], [0, 5]], [-1, 3], "0 or more"),
        ([[4, 1], [0, 5]], [0, 0], "above 0"),
    ],
)
def test_a_ragged_matrix_and_impossible_areas_are_refused(matrix, areas, message):
    with pytest.raises(OboaError, match=message):
        oboa.assess_matrix(matrix, mapped_area=areas)


def test_a_class_with_no_errors_still_has_an_interval():
    result = oboa.assess_matrix([[30, 0], [5, 15]])
    assert (result.users_ci95[0], result.producers_ci95[1]) == pytest.approx((3 / 30, 3 / 15))
    assert oboa.assess_matrix([[30, 0], [0, 30]]).overall_ci95 == pytest.approx(3 / 60)


def test_a_sample_without_an_error_leaves_kappa_and_areas_in_doubt():
    result = oboa.assess_matrix([[30, 0], [0, 10]], mapped_area=[900, 100])
    # 3 in 30 of the large class may belong to the small one, which outweighs 3 in 10 the other way.
    assert result.area_ci95 == pytest.approx([90, 90])
    assert result.kappa_ci95 == pytest.approx(3 / 40 / (1 - 0.9**2 - 0.1**2))
    assert oboa.assess_matrix([[30, 0], [0, 10]]).kappa_ci95 == pytest.approx(
        3 / 40 / (1 - 0.75**2 - 0.25**2)
    )
