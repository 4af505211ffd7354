"""Steps that set classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from oboa.classification.by_scores import (
    class_for,
    learned_classes,
    require_chooser,
    table_labels,
    table_scores,
    with_label_classes,
)
from oboa.classification.classify import classify_objects, decision_by
from oboa.classification.conditions import can_be_chosen
from oboa.classification.learned.scores import model_labels, plain_inputs, scores_of
from oboa.classification.learned.smoothing import smoothed_by_border
from oboa.classification.spreading import spread_classes
from oboa.errors import Collector, OboaError
from oboa.expressions.binding import bind
from oboa.expressions.classes import OTHERWISE
from oboa.objects.network import Decision
from oboa.project.project import Project
from oboa.report.stages import Stage
from oboa.ruleset.draft import Draft
from oboa.ruleset.options import ClassOption, Integer, Number, Option, classes_option, expected, text_of
from oboa.ruleset.step import Domain, misfit, step
from oboa.runtime.progress import log
from oboa.scene.scene import Scene


def check_conditions(draft: Draft, classes: list[str]) -> None:
    """Raise every mistake in the conditions of these classes and their descendants."""
    tree, collector = draft.ruleset.classes, Collector()
    for name in classes:
        when = tree[name].when
        if when not in (None, OTHERWISE):
            with collector.defining("classes", name):
                bind(draft.ruleset, str(when), "object", owner=name)
        with collector.at():
            check_conditions(draft, tree.children(name))
    collector.raise_any()


@dataclass(frozen=True)
class _Scores(Option):
    """The name of a model or, from Python, a DataFrame."""

    def parse(self, value: Any, draft: Draft) -> Any:
        if hasattr(value, "columns"):
            table_labels(value)
            return value
        if not isinstance(value, str | int):
            raise expected("a model's name or, from Python, a DataFrame with a column for each class", value)
        model_labels(draft.scene, text_of(value))
        return text_of(value)


def _labels_of(scene: Scene, by: Any) -> Sequence[str]:
    return model_labels(scene, by) if isinstance(by, str) else table_labels(by)


def _check_classify(draft: Draft, options: dict[str, Any]) -> None:
    tree, collector, by = draft.ruleset.classes, Collector(), options["by"]
    if by is None and not options["classes"]:
        raise misfit("classify needs 'classes', which compete by their conditions, or a model to go 'by'.")
    if by is None and options["neighbour_share"]:
        raise misfit("'neighbour_share' applies to scores, so the step needs 'by'.", "neighbour_share")
    labels = () if by is None else _labels_of(draft.scene, by)
    for index, name in enumerate(options["classes"]):
        with collector.at("classes", index):
            if labels:
                require_chooser(tree, name, labels)
            elif by is None and not can_be_chosen(tree, name):
                raise OboaError(
                    f"the class '{name}' has no 'when' or 'any_of'. Add one, or set it with assign."
                )
    with collector.at():
        named = [name for label in labels if (name := class_for(tree, label))]
        check_conditions(draft, list(options["classes"]) or named)
    collector.raise_any()


@step(check=_check_classify)
def classify(
    project: Project,
    domain: Domain,
    *,
    classes: Annotated[
        tuple[str, ...],
        classes_option(
            "The classes that compete; ties go to the first. With `by`, all its labels by default."
        ),
    ] = (),
    by: Annotated[
        Any, _Scores("A model that `train` made. From Python, also a DataFrame of scores, indexed by id.")
    ] = None,
    neighbour_share: Annotated[
        float,
        Number("The share of those scores that objects first take from neighbours.", least=0, most=0.95),
    ] = 0,
    min_membership: Annotated[
        float | None, Number("The least membership that can win: 0.1, or 0 with `by`.", least=0, most=1)
    ] = None,
) -> None:
    """Give each object the class it fits best, then the best of that class's children, and so on down.

    A child's membership is capped by its parent's. Where no class wins, an object keeps the one it has.
    With `by`, a class's membership is its score, capped by its condition if it has one.
    """
    objects, listed, learned = domain.objects, list(dict.fromkeys(classes)), None
    if by is not None:
        labels, model = _labels_of(project.scene, by), by if isinstance(by, str) else ""
        scores = smoothed_by_border(
            scores_of(objects, by) if model else table_scores(by, objects), objects, neighbour_share
        )
        project.ruleset = with_label_classes(project.ruleset, labels)
        listed, learned = learned_classes(project.ruleset.classes, labels, scores, model, listed)
        inputs = plain_inputs(objects, model) if model else ()
        learned = {name: each._replace(inputs=inputs) for name, each in learned.items()}
    if min_membership is None:
        min_membership = 0 if learned else 0.1

    def saw(depth: int, chosen: np.ndarray, weighed: list[str]) -> None:
        project.stages.note(Stage(project.step_label, objects, chosen, depth, weighed))

    classify_objects(objects, domain.chosen(), listed, min_membership, project.step_label, learned, saw)


@step
def assign(
    project: Project,
    domain: Domain,
    *,
    to: Annotated[str, ClassOption("The class to give, or `unclassified` to take classes away.")],
) -> None:
    """Put all objects of the domain in one class, whatever that class's condition says."""
    objects, rows = domain.objects, np.flatnonzero(domain.chosen())
    label = project.step_label
    decision = decision_by(objects, rows, to, domain.where, label) if domain.where else Decision(label)
    project.network.set_classes(objects.name, rows, project.network.classes[to].code, decision)


@step
def adopt(project: Project, domain: Domain) -> None:
    """Give each object of the domain the class with which it shares most border.

    Only classified neighbours outside the domain count. Classes pass inward, ring by ring, until
    nothing more can be reached. Without `only` or `where`, the domain is the unclassified objects.
    """
    objects = domain.objects
    takers = domain.chosen() if domain.only or domain.where else objects.class_codes == 0
    givers = ~takers & (objects.class_codes > 0)
    left = takers.sum() - spread_classes(objects, takers, givers, project.step_label, math.inf)
    if left:
        log.info(f"adopt: {left:,} objects of '{objects.name}' reach no classified neighbour, and stay so.")


@step
def grow(
    project: Project,
    domain: Domain,
    *,
    seeds: Annotated[tuple[str, ...], classes_option("The classes that grow.")],
    rings: Annotated[
        int | None, Integer("How many rings of neighbours to take; by default, all.", least=1)
    ] = None,
) -> None:
    """Grow classes into the touching objects of the domain, ring by ring.

    The domain is fixed at the start. For a condition that depends on what has grown so far, such as
    `rel_border`, grow one ring inside `repeat`.
    """
    givers = domain.objects.has_class(*seeds)
    spread_classes(domain.objects, domain.chosen() & ~givers, givers, project.step_label, rings or math.inf)
