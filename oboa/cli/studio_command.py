"""`oboa studio`."""

import threading
import webbrowser
from pathlib import Path
from typing import Any

import click

from oboa.cli.command import Command
from oboa.cli.shared_options import (
    extent_option,
    image_argument,
    out_option,
    plugin_option,
    resource_options,
)
from oboa.errors import OboaError


@click.command(cls=Command)
@image_argument
@out_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, any free one."
)
@click.option("--no-browser", is_flag=True, help="Print the address, but do not open it.")
@click.option("--dem", metavar="FILE", help="With an image: an elevation model, on any grid.")
@click.option(
    "--bands", metavar="blue,green,...", help="With an image: names for its bands, or those to use."
)
@extent_option
@plugin_option
@resource_options
def studio(
    image: Any,
    out: Path,
    port: int,
    no_browser: bool,
    plugins: tuple[Path, ...],
    workers: int | None,
    memory: str | None,
    **for_image: Any,
) -> None:
    """Make a map in the browser, by labelling objects and editing rules. IMAGE may also be a ruleset.

    For an image, it starts DIR/ruleset.yaml or goes on with it. Samples and corrections are kept beside the
    ruleset, and `oboa run` on that gives the same map.

    \b
    oboa studio scene.tif --out town
    oboa studio forest.yaml
    """
    from oboa.runtime.workspace import Workspace
    from oboa.studio.server import serving
    from oboa.studio.workbench import Workbench

    workbench = Workbench(_ruleset(image, out, **for_image), out, Workspace(workers, memory), plugins)
    with serving(workbench, port) as guard:
        click.echo(f"{workbench.ruleset} is open at {guard.address}")
        click.echo("Every change is saved at once. Press Ctrl+C to stop.")
        if not no_browser:
            # A browser in the terminal would keep this thread until it is closed.
            threading.Thread(target=webbrowser.open, args=[guard.launch_address], daemon=True).start()
        workbench.work()


def _ruleset(image: Any, out: Path, dem: str | None, bands: str | None, extent: str | None) -> Path:
    from oboa.ruleset.document import read_text
    from oboa.studio.first_ruleset import ruleset_for

    path = image["path"] if isinstance(image, dict) else image
    if not (isinstance(path, str) and Path(path).suffix.lower() in (".yaml", ".yml")):
        return ruleset_for(image, out, dem, bands.replace(",", " ").split() if bands else None, extent)
    if dem or bands or extent or isinstance(image, dict):
        raise OboaError(f"Options that describe an image do not go with a ruleset. Write them in {path}.")
    read_text(Path(path))
    return Path(path)
