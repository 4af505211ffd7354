"""Keys that name a result by what it was made from, and the memo that looks results up by them."""

import hashlib
import sys
import uuid
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from oboa.runtime.files.windows import change_time

Value = TypeVar("Value")

# Starts every key that no other run can make again. Such a key is never worth a file.
UNIQUE = "unique-key-"


def key_of(*parts: object) -> str:
    """A digest of plain values, arrays, things that have a `key`, and tuples or lists of these."""
    digest, unique = hashlib.sha256(), False
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            # An array of objects holds their addresses, which say nothing about them.
            digest.update(repr(part.tolist()).encode() if part.dtype == object else part.ravel().data)
        else:
            text = repr(_named(part))
            unique |= UNIQUE in text
            digest.update(text.encode())
        digest.update(b"\0")
    return UNIQUE * unique + digest.hexdigest()[:32]


def unique_key() -> str:
    """The key of something whose origin is unknown, which must never be taken for anything else."""
    return UNIQUE + uuid.uuid4().hex


class Memo(dict[Hashable, Any]):
    """Results that are computed once, and then held in memory for as long as their owner keeps them."""

    def cached(self, key: object, compute: Callable[[], Value]) -> Value:
        """`key` is a value or a tuple of all that the result depends on, as `key_of` takes them."""
        name = _named(key)
        if name not in self:
            self[name] = compute()
        return self[name]


def stamp_of(path: Path) -> tuple[int, ...]:
    """Changes whenever a file does. A copy can bring its size and date along, but not its change time."""
    status = path.stat()
    changed = change_time(path) if sys.platform == "win32" else status.st_ctime_ns
    return status.st_size, status.st_mtime_ns, changed


def _named(part: Any) -> Any:
    """The part, with keys in place of arrays and keyed things, whose `repr` would leave something out."""
    if type(part) in (tuple, list):
        return type(part)(map(_named, part))
    if isinstance(part, np.ndarray):
        return key_of(part)
    key = getattr(part, "key", None)
    if key == "":
        raise ValueError(f"A {type(part).__name__} has an empty key.")
    return key if isinstance(key, str) else part
