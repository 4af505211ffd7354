"""A level's polygons on a sheet of paper, as a PDF or a PNG."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties

from oboa.export.figure import LetteredFigure
from oboa.export.fonts import families_for
from oboa.export.selection import Finish, Selection
from oboa.inputs.vectors import VectorInput
from oboa.report.printing.map_body import (
    draw_boundary,
    draw_classes,
    draw_features,
    draw_footprint,
    draw_relief,
)
from oboa.report.printing.map_frame import MapFrame
from oboa.report.printing.margins import NOTE_TYPE, Margins, draw_coordinates, text_length
from oboa.report.printing.paper import MM_PER_INCH, PAPERS, Box, Paper
from oboa.report.printing.placed_picture import PlacedPicture
from oboa.scene.layer import Layer

# Sheets larger than A3 get as many dots as it has.
_DOTS_PER_INCH, _MOST_DOTS = 300, 17_500_000
# Measured peaks of memory: for matplotlib, and for each dot of the sheet without and with a picture on it.
_FIXED_BYTES, _DOT_BYTES, _PICTURE_DOT_BYTES = 60e6, 5, 13


@dataclass(frozen=True)
class PageDesign:
    """The options of `export` that only a printed map has."""

    paper: Paper
    title: str
    note: str
    captions: Mapping[str, str]
    elevation: Layer | None
    boundary: VectorInput | None


def print_map(
    path: Path, selection: Selection, finish: Finish, design: PageDesign, onto: VectorInput | None = None
) -> None:
    """Write the page. Its polygons are those that a vector export with the same finish and `onto` has."""
    paper, scene = design.paper, selection.objects.scene
    square_inches = math.prod(PAPERS[paper.name]) / MM_PER_INCH**2
    dots_per_inch = min(_DOTS_PER_INCH, int(math.sqrt(_MOST_DOTS / square_inches)))
    # The user's own settings of matplotlib could send text through TeX, or crop the sheet.
    with matplotlib.style.context(["default", {"path.simplify": False}]):
        figure = _drawn(selection, finish, design, onto)
        metadata = {"Title": design.title} if design.title else {}
        options: dict[str, Any]
        if path.suffix.lower() == ".pdf":
            # Without the time, the same map is the same file.
            options = {"format": "pdf", "metadata": metadata | {"CreationDate": None}}
        else:
            options = {"format": "png", "metadata": metadata, "pil_kwargs": {"compress_level": 3}}
        dot_bytes = _PICTURE_DOT_BYTES if figure.findobj(PlacedPicture) else _DOT_BYTES
        needed = _FIXED_BYTES + dot_bytes * square_inches * dots_per_inch**2
        scene.workspace.require(needed, f"Printing {path.name}", "choose a smaller page")
        figure.savefig(path, dpi=dots_per_inch, **options)


def _drawn(
    selection: Selection, finish: Finish, design: PageDesign, onto: VectorInput | None
) -> LetteredFigure:
    scene, note = selection.objects.scene, _wrapped(design.note, design.paper)
    frame = MapFrame(
        scene.grid, finish.crs, design.paper.layouts(titled=bool(design.title), note_lines=len(note))
    )
    sheet = frame.layout.sheet
    figure = LetteredFigure((sheet.width / MM_PER_INCH, sheet.height / MM_PER_INCH))

    def add_axes(box: Box) -> Axes:
        left, bottom, width, height = box
        shares = left / sheet.width, bottom / sheet.height, width / sheet.width, height / sheet.height
        return figure.add_axes(shares, autoscale_on=False)

    axes = add_axes(frame.box)
    codes = (
        draw_features(axes, frame, selection, onto) if onto else draw_classes(axes, frame, selection, finish)
    )
    if design.elevation:
        draw_relief(axes, frame, scene, design.elevation)
    draw_footprint(axes, frame)
    if design.boundary:
        design.boundary.load(scene.workspace, frame.crs)
        # Placing it on the scene first refuses a boundary that lies elsewhere.
        design.boundary.frame(scene.grid)
        draw_boundary(axes, frame, design.boundary.frame(frame.crs).geometry.to_numpy())
    draw_coordinates(axes, frame)

    around = add_axes(sheet)
    around.set(xlim=(0, sheet.width), ylim=(0, sheet.height))
    around.set_axis_off()
    margins = Margins(around, frame)
    margins.draw_title(design.title)
    boundary = design.boundary.name if design.boundary else None
    margins.draw_legend(codes, selection.objects.network.classes, boundary, design.captions)
    margins.draw_bearings(design.paper.name)
    margins.draw_note(note)
    return figure


def _wrapped(note: str, paper: Paper) -> list[str]:
    """The note in lines that fit the sheet, whichever way it is turned."""
    if not note:
        return []
    note = " ".join(note.split())
    length = text_length(note, FontProperties(family=families_for([note]), size=NOTE_TYPE * paper.zoom))
    return textwrap.wrap(note, max(int(0.92 * len(note) * paper.narrowest_line / max(length, 1)), 1))
