"""The `export` step."""

from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, cast

from oboa.errors import OboaError, suggest
from oboa.export.formats import RASTER_SUFFIXES, VECTOR_FORMATS, VECTOR_SUFFIXES
from oboa.export.level_export import write_level
from oboa.export.selection import Finish, Selection
from oboa.expressions.terms import Term
from oboa.inputs.vectors import VectorInput
from oboa.project.project import Project
from oboa.project.reporting import draw_level
from oboa.report.printing.paper import MOST_NOTE_CHARACTERS, MOST_TITLE_CHARACTERS, Paper
from oboa.ruleset.draft import Draft
from oboa.ruleset.expression_options import Expression, Expressions
from oboa.ruleset.options import (
    Flag,
    MappingOf,
    Number,
    Option,
    OutputFile,
    Text,
    VectorOption,
    crs_text,
    text_of,
)
from oboa.ruleset.step import Domain, misfit, step

SUFFIXES = (*VECTOR_SUFFIXES, *RASTER_SUFFIXES, ".csv", ".png", ".pdf")
_OWN_COLUMNS = ("id", "class", "membership", "parent")
_FINISH_OPTIONS = tuple(field.name for field in fields(Finish))
_PAGE_OPTIONS = ("page", "title", "note", "captions", "hillshade", "boundary")
# The options that mean something to each kind of file; vectors take all but those of a page.
_APPLIES = {
    ".tif": ("features",),
    ".tiff": ("features",),
    ".csv": ("features", "dissolve", "onto"),
    ".png": ("onto", *_FINISH_OPTIONS, *_PAGE_OPTIONS),
    ".pdf": ("onto", *_FINISH_OPTIONS, *_PAGE_OPTIONS),
}


class _Page(Option):
    def parse(self, value: Any, draft: Draft) -> Paper:
        return Paper.named(text_of(value))


@dataclass(frozen=True)
class _Words(Text):
    most: int = 0

    def parse(self, value: Any, draft: Draft) -> str:
        # YAML reads a title such as 2024-06-02 or 1.5 as a date or a number.
        text = str(value) if isinstance(value, date | float) else super().parse(value, draft)
        if len(text) > self.most:
            raise OboaError(f"this has {len(text):,} characters, but a page has room for {self.most}.")
        return text


class _Crs(Option):
    def parse(self, value: Any, draft: Draft) -> Any:
        from oboa.scene.grid import parse_crs

        return parse_crs("export", crs_text(value))


def _check(draft: Draft, options: dict[str, Any]) -> None:
    suffix = Path(options["to"]).suffix.lower()
    if bool(options["level"]) == bool(options["layer"]):
        raise misfit("export takes either a 'level' or a 'layer'. Give one of them.")
    if options["layer"] and suffix not in RASTER_SUFFIXES:
        raise misfit("a layer is written as a raster. End the name in .tif.", "to")
    for option in ("features", "areas", "onto", *_FINISH_OPTIONS):
        if options[option] and (options["layer"] or option not in _APPLIES.get(suffix, (option,))):
            raise misfit(f"'{option}' has no effect on this export. Remove it, or write a .gpkg.", option)
    _check_page(draft, options, suffix)
    for name in options["features"] or ():
        if name.lower() in _OWN_COLUMNS and suffix not in RASTER_SUFFIXES:
            raise misfit(f"every export has a column '{name}' already. Choose another name.", "features")
    for option in ("areas", *_FINISH_OPTIONS):
        if options["onto"] and options[option] and option != "crs":
            raise misfit(f"'onto' writes the input's own outlines. Remove '{option}'.", option)
    if options["square"] and (options["smooth"] or options["simplify"]):
        raise misfit("'square' draws outlines anew. Remove 'smooth' and 'simplify'.", "square")
    if options["crs"] and not draft.ruleset.unread:
        _check_crs(draft, options["crs"], suffix)


def _check_page(draft: Draft, options: dict[str, Any], suffix: str) -> None:
    for option in (option for option in (*_PAGE_OPTIONS, *_FINISH_OPTIONS, "onto") if options[option]):
        if option in _PAGE_OPTIONS and suffix not in (".pdf", ".png"):
            raise misfit(f"'{option}' is for a printed map. Remove it, or write a .pdf.", option)
        if suffix == ".png" and not options["page"] and option != "dissolve":
            raise misfit(f"'{option}' needs a printed map. Add a size, such as page: A4.", option)
    known = [*draft.ruleset.classes, *filter(None, [options["boundary"]])]
    for name in options["captions"] or ():
        if name not in known and not draft.ruleset.unread:
            raise misfit(f"'{name}' is neither a class nor the boundary. {suggest(name, known)}", "captions")


def _check_crs(draft: Draft, crs: Any, suffix: str) -> None:
    from oboa.objects.outlines.reprojection import unfit_reason

    is_geojson = suffix in VECTOR_FORMATS and VECTOR_FORMATS[suffix].driver == "GeoJSON"
    if is_geojson and crs.to_string() not in ("EPSG:4326", "OGC:CRS84"):
        raise misfit("GeoJSON is always in longitude and latitude. Remove 'crs', or write a .gpkg.", "crs")
    if reason := unfit_reason(draft.scene.grid, crs):
        raise misfit(reason, "crs")


def _declare(draft: Draft, options: dict[str, Any]) -> None:
    contents = repr([options.get(option) for option in ("level", "layer", "only", "where")])
    for option in [option for option in ("to", "areas") if options[option]]:
        # A table belongs to the one file that it was measured on.
        own = contents if option == "to" else f"areas of {options['to']}"
        if draft.exports.setdefault(draft.outputs.target(options[option]), own) != own:
            raise misfit(
                "this would replace what an earlier export wrote to that file. Choose another name.", option
            )


@step(check=_check, declare=_declare, describes=True)
def export(
    project: Project,
    domain: Domain | None = None,
    *,
    to: Annotated[
        str, OutputFile("The file, in the output folder. Its extension picks the format.", SUFFIXES)
    ],
    layer: Annotated[
        dict[str, Term] | None, Expressions("Layers to write in place of a level.", "pixel")
    ] = None,
    features: Annotated[
        dict[str, Term] | None,
        Expressions("Further columns, as a list or by name. In a .tif they are the bands."),
    ] = None,
    onto: Annotated[
        str | None,
        VectorOption("Write this input's own features, each with its class and the features added."),
    ] = None,
    dissolve: Annotated[bool, Flag("Join touching objects of one class, across parents too.")] = False,
    simplify: Annotated[
        float, Number("Straighten outlines by up to about so many metres, without gaps.", least=0)
    ] = 0,
    smooth: Annotated[
        float, Number("Draw outlines as curves, without bends of about so many metres or less.", least=0)
    ] = 0,
    square: Annotated[bool, Flag("Give outlines straight walls and right angles, for buildings.")] = False,
    min_area: Annotated[
        float, Number("Square metres. A smaller polygon joins a neighbour, or else is left out.", least=0)
    ] = 0,
    fill_holes: Annotated[
        float, Number("Square metres. A smaller hole is filled, whatever is in it.", least=0)
    ] = 0,
    crs: Annotated[Any, _Crs("The polygons' CRS, such as EPSG:26912; by default the scene's.")] = None,
    areas: Annotated[
        str | None, OutputFile("A table of each class's area, measured on the written polygons.", (".csv",))
    ] = None,
    page: Annotated[
        Any, _Page("The paper of a printed map, such as A3 or `letter landscape`. A .pdf is A4 by default.")
    ] = None,
    title: Annotated[str | None, _Words("The title of a printed map.", MOST_TITLE_CHARACTERS)] = None,
    note: Annotated[
        str | None, _Words("Small print under the map, such as its sources.", MOST_NOTE_CHARACTERS)
    ] = None,
    captions: Annotated[
        dict[str, str] | None,
        MappingOf("What a printed legend calls classes, or the boundary.", _Words("", MOST_TITLE_CHARACTERS)),
    ] = None,
    hillshade: Annotated[Term | None, Expression("Heights, to shade a printed map with.", "pixel")] = None,
    boundary: Annotated[str | None, VectorOption("An input whose outlines a printed map shows.")] = None,
) -> Path:
    """Write a level as polygons, a raster, a table, a picture (.png) or a map to print; or write layers."""
    from oboa.export.raster_export import write_layers

    scene = project.scene
    finish = Finish(dissolve, simplify, smooth, square, min_area, fill_holes, crs)
    with (
        project.outputs.writing(to) as path,
        project.outputs.writing(areas) if areas else nullcontext() as table,
    ):
        if domain is None:
            layers = [replace(scene.layer(term), name=name) for name, term in (layer or {}).items()]
            write_layers(path, layers, scene.grid, scene.workspace, tree=project.ruleset.classes)
        else:
            selection = Selection(domain.objects, domain.chosen(), domain.objects.parents)
            selection = selection.dissolved() if dissolve else selection
            parcels = cast(VectorInput, scene.inputs[onto]) if onto else None
            if page or path.suffix.lower() == ".pdf":
                from oboa.report.printing.printed_map import PageDesign, print_map

                elevation = scene.layer(hillshade) if hillshade else None
                outlined = cast(VectorInput, scene.inputs[boundary]) if boundary else None
                design = PageDesign(
                    page or Paper(), title or "", note or "", captions or {}, elevation, outlined
                )
                print_map(path, selection, finish, design, parcels)
            elif path.suffix.lower() == ".png":
                draw_level(project.scene, path, selection.level)
            elif parcels:
                from oboa.export.vector.onto import write_onto

                write_onto(path, selection, parcels, features or {}, crs)
            else:
                write_level(path, selection, features or {}, finish, table)
    return project.outputs.target(to)
