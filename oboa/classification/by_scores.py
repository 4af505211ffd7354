"""Classifying by scores: matching their labels to classes, and reading them from a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oboa.classification.classify import ClassScores
from oboa.classification.conditions import can_be_chosen
from oboa.errors import OboaError, listing
from oboa.expressions.classes import ClassTree, ObjectClass
from oboa.expressions.ruleset import Ruleset
from oboa.objects.objects import Objects
from oboa.samples.samples import find_label, label_text

if TYPE_CHECKING:
    import pandas as pd


def class_for(tree: ClassTree, label: str) -> str | None:
    """The class that goes by a label, whatever its letter case and separators."""
    code = find_label(tree.names, label)
    return label if label in tree else None if code is None else tree.names[code]


def with_label_classes(ruleset: Ruleset, labels: Sequence[str]) -> Ruleset:
    """With a class for each label that has none."""
    new = [ObjectClass(label) for label in labels if class_for(ruleset.classes, label) is None]
    return ruleset.with_classes(*new) if new else ruleset


def has_scores(tree: ClassTree, name: str, labels: Sequence[str]) -> bool:
    """Whether the class, or one below it, goes by one of the labels."""
    below = any(has_scores(tree, child, labels) for child in tree.children(name))
    return below or find_label(labels, name) is not None


def require_chooser(tree: ClassTree, name: str, labels: Sequence[str]) -> None:
    if not (can_be_chosen(tree, name) or has_scores(tree, name, labels)):
        raise OboaError(
            f"the class '{name}' has no 'when', and is none of the labels {listing(labels)}. Leave it out."
        )


def learned_classes(
    tree: ClassTree, labels: Sequence[str], scores: np.ndarray, model: str, listed: Sequence[str]
) -> tuple[list[str], dict[str, ClassScores]]:
    """The classes that compete first, and the scores of all classes that have any.

    Without `listed` classes, the labels compete directly. A listed class that is no label itself has the
    sum of the scores below it, and its children compete once it has won.
    """
    learned = {}
    for label, column in zip(labels, scores.T, strict=True):
        word = label if label.isidentifier() or label.isdecimal() else repr(label)
        text = f"score({model}, {word})" if model else f"the table's score of {label}"
        learned[str(class_for(tree, label))] = ClassScores(text, column)
    first = list(listed or learned)

    def add_up(name: str) -> ClassScores | None:
        if name not in learned and (parts := list(filter(None, map(add_up, tree.children(name))))):
            total = np.sum([part.scores for part in parts], axis=0)
            learned[name] = ClassScores(" + ".join(part.text for part in parts), total, is_sum=True)
        return learned.get(name)

    for name in first:
        require_chooser(tree, name, labels)
        add_up(name)
    return first, learned


def table_labels(table: pd.DataFrame) -> list[str]:
    labels = [label_text(column) for column in table.columns]
    if not labels or not all(label and find_label(labels, label) == at for at, label in enumerate(labels)):
        raise OboaError("a table of scores needs one column for each class, with that class's name.")
    return labels


def table_scores(table: pd.DataFrame, objects: Objects) -> np.ndarray:
    """The table with a row for every object, NaN for those that it lacks."""
    given = objects.aligned(table)
    if given.dtype == object:
        raise OboaError("A table of scores must hold only numbers. Drop its other columns.")
    if (given < -1e-6).any() or (given > 1 + 1e-6).any():
        raise OboaError(
            f"The scores run from {np.nanmin(given):.4g} to {np.nanmax(given):.4g}, but must lie between "
            "0 and 1. Give probabilities, as predict_proba does."
        )
    return given.clip(0, 1).astype(np.float32)
