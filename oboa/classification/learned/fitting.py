"""Fitting a recipe to samples, and the model that results."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oboa.classification.learned.description import Describer
from oboa.classification.learned.learners import LEARNERS, Blend, Examples, Scaling, fit_member, take_turns
from oboa.classification.learned.level_scorer import LevelScorer
from oboa.classification.learned.recipe import Ingredients, Recipe
from oboa.classification.learned.validation import Validation, spatial_folds, validate
from oboa.classification.models.familiarity import Familiarity
from oboa.classification.models.model import Learner, Model
from oboa.classification.models.sample_objects import SampleObjects, sample_objects
from oboa.classification.models.training import Training, no_samples_of
from oboa.errors import OboaError, listing
from oboa.inputs.vectors import VectorInput
from oboa.objects.objects import Objects
from oboa.runtime.keys import Memo
from oboa.runtime.progress import log
from oboa.runtime.storable import require_array
from oboa.samples.samples import Samples, find_label
from oboa.scene.radiometry.fitted_tones import fit_tones
from oboa.scene.scene import Scene

# More sample objects than these add time, but hardly any accuracy.
MOST_TRAINED = 12_000
MOST_VALIDATED = 2_000
# Features are standardised over about so many objects around the samples.
_STANDARDISING = 10_000
# A larger site than this counts as several samples.
_OBJECTS_PER_SAMPLE = 64
# Where all ground is labelled, so many objects count as one sample, whatever their sites.
_OBJECTS_PER_SURVEYED_SAMPLE = 16
# Bayes' rule would have 1 for both. But then rare classes are mapped too seldom, since they win only where
# they are the likeliest of all. These were found by trial, on balanced, random and lopsided samples.
_SHARE_POWER, _COUNT_POWER = 0.52, 0.82
_USUAL_WEIGHTS = {"extra_trees": 0.4, "kernel": 0.3, "local": 0.3, "network": 3.5}
_LEAST_SCORE = 1e-3


@dataclass(frozen=True, eq=False)
class Trained(Learner):
    """All that `train` has fitted.

    Attributes
    ----------
    factors : what each label's score is multiplied by, to trade its share of the samples for its prior.
    """

    kind = "trained"

    describer: Describer
    blend: Blend
    factors: np.ndarray
    validation: Validation

    def __post_init__(self) -> None:
        require_array(self.factors, np.float32, len(self.validation.confusion))

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        """The scores of rows of features, which have no neighbours to be smoothed with."""
        return with_priors(self.blend.memberships(inputs).T, self.factors).T


def fit_model(
    recipe: Recipe,
    ingredients: Ingredients,
    objects: Objects,
    samples: Samples,
    chosen: np.ndarray,
    held: Memo,
) -> tuple[Model, np.ndarray]:
    """The model of the samples in the chosen objects, and its scores with a row for every object.

    `held` keeps the objects' descriptions, which the samples have no say in, for the next fit.
    """

    def describing() -> tuple[LevelScorer, Describer]:
        tones = fit_tones(objects.scene, ingredients.bands)
        scorer = LevelScorer(objects.partition, ingredients, Describer(recipe, tones))
        return scorer, scorer.fit_describer()

    workspace, labels = objects.scene.workspace, len(samples.labels)
    picked = _picked(objects, samples, chosen)
    scorer, describer = held.cached("scorer", describing)
    columns, table, seen, others = scorer.tables(picked.entries, _STANDARDISING)
    names = tuple(f"{each.what} ({each.where})" for each in columns)
    training = Training(samples, names, (False,) * len(names), table, picked.codes, picked.samples)
    training = training.subset(seen)
    _require_two_classes(training.codes, samples, "where the layers have values")

    scaling = Scaling.fit(others)
    weights_of = _even_weights if _has_background(objects.scene, samples) else _weights_by_site
    examples = Examples(scaling(training.values), training.codes, weights_of(training.sites), labels)
    few, reaches = _thinned(training.codes, training.sites, MOST_VALIDATED), [each.reach for each in columns]
    places = np.column_stack([samples.rows, samples.cols])[training.picks[few]]
    validation = validate(
        examples.subset(few)._replace(weights=_weights_by_site(training.sites[few])),
        spatial_folds(places, training.codes[few], training.sites[few]),
        usual=_usual_weights(recipe, set(reaches)),
        fixed=any(recipe.learners.values()),
        headings=columns,
        workspace=workspace,
    )
    used = {name: weight for name, weight in validation.weights.items() if weight > 0}
    members = tuple(fit_member(name, examples, reaches, workspace) for name in used)
    blend = Blend(scaling, members, tuple(used.values()))

    scores, pixels = scorer.scores(blend, labels)[0], objects.partition.extent.pixels
    factors = _prior_factors(recipe.priors, samples, examples, scores, pixels * chosen)
    trained = Trained(describer, blend, factors, validation)
    # Nearby samples share their surroundings, beside which those of any other place would seem strange.
    compared = [each.is_appearance for each in columns]
    # Heights are the only appearance of far reach. A map is hardly worse at other ones, so those are
    # named as out of range, but do not make ground unlike.
    heights = [place for place, each in enumerate(columns) if each.is_appearance and each.reach == "far"]
    familiarity = Familiarity.of(training, compared, range_only=heights)
    return Model.of(training, trained, familiarity), with_priors(scores, factors)


def with_priors(scores: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Rows of scores, multiplied by the factors and brought to a sum of 1."""
    weighted = np.maximum(scores, np.float32(_LEAST_SCORE))
    weighted *= factors
    weighted /= weighted.sum(axis=1, keepdims=True)
    return weighted


def _picked(objects: Objects, samples: Samples, chosen: np.ndarray) -> SampleObjects:
    entries, codes, picks = sample_objects(objects, samples)
    # An object that stands for two classes comes twice, but has only one row in a table.
    kept = np.unique(entries, return_index=True)[1]
    kept = kept[chosen[entries[kept]]]
    _require_two_classes(codes[kept], samples, f"in the objects of '{objects.name}' that the step acts on")
    kept = kept[_thinned(codes[kept], samples.sites[picks[kept]], MOST_TRAINED)]
    return SampleObjects(entries[kept], codes[kept], picks[kept])


def _require_two_classes(codes: np.ndarray, samples: Samples, where: str) -> None:
    found = [samples.labels[code] for code in np.unique(codes)]
    if len(found) < 2:
        what = f"only samples of '{found[0]}'" if found else "no samples"
        raise OboaError(
            f"'{samples.name}' has {what} {where}, but training needs two classes or more. Add samples of "
            "what lies around them too. If they show all there is of their class, give the input a "
            "`background:`, or --background, in place of that."
        )


def _thinned(codes: np.ndarray, sites: np.ndarray, most: int) -> np.ndarray:
    """At most so many samples. Common classes give way first and, within a class, large sites."""
    quotas = np.bincount(codes[take_turns(codes, most)])
    members = [np.flatnonzero(codes == code) for code in range(len(quotas))]
    kept = [own[take_turns(sites[own], quota)] for own, quota in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(kept))


def _has_background(scene: Scene, samples: Samples) -> bool:
    source = scene.inputs.get(scene.ruleset.splits.get(samples.name, samples.name))
    return isinstance(source, VectorInput) and bool(source.background)


def _even_weights(sites: np.ndarray) -> np.ndarray:
    """The sites of a background are mere squares. Counting by them would set the classes' priors askew."""
    return np.full(len(sites), 1 / _OBJECTS_PER_SURVEYED_SAMPLE)


def _weights_by_site(sites: np.ndarray) -> np.ndarray:
    """The objects of one site are near copies, so they share the weight of one sample."""
    _, site_of, sizes = np.unique(sites, return_inverse=True, return_counts=True)
    return 1 / np.minimum(sizes, _OBJECTS_PER_SAMPLE)[site_of]


def _usual_weights(recipe: Recipe, reaches: set[str]) -> dict[str, float]:
    for name in recipe.learners:
        if reaches.isdisjoint(LEARNERS[name]):
            what = "embedding(...)" if name == "network" else "more than an embedding"
            raise OboaError(f"The learner '{name}' needs {what} among the `layers`. Add that there.")
    usual = {name: weight for name, weight in _USUAL_WEIGHTS.items() if reaches.intersection(LEARNERS[name])}
    weights = {name: 1.0 if weight is None else weight for name, weight in recipe.learners.items()} or usual
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _prior_factors(
    priors: str | Mapping[str, float],
    samples: Samples,
    examples: Examples,
    scores: np.ndarray,
    pixels: np.ndarray,
) -> np.ndarray:
    """Each label's prior, divided by its share of the samples."""
    labels, sampled = samples.labels, np.bincount(examples.codes, examples.weights, examples.labels)
    if unusable := [label for label, weight in zip(labels, sampled, strict=True) if not weight]:
        log.info(f"No sample of {listing(unusable)} in '{samples.name}' lies in an object to train on.")
    counts = sampled + 0.5
    if isinstance(priors, Mapping):
        factors = _given_priors(priors, labels, sampled, samples.name) / counts
    elif priors == "map":
        # Samples may have been drawn at random or class by class, so the shares are taken halfway between.
        shares = pixels @ np.nan_to_num(with_priors(scores, counts**-0.5), copy=False)
        factors = shares**_SHARE_POWER / counts**_COUNT_POWER
    else:
        factors = np.ones(len(labels)) if priors == "samples" else 1 / counts
    factors = np.where(sampled > 0, factors, 0)
    return (factors / factors.max()).astype(np.float32)


def _given_priors(
    priors: Mapping[str, float], labels: tuple[str, ...], counts: np.ndarray, samples: str
) -> np.ndarray:
    wanted = np.where(counts > 0, np.nan, 0)
    for label, prior in priors.items():
        if (code := find_label(labels, label)) is None:
            raise no_samples_of(label, samples, labels)
        wanted[code] = prior
    if lacking := [label for label, prior in zip(labels, wanted, strict=True) if np.isnan(prior)]:
        raise OboaError(f"`priors` has no share for {listing(lacking)}. Give one for every class.")
    return wanted
