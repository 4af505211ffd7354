import json
import sqlite3
import sys
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely
from affine import Affine
from rasterio.crs import CRS

from oboa.errors import OboaError
from oboa.export.formats import VECTOR_SUFFIXES
from oboa.export.vector.vector_export import write_points, write_polygons
from oboa.objects.outlines import polygons
from oboa.runtime.files.outputs import Outputs
from oboa.runtime.workspace import Workspace
from tests.export.maps import LEGEND, NORTH_UP, TRANSFORMS, UTM, drawn, grid_of, patches
from tests.support import UNDER_WINE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FORMATS = [".gpkg", ".parquet", ".fgb", ".geojson", ".shp"]


def write(path, labels, columns=None, *, transform=NORTH_UP, crs=UTM, **options):
    count = int(labels.max())
    columns = {"id": np.arange(1, count + 1, dtype=np.uint32), **(columns or {})}
    write_polygons(path, labels, count, grid_of(labels, transform, crs), Workspace(), columns, **options)
    return path


def read(path):
    frame = (
        geopandas.read_parquet(path)
        if "parquet" in path.suffix.lower()
        else geopandas.read_file(path, layer=0)
    )
    return frame.sort_values("id", ignore_index=True) if len(frame) else frame


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("transform", ["north-up", "south-up", "rotated"])
def test_polygons_and_rows_agree_across_batches(tmp_path, monkeypatch, suffix, transform):
    monkeypatch.setattr(polygons, "BATCH_VERTICES", 100)
    labels, transform = patches((30, 30)), TRANSFORMS[transform]
    pixels = np.bincount(labels.ravel())[1:]
    frame = read(write(tmp_path / f"map{suffix}", labels, {"pixels": pixels}, transform=transform))
    assert frame.crs.to_epsg() == (4326 if suffix == ".geojson" else 32618)
    assert frame.is_valid.all()
    assert shapely.coverage_is_valid(frame.geometry.to_numpy())
    np.testing.assert_array_equal(frame["pixels"], pixels)
    expected = polygons.polygons(labels, len(pixels), grid_of(labels, transform), Workspace())
    assert shapely.hausdorff_distance(frame.to_crs(32618).geometry.to_numpy(), expected).max() < 1e-3


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_kind_of_value_comes_back(tmp_path, suffix):
    columns = {
        "class": np.array([LEGEND.names[2], None, "森林"], object),
        "share": np.array([0.25, np.nan, -123456789.0], np.float32),
        "large": np.array([2**40, -1, 0]),
        "flag": np.array([True, False, True]),
        "unknown": np.full(3, np.nan),
    }
    frame = read(write(tmp_path / f"map{suffix}", drawn("123"), columns))
    assert list(frame) == ["id", *columns, "geometry"]
    assert frame["class"].fillna("null").tolist() == [LEGEND.names[2], "null", "森林"]
    assert frame["flag"].dtype == bool
    for name in ("share", "large", "flag"):
        np.testing.assert_array_equal(frame[name], columns[name])
    assert frame["unknown"].isna().all()


def test_nan_is_null_and_not_a_number(tmp_path):
    columns = {"share": np.array([np.nan, np.inf])}
    files = {suffix: write(tmp_path / f"map{suffix}", drawn("12"), columns) for suffix in FORMATS}
    assert query(files[".gpkg"], "SELECT share FROM map") == [(None,), (np.inf,)]
    assert pq.read_table(files[".parquet"])["share"].to_pylist() == [None, np.inf]
    features = json.loads(files[".geojson"].read_text(encoding="utf-8"))["features"]
    assert [feature["properties"]["share"] for feature in features] == [None, None]


@pytest.mark.parametrize("suffix", FORMATS)
def test_keep_selects_objects_and_may_select_none(tmp_path, suffix):
    labels = drawn("1223")
    frame = read(write(tmp_path / f"some{suffix}", labels, keep=np.array([False, True, True])))
    assert frame["id"].tolist() == [2, 3]
    assert frame.to_crs(32618).area.round().tolist() == [200, 100]
    assert read(write(tmp_path / f"none{suffix}", labels, keep=np.zeros(3, bool))).empty


def test_separate_simplified_exports_fit_together(tmp_path):
    labels = patches((40, 40), smoothing=1.5, nodata=False)
    odd = np.arange(labels.max()) % 2 == 1
    parts = [read(write(tmp_path / "part.gpkg", labels, keep=keep, simplify=20)) for keep in (odd, ~odd)]
    together = pd.concat(parts).geometry.to_numpy()
    assert shapely.coverage_is_valid(together)
    assert shapely.area(together).sum() == 400 * 400


@pytest.mark.parametrize("suffix", VECTOR_SUFFIXES)
def test_suffixes_match_in_any_case(tmp_path, suffix):
    path = write(tmp_path / f"carte d'été{suffix.upper()}", drawn("12"))
    assert len(read(path)) == 2
    # Wine ignores a renaming that changes only the letter case.
    assert UNDER_WINE or path.name in [file.name for file in tmp_path.iterdir()]


@pytest.mark.parametrize("suffix", FORMATS)
def test_names_that_a_format_uses_itself_are_changed(tmp_path, suffix, caplog):
    names = ["fid", "geom", "geometry", "Area", "area", "area_1", 'a "b"; --']
    columns = {name: np.full(2, index + 0.5) for index, name in enumerate(names)}
    frame = read(write(tmp_path / f"map{suffix}", drawn("12"), columns))
    assert frame.iloc[0, 1:-1].tolist() == [index + 0.5 for index in range(len(names))]
    assert list(frame)[3:7] == ["geometry_1", "Area", "area_2", "area_1"]
    assert "area is area_2" in caplog.text


def test_long_names_in_a_shapefile_become_distinct_and_are_reported(tmp_path, caplog):
    names = ["mean_elevation", "mean_elevation_2", "mean_eleva", "высота_дерева", "mean(nir) / 2"]
    columns = {name: np.array([index]) for index, name in enumerate(names)}
    frame = read(write(tmp_path / "map.shp", drawn("1"), columns))
    expected = {"mean_ele_1": 0, "mean_ele_2": 1, "mean_eleva": 2, "высот": 3, "mean(nir)": 4}
    assert frame.iloc[0, 1:-1].to_dict() == expected
    assert "mean_elevation is mean_ele_1, mean_elevation_2 is mean_ele_2" in caplog.text


@pytest.mark.parametrize("value", [1e30, "é" * 128])
def test_values_that_a_shapefile_would_cut_short_are_refused(tmp_path, value):
    with pytest.raises(OboaError, match=r"'wide' does not fit in map\.shp"):
        write(tmp_path / "map.shp", drawn("1"), {"wide": np.array([value])})


@pytest.mark.parametrize("name", [None, "IAU_2015:49910", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_geojson_with_no_place_on_earth_keeps_its_coordinates(tmp_path, name):
    path = write(tmp_path / "map.geojson", drawn("1"), crs=name and CRS.from_user_input(name))
    assert read(path).total_bounds.tolist() == [500_000, 3_999_990, 500_010, 4_000_000]


def test_a_new_shapefile_leaves_no_part_of_the_old_one(tmp_path):
    for crs in (UTM, None):
        (tmp_path / "map.qix").touch()
        with Outputs(tmp_path).writing("map.shp") as path:
            write(path, drawn("1"), crs=crs)
        assert (tmp_path / "map.prj").exists() == bool(crs)
        assert not (tmp_path / "map.qix").exists()


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".fgb", ".shp"])
@pytest.mark.parametrize(
    "name", [None, "EPSG:4326", "ESRI:102008", "+proj=laea +lat_0=7 +lon_0=3 +ellps=GRS80"]
)
def test_any_crs_or_none_comes_back(tmp_path, suffix, name):
    crs = name and CRS.from_user_input(name)
    frame = read(write(tmp_path / f"map{suffix}", drawn("1"), transform=Affine(1, 0, 5, 0, -1, 9), crs=crs))
    assert frame.total_bounds.tolist() == [5, 8, 6, 9]
    if name is None:
        assert frame.crs is None
    else:
        assert pyproj.Transformer.from_crs(frame.crs, name, always_xy=True).transform(5, 8) == pytest.approx(
            (5, 8)
        )


def test_geojson_follows_rfc_7946_and_keeps_small_pixels(tmp_path):
    centimetres = NORTH_UP @ Affine.scale(0.002)
    path = write(tmp_path / "map.geojson", drawn("11 12"), transform=centimetres)
    document = json.loads(path.read_text(encoding="utf-8"))
    assert "crs" not in document
    assert shapely.geometry.shape(document["features"][0]["geometry"]).exterior.is_ccw
    np.testing.assert_allclose(read(path).to_crs(32618).area, [12e-4, 4e-4], rtol=0.02)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (32618, TRANSFORMS["rotated"]),
        (32660, Affine(1e4, 0, 815_000, 0, -1e4, 1e5)),  # across the antimeridian
        (4326, Affine(1, 0, 178, 0, -1, 9)),
        (4326, Affine(1, 0, 177, 0, -1, 9)),
        (4326, Affine(90, 0, -180, 0, -10, 9)),
        (3031, Affine(1e4, 0, -15_000, 0, -1e4, 1e4)),  # around the pole
    ],
)
def test_geojson_has_the_shapes_that_gdal_writes(tmp_path, crs, transform):
    options = {"transform": transform, "crs": CRS.from_epsg(crs)}
    ours, source = (
        read(write(tmp_path / name, drawn("1112 1112"), **options)) for name in ("a.json", "a.fgb")
    )
    source.to_file(tmp_path / "gdal.geojson", RFC7946="YES", COORDINATE_PRECISION=9)
    theirs = read(tmp_path / "gdal.geojson")
    assert ours.geom_type.tolist() == theirs.geom_type.tolist()
    # At the antimeridian GDAL cuts a 30 km edge before it is reprojected, and oboa afterwards.
    tolerance = 3e-6 if crs == 32660 else 2e-9
    assert shapely.hausdorff_distance(ours.geometry.to_numpy(), theirs.geometry.to_numpy()).max() < tolerance


def test_a_geopackage_carries_a_default_style_with_names_as_text(tmp_path):
    name = "o's map.gpkg" if sys.platform == "win32" else 'o\'s "map".gpkg'
    path = write(tmp_path / name, drawn("1"), {"class": np.array(["water"], object)}, tree=LEGEND)
    [(table, text)] = query(path, "SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault")
    assert table == pyogrio.list_layers(path)[0, 0] == path.stem
    renderer = ElementTree.fromstring(text).find("renderer-v2")
    assert renderer.get("attr") == "class"
    assert tuple(category.get("value") for category in renderer.iter("category")) == LEGEND.names
    assert renderer.find(".//symbol[@name='2']//Option[@name='color']").get("value") == "0,128,0,255"


@pytest.mark.parametrize("stem", ["gpkg_contents", "sqlite_map", "layer_styles"])
def test_a_geopackage_may_be_named_like_its_own_tables(tmp_path, stem):
    path = write(tmp_path / f"{stem}.gpkg", drawn("1"), {"class": np.array(["water"], object)}, tree=LEGEND)
    assert len(read(path)) == 1


def test_the_spatial_index_is_sound_and_finds_what_a_search_finds(tmp_path):
    count = 2602
    x, y = np.random.default_rng(0).uniform(0, 100, (2, count)) + np.array([[5e5], [4e6]])
    path = tmp_path / "points.gpkg"
    write_points(path, x, y, UTM, {"id": np.arange(count)})
    assert query(path, "SELECT rtreecheck('rtree_points_geom'), count(*) FROM rtree_points_geom") == [
        ("ok", count)
    ]
    assert pyogrio.read_info(path)["capabilities"]["fast_spatial_filter"]
    bounds = x.min(), y.min(), x.max(), y.max()
    assert pyogrio.read_info(path)["total_bounds"] == pytest.approx(bounds, abs=1e-8, rel=0)
    found = geopandas.read_file(path, bbox=(x[0], y[0], 6e5, 5e6))
    assert sorted(found["id"]) == np.flatnonzero((x >= x[0]) & (y >= y[0])).tolist()


def test_gdal_can_add_to_a_geopackage_and_its_index_follows(tmp_path):
    path = write(tmp_path / "map.gpkg", patches((60, 60)))
    read(path).iloc[:1].assign(geometry=[shapely.box(0, 0, 1, 1)]).to_file(path, layer="map", mode="a")
    assert len(geopandas.read_file(path, bbox=(0, 0, 2, 2))) == 1
    assert query(path, "SELECT rtreecheck('rtree_map_geom')") == [("ok",)]


def test_a_features_fid_is_its_id(tmp_path):
    path = write(tmp_path / "map.gpkg", drawn("1223"), keep=np.array([False, True, True]))
    assert query(path, "SELECT fid, id FROM map") == [(2, 2), (3, 3)]


@pytest.mark.parametrize("suffix", FORMATS)
def test_points_keep_their_columns_and_metadata(tmp_path, suffix):
    path, metadata = tmp_path / f"points{suffix}", {"design": '{"strata": ["<forêt>", " a&b "]}'}
    columns = {"id": np.arange(2), "label": np.array(["a", "é"])}
    write_points(path, np.array([1.5, 3]), np.array([2, 4]), CRS.from_epsg(4326), columns, metadata=metadata)
    frame = read(path)
    assert frame.get_coordinates().to_numpy().tolist() == [[1.5, 2], [3, 4]]
    assert frame["label"].tolist() == ["a", "é"]
    if suffix == ".parquet":
        assert pq.read_schema(path).metadata[b"design"].decode() == metadata["design"]
    elif suffix in (".gpkg", ".fgb"):
        assert pyogrio.read_info(path)["layer_metadata"] == metadata


def test_unknown_formats_and_too_many_columns_are_refused(tmp_path):
    with pytest.raises(OboaError, match=r"map\.kml.*\.gpkg"):
        write(tmp_path / "map.kml", drawn("1"))
    with pytest.raises(OboaError, match=r"301 columns.*255"):
        write(tmp_path / "map.shp", drawn("1"), {f"f{index}": np.zeros(1) for index in range(300)})
    assert not list(tmp_path.iterdir())
