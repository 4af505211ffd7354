"""Values that can be written as JSON and plain arrays, and read back without running any code."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

# The `metadata` of a dataclass field that is left out, and so has its default when read back.
NOT_STORED = {"stored": False}


class Storable:
    """The base of dataclasses whose fields are arrays, numbers, text, tuples, dicts and other storables.

    `kind` names the class in files, so it never changes. Files may be damaged, so a class checks its
    arrays with `require` and `require_array`: in `__post_init__` if they reach a kernel, or else in `check`.
    """

    kind: ClassVar[str]

    def check(self) -> None:
        """Raise a ValueError or a LookupError if its parts do not fit. It is called once it is read back."""


class NotStorable(TypeError):
    """A value holds something, such as a user's estimator, that only a pickle could store."""


def pack(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe a value as JSON. Its arrays are appended to `arrays`, and the description has their places."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple | list):
        return [pack(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"entries": [pack(entry, arrays) for entry in value.items()]}
    if isinstance(value, Storable) and dataclasses.is_dataclass(value) and hasattr(value, "kind"):
        names = [field.name for field in dataclasses.fields(value) if field.metadata != NOT_STORED]
        return {"kind": value.kind, "fields": {name: pack(getattr(value, name), arrays) for name in names}}
    raise NotStorable(f"{type(value).__name__} cannot be stored as plain arrays")


def unpack(description: Any, arrays: Sequence[np.ndarray]) -> Any:
    """The value that `pack` described. Lists come back as tuples."""
    if isinstance(description, list):
        return tuple(unpack(item, arrays) for item in description)
    if not isinstance(description, dict):
        return description
    if "number" in description:
        return float(description["number"])
    if "array" in description:
        return arrays[description["array"]]
    if "entries" in description:
        return dict(unpack(description["entries"], arrays))
    kinds = {each.kind: each for each in _descendants(Storable) if "kind" in vars(each)}
    fields = {name: unpack(field, arrays) for name, field in description["fields"].items()}
    value = kinds[description["kind"]](**fields)
    value.check()
    return value


def require(holds: object, what: str) -> None:
    """Refuse stored values that contradict each other."""
    if not holds:
        raise ValueError(f"{what} do not fit together")


def require_array(array: object, dtype: DTypeLike, *shape: int | None) -> None:
    """Refuse anything but an array of that type and shape. A size of None may be any."""
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"an array should be of {np.dtype(dtype)}, with the shape {shape}")


def _descendants(base: type[Storable]) -> Iterator[type[Storable]]:
    for each in base.__subclasses__():
        yield each
        yield from _descendants(each)
