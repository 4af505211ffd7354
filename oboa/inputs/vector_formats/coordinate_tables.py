"""CSV files as vector sources, placed by columns of coordinates or of WKT if they have any."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing
from oboa.inputs.tables import CsvTable, read_table
from oboa.inputs.vector_formats.vector_source import VectorSource

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}

_LONGITUDE, _LATITUDE = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_X, _Y = ("x", "easting", "point_x", "xcoord", "x_coord"), ("y", "northing", "point_y", "ycoord", "y_coord")
_DEGREES = "EPSG:4326"


def open_table(path: Path, crs: Any) -> VectorSource:
    table = read_table(path)
    planar, degrees = (table.find(*_X), table.find(*_Y)), (table.find(*_LONGITUDE), table.find(*_LATITUDE))
    in_degrees = all(degrees) and not (crs and all(planar))
    x, y = degrees if in_degrees else planar
    outline = table.find("wkt", "geometry", "geom")
    if not outline and bool(x or degrees[0]) != bool(y or degrees[1]):
        raise OboaError(
            f"{path} has only one coordinate among its columns ({listing(table.columns)}). Name them "
            "x and y, or longitude and latitude."
        )
    position = (x, y) if x and y else (outline,) if outline else ()
    fields = tuple(name for name in table.columns if name not in position)
    read = partial(_read_table, table, fields, position, in_degrees and not crs)
    key = str(path)
    return VectorSource(
        str(path), (path,), key, fields, read, placed=bool(position), glance=table.values, is_table=True
    )


def _read_table(table: CsvTable, fields: tuple[str, ...], position: tuple[str, ...], in_degrees: bool) -> Any:
    import geopandas
    import pandas as pd
    import shapely

    frame = pd.DataFrame({name: table.values(name) for name in fields}, index=range(len(table)))
    if not position:
        return frame
    if len(position) == 1:
        geometries = shapely.from_wkt(
            [text or None for text in table.texts(position[0])], on_invalid="ignore"
        )
        _refuse_rows(table, position[0], shapely.is_missing(geometries), "is not a geometry in WKT")
    else:
        x, y = (table.numbers(name, complete=True) for name in position)
        if in_degrees:
            for name, beyond in zip(position, (np.abs(x) > 360, np.abs(y) > 90), strict=True):
                _refuse_rows(table, name, beyond, "is not in degrees. Give the input its `crs:`")
        geometries = shapely.points(x, y)
    return geopandas.GeoDataFrame(frame, geometry=geometries, crs=_DEGREES if in_degrees else None)


def _refuse_rows(table: CsvTable, column: str, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise OboaError(
            f"{table.path}, line {table.lines[row]}: {column} '{table.texts(column)[row][:40]}' {cause}."
        )
