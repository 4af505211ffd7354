"""The tables below a report's map: the ruleset's definitions, and the results of its steps."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from functools import partial
from html import escape
from typing import Any, NamedTuple

from oboa.accuracy.results.assessment import Assessment
from oboa.accuracy.results.comparison import Comparison
from oboa.accuracy.results.detections import ObjectAccuracy
from oboa.errors import OboaError, listing
from oboa.export.result import Result, Table
from oboa.expressions.classes import ClassTree
from oboa.report.class_areas import ClassRow, class_rows
from oboa.report.explanation import shown
from oboa.report.subject import Subject
from oboa.samples.samples import label_key
from oboa.scene.scene import Scene

MOST_PLOTS = 10
MOST_RESULT_CHARACTERS = 100_000
_PLOT_DPI = 110
_NO_ROOM = (
    f"Its plot is left out, as a page holds {MOST_PLOTS}. To get it, give the step a PNG file under `to`."
)
# The steps that can give objects other classes.
_RECLASSING = ("classify", "assign", "adopt", "grow", "absorb", "edit", "segment")


class ShownResult(NamedTuple):
    name: str
    origin: str  # says which step found it, and on which map
    html: str
    plot: str | None  # a PNG in base64
    caption: str  # says what the plot shows, or why it is missing


class ClassTable(NamedTuple):
    title: str
    rows: list[ClassRow]


def class_tables(subject: Subject) -> list[ClassTable]:
    """The classes that occur on each level, the main one first, then the rules of those on none."""
    tree, tables = subject.network.classes, []
    for objects in sorted(subject.levels, key=lambda objects: objects.name != subject.main):
        rows = [row for row in class_rows(tree, [objects]) if row.covers[0].objects]
        tables.append(ClassTable(f"On the level {objects.name}, of {len(objects):,} objects", rows))
    listed = {row.name for table in tables for row in table.rows}
    rest = [row._replace(depth=0) for row in class_rows(tree, []) if row.name not in listed and row.rule]
    return tables + [ClassTable("Classes that no object has in the end", rest)] * bool(rest)


def definitions(scene: Scene) -> dict[str, dict[str, str]]:
    """The sections of the ruleset that have entries. Files go by their names alone."""
    ruleset = scene.ruleset
    sections = {
        "Inputs": {
            name: listing((path.name for path in each.paths), 3) for name, each in scene.inputs.items()
        },
        "Parameters": {name: f"{value:.10g}" for name, value in ruleset.numbers.items()},
        "Layers": dict(ruleset.layers),
        "Features": dict(ruleset.features),
    }
    return {title: entries for title, entries in sections.items() if entries}


def shown_results(subject: Subject) -> list[ShownResult]:
    """Scores of maps come first, and bare constants last."""
    results: list[ShownResult] = []
    for name, result in sorted(subject.scene.fits.results.items(), key=lambda entry: _rank(entry[1])):
        html, plot, caption = subject.without_folders(_result_html(result)), None, ""
        if len(html) > MOST_RESULT_CHARACTERS:
            html = "<p>This result is too long to show here. The saved project has it.</p>"
        elif isinstance(result, Result) and result.plotted_in_report:
            has_room = sum(bool(each.plot) for each in results) < MOST_PLOTS
            plot, caption = _plot_and_caption(subject, name, html, result) if has_room else (None, _NO_ROOM)
        elif isinstance(result, Result) and ".png" in result.formats:
            caption = "Its plot is left out, to keep the run quick. In Python, the result's plot() draws it."
        results.append(
            ShownResult(subject.without_folders(name), _origin(subject, name), html, plot, caption)
        )
    return results


def _rank(result: Any) -> int:
    if isinstance(result, Assessment | Comparison | ObjectAccuracy):
        return 0
    return 1 if isinstance(result, Result) else 2


def _origin(subject: Subject, title: str) -> str:
    # A `repeat` or an `include` has the results of its steps too.
    places = [
        place
        for place, step in enumerate(subject.steps)
        if title in step.results and step.name not in ("repeat", "include")
    ]
    if not places:
        return ""
    step, *later = subject.steps[places[-1] :]
    origin = f"From {step.label}" + (f", on the level {step.level}." if step.level else ".")
    changes = [each.label for each in later if each.level == step.level and each.name in _RECLASSING]
    if changes and step.name == "assess":
        origin += (
            f" These figures are not those of the final map, which has been through {listing(changes)} since."
        )
    return origin


def _plot_and_caption(subject: Subject, name: str, html: str, result: Result) -> tuple[str | None, str]:
    tree = subject.network.classes
    key = "report plot", name, html, tree.names, tree.colors
    try:
        plot = subject.scene.workspace.cache.remembered(key, partial(_plot, result, tree))
    except OboaError:
        return (
            None,
            "Its plot is left out. A saved project keeps only the tables, so run the step again for it.",
        )
    description = (type(result).plot.__doc__ or "").strip().partition("\n")[0]
    return plot, f"Plot of {name}. {description}"


def _result_html(result: Any) -> str:
    if isinstance(result, Result):
        return result._repr_html_()
    if isinstance(result, Mapping):
        return Table("", [], [[str(key), _value_text(value)] for key, value in result.items()]).to_html()
    return f"<pre>{escape(str(result))}</pre>"


def _value_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        nested = any(isinstance(item, list | tuple) for item in value)
        return ("\n" if nested else ", ").join(map(_value_text, value))
    return shown(value) if isinstance(value, float) else str(value)


def _plot(result: Result, tree: ClassTree) -> str:
    """A PNG in base64. Where an axis lists classes, each gets a square of its colour on the map."""
    file, figure = io.BytesIO(), result.plot()
    colors = {label_key(name): tree[name].color for name in tree}
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            names = [label_key(label.get_text()) for label in axis.get_ticklabels()]
            if names and colors.keys() >= set(names):
                axis.set_tick_params(pad=6)
                for line, name in zip(axis.get_ticklines()[::2], names, strict=False):
                    line.set(markersize=6, markeredgewidth=9, markeredgecolor=colors[name])
    figure.savefig(file, format="png", dpi=_PLOT_DPI)
    return base64.b64encode(file.getvalue()).decode()
