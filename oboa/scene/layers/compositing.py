"""The pixel work on time series: composites of many dates, and gaps filled in time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oboa.runtime.blocks import BLOCK, Raster, Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, Origin, raster_layer

# A composite holds no more values than this at once, however many dates it has.
_MOST_VALUES = 2**23
# Filling holds a float32 and an int16 for each pixel of a block on each date.
_BYTES_PER_VALUE = 6


def composite_layer(layers: Sequence[Layer], by: str) -> Layer:
    """Each pixel's median, mean, min or max over the layers that are defined there."""
    extremes: dict[str, Any] = {"min": np.fmin.reduce, "max": np.fmax.reduce}
    reduction = (extremes | {"median": _median, "mean": _mean})[by]
    return Layer(
        layers[0].shape, partial(_read_composite, reduction, tuple(layers)), origins=_origins(layers)
    )


def filled_layers(layers: Sequence[Layer], days: Sequence[int], workspace: Workspace) -> dict[int, Layer]:
    """For each distinct day a layer without gaps, wherever a pixel has a value on any day."""
    shape, known = layers[0].shape, sorted(set(days))
    daily = [
        composite_layer([each for each, own in zip(layers, days, strict=True) if own == day], "mean")
        for day in known
    ]
    purpose = f"Filling the gaps in {len(known):,} dates"
    windows = blocks(shape)
    block_bytes = min(BLOCK, shape[0]) * min(BLOCK, shape[1]) * len(known) * _BYTES_PER_VALUE
    workspace.require(block_bytes * min(workspace.workers, len(windows)), purpose, "use fewer --workers")
    workspace.require_disk(shape[0] * shape[1] * len(known) * 4, purpose)
    rasters = [workspace.new_raster(shape, np.float32) for _ in known]
    workspace.run(_fill_block, windows, daily, np.array(known, np.float32), rasters, label="Filling gaps")
    return {
        day: replace(raster_layer(raster), origins=_origins(layers))
        for day, raster in zip(known, rasters, strict=True)
    }


def _origins(layers: Sequence[Layer]) -> frozenset[Origin]:
    return frozenset().union(*(layer.origins for layer in layers))


def _read_composite(
    reduction: Callable[[np.ndarray], np.ndarray], layers: Sequence[Layer], window: Window
) -> np.ndarray:
    if len(layers) == 1:
        return layers[0].read(window)
    rows, cols = window.shape
    strips = blocks(window.shape, max(1, _MOST_VALUES // (len(layers) * cols)), cols)
    result = np.empty((rows, cols), np.float32)
    for strip in strips:
        result[strip.slices] = reduction(_stacked(layers, strip.moved(window.top, window.left)))
    return result


def _stacked(layers: Sequence[Layer], window: Window) -> np.ndarray:
    values = np.empty((len(layers), *window.shape), np.float32)
    for place, layer in zip(values, layers, strict=True):
        place[:] = layer.read(window)
    return values


def _median(values: np.ndarray) -> np.ndarray:
    """As `np.nanmedian`, which takes several times as long. Sorting puts undefined values last."""
    count = len(values) - np.isnan(values).sum(axis=0)
    values.sort(axis=0)
    middles = np.take_along_axis(values, np.array([(count - 1) // 2, count // 2]), axis=0)
    return middles.mean(axis=0)


def _mean(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return values.sum(axis=0, where=known) / known.sum(axis=0)


def _fill_block(window: Window, layers: Sequence[Layer], days: np.ndarray, rasters: Sequence[Raster]) -> None:
    """One pass notes each pixel's last defined date so far, and one backwards fills from both sides."""
    values = _stacked(layers, window).reshape(len(layers), -1)
    before = np.full(values.shape, -1, np.int16)
    for index, each in enumerate(values):
        before[index] = np.where(np.isnan(each), before[index - 1] if index else -1, index)
    after = np.full(values.shape[1], -1, np.int16)
    for index in reversed(range(len(layers))):
        np.putmask(after, before[index] == index, index)
        gaps = np.flatnonzero(before[index] != index)
        # A pixel with a value on one side only takes that value. One with none takes an undefined one.
        first, last = before[index, gaps], after[gaps]
        first, last = np.where(first < 0, last, first), np.where(last < 0, first, last)
        share = (days[index] - days[first]) / np.maximum(days[last] - days[first], 1)
        values[index, gaps] = values[first, gaps] + (values[last, gaps] - values[first, gaps]) * share
        rasters[index][window.slices] = values[index].reshape(window.shape)
