"""A level as polygons, a raster or a table, whichever the name's extension asks for."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from oboa.export.formats import RASTER_SUFFIXES
from oboa.export.mapped_ground import has_gaps, mapped_ground
from oboa.export.selection import Finish, Selection
from oboa.export.spreadsheets import write_csv
from oboa.expressions.classes import ClassTree
from oboa.expressions.terms import Term
from oboa.objects.partition import Partition
from oboa.objects.reshape.connected import connected_pieces


def write_level(
    path: Path, selection: Selection, features: Mapping[str, Term], finish: Finish, areas: Path | None = None
) -> None:
    """`features` are further columns or, in a raster, the bands that take the place of the classes.

    `areas` is where to write a table of the polygons' areas by class.
    """
    objects, scene, tree = selection.objects, selection.objects.scene, selection.objects.network.classes
    suffix = path.suffix.lower()
    if suffix in RASTER_SUFFIXES:
        _write_raster(path, selection, features, tree)
    elif suffix == ".csv":
        columns = selection.columns(features)
        write_csv(path, list(columns), _table_rows(list(columns.values()), np.flatnonzero(selection.chosen)))
    elif finish.reshapes or areas or scene.grid.boundary is not None or _has_parts(objects.partition):
        _write_finished(path, selection, features, finish, areas)
    else:
        from oboa.export.vector.vector_export import write_polygons

        write_polygons(
            path,
            objects.partition.labels,
            len(objects),
            scene.grid,
            scene.workspace,
            selection.columns(features),
            keep=selection.chosen,
            simplify=finish.simplify,
            tree=tree,
            metadata=_ground_tags(selection, int(selection.chosen.sum())),
        )


def _ground_tags(selection: Selection, size: int) -> dict[str, str]:
    """A record of the mapped ground. A whole level shows that itself, so it is worth no tracing there."""
    if selection.chosen.all() and has_gaps(selection.objects):
        return {}
    ground = mapped_ground(selection.objects, selection.chosen)
    return ground.tags(size) if ground else {}


def _has_parts(partition: Partition) -> bool:
    return connected_pieces(partition)[0] is not partition


def _table_rows(columns: list[np.ndarray], rows: np.ndarray) -> Iterator[tuple[object, ...]]:
    """A few rows at a time, since Python's own numbers take four times the memory of an array's."""
    for part in np.split(rows, range(1000, len(rows), 1000)):
        yield from zip(*(values[part].tolist() for values in columns), strict=True)


def _write_finished(
    path: Path, selection: Selection, features: Mapping[str, Term], finish: Finish, table: Path | None
) -> None:
    from oboa.export.vector.finishing import finished
    from oboa.export.vector.polygon_areas import write_area_table
    from oboa.export.vector.vector_export import write_shapes
    from oboa.objects.outlines.polygons import DrawnShapes
    from oboa.objects.outlines.reprojection import longest_edge

    delivery, grid = finished(selection, finish), selection.objects.scene.grid
    objects, rows = delivery.selection.objects, delivery.rows
    areas = np.zeros(len(objects))
    areas[rows] = delivery.areas
    columns = delivery.selection.columns(features)
    columns.setdefault("polygon_area", areas)
    longest = np.inf if finish.crs else longest_edge(grid)
    shapes, classes = DrawnShapes(rows, delivery.shapes), objects.network.classes
    tags = _ground_tags(selection, len(rows))
    write_shapes(path, shapes, finish.crs or grid.crs, columns, tree=classes, longest=longest, metadata=tags)
    if table:
        codes = objects.level.state["class"][rows]
        write_area_table(table, classes.names, codes, delivery.areas, delivery.polygon_counts)


def _write_raster(path: Path, selection: Selection, features: Mapping[str, Term], tree: ClassTree) -> None:
    from oboa.export.raster_export import write_classes, write_layers

    objects, scene = selection.objects, selection.objects.scene
    if features:
        purpose = f"Writing {len(features):,} features of {len(objects):,} objects"
        scene.workspace.require(16 * len(features) * len(objects), purpose, "write fewer to each file")
        layers = [
            replace(objects.partition.as_layer(np.where(selection.chosen, objects[term], np.nan)), name=name)
            for name, term in features.items()
        ]
        write_layers(path, layers, scene.grid, scene.workspace)
    else:
        level = selection.level
        partition, codes = level.partition, level.state["class"]
        tags = _ground_tags(selection, math.prod(scene.grid.shape))
        write_classes(
            path, partition.labels, codes, tree, scene.grid, scene.workspace, key=partition.key, tags=tags
        )
