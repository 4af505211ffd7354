"""`Draft`: what definitions and the options of steps are checked against."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oboa.errors import KeyPath
from oboa.expressions.binding import Binder
from oboa.expressions.functions import Scope
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Call, Stack, Term
from oboa.ruleset.document import Document
from oboa.runtime.files.outputs import Outputs
from oboa.scene.scene import Scene


class Draft:
    """A ruleset in the making, with the headers of its inputs and the output folder.

    It works on its own copy of the scene, so a project changes only when it adopts a finished draft.

    Attributes
    ----------
    folder : where relative paths start.
    given : the caller's own "params" and "inputs", which take the place of those in the files.
    reading : the files whose steps are being checked, from the main one to the innermost include.
    origins : the file, and the keys in it, at which each (section, name) is defined.
    exports : what the steps checked so far are to write to each file.
    learnt_from : the samples that the calls and steps checked so far learn from.
    behind_numbers : the keys of the samples behind the computed values that options have taken as numbers.
    """

    def __init__(self, ruleset: Ruleset, scene: Scene, outputs: Outputs, folder: Path = Path()) -> None:
        self.scene = scene.copy()
        self.ruleset = ruleset
        self.outputs = outputs
        self.folder = folder
        self.given: dict[str, Mapping[str, Any]] = {"inputs": {}, "params": {}}
        self.documents: dict[Path, Document] = {}
        self.reading: list[Path] = []
        self.includes = 0
        self.origins: dict[tuple[str, str], tuple[Document, KeyPath]] = {}
        self.exports: dict[Path, str] = {}
        self.learnt_from: set[str] = set()
        self.behind_numbers: set[str] = set()

    @property
    def ruleset(self) -> Ruleset:
        return self.scene.ruleset

    @ruleset.setter
    def ruleset(self, ruleset: Ruleset) -> None:
        self.scene.ruleset = ruleset

    def binder(self) -> Binder:
        """A binder that also refuses the calls that the inputs' headers show to be wrong."""
        return Binder(self.ruleset, self._check_call)

    def bind(self, text: str, scope: Scope, *, owner: str | None = None) -> Term:
        return self.binder().term(text, scope, owner)

    def bind_stack(self, text: str, scope: Scope) -> Term | Stack:
        return self.binder().stack(text, scope)

    def _check_call(self, call: Call) -> None:
        if "samples" in call.arguments:
            self.learnt_from.add(call.arguments["samples"])
        if call.declaration.check and not self.ruleset.unread:
            call.declaration.check(self.scene, call)
