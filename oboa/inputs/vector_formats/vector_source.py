"""What oboa knows of a layer of features before it reads them."""

from __future__ import annotations

import sqlite3
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oboa.errors import OboaError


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
    `tags` gives the layer's metadata.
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
    tags: Callable[[], Mapping[str, str]] = dict


@contextmanager
def reading_vectors(path: Path) -> Iterator[None]:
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
