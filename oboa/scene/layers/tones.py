"""`tones`: an image's bands as a stack to segment by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.expressions.functions import layer_function
from oboa.runtime.blocks import Raster, Window, blocks
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer, raster_layer
from oboa.scene.radiometry.fitted_tones import MOST_PLAIN_BANDS, Tones, fit_tones
from oboa.scene.radiometry.scene_matching import matched

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

# Objects are outlined by this many components. The later ones would mostly add noise.
OUTLINING_COMPONENTS = 8
# `tones` has the standard deviation of a typical 8-bit band, for which segmentation's options are meant.
SPREAD = 30


def _members(arguments: Mapping[str, Any]) -> int:
    bands = len(arguments["layers"])
    return bands if bands <= MOST_PLAIN_BANDS else OUTLINING_COMPONENTS


@layer_function(members=_members)
def tones(scene: Scene, *layers: Layer, number: int | None = None) -> Layer:
    """A stack to segment by, in which every band counts alike, as in `tones(image)`.

    Each band gets mean 0 and standard deviation 30. Over 16 bands are condensed into their first 8 minimum
    noise fractions. A band's gaps are filled from the pixel's other bands. `number` picks one member.
    """
    assert number is not None
    name = f"tones of {', '.join(layer.name for layer in layers)}"
    fitted = matched(scene, scene.fits.fit(name, tuple(layers), lambda: fit_tones(scene, layers)), layers)
    if not (fitted.is_condensed or fitted.match):
        return Layer(scene.grid.shape, partial(_read_band, fitted, layers, number - 1))
    # Each of these tones takes a reading of all bands, so they are worked out together, once.
    stored = scene.cached(("tones", *layers), lambda: _stored(fitted, layers, scene.workspace))
    return raster_layer(stored[number - 1])


def _read_band(fitted: Tones, layers: Sequence[Layer], index: int, window: Window) -> np.ndarray:
    values = (layers[index].read(window) - float(fitted.centre[index])) * fitted.gain[index]
    if np.isnan(values).any():
        values = fitted.read(layers, window)[index]
    return SPREAD * values.astype(np.float32, copy=False)


def _stored(fitted: Tones, layers: Sequence[Layer], workspace: Workspace) -> list[Raster]:
    count = OUTLINING_COMPONENTS if fitted.is_condensed else fitted.count
    rasters = [workspace.new_raster(layers[0].shape, np.float32) for _ in range(count)]
    workspace.run(_store_block, blocks(layers[0].shape), fitted, layers, rasters, label="Mixing bands")
    return rasters


def _store_block(window: Window, fitted: Tones, layers: Sequence[Layer], rasters: Sequence[Raster]) -> None:
    for raster, values in zip(rasters, fitted.read(layers, window), strict=False):
        raster[window.slices] = SPREAD * values
