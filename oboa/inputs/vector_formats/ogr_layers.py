"""The layers of the vector files that GDAL reads."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from oboa.errors import OboaError, listing, suggest
from oboa.inputs.label_fields import FOLDER_FIELD
from oboa.inputs.tables import find_column
from oboa.inputs.vector_formats.coordinate_tables import TABLE_SUFFIXES
from oboa.inputs.vector_formats.geojson_types import refuse_misspelt_types
from oboa.inputs.vector_formats.geopackages import geopackage_layers, geopackage_values, with_pending_edits
from oboa.inputs.vector_formats.vector_source import BareFeatures, VectorSource, reading_vectors
from oboa.inputs.vector_formats.virtual_layers import is_virtual_layer, read_virtual_layers, refuse_pointers
from oboa.runtime.keys import key_of
from oboa.runtime.postponing import postponed

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

OGR_SUFFIXES = {".gpkg", ".shp", ".shz", ".geojson", ".json", ".geojsonl", ".fgb", ".gml", ".kml", ".kmz"}
OGR_SUFFIXES |= {".gpx", ".gdb", ".tab", ".mif", ".sqlite", ".dxf"}

_BARE_TYPES = {"int16", "int32", "int64", "float32", "float64", "object"}
_SMALL_FILE = 2_000_000
_FEATURES_TO_JUDGE_BY = 2000


def open_ogr(path: Path, layer: str | None) -> VectorSource:
    address, parts = str(path), tuple[Path, ...]()
    if is_virtual_layer(path):
        address, parts = read_virtual_layers(path, OGR_SUFFIXES | TABLE_SUFFIXES)
        for part in parts:
            refuse_misspelt_types(part)
    else:
        refuse_pointers(path)
        refuse_misspelt_types(path, zipped_members(path) if path.suffix.lower() == ".zip" else ())
    layers = geopackage_layers(path) if path.suffix.lower() == ".gpkg" else _ogr_layers(path, address)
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
    glance = partial(geopackage_values, path, chosen) if path.suffix.lower() == ".gpkg" else None
    size = partial(_ogr_size, path, address, chosen)
    original, key = partial(_read_original, path, address, chosen), key_of(str(path), chosen)
    paths, bare = (path, *parts), partial(_read_bare, path, address, chosen)
    tags = partial(_read_tags, path, address, chosen)
    return VectorSource(
        str(path), paths, key, fields, read, glance=glance, size=size, original=original, bare=bare, tags=tags
    )


def zipped_members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist()]
    # macOS adds a hidden twin of every file to an archive.
    suffixes = {".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".tab", ".gdb"}
    return [
        str(each) for each in members if each.suffix.lower() in suffixes and not each.name.startswith(".")
    ]


def _ogr_layers(path: Path, whole: str) -> dict[str, tuple[str, tuple[str, ...]]]:
    """For each layer with geometry, the address at which GDAL opens it, and its fields."""
    pyogrio = _pyogrio()
    zipped = path.suffix.lower() == ".zip"
    addresses = [f"/vsizip/{path.as_posix()}/{name}" for name in zipped_members(path)] if zipped else [whole]
    return {
        str(layer): (address, tuple(pyogrio.read_info(address, layer, _encoding(address, layer))["fields"]))
        for address in addresses
        for layer, geometry in pyogrio.list_layers(address)
        if geometry
    }


def _read_ogr(path: Path, address: str, layer: str) -> GeoDataFrame:
    pyogrio = _pyogrio()
    with reading_vectors(path), with_pending_edits(address) as address:
        encoding = _encoding(address, layer)
        return pyogrio.read_dataframe(address, layer, encoding, force_2d=True, on_invalid="fix")


def _read_bare(path: Path, address: str, layer: str) -> BareFeatures | None:
    import pyproj
    import shapely

    if not _is_small(path):
        return None
    with reading_vectors(path), with_pending_edits(address) as address:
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


def _read_tags(path: Path, address: str, layer: str) -> dict[str, str]:
    # Only these formats have metadata, and opening some others means reading them whole.
    if not address.lower().endswith((".gpkg", ".fgb")):
        return {}
    with reading_vectors(path), with_pending_edits(address) as address:
        return _pyogrio().read_info(address, layer)["layer_metadata"] or {}


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _SMALL_FILE and not is_virtual_layer(path)


def _pyogrio() -> Any:
    """pyogrio, without the pandas that it imports just to see whether it can."""
    with postponed("pandas", "geopandas"):
        import pyogrio

    return pyogrio


def _read_original(path: Path, address: str, layer: str, *, geometry: bool) -> GeoDataFrame:
    pyogrio = _pyogrio()
    with reading_vectors(path), with_pending_edits(address) as address:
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
    with reading_vectors(path), with_pending_edits(address) as address:
        count = pyogrio.read_info(address, layer, force_feature_count=True)["features"]
        shapes = pyogrio.raw.read(address, layer, columns=[], max_features=_FEATURES_TO_JUDGE_BY)[2]
    return count * sum(len(each or b"") for each in shapes) / max(len(shapes), 1)
