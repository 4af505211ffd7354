"""After any edit of any input a rerun equals a fresh run, and old and new values never mix."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

import oboa
from oboa.inputs import fingerprints
from oboa.inputs.fingerprints import Fingerprint
from tests.inputs.range_server import serving
from tests.scene.files import UTM, write_raster

SHAPE = 12, 16
RULES = """\
oboa: 1
inputs: {{image: image.tif, other: {other}}}
process:
  - segment: {{level: cells, scale: 8, layers: [image, "where(defined(other), other, 0)"]}}
  - export: {{level: cells, to: cells.csv, features: [area, mean(other), std(image)]}}
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("image.tif", np.indices(SHAPE, "u1").sum(axis=0, dtype="u1"))


@pytest.fixture
def without_change_times(monkeypatch):
    """As on a memory stick, whose file system keeps none."""
    monkeypatch.setattr(
        fingerprints, "stamp_of", lambda path: (path.stat().st_size, path.stat().st_mtime_ns, 0)
    )


def values(seed):
    return np.random.default_rng(seed).integers(1, 200, SHAPE).astype("u1")


def mosaic(tile):
    Path("other.vrt").write_text(
        f'<VRTDataset rasterXSize="16" rasterYSize="12"><SRS>EPSG:32618</SRS><GeoTransform>'
        f'{",".join(map(str, UTM.to_gdal()))}</GeoTransform><VRTRasterBand dataType="Byte" band="1">'
        f'<ComplexSource><SourceFilename relativeToVRT="1">{tile}</SourceFilename><SourceBand>1</SourceBand>'
        "<UseMaskBand>true</UseMaskBand></ComplexSource></VRTRasterBand></VRTDataset>"
    )
    return "other.vrt"


def raster(name, **options):
    return lambda seed: write_raster(name, values(seed), **options)


def masked_tile(seed):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        return mosaic(write_raster("tile.tif", values(0), mask=values(seed) > 60))


def scaled_beside(seed):
    write_raster("other.tif", values(0))
    Path("other.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><Offset>{seed + 100}</Offset></PAMRasterBand></PAMDataset>'
    )
    return "other.tif"


def zipped(seed):
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.write(write_raster("inner.tif", values(seed)))
    return "/vsizip/other.zip/inner.tif"


def vector(name, **options):
    def write(seed):
        squares = [shapely.box(*UTM @ (left, 12), *UTM @ (left + 4, 0)) for left in range(0, 16, 4)]
        table = geopandas.GeoDataFrame({"v": values(seed)[0, :4] + 100.0}, geometry=squares, crs=32618)
        table.to_file(name, **options)
        return f"{{path: {name}, field: v}}"

    return write


WRITERS = {
    "geotiff": raster("other.tif"),
    "envi": raster("other.img", driver="ENVI"),
    "zarr": raster("other.zarr", driver="Zarr"),
    "tile": lambda seed: mosaic(write_raster("tile.tif", values(seed))),
    "tile's mask": masked_tile,
    "aux.xml": scaled_beside,
    "zip": zipped,
    "shapefile": vector("other.shp"),
    "mapinfo": vector("other.tab", driver="MapInfo File"),
    "mif": vector("other.mif", driver="MapInfo File"),
    "geopackage": vector("other.gpkg"),
    "geodatabase": vector("other.gdb", driver="OpenFileGDB"),
}


def edit(kind, seed):
    """Overwrite in place only those files whose bytes differ, and put their times back."""
    here = Path.cwd()
    draft = here / f"draft {seed}"
    draft.mkdir()
    os.chdir(draft)
    entry = WRITERS[kind](seed)
    os.chdir(here)
    for new in (each for each in draft.rglob("*") if each.is_file()):
        old = here / new.relative_to(draft)
        old.parent.mkdir(parents=True, exist_ok=True)
        if not old.exists() or old.read_bytes() != new.read_bytes():
            shutil.copyfile(new, old)
            os.utime(old, (1e9, 1e9))
    shutil.rmtree(draft)
    Path("rules.yaml").write_text(RULES.format(other=entry))


def table_of(out):
    oboa.run("rules.yaml", out=out)
    return Path(out, "cells.csv").read_text()


@pytest.mark.usefixtures("without_change_times")
@pytest.mark.parametrize("kind", WRITERS)
def test_after_any_edit_a_rerun_equals_a_fresh_run_and_a_saved_project_notices(kind):
    first, second = np.random.default_rng(len(kind)).choice(100, 2, replace=False).tolist()
    edit(kind, first)
    before = table_of("out")
    assert oboa.open("out").levels["cells"]["max(other)"].max() > 0
    edit(kind, second)
    with pytest.raises(oboa.OboaError, match="'other' is not what it was"):
        oboa.open("out").levels["cells"]["max(other)"]
    assert before != table_of("out") == table_of("fresh")


@pytest.mark.usefixtures("without_change_times")
@pytest.mark.parametrize("kind", sorted(WRITERS.keys() - {"aux.xml"}))
def test_an_input_changed_after_opening_is_refused(kind):
    edit(kind, 1)
    table_of("out")
    cells = oboa.open("out").levels["cells"]
    edit(kind, 2)
    with pytest.raises(oboa.OboaError, match="'other' has changed since it was opened"):
        cells["max(other)"]


def test_a_file_replaced_before_its_first_use_and_an_array_edited_in_place_are_refused():
    array = values(0)
    project = oboa.Project({"image": "image.tif", "array": array})
    write_raster("image.tif", values(1)[:5])
    array[3, 4] += 1
    for name in ("image", "array"):
        with pytest.raises(oboa.OboaError, match=f"'{name}' has changed since it was opened"):
            project.scene.layer(name)


def test_touching_or_viewing_a_file_is_no_change():
    edit("geotiff", 1)
    table_of("out")
    os.utime("other.tif")
    assert oboa.run("rules.yaml").workspace.cache.reused
    cells = oboa.open("out").levels["cells"]
    os.utime("other.tif", (0, 0))
    with rasterio.open("other.tif") as dataset:
        dataset.stats()
    assert cells["max(other)"].max() == values(1).max()


@pytest.mark.usefixtures("without_change_times")
def test_a_very_large_file_is_known_by_samples_of_it_too(monkeypatch):
    monkeypatch.setattr(fingerprints, "MOST_DIGESTED_BYTES", 10)
    keys = []
    for seed in (1, 1, 2):
        Path("large.bin").write_bytes(np.random.default_rng(seed).bytes(2**20))
        os.utime("large.bin", (1e9, 1e9))
        keys.append(Fingerprint("large", [Path("large.bin")]).key)
    assert keys[0] == keys[1] != keys[2]


def test_the_files_of_a_folder_are_recorded_in_the_same_order_on_every_system():
    Path("store").mkdir()
    for name, size in ("a", 1), ("B", 2):
        Path("store", name).write_bytes(bytes(size))
    assert [file["bytes"] for file in Fingerprint("store", [Path("store")]).record["files"]] == [2, 1]


@pytest.mark.parametrize("query", ["", "?etag"])
def test_a_url_with_new_content_gives_the_new_result_in_the_same_process(tmp_path, query):
    with serving(tmp_path, tmp_path / "log") as server:
        edit("geotiff", 1)
        url = f"{server.url}/other.tif{query}"
        Path("remote.yaml").write_text(RULES.format(other=f'"{url}"'))
        first = oboa.run("remote.yaml", out="first").scene.inputs["other"].key
        assert (oboa.run("remote.yaml").scene.inputs["other"].key == first) == bool(query)
        edit("geotiff", 2)
        oboa.run("remote.yaml")
        assert Path("out/cells.csv").read_text() == table_of("fresh")
        if query:
            with pytest.raises(oboa.OboaError, match="not what it was"):
                oboa.open("first", inputs={"other": url})


def test_watching_follows_the_files_inside_a_folder():
    edit("zarr", 1)
    reruns = oboa.watch("rules.yaml")
    assert next(reruns).project
    with rasterio.open("other.zarr", "r+") as dataset:
        dataset.write(np.full(SHAPE, 7, "u1"), 1)
    assert next(reruns).project.levels["cells"]["max(other)"].max() == 7


def test_a_geopackage_that_a_gis_holds_open_is_read_with_its_latest_edits(tmp_path):
    image = write_raster(tmp_path / "image.tif", np.ones((4, 4), "u1"))
    with rasterio.open(image) as dataset:
        soil = geopandas.GeoDataFrame(
            {"depth": [1.0]}, geometry=[shapely.box(*dataset.bounds)], crs=dataset.crs
        )
    soil.to_file(tmp_path / "soil.gpkg", SPATIAL_INDEX="NO")
    edit = "c = sqlite3.connect(sys.argv[1], isolation_level=None); c.execute('PRAGMA journal_mode=WAL')"
    edit = f"import sqlite3, sys; {edit}; c.execute('UPDATE soil SET depth=9'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", edit, tmp_path / "soil.gpkg"], **pipes) as gis:
        gis.stdout.readline()
        project = oboa.Project({"image": image, "soil": {"path": tmp_path / "soil.gpkg", "field": "depth"}})
        project.segment("all", method="chessboard", size=4)
        assert project.levels["all"]["mean(soil)"].tolist() == [9]
        gis.communicate(b"\n")
