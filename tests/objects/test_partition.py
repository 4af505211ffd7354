import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from skimage.graph import RAG
from skimage.measure import label, regionprops_table

from oboa.objects.groups import connected_groups
from oboa.objects.measure.runs import numbered
from oboa.objects.reshape.connected import constant_areas
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import raster_layer


@pytest.fixture(scope="module")
def codes():
    """Blobs of four codes and of nodata (0), over six blocks."""
    noise = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(600, 1100)), 5)
    return np.digitize(noise, np.quantile(noise, [0.1, 0.3, 0.6, 0.8])).astype(np.uint8)


@pytest.fixture(scope="module")
def partition(codes):
    return constant_areas([raster_layer(codes, nodata=0)], Workspace())


def test_constant_areas_are_scikit_images_components(codes, partition):
    expected = label(codes, connectivity=1)
    pairs = np.unique(expected.astype(np.int64) << 32 | partition.labels)
    assert partition.count == expected.max() == len(pairs) - 1
    np.testing.assert_array_equal(partition.labels == 0, codes == 0)


def test_extent_and_spread_agree_with_regionprops(partition):
    known = regionprops_table(partition.labels, properties=["area", "bbox", "centroid", "inertia_tensor"])
    extent, spread = partition.extent, partition.spread
    for ours, name in zip(extent, ["area", "bbox-0", "bbox-1", "bbox-2", "bbox-3"], strict=False):
        np.testing.assert_array_equal(ours, known[name])
    np.testing.assert_array_equal(
        partition.labels[extent.top, extent.first_col], np.arange(partition.count) + 1
    )
    np.testing.assert_allclose(spread.row, known["centroid-0"] + 0.5)
    np.testing.assert_allclose(spread.col, known["centroid-1"] + 0.5)
    np.testing.assert_allclose(spread.row_variance, known["inertia_tensor-1-1"], atol=1e-8)
    np.testing.assert_allclose(spread.col_variance, known["inertia_tensor-0-0"], atol=1e-8)
    np.testing.assert_allclose(spread.covariance, -known["inertia_tensor-0-1"], atol=1e-8)


@pytest.mark.filterwarnings("ignore:invalid value")  # from scipy, about the object without values
def test_moments_agree_with_scipy_despite_a_large_offset_and_gaps(partition):
    random = np.random.default_rng(4)
    values = 1e9 + random.normal(size=partition.shape)
    values[random.random(values.shape) < 0.2] = np.nan
    values[partition.labels == 1] = np.nan
    (moments,) = partition.moments(raster_layer(values))
    labels = np.where(np.isnan(values), 0, partition.labels)
    ids = np.unique(labels)[1:]
    assert np.isnan([moments.mean[0], moments.low[0], moments.deviations[0]]).all()
    np.testing.assert_allclose(
        moments.mean[ids - 1] - 1e9, ndimage.mean(values - 1e9, labels, ids), atol=1e-6
    )
    variance = moments.deviations[ids - 1] / moments.valid[ids - 1]
    np.testing.assert_allclose(variance, ndimage.variance(values - 1e9, labels, ids), atol=1e-6)
    known = np.nan_to_num(values)
    np.testing.assert_array_equal(moments.low[ids - 1], ndimage.minimum(known, labels, ids))
    np.testing.assert_array_equal(moments.high[ids - 1], ndimage.maximum(known, labels, ids))


def test_an_object_of_one_value_has_exactly_that_mean_and_no_spread(partition):
    random = np.random.default_rng(5)
    own = random.random(partition.count + 1)
    values = np.where(random.random(partition.shape) < 0.3, np.nan, own[partition.labels])
    (moments,) = partition.moments(raster_layer(values))
    valid = np.bincount(partition.labels[~np.isnan(values)], minlength=len(own))[1:]
    np.testing.assert_array_equal(moments.valid, valid)
    np.testing.assert_array_equal(moments.mean[valid > 0], own[1:][valid > 0])
    assert not moments.deviations[valid > 0].any()


def test_an_infinite_value_gives_the_same_mean_wherever_it_lies():
    values = np.array([[np.inf, 1, 1, 1, np.inf, 2], [1, 1, 1, -np.inf, -np.inf, 2]])
    strips = constant_areas([raster_layer(np.tile([1, 1, 2, 2, 3, 4], (2, 1)))], Workspace())
    (moments,) = strips.moments(raster_layer(values))
    np.testing.assert_array_equal(moments.mean, [np.inf, -np.inf, np.nan, 2])


def test_edges_agree_with_a_region_adjacency_graph(codes):
    small = constant_areas([raster_layer(codes[450:570, 450:570], nodata=0)], Workspace())
    expected = {
        (min(pair) - 1, max(pair) - 1) for pair in RAG(small.labels, connectivity=1).edges if 0 not in pair
    }
    assert set(zip(*small.edges[:2], strict=True)) == expected


def test_borders_and_perimeters_count_every_pixel_edge_across_blocks(partition):
    padded, edges = np.pad(partition.labels, 1).astype(int), partition.edges
    for axis, (one, other) in enumerate([(padded[:, :-1], padded[:, 1:]), (padded[:-1], padded[1:])]):
        differ = one != other
        counts = sparse.coo_array(
            (np.ones(differ.sum()), (one[differ], other[differ])), (partition.count + 1,) * 2
        )
        shared = (counts + counts.T).toarray()
        np.testing.assert_array_equal(edges.border[axis], shared[edges.first + 1, edges.second + 1])
        np.testing.assert_array_equal(edges.perimeter[axis], shared.sum(axis=1)[1:])


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_connected_groups_agree_with_scipy(pairs):
    first, second = np.array(pairs, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), (30, 30))
    np.testing.assert_array_equal(
        connected_groups(30, first, second), sparse.csgraph.connected_components(graph)[1]
    )


@given(st.lists(st.integers(1, 8) | st.integers(1, 2**64 - 1), max_size=40))
def test_numbering_keys_agrees_with_unique(keys):
    distinct, numbers = numbered(np.array(keys, np.uint64))
    assert sorted(distinct.tolist()) == sorted(set(keys))
    assert distinct[numbers].tolist() == keys
