"""Drawing a scene and its objects as north-up pictures. Every map, on any medium, is made of these."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from oboa.export.colors import rgb
from oboa.report.overview import label_overview, layer_overview, outline_pixels, overview_shape, stretch
from oboa.runtime.blocks import Raster
from oboa.runtime.workspace import Workspace
from oboa.scene.grid import Grid
from oboa.scene.layer import Layer
from oboa.scene.layers.terrain import surface_layer

# The colour of outlines where the image shows through the objects.
_OUTLINE = 20, 20, 20, 170
# A hillshade is never more opaque than this, so that colours can still be found in the legend.
_MOST_SHADE, _SHADE_CONTRAST = 0.3, 3


class MapView:
    """Draws RGBA pictures that fill the grid's bounds, to one scale across and down.

    Attributes
    ----------
    size : the pictures' width and height in pixels, of which the larger is `longest`.
    metres : the ground that one of their pixels spans.
    """

    def __init__(self, grid: Grid, workspace: Workspace, longest: int) -> None:
        self._grid, self._workspace = grid, workspace
        self._sampled_shape = overview_shape(grid.shape, longest)
        sides = ground_steps(grid) * grid.shape[::-1]
        extent = np.abs(sides).sum(axis=1)
        self.metres = float(extent.max() / longest)
        size = np.maximum(np.round(extent / self.metres), 1)
        self.size = int(size[0]), int(size[1])
        # An affine map from a place in the picture to its column and row, as shares of the grid.
        to_shares, origin = np.linalg.inv(sides), np.minimum(sides, 0).sum(axis=1)
        self._to_grid = np.column_stack([to_shares * extent / size, to_shares @ origin])

    def image(self, layers: Sequence[Layer]) -> Image.Image:
        """One layer as grey, or three as red, green and blue."""
        return self._turned(stretch(layer_overview(layers, self._sampled_shape, self._workspace)))

    def objects(self, labels: Raster, colors: np.ndarray, *, outline_from: float = np.inf) -> Image.Image:
        """Each object in its colour, a row of RGBA bytes. Ground without objects stays clear.

        Outlines would hide small objects, so they are drawn only if the picture has at least
        `outline_from` pixels for each object.
        """
        sampled = label_overview(labels, self._sampled_shape, self._workspace)
        shown = np.asarray(self._turned(sampled.astype(np.int32)))
        packed = np.insert(np.ascontiguousarray(colors).view(np.uint32).ravel(), 0, 0).take(shown)
        picture = packed[..., np.newaxis].view(np.uint8)
        if shown.size >= outline_from * max(len(colors), 1):
            outline = outline_pixels(shown)
            if (colors[:, 3] < 255).all():
                picture[outline] = _OUTLINE
            else:
                # Where colours differ they show the border, and a line would hide thin objects.
                picture[outline & ~outline_pixels(packed), :3] //= 2
        return Image.fromarray(picture)

    def relief(self, elevation: Layer) -> Image.Image:
        """A hillshade to lay over colours: black on shaded slopes, white on lit ones, clear on the flat."""
        light = surface_layer(_light_gained, elevation, self._grid)
        sampled = np.nan_to_num(layer_overview([light], self._sampled_shape, self._workspace)[0])
        gained = np.asarray(self._turned(sampled.astype(np.float32), Image.Resampling.BILINEAR))
        picture = np.empty((*gained.shape, 4), np.uint8)
        picture[..., :3] = np.where(gained > 0, np.uint8(255), np.uint8(0))[..., np.newaxis]
        picture[..., 3] = 255 * _MOST_SHADE * np.tanh(np.abs(gained) * _SHADE_CONTRAST)
        return Image.fromarray(picture)

    def _turned(self, pixels: np.ndarray, blend: Image.Resampling = Image.Resampling.NEAREST) -> Image.Image:
        source = Image.fromarray(pixels)
        coefficients = self._to_grid * [[source.width], [source.height]]
        return source.transform(self.size, Image.Transform.AFFINE, coefficients.ravel().tolist(), blend)


def _light_gained(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """How much more light a slope gets than flat ground, from a sun 45° high in the north-west."""
    return (0.5 * (east - north) + 0.5**0.5) / np.sqrt(1 + east * east + north * north) - 0.5**0.5


def ground_steps(grid: Grid) -> np.ndarray:
    """Metres to the right and down on a north-up map (rows), for a step of one column and one row."""
    rows, cols = grid.shape
    to_map = np.array(grid.transform[:6], float).reshape(2, 3)[:, :2]
    ground = grid.steps(rows / 2, cols / 2).reshape(2, 2)
    metres_per_unit = np.linalg.norm(ground @ np.linalg.inv(to_map), axis=0)
    return np.diag(metres_per_unit * [1, -1]) @ to_map


def class_colors(codes: np.ndarray, colors: Sequence[str]) -> np.ndarray:
    """Each object's RGBA bytes, from its class code and the classes' colours as "#rrggbb"."""
    return np.array([[*rgb(color), 255] for color in colors], np.uint8).take(codes, axis=0)
