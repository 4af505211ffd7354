"""The kinds of value that a step's options take. Each checks a value, converts it, and gives its schema."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from oboa.errors import Collector, OboaError, suggest
from oboa.export.formats import RESULT_SUFFIXES
from oboa.expressions.binding import bind
from oboa.expressions.classes import ObjectClass
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Constant
from oboa.inputs.vectors import VectorInput
from oboa.ruleset.draft import Draft

Schema = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """Written as `scale: Annotated[float, Number("What it means.", above=0)]` in a step's signature."""

    doc: str

    def parse(self, value: Any, draft: Draft) -> Any:
        """The value as the step receives it. Reads no pixel, and raises `OboaError` for a mistake."""
        raise NotImplementedError

    def declare(self, value: Any, draft: Draft) -> None:
        """When a process is checked ahead of its run, add the names that running the step will add."""

    def schema(self) -> Schema:
        # YAML reads a name such as 2020 as a number.
        return {"type": ["string", "integer"]}


@dataclass(frozen=True)
class Number(Option):
    """A number, or an expression of parameters."""

    least: float = -math.inf
    most: float = math.inf
    above: float = -math.inf

    def parse(self, value: Any, draft: Draft) -> float:
        if isinstance(value, str) and any(draft.ruleset.learnt_from.values()):
            draft.behind_numbers |= bind(draft.ruleset, value, "object").learnt_from
        return self.number(value, draft.ruleset)

    def number(self, value: Any, ruleset: Ruleset) -> float:
        """The value, or NaN where it depends on a number that a step has yet to compute."""
        if isinstance(value, str):
            term = bind(ruleset, value, "object")
            if not isinstance(term, Constant):
                raise OboaError("this differs from object to object. Give a number or a parameter.")
            may_wait = "undefined" not in value and any(map(math.isnan, ruleset.numbers.values()))
            if math.isnan(term.value) and may_wait:
                return math.nan
            value = term.value
        # A narrow numpy float would overflow when it is compared with the limit.
        value = value.item() if isinstance(value, np.floating) else value
        if isinstance(value, bool) or not isinstance(value, Real) or not value < 1e300 or value <= -1e300:
            raise expected("a number", value)
        number = float(value)
        if not (self.least <= number <= self.most and number > self.above):
            bounds = (("above", self.above), ("at least", self.least), ("at most", self.most))
            wanted = " and ".join(f"{word} {bound:,g}" for word, bound in bounds if math.isfinite(bound))
            raise OboaError(f"{number:g} is out of range. It must be {wanted}.")
        return number

    def schema(self) -> Schema:
        bounds = {"minimum": self.least, "maximum": self.most, "exclusiveMinimum": self.above}
        return {"type": ["number", "string"]} | {
            key: each for key, each in bounds.items() if math.isfinite(each)
        }


@dataclass(frozen=True)
class Integer(Number):
    def parse(self, value: Any, draft: Draft) -> int:
        number = super().parse(value, draft)
        if number % 1 > 0:
            raise expected("a whole number", number)
        return int(max(self.least, 1) if math.isnan(number) else number)

    def schema(self) -> Schema:
        return super().schema() | {"type": ["integer", "string"]}


@dataclass(frozen=True)
class Flag(Option):
    def parse(self, value: Any, draft: Draft) -> bool:
        words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
        if str(value).lower() not in words:
            raise expected("true or false", value)
        return words[str(value).lower()]

    def schema(self) -> Schema:
        return {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": "^(yes|no|on|off)$"}]}


@dataclass(frozen=True)
class Text(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        return text_of(value)


@dataclass(frozen=True)
class Choice(Option):
    choices: Iterable[str] = ()

    def parse(self, value: Any, draft: Draft) -> str:
        return one_of(text_of(value).lower(), self.choices, "choice")

    def schema(self) -> Schema:
        return {"enum": sorted(self.choices)}


@dataclass(frozen=True)
class LevelOption(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        if hasattr(value, "to_dataframe"):
            raise OboaError(f"this takes the name of a level, as in '{value.name}', not its objects.")
        if not draft.ruleset.levels:
            raise OboaError(f"there is no level '{text_of(value)}' yet. Make it first, with a segment step.")
        return one_of(value, sorted(draft.ruleset.levels), "level")


@dataclass(frozen=True)
class NewLevel(Text):
    def declare(self, value: str, draft: Draft) -> None:
        draft.ruleset = draft.ruleset.with_levels([value])


@dataclass(frozen=True)
class ClassOption(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        if draft.ruleset.lacks_labels and text_of(value) not in draft.ruleset.classes:
            draft.ruleset = draft.ruleset.with_classes(ObjectClass(text_of(value)))
        return one_of(value, draft.ruleset.classes, "class")


@dataclass(frozen=True)
class SamplesOption(Option):
    """The name of an input with samples, or of samples that an earlier step drew. See `Scene.samples`."""

    def parse(self, value: Any, draft: Draft) -> str:
        if isinstance(value, str):
            draft.ruleset.require_categories(value)
        return _input_among(value, draft.ruleset.samples | draft.ruleset.unread, "samples")


@dataclass(frozen=True)
class VectorOption(Option):
    """The name of a vector input."""

    def parse(self, value: Any, draft: Draft) -> str:
        vectors = {name for name, each in draft.scene.inputs.items() if isinstance(each, VectorInput)}
        return _input_among(value, vectors | draft.ruleset.unread, "vector input")


@dataclass(frozen=True)
class NewSamples(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        draft.ruleset.require_free(value, "inputs")
        return str(value)

    def declare(self, value: str, draft: Draft) -> None:
        draft.ruleset = draft.ruleset.with_samples(value)


@dataclass(frozen=True)
class InputFile(Option):
    """An existing file, relative to the ruleset. It is then safe from being overwritten."""

    def parse(self, value: Any, draft: Draft) -> Path:
        path = draft.folder / path_text(value)
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            raise OboaError(f"{path} does not exist. Paths count from the ruleset's folder.")
        draft.outputs.inputs.add(path)
        return path


@dataclass(frozen=True)
class OutputFile(Option):
    """A name in the output folder, to be passed to `project.outputs.writing`."""

    suffixes: tuple[str, ...] = ()

    def parse(self, value: Any, draft: Draft) -> str:
        name = path_text(value)
        if self.suffixes and Path(name).suffix.lower() not in self.suffixes:
            raise OboaError(
                f"cannot tell the format of '{name}'. End it in one of {', '.join(self.suffixes)}."
            )
        draft.outputs.target(name)
        return name

    def declare(self, value: str, draft: Draft) -> None:
        draft.outputs.plan(value)


@dataclass(frozen=True)
class ListOf(Option):
    """One value or a list of them; the step gets a tuple."""

    item: Option = Text("")

    def parse(self, value: Any, draft: Draft) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            return (self.item.parse(value, draft),)
        if not value:
            raise OboaError("the list is empty. Add an entry.")
        collector, parsed = Collector(), []
        for index, entry in enumerate(value):
            with collector.at(index):
                parsed.append(self.item.parse(entry, draft))
        collector.raise_any()
        return tuple(parsed)

    def declare(self, value: tuple[Any, ...], draft: Draft) -> None:
        for each in value:
            self.item.declare(each, draft)

    def schema(self) -> Schema:
        return {"anyOf": [self.item.schema(), {"type": "array", "items": self.item.schema(), "minItems": 1}]}


@dataclass(frozen=True)
class MappingOf(Option):
    """Names with a value each; the step gets a dict."""

    item: Option = Text("")
    key: Option = Text("")

    def parse(self, value: Any, draft: Draft) -> dict[Any, Any]:
        collector, parsed = Collector(), {}
        for name, entry in mapping_of(value).items():
            key = name
            with collector.at(name, at_key=True):
                key = self.key.parse(name, draft)
            with collector.at(name):
                parsed[key] = self.item.parse(entry, draft)
        collector.raise_any()
        return parsed

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self.item.schema()}


Reports = Annotated[
    tuple[str, ...],
    ListOf("Files for the result: text, a table, JSON, a page or a plot.", OutputFile("", RESULT_SUFFIXES)),
]


def classes_option(doc: str) -> ListOf:
    return ListOf(doc, ClassOption(""))


def text_of(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise expected("a name", value)
    return str(value).strip()


def crs_text(value: Any) -> str:
    """A CRS as text, from its name, its EPSG number or a CRS of rasterio or pyproj."""
    if hasattr(value, "to_wkt"):
        return str(value.to_wkt())
    return f"EPSG:{text_of(value)}" if text_of(value).isdecimal() else text_of(value)


def path_text(value: Any) -> str:
    """A path as text. Backslashes separate folders, as in a ruleset written on Windows."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value).strip() or "\0" in os.fspath(value):
        raise expected("a file name", value)
    if re.search("[\a-\r\x1b]", os.fspath(value)):
        raise OboaError(
            "this file name holds a control character: in double quotes, a backslash starts one, as in \\n. "
            "Write / between folders, or use single quotes."
        )
    return os.fspath(value).replace("\\", "/")


def mapping_of(value: Any) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise expected("entries of the form 'name: value'", value)
    return value


def one_of(value: Any, known: Iterable[str], what: str) -> str:
    name = text_of(value)
    if name not in known:
        raise OboaError(f"unknown {what} '{name}'. {suggest(name, known)}")
    return name


def _input_among(value: Any, known: Collection[str], what: str) -> str:
    """The name of an input. Users often give its file or its table here instead."""
    is_file = isinstance(value, str | os.PathLike) and Path(value).suffix and str(value) not in known
    if is_file or hasattr(value, "columns"):
        raise OboaError(
            "this takes the name of an input, not its data. Add that under `inputs`, or in Python with "
            "project.define(inputs={NAME: ...}), and give its name here."
        )
    return one_of(value, sorted(known), what)


def expected(wanted: str, value: Any) -> OboaError:
    return OboaError(f"expected {wanted}, but found {_in_words(value)}.")


def _in_words(value: Any) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, dict):
        return "entries of the form 'name: value'"
    return f"'{value!s:.40}'" if isinstance(value, str | Real) else type(value).__name__
