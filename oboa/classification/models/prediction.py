"""The layers that a per-pixel classifier gives: its class map, and a class's membership."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oboa.classification.models.model import Model
from oboa.runtime.blocks import LABEL, Raster, Window, blocks
from oboa.runtime.cache import Stored
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import label_number
from oboa.scene.layer import Layer


@dataclass(frozen=True, eq=False)
class Prediction:
    """Reads a window of the class map or, given a `code`, of that class's membership."""

    model: Model
    layers: Sequence[Layer]
    code: int | None = None

    def __call__(self, window: Window) -> np.ndarray:
        if self.code is not None:
            return self.memberships(window)[self.code]
        return _class_map(self.model.labels, self.best(window))

    def best(self, window: Window) -> np.ndarray:
        """The place of each pixel's class among the labels; -1 where it has none."""
        return self.model.best(self._columns(window)).reshape(window.shape)

    def memberships(self, window: Window) -> np.ndarray:
        """Every class's, with shape (classes, rows, columns)."""
        return self.model.memberships(self._columns(window)).astype(np.float32).reshape(-1, *window.shape)

    def stored(self, codes: Sequence[int | None], workspace: Workspace) -> list[Layer]:
        """Some classes' memberships or, for [None], the class map, made in one pass and cached."""
        shape = self.layers[0].shape
        keys = {code: ("prediction", self.model, self.layers, code) for code in codes}
        found = {code: workspace.cache.find(key) for code, key in keys.items()}
        rasters = {code: each.labels for code, each in found.items() if each and each.labels is not None}
        if missing := {code: workspace.new_raster(shape, LABEL) for code in codes if code not in rasters}:
            workspace.run(_store_block, blocks(shape), self, missing, label="Classifying pixels")
        for code, raster in missing.items():
            workspace.cache.keep(keys[code], Stored([], raster))
        rasters |= missing
        return [replace(self, code=code)._from_raster(rasters[code]) for code in codes]

    def as_layer(self) -> Layer:
        categories = dict(zip(category_numbers(self.model.labels), self.model.labels, strict=True))
        return Layer(self.layers[0].shape, self, categories if self.code is None else None)

    def _columns(self, window: Window) -> list[np.ndarray]:
        return [layer.read(window).ravel() for layer in self.layers]

    def _from_raster(self, raster: Raster) -> Layer:
        is_map = self.code is None
        reader = partial(_read_map, self.model.labels, raster) if is_map else partial(_read_floats, raster)
        return replace(self.as_layer(), reader=reader)


def _store_block(window: Window, prediction: Prediction, rasters: dict[int | None, Raster]) -> None:
    """The cache keeps rasters of labels, so those hold the bits of float32 memberships or of `best`."""
    memberships = np.empty(0) if None in rasters else prediction.memberships(window)
    for code, raster in rasters.items():
        values = prediction.best(window) if code is None else memberships[code]
        raster[window.slices] = values.view(LABEL)


def _read_floats(raster: Raster, window: Window) -> np.ndarray:
    return raster[window.slices].view(np.float32)


def _read_map(labels: Sequence[str], raster: Raster, window: Window) -> np.ndarray:
    return _class_map(labels, raster[window.slices].view(np.int32))


def _class_map(labels: Sequence[str], best: np.ndarray) -> np.ndarray:
    """The codes of the best labels, as float64 where float32 would round a long code."""
    numbers = np.array([*category_numbers(labels), np.nan])
    return numbers.astype(np.float32 if np.nanmax(np.abs(numbers)) < 2**24 else np.float64)[best]


def category_numbers(labels: Sequence[str]) -> list[int]:
    """Each label's code in a class map: itself if all are whole numbers, or else its place, from 1."""
    numbers = [number for number in map(label_number, labels) if number is not None]
    return numbers if len(numbers) == len(labels) else list(range(1, len(labels) + 1))
