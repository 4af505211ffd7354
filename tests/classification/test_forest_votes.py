from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from oboa.classification.models import forest as forests
from oboa.classification.models.forest import Forest, grow_forest
from oboa.errors import OboaError
from oboa.runtime.workspace import Workspace


def table(rows, seed=0, gaps=0.0, decimals=6):
    generator = np.random.default_rng(seed)
    codes = generator.choice([0, 2, 3], rows)
    values = (generator.normal(size=(rows, 4)) + codes[:, None] / 2).round(decimals)
    return np.where(generator.random(values.shape) < gaps, np.nan, values), codes


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize(
    ("trained_gaps", "gaps", "decimals"), [(0, 0, 6), (0.3, 0.3, 6), (0, 0.3, 6), (0, 0, 0)]
)
def test_the_votes_are_scikit_learns(kind, trained_gaps, gaps, decimals):
    estimator = kind(7, random_state=0).fit(*table(200, 0, trained_gaps, decimals))
    values, _ = table(4500, 1, gaps, max(decimals, 1))
    votes = Forest.of(estimator, 5).memberships(values)
    np.testing.assert_allclose(votes[[0, 2, 3]].T, estimator.predict_proba(values), atol=1e-15)
    assert not votes[[1, 4]].any()


def test_leaves_of_several_labels_share_their_vote():
    estimator = RandomForestClassifier(5, min_samples_leaf=9, class_weight="balanced", random_state=0)
    values, codes = table(300)
    votes = Forest.of(estimator.fit(values, codes), 4).memberships(values)
    np.testing.assert_allclose(votes[[0, 2, 3]].T, estimator.predict_proba(values), atol=1e-15)


def test_a_rows_votes_do_not_depend_on_the_rows_beside_it():
    estimator = RandomForestClassifier(120, min_samples_leaf=3, random_state=0).fit(*table(300))
    forest, (values, _) = Forest.of(estimator, 4), table(70_000, 1)
    votes, picks = forest.memberships(values), np.random.default_rng(0).choice(len(values), 500)
    assert np.array_equal(forest.memberships(values[picks]), votes[:, picks])
    np.testing.assert_allclose(
        votes[[0, 2, 3]][:, picks].T, estimator.predict_proba(values[picks]), atol=1e-14
    )


def test_trees_of_a_single_leaf_vote():
    estimator = RandomForestClassifier(3, random_state=0).fit(np.zeros((4, 1)), [0, 1, 1, 1])
    votes = Forest.of(estimator, 2).memberships(np.arange(5.0)[:, None])
    np.testing.assert_allclose(votes.T, estimator.predict_proba(np.zeros((5, 1))))


def test_values_next_to_a_threshold_go_scikit_learns_way():
    values = np.float32(1) + np.arange(40, dtype=np.float32)[:, None] * np.float32(2**-22)
    estimator = ExtraTreesClassifier(9, random_state=0).fit(values, np.arange(40) % 2)
    between = np.float32(1) + np.arange(80, dtype=np.float32)[:, None] * np.float32(2**-23)
    assert np.array_equal(Forest.of(estimator, 2).memberships(between).T, estimator.predict_proba(between))


def test_growing_a_few_trees_at_a_time_changes_nothing(monkeypatch):
    monkeypatch.setattr(forests, "_GROWING_BYTES", 3 * 2 * 200 * 96)
    values, codes = table(200, decimals=0)
    grown = grow_forest(RandomForestClassifier(10, random_state=3), values, codes, 4, Workspace(2))
    whole = Forest.of(RandomForestClassifier(10, random_state=3).fit(values, codes), 4)
    assert np.array_equal(grown.memberships(values), whole.memberships(values))


def test_a_forest_too_large_for_the_cap_is_refused_after_its_first_trees():
    values, codes = table(20_000)
    with pytest.raises(OboaError, match="A forest of 5,000 trees on 20,000 samples needs about"):
        grow_forest(RandomForestClassifier(5000, random_state=0), values, codes, 4, Workspace(1, "600MB"))


SOUND = Forest.of(RandomForestClassifier(2, random_state=0).fit(*table(30, decimals=0)), 4)


@settings(max_examples=200)
@given(
    st.sampled_from(["roots", "columns", "thresholds", "children", "outcomes"]),
    st.integers(0, 100),
    st.integers(0, 60) | st.integers(0, 2**32 - 1),
)
def test_a_damaged_forest_is_refused_or_still_gives_whole_votes(name, place, value):
    array = getattr(SOUND, name).copy()
    array[place % len(array)] = value
    try:
        votes = replace(SOUND, **{name: array}).memberships(table(70, gaps=0.1)[0])
    except ValueError as error:
        assert "do not fit together" in str(error)
    else:
        assert votes.sum(axis=0) == pytest.approx(1)
