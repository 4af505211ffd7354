"""`Ruleset`: what each name in the rules means."""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from oboa.errors import OboaError, suggest
from oboa.expressions.classes import OTHERWISE, ClassTree, ObjectClass
from oboa.expressions.functions import Declaration, Scope, declarations
from oboa.expressions.terms import Band, Stack, Term
from oboa.runtime.keys import key_of

CONSTANTS = {"true": 1.0, "false": 0.0, "undefined": math.nan, "pi": math.pi}


class RulesetFile(NamedTuple):
    """A file that a ruleset was read from, with the steps that it lists."""

    path: Path
    text: str
    process: Sequence[Any]


class InputEntry(NamedTuple):
    """An input or the extent as it was written, and the folder that its paths count from."""

    written: Any
    folder: Path


class ParamRange(NamedTuple):
    """The values that `oboa tune` may give a param, and the file that defines it."""

    low: float
    high: float
    whole: bool
    file: Path | None


@dataclass(frozen=True, eq=False, repr=False)
class Ruleset:
    """Definitions, classes, params and functions. It never changes: each `with_` method makes another.

    `oboa.check` returns one, `oboa.run` takes one, and `project.ruleset` is the one that a project follows.

    Attributes
    ----------
    params : each param's value. It is NaN while it waits for a value that a step computes.
    layers, features : the text of each definition.
    classes : the class tree.
    files : the files that it was read from, by their full paths, with the main one first.
    plugins : the custom functions that belong to this ruleset alone.
    """

    params: Mapping[str, float] = field(default_factory=dict)
    layers: Mapping[str, str] = field(default_factory=dict)
    features: Mapping[str, str] = field(default_factory=dict)
    classes: ClassTree = field(default_factory=ClassTree)
    files: Mapping[Path, RulesetFile] = field(default_factory=dict)
    plugins: tuple[Declaration, ...] = ()
    # How to work out each param that was written as an expression of others.
    formulas: Mapping[str, Callable[[Ruleset], float]] = field(default_factory=dict)
    ranges: Mapping[str, ParamRange] = field(default_factory=dict)
    input_entries: Mapping[str, InputEntry] = field(default_factory=dict)
    extent: InputEntry | None = None
    # The samples that it learns from, if the caller has replaced its image and not them.
    refitted: tuple[str, ...] = ()
    # Each input and band, as a layer or a stack of layers.
    inputs: Mapping[str, Term | Stack] = field(default_factory=dict)
    # Inputs that could not be opened. Their bands are unknown, so no layer name can be called wrong.
    unread: frozenset[str] = frozenset()

    # Steps add to the names below. While a process is checked ahead of its run, computed values are NaN.
    computed: Mapping[str, float] = field(default_factory=dict)
    # The keys of the samples behind each computed value, and behind the params that follow from those.
    learnt_from: Mapping[str, frozenset[str]] = field(default_factory=dict)
    levels: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()
    samples: frozenset[str] = frozenset()
    # The samples that each training or test set is split from.
    splits: Mapping[str, str] = field(default_factory=dict)
    # While a process is checked, the labels of each model that it will train, as far as they are known.
    models: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, dict):
                object.__setattr__(self, name, MappingProxyType(value))

    def __repr__(self) -> str:
        origin = f" {next(iter(self.files.values())).path}" if self.files else ""
        counts = f"{len(self.layers)} layers, {len(self.features)} features, {len(self.classes) - 1} classes"
        return f"<Ruleset{origin} with {counts}>"

    @property
    def numbers(self) -> Mapping[str, float]:
        """The params, and the values that steps have computed."""
        return ChainMap(self.computed, self.params)  # type: ignore[arg-type]

    @property
    def process(self) -> Sequence[Any]:
        """The steps of the main file."""
        return next((file.process for file in self.files.values()), ())

    def functions(self, scope: Scope | None) -> dict[str, Declaration]:
        """What its rules can call in a scope: the registered functions, and those of its own plugins."""
        return declarations(scope) | {each.name: each for each in self.plugins if each.scope in (scope, None)}

    def with_params(self, values: Mapping[str, float] | None = None, /, **named: float) -> Ruleset:
        """The same rules with other values for some params. Params that are defined by those follow."""
        given = {**(values or {}), **named}
        for name, value in given.items():
            if name not in self.params:
                raise OboaError(f"the ruleset has no '{name}' under 'params'. {suggest(name, self.params)}")
            if not isinstance(value, Real) or not math.isfinite(value):
                raise OboaError(f"the param '{name}' takes a number, but is given {value!r:.40}.")
        params = {**self.params, **{name: float(value) for name, value in given.items()}}
        formulas = {name: formula for name, formula in self.formulas.items() if name not in given}
        return replace(self, params=params, formulas=formulas)._worked_out(formulas)

    def with_computed(self, values: Mapping[str, float], samples: Iterable[str] = ()) -> Ruleset:
        """With numbers that a step has worked out from these samples, and the params that waited for them."""
        waiting = [name for name in self.formulas if math.isnan(self.params[name])]
        learnt_from = {**self.learnt_from, **dict.fromkeys(values, frozenset(samples))}
        # A formula may combine the numbers of several steps.
        learnt_from |= dict.fromkeys(waiting, frozenset().union(*learnt_from.values()))
        computed = {**self.computed, **values}
        return replace(self, computed=computed, learnt_from=learnt_from)._worked_out(waiting)

    def with_extent(self, extent: Any) -> Ruleset:
        """The same rules within another extent, whose path counts from the working folder. None keeps it."""
        return self if extent is None else replace(self, extent=InputEntry(extent, Path.cwd()))

    def with_classes(self, *classes: ObjectClass) -> Ruleset:
        """With further classes, or with existing ones described anew."""
        return replace(self, classes=self.classes.with_classes(classes))

    def with_input(
        self,
        name: str,
        bands: Sequence[str],
        aside: Sequence[str] = (),
        series: Mapping[str, Mapping[str, str]] | None = None,
        dates: Mapping[str, date] | None = None,
        *,
        angular: bool = False,
    ) -> Ruleset:
        """With an input's bands. Each goes by `input_band`, and by plain `band` unless that is taken.

        The input's own name stands for `bands`, without those `aside`. `series` names further stacks of its
        bands, such as the red band of every date.
        """
        terms: Stack = {
            band: Band(text=band, key=key_of(name, band), angular=angular, input=name, band=band)
            for band in (*bands, *aside)
        }
        terms |= {band: replace(terms[band], dates=frozenset([day])) for band, day in (dates or {}).items()}
        whole = terms[bands[0]] if len(bands) == 1 else {band: terms[band] for band in bands}
        stacks = {
            role: {day: terms[band] for day, band in days.items()} for role, days in (series or {}).items()
        }
        # A member of the input's stack is found through the stack, so only the others need their long names.
        others: dict[str, Term | Stack] = {**{band: terms[band] for band in aside}, **stacks}
        others |= terms if len(bands) == 1 and bands[0] != name else {}
        long_names = {f"{name}_{short}": bound for short, bound in others.items()}
        inputs = {**self.inputs, name: whole}
        free = {
            short: bound for short, bound in {**terms, **stacks, **long_names}.items() if short not in inputs
        }
        return replace(self, inputs=inputs | free)

    def with_levels(self, names: Iterable[str], columns: Iterable[str] = ()) -> Ruleset:
        """With the names of levels, and of the columns that Python has set on them."""
        return replace(self, levels=self.levels.union(names), columns=self.columns.union(columns))

    def require_categories(self, name: str) -> None:
        """Refuse as samples a raster that is not known to hold classes."""
        if name in self.inputs and name not in self.samples | self.unread:
            raise OboaError(
                f"the raster '{name}' is taken to hold measurements, so it cannot serve as samples. If its "
                "values are class codes, give that input `categorical: true` or a `legend`."
            )

    def with_samples(self, name: str, *, split_from: str | None = None) -> Ruleset:
        """With a name for samples, which may be a part of other samples."""
        splits = {part: whole for part, whole in self.splits.items() if part != name}
        if split_from:
            splits[name] = self.splits.get(split_from, split_from)
        return replace(self, samples=self.samples | {name}, splits=splits)

    def with_model(self, name: str, labels: Iterable[str]) -> Ruleset:
        return replace(self, models={**self.models, name: tuple(labels)})

    @property
    def lacks_labels(self) -> bool:
        """Whether a model's labels are unknown for want of an input, so that no class can be called wrong."""
        return bool(self.unread) and not all(self.models.values())

    def rewound(self, earlier: Ruleset) -> Ruleset:
        """The same definitions, without the levels, samples and values that steps added since `earlier`."""
        return replace(
            self,
            computed=earlier.computed,
            learnt_from=earlier.learnt_from,
            levels=earlier.levels,
            samples=earlier.samples | self.samples.intersection(self.input_entries),
            splits=earlier.splits,
            models=earlier.models,
        )

    def require_free(self, name: object, section: str) -> None:
        """Refuse a name that an expression could not spell, or that would then mean two things."""
        spellable = isinstance(name, str) and name.isidentifier() and unicodedata.is_normalized("NFKC", name)
        if not spellable or keyword.iskeyword(str(name)) or name in (*CONSTANTS, OTHERWISE):
            raise OboaError(
                f"'{name}' cannot be used as a name. Use letters, digits and _, start with a letter, and "
                "avoid words of the language such as 'and' or 'true'."
            )
        # A feature may share a layer's name: one is only seen by objects, the other only by pixels.
        rivals: dict[str, dict[str, Container[str]]] = {
            "params": {
                "an input or band": self.inputs,
                "a layer": self.layers,
                "a feature": self.features,
                "a column": self.columns,
            },
            "inputs": {"an input or band": self.inputs, "a layer": self.layers, "a parameter": self.numbers},
            "layers": {"an input or band": self.inputs, "a parameter": self.numbers},
            "features": {"a parameter": self.numbers, "a column": self.columns},
            "columns": {"a parameter": self.numbers, "a feature": self.features},
        }
        for what, taken in rivals[section].items():
            if name in taken:
                raise OboaError(f"'{name}' is already the name of {what}. Choose another.")

    def _worked_out(self, names: Iterable[str]) -> Ruleset:
        ruleset = self
        for name in names:
            ruleset = replace(ruleset, params={**ruleset.params, name: self.formulas[name](ruleset)})
        return ruleset
