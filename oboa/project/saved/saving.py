"""Writing a project to one file. docs/projects.md describes the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol
from zipfile import ZipFile

import oboa
from oboa.export.result import plain
from oboa.objects.network import ObjectNetwork
from oboa.project.history import StepRecord
from oboa.project.saved.archive import FORMAT, MANIFEST, PROJECT_FILE
from oboa.project.saved.saved_fits import write_fits
from oboa.project.saved.saved_grid import grid_record
from oboa.project.saved.saved_inputs import describe_input
from oboa.project.saved.saved_objects import write_objects
from oboa.project.saved.saved_process import ProcessStep, definitions_of, process_record
from oboa.project.saved.saved_results import result_record
from oboa.project.saved.saved_samples import write_samples
from oboa.project.saved.saved_scores import write_scores
from oboa.runtime.files.outputs import Outputs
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
    scene, outputs = project.scene, project.outputs
    grid, ruleset = scene.grid, scene.ruleset
    with outputs.writing(PROJECT_FILE) as path, ZipFile(path, "w", strict_timestamps=False) as archive:
        manifest = {
            "format": FORMAT,
            "oboa": oboa.__version__,
            "grid": grid_record(grid),
            "rulesets": project.rulesets,
            "inputs": {name: describe_input(scene, name, outputs.folder) for name in scene.inputs},
            **definitions_of(ruleset),
            "params": dict(ruleset.numbers),
            "learnt_from": {name: sorted(keys) for name, keys in ruleset.learnt_from.items()},
            "steps": [vars(record) for record in project.history],
            "process": process_record(project.process),
            "fits": write_fits(archive, scene.fits),
            **write_objects(archive, project.network, grid),
            "scores": write_scores(archive, scene, project.network),
            "samples": write_samples(archive, scene),
            "results": {name: result_record(result) for name, result in project.results.items()},
        }
        archive.writestr(MANIFEST, json.dumps(plain(manifest, infinite=True), indent=1, default=_as_text))
    return outputs.target(PROJECT_FILE)


def _as_text(value: object) -> str:
    """Stands for an option that only Python could give, such as a path or an estimator."""
    return getattr(value, "text", None) or str(value)
