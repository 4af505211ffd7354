"""`oboa segment`: objects from an image, without a ruleset."""

from pathlib import Path
from typing import Any

import click

import oboa
from oboa.cli.command import Command
from oboa.cli.shared_options import (
    PATH,
    SHARE,
    cluster_options,
    extent_option,
    image_argument,
    resource_options,
)

_SETTINGS = ("scale", "mean_pixels", "mean_area", "shape", "compactness")


@click.command(cls=Command)
@image_argument
@click.option("--mean-pixels", type=float, help="The objects' mean size in pixels; finds the scale.")
@click.option("--mean-area", type=float, help="Their mean area in square metres; finds the scale.")
@click.option("--scale", type=float, help="Larger gives larger objects; see `oboa scales`.")
@click.option("--shape", type=SHARE, help="The weight of form against colour; usually 0.1.")
@click.option("--compactness", type=SHARE, default=0.5, show_default=True, help="Compact against smooth.")
@click.option(
    "-o", "--output", type=PATH, required=True, help="Polygons with band means, or a .tif of labels."
)
@extent_option
@resource_options
@cluster_options
def segment(image: Any, output: Path, **options: Any) -> None:
    """Segment an image into polygons or a label raster.

    \b
    oboa segment scene.tif --mean-pixels 60 -o objects.gpkg
    """
    from oboa.export.formats import RASTER_SUFFIXES, VECTOR_SUFFIXES
    from oboa.export.raster_export import write_labels
    from oboa.ruleset.options import OutputFile

    settings = {name: value for name in _SETTINGS if (value := options.pop(name)) is not None}
    if len(settings.keys() & {"scale", "mean_pixels", "mean_area"}) != 1:
        raise click.UsageError("Give one of --mean-pixels, --mean-area and --scale.")
    project = oboa.Project({"image": image}, out=output.parent, **options)
    name = OutputFile("", VECTOR_SUFFIXES + RASTER_SUFFIXES).parse(output.name, project.draft())
    project.segment("objects", **settings)
    objects = project.levels["objects"]
    if output.suffix.lower() in RASTER_SUFFIXES:
        with project.outputs.writing(name) as path:
            write_labels(path, objects.partition.labels, project.scene.grid, project.workspace)
    else:
        project.export("objects", to=name, features={"area": "area", "mean": "mean(image)"})
    click.echo(f"{len(objects):,} objects written to {output}")
