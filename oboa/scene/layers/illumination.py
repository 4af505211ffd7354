"""How the sun strikes the terrain, and three corrections that take that shading out of an image."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from oboa.errors import OboaError, listing
from oboa.expressions.functions import layer_function
from oboa.expressions.operators import HOLDS
from oboa.expressions.terms import Call, inputs_of
from oboa.inputs.acquisition import sun_angle
from oboa.inputs.rasters import RasterInput
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.scene.layer import Layer, describe, pixelwise
from oboa.scene.layers.terrain import note_doubtful_unit, surface_layer
from oboa.scene.statistics import JointMoments, pooled

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

# Ground with less illumination than this is lit by the sky more than by the sun. The corrections would
# divide by nearly nothing there, so they neither learn from it nor change it.
SHADE = 0.05
# Less variance in illumination than this is rounding, not relief.
_NO_RELIEF = 1e-10
_ANGLES = ("sun_elevation", "sun_azimuth")


def _check_sun(scene: Scene, call: Call) -> None:
    """Refuse angles that neither the call nor any input of its band gives."""
    band = call.arguments.get("band")
    inputs = sorted(inputs_of(band)) if band else [scene.image.name]
    rasters = _rasters(scene, inputs)
    tagged = [name for name in _ANGLES if any(sun_angle(each.tags, name) is not None for each in rasters)]
    if missing := [name for name in _ANGLES if name not in (*call.arguments, *tagged)]:
        raise _no_angles(call.declaration.name, missing, inputs)


@layer_function(check=_check_sun)
def illumination(
    scene: Scene, elevation: Layer, sun_elevation: float | None = None, sun_azimuth: float | None = None
) -> Layer:
    """The cosine of the angle between the sun and the ground's normal: 1 facing the sun, below 0 turned away.

    The sun's angles are in degrees, and by default those of the first input.
    """
    sun = _sun(scene, "illumination", [scene.image.name], sun_elevation, sun_azimuth)
    return _incidence(scene, elevation, sun)


@layer_function(check=_check_sun)
def lambertian(
    scene: Scene,
    band: Layer,
    elevation: Layer,
    sun_elevation: float | None = None,
    sun_azimuth: float | None = None,
) -> Layer:
    """A band or stack as it would look on level ground: L cos z / cos i. It overcorrects dim slopes.

    z is the sun's zenith angle and cos i the `illumination`. The sun's angles are in degrees, and by default
    those of the band's input. Self-shadowed pixels keep their values.
    """
    sun = _sun(scene, "lambertian", _inputs_of(band), sun_elevation, sun_azimuth)
    return _corrected(partial(_shifted_cosine, sun.height, 0), band, _incidence(scene, elevation, sun))


@layer_function(check=_check_sun)
def minnaert(
    scene: Scene,
    band: Layer,
    elevation: Layer,
    sun_elevation: float | None = None,
    sun_azimuth: float | None = None,
    *,
    cover: Layer | None = None,
    k: float | None = None,
) -> Layer:
    """Like `lambertian`, but L cos e (cos z / (cos i cos e))^k, with e the slope and k fitted to the band.

    Unless `k` is given, it is the slope of ln(L cos e) on ln(cos i cos e), over the pixels where the
    condition `cover` holds.
    """
    sun = _sun(scene, "minnaert", _inputs_of(band), sun_elevation, sun_azimuth)
    layers = band, _incidence(scene, elevation, sun), _incidence(scene, elevation, _OVERHEAD)
    if k is None:
        k = _constant(scene, "minnaert", _minnaert_variables, layers, cover)
    return band if k is None else _corrected(partial(_minnaert, sun.height, k), *layers)


@layer_function(check=_check_sun)
def c_correction(
    scene: Scene,
    band: Layer,
    elevation: Layer,
    sun_elevation: float | None = None,
    sun_azimuth: float | None = None,
    *,
    cover: Layer | None = None,
    c: float | None = None,
) -> Layer:
    """Like `lambertian`, but L (cos z + c) / (cos i + c), with c fitted to the band.

    Unless `c` is given, it is the intercept over the slope of L on cos i, over the pixels where the
    condition `cover` holds.
    """
    sun = _sun(scene, "c_correction", _inputs_of(band), sun_elevation, sun_azimuth)
    layers = band, _incidence(scene, elevation, sun)
    if c is None:
        c = _constant(scene, "c_correction", _c_variables, layers, cover)
    return band if c is None else _corrected(partial(_shifted_cosine, sun.height, c), *layers)


@dataclass(frozen=True)
class _Sun:
    """A unit vector towards the sun."""

    east: float
    north: float
    height: float

    def cosine(self, rise_east: np.ndarray, rise_north: np.ndarray) -> np.ndarray:
        towards_sun = self.height - self.east * rise_east - self.north * rise_north
        return towards_sun / np.sqrt(1 + rise_east * rise_east + rise_north * rise_north)


# Under a sun overhead, the illumination is the cosine of the slope.
_OVERHEAD = _Sun(0, 0, 1)


def _inputs_of(layer: Layer) -> list[str]:
    return sorted({origin.input for origin in layer.origins})


def _sun(
    scene: Scene, function: str, inputs: list[str], elevation: float | None, azimuth: float | None
) -> _Sun:
    rasters, given = _rasters(scene, inputs), dict(zip(_ANGLES, (elevation, azimuth), strict=True))
    angles = {name: _tagged(rasters, name) if angle is None else angle for name, angle in given.items()}
    if missing := [name for name, angle in angles.items() if angle is None]:
        raise _no_angles(function, missing, inputs)
    above, around = (math.radians(angle or 0) for angle in angles.values())
    if not 0 < above <= math.pi / 2:
        raise OboaError(
            f"{function} has sun_elevation={math.degrees(above):g}. Give the sun's angle above the horizon, "
            "over 0 and up to 90 degrees."
        )
    return _Sun(math.cos(above) * math.sin(around), math.cos(above) * math.cos(around), math.sin(above))


def _rasters(scene: Scene, inputs: list[str]) -> list[RasterInput]:
    return [source for name in inputs if isinstance(source := scene.inputs[name], RasterInput)]


def _no_angles(function: str, missing: list[str], inputs: list[str]) -> OboaError:
    return OboaError(
        f"{function} needs {' and '.join(missing)}, which the tags of '{listing(inputs)}' do not give. "
        f"Add {', '.join(f'{name}=DEGREES' for name in missing)} to the call, or name a Landsat MTL file "
        "on the input, as in 'metadata: scene_MTL.txt'."
    )


def _tagged(rasters: Iterable[RasterInput], name: str) -> float | None:
    found = {angle: raster.name for raster in rasters if (angle := sun_angle(raster.tags, name)) is not None}
    if len(found) > 1:
        raise OboaError(
            f"The inputs {listing(found.values())} differ in {name}. Correct each by itself, and combine "
            "them afterwards."
        )
    return next(iter(found), None)


def _incidence(scene: Scene, elevation: Layer, sun: _Sun) -> Layer:
    """The illumination as a stored layer, because every band's fit and correction reads it."""
    note_doubtful_unit(scene, elevation)
    key = key_of("illumination", elevation.key, sun)
    layer = replace(surface_layer(sun.cosine, elevation, scene.grid), key=key)
    return scene.cached(key, lambda: layer.stored(scene.workspace))


_Variables = Callable[..., list[np.ndarray]]


def _constant(
    scene: Scene, function: str, variables: _Variables, layers: tuple[Layer, ...], cover: Layer | None
) -> float | None:
    """A correction's k or c, by least squares over the sunlit pixels; None where there is no shading."""
    title = f"{function} of {describe(layers[:1], scene.image.name)}{f' in {cover.name}' if cover else ''}"

    def fit() -> tuple[float, float, int] | None:
        windows, label = blocks(scene.grid.shape), f"Fitting {function}"
        parts = scene.workspace.map(_block_moments, windows, variables, layers, cover, label=label)
        return _line(title, pooled(parts))

    line = scene.fits.fit(title, [*layers, cover] if cover else layers, fit)
    if line is None:
        log.info(f"{title}: the terrain cast no shading to fit on, so the values stay as they are.")
        return None
    slope, intercept, pixels = line
    symbol, constant = ("k", slope) if function == "minnaert" else ("c", intercept / slope)
    scene.fits.results[title] = {symbol: constant, "pixels": pixels}
    log.info(f"{title}: {symbol} = {constant:.3f}, fitted on {pixels:,} pixels.")
    return constant


def _line(title: str, found: JointMoments) -> tuple[float, float, int] | None:
    """The slope, the intercept and the number of pixels."""
    if found.count < 3:
        raise OboaError(
            f"The {title} has {found.count} sunlit pixels with a value and an elevation to fit on. "
            "Check the cover's condition and the sun's angles; minnaert also needs values above 0."
        )
    (variance, covariance), (mean_x, mean_y) = (found.scatter[0] / found.count).tolist(), found.mean.tolist()
    if variance < _NO_RELIEF or covariance == 0:
        return None
    return covariance / variance, mean_y - mean_x * covariance / variance, found.count


def _block_moments(
    window: Window, variables: _Variables, layers: tuple[Layer, ...], cover: Layer | None
) -> JointMoments:
    values = [layer.read(window) for layer in layers]
    chosen = values[1] > SHADE
    if cover:
        chosen &= cover.read(window) >= HOLDS
    with np.errstate(all="ignore"):
        return JointMoments.of(variables(*(each[chosen] for each in values)))


def _minnaert_variables(band: np.ndarray, incidence: np.ndarray, tilt: np.ndarray) -> list[np.ndarray]:
    return [np.log(incidence * tilt), np.log(band * tilt)]


def _c_variables(band: np.ndarray, incidence: np.ndarray) -> list[np.ndarray]:
    return [incidence, band]


def _corrected(correction: Callable[..., np.ndarray], band: Layer, *terrain: Layer) -> Layer:
    return replace(pixelwise(correction, band, *terrain), origins=band.origins)


def _minnaert(
    height: float, k: float, band: np.ndarray, incidence: np.ndarray, tilt: np.ndarray
) -> np.ndarray:
    return np.where(incidence <= SHADE, band, band * tilt * (height / (incidence * tilt)) ** k)


def _shifted_cosine(height: float, c: float, band: np.ndarray, incidence: np.ndarray) -> np.ndarray:
    # A negative c moves the division by nothing out of the shade and into the light.
    shaded = (incidence <= SHADE) | ((incidence + c) * math.copysign(1, height + c) <= SHADE)
    return np.where(shaded, band, band * ((height + c) / (incidence + c)))
