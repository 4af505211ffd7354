"""The geometry of a raster as one value, and its pixels' true size on the ground."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.crs import CRS

from oboa.errors import OboaError
from oboa.runtime.blocks import Shape, Window
from oboa.runtime.keys import key_of
from oboa.scene.ground import interpolate_steps, measure_steps
from oboa.scene.pixel_mask import PixelMask

# Up to this error in lengths a projection's own units count, so that areas and slopes agree with a GIS.
MOST_DISTORTION = 0.01


@dataclass(frozen=True)
class Grid:
    """Shape, transform and CRS. Position (0, 0) is the outer corner of the first pixel.

    Attributes
    ----------
    boundary : of a grid cut to an extent, that extent as a shapely polygon in map coordinates. Only pixels
        with their centres inside it count.
    whole : the grid that it was cut from.
    """

    shape: Shape
    transform: Affine
    crs: CRS | None
    boundary: Any = None
    whole: Grid | None = None

    @classmethod
    def of_pixels(cls, shape: Shape) -> Grid:
        """The grid of a picture with no georeferencing: the right way up, where QGIS would draw it."""
        return cls(shape, Affine(1, 0, 0, 0, -1, 0), None)

    @cached_property
    def key(self) -> str:
        key = key_of(self.shape, self.transform[:6], self.crs and self.crs.to_wkt())
        return key if self.boundary is None else key_of(key, self.boundary.wkb)

    def part(self, window: Window) -> Grid:
        """The plain grid of a window's pixels."""
        return Grid(window.shape, self.transform @ Affine.translation(window.left, window.top), self.crs)

    def cut_to(self, polygon: Any) -> Grid | None:
        """The smallest part that holds every pixel with its centre in the polygon; None if there is none."""
        import shapely

        parts = shapely.get_parts(shapely.intersection(polygon, self.footprint))
        boundary = shapely.union_all(parts[shapely.area(parts) > 0])
        if boundary.is_empty:
            return None
        left, top, right, bottom = np.round(self.in_pixels(boundary).bounds, 6)
        window = Window(*(int(np.floor(edge + 0.5)) for edge in (top, left, bottom, right)))
        if min(window.shape) < 1:
            return None
        cut = replace(self.part(window), boundary=boundary, whole=self)
        return cut if cut.mask is None or cut.mask.count else None

    @property
    def footprint(self) -> Any:
        """The ground that counts, as a shapely polygon: the boundary, or else the grid's own outline."""
        import shapely

        if self.boundary is not None:
            return self.boundary
        rows, cols = self.shape
        return shapely.Polygon(np.column_stack(self.to_map([0, 0, rows, rows], [0, cols, cols, 0])))

    @cached_property
    def mask(self) -> PixelMask | None:
        """The pixels inside the boundary; None where that is all of them."""
        if self.boundary is None:
            return None
        mask = PixelMask(self.in_pixels(self.boundary), self.shape)
        return None if mask.covers(Window(0, 0, *self.shape)) else mask

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north, whichever way the grid is turned."""
        rows, cols = self.shape
        x, y = self.to_map([0, 0, rows, rows], [0, cols, 0, cols])
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def bounds_text(self) -> str:
        """The bounds and the CRS, in words for a message."""
        return describe_bounds(self.bounds, self.crs)

    def to_map(self, rows: ArrayLike, cols: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Map x and y of fractional pixel positions."""
        return _apply(self.transform, cols, rows)

    def to_pixels(self, x: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Fractional rows and columns of map positions."""
        cols, rows = _apply(~self.transform, x, y)
        return rows, cols

    def in_pixels(self, geometries: Any) -> Any:
        """Shapely geometries in pixel coordinates, with the column as x and the row as y."""
        import shapely

        return shapely.transform(geometries, lambda xy: np.column_stack(self.to_pixels(*xy.T)[::-1]))

    def holds(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Which fractional pixel positions lie on the grid's rectangle."""
        return (rows >= 0) & (rows < self.shape[0]) & (cols >= 0) & (cols < self.shape[1])

    @cached_property
    def uniform(self) -> bool:
        """Whether all pixels have the same size on the ground."""
        if not self.crs or not (self.crs.is_projected or self.crs.is_geographic):
            return True
        # Web Mercator puts the ellipsoid's latitudes on a sphere, so its lengths are true nowhere.
        if self.crs.is_geographic or self.crs.to_dict().get("nadgrids") == "@null":
            return False
        measured = np.moveaxis(self._measure(nodes=5), (0, 1), (2, 3))
        stretch = np.linalg.svd(measured @ np.linalg.inv(self._nominal_steps), compute_uv=False)
        return bool(np.abs(stretch - 1).max() <= MOST_DISTORTION)

    def steps(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """Metres covered by one pixel at these positions, with shape (2, 2) + the positions' shape.

        The first axis is (east, north) and the second (next column, next row). On a uniform grid
        the positions' axes have length 1, and broadcast.
        """
        if self.uniform:
            return self._nominal_steps.reshape((2, 2) + (1,) * max(np.ndim(rows), np.ndim(cols)))
        return interpolate_steps(self._measured_steps, self.shape, rows, cols)

    def to_true_north(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """The cosine and sine of the true bearing of the direction that `steps` calls north."""
        if not (self.uniform and self.crs and self.crs.is_projected):
            return np.array([1, 0], np.float32)
        return interpolate_steps(self._bearings_of_north, self.shape, rows, cols)[0]

    def pixel_area(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """Square metres of one pixel at these positions; broadcasts like `steps`."""
        (east_col, east_row), (north_col, north_row) = self.steps(rows, cols)
        return np.abs(east_col * north_row - east_row * north_col)

    @property
    def central_pixel_area(self) -> float:
        """Square metres of the pixel in the middle, for work that needs one size for all of them."""
        return self.pixel_area(self.shape[0] / 2, self.shape[1] / 2).item()

    @property
    def _nominal_steps(self) -> np.ndarray:
        metres = self.crs.units_factor[1] if self.crs else 1.0
        return np.array(self.transform[:6], float).reshape(2, 3)[:, :2] * metres

    @cached_property
    def _measured_steps(self) -> np.ndarray:
        return self._measure(nodes=65)

    @cached_property
    def _bearings_of_north(self) -> np.ndarray:
        """On a lattice, the rotation that comes closest to taking the nominal steps to the true ones."""
        turn = np.einsum("ij...,jk->ik...", self._measure(nodes=17), np.linalg.inv(self._nominal_steps))
        bearing = np.arctan2(turn[0, 1] - turn[1, 0], turn[0, 0] + turn[1, 1])
        return np.array([[np.cos(bearing), np.sin(bearing)]], np.float32)

    def _measure(self, nodes: int) -> np.ndarray:
        steps = measure_steps(self.crs, self.to_map, self.shape, nodes)
        if np.isnan(steps).all():
            raise OboaError(
                f"The scene's coordinates ({self.bounds_text}) are not on the globe, so its CRS must be "
                "wrong. Assign the right one, for example with gdal_edit -a_srs."
            )
        return steps


def parse_crs(name: str, crs: object) -> CRS:
    """The CRS that the input `name` is given."""
    try:
        return CRS.from_user_input(crs)
    except ValueError as error:
        raise OboaError(f"The crs of '{name}', '{crs}', is not known. Write it like EPSG:32633.") from error


def describe_bounds(bounds: Iterable[float], crs: Any) -> str:
    """Bounds and a CRS of rasterio or of pyproj, in words for a message."""
    west, south, east, north = bounds
    code = crs and crs.to_authority()
    name = ":".join(code) if code else "a custom CRS" if crs else "no CRS"
    return f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g} in {name}"


def _apply(transform: Affine, first: ArrayLike, second: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    u, v = np.asarray(first, float), np.asarray(second, float)
    return transform.a * u + transform.b * v + transform.c, transform.d * u + transform.e * v + transform.f
