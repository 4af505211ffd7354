import pickle
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import date

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from geopandas.testing import assert_geodataframe_equal
from rasterio.crs import CRS

from oboa.errors import OboaError
from oboa.inputs import placing
from oboa.inputs.vector_files import is_vector_source
from oboa.inputs.vector_formats import ogr_layers
from oboa.inputs.vector_samples import vector_samples
from oboa.inputs.vectors import open_vector
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import label_key, samples_from_layer
from oboa.scene.grid import Grid
from oboa.scene.layer import raster_layer
from tests.support import write_raster

WEST, NORTH = 500_000, 5_000_000
GRID = Grid((6, 8), Affine(10, 0, WEST, 0, -10, NORTH), CRS.from_epsg(32633))
WORKSPACE = Workspace(1)


def frame_of(*outlines, **fields):
    """Features whose WKT is in pixels: x is the column and y the row."""
    geometries = shapely.transform(shapely.from_wkt(outlines), lambda xy: xy * [10, -10] + [WEST, NORTH])
    return geopandas.GeoDataFrame(fields, geometry=geometries, crs=32633)


def box(left, top, right, bottom):
    return shapely.box(left, top, right, bottom).wkt


def sampled(source, grid=GRID, **options):
    samples = vector_samples(open_vector("plots", source, **options), grid, WORKSPACE)
    columns = samples.sites, samples.rows, samples.cols, np.array(samples.labels)[samples.codes]
    return list(zip(*(column.tolist() for column in columns), strict=True))


PLOTS = frame_of(box(0, 0, 2, 1), box(3, 4, 4, 5), label=["oak", "ash"], code=[20, 10])
PIXELS = [(0, 0, 0, "oak"), (0, 0, 1, "oak"), (1, 4, 3, "ash")]


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson", "forêt é.fgb", "a.parquet", "a.zip"])
def test_every_format_and_crs_gives_the_same_samples(tmp_path, name):
    path, moved = tmp_path / name, PLOTS.to_crs(4326)
    if path.suffix == ".parquet":
        moved.to_parquet(path)
    elif path.suffix == ".zip":
        moved.to_file(tmp_path / "a.shp")
        with zipfile.ZipFile(path, "w") as archive:
            for part in tmp_path.glob("a.[sdp]*"):
                archive.write(part, f"survey/{part.name}")
                archive.writestr(f"__MACOSX/survey/._{part.name}", "")
    else:
        moved.to_file(path, **({"SPATIAL_INDEX": "NO"} if path.suffix == ".fgb" else {}))
    assert is_vector_source(path)
    assert open_vector("plots", path).fields == ("label", "code")
    assert sampled(path) == PIXELS


def test_a_geopackage_is_opened_without_heavy_imports(tmp_path):
    PLOTS.to_file(tmp_path / "a.gpkg")
    script = (
        "import sys; from oboa.inputs.vectors import *; open_vector('a', sys.argv[1]); print(*sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "a.gpkg"], capture_output=True, check=True)
    assert not {b"pandas", b"shapely", b"pyogrio"} & set(run.stdout.split())


def test_a_layer_is_chosen_by_name(tmp_path):
    PLOTS.to_file(tmp_path / "a.gpkg", layer="plots")
    PLOTS[:1].to_file(tmp_path / "a.gpkg", layer="first")
    assert sampled(tmp_path / "a.gpkg", layer="First") == PIXELS[:2]
    with pytest.raises(OboaError, match=r"holds the layers .* Choose one with `layer:`"):
        open_vector("a", tmp_path / "a.gpkg")


@pytest.mark.parametrize(
    ("text", "crs"),
    [
        ("Easting;Northing;Class\n500035,5;4999955;ash\n", "EPSG:32633"),
        ("x,y,label\n500035,4999955,ash\n", None),
        ("lat,LON,label\n45.15307,15.00045,ash\n", None),
        ('WKT,label\n"POINT (500035 4999955)",ash\n', 32633),
    ],
)
def test_a_csv_gives_points(tmp_path, text, crs):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert sampled(tmp_path / "a.csv", crs=crs) == [(0, 4, 3, "ash")]


def test_untidy_geometries_are_sampled(caplog):
    caplog.set_level("INFO", "oboa")
    frame = frame_of(
        None,
        "POLYGON EMPTY",
        "POLYGON ((0 0, 4 2, 4 0, 0 2, 0 0))",
        "MULTIPOINT ((0.5 5.5), (0.6 5.6), (7.5 5.5), (99 99))",
        box(6.1, 3.1, 6.2, 3.2),
        box(8, 0, 9, 1),
        label=["a"] * 6,
    )
    frame.geometry = shapely.force_3d(frame.geometry.to_numpy(), 100)
    bow_tie = [(2, row, col, "a") for row in (0, 1) for col in (0, 3)]
    assert sampled(frame) == [*bow_tie, (3, 5, 0, "a"), (3, 5, 7, "a"), (4, 3, 6, "a")]
    assert "3 of the 6 samples in 'plots' lie off the image or have no pixel of their own" in caplog.text


def test_overlapping_sites_each_keep_their_pixels():
    frame = frame_of(box(0, 0, 2, 1), box(1, 0, 3, 1), label=["a", "b"])
    assert sampled(frame) == [(0, 0, 0, "a"), (0, 0, 1, "a"), (1, 0, 1, "b"), (1, 0, 2, "b")]


def test_samples_and_layers_cross_blocks_on_a_turned_grid():
    grid = Grid((700, 600), Affine(9, 3, WEST, 3, -9, NORTH), GRID.crs)
    disc = shapely.Point(*grid.to_map(512, 512)).buffer(600)
    source = open_vector("disc", geopandas.GeoDataFrame({"label": ["a"]}, geometry=[disc], crs=32633))
    inside = shapely.contains_xy(disc, *grid.to_map(*np.indices(grid.shape) + 0.5))
    samples = vector_samples(source, grid, Workspace(2))
    assert np.array_equal([samples.rows, samples.cols], np.nonzero(inside))
    assert np.array_equal(source.layer(grid, Workspace(2, memory=1000)).read(), inside)


def test_a_field_becomes_a_layer():
    def corner_values(**options):
        layer = pickle.loads(pickle.dumps(open_vector("plots", PLOTS, **options).layer(GRID, WORKSPACE)))
        return np.nan_to_num(layer.read()[[0, 4, 5], [0, 3, 7]], nan=-1).tolist(), layer.categories

    assert corner_values() == ([1, 1, 0], None)
    assert corner_values(field="CODE") == ([20, 10, -1], None)
    assert corner_values(field="label") == ([2, 1, -1], {1: "ash", 2: "oak"})
    assert corner_values(field="code", legend={"10": "wet", 20: "dry"}) == (
        [20, 10, -1],
        {10: "wet", 20: "dry"},
    )
    assert corner_values(field="code", legend={10: "wood", 20: "wood"}) == ([10, 10, -1], {10: "wood"})


def test_features_keep_their_exact_ids():
    parcels = open_vector("parcels", PLOTS.assign(code=[0, 16_777_217]), field="code")
    assert parcels.feature_layer(GRID, WORKSPACE).read()[[0, 4], [0, 3]].tolist() == [1, 2]
    assert parcels.feature_values.tolist() == [0, 16_777_217]
    assert parcels.layer(GRID, WORKSPACE).read()[4, 3] == 16_777_217


def test_the_key_follows_content_and_options():
    sources = [(PLOTS, None), (PLOTS.copy(), None), (PLOTS, "code"), (PLOTS.assign(code=1), None)]
    first, same, *others = (open_vector("a", source, field=field).key for source, field in sources)
    assert first == same
    assert first not in others


def test_parcels_burn_as_their_published_raster(scenes):
    with rasterio.open(scenes / "slovenia" / "lulc.tif") as file:
        grid, published = Grid(file.shape, file.transform, file.crs), file.read(1)
    burnt = open_vector("parcels", scenes / "slovenia" / "parcels.gpkg", field="code").layer(grid, WORKSPACE)
    assert np.array_equal(np.nan_to_num(burnt.read()), published)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (PLOTS.set_crs(None, allow_override=True), {}, "has no CRS.*the image's is EPSG:32633"),
        (
            PLOTS,
            {"crs": 32634},
            "off the image. It spans x 500000 to 500040.*32634; the image spans x 500000 to",
        ),
        (PLOTS, {"crs": "utm"}, "Write it like EPSG:32633"),
        (PLOTS, {"field": "lable"}, "Did you mean 'label'"),
        (PLOTS.drop(columns="label").assign(plot=1), {}, "say which field holds the class"),
        (PLOTS[:0], {}, "has no samples"),
        ("missing.gpkg", {}, "does not exist"),
    ],
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises(OboaError, match=message):
        sampled(source, **options)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "x,y,label\n15.0,45.1,ash\n", "lies off the image.*Check its CRS"),
        ("a.csv", "lon,lat,label\n500035,4999955,ash\n", "line 2: lon '500035' is not in degrees"),
        ("a.csv", "x,up,label\n1,2,ash\n", "only one coordinate"),
        ("a.xlsx", "", "Save its sheet as 'CSV UTF-8'"),
        *[(f"a.{kind}", "cut short", "Cannot read") for kind in ("gpkg", "shp", "zip", "parquet")],
    ],
)
def test_faulty_files_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(OboaError, match=message):
        sampled(tmp_path / name)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["a.gpkg", "a.shp"])
def test_a_file_without_a_crs_needs_one_given(tmp_path, name):
    PLOTS.set_crs(None, allow_override=True).to_file(tmp_path / name)
    with pytest.raises(OboaError, match="has no CRS"):
        sampled(tmp_path / name)
    assert sampled(tmp_path / name, crs="EPSG:32633") == PIXELS


def test_labels_match_however_they_are_typed():
    groups = [["Pure beech", " pure_beech ", "PURE-BEECH"], [3, 3.0, "3", "3.0"], [-3], [3.5], ["A+"], ["A-"]]
    keys = [set(map(label_key, group)) for group in groups]
    assert [len(each) for each in keys] == [1] * 6
    assert len(set.union(*keys)) == 6


def test_each_patch_of_a_raster_is_a_site():
    painted = np.array([[5, 0, 5, 9], [5, 5, 5, 0], [0, 9, 0, 5], [5, 9, 0, 0]])
    samples = samples_from_layer("plots", raster_layer(painted, nodata=0), WORKSPACE)
    sites = np.full(painted.shape, -1)
    sites[samples.rows, samples.cols] = samples.sites
    assert sites.tolist() == [[0, -1, 0, 1], [0, 0, 0, -1], [-1, 2, -1, 3], [4, 2, -1, -1]]
    assert (
        np.array(samples.labels, int)[samples.codes].tolist() == painted[samples.rows, samples.cols].tolist()
    )


def test_a_sliver_does_not_label_its_neighbours_pixel():
    frame = frame_of(box(0, 0, 0.8, 1), box(0.8, 0, 0.9, 1), box(3.1, 0, 3.2, 1), label=["a", "b", "c"])
    assert sampled(frame) == [(0, 0, 0, "a"), (2, 0, 3, "c")]


def test_the_folders_of_a_kml_file_are_its_classes(tmp_path):
    centres = frame_of("POINT (0.5 0.5)", "POINT (3.5 4.5)", "POINT (1.5 0.5)").to_crs(4326).geometry
    folders = "".join(
        f"<Folder><name>{name}</name><Placemark><name>Untitled</name>"
        f"<Point><coordinates>{point.x},{point.y},0</coordinates></Point></Placemark></Folder>"
        for name, point in zip(["oak", "ash", "oak"], centres, strict=True)
    )
    (tmp_path / "a.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder><name>Survey</name>{folders}</Folder>'
        "</Document></kml>",
        encoding="utf-8",
    )
    assert sampled(tmp_path / "a.kml") == [(0, 0, 0, "oak"), (1, 4, 3, "ash"), (2, 0, 1, "oak")]
    assert sampled(tmp_path / "a.kml", layer="ash", label="ash") == [(0, 4, 3, "ash")]


def test_a_shapefile_that_names_no_encoding_is_utf_8(tmp_path):
    plots = frame_of("POINT (0.5 0.5)", espèce=["forêt"])
    for encoding in ("utf-8", "cp1252"):
        plots.to_file(tmp_path / f"{encoding}.shp", encoding=encoding)
        assert sampled(tmp_path / f"{encoding}.shp", field="espèce") == [(0, 0, 0, "forêt")]
        (tmp_path / f"{encoding}.cpg").unlink()
    assert sampled(tmp_path / "utf-8.shp", field="espèce") == [(0, 0, 0, "forêt")]
    with pytest.raises(OboaError, match=r"not UTF-8.*\.cpg"):
        sampled(tmp_path / "cp1252.shp")


def test_features_that_cannot_fit_are_refused_before_they_are_read(tmp_path):
    discs = shapely.buffer(shapely.points(WEST + np.arange(3000), NORTH), 20, quad_segs=11)
    geopandas.GeoDataFrame(geometry=discs, crs=32633).to_file(tmp_path / "discs.gpkg")
    source = open_vector("discs", tmp_path / "discs.gpkg")
    assert source.source.size() == sum(map(len, shapely.to_wkb(discs)))
    with pytest.raises(OboaError, match=r"Reading .*discs.gpkg needs about .* clip the file"):
        source.layer(GRID, Workspace(1, "3MB"))


def test_features_burn_alike_in_any_batches(monkeypatch):
    random = np.random.default_rng(0)
    discs = shapely.buffer(shapely.points(random.uniform(0, 8, (40, 2))), random.uniform(0.1, 2, 40))
    frame = frame_of(*shapely.to_wkt(discs), label=random.choice(["a", "b"], 40)).to_crs(4326)
    whole = sampled(frame), open_vector("a", frame).feature_layer(GRID, WORKSPACE).read()
    monkeypatch.setattr(placing, "_BATCH_VERTICES", 50)
    assert sampled(frame) == whole[0]
    np.testing.assert_array_equal(open_vector("a", frame).feature_layer(GRID, WORKSPACE).read(), whole[1])


def test_a_geopackage_is_read_with_the_edits_in_its_wal_file_and_left_alone(tmp_path):
    PLOTS.to_file(tmp_path / "open.gpkg", layer="plots", SPATIAL_INDEX="NO")
    with closing(sqlite3.connect(tmp_path / "open.gpkg")) as gis:
        gis.execute("PRAGMA journal_mode = WAL")
        gis.execute("UPDATE plots SET label = 'elm' WHERE label = 'ash'")
        gis.commit()
        files = [
            shutil.copy(tmp_path / f"open.gpkg{end}", tmp_path / f"left.gpkg{end}") for end in ("", "-wal")
        ]
        before = [file.read_bytes() for file in files]
        for name in ("open.gpkg", "left.gpkg"):
            assert sampled(tmp_path / name) == [*PIXELS[:2], (1, 4, 3, "elm")]
    assert open_vector("plots", files[0]).original()["label"].tolist() == ["oak", "elm"]
    assert [file.read_bytes() for file in files] == before


def virtual_layer(path, source, settings=""):
    path.write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="plots"><SrcDataSource relativeToVRT="1">{source}'
        f"</SrcDataSource>{settings}</OGRVRTLayer></OGRVRTDataSource>",
        encoding="utf-8",
    )
    return path


def test_a_virtual_layer_reads_its_local_source_and_follows_it(tmp_path):
    table = tmp_path / "plots.csv"
    table.write_text(f"e,n,art\n{WEST + 15},{NORTH - 25},Föhre\n", encoding="utf-8")
    settings = '<GeometryField encoding="PointFromColumns" x="e" y="n"/><LayerSRS>EPSG:32633</LayerSRS>'
    path = virtual_layer(tmp_path / "plots.vrt", table.name, f'{settings}<Field name="label" src="art"/>')
    assert is_vector_source(path) and sampled(path) == [(0, 2, 1, "Föhre")]
    key = open_vector("plots", path).key
    table.write_text(f"e,n,art\n{WEST + 15},{NORTH - 25},ash\n", encoding="utf-8")
    assert open_vector("plots", path).key != key


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("{url}/plots.geojson", "", "no vector file on this computer"),
        ("/vsicurl/{url}/plots.geojson", "", "no vector file on this computer"),
        ("inner.vrt", "", "no vector file on this computer"),
        ("inner.geojson", "", "points to other data"),
        ("plots.gpkg", "<SrcSQL>SELECT * FROM plots</SrcSQL>", "uses SrcSQL"),
        ("plots.gpkg", "<LayerSRS>{url}/crs</LayerSRS>", "CRS by an address"),
        ("plots.gpkg", '</OGRVRTLayer><OGRVRTLayer name="b" srcdatasource="{url}/b.json">', "uses srcdata"),
    ],
)
def test_a_virtual_layer_reaches_no_server(tmp_path, served, source, settings, message):
    PLOTS.to_file(tmp_path / "plots.gpkg")
    for name in ("inner.vrt", "inner.geojson"):
        virtual_layer(tmp_path / name, f"{served.url}/plots.geojson")
    path = virtual_layer(
        tmp_path / "outer.vrt", *(each.format(url=served.url) for each in (source, settings))
    )
    with pytest.raises(OboaError, match=message):
        sampled(path)
    with pytest.raises(OboaError, match="points to other data"):
        sampled(tmp_path / "inner.geojson")
    assert not served.sent()


@pytest.mark.parametrize("header", ["plot,x,y", "Point ID,x,y,class", "OBJECTID,x,y,class"])
def test_the_numbers_of_plots_are_not_taken_for_their_missing_classes(tmp_path, header):
    rows = [f"{number},{WEST + 5 * number},{NORTH - 5}" for number in range(1, 13)]
    (path := tmp_path / "plots.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    with pytest.raises(OboaError, match="say which field holds the class"):
        sampled(path)
    assert len(sampled(path, field=header.partition(",")[0])) == 12


def test_a_full_stop_after_a_label_makes_no_new_class():
    plots = frame_of(box(0, 0, 1, 1), box(1, 0, 2, 1), label=["oak", "Oak."])
    assert [label for *_, label in sampled(plots)] == ["oak", "oak"]


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
@pytest.mark.parametrize("other", [{}, {"seen": [True, False]}, {"day": [date(2020, 1, 2), None]}])
def test_a_small_file_reads_as_a_large_one_does(tmp_path, monkeypatch, suffix, other):
    fields = {"kind": ["é", None], "count": [1, 2], "share": np.array([0.1, np.nan], np.float32), **other}
    frame_of("POINT (1.5 1.5)", box(2, 2, 4, 3), **fields).iloc[: 1 if suffix == "shp" else 2].to_file(
        path := tmp_path / f"plots.{suffix}"
    )
    small = open_vector("plots", path)
    attributes, frame = small.attributes, small.frame(GRID)
    monkeypatch.setattr(ogr_layers, "_SMALL_FILE", 0)
    large = open_vector("plots", path)
    assert_geodataframe_equal(frame, large.frame(GRID))
    assert attributes.keys() == large.attributes.keys()
    for name, values in large.attributes.items():
        np.testing.assert_array_equal(attributes[name], values, strict=True)


def test_samples_from_a_small_file_need_no_pandas(tmp_path):
    frame_of("POINT (1.5 1.5)", box(2, 2, 4, 3), label=["a", "b"]).to_file(tmp_path / "plots.gpkg")
    image = write_raster(
        tmp_path / "a.tif", np.ones((1, 6, 8), np.uint8), transform=GRID.transform, crs=GRID.crs
    )
    code = (
        "import oboa, sys; project = oboa.Project({'image': sys.argv[1], 'plots': sys.argv[2]}); "
        "print(len(project.scene.samples('plots')), 'pandas' in sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", code, image, tmp_path / "plots.gpkg"], capture_output=True, check=True
    )
    assert run.stdout.split() == [b"3", b"False"]
