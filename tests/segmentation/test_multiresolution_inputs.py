"""What users pass to `oboa.multiresolution`, rightly and wrongly."""

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from oboa import OboaError, multiresolution
from oboa.segmentation.merging import costs, edge_ranks, interior, pixel_graph, rounds, schedule, tiles

IMAGE = np.random.default_rng(0).integers(0, 100, (3, 30, 140))


def test_any_dtype_or_layout_gives_the_same_labels_from_the_same_compiled_code():
    expected = multiresolution(IMAGE, 8)
    assert expected.dtype == np.uint32
    frozen = IMAGE.astype(float)
    frozen.flags.writeable = False
    forms = [IMAGE.astype(dtype) for dtype in ("u1", "i1", ">u2", "i4", "u8", "f2", "f4", "g")]
    forms += [np.asfortranarray(IMAGE), IMAGE.repeat(2, 2)[:, :, ::2], IMAGE.tolist(), list(IMAGE), frozen]
    for image in forms:
        assert np.array_equal(multiresolution(image, np.int64(8), mask=np.ones((140, 30), "u1").T), expected)
    multiresolution(np.where(IMAGE > 90, np.nan, IMAGE), 8)
    modules = costs, interior, pixel_graph, edge_ranks, rounds, schedule, tiles
    kernels = [k for module in modules for k in vars(module).values()]
    called = [k for k in kernels if isinstance(k, Dispatcher) and "no_cpython_wrapper" not in k.targetoptions]
    assert {len(kernel.signatures) for kernel in called} == {1}


def test_the_image_is_left_as_it_was():
    image = np.ma.masked_greater(IMAGE.astype(float), 95)
    multiresolution(image, 8)
    assert np.array_equal(image.data, IMAGE)


def test_every_way_to_mark_nodata_agrees_whatever_the_fill():
    valid = np.zeros(IMAGE.shape[1:], bool)
    valid[3:-5, 9:-2] = True
    expected = multiresolution(IMAGE, 8, mask=valid)
    assert np.array_equal(expected > 0, valid)
    assert np.array_equal(multiresolution(np.where(valid, IMAGE, -9999), 8, mask=valid * 255), expected)
    for fill in (np.nan, -np.inf):
        assert np.array_equal(multiresolution(np.where(valid, IMAGE, fill), 8), expected)
    masked = [np.ma.array(band, mask=~valid) for band in IMAGE]
    assert np.array_equal(multiresolution(masked, 8), expected)
    assert np.array_equal(multiresolution(np.ma.stack(masked), 8), expected)


def test_one_valid_pixel_is_one_object():
    image = np.full((600, 600), np.nan)
    image[512, 511] = 7
    assert np.array_equal(multiresolution(image), image == 7)


def test_diagonal_pixels_are_not_neighbours():
    assert multiresolution(np.zeros((2, 2)), mask=np.eye(2)).tolist() == [[1, 0], [0, 2]]


def test_extreme_values_stay_apart_from_the_rest():
    lowest = np.finfo(float).min
    assert multiresolution([[1, 2, lowest, lowest, -lowest, 3]]).tolist() == [[1, 1, 2, 2, 3, 4]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"image": np.zeros((3, 0, 5))}, "image is empty"),
        ({"image": np.full((4, 4), np.nan)}, "no valid pixel"),
        ({"image": np.zeros(5)}, r"must be \(bands, rows, cols\)"),
        ({"image": np.zeros((100, 80, 3))}, "Put the bands first"),
        ({"image": np.zeros((4, 4), complex)}, "real numbers"),
        ({"image": "scene.tif"}, "real numbers"),
        ({"image": [[1, 2], [3]]}, "differ in size"),
        ({"scale": 0}, "scale is 0"),
        ({"scale": np.nan}, "scale is nan"),
        ({"scale": "30"}, "scale is '30'"),
        ({"mean_pixels": 0}, "mean_pixels is 0"),
        ({"mean_pixels": 9, "scale": 3}, "in place of scale"),
        ({"shape": 1.5}, "shape is 1.5"),
        ({"compactness": -1}, "compactness is -1"),
        ({"weights": [1, 2]}, "2 weights for 3 layers"),
        ({"weights": [0, 0, 0]}, "at least one of them above 0"),
        ({"weights": [1, -1, 1]}, "0 or more"),
        ({"weights": {"red": 1}}, "must be numbers"),
        ({"mask": np.ones((3, 3), bool)}, r"mask holds bool in shape \(3, 3\)"),
        ({"mask": np.zeros((30, 140), bool)}, "True where pixels are valid"),
        ({"workers": 0}, "workers is 0"),
    ],
)
def test_a_mistake_gets_a_clear_message(arguments, message):
    with pytest.raises(OboaError, match=message):
        multiresolution(**{"image": IMAGE, **arguments})
