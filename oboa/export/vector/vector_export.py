"""Polygons and points as vector files, in the format that the name's extension asks for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import shapely

from oboa.errors import OboaError, listing
from oboa.export.formats import VECTOR_FORMATS, VECTOR_SUFFIXES, VectorFormat
from oboa.export.vector.records import Records, Shapes, field_names, plain_column
from oboa.expressions.classes import ClassTree
from oboa.objects.outlines.reprojection import longest_edge
from oboa.runtime.blocks import Raster
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

if TYPE_CHECKING:
    from rasterio.crs import CRS

    from oboa.objects.outlines.polygons import DrawnShapes


def write_polygons(
    path: str | Path,
    labels: Raster,
    count: int,
    grid: Grid,
    workspace: Workspace,
    columns: Mapping[str, np.ndarray],
    *,
    keep: np.ndarray | None = None,
    simplify: float = 0.0,
    tree: ClassTree | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write one polygon for each object, with its row of `columns`.

    Parameters
    ----------
    columns : numbers, bools or text, one value per object. NaN is written as null.
    keep : which objects to write; by default all.
    simplify : a tolerance in metres. Neighbours still fit, without gaps or overlaps.
    tree : colours a GeoPackage in QGIS by its `class` column.
    """
    from oboa.objects.outlines.polygons import outline_batches

    vertex_bytes = _format_of(Path(path)).vertex_bytes
    batches = outline_batches(
        labels, count, grid, workspace, keep=keep, simplify=simplify, vertex_bytes=vertex_bytes
    )
    # Tracing and its refusals happen here, before the file is opened and outside any library's callback.
    first = iter(list(islice(batches, 1)))
    _write(
        Path(path),
        Records(
            "Polygon", chain(first, batches), columns, grid.crs, metadata or {}, tree, longest_edge(grid)
        ),
    )


def write_shapes(
    path: Path,
    shapes: Shapes | DrawnShapes,
    crs: CRS | None,
    columns: Mapping[str, np.ndarray],
    *,
    tree: ClassTree | None = None,
    longest: float = np.inf,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write shapely polygons. If any is a multipolygon all become one, since a layer has a single type.

    `longest` is the `longest_edge` of `Records`.
    """
    from oboa.objects.outlines.polygons import BATCH_VERTICES
    from oboa.objects.outlines.tracing import split_rows

    rows, geometries = shapes.rows, shapes.geometries.copy()
    single = shapely.get_type_id(geometries) == shapely.GeometryType.POLYGON
    if not single.all() and single.any():
        geometries[single] = shapely.multipolygons(geometries[single, np.newaxis])
    parts = split_rows(shapely.get_num_coordinates(geometries) + 1, BATCH_VERTICES)
    batches = [type(shapes)(rows[part], geometries[part]) for part in parts]
    kind: Literal["Polygon", "MultiPolygon"] = "Polygon" if single.all() else "MultiPolygon"
    _write(path, Records(kind, batches, columns, crs, metadata or {}, tree, longest))


def write_points(
    path: str | Path,
    x: np.ndarray,
    y: np.ndarray,
    crs: CRS | None,
    columns: Mapping[str, np.ndarray],
    *,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write points with their columns. Only GeoPackage, GeoParquet and FlatGeobuf keep `metadata`."""
    batches = [Shapes(np.arange(len(x)), shapely.points(x, y))] if len(x) else []
    _write(Path(path), Records("Point", batches, columns, crs, metadata or {}))


def _format_of(path: Path) -> VectorFormat:
    if path.suffix.lower() not in VECTOR_FORMATS:
        raise OboaError(
            f"'{path.name}' names no vector format. End it with one of: {listing(VECTOR_SUFFIXES)}."
        )
    return VECTOR_FORMATS[path.suffix.lower()]


def _write(path: Path, records: Records) -> None:
    kind = _format_of(path)
    if kind.most_columns and len(records.columns) > kind.most_columns:
        raise OboaError(
            f"{path.name} would have {len(records.columns):,} columns, but its format holds "
            f"{kind.most_columns:,}. Export fewer features, or to .parquet."
        )
    fields = field_names(path.name, records.columns, kind.reserved_names, kind.name_bytes)
    columns = {fields[name]: plain_column(values) for name, values in records.columns.items()}
    records = replace(records, columns=columns)

    if kind.driver == "Parquet":
        from oboa.export.vector.arrow import write_geoparquet

        write_geoparquet(path, records)
    elif kind.driver == "GeoJSON":
        from oboa.export.vector.geojson import write_geojson

        write_geojson(path, records)
    else:
        from oboa.export.vector.ogr import write_with_ogr

        write_with_ogr(path, records, kind.driver)
