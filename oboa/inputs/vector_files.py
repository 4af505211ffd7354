"""Tells a vector or a table from other inputs, and opens it with the reader of its format."""

from __future__ import annotations

import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oboa.errors import OboaError, suggest
from oboa.inputs.datasets import with_home
from oboa.inputs.products.finding import is_product
from oboa.inputs.vector_formats.coordinate_tables import TABLE_SUFFIXES, open_table
from oboa.inputs.vector_formats.geoparquet import open_parquet
from oboa.inputs.vector_formats.ogr_layers import OGR_SUFFIXES, open_ogr, zipped_members
from oboa.inputs.vector_formats.vector_source import VectorSource, reading_vectors
from oboa.inputs.vector_formats.virtual_layers import is_virtual_layer
from oboa.runtime.keys import key_of

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_SPREADSHEETS = {".xlsx", ".xls", ".ods"}
_PARQUET = {".parquet", ".geoparquet"}
_SUFFIXES = TABLE_SUFFIXES | _SPREADSHEETS | _PARQUET | OGR_SUFFIXES


def is_vector_source(source: object) -> bool:
    """Whether this is a GeoDataFrame, or the path of a vector file or a table."""
    if not isinstance(source, str | Path):
        return _is_frame(source)
    if is_product(source):
        return False
    path, _ = _file_and_layer(source)
    if path.suffix.lower() == ".zip":
        return not zipfile.is_zipfile(path) or bool(zipped_members(path))
    return path.suffix.lower() in _SUFFIXES or is_virtual_layer(path)


def open_vector_source(source: Any, layer: str | None, crs: Any) -> VectorSource:
    """Open a source, reading only as much of it as gives the names of its fields."""
    if _is_frame(source):
        return _open_frame(source)
    path, named_layer = _file_and_layer(source)
    suffix = path.suffix.lower()
    if not path.exists():
        beside = [each.name for each in path.parent.glob("*") if is_vector_source(each)]
        raise OboaError(
            f"{path} does not exist. {suggest(path.name, beside) if beside else 'Check the path.'}"
        )
    if suffix in _SPREADSHEETS:
        raise OboaError(f"{path} is a spreadsheet. Save its sheet as 'CSV UTF-8', and give that file.")
    if suffix in TABLE_SUFFIXES:
        return open_table(path, crs)
    with reading_vectors(path):
        return open_parquet(path) if suffix in _PARQUET else open_ogr(path, named_layer or layer)


def _file_and_layer(source: str | Path) -> tuple[Path, str | None]:
    """`fields.gpkg:parcels` names a layer of a file, unless a file has that whole name."""
    source = with_home(source)
    file, _, layer = source.rpartition(":")
    names_layer = os.path.exists(file) and not os.path.exists(source)  # noqa: PTH110 - any text may come here
    return (Path(file), layer) if names_layer else (Path(source), None)


def _is_frame(source: object) -> bool:
    return any(kind.__name__ == "GeoDataFrame" for kind in type(source).__mro__)


def _open_frame(frame: GeoDataFrame) -> VectorSource:
    import pandas as pd

    frame = frame.reset_index(drop=True).rename(columns=str)
    fields = tuple(name for name in frame.columns if name != frame.active_geometry_name)
    rows = pd.util.hash_pandas_object(frame.to_wkb(hex=True).astype(str)).to_numpy()
    return VectorSource("the GeoDataFrame", (), key_of(rows, fields, str(frame.crs)), fields, frame.copy)
