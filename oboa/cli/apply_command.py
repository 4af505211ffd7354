"""The command that carries a saved project's process and models to other scenes."""

from pathlib import Path
from typing import Any

import click

import oboa
from oboa.cli.command import Command
from oboa.cli.ruleset_commands import each_option, scene_options, show_outcomes, show_run
from oboa.cli.shared_options import PATH, cluster_options, out_option, resource_options


@click.command(cls=Command)
@click.argument("project", metavar="DIR", type=PATH)
@scene_options
@click.option(
    "--match/--no-match",
    default=None,
    help="Match the bands to the first scene's. By default, only on the same ground and if it clearly helps.",
)
@out_option
@resource_options
@cluster_options
@each_option
def apply(project: Path, each: dict[str, str], **options: Any) -> None:
    """Map another scene with the process and the models that a run saved in DIR. It needs no samples.

    \b
    oboa apply out --input image=neighbour.tif --out neighbour
    oboa apply out --each "image=tiles/*.tif" --out tiles
    """
    if each:
        show_outcomes(oboa.apply_many(project, oboa.find_scenes(each), **options), options["out"])
    else:
        show_run(oboa.apply(project, **options))
