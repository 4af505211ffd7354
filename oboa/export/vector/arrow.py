"""Records as Arrow batches, and as GeoParquet."""

import json
from pathlib import Path

import pyarrow as pa

from oboa.export.vector.records import ARROW_TYPES, Records, ShapeBatch, arrow_array

GEOMETRY = "geometry"


def write_geoparquet(path: Path, records: Records) -> None:
    """Write GeoParquet 1.1, with one row group for each batch."""
    import pyarrow.parquet as pq

    column = {
        "encoding": "WKB",
        "geometry_types": [records.geometry_type],
        "orientation": "counterclockwise",
        "crs": records.crs.to_dict(projjson=True) if records.crs else None,
    }
    geo = {"version": "1.1.0", "primary_column": GEOMETRY, "columns": {GEOMETRY: column}}
    schema = schema_of(records).with_metadata({**records.metadata, "geo": json.dumps(geo)})
    texts = [name for name, values in records.columns.items() if values.dtype == object]
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file, schema, use_dictionary=texts, write_statistics=list(records.columns)
        ) as writer,
    ):
        for batch in records.batches:
            writer.write_batch(record_batch(batch, records, schema))


def schema_of(records: Records) -> pa.Schema:
    fields = [(name, ARROW_TYPES[values.dtype.kind]) for name, values in records.columns.items()]
    return pa.schema([*fields, (GEOMETRY, pa.binary())])


def record_batch(batch: ShapeBatch, records: Records, schema: pa.Schema) -> pa.RecordBatch:
    arrays = [arrow_array(values[batch.rows]) for values in records.columns.values()]
    return pa.RecordBatch.from_arrays([*arrays, batch.to_wkb()], schema=schema)
