"""Why the objects at a position have their classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape
from typing import NamedTuple

import numpy as np

from oboa.classification.conditions import term_depths
from oboa.errors import OboaError
from oboa.expressions.classes import UNCLASSIFIED
from oboa.objects.network import Decision
from oboa.objects.objects import Objects


@dataclass(frozen=True)
class Reason:
    """Why one object has its class.

    Attributes
    ----------
    step : the step that set the class, or that last tried to; None if none did.
    runner_up : the second best class, or the best one where none won; None if all others had 0.
    parts : how many objects have been joined into this one since. The terms are then one part's.
    terms : for each class that was weighed, the value of its condition and then of each term in it.
    depths : how deeply each of those terms is nested in its condition.
    earlier : the reasons for the classes that other steps gave it before, the latest first.
    """

    level: str
    id: int
    class_name: str
    membership: float
    step: str | None
    runner_up: str | None
    runner_up_membership: float
    parts: int
    terms: dict[str, dict[str, float]]
    depths: dict[str, dict[str, int]]
    classified: bool
    earlier: tuple[Reason, ...] = ()

    @property
    def title(self) -> str:
        membership = f", membership {self.membership:.3g}" if self.classified else ""
        return f"{self.level}, object {self.id}: {self.class_name}{membership}"

    def sentences(self) -> list[str]:
        if self.step is None:
            return ["No step has classified it."]
        # Classes were weighed and none won, as opposed to a step that took the class away.
        unwon = not self.classified and any(name != UNCLASSIFIED for name in self.terms)
        lines = [f"No class reached min_membership in {self.step}." if unwon else f"Set by {self.step}."]
        if self.runner_up:
            rank = "Closest" if unwon else "Runner-up"
            lines.append(f"{rank}: {self.runner_up}, membership {self.runner_up_membership:.3g}.")
        elif len(self.terms) > 1 and not unwon:
            lines.append("No runner-up: its rivals had membership 0.")
        if self.parts > 1:
            lines.append(f"Since joined from {self.parts:,} objects; the terms are the leading one's.")
        return lines

    def sentence_as_earlier(self) -> str:
        joined = f" The terms are those of the leading one of {self.parts:,} objects." * (self.parts > 1)
        return (
            f"Before that: {self.class_name}, membership {self.membership:.3g}, set by {self.step}.{joined}"
        )

    def lines(self) -> list[_ReasonLine]:
        """The terms. A classifier's inputs are the same for every class, so only the winner lists them."""
        lines, own = [], [*self.terms.get(self.class_name, ())][1:]
        for name, terms in self.terms.items():
            nested = zip(terms.items(), self.depths[name].values(), strict=True)
            first, *inner = (
                _ReasonLine("" if depth else name, shown(value), depth, text)
                for (text, value), depth in nested
            )
            is_repeated = name != self.class_name and len(own) > 1 and [*terms][1:] == own
            same = is_repeated and all(
                shown(self.terms[self.class_name][each.text]) == each.value for each in inner
            )
            lines += [first] if same else [first, *inner]
        return lines


class _ReasonLine(NamedTuple):
    name: str
    value: str
    depth: int
    text: str


class Explanation(dict[str, Reason | None]):
    """The `Reason` on each level, from the coarsest to the finest; None where a level has no object."""

    def __str__(self) -> str:
        return "\n\n".join(
            _as_text(reason) if reason else f"{level}: no object here" for level, reason in self.items()
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return "".join(
            _as_html(reason) if reason else f"<p><b>{escape(level)}</b>: no object here</p>"
            for level, reason in self.items()
        )


def explain_position(levels: Sequence[Objects], x: float, y: float) -> Explanation:
    if not levels:
        raise OboaError("The project has no objects to explain. Segment first.")
    grid = levels[0].scene.grid
    row, col = grid.to_pixels(x, y)
    if not grid.holds(row, col):
        raise OboaError(
            f"x {x:.10g}, y {y:.10g} is outside the scene, which spans {grid.bounds_text}. Give x, then y, "
            "in those coordinates."
        )
    explanation = Explanation()
    for objects in levels:
        found = int(objects.partition.rows_at(np.array([int(row)]), np.array([int(col)]))[0])
        explanation[objects.name] = _whole_reason(objects, found) if found >= 0 else None
    return explanation


def depths_in(objects: Objects, decision: Decision, name: str) -> list[int]:
    """How far to indent each of the terms that a decision holds for a class."""
    depths = decision.depths.get(name, {})
    if not decision.depths and name in objects.network.classes:
        # Format 1 saved no depths. The class's condition gives them, unless it needs an absent plugin.
        with suppress(OboaError):
            depths = term_depths(objects, name)
    _, *inner = decision.evidence[name]
    return [0] + [max(depths.get(text, 1), 1) for text in inner]


def shown(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:z.5g}"


def _whole_reason(objects: Objects, row: int) -> Reason:
    state = objects.level.state[row]
    decision = objects.network.decisions.get(int(state["decision"]), Decision(""))
    records = decision.earlier[:, state["decision_row"]] if len(decision.earlier) else ()
    earlier = tuple(_reason(objects, row, record) for record in records if record["decision"])
    rival = objects.network.classes.names[state["runner_up"]] if state["runner_up"] else None
    return replace(
        _reason(objects, row, state),
        runner_up=rival,
        runner_up_membership=_widened(state["runner_up_membership"]),
        earlier=earlier,
    )


def _reason(objects: Objects, row: int, state: np.void) -> Reason:
    """`state` is the object's present one, or a record of an earlier class, which has no runner-up."""
    names = objects.network.classes.names
    decision = objects.network.decisions.get(int(state["decision"]), Decision(""))
    terms: dict[str, dict[str, float]] = {}
    depths: dict[str, dict[str, int]] = {}
    for name, evidence in decision.evidence.items():
        texts = [" ".join(text.split()) for text in evidence]
        values = [_widened(each[state["decision_row"]]) for each in evidence.values()]
        terms[name] = dict(zip(texts, values, strict=True))
        depths[name] = dict(zip(texts, depths_in(objects, decision, name), strict=True)) | {texts[0]: 0}
    return Reason(
        level=objects.name,
        id=row + 1,
        class_name=names[state["class"]],
        membership=_widened(state["membership"]),
        step=decision.step or None,
        runner_up=None,
        runner_up_membership=0,
        parts=int(state["parts"]),
        terms=terms,
        depths=depths,
        classified=bool(state["class"]),
    )


def _widened(value: np.floating) -> float:
    """A float32 as the float with the same digits: 0.1 stays 0.1, and does not become 0.10000000149."""
    return float(str(np.float32(value)))


def _as_text(reason: Reason) -> str:
    lines = [reason.title, *reason.sentences(), *_text_table(reason)]
    for each in reason.earlier:
        lines += [each.sentence_as_earlier(), *_text_table(each)]
    return "\n  ".join(lines)


def _text_table(reason: Reason) -> list[str]:
    lines = reason.lines()
    names = max((len(line.name) for line in lines), default=0)
    values = max((len(line.value) for line in lines), default=0)
    return [
        f"  {line.name:<{names}}  {line.value:>{values}}  {'  ' * line.depth}{line.text}" for line in lines
    ]


def _as_html(reason: Reason) -> str:
    sentences = escape(" ".join(reason.sentences()))
    earlier = (f"<p>{escape(each.sentence_as_earlier())}</p>{_html_table(each)}" for each in reason.earlier)
    return f"<p><b>{escape(reason.title)}</b><br>{sentences}</p>{_html_table(reason)}{''.join(earlier)}"


def _html_table(reason: Reason) -> str:
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(line.name)}</th><td>{line.value}</td>'
        f'<td style="text-align:left;padding-left:{1 + line.depth}em">'
        f"<code>{escape(line.text)}</code></td></tr>"
        for line in reason.lines()
    )
    return f"<table>{rows}</table>"
