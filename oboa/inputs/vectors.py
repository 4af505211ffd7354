"""A vector input, which can serve as a thematic layer, as ready-made objects or as samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.inputs.covered_ground import Ground, recorded_ground
from oboa.inputs.fingerprints import Fingerprint
from oboa.inputs.label_fields import LABEL_FIELD, USUAL_FIELDS, filled_fields, plain_label_field
from oboa.inputs.tables import find_column, name_key
from oboa.inputs.vector_codes import pixel_values
from oboa.inputs.vector_files import open_vector_source
from oboa.inputs.vector_formats.vector_source import BareFeatures, VectorSource
from oboa.runtime.blocks import Raster, Window
from oboa.runtime.keys import key_of
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import (
    find_label,
    label_key,
    label_text,
)
from oboa.scene.grid import Grid, describe_bounds, parse_crs
from oboa.scene.layer import Layer, raster_layer

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Measured peaks of memory, for each byte that the geometries have in a binary file.
_BYTES_TO_READ, _BYTES_TO_PROJECT = 3.3, 2.0
# The value of `surveyed` for features that are complete everywhere.
EVERYWHERE = "all"


def open_vector(
    name: str,
    source: Any,
    *,
    field: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    legend: Mapping[Any, str] | None = None,
    columns: str | Sequence[str] | None = None,
    label: str | None = None,
    background: str | float | None = None,
    surveyed: Any = None,
) -> VectorInput:
    """Open a vector file, a CSV file or a GeoDataFrame, reading only the names of its fields.

    Parameters
    ----------
    field : the field with each feature's class or value.
    layer : the layer, in a file that has several.
    crs : the CRS of the coordinates, where the source has none or a wrong one.
    legend : new names for values of the field, such as {1: "forest"}.
    columns : fields that hold feature values to train on, in the order of the classifier's features;
        `*` stands for any text, as in "ndvi_*". The samples' positions are then not used.
    label : the class of every feature, in place of a field.
    background : the class or the value of the ground that has no feature.
    surveyed : polygons inside which the features are complete, or "all".
    """
    if label is not None and field is not None:
        raise OboaError(f"'{name}' has both a field and a label. Keep `field`, or `label` for one class.")
    opened = open_vector_source(source, layer, crs)
    patterns = [columns] if isinstance(columns, str) else columns or []
    return VectorInput(
        name,
        opened,
        None if field is None else _fields_like(opened, str(field))[0],
        None if crs is None else parse_crs(name, crs),
        {label_key(value): str(new) for value, new in (legend or {}).items()},
        tuple(column for pattern in patterns for column in _fields_like(opened, str(pattern))),
        label_text(label),
        label_text(background),
        None if surveyed is None or surveyed == EVERYWHERE else open_vector(f"{name}: surveyed", surveyed),
        surveyed == EVERYWHERE,
    )


@dataclass(frozen=True, eq=False)
class VectorInput:
    """A vector input, whose features are read on first use. A feature's "site" is its row number, from 0."""

    name: str
    source: VectorSource
    field: str | None
    crs: Any
    legend: Mapping[str, str]
    columns: tuple[str, ...]
    label: str = ""
    background: str = ""
    surveyed: VectorInput | None = None
    is_complete: bool = False

    def __post_init__(self) -> None:
        _ = self.fingerprint  # It notes the files as they are now.

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.name, [*self.source.paths, *(self.surveyed.paths if self.surveyed else ())])

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.fingerprint.paths

    @property
    def fields(self) -> tuple[str, ...]:
        return self.source.fields

    @property
    def key(self) -> str:
        options = self.field, str(self.crs), sorted(self.legend.items()), self.columns
        classes = (self.label, self.background) if self.label or self.background else ()
        survey = [self.surveyed.key] if self.surveyed else []
        return key_of(self.source.key, self.fingerprint, *options, *classes, *survey)

    @cached_property
    def ground(self) -> Ground | None:
        """Where the features are complete, if `surveyed` has polygons or the file records it."""
        import shapely

        if not self.surveyed:
            return None if self.is_complete else recorded_ground(self.source.tags(), self.count)
        shapes, crs = self.surveyed.shapes(self._own_crs)[0], self._own_crs or self.surveyed._own_crs
        if not shapely.area(shapes).any():
            raise OboaError(
                f"{self.surveyed.source.title} has no polygon. As `surveyed`, give polygons round the ground "
                f"where '{self.name}' is complete, or '{EVERYWHERE}'."
            )
        return Ground(shapely.union_all(shapes[shapely.area(shapes) > 0]), crs)

    @cached_property
    def attributes(self) -> dict[str, np.ndarray]:
        """Each field's value per site: floats with NaN, or text with None."""
        if self._bare:
            fields = {name: self._bare.fields[name] for name in self.fields if name in self._bare.fields}
            return {
                name: each if each.dtype == object else each.astype(float) for name, each in fields.items()
            }
        return {name: _plain(self._features[name]) for name in self.fields if name in self._features}

    @property
    def feature_values(self) -> np.ndarray:
        """Each feature's value of `field`, or its number from 1 if the input names no field."""
        return self._named(self.field) if self.field else np.arange(1.0, self.count + 1)

    @property
    def count(self) -> int:
        return len(self._bare.geometries if self._bare else self._features)

    @property
    def fids(self) -> np.ndarray:
        """Each feature's id in a format that stores one, as a GeoPackage does; or else its number from 1."""
        with self.fingerprint.unchanged():
            stored = self.source.original(geometry=False).index if self.source.original else None
        return np.arange(1.0, self.count + 1) if stored is None or not stored.name else stored.to_numpy(float)

    @property
    def ids(self) -> np.ndarray:
        """Each feature's value of `field`, or else its fid. Numbers too long for a float become text."""
        if not self.field:
            return self.fids
        values = self.attributes[self.field]
        if values.dtype == object and self._features[self.field].dropna().duplicated().any():
            # Text that repeats is a class, and tells no feature from another.
            return self.fids
        too_long = values.dtype != object and (np.abs(values) >= 2**53).any()
        return _plain(self.original()[self.field].astype("string")) if too_long else values

    def original(self) -> GeoDataFrame:
        """All features as the source has them, in its own CRS, with any stored fids as a named index."""
        if not self.source.original:
            return self._features.copy()
        with self.fingerprint.unchanged():
            return self.source.original(geometry=True).set_crs(self._features.crs, allow_override=True)

    @property
    def labels(self) -> np.ndarray:
        """Each site's class: `label`, its value of `field` or that of the plain class field."""
        if self.label:
            return np.full(self.count, self.label, object)
        return self._named(self.label_field)

    def has_label(self, label: str) -> bool:
        """Whether any feature has this class. The likely field is tried first, to spare reading them all."""
        if find_label([self.label, self.background], label) is not None:
            return True
        field = self.field or find_column(self.fields, *USUAL_FIELDS) or next(iter(self.fields), None)
        seen = set(self.source.glance(field)) if field and self.source.glance and not self.label else ()
        if find_label([self.legend.get(label_key(value), value) for value in seen], label) is not None:
            return True
        return find_label(set(self.labels.tolist()), label) is not None

    def frame(self, target: Any, near: Grid | None = None) -> GeoDataFrame:
        """The features that have a geometry, made valid, in a CRS or in that of a grid. Indexed by site.

        Those that lie wholly outside a grid's extent are left out. With a CRS, `near` is a grid in it on
        which the features will be used.
        """
        sites, geometries, crs = self._placed(target, near)
        return self._features.set_geometry(geometries, crs=crs).iloc[sites]

    def shapes(self, target: Any) -> tuple[np.ndarray, np.ndarray]:
        """The geometries of `frame`, and their sites."""
        sites, geometries, _ = self._placed(target, None)
        return geometries[sites], sites

    def _placed(self, target: Any, near: Grid | None) -> tuple[np.ndarray, np.ndarray, Any]:
        """The sites that `frame` holds, the geometries of all sites, and their CRS."""
        import shapely

        if not self.source.placed:
            raise OboaError(
                f"'{self.name}' ({self.source.title}) has no coordinates among its columns "
                f"({listing(self.fields)}). Name them x and y, or longitude and latitude."
            )
        crs, near = (target.crs, target.whole or target) if isinstance(target, Grid) else (target, near)
        geometries, crs = self._projected(crs, near.bounds if near else None)
        sites = np.flatnonzero(~shapely.is_missing(geometries))
        if isinstance(target, Grid):
            if not shapely.intersects(geometries, (target.whole or target).footprint).any():
                raise self.off_image(target)
            if target.boundary is not None:
                sites = np.sort(shapely.STRtree(geometries).query(target.boundary, "intersects"))
        return sites, geometries, crs

    def load(self, workspace: Workspace, crs: Any = None) -> None:
        """Read the features, if there is memory for them and for a copy in another CRS."""
        purpose, remedy = (
            f"Reading {self.source.title}",
            "clip the file to the image, or simplify its outlines",
        )
        if "_bare" not in vars(self):
            workspace.require(self._size * _BYTES_TO_READ, purpose, remedy)
        if self.source.placed and self._own_crs and crs and not self._own_crs.equals(crs):
            workspace.require(self._size * _BYTES_TO_PROJECT, f"Projecting '{self.name}'", remedy)

    def layer(self, grid: Grid, workspace: Workspace) -> Layer:
        """The field's value at each pixel, and outside the features the background or `NO_FEATURE`.

        With no field and no label, it is 1 inside and 0 outside.
        """
        burnt = self.burnt(grid, workspace)
        lookup, categories = np.r_[0, np.ones(self.count)], None
        if self.field or self.label or self.background:
            own = self.labels if self.label else self.attributes[self.label_field]
            lookup, categories = pixel_values(own, self.labels, self.background)
        if np.array_equal(lookup.astype(np.float32), lookup, equal_nan=True):
            lookup = lookup.astype(np.float32)
        return Layer(grid.shape, partial(_look_up, burnt, lookup), categories)

    def feature_layer(self, grid: Grid, workspace: Workspace) -> Layer:
        """The number of the feature at each pixel, counted from 1, and NaN where there is none."""
        return raster_layer(self.burnt(grid, workspace), nodata=0)

    @cached_property
    def _size(self) -> float:
        return self.source.size()

    @cached_property
    def _bare(self) -> BareFeatures | None:
        with self.fingerprint.unchanged():
            bare = self.source.bare() if self.source.bare else None
        if bare and self._overrules(bare.crs):
            import pyproj

            return bare._replace(crs=self.crs and pyproj.CRS.from_user_input(self.crs))
        return bare

    @cached_property
    def _features(self) -> Any:
        if self._bare:
            import geopandas

            fields, geometries, crs = self._bare
            return geopandas.GeoDataFrame(fields, geometry=geometries, crs=crs, index=range(len(geometries)))
        with self.fingerprint.unchanged():
            features = self.source.read()
        overruled = self.source.placed and self._overrules(features.crs)
        return features.set_crs(self.crs, allow_override=True) if overruled else features

    @property
    def _own_crs(self) -> Any:
        return (self._bare or self._features).crs

    def _overrules(self, stored: Any) -> bool:
        """Whether `crs` replaces the source's. A GeoPackage cannot say "no CRS", and names a stand-in."""
        return bool(self.crs) or (stored is not None and stored.name.lower().startswith("undefined"))

    @cached_property
    def _rasters(self) -> dict[Grid, Raster]:
        return {}

    def burnt(self, grid: Grid, workspace: Workspace) -> Raster:
        """Each pixel's site plus one, or 0."""
        from oboa.inputs.burning import burn_sites

        if grid not in self._rasters:
            self.load(workspace, grid.crs)
            # A file with no features says that there are none, which is no mistake of place.
            shapes = self.shapes(grid if self.count else grid.crs)
            self._rasters[grid] = burn_sites(*shapes, grid, workspace)
        return self._rasters[grid]

    def _projected(self, crs: Any, near: Any) -> tuple[np.ndarray, Any]:
        """The geometries in a CRS, and that CRS. A table that was given none is taken to be in it already."""
        import pyproj

        from oboa.inputs.placing import placed

        geometries = self._bare.geometries if self._bare else self._features.geometry.to_numpy()
        own = self._own_crs
        if not crs or (own is None and self.source.is_table):
            return placed(geometries), crs or own
        if own is None:
            raise OboaError(
                f"'{self.name}' ({self.source.title}) has no CRS, so it cannot be placed on the image. Give "
                f"the input a `crs:`; the image's is {pyproj.CRS.from_user_input(crs).to_string()[:80]}."
            )
        try:
            return placed(geometries, own, crs, near), crs
        except pyproj.exceptions.ProjError as error:
            raise OboaError(
                f"The CRS of '{self.name}' ({self._features.crs.name}) cannot be converted to the image's. "
                "Give the input its true `crs:`."
            ) from error

    def off_image(self, grid: Grid) -> OboaError:
        bounds = self._features.total_bounds
        if np.isnan(bounds).any():
            return OboaError(f"'{self.name}' ({self.source.title}) has no feature with a geometry.")
        extent = describe_bounds(bounds, self._features.crs)
        remedy = (
            "Check its CRS, and that x and y are not swapped."
            if grid.crs
            else "To place the image, give a picture its world file, or an array as a rioxarray DataArray."
        )
        return OboaError(
            f"'{self.name}' ({self.source.title}) lies off the image. It spans {extent}; "
            f"the image spans {grid.bounds_text}. {remedy}"
        )

    def _named(self, field: str) -> np.ndarray:
        """A field's values, with the legend's names in place of those that it lists."""
        values = self.attributes[field]
        if not self.legend:
            return values
        names = {value: self.legend.get(label_key(value), value) for value in set(map(label_text, values))}
        return np.array([names[label_text(value)] or None for value in values], object)

    @cached_property
    def label_field(self) -> str:
        """The field that holds the class."""
        if field := self.field or plain_label_field(self.attributes, placed=self.source.placed):
            return field
        if not filled_fields(self.attributes) and find_column(self.fields, LABEL_FIELD):
            raise OboaError(f"{self.name} is not labelled yet. Fill in its '{LABEL_FIELD}' field in a GIS.")
        if not self.count:
            raise OboaError(f"'{self.name}' has no samples: {self.source.title} is empty.")
        raise OboaError(
            f"To use '{self.name}', say which field holds the class: {self.source.title} has "
            f"{listing(self.fields) or 'no fields'}. Name one with `field:`, or in a command with --field "
            "(--map-field for the map that is assessed). For one class, give `label:` or --label."
        )


def _fields_like(source: VectorSource, pattern: str) -> list[str]:
    exact = find_column(source.fields, pattern)
    found = (
        [exact]
        if exact
        else [name for name in source.fields if fnmatchcase(name_key(name), name_key(pattern))]
    )
    if not found:
        raise OboaError(f"{source.title} has no field '{pattern}'. {suggest(pattern, source.fields)}")
    return found


def _plain(column: Any) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    return column.astype(object).where(column.notna(), None).to_numpy()


def _look_up(raster: Raster, lookup: np.ndarray, window: Window) -> np.ndarray:
    return lookup.take(raster[window.slices])
