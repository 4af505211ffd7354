"""The step that learns a model from samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from oboa.classification.by_scores import with_label_classes
from oboa.classification.learned.learners import LEARNERS
from oboa.classification.learned.recipe import CONTEXT, GROUPS, NEIGHBOUR_SHARE, Recipe
from oboa.classification.learned.scores import train_model
from oboa.classification.learned.training_report import TrainingReport
from oboa.inputs.rasters import RasterInput
from oboa.inputs.vectors import VectorInput
from oboa.project.project import Project
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expression, expression_text
from oboa.ruleset.options import (
    Choice,
    Integer,
    ListOf,
    MappingOf,
    Number,
    Option,
    Reports,
    SamplesOption,
    Schema,
    Text,
    expected,
)
from oboa.ruleset.step import Domain, misfit, step
from oboa.samples.samples import encode_labels
from oboa.scene.scene import Scene

MOST_ROUNDS = 200
MOST_IN_GROUP = 4096
_DEM_NAMES = ("elevation", "dem")


@dataclass(frozen=True)
class _Written(Expression):
    """An expression or a stack. The step gets its text, which a model can keep."""

    def parse(self, value: Any, draft: Draft) -> str:
        draft.bind_stack(expression_text(value), self.scope)
        return expression_text(value)


@dataclass(frozen=True)
class _Elevation(Expression):
    def parse(self, value: Any, draft: Draft) -> str:
        return (
            ""
            if str(value).lower() in ("none", "false")
            else draft.bind(expression_text(value), "pixel").text
        )


@dataclass(frozen=True)
class _Sizes(ListOf):
    """Whole numbers, or `none`. The step gets them in rising order."""

    def parse(self, value: Any, draft: Draft) -> tuple[int, ...]:
        is_none = str(value).lower() in ("none", "false", "[]", "()")
        return () if is_none else tuple(sorted(set(super().parse(value, draft))))


@dataclass(frozen=True)
class _Learners(Option):
    """Names, or names with weights. The step gets each one's weight, or None where it is to be found."""

    _names = ListOf("", Choice("", tuple(LEARNERS)))
    _weights = MappingOf("", Number("", above=0), Choice("", tuple(LEARNERS)))

    def parse(self, value: Any, draft: Draft) -> dict[str, float | None]:
        if isinstance(value, Mapping):
            return self._weights.parse(value, draft)
        return dict.fromkeys(self._names.parse(value, draft))

    def schema(self) -> Schema:
        return {"anyOf": [self._names.schema(), self._weights.schema()]}


@dataclass(frozen=True)
class _PriorsOption(Option):
    _words = Choice("", ("map", "samples", "equal"))
    _shares = MappingOf("", Number("", above=0))

    def parse(self, value: Any, draft: Draft) -> str | dict[str, float]:
        return (self._shares if isinstance(value, Mapping) else self._words).parse(value, draft)

    def schema(self) -> Schema:
        return {"anyOf": [self._words.schema(), self._shares.schema()]}


@dataclass(frozen=True)
class _NewModel(Text):
    def parse(self, value: Any, draft: Draft) -> str:
        if not super().parse(value, draft).isidentifier():
            raise expected("a name of letters, digits and _", value)
        return super().parse(value, draft)

    def declare(self, value: str, draft: Draft) -> None:
        draft.ruleset = draft.ruleset.with_model(value, ())


def _check(draft: Draft, options: dict[str, Any]) -> None:
    if options["features"] and not options["layers"] and not options["elevation"]:
        for option in ("context", "groups"):
            if options[option] not in ((), CONTEXT, GROUPS):
                raise misfit(f"'{option}' applies to `layers`, so name those beside `features`.", option)


def _declare(draft: Draft, options: dict[str, Any]) -> None:
    """Later steps may name the labels as classes, as far as the header of the samples gives them."""
    source = draft.scene.inputs.get(draft.ruleset.splits.get(options["samples"], options["samples"]))
    labels: tuple[str, ...] = ()
    if isinstance(source, VectorInput):
        labels = encode_labels([*source.labels, source.background])[0]
    elif isinstance(source, RasterInput) and source.categories:
        labels = encode_labels(source.categories.values())[0]
    draft.ruleset = with_label_classes(draft.ruleset.with_model(options["model"], labels), labels)


@step(check=_check, declare=_declare, learns=True)
def train(
    project: Project,
    domain: Domain,
    *,
    model: Annotated[str, _NewModel("The model's name, for `classify: {by: ...}` and `score`.")],
    samples: Annotated[str, SamplesOption("The samples to learn from.")],
    layers: Annotated[
        tuple[str, ...],
        ListOf(
            "The layers that describe objects and their context. By default the first input's bands, unless "
            "`features` is given.",
            _Written("", "pixel"),
        ),
    ] = (),
    elevation: Annotated[
        str | None,
        _Elevation(
            "An elevation layer, for height, slope and aspect, or `none`. By default an input called "
            "`elevation` or `dem`, unless only `features` is given."
        ),
    ] = None,
    features: Annotated[tuple[str, ...], ListOf("Features to learn from as they are.", _Written(""))] = (),
    context: Annotated[
        tuple[int, ...],
        _Sizes(
            "After how many rounds of mixing with like neighbours the layers are taken, or `none`.",
            Integer("", least=1, most=MOST_ROUNDS),
        ),
    ] = CONTEXT,
    groups: Annotated[
        tuple[int, ...],
        _Sizes(
            "About how many objects make up each of the nested groups above an object, or `none`.",
            Integer("", least=2, most=MOST_IN_GROUP),
        ),
    ] = GROUPS,
    learners: Annotated[
        dict[str, float | None] | None,
        _Learners(
            "Any of `extra_trees`, `kernel`, `local`, `linear`, `random_forest` and `network`: a list to be "
            "weighed by cross-validation, or each with its weight."
        ),
    ] = None,
    priors: Annotated[
        str | dict[str, float],
        _PriorsOption(
            "How common the classes are: as on the `map`, as in the `samples`, `equal`, or a share each."
        ),
    ] = "map",
    neighbour_share: Annotated[
        float,
        Number("The share of its scores that an object takes from like neighbours.", least=0, most=0.95),
    ] = NEIGHBOUR_SHARE,
    to: Reports = (),
) -> TrainingReport:
    """Learn to tell the samples' classes apart, and report how well that works on held-out samples.

    The samples' labels become classes. `only` and `where` pick the objects whose samples count, and all
    objects of the level get scores.
    """
    scene, objects = project.scene, domain.objects
    layers = layers or (() if features else (scene.image.name,))
    if elevation is None:
        elevation = _dem_of(scene) if layers else ""
    recipe = Recipe(layers, elevation, features, context, groups, learners or {}, priors, neighbour_share)
    fitted = train_model(model, recipe, objects, scene.samples(samples), domain.chosen())
    project.ruleset = with_label_classes(project.ruleset, fitted.labels)
    report = TrainingReport(model, fitted)
    # Under `oboa.apply` these figures are another scene's, and would pass for the accuracy of this map.
    if not (project.fits.kept and project.fits.kept.steps):
        project.keep(f"model {model}", report, to)
    return report


def _dem_of(scene: Scene) -> str:
    for name, source in scene.inputs.items():
        is_heights = isinstance(source, RasterInput) and len(source.bands) == 1 and source.categories is None
        if is_heights and name.lower() in _DEM_NAMES:
            return name
    return ""
