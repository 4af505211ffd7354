"""The commands that work on ruleset files."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import oboa
from oboa.cli import shared_options
from oboa.cli.command import Command, show_error
from oboa.cli.shared_options import (
    PATH,
    cluster_options,
    extent_option,
    new_names,
    out_option,
    pairs,
    plugin_option,
    resource_options,
)
from oboa.errors import OboaError, as_argument, listing
from oboa.runtime.progress import log

if TYPE_CHECKING:
    from oboa.project.batches.batch import SceneOutcome
    from oboa.project.project import Project


scene_options = shared_options.options(
    click.option(
        "--input",
        "inputs",
        multiple=True,
        callback=pairs,
        metavar="NAME=PATH",
        help="Another file for an input.",
    ),
    click.option(
        "--set",
        "params",
        multiple=True,
        callback=pairs,
        metavar="PARAM=VALUE",
        help="Another value for a param.",
    ),
    extent_option,
    plugin_option,
)
ruleset_options = shared_options.options(click.argument("ruleset", type=PATH), scene_options)
each_option = click.option(
    "--each",
    multiple=True,
    callback=pairs,
    metavar="NAME=PATTERN",
    help="Run on each file that a pattern with * matches, into a folder each. Repeat for paired inputs.",
)


@click.command(cls=Command)
@ruleset_options
@out_option
def check(ruleset: Path, **options: Any) -> None:
    """List every mistake in a ruleset, without reading a pixel."""
    oboa.check(ruleset, **options)
    click.echo(f"{ruleset}: no mistakes found.")


@click.command(cls=Command)
@ruleset_options
@out_option
@resource_options
@cluster_options
@click.option("--watch", is_flag=True, help="Run again whenever the ruleset, a plugin or an input is saved.")
@each_option
def run(ruleset: Path, watch: bool, each: dict[str, str], **options: Any) -> None:
    """Run a ruleset, and print the area of each class.

    \b
    oboa run rulesets/olinda.yaml --out out --set lowland=12
    oboa run rules.yaml --each "image=images/*.tif" --each "elevation=dems/*_dem.tif"
    """
    if watch and each:
        raise click.UsageError("--watch follows one scene. Tune the rules with --input, then run --each.")
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(ruleset, options)
    elif each:
        show_outcomes(oboa.run_many(ruleset, oboa.find_scenes(each), **options), options["out"])
    else:
        show_run(oboa.run(ruleset, **options))


@click.command(cls=Command)
@ruleset_options
@click.option("--reference", required=True, metavar="FILE|INPUT", help="The true classes to fit to.")
@click.option("--trials", type=int, metavar="N", help="The most runs; by default 100 for each param.")
@click.option("--level", metavar="NAME", help="The level to score; by default the one exported last.")
@click.option("--field", metavar="F", help="The reference's field with the class.")
@click.option(
    "--mapping", multiple=True, metavar="OLD=NEW|FILE.csv", help="New names for the reference's labels."
)
@click.option("--write/--no-write", default=True, help="Whether to put the values into the ruleset.")
@resource_options
def tune(ruleset: Path, mapping: tuple[str, ...], **options: Any) -> None:
    """Fit the params that have a `between` to a reference.

    The values go into the ruleset only if they gain on parts of the reference that they were not fitted to.

    \b
    oboa tune rules.yaml --reference plots.gpkg
    """
    click.echo(oboa.tune(ruleset, mapping=new_names(mapping), **options))


def _watch(ruleset: Path, options: dict[str, Any]) -> None:
    for rerun in oboa.watch(ruleset, **options):
        if rerun.error:
            show_error(rerun.error)
        elif rerun.project:
            show_run(rerun.project)
            click.echo(f"{rerun}\n" if rerun.changed else "", nl=bool(rerun.changed))
        outcome = "The earlier outputs stay" if rerun.error else f"Done in {rerun.seconds:.2f} s"
        log.info(f"{outcome}. Watching for changes; Ctrl+C stops.")
        del rerun  # Frees the project before the next is made.


def show_outcomes(outcomes: dict[str, SceneOutcome], out: Path) -> None:
    for name, outcome in outcomes.items():
        objects = sum(each.objects for each in outcome.classes)
        made = f"{objects:,} objects in {outcome.folder}" + ", done already" * outcome.skipped
        click.echo(f"{name}: {'failed' if outcome.error else made}")
    if failed := [name for name, outcome in outcomes.items() if outcome.error]:
        raise OboaError(
            f"{len(failed)} of {len(outcomes)} scenes failed: {listing(failed)}. The causes are above, and "
            f"in {out / 'scenes.csv'}."
        )


@click.command(cls=Command)
@click.argument("folder", metavar="[DIR]", type=PATH, default="demo")
@resource_options
def demo(folder: Path, **resources: Any) -> None:
    """Copy the example rulesets and data to DIR, and run the first into DIR/out."""
    from oboa.project.examples import copy_examples

    ruleset = copy_examples(folder)
    show_run(oboa.run(ruleset, out=folder / "out", **resources))
    log.info(f"Edit the rules, then: oboa run {as_argument(ruleset)} --out {as_argument(folder / 'out')}")


def show_run(project: Project) -> None:
    from oboa.project.reporting import final_level
    from oboa.report.class_areas import area_table

    for result in project.results.values():
        # Fitted constants are dictionaries, and the run has logged them already.
        if not isinstance(result, dict):
            click.echo(f"{result}\n")
    if level := final_level(project.history):
        click.echo(area_table(project.levels[level]))
    folder = project.outputs.folder
    names = dict.fromkeys(path.relative_to(folder.resolve()).parts[0] for path in project.outputs.written)
    if names:
        log.info(f"Wrote to {folder}: {', '.join(names)}")
