"""Writing a project to one file. docs/projects.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol
from zipfile import ZipFile

import numpy as np

import oboa
from oboa.export.result import Result, plain
from oboa.objects.columns import SetColumn
from oboa.objects.level import Level
from oboa.objects.network import Decision, ObjectNetwork, distinct_values
from oboa.project.history import StepRecord
from oboa.project.saved.archive import FORMAT, MANIFEST, PROJECT_FILE, write_array, write_labels, write_rows
from oboa.project.saved.saved_fits import write_fits
from oboa.project.saved.saved_inputs import describe_input
from oboa.project.saved.saved_process import ProcessStep, definitions_of, process_record
from oboa.runtime.files.outputs import Outputs
from oboa.samples.samples import Samples
from oboa.scene.grid import Grid
from oboa.scene.scene import Scene

Record = dict[str, Any]


class Saveable(Protocol):
    """The parts of a `Project` that its file holds."""

    scene: Scene
    network: ObjectNetwork
    outputs: Outputs
    history: list[StepRecord]
    process: list[ProcessStep]

    @property
    def results(self) -> Mapping[str, Any]: ...

    @property
    def rulesets(self) -> Mapping[str, str]: ...


def save_project(project: Saveable) -> Path:
    scene, network, ruleset, outputs = project.scene, project.network, project.scene.ruleset, project.outputs
    grid = scene.grid
    with outputs.writing(PROJECT_FILE) as path, ZipFile(path, "w", strict_timestamps=False) as archive:
        manifest = {
            "format": FORMAT,
            "oboa": oboa.__version__,
            "grid": _grid(grid),
            "rulesets": project.rulesets,
            "inputs": {name: describe_input(scene, name, outputs.folder) for name in scene.inputs},
            **definitions_of(ruleset),
            "params": dict(ruleset.numbers),
            "learnt_from": {name: sorted(keys) for name, keys in ruleset.learnt_from.items()},
            "steps": [vars(record) for record in project.history],
            "process": process_record(project.process),
            "fits": write_fits(archive, scene.fits),
            "levels": [_level(archive, number, level, grid) for number, level in enumerate(network.levels)],
            "shaped_by": {name: sorted(keys) for name, keys in network.shaped_by.items()},
            "decisions": {
                number: _decision(archive, number, decision) for number, decision in network.decisions.items()
            },
            "samples": _all_samples(archive, scene),
            "results": {name: _result(result) for name, result in project.results.items()},
        }
        archive.writestr(MANIFEST, json.dumps(plain(manifest, infinite=True), indent=1, default=_as_text))
    return outputs.target(PROJECT_FILE)


def _grid(grid: Grid) -> Record:
    wkt = grid.crs.to_wkt(version="WKT2_2019") if grid.crs else None
    extent = {"boundary": grid.boundary.wkb_hex, "whole": _grid(grid.whole)} if grid.whole else {}
    return {"shape": grid.shape, "transform": grid.transform[:6], "crs": wkt, **extent}


def _as_text(value: object) -> str:
    """Stands for an option that only Python could give, such as a path or an estimator."""
    return getattr(value, "text", None) or str(value)


def _level(archive: ZipFile, number: int, level: Level, grid: Grid) -> Record:
    return {
        "name": level.name,
        "key": level.partition.key,
        "labels": write_labels(archive, f"levels/{number}.tif", level.partition, grid),
        "objects": write_array(archive, f"levels/{number}.npy", level.state),
        "columns": {
            name: _column(archive, f"levels/{number}-{place}.npy", column)
            for place, (name, column) in enumerate(level.columns.items())
        },
    }


def _column(archive: ZipFile, member: str, column: SetColumn) -> Record:
    values = None if column.values is None else write_array(archive, member, column.values)
    return {
        "values": values,
        "labels": column.labels,
        "is_quantity": column.is_quantity,
        "trained_on": sorted(column.trained_on),
    }


def _decision(archive: ZipFile, number: int, decision: Decision) -> Record:
    distinct = distinct_values(decision.evidence)
    places = {identity: place for place, identity in enumerate(distinct)}
    return {
        "step": decision.step,
        "depths": decision.depths,
        "trained_on": sorted(decision.trained_on),
        "awaits_step": decision.awaits_step,
        "values": write_rows(archive, f"decisions/{number}.npy", [*distinct.values()]),
        "earlier": write_array(archive, f"decisions/{number}-earlier.npy", decision.earlier)
        if len(decision.earlier)
        else None,
        "evidence": {
            name: {text: places[id(values)] for text, values in terms.items()}
            for name, terms in decision.evidence.items()
        },
    }


def _all_samples(archive: ZipFile, scene: Scene) -> Record:
    """Samples that steps made, and those that were trained on, which later assessments must leave out."""
    made = {name: scene.samples(name) for name in sorted(scene.ruleset.samples - scene.inputs.keys())}
    return {
        kind: {
            name: _samples(archive, f"samples/{kind}-{number}.npy", samples)
            for number, (name, samples) in enumerate(group.items())
        }
        for kind, group in (("made", made), ("trained_on", scene.fits.samples))
    }


def _samples(archive: ZipFile, member: str, samples: Samples) -> Record:
    pixels = np.array([samples.rows, samples.cols, samples.codes, samples.sites], np.int64)
    return {
        "name": samples.name,
        "key": samples.key,
        "labels": samples.labels,
        "label_field": samples.label_field,
        "pixels": write_array(archive, member, pixels),
        "shapes": [shape.wkb_hex for shape in samples.shapes],
        "numbers": {name: each for name, each in samples.attributes.items() if each.dtype != object},
        "texts": {name: each for name, each in samples.attributes.items() if each.dtype == object},
    }


def _result(result: Any) -> Record:
    if not isinstance(result, Result):
        return {"data": result}
    tables = [vars(table) for table in result.tables()]
    return {"data": result.to_json(), "tables": tables, "notes": result.notes}
