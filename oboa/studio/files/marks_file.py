"""A GeoPackage of places with a class each: the studio's samples, or its corrections.

Rows are changed in place, in one transaction. So a GIS may have the file open, and the features, fields
and styles that it adds stay.
"""

from __future__ import annotations

import sqlite3
import struct
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from geopandas import GeoDataFrame

from oboa.errors import OboaError
from oboa.inputs.vector_formats.geopackages import quoted, sqlite_address
from oboa.runtime.files.publishing import writing_errors

FIELD = "class"
# The layer's description says whose file it is. The studio changes no other.
_OWN = "Made by oboa studio"
_SECONDS_FOR_A_LOCK = 3
# The bytes of a geometry's envelope, by the code for it in the header's flags.
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)

Row = dict[str, Any]


@dataclass(frozen=True)
class MarksFile:
    """`layer` is "samples" or "corrections"."""

    path: Path
    layer: str

    @classmethod
    def empty(cls, wanted: Path, layer: str, crs: Any, taken: Iterable[Path]) -> MarksFile:
        """An empty file under the wanted name, or with a number if that is another's."""
        names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
        used = {path.resolve() for path in taken}
        choices = (cls(path, layer) for path in names if path.resolve() not in used)
        file = next(each for each in choices if not each.path.exists() or each._is_left_over())
        if not file.path.exists():
            file._create(crs)
        return file

    @property
    def is_own(self) -> bool:
        if self.path.suffix != ".gpkg" or not self.path.is_file():
            return False
        try:
            with self._connected("ro") as database:
                query = "SELECT description FROM gpkg_contents WHERE table_name = ?"
                return [tuple(row) for row in database.execute(query, [self.layer])] == [(_OWN,)]
        except OboaError:
            return False

    def frame(self, crs: Any) -> GeoDataFrame:
        """The features that have a class and a geometry, in a CRS. The index holds their fids."""
        try:
            frame = pyogrio.read_dataframe(self.path, layer=self.layer, columns=[FIELD], fid_as_index=True)
        except RuntimeError as error:
            raise OboaError(f"Cannot read {self.path} ({error}). Check that it opens in a GIS.") from error
        frame = frame[frame[FIELD].notna() & ~shapely.is_missing(frame.geometry.to_numpy())]
        return frame.to_crs(crs) if crs and frame.crs else frame

    def change(self, removed: Sequence[int], added: GeoDataFrame) -> RowChange:
        """The change that removes the rows with these fids and adds features. It is not made yet."""
        own = pyogrio.read_info(self.path, layer=self.layer)["crs"]
        shapes = (added.to_crs(own) if own and added.crs else added).geometry.to_numpy()
        with self._connected("ro") as database:
            query = f"SELECT * FROM {self.layer} WHERE fid = ?"
            old = [dict(row) for fid in removed for row in database.execute(query, [int(fid)])]
            query = "SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
            header = struct.pack("<2sBBi", b"GP", 0, 1, database.execute(query, [self.layer]).fetchone()[0])
        blobs = shapely.to_wkb(shapes, output_dimension=2, flavor="iso")
        new = [{"geom": header + blob, FIELD: name} for blob, name in zip(blobs, added[FIELD], strict=True)]
        return RowChange(self, old, new)

    def swap(self, removed: Sequence[Row], added: Sequence[Row]) -> None:
        """Remove rows unless they have been edited since, and add others. New ones get their fids."""
        with self._connected("rw") as database, database:
            for row in removed:
                same = " AND ".join(f"{quoted(column)} IS ?" for column in row)
                database.execute(f"DELETE FROM {self.layer} WHERE {same}", [*row.values()])
            for row in added:
                columns, places = ", ".join(map(quoted, row)), ", ".join("?" * len(row))
                query = f"INSERT OR IGNORE INTO {self.layer} ({columns}) VALUES ({places})"
                row.setdefault("fid", database.execute(query, [*row.values()]).lastrowid)
            # Readers work out an extent that is missing.
            unknown = "min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL"
            database.execute(f"UPDATE gpkg_contents SET {unknown} WHERE table_name = ?", [self.layer])

    def _is_left_over(self) -> bool:
        return self.is_own and not pyogrio.read_info(self.path, layer=self.layer)["features"]

    def _create(self, crs: Any) -> None:
        frame = GeoDataFrame({FIELD: np.empty(0, object)}, geometry=[], crs=crs)
        with writing_errors(self.path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            self.path.touch(exist_ok=False)
            pyogrio.write_dataframe(
                frame,
                self.path,
                layer=self.layer,
                geometry_type="Unknown",
                dataset_options={"VERSION": "1.2"},
                layer_options={"DESCRIPTION": _OWN, "SPATIAL_INDEX": "NO"},
            )

    @contextmanager
    def _connected(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = sqlite_address(self.path, mode)
        try:
            with closing(sqlite3.connect(address, timeout=_SECONDS_FOR_A_LOCK, uri=True)) as database:
                database.row_factory = sqlite3.Row
                _add_index_functions(database)
                yield database
        except sqlite3.Error as error:
            raise OboaError(
                f"Cannot change {self.path}: {error}. If a GIS is editing it, save the edits there first."
            ) from error


@dataclass(frozen=True)
class RowChange:
    file: MarksFile
    removed: Sequence[Row]
    added: Sequence[Row]

    @property
    def inverse(self) -> RowChange:
        return RowChange(self.file, self.added, self.removed)

    def make(self) -> None:
        self.file.swap(self.removed, self.added)


def _add_index_functions(database: sqlite3.Connection) -> None:
    """If a GIS has given the layer a spatial index, its triggers call these."""

    def shape(blob: bytes) -> Any:
        return shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :])

    database.create_function("ST_IsEmpty", 1, lambda blob: blob is None or shape(blob).is_empty)
    for place, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
        database.create_function(name, 1, lambda blob, place=place: shape(blob).bounds[place])
