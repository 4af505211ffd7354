"""Spatial cross-validation, which weighs the learners and says how well they do, and by what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from oboa.classification.learned.description import Heading
from oboa.classification.learned.learners import TREES, Examples, Member, fit_member
from oboa.objects.groups import compact_parts
from oboa.runtime.storable import Storable
from oboa.runtime.workspace import Workspace

FOLDS = 5
# How firmly weights are held to the usual ones, against the squared errors of all held-out sites. A few
# dozen samples can hardly tell two good learners apart, so they move the weights only a little.
_FIRMNESS = 10.0


@dataclass(frozen=True, eq=False)
class Validation(Storable):
    """What the held-out samples showed.

    Attributes
    ----------
    confusion : held-out sample objects, with a row per true label and a column per predicted one.
    weights, accuracies : by learner; an accuracy is the share of those objects that it got right alone.
    importances : how much the squared error grows when a family of features is shuffled.
    """

    kind = "validation"

    confusion: np.ndarray
    weights: Mapping[str, float]
    accuracies: Mapping[str, float]
    importances: Mapping[str, float]


def spatial_folds(places: np.ndarray, codes: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Each sample's fold: a compact part of the scene's sites. It is -1 in a class with only one site.

    A class that lies mostly in one fold could hardly be learnt without it, so its sites are divided apart.
    """
    _, firsts, site_of = np.unique(sites, return_index=True, return_inverse=True)
    places, codes = places[firsts], codes[firsts]
    folds = compact_parts(places, min(FOLDS, len(places)))
    for code in np.unique(codes):
        own = np.flatnonzero(codes == code)
        if len(own) == 1:
            folds[own] = -1
        elif np.bincount(folds[own]).max() > len(own) / 2:
            folds[own] = compact_parts(places[own], min(FOLDS, len(own)))
    return folds[site_of]


def validate(
    examples: Examples,
    folds: np.ndarray,
    *,
    usual: Mapping[str, float],
    fixed: bool,
    headings: Sequence[Heading],
    workspace: Workspace,
) -> Validation:
    """Hold out each fold in turn. Unless they are `fixed`, the `usual` weights move towards the best."""
    inputs, codes, counting, labels = examples
    held = np.flatnonzero(folds >= 0)
    weights, confusion = np.array(list(usual.values())), np.zeros((labels, labels), np.int64)
    if not len(held):
        return Validation(confusion, dict(usual), {}, {})

    names, family_of = np.unique([each.family for each in headings], return_inverse=True)
    reaches = [each.reach for each in headings]
    # Scores by learner, sample and label: as they are, and then with each family shuffled.
    scores = np.zeros((1 + len(names), len(usual), len(codes), labels), np.float32)
    for fold in np.unique(folds[held]):
        out = folds == fold
        for index, name in enumerate(usual):
            member = fit_member(name, examples.subset(~out), reaches, workspace, TREES // 3)
            scores[:, index, out] = _shuffled_scores(member, inputs, out, family_of)
    scores, truth = scores[:, :, held], np.eye(labels)[codes[held]]
    if not fixed:
        weights = _best_weights(scores[0], truth, counting[held], weights)

    blended = np.einsum("l,flsc->fsc", weights, scores)
    np.add.at(confusion, (codes[held], blended[0].argmax(axis=1)), 1)
    errors = ((blended - truth) ** 2).sum(axis=2) @ counting[held] / counting[held].sum()
    right = (scores[0].argmax(axis=2) == codes[held]).mean(axis=1)
    return Validation(
        confusion,
        dict(zip(usual, weights.tolist(), strict=True)),
        dict(zip(usual, right.tolist(), strict=True)),
        dict(zip(names.tolist(), (errors[1:] - errors[0]).tolist(), strict=True)),
    )


def _shuffled_scores(
    member: Member, inputs: np.ndarray, out: np.ndarray, family_of: np.ndarray
) -> np.ndarray:
    """Scores of the held-out samples: as they are, and with each family taken from random other samples."""
    own = inputs[out]
    others = inputs[np.random.default_rng(0).integers(len(inputs), size=len(own))]
    scores = np.repeat(member.scores(own).T[None], family_of.max() + 2, axis=0)
    for family in np.unique(family_of[member.columns]):
        scores[family + 1] = member.scores(np.where(family_of == family, others, own)).T
    return scores


def _best_weights(
    scores: np.ndarray, truth: np.ndarray, counting: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Weighted least squares, for weights that are not negative and add up to 1."""
    counting = np.sqrt(counting)[:, None]
    firmness, exactly = np.sqrt(_FIRMNESS), 1e3
    design = [(scores * counting).reshape(len(usual), -1).T, firmness * np.eye(len(usual))]
    wanted = [(truth * counting).ravel(), firmness * usual, [exactly]]
    weights = _least_squares_from_zero(
        np.vstack([*design, np.full(len(usual), exactly)]), np.concatenate(wanted)
    )
    return weights / weights.sum()


def _least_squares_from_zero(design: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The best solution without negative numbers, found by trying every choice of the few columns.

    `scipy.optimize.nnls` gives the same, but takes longer to import than the learners take to fit.
    """
    # The triangle of a QR decomposition poses the same problem in a few rows.
    triangle = np.asarray(np.linalg.qr(np.column_stack([design, wanted]), mode="r"))
    design, wanted = triangle[:, :-1], triangle[:, -1]
    choices = np.array([*product([False, True], repeat=design.shape[1])])
    tried = np.zeros(choices.shape)
    for solution, used in zip(tried[1:], choices[1:], strict=True):
        solution[used] = np.linalg.lstsq(design[:, used], wanted, rcond=None)[0]
    allowed = tried[(tried >= 0).all(axis=1)]
    return allowed[np.linalg.norm(allowed @ design.T - wanted, axis=1).argmin()]
