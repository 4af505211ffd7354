"""The commands to start from a bare image: `oboa scales` and `oboa init`."""

from pathlib import Path
from typing import Any

import click

import oboa
from oboa.cli.command import Command
from oboa.cli.shared_options import (
    PATH,
    SHARE,
    bands_option,
    dem_option,
    extent_option,
    image_argument,
    resource_options,
)
from oboa.errors import as_argument
from oboa.runtime.progress import log


@click.command(cls=Command)
@image_argument
@click.option("--between", type=float, nargs=2, metavar="LOW HIGH", help="The range of scales to try.")
@click.option("--shape", type=SHARE, help="The weight of form; by default one that fits the values.")
@click.option("--compactness", type=SHARE, default=0.5, show_default=True, help="Compact against smooth.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    default="scales.png",
    show_default=True,
    help="A picture, or a .csv or .json.",
)
@extent_option
@resource_options
def scales(image: Any, output: Path, **options: Any) -> None:
    """Suggest scales for an image, and draw the objects at each.

    \b
    oboa scales scene.tif
    """
    from oboa.export.formats import RESULT_SUFFIXES
    from oboa.ruleset.options import OutputFile

    project = oboa.Project({"image": image}, out=output.parent)
    name = OutputFile("", RESULT_SUFFIXES).parse(output.name, project.draft())
    advice = oboa.suggest_scales(image, **options)
    with project.outputs.writing(name) as path:
        advice.write(path)
    click.echo(advice)
    log.info(f"Wrote {output}")


@click.command(cls=Command)
@image_argument
@dem_option
@bands_option
@click.option(
    "-o", "--output", type=PATH, default="ruleset.yaml", show_default=True, help="It must not exist yet."
)
@extent_option
@resource_options
def init(image: Any, output: Path, **options: Any) -> None:
    """Write a first ruleset for an image, ready to run and to edit.

    \b
    oboa init scene.tif --dem dem.tif
    oboa init S2B_MSIL2A_20240602T095029_N0510_R079_T33UXP_20240602T104753.SAFE.zip
    oboa run ruleset.yaml
    """
    oboa.init(image, output, **options)
    click.echo(f"Wrote {output}. Run it with: oboa run {as_argument(output)}")
