"""Checked expressions: trees in which every name has been looked up."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from oboa.expressions.functions import Declaration, Kind
from oboa.runtime.keys import key_of

# How explanations and the history show values that have no text.
FROM_PYTHON = "values from Python"


@dataclass(frozen=True, eq=False, kw_only=True)
class Term:
    """An expression whose names have been looked up. `objects[term]` gives its values.

    Attributes
    ----------
    text : the expression as the user wrote it.
    key : equal for terms that compute the same thing.
    angular : whether the values are directions in degrees.
    custom : whether a custom function enters it.
    dates : those of the bands that the values come from.
    learnt_from : the keys of the samples behind the computed numbers in it.
    depth, size : of the tree, with named layers and features written out.
    """

    text: str
    key: str
    angular: bool = False
    custom: bool = False
    dates: frozenset[date] = frozenset()
    learnt_from: frozenset[str] = frozenset()
    depth: int = 1
    size: int = 1

    def __repr__(self) -> str:
        return f"Term({self.text!r})"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Constant(Term):
    value: float


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Band(Term):
    """A band of a raster input, or a vector input burnt into the grid."""

    input: str
    band: str


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Category(Term):
    """The code that a category's name has in a categorical layer."""

    layer: Term
    name: str


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ColumnName(Term):
    """A column that was set on a level from Python."""

    name: str


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Supplied(Term):
    """An array or a Series that Python gives in place of an expression."""

    data: Any


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Call(Term):
    """A function with its arguments by name; a variadic one holds a tuple."""

    declaration: Declaration
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def resolved(self, resolve: Callable[[Kind, Any], Any]) -> dict[str, Any]:
        """The arguments, each turned into what the function takes."""
        kinds = self.declaration.parameters
        return {
            name: tuple(resolve(kinds[name].kind, item) for item in value)
            if isinstance(value, tuple)
            else resolve(kinds[name].kind, value)
            for name, value in self.arguments.items()
        }

    def operands(self, *kinds: Kind) -> list[Term]:
        """The arguments that are terms, in order; only those of the given kinds, if any are given."""
        return [
            item
            for name, value in self.arguments.items()
            if not kinds or self.declaration.parameters[name].kind in kinds
            for item in _items(value)
            if isinstance(item, Term)
        ]


# Several terms under one name, such as an input's bands, by the names of the members.
Stack = dict[str, Term]


def labelled(members: Sequence[tuple[str, Term]]) -> Stack:
    """The stack that a list stands for, from its members and the labels that they bring, if any.

    A member without a label of its own is named after its text, so `std(nir)` becomes `std_nir`.
    """
    uses, stack = Counter(label for label, _ in members), {}
    for position, (label, term) in enumerate(members, 1):
        name = label if label and uses[label] == 1 else "_".join(re.findall(r"\w+", term.text))
        if not name.isidentifier():
            name = str(position)
        while name in stack:
            name += f"_{position}"
        stack[name] = term
    return stack


def member_of(stack: Stack, label: str) -> Term | None:
    """A stack's member by its label, or else by its position from 1."""
    by_position = {str(position): term for position, term in enumerate(stack.values(), 1)}
    return stack.get(label) or by_position.get(label)


def terms_by_column(bound: Mapping[str, Term | Stack], *, named: bool) -> dict[str, Term]:
    """Terms by the names of their columns, with stacks spread out.

    The members of a stack that has a name are `name_member`. Those of `mean(image)` go by their own text.
    """
    terms: dict[str, Term] = {}
    for name, each in bound.items():
        if isinstance(each, dict):
            has_name = named or name.isidentifier()
            terms |= {f"{name}_{label}" if has_name else term.text: term for label, term in each.items()}
        else:
            terms[name] = each
    return terms


def constant(value: float, text: str) -> Constant:
    return Constant(text=text, key=key_of(float(value)), value=float(value))


def call(declaration: Declaration, arguments: Mapping[str, Any], text: str) -> Call:
    operands = [item for value in arguments.values() for item in _items(value) if isinstance(item, Term)]
    described = [
        (name, [getattr(item, "key", item) for item in _items(value)]) for name, value in arguments.items()
    ]
    inherits = declaration.angular == "inherit"
    return Call(
        text=text,
        key=key_of(declaration.identity, described),
        angular=bool(operands) and operands[0].angular if inherits else bool(declaration.angular),
        custom=not declaration.builtin or any(operand.custom for operand in operands),
        dates=frozenset().union(*(operand.dates for operand in operands)),
        learnt_from=frozenset().union(*(operand.learnt_from for operand in operands)),
        depth=1 + max((operand.depth for operand in operands), default=0),
        size=1 + sum(operand.size for operand in operands),
        declaration=declaration,
        arguments=arguments,
    )


def coded_layer(term: Term) -> Term:
    """The layer whose category codes a term carries, as `majority(soil)` carries those of `soil`."""
    while isinstance(term, Call) and term.declaration.coded:
        term = term.operands()[0]
    return term


def carries_codes(feature: Term) -> bool:
    """Whether a feature's values are the codes of a layer or column, to which `coded_layer` leads."""
    if not (isinstance(feature, Call) and feature.declaration.coded):
        return isinstance(feature, ColumnName)
    return bool(feature.operands(Kind.LAYER)) or carries_codes(feature.operands()[0])


def parts(term: Term, depth: int = 0) -> Iterator[tuple[Term, int]]:
    """A term and those that it is computed from on the same objects or pixels, each with its depth."""
    yield term, depth
    if isinstance(term, Call):
        # A classifier evaluates its features on the same objects; other functions of a term may not.
        learns = any(each.kind is Kind.SAMPLES for each in term.declaration.parameters.values())
        for operand in term.operands(Kind.VALUES, *[Kind.EXPRESSION] * learns):
            yield from parts(operand, depth + 1)


def inputs_of(term: Term) -> set[str]:
    """The inputs whose bands enter a term."""
    if isinstance(term, Call):
        return {name for operand in term.operands() for name in inputs_of(operand)}
    return {term.input} if isinstance(term, Band) else set()


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)
