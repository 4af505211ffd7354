"""Steps that score classes and segments against a reference, or compare two dates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from oboa.accuracy.jobs import scoring
from oboa.errors import OboaError
from oboa.export.formats import SAMPLE_SUFFIXES
from oboa.expressions.binding import bind
from oboa.expressions.terms import Term
from oboa.inputs.extents import bounds_polygon, extent_entry
from oboa.project.project import Project
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expressions
from oboa.ruleset.options import (
    LevelOption,
    ListOf,
    Option,
    OutputFile,
    Reports,
    SamplesOption,
    Schema,
    Text,
    one_of,
)
from oboa.ruleset.step import Domain, misfit
from oboa.scene.grid import parse_crs
from oboa.steps.job_steps import ClassLayer, InputOption, job_step, map_of, require_map, source_named

if TYPE_CHECKING:
    from oboa.export.result import Result

Reference = Annotated[
    str, SamplesOption("An input of points, polygons or classes, or samples that a step made.")
]
_CHANGE_FILE = OutputFile("", SAMPLE_SUFFIXES)


@dataclass(frozen=True)
class _ExtentOption(InputOption):
    """The name of an input, or bounds."""

    def parse(self, value: Any, draft: Draft) -> Any:
        if not isinstance(value, list | tuple | Mapping):
            return super().parse(value, draft)
        entry = extent_entry(value, {})
        if "path" in entry:
            raise OboaError(
                "A step's extent is bounds or the name of an input. List the file under `inputs`."
            )
        bounds_polygon(entry, entry.get("crs") and parse_crs("extent", entry["crs"]))
        return dict(entry)

    def schema(self) -> Schema:
        return {"type": ["string", "array", "object"]}


Extent = Annotated[
    Any, _ExtentOption("Look only inside an input's polygons, such as test squares, or inside bounds.")
]


def _ground(project: Project, extent: Any) -> Any:
    return source_named(project, extent) if isinstance(extent, str) else extent


@job_step(scoring.assess, check=require_map, describes=True)
def assess(
    project: Project,
    domain: Domain | None = None,
    *,
    reference: Reference,
    layer: ClassLayer = None,
    extent: Extent = None,
    name: Annotated[str | None, Text("What to call the map, and its entry in the results.")] = None,
    to: Reports = (),
    **options: Any,
) -> "Result":
    """Whatever trained the map is left out, and counted. An object whose class the reference does not
    name counts as the narrowest class that includes it and that the reference does name.
    """
    classes = map_of(project, domain, layer, name)
    result = scoring.assess(
        classes, source_named(project, reference), extent=_ground(project, extent), **options
    )
    project.keep(name or project.fresh_title(f"accuracy of {classes.name}"), result, to)
    return result


def _check_compare(draft: Draft, options: dict[str, Any]) -> None:
    names = [*options["levels"], *(options["layers"] or ())]
    if len(set(names)) < max(2, len(names)):
        raise misfit("compare needs two or more maps with different names, among 'levels' and 'layers'.")


@job_step(scoring.compare_maps, check=_check_compare, shorthand="levels", describes=True)
def compare(
    project: Project,
    *,
    reference: Reference,
    levels: Annotated[tuple[str, ...], ListOf("Levels whose classes are compared.", LevelOption(""))] = (),
    layers: Annotated[dict[str, Term] | None, Expressions("Layers of classes to compare.", "pixel")] = None,
    extent: Extent = None,
    to: Reports = (),
    **options: Any,
) -> "Result":
    maps = [map_of(project, Domain(project.objects(level))) for level in levels]
    maps += [map_of(project, None, term, name) for name, term in (layers or {}).items()]
    result = scoring.compare_maps(
        maps, source_named(project, reference), extent=_ground(project, extent), **options
    )
    project.keep(project.fresh_title(f"comparison on {reference}"), result, to)
    return result


@job_step(scoring.design_study, check=require_map, describes=True)
def design_study(
    project: Project,
    domain: Domain | None = None,
    *,
    reference: Annotated[str, SamplesOption("An input that gives the true class everywhere.")],
    layer: ClassLayer = None,
    to: Reports = (),
    **options: Any,
) -> "Result":
    classes = map_of(project, domain, layer)
    result = scoring.design_study(classes, source_named(project, reference), **options)
    project.keep(project.fresh_title(f"design study of {classes.name}"), result, to)
    return result


@job_step(scoring.segmentation_quality, describes=True)
def segmentation_quality(
    project: Project,
    domain: Domain,
    *,
    reference: Annotated[str, InputOption("The input that holds the true outlines.")],
    extent: Extent = None,
    to: Reports = (),
) -> "Result":
    segments = map_of(project, domain)
    result = scoring.segmentation_quality(
        segments, project.scene.inputs[reference], extent=_ground(project, extent)
    )
    project.keep(project.fresh_title(f"segmentation quality of {segments.name}"), result, to)
    return result


@dataclass(frozen=True)
class _MapOption(Option):
    """The name of a level, an input or a layer."""

    def parse(self, value: Any, draft: Draft) -> str:
        ruleset = draft.ruleset
        return one_of(value, [*ruleset.levels, *ruleset.samples, *ruleset.layers, *ruleset.unread], "map")


@job_step(scoring.change, describes=True)
def change(
    project: Project,
    *,
    before: Annotated[str, _MapOption("The earlier map: a level, or an input or a layer of classes.")],
    after: Annotated[str, _MapOption("The later map.")],
    extent: Extent = None,
    fates: Annotated[
        tuple[str, ...], ListOf("Vector or CSV files for each object's fate.", _CHANGE_FILE)
    ] = (),
    to: Annotated[
        tuple[str, ...],
        ListOf("Files: vectors for the change polygons, CSV for the from-to table.", _CHANGE_FILE),
    ] = (),
    **options: Any,
) -> "Result":
    maps = [_map_named(project, name) for name in (before, after)]
    result = scoring.change(*maps, extent=_ground(project, extent), **options)
    project.keep(project.fresh_title(f"change from {before} to {after}"), result, to)
    for name in fates:
        with project.outputs.writing(name) as path:
            result.fates.write(path)
    return result


def _map_named(project: Project, name: str) -> Any:
    if name in project.levels:
        return project.levels[name]
    if name in project.ruleset.layers:
        return map_of(project, None, bind(project.ruleset, name, "pixel"), name)
    return source_named(project, name)
