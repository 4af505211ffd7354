"""Whole workflows on synthetic scenes, each of which must give on a cluster what it gives without one."""

import logging
import threading
import time
from pathlib import Path

import geopandas
import numpy as np
import psutil
import pytest
import rasterio
import shapely

import oboa
from oboa.runtime.files.claims import PREFIX
from oboa.runtime.workers.cluster import Cluster
from tests.inputs.downloads import sentinel2
from tests.runtime.jobs import RULES, scene_values, written
from tests.support import write_raster

pytestmark = pytest.mark.filterwarnings("error:Sending large graph")

SHAPE = 540, 600
WEST, NORTH = 500_000, 5_000_000
PARCELS = """\
oboa: 1
inputs:
  image: {path: scene.tif, bands: [red, nir]}
  parcels: parcels.gpkg
extent: area.gpkg
classes:
  bright: {when: mean(nir) > 1000}
  dark: {when: otherwise}
process:
  - segment: {level: fields, method: import, source: parcels}
  - segment: {level: patches, below: fields, mean_pixels: 150}
  - classify: {level: patches, classes: [bright, dark]}
  - export: {level: fields, to: fields.gpkg, onto: parcels, features: [rel_area(bright), median(red)]}
  - export: {level: patches, to: smooth.gpkg, dissolve: true, smooth: 10, min_area: 30000, crs: "EPSG:4326"}
  - export: {level: patches, to: square.gpkg, only: bright, dissolve: true, square: true, fill_holes: 30000}
  - export: {level: patches, to: classes.tif}
"""
PRODUCTS = """\
oboa: 1
inputs: {image: none}
process:
  - segment: {level: patches, layers: [composite(red), composite(nir)], mean_pixels: 200}
  - export: {level: patches, to: patches.gpkg, features: [mean(fill_gaps(red)), mean(swir1)]}
"""
STALLING = """
import os, time
from pathlib import Path
import oboa

@oboa.feature
def stalled(objects):
    if objects.scene.grid.shape[1] == 64 and not Path("stalled").exists():
        Path("parent").write_text(str(os.getppid()))
        Path("pid").write_text(str(os.getpid()))
        Path("pid").rename("stalled")
        time.sleep(600)
    return objects["area"]
"""


@pytest.fixture(autouse=True)
def folder(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    """The pixels of every raster in a folder, and the rows of every vector."""
    found = {}
    for path in Path(folder).glob("*.tif"):
        with rasterio.open(path) as dataset:
            found[path.name] = dataset.read().tobytes()
    for path in Path(folder).glob("*.gpkg"):
        found[path.name] = geopandas.read_file(path, layer=path.stem).to_wkb(hex=True).to_csv()
        assert len(found[path.name].splitlines()) > 3
    return found


def same_on(client, work, name="out"):
    work(out=name)
    work(out=f"{name} of cluster", scheduler=client)
    expected = contents(name)
    assert expected == contents(f"{name} of cluster")
    return set(expected)


def write_polygons(path, shapes):
    geopandas.GeoDataFrame({"number": range(len(shapes))}, geometry=shapes, crs=32633).to_file(path)


def test_extent_parcels_sizes_and_finishing(client):
    write_raster("scene.tif", scene_values(SHAPE), nodata=0)
    write_polygons("area.gpkg", [shapely.Point(WEST + 3000, NORTH - 2700).buffer(2650)])
    corners = [(WEST + x, NORTH - y) for x in range(0, 6000, 1000) for y in range(1000, 6000, 1000)]
    write_polygons("parcels.gpkg", [shapely.box(x, y, x + 950, y + 950) for x, y in corners])
    Path("rules.yaml").write_text(PARCELS, encoding="utf-8")
    assert len(same_on(client, lambda **options: oboa.run("rules.yaml", **options))) == 4


def test_a_series_of_products_with_clouds(client, tmp_path):
    def paint(band, side):
        if band == "SCL":
            return np.where(scene_values((side, side), seed=next(seeds))[0] > 1040, 9, 4).astype("u1")
        return scene_values((side, side), seed=next(seeds))[0] / 5000

    seeds = iter(range(100))
    series = [sentinel2(tmp_path, day=day, side=528, paint=paint) for day in ("20240602", "20240712")]
    Path("rules.yaml").write_text(PRODUCTS, encoding="utf-8")
    assert same_on(client, lambda **options: oboa.run("rules.yaml", inputs={"image": series}, **options))


def test_learning_and_applying(client):
    values = scene_values(SHAPE)
    write_raster("scene.tif", values, nodata=0)
    write_raster("other.tif", scene_values(SHAPE, seed=1), nodata=0)
    picked = np.random.default_rng(0).random(SHAPE) < 0.001
    write_raster("samples.tif", np.where(picked, 1 + (values[1] > 1000), 0).astype("u1"), nodata=0)
    assert "map.tif" in same_on(client, lambda **options: oboa.learn("scene.tif", "samples.tif", **options))
    other = {"image": "other.tif"}
    assert len(same_on(client, lambda **options: oboa.apply("out", inputs=other, **options), "applied")) == 3
    scenes = {"first": other, "second": {"image": "scene.tif"}}
    assert not any(
        each.error for each in oboa.apply_many("out", scenes, out="many", scheduler=client).values()
    )
    assert contents("many/first") == contents("applied")


@pytest.fixture
def batch():
    Path("rules.yaml").write_text(RULES.replace("[area,", "[stalled,"), encoding="utf-8")
    Path("plugin.py").write_text(STALLING, encoding="utf-8")
    for width in (64, 65):
        write_raster(f"{width}.tif", scene_values((60, width), seed=width), nodata=0)
    scenes = oboa.find_scenes({"image": "*.tif"})
    return lambda **options: oboa.run_many("rules.yaml", scenes, plugins="plugin.py", **options)


def stalled_process():
    deadline = time.monotonic() + 300
    while not Path("stalled").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return psutil.Process(int(Path("stalled").read_text("utf-8")))


def test_whole_scenes_run_on_workers_and_outlive_the_death_of_one(client, batch):
    workers, killed = set(client.run(lambda: psutil.Process().pid).values()), []

    def kill_its_worker():
        stalled_process()
        worker = psutil.Process(int(Path("parent").read_text("utf-8")))
        if worker.pid in workers:
            worker.kill()
            killed.append(worker)

    threading.Thread(target=kill_its_worker, daemon=True).start()
    assert not any(each.error for each in batch(scheduler=client).values()) and killed
    client.wait_for_workers(2)
    batch(out="alone", workers=1)
    assert all(written(Path("out", name)) == written(Path("alone", name)) for name in ("64", "65"))
    assert all(each.skipped for each in batch(scheduler=client).values())


def test_stopping_the_client_stops_the_scenes_on_the_workers(client, batch, monkeypatch):
    def interrupt(*_):
        running.append(stalled_process())
        raise KeyboardInterrupt

    running = []
    monkeypatch.setattr("oboa.project.batches.batch.write_record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        batch(scheduler=client)
    running[0].wait(60)
    assert not list(Path("out/64").glob(f"{PREFIX}*")) and Path("out/65/objects.gpkg").exists()


def test_workers_that_cannot_see_the_output_folder_get_blocks(client, batch, monkeypatch, caplog):
    Path("stalled").touch()
    monkeypatch.setattr(Cluster, "sees", lambda *_: False)
    monkeypatch.setattr(Cluster, "side_by_side", lambda *_: pytest.fail("a whole scene was sent"))
    with caplog.at_level(logging.INFO, "oboa"):
        assert not any(each.error for each in batch(scheduler=client).values())
    assert "blocks rather than whole scenes" in caplog.text
