"""The `explain` command."""

from pathlib import Path

import click

import oboa
from oboa.cli.command import Command
from oboa.cli.shared_options import PATH


def _coordinate(text: str) -> float:
    # A GIS copies a position with a comma after x.
    return float(text.rstrip(","))


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "--at",
    "position",
    nargs=2,
    type=_coordinate,
    required=True,
    metavar="X Y",
    help="The position, in the image's coordinates.",
)
def explain(folder: Path, position: tuple[float, float]) -> None:
    """Show why the objects at a map position got their classes. DIR is a run's output folder.

    \b
    oboa explain out --at 293500 9115000
    """
    click.echo(oboa.open(folder).explain(*position))
