"""Each way of making objects, against grids worked by hand and against scikit-image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rasterio.transform import from_origin
from scipy import ndimage
from skimage import measure, segmentation

import oboa
from tests.support import drawn, write_raster


def cut(image, inputs=None, classes=(), **options):
    image = image if hasattr(image, "exists") else np.asarray(image, float)
    project = oboa.Project({"image": image, **(inputs or {})}, classes=dict.fromkeys(classes))
    project.segment("made", **options, **({"classes": list(classes)} if classes else {}))
    return project.levels["made"]


def labels_of(objects):
    return objects.partition.labels[:, :]


def same_objects(one, other):
    pairs = np.unique(np.stack([np.ravel(one), np.ravel(other)]), axis=1).shape[1]
    return pairs == len(np.unique(one)) == len(np.unique(other))


def painted(objects, values):
    return np.asarray(values)[labels_of(objects) - 1].tolist()


def classes_of(objects):
    return painted(objects, np.array(objects.network.classes.names)[objects.class_codes])


def texture(shape, bands=3, seed=0):
    noise = np.random.default_rng(seed).normal(size=(bands, *shape))
    return 100 + 200 * ndimage.gaussian_filter(noise, (0, 3, 3))


def test_chessboard_squares_run_on_across_blocks():
    objects = cut(np.zeros((700, 900)), method="chessboard", size=300)
    rows, cols = np.indices((700, 900))
    assert same_objects(labels_of(objects), rows // 300 * 3 + cols // 300)


def test_quadtree_quarters_only_uneven_squares():
    image = [[0, 1, 5, 5], [1, 0, 5, 9], [7, 7, 7, 7], [7, 7, 7, 8]]
    expected = [[1, 1, 2, 3], [1, 1, 4, 5], [6, 6, 7, 7], [6, 6, 7, 7]]
    assert same_objects(labels_of(cut(image, method="quadtree", difference=1)), expected)


def test_quadtree_agrees_with_plain_recursion():
    image, expected = texture((70, 600), 2), np.zeros((70, 600), int)

    def quarter(top, left, side):
        part = image[:, top : top + side, left : left + side]
        if part.size and (np.ptp(part, axis=(1, 2)) * [1, 0.5] > 30).any():
            for down, across in np.ndindex(2, 2):
                quarter(top + down * side // 2, left + across * side // 2, side // 2)
        else:
            expected[top : top + side, left : left + side] = top * 1000 + left

    quarter(0, 0, 512), quarter(0, 512, 512)
    objects = cut(image, method="quadtree", difference=30, layers={"b1": 2, "b2": 1})
    assert same_objects(labels_of(objects), expected)


def test_thresholds_cut_and_give_classes():
    image = np.array([[0.1, 0.2, 0.7, 0.9, 0.3, 0.0]], np.float32)
    project = oboa.Project({"image": image}, classes={"low": None, "high": None})
    names = ["low", "unclassified", "high"]
    project.segment("made", method="multi_threshold", layer="image", thresholds=[0.3, 0.7], classes=names)
    assert same_objects(labels_of(project.levels["made"]), [1, 1, 2, 2, 3, 4])
    assert classes_of(project.levels["made"]) == [["low", "low", "high", "high", "unclassified", "low"]]


def test_an_absorbed_piece_takes_the_class_of_its_receiver():
    options = {"method": "multi_threshold", "layer": "image", "thresholds": 5, "min_pixels": 2}
    objects = cut([[9, 0, 0, 0, 9, 9]], classes=["low", "high"], **options)
    assert classes_of(objects) == [["low"] * 4 + ["high"] * 2]


def test_contrast_split_finds_each_objects_own_edge():
    image = [[0, 1, 2, 20, 21, 22, 50, 51, 52, 53, 90, 91, 7, 7, 7, 8]]
    project = drawn([[1] * 6 + [2] * 6 + [3] * 4], image, names=["field"] * 3)
    project.define(classes={"dark": None, "bright": None})
    options = {"method": "contrast_split", "layer": "image", "classes": ["dark", "bright"]}
    project.segment("objects", only="field", min_contrast=2, **options)
    expected = ["dark"] * 3 + ["bright"] * 3 + ["dark"] * 4 + ["bright"] * 2 + ["field"] * 4
    assert classes_of(project.levels["objects"]) == [expected]


def test_contrast_split_leaves_each_side_its_share():
    image = [[0, 0, 0, 0, 10, 10, 10, 10, 10, 40]]
    for share, dark in ((0.05, 9), (0.2, 4)):
        objects = cut(image, method="contrast_split", layer="image", min_share=share)
        assert objects["pixels"].tolist() == [dark, 10 - dark]


def test_contrast_split_counts_the_edges_on_a_block_border():
    image = np.repeat([[0, 10, 40]], [200, 312, 200], axis=1)
    assert cut(image, method="contrast_split", layer="image")["pixels"].tolist() == [512, 200]


def test_spectral_difference_does_not_chain_along_a_gradient():
    project = drawn([[1, 2, 3, 4, 5, 6]], [[0, 2, 4, 6, 8, 10]])
    project.segment("joined", above="objects", method="spectral_difference", difference=2)
    assert labels_of(project.levels["joined"]).tolist() == [[1, 1, 2, 2, 3, 3]]


@given(st.integers(0, 1000), st.floats(0, 6))
def test_spectral_difference_leaves_no_alike_neighbours(seed, difference):
    project = oboa.Project({"image": np.random.default_rng(seed).uniform(0, 10, (2, 9, 9))})
    project.segment("made", method="chessboard", size=1)
    project.segment("made", method="spectral_difference", difference=difference, layers={"b1": 3, "b2": 1})
    objects = project.levels["made"]
    first, second = objects.partition.edges[:2]
    gaps = [np.abs(objects[mean][first] - objects[mean][second]) for mean in ("mean(b1)", "mean(b2)")]
    assert (0.75 * gaps[0] + 0.25 * gaps[1] > difference - 1e-9).all()


def test_one_block_gives_scikit_images_own_segments():
    image = texture((80, 120), 1)[0]
    slic = segmentation.slic(
        image, 96, image.std() / np.ptp(image), channel_axis=None, enforce_connectivity=True
    )
    felzenszwalb = segmentation.felzenszwalb(image / 255, scale=50)
    watershed = segmentation.watershed(ndimage.gaussian_gradient_magnitude(image, 1))
    for expected, options in (
        (slic, {"method": "slic", "size": 10, "compactness": 1}),
        (felzenszwalb, {"method": "felzenszwalb", "scale": 50}),
        (watershed, {"method": "watershed"}),
    ):
        objects = cut(image, min_pixels=1, **options)
        assert same_objects(labels_of(objects), measure.label(expected + 1, connectivity=1)), options


@pytest.mark.parametrize(
    "options",
    [
        {"method": "slic", "size": 11},
        {"method": "felzenszwalb", "scale": 60},
        {"method": "watershed", "depth": 0.5},
    ],
    ids=lambda options: options["method"],
)
def test_block_borders_are_cut_as_often_as_other_lines(options):
    labels = labels_of(cut(texture((300, 1600)), **options))
    cuts = (labels[:, :-1] != labels[:, 1:]).mean(axis=0)
    assert cuts[511::512].mean() == pytest.approx(cuts.mean(), rel=0.35)


def test_watershed_across_blocks_is_that_of_the_whole_image():
    image = texture((600, 600), 1)[0]
    expected = segmentation.watershed(ndimage.gaussian_gradient_magnitude(image, 1))
    assert same_objects(labels_of(cut(image, method="watershed")), expected)


@pytest.mark.parametrize("metres", [10, 20, 5, 13])
def test_imported_labels_keep_their_ids_on_any_grid(tmp_path, metres):
    ids = np.array([[0, 5], [900, 16_777_217]], np.int32)
    cells = 260 // metres
    transform = from_origin(500_000, 5_000_000, metres, metres)
    labels = write_raster(tmp_path / "l.tif", ids.repeat(cells, 0).repeat(cells, 1), transform=transform)
    image = write_raster(tmp_path / "i.tif", np.ones((52, 52), np.uint8))
    objects = cut(image, {"labels": labels}, method="import", source="labels")
    assert objects["source_id"].tolist() == ids.ravel().tolist()
    assert objects["pixels"].tolist() == [26**2] * 4
    assert len(cut(image, {"labels": labels}, method="chessboard", size=99, borders="labels")) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "multi_threshold", "layer": "b1", "thresholds": [2, 1]}, "must ascend"),
        ({"method": "multi_threshold", "layer": "b1", "thresholds": 1, "classes": ["a"]}, "2 intervals"),
        ({"method": "contrast_split", "layer": "b1", "classes": ["a"]}, "name two classes"),
        ({"method": "spectral_difference", "difference": 1}, "joins objects"),
        ({"method": "necks"}, "splits objects"),
        ({"method": "import", "source": "image"}, "several bands"),
        ({"method": "import", "source": "huge"}, "cannot be told apart"),
        ({"method": "slic", "size": 1000}, "at most 128"),
        ({"method": "chessboard", "scale": 10}, "no option 'scale'"),
    ],
)
def test_mistakes_name_their_cause(options, message):
    with pytest.raises(oboa.OboaError, match=message):
        cut(np.ones((2, 1, 2)), {"huge": np.array([[2**53, 2**53 + 1]])}, **options)


def hills(shape, *tops):
    rows, cols = np.indices(shape)
    return np.max([height - np.hypot(rows - row, cols - col) for row, col, height in tops], axis=0)


def test_touching_hills_part_at_the_valley_across_blocks():
    heights = hills((40, 560), (20, 490, 30), (20, 531, 30))
    other = np.random.default_rng(0).random(heights.shape)
    labels = labels_of(cut(other, {"height": heights}, method="peaks", layer="height"))
    assert same_objects(labels, np.indices(heights.shape)[1] > 510)


@pytest.mark.parametrize(("depth", "count"), [(0, 2), (3, 2), (6, 1)])
def test_a_peak_must_rise_by_the_depth_above_its_pass(depth, count):
    heights = hills((9, 40), (4, 10, 30), (4, 30, 20))
    assert len(cut(heights, method="peaks", layer="image", sigma=0.1, depth=depth)) == count


def test_neither_a_diagonal_ridge_nor_nodata_makes_peaks():
    rows, cols = np.indices((30, 30))
    ridge = np.where(np.hypot(rows - 15, cols - 15) < 12, 0.1 * rows - abs(rows - cols), np.nan)
    assert len(cut(ridge, method="peaks", layer="image", sigma=0.1)) == 1
    assert len(cut(np.ones((5, 5)), method="peaks", layer="image", sigma=0.1)) == 1


def discs(shape, *circles):
    rows, cols = np.indices(shape)
    return np.any([np.hypot(rows - row, cols - col) <= radius for row, col, radius in circles], axis=0)


def split_at_necks(labels, **options):
    project = drawn(labels, names=["thing"] * int(np.max(labels)))
    project.segment("objects", method="necks", **options)
    return project.levels["objects"]


@pytest.mark.parametrize("angle", [0, 20, 45, 70, 90])
def test_two_discs_part_along_their_neck_in_any_direction_and_across_blocks(angle):
    down, across = 12 * np.sin(np.radians(angle)), 12 * np.cos(np.radians(angle))
    mask = discs((70, 560), (35 - down, 510 - across, 15), (35 + down, 510 + across, 15))
    objects = split_at_necks(mask.astype(int))
    assert objects.classes.tolist() == ["thing", "thing"]
    rows, cols = np.indices(mask.shape)
    beyond = ((rows - 35) * down + (cols - 510) * across) / 12
    assert same_objects(objects.labels[mask & (abs(beyond) > 2)], beyond[mask & (abs(beyond) > 2)] > 0)


@pytest.mark.parametrize(("width_share", "count"), [(0.3, 1), (0.6, 2)])
def test_a_neck_is_judged_against_the_narrower_part(width_share, count):
    labels = np.zeros((50, 90), int)
    labels[5:45, 2:42] = labels[15:35, 60:80] = labels[21:29, 42:60] = 1
    assert len(split_at_necks(labels, width_share=width_share)) == count


def test_shapes_without_a_neck_stay_whole_beside_each_other():
    rows, cols = np.indices((60, 90))
    slanting_strips = (rows + 2 * cols) // 23 + 1
    ring = discs((60, 60), (30, 30, 25)) & ~discs((60, 60), (30, 30, 12))
    for labels in (slanting_strips, ring.astype(int), (rows // 15 * 9 + cols // 10) + 1):
        assert same_objects(split_at_necks(labels).labels, labels)


@pytest.mark.parametrize(("depth", "count"), [(0.1, 2), (0.3, 1)])
def test_a_region_is_split_where_a_feature_of_its_objects_dips_by_enough(depth, count):
    project = drawn(
        np.tile(np.repeat([1, 2, 3, 4], [20, 6, 20, 9]), (10, 1)), names=["roof"] * 3 + ["ground"]
    )
    project.levels["objects"]["sure"] = [0.9, 0.6, 0.8, 0.1]
    project.segment("roofs", above="objects", method="same_class")
    project.segment("roofs", only="roof", method="dips", feature="sure", sigma=1, depth=depth)
    roofs = project.levels["roofs"]
    assert sorted(roofs.classes) == ["ground"] + ["roof"] * count
    assert len(set(roofs.labels[:, :20].ravel())) == len(set(roofs.labels[:, 26:46].ravel())) == 1
    objects = project.levels["objects"]
    assert np.array_equal(objects.parents[objects.labels - 1], roofs.labels)


def test_a_level_is_made_from_the_classes_of_the_one_below():
    project = drawn([[1, 2, 3, 4, 5, 6]], names=["a", "a", "b", "a", None, None])
    project.segment("regions", above="objects", method="same_class")
    regions = project.levels["regions"]
    assert regions.labels.tolist() == [[1, 1, 2, 3, 4, 4]]
    assert regions.classes.tolist() == ["a", "b", "a", "unclassified"]
    assert regions["children()"].tolist() == [2, 1, 1, 2]
    project.assign("objects", only="b", to="a")
    project.segment("regions", above="objects", method="same_class")
    assert regions["pixels"].tolist() == [4, 2]


def test_splitting_a_level_made_from_classes_cuts_the_level_below_too():
    mask = discs((40, 70), (20, 22, 15), (20, 47, 15))
    project = drawn(np.where(mask, 1 + (np.indices(mask.shape)[0] > 20), 3), names=["roof", "roof", "ground"])
    project.segment("roofs", above="objects", method="same_class")
    project.segment("roofs", only="roof", method="necks")
    roofs, objects = project.levels["roofs"], project.levels["objects"]
    assert roofs["children()"][roofs.has_class("roof")].tolist() == [2, 2]
    assert np.array_equal(objects.parents[objects.labels - 1], roofs.labels)
