"""Refuses GeoJSON with a misspelt "type". GDAL would leave that feature out, or leave it without a place."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from oboa.errors import OboaError

_GEOMETRIES = {"point", "linestring", "polygon", "geometrycollection"}
_GEOMETRIES |= {"multipoint", "multilinestring", "multipolygon"}
CHUNK = 2**20
# A sequence of features may have a record separator before each.
_SEPARATORS = " \t\r\n,:\x1e"


def refuse_misspelt_types(path: Path, members: Iterable[str] = ()) -> None:
    """Check a file, or these members of a zip. Only one feature is held at a time."""
    if path.suffix.lower() in (".geojson", ".json", ".geojsonl"):
        with path.open("rb") as stream:
            _check(stream, str(path))
    for name in members:
        if name.lower().endswith(".geojson"):
            with zipfile.ZipFile(path) as archive, archive.open(name) as member:
                _check(member, f"{name} in {path}")


class _Values:
    """Reads JSON a value at a time."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
        self._text, self._place = "", 0
        # Numbers are of no account here, and converting them would take most of the time.
        self._decoder = json.JSONDecoder(parse_float=len, strict=False)

    def skip(self, mark: str) -> bool:
        """Pass this mark if it comes next, where "" stands for the end."""
        while self._place < len(self._text) or self._read_on():
            if (found := self._text[self._place]) not in _SEPARATORS:
                self._place += found == mark
                return found == mark
            self._place += 1
        return not mark

    def until(self, mark: str) -> Iterator[Any]:
        while not self.skip(mark):
            yield self.value()

    def value(self) -> Any:
        self.skip("")
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._place)
            except ValueError:
                if not self._read_on():
                    raise
            else:
                # A number near the end of the text may go on in the next chunk.
                if end + 2 < len(self._text) or not self._read_on():
                    self._place = end
                    return value

    def _read_on(self) -> bool:
        if more := self._stream.read(max(CHUNK, len(self._text) - self._place)):
            self._text, self._place = self._text[self._place :] + more, 0
        return bool(more)


def _check(stream: IO[bytes], title: str) -> None:
    values, fault = _Values(stream), ""
    # GDAL is more lenient than JSON, and says itself what it cannot read.
    with suppress(ValueError, RecursionError):
        is_sequence = title.lower().endswith(".geojsonl")
        fault = _first_fault(values.until(""), bare=True) if is_sequence else _fault_of_collection(values)
    if fault:
        raise OboaError(f"{title}: {fault}")


def _fault_of_collection(values: _Values) -> str:
    """Other kinds of JSON have features too, and the type that tells them apart may come last."""
    fault, kind = "", None
    for key in values.until("}") if values.skip("{") else ():
        if key == "features" and values.skip("["):
            fault = _first_fault(values.until("]"))
        elif key == "type":
            kind = values.value()
        else:
            values.value()
    return fault if kind == "FeatureCollection" else ""


def _first_fault(features: Iterable[Any], *, bare: bool = False) -> str:
    """This reads to the last feature. With `bare`, a geometry may stand for one, as in a sequence."""
    first = ""
    for number, feature in enumerate(features, 1):
        if first or not isinstance(feature, dict):
            continue
        if feature.get("type") != "Feature" and not (bare and _is_geometry(feature)):
            first = f'feature {number} has {_type_of(feature)}. Write "type": "Feature".'
        elif wrong := next(_misspelt(feature.get("geometry")), None):
            first = (
                f"the geometry of feature {number} has {_type_of(wrong)}. Write one of GeoJSON's, such as "
                '"Point" or "Polygon".'
            )
    return first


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
