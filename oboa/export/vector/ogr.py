"""GeoPackage, FlatGeobuf and shapefiles, written by GDAL."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from oboa.errors import OboaError
from oboa.export.formats import SHAPEFILE_TEXT_BYTES
from oboa.export.vector.arrow import GEOMETRY, record_batch, schema_of
from oboa.export.vector.qgis import style_table
from oboa.export.vector.records import Records
from oboa.expressions.classes import ClassTree
from oboa.runtime.files.windows import patiently
from oboa.runtime.postponing import postponed

# pyogrio imports these just to see whether it can, which takes longer than writing most files.
with postponed("pandas", "geopandas"):
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

_PROBE_BYTES = 1 << 16
_MANY_FEATURES = 10_000
# Pages of 64 kB are far quicker for many polygons, but pad every small table.
_LARGE_PAGES = {"OGR_SQLITE_PRAGMA": "page_size=65536"}
# GDAL does not wait for the disk when it makes a file, but would wait for all of it when it adds a table.
_WITHOUT_WAITING = {"OGR_SQLITE_SYNCHRONOUS": "OFF"}


def write_with_ogr(path: Path, records: Records, driver: str) -> None:
    """Write one layer, named after the file. In a GeoPackage, a feature's fid is its row plus 1."""
    with gdal_writing(path, driver) as written:
        if driver == "GPKG":
            _write_geopackage(written, records)
        elif driver == "FlatGeobuf":
            _write_layer(written, records, driver, layer_metadata=dict(records.metadata))
        else:
            _write_shapefile(written, records)


@contextmanager
def gdal_writing(path: Path, driver: str) -> Iterator[Path]:
    """A path for GDAL to write to. That file is then checked and moved to `path`. A failure is an OSError."""
    # GDAL gives a shapefile's parts lower-case extensions, and takes other names for folders.
    written = path.with_suffix(path.suffix.lower())
    try:
        yield written
        _check_whole(written, driver)
    except (DataLayerError, DataSourceError) as error:
        raise OSError(str(error)) from error
    patiently(written.replace, path)


def _write_layer(path: Path, records: Records, driver: str, **options: Any) -> None:
    schema = schema_of(records)
    batches = (record_batch(batch, records, schema) for batch in records.batches)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(schema, batches),
            path,
            driver=driver,
            geometry_name=GEOMETRY,
            geometry_type=records.geometry_type,
            crs=records.crs.to_wkt() if records.crs else None,
            **options,
        )


def _write_geopackage(path: Path, records: Records) -> None:
    count = len(next(iter(records.columns.values())))
    path.unlink(missing_ok=True)
    with _gdal_defaults(_LARGE_PAGES if count >= _MANY_FEATURES else {}):
        _write_layer(
            path,
            replace(records, columns={"fid": np.arange(1, count + 1), **records.columns}),
            "GPKG",
            layer=layer_name(path),
            layer_metadata=dict(records.metadata),
            # Later versions of the format draw a warning from older releases of QGIS.
            dataset_options={"VERSION": "1.2"},
        )
    if records.tree and "class" in records.columns:
        add_style(path, records.tree, "class")


@contextmanager
def _gdal_defaults(options: Mapping[str, str]) -> Iterator[None]:
    """Set options of GDAL inside the block, apart from those that the user has set."""
    unset = {name: value for name, value in options.items() if pyogrio.get_gdal_config_option(name) is None}
    pyogrio.set_gdal_config_options(unset)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(dict.fromkeys(unset))


def layer_name(path: Path) -> str:
    """The file's name, unless a GeoPackage keeps that for one of its own tables."""
    return re.sub(r"(?i)^(?=gpkg|sqlite_|rtree_|layer_styles$)", "oboa_", path.stem)


def add_style(path: Path, tree: ClassTree, column: str) -> None:
    """Let QGIS colour a GeoPackage's layer by the classes in a column."""
    styles = style_table(tree, layer_name(path), column)
    with _gdal_defaults(_WITHOUT_WAITING):
        pyogrio.write_arrow(styles, path, layer="layer_styles", driver="GPKG", layer_options={"FID": "id"})


def _write_shapefile(path: Path, records: Records) -> None:
    records = replace(records, columns={name: _finite(values) for name, values in records.columns.items()})
    _check_shapefile_values(path, records)
    _write_layer(path, records, "ESRI Shapefile", layer_options={"ENCODING": "UTF-8", "RESIZE": "YES"})


def _check_whole(path: Path, driver: str) -> None:
    """Raise if the file was cut short. GDAL does not report writes that fail while it closes a file."""
    if driver == "FlatGeobuf":
        # Its scratch file is gone by now, so free room proves nothing.
        count = pyogrio.read_info(path)["features"]
        if count > 0 and not len(pyogrio.read_bounds(path, skip_features=count - 1)[0]):
            raise OSError("the file was cut short")
    # Whatever stopped GDAL, a full disk, a quota or a limit on file size, stops these bytes too.
    for part in [path, path.with_suffix(".dbf")] if driver == "ESRI Shapefile" else [path]:
        size = part.stat().st_size
        with part.open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))
        os.truncate(part, size)


def _check_shapefile_values(path: Path, records: Records) -> None:
    """Refuse values that GDAL would cut short to fit their fields."""
    for name, values in records.columns.items():
        if values.dtype == object:
            fits = all(
                len(text.encode()) <= SHAPEFILE_TEXT_BYTES for text in set(values) if isinstance(text, str)
            )
        else:
            fits = not np.any(np.abs(values) >= 1e23)
        if not fits:
            raise OboaError(
                f"Column '{name}' does not fit in {path.name}: a shapefile holds numbers of up to 23 digits "
                f"and text of up to {SHAPEFILE_TEXT_BYTES} bytes. Export to .gpkg instead."
            )


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values
