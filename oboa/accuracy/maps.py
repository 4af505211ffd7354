"""Maps and references of any kind, behind one interface: a code at each place, and names for the codes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from rasterio.crs import CRS

from oboa.errors import OboaError, listing
from oboa.export.mapped_ground import mapped_ground
from oboa.inputs.covered_ground import Ground, recorded_ground
from oboa.inputs.pixels.staging import Stream
from oboa.inputs.rasters import RasterInput
from oboa.runtime.blocks import Window
from oboa.runtime.workspace import Workspace
from oboa.scene.alignment import positions_on
from oboa.scene.crosstab import NO_CODE, CodeCounts, as_codes, require_whole, tabulate
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer, pixelwise

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from oboa.objects.objects import Objects
    from oboa.objects.partition import Partition

# The code of the gaps in a map of things. It sorts after every real code.
OPEN_GROUND = NO_CODE - 1
# The measured bytes of a shapely polygon, apart from its vertices, and of each vertex.
_POLYGON_BYTES, _VERTEX_BYTES = 500, 50


class ClassMap(ABC):
    """A map or a reference. Its objects are its features, or else its connected areas of one code.

    Attributes
    ----------
    names : the name of each code that has one.
    coded : whether the codes are the user's own, and not just the positions of labels in a list.
    training : the samples that the map was learnt from, where that is known.
    is_partial : whether a step's `only` or `where` has chosen a part of it.
    is_complete : whether the user has said that it covers all ground.
    groups : for each class of a ruleset, the names of the classes that it includes.
    """

    name: str
    names: Mapping[int, str]
    coded = True
    workspace: Workspace
    training: Sequence[ClassMap] = ()
    is_partial = False
    is_complete = False
    groups: Mapping[str, Sequence[str]] = {}

    @property
    @abstractmethod
    def grid(self) -> Grid: ...

    @abstractmethod
    def layer(self, grid: Grid) -> Layer: ...

    @property
    def crs(self) -> CRS | None:
        return self.grid.crs

    @cached_property
    def ground(self) -> Ground | None:
        """The ground that was mapped or surveyed, where that is known."""
        return None

    @property
    def knows_its_ground(self) -> bool:
        return self.is_complete or bool(self.ground and self.ground.is_exact)

    @cached_property
    def span(self) -> Ground:
        """The outline beyond which it says nothing."""
        return Ground(self.grid.footprint, self.crs)

    @property
    def bounds_text(self) -> str:
        """Where the map lies, for messages."""
        return self.grid.bounds_text

    def stream(self, grid: Grid) -> Layer | Stream:
        """The codes, in the form that is quickest to read once."""
        return self.layer(grid)

    def footprint(self, grid: Grid) -> Layer:
        """A layer that has a value wherever a classifier would learn from this map, and NaN elsewhere."""
        return self.layer(grid)

    @cached_property
    def partition(self) -> Partition:
        from oboa.objects.reshape.connected import constant_areas

        return constant_areas([self.layer(self.grid)], self.workspace)

    def object_layer(self, grid: Grid) -> Layer:
        """Each pixel's object, counted from 1."""
        return _on_other_grid(self.partition.as_layer(), self.grid, grid)

    @cached_property
    def object_codes(self) -> np.ndarray:
        return self._object_counts.codes[1]

    @cached_property
    def object_areas(self) -> np.ndarray:
        """Each object's square metres."""
        return self._object_counts.areas

    @cached_property
    def features(self) -> GeoDataFrame:
        """The shapes of all objects, indexed from 0."""
        return self.polygons()

    def polygons(self, keep: np.ndarray | None = None, near: GeoDataFrame | None = None) -> GeoDataFrame:
        """The outlines of the objects that `keep` selects. Those far from all of `near` may be dropped."""
        import shapely
        from geopandas import GeoDataFrame

        from oboa.objects.outlines.polygons import outline_batches
        from oboa.objects.reshape.connected import connected_pieces

        pieces, owners = connected_pieces(self.partition)
        labels, count, keep = pieces.labels, pieces.count, None if keep is None else keep[owners]
        near = near.to_crs(self.crs) if near is not None and near.crs and self.crs else near
        parts, rows, size = [np.empty(0, object)], [np.empty(0, int)], 0
        for batch in outline_batches(labels, count, self.grid, self.workspace, keep=keep):
            shapes = batch.to_shapely()
            wanted = slice(None) if near is None else np.unique(near.sindex.query(shapes)[0])
            parts.append(shapes[wanted])
            rows.append(owners[batch.rows[wanted]])
            size += (_POLYGON_BYTES + _VERTEX_BYTES * shapely.get_num_coordinates(parts[-1])).sum()
            self.workspace.require(size, f"The outlines of {self.name}", "give a part of it")
        frame = GeoDataFrame(geometry=np.concatenate(parts), index=np.concatenate(rows), crs=self.crs)
        # An object in several parts comes as several polygons.
        return frame if frame.index.is_unique else frame.dissolve(level=0)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The codes at positions in the map's CRS."""
        values = values_under(self.layer(self.grid), self.grid, x, y)
        require_whole(self.name, values)
        return as_codes(values)

    @cached_property
    def _object_counts(self) -> CodeCounts:
        layers = [self.partition.as_layer(), self.layer(self.grid)]
        return tabulate(layers, self.grid, self.workspace).valid()


class LayerMap(ClassMap):
    """A layer of a scene."""

    def __init__(self, name: str, layer: Layer, grid: Grid, workspace: Workspace) -> None:
        self.name, self.names, self.workspace = name, layer.categories or {}, workspace
        self._layer, self._grid = replace(layer, name=name), grid

    @property
    def grid(self) -> Grid:
        return self._grid

    def layer(self, grid: Grid) -> Layer:
        return _on_other_grid(self._layer, self._grid, grid)


class LevelMap(LayerMap):
    """The classes of a level's objects, or of the `chosen` ones only."""

    def __init__(self, objects: Objects, chosen: np.ndarray | None = None) -> None:
        classes = objects.class_layer()
        if chosen is not None:
            classes = on_objects(classes, objects, chosen)
        super().__init__(objects.name, classes, objects.scene.grid, objects.scene.workspace)
        self.objects, self.chosen, self.is_partial = objects, chosen, chosen is not None

    @cached_property
    def ground(self) -> Ground | None:
        return mapped_ground(self.objects, self.chosen)

    @cached_property
    def partition(self) -> Partition:
        from oboa.objects.reshape.joining import restricted

        level = self.objects.level
        return (level if self.chosen is None else restricted(level, self.chosen)).partition


class RasterMap(ClassMap):
    def __init__(self, raster: RasterInput, workspace: Workspace) -> None:
        if len(raster.bands) > 1:
            raise OboaError(
                f"{raster.name} has {len(raster.bands)} bands ({listing(raster.bands)}), but a map of "
                "classes has one. Give the classified map, not the image."
            )
        self.name, self.names = raster.name, raster.categories or {}
        self.raster, self.workspace = raster, workspace

    @property
    def grid(self) -> Grid:
        return self.raster.grid

    @cached_property
    def ground(self) -> Ground | None:
        return recorded_ground(self.raster.tags, math.prod(self.grid.shape))

    def layer(self, grid: Grid) -> Layer:
        return replace(self.raster.layer(self.raster.bands[0], grid, self.workspace), name=self.name)

    def stream(self, grid: Grid) -> Layer | Stream:
        return replace(self.raster.stream(grid, self.workspace), name=self.name)


def values_under(layer: Layer, grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A layer's values at map positions; NaN off the grid."""
    return _values_at(layer, grid, *grid.to_pixels(x, y))


def _values_at(layer: Layer, grid: Grid, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    inside, values = grid.holds(rows, cols), np.full(len(rows), np.nan)
    values[inside] = layer.at(rows[inside].astype(np.int64), cols[inside].astype(np.int64))
    return values


def on_objects(layer: Layer, objects: Objects, chosen: np.ndarray) -> Layer:
    """A layer of classes, with nodata everywhere but on the chosen objects."""
    inside = objects.partition.as_layer(np.where(chosen, 0, np.nan).astype(np.float32))
    return replace(pixelwise(np.add, layer, inside), name=layer.name, categories=layer.categories)


def _on_other_grid(layer: Layer, own: Grid, grid: Grid) -> Layer:
    """A layer as seen at the centres of another grid's pixels."""
    if (own.shape, own.transform, own.crs) == (grid.shape, grid.transform, grid.crs):
        return layer
    return Layer(grid.shape, partial(_read_centres, layer, own, grid), layer.categories, name=layer.name)


def _read_centres(layer: Layer, own: Grid, grid: Grid, window: Window) -> np.ndarray:
    rows, cols = positions_on(own, grid, *(np.mgrid[window.slices] + 0.5).reshape(2, -1))
    return _values_at(layer, own, rows, cols).reshape(window.shape)
