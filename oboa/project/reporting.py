"""What a project has to show for itself: its final level, and report.html."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path, PureWindowsPath
from typing import Any

from oboa.errors import OboaError
from oboa.objects.level import Level
from oboa.objects.network import ObjectNetwork
from oboa.project.history import StepRecord
from oboa.report.beacon import REPORT, announce
from oboa.report.stages import MOST_OBJECTS, Stages
from oboa.report.subject import StepRow, Subject, short_label
from oboa.runtime.files.outputs import Outputs
from oboa.scene.scene import Scene


def final_level(history: Sequence[StepRecord]) -> str | None:
    """The level exported last, or else the last one that a step worked on."""
    records = [record for record in history if record.level]
    exported = [record for record in records if record.name == "export"]
    return (exported or records)[-1].level if records else None


def main_level(history: Sequence[StepRecord], network: ObjectNetwork) -> str | None:
    """The final level among those that have not been dropped, or else the finest."""
    on_present_levels = [record for record in history if record.level in network.names]
    return final_level(on_present_levels) or next(reversed(network.names), None)


def draw_level(scene: Scene, path: Path, level: Level, *, dissolve: bool = False) -> None:
    """A picture of the level's classes beside the image."""
    from oboa.report.map_picture import draw_map

    # One file for each band has no name that stands for them all.
    given = scene.given[scene.image.name].source
    file = Path(given.partition("?")[0]).name if isinstance(given, str) else ""
    draw_map(
        path,
        level.partition.labels,
        level.state["class"],
        scene.ruleset.classes,
        scene.grid,
        scene.workspace,
        image=scene.picture_layers(),
        title=f"Classes of {level.name}" + (f" in {file}" if file else ""),
        dissolve=dissolve,
    )


def picture_job(scene: Scene) -> Callable[[], object]:
    """What draws the report's pictures of the bands ahead of the report. Any thread may call it."""
    from oboa.report.contents.page_rasters import draw_pictures
    from oboa.report.contents.shown_features import shown_bands

    try:
        return partial(draw_pictures, scene, shown_bands(scene))
    except OboaError:  # The report says that the image is missing.
        return lambda: None


def prepare_report(level: Level | None) -> None:
    """Do ahead of the report what needs none of its pictures: loading its code, and the level's outlines."""
    from oboa.report.contents.blobs import Blobs
    from oboa.report.contents.page_rasters import label_tiles

    import_module("oboa.report.page")
    if level and level.partition.count <= MOST_OBJECTS:
        label_tiles(level.partition, Blobs(0))


def write_report(subject: Subject, outputs: Outputs, *, live: bool = False) -> Path:
    """Write report.html to the output folder, and return its path.

    An open page takes in each later report and keeps its view. It looks for one every second or, with
    `live`, ten times as often.
    """
    from oboa.report.page import page_pieces

    # The pictures would otherwise come on top of what the steps have freed, and could pass the cap.
    subject.scene.workspace.make_room()
    pieces = page_pieces(subject, edition=uuid.uuid4().hex, live=live)
    with outputs.writing(REPORT) as path, path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(pieces)
    # Within a run the page is still held back, and the run announces it.
    if not outputs.holds(REPORT):
        announce(outputs.folder)
    return outputs.target(REPORT)


def subject_of(
    scene: Scene, network: ObjectNetwork, history: list[StepRecord], rulesets: list[str], stages: Stages
) -> Subject:
    main = main_level(history, network)
    exported: dict[str, list[str]] = {}
    for record in history:
        if record.name == "export" and record.level:
            exported.setdefault(record.level, []).extend(_expressions(record.options.get("features")))
    exports = [record for record in history if record.name == "export"]
    layers = [text for record in exports for text in _expressions(record.options.get("layer"))]
    return Subject(rulesets, scene, network, main, _step_rows(history), exported, stages, layers)


def _expressions(features: Any) -> list[str]:
    if isinstance(features, Mapping):
        features = list(features.values())
    if isinstance(features, list | tuple):
        return [text for each in features for text in _expressions(each)]
    return [features] if isinstance(features, str) else []


def _step_rows(history: list[StepRecord]) -> list[StepRow]:
    rows: dict[tuple[str, str], StepRow] = {}
    for record in history:
        options = _options_text({name: each for name, each in record.options.items() if name != "level"})
        before = rows.get((record.label, options))
        runs, seconds = (before.runs + 1, before.seconds + record.seconds) if before else (1, record.seconds)
        rows[record.label, options] = StepRow(
            short_label(record.label),
            options,
            record.level,
            record.objects,
            runs,
            seconds,
            record.name,
            record.results,
        )
    return list(rows.values())


def _options_text(options: Mapping[str, Any]) -> str:
    # The steps inside a `repeat` have rows of their own.
    return ", ".join(f"{name}: {_value_text(value)}" for name, value in options.items() if name != "steps")


def _value_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{_options_text(value)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value_text, value))}]"
    if isinstance(value, str | Path) and PureWindowsPath(value).suffix[1:].isalpha():
        # No expression ends in a dot and letters, so this is a file, which goes by its name alone.
        return PureWindowsPath(value).name
    return str(value).lower() if isinstance(value, bool) else str(value)
