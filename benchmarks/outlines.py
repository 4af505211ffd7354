"""Outlines and files.

Virginia at 16 Mpx, from labels in memory to valid shapely polygons, and to a finished file of each format.
"""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rasterio.features import shapes

import oboa
from benchmarks.measuring import in_turns, scratch
from benchmarks.page import Parts, Table, at_least, at_most
from benchmarks.scenes import Segmented, segmented, write_scene
from oboa.export.raster_export import write_classes, write_labels, write_layers
from oboa.export.vector.vector_export import write_polygons
from oboa.expressions.classes import ClassTree, ObjectClass
from oboa.objects.outlines.polygons import polygons
from oboa.report.map_picture import draw_map
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import raster_layer

LEGEND = ClassTree([ObjectClass("water", color="#3b7dd8"), ObjectClass("land", color="#2d6a3f")])


def measure() -> Parts:
    warm_up, scene = segmented(600, 50), segmented(4000, 50)
    _files(warm_up)
    ours, theirs = in_turns(
        partial(polygons, scene.labels, scene.objects, scene.grid, Workspace()),
        partial(_rasterio_polygons, scene.labels.astype(np.int32), scene.grid),
        repeats=3,
    )
    np.testing.assert_allclose(shapely.area(ours.result), shapely.area(theirs.result))
    np.testing.assert_(shapely.is_valid(ours.result).all())
    yield at_least("Labels to polygons, as fast as rasterio", theirs.times_as_long_as(ours), 5)
    yield [
        {"Polygons by": name, "Objects": len(runs.result), **runs.cells()}
        for name, runs in (("oboa", ours), ("`rasterio.features.shapes` and `shape`", theirs))
    ]
    del ours, theirs
    yield _files(scene)
    yield from _finishing(scene)


def _finishing(scene: Segmented) -> Parts:
    """Exports that are simplified, smoothed, and clipped to a scalloped extent too."""
    frame = scene.grid.footprint
    bites = shapely.buffer(shapely.points(shapely.get_coordinates(frame.exterior.segmentize(400))), 130)
    with scratch() as folder:
        image = write_scene(folder / "scene.tif", scene.image, len(scene.labels))
        whole, cut = (
            oboa.Project({"image": image}, extent=extent, out=folder)
            for extent in (None, frame.difference(shapely.union_all(bites)))
        )
        for project in (whole, cut):
            project.segment("objects", scale=50)
        names = (f"{number}.gpkg" for number in itertools.count())
        exports = {
            "Along pixel edges": (whole, {}),
            "With `simplify: 15`": (whole, {"simplify": 15}),
            "With `smooth: 15`": (whole, {"smooth": 15}),
            "With an extent and `smooth: 15`": (cut, {"smooth": 15}),
        }

        def export(project: oboa.Project, options: dict[str, float]) -> int:
            project.export("objects", to=next(names), **options)
            return len(project.levels["objects"])

        # Smoothing's kernels may not have been compiled yet.
        export(whole, {"smooth": 15})
        outlines = polygons(scene.labels, scene.objects, scene.grid, Workspace())
        by_geos, *found = in_turns(
            partial(shapely.coverage_simplify, outlines, 15),
            *(partial(export, *each) for each in exports.values()),
            repeats=3,
        )
    yield at_most("Simplified, as long as along pixel edges", found[1].times_as_long_as(found[0]), 1.5)
    yield at_most(
        "A clipped and smoothed export, as long as `shapely.coverage_simplify` alone",
        found[3].times_as_long_as(by_geos),
        1,
    )
    yield [
        {"`export` to a GeoPackage": name, "Objects": runs.result, **runs.cells()}
        for name, runs in zip(exports, found, strict=True)
    ]


def _files(scene: Segmented) -> Table:
    writers = _writers(scene)
    found = in_turns(*(partial(_written, *each) for each in writers.items()), repeats=1)
    return [
        {"File": name, **runs.cells(), "MB": runs.result / 1e6}
        for name, runs in zip(writers, found, strict=True)
    ]


def _writers(scene: Segmented) -> dict[str, Callable[[Path], None]]:
    image, labels, count, grid = scene
    workspace, rows = Workspace(), labels.ravel()
    greenness = np.bincount(rows, (image[3] > image[2]).ravel())[1:] / np.bincount(rows)[1:]
    codes = 1 + (greenness > 0.5)
    names = np.array(LEGEND.names, object)[codes]
    columns = {"id": np.arange(1, count + 1), "class": names, "share": greenness}
    layers = [raster_layer(band) for band in image[2::-1]]

    def vectors(path: Path, simplify: float = 0) -> None:
        write_polygons(path, labels, count, grid, workspace, columns, simplify=simplify, tree=LEGEND)

    return {
        **{f"objects.{suffix}": vectors for suffix in ("gpkg", "parquet", "fgb", "shp", "geojson")},
        "simplified.gpkg": partial(vectors, simplify=15),
        "classes.tif": lambda path: write_classes(path, labels, codes, LEGEND, grid, workspace),
        "labels.tif": lambda path: write_labels(path, labels, grid, workspace),
        "layer.tif": lambda path: write_layers(path, layers[:1], grid, workspace),
        "map.png": lambda path: draw_map(path, labels, codes, LEGEND, grid, workspace, image=layers),
    }


def _written(name: str, write: Callable[[Path], None]) -> int:
    with scratch() as folder:
        write(folder / name)
        return sum(path.stat().st_size for path in folder.iterdir())


def _rasterio_polygons(labels: np.ndarray, grid: Grid) -> np.ndarray:
    found = np.empty(labels.max(), object)
    for geometry, label in shapes(labels, transform=grid.transform):
        found[int(label) - 1] = shapely.geometry.shape(geometry)
    return found
