"""Steps that join or correct objects. None joins across a parent's border or a thematic one."""

from typing import Annotated, Any

import numpy as np

from oboa.expressions.terms import Term
from oboa.inputs.vectors import VectorInput
from oboa.objects.network import Decision
from oboa.objects.reshape.absorbing import Minimum, absorbed, class_givers, patch_sizes
from oboa.objects.reshape.joining import joined_level, may_join, same_class_groups
from oboa.project.project import Project
from oboa.report.correction_table import CorrectionTable
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import WeightedLayers
from oboa.ruleset.options import Choice, LevelOption, ListOf, Number, OutputFile, VectorOption
from oboa.ruleset.step import Domain, misfit, step
from oboa.runtime.progress import log
from oboa.segmentation.channels import weighted_layers

MinArea = Annotated[float | None, Number("The smallest object to keep, in square metres.", above=0)]
MinPixels = Annotated[float | None, Number("The smallest object to keep, in pixels.", above=0)]
Layers = Annotated[
    dict[Term, float] | None,
    WeightedLayers("The layers to go by, as a list or with weights. By default, the first input's bands."),
]


@step
def merge(project: Project, domain: Domain) -> None:
    """Join touching objects of one class inside one parent.

    Objects in different children of a class stay apart: to join them, `assign` them to that class first.
    Unclassified objects are joined only if `only` or `where` picks them.
    """
    network, level = project.network, domain.objects.level
    chosen = domain.chosen() if domain.only or domain.where else domain.objects.class_codes > 0
    project.fits.note(network.trained_on(level.name))
    permitted = may_join(level, network.parent(level.name), *level.partition.edges[:2])
    network.replace(joined_level(level, same_class_groups(level, chosen, permitted)))


def check_one_minimum(draft: Draft, options: dict[str, Any]) -> None:
    if options["min_area"] and options["min_pixels"]:
        raise misfit("give 'min_area' or 'min_pixels', not both.", "min_pixels")


def _check_absorb(draft: Draft, options: dict[str, Any]) -> None:
    check_one_minimum(draft, options)
    if not any(options[name] for name in ("min_area", "min_pixels", "only", "where")):
        raise misfit("say which objects to absorb, with 'min_area', 'min_pixels', 'only' or 'where'.")
    if options["layers"] and options["by"] == "border":
        raise misfit("'layers' has no effect on absorbing by border. Remove one of the two.", "layers")


@step(check=_check_absorb)
def absorb(
    project: Project,
    domain: Domain,
    *,
    min_area: MinArea = None,
    min_pixels: MinPixels = None,
    by: Annotated[
        str | None,
        Choice(
            "The neighbour with the longest border, or the nearest colour. Colour if `layers` are given.",
            ("border", "colour", "color"),
        ),
    ] = None,
    layers: Layers = None,
) -> None:
    """Remove whatever is under a minimum size, or else all objects of the domain.

    Touching objects of one class are judged together, across parents. If they are too small, they take
    the class of a neighbour. Then each small object joins a neighbour of its class in its own parent.
    Without a minimum, every object of the domain joins a neighbour outside it.
    """
    network, grid, level = project.network, project.scene.grid, domain.objects.level
    colours = weighted_layers(project.scene, layers) if layers or by in ("colour", "color") else []
    minimum, chosen = Minimum(min_area, min_pixels), domain.chosen() & ~level.state["edited"]
    if minimum.limit:
        givers = class_givers(level, grid, chosen, minimum, colours)
        rows = np.flatnonzero(givers != np.arange(len(givers)))
        given = level.state[givers[rows]]
        decision = Decision(project.step_label)
        network.set_classes(level.name, rows, given["class"], decision, membership=given["membership"])
        patches, sizes = patch_sizes(level, grid, minimum)
        if left := np.count_nonzero(sizes[np.unique(patches[chosen])] < minimum.limit):
            log.info(f"absorb: {left:,} small patches of '{level.name}' have no neighbour to join, and stay.")
    parent = network.parent(level.name)
    network.replace(absorbed(level, parent, grid, chosen, minimum, colours, within_class=bool(minimum.limit)))


@step
def edit(
    project: Project,
    *,
    level: Annotated[str, LevelOption("The level to correct.")],
    source: Annotated[str, VectorOption("An input of points and polygons, each with the right class.")],
    to: Annotated[
        tuple[str, ...], ListOf("Files for the report.", OutputFile("", CorrectionTable.formats))
    ] = (),
) -> None:
    """Apply corrections by their position, so that they hold after any rerun and at any scale.

    A polygon cuts the objects that it crosses and makes one object, of its class, of all inside it. A point
    gives its class to the object under it. Later steps leave those objects alone.
    """
    from oboa.segmentation.corrections import correct

    vector = project.scene.inputs[source]
    assert isinstance(vector, VectorInput)
    done = correct(project.objects(level), vector, project.step_label)
    table = CorrectionTable(level, vector.fids.astype(np.int64), *done)
    project.keep(project.fresh_title(f"corrections of {level}"), table, to)
