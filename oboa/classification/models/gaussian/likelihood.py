"""Maximum likelihood, for pixels as a layer function and for objects as a membership term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oboa.classification.models.feature_space import FeatureSpace, ObjectSpace, PixelSpace
from oboa.classification.models.gaussian.gaussians import (
    SAMPLES_PER_FEATURE,
    Gaussians,
    fit_gaussians,
    posteriors,
)
from oboa.classification.models.gaussian.priors import Priors, priors_from
from oboa.classification.models.model import Learner, Model, best_of
from oboa.classification.models.training import Training, check_label
from oboa.classification.strata import strata_among, stratum_index
from oboa.errors import OboaError, listing
from oboa.expressions.functions import Label, OwnClass, feature, layer_function
from oboa.expressions.terms import Term
from oboa.objects.objects import Objects
from oboa.runtime.progress import log
from oboa.runtime.storable import require, require_array
from oboa.samples.samples import Samples
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene


@dataclass(frozen=True, eq=False)
class Likelihood(Learner):
    """Signatures and priors. After the features, its inputs are the map of strata and the priors' map.

    Attributes
    ----------
    signatures : a fit for each of `strata`, and last the fit to all samples, which serves everywhere else.
    partition : for fuzzy signatures, the grades of each label of the samples, by label.
    """

    kind = "likelihood"
    is_slow = False
    # So many stay in the processor's cache.
    batch_values = 200_000

    signatures: Sequence[Gaussians]
    strata: Sequence[float] = ()
    priors: Priors | None = None
    partition: dict[str, np.ndarray] | None = None

    def check_sizes(self, inputs: int, labels: int) -> None:
        require(len(self.signatures) == len(self.strata) + 1, "signatures and their strata")
        for each in self.signatures:
            require_array(each.means, float, labels, inputs)
            require_array(each.factors, float, labels, None, inputs)
        if self.priors:
            require_array(self.priors.table, float, len(self.priors.strata) + 1, labels)

    def memberships(self, inputs: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return posteriors(self._scores(inputs))

    def best(self, inputs: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return best_of(self._scores(inputs))

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        whole = self.signatures[-1]
        values, maps = np.hsplit(inputs, [whole.means.shape[1]])
        if len(self.strata):
            index = stratum_index(np.asarray(self.strata), maps[:, 0])
            scores = np.empty((len(whole.weights), len(values)))
            for stratum in np.flatnonzero(np.bincount(index)).tolist():
                scores[:, index == stratum] = self.signatures[stratum].log_densities(values[index == stratum])
        else:
            scores = whole.log_densities(values)
        if self.priors:
            rows = stratum_index(self.priors.strata, maps[:, -1]) if len(self.priors.strata) else [0]
            scores += np.log(self.priors.table).T[:, rows]
        return scores


@layer_function(name="likelihood", unit="class code, or 0 to 1", check=check_label)
def pixel_likelihood(
    scene: Scene,
    samples: Samples,
    *layers: Layer,
    label: Label = "",
    strata: Layer | None = None,
    priors: Samples | None = None,
    by: Layer | None = None,
) -> Layer:
    """Each pixel's most likely class under a Gaussian per class; with `label`, that class's posterior.

    `strata` is a map in each of whose zones the signatures are fitted apart. Classes are equally likely
    unless `priors` names a table of them, or samples to estimate them from; `by` is a map in whose zones
    the priors differ.
    """
    return _by_likelihood(PixelSpace(scene, layers), samples, label, strata, priors, by)


@feature(name="likelihood", unit="0 to 1", check=check_label)
def object_likelihood(
    objects: Objects,
    samples: Samples,
    *features: Term,
    of: OwnClass = "",
    label: Label = "",
    strata: Term | None = None,
    priors: Samples | None = None,
    by: Term | None = None,
) -> np.ndarray:
    """The class's posterior under a Gaussian per class of the sample objects' features.

    `strata`, `priors` and `by` are as for the layer function, with features such as majority(soil) for
    maps.
    """
    return _by_likelihood(ObjectSpace(objects, features), samples, label or of, strata, priors, by)


def fit_signatures(training: Training, labels: tuple[str, ...], grades: np.ndarray) -> Gaussians:
    """Fit to all samples, and say which classes could not be fitted as they are."""
    signatures = fit_gaussians(training.inputs, grades)
    names, source = np.array(labels), training.samples.name
    if not signatures.weights.all():
        log.warning(
            f"'{source}' has no usable sample of {listing(names[signatures.weights == 0])}: not mapped."
        )
    if signatures.steadied.any():
        log.info(
            f"In '{source}', {listing(names[signatures.steadied])}: fewer than {SAMPLES_PER_FEATURE} samples "
            "per feature, or no spread in one. The pooled covariance makes up for that."
        )
    return signatures


def _by_likelihood(
    space: FeatureSpace, samples: Samples, label: str, strata: Any, priors: Samples | None, by: Any
) -> Any:
    if by and priors is None:
        raise OboaError(
            f"by={space.as_layer(by).name} says where the priors differ, but there are none. Add "
            f"priors={samples.name} to estimate them, or name a table of them."
        )

    def learn(training: Training) -> Likelihood:
        grades = np.eye(len(training.labels), dtype=bool)[training.codes]
        whole = fit_signatures(training, training.labels, grades)
        strata_map, by_map = (space.as_layer(each) if each else None for each in (strata, by))
        zones = training.at(strata_map) if strata_map else np.empty(0)
        codes = strata_among(zones, strata_map).tolist() if strata_map else []
        parts = [
            fit_gaussians(training.inputs[zones == code], grades[zones == code], whole) for code in codes
        ]
        chances = None if priors is None else priors_from(priors, training.labels, by_map)
        return Likelihood([*parts, whole], codes, chances)

    def fit() -> Model:
        return Model.learnt(space.training(samples), learn)

    model = space.model("likelihood", samples, fit, strata=strata, priors=priors, by=by)
    return space.mapped(model, label, [each for each in (strata, by) if each])
