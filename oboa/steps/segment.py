"""The `segment` step."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Annotated, Any

import numpy as np

from oboa.errors import listing
from oboa.expressions.terms import Term
from oboa.inputs.vectors import VectorInput
from oboa.objects.network import Decision
from oboa.objects.parcels import attach_fields
from oboa.objects.reshape.absorbing import Minimum
from oboa.objects.reshape.dividing import divide_finer_levels
from oboa.project.project import Project
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expressions
from oboa.ruleset.options import Choice, LevelOption, NewLevel
from oboa.ruleset.step import Domain, Only, Where, misfit, step
from oboa.segmentation.channels import weighted_layers
from oboa.segmentation.method_run import MethodRun
from oboa.segmentation.multiresolution import load_kernels
from oboa.segmentation.new_level import Segmentation, new_level, require_room
from oboa.segmentation.placement import place_level
from oboa.segmentation.thematic import area_codes, thematic_areas
from oboa.steps.reshaping import Layers, MinArea, MinPixels, check_one_minimum
from oboa.steps.segment_methods import METHODS, Coded, Painted


def _check(draft: Draft, options: dict[str, Any]) -> None:
    check_one_minimum(draft, options)
    method = METHODS[options["method"]]
    if method.check:
        method.check(options)
    level, beside = options["level"], options["above"] or options["below"]
    remade = level in draft.ruleset.levels
    if options["above"] and options["below"]:
        raise misfit("give 'above' or 'below', not both. A level goes between two by either.", "below")
    if beside == level:
        raise misfit("a level cannot lie above or below itself. Give the new level its own name.", "level")
    cuts = f"{options['method']} cuts pixels"
    if options["above"] and "objects" not in method.starts:
        raise misfit(
            f"{cuts}, so it cannot go 'above' a level. Make this one first, and that 'below' it.", "above"
        )
    if beside or remade:
        return
    if method.splits:
        raise misfit(
            f"{options['method']} splits objects. Use it on an existing level, or 'below' one.", "method"
        )
    if "pixels" not in method.starts:
        raise misfit(
            f"{options['method']} joins objects. Use it on an existing level, or 'above' one.", "method"
        )
    if others := sorted(draft.ruleset.levels - {level}):
        raise misfit(f"say where '{level}' goes: 'above' or 'below' one of {listing(others)}.", "level")
    for option in ("only", "where"):
        if options[option]:
            raise misfit(
                "the first level has no objects to choose from. Segment, classify, then cut.", option
            )


@step(check=_check, methods={name: method.function for name, method in METHODS.items()})
def segment(
    project: Project,
    *,
    level: Annotated[str, NewLevel("The level to make. An existing one is made anew, or its domain is.")],
    above: Annotated[str | None, LevelOption("Make the level by joining the objects of this one.")] = None,
    below: Annotated[str | None, LevelOption("Make the level by cutting the objects of this one.")] = None,
    only: Only = (),
    where: Where = None,
    method: Annotated[str, Choice("How to make the objects.", METHODS)] = "multiresolution",
    layers: Layers = None,
    borders: Annotated[
        dict[str, Term] | None,
        Expressions("Vectors or categorical layers whose borders no object crosses.", "pixel"),
    ] = None,
    min_area: MinArea = None,
    min_pixels: MinPixels = None,
    **options: Any,
) -> None:
    """Make a level of objects that nests with the levels above and below it.

    `only` and `where` pick objects of the level named by `above` or `below`, or else of the level itself.
    The others are carried over whole, with their classes. Objects under a minimum size join the
    neighbour nearest in colour.
    """
    scene, network = project.scene, project.network
    require_room(scene)
    declared, partial = METHODS[method], bool(only or where)
    place = place_level(
        network, level, above=above, below=below, method=method, how=declared, partial=partial
    )
    if place.source and where:
        project.note_domain(Domain(project.objects(place.source.name), only, where))
    chosen = project.objects(place.source.name).selection(only, where) if place.source else np.ones(1, bool)
    if place.source and place.source.name == level:
        chosen &= ~place.source.state["edited"]
    thematic = thematic_areas(scene, borders.values()) if borders else None
    # Compiling and reading both change the warning filters, and each may put back the other's change.
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as beside:
        if method == "multiresolution" and scene.workspace.cache.is_rerun:
            # The objects are probably in the cache, and then only later steps need compiled code.
            beside.submit(import_module, "oboa.runtime.kernels")
        elif method == "multiresolution":
            beside.submit(load_kernels)
        weighted = weighted_layers(scene, layers)
    options = {option: _resolved(project, value) for option, value in options.items()}
    how = Segmentation(MethodRun(level, declared, options, weighted), thematic, Minimum(min_area, min_pixels))
    made, count, choices = new_level(scene, place, chosen, how)
    network.put(made, under=place.parent)
    if declared.splits:
        divide_finer_levels(network, made)
    if isinstance(options.get("source"), VectorInput):
        attach_fields(network, network[level], count, options["source"], project.ruleset)
    if choices is not None:
        rows = np.flatnonzero(choices >= 0)
        codes = np.array([network.classes[name].code for name in options["classes"]])
        network.set_classes(level, rows, codes[choices[rows]], Decision(project.step_label))


def _resolved(project: Project, value: Any) -> Any:
    scene = project.scene
    if isinstance(value, Painted):
        finest = project.objects(project.network.names[-1])
        return finest.partition.as_layer(finest[value.term].astype(np.float32))
    if isinstance(value, Coded):
        return value.vector(scene) or area_codes(scene, value.term)
    return scene.layer(value) if isinstance(value, Term) else value
