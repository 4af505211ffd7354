"""What lies around a printed map: coordinates, title, legend, north arrow, scale bar and note."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Polygon, Rectangle
from matplotlib.textpath import text_to_path

from oboa.export.fonts import families_for
from oboa.expressions.classes import ClassTree
from oboa.report.map_key import FAINT_INK, INK, fitted, legend_entries, length_text, round_length
from oboa.report.printing.map_body import BOUNDARY_STYLE
from oboa.report.printing.map_frame import MapFrame
from oboa.report.printing.paper import MM_PER_INCH, NOTE_LINE

# Type is in points and the rest in millimetres, all on A4.
NOTE_TYPE = 7
_TITLE_TYPE, _LEGEND_TYPE = 18, 9
_LEGEND_ROW, _LEGEND_COLUMN, _SWATCH_WIDTH = 6, 48, 7
_MOST_BETWEEN_TICKS = 64
# Type shrinks to this share of its size to fit, before a text is cut short.
_SMALLEST = 0.55


def draw_coordinates(axes: Axes, frame: MapFrame) -> None:
    """Ticks at round coordinates, the same distance apart on both axes, and a cross where they meet."""
    zoom, (left, bottom, right, top) = frame.layout.zoom, frame.bounds
    step = round_length(abs(right - left) / frame.box.width * _MOST_BETWEEN_TICKS * zoom)
    xs, ys = (
        step * np.arange(math.ceil(min(ends) / step), math.floor(max(ends) / step) + 1)
        for ends in ((left, right), (bottom, top))
    )
    digits = max(-math.floor(math.log10(step)), 0)
    if frame.in_degrees:
        ys = ys[np.abs(ys) <= 90]
        labels = [_degrees((x + 180) % 360 - 180, "WE", digits) for x in xs]
        labels += [_degrees(y, "SN", digits) for y in ys]
    else:
        labels = [f"{value:z,.{digits}f}" for value in (*xs, *ys)]
    axes.set_xticks(xs, labels[: len(xs)])
    axes.set_yticks(ys, labels[len(xs) :], rotation=90, va="center")
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.tick_params(labelsize=NOTE_TYPE * zoom, length=3 * zoom, width=0.6 * zoom, top=True, right=True)
    axes.tick_params(colors=INK, pad=2 * zoom)
    axes.spines[:].set(color=INK, linewidth=0.7 * zoom, zorder=6)
    crosses = (each.ravel() for each in np.meshgrid(xs, ys))
    axes.plot(*crosses, "+", color=INK, markersize=6 * zoom, markeredgewidth=0.35 * zoom, zorder=5)


def _degrees(value: float, sides: str, digits: int) -> str:
    value = round(float(value), digits)
    return f"{abs(value):.{digits}f}°" + (f" {sides[value > 0]}" if value % 180 else "")


class Margins:
    """Draws on axes that cover the whole sheet, and count in millimetres."""

    def __init__(self, sheet: Axes, frame: MapFrame) -> None:
        self._sheet, self._frame, self._layout, self._zoom = sheet, frame, frame.layout, frame.layout.zoom

    def draw_title(self, title: str) -> None:
        box = self._layout.title
        self._write(box.left, box.bottom + 0.6 * box.height, title, _TITLE_TYPE, width=box.width)

    def draw_note(self, lines: Sequence[str]) -> None:
        box = self._layout.note
        for index, line in enumerate(lines):
            middle = box.top - (index + 0.5) * NOTE_LINE * self._zoom
            self._write(box.left, middle, line, NOTE_TYPE, width=box.width, color=FAINT_INK)

    def draw_legend(
        self, codes: np.ndarray, classes: ClassTree, boundary: str | None, captions: Mapping[str, str]
    ) -> None:
        """A line for each class on the map and for the boundary, in smaller type if they are many."""
        box, further = self._layout.legend, bool(boundary)
        for shrink in (1, 0.85, 0.7, _SMALLEST):
            unit = self._zoom * shrink
            rows = int(box.height / _LEGEND_ROW / unit)
            columns = max(int(box.width / _LEGEND_COLUMN / unit), 1)
            if len(np.unique(codes)) + further <= rows * columns:
                break
        entries = legend_entries(codes, classes, rows * columns - further)
        names = [name for name, _ in entries] + ([boundary] if boundary else [])
        width = box.width / max(math.ceil(len(names) / rows), 1)
        swatch, height = _SWATCH_WIDTH * unit, 0.68 * _LEGEND_ROW * unit
        for index, name in enumerate(names):
            column, row = divmod(index, rows)
            left, middle = box.left + column * width, box.top - row * _LEGEND_ROW * unit - height / 2
            if index == len(entries):
                style: dict[str, Any] = BOUNDARY_STYLE | {"linewidth": 1.1 * unit}
                self._sheet.plot([left, left + swatch], [middle, middle], **style)
            elif color := entries[index][1]:
                self._fill(Rectangle((left, middle - height / 2), swatch, height), color, 0.3)
            text = captions.get(name, name)
            self._write(left + 1.3 * swatch, middle, text, _LEGEND_TYPE * shrink, width=width - 1.6 * swatch)

    def draw_bearings(self, paper: str) -> None:
        """The north arrow, the scale as a bar and in words, and the CRS."""
        frame, box, zoom = self._frame, self._layout.bearings, self._zoom
        line = partial(self._write, box.left, size=NOTE_TYPE, width=box.width, color=FAINT_INK)
        if not frame.crs:
            line(box.bottom + 1.5 * zoom, "No scale: the scene has no place on Earth")
            return
        code, unit = frame.crs.to_authority(min_confidence=100), frame.crs.axis_info[0].unit_name
        line(box.bottom + 1.5 * zoom, (f"{':'.join(code)}, unit" if code else "Unit") + f": {unit}")
        line(box.bottom + 5.1 * zoom, frame.crs.name if frame.crs.name != "unknown" else "Unnamed CRS")
        place = "" if frame.is_even else ", at the centre"
        line(box.bottom + 8.7 * zoom, f"Scale 1:{frame.scale:,.10g} on {paper}{place}", color=INK)
        self._draw_bar(box.left, box.bottom + 12.5 * zoom, box.width - 7 * zoom)
        if frame.north is not None:
            self._draw_arrow(complex(box.left + 5 * zoom, box.bottom + 29 * zoom), frame.north)

    def _draw_bar(self, left: float, bottom: float, most: float) -> None:
        metres_per_mm, height = self._frame.scale / 1000, 1.5 * self._zoom
        metres = round_length(most * metres_per_mm)
        length, parts = metres / metres_per_mm, 5 if f"{metres:e}".startswith("5") else 4
        for part in range(parts):
            cell = Rectangle((left + part * length / parts, bottom), length / parts, height)
            self._fill(cell, "white" if part % 2 else INK, 0.5)
        for across, text in ((0, "0"), (length, length_text(metres))):
            self._write(left + across, bottom + 2.5 * height, text, NOTE_TYPE, ha="center")

    def _draw_arrow(self, middle: complex, bearing: float) -> None:
        turn = self._zoom * np.exp(-1j * math.radians(bearing))
        for side, color in ((-1, INK), (1, "white")):
            corners = middle + turn * np.array([6j, 2.4 * side - 6j, -3.6j])
            self._fill(Polygon(np.column_stack([corners.real, corners.imag])), color, 0.5)
        tip = middle + turn * 8.6j
        self._write(tip.real, tip.imag, "N", _LEGEND_TYPE, ha="center")
        self._write(middle.real + 10 * self._zoom, middle.imag, "True north", NOTE_TYPE, color=FAINT_INK)

    def _fill(self, patch: Rectangle | Polygon, color: str, edge: float) -> None:
        patch.set(facecolor=color, edgecolor=INK, linewidth=edge * self._zoom)
        self._sheet.add_artist(patch)

    def _write(
        self, left: float, middle: float, text: str, size: float, width: float = math.inf, **style: Any
    ) -> None:
        """One line of text, as it stands: dollar signs start no formula."""
        text = " ".join("".join(each if each >= " " else " " for each in text).split())
        font = FontProperties(family=families_for([text]), size=size * self._zoom)
        needed = text_length(text, font)
        if needed > width:
            font.set_size(font.get_size() * max(0.99 * width / needed, _SMALLEST))
            text = fitted(text, width, partial(text_length, font=font))
        style = {"color": INK, "va": "center_baseline"} | style
        self._sheet.text(left, middle, text, fontproperties=font, parse_math=False, **style)


def text_length(text: str, font: FontProperties) -> float:
    """In millimetres."""
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] * MM_PER_INCH / 72
