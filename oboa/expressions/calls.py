"""Building a call from bound arguments: matching them to parameters, spreading stacks, folding numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oboa.errors import OboaError, suggest
from oboa.expressions.functions import Declaration, Kind
from oboa.expressions.syntax import MAX_DEPTH, TOO_DEEP
from oboa.expressions.terms import Call, Constant, Stack, Term, call, constant

MAX_SIZE = 50_000
# Users reach for these statistics of an object's pixels where they mean the function of several values.
OF_SEVERAL_VALUES = {"min": "minimum", "max": "maximum", "mean": "average"}


def match_arguments(
    declaration: Declaration, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Arguments by parameter name, with a tuple for a variadic one."""
    for keyword in keywords.keys() - declaration.parameters.keys():
        hint = suggest(keyword, declaration.parameters)
        raise OboaError(f"{declaration.name} has no argument '{keyword}'. {hint}")
    try:
        matched = dict(declaration.signature.bind(*positional, **keywords).arguments)
    except TypeError as error:
        several = OF_SEVERAL_VALUES.get(declaration.name)
        other = f", or {several}(a, b) for several values" if several and len(positional) > 1 else ""
        raise OboaError(f"{error}. Write {declaration.usage}{other}.") from None
    for name, parameter in declaration.signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL and name not in matched:
            raise OboaError(f"give one or more {name}. Write {declaration.usage}.")
    return matched


class StackArgument(Stack):
    """A stack as an argument, with the span that it takes up in the source."""

    def __init__(self, members: Stack, span: tuple[int, int], source: str) -> None:
        super().__init__(members)
        self.span = span
        self._source = source

    @property
    def text(self) -> str:
        return _spelling(self._source, self.span, {})


def build_call(
    declaration: Declaration, given: Mapping[str, Any], source: str, span: tuple[int, int]
) -> Term | Stack:
    """A stack fills a variadic argument; in any other place, it makes one call per member.

    A function that takes a whole stack is called at once, since it decides which members its result has.
    """
    for name, parameter in declaration.parameters.items():
        if parameter.kind is Kind.STACK:
            if not isinstance(given[name], StackArgument):
                raise OboaError(
                    f"'{name}' takes {parameter.kind.value}, such as an input with a band per date."
                )
            return declaration.call(None, given)
    if declaration.name in ("and", "or") and any(isinstance(each, dict) for each in given["conditions"]):
        return _logic_per_member(declaration, given["conditions"])
    arguments = {
        name: _spliced(value) if isinstance(value, tuple) else value for name, value in given.items()
    }
    stacks = {name: value for name, value in arguments.items() if isinstance(value, StackArgument)}
    if declaration.members:
        if stacks:
            raise OboaError(f"'{next(iter(stacks))}' takes one value, not a stack.")
        return _members(declaration, arguments, declaration.members(arguments), _spelling(source, span, {}))
    if not stacks:
        return _single_call(declaration, arguments, _spelling(source, span, {}))
    _require_equal_lengths(stacks.values())
    # In where(clouds == 0, series), the members are those of the series.
    labels = stacks[min(stacks, key=lambda name: name == "condition")]
    calls = {}
    for label, *members in zip(labels, *(stack.values() for stack in stacks.values()), strict=True):
        texts = {stack.span: member.text for stack, member in zip(stacks.values(), members, strict=True)}
        one_each = arguments | dict(zip(stacks, members, strict=True))
        calls[label] = _single_call(declaration, one_each, _spelling(source, span, texts))
    return calls


def _members(declaration: Declaration, arguments: Mapping[str, Any], count: int, text: str) -> Term | Stack:
    """The stack that a function gives, or the one member that `number` picks."""
    if "number" in arguments:
        if arguments["number"].value < 1 or arguments["number"].value > count:
            raise OboaError(f"{declaration.name} has {count} members here. Give a number from 1 to {count}.")
        return _single_call(declaration, arguments, text)
    return {
        str(number): _single_call(
            declaration,
            {**arguments, "number": constant(number, str(number))},
            f"{text[:-1].rstrip(', ')}, number={number})",
        )
        for number in range(1, count + 1)
    }


def _logic_per_member(declaration: Declaration, conditions: Sequence[Term | Stack]) -> Stack:
    """One `and` or `or` for each member. Though variadic, they pair stacks up as other operators do."""
    stacks = [each for each in conditions if isinstance(each, dict)]
    _require_equal_lengths(stacks)
    columns = [each.values() if isinstance(each, dict) else [each] * len(stacks[0]) for each in conditions]
    calls = {}
    for label, *members in zip(stacks[0], *columns, strict=True):
        text = f" {declaration.name} ".join(f"({member.text})" for member in members)
        calls[label] = _single_call(declaration, {"conditions": tuple(members)}, text)
    return calls


def _require_equal_lengths(stacks: Iterable[Stack]) -> None:
    shortest, *longer = sorted({len(stack) for stack in stacks})
    if longer:
        raise OboaError(f"a stack of {shortest} cannot be paired with one of {longer[0]}. Match their bands.")


def _spelling(source: str, span: tuple[int, int], replacements: Mapping[tuple[int, int], str]) -> str:
    """Part of the source on one line, with members in place of their stacks."""
    text = source[slice(*span)]
    for (start, end), member in sorted(replacements.items(), reverse=True):
        from_list = source[start] in "[(" and source[end - 1] in "])" and not member.isidentifier()
        text = text[: start - span[0]] + (f"({member})" if from_list else member) + text[end - span[0] :]
    return " ".join(text.split())


def _spliced(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(term for item in items for term in (item.values() if isinstance(item, dict) else [item]))


def _single_call(declaration: Declaration, arguments: Mapping[str, Any], text: str) -> Term:
    numbers = {name: each.value for name, each in arguments.items() if isinstance(each, Constant)}
    declaration.require_ranges(numbers)
    given = call(declaration, arguments, text)
    term = call(declaration, given.resolved(_plain), text)
    if term.depth > MAX_DEPTH:
        raise OboaError(TOO_DEEP)
    if term.size > MAX_SIZE:
        raise OboaError(f"written out, this has more than {MAX_SIZE:,} parts. Simplify it.")
    result = _folded(term) if declaration.scope is None else term
    # Plain numbers no longer say where they came from.
    return replace(result, learnt_from=given.learnt_from) if given.learnt_from else result


def _plain(kind: Kind, value: Any) -> Any:
    """A constant as the float, int or bool that its parameter takes.

    A value that a later step computes is NaN while the ruleset is checked, and 1 stands in for it as an int.
    """
    if kind is Kind.NUMBER:
        return value.value
    if kind is Kind.INTEGER:
        return 1 if math.isnan(value.value) else int(value.value)
    return value.value > 0 if kind is Kind.FLAG else value


def _folded(term: Call) -> Term:
    """A constant, if the call's arguments are all constants.

    Any other call is tried once with undefined values, so that faults in its numbers show at once.
    """

    def trial_value(kind: Kind, value: Any) -> Any:
        return np.float64(getattr(value, "value", math.nan)) if kind is Kind.VALUES else value

    result = float(term.declaration.call(None, term.resolved(trial_value)))
    operands = term.operands()
    if not all(isinstance(operand, Constant) for operand in operands):
        return term
    if not math.isfinite(result) and not any(math.isnan(each.value) for each in operands):  # type: ignore[attr-defined]
        raise OboaError("this has no finite value: it is too large, or divides by zero.")
    return constant(result, term.text)
