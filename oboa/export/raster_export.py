"""Classes, layers and labels as GeoTIFF."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetWriter

from oboa.export.colors import Legend, legend_for, rgb
from oboa.export.geotiff import geotiff
from oboa.expressions.classes import ClassTree
from oboa.runtime.blocks import LABEL, Raster, Window, blocks, read_window
from oboa.runtime.keys import unique_key
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

# A layer with more codes than a palette holds, such as parcel numbers, is written as plain numbers.
MOST_CATEGORIES = 65_535

# Blocks of several bands wait their turn to be written, so this bounds the memory.
_BANDS_AT_ONCE = 4


def write_classes(
    path: str | Path,
    labels: Raster,
    codes: np.ndarray,
    tree: ClassTree,
    grid: Grid,
    workspace: Workspace,
    *,
    key: str = "",
    tags: Mapping[str, str] | None = None,
) -> None:
    """Write each object's class code, with names and colours. Nodata is the data type's largest value.

    Given the `key` of the labels, a rerun that leaves the map alone takes the file from the cache.
    """
    classes = dict(enumerate(zip(tree.names, tree.colors, strict=True)))
    dtype, nodata = _class_type(classes)
    lookup = np.insert(np.asarray(codes).astype(dtype), 0, nodata)
    path = Path(path)
    write = partial(
        _write_class_raster, path, "class", classes, grid, workspace, _class_block, labels, lookup, tags=tags
    )
    workspace.cache.file(("class raster", key or unique_key(), lookup, classes, grid, tags), path, write)
    _write_sidecar(path, classes, grid)


def write_layers(
    path: str | Path,
    layers: Sequence[Layer],
    grid: Grid,
    workspace: Workspace,
    *,
    tree: ClassTree | None = None,
    smooth: bool = True,
) -> None:
    """Write one band for each layer, with NaN as nodata.

    A single layer of categories becomes a class raster with its own codes. Categories that
    `tree` names take its colours. Layers that are not `smooth`, as when each object has one value,
    are written in half the time and room.
    """
    if len(layers) == 1 and (categories := _all_categories(layers[0], workspace)):
        classes = legend_for(tree or ClassTree(), dict(sorted(categories.items())))
        shared = layers[0], *_class_type(classes)
        _write_class_raster(Path(path), layers[0].name, classes, grid, workspace, _category_block, *shared)
        _write_sidecar(Path(path), classes, grid)
        return
    dtype = np.result_type(*(layer.read(Window(0, 0, 1, 1)) for layer in layers))
    # An average of codes or of angles is neither.
    averages = smooth and not any(layer.angular or layer.categories is not None for layer in layers)
    resampling = Resampling.average if averages else Resampling.nearest
    with geotiff(
        Path(path),
        grid,
        workspace,
        bands=len(layers),
        dtype=dtype,
        nodata=np.nan,
        resampling=resampling,
        smooth=smooth,
    ) as dataset:
        dataset.descriptions = tuple(layer.name for layer in layers)
        for first in range(0, len(layers), _BANDS_AT_ONCE):
            group = tuple(layers[first : first + _BANDS_AT_ONCE])
            _fill(dataset, workspace, _layers_block, group, dtype, first_band=first + 1)


def write_labels(
    path: str | Path, labels: Raster, grid: Grid, workspace: Workspace, *, for_viewing: bool = True
) -> None:
    """Write each pixel's object id, with 0 as nodata.

    A file that only oboa will read needs no overviews, and takes a faster compression that not every GIS has.
    """
    resampling, compress = (Resampling.nearest, "deflate") if for_viewing else (None, "zstd")
    with geotiff(
        Path(path), grid, workspace, bands=1, dtype=LABEL, nodata=0, resampling=resampling, compress=compress
    ) as dataset:
        dataset.descriptions = ("id",)
        _fill(dataset, workspace, _labels_block, labels)


def _write_class_raster(
    path: Path,
    band_name: str,
    classes: Legend,
    grid: Grid,
    workspace: Workspace,
    block: Callable[..., np.ndarray],
    *shared: Any,
    tags: Mapping[str, str] | None = None,
) -> None:
    dtype, nodata = _class_type(classes)
    with geotiff(
        path, grid, workspace, bands=1, dtype=dtype, nodata=nodata, resampling=Resampling.nearest
    ) as dataset:
        dataset.descriptions = (band_name,)
        dataset.update_tags(CLASS_NAMES=json.dumps({code: name for code, (name, _) in classes.items()}))
        dataset.update_tags(**tags or {})
        if dtype.kind == "u":
            dataset.write_colormap(1, {code: rgb(color) for code, (_, color) in classes.items()})
        _fill(dataset, workspace, block, *shared)


def _fill(
    dataset: DatasetWriter,
    workspace: Workspace,
    block: Callable[..., np.ndarray],
    *shared: Any,
    first_band: int = 1,
) -> None:
    windows = blocks(dataset.shape)
    results = workspace.map(block, windows, *shared, label=f"Writing {Path(dataset.name).name}")
    for window, values in zip(windows, results, strict=True):
        bands = list(range(first_band, first_band + len(values)))
        dataset.write(values, bands, window=((window.top, window.bottom), (window.left, window.right)))


def _class_type(classes: Legend) -> tuple[np.dtype, int]:
    """The smallest type that holds the codes below its largest value, and that value."""
    types: list[np.iinfo] = [np.iinfo(np.uint8), np.iinfo(np.uint16), np.iinfo(np.int32), np.iinfo(np.int64)]
    fitting = next(limits for limits in types if limits.min <= min(classes) and max(classes) < limits.max)
    return fitting.dtype, fitting.max


def _all_categories(layer: Layer, workspace: Workspace) -> dict[int, str]:
    """The categories, with unnamed codes named by their number. Empty if it is no class map."""
    if layer.categories is None:
        return {}
    codes = np.empty(0)
    for found in workspace.map(_codes_in, blocks(layer.shape), layer):
        codes = np.union1d(codes, found)
        if len(codes) > MOST_CATEGORIES or not np.all((codes == np.round(codes)) & (np.abs(codes) <= 2**53)):
            return {}
    return {code: str(code) for code in codes.astype(np.int64).tolist()} | dict(layer.categories)


def _write_sidecar(path: Path, classes: Legend, grid: Grid) -> None:
    """Describe the classes in GDAL's .aux.xml, since TIFF has no place for names that QGIS reads."""
    root = Element("PAMDataset")
    if grid.crs and _stored_crs(path) != grid.crs:
        # GeoTIFF cannot hold some projections, such as a rotated pole. GDAL keeps those in this file too.
        SubElement(root, "SRS").text = grid.crs.to_wkt(version="WKT2_2019")
    band = SubElement(root, "PAMRasterBand", band="1")
    if _class_type(classes)[0].kind == "u":
        # This palette ends at the last class, so QGIS lists no unused codes after it.
        names, colors = SubElement(band, "CategoryNames"), SubElement(band, "ColorTable")
        for code in range(max(classes) + 1):
            name, color = classes.get(code, ("", "#000000"))
            SubElement(names, "Category").text = name
            channels = (*rgb(color), 255 * (code in classes))
            SubElement(colors, "Entry", {f"c{place}": str(value) for place, value in enumerate(channels, 1)})
    table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    # GDAL's numbers for a column's type (0 integer, 2 text) and for its use.
    fields = [("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8)]
    for index, field in enumerate(fields):
        definition = SubElement(table, "FieldDefn", index=str(index))
        for tag, value in zip(("Name", "Type", "Usage"), field, strict=True):
            SubElement(definition, tag).text = str(value)
    for index, (code, (name, color)) in enumerate(classes.items()):
        row = SubElement(table, "Row", index=str(index))
        for value in (code, name, *rgb(color)):
            SubElement(row, "F").text = str(value)
    ElementTree(root).write(path.with_name(path.name + ".aux.xml"), "utf-8")


def _stored_crs(path: Path) -> Any:
    """The CRS in a GeoTIFF itself, whatever its sidecar says."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with rasterio.open(path, georef_sources="INTERNAL") as dataset:
            return dataset.crs


def _class_block(window: Window, labels: Raster, lookup: np.ndarray) -> np.ndarray:
    return lookup.take(labels[window.slices])[np.newaxis]


def _codes_in(window: Window, layer: Layer) -> np.ndarray:
    values = np.unique(layer.read(window))
    return values[~np.isnan(values)]


def _category_block(window: Window, layer: Layer, dtype: np.dtype, nodata: int) -> np.ndarray:
    values = layer.read(window)
    codes = np.full((1, *window.shape), nodata, dtype)
    np.copyto(codes, values, casting="unsafe", where=~np.isnan(values))
    return codes


def _layers_block(window: Window, layers: Sequence[Layer], dtype: np.dtype) -> np.ndarray:
    return np.stack([layer.read(window) for layer in layers], dtype=dtype)


def _labels_block(window: Window, labels: Raster) -> np.ndarray:
    return read_window(labels, window)[np.newaxis]
