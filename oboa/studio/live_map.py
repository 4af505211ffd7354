"""Keeps the map true to the files: it runs the ruleset again whenever one of them has changed."""

from __future__ import annotations

import gc
import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from oboa.errors import OboaError
from oboa.expressions.binding import bind
from oboa.expressions.functions import Declaration
from oboa.expressions.ruleset import Ruleset
from oboa.inputs.fingerprints import stamps_by_path
from oboa.project.plugins import load_plugins
from oboa.project.project import Project
from oboa.project.reporting import subject_of
from oboa.project.running import Opened, checked_for, follow, run_in
from oboa.report.contents.shown_features import bound
from oboa.report.subject import Subject
from oboa.runtime.workspace import Workspace
from oboa.scene.layer import Layer
from oboa.studio.preview import Preview
from oboa.studio.served_map import ServedMap
from oboa.studio.worker import Cancelled, Worker

SECONDS_BETWEEN_LOOKS = 0.1
# A mistake may lie in a file that is not yet known, such as a missing input, so the check is repeated.
SECONDS_BETWEEN_CHECKS = 2
# Editors save in several steps.
_SECONDS_TO_SETTLE = 0.03
# The page may still be fetching the parts of an edition when the next ones come.
_EDITIONS_KEPT = 2
# Earlier runs hang in cycles. They are collected once nobody is waiting.
_SECONDS_BEFORE_TIDYING = 1.5
_STAGES = {"segment": "Segmenting", "train": "Training", "classify": "Classifying"}


class LiveMap:
    """Its methods are for the worker's thread. Other threads only read its attributes.

    Attributes
    ----------
    preview, editions : the last good run, and the latest few maps drawn from runs, with their numbers.
    error : why the map is not that of the present files.
    tried : a level and an expression to show as colours, beside what the rules use.
    wanted, answered : the number of the latest request for a new map, and of the latest that is done.
    """

    def __init__(
        self,
        ruleset: Path,
        out: Path,
        plugins: Sequence[Path],
        workspace: Workspace,
        on_change: Callable[[], None],
    ) -> None:
        self.ruleset, self.out, self.workspace = ruleset, out, workspace
        self.worker, self._on_change = Worker(on_change), on_change
        self.preview: Preview | None = None
        self.editions: deque[tuple[int, ServedMap]] = deque(maxlen=_EDITIONS_KEPT)
        self.error: OboaError | None = None
        self.notes: list[logging.LogRecord] = []
        self.tried: tuple[str, str] | None = None
        self.wanted, self.answered = 1, 0
        # Held while an action changes several files, so that no run is judged by half of them.
        self.files = threading.RLock()
        self.functions: tuple[Declaration, ...] = ()
        self._plugins = plugins
        self._stamps = stamps_by_path([ruleset, *plugins])
        self._checked: Ruleset | None = None
        self._recheck_at = self._tidy_at = float("inf")
        # The stamps that the shown project's inputs had when they were opened.
        self._opened: dict[Path, Any] = {}
        workspace.cache.resident = True

    @property
    def shown(self) -> Preview:
        """The preview, for requests that cannot be answered without one."""
        if not self.preview:
            raise OboaError("There are no objects yet. Wait for them, or mend the rules.")
        return self.preview

    def look(self) -> float:
        """Bring the map up to date, and return the seconds until the next look."""
        started = time.monotonic()
        with self.files:
            wanted, stamps = self.wanted, stamps_by_path(self._stamps)
        # A mosaic of thousands of files is looked at less often.
        seconds = max(SECONDS_BETWEEN_LOOKS, 10 * (time.monotonic() - started))
        if wanted == self.answered and stamps == self._stamps:
            if started > self._tidy_at:
                self._tidy_at = float("inf")
                gc.collect()
            if started < self._recheck_at or not self._mistakes_have_changed():
                return seconds
        elif wanted == self.answered:
            time.sleep(_SECONDS_TO_SETTLE)
            if stamps != stamps_by_path(stamps):
                return 0
        self._refresh(wanted, stamps)
        self._tidy_at = time.monotonic() + _SECONDS_BEFORE_TIDYING
        return 0

    def try_expression(self, level: str, text: str) -> str | None:
        """Show an expression, or with no text none. Returns its name among the level's features, if any."""
        project = self.shown.project
        with project.scene.custom.one_call():
            is_feature = bool(text) and _worked_out(project, level, text) is None
            self.tried = (level, text) if text else None
            self._draw(self.shown)
        if not is_feature:
            return None
        # A feature that the rules have already goes by their name for it.
        (record,) = (each for each in self.editions[-1][1].data["levels"] if each["name"] == level)
        terms = bound(project.ruleset, [each["text"] for each in record["features"]], "object")
        key = bind(project.ruleset, text, "object").key
        if not (names := [name for name, term in terms.items() if term.key == key]):
            raise OboaError(f"{text} is undefined for every object of '{level}'.")
        return names[0]

    def export(self) -> tuple[list[Path], list[str]]:
        """Run the ruleset as `oboa run` does. Returns the files that it wrote, and its warnings."""
        if self.error:
            raise OboaError(f"Nothing was exported, because the map is not up to date. {self.error}")
        project = Project.on(self.workspace, self.out)
        ruleset = checked_for(project, self.ruleset, None, None, self.functions)
        run_in(project, ruleset, opened=self._unchanged_inputs(ruleset))
        warnings = [each.getMessage() for each in self.worker.notes if each.levelno > logging.INFO]
        return project.outputs.written, warnings

    def _refresh(self, wanted: int, stamps: dict[Path, Any]) -> None:
        is_own = wanted != self.answered
        only_marks = all(path.suffix == ".gpkg" for path in stamps if stamps[path] != self._stamps[path])
        self._stamps, self._recheck_at, error = stamps, float("inf"), None
        with self.worker.busy("Updating the map"):
            try:
                self._run(self._ruleset_in_force(is_own and only_marks))
            except OboaError as failure:
                traceback.clear_frames(failure.__traceback__)
                error = failure
            except Cancelled:
                error = OboaError("The run was cancelled.")
            except Exception as failure:
                traceback.print_exc()
                error = OboaError(f"oboa has a fault: {failure!r}. The terminal has the details.")
            with self.files:
                # A file that was saved during the run makes it fail, and the next run is already due.
                if not error or stamps_by_path(self._stamps) == self._stamps:
                    self.error, self.notes, self.answered = error, self.worker.notes, wanted

    def _ruleset_in_force(self, was_clicked: bool) -> Ruleset:
        """Checking opens every input, so it is left out after a click that changed only the marks."""
        if self._checked and not self.error and was_clicked:
            return self._checked
        project, self._checked = Project.on(self.workspace, self.out), None
        try:
            self.functions = load_plugins(self._plugins, project.outputs.inputs)
            self._checked = checked_for(project, self.ruleset, None, None, self.functions)
        except OboaError:
            self._recheck_at = time.monotonic() + SECONDS_BETWEEN_CHECKS
            raise
        finally:
            self._stamps = stamps_by_path(project.outputs.inputs - self._stamps.keys()) | self._stamps
        return self._checked

    def _mistakes_have_changed(self) -> bool:
        self._recheck_at = time.monotonic() + SECONDS_BETWEEN_CHECKS
        try:
            checked_for(Project.on(self.workspace, self.out), self.ruleset, None, None, self.functions)
        except OboaError as error:
            return str(error) != str(self.error)
        return True

    def _run(self, ruleset: Ruleset) -> None:
        preview = Preview(Project.on(self.workspace, self.out))
        project, stamps = preview.project, self._stamps
        is_first = not (self.preview and self.preview.project.network.levels)
        with self.workspace.cache.in_folder(self.out), project.scene.custom.one_call():
            follow(project, ruleset, self._unchanged_inputs(ruleset))
            if is_first:
                # There is an image to look at while the first objects are made.
                self._draw(preview)
            try:
                preview.run(ruleset, lambda step: self.worker.report(_STAGES.get(step, f"Running {step}")))
            except OboaError:
                if is_first:
                    self._show(preview, stamps)
                raise
            self._show(preview, stamps)

    def _unchanged_inputs(self, ruleset: Ruleset) -> Opened:
        """The inputs of the last run that need not be opened, digested and decoded again."""
        if not self.preview:
            return {}
        scene = self.preview.project.scene
        return {
            name: (source, scene.given[name])
            for name, source in scene.inputs.items()
            if scene.ruleset.input_entries[name] == ruleset.input_entries.get(name)
            # Some disks keep times so roughly that they would not tell one click's marks from the next's.
            and scene.given[name].options.get("layer") not in ("samples", "corrections")
            and all(self._opened.get(path) == self._stamps.get(path) for path in source.paths)
        }

    def _show(self, preview: Preview, stamps: dict[Path, Any]) -> None:
        self._draw(preview)
        self.preview, self._opened = preview, stamps

    def _draw(self, preview: Preview) -> None:
        project, layer = preview.project, None
        subject = subject_in(project)
        if self.tried:
            level, text = self.tried
            try:
                layer = _worked_out(project, level, text)
            except OboaError:  # The rules no longer define what it names.
                self.tried = None
            else:
                shown = [] if layer else [text]
                exported = {**subject.exported, level: [*shown, *subject.exported.get(level, ())]}
                subject = replace(subject, exported=exported)
        number, earlier = self.editions[-1] if self.editions else (0, None)
        self.editions.append((number + 1, ServedMap(subject, earlier.tiles if earlier else {}, layer)))
        self._on_change()


def subject_in(project: Project) -> Subject:
    return subject_of(project.scene, project.network, project.history, list(project.rulesets), project.stages)


def _worked_out(project: Project, level: str, text: str) -> Layer | None:
    """Work out an expression for a level's objects or, failing that, return it as a layer."""
    objects = project.objects(level)
    try:
        term = bind(objects.ruleset, text, "object")
    except OboaError as error:
        try:
            term = bind(project.ruleset, text, "pixel")
        except OboaError:
            raise error from None
        return project.scene.layer(term)
    objects.values(term)
    return None
