"""Options whose values are expressions. Steps get terms, for `objects[term]` or `scene.layer(term)`."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from oboa.errors import Collector
from oboa.expressions.functions import Scope
from oboa.expressions.terms import FROM_PYTHON, Stack, Supplied, Term, terms_by_column
from oboa.ruleset.draft import Draft
from oboa.ruleset.options import ListOf, MappingOf, Number, Option, Schema, expected
from oboa.runtime.keys import unique_key


@dataclass(frozen=True)
class Expression(Option):
    """One feature or condition, or with scope "pixel" one layer. Python can give a Series or an array."""

    scope: Scope = "object"

    def parse(self, value: Any, draft: Draft) -> Any:
        if self.scope == "object" and is_data(value):
            return Supplied(text=FROM_PYTHON, key=unique_key(), data=value)
        if self.scope == "object" and isinstance(value, list) and len(value) > 1 and _are_ids(value):
            raise expected("an expression or, from Python, a mask such as np.isin(level.ids, ids)", value)
        return draft.bind(expression_text(value), self.scope)

    def schema(self) -> Schema:
        return {"type": ["string", "number", "boolean"]}


@dataclass(frozen=True)
class _Stacked(Expression):
    def parse(self, value: Any, draft: Draft) -> Term | Stack:
        if is_data(value):
            return super().parse(value, draft)
        return draft.bind_stack(expression_text(value), self.scope)


@dataclass(frozen=True)
class Expressions(Expression):
    """One or more, as a list or by name. The step gets a dict of terms by name, with stacks spread out."""

    def parse(self, value: Any, draft: Draft) -> dict[str, Term]:
        item = _Stacked("", self.scope)
        if isinstance(value, Mapping):
            named = MappingOf("", item).parse(value, draft)
        else:
            listed = ListOf("", item).parse(value, draft)
            texts = value if isinstance(value, list | tuple) else [value]
            named = dict(zip(map(expression_text, texts), listed, strict=True))
        return terms_by_column(named, named=isinstance(value, Mapping))

    def schema(self) -> Schema:
        item = Expression("", self.scope)
        return {"anyOf": [*ListOf("", item).schema()["anyOf"], MappingOf("", item).schema()]}


@dataclass(frozen=True)
class WeightedLayers(Option):
    """Layers as a list, or with a weight each. The step gets a dict of weights by term."""

    def parse(self, value: Any, draft: Draft) -> dict[Term, float]:
        layers = Expressions("", "pixel")
        if not isinstance(value, Mapping):
            return dict.fromkeys(layers.parse(value, draft).values(), 1.0)
        collector = Collector()
        weighted: dict[Term, float] = {}
        for text, given in value.items():
            terms: dict[str, Term] = {}
            with collector.at(text, at_key=True):
                terms = layers.parse(text, draft)
            with collector.at(text):
                weight = Number("", least=0).parse(given, draft)
                weighted |= dict.fromkeys(terms.values() if weight else (), weight)
        collector.raise_any()
        if not weighted:
            raise expected("a layer with a weight above 0", None)
        return weighted

    def schema(self) -> Schema:
        return Expressions("", "pixel").schema()


@dataclass(frozen=True)
class NewNumbers(Option):
    """Names for numbers that the step works out, each with its expression."""

    def parse(self, value: Any, draft: Draft) -> dict[str, Term]:
        return MappingOf("", Expression(""), _NumberName("")).parse(value, draft)

    def declare(self, value: dict[str, Term], draft: Draft) -> None:
        draft.ruleset = draft.ruleset.with_computed(dict.fromkeys(value, math.nan))

    def schema(self) -> Schema:
        return MappingOf("", Expression("")).schema()


@dataclass(frozen=True)
class _NumberName(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        draft.ruleset.require_free(value, "params")
        return str(value)


def is_data(value: Any) -> bool:
    """Whether an option holds a value for each object: an array, a table, or flags in a list or by id."""
    if isinstance(value, Mapping):
        return _are_ids(value) and _are_flags(value.values())
    return _are_flags(value) if isinstance(value, list | tuple) else getattr(value, "ndim", 0) > 0


def _are_ids(values: Collection[Any]) -> bool:
    return all(isinstance(each, Integral) for each in values)


def _are_flags(values: Collection[Any]) -> bool:
    return len(values) > 0 and all(isinstance(each, bool | np.bool_) for each in values)


def expression_text(value: Any) -> str:
    """YAML reads some expressions as numbers, flags or lists; this gives their text back."""
    if isinstance(value, list | tuple) and value:
        return f"[{', '.join(map(expression_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | Real):
        raise expected("an expression", value)
    return str(value)
