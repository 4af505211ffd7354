"""`Workbench`: all that the page can ask of the studio. Each public method answers one request."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from oboa.classification.by_scores import class_for
from oboa.classification.learned.training_report import TrainingReport
from oboa.errors import OboaError, RulesError, mistakes_in
from oboa.expressions.ruleset import Ruleset
from oboa.project.project import Project
from oboa.report.page import below_the_map, templates
from oboa.ruleset.checking import check_ruleset
from oboa.ruleset.document import parse_document, read_text
from oboa.runtime.files.ledger import main_files
from oboa.runtime.workspace import Workspace
from oboa.studio.files.marks_file import FIELD
from oboa.studio.files.process_outline import ProcessOutline
from oboa.studio.files.shared_text import TextChange
from oboa.studio.files.undo_list import Action, UndoList
from oboa.studio.files.yaml_edits import with_steps
from oboa.studio.live_map import LiveMap, subject_in
from oboa.studio.places import Stroke, box_of, least_sure, pixels_at, whereabouts, window_of
from oboa.studio.scale_trial import ScaleTrial
from oboa.studio.teaching import Teaching

# A request for news is answered after this long in any case, with the rules as they then are on disk.
_SECONDS_OF_SILENCE = 2
_MOST_PLACES_DRAWN = 50_000

Answer = dict[str, Any]
Places = Sequence[Sequence[float]]


class Workbench:
    """One ruleset that is open in the studio. Actions change files at once, and the map then follows."""

    def __init__(self, ruleset: Path, out: Path, workspace: Workspace, plugins: Sequence[Path] = ()) -> None:
        self.ruleset, self.out = ruleset, out
        self._news, self._version = threading.Condition(), 0
        self._undo_list = UndoList()
        self.live = LiveMap(ruleset, out, plugins, workspace, self._announce)

    def state(self, after: int = -1) -> Answer:
        """How things stand, as soon as that differs from the `version` that the page has."""
        with self._news:
            self._news.wait_for(lambda: self._version != after, _SECONDS_OF_SILENCE)
            version, live, undo_list = self._version, self.live, self._undo_list
        # These are read first, so that the edition is never older than they say.
        answered, progress, error, rules = live.answered, live.worker.progress, live.error, None
        with suppress(OboaError):
            rules = read_text(self.ruleset)
        return {
            "version": version,
            "wanted": live.wanted,
            "answered": answered,
            "progress": progress,
            "edition": live.editions[-1][0] if live.editions else 0,
            "mistakes": self._located(error),
            "notes": [
                {"text": each.getMessage(), "warns": each.levelno > logging.INFO} for each in live.notes
            ],
            "rules": rules,
            "undo": next((action.title for action in undo_list.done[-1:]), None),
            "redo": next((action.title for action in undo_list.undone[-1:]), None),
        }

    def edition(self) -> Answer:
        if not self.live.editions:
            raise OboaError("There is no map yet.")
        number, served = self.live.editions[-1]
        results, held_out = served.subject.scene.fits.results.values(), None
        reports = [each for each in results if isinstance(each, TrainingReport)]
        if reports and (samples := int(reports[-1].confusion.sum())):
            held_out = {"accuracy": reports[-1].accuracy, "samples": samples}
        return {
            "number": number,
            "data": served.data,
            "classes": served.data["classes"][1 : len(served.subject.network.classes)],
            "heldOut": held_out,
        }

    def marks(self, level: str) -> Answer:
        """The samples and the corrections, each as its class and the places along its points or outlines."""
        teaching, found = Teaching(self.ruleset, self.live.shown), {}
        tree, grid = teaching.project.ruleset.classes, teaching.grid
        with self.live.files:
            frames = teaching.marks(level)
        for kind, frame in frames.items():
            shapes = shapely.simplify(grid.in_pixels(frame.geometry.to_numpy()), 0.5)
            is_area = shapely.get_dimensions(shapes) == 2
            shapes[is_area] = shapely.boundary(shapes[is_area])
            drawn = np.cumsum(shapely.get_num_coordinates(shapes)) <= _MOST_PLACES_DRAWN
            names = {label: class_for(tree, label) or label for label in set(frame[FIELD])}
            found[kind] = [
                {"name": names[label], "lines": _lines(shape, grid.shape) if shown else []}
                for label, shape, shown in zip(frame[FIELD], shapes, drawn, strict=True)
            ]
        return found

    def tables(self) -> Answer:
        def fill() -> str:
            contents = below_the_map(subject_in(self.live.shown.project))
            return templates().get_template("below.html").render(notes=[], **contents)

        return {"html": self.live.worker.result_of("Drawing the tables", fill)}

    def find(self, level: str, id: int) -> Answer:
        partition = self.live.shown.objects(level).partition
        if not 0 < id <= partition.count:
            raise OboaError(f"'{level}' has no object {id}.")
        return whereabouts(partition, id - 1)

    def least_sure(self, level: str, visited: Places) -> Answer:
        teaching = Teaching(self.ruleset, self.live.shown)
        with self.live.files:
            marks = [frame.representative_point().to_numpy() for frame in teaching.marks(level).values()]
        points = np.concatenate([np.empty(0, object), *marks])
        settled = shapely.get_coordinates(teaching.grid.in_pixels(points))
        seen = pixels_at(visited, teaching.grid.shape)
        found = least_sure(teaching.preview.objects(level), settled, seen)
        if not found:
            raise OboaError(f"No object of '{level}' is in doubt between two classes.")
        return found

    def add_class(self, name: str) -> Answer:
        return self._teach(lambda teaching: teaching.add_class(name))

    def set_color(self, name: str, color: str) -> Answer:
        return self._teach(lambda teaching: teaching.set_color(name, color))

    def label(self, level: str, name: str, path: Places) -> Answer:
        return self._teach(lambda teaching: teaching.label(level, name, Stroke(path, teaching.grid)))

    def correct(self, level: str, name: str, path: Places) -> Answer:
        return self._teach(lambda teaching: teaching.correct(level, name, Stroke(path, teaching.grid)))

    def erase(self, level: str, path: Places, reach: float) -> Answer:
        return self._teach(lambda teaching: teaching.erase(level, Stroke(path, teaching.grid), reach))

    def undo(self) -> Answer:
        return self._change(self._undo_list.undo)

    def redo(self) -> Answer:
        return self._change(self._undo_list.redo)

    def check_rules(self, text: str) -> Answer:
        """The mistakes in a text that has not been saved."""
        draft = Project.on(self.live.workspace, self.out).draft()
        draft.ruleset = Ruleset(plugins=self.live.functions)
        try:
            check_ruleset(draft, parse_document(text, self.ruleset))
        except OboaError as error:
            return {"mistakes": self._located(error)}
        return {"mistakes": []}

    def save_rules(self, base: str, text: str) -> Answer:
        """Make the changes that lead from `base` to `text`, in whatever the file holds by now."""
        changes = [TextChange(self.ruleset, base, text)] if text != base else []
        answer = self._change(lambda: self._undo_list.do(Action("edit the rules", changes)))
        return answer | {"rules": read_text(self.ruleset)}

    def try_expression(self, level: str, text: str) -> Answer:
        feature = self.live.worker.result_of("Trying it", lambda: self.live.try_expression(level, text))
        return {"feature": feature, "edition": self.live.editions[-1][0]}

    def scale(self, level: str) -> Answer:
        return {"scale": self._trial(level).scale}

    def try_scale(self, level: str, scale: float, box: Sequence[float]) -> Answer:
        def segment() -> Answer:
            shape = self.live.shown.project.scene.grid.shape
            window, labels = self._trial(level).labels(scale, window_of(box, shape))
            count, blobs = int(labels.max()), self.live.editions[-1][1].blobs
            return {
                "box": box_of(window, shape),
                "shape": window.shape,
                "values": blobs.column(labels.ravel()),
                "count": count,
                "pixels": np.count_nonzero(labels) / count,
            }

        return self.live.worker.result_of("Trying a scale", segment)

    def keep_scale(self, level: str, scale: float) -> Answer:
        if not 0 < scale < np.inf:
            raise OboaError("A scale is a number above 0.")
        return self._change(lambda: self._undo_list.do(self._trial(level).keep(scale)))

    def export(self, level: str) -> Answer:
        """Run the ruleset in full. One that exports nothing first gets a step that does."""
        with self.live.files:
            outline = ProcessOutline(self.ruleset, read_text(self.ruleset))
            if not (self.live.error or outline.steps("export") or outline.steps("include")):
                level = self.live.shown.objects(level).name
                step = {"export": {"level": level, "to": "map.gpkg", "dissolve": True}}
                text = with_steps(outline.text, len(outline.data["process"]), [step])
                action = Action("add an export", [TextChange(self.ruleset, outline.text, text)])
                self._change(lambda: self._undo_list.do(action))
        folder = self.out.resolve()
        written, warnings = self.live.worker.result_of("Exporting", self.live.export)
        files = main_files([path.relative_to(folder) for path in written])
        return {"folder": str(folder), "files": [path.as_posix() for path in files], "warnings": warnings}

    def run_again(self) -> Answer:
        return self._change(lambda: None)

    def cancel(self) -> Answer:
        self.live.worker.cancel()
        return {}

    def blob(self, key: str) -> bytes | None:
        found = (served.blobs.arrays.get(key) for _, served in list(self.live.editions))
        return next((array.tobytes() for array in found if array is not None), None)

    def tile(self, key: str, step: int, row: int, col: int) -> bytes | None:
        found = (served.tiles.get(key) for _, served in reversed(list(self.live.editions)))
        return next((tiles.tile(step, row, col) for tiles in found if tiles), None)

    def work(self) -> None:
        """Keep the map up to date on this thread, until `close`."""
        self.live.worker.work(self.live.look)

    def close(self) -> None:
        self.live.worker.stop()
        self._announce()

    def _trial(self, level: str) -> ScaleTrial:
        return ScaleTrial(self.ruleset, self.live.shown.project, level)

    def _teach(self, action: Callable[[Teaching], Action]) -> Answer:
        return self._change(lambda: self._undo_list.do(action(Teaching(self.ruleset, self.live.shown))))

    def _change(self, change: Callable[[], None]) -> Answer:
        """Change the files. The map shows the change once the state's `answered` has reached `wanted`."""
        try:
            with self.live.files:
                change()
                wanted = self.live.wanted = self.live.wanted + 1
            self.live.worker.wake()
        finally:
            self._announce()
        return {"wanted": wanted}

    def _announce(self) -> None:
        with self._news:
            self._version += 1
            self._news.notify_all()

    def _located(self, error: OboaError | None) -> list[Answer]:
        """Each mistake, with its line and columns if it is in the open file."""
        found = []
        for mistake in mistakes_in(error) if error else ():
            place = mistake.place
            if isinstance(error, RulesError) and place and Path(place.file) == self.ruleset:
                width = mistake.span[1] - mistake.span[0] if place.column else 0
                found.append(
                    {"text": mistake.message, "line": place.line, "column": place.column, "width": width}
                )
            else:
                found.append({"text": f"{place}: {mistake.message}" if place else mistake.message})
        return found


def _lines(shape: Any, grid_shape: tuple[int, int]) -> list[list[list[float]]]:
    return [(shapely.get_coordinates(part) / grid_shape[::-1]).tolist() for part in shapely.get_parts(shape)]
