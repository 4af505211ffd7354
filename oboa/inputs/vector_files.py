"""Opens vector files, tables and GeoDataFrames. Field names are read at once, and features later."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.inputs.datasets import with_home
from oboa.inputs.label_fields import FOLDER_FIELD
from oboa.inputs.products.finding import is_product
from oboa.inputs.tables import CsvTable, find_column, read_table
from oboa.inputs.virtual_layers import is_virtual_layer, read_virtual_layers, refuse_pointers
from oboa.runtime.keys import key_of
from oboa.runtime.postponing import postponed

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_TABLES = {".csv", ".tsv", ".txt"}
_SPREADSHEETS = {".xlsx", ".xls", ".ods"}
_PARQUET = {".parquet", ".geoparquet"}
_OGR = {".gpkg", ".shp", ".geojson", ".json", ".geojsonl", ".fgb", ".gml", ".kml", ".kmz", ".gpx", ".gdb"}
_OGR |= {".tab", ".mif", ".sqlite", ".dxf", ".shz"}

_LONGITUDE, _LATITUDE = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_X, _Y = ("x", "easting", "point_x", "xcoord", "x_coord"), ("y", "northing", "point_y", "ycoord", "y_coord")
_DEGREES = "EPSG:4326"
_BARE_TYPES = {"int16", "int32", "int64", "float32", "float64", "object"}
_SMALL_FILE = 2_000_000
_FEATURES_TO_JUDGE_BY = 2000


class BareFeatures(NamedTuple):
    """What a GeoDataFrame is made of. Importing pandas takes far longer than reading a small file."""

    fields: dict[str, np.ndarray]
    geometries: np.ndarray
    crs: Any


@dataclass(frozen=True)
class VectorSource:
    """One layer of features, not yet read.

    `read` gives a GeoDataFrame, or a plain DataFrame if the source has no coordinates (`placed` is false).
    `glance` gives the values that occur in a field, for formats where that is quicker than `read`.
    `original` is a `read` that keeps what analysis has no use for: fids, heights and the fields' exact types.
    `bare` is a `read` without pandas. It gives None unless a file is small and has only numbers and text.
    `size` estimates the bytes of the geometries as WKB. A table has no place to record its CRS.
    """

    title: str
    paths: tuple[Path, ...]
    key: str
    fields: tuple[str, ...]
    read: Callable[[], Any]
    placed: bool = True
    glance: Callable[[str], Iterable[object]] | None = None
    size: Callable[[], float] = float
    is_table: bool = False
    original: Callable[..., Any] | None = None
    bare: Callable[[], BareFeatures | None] | None = None


def is_vector_source(source: object) -> bool:
    """Whether this is a GeoDataFrame, or the path of a vector file or a table."""
    if not isinstance(source, str | Path):
        return _is_frame(source)
    if is_product(source):
        return False
    path, _ = _file_and_layer(source)
    if path.suffix.lower() == ".zip":
        return not zipfile.is_zipfile(path) or bool(_zipped_members(path))
    return path.suffix.lower() in _TABLES | _SPREADSHEETS | _PARQUET | _OGR or is_virtual_layer(path)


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
    if suffix in _TABLES:
        return _open_table(path, crs)
    with _reading(path):
        return _open_parquet(path) if suffix in _PARQUET else _open_ogr(path, named_layer or layer)


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sqlite_address(path: Path, mode: str) -> str:
    """A file as a URI. SQLite wants the server of a Windows share in the path, not as the host."""
    return re.sub("^file://(?!/)", "file:////", path.resolve().as_uri()) + f"?mode={mode}"


def _file_and_layer(source: str | Path) -> tuple[Path, str | None]:
    """`fields.gpkg:parcels` names a layer of a file, unless a file has that whole name."""
    source = with_home(source)
    file, _, layer = source.rpartition(":")
    names_layer = os.path.exists(file) and not os.path.exists(source)  # noqa: PTH110 - any text may come here
    return (Path(file), layer) if names_layer else (Path(source), None)


def _is_frame(source: object) -> bool:
    return any(kind.__name__ == "GeoDataFrame" for kind in type(source).__mro__)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise OboaError(
            f"The text in {path} is not UTF-8. Save it as UTF-8 from a GIS or, for a shapefile, name its "
            "encoding, such as 1252, in a .cpg file beside it."
        ) from error
    # pyogrio's errors are RuntimeErrors, and pyarrow's ValueErrors.
    except (OSError, RuntimeError, ValueError, sqlite3.Error, zipfile.BadZipFile) as error:
        raise OboaError(
            f"Cannot read {path} as a vector file ({error}). Check that it is whole and opens in a GIS."
        ) from error


def _open_frame(frame: GeoDataFrame) -> VectorSource:
    import pandas as pd

    frame = frame.reset_index(drop=True).rename(columns=str)
    fields = tuple(name for name in frame.columns if name != frame.active_geometry_name)
    rows = pd.util.hash_pandas_object(frame.to_wkb(hex=True).astype(str)).to_numpy()
    return VectorSource("the GeoDataFrame", (), key_of(rows, fields, str(frame.crs)), fields, frame.copy)


def _open_parquet(path: Path) -> VectorSource:
    import pyarrow.parquet

    schema = pyarrow.parquet.read_schema(path)
    geometries = json.loads((schema.metadata or {}).get(b"geo", "{}")).get("columns")
    if not geometries:
        raise OboaError(f"{path} is Parquet without geometry. Save it as GeoParquet, or as CSV.")
    fields = tuple(name for name in schema.names if name not in geometries)
    read, size = partial(_read_parquet, path), partial(_parquet_size, path)
    return VectorSource(str(path), (path,), str(path), fields, read, size=size)


def _parquet_size(path: Path) -> float:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    return sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))


def _read_parquet(path: Path) -> GeoDataFrame:
    import geopandas

    with _reading(path):
        frame = geopandas.read_parquet(path)
    return frame.reset_index(drop=frame.index.name is None)


def _open_ogr(path: Path, layer: str | None) -> VectorSource:
    address, parts = str(path), tuple[Path, ...]()
    if is_virtual_layer(path):
        address, parts = read_virtual_layers(path, _OGR | _TABLES)
    else:
        refuse_pointers(path)
    layers = _geopackage_layers(path) if path.suffix.lower() == ".gpkg" else _ogr_layers(path, address)
    if not layers:
        raise OboaError(
            f"{path} holds no layer of points, lines or polygons. Check that it is the right file."
        )
    if layer is None and len(layers) > 1 and path.suffix.lower() in (".kml", ".kmz"):
        fields = (FOLDER_FIELD, *(name for _, names in layers.values() for name in names))
        read_all, size = partial(_read_folders, path, layers), partial(_ogr_size, path, str(path), None)
        return VectorSource(str(path), (path,), str(path), (*dict.fromkeys(fields),), read_all, size=size)
    if layer is None and len(layers) > 1:
        raise OboaError(
            f"{path} holds the layers {listing(layers)}. Choose one with `layer:`, or in a command by "
            f"writing {path.name}:LAYER."
        )
    chosen = next(iter(layers)) if layer is None else find_column(layers, str(layer))
    if chosen is None:
        raise OboaError(f"{path} has no layer '{layer}'. {suggest(layer, layers)}")
    address, fields = layers[chosen]
    read = partial(_read_ogr, path, address, chosen)
    glance = partial(_geopackage_values, path, chosen) if path.suffix.lower() == ".gpkg" else None
    size = partial(_ogr_size, path, address, chosen)
    original, key = partial(_read_original, path, address, chosen), key_of(str(path), chosen)
    paths, bare = (path, *parts), partial(_read_bare, path, address, chosen)
    return VectorSource(
        str(path), paths, key, fields, read, glance=glance, size=size, original=original, bare=bare
    )


def _geopackage(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(sqlite_address(path, "ro"), uri=True))


@contextmanager
def _settled(address: str) -> Iterator[str]:
    """The address at which GDAL may read a file without changing it.

    It would move the edits in a leftover "-wal" file into the database, so it gets a copy that has them.
    """
    edits = f"{address}-wal"
    if not (os.path.isfile(edits) and Path(edits).stat().st_size):  # noqa: PTH113 - any text may come here
        yield address
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, Path(address).name)
        with _geopackage(Path(address)) as database, closing(sqlite3.connect(copy)) as target:
            database.backup(target)
        yield str(copy)


def _geopackage_values(path: Path, table: str, field: str) -> list[object]:
    with _reading(path), _geopackage(path) as database:
        return [
            value for (value,) in database.execute(f"SELECT DISTINCT {quoted(field)} FROM {quoted(table)}")
        ]


def _geopackage_layers(path: Path) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Like `_ogr_layers`, through SQLite. Importing pyogrio would double the time that `oboa check` takes."""
    with _geopackage(path) as database:
        tables = database.execute("SELECT table_name, column_name FROM gpkg_geometry_columns").fetchall()
        query = "SELECT name FROM pragma_table_info(?) WHERE NOT pk AND name != ? COLLATE NOCASE"
        return {
            table: (str(path), tuple(name for (name,) in database.execute(query, (table, geometry))))
            for table, geometry in tables
        }


def _ogr_layers(path: Path, whole: str) -> dict[str, tuple[str, tuple[str, ...]]]:
    """For each layer with geometry, the address at which GDAL opens it, and its fields."""
    pyogrio = _pyogrio()
    zipped = path.suffix.lower() == ".zip"
    addresses = [f"/vsizip/{path.as_posix()}/{name}" for name in _zipped_members(path)] if zipped else [whole]
    return {
        str(layer): (address, tuple(pyogrio.read_info(address, layer, _encoding(address, layer))["fields"]))
        for address in addresses
        for layer, geometry in pyogrio.list_layers(address)
        if geometry
    }


def _zipped_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    # macOS adds a hidden twin of every file to an archive.
    suffixes = {".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".tab", ".gdb"}
    return [
        str(each) for each in members if each.suffix.lower() in suffixes and not each.name.startswith(".")
    ]


def _read_ogr(path: Path, address: str, layer: str) -> GeoDataFrame:
    pyogrio = _pyogrio()
    with _reading(path), _settled(address) as address:
        encoding = _encoding(address, layer)
        return pyogrio.read_dataframe(address, layer, encoding, force_2d=True, on_invalid="fix")


def _read_bare(path: Path, address: str, layer: str) -> BareFeatures | None:
    import pyproj
    import shapely

    if not _is_small(path):
        return None
    with _reading(path), _settled(address) as address:
        encoding = _encoding(address, layer)
        about, _, shapes, values = _pyogrio().raw.read(
            address, layer, encoding, force_2d=True, datetime_as_string=True
        )
        fields = dict(zip(about["fields"].tolist(), values, strict=True))
        # pandas gives dates, flags and JSON types of its own.
        is_plain = set(about["dtypes"]) <= _BARE_TYPES and "OFSTJSON" not in about.get("ogr_subtypes", ())
        if shapes is None or "geometry" in fields or not is_plain:
            return None
        crs = pyproj.CRS.from_user_input(about["crs"]) if about["crs"] else None
        return BareFeatures(fields, shapely.from_wkb(shapes, on_invalid="fix"), crs)


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _SMALL_FILE and not is_virtual_layer(path)


def _pyogrio() -> Any:
    """pyogrio, without the pandas that it imports just to see whether it can."""
    with postponed("pandas", "geopandas"):
        import pyogrio

    return pyogrio


def _read_original(path: Path, address: str, layer: str, *, geometry: bool) -> GeoDataFrame:
    pyogrio = _pyogrio()
    with _reading(path), _settled(address) as address:
        encoding = _encoding(address, layer)
        info = pyogrio.read_info(address, layer, encoding)
        options = {"read_geometry": geometry, "fid_as_index": True, "on_invalid": "fix"}
        # Through Arrow, whole numbers with gaps stay whole and dates stay dates.
        types = {"types_mapper": _exact_type}
        frame = pyogrio.read_dataframe(
            address, layer, encoding, use_arrow=True, arrow_to_pandas_kwargs=types, **options
        )
    return frame.rename_axis(info["fid_column"] or None)


def _exact_type(kind: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


def _read_folders(path: Path, layers: Iterable[str]) -> GeoDataFrame:
    """All folders of a KML file as one layer. GDAL adds " (#2)" to the name of a second folder so called."""
    import pandas as pd

    folders = (
        _read_ogr(path, str(path), layer).assign(**{FOLDER_FIELD: re.sub(r" \(#\d+\)$", "", layer)})
        for layer in layers
    )
    return pd.concat([each.dropna(axis=1, how="all") for each in folders if len(each)], ignore_index=True)


def _encoding(address: str, layer: str) -> str | None:
    """UTF-8 for a shapefile that names no encoding, as `ogrinfo` reads it. pyogrio would take Latin-1."""
    pyogrio = _pyogrio()
    if not address.lower().endswith((".shp", ".shz")):
        return None
    return None if pyogrio.read_info(address, layer)["encoding"] == "UTF-8" else "UTF-8"


def _ogr_size(path: Path, address: str, layer: str | None) -> float:
    """Judge a layer by its first features, unless the whole file is too small to matter."""
    pyogrio = _pyogrio()
    if _is_small(path) or layer is None:
        return path.stat().st_size
    with _reading(path), _settled(address) as address:
        count = pyogrio.read_info(address, layer, force_feature_count=True)["features"]
        shapes = pyogrio.raw.read(address, layer, columns=[], max_features=_FEATURES_TO_JUDGE_BY)[2]
    return count * sum(len(each or b"") for each in shapes) / max(len(shapes), 1)


def _open_table(path: Path, crs: Any) -> VectorSource:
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
