"""A first ruleset for an image: its bands, the indices they allow, and thresholds that fit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oboa.advice.first_classes import FirstRules, add_cover, add_terrain, add_thirds
from oboa.advice.first_input import FirstInputs, band_roles
from oboa.advice.ruleset_text import commented
from oboa.advice.trials import Trials
from oboa.errors import OboaError
from oboa.inputs.rasters import RasterInput
from oboa.runtime.progress import silenced

OBJECT_PIXELS, FEWEST_OBJECTS = 60, 300
# Bright cloud and snow reflect a little more than all of the light.
_MOST_REFLECTANCE = 1.5
_HEADING = """\
# A first map, to be edited. Its thresholds were fitted to this image's values, not to ground truth.
# `oboa run` makes the map, `oboa check` finds mistakes, `oboa features` lists what rules can use.
oboa: 1
"""


def init(
    image: Any,
    output: str | Path = "ruleset.yaml",
    *,
    dem: str | Path | None = None,
    bands: Sequence[str] | None = None,
    extent: Any = None,
    workers: int | None = None,
    memory: int | str | None = None,
) -> Path:
    """Write a first ruleset for an image, ready to run and to edit, and return its path.

    Parameters
    ----------
    image : a file or product, a list of them, or a mapping of `path` and other options of an input.
    output : the ruleset to write. An existing file is left alone.
    dem : an elevation model, on any grid.
    bands : names for all bands, or the bands to use of a product.
    extent : the area to map, as in a ruleset.
    workers, memory : threads, and a cap such as "2GB". They never change the result.
    """
    path = Path(output)
    if path.exists():
        raise OboaError(f"{path} exists already, and is left as it is. Choose another name with -o.")
    text = _ruleset_text(FirstInputs(image, path.parent, bands, extent), dem, workers=workers, memory=memory)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise OboaError(f"Cannot write {path}: {error.strerror}. Choose another place with -o.") from error
    return path


def _ruleset_text(inputs: FirstInputs, dem: str | Path | None, **resources: Any) -> str:
    scene, taken = inputs.project.scene, set(inputs.project.ruleset.inputs)
    source, after_image = scene.image, len(inputs.lines)
    terrain = inputs.add_dem(dem) if dem else ""
    trials = Trials(source, scene.grid, **resources)
    size = _object_size(trials)
    # The scale that this trial would announce is not the one that the run will find.
    with silenced():
        trials.project.segment("objects", mean_pixels=size)
    rules, roles = FirstRules(trials, trials.project.levels["objects"], taken), _role_layers(source, trials)
    slope = add_terrain(rules, terrain) if dem else ""
    if {"red", "nir"} <= roles.keys() or {"red", "green", "blue"} <= roles.keys():
        is_reflectance = np.nanquantile(trials.patches[0], 0.99) < _MOST_REFLECTANCE
        classes = add_cover(rules, roles, slope, is_reflectance=bool(is_reflectance))
    else:
        classes = add_thirds(rules, slope)
        if len(source.bands) > 1:
            hint = "  # Name bands blue, green, red, nir and swir1 (oboa init --bands) for indices."
            inputs.lines.insert(after_image, hint)
    size_name = rules.param("size", size, "of the objects, in pixels on average")
    process = [
        "# Objects should be as large as they can be without mixing the things that you map.",
        f"- segment: {{level: objects, mean_pixels: {size_name}}}",
        f"- classify: {{level: objects, classes: [{', '.join(classes)}]}}",
        "- export:",
        "    level: objects",
        "    to: objects.gpkg",
        "    features:",
        *(f"      {name}: {feature}" for name, feature in rules.columns.items()),
        commented(
            "- export: {level: objects, to: regions.gpkg, dissolve: true}", "neighbours of a class joined"
        ),
    ]
    sections = {
        commented("params:", "try another value with --set NAME=VALUE"): rules.lines["params"],
        commented("layers:", "one value per pixel"): rules.lines["layers"],
        commented("classes:", "the best fit wins, then its children compete"): rules.lines["classes"],
        "process:": process,
    }
    return _HEADING + inputs.text(sections)


def _object_size(trials: Trials) -> int:
    """A mean size in pixels. Each island between clouds is an object at any scale, so islands count extra."""
    from scipy import ndimage

    islands = sum(ndimage.label(np.isfinite(patch).any(axis=0))[1] - 1 for patch in trials.patches)
    wanted = max(trials.pixels / OBJECT_PIXELS, FEWEST_OBJECTS) + islands
    return round(max(trials.pixels / wanted, 4))


def _role_layers(image: RasterInput, trials: Trials) -> dict[str, str]:
    """The pixel expression for each of the common bands. In a series, it is a mean over the dates."""
    roles = band_roles(image)
    if not image.series:
        return roles
    # The sample holds plain bands, so each stack of dates is defined there as its mean.
    dated = {role: [band for band in image.series[role].values() if band in image.bands] for role in roles}
    trials.project.define(layers={role: f"average({', '.join(bands)})" for role, bands in dated.items()})
    return {role: f"average({role})" for role in roles}
