"""A vector input's own features, written again with the class and the features that a level gives them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyogrio
import shapely
from geopandas import GeoDataFrame

from oboa.errors import OboaError
from oboa.export.formats import VECTOR_FORMATS
from oboa.export.selection import Selection
from oboa.export.spreadsheets import write_csv
from oboa.export.vector.ogr import add_style, gdal_writing, layer_name
from oboa.export.vector.records import field_names
from oboa.expressions.classes import ClassTree
from oboa.expressions.terms import Term
from oboa.inputs.burning import pixels_under
from oboa.inputs.vectors import VectorInput
from oboa.objects.groups import best_in_group, heaviest_choice, weighted_mean
from oboa.objects.level import Level
from oboa.objects.objects import Objects
from oboa.objects.parcels import feature_numbers
from oboa.objects.reshape.connected import constant_areas
from oboa.runtime.progress import log


def write_onto(
    path: Path, selection: Selection, vector: VectorInput, features: Mapping[str, Term], crs: Any = None
) -> None:
    """Write all features or, if only some objects are chosen, those that lie mostly on such objects."""
    objects, rows, leaders = _objects_of_features(selection.objects, vector)
    table = objects.columns(features)
    added = {name: table[name] for name in ("class", "membership", *features)}
    frame = vector.original()
    frame = frame.reset_index(drop=not frame.index.name or frame.index.name in frame)
    taken = {name.casefold() for name in frame.columns}
    names = {name: _free_name(name, taken) for name in added}
    if renamed := [f"{name} is {new}" for name, new in names.items() if name != new]:
        log.info(f"'{vector.name}' has fields of the same names, so in {path.name} {', '.join(renamed)}.")
    # The row -1 stands for no object, and gets an empty value.
    frame = frame.join(pd.DataFrame(added).reindex(rows).reset_index(drop=True).rename(columns=names))
    if not selection.chosen.all():
        frame = frame[np.append(selection.chosen, False)[leaders]]
    if frame.crs is None and objects.scene.grid.crs:
        frame = frame.set_crs(objects.scene.grid.crs)
    _write_frame(path, frame.to_crs(crs) if crs else frame, objects.network.classes, names["class"])


def classified_polygons(selection: Selection, vector: VectorInput) -> tuple[np.ndarray, np.ndarray]:
    """The polygons to which `write_onto` gives a class, cut to the scene's ground, and their class codes."""
    objects, rows, leaders = _objects_of_features(selection.objects, vector)
    grid = objects.scene.grid
    features = vector.frame(grid).geometry
    if (shapely.get_dimensions(features.to_numpy()) < 2).all():
        raise OboaError(f"'{vector.name}' holds no polygons to print. Write its features to a .gpkg instead.")
    features = features[np.append(selection.chosen, False)[leaders[features.index]]]
    parts, owners = shapely.get_parts(features.intersection(grid.footprint).to_numpy(), return_index=True)
    has_area = shapely.area(parts) > 0
    return parts[has_area], objects.class_codes[rows[features.index]][owners[has_area]]


def _objects_of_features(objects: Objects, vector: VectorInput) -> tuple[Objects, np.ndarray, np.ndarray]:
    """Objects that are the features, as far as the level covers them.

    Also returns two rows for each feature, or -1: that of its object, and that of the level's object which
    speaks for it. A feature without a pixel of its own shares the object at the pixel under it.
    """
    scene, partition = objects.scene, objects.partition
    numbers, _ = feature_numbers(vector, scene.grid, scene.workspace)
    pieces = constant_areas([numbers, partition.as_layer()], scene.workspace)
    owners = pieces.rows_in(partition)
    sites, groups = np.unique(numbers.at(pieces.extent.top, pieces.extent.first_col) - 1, return_inverse=True)
    pixels, classes = pieces.extent.pixels, objects.class_codes[owners]
    winners = heaviest_choice(groups, classes, pixels)[1]
    agreeing = pixels * (classes == winners[groups])
    leaders = owners[best_in_group(groups, agreeing.astype(float), len(sites))]
    if (owners == leaders[groups]).all() and (
        np.bincount(groups, pixels) == partition.extent.pixels[leaders]
    ).all():
        # The features were imported as this level, whose objects also know their parents and children.
        shown, own_rows = objects, leaders
    else:
        state = objects.level.state[leaders]
        state["membership"] = weighted_mean(
            groups, objects.level.state["membership"][owners], agreeing, len(sites)
        )
        # These objects nest with no other level, so they get a network of their own.
        network = objects.network.with_levels(
            [Level(objects.name, pieces.grouped(groups, touching=False), state)]
        )
        shown, own_rows = Objects(scene, network, objects.name), np.arange(len(sites))
    rows, speakers = np.full((2, vector.count), -1)
    rows[sites.astype(np.int64)], speakers[sites.astype(np.int64)] = own_rows, leaders
    shapes = vector.frame(scene.grid).geometry
    shapes = shapes[rows[shapes.index] < 0]
    lacking, *places = pixels_under(shapes.to_numpy(), shapes.index.to_numpy(), scene.grid)
    rows[lacking], speakers[lacking] = shown.partition.rows_at(*places), partition.rows_at(*places)
    return shown, rows, speakers


def _free_name(name: str, taken: set[str]) -> str:
    while name.casefold() in taken:
        name = f"oboa_{name}"
    taken.add(name.casefold())
    return name


def _write_frame(path: Path, frame: GeoDataFrame, classes: ClassTree, class_column: str) -> None:
    """Write through GeoPandas, which keeps the fields' types and any kind of geometry."""
    table = pd.DataFrame(frame.drop(columns=frame.active_geometry_name))
    if path.suffix.lower() == ".csv":
        write_csv(path, list(table), table.astype(object).where(table.notna(), None).itertuples(index=False))
        return
    kind = VECTOR_FORMATS[path.suffix.lower()]
    if kind.driver == "Parquet":
        frame.to_parquet(path, index=False)
        return
    fields = field_names(path.name, table, (), kind.name_bytes)
    options: dict[str, Any] = {"layer": layer_name(path), "driver": kind.driver}
    if kind.driver == "GPKG":
        # A field called fid becomes the features' id, which only distinct whole numbers can be.
        own = next((table[name] for name in table if name.lower() == "fid"), None)
        usable = own is None or (own.dtype.kind in "iu" and own.is_unique and own.notna().all())
        options |= {"VERSION": "1.2", "FID": "fid" if usable else "oboa_fid"}
    elif kind.driver == "GeoJSON" and frame.crs:
        options |= {"RFC7946": "YES", "COORDINATE_PRECISION": 9}
    elif kind.driver == "FlatGeobuf":
        # The index would reorder the features, and refuses those without a geometry.
        options |= {"SPATIAL_INDEX": "NO"}
    with gdal_writing(path, kind.driver) as written:
        written.unlink(missing_ok=True)
        pyogrio.write_dataframe(
            frame.rename(columns=fields), written, use_arrow=True, promote_to_multi=False, **options
        )
        if kind.driver == "GPKG":
            add_style(written, classes, class_column)
