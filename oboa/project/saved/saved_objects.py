"""Objects in a saved project: the levels, and the decisions that explain their classes."""

from dataclasses import replace
from typing import Any
from zipfile import ZipFile

import numpy as np

from oboa.objects.columns import SetColumn
from oboa.objects.level import STATE, Level, blank_state
from oboa.objects.network import EARLIER, Decision, ObjectNetwork, distinct_values
from oboa.objects.partition import Partition
from oboa.project.saved.archive import read_array, read_labels, write_array, write_labels, write_rows
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid

Record = dict[str, Any]


def write_objects(archive: ZipFile, network: ObjectNetwork, grid: Grid) -> Record:
    """The manifest's entries for the levels and the decisions."""
    levels, decisions = enumerate(network.levels), network.decisions.items()
    return {
        "levels": [_write_level(archive, number, level, grid) for number, level in levels],
        "shaped_by": {name: sorted(keys) for name, keys in network.shaped_by.items()},
        "decisions": {number: _write_decision(archive, number, each) for number, each in decisions},
    }


def _write_level(archive: ZipFile, number: int, level: Level, grid: Grid) -> Record:
    return {
        "name": level.name,
        "key": level.partition.key,
        "labels": write_labels(archive, f"levels/{number}.tif", level.partition, grid),
        "objects": write_array(archive, f"levels/{number}.npy", level.state),
        "columns": {
            name: _write_column(archive, f"levels/{number}-{place}.npy", column)
            for place, (name, column) in enumerate(level.columns.items())
        },
    }


def _write_column(archive: ZipFile, member: str, column: SetColumn) -> Record:
    values = None if column.values is None else write_array(archive, member, column.values)
    return {
        "values": values,
        "labels": column.labels,
        "is_quantity": column.is_quantity,
        "trained_on": sorted(column.trained_on),
    }


def _write_decision(archive: ZipFile, number: int, decision: Decision) -> Record:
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


def restore_objects(
    archive: ZipFile, manifest: Record, network: ObjectNetwork, grid: Grid, workspace: Workspace
) -> None:
    """Fill an empty network, and refuse objects that refer to anything which the file lacks."""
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
        state = _read_state(read_array(archive, record["objects"]), network)
        labels = read_labels(archive, record["labels"], len(state), grid, workspace)
        partition = Partition(labels, len(state), record["key"], workspace)
        columns = {
            name: _read_column(archive, each, len(state)) for name, each in record.get("columns", {}).items()
        }
        network.levels.append(Level(record["name"], partition, state, columns=columns))


def _read_column(archive: ZipFile, record: Record, count: int) -> SetColumn:
    values = read_array(archive, record["values"]).astype(float) if record["values"] else None
    if values is not None and values.shape != (count,):
        raise ValueError("a column does not have one value for each object")
    labels, trained_on = tuple(map(str, record["labels"])), frozenset(record.get("trained_on", ()))
    return SetColumn(values, labels, bool(record["is_quantity"]), trained_on)


def _read_state(saved: np.ndarray, network: ObjectNetwork) -> np.ndarray:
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
