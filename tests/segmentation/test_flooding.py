"""The kernels of `watershed`, `peaks` and `necks`, against scikit-image and SciPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import morphology, segmentation

from oboa.segmentation.cutting.flooding import catchments
from oboa.segmentation.cutting.necks import squared_depths

shapes, seeds = st.tuples(st.integers(3, 40), st.integers(3, 40)), st.integers(0, 999)


@given(shapes, seeds, st.sampled_from([0, 0.05, 0.3]), st.sampled_from([0, 1.5]), st.booleans())
def test_catchments_are_scikit_images(shape, seed, depth, sigma, corners):
    relief = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), sigma)
    around = ndimage.generate_binary_structure(2, 1 + corners)
    filled = morphology.reconstruction(relief + depth, relief, "erosion", around)
    floors = ndimage.label(morphology.local_minima(filled, around), around)[0]
    assert np.array_equal(catchments(relief, depth, corners=corners), segmentation.watershed(relief, floors))


def test_a_flat_between_two_basins_is_shared_in_its_middle():
    relief = np.tile([0, 1, 5, 5, 5, 5, 5, 5, 2.0], (3, 1))
    assert catchments(relief, 0, corners=False)[1].tolist() == [1] * 5 + [2] * 4


def test_water_leaves_by_a_way_that_turns_back_on_itself():
    relief = np.zeros((21, 9))
    relief[:, 1::2] = 9
    relief[-1, 1::4] = relief[0, 3::4] = 1
    relief[0, 0] = -5
    assert (catchments(relief, 2, corners=False) == 1).all()


@given(shapes, seeds, st.sampled_from([0, 0.02, 0.5]))
def test_depths_are_scipys_distances(shape, seed, share):
    generator = np.random.default_rng(seed)
    inner = generator.random(shape) >= share
    inner[*generator.integers(shape)] = False
    assert np.array_equal(np.sqrt(squared_depths(inner)), ndimage.distance_transform_edt(inner))
