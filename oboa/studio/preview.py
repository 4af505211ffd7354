"""Running a ruleset for the screen: every step but the exports, and no file is published."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oboa.errors import KeyPath
from oboa.expressions.ruleset import Ruleset
from oboa.objects.objects import Objects
from oboa.objects.partition import Partition
from oboa.project.history import StepRecord
from oboa.project.project import Project
from oboa.ruleset.process import named_step


@dataclass(frozen=True)
class Preview:
    """A project that the studio shows.

    Attributes
    ----------
    met : the objects that the last `train` and `edit` on each level met, since later steps may reshape them.
    """

    project: Project
    met: dict[KeyPath, Partition] = field(default_factory=dict)

    def objects(self, level: str) -> Objects:
        return self.project.objects(level)

    def partition_for(self, step: str, level: str) -> Partition:
        return self.met.get((step, level)) or self.objects(level).partition

    def run(self, ruleset: Ruleset, announce: Callable[[str], None]) -> None:
        """Run the process. `announce` gets each step's name before it starts."""
        project = self.project
        with _unpublished(project):
            for entry in _written_out(project, ruleset, ruleset.process):
                declared, given = named_step(entry)
                options = dict(given) if isinstance(given, Mapping) else {}
                level = options.get("level")
                if declared.name == "export":
                    # The record says which level and which features the page is to show.
                    count, label = level and len(self.objects(level)), f"export ({entry.place})"
                    project.history.append(StepRecord("export", label, options, 0, level, count))
                    continue
                if declared.name in ("train", "edit"):
                    self.met[declared.name, str(level)] = self.objects(str(level)).partition
                announce(declared.name)
                project.run_steps([entry], quiet=True)


def _written_out(project: Project, ruleset: Ruleset, entries: Sequence[Any]) -> Iterator[Any]:
    """The steps with those of included files in their place, so that their exports are skipped too."""
    for entry in entries:
        declared, given = named_step(entry)
        if declared.name == "include":
            file = declared.parse(project.draft(Path(entry.place.file).parent), given)["file"]
            yield from _written_out(project, ruleset, ruleset.files[file.resolve()].process)
        else:
            yield entry


class _Unwanted(Exception):
    """Ends a block of outputs as a failure would, so that what it has written is dropped."""


@contextmanager
def _unpublished(project: Project) -> Iterator[None]:
    with suppress(_Unwanted), project.outputs.together():
        yield
        raise _Unwanted
