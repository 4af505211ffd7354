"""An extent, in any of the forms that users give, as the part of the image's grid that it covers."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import OboaError, suggest
from oboa.inputs.datasets import locate
from oboa.inputs.raster_options import open_raster
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vector_files import is_vector_source
from oboa.inputs.vectors import VectorInput, open_vector
from oboa.scene.alignment import transformer
from oboa.scene.grid import Grid, describe_bounds, parse_crs

FORMS = "a vector input, a file, or bounds as [west, south, east, north]"
_KEYS = ("path", "layer", "bounds", "crs")
# A rectangle's straight sides bend in another CRS, so each is cut into this many pieces first.
_PIECES_OF_A_SIDE = 64


def cut_to_extent(
    grid: Grid, extent: Any, inputs: Mapping[str, Any], folder: Path
) -> tuple[Grid, tuple[Path, ...]]:
    """The grid, cut down to the pixels whose centres lie in the extent, and the files that were read.

    Parameters
    ----------
    extent : the name of one of `inputs`; a vector or raster file; bounds; a GeoDataFrame, GeoSeries or
        shapely polygon; or a mapping with `bounds` and `crs`, or with `path`, `layer` and `crs`.
        Coordinates without a CRS are in the grid's.
    folder : where a relative path starts.
    """
    import shapely

    shapes, files = _shapes(extent_entry(extent, inputs), grid, inputs, folder)
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.force_2d(shapes))))
    polygons = parts[shapely.get_dimensions(parts) == 2]
    if not shapely.area(polygons).sum():
        raise OboaError(
            "The extent has no polygon, so it covers no ground. Buffer its points or lines first."
        )
    boundary = shapely.union_all(polygons)
    if cut := grid.cut_to(boundary):
        return cut, files
    west, south, east, north = boundary.bounds
    in_degrees = grid.crs and grid.crs.is_projected and max(-west, east) <= 180 and max(-south, north) <= 90
    remedy = (
        "For bounds in degrees, write {bounds: [...], crs: EPSG:4326}, or --extent W,S,E,N,EPSG:4326."
        if in_degrees
        else "Check its CRS, and that x comes before y."
    )
    raise OboaError(
        f"The extent holds no pixel of the image. It spans {describe_bounds(boundary.bounds, grid.crs)}; the "
        f"image spans {grid.bounds_text}. {remedy}"
    )


def extent_entry(extent: Any, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    """Any form of an extent as a mapping with its `path` or its `bounds`."""
    if isinstance(extent, Mapping):
        for key in extent.keys() - set(_KEYS):
            raise OboaError(f"An extent has no '{key}'. {suggest(str(key), _KEYS)}")
        if ("path" in extent) == ("bounds" in extent):
            raise OboaError("Give the extent either its 'path' or its 'bounds'.")
        return extent
    if isinstance(extent, str) and extent not in inputs:
        words = extent.strip("[]() ").replace(",", " ").split()
        if len(words) > 1 and _is_number(words[0]) and _is_number(words[1]):
            has_crs = len(words) == 5 and not _is_number(words[4])
            return {"bounds": words[:4], "crs": words[4]} if has_crs else {"bounds": words}
    return {"bounds" if isinstance(extent, list | tuple | np.ndarray) else "path": extent}


def bounds_polygon(entry: Mapping[str, Any], target: Any) -> Any:
    """The polygon, in the CRS `target`, of an `extent_entry` that has `bounds`."""
    crs = parse_crs("extent", entry["crs"]) if entry.get("crs") else target
    return _projected(_box(entry["bounds"], crs), crs, target)[0]


def _shapes(
    given: Mapping[str, Any], grid: Grid, inputs: Mapping[str, Any], folder: Path
) -> tuple[Any, tuple[Path, ...]]:
    """The extent's geometries in the grid's CRS, and their files."""
    import shapely

    source, crs = given.get("path"), given.get("crs")
    if "bounds" in given:
        return [bounds_polygon(given, grid.crs)], ()
    if isinstance(source, shapely.Geometry):
        return _projected(source, crs and parse_crs("extent", crs), grid.crs), ()
    if source is not None and hasattr(source, "geometry") and hasattr(source, "to_frame"):
        source = source.to_frame("geometry")  # A GeoSeries becomes a GeoDataFrame.
    named = inputs.get(source) if isinstance(source, str) else None
    opened = named or _open(source, given.get("layer"), crs, inputs, folder)
    if isinstance(opened, VectorInput):
        return opened.frame(grid.crs, grid).geometry.to_numpy(), opened.paths
    return _projected(opened.grid.footprint, opened.grid.crs, grid.crs), opened.paths


def _open(
    source: Any, layer: str | None, crs: Any, inputs: Mapping[str, Any], folder: Path
) -> RasterInput | VectorInput:
    if isinstance(source, str) and source.isidentifier() and not Path(folder, source).exists():
        raise OboaError(f"The extent '{source}' is neither an input nor a file. {suggest(source, inputs)}")
    if isinstance(source, str | os.PathLike):
        source = locate(os.fspath(source), folder)
    if is_vector_source(source):
        return open_vector("extent", source, layer=layer, crs=crs)
    if not isinstance(source, str):
        raise OboaError(f"The extent is given {source!r:.60}. Give {FORMS}.")
    return open_raster("extent", source, crs=crs)


def _box(bounds: Any, crs: Any) -> Any:
    import shapely

    listed = list(bounds) if isinstance(bounds, list | tuple | np.ndarray) else [bounds]
    if len(listed) != 4 or not all(map(_is_number, listed)):
        raise OboaError(
            f"The extent's bounds are {listed!r:.80}. Give four numbers: west, south, east, north."
        )
    west, south, east, north = map(float, listed)
    # GeoJSON and STAC write bounds across the antimeridian so.
    if crs and crs.is_geographic and west > 90 and east < -90:
        east += 360
    if west >= east or south >= north:
        raise OboaError(
            f"The extent's bounds run from x {west:.10g} to {east:.10g} and y {south:.10g} to {north:.10g}. "
            "Give them as west, south, east, north."
        )
    return shapely.box(west, south, east, north)


def _projected(geometry: Any, crs: Any, target: Any) -> list[Any]:
    import shapely

    if not crs or crs == target:
        return [geometry]
    if not target:
        raise OboaError("The extent has a CRS, but the image has none. Give the image's with `crs:`.")
    dense = shapely.segmentize(geometry, geometry.length / (4 * _PIECES_OF_A_SIDE))
    moved = shapely.transform(dense, transformer(crs.to_wkt(), target.to_wkt()).transform, interleaved=False)
    if not np.isfinite(moved.bounds).all():
        raise OboaError("The extent lies beyond the reach of the image's CRS. Check that x comes before y.")
    return [moved]


def _is_number(value: Any) -> bool:
    try:
        return isinstance(value, str | Real) and math.isfinite(float(value))
    except ValueError:
        return False
