"""GeoParquet files as vector sources."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oboa.errors import OboaError
from oboa.inputs.vector_formats.vector_source import VectorSource, reading_vectors

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def open_parquet(path: Path) -> VectorSource:
    import pyarrow.parquet

    schema = pyarrow.parquet.read_schema(path)
    geometries = json.loads((schema.metadata or {}).get(b"geo", "{}")).get("columns")
    if not geometries:
        raise OboaError(f"{path} is Parquet without geometry. Save it as GeoParquet, or as CSV.")
    fields = tuple(name for name in schema.names if name not in geometries)
    read, size = partial(_read_parquet, path), partial(_parquet_size, path)
    tags = {key.decode("latin-1"): text.decode(errors="replace") for key, text in schema.metadata.items()}
    return VectorSource(str(path), (path,), str(path), fields, read, size=size, tags=tags.copy)


def _parquet_size(path: Path) -> float:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    return sum(metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups))


def _read_parquet(path: Path) -> GeoDataFrame:
    import geopandas

    with reading_vectors(path):
        frame = geopandas.read_parquet(path)
    return frame.reset_index(drop=frame.index.name is None)
