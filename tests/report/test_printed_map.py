"""Printed maps of small synthetic scenes, measured on the page as a reader with a ruler would."""

import re
import shutil
import subprocess

import geopandas
import matplotlib
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from scipy import ndimage

import oboa
from oboa.report.printing import map_body
from oboa.report.printing.map_frame import MapFrame
from oboa.report.printing.paper import Paper
from oboa.scene.grid import Grid
from tests.export.maps import NORTH_UP, UTM

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
GREEN, BLUE = (0, 160, 0), (0, 0, 255)
MM_PER_DOT = 25.4 / 300


def woods_and_lake():
    """60 x 80 pixels of wood, with a lake of 20 x 30 in the north-west and a pond of 2 x 2."""
    values = np.zeros((60, 80), np.float32)
    values[10:30, 10:40] = values[45:47, 60:62] = 1
    return values


def mapped(folder, values=None, transform=NORTH_UP, crs=UTM, heights=None, inputs=None, **options):
    rasters = {"image": woods_and_lake() if values is None else values, "heights": heights}
    files = {name: folder / f"{name}.tif" for name, each in rasters.items() if each is not None}
    for name, path in files.items():
        rows, cols = rasters[name].shape
        with rasterio.open(path, "w", "GTiff", cols, rows, 1, crs, transform, "float32") as file:
            file.write(rasters[name], 1)
    project = oboa.Project(files | (inputs or {}), out=folder, **options)
    project.define(classes={"wood": {"color": "#00a000"}, "lake": {"color": "#0000ff"}})
    project.segment(
        "cover", method="multi_threshold", layer="image", thresholds=[0.5], classes=["wood", "lake"]
    )
    return project


def printed(project, **options):
    with Image.open(project.export("cover", to="page.png", **{"page": "A5 landscape"} | options)) as page:
        return np.asarray(page.convert("RGB"))


def on_map(page):
    """The part of a landscape A5 page that is left of the legend."""
    return page[:, : round(154 / MM_PER_DOT)]


def patches(page, color):
    """The height and width in millimetres of each patch of a colour on the map, the largest first."""
    found = ndimage.find_objects(ndimage.label((on_map(page) == color).all(axis=2))[0])
    sizes = [[(side.stop - side.start) * MM_PER_DOT for side in box] for box in found]
    return sorted((size for size in sizes if min(size) > 0.5), reverse=True)


def words(path):
    return subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True).stdout


def frame_of(transform, epsg, crs=None):
    grid = Grid((60, 80), transform, rasterio.CRS.from_epsg(epsg))
    layouts = Paper("A5", "landscape").layouts(titled=False, note_lines=0)
    return MapFrame(grid, crs and rasterio.CRS.from_epsg(crs), layouts)


@pytest.mark.parametrize(
    ("transform", "epsg", "crs"),
    [
        (NORTH_UP, 32618, None),
        (NORTH_UP, 32618, 4326),
        (Affine(20, 0, 1_000_000, 0, -20, 8_400_000), 3857, None),
        (Affine(2e-4, 0, 10, 0, -1e-4, 60), 4326, None),
        (Affine(30, 0, 1_000_000, 0, -30, 200_000), 2263, None),
        (Affine(10, 0, 833_700, 0, -10, 10_000), 32660, 4326),
    ],
    ids=["UTM", "moved", "Web Mercator", "degrees", "feet", "across 180"],
)
def test_the_lake_has_the_size_on_paper_that_the_scale_gives_it(tmp_path, transform, epsg, crs):
    page = printed(mapped(tmp_path, transform=transform, crs=epsg), **({"crs": crs} if crs else {}))
    corners = np.transpose([transform @ corner for corner in ((10, 10), (10, 30), (40, 10))])
    east, north = pyproj.Transformer.from_crs(epsg, 4326, always_xy=True).transform(*corners)
    metres = [pyproj.Geod(ellps="WGS84").line_length(east[[0, end]], north[[0, end]]) for end in (1, 2)]
    lake = (on_map(page) == BLUE).all(axis=2)[: len(page) * 6 // 10]
    on_paper = (np.ptp(np.argwhere(lake), axis=0) + 1) * MM_PER_DOT
    assert on_paper * frame_of(transform, epsg, crs).scale / 1000 == pytest.approx(metres, rel=0.01)


@needs_poppler
def test_the_scale_bar_and_the_scale_in_words_agree_with_the_map(tmp_path):
    project = mapped(tmp_path)
    text, page = words(project.export("cover", to="page.pdf", page="A5 landscape")), printed(project)
    scale = int(re.search(r"Scale 1:([\d,]+) on A5", text)[1].replace(",", ""))
    assert patches(page, BLUE)[0] == pytest.approx([200_000 / scale, 300_000 / scale], rel=0.01)
    corner = (page[len(page) // 2 :, on_map(page).shape[1] + 20 :] < 100).all(axis=2)
    lines = ndimage.find_objects(ndimage.label(corner)[0])
    bar = max(across.stop - across.start for _, across in lines) * MM_PER_DOT
    assert bar * scale / 1000 == pytest.approx(int(re.search(r"(\d+) m\n", text)[1]), rel=0.01)
    assert {"500,200", "3,999,600", "EPSG:32618,"} <= set(text.split())


@pytest.mark.parametrize(
    ("x", "y", "epsg"), [(280_000, 7_000_000, 32633), (1_650_000, 2_100_000, 5070), (9e5, -9e5, 3031)]
)
def test_the_arrow_points_to_true_north(x, y, epsg):
    place = pyproj.Transformer.from_crs(epsg, 4326, always_xy=True).transform(x + 400, y - 300)
    convergence = pyproj.Proj(epsg).get_factors(*place).meridian_convergence
    assert frame_of(Affine(10, 0, x, 0, -10, y), epsg).north == pytest.approx(-convergence, abs=0.2)


def test_a_map_around_the_pole_has_no_arrow():
    assert frame_of(Affine(1000, 0, -40_000, 0, -1000, 30_000), 3031).north is None


@pytest.mark.parametrize(
    ("page", "inches"),
    [("a4 Portrait", (8.27, 11.69)), ("letter", (11, 8.5)), ("A0, landscape", (46.81, 33.11))],
)
def test_a_pdf_has_the_size_of_its_paper_whatever_the_users_settings(tmp_path, page, inches):
    with matplotlib.rc_context({"savefig.bbox": "tight", "text.usetex": True}):
        content = mapped(tmp_path).export("cover", to="page.pdf", page=page).read_bytes()
    points = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", content).groups()
    assert [float(each) / 72 for each in points] == pytest.approx(inches, abs=0.01)


@pytest.mark.parametrize("suffix", ["png", pytest.param("pdf", marks=needs_poppler)])
def test_no_paper_shows_between_small_polygons(tmp_path, suffix):
    project = mapped(tmp_path, np.random.default_rng(0).random((90, 120), np.float32))
    path = project.export("cover", to=f"page.{suffix}", page="A5 landscape", crs=32617)
    if suffix == "pdf":
        subprocess.run(["pdftoppm", "-r", "300", "-png", "-singlefile", path, tmp_path / "page"], check=True)
    page = on_map(np.asarray(Image.open(tmp_path / "page.png").convert("RGB")))
    rows, cols = np.nonzero((page == GREEN).all(axis=2))
    row, col = int(rows.mean()), int(cols.mean())
    # Neither class has any red, and white paper has.
    assert page[row - 200 : row + 200, col - 200 : col + 200, 0].max() <= 8


def test_the_same_map_is_the_same_file(tmp_path):
    project = mapped(tmp_path)
    first, second = (project.export("cover", to=f"{name}.pdf").read_bytes() for name in ("first", "second"))
    assert first == second


def test_the_page_shows_the_polygons_that_are_delivered(tmp_path):
    triangle = shapely.Polygon([(500_003, 3_999_997), (500_797, 3_999_997), (500_797, 3_999_403)])
    assert len(patches(printed(mapped(tmp_path)), BLUE)) == 2
    project = mapped(tmp_path, extent=triangle | shapely.box(500_550, 3_999_480, 500_797, 3_999_997))
    finish = {"dissolve": True, "min_area": 1000, "smooth": 30}
    page = on_map(printed(project, **finish))
    delivered = geopandas.read_file(project.export("cover", to="cover.fgb", **finish)).set_index("class")
    assert len(patches(page, BLUE)) == 1
    share = (page == BLUE).all(axis=2).sum() / (page == GREEN).all(axis=2).sum()
    assert share == pytest.approx(delivered.area["lake"] / delivered.area["wood"], rel=0.02)


@pytest.mark.parametrize("options", [{}, {"crs": 5070}, {"smooth": 20}, {"only": "lake"}])
def test_a_level_with_too_many_vertices_is_drawn_as_a_picture_of_the_same(tmp_path, monkeypatch, options):
    project = mapped(tmp_path, transform=NORTH_UP @ Affine.rotation(20))
    as_lines = printed(project, **options)
    assert b"/Subtype /Image" not in project.export("cover", to="page.pdf", **options).read_bytes()
    monkeypatch.setattr(map_body, "MOST_VERTICES", 10)
    assert b"/Subtype /Image" in project.export("cover", to="page.pdf", **options).read_bytes()
    lakes = [(page == BLUE).all(axis=2) for page in (as_lines, printed(project, **options))]
    assert (lakes[0] & lakes[1]).sum() > 0.95 * (lakes[0] | lakes[1]).sum()


@needs_poppler
def test_a_picture_lies_in_a_pdf_as_it_does_in_a_png(tmp_path, monkeypatch):
    monkeypatch.setattr(map_body, "MOST_VERTICES", 10)
    project = mapped(tmp_path)
    path = project.export("cover", to="page.pdf", page="A5 landscape")
    subprocess.run(["pdftoppm", "-r", "300", "-singlefile", path, tmp_path / "read"], check=True)
    with Image.open(tmp_path / "read.ppm") as read:
        lakes = [
            np.argwhere((on_map(page) == BLUE).all(axis=2)) for page in (np.asarray(read), printed(project))
        ]
    assert lakes[0].mean(axis=0) == pytest.approx(lakes[1].mean(axis=0), abs=2)


def test_a_hill_is_lit_from_the_north_west_and_flat_ground_keeps_its_colour(tmp_path):
    rows, cols = np.mgrid[:60, :80]
    heights = np.maximum(100 - 5 * np.hypot(rows - 29.5, cols - 39.5), 0).astype(np.float32)
    project = mapped(tmp_path, np.zeros_like(heights), heights=heights)
    places = np.argwhere((on_map(printed(project)) == GREEN).all(axis=2))
    page, low, size = printed(project, hillshade="heights"), places.min(axis=0), np.ptp(places, axis=0)
    flat, north_west, south_east = (page[tuple(low + size * part // 100)] for part in (3, 41, 59))
    assert tuple(flat) == GREEN
    assert north_west[1] > 175 > 135 > south_east[1]


def test_a_boundary_in_another_crs_is_drawn_where_it_lies(tmp_path):
    line = shapely.LineString([(500_500, 3_999_000), (500_500, 4_000_500)])
    road = geopandas.GeoDataFrame(geometry=[line], crs=UTM).to_crs(4326)
    project = mapped(tmp_path, inputs={"road": road})
    plain, lined = (on_map(printed(project, **options)) for options in ({}, {"boundary": "road"}))
    west, east = np.flatnonzero((plain == GREEN).all(axis=2).any(axis=0))[[0, -1]]
    changed = np.flatnonzero((plain != lined).any(axis=(0, 2)))
    assert (changed[[0, -1]] - west) / (east - west) == pytest.approx([5 / 8, 5 / 8], abs=0.005)


@needs_poppler
def test_users_words_stay_as_they_were_typed(tmp_path):
    title, note = r"Forêts & $\frac{a}$ <b>_1", "Image by the survey. " * 20 + "The end."
    path = mapped(tmp_path).export(
        "cover", to="page.pdf", title=title, note=note, captions={"lake": "$5 $ луг"}
    )
    text = words(path)
    assert {title, "$5 $ луг", "wood"} <= set(text.splitlines())
    assert note in " ".join(text.split())


@needs_poppler
def test_a_legend_counts_the_classes_that_it_has_no_room_for(tmp_path):
    project = oboa.Project({"image": np.arange(200.0).reshape(10, 20)}, out=tmp_path)
    names = [f"kind_{index}" for index in range(200)]
    project.define(classes={name: {} for name in names})
    project.segment(
        "cover", method="multi_threshold", layer="image", thresholds=[*range(1, 200)], classes=names
    )
    text = words(project.export("cover", to="page.pdf"))
    assert text.count("kind_") + int(re.search(r"and (\d+) more", text)[1]) == 200
    assert "No scale" in text
    assert "True north" not in text


def test_a_page_with_no_polygons_is_still_a_page(tmp_path):
    assert not patches(printed(mapped(tmp_path), where="area < 0"), GREEN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "a.pdf", "page": "B7"}, "unknown page 'B7'. Give one of A0"),
        ({"to": "a.png", "title": "Woods"}, "Add a size, such as page: A4"),
        ({"to": "a.gpkg", "title": "Woods"}, "is for a printed map"),
        ({"to": "a.pdf", "features": "area"}, "has no effect"),
        ({"to": "a.pdf", "captions": {"lakes": "Lakes"}}, "Did you mean 'lake'"),
        ({"to": "a.pdf", "title": "long" * 60}, "has room for 200"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, options, message):
    with pytest.raises(oboa.OboaError, match=message):
        mapped(tmp_path).export("cover", **options)


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_onto_prints_an_inputs_own_polygons_in_their_classes(tmp_path, crs):
    # In pixels: one parcel that is mostly lake and twice as wide as high, and one square of wood.
    corners = [(NORTH_UP @ (5, 10), NORTH_UP @ (45, 30)), (NORTH_UP @ (50, 5), NORTH_UP @ (70, 25))]
    parcels = geopandas.GeoDataFrame(geometry=[shapely.box(*low, *high) for low, high in corners], crs=UTM)
    project = mapped(tmp_path, inputs={"parcels": parcels, "wells": parcels.set_geometry(parcels.centroid)})
    page = printed(project, onto="parcels", crs=crs)
    (lake,), (wood,) = patches(page, BLUE), patches(page, GREEN)
    assert np.divide(lake, wood) == pytest.approx([1, 2], rel=0.05)
    assert not patches(printed(project, onto="parcels", only="lake"), GREEN)
    assert project.export("cover", to="page.pdf", onto="parcels").read_bytes().startswith(b"%PDF")
    with pytest.raises(oboa.OboaError, match="no polygons to print"):
        printed(project, onto="wells")
