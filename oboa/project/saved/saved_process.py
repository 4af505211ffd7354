"""A project's process as plain data, so that `oboa.apply` can run it on another scene."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from oboa.errors import Place
from oboa.expressions.classes import ObjectClass
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Term
from oboa.ruleset.draft import Draft
from oboa.ruleset.sections import Colour, Formula
from oboa.scene.layer import Layer

Record = dict[str, Any]


@dataclass(frozen=True)
class ProcessStep:
    """A step as the ruleset or the caller gave it. The steps inside a `repeat` are part of that one.

    Attributes
    ----------
    options : as they were given; None if they hold values from Python that belong to one scene.
    definitions : the params, layers, features and classes that were in force.
    first, last : its places in the history, with those of the steps that it ran.
    levels : those that were there before it, if that is known. Python can drop a level between steps.
    """

    name: str
    options: Record | None
    place: Place | None
    definitions: Record
    first: int
    last: int
    levels: Sequence[str] | None

    def dropped(self, levels: Iterable[str]) -> set[str]:
        """Which of the levels that earlier steps made were gone before this one."""
        return set() if self.levels is None else set(levels) - set(self.levels)


def definitions_of(ruleset: Ruleset) -> Record:
    formulas = {name: each.text for name, each in ruleset.formulas.items() if isinstance(each, Formula)}
    return {
        "params": dict(ruleset.params),
        "formulas": formulas,
        "layers": dict(ruleset.layers),
        "features": dict(ruleset.features),
        "classes": [asdict(ruleset.classes[name]) for name in ruleset.classes.names[1:]],
    }


def with_definitions(draft: Draft, record: Record) -> Ruleset:
    """The draft's ruleset with saved definitions in force."""
    classes = [
        ObjectClass(**each | {"color": Colour("").parse(each["color"], draft), "any_of": (*each["any_of"],)})
        for each in record["classes"]
    ]
    return replace(
        draft.ruleset.with_classes(*classes),
        params={
            name: float(math.nan if value is None else value) for name, value in record["params"].items()
        },
        formulas={name: Formula(text) for name, text in record.get("formulas", {}).items()},
        layers=dict(record["layers"]),
        features=dict(record["features"]),
    )


def repeatable(options: Mapping[str, Any], ruleset: Ruleset) -> Record | None:
    """A step's options as plain data, with included files written out; None if they cannot be."""
    try:
        return _plain(options, ruleset)
    except (KeyError, TypeError):
        return None


def _plain(value: Any, ruleset: Ruleset) -> Any:
    if isinstance(value, Mapping) and set(value) == {"include"}:
        place, given = getattr(value, "place", None), value["include"]
        file = Path(place.file if place else "").parent / (
            given["file"] if isinstance(given, Mapping) else given
        )
        return {"repeat": {"times": 1, "steps": _plain(ruleset.files[file.resolve()].process, ruleset)}}
    if isinstance(value, Mapping):
        return {key: _plain(each, ruleset) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, ruleset) for each in value]
    if isinstance(value, Term | Layer | os.PathLike):
        return getattr(value, "text", None) or str(value)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"{type(value).__name__} is not plain data")


def process_record(process: Sequence[ProcessStep]) -> list[Record]:
    """For the saved project. Definitions are written only where they change."""
    records, earlier = [], None
    for step in process:
        records.append(
            vars(step) | {"definitions": None if step.definitions == earlier else step.definitions}
        )
        earlier = step.definitions
    return records


def restored_process(records: Sequence[Record]) -> list[ProcessStep]:
    process: list[ProcessStep] = []
    for record in records:
        definitions = record["definitions"] or process[-1].definitions
        place = record["place"] and Place(*record["place"])
        first, last = int(record["first"]), int(record["last"])
        name, options, levels = record["name"], record["options"], record.get("levels")
        process.append(ProcessStep(name, options, place, definitions, first, last, levels))
    return process
