"""The commands of the accuracy jobs. Their options and their help come from the jobs' declarations."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from oboa.accuracy.jobs import drawing, scoring
from oboa.accuracy.jobs.arguments import Argument, arguments_of, description_of
from oboa.cli.command import Command
from oboa.cli.printing import show, staged
from oboa.cli.shared_options import PATH, new_names
from oboa.export.formats import RESULT_SUFFIXES, SAMPLE_SUFFIXES, VECTOR_FORMATS, VECTOR_SUFFIXES

_RESULT_FILES = "Also write a .csv, .json, .txt or .html file, or a plot as .png, .svg or .pdf."


def _command(
    job: Callable[..., Any], usage: str, own: list[click.Parameter], run: Callable[..., None]
) -> Command:
    """A command with its `own` parameters and the job's options. `usage` is added to its help."""
    return Command(
        job.__name__.replace("_", "-"),
        params=[*own, *(_option(*declared) for declared in arguments_of(job))],
        help="\n\n".join([*description_of(job), inspect.cleandoc(usage)]),
        callback=run,
    )


def _result_command(
    job: Callable[..., Any],
    sources: str,
    usage: str,
    *,
    compute: Callable[..., Any] | None = None,
    outputs: str = _RESULT_FILES,
    formats: Sequence[str] = RESULT_SUFFIXES,
    output_required: bool = False,
    more: Sequence[click.Option] = (),
) -> Command:
    """A command that prints the job's result. `sources` names its arguments; one with "..." takes several."""
    arguments = [
        click.Argument([name.rstrip(".")], nargs=-1 if name.endswith("...") else 1, required=True)
        for name in sources.split()
    ]
    writing = [
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON in place of tables."),
        click.Option(
            ["-o", "--output", "files"],
            type=PATH,
            multiple=True,
            required=output_required,
            metavar="FILE",
            help=f"{outputs} Repeatable.",
        ),
    ]

    def run(files: tuple[Path, ...], as_json: bool, fates: tuple[Path, ...] = (), **given: Any) -> None:
        paths = [given.pop(str(argument.name)) for argument in arguments]
        for parameter, argument in arguments_of(job):
            if argument.kind is dict:
                given[parameter.name] = new_names(given[parameter.name])
        show(lambda: (compute or job)(*paths, **given), files, as_json, formats, fates)

    return _command(job, usage, [*arguments, *writing, *more], run)


def _option(parameter: inspect.Parameter, argument: Argument) -> click.Option:
    pairs, kind = argument.kind is dict, argument.kind
    repeatable = pairs or argument.many
    return click.Option(
        [argument.flag or f"--{parameter.name.replace('_', '-')}", parameter.name],
        type=click.Choice(kind, case_sensitive=False) if isinstance(kind, tuple) else str if pairs else kind,
        multiple=repeatable,
        default=parameter.default,
        show_default=True,
        metavar=argument.metavar or ("OLD=NEW|FILE.csv" if pairs else None),
        help=argument.doc + " Repeatable." * repeatable,
    )


def _assess_or_compare(maps: Sequence[str], reference: str, **options: Any) -> Any:
    if len(maps) == 1:
        return scoring.assess(maps[0], reference, **options)
    return scoring.compare_maps(maps, reference, **options)


def _split(samples: str, train: Path, test: Path, **options: Any) -> None:
    from oboa.export.vector.ogr import gdal_writing

    with staged([train, test], VECTOR_SUFFIXES) as paths:
        sides = drawing.split_samples(samples, **options)
        for path, sites in zip(paths, sides, strict=True):
            driver = VECTOR_FORMATS[path.suffix.lower()].driver
            if driver == "Parquet":
                sites.to_parquet(path, index=False)
            else:
                with gdal_writing(path, driver) as written:
                    sites.to_file(written, driver=driver, index=False)
    click.echo(f"{len(sides[0]):,} sites written to {train}, and {len(sides[1]):,} to {test}")


COMMANDS = (
    _result_command(
        drawing.sample,
        "MAP",
        "\b\noboa sample map.tif --design stratified -n 500 -o points.gpkg",
        outputs="The points, as a vector or CSV file; or a plot of them.",
        formats=SAMPLE_SUFFIXES,
        output_required=True,
    ),
    _result_command(drawing.sample_size, "MAP", "\b\noboa sample-size map.tif --expected 0.85 --margin 0.03"),
    _command(
        drawing.split_samples,
        "\b\noboa split-samples plots.gpkg --block 2000 --train train.gpkg --test test.gpkg",
        [
            click.Argument(["samples"]),
            click.Option(
                ["--train"], type=PATH, required=True, metavar="FILE", help="Where the training set goes."
            ),
            click.Option(
                ["--test"], type=PATH, required=True, metavar="FILE", help="Where the test set goes."
            ),
        ],
        _split,
    ),
    _result_command(
        scoring.assess,
        "MAP... REFERENCE",
        """A MAP is a raster or polygons, and several maps are compared. Write FILE.gpkg:LAYER for a layer of
        a file that has several.

        \b
        oboa assess map.tif points.gpkg --field cover -o accuracy.csv -o accuracy.png
        oboa assess roofs.gpkg footprints.gpkg --by object --extent squares.gpkg
        oboa assess pixels.tif objects.gpkg plots.csv --training sites.gpkg
        """,
        compute=_assess_or_compare,
    ),
    _result_command(
        scoring.design_study,
        "MAP REFERENCE",
        "\b\noboa design-study map.tif truth.tif -n 100 -n 400 -o study.png",
    ),
    _result_command(
        scoring.segmentation_quality,
        "SEGMENTS... OUTLINES",
        "\b\noboa segmentation-quality scale20.gpkg scale40.tif parcels.gpkg:fields",
    ),
    _result_command(
        scoring.change,
        "BEFORE AFTER",
        "\b\noboa change 2012.gpkg 2014.gpkg -o changes.gpkg -o from_to.csv --fates lakes.gpkg",
        outputs="A vector file for the change polygons, or a .csv, .json, .txt, .html or plot for the table.",
        formats=SAMPLE_SUFFIXES,
        more=[
            click.Option(
                ["--fates"],
                type=PATH,
                multiple=True,
                metavar="FILE",
                help="A vector or CSV file for each object's fate.",
            )
        ],
    ),
)
