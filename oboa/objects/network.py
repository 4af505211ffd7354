"""The levels of a project, strictly nested, with the class that each object now has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from oboa.errors import OboaError, suggest
from oboa.expressions.classes import ClassTree
from oboa.objects.level import STATE, Level
from oboa.runtime.keys import Memo

# How many classes that an object had before its present one stay explained.
MOST_EARLIER = 4
EARLIER = np.dtype(
    [(name, STATE[name]) for name in ("class", "membership", "decision", "decision_row", "parts")]
)


@dataclass(frozen=True)
class Decision:
    """Why a step gave some objects their classes.

    `evidence` maps each class that was weighed to its terms: the text of each, and its value for
    every object decided. A class's first term is its whole condition. `depths` says, by class and
    text, how deeply each term is nested in that condition. `trained_on` holds the keys of the samples
    that it rests on. It `awaits_step` until its own step has ended or, if Python made it, the next begins.

    `earlier` has a column of `EARLIER` for every object decided: the classes that other steps gave it
    before, the latest first, then records whose decision is 0. `follows` has those decisions' numbers.
    """

    step: str
    evidence: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
    depths: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    trained_on: frozenset[str] = frozenset()
    awaits_step: bool = True
    earlier: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), EARLIER))

    @cached_property
    def follows(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.earlier["decision"].ravel()))


def distinct_values(evidence: Mapping[str, Mapping[str, np.ndarray]]) -> dict[int, np.ndarray]:
    """Each array of a decision's evidence once, by its `id`. Classes that use the same term share one."""
    return {id(values): values for terms in evidence.values() for values in terms.values()}


class ObjectNetwork:
    """Levels from the coarsest to the finest. All changes go through it, so nothing derived goes stale."""

    def __init__(self, classes: ClassTree | None = None) -> None:
        self.levels: list[Level] = []
        # The ruleset's class tree, whose codes the objects hold.
        self.classes = classes or ClassTree()
        self.decisions: dict[int, Decision] = {}
        # By level, the keys of the training samples that had a say in its objects' borders.
        self.shaped_by: dict[str, frozenset[str]] = {}
        self.memo = Memo()

    @property
    def names(self) -> list[str]:
        return [level.name for level in self.levels]

    @property
    def column_names(self) -> set[str]:
        return {name for level in self.levels for name in level.columns}

    def with_levels(self, levels: list[Level]) -> ObjectNetwork:
        """Another network, whose levels take the place of their namesakes. This one stays as it is."""
        network = ObjectNetwork(self.classes)
        network.decisions, network.shaped_by = self.decisions, self.shaped_by
        network.levels = [level.succeeding(self[level.name]) for level in levels]
        return network

    def labels_of(self, column: str, *, ignoring: str = "") -> tuple[str, ...]:
        """The names of a text column's codes. Each level's list extends those of the levels set before it."""
        others = [level for level in self.levels if column in level.columns and level.name != ignoring]
        return max((level.columns[column].labels for level in others), key=len, default=())

    def __getitem__(self, name: str) -> Level:
        if name not in self.names:
            raise OboaError(f"unknown level '{name}'. {suggest(name, self.names)}")
        return self.levels[self.names.index(name)]

    def above(self, name: str) -> list[Level]:
        """The coarser levels, nearest first."""
        return self.levels[: self.names.index(name)][::-1]

    def parent(self, name: str) -> Level | None:
        return next(iter(self.above(name)), None)

    def below(self, name: str) -> list[Level]:
        """The finer levels, nearest first."""
        return self.levels[self.names.index(name) + 1 :]

    def parent_rows(self, name: str) -> np.ndarray:
        """Each object's row in the level just above; -1 on the top level."""
        partition, parent = self[name].partition, self.parent(name)
        return partition.rows_in(parent.partition) if parent else np.full(partition.count, -1)

    def trained_on(self, name: str) -> frozenset[str]:
        """The keys of the samples that a level's present classes and borders were learnt from."""
        numbers = np.flatnonzero(np.bincount(self[name].state["decision"])).tolist()
        decisions = [self.decisions[number] for number in numbers if number]
        return self.shaped_by.get(name, frozenset()).union(*(each.trained_on for each in decisions))

    def put(self, level: Level, *, under: Level | None) -> None:
        """Put a level just below `under`, or on top, in place of any level of that name."""
        if level.name in self.names and self[level.name].columns:
            level = level.succeeding(self[level.name])
        self.levels = [each for each in self.levels if each.name != level.name]
        self.levels.insert(self.names.index(under.name) + 1 if under else 0, level)
        self.changed()

    def replace(self, level: Level) -> None:
        """Put a reshaped level where it was."""
        self.put(level, under=self.parent(level.name))

    def remove(self, name: str) -> None:
        """Drop a level. The others still nest, so those above and below it become neighbours."""
        self.levels.remove(self[name])
        self.changed()

    def set_classes(
        self, name: str, rows: np.ndarray, codes: ArrayLike, decision: Decision, **columns: ArrayLike
    ) -> None:
        """Give objects classes. `columns` are further fields of their state; membership is 1 by default.

        Objects that a correction has edited stay as they are, unless `edited` is among the columns.
        """
        number = max(self.decisions, default=0) + 1
        state = self[name].state
        self.decisions[number] = replace(decision, earlier=self._earlier(state, rows, decision.step))
        locked = rows[:0] if "edited" in columns else rows[state["edited"][rows]]
        corrected = state[locked]
        defaults = {"membership": 1, "runner_up": 0, "runner_up_membership": 0, "parts": 1}
        recorded = {"class": codes, "decision": number, "decision_row": np.arange(len(rows))}
        for column, values in {**defaults, **columns, **recorded}.items():
            state[column][rows] = values
        state["membership"][rows[state["class"][rows] == 0]] = 0
        state[locked] = corrected
        self.changed()

    def changed(self) -> None:
        """Forget all derived values, and the decisions that no object rests on any more."""
        self.memo.clear()
        in_force = np.zeros(max(self.decisions, default=0) + 1, bool)
        for level in self.levels:
            level.memo.clear()
            in_force[level.state["decision"]] = True
        followed = {
            number
            for own, each in self.decisions.items()
            if in_force[own]
            for number in each.follows.tolist()
        }
        self.decisions = {
            number: each if in_force[number] else replace(each, earlier=each.earlier[:0].copy())
            for number, each in self.decisions.items()
            if in_force[number] or number in followed
        }

    def _earlier(self, state: np.ndarray, rows: np.ndarray, step: str) -> np.ndarray:
        """The `earlier` of a decision that is about to be made. A step's own former rounds are left out."""
        numbers = state["decision"][rows]
        present = {
            number: self.decisions[number]
            for number in np.flatnonzero(np.bincount(numbers)).tolist()
            if number
        }
        if all(each.step == step and not len(each.earlier) for each in present.values()):
            return np.zeros((0, len(rows)), EARLIER)
        earlier = np.zeros((1 + max(len(each.earlier) for each in present.values()), len(rows)), EARLIER)
        for column in EARLIER.names or ():
            earlier[column][0] = state[column][rows]
        for number, each in present.items():
            if len(each.earlier):
                members = np.flatnonzero(numbers == number)
                earlier[1 : 1 + len(each.earlier), members] = each.earlier[
                    :, earlier["decision_row"][0, members]
                ]
        others = np.zeros(max(self.decisions) + 1, bool)
        others[[number for number, each in self.decisions.items() if each.step != step]] = True
        wanted = others[earlier["decision"]] & (earlier["class"] > 0)
        earlier[~wanted] = 0
        depth = min(wanted.sum(axis=0).max(initial=0), MOST_EARLIER)
        return np.take_along_axis(earlier, np.argsort(~wanted, axis=0, kind="stable")[:depth], axis=0)
