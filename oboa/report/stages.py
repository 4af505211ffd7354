"""What each step saw: its objects and their classes, before later steps merged or regrouped them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oboa.expressions.terms import Term
from oboa.objects.level import Level
from oboa.objects.network import ObjectNetwork
from oboa.objects.objects import Objects
from oboa.objects.partition import BYTES_PER_OBJECT
from oboa.runtime.keys import Memo

MOST_OBJECTS = 250_000  # that a report holds singly, on all levels together
MOST_STAGES = 60
MOST_STAGE_BYTES = 100_000_000


@dataclass(frozen=True, eq=False)
class Stage:
    """A moment at which a step evaluated rules. `classify` has one for each depth of the class tree.

    Attributes
    ----------
    objects : a copy of the level, and of the levels around it, that later steps leave alone.
    chosen : the objects that the rules applied to. Below depth 0, those that a class has just won.
    depth : in the class tree, counted from the step's own classes; None for a step's `where`.
    weighed, where : the classes whose conditions were evaluated, or the step's own condition.
    """

    step: str
    objects: Objects
    chosen: np.ndarray
    depth: int | None = None
    weighed: Sequence[str] = ()
    where: Term | None = None


class Stages:
    """A project's stages, oldest first. They share its label rasters and its values, so they cost little.

    Attributes
    ----------
    lost : the steps whose stages were dropped, for being too large or too many, or to free memory.
    """

    def __init__(self) -> None:
        self.kept: list[Stage] = []
        self.lost: list[str] = []
        self._noted: set[tuple[str, int | None]] = set()

    def begin(self) -> None:
        """Say that a step starts which is part of no other. Within it, only a first round is kept."""
        self._noted.clear()

    def note(self, stage: Stage) -> None:
        """Keep a copy of a stage whose objects are still the live ones."""
        if not any(step == stage.step for step, _ in self._noted):
            self.kept = [each for each in self.kept if each.step != stage.step]
            self.lost = [step for step in self.lost if step != stage.step]
        elif (stage.step, stage.depth) in self._noted or stage.step in self.lost:
            return
        self._noted.add((stage.step, stage.depth))
        size = sum(level.state.nbytes for level in stage.objects.network.levels)
        if len(stage.objects) > MOST_OBJECTS or size > MOST_STAGE_BYTES / 4:
            self._drop(stage.step)
        else:
            self.kept.append(replace(stage, objects=self._copy_of(stage.objects)))
        while len(self.kept) > MOST_STAGES or self._bytes() > MOST_STAGE_BYTES:
            self._drop(self.kept[0].step)

    def forget(self) -> None:
        while self.kept:
            self._drop(self.kept[0].step)

    def _drop(self, step: str) -> None:
        self.kept = [each for each in self.kept if each.step != step]
        self.lost.append(step)

    def _copy_of(self, objects: Objects) -> Objects:
        network = ObjectNetwork(objects.network.classes)
        for level in objects.network.levels:
            # `copy` would go field by field, and take several times as long.
            state = level.state.take(np.arange(len(level.state)))
            # The reasons for classes are large, and a stage explains none.
            state["decision"] = 0
            # The step has just worked these values out, and some would be slow to get again.
            values = Memo({key: entry for key, entry in level.memo.items() if _is_column(entry)})
            network.levels.append(Level(level.name, level.partition, state, values, dict(level.columns)))
        return Objects(objects.scene.copy(), network, objects.name)

    def _bytes(self) -> int:
        levels = [level for stage in self.kept for level in stage.objects.network.levels]
        partitions = {level.partition.key: level.partition.count for level in levels}
        columns = sum(level.state.nbytes + 8 * len(level.state) * len(level.memo) for level in levels)
        return columns + BYTES_PER_OBJECT * sum(partitions.values())


def _is_column(entry: object) -> bool:
    """Whether an entry of a level's memo is a feature's values, which come with the fits that they used."""
    return isinstance(entry, tuple) and isinstance(entry[0], np.ndarray) and entry[0].ndim == 1
