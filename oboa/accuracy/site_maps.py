"""Maps and references that consist of separate sites: the features of a vector, or samples."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from oboa.accuracy.maps import ClassMap
from oboa.errors import OboaError, listing
from oboa.inputs.covered_ground import Ground
from oboa.inputs.vectors import VectorInput, open_vector
from oboa.runtime.blocks import Window
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.samples.recorded_design import recorded_design
from oboa.samples.samples import Samples, encode_labels
from oboa.scene.crosstab import NO_CODE, require_classes
from oboa.scene.grid import Grid, describe_bounds
from oboa.scene.layer import Layer, pixelwise, raster_layer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Polygons that were not traced from pixels are drawn on a grid of this many.
_FINE_PIXELS = 16e6
_TRACED_PIXELS = (1e4, 2e10)


class SiteMap(ClassMap):
    """Labelled points or polygons.

    Attributes
    ----------
    site_codes : for each site, its index into `names`, or -1 if it has no label.
    attributes : the source's fields, each with a value for each site.
    points : whether every site is a point.
    """

    coded = False
    site_codes: np.ndarray
    attributes: Mapping[str, np.ndarray]
    points: bool

    @abstractmethod
    def site_layer(self, grid: Grid) -> Layer:
        """Each pixel's site, counted from 1."""

    @abstractmethod
    def positions(self, crs: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The site, x and y of every point, or of a point inside each polygon."""

    @property
    def reference_codes(self) -> np.ndarray:
        """`site_codes` with `NO_CODE` for unlabelled sites, which a reference leaves out of the score."""
        return np.where(self.site_codes < 0, NO_CODE, self.site_codes)

    def object_layer(self, grid: Grid) -> Layer:
        return self.site_layer(grid)

    @cached_property
    def object_codes(self) -> np.ndarray:
        return self.site_codes

    def layer(self, grid: Grid) -> Layer:
        layer = pixelwise(partial(_codes_of_sites, self.site_codes), self.site_layer(grid))
        return replace(layer, name=self.name, categories=self.names)


class SampleMap(SiteMap):
    """Samples, on the grid of their scene. `site_of` has each sample's site, numbered afresh from 0."""

    def __init__(self, samples: Samples, grid: Grid, workspace: Workspace) -> None:
        self.name, self.samples, self._grid, self.workspace = samples.name, samples, grid, workspace
        sites, self._first, self.site_of = np.unique(samples.sites, return_index=True, return_inverse=True)
        self.names, self.site_codes = dict(enumerate(samples.labels)), samples.codes[self._first]
        self.attributes = {name: values[sites] for name, values in samples.attributes.items()}
        self.points = len(sites) == len(samples)

    @property
    def grid(self) -> Grid:
        return self._grid

    @cached_property
    def features(self) -> GeoDataFrame:
        """Each site as the centres of its pixels."""
        import geopandas
        import shapely

        centres = shapely.points(*self.grid.to_map(self.samples.rows + 0.5, self.samples.cols + 0.5))
        return geopandas.GeoDataFrame(
            geometry=shapely.multipoints(centres, indices=self.site_of), crs=self.crs
        )

    def site_layer(self, grid: Grid) -> Layer:
        return _pixel_layer(self.samples.rows, self.samples.cols, self.site_of + 1, grid)

    def positions(self, crs: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, cols = self.samples.rows[self._first], self.samples.cols[self._first]
        return np.arange(len(rows)), *self.grid.to_map(rows + 0.5, cols + 0.5)


class FeatureMap(SiteMap):
    """The features of a vector input. Their class field is looked for only when classes are needed."""

    def __init__(self, vector: VectorInput, workspace: Workspace, unlabelled: str | None = None) -> None:
        """`unlabelled` is the class of the features that have no label, if they have one."""
        self.name, self.vector, self.workspace, self._unlabelled = vector.name, vector, workspace, unlabelled
        self.is_complete = vector.is_complete

    @cached_property
    def ground(self) -> Ground | None:
        return self.vector.ground

    @cached_property
    def span(self) -> Ground:
        """The box round the features, which says nothing of where their survey ended."""
        import shapely

        return Ground(shapely.box(*self.features.total_bounds).convex_hull, self.crs)

    @cached_property
    def features(self) -> GeoDataFrame:
        self.vector.load(self.workspace)
        features = self.vector.frame(None)
        if features.empty:
            raise OboaError(f"{self.name} has no feature with a geometry.")
        return features

    @cached_property
    def names(self) -> Mapping[int, str]:  # type: ignore[override]
        names = dict(enumerate(self._encoded[0]))
        return names | {-1: self._unlabelled} if self._unlabelled else names

    @cached_property
    def site_codes(self) -> np.ndarray:  # type: ignore[override]
        return self._encoded[1]

    @cached_property
    def attributes(self) -> Mapping[str, np.ndarray]:  # type: ignore[override]
        return self.vector.attributes

    @cached_property
    def points(self) -> bool:  # type: ignore[override]
        kinds = set(self.features.geom_type)
        if any("Line" in kind for kind in kinds):
            raise OboaError(f"{self.name} holds lines. Give points or polygons, or buffer the lines.")
        # Drawn points keep their design if someone buffers them into plots.
        return kinds <= {"Point", "MultiPoint"} or bool(recorded_design(self.name, self.attributes))

    @property
    def crs(self) -> CRS | None:
        return CRS.from_user_input(self.features.crs) if self.features.crs else None

    @property
    def bounds_text(self) -> str:
        return describe_bounds(self.features.total_bounds, self.features.crs)

    @cached_property
    def traced(self) -> tuple[int, int] | None:
        """The shape of the grid from whose pixels the polygons were traced, if they were."""
        cols, rows = map(_lattice_cells, self.features.get_coordinates().to_numpy().T)
        return (rows, cols) if _TRACED_PIXELS[0] <= rows * cols <= _TRACED_PIXELS[1] else None

    @cached_property
    def grid(self) -> Grid:
        """The grid from which the polygons were traced, or else a fine one."""
        west, south, east, north = self.features.total_bounds
        width, height = east - west, north - south
        side = math.sqrt(width * height / _FINE_PIXELS)
        rows, cols = self.traced or (math.ceil(height / side), math.ceil(width / side))
        return Grid((rows, cols), Affine(width / cols, 0, west, 0, -height / rows, north), self.crs)

    def site_layer(self, grid: Grid) -> Layer:
        return self.vector.feature_layer(grid, self.workspace)

    def footprint(self, grid: Grid) -> Layer:
        from oboa.inputs.burning import covered_pixels

        features = self.vector.frame(grid)
        shapes, sites = features.geometry.to_numpy(), features.index.to_numpy()
        sites, rows, cols = covered_pixels(shapes, sites, grid, self.workspace)
        return _pixel_layer(rows, cols, sites, grid)

    def positions(self, crs: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shapes = self.features.geometry
        shapes = shapes.where(shapes.geom_type == "MultiPoint", shapes.representative_point())
        coordinates = (shapes.to_crs(crs) if crs else shapes).get_coordinates()
        return coordinates.index.to_numpy(), coordinates.x.to_numpy(), coordinates.y.to_numpy()

    def polygons(self, keep: np.ndarray | None = None, near: GeoDataFrame | None = None) -> GeoDataFrame:
        import shapely

        if (shapely.get_dimensions(self.features.geometry.to_numpy()) < 2).all():
            raise OboaError(
                f"{self.name} holds {listing(self.features.geom_type.unique())} features, but must be a "
                "raster or polygons. Check the order of the files."
            )
        return self.features if keep is None else self.features[keep[self.features.index]]

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        import shapely

        # Polygons ask for their points, as that way round each polygon is indexed once.
        holders, points = shapely.STRtree(shapely.points(x, y)).query(self.features.geometry, "intersects")
        last = np.full(len(x), -1)
        np.maximum.at(last, points, holders)
        return np.append(self.site_codes[self.features.index], NO_CODE)[last]

    @cached_property
    def object_areas(self) -> np.ndarray:
        import shapely

        from oboa.accuracy.overlay import in_metres

        areas = np.zeros(len(self.vector.feature_values))
        areas[self.features.index] = shapely.area(in_metres(self.features, self.features))
        return areas

    @cached_property
    def _encoded(self) -> tuple[tuple[str, ...], np.ndarray]:
        labels, codes = encode_labels(self.vector.labels)
        require_classes(self.name, np.array(labels))
        return labels, codes


class CorrectedGround(FeatureMap):
    """The ground that polygons and lines have corrected, which counts as trained on."""

    def __init__(self, corrections: Samples, grid: Grid, workspace: Workspace) -> None:
        from geopandas import GeoDataFrame

        shapes = GeoDataFrame(geometry=list(corrections.shapes), crs=grid.crs)
        super().__init__(open_vector(corrections.name, shapes), workspace)

    def footprint(self, grid: Grid) -> Layer:
        from oboa.inputs.burning import burn_sites

        features = self.vector.frame(grid.crs)
        burnt = burn_sites(features.geometry.to_numpy(), features.index.to_numpy(), grid, self.workspace)
        return raster_layer(burnt, nodata=0)


def placed_like(source: VectorInput, other: ClassMap) -> VectorInput:
    """A source that can be laid on the map. A table has no place for a CRS, so it takes the map's."""
    if FeatureMap(source, other.workspace).crs or not other.crs:
        return source
    if not source.source.is_table:
        raise OboaError(
            f"{source.name} has no CRS, so it cannot be placed on {other.name}, which spans "
            f"{other.grid.bounds_text}. Give its CRS with --crs, or `crs` in a ruleset or in Python."
        )
    log.info(f"Taking the coordinates in {source.name} to be in the CRS of {other.name}.")
    return replace(source, crs=other.crs)


def _pixel_layer(rows: np.ndarray, cols: np.ndarray, values: np.ndarray, grid: Grid) -> Layer:
    """A layer with these values at these pixels, and NaN elsewhere."""
    order = np.argsort(rows, kind="stable")
    return Layer(grid.shape, partial(_read_pixels, rows[order], cols[order], values[order]))


def _read_pixels(rows: np.ndarray, cols: np.ndarray, values: np.ndarray, window: Window) -> np.ndarray:
    band = np.arange(*np.searchsorted(rows, [window.top, window.bottom]))
    band = band[(cols[band] >= window.left) & (cols[band] < window.right)]
    block = np.full(window.shape, np.nan)
    block[rows[band] - window.top, cols[band] - window.left] = values[band]
    return block


def _codes_of_sites(site_codes: np.ndarray, sites: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(sites), np.nan, site_codes[np.fmax(sites, 1).astype(np.intp) - 1])


def _lattice_cells(positions: np.ndarray) -> int:
    """The number of cells of a regular lattice on which all these coordinates lie, or 0 if there is none."""
    along = (np.unique(positions) - positions.min()) / np.ptp(positions)
    gaps = np.diff(along)
    cells = round(1 / gaps[gaps > 1e-8].min())
    # Traced outlines return to the same lines again and again, unlike merely rounded coordinates.
    traced = len(along) < len(positions) / 4 and np.abs(along * cells - np.round(along * cells)).max() < 1e-3
    return cells if traced else 0
