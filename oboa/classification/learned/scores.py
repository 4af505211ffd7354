"""Scores from a model that `train` made. They are worked out once, for the objects that it was trained on.

An object of another level, or one that has been reshaped since, gets the mean score of its pixels.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oboa.classification.learned.fitting import Trained, fit_model, with_priors
from oboa.classification.learned.level_scorer import LevelScorer
from oboa.classification.learned.recipe import Ingredients, Recipe, ingredients_of
from oboa.classification.models.familiarity import Unlikeness
from oboa.classification.models.model import Model
from oboa.classification.unlike_ground import add_unlike_ground, seeks_unlike_ground
from oboa.errors import OboaError, listing, suggest
from oboa.expressions.binding import bind_stack
from oboa.expressions.functions import Label, feature
from oboa.expressions.terms import Call, Term
from oboa.objects.objects import Objects
from oboa.objects.partition import Partition
from oboa.runtime.keys import Memo
from oboa.runtime.workers.blas import one_blas_thread
from oboa.samples.samples import Samples, find_label
from oboa.scene.radiometry.scene_matching import matched
from oboa.scene.scene import Scene

# Explanations show so many of an object's own values, on levels whose memory can spare them.
_MOST_PLAIN_INPUTS, _MOST_OBJECTS_WITH_INPUTS = 16, 500_000


class Scored(NamedTuple):
    """A model's scores, and the objects that they are for."""

    partition: Partition
    scores: np.ndarray
    # The keys of the fits and samples behind them, which assessments leave out.
    sources: set[str]


def train_model(name: str, recipe: Recipe, objects: Objects, samples: Samples, chosen: np.ndarray) -> Model:
    """Fit a model, unless the project has it already, and score all objects with it."""
    fits, made = objects.scene.fits, list[np.ndarray]()

    def fit() -> Model:
        with one_blas_thread():
            model, scores = fit_model(recipe, ingredients, objects, samples, chosen, held)
        made.append(scores)
        return model

    # The step's choice of objects, and its numbers, may rest on other samples.
    with fits.tracing(inheriting=True) as sources:
        ingredients = ingredients_of(recipe, objects)
        # A resident cache drops what a run has not asked for, so this is asked for even if there is no fit.
        held = objects.scene.workspace.cache.remembered(("described", ingredients, *ingredients.bands), Memo)
        model = fits.fit(name, (ingredients, chosen), fit, [samples])
    scores = _level_scores(model, ingredients, objects, *made)
    scored_by(objects.scene)[model.key] = Scored(objects.partition, scores, sources)
    objects.network.changed()
    return model


def trained_models(scene: Scene) -> dict[str, Model]:
    """The latest model that `train` has made under each name."""
    models = scene.fits.of_kind(Model)
    return {name: model for name, model in models.items() if isinstance(model.learner, Trained)}


def model_labels(scene: Scene, name: str) -> tuple[str, ...]:
    """The labels of a trained model, or of one that an earlier step will train; none if yet unknown."""
    known = {own: model.labels for own, model in trained_models(scene).items()} | dict(scene.ruleset.models)
    if name not in known:
        hint = suggest(name, known) if known else "Make it first, with a train step."
        raise OboaError(f"unknown model '{name}'. {hint}")
    return known[name]


def scores_of(objects: Objects, name: str) -> np.ndarray:
    """A row per object and a column per label. The row is NaN where there was nothing to go by."""
    model_labels(objects.scene, name)
    partition, scores, sources = scored_by(objects.scene)[objects.scene.fits[name].key]
    objects.scene.fits.note(sources)
    if partition.key == objects.partition.key:
        return scores

    def pooled() -> np.ndarray:
        moments = objects.partition.moments(*map(partition.as_layer, scores.T))
        return np.column_stack([each.mean for each in moments])

    return objects.cached(("scores", name), pooled)


def plain_inputs(objects: Objects, name: str) -> list[Term]:
    """What a model knows of the object itself, as features: its own, and the means of its layers."""
    if len(objects) > _MOST_OBJECTS_WITH_INPUTS:
        return []
    recipe = objects.scene.fits[name].learner.describer.recipe
    layers = filter(None, (*recipe.layers, recipe.elevation))
    terms: list[Term] = []
    for text in (*recipe.features, *(f"mean({layer})" for layer in layers)):
        # A feature of the level that the model was trained on need not exist on this one.
        with suppress(OboaError):
            found = bind_stack(objects.ruleset, text, "object")
            members = [*found.values()] if isinstance(found, dict) else [found]
            if len(terms) + len(members) <= _MOST_PLAIN_INPUTS:
                objects.measure_together(members)
                for term in members:
                    objects.values(term)
                terms += members
    return terms


def _check_call(scene: Scene, call: Call) -> None:
    name, label = call.arguments["model"], call.arguments.get("label")
    labels = model_labels(scene, name)
    if label and labels and find_label(labels, label) is None:
        raise OboaError(f"the model '{name}' has no label '{label}'. Its labels are {listing(labels)}.")


@feature(unit="0 to 1", check=_check_call)
def score(objects: Objects, model: str, label: Label) -> np.ndarray:
    """How strongly a trained model takes the object for a label. An object's scores add up to 1."""
    scores = scores_of(objects, model)
    return scores[:, objects.scene.fits[model].code_of(label)]


@feature(unit="0 to 1", check=_check_call)
def uncertainty(objects: Objects, model: str) -> np.ndarray:
    """1 - (the best score - the second best): 0 where a trained model is sure, and 1 where two labels tie."""
    second, best = np.sort(scores_of(objects, model), axis=1)[:, -2:].T
    return 1 - (best - second)


def scored_by(scene: Scene) -> dict[str, Scored]:
    """What each model has scored, by the model's key."""
    return scene.cached("scored objects", dict)


def _level_scores(
    model: Model, ingredients: Ingredients, objects: Objects, known: np.ndarray | None = None
) -> np.ndarray:
    trained = model.learner
    assert isinstance(trained, Trained)

    partition, compares = objects.partition, seeks_unlike_ground(objects.scene.fits, model)
    tones = matched(objects.scene, trained.describer.tones, ingredients.bands)

    def compute() -> list[np.ndarray]:
        if known is not None:
            return [known]
        scorer = LevelScorer(partition, ingredients, replace(trained.describer, tones=tones))
        scores, *unlike = scorer.scores(
            trained.blend, len(model.labels), model.familiarity if compares else None
        )
        return [with_priors(scores, trained.factors), *unlike]

    match = [*vars(tones.match).values()] if tones.match else []
    scores, *unlike = partition.kept(("scores", model, ingredients, compares, *match), compute)
    if unlike:
        layer = partition.as_layer(unlike[0])
        add_unlike_ground(objects.scene.fits, model, Unlikeness(*unlike), partition.extent.pixels, layer)
    return scores
