"""`oboa.open`: a saved project, ready for further work."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from rasterio.errors import RasterioError

from oboa.errors import OboaError, listing, suggest
from oboa.project.history import StepRecord
from oboa.project.plugins import Plugins
from oboa.project.project import Project
from oboa.project.running import from_here
from oboa.project.saved.archive import FORMAT, MANIFEST, PROJECT_FILE
from oboa.project.saved.saved_fits import restore_fits
from oboa.project.saved.saved_grid import read_grid
from oboa.project.saved.saved_inputs import restore_input
from oboa.project.saved.saved_objects import restore_objects
from oboa.project.saved.saved_process import restored_process, with_definitions
from oboa.project.saved.saved_results import restored_result
from oboa.project.saved.saved_samples import restore_samples
from oboa.project.saved.saved_scores import restore_scores
from oboa.scene.grid import Grid

Record = dict[str, Any]

_BROKEN_BYTES = (BadZipFile, EOFError, MemoryError, OSError, RasterioError, RuntimeError, zlib.error)
_BROKEN_CONTENTS = (AttributeError, LookupError, TypeError, ValueError)


def open(
    path: str | Path,
    *,
    inputs: Mapping[str, Any] | None = None,
    plugins: Plugins = (),
    out: str | Path | None = None,
    **resources: Any,
) -> Project:
    """Reopen a saved project. Nothing in the file is run as code.

    Objects, classes and explanations are in the file. Pixels are read from the inputs, and only if
    those are what they were; otherwise asking for them raises an `OboaError`.

    Parameters
    ----------
    path : an output folder, or the project.oboa in it.
    inputs : where some inputs are now, or the arrays and GeoDataFrames that they were.
    plugins : Python files that register the custom functions which the rules use.
    out : the folder for further exports; by default the project's.
    resources : `workers`, `memory`, `scheduler` and `scratch`, as for `run`.
    """
    file = project_file(Path(path))
    project = Project(out=file.parent if out is None else out, plugins=plugins, **resources)
    with reading(file) as (archive, manifest):
        if manifest["format"] > 1:
            project.process += restored_process(manifest["process"])
            restore_fits(archive, manifest["fits"], project.fits)
        grid = read_grid(manifest["grid"])
        _restore_inputs(
            project, manifest["inputs"], grid.whole or grid, file.parent, from_here(dict(inputs or {}))
        )
        if grid.whole:
            project.scene.grid = grid
        learnt_from = {name: frozenset(keys) for name, keys in manifest.get("learnt_from", {}).items()}
        project.ruleset = replace(with_definitions(project.draft(), manifest), learnt_from=learnt_from)
        restore_objects(archive, manifest, project.network, grid, project.workspace)
        restore_scores(archive, manifest, project.scene, project.network, grid)
        restore_samples(archive, manifest["samples"], project.scene)
        project.history += [StepRecord(**record) for record in manifest["steps"]]
        project.fits.step = len(project.history) - 1
        project.earlier_rulesets = dict(manifest["rulesets"])
        project.results.update({name: restored_result(each) for name, each in manifest["results"].items()})
    return project


def project_file(path: Path) -> Path:
    file = path / PROJECT_FILE if path.is_dir() else path
    if not file.is_file():
        raise OboaError(f"There is no saved project at {file}. Give the output folder of a run.")
    return file


@contextmanager
def reading(file: Path) -> Iterator[tuple[ZipFile, Record]]:
    try:
        with ZipFile(file) as archive:
            # Nothing is stored compressed, so a small file can never unpack into a huge one.
            if sum(member.file_size for member in archive.infolist()) > file.stat().st_size:
                raise ValueError("it has been packed anew with compression")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise OboaError(
                    f"{file} has project format {manifest['format']}, and this oboa reads up to {FORMAT}. "
                    "Upgrade oboa to open it."
                )
            yield archive, manifest
    except PermissionError as error:
        raise OboaError(f"Cannot read {file}: {error.strerror}. Check that you may read it.") from error
    except (*_BROKEN_BYTES, *_BROKEN_CONTENTS) as error:
        raise OboaError(
            f"{file} is damaged, or is not a saved project ({error}). Copy it whole, or run the "
            "ruleset again."
        ) from error


def _restore_inputs(project: Project, records: Record, grid: Grid, folder: Path, given: Record) -> None:
    if strangers := sorted(given.keys() - records.keys()):
        raise OboaError(f"The project has no input '{listing(strangers)}'. {suggest(strangers[0], records)}")
    for name, record in records.items():
        restore_input(project.scene, name, record, grid, folder, given.get(name))
    project.outputs.inputs.update(project.scene.paths)
