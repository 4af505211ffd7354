"""Slope and aspect by Horn's method, in true degrees on any grid."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from oboa.errors import OboaError, listing
from oboa.expressions.functions import layer_function
from oboa.runtime.blocks import Window
from oboa.runtime.progress import log
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

# Horn's weights for the line of pixels before, through and after the centre.
_WEIGHTS = np.array([1, 2, 1], np.float32)


@layer_function(unit="degrees")
def slope(scene: Scene, elevation: Layer) -> Layer:
    """The steepness of the ground, from 0 (level) to 90, by Horn's method."""
    note_doubtful_unit(scene, elevation)
    return slope_layer(elevation, scene.grid)


@layer_function(unit="degrees", angular=True)
def aspect(scene: Scene, elevation: Layer) -> Layer:
    """The direction in which the ground falls, clockwise from true north; undefined where it is level."""
    return aspect_layer(elevation, scene.grid)


def note_doubtful_unit(scene: Scene, elevation: Layer) -> None:
    """Say, once, that elevations count as metres where arithmetic has dropped their file's feet."""
    if elevation.metres_per_unit is None and any(origin.in_feet for origin in elevation.origins):
        note = (
            f"'{elevation.name}' counts as metres, though its file uses feet. Feet need a factor of 0.3048."
        )
        scene.cached(note, lambda: log.info(note))


def slope_layer(elevation: Layer, grid: Grid) -> Layer:
    return surface_layer(_slope, elevation, grid)


def aspect_layer(elevation: Layer, grid: Grid) -> Layer:
    # A direction is the same in any unit.
    return replace(surface_layer(_aspect, replace(elevation, metres_per_unit=None), grid), angular=True)


def surface_layer(function: Callable[..., np.ndarray], elevation: Layer, grid: Grid) -> Layer:
    """A layer computed from the metres that the ground rises per metre towards true east and true north."""
    if math.isnan(elevation.metres_per_unit or 1):
        units = listing(sorted({f"'{each.other_unit}'" for each in elevation.origins if each.other_unit}))
        raise OboaError(
            f"'{elevation.name}' is in {units}, which is no known unit of length. Give its input a `unit:`, "
            "such as m or ft, or multiply it to get metres."
        )
    return Layer(grid.shape, partial(_read_surface, function, elevation, grid))


def _slope(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan(np.sqrt(east * east + north * north)))


def _aspect(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    downhill = np.degrees(np.arctan2(east, north)) + 180
    np.putmask(downhill, downhill >= 360, 0)
    np.putmask(downhill, (east == 0) & (north == 0), np.nan)
    return downhill


def _read_surface(
    function: Callable[..., np.ndarray], elevation: Layer, grid: Grid, window: Window
) -> np.ndarray:
    heights = elevation.read(window.grown(1))
    per_col, per_row = _rise_per_pixel(heights)
    rows, cols = np.ogrid[window.slices]
    steps = grid.steps(rows + 0.5, cols + 0.5) / (elevation.metres_per_unit or 1)
    (east_col, east_row), (north_col, north_row) = steps.astype(np.float32)
    area = east_col * north_row - east_row * north_col
    east = per_col * (north_row / area) - per_row * (north_col / area)
    north = per_row * (east_col / area) - per_col * (east_row / area)
    if function is _slope:  # It is the same whichever way north lies.
        return _slope(east, north)
    cosine, sine = grid.to_true_north(rows + 0.5, cols + 0.5)
    return function(east * cosine + north * sine, north * cosine - east * sine)


def _rise_per_pixel(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rise towards the next column and towards the next row, for all but the outermost pixels."""
    across, down = heights[:, 2:] - heights[:, :-2], heights[2:] - heights[:-2]
    per_col = (across[:-2] + 2 * across[1:-1] + across[2:]).astype(np.float32, copy=False) / 8
    per_row = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]).astype(np.float32, copy=False) / 8
    if np.isnan(heights).any():
        missing = np.isnan(heights[1:-1, 1:-1])
        beside_gap = np.isnan(per_col + per_row) & ~missing
        around = np.lib.stride_tricks.sliding_window_view(heights, (3, 3))[beside_gap]
        per_col[beside_gap] = _rise_beside_gap(around)
        per_row[beside_gap] = _rise_beside_gap(around.swapaxes(1, 2))
        per_col[missing] = per_row[missing] = np.nan
    return per_col, per_row


def _rise_beside_gap(around: np.ndarray) -> np.ndarray:
    """Horn's estimate is a weighted mean of six steps between neighbours. This takes those that are known."""
    steps = np.diff(around, axis=2)
    weights = ~np.isnan(steps) * _WEIGHTS[:, None]
    with np.errstate(invalid="ignore"):
        return np.nansum(steps * weights, axis=(1, 2)) / weights.sum(axis=(1, 2))
