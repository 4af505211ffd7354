"""xarray's DataArray and Dataset as inputs. They bring their own place, band names, dates and scaling."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from typing import Any, TypeGuard

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from oboa.errors import OboaError, listing
from oboa.inputs.pixels.band_names import identifier
from oboa.inputs.pixels.length_units import metres_in, other_unit
from oboa.inputs.pixels.sources import BandHeader
from oboa.scene.alignment import whole_pixel_offset
from oboa.scene.grid import Grid

_AXES = [("y", "x"), ("lat", "lon"), ("latitude", "longitude"), ("northing", "easting")]
# In pixels. Coordinates stored as float32 stray a little from even steps.
_MOST_UNEVENNESS, _CLOSE = 0.25, 0.05


@dataclass(frozen=True)
class Variable:
    """A DataArray from a Dataset, whose bands go by its name."""

    array: Any


def is_mapping(value: object) -> TypeGuard[Mapping[Any, Any]]:
    """Whether this maps names to options or bands. A Dataset is a mapping too, but is one source."""
    return isinstance(value, Mapping) and not hasattr(value, "data_vars")


def variables_of(name: str, dataset: Any) -> list[Variable]:
    """The variables of a Dataset that lie on its map axes."""
    variables = [each for each in dataset.data_vars.values() if _map_axes(each) and each.dtype.kind in "buif"]
    if not variables:
        raise OboaError(
            f"The Dataset '{name}' has no variable of numbers on two map axes; its dimensions are "
            f"{listing(map(str, dataset.dims)) or 'none'}. Rename those to y and x."
        )
    crs = {"crs": dataset.attrs["crs"]} if "crs" in dataset.attrs else {}
    return [Variable(each.assign_attrs(crs | each.attrs)) for each in variables]


def placed(label: str, array: Any) -> tuple[Any, Grid | None]:
    """The array with rows and columns last, and the grid on which rioxarray would write it, if it has one."""
    if not (axes := _map_axes(array)):
        return array, None
    rows, cols = axes
    array = array.transpose(..., rows, cols)
    if not hasattr(array, "rio"):
        if not array.coords.keys() & {rows, cols, "spatial_ref"}:
            return array, None
        raise OboaError(f"{label} has coordinates, which oboa reads with rioxarray. Install that.")
    rio = array.rio.set_spatial_dims(cols, rows, inplace=False).rio
    crs = rio.crs or (CRS.from_epsg(4326) if str(rows).lower().startswith("lat") else None)
    noted = Grid(array.shape[-2:], rio.transform(), crs)
    if not {rows, cols} <= array.coords.keys():
        return array, None if noted.transform.is_identity else noted
    if not noted.transform.is_rectilinear:
        return array, noted
    for axis in (axis for axis in axes if array.sizes[axis] > 1):
        places = np.asarray(array[axis], float)
        even, step = np.linspace(places[0], places[-1], len(places), retstep=True)
        if not np.abs(places - even).max() < _MOST_UNEVENNESS * abs(step):
            raise OboaError(f"{label} is unevenly spaced along '{axis}'. Put it on a regular grid first.")
    if min(noted.shape) < 2:
        cached = array.drop_vars(axes).rio.set_spatial_dims(cols, rows).rio.transform()
        return array, Grid(noted.shape, _thin_transform(label, array[cols], array[rows], cached), crs)
    # Coarsening and slicing leave the noted transform as it was. Where it still fits, it has all the digits.
    actual = Grid(noted.shape, rio.transform(recalc=True), crs)
    return array, noted if whole_pixel_offset(noted, actual) == (0, 0) else actual


def _thin_transform(label: str, x: Any, y: Any, cached: Affine) -> Affine:
    """The place of one row or column, whose coordinates cannot say how thick it is.

    The transform from before any slicing or coarsening says so for a slice, and for an array that was
    coarsened alike both ways.
    """
    sides = [(np.asarray(x, float), cached.c, cached.a), (np.asarray(y, float), cached.f, cached.e)]
    factors = [(each[-1] - each[0]) / (len(each) - 1) / step for each, _, step in sides if len(each) > 1]
    factor = next(iter(factors), 1.0)
    # The first edge, in the cached transform's pixels.
    starts = np.array([(each[0] - origin) / step - factor / 2 for each, origin, step in sides])
    is_slice = abs(factor - 1) < _CLOSE and (np.abs(starts - starts.round()) < _CLOSE).all()
    if is_slice:
        return cached @ Affine.translation(*starts.round().tolist())
    if factors and abs(starts[int(len(y) == 1)]) < _CLOSE:
        return cached @ Affine.translation(*starts.tolist()) @ Affine.scale(float(factor))
    raise OboaError(
        f"{label} has one row or column, and its transform does not fit its coordinates, so the size of its "
        "pixels is unknown. Give it the right one with rio.write_transform()."
    )


def band_headers(
    label: str, array: Any, values: np.ndarray, *, named: bool, scaled: bool
) -> list[BandHeader]:
    """A header for each band, counting through the axes before rows and columns in their order.

    `named` puts the variable's name first, as in a Dataset. `scaled` says that the user gives the scaling.
    """
    scale, offset = _scaling(label, array, values, scaled)
    nodata = array.rio.nodata if hasattr(array, "rio") else array.attrs.get("_FillValue")
    nodata = None if array.dtype == bool else nodata
    unit = str(array.attrs.get("units", ""))
    common = BandHeader(
        nodata=nodata,
        scale=scale,
        offset=offset,
        metres_per_unit=metres_in(unit),
        other_unit=other_unit(unit),
    )
    axes = [_labels(array, axis) for axis in array.dims[:-2]]
    taken = [_date(each.values) for each in array.coords.values() if not each.ndim]
    headers = []
    for labels in product(*axes):
        words = [str(array.name)] * named + [text for text, day in labels if text and not day]
        day = next(filter(None, [day for _, day in labels] + taken), None)
        dated = [text for text, day in labels if day and (len(values) > 1 or not words)]
        # Several variables on several dates make a series of each, as products do.
        role = identifier(" ".join(words), "b") if words and dated else ""
        text = " ".join(words + ([str(day)] if role else dated))
        headers.append(replace(common, description=text, role=role, date=day))
    return headers


def _map_axes(array: Any) -> tuple[Any, Any] | None:
    if find_spec("rioxarray"):
        from rioxarray.exceptions import MissingSpatialDimensionError

        try:
            return array.rio.y_dim, array.rio.x_dim
        except MissingSpatialDimensionError:
            pass
    dims = {str(dim).lower(): dim for dim in array.dims}
    return next(((dims[rows], dims[cols]) for rows, cols in _AXES if {rows, cols} <= dims.keys()), None)


def _labels(array: Any, axis: Any) -> list[tuple[str, datetime.date | None]]:
    """The text and the date of each place along an axis: its labels if they are either, or `long_name`."""
    labels = np.asarray(array[axis])
    if labels.dtype.kind == "M":
        return list(zip(np.datetime_as_string(labels, unit="auto").tolist(), map(_date, labels), strict=True))
    names = labels if labels.dtype.kind in "OU" else np.atleast_1d(array.attrs.get("long_name", []))
    # Choosing bands leaves `long_name` as it was, but they keep their numbers in the file.
    if labels.dtype.kind in "iu" and axis in array.coords and set(labels) <= set(range(1, len(names) + 1)):
        names = names[labels - 1]
    return [(str(name or ""), None) for name in (names if len(names) == len(labels) else [""] * len(labels))]


def _date(value: Any) -> datetime.date | None:
    return value.astype("M8[D]").item() if value.dtype.kind == "M" else None


def _scaling(label: str, array: Any, values: np.ndarray, scaled: bool) -> tuple[float, float]:
    """The scale and offset that are still to be applied.

    xarray keeps both attributes through arithmetic, so they may no longer hold.
    """
    scale, offset = float(array.attrs.get("scale_factor", 1)), float(array.attrs.get("add_offset", 0))
    if (scale, offset) == (1, 0) or array.dtype == bool:
        return 1.0, 0.0
    # Arithmetic drops the encoding, which says how the file stored the values.
    stored = array.encoding.get("rasterio_dtype", array.encoding.get("dtype"))
    if stored is not None and np.dtype(stored).kind == "f":
        return scale, offset
    if (stored is not None or not offset) and (
        values.dtype.kind != "f" or not any((band % 1 > 0).any() for band in values)
    ):
        return scale, offset
    if scaled:
        return 1.0, 0.0
    raise OboaError(
        f"{label} has been computed from other values, but still has their scale_factor of {scale:g} and "
        f"add_offset of {offset:g}. Give the input `scale: 1` if its values are final, or else that `scale` "
        "and `offset`. Opening the file with mask_and_scale=True avoids the doubt."
    )
