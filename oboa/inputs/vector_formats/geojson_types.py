"""Refuses GeoJSON with a misspelt "type". GDAL would leave that feature out, or leave it without a place."""

import json
from pathlib import Path
from typing import Any

from oboa.errors import OboaError

# The file is held whole for this. One that is larger was written by a program, which does not misspell.
_MOST_BYTES_CHECKED = 20_000_000
_GEOMETRIES = {"point", "linestring", "polygon", "geometrycollection"}
_GEOMETRIES |= {"multipoint", "multilinestring", "multipolygon"}


def refuse_misspelt_types(path: Path) -> None:
    if path.suffix.lower() not in (".geojson", ".json") or path.stat().st_size > _MOST_BYTES_CHECKED:
        return
    try:
        whole = json.loads(path.read_bytes(), object_hook=_without_data)
    except (ValueError, RecursionError):
        # GDAL is more lenient than JSON, and says itself what it cannot read.
        return
    if not isinstance(whole, dict) or whole.get("type") != "FeatureCollection":
        return
    for number, feature in enumerate(whole.get("features") or (), 1):
        if not isinstance(feature, dict):
            continue
        if feature.get("type") != "Feature":
            raise OboaError(f'{path}: feature {number} has {_type_of(feature)}. Write "type": "Feature".')
        geometry = feature.get("geometry")
        if geometry and isinstance(geometry, dict) and str(geometry.get("type")).lower() not in _GEOMETRIES:
            raise OboaError(
                f"{path}: the geometry of feature {number} has {_type_of(geometry)}. Write one of GeoJSON's, "
                'such as "Point" or "Polygon".'
            )


def _without_data(member: dict[str, Any]) -> dict[str, Any]:
    return {key: member[key] for key in ("type", "features", "geometry") if key in member}


def _type_of(member: dict[str, Any]) -> str:
    return f"the type {json.dumps(member['type'])[:40]}" if "type" in member else 'no "type"'
