"""The ruleset that the studio starts from, when it is given just an image."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from oboa.advice.first_input import FirstInputs
from oboa.advice.learn import RULESET, object_size
from oboa.advice.ruleset_text import as_options
from oboa.errors import OboaError, as_argument
from oboa.project.project import Project
from oboa.project.running import checked_for
from oboa.runtime.files.publishing import writing_errors
from oboa.scene.grid import Grid

# Objects are to be clicked, and all are scored after each click. So there are about this many at most,
# unless they would then be larger than this.
_MOST_OBJECTS, _LARGEST = 40_000, 100
_HEADING = """\
# `oboa studio` adds to this file as you work.
# Edit it there or anywhere else. `oboa run` gives the same map.
oboa: 1
"""


def ruleset_for(
    image: Any, folder: Path, dem: str | None = None, bands: Sequence[str] | None = None, extent: Any = None
) -> Path:
    """The folder's ruleset for an image. It is written now, unless earlier work has left one."""
    path, given = folder / RULESET, as_options(image)
    if path.exists():
        _require_same_work(path, given, has_options=bool(dem or bands or extent or len(given) > 1))
        return path
    inputs = FirstInputs(image, folder, bands, extent)
    if dem:
        inputs.add_dem(dem)
    sections = {
        "process:": [
            "- segment:",
            "    level: patches",
            f"    layers: tones({', '.join(inputs.ground_layers())})",
            f"    mean_pixels: {_clickable_size(inputs.project.scene.grid)}",
            "    shape: 0.25",
            "- export: {level: patches, to: map.gpkg, dissolve: true}",
            "- export: {level: patches, to: map.tif}",
        ],
    }
    with writing_errors(path):
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(_HEADING + inputs.text(sections))
    return path


def _clickable_size(grid: Grid) -> int:
    return max(object_size(grid), min(math.prod(grid.shape) // _MOST_OBJECTS, _LARGEST))


def _require_same_work(ruleset: Path, image: Mapping[str, Any], *, has_options: bool) -> None:
    command = f"oboa studio {as_argument(ruleset)} --out {as_argument(ruleset.parent)}"
    remedy = f"Give another --out, or go on with it: {command}"
    wanted, earlier = Project({"image": image}).scene.image.paths, Project(out=ruleset.parent)
    try:
        checked_for(earlier, ruleset, None, None, ())
    except OboaError as error:
        raise OboaError(f"{ruleset} exists already, and has mistakes. {remedy}") from error
    if not {path.resolve() for path in wanted} & {path.resolve() for path in earlier.outputs.inputs}:
        raise OboaError(f"{ruleset} exists already, and maps another image. {remedy}")
    if has_options:
        raise OboaError(f"{ruleset} exists already, so the options would have no effect. {remedy}")
