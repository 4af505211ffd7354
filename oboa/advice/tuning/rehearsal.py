"""Running a ruleset again and again with other params, for the sake of its classes alone."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from oboa.export.result import Result
from oboa.expressions.ruleset import Ruleset
from oboa.project.project import Project
from oboa.project.running import follow
from oboa.ruleset.process import named_step
from oboa.runtime.progress import silenced
from oboa.runtime.workspace import Workspace


class _Fileless(Project):
    """Keeps the results of steps, but writes none of their files."""

    def keep(self, title: str, result: Result, files: Sequence[str]) -> None:
        super().keep(title, result, ())


class Rehearsal:
    """Runs the steps that decide the classes. Pixel work is kept in memory from one run to the next.

    Attributes
    ----------
    exported : the level that the whole process would export last, if any.
    """

    def __init__(self, ruleset: Ruleset, workspace: Workspace, scratch: Path) -> None:
        workspace.cache.resident = True
        self.ruleset = ruleset
        self.exported: str | None = None
        self._workspace, self._scratch = workspace, scratch
        self._opened = _Fileless.on(workspace, scratch)
        follow(self._opened, ruleset)
        self._steps = list(self._deciding(ruleset.process))
        # Merging changes no pixel's class, so it matters only to the steps after it.
        while self._steps and "merge" in self._steps[-1]:
            self._steps.pop()

    def run(self, params: Mapping[str, float]) -> Project:
        project = _Fileless.on(self._workspace, self._scratch)
        draft = self._opened.draft()
        draft.ruleset = draft.ruleset.with_params(params)
        draft.scene.fits = project.fits
        project.take_on(draft)
        with silenced(), project.scene.custom.one_call():
            project.run_steps(self._steps)
        return project

    def _deciding(self, entries: Sequence[Any]) -> Iterator[Any]:
        """The steps without those that only describe the map, and with included processes written out."""
        for entry in entries:
            declared, given = named_step(entry)
            options = given if isinstance(given, Mapping) else {declared.shorthand: given}
            if declared.name == "include":
                file = declared.parse(self._opened.draft(Path(entry.place.file).parent), given)["file"]
                yield from self._deciding(self.ruleset.files[file.resolve()].process)
            elif declared.name == "repeat":
                if inner := list(self._deciding(options["steps"])):
                    yield {"repeat": {**options, "steps": inner}}
            elif not declared.describes:
                yield entry
            elif declared.name == "export" and "level" in options:
                self.exported = str(options["level"])
