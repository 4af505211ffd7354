import geopandas
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

import oboa
from oboa.errors import OboaError
from oboa.runtime.workspace import Workspace
from oboa.samples.allocation import allocate
from oboa.samples.choices import DESIGNS
from oboa.samples.designs import Design, draw
from oboa.samples.frame import Frame
from oboa.scene.grid import Grid
from oboa.scene.layer import raster_layer
from tests.accuracy.builders import boxes, labelled, patchy, points, write_map


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Several blocks, one of them empty, inside a ragged collar."""
    mapped, truth = patchy((700, 1100))
    rows, cols = np.indices(mapped.shape)
    mapped[(rows + cols < 200) | ((rows >= 512) & (cols >= 1000))] = 0
    return write_map(tmp_path_factory.mktemp("scene") / "map.tif", mapped), mapped, truth


@pytest.mark.parametrize("design", DESIGNS)
def test_samples_are_valid_seeded_and_weighted(scene, design):
    path, mapped, _ = scene
    sample = oboa.sample(path, design, 300, seed=5)
    assert mapped[sample.rows, sample.cols].all()
    assert len(set(zip(sample.x, sample.y, strict=True))) == len(sample)
    assert len(sample) == pytest.approx(300, rel=0 if design in ("random", "stratified") else 0.1)
    assert sample.fields["weight"].sum() == pytest.approx(0.09 * np.count_nonzero(mapped))
    assert oboa.sample(path, design, 300, seed=5, workers=1, memory="2MB").x.tolist() == sample.x.tolist()
    assert oboa.sample(path, design, 300, seed=6).x.tolist() != sample.x.tolist()


def test_the_patterns_of_the_grid_designs():
    flat = np.ones((600, 600), np.uint8)
    systematic, unaligned, cluster = (oboa.sample(flat, name, 900) for name in DESIGNS[2:])
    assert set(np.diff(np.unique(systematic.rows))) == set(np.diff(np.unique(systematic.cols))) == {20}
    cell_rows, cell_cols = unaligned.rows // 20, unaligned.cols // 20
    assert len(set(zip(cell_rows, cell_cols, strict=True))) == len(unaligned) == 900
    assert len(set(zip(cell_rows, unaligned.cols % 20, strict=True))) == 30 < len(set(unaligned.cols))
    assert len(set(zip(cell_cols, unaligned.rows % 20, strict=True))) == 30 < len(set(unaligned.rows))
    assert set(np.ptp(cluster.rows.reshape(-1, 9), axis=1)) == {2}
    assert set(np.ptp(cluster.fields["cluster"].reshape(-1, 9), axis=1)) == {0}


@pytest.mark.parametrize("design", DESIGNS)
def test_every_pixel_weighs_the_same_in_the_long_run(design):
    values = np.array([[1] * 8 + [2] * 3] * 10, np.uint8)
    values[:2, :4] = values[5, 5] = 0
    frame = Frame(raster_layer(values, 0), Grid.of_pixels(values.shape), Workspace())
    weight = np.zeros(values.shape)
    for rows, cols, units in draw(frame, Design(design, "equal"), 25, seed=0, repeats=3000):
        weight[rows, cols] += units.weights / 3000
    assert weight == pytest.approx((values > 0).astype(float), abs=0.2)


@given(
    st.lists(st.integers(1, 10**6), min_size=1, max_size=8), st.floats(0, 1), st.sampled_from([None, 0, 7])
)
@pytest.mark.parametrize("allocation", ["equal", "proportional", "minimum"])
def test_allocations_keep_their_total_and_bounds(allocation, pixels, fullness, minimum):
    pixels = np.array(pixels)
    least = np.minimum(pixels, 7).sum()
    n = int(least + fullness**4 * (pixels.sum() - least))
    sizes = allocate(pixels, n, allocation, minimum)
    assert sizes.sum() == n
    assert (sizes <= pixels).all() and (sizes >= np.minimum(pixels, minimum or 2)).all()


def test_allocations_worked_by_hand():
    pixels = np.array([9000, 900, 90, 10])
    assert allocate(pixels, 400, "equal").tolist() == [150, 150, 90, 10]
    assert allocate(pixels, 1000, "proportional").tolist() == [899, 90, 9, 2]
    assert allocate(pixels, 400, "minimum").tolist() == [290, 50, 50, 10]
    with pytest.raises(OboaError, match="need 300, but n is 200"):
        allocate(pixels, 200, minimum=100)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "csv"])
@pytest.mark.parametrize("design", ["stratified", "cluster"])
def test_a_saved_sample_remembers_its_design(scene, tmp_path, design, suffix):
    path, mapped, truth = scene
    sample = oboa.sample(path, design, 900, allocation="equal")
    sample.save(tmp_path / "drawn.gpkg")
    with pytest.raises(OboaError, match="not labelled yet"):
        oboa.assess(path, tmp_path / "drawn.gpkg")
    sample.fields["reference"] = truth[sample.rows, sample.cols]
    sample.save(tmp_path / f"labelled.{suffix}")
    result = oboa.assess(path, tmp_path / f"labelled.{suffix}")
    assert result.design == design
    assert result.overall == pytest.approx((mapped == truth)[mapped > 0].mean(), abs=2 * result.overall_ci95)
    if design == "stratified":
        by_hand = oboa.assess_matrix(result.matrix, mapped_area=0.09 * np.bincount(mapped.ravel())[1:])
        assert result.area_ci95 == pytest.approx(by_hand.area_ci95)
        assert result.producers == pytest.approx(by_hand.producers)
        assert oboa.assess(path, tmp_path / f"labelled.{suffix}", design="random").overall == result.overall


def test_a_field_of_the_users_own_may_hold_the_label(scene, tmp_path):
    path, _, truth = scene
    sample = oboa.sample(path, n=90)
    sample.save(tmp_path / "points.gpkg")
    edited = geopandas.read_file(tmp_path / "points.gpkg").assign(truth=truth[sample.rows, sample.cols])
    assert oboa.assess(path, edited).overall == oboa.assess(path, labelled(sample, truth)).overall


def test_lost_points_pass_their_weight_to_their_stratum(scene):
    path, mapped, truth = scene
    sample = labelled(oboa.sample(path, n=600, allocation="equal"), truth).astype({"reference": float})
    common = sample.index[sample.stratum == "1"]
    sample.loc[common[:50], "reference"] = np.nan
    result = oboa.assess(path, sample.drop(common[50:100]), training=sample.loc[common[100:150]])
    assert result.matrix.sum(axis=1).tolist() == [50, 200, 200]
    assert result.proportions.sum(axis=1) == pytest.approx(
        np.bincount(mapped.ravel())[1:] / (mapped > 0).sum()
    )
    assert "The sample stands for" in str(oboa.assess(path, sample[sample.stratum != "3"]))
    sample.loc[sample.stratum == "3", "reference"] = np.nan
    assert "No reference lies in 3" in str(oboa.assess(path, sample))


def test_a_map_of_part_of_the_sampled_ground():
    strata, truth = patchy((100, 100))
    part = np.ma.masked_where((strata == 1) & (np.indices(strata.shape)[0] < 70), strata)
    results = [
        oboa.assess(part, labelled(oboa.sample(strata, n=450, allocation="equal", seed=seed), truth))
        for seed in range(60)
    ]
    estimates = np.array([result.overall for result in results])
    assert estimates.mean() == pytest.approx((part == truth).mean(), abs=0.01)
    assert np.mean([result.overall_ci95 for result in results]) == pytest.approx(
        1.96 * estimates.std(), rel=0.25
    )
    assert results[0].area.sum() == pytest.approx(part.count())
    assert "The sample stands for" in str(oboa.assess(strata, labelled(oboa.sample(part, n=200), truth)))


def test_points_added_after_the_draw_are_refused(scene):
    import pandas

    path, _, truth = scene
    sample = pandas.concat([labelled(oboa.sample(path, n=60), truth), points([400], [400], reference=[1])])
    with pytest.raises(OboaError, match=r"1 of 61.*added after the draw"):
        oboa.assess(path, sample)


def test_weights_are_true_areas_in_degrees(tmp_path):
    values = np.ones((80, 50))
    path = write_map(
        tmp_path / "map.tif", values, crs="EPSG:4326", transform=rasterio.Affine(1, 0, 0, 0, -1, 80)
    )
    sample = oboa.sample(path, "random", 200)
    per_cosine = sample.fields["weight"] / np.cos(np.radians(sample.y))
    assert per_cosine.max() / per_cosine.min() < 1.02


def test_polygons_are_sampled_inside_and_traced_ones_on_their_pixels(tmp_path):
    from rasterio.features import shapes

    triangle = boxes([(0, 0, 10, 10), (0, 20, 10, 30)], label=["a", "b"]).rotate(20)
    polygons = geopandas.GeoDataFrame({"label": ["a", "b"]}, geometry=triangle)
    found = oboa.sample(polygons, n=40).to_geodataframe().sjoin(polygons)
    assert len(found) == 40 and (found.stratum == found.label).all()

    path = write_map(tmp_path / "map.tif", patchy((120, 120))[1])
    with rasterio.open(path) as dataset:
        traced = shapes(dataset.read(1), transform=dataset.transform)
        features = [{"geometry": shape, "properties": {"code": code}} for shape, code in traced]
    polygons = geopandas.GeoDataFrame.from_features(features, crs="EPSG:32618")
    assert oboa.sample(polygons, n=50).x.tolist() == oboa.sample(path, n=50).x.tolist()


def test_advice_on_sample_size(scene):
    advice = oboa.sample_size(scene[0], expected=0.85, margin=0.05)
    assert advice.random == 196
    assert advice.allocation.min() == 50 and advice.allocation[0] >= advice.share[0] * 196
    assert oboa.sample(scene[0]).counts.tolist() == oboa.sample_size(scene[0]).allocation.tolist()
    assert advice.plot().axes[0].get_xlabel() == "Samples"
    with pytest.raises(OboaError, match="fraction"):
        oboa.sample_size(scene[0], margin=5)


@pytest.mark.parametrize(
    ("values", "design", "n", "message"),
    [
        (np.ones((3, 3)), "random", 10, "from 1 to 9"),
        (np.ones((3, 3)), "randon", 5, "Did you mean 'random'"),
        (np.ones((9, 9)), "cluster", 5, "need 18"),
        (np.full((3, 3), np.nan), "random", 1, "no valid pixel"),
    ],
)
def test_impossible_samples_are_refused(values, design, n, message):
    with pytest.raises(OboaError, match=message):
        oboa.sample(values, design, n)


def test_a_labelled_sample_trains_by_the_field_that_assessing_reads():
    classes = np.repeat([[1, 2]], 10, axis=1).repeat(10, axis=0)
    drawn = oboa.sample(classes, n=20).to_geodataframe()
    drawn["reference"] = np.where(drawn.geometry.x < 10, "ash", "oak")
    project = oboa.Project({"image": classes, "plots": drawn.assign(label="checked")})
    assert project.scene.samples("plots").labels == ("ash", "oak")


def test_the_recorded_strata_serve_for_another_map_however_the_file_is_handled():
    truth, other = np.ones((2, 200, 200), np.uint8)
    truth[:10], other[:2] = 2, 2
    sample = labelled(oboa.sample(truth, n=400, allocation="equal"), truth)
    expected = oboa.assess(other, sample).overall
    assert expected == pytest.approx(0.96, abs=0.01)
    for reference, options in [
        (sample, {"design": "stratified"}),
        (sample.drop(columns="design"), {}),
        (sample.set_geometry(sample.buffer(0.4)), {}),
    ]:
        assert oboa.assess(other, reference, **options).overall == expected
    assert oboa.assess(other, sample.drop(columns=["design", "stratum_ha"])).overall < 0.7


def test_mapped_and_estimated_areas_cover_the_same_ground():
    strata, truth = patchy((100, 100))
    north = np.indices(strata.shape)[0] < 40
    of_north = labelled(oboa.sample(np.ma.masked_where(~north, strata), n=300), truth)
    in_north = np.bincount(strata[north])[1:]
    for reference in (of_north, np.ma.masked_where(~north, truth)):
        result = oboa.assess(strata, reference)
        assert result.mapped_area == pytest.approx(in_north)
        assert result.area.sum() == pytest.approx(4000)
    plain = of_north[of_north.stratum != "3"][["reference", "geometry"]]
    result = oboa.assess(strata, plain)
    assert result.mapped_area.sum() == pytest.approx(result.area.sum()) == np.sum(strata != 3)
    both = oboa.compare_maps({"whole": strata, "north": np.ma.masked_where(~north, strata)}, of_north)
    assert [each.mapped_area.tolist() for each in both.assessments.values()] == [in_north.tolist()] * 2


def test_a_minimum_of_zero_is_not_taken_for_the_default():
    mapped = np.ones((100, 100), np.uint8)
    mapped[0] = 2
    assert oboa.sample(mapped).counts[1] == 50
    assert oboa.sample(mapped, minimum=0).counts[1] == 3  # 1 % of the 289 points of a random sample
