"""What a vector writer is given: geometries in batches, and columns under names its format can hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import shapely

from oboa.errors import OboaError
from oboa.expressions.classes import ClassTree
from oboa.runtime.progress import log

if TYPE_CHECKING:
    from rasterio.crs import CRS

ARROW_TYPES = {"b": pa.bool_(), "i": pa.int64(), "f": pa.float64(), "O": pa.string()}


class ShapeBatch(Protocol):
    """Some geometries, and their rows in the columns."""

    @property
    def rows(self) -> np.ndarray: ...
    def to_shapely(self) -> np.ndarray: ...
    def to_wkb(self) -> pa.Array: ...


class Shapes(NamedTuple):
    """A batch of shapely geometries."""

    rows: np.ndarray
    geometries: np.ndarray

    def to_shapely(self) -> np.ndarray:
        return self.geometries

    def to_wkb(self) -> pa.Array:
        return _strings(shapely.to_wkb(self.geometries).tolist(), pa.binary(), None)


@dataclass(frozen=True)
class Records:
    """One vector layer. Columns are bool, int64, float64, or objects that are str or None.

    A writer that reprojects gives more vertices to edges that are longer than `longest_edge`.
    """

    geometry_type: Literal["Point", "Polygon", "MultiPolygon"]
    batches: Iterable[ShapeBatch]
    columns: Mapping[str, np.ndarray]
    crs: CRS | None
    metadata: Mapping[str, str]
    tree: ClassTree | None = None
    longest_edge: float = np.inf


def plain_column(values: np.ndarray) -> np.ndarray:
    """The values in one of the four types that writers know."""
    values = np.asarray(values)
    dtype = {"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(values.dtype.kind, object)
    return values.astype(dtype, copy=False)


def arrow_array(values: np.ndarray) -> pa.Array:
    """A `plain_column` for Arrow, with NaN and None as null.

    `pa.array` gives the same, but first imports pandas, which takes longer than writing most files.
    """
    kind = ARROW_TYPES[values.dtype.kind]
    if values.dtype == object:
        texts = values.tolist()
        # Only NaN differs from itself.
        encoded = {text: text.encode() for text in set(texts) if text is not None and text == text}
        present = _bits(np.fromiter(map(encoded.__contains__, texts), bool, len(texts)))
        return _strings([encoded.get(text, b"") for text in texts], kind, present)
    numbers = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind, len(values), [_bits(~np.isnan(values)), numbers])


def _strings(strings: list[bytes], kind: pa.DataType, present: pa.Buffer | None) -> pa.Array:
    starts = np.cumsum([0, *map(len, strings)])
    if starts[-1] > np.iinfo(np.int32).max:
        raise OboaError("A column's values pass 2 GB within a few rows. Export shorter ones.")
    buffers = [present, pa.py_buffer(starts.astype(np.int32)), pa.py_buffer(b"".join(strings))]
    return pa.Array.from_buffers(kind, len(strings), buffers)


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def field_names(
    file: str, names: Iterable[str], reserved: Iterable[str], most_bytes: int | None
) -> dict[str, str]:
    """For each name, one that is short enough and differs from all others in more than letter case."""
    taken = {name.casefold() for name in reserved}
    fields = dict.fromkeys(names, "")
    # Names that are fine as they stand go first, so that a shortened one never displaces them.
    for name in fields:
        if name == _cut(name, "", most_bytes) and name.casefold() not in taken:
            fields[name] = name
            taken.add(name.casefold())
    for name in [name for name, field in fields.items() if not field]:
        choices = (_cut(name, f"_{number}" if number else "", most_bytes) for number in count())
        fields[name] = next(choice for choice in choices if choice and choice.casefold() not in taken)
        taken.add(fields[name].casefold())
    if renamed := [f"{name} is {field}" for name, field in fields.items() if name != field]:
        log.warning(f"{file} cannot hold some column names, so {', '.join(renamed)}.")
    return fields


def _cut(name: str, ending: str, most_bytes: int | None) -> str:
    if most_bytes is None:
        return name + ending
    return name.encode()[: most_bytes - len(ending)].decode(errors="ignore").rstrip() + ending
