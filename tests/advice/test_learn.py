import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS

import oboa
from oboa.advice.learn import object_size
from oboa.scene.grid import Grid
from tests.classification.learned.farmland import COVERS, all_scores, farmland, plots, share_right
from tests.support import command, write_raster

IMAGE, TRUTH = farmland()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    write_raster(folder / "image.tif", IMAGE, bands=["red", "green", "blue"])
    located(plots(TRUTH)).to_file(folder / "plots.gpkg")
    result = command("learn", folder / "image.tif", folder / "plots.gpkg", "--out", folder / "out")
    assert result.exit_code == 0, result.output
    assert "spatial cross-validation" in result.stdout
    return folder


def located(points):
    return points.set_geometry(points.affine_transform([10, 0, 0, 10, 500_000, 5_000_000])).set_crs(32633)


def codes(folder):
    with rasterio.open(folder / "map.tif") as dataset:
        return dataset.read(1)


def test_it_writes_the_map_as_polygons_and_as_a_raster(folder):
    assert np.mean(codes(folder / "out") == TRUTH + 1) > 0.95
    polygons = geopandas.read_file(folder / "out/map.gpkg", layer="map")
    assert set(polygons["class"]) == set(COVERS)
    assert polygons.area.sum() == pytest.approx(100 * TRUTH.size)
    assert "Features that matter" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_its_ruleset_gives_the_same_map_again(folder, tmp_path):
    oboa.run(folder / "out/ruleset.yaml", out=tmp_path, workers=1)
    np.testing.assert_array_equal(codes(tmp_path), codes(folder / "out"))


def test_a_reopened_project_has_the_model_and_gives_its_scores(folder):
    project = oboa.open(folder / "out")
    assert project.models["cover"].labels == COVERS
    np.testing.assert_allclose(
        all_scores(project).max(axis=0), project.levels["patches"].memberships, atol=1e-6
    )
    assert "score(cover, crop)" in command("explain", folder / "out", "--at", 500_005, 4_999_995).stdout


def test_the_model_maps_another_scene_without_samples(folder, tmp_path):
    image, truth = farmland(seed=5)
    other = write_raster(tmp_path / "other.tif", image, bands=["red", "green", "blue"])
    applied = oboa.apply(folder / "out", inputs={"image": other}, out=tmp_path / "applied")
    assert share_right(applied, truth) > 0.93
    assert applied.results["unlike ground"].shares["cover"] < 0.3


def test_other_heights_alone_do_not_make_ground_unlike(folder, tmp_path):
    # The ground rises steadily to the south, so all but the first rows lie above every sample.
    dem = write_raster(tmp_path / "dem.tif", np.mgrid[:96, :96][0].astype("f4"))
    north = (500_000, 5_000_000 - 320, 500_960, 5_000_000)
    project = oboa.learn(
        folder / "image.tif", located(plots(TRUTH[:32])), dem=dem, extent=north, out=tmp_path
    )
    applied = oboa.apply(project, out=tmp_path / "all")
    unlike = applied.results["unlike ground"].by_model["cover"]
    assert unlike.share < 0.15 and unlike.outside["elevation (object)"] > 0.6
    assert share_right(applied, TRUTH) > 0.9


@pytest.mark.parametrize(
    ("names", "ground"),
    [
        ("B01 B04 B8A B09 B10 B11", "B04 B8A B11"),
        ("b1 b4 b8a b9 b10 b11", "b4 b8a b11"),
        ("S2_B01_60m S2_B04_10m S2_B8A_20m", "S2_B04_10m S2_B8A_20m"),
        ("Coastal_aerosol red nir water_vapour cirrus", "red nir"),
        # Without a band 8A, the numbers could be any sensor's.
        ("B1 B2 B3 B4 B5 B6 B7 B8 B9 B10 B11 B12 B13", "B1 B2 B3 B4 B5 B6 B7 B8 B9 B10 B11 B12 B13"),
        ("coastal cirrus", "coastal cirrus"),
    ],
)
@pytest.mark.parametrize("named_by", ["file", "user"])
def test_bands_that_are_named_as_the_airs_are_not_learnt_from(folder, tmp_path, names, ground, named_by):
    names, is_file = names.split(), named_by == "file"
    image = write_raster(tmp_path / "i.tif", np.resize(IMAGE, (len(names), 96, 96)), bands=is_file and names)
    project = oboa.learn(image, folder / "plots.gpkg", bands=None if is_file else names, out=tmp_path)
    assert [
        name for name in names if f"{name} (object)" in project.models["cover"].features
    ] == ground.split()
    assert f"tones of {', '.join(ground.split())}" in project.fits.of_kind(object)


def test_with_a_background_the_priors_do_not_depend_on_how_the_features_are_cut(folder):
    def factors(side):
        corners = side * np.argwhere(TRUTH[::side, ::side] == 0)
        crops = [shapely.box(col, -row - side, col + side, -row) for row, col in corners]
        known = {"path": located(geopandas.GeoDataFrame(geometry=crops)), "label": "crop"}
        inputs = {"image": folder / "image.tif", "known": known | {"background": "rest", "surveyed": "all"}}
        project = oboa.Project(inputs)
        project.segment("patches", method="chessboard", size=4)
        project.train("patches", model="cover", samples="known", learners="kernel")
        return project.models["cover"].learner.factors

    np.testing.assert_allclose(factors(16), factors(4), rtol=0.01)


def test_an_assessment_leaves_the_training_samples_out(folder, tmp_path):
    project = oboa.run(folder / "out/ruleset.yaml", out=tmp_path)
    assert [samples.name for samples in project.levels["patches"].trained_on] == ["samples"]


def test_samples_may_be_a_geodataframe_or_a_raster_of_codes(folder, tmp_path):
    dem = write_raster(tmp_path / "dem.tif", 10.0 * TRUTH)
    project = oboa.learn(folder / "image.tif", located(plots(TRUTH)), dem=dem, out=tmp_path / "frame")
    assert "slope (object)" in project.models["cover"].features
    oboa.check(tmp_path / "frame/ruleset.yaml", out=tmp_path / "frame")

    labels = write_raster(tmp_path / "labels.tif", (TRUTH + 1).astype("u1") * (np.arange(96) < 40), nodata=0)
    project = oboa.learn(folder / "image.tif", labels, out=tmp_path / "raster")
    assert project.models["cover"].labels == ("1", "2", "3")
    assert np.mean((codes(tmp_path / "raster") == TRUTH + 1)[:, 40:]) > 0.8


@pytest.mark.parametrize("form", ["frame", "series", "polygon"])
def test_an_extent_from_python_is_saved_for_the_ruleset(folder, tmp_path, form):
    polygon = shapely.box(500_000, 4_999_400, 500_700, 5_000_000)
    series = geopandas.GeoSeries([polygon], crs=32633).to_crs(3035)
    extent = {"frame": series.to_frame("geometry"), "series": series, "polygon": polygon}[form]
    oboa.learn(folder / "image.tif", folder / "plots.gpkg", extent=extent, out=tmp_path)
    mapped = geopandas.read_file(tmp_path / "map.gpkg", layer="map")
    assert mapped.area.sum() == pytest.approx(polygon.area, rel=1e-4)
    assert "extent.gpkg" in (tmp_path / "ruleset.yaml").read_text(encoding="utf-8")


def test_python_names_the_field_as_the_command_does(folder, tmp_path):
    points = located(plots(TRUTH))
    points = points.set_axis(["cover", "geometry"], axis=1).assign(surveyor="A")
    project = oboa.learn(folder / "image.tif", points, field="cover", out=tmp_path)
    assert project.models["cover"].labels == COVERS


def test_a_table_without_geometry_is_refused_with_the_remedy(folder, tmp_path):
    table = located(plots(TRUTH)).get_coordinates().assign(label="crop")
    with pytest.raises(oboa.OboaError, match="Make it a GeoDataFrame"):
        oboa.learn(folder / "image.tif", table, out=tmp_path)
    with pytest.raises(oboa.OboaError, match="Make it a GeoDataFrame"):
        oboa.assess(folder / "out/map.tif", table)


def test_an_edited_ruleset_is_not_lost(folder, tmp_path):
    oboa.learn(folder / "image.tif", folder / "plots.gpkg", out=tmp_path)
    (tmp_path / "ruleset.yaml").write_text("# mine")
    oboa.learn(folder / "image.tif", folder / "plots.gpkg", out=tmp_path)
    assert "# mine" in [file.read_text() for file in tmp_path.rglob("ruleset.yaml")]


def test_deep_without_the_extra_is_refused_before_any_work(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("oboa.scene.layers.pretrained.find_spec", lambda name: None)
    result = command(
        "learn", folder / "image.tif", folder / "plots.gpkg", "--deep", "--out", tmp_path / "out"
    )
    assert result.exit_code == 1
    assert "oboa[deep]" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("side", "metres", "pixels"),
    [
        (500, 30, 3),
        (1000, 2.9, 16),
        (1500, 0.15, 48),
        (200, 0.15, 16),
        (3000, 10, 36),
        (10_980, 10, 64),
        (700, None, 14),
    ],
)
def test_the_size_of_objects_follows_pixel_size_and_scene_size(side, metres, pixels):
    grid = Grid.of_pixels((side, side))
    if metres:
        grid = Grid((side, side), Affine(metres, 0, 500_000, 0, -metres, 5_000_000), CRS.from_epsg(32633))
    assert object_size(grid) == pixels


def test_a_model_from_a_small_extent_finds_like_ground_familiar_and_haze_strange(folder, tmp_path):
    corner = (500_000, 5_000_000 - 480, 500_480, 5_000_000)
    project = oboa.learn(folder / "image.tif", located(plots(TRUTH[:48, :48])), extent=corner, out=tmp_path)
    # Its 768 objects make 48 groups of 16, and only 3 of 256.
    features = " ".join(project.models["cover"].features)
    assert "group of 16" in features and "group of 256" not in features
    image, truth = farmland(seed=5)
    shares = []
    for name, haze in (("hazy", 100), ("like", 0)):
        other = write_raster(tmp_path / f"{name}.tif", image + haze, bands=["red", "green", "blue"])
        applied = oboa.apply(project, inputs={"image": other}, out=tmp_path / name)
        shares.append(applied.results["unlike ground"].shares["cover"])
    assert shares[0] > 0.9 and shares[1] < 0.15
    assert share_right(applied, truth) > 0.93


def test_footprints_of_one_district_are_learnt_there_and_found_everywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corners = [(row, col) for row in range(4, 120, 15) for col in range(4, 120, 15)]
    roofs = np.zeros((120, 120), bool)
    for row, col in corners:
        roofs[row : row + 7, col : col + 7] = True
    write_raster(
        "town.tif", (np.random.default_rng(0).normal(60, 5, (3, 120, 120)) + 90 * roofs).astype("u1")
    )
    known = [shapely.box(col, -row - 7, col + 7, -row) for row, col in corners if col < 30]
    for name, shapes in ("known.gpkg", known), ("district.gpkg", [shapely.box(0, -120, 30, 0)]):
        located(geopandas.GeoDataFrame(geometry=shapes)).to_file(name)
    words = "learn", "town.tif", "known.gpkg", "--label", "roof", "--background", "ground"
    refused = command(*words)
    assert refused.exit_code and "--surveyed FILE" in refused.stderr
    assert command(*words, "--surveyed", "district.gpkg").exit_code == 0
    applied = oboa.apply("out", inputs={"image": "town.tif"}, out="again")
    for out in ("out", "again"):
        assert np.mean((codes(tmp_path / out) == applied.ruleset.classes["roof"].code) == roofs) > 0.99
    assert command(*words, "--surveyed", "all", "--out", "all").exit_code == 0
    with pytest.raises(oboa.OboaError, match="surveyed: expected a file name"):
        oboa.learn("town.tif", "known.gpkg", label="roof", surveyed=geopandas.read_file("district.gpkg"))
