"""What a classifier is given: features of a level's objects, or layers of pixels, behind one interface.

A classifier is written once against `FeatureSpace`, and then declared for objects and for pixels.
"""

from __future__ import annotations

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from oboa.classification.models.familiarity import Unlikeness
from oboa.classification.models.model import Model
from oboa.classification.models.prediction import Prediction
from oboa.classification.models.training import Training, object_training, pixel_training
from oboa.classification.strata import require_same_codes
from oboa.classification.unlike_ground import add_unlike_ground, seeks_unlike_ground
from oboa.errors import listing
from oboa.expressions.syntax import parse
from oboa.expressions.terms import Term, inputs_of
from oboa.objects.objects import Objects
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.keys import key_of
from oboa.runtime.progress import log
from oboa.samples.samples import Samples, label_key
from oboa.scene.layer import Layer
from oboa.scene.scene import Scene

# Objects go to the workers in batches of this many.
_BATCH = 32_768
_CLASSES_PER_PASS = 12
# Of a larger scene, a lattice of at most this many pixels is compared with a model's samples.
_COMPARED_PIXELS = 1_000_000

Answer = TypeVar("Answer")


class FeatureSpace(ABC):
    """Features, each with a value for every pixel or object.

    A map, such as the strata of `likelihood`, is a further layer or feature that a classifier looks up.
    """

    scene: Scene
    names: tuple[str, ...]
    angular: tuple[bool, ...]
    # The inputs that the features come from, and the level that they are on. Both go into the names of fits.
    inputs: set[str]
    place = ""

    @abstractmethod
    def training(self, samples: Samples) -> Training:
        """The features' values at the samples."""

    @abstractmethod
    def mapped(self, model: Model, label: str, maps: Sequence[Any] = ()) -> Any:
        """What a classifier's call gives: a label's memberships or, for pixels without one, the class map."""

    @abstractmethod
    def as_layer(self, map: Any) -> Layer:
        """A map's value at every pixel."""

    @abstractmethod
    def categories(self, maps: Sequence[Any]) -> dict[str, Mapping[int, str]]:
        """The names of the codes in each feature or map that has any."""

    @abstractmethod
    def digest(self, maps: Sequence[Any] = ()) -> str:
        """A key that changes whenever the values of the features or of the maps do."""

    def model(
        self,
        function: str,
        samples: Samples | None,
        fit: Callable[[], Model],
        *,
        cached: bool = False,
        identity: str = "",
        **options: Any,
    ) -> Model:
        """The project's model for a call of a classifier. `fit` is called only if there is none yet.

        A fit that is slow should be `cached` from run to run. `identity` tells apart a user's functions
        of one name.
        """
        given = {name: value for name, value in options.items() if value is not None}
        arguments = [*([samples.name] if samples is not None else []), *self.names]
        arguments += [f"{name}={_as_written(value)}" for name, value in given.items()]
        maps = [value for value in given.values() if isinstance(value, Layer | Term)]
        others = [value for value in given.values() if isinstance(value, Samples)]
        # An expert's table of priors or grades lies nowhere on the scene.
        seen = [*([samples] if samples is not None else []), *(each for each in others if len(each))]
        name = f"{function}({', '.join(arguments)}){self.scene.whence(self.inputs)}{self.place}"
        categories = self.categories(maps)
        model = self.scene.fits.fit(
            name,
            (self.digest(maps), identity, *others),
            lambda: replace(fit(), categories=categories),
            seen,
            cached=cached,
        )
        for feature, names in categories.items():
            require_same_codes(feature, model.categories.get(feature, {}), names)
        return model

    def _seek_unlike_ground(self, model: Model) -> None:
        if seeks_unlike_ground(self.scene.fits, model):
            self.scene.cached(("unlike", model, self.digest()), lambda: self._compare_with_samples(model))

    @abstractmethod
    def _compare_with_samples(self, model: Model) -> None:
        """Add to the report on ground that is unlike all that the model was trained on."""


class PixelSpace(FeatureSpace):
    def __init__(self, scene: Scene, layers: Sequence[Layer]) -> None:
        self.scene, self.layers = scene, layers
        self.names = tuple(layer.name for layer in layers)
        self.angular = tuple(layer.angular for layer in layers)
        self.inputs = {origin.input for layer in layers for origin in layer.origins}

    def training(self, samples: Samples) -> Training:
        return pixel_training(self.scene, samples, self.layers)

    def mapped(self, model: Model, label: str, maps: Sequence[Layer] = ()) -> Layer:
        code = model.code_of(label) if label else None
        prediction, workspace = Prediction(model, [*self.layers, *maps], code), self.scene.workspace
        self._seek_unlike_ground(model)
        if not model.learner.is_slow:
            return prediction.as_layer()
        if code is None:
            return prediction.stored([None], workspace)[0]
        # One prediction gives every class's share, and rules that ask for one mostly ask for the others too.
        group, place = divmod(code, _CLASSES_PER_PASS)
        codes = range(len(model.labels))[group * _CLASSES_PER_PASS :][:_CLASSES_PER_PASS]
        key = "memberships", model, self.digest(maps), group
        return self.scene.cached(key, lambda: prediction.stored(codes, workspace))[place]

    def as_layer(self, map: Layer) -> Layer:
        return map

    def digest(self, maps: Sequence[Layer] = ()) -> str:
        return key_of(self.angular, *self.layers, *maps)

    def categories(self, maps: Sequence[Layer]) -> dict[str, Mapping[int, str]]:
        return {layer.name: layer.categories for layer in (*self.layers, *maps) if layer.categories}

    def _compare_with_samples(self, model: Model) -> None:
        shape = self.scene.grid.shape
        # A power of two, so that every block starts on the lattice.
        stride = min(256, 2 ** math.ceil(math.log2(max(1, math.prod(shape) / _COMPARED_PIXELS)) / 2))
        parts = list(self.scene.workspace.map(_compared_block, blocks(shape), model, self.layers, stride))
        lattice = np.empty([-(-size // stride) for size in shape], np.float32)
        for window, part in zip(blocks(shape), parts, strict=True):
            place = lattice[
                tuple(slice(each.start // stride, -(-each.stop // stride)) for each in window.slices)
            ]
            place[:] = part.distances.reshape(place.shape)
        layer = Layer(shape, partial(_enlarged, lattice, stride))
        add_unlike_ground(self.scene.fits, model, Unlikeness.joined(parts), np.ones(lattice.size), layer)


class ObjectSpace(FeatureSpace):
    def __init__(self, objects: Objects, features: Sequence[Term]) -> None:
        self.scene, self.objects, self.features = objects.scene, objects, features
        self.names = tuple(term.text for term in features)
        self.angular = tuple(term.angular for term in features)
        self.inputs = {name for term in features for name in inputs_of(term)}
        self.place = f" on {objects.name}"

    def columns(self, maps: Sequence[Term] = ()) -> list[np.ndarray]:
        return [self.objects.values(term) for term in (*self.features, *maps)]

    def training(self, samples: Samples) -> Training:
        return object_training(self.objects, samples, self.features)

    def mapped(self, model: Model, label: str, maps: Sequence[Term] = ()) -> np.ndarray:
        code = model.code_of(label)
        _report_stray_labels(self.objects, model, label)
        return self.memberships(model, maps)[code]

    def memberships(self, model: Model, maps: Sequence[Term] = ()) -> np.ndarray:
        """A row per label and a column per object. A slow model's are kept from run to run."""
        workspace, count = self.scene.workspace, len(self.objects)

        def predict() -> list[np.ndarray]:
            workspace.require(16 * count * len(model.labels), f"Classifying {count:,} objects")
            return [np.hstack(self._in_batches(model.memberships, maps))]

        self._seek_unlike_ground(model)
        key = "memberships", model, self.digest(maps)
        return self.objects.cached(
            key, lambda: workspace.cache.arrays(key, predict) if model.learner.is_slow else predict()
        )[0]

    def as_layer(self, map: Term) -> Layer:
        layer = self.objects.partition.as_layer(self.objects[map])
        return replace(layer, name=map.text, categories=self.objects.categories(map))

    def digest(self, maps: Sequence[Term] = ()) -> str:
        # It is made from the values, since features may depend on classes, which change from step to step.
        return self.objects.cached(
            ("digest", *self.features, *maps),
            lambda: key_of(self.objects.partition, self.angular, *self.columns(maps)),
        )

    def categories(self, maps: Sequence[Term]) -> dict[str, Mapping[int, str]]:
        return {
            term.text: names for term in (*self.features, *maps) if (names := self.objects.categories(term))
        }

    def _compare_with_samples(self, model: Model) -> None:
        found, partition = Unlikeness.joined(self._in_batches(model.unlikeness)), self.objects.partition
        add_unlike_ground(
            self.scene.fits, model, found, partition.extent.pixels, partition.as_layer(found.distances)
        )

    def _in_batches(self, answer: Callable[..., Answer], maps: Sequence[Term] = ()) -> list[Answer]:
        columns, starts = self.columns(maps), range(0, len(self.objects), _BATCH)
        batches = [[each[start : start + _BATCH] for each in columns] for start in starts]
        return list(self.scene.workspace.map(_answered, batches, answer))


def _answered(columns: Sequence[np.ndarray], answer: Callable[..., Answer]) -> Answer:
    return answer(columns)


def _compared_block(window: Window, model: Model, layers: Sequence[Layer], stride: int) -> Unlikeness:
    return model.unlikeness([layer.read(window)[::stride, ::stride].ravel() for layer in layers])


def _enlarged(values: np.ndarray, stride: int, window: Window) -> np.ndarray:
    rows, cols = np.ogrid[window.slices]
    return values[rows // stride, cols // stride]


def _as_written(option: Any) -> str:
    if isinstance(option, Term):
        return option.text
    return option.name if isinstance(option, Layer | Samples) else str(option).lower()


def _report_stray_labels(objects: Objects, model: Model, label: str) -> None:
    """Say once which labels of the samples no class goes by, since they are often misspelt."""
    ruleset, tree = objects.ruleset, objects.network.classes
    known = [label, *tree.names]
    for text in filter(None, [*(tree[name].when for name in tree.names), *ruleset.features.values()]):
        for node in ast.walk(parse(text).tree):
            if isinstance(node, ast.keyword) and node.arg == "label":
                known.append(getattr(node.value, "value", ast.unparse(node.value)))
    keys = set(map(label_key, known))
    if stray := [each for each in model.labels if label_key(each) not in keys]:
        message = (
            f"In '{model.samples}', no class goes by the label {listing(map(repr, stray))}. Check the "
            "spelling, add a class, or give the input a `legend:`."
        )
        objects.scene.cached(message, lambda: log.warning(message))
