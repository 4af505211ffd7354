"""Clipped, smoothed, squared and reprojected polygons, on synthetic maps."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio.features
import shapely
import shapely.affinity
from affine import Affine
from scipy.ndimage import gaussian_filter

import oboa
from tests.export.maps import NORTH_UP, TRANSFORMS, drawn
from tests.support import write_raster

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CLASSES = {name: f"mean(image) == {code}" for code, name in enumerate(["one", "two", "three"], 1)}


def project_of(folder, codes, transform=NORTH_UP, crs=32618, extent=None, size=None):
    """A level whose objects are the patches of the codes, or their parts in squares. 0 is nodata."""
    profile = {"transform": transform, "crs": f"EPSG:{crs}", "nodata": 0}
    image = write_raster(folder / "codes.tif", np.array([codes], np.uint8), **profile)
    inputs = {"image": image, "codes": {"path": image, "categorical": True}}
    project = oboa.Project(inputs, classes=CLASSES, out=folder / "out", extent=extent)
    project.segment("a", method="chessboard", size=size or max(codes.shape), borders="codes")
    project.classify("a", classes=list(CLASSES))
    return project


def exported(project, to="a.gpkg", **options):
    return geopandas.read_file(project.export("a", to=to, **options), layer=0)


def speckled(seed, shape=(40, 50), smoothing=1.2, nodata=0.05):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(2, *shape)), (0, smoothing, smoothing))
    codes = 1 + np.digitize(field[0], np.quantile(field[0], [0.3, 0.7]))
    return np.where(field[1] < np.quantile(field[1], nodata), 0, codes)


def ragged_extent(seed, transform, shape=(40, 50)):
    """A star with a hole, inside the grid."""
    radii = np.random.default_rng(seed).uniform(0.25, 0.5, 14)
    star = 0.5 + 0.5j + radii * np.exp(2j * np.pi * np.arange(14) / 14)
    polygon = shapely.Polygon(star.view(float).reshape(-1, 2)).difference(
        shapely.Point(0.5, 0.5).buffer(0.06)
    )
    return shapely.affinity.affine_transform(polygon, (transform @ Affine.scale(*shape[::-1])).to_shapely())


def assert_coverage(frame):
    shapes = frame.geometry.to_numpy()
    assert shapely.is_valid(shapes).all()
    assert not shapely.is_empty(shapes).any()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.area(shapes).sum() == pytest.approx(shapely.union_all(shapes).area, rel=1e-9)
    assert shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(shapes))).all()


def corners(polygon):
    """The turn at each vertex of the shell, in degrees."""
    steps = np.diff(shapely.get_coordinates(polygon.exterior).view(complex).ravel())
    return np.abs(np.degrees(np.angle(steps / np.roll(steps, 1))))


def burnt(shapes, shape, transform=NORTH_UP):
    return rasterio.features.rasterize(shapes, shape, transform=transform, fill=1)


def check_any_finish(folder, seed):
    chance = np.random.default_rng(seed)

    def pick(*choices):
        return choices[chance.integers(len(choices))]

    transform, gaps = pick(*TRANSFORMS.values()), pick(0, 0.1)
    extent = pick(None, ragged_extent(seed, transform))
    codes = speckled(seed, smoothing=pick(0.6, 1.2, 2.5), nodata=gaps)
    project = project_of(folder, codes, transform, extent=extent, size=pick(7, None))
    options = pick(
        {}, {"smooth": 10}, {"smooth": 45}, {"smooth": 500}, {"smooth": 20, "simplify": 15}, {"square": True}
    )
    options |= {"min_area": pick(0, 450, 3000), "fill_holes": pick(0, 0, 1500), "dissolve": pick(False, True)}
    options |= {"only": pick(None, None, ["one", "three"]), "crs": pick(None, None, "EPSG:32617")}
    frame = exported(project, areas="areas.csv", features=["area"], **options)

    assert_coverage(frame)
    parts = frame.explode()
    assert (parts.area >= options["min_area"]).all()
    assert frame["id"].is_unique
    np.testing.assert_allclose(frame["polygon_area"], frame.area, rtol=1e-9)
    table = pd.read_csv(folder / "out/areas.csv", index_col="class")
    assert table["area"].to_dict() == pytest.approx(
        parts.area.groupby(parts["class"]).sum().to_dict(), abs=0.01
    )
    assert table["polygons"].to_dict() == parts["class"].value_counts().to_dict()

    footprint = geopandas.GeoSeries([project.scene.grid.footprint.segmentize(5)], crs=32618).to_crs(
        frame.crs
    )[0]
    union = frame.union_all()
    # Squaring snaps to a fine grid, and a long edge bends a little in another CRS.
    slack = footprint.length * (0.01 if options.get("square") or options["crs"] else 1e-6)
    assert union.is_empty or union.difference(footprint).area < slack
    if not gaps and not options["only"]:
        assert footprint.difference(union).area < slack
    holes = [shapely.Polygon(ring) for part in parts.geometry for ring in part.interiors]
    assert not [hole for hole in holes if hole.area < options["fill_holes"] and footprint.contains(hole)]
    if options["dissolve"] and not options.get("square"):
        for _, alike in parts.groupby("class"):
            assert shapely.get_num_geometries(alike.union_all()) == len(alike)


@pytest.mark.parametrize("seed", range(40))
def test_any_finish_gives_a_valid_coverage_that_keeps_its_promises(tmp_path, seed):
    check_any_finish(tmp_path, seed)


def test_bounds_between_pixel_edges_are_met_exactly(tmp_path):
    extent = shapely.box(500_006, 3_999_973, 500_034, 3_999_998)
    frame = exported(project_of(tmp_path, drawn("1122 1122 1122"), extent=extent))
    assert frame.bounds.to_numpy().tolist() == [
        [500_006, 3_999_973, 500_020, 3_999_998],
        [500_020, 3_999_973, 500_034, 3_999_998],
    ]
    assert frame.area.tolist() == [14 * 25, 14 * 25]


def test_polygons_far_from_the_extents_boundary_are_written_whole(tmp_path):
    codes = np.ones((12, 12), int)
    codes[5:7, 5:7] = 2
    extent = shapely.Point(500_060, 3_999_940).buffer(55)
    assert exported(project_of(tmp_path, codes, extent=extent), only="two").area.tolist() == [400]


def test_an_object_that_the_extent_cuts_in_two_stays_one_feature(tmp_path):
    slit = shapely.box(500_019, 3_999_000, 500_021, 4_001_000)
    extent = shapely.box(500_000, 3_999_980, 500_040, 4_000_000).difference(slit)
    for name in ("a.gpkg", "a.fgb", "a.shp", "a.geojson"):
        frame = exported(project_of(tmp_path, drawn("1111 1112"), extent=extent), name).set_index("class")
        assert shapely.get_num_geometries(frame.geometry).to_dict() == {"one": 2, "two": 1}


def test_a_smoothed_disc_is_round_and_as_large(tmp_path):
    disc = shapely.Point(500_303, 3_999_702).buffer(200, 64)
    codes = burnt([(disc, 2)], (60, 60))
    curve = exported(project_of(tmp_path, codes), smooth=15).set_index("class").geometry["two"]
    assert curve.exterior.hausdorff_distance(disc.exterior) < 3
    assert curve.area == pytest.approx(100 * (codes == 2).sum(), rel=0.003)
    assert corners(curve).max() < 20


def test_a_smoothed_staircase_is_straight_and_a_single_pixel_stays(tmp_path):
    codes = 1 + (np.add.outer(3 * np.arange(30), np.arange(90)) >= 89)
    codes[2, 2] = 3
    shapes = exported(project_of(tmp_path, codes), smooth=20).set_index("class").geometry
    x, y = shapely.get_coordinates(shapes["two"].segmentize(5)).T
    middle = (x > 500_100) & (x < 500_800) & (y > 3_999_701)
    assert np.ptp((y - x / 3)[middle]) < 1
    assert shapes["three"].area == pytest.approx(100, rel=0.05)


def test_an_island_near_a_border_weakens_the_smoothing_only_there(tmp_path):
    codes = burnt([(shapely.Point(501_000, 3_999_000).buffer(800), 2)], (200, 200))
    codes[97:104, 170:190] = 2
    codes[100, 187] = 3
    frame = exported(project_of(tmp_path, codes), smooth=100)
    assert_coverage(frame)
    x, y = shapely.get_coordinates(frame.set_index("class").geometry["two"].exterior).T
    assert np.abs(np.hypot(x - 501_000, y - 3_999_000) - 800)[x < 501_000].max() < 3, (
        "the staircase is up to 7 m off"
    )


@pytest.mark.parametrize("angle", [0, 17, 45, 71])
def test_a_squared_house_has_its_six_right_angles_back(tmp_path, angle):
    transform = NORTH_UP @ Affine.scale(0.02)
    plan = shapely.Polygon([(0, 0), (14, 0), (14, 5), (7, 5), (7, 11), (0, 11)])
    house = shapely.affinity.translate(shapely.affinity.rotate(plan, angle), 500_005, 3_999_982)
    project = project_of(tmp_path, burnt([(house, 2)], (130, 130), transform), transform)
    (polygon,) = exported(project, only="two", square=True).geometry
    assert corners(polygon) == pytest.approx([90] * 6, abs=0.01)
    assert polygon.intersection(house).area / polygon.union(house).area > 0.97


@pytest.mark.parametrize("angle", [0, 20, 45])
def test_a_house_that_the_scenes_edge_cuts_keeps_the_direction_of_its_walls(tmp_path, angle):
    transform = NORTH_UP @ Affine.scale(0.02)
    house = shapely.affinity.rotate(shapely.box(500_006, 3_999_967, 500_020, 3_999_981), angle)
    project = project_of(tmp_path, burnt([(house, 2)], (130, 130), transform), transform)
    (polygon,) = exported(project, only="two", square=True).geometry
    seen = house.intersection(project.scene.grid.footprint)
    assert len(polygon.simplify(0.2).exterior.coords) == len(seen.exterior.coords)
    assert polygon.intersection(seen).area / polygon.union(seen).area > 0.96


def test_angles_are_right_on_the_ground_in_a_grid_of_degrees(tmp_path):
    transform = Affine(4e-6, 0, 15, 0, -2e-6, 60)
    middle = geopandas.GeoSeries.from_xy([15.0002], [59.9999], crs=4326).to_crs(32633)[0]
    house = shapely.affinity.rotate(middle.buffer(6, cap_style="square"), 30)
    codes = burnt([(geopandas.GeoSeries([house], crs=32633).to_crs(4326)[0], 2)], (100, 100), transform)
    frame = exported(project_of(tmp_path, codes, transform, 4326), only="two", square=True)
    assert corners(frame.to_crs(32633).geometry[0]) == pytest.approx([90] * 4, abs=0.05)


def test_a_small_polygon_joins_the_longest_border_and_the_columns_follow(tmp_path):
    project = project_of(tmp_path, drawn("111222 113222 111222"))
    frame = exported(project, min_area=200, features={"pixels": "area"})
    assert frame[["class", "pixels", "polygon_area"]].to_numpy().tolist() == [
        ["one", 900, 900],
        ["two", 900, 900],
    ]
    assert len(project.levels["a"]) == 3


def test_a_small_polygon_prefers_its_own_class_and_a_lonely_one_is_left_out(tmp_path):
    project = project_of(tmp_path, drawn("11112 11111 11112"), size=4)
    assert exported(project, min_area=150).query("`class` == 'one'").area.sum() >= 1300
    assert exported(project, min_area=150, only="two").empty


def test_small_holes_are_filled_with_what_is_in_them(tmp_path):
    project = project_of(tmp_path, drawn("11111111 1.121331 11111331 11111111"))
    frame = exported(project, fill_holes=150)
    assert dict(zip(frame["class"], frame.area, strict=True)) == {"one": 2800, "three": 400}


def test_areas_in_degrees_are_those_on_the_ellipsoid(tmp_path):
    frame = exported(project_of(tmp_path, speckled(0), Affine(0.01, 0, 15, 0, -0.01, 60), 4326), smooth=900)
    ellipsoid = pyproj.Geod(ellps="WGS84")
    expected = [ellipsoid.geometry_area_perimeter(shape.segmentize(0.001))[0] for shape in frame.geometry]
    np.testing.assert_allclose(frame["polygon_area"], expected, rtol=1e-3)


@pytest.mark.parametrize("options", [{"to": "a.geojson"}, {"crs": 4326}])
@pytest.mark.parametrize("finish", [{}, {"simplify": 60}, {"smooth": 40}])
def test_polygons_across_the_antimeridian_are_cut_and_stay_a_coverage(tmp_path, options, finish):
    project = project_of(
        tmp_path, speckled(1, (60, 60), nodata=0), Affine(30, 0, 819_000, 0, -30, 8_200_000), 32760
    )
    frame = exported(project, **options, **finish)
    assert_coverage(frame)
    assert frame.total_bounds[[0, 2]].tolist() == [-180, 180]
    assert frame.to_crs(32760).area.sum() == pytest.approx(1800**2, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crs": "EPSG:3857"}, "edge of that projection runs through"),
        ({"crs": "EPSG:0"}, "is not known"),
        ({"crs": "IAU_2015:49910"}, "no place in that CRS"),
        ({"crs": 32660, "to": "a.geojson"}, "always in longitude"),
        ({"smooth": 5, "to": "a.tif"}, "no effect"),
        ({"smooth": 5, "square": True}, "draws outlines anew"),
    ],
)
def test_options_that_cannot_be_met_are_refused(tmp_path, options, message):
    project = project_of(tmp_path, drawn("12 12"), Affine(3000, 0, 817_000, 0, -3000, 8_200_000), 32760)
    with pytest.raises(oboa.OboaError, match=message):
        exported(project, **options)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, {"dissolve": True, "fill_holes": 2000}, {"simplify": 5}])
def test_corrections_keep_their_class_and_only_they_stay_under_the_minimum(tmp_path, seed, options):
    project, random = project_of(tmp_path, speckled(seed, nodata=0), size=4), np.random.default_rng(seed)
    places = np.column_stack(
        NORTH_UP @ (random.choice(50, 12, False) + 0.5, random.choice(40, 12, False) + 0.5)
    )
    shapes = shapely.buffer(shapely.points(places), NORTH_UP.a / 2, cap_style="square")
    fixes = geopandas.GeoDataFrame({"class": random.choice([*CLASSES], 12)}, geometry=shapes, crs=32618)
    project.define(inputs={"fixes": fixes})
    project.edit("a", source="fixes")
    least = 10.5 * NORTH_UP.a**2
    written = exported(project, min_area=least, **options)
    held, holders = written.sindex.query(fixes.centroid, "within")
    assert written["class"].iloc[holders].tolist() == fixes["class"].iloc[held].tolist() and len(held) == 12
    small = np.flatnonzero(written.area < least)
    assert len(small) and set(small) <= set(holders)
    assert written.area.sum() == pytest.approx(2000 * NORTH_UP.a**2)


def test_another_crs_adds_no_vertices_to_the_walls_of_a_building(tmp_path):
    codes = np.ones((120, 120), int)
    codes[10:110, 20:100] = 2
    project = project_of(tmp_path, codes, Affine(0.1, 0, 500_000, 0, -0.1, 4_000_000))
    (house,) = exported(project, only="two", square=True, crs="EPSG:32617").geometry
    assert len(house.exterior.coords) == 5
