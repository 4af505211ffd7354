import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.features import rasterize, shapes
from scipy.ndimage import gaussian_filter1d
from skimage.measure import label

from oboa.errors import OboaError
from oboa.objects.outlines import curve_loops, tracing
from oboa.objects.outlines import polygons as outlines
from oboa.objects.outlines.polygons import DrawnShapes, outline_batches, polygons
from oboa.objects.outlines.tangles import may_be_tangled
from oboa.runtime.workspace import Workspace
from tests.export.maps import NORTH_UP, TRANSFORMS, drawn, grid_of, patches

PIXELS = Affine(1, 0, 0, 0, -1, 0)


def trace(labels, transform=NORTH_UP, workspace=None, **options):
    grid = grid_of(labels, transform, None)
    return polygons(labels, int(labels[:].max()), grid, workspace or Workspace(), **options)


def assert_coverage(found):
    assert shapely.is_valid(found).all()
    assert shapely.coverage_is_valid(found)
    assert shapely.equals_exact(found, shapely.orient_polygons(found)).all()


def corners(polygon):
    return sorted(map(tuple, np.abs(polygon.exterior.coords[:-1]).tolist()))


def test_vertices_are_turns_and_junctions_only():
    top, left, right = trace(drawn("1111 2233"), PIXELS)
    assert corners(top) == [(0, 0), (0, 1), (2, 1), (4, 0), (4, 1)]
    assert corners(left) == [(0, 1), (0, 2), (2, 1), (2, 2)]
    assert corners(right) == [(2, 1), (2, 2), (4, 1), (4, 2)]


@pytest.mark.parametrize(
    ("picture", "holes"),
    [
        ("1", 0),
        ("111 121 111", 1),
        ("111 1.1 11.", 1),
        ("1111 1211 1131 1111", 2),
        ("11111 1.1.1 11.11 11111", 3),
    ],
)
def test_rings_that_touch_at_a_corner_stay_apart(picture, holes):
    labels = drawn(picture)
    found = trace(labels, PIXELS)
    assert_coverage(found)
    assert len(found[0].interiors) == holes
    assert found[0].area == np.count_nonzero(labels == 1)


@given(
    st.tuples(st.integers(1, 25), st.integers(1, 25)),
    st.integers(0, 1000),
    st.sampled_from([0, 0.7]),
    st.sampled_from(list(TRANSFORMS.values())),
    st.sampled_from([1, 3, 8]),
)
def test_polygons_cover_their_pixels_whatever_the_tiles(shape, seed, smoothing, transform, tile):
    labels = patches(shape, seed, smoothing)
    whole = trace(labels, transform)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracing, "TILE", tile)
        patch.setattr(outlines, "BATCH_VERTICES", 40)
        found = trace(labels, transform)
    assert_coverage(found)
    assert shapely.equals_exact(shapely.normalize(found), shapely.normalize(whole)).all()
    burnt = rasterize(zip(found, range(1, len(found) + 1), strict=True), shape, transform=transform)
    np.testing.assert_array_equal(burnt, labels)


def test_polygons_equal_gdals_across_real_tiles():
    labels = patches((12, 2 * tracing.TILE))
    theirs = shapes(labels.astype(np.int32), labels > 0, transform=NORTH_UP)
    expected = [shapely.geometry.shape(shape) for shape, _ in sorted(theirs, key=lambda pair: pair[1])]
    assert shapely.equals(trace(labels), expected).all()


@pytest.mark.parametrize("simplify", [0, 25])
def test_workers_and_memory_change_nothing(simplify):
    labels = patches((tracing.TILE + 30, 9), smoothing=1)
    tight = Workspace(2, memory=100_000)
    on_disk = tight.new_raster(labels.shape, labels.dtype)
    on_disk[:] = labels
    assert not isinstance(on_disk, np.ndarray)
    expected = trace(labels, workspace=Workspace(1), simplify=simplify)
    assert shapely.equals_exact(trace(on_disk, workspace=tight, simplify=simplify), expected).all()


def test_batches_hold_the_kept_objects_in_order_and_encode_like_shapely(monkeypatch):
    monkeypatch.setattr(outlines, "BATCH_VERTICES", 100)
    labels, transform = patches((40, 40)), TRANSFORMS["rotated"]
    expected = trace(labels, transform)
    keep = np.arange(len(expected)) % 3 == 1
    batches = list(outline_batches(labels, len(keep), grid_of(labels, transform), Workspace(), keep=keep))
    assert len(batches) > 2
    np.testing.assert_array_equal(np.concatenate([batch.rows for batch in batches]), np.flatnonzero(keep))
    for batch in batches:
        decoded = shapely.from_wkb(batch.to_wkb().to_pylist())
        assert shapely.equals_exact(decoded, expected[batch.rows], 1e-8).all()


@given(
    st.integers(0, 1000),
    st.sampled_from([8, 15, 50, 1000]),
    st.sampled_from(list(TRANSFORMS.values())),
    st.sampled_from([5, 12, 1024]),
    st.booleans(),
)
def test_simplified_polygons_leave_no_gaps_or_overlaps(seed, tolerance, transform, tile, nodata):
    labels = patches((24, 31), seed, nodata=nodata)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracing, "TILE", tile)
        found = trace(labels, transform, simplify=tolerance)
    assert_coverage(found)
    if not nodata:
        assert shapely.area(found).sum() == pytest.approx(labels.size * abs(transform.determinant))


@given(st.integers(0, 10_000), st.sampled_from([0.8, 1.5, 4, 1e200]), st.floats(0.05, 0.5))
def test_specks_islands_and_touching_corners_survive_simplifying(seed, tolerance, share):
    kinds = np.random.default_rng(seed).choice(3, (14, 17), p=[share / 2, share / 2, 1 - share])
    labels = label(kinds, connectivity=1).astype(np.uint32)
    found = trace(labels, PIXELS, simplify=tolerance)
    assert_coverage(found)
    assert shapely.union_all(found).area == pytest.approx(shapely.area(found).sum())


@pytest.mark.parametrize("tolerance", [1, 1.5, 3])
def test_simplifying_drops_as_many_vertices_as_geos_and_moves_no_more_ground(tolerance):
    labels = patches((150, 150), smoothing=3, nodata=False)
    exact, ours = trace(labels, PIXELS), trace(labels, PIXELS, simplify=tolerance)
    theirs = shapely.coverage_simplify(exact, tolerance, simplify_boundary=False)
    sizes = [shapely.get_num_coordinates(each).sum() for each in (ours, theirs)]
    moved = [shapely.area(shapely.difference(each, exact)).sum() for each in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.05)
    assert moved[0] < 1.1 * moved[1]


def test_a_vertex_goes_only_if_its_triangle_is_within_the_tolerance_squared():
    """The block on top has 2 x 2 pixels, so the triangle at either of its corners has an area of 2."""
    labels = np.full((8, 10), 2, np.uint32)
    labels[5:], labels[3:5, 4:6] = 1, 1
    exact = trace(labels, PIXELS)
    assert shapely.equals_exact(trace(labels, PIXELS, simplify=1.41), exact).all()
    assert (
        shapely.get_num_coordinates(trace(labels, PIXELS, simplify=1.42)) < shapely.get_num_coordinates(exact)
    ).all()


@pytest.mark.parametrize("other", [0, 2])
def test_a_staircase_becomes_a_line_against_a_neighbour_or_nodata(other):
    labels = np.where(np.tri(40, dtype=bool), 1, other).astype(np.uint32)
    assert len(trace(labels)[0].exterior.coords) > 80
    assert len(trace(labels, simplify=20)[0].exterior.coords) <= 7


@pytest.mark.parametrize(
    ("transform", "epsg"),
    [(Affine(32.8, 0, 2e6, 0, -32.8, 7e5), 2264), (Affine(9e-5, 0, 0, 0, -9e-5, 0), 4326)],
)
def test_the_tolerance_is_in_metres_in_any_crs(transform, epsg):
    labels = patches((40, 40), smoothing=2)
    grid = grid_of(labels, transform, CRS.from_epsg(epsg))
    found = polygons(labels, labels.max(), grid, Workspace(), simplify=16)
    sizes = shapely.get_num_coordinates
    np.testing.assert_array_equal(sizes(found), sizes(trace(labels, simplify=16)))
    assert sizes(found).sum() < sizes(trace(labels)).sum() / 2


def test_no_objects_give_no_polygons():
    assert len(trace(drawn(".. .."))) == 0


@pytest.mark.parametrize("picture", ["121", "13", "22"])
def test_labels_that_break_the_contract_are_not_exported(picture):
    with pytest.raises(ValueError, match="4-connected"):
        trace(drawn(picture))


def test_a_polygon_too_large_for_the_cap_is_refused_with_its_estimate():
    labels = np.ones((300, 300), np.uint32)
    labels[1:-1:2, 1:-1:2] = 0
    with pytest.raises(OboaError, match=r"88,808 vertices needs about 9 MB"):
        trace(labels, workspace=Workspace(memory="1MB"))


def test_a_polygon_too_large_for_any_file_is_refused(monkeypatch):
    monkeypatch.setattr(outlines, "MOST_VERTICES", 7)
    with pytest.raises(OboaError, match="has 8 vertices"):
        trace(drawn("111 1.1 111"))


@pytest.mark.parametrize("tolerance", [-1, np.nan, np.inf])
def test_a_tolerance_must_be_a_distance(tolerance):
    with pytest.raises(OboaError, match="metres"):
        trace(drawn("1"), simplify=tolerance)


def test_the_curve_kernel_filters_as_scipy_does():
    """A staircase of unit steps with a sample for each, so that the samples are the steps' middles."""
    points = np.append(0, np.cumsum(np.random.default_rng(0).choice([1, 1j], 200)))
    curve, sources, sizes = np.empty(201, complex), np.empty(201, np.int64), np.empty(1, np.int64)
    arc = np.array([0]), np.array([200]), np.array([False]), np.array([200])
    curve_loops.smooth_arcs(points, np.ones(201), *arc, curve_loops.filter_weights(), curve, sources, sizes)
    curve, sources = curve[: sizes[0]], sources[: sizes[0]]
    middles = (points[1:] + points[:-1]) / 2
    once = gaussian_filter1d(middles, 2)
    expected = once + gaussian_filter1d(middles - once, 2)
    inner = (sources > 10) & (sources < 190)
    assert inner.sum() > 50
    np.testing.assert_allclose(curve[inner], expected[sources[inner]], atol=0.01)
    assert curve[[0, -1]].tolist() == points[[0, -1]].tolist()


@pytest.mark.parametrize("multi", [False, True])
def test_drawn_shapes_encode_like_shapely(multi):
    found = trace(patches((40, 40), smoothing=1), TRANSFORMS["rotated"])
    assert shapely.get_num_interior_rings(found).any()
    if multi:
        found = shapely.multipolygons(found, indices=np.sqrt(np.arange(len(found))).astype(int))
    assert DrawnShapes(np.arange(len(found)), found).to_wkb().to_pylist() == shapely.to_wkb(found).tolist()


@pytest.mark.parametrize("size", [3, 4, 6, 12, 40])
@pytest.mark.parametrize("on_a_lattice", [False, True])
def test_no_ring_that_geos_finds_tangled_is_passed(size, on_a_lattice):
    """On a lattice, many rings only touch themselves or double back."""
    noise = np.random.default_rng(size).normal(size=(5000, size, 2)).view(complex)[..., 0]
    rings = size / 2 * np.exp(2j * np.pi * np.arange(size) / size) + noise * (1.2 if size < 10 else 0.8)
    rings = (rings.round() if on_a_lattice else rings) * 10 + complex(500_000, 4_000_000)
    rings = np.hstack([rings, rings[:, :1]])
    valid = shapely.is_valid(shapely.polygons(rings.view(float).reshape(len(rings), -1, 2)))
    doubted = may_be_tangled(rings.ravel(), np.arange(len(rings) + 1) * (size + 1))
    assert doubted[~valid].all()
    assert doubted[valid].mean() < (0.5 if on_a_lattice else 0.001)
