import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops

import oboa
from oboa.objects.measure import cooccurrence
from tests.features.patches import patches
from tests.support import drawn

FIGURES = ("contrast", "dissimilarity", "homogeneity", "entropy", "ASM", "correlation")


def texture(objects, arguments="image"):
    return np.array([objects[f"glcm_{name.lower()}({arguments})"] for name in FIGURES]).T


def figure_of(matrix, name):
    return stats.entropy(matrix.ravel()) if name == "entropy" else graycoprops(matrix, name)[0, 0]


def by_scikit_image(labels, greys, levels):
    """Pixels outside the object get an extra level, whose row and column are dropped."""
    rows = []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        window = np.where((labels[box] == number) & ~np.isnan(greys[box]), greys[box], levels).astype(
            "uint16"
        )
        matrix = graycomatrix(window, [1], np.arange(4) * np.pi / 4, levels + 1, symmetric=True)
        matrix = matrix[:levels, :levels].sum(axis=3, keepdims=True)
        rows.append([figure_of(matrix, name) if matrix.any() else np.nan for name in FIGURES])
    return np.array(rows)


def test_a_hand_worked_matrix():
    # Six pairs: (0, 0), (1, 3), and (0, 1) and (0, 3) twice each.
    found = texture(drawn([[1, 1], [1, 1]], [[0, 0], [1, 3]]).levels["objects"])[0]
    shares = np.array([2, 2, 2, 2, 2, 1, 1]) / 12
    homogeneity = (1 + 1 / 5 + 2 / 2 + 2 / 10) / 6
    expected = [4, 10 / 6, homogeneity, -(shares * np.log(shares)).sum(), (shares**2).sum(), -1 / 3]
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("resources", [{"workers": 1}, {"workers": 3, "memory": "3MB"}])
def test_objects_that_span_blocks_agree_with_scikit_image(resources):
    labels = patches((1060, 560), 40)
    random = np.random.default_rng(2)
    image = np.where(random.random(labels.shape) < 0.05, np.nan, random.normal(50, 30, labels.shape))
    found = texture(drawn(labels, image, **resources).levels["objects"], "image, 16, low=0, high=128")
    np.testing.assert_allclose(found, by_scikit_image(labels, np.clip(image // 8, 0, 15), 16), atol=1e-9)


def test_256_levels_keep_bytes_as_they_are():
    labels = patches((40, 40), 4)
    image = np.random.default_rng(3).integers(0, 256, labels.shape).astype(float)
    found = texture(drawn(labels, image).levels["objects"], "image, levels=256")
    np.testing.assert_allclose(found, by_scikit_image(labels, image, 256), atol=1e-9)


def test_nothing_leaks_into_an_even_object_from_its_bounding_box():
    labels = np.ones((12, 12), int)
    labels[:9, 3:] = 2
    image = np.where(labels == 1, 100, np.random.default_rng(4).integers(0, 256, labels.shape))
    assert texture(drawn(labels, image).levels["objects"])[0].tolist() == [0, 0, 1, 0, 1, 1]


def test_objects_without_a_pair_are_undefined():
    objects = drawn([[1, 2, 2, 2, 3, 3]], [[5, 1, np.nan, 2, 4, 4]]).levels["objects"]
    np.testing.assert_array_equal(objects["glcm_contrast(image)"], [np.nan, np.nan, 0])
    np.testing.assert_array_equal(objects["glcm_contrast(image * 0)"], [np.nan, np.nan, 0])
    assert np.isnan(objects["glcm_contrast(where(image > 9, image))"]).all()


def test_default_levels_suit_any_range_and_survive_outliers():
    labels = np.repeat([1, 2, 3], [50, 49, 1])[:, None].repeat(100, axis=1)
    noise = np.random.default_rng(5).normal(0, 1, labels.shape)
    image = 120 + noise * np.where(labels == 1, 8, 30)
    image[-1, 0] = 1e6
    objects = drawn(labels, image).levels["objects"]
    reflectance = objects["glcm_contrast(image / 255)"][:2]
    assert reflectance[1] / reflectance[0] == pytest.approx((30 / 8) ** 2, rel=0.1)
    np.testing.assert_allclose(objects["glcm_contrast(round(image * 200))"][:2], reflectance, rtol=0.03)
    np.testing.assert_allclose(objects["glcm_contrast(round(image))"][:2], reflectance, rtol=0.35)


def test_one_pass_gives_all_six(monkeypatch):
    passes, measure = [], cooccurrence.measure_texture
    monkeypatch.setattr(cooccurrence, "measure_texture", lambda *given: passes.append(1) or measure(*given))
    texture(drawn([[1, 1, 2, 2]]).levels["objects"])
    assert len(passes) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("image, 1000", "2 to 256"), ("image, low=3", "both"), ("aspect(image)", "holds directions")],
)
def test_unfit_arguments_are_refused(arguments, message):
    with pytest.raises(oboa.OboaError, match=message):
        drawn(np.ones((3, 3), int)).levels["objects"][f"glcm_asm({arguments})"]
