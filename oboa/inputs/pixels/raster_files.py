"""Reads the header of a raster file, and gives the means to read its pixels."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from oboa.errors import OboaError, listing
from oboa.inputs.acquisition import date_on_time_axis
from oboa.inputs.datasets import (
    forget_downloads,
    goes_through_archive,
    guarded,
    local_files,
    open_dataset,
    opened,
)
from oboa.inputs.pixels.categories import read_categories, value_table
from oboa.inputs.pixels.length_units import metres_in, other_unit
from oboa.inputs.pixels.sources import BandHeader, Pixels, RasterSource, Reader
from oboa.inputs.products.sensors import sentinel2_role
from oboa.runtime.blocks import Window
from oboa.runtime.keys import key_of
from oboa.scene.grid import Grid

# Formats that can only be decoded from the top.
_SEQUENTIAL_DRIVERS = {"PNG", "JPEG", "GIF", "BIGGIF", "WEBP", "AAIGrid", "XYZ"}
# GDAL serves a huge strip of bytes as if it were many, but can only decode that from the top too.
_LARGE_STRIP_BYTES = 2**23
# In these formats a fourth band can only be transparency.
_PICTURE_DRIVERS = {"PNG", "WEBP", "GIF", "BMP", "TGA"}
# A band marked as alpha is probed at these shares of the height and width, until a few probes hold values.
_PROBED_PLACES, _PROBES, _PROBE_REACH = (0.5, 0.3, 0.7, 0.1, 0.9), 5, 16


def file_source(
    name: str,
    *,
    categorical: bool | None = None,
    nodata: float | None = None,
    names: Sequence[str] = (),
    raw: bool = False,
    in_product: bool = False,
) -> RasterSource:
    """Read a dataset's header.

    Parameters
    ----------
    categorical : whether the values are codes; by default, they are if the file names their classes.
    names : the user's names for the bands.
    raw : whether to go by GDAL's own reading alone, and use nothing else that the file says of its bands.
    in_product : whether a product's metadata describe it, so that it has no side files to look for.
    """
    paths = local_files(name)
    # The bands in an archive share its downloads, so those are forgotten once, when the input is opened.
    if not goes_through_archive(name):
        forget_downloads(name)
    with opened(name, alone=in_product) as dataset:
        _require_plain_raster(name, dataset)
        _require_whole(name, dataset)
        alpha = _alpha_band(dataset, names, raw)
        indexes = [index for index in dataset.indexes if index != alpha]
        bands = tuple(_band(dataset, index, nodata) for index in indexes)
        bands = bands if raw else _with_band_tags(dataset, indexes, bands)
        dtype = np.result_type(*(dataset.dtypes[index - 1] for index in indexes))
        decoding = _Decoding(indexes, dtype, alpha, _mask_bands(dataset, indexes), None)
        categories = _categories(dataset, categorical, raw)
        if categories and not raw and (table := value_table(name)):
            paths = tuple(dict.fromkeys([*paths, table.resolve()]))
        palette = _palette(dataset, bands[0].nodata) if categories is None and len(bands) == 1 else None
        if palette is not None:
            bands = tuple(BandHeader(colour=colour) for colour in ("red", "green", "blue"))
            dtype, decoding = palette.dtype, replace(decoding, palette=palette)
        plain = dataset.transform.is_identity and not dataset.crs
        grid = Grid(dataset.shape, dataset.transform, dataset.crs or None)
        packed_bytes = int(dataset.get_tag_item("BLOCK_SIZE_0_0", "TIFF", bidx=1) or 0)
        return RasterSource(
            label=name,
            grid=Grid.of_pixels(dataset.shape) if plain else grid,
            bands=bands,
            dtype=dtype,
            key=key_of(name, bands, categories),
            reading=partial(_reading_file, name, in_product, decoding),
            masked=bool(alpha or decoding.masks) or (palette is not None and not palette[3].all()),
            # A VRT hides how its sources are laid out. Whole rows suit both strips and tiles.
            tile=(1, dataset.width) if dataset.driver == "VRT" else dataset.block_shapes[0],
            url="" if paths else name,
            packed_bytes=packed_bytes,
            sequential=dataset.driver in _SEQUENTIAL_DRIVERS
            or (dataset.block_shapes[0][0] == 1 and packed_bytes > _LARGE_STRIP_BYTES),
            categories=categories,
            # GDAL files what it finds in a Landsat MTL file beside the image under IMD.
            tags=dataset.tags() | dataset.tags(ns="IMD"),
            paths=paths,
        )


def _categories(dataset: DatasetReader, categorical: bool | None, raw: bool) -> dict[int, str] | None:
    if categorical or "CLASS_NAMES" in dataset.tags():
        return read_categories(dataset)
    could_be_codes = dataset.count == 1 and "int" in dataset.dtypes[0]
    if raw or categorical is False or not could_be_codes:
        return None
    return read_categories(dataset) or None


def _require_plain_raster(name: str, dataset: DatasetReader) -> None:
    if not dataset.count:
        parts = [part for tag, part in dataset.tags(ns="SUBDATASETS").items() if tag.endswith("_NAME")]
        raise OboaError(
            f"{name} holds several rasters or none. Give one of these as the path: "
            f"{listing(parts) or 'none'}."
        )
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise OboaError(
            f"{name} holds complex numbers. Convert them to real ones first, such as amplitude or intensity."
        )
    if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
        raise OboaError(
            f"{name} is placed by control points or a sensor model, not on a map grid. Rectify it first, "
            "for example with gdalwarp."
        )
    if dataset.transform.is_degenerate:
        raise OboaError(f"{name} has pixels of size 0. Mend its georeferencing or its world file.")


def _require_whole(name: str, dataset: DatasetReader) -> None:
    """Refuse an ENVI file that is cut short. GDAL would read zeros past its end, and give no error."""
    if dataset.driver != "ENVI" or not Path(name).is_file() or "file_compression" in dataset.tags(ns="ENVI"):
        return
    size = dataset.count * dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    if Path(name).stat().st_size < size:
        raise OboaError(
            f"{name} is shorter than the {size:,} bytes that its header describes. Copy it whole."
        )


def _alpha_band(dataset: DatasetReader, names: Sequence[str], raw: bool) -> int | None:
    """The number of the band that holds transparency, if any does.

    GDAL marks any fourth byte band as alpha, near infrared too. So a band's name decides, or else its values.
    """
    if dataset.count == 1 or ColorInterp.alpha not in dataset.colorinterp:
        return None
    index = dataset.colorinterp.index(ColorInterp.alpha) + 1
    if len(names) == dataset.count - 1:
        return index
    if name := names[index - 1] if len(names) == dataset.count else dataset.descriptions[index - 1]:
        return index if re.search("alpha|mask|transp|opacity", name, re.I) else None
    return index if raw or dataset.driver in _PICTURE_DRIVERS or not _is_graded(dataset, index) else None


def _is_graded(dataset: DatasetReader, index: int) -> bool:
    """Whether a band varies as a measurement does. Transparency has one value over most of an image."""
    shown: list[np.ndarray] = []
    for row, col in product(_PROBED_PLACES, repeat=2):
        top, left = int(row * dataset.height), int(col * dataset.width)
        probe = Window(top, left, top, left).grown(_PROBE_REACH).clipped(dataset.shape)
        values = dataset.read(index, window=_span(probe))
        shown += [values[values > 0]] if values.any() else []
        if len(shown) == _PROBES:
            break
    levels, counts = np.unique(np.concatenate([np.empty(0), *shown]), return_counts=True)
    return len(levels) > 2 and counts[-1] < counts.sum() / 2


def _mask_bands(dataset: DatasetReader, indexes: list[int]) -> list[int]:
    """The bands whose masks must be read: all if they have their own, the first if they share one."""
    flags = [dataset.mask_flag_enums[index - 1] for index in indexes]
    if not all(flags):
        return indexes
    return indexes[:1] if MaskFlags.per_dataset in flags[0] and MaskFlags.alpha not in flags[0] else []


def _with_band_tags(
    dataset: DatasetReader, indexes: list[int], bands: tuple[BandHeader, ...]
) -> tuple[BandHeader, ...]:
    """Apply an ENVI header's list of bad bands, and the factors that GDAL's Sentinel-2 driver lists."""
    good = [float(flag) for flag in re.findall(r"\d+(?:\.\d*)?", dataset.tags(ns="ENVI").get("bbl", ""))]
    if len(good) == len(bands) and any(good):
        bands = tuple(replace(band, aside=not flag) for band, flag in zip(bands, good, strict=True))
    tags = dataset.tags()
    unit = float(tags.get("BOA_QUANTIFICATION_VALUE") or tags.get("QUANTIFICATION_VALUE") or 0)
    if not unit or dataset.dtypes[0] != "uint16":
        return bands
    described = zip(bands, map(dataset.tags, indexes), strict=True)
    return tuple(_in_reflectance(band, band_tags, unit) for band, band_tags in described)


def _in_reflectance(band: BandHeader, tags: dict[str, str], unit: float) -> BandHeader:
    role = sentinel2_role(tags.get("BANDNAME", ""))
    if not role or (band.scale, band.offset) != (1, 0):
        return band
    shift = float(tags.get("BOA_ADD_OFFSET") or tags.get("RADIO_ADD_OFFSET") or 0)
    return replace(band, scale=1 / unit, offset=shift / unit, nodata=band.nodata or 0, role=role)


def _band(dataset: DatasetReader, index: int, nodata: float | None) -> BandHeader:
    position = index - 1
    # A picture's transparent colour is nodata only where all bands have it, which the mask knows.
    if nodata is None and "NODATA_VALUES" not in dataset.tags():
        nodata = dataset.nodatavals[position]
    colour = dataset.colorinterp[position].name
    tags = {tag.lower(): text for tag, text in dataset.tags(index).items()}
    unit = dataset.units[position] or tags.get("units") or tags.get("unit")
    crs = dataset.crs.to_dict() if dataset.crs else {}
    unit = unit or crs.get("vunits") or ""
    return BandHeader(
        description=dataset.descriptions[position] or "",
        colour="" if colour in ("undefined", "gray", "grey", "palette", "alpha") else colour,
        nodata=nodata,
        scale=dataset.scales[position],
        offset=dataset.offsets[position],
        metres_per_unit=metres_in(unit) or crs.get("vto_meter"),
        other_unit=other_unit(unit),
        date=date_on_time_axis(dataset.tags(index), dataset.tags()) if dataset.driver == "netCDF" else None,
    )


def _palette(dataset: DatasetReader, nodata: float | None) -> np.ndarray | None:
    """The red, green, blue and opacity of each code, with shape (4, codes); None if there is no palette."""
    if dataset.colorinterp[0] != ColorInterp.palette or dataset.dtypes[0] not in ("uint8", "uint16"):
        return None
    colours = dataset.colormap(1)
    palette = np.full((4, max(colours) + 1), 255, np.uint8)
    palette[:, list(colours)] = np.transpose(list(colours.values()))
    palette[3, np.arange(palette.shape[1]) == nodata] = 0
    return palette


@dataclass(frozen=True, eq=False)
class _Decoding:
    """Which bands of a dataset to read, and what hides its pixels."""

    indexes: list[int]
    dtype: np.dtype
    alpha: int | None
    masks: list[int]
    palette: np.ndarray | None

    def read(self, dataset: DatasetReader, window: Window) -> Pixels:
        span = _span(window)
        if len(set(dataset.dtypes)) == 1:
            values = dataset.read(self.indexes, window=span)
        else:
            values = np.stack(
                [dataset.read(index, window=span, out_dtype=self.dtype) for index in self.indexes]
            )
        opacities = [dataset.read(self.alpha, window=span)] if self.alpha else []
        if self.masks:
            opacities.append(dataset.read_masks(self.masks, window=span))
        if self.palette is not None:
            colours = self.palette.take(values[0], axis=1, mode="clip")
            values = colours[:3]
            opacities += [] if self.palette[3].all() else [colours[3]]
        return values, reduce(np.logical_or, [each == 0 for each in opacities]) if opacities else None


def _span(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window.top, window.bottom), (window.left, window.right)


@contextmanager
def _reading_file(name: str, alone: bool, decoding: _Decoding, cache: int) -> Iterator[Reader]:
    def read(window: Window) -> Pixels:
        # The guard covers each read alone, because the caller may read from a URL in between.
        with guarded(name):
            return decoding.read(dataset, window)

    with rasterio.Env(GDAL_CACHEMAX=cache), open_dataset(name, alone=alone) as dataset:
        yield read
