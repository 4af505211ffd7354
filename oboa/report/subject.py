"""What a report is about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from oboa.objects.network import ObjectNetwork
from oboa.objects.objects import Objects
from oboa.report.stages import Stages
from oboa.scene.scene import Scene


class StepRow(NamedTuple):
    """A step of the process. One inside `repeat` runs several times, and `seconds` is their sum."""

    label: str
    options: str
    level: str | None
    objects: int | None
    runs: int
    seconds: float
    name: str
    results: Sequence[str]


def short_label(step_label: str) -> str:
    """A step's label without its ruleset's folders, however an include or an earlier run spelt them."""
    return re.sub(r"\(.*[/\\]", "(", step_label)


@dataclass(frozen=True)
class Subject:
    """The parts of a project that a report shows.

    Attributes
    ----------
    rulesets : the paths of the rulesets that were run, the main one first.
    main : the level that is shown first.
    exported : by level, the feature expressions that were written to files.
    exported_layers : the pixel expressions that were.
    """

    rulesets: Sequence[str]
    scene: Scene
    network: ObjectNetwork
    main: str | None
    steps: Sequence[StepRow]
    exported: Mapping[str, Sequence[str]]
    stages: Stages
    exported_layers: Sequence[str] = ()

    @property
    def levels(self) -> list[Objects]:
        return [Objects(self.scene, self.network, name) for name in self.network.names]

    @property
    def title(self) -> str:
        """The ruleset's name, or the image's where that says more."""
        name = Path(self.rulesets[0]).stem if self.rulesets else ""
        if name.lower() in ("", "rules", "ruleset") and len(paths := self.scene.image.paths) == 1:
            return paths[0].stem
        return name or "oboa project"

    def without_folders(self, text: str) -> str:
        """A text with the names of rulesets and inputs for their paths, because reports get passed on."""
        for spelling, name in self._file_names:
            text = text.replace(spelling, name)
        return text

    @cached_property
    def _file_names(self) -> list[tuple[str, str]]:
        paths = {*map(Path, self.rulesets), *self.scene.paths}
        paths |= {path.absolute() for path in paths}
        names = {
            written(spelling): written(path.name)
            for path in paths
            for spelling in (path.as_posix(), str(PureWindowsPath(path)))
            for written in (str, escape)
        }
        return sorted(names.items(), key=lambda entry: -len(entry[0]))
