"""A synthetic scene of six blocks with nodata, and a two-level ruleset for it."""

import sqlite3
from contextlib import closing

import numpy as np
import rasterio
from scipy import ndimage

from tests.support import write_raster

# The start of a plugin whose process is stopped by force. A cache entry that is being written just then
# leaves its folder to the next run, so a test that counts such folders calls this first.
CACHE_WRITTEN = """
def cache_written(objects):
    for write in list(objects.scene.workspace.cache._writes.values()):
        write.result()
"""
RULES = """\
oboa: 1
inputs:
  image: {path: scene.tif, bands: [red, nir]}
params: {limit: 1000, size: 12}
classes:
  bright: {when: mean(nir) > limit}
  dark: {when: otherwise}
process:
  - segment: {level: zones, scale: 30}
  - segment: {level: patches, below: zones, scale: size}
  - classify: {level: patches, classes: [bright, dark]}
  - merge: patches
  - export: {level: patches, to: objects.gpkg, features: [area, std(red), perimeter]}
  - export: {level: patches, to: classes.tif}
"""


def scene_values(shape=(600, 1100), seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, *shape))
    values = (1000 + 900 * ndimage.gaussian_filter(noise, (0, 6, 6)) + 3 * noise).astype(np.uint16)
    rows, cols = np.indices(shape)
    values[:, (rows + cols < shape[0] // 3) | (np.hypot(rows - 512, cols - 512) < 40)] = 0
    return values


def write_job(folder, rules=RULES, shape=(600, 1100)):
    write_raster(folder / "scene.tif", scene_values(shape), nodata=0, tiled=True)
    (folder / "rules.yaml").write_text(rules, encoding="utf-8")
    return folder / "rules.yaml"


def written(out):
    """The polygons with their columns, and the class raster."""
    with (
        closing(sqlite3.connect(out / "objects.gpkg")) as database,
        rasterio.open(out / "classes.tif") as dataset,
    ):
        return database.execute("SELECT * FROM objects").fetchall(), dataset.read().tobytes()


def everything(project):
    levels = {name: (each.labels.tobytes(), each.classes.tolist()) for name, each in project.levels.items()}
    return levels, written(project.outputs.folder)
