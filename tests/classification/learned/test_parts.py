"""The pieces of the recipe, against independent answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.sparse import csr_array
from skimage.measure import label, regionprops
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

import oboa
from oboa.classification.learned import context, learners
from oboa.classification.learned.districts import districts_of
from oboa.classification.learned.learners import Examples, Kernel, Linear, take_turns
from oboa.classification.learned.scoring_loops import mixed_by, widened
from oboa.classification.learned.survey import survey
from oboa.classification.learned.validation import _best_weights, _least_squares_from_zero, spatial_folds
from oboa.runtime.blocks import Window
from oboa.scene.layer import raster_layer
from tests.support import drawn


def blobs(seed, shape=(30, 1100), cell=5):
    """Objects that cross the borders of blocks, with some nodata."""
    coarse = np.random.default_rng(seed).integers(0, 4, (shape[0] // cell, shape[1] // cell))
    return label(np.kron(coarse, np.ones((cell, cell), int)), connectivity=1).astype(np.uint32)


def surveyed(labels, values):
    layer = raster_layer(np.asarray(values, np.float32))
    return survey(labels, Window(0, 0, *labels.shape), lambda window: [layer.read(window)], 1)[1]


def test_a_survey_agrees_with_scikit_image_and_with_the_levels_own_measures():
    labels = blobs(0)
    values = np.random.default_rng(0).normal(size=labels.shape)
    found, regions = surveyed(labels, values), regionprops(labels, values)
    np.testing.assert_allclose(found.means[:, 0], [each.intensity_mean for each in regions], atol=1e-6)
    np.testing.assert_array_equal(found.boxes * [1, 1, -1, -1], [each.bbox for each in regions])
    variances = np.array([each.inertia_tensor_eigvals for each in regions]) + 1 / 12
    np.testing.assert_allclose(np.exp(found.shapes()[:, 2]), variances[:, 0] / variances[:, 1], rtol=1e-4)
    edges = drawn(labels).levels["objects"].partition.edges
    np.testing.assert_array_equal(found.perimeters, edges.perimeter.sum(axis=0))
    np.testing.assert_array_equal(found.borders[edges.first, edges.second], edges.border.sum(axis=0))
    assert found.borders.nnz == 2 * len(edges.first)


@given(st.integers(0, 1000))
def test_pooling_objects_equals_surveying_their_groups(seed):
    labels, random = blobs(seed, (20, 30), 2), np.random.default_rng(seed)
    values, groups = random.normal(size=labels.shape), random.permutation(labels.max()) % 5
    pooled = surveyed(labels, values).pooled(groups)
    direct = surveyed(np.r_[0, groups + 1].astype(np.uint32)[labels], values)
    for name in ("places", "boxes", "counts", "sums", "squares", "perimeters"):
        np.testing.assert_allclose(getattr(pooled, name), getattr(direct, name), atol=1e-9)
    np.testing.assert_array_equal(pooled.borders.toarray(), direct.borders.toarray())


def test_context_mixes_with_neighbours_and_passes_over_gaps():
    objects = surveyed(np.array([[1, 2, 3, 0, 4]], np.uint32), [[0, 0, 0, 0, 0]])
    values = np.array([[8, 8], [0, np.nan], [4, 4], [7, 7]], np.float32)
    (mixed,) = context.spread(context.averaging(objects), values, [1])
    np.testing.assert_allclose(mixed, [[2, 8], [4.5, 6], [1, 4], [7, 7]], rtol=1e-6)


@given(st.integers(0, 1000), st.integers(1, 20))
def test_mixing_gives_the_sums_of_scipy(seed, width):
    random = np.random.default_rng(seed)
    matrix = csr_array(random.random((9, 14), np.float32) * (random.random((9, 14)) < 0.2))
    values = random.random((14, width), np.float32)
    np.testing.assert_allclose(mixed_by(matrix, widened(values))[:, :width], matrix @ values, rtol=1e-6)


def test_context_hardly_crosses_a_sharp_border():
    objects = surveyed(np.array([[1, 2, 3, 4]], np.uint32), [[0, 0.1, 5, 5.1]])
    (mixed,) = context.spread(
        context.averaging(objects, context.differences(objects, 1)), objects.means, [12]
    )
    np.testing.assert_allclose(mixed[:, 0], [0.05, 0.05, 5.05, 5.05], atol=0.03)


@given(st.integers(0, 1000), st.integers(2, 20))
def test_every_object_belongs_to_one_district_that_sees_it(seed, side):
    partition = drawn(blobs(seed, (40, 60), 2)).levels["objects"].partition
    districts = districts_of(partition, side)
    assert sorted(np.concatenate([each.rows for each in districts])) == list(range(partition.count))
    assert all(np.isin(rows + 1, partition.labels[view.slices]).all() for view, rows in districts)


def examples(count=90, labels=3):
    random = np.random.default_rng(0)
    codes = np.arange(count) % labels
    return Examples(
        (random.normal(size=(count, 6)) + codes[:, None] - 1).clip(-2.8, 2.8).astype(np.float32),
        codes,
        np.ones(count),
        4,
    )


def test_the_kernel_learner_is_kernel_ridge_regression(monkeypatch):
    inputs, codes, _, labels = given_examples = examples(300)
    targets = np.eye(labels)[codes]
    oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.25 / 6).fit(inputs, targets - targets.mean(axis=0))
    expected = (oracle.predict(inputs + 0.1) + targets.mean(axis=0)).T
    np.testing.assert_allclose(
        Kernel.fit(given_examples, 0.25, 2, 0.1).memberships(inputs + 0.1), expected, atol=1e-3
    )
    monkeypatch.setattr(learners, "MOST_CENTRES", 150)
    np.testing.assert_allclose(
        Kernel.fit(given_examples, 0.25, 2, 0.1).memberships(inputs + 0.1), expected, atol=0.06
    )


@pytest.mark.parametrize("present", [2, 3])
def test_the_linear_learner_gives_scikit_learns_probabilities(present):
    inputs, codes, _, _ = given_examples = examples(labels=present)
    expected = LogisticRegression(C=10 / 6, tol=1e-8).fit(inputs, codes).predict_proba(inputs).T
    found = Linear.fit(given_examples).memberships(inputs)
    np.testing.assert_allclose(found[:present], expected, atol=0.01)
    assert not found[present:].any()


def test_taking_turns_spares_small_groups():
    groups = np.repeat([0, 1, 2], [100, 3, 50])
    assert np.bincount(groups[take_turns(groups, 23)]).tolist() == [10, 3, 10]


def test_folds_are_compact_keep_sites_whole_and_serve_all_classes():
    sites = np.repeat(np.arange(10), 2)
    folds = spatial_folds(np.column_stack([sites, 0 * sites]), sites % 2, sites)
    assert folds.tolist() == np.repeat(range(5), 4).tolist()


def test_a_class_in_one_corner_is_divided_and_a_lone_site_is_never_held_out():
    codes = np.array([1, 1, 0, 0, 0, 0, 0, 0, 0, 2])
    folds = spatial_folds(np.column_stack([range(10), [0] * 10]), codes, np.arange(10))
    assert folds.tolist() == [0, 1, 1, 1, 2, 2, 3, 3, 4, -1]


def test_weights_follow_the_samples_only_when_there_are_many():
    def weight_of_the_right_learner(count):
        truth = np.eye(2)[np.arange(count) % 2]
        return _best_weights(np.array([truth, 0 * truth + 0.5]), truth, np.ones(count), np.array([0.5, 0.5]))[
            0
        ]

    assert 0.5 < weight_of_the_right_learner(6) < 0.6
    assert weight_of_the_right_learner(2000) > 0.98


@given(st.integers(0, 1000), st.integers(1, 6))
def test_least_squares_from_zero_agree_with_scipy(seed, columns):
    design, wanted = np.split(np.random.default_rng(seed).normal(size=(12, columns + 1)), [columns], axis=1)
    expected = nnls(design, wanted[:, 0])[0]
    np.testing.assert_allclose(_least_squares_from_zero(design, wanted[:, 0]), expected, atol=1e-10)


def test_tones_put_bands_on_one_scale_and_fill_gaps_from_the_others():
    band = np.random.default_rng(0).normal(size=(60, 60))
    image = np.array([1000 + 200 * band, 0.3 - 0.01 * band])
    image[1, :10], image[:, -1] = np.nan, np.nan
    first, second = (each.read() for each in oboa.Project({"image": image}).scene.layers("tones(image)"))
    assert (np.nanmean(first), np.nanstd(first)) == pytest.approx((0, 30), abs=0.01)
    assert np.corrcoef(first[:10].ravel(), second[:10].ravel())[0, 1] < -0.999
    assert np.nanstd(second[:10]) == pytest.approx(np.nanstd(first[:10]), rel=0.1)
    assert np.isnan(second[-1]).all()


def test_many_bands_are_condensed_with_the_smooth_signal_first():
    random, ramp = np.random.default_rng(0), np.tile(np.linspace(-1, 1, 60), (60, 1))
    speckle = 10 * random.normal(size=(40, 1, 1)) * random.normal(size=ramp.shape)
    image = random.normal(size=(40, 1, 1)) * ramp + speckle + 0.3 * random.normal(size=(40, 60, 60))
    scene = oboa.Project({"image": image}).scene
    assert len(scene.layers("tones(image)")) == 8
    assert abs(np.corrcoef(scene.layer("tones(image, number=1)").read().ravel(), ramp.ravel())[0, 1]) > 0.98
    with pytest.raises(oboa.OboaError, match="from 1 to 8"):
        scene.layer("tones(image, number=9)")
