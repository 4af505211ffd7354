"""Make a step from an accuracy job, and hand it the project's levels, layers and inputs as maps."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from oboa.accuracy.jobs.arguments import Argument, arguments_of, description_of
from oboa.errors import OboaError
from oboa.expressions.terms import Term
from oboa.project.project import Project
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expression
from oboa.ruleset.options import Choice, InputFile, Integer, ListOf, Number, Option, Schema, Text, one_of
from oboa.ruleset.step import Domain, misfit, step

if TYPE_CHECKING:
    from oboa.accuracy.maps import ClassMap

ClassLayer = Annotated[
    Term | None,
    Expression("A layer of classes, in place of a level's. With a level too, only on its objects.", "pixel"),
]


def job_step(job: Callable[..., Any], **details: Any) -> Callable[[Any], Any]:
    """Register a step whose `**options` are the job's, and whose description starts with the job's."""

    def declare(function: Any) -> Any:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        shared = [
            parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[Any, _option(argument)])
            for parameter, argument in arguments_of(job)
            if argument.in_steps and parameter.name not in signature.parameters
        ]
        function.__signature__ = signature.replace(
            parameters=sorted(own + shared, key=lambda each: each.name == "to")
        )
        function.__doc__ = "\n\n".join(filter(None, [*description_of(job), inspect.getdoc(function)]))
        return step(function, **details)

    return declare


def require_map(draft: Draft, options: dict[str, Any]) -> None:
    if not options["level"] and options["layer"] is None:
        raise misfit("this step needs a map. Give a 'level' or a 'layer'.")


def map_of(
    project: Project, domain: Domain | None, layer: Term | None = None, name: str | None = None
) -> "ClassMap":
    """The classes of the layer, or else of the level, with nodata outside the domain."""
    from oboa.accuracy.maps import LayerMap, on_objects
    from oboa.accuracy.scene_maps import described, level_map

    if layer is None:
        assert domain
        return level_map(domain.objects, domain.chosen() if domain.only or domain.where else None, name)
    scene, classes = project.scene, project.scene.layer(layer)
    classes = on_objects(classes, domain.objects, domain.chosen()) if domain else classes
    opened = LayerMap(name or classes.name, classes, scene.grid, project.workspace)
    opened.is_partial = bool(domain and (domain.only or domain.where))
    return described(opened, scene, project.network.classes, project.trained_on(layer))


def source_named(project: Project, name: str | None) -> Any:
    from oboa.accuracy.scene_maps import scene_source

    return scene_source(project.scene, name) if name else None


@dataclass(frozen=True)
class InputOption(Option):
    def parse(self, value: Any, draft: Draft) -> str:
        return one_of(value, [*draft.scene.inputs, *draft.ruleset.unread], "input")


@dataclass(frozen=True)
class _NewNames(Option):
    """Entries of the form `old: new`, where an empty `new` ignores the class; or a CSV file of such pairs."""

    def parse(self, value: Any, draft: Draft) -> Mapping[Any, Any] | Path:
        if not isinstance(value, Mapping):
            return InputFile("").parse(value, draft)
        for old, new in value.items():
            if isinstance(new, list | tuple | Mapping):
                raise OboaError(
                    f"'{old}' is given several names. Write one 'old: new' entry for each old name."
                )
        return value

    def schema(self) -> Schema:
        return {"type": ["object", "string"]}


def _option(argument: Argument) -> Option:
    """The kind of step option that reads a job's argument from a ruleset."""
    option: Option
    if isinstance(argument.kind, tuple):
        option = Choice(argument.doc, argument.kind)
    elif argument.kind in (int, float):
        number = Integer if argument.kind is int else Number
        option = number(argument.doc, least=argument.least, most=argument.most, above=argument.above)
    else:
        option = _NewNames(argument.doc) if argument.kind is dict else Text(argument.doc)
    return ListOf(argument.doc, option) if argument.many else option
