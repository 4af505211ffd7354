"""Classifying from parent to child: each depth of the class tree is decided for all objects at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oboa.classification.conditions import (
    can_be_chosen,
    condition_of,
    depths_below,
    inherited_membership,
    own_membership,
    term_depths,
)
from oboa.expressions.classes import OTHERWISE
from oboa.expressions.terms import Call, Term, parts
from oboa.objects.network import Decision, distinct_values
from oboa.objects.objects import Objects

# The most terms of one condition whose values are kept for `oboa explain`.
MAX_EXPLAINED_TERMS = 24

Evidence = dict[str, dict[str, np.ndarray]]


class ClassScores(NamedTuple):
    """A class's score for every object, from a model or a table.

    Attributes
    ----------
    text : what explanations call the score.
    is_sum : whether it is the sum of its children's scores.
    inputs : features that the scores were made from, which explanations list under them.
    """

    text: str
    scores: np.ndarray
    is_sum: bool = False
    inputs: Sequence[Term] = ()


class _Contest(NamedTuple):
    """Classes that compete for some objects, each capped by `caps`; `evidence` is from the depths before."""

    classes: Sequence[str]
    rows: np.ndarray
    caps: dict[str, np.ndarray]
    evidence: Evidence
    learned: Mapping[str, ClassScores]


class _Outcome(NamedTuple):
    rows: np.ndarray
    codes: np.ndarray
    membership: np.ndarray
    runner_up: np.ndarray
    runner_up_membership: np.ndarray
    evidence: Evidence


def classify_objects(
    objects: Objects,
    chosen: np.ndarray,
    classes: Sequence[str],
    least: float,
    step: str,
    learned: Mapping[str, ClassScores] | None = None,
    saw: Callable[[int, np.ndarray, list[str]], None] = lambda *_: None,
) -> None:
    """Give the chosen objects the best of the classes, then the best of that class's children, and so on.

    A class with `learned` scores competes with those, capped by its condition if it has one. At each depth,
    and once after the last, `saw` gets the depth, the objects that came so far and the classes weighed.
    """
    tree, rows, depth = objects.network.classes, np.flatnonzero(chosen), 0
    caps = {name: inherited_membership(objects, name)[rows] for name in classes if tree[name].parent}
    contests = [_Contest(classes, rows, caps, {}, learned or {})]
    while contests:
        # All are decided before any is applied, so each sees only what the depth before left.
        decided = [(contest, _decide(objects, contest, least)) for contest in contests if len(contest.rows)]
        saw(depth, chosen, [name for contest, _ in decided for name in contest.classes])
        contests, chosen, depth = [], np.zeros(len(objects), bool), depth + 1
        for contest, (outcome, undecided) in decided:
            chosen[outcome.rows] = True
            for each in (outcome, undecided):
                if len(each.rows):
                    _record(objects, each, step, learned or {})
            for name in contest.classes:
                is_sum = name in contest.learned and contest.learned[name].is_sum
                below = contest.learned if is_sum else {}
                children = [
                    each for each in tree.children(name) if each in below or can_be_chosen(tree, each)
                ]
                if children:
                    won = np.flatnonzero(outcome.codes == tree[name].code)
                    caps = dict.fromkeys(children, outcome.membership[won])
                    evidence = _subset(outcome.evidence, won)
                    contests.append(_Contest(children, outcome.rows[won], caps, evidence, below))
    saw(depth, chosen, [])


def decision_by(objects: Objects, rows: np.ndarray, name: str, condition: Term, step: str) -> Decision:
    """The reasons why a step's own condition gave these objects a class."""
    terms = {condition.text: objects.values(condition)[rows].astype(np.float32)}
    terms = _with_parts(terms, objects, [term for term, _ in parts(condition)], rows, {})
    return Decision(step, {name: terms}, {name: depths_below(condition)})


def _record(objects: Objects, outcome: _Outcome, step: str, learned: Mapping[str, ClassScores]) -> None:
    depths = {name: term_depths(objects, name) for name in outcome.evidence}
    for name in depths.keys() & learned.keys():
        if next(iter(outcome.evidence[name])) != learned[name].text:
            # The score and the class's own condition are the two parts of its membership.
            inputs = {term.text: 2 for term in learned[name].inputs}
            depths[name] = {text: depth + 1 for text, depth in depths[name].items()} | inputs
    objects.network.set_classes(
        objects.name,
        outcome.rows,
        outcome.codes,
        Decision(step, outcome.evidence, depths),
        membership=outcome.membership,
        runner_up=outcome.runner_up,
        runner_up_membership=outcome.runner_up_membership,
    )


def _decide(objects: Objects, contest: _Contest, least: float) -> tuple[_Outcome, _Outcome]:
    """Two outcomes: for the objects that a class won, and for unwon ones whose reasons are to be kept."""
    tree, rows = objects.network.classes, contest.rows
    best, second = np.zeros((2, len(rows)))
    winner, runner_up = np.zeros((2, len(rows)), np.int32)
    evidence: Evidence = contest.evidence | {name: {} for name in contest.classes}
    shared: dict[str, np.ndarray] = {}
    for name in sorted(contest.classes, key=lambda name: tree[name].when == OTHERWISE):
        if name in contest.learned:
            degree, evidence[name] = _scored(objects, name, contest.learned[name], rows, shared)
        else:
            degree = _taken(own_membership(objects, name), rows)
            if tree[name].when == OTHERWISE:
                degree = np.where((best >= least) & (best > 0), 0, degree)
            evidence[name] = _terms(objects, name, degree, rows, shared)
        degree = np.minimum(degree, contest.caps[name]) if name in contest.caps else degree
        placed = np.flatnonzero(degree > second)
        leads = degree[placed] > best[placed]
        runner_up[placed] = np.where(leads, winner[placed], tree[name].code)
        second[placed] = np.minimum(degree[placed], best[placed])
        winner[placed[leads]], best[placed[leads]] = tree[name].code, degree[placed[leads]]
    is_won = (best >= least) & (best > 0)
    won = np.flatnonzero(is_won)
    outcome = _Outcome(rows[won], winner[won], best[won], runner_up[won], second[won], _subset(evidence, won))

    # An object that keeps a class from an earlier step keeps that step's reasons too.
    lost = np.flatnonzero(~is_won & (bool(contest.evidence) | (objects.level.state["class"][rows] == 0)))
    kept = objects.level.state[rows[lost]]
    if not contest.evidence:
        kept["runner_up"], kept["runner_up_membership"] = winner[lost], best[lost]
    rival = kept["runner_up"], kept["runner_up_membership"]
    return outcome, _Outcome(rows[lost], kept["class"], kept["membership"], *rival, _subset(evidence, lost))


def _scored(
    objects: Objects, name: str, learned: ClassScores, rows: np.ndarray, shared: dict[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A class's scores, capped by its own condition if it has one, and the terms that explain them."""
    scores = np.fmax(_taken(learned.scores, rows), 0, dtype=np.float32)
    scored = _with_parts({learned.text: scores}, objects, learned.inputs, rows, shared)
    if condition_of(objects, name) is None and not objects.network.classes[name].any_of:
        return scores, scored
    own = _taken(own_membership(objects, name), rows)
    terms, degree = _terms(objects, name, own, rows, shared), np.minimum(own, scores, dtype=np.float32)
    return degree, {f"{learned.text}, and {next(iter(terms))}": degree} | scored | terms


def _terms(
    objects: Objects, name: str, degree: np.ndarray, rows: np.ndarray, shared: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A class's whole condition, then its terms. `shared` holds those that other classes have too."""
    condition, described = condition_of(objects, name), objects.network.classes[name]
    clauses = [f"any_of: {', '.join(described.any_of)}"] if described.any_of else []
    whole = ", and ".join(clauses + ([" ".join(described.when.split())] if described.when else []))
    terms = {whole or "the best of its children": degree.astype(np.float32)}
    return _with_parts(
        terms, objects, [term for term, _ in parts(condition)] if condition else [], rows, shared
    )


def _with_parts(
    terms: dict[str, np.ndarray],
    objects: Objects,
    inner: Sequence[Term],
    rows: np.ndarray,
    shared: dict[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """Add the values of the terms that a condition or a score is made from."""
    calls = [term for term in inner if isinstance(term, Call)]
    for term in calls:
        if term.text not in terms and len(terms) < MAX_EXPLAINED_TERMS:
            if term.key not in shared:
                shared[term.key] = _taken(objects.values(term), rows).astype(np.float32)
            terms[term.text] = shared[term.key]
    # Plain arithmetic is quick to do again, and kept for every class it would be most of the memory.
    for term in calls:
        if term.declaration.scope is None:
            objects.level.memo.pop(term.key, None)
    return terms


def _subset(evidence: Evidence, rows: np.ndarray) -> Evidence:
    taken = {identity: _taken(values, rows) for identity, values in distinct_values(evidence).items()}
    return {
        name: {text: taken[id(values)] for text, values in terms.items()} for name, terms in evidence.items()
    }


def _taken(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]` for rising rows, without a copy where that is all of them."""
    return values if len(rows) == len(values) else values[rows]
