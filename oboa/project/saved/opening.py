"""`oboa.open`: a saved project, ready for further work."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn
from zipfile import BadZipFile, ZipFile

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import RasterioError

from oboa.errors import OboaError, listing, suggest
from oboa.export.result import Result, Table
from oboa.objects.columns import SetColumn
from oboa.objects.level import STATE, Level, blank_state
from oboa.objects.network import EARLIER, Decision, ObjectNetwork
from oboa.objects.partition import Partition
from oboa.project.history import StepRecord
from oboa.project.plugins import Plugins
from oboa.project.project import Project
from oboa.project.running import from_here
from oboa.project.saved.archive import FORMAT, MANIFEST, PROJECT_FILE, read_array, read_labels
from oboa.project.saved.saved_fits import restore_fits
from oboa.project.saved.saved_inputs import restore_input
from oboa.project.saved.saved_process import restored_process, with_definitions
from oboa.samples.samples import Samples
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
        _restore_objects(project, archive, manifest, grid)
        for record in manifest["samples"]["made"].values():
            project.scene.add_samples(read_samples(archive, record))
        for record in manifest["samples"]["trained_on"].values():
            project.fits.samples[record["key"]] = read_samples(archive, record)
        project.history += [StepRecord(**record) for record in manifest["steps"]]
        project.fits.step = len(project.history) - 1
        project.earlier_rulesets = dict(manifest["rulesets"])
        for name, record in manifest["results"].items():
            project.results[name] = SavedResult(**record) if "tables" in record else record["data"]
    return project


class SavedResult(Result):
    """A result as it was saved: its tables, and its data as attributes."""

    formats = (".txt", ".json", ".html")

    def __init__(self, data: Record, tables: Sequence[Record], notes: Sequence[str]) -> None:
        self._data, self._tables, self.notes = data, [Table(**table) for table in tables], notes

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_data", ()):
            raise AttributeError(f"A saved result has no '{name}'. See its to_json().")
        return self._data[name]

    def tables(self) -> list[Table]:
        return self._tables

    def to_json(self) -> Record:
        return self._data

    def plot(self) -> NoReturn:
        raise OboaError(
            "A saved result keeps its tables and to_json() only. Run its step again for the rest."
        )

    columns = plot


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


def read_grid(record: Record) -> Grid:
    rows, cols = map(int, record["shape"])
    grid = Grid((rows, cols), Affine(*record["transform"]), record["crs"] and CRS.from_wkt(record["crs"]))
    if "boundary" not in record:
        return grid
    return replace(grid, boundary=_shape(record["boundary"], "its extent"), whole=read_grid(record["whole"]))


def _shape(text: str, what: str) -> Any:
    import shapely

    if (shape := shapely.from_wkb(text, on_invalid="ignore")) is None:
        raise ValueError(f"{what} is no polygon")
    return shape


def _restore_inputs(project: Project, records: Record, grid: Grid, folder: Path, given: Record) -> None:
    if strangers := sorted(given.keys() - records.keys()):
        raise OboaError(f"The project has no input '{listing(strangers)}'. {suggest(strangers[0], records)}")
    for name, record in records.items():
        restore_input(project.scene, name, record, grid, folder, given.get(name))
    project.outputs.inputs.update(project.scene.paths)


def _restore_objects(project: Project, archive: ZipFile, manifest: Record, grid: Grid) -> None:
    network, workspace = project.network, project.workspace
    # Format 1 does not say which samples trained which map, so all of them count for every one.
    all_samples = frozenset(record["key"] for record in manifest["samples"]["trained_on"].values())
    network.shaped_by = {name: frozenset(keys) for name, keys in manifest.get("shaped_by", {}).items()}
    for number, record in manifest["decisions"].items():
        values = list(read_array(archive, record["values"]))
        evidence = {
            name: {text: values[place] for text, place in terms.items()}
            for name, terms in record["evidence"].items()
        }
        marks = frozenset(record.get("trained_on", all_samples)), bool(record.get("awaits_step"))
        decision = Decision(record["step"], evidence, record.get("depths", {}), *marks)
        if record.get("earlier"):
            earlier = read_array(archive, record["earlier"]).astype(EARLIER, casting="equiv")
            decision = replace(decision, earlier=earlier.reshape(len(earlier), -1))
        network.decisions[int(number)] = decision
    for decision in network.decisions.values():
        _check_references(decision.earlier.ravel(), network)
    for record in manifest["levels"]:
        state = _state(read_array(archive, record["objects"]), network)
        labels = read_labels(archive, record["labels"], len(state), grid, workspace)
        partition = Partition(labels, len(state), record["key"], workspace)
        columns = {
            name: _column(archive, each, len(state)) for name, each in record.get("columns", {}).items()
        }
        network.levels.append(Level(record["name"], partition, state, columns=columns))


def _column(archive: ZipFile, record: Record, count: int) -> SetColumn:
    values = read_array(archive, record["values"]).astype(float) if record["values"] else None
    if values is not None and values.shape != (count,):
        raise ValueError("a column does not have one value for each object")
    labels, trained_on = tuple(map(str, record["labels"])), frozenset(record.get("trained_on", ()))
    return SetColumn(values, labels, bool(record["is_quantity"]), trained_on)


def _state(saved: np.ndarray, network: ObjectNetwork) -> np.ndarray:
    # By name, so that fields which later formats add get their defaults.
    state = blank_state(len(saved))
    for column in set(saved.dtype.names or ()) & set(STATE.names or ()):
        state[column] = saved[column]
    _check_references(state, network)
    for number, decision in network.decisions.items():
        rows = state["decision_row"][state["decision"] == number]
        if len(decision.earlier) and rows.max(initial=0) >= decision.earlier.shape[1]:
            raise ValueError("a decision lacks the earlier classes of some objects")
    return state


def _check_references(state: np.ndarray, network: ObjectNetwork) -> None:
    codes = [state[column] for column in ("class", "runner_up") if column in (state.dtype.names or ())]
    known = np.isin(codes, range(len(network.classes))).all()
    if not known or not np.isin(state["decision"], [0, *network.decisions]).all():
        raise ValueError("objects refer to classes or decisions that it lacks")
    last_rows = np.full(max(network.decisions, default=0) + 1, -1)
    np.maximum.at(last_rows, state["decision"], state["decision_row"])
    for number, decision in network.decisions.items():
        if any(
            len(each) <= last_rows[number] for terms in decision.evidence.values() for each in terms.values()
        ):
            raise ValueError("a decision lacks the values of some objects")


def read_samples(archive: ZipFile, record: Record) -> Samples:
    rows, cols, codes, sites = read_array(archive, record["pixels"])
    attributes = {name: np.array(values, float) for name, values in record["numbers"].items()}
    attributes |= {name: np.array(values, object) for name, values in record["texts"].items()}
    identity = record["name"], record["key"], tuple(record["labels"])
    shapes = tuple(_shape(each, "a correction") for each in record.get("shapes", ()))
    return Samples(*identity, rows, cols, codes, sites, attributes, record["label_field"], shapes)
