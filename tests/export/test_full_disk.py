"""A limit on file size stands in for a full disk. It binds a whole process, so another one writes."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from oboa.errors import OboaError
from oboa.export.raster_export import write_labels
from oboa.export.vector.vector_export import write_polygons
from oboa.runtime.files.outputs import Outputs
from oboa.runtime.workspace import Workspace
from tests.export.maps import grid_of, patches

resource = pytest.importorskip("resource")


def export(folder, name):
    labels = patches((30, 1100) if name.endswith(".tif") else (60, 60))
    with Outputs(folder).writing(name) as path:
        if name.endswith(".tif"):
            write_labels(path, labels, grid_of(labels), Workspace(2))
        else:
            columns = {"id": np.arange(labels.max())}
            write_polygons(path, labels, labels.max(), grid_of(labels), Workspace(), columns)


def outcomes(folder, name, limits):
    # Python 3.11 would keep bytecode that the limit has cut short, and later processes would fail to load it.
    sys.dont_write_bytecode = True
    usual, results = resource.getrlimit(resource.RLIMIT_FSIZE), []
    for limit in limits:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
        try:
            export(folder, name)
            results.append("written")
        except OboaError as error:
            results.append(str(error))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    return results


@pytest.fixture(scope="module")
def other_process():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", ["a.gpkg", "a.parquet", "a.fgb", "a.geojson", "a.shp", "a.tif"])
def test_a_file_cut_short_anywhere_is_an_error_and_the_old_one_stays(tmp_path, other_process, name):
    export(tmp_path, name)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    size = len(before[name])
    limits = [0, size // 3, size * 2 // 3, size * 9 // 10, size - 3]
    for message in other_process.submit(outcomes, tmp_path, name, limits).result():
        assert message.startswith(f"Cannot write {tmp_path / name}")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
