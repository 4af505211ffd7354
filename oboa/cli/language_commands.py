"""The commands that describe the rule language."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oboa.cli.command import Command
from oboa.cli.shared_options import plugin_option

if TYPE_CHECKING:
    from oboa.expressions.functions import Declaration
    from oboa.ruleset.catalogue import Family

_CALL_WIDTH = 34


@click.command(cls=Command)
@click.argument("name", required=False)
@plugin_option
def features(name: str | None, plugins: tuple[Path, ...]) -> None:
    """List the features and functions that rules can use, or explain one.

    \b
    oboa features
    oboa features rel_border
    oboa features --plugin my_features.py
    """
    from oboa.expressions.ruleset import Ruleset
    from oboa.project.plugins import load_plugins
    from oboa.ruleset.catalogue import families, look_up

    ruleset = Ruleset(plugins=load_plugins(plugins))
    width = min(max(shutil.get_terminal_size((110, 0)).columns, 70), 120)
    if name:
        text = "\n\n".join(part for entry in look_up(name, ruleset) for part in _entry(*entry, width))
    else:
        text = "\n".join(_overview(families(ruleset), width))
    click.echo(text)


@click.command(cls=Command)
def schema() -> None:
    """Print the JSON Schema of rulesets, for completion and checking in an editor.

    \b
    oboa schema > ruleset.schema.json
    Then start a ruleset with: # yaml-language-server: $schema=ruleset.schema.json
    """
    from oboa.ruleset.schema import schema_text

    click.echo(schema_text(), nl=False)


def _overview(families: list[Family], width: int) -> Iterator[str]:
    from oboa.ruleset.catalogue import SCOPES, paragraphs

    margin = " " * (_CALL_WIDTH + 4)
    for scope, group in groupby(families, lambda family: family.scope):
        yield click.style(SCOPES[scope].upper(), bold=True)
        for family in group:
            yield click.style(f"\n{family.title}", bold=True)
            for member in family.members:
                summary = "".join(paragraphs(member.doc)[:1])
                if len(member.usage) > _CALL_WIDTH or not summary:
                    yield f"  {member.usage}"
                first = margin if len(member.usage) > _CALL_WIDTH else f"  {member.usage}".ljust(len(margin))
                yield from textwrap.wrap(summary, width, initial_indent=first, subsequent_indent=margin)
        yield ""
    yield "For units and details: oboa features NAME"


def _entry(family: Family, declaration: Declaration, width: int) -> Iterator[str]:
    from oboa.ruleset.catalogue import SCOPES, arguments, paragraphs

    yield click.style(declaration.usage, bold=True)
    for paragraph in paragraphs(declaration.doc) + paragraphs(family.notes):
        yield textwrap.fill(paragraph, width, initial_indent="  ", subsequent_indent="  ")
    facts = [*arguments(declaration).items(), ("Unit", declaration.unit)]
    facts.append(("Family", f"{family.title} ({SCOPES[family.scope].lower()})"))
    yield "\n".join(f"  {label}: {text}" for label, text in facts if text)
