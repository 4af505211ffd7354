"""A PNG of a class map beside its image, with a legend and a scale bar.

Every run draws one, so it uses Pillow: importing matplotlib alone takes several times as long.
"""

import math
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from oboa.expressions.classes import ClassTree
from oboa.report.lettering import draw_text, text_width
from oboa.report.map_key import FAINT_INK, FRAME, INK, fitted, legend_entries, length_text, round_length
from oboa.report.map_view import MapView, class_colors
from oboa.runtime.blocks import Raster
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer

# Sizes in pixels of the picture.
PANEL = 720
MARGIN = 24
LINE = 28
SWATCH = 18
LONGEST_NAME = 320
LEAST_OUTLINED_PIXELS = 400  # for each object, on average
LEGEND_ROWS, LEGEND_COLUMNS = PANEL // LINE, 3


def draw_map(
    path: str | Path,
    labels: Raster,
    codes: np.ndarray,
    tree: ClassTree,
    grid: Grid,
    workspace: Workspace,
    *,
    image: Sequence[Layer] = (),
    title: str = "",
    dissolve: bool = False,
) -> None:
    """Draw the objects' classes, and list those that occur.

    Parameters
    ----------
    codes : each object's index into `tree`.
    image : one layer, or three as red, green and blue, to show beside the map.
    dissolve : draw no lines between objects of one class.
    """
    view = MapView(grid, workspace, PANEL)
    panels = []
    if image:
        caption = ", ".join(layer.name for layer in image if layer.name)
        (drawn,) = workspace.cache.arrays(("image panel", grid, *image), lambda: [view.image(image)])
        panels.append((caption or "Image", Image.fromarray(drawn)))
    panels.append(("Classes", class_panel(view, labels, codes, tree.colors, dissolve)))
    entries = [
        (_fitted(name, LONGEST_NAME, 16), color)
        for name, color in legend_entries(codes, tree, LEGEND_ROWS * LEGEND_COLUMNS)
    ]

    width, height = view.size
    top = MARGIN + LINE + (LINE + 12 if title else 0)
    legend_left = MARGIN + len(panels) * (width + MARGIN)
    column_width = (
        SWATCH + 10 + MARGIN + math.ceil(max((text_width(name, 16) for name, _ in entries), default=0))
    )
    right = legend_left + column_width * math.ceil(len(entries) / LEGEND_ROWS)
    bottom = top + max(height + (LINE + 6 if grid.crs else 0), LINE * min(len(entries), LEGEND_ROWS))
    picture = Image.new("RGB", (max(right, PANEL), bottom + MARGIN), "white")
    pen = ImageDraw.Draw(picture)

    draw_text(picture, MARGIN, MARGIN + 14, _fitted(title, picture.width - 2 * MARGIN, 24), INK, 24)
    for index, (caption, panel) in enumerate(panels):
        left = MARGIN + index * (width + MARGIN)
        draw_text(picture, left, top - 13, _fitted(caption, width, 15), FAINT_INK, 15)
        picture.paste(panel, (left, top), panel)
        pen.rectangle((left - 1, top - 1, left + width, top + height), outline=FRAME)
    for index, (name, color) in enumerate(entries):
        column, row = divmod(index, LEGEND_ROWS)
        _draw_entry(picture, legend_left + column * column_width, top + row * LINE, name, color)
    if grid.crs:
        _draw_scale_bar(picture, MARGIN, top + height + LINE - 6, view.metres)
    picture.save(path, "PNG", compress_level=1, compress_type=zlib.Z_RLE)


def class_panel(
    view: MapView, labels: Raster, codes: np.ndarray, colors: Sequence[str], dissolve: bool = False
) -> Image.Image:
    """The class map alone."""
    outline_from = math.inf if dissolve else LEAST_OUTLINED_PIXELS
    return view.objects(labels, class_colors(codes, colors), outline_from=outline_from)


def _draw_entry(picture: Image.Image, left: int, top: int, name: str, color: str | None) -> None:
    if color:
        ImageDraw.Draw(picture).rectangle((left, top, left + SWATCH, top + SWATCH), color, FRAME)
    draw_text(picture, left + SWATCH + 10, top + SWATCH / 2, name, INK, 16)


def _draw_scale_bar(picture: Image.Image, left: int, middle: int, metres_per_pixel: float) -> None:
    metres = round_length(metres_per_pixel * PANEL / 3)
    length, pen = metres / metres_per_pixel, ImageDraw.Draw(picture)
    pen.rectangle((left, middle - 3, left + length, middle + 3), "white", INK)
    pen.rectangle((left, middle - 3, left + length / 2, middle + 3), INK)
    draw_text(picture, left + length + 10, middle, length_text(metres), INK, 15)


def _fitted(text: str, width: float, size: int) -> str:
    return fitted(text, width, partial(text_width, size=size))
