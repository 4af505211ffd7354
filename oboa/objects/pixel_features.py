"""Custom features written as a function of one object's pixels."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from oboa.errors import OboaError, counted
from oboa.expressions.functions import (
    FunctionError,
    Kind,
    declared_name,
    declared_parameter,
    failure_place,
    feature,
)
from oboa.runtime.keys import key_of
from oboa.scene.layer import Layer

if TYPE_CHECKING:
    from oboa.objects.measure.gathering import Gathered
    from oboa.objects.objects import Objects

_PIXELS = (Kind.VALUES, Kind.LAYER)
_PLAIN = (Kind.NUMBER, Kind.INTEGER, Kind.FLAG, Kind.WORD)


def pixel_feature(function: Any = None, /, **options: Any) -> Any:
    """Register a function of one object's pixels that returns one number.

    Each `np.ndarray` argument is a layer in rules, and arrives as the object's values: a flat float64 array,
    in reading order. Pixels that lack a value in any of the layers are left out, and an object with none
    left is undefined. Other arguments are `float`, `int`, `bool` or `str`.

    Parameters
    ----------
    name, unit, angular : as for `feature`.
    """
    if function is None:
        return partial(pixel_feature, **options)
    name = declared_name(function, options)

    @wraps(function)
    def measure(objects: Objects, /, *positional: Any, **keywords: Any) -> np.ndarray:
        from oboa.objects.measure.gathering import reduce_pixels

        given = [*positional, *keywords.values()]
        layers = [each for each in given if isinstance(each, Layer)]
        plain = [None if isinstance(each, Layer) else each for each in given]
        slots = [index for index, each in enumerate(given) if isinstance(each, Layer)]
        reducer = _EachObject(name, function, plain, slots, list(keywords))
        return objects.scene.custom.memo.cached(
            (measure, objects.partition, key_of(plain, [layer.key for layer in layers])),
            lambda: reduce_pixels(objects.partition, layers, reducer, name),
        )

    measure.__signature__ = _feature_signature(function, name)  # type: ignore[attr-defined]
    feature(measure, **options)
    return function


def _feature_signature(function: Callable[..., Any], name: str) -> inspect.Signature:
    """The function's signature as a feature: the objects first, and a layer for each array."""
    parameters = list(inspect.signature(function).parameters.values())
    kinds = [declared_parameter(each, name, takes_context=False).kind for each in parameters]
    if not kinds or kinds[0] not in _PIXELS or not set(kinds) <= {*_PIXELS, *_PLAIN}:
        raise OboaError(
            f"The pixel feature '{name}' must take an np.ndarray first, then only np.ndarray, float, int, "
            "bool or str. For classes, levels or neighbours, use @oboa.feature."
        )
    layered = [
        each.replace(annotation="Layer") if kind in _PIXELS else each
        for each, kind in zip(parameters, kinds, strict=True)
    ]
    return inspect.Signature([inspect.Parameter("_objects", inspect.Parameter.POSITIONAL_ONLY), *layered])


@dataclass(frozen=True)
class _EachObject:
    """Calls the user's function on every object of a batch.

    The pixels go in `arguments` at `slots`. The last arguments are passed by the names in `keywords`.
    """

    name: str
    function: Callable[..., Any]
    arguments: list[Any]
    slots: list[int]
    keywords: list[str]

    def __call__(self, gathered: Gathered) -> np.ndarray:
        pieces = [np.split(values.astype(float), gathered.starts[1:]) for values in gathered.values]
        objects = zip(gathered.rows.tolist(), *pieces, strict=True)
        with np.errstate(all="ignore"):
            return np.array([self._value(row + 1, pixels) for row, *pixels in objects])

    def _value(self, object_id: int, pixels: list[np.ndarray]) -> float:
        given = self.arguments.copy()
        for slot, values in zip(self.slots, pixels, strict=True):
            given[slot] = values
        cut = len(given) - len(self.keywords)
        try:
            result = self.function(*given[:cut], **dict(zip(self.keywords, given[cut:], strict=True)))
        except Exception as error:
            size = counted(len(pixels[0]), "pixel")
            raise FunctionError(
                f"The function '{self.name}' failed on object {object_id} ({size})"
                f"{failure_place(error, self.function)}"
            ) from error
        if isinstance(result, Real | np.bool_) or _holds_one_number(result):
            return np.nan if np.ma.is_masked(result) else float(result)
        got = f"shape {result.shape}" if isinstance(result, np.ndarray) else type(result).__name__
        raise FunctionError(
            f"The function '{self.name}' must return one number, but gave {got} for object {object_id}. "
            "Return np.nan where there is no value."
        )


def _holds_one_number(result: object) -> bool:
    return isinstance(result, np.ndarray) and not result.ndim and result.dtype.kind in "biuf"
