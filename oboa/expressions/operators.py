"""Arithmetic, comparisons and fuzzy logic. NaN is "undefined", and passes through."""

import ast
from collections.abc import Callable
from functools import reduce

import numpy as np

from oboa.expressions.functions import Values, elementwise
from oboa.expressions.no_feature import as_condition, is_no_feature

# The names under which operators are registered; no expression can spell them as a call.
SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.USub: "-x",
    ast.UAdd: "+x",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
}

# A fuzzy condition selects what it holds for at least this much.
HOLDS = 0.5


def finite(values: np.ndarray) -> np.ndarray:
    """Make infinities undefined, so that a division by zero never passes a threshold."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _arithmetic(symbol: str, operation: Callable[..., np.ndarray]) -> None:
    @elementwise(name=symbol)
    def calculate(left: Values, right: Values) -> np.ndarray:
        return finite(operation(left, right))


def _comparison(symbol: str, operation: Callable[..., np.ndarray]) -> None:
    @elementwise(name=symbol)
    def compare(left: Values, right: Values) -> np.ndarray:
        result = np.array(operation(left, right), np.result_type(left, right))
        undefined = np.isnan(left) | np.isnan(right)
        if undefined.any():
            # Where a vector has no feature the answer is known: it equals nothing, and exceeds nothing.
            np.putmask(result, undefined & ~is_no_feature(left) & ~is_no_feature(right), np.nan)
        return result


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """numpy gives 1 for NaN ** 0 and for 1 ** NaN, which would turn nodata into a value."""
    powers, undefined = np.power(base, exponent), np.isnan(base) | np.isnan(exponent)
    return np.where(undefined, base + exponent, powers) if undefined.any() else powers


_arithmetic("+", np.add)
_arithmetic("-", np.subtract)
_arithmetic("*", np.multiply)
_arithmetic("/", np.divide)
_arithmetic("%", np.mod)
_arithmetic("**", _power)
_comparison("<", np.less)
_comparison("<=", np.less_equal)
_comparison(">", np.greater)
_comparison(">=", np.greater_equal)
_comparison("==", np.equal)
_comparison("!=", np.not_equal)


@elementwise(name="in")
def one_of(value: Values, *options: Values) -> np.ndarray:
    found = reduce(np.logical_or, (np.equal(value, option) for option in options))
    unknown = reduce(np.logical_or, map(np.isnan, options), np.isnan(value))
    return np.where(unknown & ~found & ~is_no_feature(value), np.nan, found).astype(
        np.result_type(value, np.float32)
    )


@elementwise(name="not in")
def none_of(value: Values, *options: Values) -> np.ndarray:
    return 1 - one_of(value, *options)


@elementwise(name="-x")
def negative(value: Values) -> np.ndarray:
    return np.negative(value)


@elementwise(name="+x")
def positive(value: Values) -> np.ndarray:
    return np.positive(value)


@elementwise(name="and")
def fuzzy_and(*conditions: Values) -> np.ndarray:
    conditions = tuple(map(as_condition, conditions))
    least = reduce(np.minimum, conditions)
    if np.isnan(least).any():
        least = np.where(reduce(np.fmin, conditions) <= 0, 0, least)
    return least


@elementwise(name="or")
def fuzzy_or(*conditions: Values) -> np.ndarray:
    conditions = tuple(map(as_condition, conditions))
    most = reduce(np.maximum, conditions)
    if np.isnan(most).any():
        known = reduce(np.fmax, conditions)
        most = np.where(known > 0, known, most)
    return most


@elementwise(name="not")
def fuzzy_not(condition: Values) -> np.ndarray:
    return 1 - as_condition(condition)
