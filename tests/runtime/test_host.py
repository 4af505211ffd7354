"""As a library, oboa leaves the settings of the program around it as they were."""

import json
import subprocess
import sys
import threading
import warnings

import numpy as np

import oboa
from oboa.steps import segment
from tests.runtime.jobs import write_job

# The libraries come first, since some add warning filters of their own when they are imported.
HOST = """
import gc, json, logging, os, signal, sys, threading, warnings
import geopandas, matplotlib.figure, networkx, numba, numcodecs.blosc, numpy, pyarrow.parquet, pyogrio
import rasterio.env, rasterio.warp, scipy.ndimage, scipy.sparse, scipy.spatial, scipy.stats
import ruamel.yaml, skimage.segmentation, sklearn.ensemble, threadpoolctl

def settings():
    gdal = "GDAL_CACHEMAX", "GDAL_TIFF_OVR_BLOCKSIZE", "GDAL_NUM_THREADS", "GDAL_DISABLE_READDIR_ON_OPEN"
    loggers = logging.getLogger(), logging.getLogger("oboa"), logging.getLogger("rasterio")
    found = {
        "warnings": (warnings.filters, warnings.showwarning),
        "gdal": [rasterio.env.get_gdal_config(key) for key in gdal],
        "ogr": [pyogrio.get_gdal_config_option(key) for key in gdal],
        "rasterio": rasterio.env.hasenv(),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "logging": [(each.level, each.handlers, each.propagate) for each in loggers],
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "blas": sorted((each["filepath"], each["num_threads"]) for each in threadpoolctl.threadpool_info()),
        "threads": (threading.active_count(), numcodecs.blosc.use_threads, pyarrow.cpu_count()),
        "numpy": (numpy.geterr(), numpy.get_printoptions(), numpy.random.get_state()[1].sum()),
        "process": (os.getcwd(), sys.path, sys.getrecursionlimit(), sys.unraisablehook),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
    }
    return {name: repr(value) for name, value in found.items()}

stages = [settings()]
import importlib, pkgutil, oboa
for module in pkgutil.walk_packages(oboa.__path__, "oboa."):
    importlib.import_module(module.name)
stages.append(settings())
oboa.run("rules.yaml", workers=2, memory="1MB").levels["patches"].adjacency
plain = oboa.Project({"image": numpy.arange(1200.0).reshape(3, 20, 20)}, out="plain")
plain.segment("a", method="slic", size=5)
plain.export("a", to="a.tif")
plain.export("a", to="a.gpkg")
oboa.Project({"image": "plain/a.tif"}).segment("a", scale=5)
stages.append(settings())
print(json.dumps(stages))
"""


def test_importing_and_running_change_no_setting(tmp_path):
    write_job(tmp_path, shape=(40, 600))
    result = subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    before, imported, run = json.loads(result.stdout)
    assert imported == before
    assert run == before


def test_compiling_beside_the_reading_of_pixels_leaves_the_warning_filters_alone(monkeypatch):
    """Both change the filters and put back what they found, which here is the other's change."""
    compiling, reading, compiled = (threading.Event() for _ in range(3))
    read = segment.weighted_layers

    def compile_into_the_reading():
        with warnings.catch_warnings(action="always", category=BytesWarning):
            compiling.set()
            reading.wait(60)
        compiled.set()

    def read_past_the_compiling(*given):
        assert compiling.wait(60)
        with warnings.catch_warnings():
            reading.set()
            assert compiled.wait(60)
            return read(*given)

    monkeypatch.setattr(segment, "load_kernels", compile_into_the_reading)
    monkeypatch.setattr(segment, "weighted_layers", read_past_the_compiling)
    oboa.Project({"image": np.ones((4, 4))}).segment("a", scale=5)
    assert ("always", None, BytesWarning, None, 0) not in warnings.filters
