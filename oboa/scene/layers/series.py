"""Time series: stacks with one layer per date, undefined where a date is masked.

A band's date comes from its product, its name, its description, its file's name or its time axis, or from
`dates:` on its input.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from oboa.errors import OboaError, listing
from oboa.expressions.calls import StackArgument
from oboa.expressions.functions import Values, declarations, elementwise, layer_function
from oboa.expressions.terms import Call, Stack, Term, call, constant
from oboa.scene.layer import Layer, pixelwise, require_room_for_blocks
from oboa.scene.layers.compositing import composite_layer, filled_layers

if TYPE_CHECKING:
    from oboa.scene.scene import Scene

_BOUND = re.compile(r"\d{4}(-\d\d){0,2}|\d\d-\d\d")


@elementwise
def amplitude(*values: Values) -> np.ndarray:
    """The range of several values, or of a stack's members, leaving out undefined ones."""
    return reduce(np.fmax, values) - reduce(np.fmin, values)


@elementwise
def position_of_peak(*values: Values) -> np.ndarray:
    """Which of several values or of a stack's members is the largest, from 1; the first of equal ones."""
    return _label_of_peak(range(1, len(values) + 1), *values)


@layer_function(unit="days")
def date_of_peak(scene: Scene, *layers: Layer) -> Layer:
    """The day of the year on which a stack of dates is largest, leaving out undefined values.

    Days count on past 365 when the stack runs into later years. The earliest of equal peaks counts.
    For the date of the lowest value, write `date_of_peak(-ndvi)`.
    """
    dates = _dates("date_of_peak", layers, ", or use position_of_peak")
    require_room_for_blocks(layers, scene.workspace, "Finding the peak")
    new_year = date(min(dates).year, 1, 1)
    order = sorted(range(len(layers)), key=dates.__getitem__)
    days = [(dates[index] - new_year).days + 1 for index in order]
    return pixelwise(partial(_label_of_peak, days), *(layers[index] for index in order)).stored(
        scene.workspace
    )


@layer_function(unit="the layers'")
def during(series: StackArgument, *, start: str = "", end: str = "") -> Stack:
    """The layers of a series whose dates lie from `start` to `end`, both included.

    Each is a day such as "2015-07-11", a month or a year, and either may be left out. Without a year, as in
    "11-01" and "02-28", they name that season of every year.
    """
    dates, within = _dates("during", [*series.values()]), _within(start, end)
    chosen = {label: term for (label, term), day in zip(series.items(), dates, strict=True) if within(day)}
    if not chosen:
        raise OboaError(f"no layer lies in that time. The series runs from {min(dates)} to {max(dates)}.")
    return chosen


@layer_function(unit="the layers'")
def composite(
    scene: Scene, *layers: Layer, statistic: Literal["median", "mean", "min", "max"] = "median"
) -> Layer:
    """One layer from many dates: each pixel's median, leaving out undefined values.

    The median passes over haze and cloud that a mask has missed. It is undefined only where all dates are.
    """
    _require_quantities("composite", layers)
    if (
        len(layers) > 1
        and all(len(layer.dates) == 1 for layer in layers)
        and len({each.dates for each in layers}) > 1
    ):
        _dates_of_one_band("composite", layers)
    return composite_layer(layers, statistic).stored(scene.workspace)


@layer_function(unit="the layers'")
def monthly(series: StackArgument, *, statistic: Literal["median", "mean", "min", "max"] = "median") -> Stack:
    """A series with a `composite` for each month from the first to the last, named like 2015_07.

    Each is dated the 15th. A month without any date is undefined, until `fill_gaps` fills it.
    """
    dates = _dates_of_one_band("monthly", [*series.values()])
    first, last = (day.year * 12 + day.month - 1 for day in (min(dates), max(dates)))
    months: Stack = {}
    for middle in (date(month // 12, month % 12 + 1, 15) for month in range(first, last + 1)):
        layers = [
            term for term, day in zip(series.values(), dates, strict=True) if day.replace(day=15) == middle
        ]
        month = f'during({series.text}, start="{middle:%Y-%m}", end="{middle:%Y-%m}")'
        text = f"composite({month}, statistic={statistic})"
        months[f"{middle:%Y_%m}"] = _member(
            "composite", layers or [constant(np.nan, "undefined")], text, middle, statistic=statistic
        )
    return months


@layer_function(unit="the layers'")
def fill_gaps(series: StackArgument) -> Stack:
    """The same series with each pixel's undefined dates filled in time, by `at_date`."""
    layers = [*series.values()]
    # The whole series is filled in one go, so each member counts for its share of the rule's size.
    sharers = 1 if any(map(_is_interpolated, layers)) else len(layers)
    filled: Stack = {}
    for label, day in zip(series, _dates_of_one_band("fill_gaps", layers), strict=True):
        member = _member("at_date", layers, f'at_date({series.text}, date="{day}")', day, date=str(day))
        filled[label] = replace(member, size=1 + member.size // sharers)
    return filled


@layer_function(unit="the layers'", check=lambda _, term: _day(term.arguments["date"]))
def at_date(scene: Scene, *layers: Layer, date: str) -> Layer:
    """A series' value on any day, such as "2015-07-01": linear in time between each pixel's defined dates.

    Before the first of those and after the last, the value stays level. Layers of one day are averaged.
    """
    _require_quantities("at_date", layers)
    dates, wanted = _dates_of_one_band("at_date", layers), _day(date).toordinal()
    days = [each.toordinal() for each in dates]
    filled = scene.cached(("filled", layers, *days), lambda: filled_layers(layers, days, scene.workspace))
    known = sorted(filled)
    after = min(bisect_left(known, wanted), len(known) - 1)
    if not after or known[after] <= wanted:
        return filled[known[after]]
    share = (wanted - known[after - 1]) / (known[after] - known[after - 1])
    return pixelwise(partial(_blend, share), filled[known[after - 1]], filled[known[after]])


def _blend(share: float, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return before + (after - before) * share


def _label_of_peak(labels: Sequence[int], *values: np.ndarray) -> np.ndarray:
    peak = reduce(np.fmax, values)
    found = np.full(np.shape(peak), np.nan, np.float32)
    for label, value in zip(reversed(labels), reversed(values), strict=True):
        np.putmask(found, value == peak, label)
    return found


def _dates(function: str, members: Sequence[Term | Layer], other_way: str = "") -> list[date]:
    """The date of each member. A date that enters all of them, such as a baseline's, is ignored."""
    shared = frozenset.intersection(*(member.dates for member in members))
    own = [member.dates - shared or member.dates for member in members]
    for member, dates in zip(members, own, strict=True):
        if len(dates) != 1:
            name = member.text if isinstance(member, Term) else member.name
            problem = f"mixes the dates {listing(map(str, sorted(dates)))}" if dates else "has no date"
            raise OboaError(
                f"{function} needs one date for each layer, but '{name}' {problem}. List the dates on its "
                f"input, as in `dates: [2015-07-11, 2015-08-30]`{other_way}."
            )
    return [min(dates) for dates in own]


def _dates_of_one_band(function: str, members: Sequence[Term | Layer]) -> list[date]:
    """As `_dates`, for a function that would blend red with near infrared if each date had both."""
    dates = _dates(function, members)
    if len(dates) >= 2 * len(set(dates)):
        raise OboaError(
            f"{function} needs one layer for each date, but is given {len(dates)} layers for "
            f"{len(set(dates))}. Give it the series of one band or index at a time."
        )
    return dates


def _require_quantities(function: str, layers: Sequence[Layer]) -> None:
    for layer in layers:
        if layer.angular or layer.categories is not None:
            held = "directions" if layer.angular else "codes"
            raise OboaError(
                f"'{layer.name}' holds {held}, which {function} cannot blend. Give it quantities."
            )


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise OboaError(f"'{text}' is not a date. Write it in quotes, like \"2015-07-11\".") from None


def _within(start: str, end: str) -> Callable[[date], bool]:
    """A test of dates, which compares them with each bound only as far as that is written."""
    for bound in filter(None, (start, end)):
        if not _BOUND.fullmatch(bound):
            raise OboaError(
                f'\'{bound}\' is not a date. Write it like "2015-07-11", "2015-07", "2015" or "07-11".'
            )
        # A leap year has every day that a season can name.
        _day(f"2000-{bound}" if len(bound) == 5 else f"{bound}-01-01"[:10])
    if 5 not in (len(start), len(end)):
        return lambda day: start <= str(day) and str(day)[: len(end)] <= end
    if {len(start), len(end)} - {0, 5}:
        raise OboaError("Give a year in both 'start' and 'end', or in neither.")
    first, last = start or "01-01", end or "12-31"
    if first <= last:
        return lambda day: first <= f"{day:%m-%d}" <= last
    return lambda day: not last < f"{day:%m-%d}" < first


def _member(function: str, layers: Sequence[Term], text: str, dated: date, **arguments: Any) -> Term:
    """A call of a built-in function on layers, as a member of a new series."""
    declaration = declarations("pixel", custom=False)[function]
    return replace(call(declaration, {"layers": tuple(layers), **arguments}, text), dates=frozenset([dated]))


def _is_interpolated(term: Term) -> bool:
    return isinstance(term, Call) and (
        term.declaration.name == "at_date" or any(map(_is_interpolated, term.operands()))
    )
