"""The inputs of a project, on one grid, and the layer that any pixel expression stands for."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oboa.errors import OboaError, suggest
from oboa.expressions.binding import bind, bind_stack
from oboa.expressions.functions import Declaration, Kind
from oboa.expressions.ruleset import Ruleset
from oboa.expressions.terms import Band, Call, Category, Constant, Term
from oboa.inputs.raster_options import open_raster
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vector_files import is_vector_source
from oboa.inputs.vector_samples import vector_samples
from oboa.inputs.vectors import VectorInput, open_vector
from oboa.runtime.blocks import Window, blocks
from oboa.runtime.discovery import import_all
from oboa.runtime.keys import UNIQUE, Memo, key_of, unique_key
from oboa.runtime.progress import silenced
from oboa.runtime.workspace import Workspace
from oboa.samples.samples import Samples, code_named, samples_from_layer
from oboa.scene.custom_results import CustomResults
from oboa.scene.data_arrays import data_array
from oboa.scene.fits import Fits
from oboa.scene.layer import Layer, bounded, pixelwise, require_room_for_blocks

if TYPE_CHECKING:
    import xarray

    from oboa.scene.grid import Grid

Value = TypeVar("Value")

_RASTER_OPTIONS = {"bands", "categorical", "nodata", "scale", "offset", "legend", "metadata", "crs"}
_RASTER_OPTIONS |= {"dates", "unit", "clouds", "mosaic", "online", "raw"}
_VECTOR_OPTIONS = ("field", "layer", "crs", "legend", "columns", "label", "background", "surveyed")
# The functions whose result is in the unit of their operands. Multiplying and dividing are how a user
# converts heights to metres, so they are not among them.
_KEEPING_UNITS = {"+", "-", "-x", "abs", "clip", "where", "minimum", "maximum", "average", "round"}
_KEEPING_UNITS |= {"smooth", "focal_mean", "focal_min", "focal_max", "composite", "at_date"}


class Given(NamedTuple):
    """How an input was asked for."""

    source: Any
    options: dict[str, Any]


class Scene:
    """Opens inputs by their headers, and reads pixels only when a layer is asked for.

    Attributes
    ----------
    ruleset : the project's definitions, which give the names in pixel expressions their meaning.
    fits : the project's fits, for functions that fit something to the data.
    custom : what custom functions have given during the present call.
    """

    def __init__(self, workspace: Workspace, fits: Fits | None = None) -> None:
        self.workspace = workspace
        import_all("oboa.scene.layers")
        self.ruleset = Ruleset()
        self.inputs: dict[str, RasterInput | VectorInput] = {}
        self.given: dict[str, Given] = {}
        self.fits = fits or Fits(workspace.cache)
        self.custom = CustomResults(workspace)
        self._samples: dict[str, Samples] = {}
        self._layers = Memo()
        self._memo = Memo()
        self._cut_grid: Grid | None = None

    def copy(self) -> Scene:
        """A scene to which inputs can be added without changing this one. The two share their layers."""
        twin = copy.copy(self)
        vars(twin).update({name: dict(each) for name, each in vars(self).items() if type(each) is dict})
        return twin

    def become(self, other: Scene) -> None:
        """Take over the state of a copy, in place, since levels hold on to this scene."""
        vars(self).update(vars(other))

    @property
    def image(self) -> RasterInput:
        """The first raster input, which sets the grid."""
        for source in self.inputs.values():
            if isinstance(source, RasterInput):
                return source
        raise OboaError("There is no raster input. List the image first under 'inputs'.")

    @property
    def grid(self) -> Grid:
        """The image's grid, cut to the extent if there is one."""
        return self._cut_grid or self.image.grid

    @grid.setter
    def grid(self, cut: Grid) -> None:
        self._cut_grid, self._layers, self._samples, self._memo = cut, Memo(), {}, Memo()

    @property
    def paths(self) -> list[Path]:
        return [path for source in self.inputs.values() for path in source.paths]

    def add_input(self, name: str, source: Any, **options: Any) -> None:
        self.ruleset.require_free(name, "inputs")
        self.put_input(self.open_input(name, source, **options), source, options)

    def open_input(
        self, name: str, source: Any, *, angular: bool = False, **options: Any
    ) -> RasterInput | VectorInput:
        """Read an input's headers, and refuse one that does not fit the scene."""
        is_vector = is_vector_source(source)
        kind, allowed = ("vector", _VECTOR_OPTIONS) if is_vector else ("raster", _RASTER_OPTIONS)
        for option in sorted(options.keys() - allowed):
            raise OboaError(f"'{option}' does not apply to a {kind} input. Remove it.")
        if is_vector:
            return open_vector(name, source, **options)
        has_grid = any(isinstance(each, RasterInput) for each in self.inputs.values())
        like = self.image.grid if has_grid else None
        if self._cut_grid and getattr(source, "shape", ())[-2:] == self.grid.shape:
            like = self.grid.part(Window(0, 0, *self.grid.shape))
        raster = open_raster(name, source, angular=angular, like=like, **options)
        if has_grid:
            raster.require_overlap(self.image.grid)
        return raster

    def put_input(self, opened: RasterInput | VectorInput, source: Any, options: dict[str, Any]) -> None:
        name = opened.name
        self.inputs[name], self.given[name] = opened, Given(source, options)
        if isinstance(opened, RasterInput):
            bands = opened.bands, opened.aside, opened.series, opened.dates
            self.ruleset = self.ruleset.with_input(name, *bands, angular=options.get("angular", False))
        else:
            self.ruleset = self.ruleset.with_input(name, [name], angular=options.get("angular", False))
        if isinstance(opened, VectorInput) or opened.categories is not None:
            self.ruleset = self.ruleset.with_samples(name)

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Compute something once per scene. Build the key from the `key`s of the layers it depends on."""
        return self._memo.cached(key, compute)

    def layer(self, expression: str | Term) -> Layer:
        """The layer that a pixel expression stands for."""
        if isinstance(expression, str):
            with self.custom.one_call():
                return self.layer(bind(self.ruleset, expression, "pixel"))
        term, made = expression, self.custom.layers if expression.custom else self._layers
        self.custom.were_used |= term.custom
        self.fits.note(term.learnt_from)
        layer = self.fits.traced(made, term.key, lambda: bounded(self._make_layer(term), self.grid.mask))
        _, fitted = made[term.key]
        self.fits.use_again(fitted)
        return replace(layer, name=term.text, angular=term.angular, dates=term.dates)

    def has_made(self, term: Term) -> bool:
        """Whether a layer has been asked for already, so that asking again fits and runs nothing."""
        return term.key in (self.custom.layers if term.custom else self._layers)

    def layers(self, expression: str | None = None) -> list[Layer]:
        """The members of a stack; by default, the bands of the first input."""
        bound = bind_stack(self.ruleset, expression or self.image.name, "pixel")
        with self.custom.one_call():
            if not isinstance(bound, dict):
                return [self.layer(bound)]
            return [replace(self.layer(term), name=label) for label, term in bound.items()]

    def to_xarray(self, expression: str | None = None) -> xarray.DataArray:
        """A layer or a stack as a georeferenced DataArray; by default, the first input."""
        return data_array(expression or self.image.name, self.layers(expression), self.grid, self.workspace)

    def vouched(self, layer: Layer) -> Layer:
        """The layer, with a new key unless this scene made it, since a user's own may change at any time."""
        made = [*self._layers.values(), *self.custom.layers.values()]
        is_own = any(each.reader is layer.reader for each, _ in made)
        return layer if is_own else replace(layer, key=unique_key())

    def first_band(self) -> Layer:
        """The image's first band, whose nodata show where the image ends."""
        return self.image.layer(self.image.bands[0], self.grid, self.workspace)

    def picture_layers(self) -> list[Layer]:
        """The first input's bands that best show it as red, green and blue, or its first as grey."""
        image = self.image
        stack = bind_stack(self.ruleset, image.name, "pixel")
        if not isinstance(stack, dict):
            return self.layers()
        # Of a series, the first date is shown.
        described = reversed(list(zip(image.bands, image.headers, strict=True)))
        bands = {(header.role or band).lower(): band for band, header in described}
        choices = ("red", "green", "blue"), ("b04", "b03", "b02"), ("nir", "red", "green")
        shown = next(
            ([bands[name] for name in names] for names in choices if bands.keys() >= set(names)), None
        )
        shown = shown or list(stack)[: 3 if len(stack) >= 3 else 1]
        return [replace(self.layer(stack[band]), name=band) for band in shown]

    def whence(self, inputs: Iterable[str]) -> str:
        """Words that tell apart the bands of inputs that share band names; none for the first input's."""
        others = sorted(name for name in inputs if len(getattr(self.inputs[name], "bands", ())) > 1)
        return f" of {', '.join(others)}" if others and others != [self.image.name] else ""

    def samples(self, name: str) -> Samples:
        if name not in self._samples:
            source = self.inputs.get(name)
            if source is None:
                raise OboaError(f"unknown samples '{name}'. {suggest(name, sorted(self.ruleset.samples))}")
            if isinstance(source, VectorInput):
                self._samples[name] = vector_samples(source, self.grid, self.workspace, self.first_band)
            else:
                # Samples are meant to cover little of the scene, so a note on that would only mislead.
                with silenced():
                    classes = self.layer(name)
                self._samples[name] = samples_from_layer(name, classes, self.workspace)
        return self._samples[name]

    def add_samples(self, samples: Samples) -> None:
        """Make drawn or split samples available to later steps under their name."""
        # The memo has the last samples of this name in any copy of the scene, since copies share layers.
        earlier = self._memo.get(("samples", samples.name), self._samples.get(samples.name, samples))
        self._memo["samples", samples.name] = samples
        if earlier.key != samples.key:
            # A term knows samples only by name, so any layer may have learnt from those being replaced.
            self._layers.clear()
            self.custom.layers.clear()
            self.custom.memo.clear()
        self._samples[samples.name] = samples
        if samples.name not in self.ruleset.samples:
            self.ruleset = self.ruleset.with_samples(samples.name)

    def category_code(self, category: Category) -> float:
        categories = self.layer(category.layer).categories
        if not categories:
            raise OboaError(
                f"'{category.layer.text}' has no named categories to compare with {category.text}. "
                "Compare it with a number, or give its input a text field."
            )
        if (code := code_named(categories, category.name)) is not None:
            return float(code)
        hint = suggest(category.name, categories.values())
        raise OboaError(f"'{category.layer.text}' has no category {category.text}. {hint}")

    def argument(self, kind: Kind, value: Any) -> Any:
        """What a declared function receives for an argument that the scene supplies."""
        if kind is Kind.SAMPLES:
            return self.samples(value)
        return self.layer(value) if isinstance(value, Term) and kind is not Kind.EXPRESSION else value

    def note_custom_samples(self, declaration: Declaration, arguments: Mapping[str, Any]) -> None:
        """A custom function that is handed samples is taken to learn from them."""
        for value in () if declaration.builtin else arguments.values():
            if isinstance(value, Samples):
                self.fits.note_samples(value)

    def _make_layer(self, term: Term) -> Layer:
        if isinstance(term, Band):
            source = self.inputs[term.input]
            if isinstance(source, VectorInput):
                layer = source.layer(self.grid, self.workspace)
            else:
                layer = source.layer(term.band, self.grid, self.workspace)
            return replace(layer, key=key_of(source.key, term.band, term.angular, self.grid.key))
        if isinstance(term, Call):
            return self._call(term)
        value = self.category_code(term) if isinstance(term, Category) else getattr(term, "value", np.nan)
        return Layer(self.grid.shape, partial(_filled, value), key=key_of(value, self.grid.key))

    def _call(self, term: Call) -> Layer:
        declaration = term.declaration
        if declaration.takes_context:
            with self.fits.tracing() as fitted:
                arguments = term.resolved(self.argument)
                self.note_custom_samples(declaration, arguments)
                layer = declaration.call(self, arguments)
            self.fits.note(fitted)
            if not isinstance(layer, Layer):
                raise OboaError(
                    f"The function '{declaration.name}' takes the scene, so it must return a Layer."
                )
        else:
            layer, fitted = self._block_function(term), set()
        if not declaration.builtin:
            # Custom code can depend on anything, so only its values can say whether it has changed.
            layer = layer.stored(self.workspace, np.float64)
            return replace(layer, key=key_of(*self.workspace.map(_block_key, blocks(layer.shape), layer)))
        keys = term.resolved(lambda kind, value: getattr(self.argument(kind, value), "key", value))
        # A function that reads more than its arguments, such as the sun in a header, keys its layer by that.
        own = [] if layer.key.startswith(UNIQUE) else [layer.key]
        key = key_of(declaration.name, keys, self.grid.key, sorted(fitted), *own)
        return replace(layer, key=key, metres_per_unit=self._unit_of(term))

    def _unit_of(self, term: Call) -> float | None:
        """The metres in the unit of a result that keeps that of its operands, as `smooth(dem) - dtm` does."""
        name = term.declaration.name
        if name not in _KEEPING_UNITS:
            return None
        # The first operand of `where` is its condition.
        operands = map(self.layer, term.operands()[name == "where" :])
        units = {each.metres_per_unit for each in operands if each.metres_per_unit}
        if any(map(math.isnan, units)):
            return math.nan
        if len(units) > 1 and not math.isclose(min(units), max(units), rel_tol=1e-3):
            raise OboaError(f"{term.text} mixes heights in different units. Multiply each to get metres.")
        return max(units, default=None)

    def _block_function(self, term: Call) -> Layer:
        operands = term.operands()
        varying = [each for each in operands if not isinstance(each, Constant)] or operands
        template = term.resolved(
            lambda _, value: (
                _Slot(varying.index(value)) if value in varying else getattr(value, "value", value)
            )
        )
        compute = partial(_call_on_blocks, term.declaration, template)
        layers = [self.layer(each) for each in varying]
        require_room_for_blocks(layers, self.workspace, f"Working out {term.declaration.name}")
        return pixelwise(compute, *layers, margin=term.declaration.margin)


class _Slot(int):
    """The place of a layer's block among a function's arguments."""


def _call_on_blocks(declaration: Declaration, template: dict[str, Any], *arrays: np.ndarray) -> np.ndarray:
    # Not recursive: a closure that named itself would keep the blocks until the next garbage collection.
    def fill(value: Any) -> Any:
        if isinstance(value, _Slot):
            return arrays[value] if declaration.builtin else arrays[value].copy()
        return value

    arguments = {
        name: tuple(map(fill, value)) if isinstance(value, tuple) else fill(value)
        for name, value in template.items()
    }
    result = declaration.call(None, arguments)
    return declaration.checked(result, arrays[0].shape, "pixel of the block")


def _filled(value: float, window: Window) -> np.ndarray:
    return np.full(window.shape, value)


def _block_key(window: Window, layer: Layer) -> str:
    return key_of(layer.read(window))
