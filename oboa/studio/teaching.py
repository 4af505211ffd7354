"""What a click changes in the files: classes, samples and corrections, and the steps that use them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame

from oboa.advice.first_input import ground_bands
from oboa.advice.ruleset_text import free_name
from oboa.errors import OboaError, counted
from oboa.expressions.classes import UNCLASSIFIED, ObjectClass
from oboa.inputs.vectors import VectorInput
from oboa.objects.partition import Partition
from oboa.ruleset.document import read_text
from oboa.ruleset.sections import Colour
from oboa.samples.samples import encode_labels, find_label, label_text
from oboa.studio.files.marks_file import FIELD, MarksFile, RowChange
from oboa.studio.files.process_outline import ProcessOutline
from oboa.studio.files.shared_text import TextChange
from oboa.studio.files.undo_list import Action, Change
from oboa.studio.files.yaml_edits import value_at, with_steps, with_value
from oboa.studio.places import Stroke, rows_under
from oboa.studio.preview import Preview

LONGEST_CLASS_NAME = 60
# Samples that are no vector file are copied pixel by pixel, up to this many.
MOST_COPIED_PIXELS = 200_000


class Teaching:
    """Works out one action from the files as they are now. All that it writes is a new, empty file."""

    def __init__(self, ruleset: Path, preview: Preview) -> None:
        self.preview, self.project = preview, preview.project
        self.grid = self.project.scene.grid
        self.outline = ProcessOutline(ruleset, read_text(ruleset))
        self._text = self.outline.text

    def add_class(self, name: str) -> Action:
        name, tree = " ".join(name.split()), self.project.ruleset.classes
        if not (0 < len(name) <= LONGEST_CLASS_NAME and name.isprintable() and label_text(name)):
            raise OboaError(f"A class needs a name of up to {LONGEST_CLASS_NAME} characters.")
        if find_label(tree.names, name) is not None or self.outline.class_keys(name):
            raise OboaError(f"There is already a class '{name}'. Choose another name.")
        color = tree.with_classes([ObjectClass(name)])[name].color
        self._text = with_value(self._text, ("classes", name), {"color": color})
        return self._action(f"add the class {name}")

    def set_color(self, name: str, color: str) -> Action:
        self._require_class(name)
        keys = self.outline.class_keys(name) or ("classes", name)
        entry, color = value_at(self.outline.data, keys), Colour("").parse(color, self.project.draft())
        if isinstance(entry, Mapping):
            self._text = with_value(self._text, (*keys, "colour" if "colour" in entry else "color"), color)
        else:
            self._text = with_value(self._text, keys, ({"when": entry} if entry else {}) | {"color": color})
        return self._action(f"recolour {name}")

    def label(self, level: str, name: str, stroke: Stroke) -> Action:
        """Make samples of the objects under a stroke. With two classes, the process gets steps that learn."""
        self._require_class(name)
        step, source = self.outline.training(level), self.outline.samples_input(level)
        level = str(step.options["level"]) if step else level
        partition, copied = self.preview.partition_for("train", level), None
        points = self._points(stroke, partition, name)
        if not (file := self.outline.own_file(source, "samples")):
            copied = self._foreign_samples(source) if source else None
            source, file = self._new_input("samples", self._open_ground(source))
            if step:
                self._text = with_value(self._text, (*step.keys, "samples"), source)
        present = file.frame(self.grid.crs) if copied is None else copied
        replaced = self._in_objects(present, stroke, partition)
        if not step and len(encode_labels([*present[FIELD][~replaced], name])[0]) > 1:
            model = free_name("cover", self.project.ruleset.models)
            ground = ground_bands(image := self.project.scene.image)
            layers = {"layers": ground} if len(ground) < len(image.bands) else {}
            steps: list[dict[str, Any]] = [
                {"train": {"model": model, "level": level, "samples": source, **layers}},
                {"classify": {"level": level, "by": model}},
            ]
            self._text = with_steps(self._text, self.outline.end_of_mapping(before_edits=True), steps)
        changes = [] if copied is None else [file.change([], copied[~replaced])]
        changes.append(file.change(present.index[replaced] if copied is None else [], points))
        return self._action(f"label {counted(len(points), 'object')} as {name}", *changes)

    def correct(self, level: str, name: str, stroke: Stroke) -> Action:
        """Give the objects under a stroke a class, whatever the steps before make of them."""
        self._require_class(name)
        partition = self.preview.partition_for("edit", level)
        points = self._points(stroke, partition, name)
        file = next((file for _, file in self.outline.corrections(level)), None)
        if not file:
            source, file = self._new_input("corrections")
            step = {"edit": {"level": level, "source": source}}
            self._text = with_steps(self._text, self.outline.end_of_mapping(), [step])
        present = file.frame(self.grid.crs)
        change = file.change(present.index[self._in_objects(present, stroke, partition)], points)
        return self._action(f"correct {counted(len(points), 'object')} to {name}", change)

    def erase(self, level: str, stroke: Stroke, reach: float) -> Action:
        """Remove the marks in the objects under a stroke, and those within `reach` pixels of it."""
        changes = []
        for file, partition in self._own_files(level):
            present = file.frame(self.grid.crs)
            near = shapely.dwithin(self.grid.in_pixels(present.geometry.to_numpy()), stroke.line, reach)
            if len(erased := present.index[near | self._in_objects(present, stroke, partition)]):
                changes.append(file.change(erased, present[:0]))
        if not changes:
            raise OboaError("There is no sample or correction of the studio's there.")
        return self._action("erase", *changes)

    def marks(self, level: str) -> dict[str, GeoDataFrame]:
        """The samples and the corrections, in the scene's CRS."""
        source, found = self.outline.samples_input(level), {}
        if not self.outline.own_file(source, "samples") and isinstance(self._input(source), VectorInput):
            found["samples"] = self._foreign_samples(str(source))
        return found | {file.layer: file.frame(self.grid.crs) for file, _ in self._own_files(level)}

    def _own_files(self, level: str) -> Iterator[tuple[MarksFile, Partition]]:
        step = self.outline.training(level)
        if file := self.outline.own_file(self.outline.samples_input(level), "samples"):
            yield file, self.preview.partition_for("train", str(step.options["level"]) if step else level)
        for _, file in self.outline.corrections(level):
            yield file, self.preview.partition_for("edit", level)

    def _action(self, title: str, *rows: RowChange) -> Action:
        changes: list[Change] = [*rows]
        if self._text != self.outline.text:
            changes.append(TextChange(self.outline.path, self.outline.text, self._text))
        return Action(title, changes)

    def _require_class(self, name: str) -> None:
        if name == UNCLASSIFIED or not (
            name in self.project.ruleset.classes or self.outline.class_keys(name)
        ):
            raise OboaError(f"There is no class '{name}'. Add it first.")

    def _points(self, stroke: Stroke, partition: Partition, name: str) -> GeoDataFrame:
        points = stroke.crossings(partition)[1]
        if not len(points):
            raise OboaError("There is no object there.")
        return GeoDataFrame({FIELD: [name] * len(points)}, geometry=points, crs=self.grid.crs)

    def _in_objects(self, frame: GeoDataFrame, stroke: Stroke, partition: Partition) -> np.ndarray:
        """Which features are points in the objects under a stroke."""
        shapes = frame.geometry.to_numpy()
        found = shapely.get_num_coordinates(shapes) == 1
        pixels = shapely.get_coordinates(self.grid.in_pixels(shapes[found]))
        found[found] = np.isin(rows_under(partition, pixels), stroke.crossings(partition)[0])
        return found

    def _input(self, name: str | None) -> Any:
        return self.project.scene.inputs.get(str(name))

    def _open_ground(self, name: str | None) -> dict[str, Any]:
        """The options by which an input speaks of the ground between its features, as they were written."""
        entry = self.project.ruleset.input_entries.get(str(name))
        written = entry.written if entry and isinstance(entry.written, Mapping) else {}
        return {option: written[option] for option in ("background", "surveyed") if option in written}

    def _new_input(self, layer: str, options: Mapping[str, Any] | None = None) -> tuple[str, MarksFile]:
        """Make a file beside the ruleset, and name it among the inputs."""
        ruleset, known = self.outline.path, self.project.ruleset
        prefix = "" if ruleset.stem == "ruleset" else f"{ruleset.stem}-"
        wanted = ruleset.with_name(f"{prefix}{layer}.gpkg")
        file = MarksFile.empty(wanted, layer, self.grid.crs, self.project.scene.paths)
        taken = {*self.outline.inputs, *known.inputs, *known.samples, *known.numbers, *known.layers}
        name = free_name(layer, taken | set(known.features))
        entry = {"path": file.path.name, "layer": layer, "field": FIELD}
        self._text = with_value(self._text, ("inputs", name), {**entry, **(options or {})})
        return name, file

    def _foreign_samples(self, name: str) -> GeoDataFrame:
        """A copy of samples that the studio did not make, and so does not change."""
        source = self._input(name)
        if isinstance(source, VectorInput) and not source.columns:
            frame = source.frame(self.grid.crs)
            labels = [label_text(label) for label in source.labels[frame.index]]
            copy = GeoDataFrame({FIELD: labels}, geometry=frame.geometry.to_numpy(), crs=self.grid.crs)
            return copy[copy[FIELD] != ""]
        samples = self.project.scene.samples(name)
        if not 0 < len(samples.rows) <= MOST_COPIED_PIXELS:
            raise OboaError(
                f"The studio adds to a copy of '{name}', but copies only places on the image, and up to "
                f"{MOST_COPIED_PIXELS:,} pixels of a raster. Give `train` points or polygons."
            )
        order = np.argsort(samples.sites, kind="stable")
        _, firsts, sites = np.unique(samples.sites[order], return_index=True, return_inverse=True)
        centres = np.column_stack(self.grid.to_map(samples.rows[order] + 0.5, samples.cols[order] + 0.5))
        labels = [samples.labels[code] for code in samples.codes[order][firsts]]
        shapes = shapely.multipoints(centres, indices=sites)
        return GeoDataFrame({FIELD: labels}, geometry=shapes, crs=self.grid.crs)
