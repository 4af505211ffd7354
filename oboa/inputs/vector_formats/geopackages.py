"""What SQLite can tell of a GeoPackage, without GDAL and without changing the file."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from oboa.inputs.vector_formats.vector_source import reading_vectors


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sqlite_address(path: Path, mode: str) -> str:
    """A file as a URI. SQLite wants the server of a Windows share in the path, not as the host."""
    return re.sub("^file://(?!/)", "file:////", path.resolve().as_uri()) + f"?mode={mode}"


def geopackage_layers(path: Path) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each layer's address and fields. Importing pyogrio would double the time that `oboa check` takes."""
    with _geopackage(path) as database:
        tables = database.execute("SELECT table_name, column_name FROM gpkg_geometry_columns").fetchall()
        query = "SELECT name FROM pragma_table_info(?) WHERE NOT pk AND name != ? COLLATE NOCASE"
        return {
            table: (str(path), tuple(name for (name,) in database.execute(query, (table, geometry))))
            for table, geometry in tables
        }


def geopackage_values(path: Path, table: str, field: str) -> list[object]:
    with reading_vectors(path), _geopackage(path) as database:
        return [
            value for (value,) in database.execute(f"SELECT DISTINCT {quoted(field)} FROM {quoted(table)}")
        ]


@contextmanager
def with_pending_edits(address: str) -> Iterator[str]:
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


def _geopackage(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(sqlite_address(path, "ro"), uri=True))
