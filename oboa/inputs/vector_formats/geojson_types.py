"""Refuses GeoJSON with a misspelt "type". GDAL would leave that feature out, or leave it without a place."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from oboa.errors import OboaError

_GEOMETRIES = {"point", "linestring", "polygon", "geometrycollection"}
_GEOMETRIES |= {"multipoint", "multilinestring", "multipolygon"}
# A file is held whole for this. One that is larger was written by a program, which does not misspell.
_MOST_BYTES_CHECKED = 50_000_000


def refuse_misspelt_types(path: Path, members: Iterable[str] = ()) -> None:
    """Check a file, or these members of a zip."""
    is_json = path.suffix.lower() in (".geojson", ".json", ".geojsonl")
    if is_json and path.stat().st_size <= _MOST_BYTES_CHECKED:
        _check(path.read_bytes(), str(path), is_sequence=path.suffix.lower() == ".geojsonl")
    for name in (each for each in members if each.lower().endswith(".geojson")):
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(name).file_size <= _MOST_BYTES_CHECKED:
                _check(archive.read(name), f"{name} in {path}")


def _check(content: bytes, title: str, *, is_sequence: bool = False) -> None:
    parse, fault = partial(json.loads, object_hook=_without_data, strict=False), ""
    # GDAL is more lenient than JSON, and says itself what it cannot read.
    with suppress(ValueError, RecursionError):
        if is_sequence:
            # Each line may start with a record separator.
            lines = (line.strip(b" \t\x1e") for line in content.splitlines())
            fault = _first_fault(map(parse, filter(None, lines)), bare=True)
        elif isinstance(whole := parse(content), dict) and whole.get("type") == "FeatureCollection":
            fault = _first_fault(whole.get("features") or ())
    if fault:
        raise OboaError(f"{title}: {fault}")


def _without_data(member: dict[str, Any]) -> dict[str, Any]:
    return {key: member[key] for key in ("type", "features", "geometry", "geometries") if key in member}


def _first_fault(features: Iterable[Any], *, bare: bool = False) -> str:
    """With `bare`, a geometry may stand for a feature, as in a sequence."""
    for number, feature in enumerate(features, 1):
        if not isinstance(feature, dict):
            continue
        if feature.get("type") != "Feature" and not (bare and _is_geometry(feature)):
            return f'feature {number} has {_type_of(feature)}. Write "type": "Feature".'
        if wrong := next(_misspelt(feature.get("geometry")), None):
            return (
                f"the geometry of feature {number} has {_type_of(wrong)}. Write one of GeoJSON's, such as "
                '"Point" or "Polygon".'
            )
    return ""


def _misspelt(geometry: Any) -> Iterator[dict[str, Any]]:
    if geometry and isinstance(geometry, dict):
        if not _is_geometry(geometry):
            yield geometry
        parts = geometry.get("geometries")
        for part in parts if isinstance(parts, list) else ():
            yield from _misspelt(part)


def _is_geometry(member: dict[str, Any]) -> bool:
    return str(member.get("type")).lower() in _GEOMETRIES


def _type_of(member: dict[str, Any]) -> str:
    return f"the type {json.dumps(member['type'])[:40]}" if "type" in member else 'no "type"'
