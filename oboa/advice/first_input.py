"""The inputs of a ruleset that oboa writes: the files, their bands, an untagged collar and the extent."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from oboa.advice.ruleset_text import as_options, commented, free_name, option_lines, quoted_path
from oboa.errors import OboaError, listing
from oboa.inputs.extents import extent_entry
from oboa.inputs.products.sensors import sentinel2_role
from oboa.inputs.rasters import RasterInput
from oboa.project.project import Project
from oboa.runtime.blocks import Window
from oboa.runtime.files.outputs import Outputs
from oboa.runtime.progress import log
from oboa.runtime.workspace import Workspace
from oboa.scene.alignment import whole_pixel_offset
from oboa.scene.grid import Grid

_ROLES = {
    "blue": r"(\w+_)?blue",
    "green": r"(\w+_)?green",
    "red": r"(\w+_)?(?<!infra_)red",
    "nir": r"(\w+_)?(nir|near_?(infra_?red|ir))(_?0?8)?",
    "swir1": r"(\w+_)?swir(_?1|16)?",
}
# These bands are made to measure the air: its aerosols, water vapour and cirrus.
_OF_THE_AIR = r"(\w+_)?(coastal|aerosols?|nir09|water_?vapou?r|wvp|cirrus)(_\w+)?"
# Programs fill the ground around an image with one of these. White is also the colour of a bright roof.
_FILLS, _WHITE = (0, -9999, -32767, -32768, 32767, 65535), 255
# A collar shows as a run of this many pixels along the image's edge, equal in every band.
_RUN = 16
_EXTENT_FILE = "extent.gpkg"


class FirstInputs:
    """Opens an image and further inputs in a project, and describes them with paths that count from `folder`.

    Attributes
    ----------
    lines : those of the ruleset's section `inputs`, so far.
    """

    def __init__(self, image: Any, folder: Path, bands: Sequence[str] | None, extent: Any) -> None:
        given = as_options(image) | ({"bands": list(bands)} if bands else {})
        project = Project({"image": given}, extent=extent)
        fill = collar_value(project.scene.image, project.scene.grid, project.workspace)
        if fill is not None:
            log.info(
                f"The image has a border of {fill}, which counts as nodata. If it is ground, remove "
                "`nodata:`."
            )
            given["nodata"] = fill
            project = Project({"image": given}, extent=extent)
        self.project, self._folder, self._extent = project, folder, extent
        self.lines = ["image:", *(f"  {line}" for line in _image_lines(given, project.scene.image, folder))]

    def add_dem(self, dem: str | Path) -> str:
        """Add an elevation model, and return its name."""
        project, name = self.project, free_name("elevation", self.project.ruleset.inputs)
        project.define(inputs={name: dem})
        if isinstance(project.ruleset.inputs[name], dict) or name in project.ruleset.samples:
            raise OboaError(f"{dem} is no elevation model. Give --dem a raster with one band of heights.")
        self.lines.append(
            commented(f"{name}: {quoted_path(dem, self._folder)}", "aligned to the image for you")
        )
        return name

    def ground_layers(self) -> list[str]:
        """The layers to segment and learn by: the image, or those of its bands that show the ground."""
        image = self.project.scene.image
        ground = ground_bands(image)
        if air := [band for band in image.bands if band not in ground]:
            log.info(f"Left out, as showing the air more than the ground: {listing(air)}.")
        return ground if air else [image.name]

    def save_extent(self, outputs: Outputs) -> None:
        """Write an extent that was given as shapes to a file, since a ruleset can only name one."""
        if self._extent is None or isinstance(extent_entry(self._extent, {}).get("path", ""), str | PathLike):
            return
        from geopandas import GeoSeries

        grid = self.project.scene.grid
        with outputs.writing(_EXTENT_FILE) as path:
            GeoSeries([grid.footprint], crs=grid.crs).to_file(path, layer="extent")
        self._extent = self._folder / _EXTENT_FILE

    def text(self, others: Mapping[str, Sequence[str]]) -> str:
        """The inputs, the extent and the other sections that have any lines, indented under their titles."""
        sections = {
            commented("inputs:", "paths count from this file"): self.lines,
            "extent:": [] if self._extent is None else _extent_lines(self._extent, self._folder),
            **others,
        }
        return "".join(
            f"\n{title}\n" + "".join(f"  {line}".rstrip() + "\n" for line in lines)
            for title, lines in sections.items()
            if lines
        )


def band_roles(image: RasterInput) -> dict[str, str]:
    """The band that serves as each of blue, green, red, nir and swir1, where its metadata or name says so."""
    roles: dict[str, str] = {}
    for band, own in reversed(_mission_roles(image).items()):
        named = [role for role, pattern in _ROLES.items() if re.fullmatch(pattern, band.lower())]
        role = named[0] if named else own
        # A product's own nir is preferred to its nir08.
        if role in _ROLES and roles.get(role) != role:
            roles[role] = band
    return roles


def ground_bands(image: RasterInput) -> list[str]:
    """The stack, less the bands whose metadata or names say that they show the air, as a product's is."""
    ground = [
        band
        for band, role in _mission_roles(image).items()
        if not any(re.fullmatch(_OF_THE_AIR, name) for name in (role, band.lower()))
    ]
    # A product has such bands in its stack only if they were asked for.
    return ground if ground and not image.is_product else list(image.bands)


def _mission_roles(image: RasterInput) -> dict[str, str]:
    """Each band's common name by its metadata, or by a number as in B04 or T33_B04_10m; "" if unknown."""
    numbered = [next(filter(None, map(sentinel2_role, band.split("_"))), "") for band in image.bands]
    # Band numbers mean different things from sensor to sensor. Only Sentinel-2 has a band 8A.
    is_sentinel2 = sentinel2_role("B8A") in numbered
    described = zip(image.bands, image.headers, numbered, strict=True)
    return {band: header.role or (role if is_sentinel2 else "") for band, header, role in described}


def collar_value(image: RasterInput, grid: Grid, workspace: Workspace) -> int | None:
    """The stored number that surrounds an image whose files declare no nodata, if one does."""
    sources = [part for source in image.sources for part in source.parts or [source]]
    if image.categories is not None or any(header.nodata is not None for header in image.headers):
        return None
    # A single band of floats, such as heights above the ground, has zeros that mean something.
    fills = _FILLS[1:] if len(image.bands) == 1 and sources[0].dtype.kind == "f" else _FILLS
    if any(source.masked for source in sources):
        return None
    found: Counter[int] = Counter()
    for window in _edge_runs(grid):
        stored = image.excerpt(
            window.moved(*whole_pixel_offset(image.grid, grid) or (0, 0)), workspace, stored=True
        )
        found.update(fill for fill in (*fills, _WHITE) if (stored == fill).all())
    return next((fill for fill, count in found.most_common() if fill != _WHITE or count > 2), None)


def _edge_runs(grid: Grid) -> list[Window]:
    """Runs of pixels at the corners, and halfway along each side."""
    height, width = grid.shape
    lefts, top = (0, max(width - _RUN, 0) // 2, max(width - _RUN, 0)), max(height - _RUN, 0) // 2
    runs = [Window(row, left, row + 1, left + _RUN) for row in (0, height - 1) for left in lefts]
    runs += [Window(top, col, top + _RUN, col + 1) for col in (0, width - 1)]
    return [run.clipped(grid.shape) for run in runs]


def _image_lines(given: Mapping[str, Any], image: RasterInput, folder: Path) -> list[str]:
    """The options of an image as lines of YAML, with its bands' names, and paths that count from `folder`."""
    path = given["path"]
    others = {option: value for option, value in given.items() if option not in ("path", "bands")}
    lines = option_lines({"path": [*path.values()] if isinstance(path, Mapping) else path} | others, folder)
    # Of a product, `bands` chooses the stack. Of other files it names every band.
    names = (
        list(dict.fromkeys(header.role for header in image.headers)) if image.is_product else image.all_bands
    )
    if len(names) > 1 or "bands" in given or isinstance(path, Mapping):
        listed = f"bands: [{', '.join(map(_band_name, names))}]"
        lines += textwrap.wrap(listed, 98, subsequent_indent="  ", break_long_words=False)
    return lines


def _extent_lines(extent: Any, folder: Path) -> list[str]:
    entry = dict(extent_entry(extent, {}))
    if "bounds" in entry:
        entry["bounds"] = [float(edge) for edge in entry["bounds"]]
    return option_lines(entry, folder)


def _band_name(name: str) -> str:
    return f'"{name}"' if name.lower() in ("null", "true", "false") else name
