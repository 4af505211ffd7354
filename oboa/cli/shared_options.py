"""The arguments and options that several commands have."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
SHARE = click.FloatRange(0, 1)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def image_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    """An image as a ruleset would give it: a path, a list of paths, or a mapping of `path` and options."""

    @click.argument("image", nargs=-1, required=True)
    @click.option(
        "--clouds", type=click.Choice(["mask", "keep"]), help="A product's clouds; masked by default."
    )
    @click.option("--offset", type=float, help="The offset of band files that came without their metadata.")
    @click.option("--mosaic", is_flag=True, default=None, help="The files are tiles of one image.")
    @click.option("--online", is_flag=True, default=None, help="Let a local STAC item read from its servers.")
    @functools.wraps(command)
    def with_image(image: tuple[str, ...], **arguments: Any) -> Any:
        path = image[0] if len(image) == 1 else list(image)
        flags = {name: arguments.pop(name) for name in ("clouds", "offset", "mosaic", "online")}
        given = {name: value for name, value in flags.items() if value is not None}
        return command(image={"path": path, **given} if given else path, **arguments)

    return with_image


# For commands that take an image. It arrives as the `extent` that `Project` takes.
extent_option = click.option(
    "--extent",
    metavar="FILE|W,S,E,N[,CRS]",
    help="Work only inside a file's polygons, or bounds in the image's CRS or another.",
)


out_option = click.option(
    "--out", type=PATH, default="out", show_default=True, metavar="DIR", help="The output folder."
)
dem_option = click.option("--dem", metavar="FILE", help="An elevation model, on any grid.")
bands_option = click.option(
    "--bands",
    callback=lambda context, parameter, text: text.replace(",", " ").split() if text else None,
    metavar="blue,green,...",
    help="Names for all bands; of a product, those to use.",
)


def options(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


# For commands that read pixels. They arrive as keyword arguments that `Workspace` takes.
resource_options = options(
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Threads; by default one per core."
    ),
    click.option(
        "--memory", metavar="2GB", help="The most memory to use; by default a share of what is free."
    ),
)


# For commands that make a `Project`, which takes them as keyword arguments.
cluster_options = options(
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to do the pixel work."),
    click.option(
        "--scratch",
        type=PATH,
        metavar="DIR",
        help="Where large rasters wait; by default the temporary folder, or --out on a cluster.",
    ),
)


def plugin_option(command: Callable[..., Any]) -> Callable[..., Any]:
    help_text = "A Python file that registers custom features."
    return click.option("--plugin", "plugins", multiple=True, type=PATH, metavar="FILE.py", help=help_text)(
        command
    )


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback for repeated NAME=VALUE options."""
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"'{value}' has no '='. Write {parameter.metavar}.")
    return {name.strip(): value for name, _, value in (each.partition("=") for each in values)}


def new_names(values: Iterable[str]) -> dict[str, str]:
    """The pairs of a repeated option that takes OLD=NEW, or a CSV file of such pairs."""
    from oboa.accuracy.matching import read_pairs

    names: dict[str, str] = {}
    for value in values:
        old, is_pair, new = value.partition("=")
        names |= read_pairs({old: new} if is_pair and not Path(value).is_file() else value)
    return names
