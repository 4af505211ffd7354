"""`oboa learn`."""

from typing import Any

import click

import oboa
from oboa.cli.command import Command
from oboa.cli.ruleset_commands import show_run
from oboa.cli.shared_options import (
    bands_option,
    cluster_options,
    dem_option,
    extent_option,
    image_argument,
    out_option,
    resource_options,
)


@click.command(cls=Command)
@image_argument
@click.argument("samples")
@dem_option
@click.option("--deep", is_flag=True, help="Add what a pretrained network sees. It needs oboa[deep].")
@click.option("--field", metavar="NAME", help="The samples' field that holds the class, if that is unclear.")
@click.option("--label", metavar="CLASS", help="The class of all polygons, in a file with no such field.")
@click.option("--background", metavar="CLASS", help="The class of all ground outside the polygons.")
@click.option(
    "--surveyed",
    metavar="FILE|all",
    help="Where the polygons are complete. The background is learnt only there, and everything is mapped.",
)
@bands_option
@out_option
@extent_option
@resource_options
@cluster_options
def learn(image: Any, samples: str, **options: Any) -> None:
    """Learn a map from samples: points, polygons or a raster of classes.

    It writes DIR/ruleset.yaml and runs it, which gives map.gpkg, map.tif and the report.

    \b
    oboa learn scene.tif plots.gpkg --dem dem.tif
    oboa learn drone.tif points.gpkg --deep --out roofs
    """
    show_run(oboa.learn(image, samples, **options))
