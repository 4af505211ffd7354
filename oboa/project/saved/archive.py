"""The container of a saved project: a ZIP file of JSON, NumPy arrays and GeoTIFFs."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import rasterio

from oboa.export import raster_export
from oboa.objects.partition import Partition
from oboa.runtime.blocks import LABEL, Raster, blocks
from oboa.runtime.files.windows import patiently
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

PROJECT_FILE = "project.oboa"
MANIFEST = "project.json"
FORMAT = 2

_GDAL_CACHE_BYTES = 2**24


def write_array(archive: ZipFile, name: str, values: np.ndarray) -> str:
    with archive.open(name, "w", force_zip64=True) as member:
        np.save(member, values, allow_pickle=False)
    return name


def write_rows(archive: ZipFile, name: str, rows: Sequence[np.ndarray]) -> str:
    """Rows as one float32 array, which is never held whole."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), len(rows[0]) if rows else 0)}
    with archive.open(name, "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, header)
        member.writelines(row.astype("<f4").tobytes() for row in rows)
    return name


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def write_labels(archive: ZipFile, name: str, partition: Partition, grid: Grid) -> str:
    # GDAL goes back and forth in the file that it writes, so it cannot write into the archive.
    path = Path(f"{archive.filename}.tif")
    workspace = partition.workspace
    write = partial(raster_export.write_labels, path, partition.labels, grid, workspace, for_viewing=False)
    workspace.cache.file(("saved labels", partition, grid), path, write)
    archive.write(path, name)
    # GDAL puts a CRS that GeoTIFF cannot hold in a sidecar. The manifest has it already.
    for file in filter(Path.exists, (path, Path(f"{path}.aux.xml"))):
        patiently(file.unlink)
    return name


def read_labels(archive: ZipFile, name: str, count: int, grid: Grid, workspace: Workspace) -> Raster:
    with (
        tempfile.TemporaryDirectory(prefix="oboa-", ignore_cleanup_errors=True) as folder,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        rasterio.open(archive.extract(name, folder), driver="GTiff") as dataset,
    ):
        if dataset.shape != grid.shape or dataset.dtypes != ("uint32",):
            raise ValueError(f"{name} is not a raster of labels on the project's grid")
        labels = workspace.new_raster(grid.shape, LABEL)
        for window in blocks(grid.shape):
            block = dataset.read(1, window=((window.top, window.bottom), (window.left, window.right)))
            # Kernels index by label without checking.
            if block.max() > count:
                raise ValueError(f"{name} has more objects than its table")
            labels[window.slices] = block
    return labels
