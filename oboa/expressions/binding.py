"""Turning a syntax tree into terms. It looks up each name, checks each call, and notes every mistake."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, cast

from oboa.errors import Mistake, OboaError, RulesError, cycle_mistake, mistakes_in, suggest
from oboa.expressions import (
    mathematics,  # noqa: F401 (they declare functions)
    memberships,  # noqa: F401 (they declare functions)
    operators,
)
from oboa.expressions.calls import StackArgument, build_call, match_arguments
from oboa.expressions.classes import OTHERWISE, UNCLASSIFIED
from oboa.expressions.functions import Declaration, Kind, Parameter, Scope
from oboa.expressions.hints import refusal, unknown_function, unknown_name
from oboa.expressions.ruleset import CONSTANTS, Ruleset
from oboa.expressions.syntax import MAX_DEPTH, TOO_DEEP, Parsed, parse
from oboa.expressions.terms import (
    Call,
    Category,
    ColumnName,
    Constant,
    Stack,
    Term,
    carries_codes,
    coded_layer,
    constant,
    labelled,
    member_of,
)
from oboa.runtime.keys import key_of

# Stands in for a part with a mistake, so that the rest can still be checked.
_FAULTY = Term(text="", key="")

_CATEGORY_USE = 'text names a category, as in share(soil == "clay") or majority(soil) == "clay".'


def bind(ruleset: Ruleset, text: str, scope: Scope, *, owner: str | None = None) -> Term:
    """Check an expression that gives one value per pixel or per object. See `Binder.term`."""
    return Binder(ruleset).term(text, scope, owner)


def bind_stack(ruleset: Ruleset, text: str, scope: Scope) -> Term | Stack:
    """Check an expression that may stand for several, as `mean(image)` does."""
    return Binder(ruleset).stack(text, scope)


def _not_single(text: str, stack: Stack) -> Mistake:
    message = (
        f"this gives {len(stack)} values, where one is needed. Use one band, such as '{next(iter(stack))}'."
    )
    return Mistake(message, text=text, span=(0, len(text)))


def _text_of(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


@dataclass(frozen=True)
class _Position:
    """Where in the rules a node stands. `owner` is the class whose condition it is part of."""

    source: Parsed
    scope: Scope
    owner: str | None
    definition: tuple[str, str] | None = None
    # The node that `mean` or the like is about to sum up.
    summarised: ast.expr | None = None


class Binder:
    """Binds one expression, and the definitions that it refers to.

    `check_call` sees each call whose function declares a `check`, and may refuse it.
    """

    def __init__(self, ruleset: Ruleset, check_call: Callable[[Call], None] | None = None) -> None:
        self.ruleset = ruleset
        self._check_call = check_call
        self.mistakes: list[Mistake] = []
        # Which definitions each one refers to; None is the expression itself.
        self.references: set[tuple[tuple[str, str] | None, tuple[str, str]]] = set()
        self._functions = {"pixel": ruleset.functions("pixel"), "object": ruleset.functions("object")}
        self._bound: dict[tuple[str, str, str | None], Term | Stack] = {}
        self._open: list[tuple[str, str]] = []
        self._depth = 0

    def stack(self, text: str, scope: Scope, owner: str | None = None) -> Term | Stack:
        """The term or terms that an expression stands for. `owner` is the class whose condition it is."""
        bound = self._expression(text, _Position(parse(text), scope, owner))
        if self.mistakes:
            raise RulesError(self.mistakes)
        return bound

    def term(self, text: str, scope: Scope, owner: str | None = None) -> Term:
        """Like `stack`, for an expression that must give one value."""
        bound = self.stack(text, scope, owner)
        if isinstance(bound, dict):
            raise RulesError([_not_single(text, bound)])
        return bound

    def _expression(self, text: str, place: _Position) -> Term | Stack:
        source = parse(text)
        return self._node(source.tree, replace(place, source=source))

    def check_definition(self, definition: tuple[str, str], text: str) -> None:
        """Note the mistakes in a layer, a feature or a class's condition, and what it refers to."""
        section, name = definition
        # A feature may leave its class open, to be filled in by the condition that uses it.
        owner = name if section == "classes" else UNCLASSIFIED
        place = _Position(parse("0"), "pixel" if section == "layers" else "object", owner)
        bound = self._definition(definition, text, place)
        if section == "classes" and isinstance(bound, dict):
            self.mistakes.append(replace(_not_single(text, bound), definition=definition))

    @contextmanager
    def _noting(self, node: ast.expr, place: _Position) -> Iterator[None]:
        try:
            yield
        except OboaError as error:
            text, span = place.source.text, place.source.span(node)
            for mistake in mistakes_in(error):
                self.mistakes.append(replace(mistake, definition=place.definition, text=text, span=span))

    def _node(self, node: ast.expr, place: _Position) -> Term | Stack:
        bound: Term | Stack = _FAULTY
        self._depth += 1
        with self._noting(node, place):
            if self._depth > MAX_DEPTH:
                raise OboaError(TOO_DEEP)
            bound = self._dispatch(node, place)
        self._depth -= 1
        return (
            StackArgument(bound, place.source.span(node), place.source.text)
            if isinstance(bound, dict)
            else bound
        )

    def _dispatch(self, node: ast.expr, place: _Position) -> Term | Stack:
        match node:
            case ast.Constant(value=str()):
                raise OboaError(_CATEGORY_USE)
            case ast.Constant(value=int() | float() as number):
                if abs(number) > 1e300:
                    raise OboaError("this number is too large.")
                return constant(number, place.source.excerpt(node))
            case ast.Name(id=name):
                return self._name(name, node, place)
            case ast.List(elts=items) | ast.Tuple(elts=items) if items:
                return self._list(items, place)
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, node, place)
            case ast.Compare():
                return self._comparison(node, place)
            case ast.BinOp(left, operator, right) if type(operator) in operators.SYMBOLS:
                return self._operator(
                    operator, [self._node(left, place), self._node(right, place)], node, place
                )
            case ast.UnaryOp(operator, operand) if type(operator) in operators.SYMBOLS:
                return self._operator(operator, [self._node(operand, place)], node, place)
            case ast.BoolOp(operator, operands):
                return self._operator(operator, [self._node(each, place) for each in operands], node, place)
        raise refusal(node)

    def _list(self, items: list[ast.expr], place: _Position) -> Term | Stack:
        members: list[tuple[str, Term]] = []
        for item in items:
            bound = self._node(item, place)
            label = item.id if isinstance(item, ast.Name) else ""
            members += bound.items() if isinstance(bound, dict) else [(label, bound)]
        return _FAULTY if any(term is _FAULTY for _, term in members) else labelled(members)

    def _category(self, coded: Term | Stack, name: str, scope: Scope) -> Category:
        """The code that a category's name has in whatever it is compared with."""
        if isinstance(coded, dict):
            raise OboaError("compare one categorical layer with a category, not a stack of them.")
        if scope == "object" and coded is not _FAULTY and not carries_codes(coded):
            raise OboaError(_CATEGORY_USE)
        layer = coded_layer(coded)
        return Category(text=repr(name), key=key_of(layer.key, name), layer=layer, name=name)

    def _membership_test(self, node: ast.Compare, place: _Position) -> Term | Stack:
        """`value in [...]` or `value not in [...]`. The list holds numbers, expressions or category names."""
        listed, value = node.comparators[0], self._node(node.left, place)
        is_list = isinstance(listed, ast.List | ast.Tuple | ast.Set)
        items = getattr(listed, "elts", [listed])
        if len(node.ops) > 1 or not items or not (is_list or isinstance(listed, ast.Name)):
            raise OboaError('\'in\' takes one list, as in soil in ["clay", "loam"] or scl in [3, 8, 9].')
        options = [
            self._category(value, word, place.scope)
            if (word := _text_of(item)) is not None
            else self._node(item, place)
            for item in items
        ]
        return self._operator(node.ops[0], [value, *options], node, place)

    def _comparison(self, node: ast.Compare, place: _Position) -> Term | Stack:
        if any(isinstance(operator, ast.In | ast.NotIn) for operator in node.ops):
            return self._membership_test(node, place)
        sides = [node.left, *node.comparators]
        words = [word for side in sides if (word := _text_of(side)) is not None]
        if len(sides) == 2 and len(words) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            coded = self._node(sides[_text_of(sides[0]) is not None], place)
            code = self._category(coded, words[0], place.scope)
            return self._operator(node.ops[0], [coded, code], node, place)
        pairs = pairwise([self._node(side, place) for side in sides])
        tests = [
            self._operator(op, list(pair), node, place) for op, pair in zip(node.ops, pairs, strict=True)
        ]
        return tests[0] if len(tests) == 1 else self._operator(ast.And(), tests, node, place)

    def _operator(
        self, operator: ast.AST, operands: list[Any], node: ast.expr, place: _Position
    ) -> Term | Stack:
        if type(operator) not in operators.SYMBOLS:
            raise refusal(operator)
        declaration = self._functions[place.scope][operators.SYMBOLS[type(operator)]]
        return self._apply(declaration, match_arguments(declaration, operands, {}), node, place)

    def _apply(
        self, declaration: Declaration, given: dict[str, Any], node: ast.expr, place: _Position
    ) -> Term | Stack:
        flat = [item for value in given.values() for item in (value if isinstance(value, tuple) else [value])]
        if any(item is _FAULTY for item in flat):
            return _FAULTY
        bound = build_call(declaration, given, place.source.text, place.source.span(node))
        if declaration.check and self._check_call:
            for term in bound.values() if isinstance(bound, dict) else [bound]:
                self._check_call(cast(Call, term))
        return bound

    def _call(self, name: str, node: ast.Call, place: _Position) -> Term | Stack:
        declaration = self._functions[place.scope].get(name)
        if declaration is None:
            with self._noting(node.func, place):
                raise OboaError(unknown_function(self.ruleset, name, place.scope))
            return _FAULTY
        keywords = {keyword.arg or "**": keyword.value for keyword in node.keywords}
        if len(keywords) < len(node.keywords):
            raise OboaError("an argument is given twice. Remove one.")
        return self._call_with(declaration, match_arguments(declaration, node.args, keywords), node, place)

    def _call_with(
        self, declaration: Declaration, nodes: dict[str, Any], node: ast.expr, place: _Position
    ) -> Term | Stack:
        given: dict[str, Any] = {}
        has_label = any(declaration.parameters[name].kind is Kind.LABEL for name in nodes)
        # A mean of class codes means nothing, so there a pixel classifier gives the class's own membership.
        takes_own_label = node is place.summarised and place.owner not in (None, UNCLASSIFIED)
        if declaration.summary:
            place = replace(place, summarised=nodes["layer"])
        for name, parameter in declaration.parameters.items():
            if isinstance(nodes.get(name), tuple):
                given[name] = tuple(self._argument(item, parameter, place) for item in nodes[name])
            elif name in nodes:
                given[name] = self._argument(nodes[name], parameter, place)
            elif parameter.kind is Kind.LABEL and takes_own_label:
                given[name] = place.owner
            elif parameter.kind is Kind.OWN_CLASS and not has_label:
                if place.owner is None:
                    raise OboaError(f"outside a class's condition, say which class is meant: {name}=CLASS.")
                given[name] = place.owner
        return self._apply(declaration, given, node, place)

    def _argument(self, node: ast.expr, parameter: Parameter, place: _Position) -> Any:
        match parameter.kind:
            case Kind.LAYER | Kind.STACK:
                return self._node(node, replace(place, scope="pixel"))
            case Kind.VALUES | Kind.EXPRESSION:
                return self._node(node, place)
        with self._noting(node, place):
            if parameter.kind in (Kind.NUMBER, Kind.INTEGER, Kind.FLAG):
                return self._number(node, parameter, place)
            return self._word(node, parameter, place)
        return _FAULTY

    def _number(self, node: ast.expr, parameter: Parameter, place: _Position) -> Any:
        bound = self._node(node, place)
        for term in bound.values() if isinstance(bound, dict) else [bound]:
            if term is not _FAULTY and not isinstance(term, Constant):
                raise OboaError(f"'{parameter.name}' takes {parameter.kind.value} or a parameter.")
            if isinstance(term, Constant) and parameter.kind is Kind.INTEGER and term.value % 1 > 0:
                raise OboaError(f"'{parameter.name}' takes a whole number.")
        return bound

    def _word(self, node: ast.expr, parameter: Parameter, place: _Position) -> str:
        match node:
            case ast.Name(id=word) | ast.Constant(value=str() as word):
                pass
            case ast.Constant(value=int() as code):
                word = str(code)
            case _:
                raise OboaError(
                    f"'{parameter.name}' takes {parameter.kind.value}. Give its name, in quotes if it has "
                    "signs such as - or /."
                )
        what, known = {
            Kind.WORD: (parameter.name, parameter.choices or [word]),
            Kind.LABEL: (parameter.name, [word]),
            Kind.LEVEL: ("level", sorted(self.ruleset.levels)),
            Kind.SAMPLES: ("samples", sorted(self.ruleset.samples | self.ruleset.unread)),
        }.get(parameter.kind, ("class", list(self.ruleset.classes)))
        if word not in known and what == "class" and self.ruleset.lacks_labels:
            return word
        if parameter.kind is Kind.SAMPLES:
            self.ruleset.require_categories(word)
        if word not in known:
            raise OboaError(f"unknown {what} '{word}'. {suggest(word, known)}")
        condition = self.ruleset.classes[word].when if parameter.kind is Kind.DESCRIBED_CLASS else None
        if condition not in (None, OTHERWISE):
            self._definition(("classes", word), str(condition), replace(place, owner=word))
        return word

    def _name(self, name: str, node: ast.expr, place: _Position) -> Term | Stack:
        if name in CONSTANTS or name in self.ruleset.numbers:
            number = constant(self.ruleset.numbers.get(name, CONSTANTS.get(name, math.nan)), name)
            return replace(number, learnt_from=self.ruleset.learnt_from.get(name, frozenset()))
        builtin = self._functions[place.scope].get(name)
        # In `area: area / 10000`, the second `area` can only mean the built-in feature.
        redefines = builtin is not None and place.definition == ("features", name)
        bound = None if redefines else self._lookup(name, place)
        if isinstance(bound, dict):
            short = {label for label, term in bound.items() if self.ruleset.inputs.get(label) is term}
            texts = {label: label if label in short else f"{name}_{label}" for label in bound}
            return {label: replace(term, text=texts[label]) for label, term in bound.items()}
        if bound is not None:
            return bound if bound is _FAULTY else replace(bound, text=name)
        if place.scope == "object" and name in self.ruleset.columns:
            return ColumnName(text=name, key=key_of("column", name), name=name)
        if builtin is not None and place.scope == "object":
            return self._call_with(builtin, match_arguments(builtin, [], {}), node, place)
        if place.scope == "pixel" and self.ruleset.unread:
            return _FAULTY
        raise OboaError(unknown_name(self.ruleset, name, place.scope))

    def _lookup(self, name: str, place: _Position) -> Term | Stack | None:
        """An input or a definition, or else a member of a stack, written `stack_member`."""
        inputs = self.ruleset.inputs if place.scope == "pixel" else {}
        section = "layers" if place.scope == "pixel" else "features"
        texts: dict[str, str] = getattr(self.ruleset, section)

        def whole(name: str) -> Term | Stack | None:
            return (
                self._definition((section, name), texts[name], place) if name in texts else inputs.get(name)
            )

        if (bound := whole(name)) is not None:
            return bound
        for cut in (index for index, letter in enumerate(name) if letter == "_"):
            stack = None if (section, name[:cut]) in self._open else whole(name[:cut])
            if stack is _FAULTY:
                return _FAULTY
            if isinstance(stack, dict) and (member := member_of(stack, name[cut + 1 :])):
                return member
        return None

    def _definition(self, definition: tuple[str, str], text: str, place: _Position) -> Term | Stack:
        self.references.add((place.definition, definition))
        if definition in self._open:
            cycle = [name for _, name in self._open[self._open.index(definition) :]]
            # Told from the same name wherever it was entered, so that it is reported once.
            first = cycle.index(min(cycle))
            cycle = cycle[first:] + cycle[: first + 1]
            raise RulesError([cycle_mistake(cycle, "Define one of them without the others.")])
        key = (*definition, place.owner)
        if key not in self._bound:
            self._open.append(definition)
            try:
                self._bound[key] = self._expression(text, replace(place, definition=definition))
            except RulesError as error:
                self.mistakes += [replace(mistake, definition=definition) for mistake in error.mistakes]
                self._bound[key] = _FAULTY
            self._open.pop()
        return self._bound[key]
