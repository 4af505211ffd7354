"""Whether and how the tones of a scene are matched to those of the scene that they were fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from oboa.errors import listing
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.runtime.workers.blas import one_blas_thread
from oboa.scene.layer import Layer, values_at
from oboa.scene.radiometry.anchors import FEWEST_SHARED, mixed, recognition, simplest_mixing
from oboa.scene.radiometry.fitted_tones import Match, Tones, sample_pixels, standardising

if TYPE_CHECKING:
    from oboa.inputs.rasters import RasterInput
    from oboa.scene.scene import Scene

# Unasked, a scene is matched only if that raises `recognition` by this much. Lesser gains came with floods
# that were matched away, and did the maps of unchanged ground little good.
_CLEAR_GAIN = 0.25
# Below this `recognition`, the two dates have next to nothing in common.
_UNRECOGNISED = 0.1
# The side of the windows in which all bands are read at once, which is small in case they are many.
_WINDOW = 256


def matched(scene: Scene, fitted: Tones, layers: Sequence[Layer]) -> Tones:
    """Tones that `oboa.apply` has brought from another scene, with their match to this one if it has any."""
    fits, kept = scene.fits, scene.fits.kept
    if not kept:
        return fitted
    name = f"match to {key_of(fitted.centre, fitted.gain)}"
    if not kept.steps:
        return replace(fitted, match=fits[name]) if name in fits.of_kind(Match) else fitted
    with one_blas_thread():
        find = partial(_find_match, scene, fitted, layers, kept.match)
        return replace(fitted, match=fits.fit(name, (*layers, kept.match), find, cached=False, anew=True))


def _find_match(scene: Scene, fitted: Tones, layers: Sequence[Layer], wanted: bool | None) -> Match | None:
    inputs = {origin.input for layer in layers for origin in layer.origins}
    dates = {day for layer in layers for day in layer.dates}
    # Mixing the layers of several dates or inputs could wipe out the very change that they are to show.
    if wanted is False or (wanted is None and max(len(inputs), len(dates)) > 1):
        return None
    then, bands = _on_shared_ground(scene, fitted, layers)
    names = listing([layer.name for layer in layers], 4)
    if len(then) < FEWEST_SHARED:
        if not wanted:
            return None
        log.info(
            f"Matched {names} to the mean and deviation of the first scene, since too few of the pixels "
            "that were kept of it lie on this one."
        )
        centre, gain = standardising(sample_pixels(layers, scene.workspace)[0][0])
        return Match(centre, gain.astype("f4"), np.eye(fitted.count + 1, fitted.count, dtype="f4"))

    centre, gain = standardising(bands)
    now = fitted.of_standardised((bands - centre[:, None]) * gain[:, None]).T
    unmatched = fitted.of_standardised((bands - fitted.centre[:, None]) * fitted.gain[:, None]).T
    if (mixing := simplest_mixing(then, now, unmatched)) is None:
        return None
    before, after = recognition(then, unmatched), recognition(then, mixed(now, mixing))
    if wanted or after - before >= _CLEAR_GAIN:
        log.info(
            f"Matched {names} to the first scene by {len(then):,} pixels of the same ground. Their likeness "
            f"went from {before:.2f} to {after:.2f}. If most of it has truly changed, add --no-match."
        )
        return Match(centre, gain.astype("f4"), mixing)
    if before < _UNRECOGNISED:
        log.warning(
            f"In {names}, this scene looks nothing like the first one on the same ground, and cannot safely "
            "be matched to it. Unless most of the ground has truly changed, the map is wrong. Try --match, "
            "or train on samples of this scene."
        )
    return None


def _on_shared_ground(scene: Scene, fitted: Tones, layers: Sequence[Layer]) -> tuple[np.ndarray, np.ndarray]:
    """The tones of the anchors that have values on this scene, a row each, and their bands, a column each."""
    if not fitted.anchors:
        return np.empty(0), np.empty(0)
    # An extent may hold too few anchors, or only one cover, so the image's own bands are read beyond it.
    if scene.grid.whole and all(_is_band_of(scene.image, layer) for layer in layers):
        places, then = fitted.anchors.on(scene.image.grid)
        read = partial(scene.image.excerpt, workspace=scene.workspace, bands=[each.name for each in layers])
        bands = values_at(read, scene.image.grid.shape, places[:, 0], places[:, 1], float, side=_WINDOW)
        bands = bands.reshape(len(layers), len(places))
    else:
        places, then = fitted.anchors.on(scene.grid)
        pick = partial(values_at, shape=scene.grid.shape, rows=places[:, 0], cols=places[:, 1], dtype=float)
        bands = np.array([pick(layer.read, workspace=scene.workspace) for layer in layers])
    seen = np.isfinite(bands).any(axis=0)
    return then[seen], bands[:, seen]


def _is_band_of(image: RasterInput, layer: Layer) -> bool:
    return layer.name in image.bands and {origin.input for origin in layer.origins} == {image.name}
