"""Working out expressions for the objects of one level."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from oboa.errors import OboaError, suggest
from oboa.expressions.binding import bind
from oboa.expressions.calls import match_arguments
from oboa.expressions.functions import Declaration, FunctionError, Kind
from oboa.expressions.no_feature import NO_FEATURE, is_no_feature
from oboa.expressions.operators import HOLDS
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import (
    Call,
    Category,
    ColumnName,
    Constant,
    Supplied,
    Term,
    carries_codes,
    coded_layer,
    inputs_of,
)
from oboa.inputs.vectors import VectorInput
from oboa.objects import by_id, setting
from oboa.objects.level import Level
from oboa.objects.network import ObjectNetwork
from oboa.objects.partition import Partition
from oboa.runtime.keys import key_of
from oboa.scene.layer import Layer, pixelwise

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

Value = TypeVar("Value")

_FROM_MOMENTS = ("mean", "std", "min", "max")


class Evaluator:
    """The base of `Objects`. It turns terms into one value for each object, and remembers those."""

    def __init__(self, scene: Scene, network: ObjectNetwork, name: str) -> None:
        self.scene = scene
        self.network = network
        self.name = name

    def __len__(self) -> int:
        return self.partition.count

    def __getitem__(self, expression: str | Term) -> np.ndarray:
        if not isinstance(expression, str | Term):
            raise OboaError(
                f"A level takes one feature, as in level['area'], but is given {expression!r:.60}. For a "
                "table of several, use level.to_dataframe([...])."
            )
        term = bind(self.ruleset, expression, "object") if isinstance(expression, str) else expression
        with self.scene.custom.one_call():
            is_text = isinstance(expression, str) and isinstance(term, ColumnName) and self.categories(term)
            return self._column(term) if is_text else np.array(self.values(term))

    @property
    def ruleset(self) -> Ruleset:
        """What the names in expressions mean."""
        return self.scene.ruleset.with_levels(self.network.names, self.network.column_names)

    @property
    def level(self) -> Level:
        return self.network[self.name]

    @property
    def partition(self) -> Partition:
        return self.level.partition

    @property
    def class_codes(self) -> np.ndarray:
        def read() -> np.ndarray:
            self.scene.fits.note(self.network.trained_on(self.name))
            return self.level.state["class"].astype(np.intp)

        return self.cached("class codes", read)

    @property
    def in_view(self) -> np.ndarray | bool:
        """Which objects level-wide features look at."""
        return self.level.memo.get("in view", True)

    @contextmanager
    def viewing(self, chosen: np.ndarray) -> Iterator[None]:
        """Let level-wide features see only the chosen objects for a while."""
        self.network.changed()
        self.level.memo["in view"] = chosen
        try:
            yield
        finally:
            self.network.changed()

    def measure(self, feature: str, /, *arguments: Any, **keywords: Any) -> np.ndarray:
        """Any feature's values, for arguments as a custom feature receives them: `measure("std", layer)`."""
        known = {name: each for name, each in self.ruleset.functions("object").items() if each.takes_context}
        if feature not in known:
            raise OboaError(f"unknown feature '{feature}'. {suggest(feature, known)}")
        declaration = known[feature]

        def argument(name: str, value: Any) -> Any:
            kind = declaration.parameters[name].kind
            if isinstance(value, tuple):
                return tuple(argument(name, item) for item in value)
            if isinstance(value, Layer):
                return self.scene.vouched(value)
            if not isinstance(value, str):
                return self.aligned(value) if kind is Kind.VALUES and by_id.is_indexed(value) else value
            if kind in (Kind.VALUES, Kind.EXPRESSION):
                return self[value] if kind is Kind.VALUES else bind(self.ruleset, value, "object")
            return self.scene.layer(value) if kind is Kind.LAYER else self.scene.argument(kind, value)

        given = match_arguments(declaration, arguments, keywords)
        declaration.require_ranges(given)
        with self.scene.custom.one_call():
            values = self._result(declaration, {name: argument(name, value) for name, value in given.items()})
        return np.broadcast_to(values, len(self)).astype(float)

    def aligned(self, data: Any) -> np.ndarray:
        """Values from Python in the order of the objects, with NaN, or None for text, where one is missing.

        A Series, a dict or a DataFrame goes by its index of ids. A DataFrame gives a row for each object.
        """
        return by_id.aligned(data, self.level)

    def has_class(self, *classes: str) -> np.ndarray:
        """Which objects are in one of the classes, their descendants or their `any_of` members."""
        tree = self.network.classes
        for name in classes:
            if name not in tree:
                raise OboaError(f"unknown class '{name}'. {suggest(name, tree.names)}")
        return tree.includes(*classes)[self.class_codes]

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once, until any object or class changes."""
        return self.scene.fits.traced(self.level.memo, key, compute)

    def values(self, term: Term) -> np.ndarray:
        """A term's values, shared with later callers and so not to be written to."""
        return np.broadcast_to(self._evaluate(term), len(self))

    def membership_in(self, condition: Term) -> np.ndarray:
        """A condition's values from 0 to 1, with 0 where it is undefined."""
        values = np.fmax(self.values(condition), 0)
        if values.max(initial=0) > 1 + 1e-6 or (self.values(condition) < -1e-6).any():
            low, high = np.nanmin(self.values(condition)), np.nanmax(values)
            raise OboaError(
                f"The condition '{condition.text}' gives values from {low:.4g} to {high:.4g}, but a "
                "condition must lie between 0 and 1. Compare it with a number, or use rises() or falls()."
            )
        return values

    def selection(self, only: Iterable[str] = (), where: Term | None = None) -> np.ndarray:
        """Which objects are in one of the classes, if any are given, and meet the condition."""
        chosen = self.has_class(*only) if only else np.ones(len(self), bool)
        return chosen if where is None else chosen & (self.membership_in(where) >= HOLDS)

    def categories(self, term: Term) -> Mapping[int, str] | None:
        """The names of a term's values, as `majority(soil)` has them from `soil`."""
        coded = coded_layer(term)
        if isinstance(coded, ColumnName):
            return dict(enumerate(self.network.labels_of(coded.name))) or None
        return self.scene.layer(coded).categories if carries_codes(term) else None

    def measure_together(self, terms: Iterable[Term]) -> None:
        """One pass over the labels for the statistics of all layers, not one for each."""
        layers = [
            self.scene.layer(term.arguments["layer"])
            for term in terms
            if isinstance(term, Call) and term.declaration.builtin and term.declaration.name in _FROM_MOMENTS
        ]
        self.partition.moments(*(layer for layer in layers if not layer.angular))

    def _column(self, term: Term) -> np.ndarray:
        categories = self.categories(term)
        if not categories:
            return self[term]
        codes, code_of = np.unique(self.values(term), return_inverse=True)
        return np.array([categories.get(code) for code in codes.tolist()], object)[code_of]

    def _evaluate(self, term: Term) -> Any:
        self.scene.fits.note(term.learnt_from)
        if isinstance(term, Constant):
            return term.value
        if isinstance(term, Category):
            if isinstance(term.layer, ColumnName):
                return setting.label_code(self.network, term.layer.name, term.name)
            return self.scene.category_code(term)
        if isinstance(term, ColumnName):
            if column := self.level.columns.get(term.name):
                self.scene.fits.note(column.trained_on)
            return setting.column_values(self.level, term.name)
        if isinstance(term, Supplied):
            self.scene.fits.note(self.scene.fits.behind_python)
            return self.cached(term.key, lambda: self._numbers(term.data))
        assert isinstance(term, Call)
        return self.cached(term.key, lambda: self._call(term))

    def _numbers(self, data: Any) -> np.ndarray:
        values = self.aligned(data)
        if values.dtype == object or values.ndim > 1:
            raise OboaError("give a number, or true or false, for each object. Set text as a column.")
        return values

    def _result(self, declaration: Declaration, arguments: Mapping[str, Any]) -> np.ndarray:
        self.scene.custom.were_used |= not declaration.builtin
        self.scene.note_custom_samples(declaration, arguments)
        result = declaration.call(self, arguments)
        if not declaration.builtin and by_id.is_indexed(result):
            try:
                result = self._numbers(result)
            except OboaError as error:
                raise FunctionError(f"In the result of the function '{declaration.name}', {error}") from None
        return declaration.checked(result, (len(self),), "object")

    def _call(self, term: Call) -> np.ndarray:
        declaration = term.declaration
        self.scene.workspace.require(100 * len(self), f"Working out {term.text} for {len(self):,} objects")

        def argument(kind: Kind, value: Any) -> Any:
            if kind is not Kind.VALUES:
                return self.scene.argument(kind, value)
            if not declaration.builtin:
                return self[value]
            return self.values(value) if declaration.takes_context else self._evaluate(value)

        arguments = term.resolved(argument)
        result = self._result(declaration, arguments).astype(float, copy=False)
        of_vectors = any(isinstance(self.scene.inputs[name], VectorInput) for name in inputs_of(term))
        if declaration.summary and of_vectors and np.isnan(result).any():
            # An object that lies wholly outside a vector's features has no feature either, and is no gap.
            layer = arguments["layer"]
            outside = replace(pixelwise(_outside_features, layer), key=key_of("no feature", layer.key))
            result = np.where(self.partition.moments(outside)[0].low == 1, NO_FEATURE, result)
        return result


def _outside_features(values: np.ndarray) -> np.ndarray:
    return is_no_feature(values).astype(np.float32)
