"""`learn`: from an image and samples to a ruleset that trains a model, and to the map that it makes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oboa.advice.first_input import FirstInputs
from oboa.advice.ruleset_text import as_options, commented, free_name, option_lines
from oboa.inputs.vector_files import is_vector_source
from oboa.project.project import Project
from oboa.project.running import run
from oboa.runtime.files.outputs import Outputs
from oboa.scene.grid import Grid
from oboa.scene.layers.pretrained import require_extra

RULESET = "ruleset.yaml"
# Objects' mean size in pixels: where a pixel is already a patch of ground, and where it is far smaller.
_SMALLEST, _DETAILED = 3, 48
# Objects grow with a scene that would have more than these, up to this size.
_MOST_OBJECTS, _LARGEST = 250_000, 64
# An image with no pixel size is cut into about so many objects. Any image gets the fewest, if it can.
_USUAL_OBJECTS, _FEWEST_OBJECTS = 35_000, 2_500
_HEADING = """\
# A map learnt from samples. Edit this file as you like, then run it again in its folder:
#     oboa run ruleset.yaml --out .
# To map another scene with the same model, and no samples:
#     oboa apply . --input image=other.tif --out ../other
oboa: 1
"""


def learn(
    image: Any,
    samples: Any,
    *,
    field: str | None = None,
    label: str | None = None,
    background: str | None = None,
    surveyed: str | Path | None = None,
    dem: str | Path | None = None,
    deep: bool = False,
    bands: Sequence[str] | None = None,
    extent: Any = None,
    out: str | Path = "out",
    **resources: Any,
) -> Project:
    """Write a ruleset that learns a map from samples, run it, and return the project.

    `out` gets ruleset.yaml, map.gpkg, map.tif and the report. The model is `project.models["cover"]`, and
    the objects are `project.levels["patches"]`.

    Parameters
    ----------
    image : a file or product, a list of them, or a mapping of `path` and other options of an input.
    samples : points or polygons with a class each, or a raster of classes: a file, a GeoDataFrame, or a
        mapping of `path` and other options of an input.
    field : the samples' field that holds the class, if that is unclear.
    label, background : the class of all polygons, in a file with no such field, and of the ground outside.
    surveyed : a file of polygons inside which the samples are complete, for `background`; or "all".
    dem : an elevation model, on any grid.
    deep : whether to add what a pretrained network sees. It needs the extra `oboa[deep]`.
    bands : names for all bands, or the bands to use of a product.
    extent, out, resources : as for `run`.
    """
    if deep:
        require_extra()
    named = {"field": field, "label": label, "background": background, "surveyed": surveyed}
    folder = Path(out)
    labelled = as_options(samples) | {key: each for key, each in named.items() if each is not None}
    inputs = FirstInputs(image, folder, bands, extent)
    project = inputs.project
    if not is_vector_source(labelled["path"]):
        labelled["categorical"] = True
    name = free_name("samples", project.ruleset.inputs)
    project.define(inputs={name: labelled})
    elevation = inputs.add_dem(dem) if dem else ""

    outputs = Outputs(folder, project.scene.paths)
    with outputs.together():
        if hasattr(labelled["path"], "to_file"):
            with outputs.writing("samples.gpkg") as path:
                labelled["path"].to_file(path)
            labelled["path"] = folder / "samples.gpkg"
        inputs.save_extent(outputs)
        inputs.lines += [f"{name}:", *(f"  {line}" for line in option_lines(labelled, folder))]
        size = f"size: {object_size(project.scene.grid)}"
        sections = {
            "params:": [commented(size, "of the objects, in pixels; smaller ones show more detail")],
            "process:": _process(project, inputs.ground_layers(), name, elevation, deep=deep),
        }
        with outputs.writing(RULESET) as path:
            path.write_text(_HEADING + inputs.text(sections), encoding="utf-8")
    return run(folder / RULESET, out=folder, **resources)


def object_size(grid: Grid) -> int:
    """The mean size in pixels that suits an image's pixel size, and keeps the objects of a large one few."""
    pixels = grid.shape[0] * grid.shape[1]
    metres = math.sqrt(grid.central_pixel_area)
    wanted = min(
        _DETAILED / metres if grid.crs else pixels / _USUAL_OBJECTS, _DETAILED, pixels / _FEWEST_OBJECTS
    )
    return int(max(wanted, _SMALLEST, min(pixels / _MOST_OBJECTS, _LARGEST)))


def _process(project: Project, layers: list[str], samples: str, elevation: str, *, deep: bool) -> list[str]:
    listed = ", ".join(layers)
    train = ["    model: cover", "    level: patches", f"    samples: {samples}"]
    if elevation:
        train.append(commented(f"    elevation: {elevation}", "height, slope and aspect"))
    if deep:
        colours = ", ".join(layer.name for layer in project.scene.picture_layers())
        train += [
            "    layers:",
            *(f"      - {layer}" for layer in layers),
            commented(f"      - embedding({colours})", "cell=16 is 4 times as quick"),
        ]
    elif layers != ["image"]:
        train.append(f"    layers: [{listed}]")
    return [
        "# tones() makes every band count alike, and fills a band's gaps from the others.",
        "- segment:",
        "    level: patches",
        f"    layers: tones({listed})",
        "    mean_pixels: size",
        "    shape: 0.25",
        "",
        "# Each object is described by its own values, its like neighbours and the groups that hold it.",
        "- train:",
        *train,
        commented("    priors: map", "or samples, equal, or a share for each class"),
        "- classify: {level: patches, by: cover}",
        "",
        "# Rules can correct the map here, with score(cover, CLASS), uncertainty(cover) and other features.",
        "",
        commented("- export: {level: patches, to: map.gpkg, dissolve: true}", "neighbours of a class joined"),
        "- export: {level: patches, to: map.tif}",
        "# - export: {level: patches, to: uncertainty.tif, features: uncertainty(cover)}",
    ]
