"""Opens a raster input from what its user gives: paths, products or arrays, and the input's options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from rasterio.crs import CRS

from oboa.errors import OboaError, listing
from oboa.inputs.acquisition import find_date, read_sun_tags
from oboa.inputs.datasets import forget_downloads, goes_through_archive, in_folder, locate
from oboa.inputs.pixels.arrays import array_source
from oboa.inputs.pixels.categories import with_legend
from oboa.inputs.pixels.length_units import metres_in
from oboa.inputs.pixels.mosaics import are_tiles, covering_grid
from oboa.inputs.pixels.mosaics import mosaic as mosaic_of
from oboa.inputs.pixels.raster_files import file_source
from oboa.inputs.pixels.sources import RasterSource
from oboa.inputs.products.assembly import ProductChoices, product_sources
from oboa.inputs.products.band_files import with_product_meaning, with_user_factors
from oboa.inputs.products.finding import is_product, read_products
from oboa.inputs.products.sentinel2 import MTD
from oboa.inputs.rasters import RasterInput
from oboa.inputs.xarray_inputs import Variable, variables_of
from oboa.runtime.keys import key_of
from oboa.scene.grid import Grid, parse_crs


def open_raster(
    name: str,
    source: Any,
    *,
    bands: Sequence[str] | None = None,
    categorical: bool | None = None,
    angular: bool = False,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    legend: Mapping[Any, str] | None = None,
    dates: Sequence[Any] | None = None,
    unit: str | None = None,
    clouds: str | None = None,
    mosaic: bool = False,
    online: bool = False,
    raw: bool = False,
    metadata: str | os.PathLike[str] | None = None,
    crs: Any = None,
    like: Grid | None = None,
) -> RasterInput:
    """Read the headers of a raster input.

    Parameters
    ----------
    name : the input's name, which a single band takes too.
    source : a path, GDAL dataset name or URL; a product; an array, DataArray or Dataset; a list of those,
        which are band files, tiles or dates; or a mapping from band names to them.
    bands : names for all bands, in order, in place of the file's. Of a product, the bands to stack.
    categorical : whether values are codes, which are never interpolated.
    angular : whether values are directions, which are not interpolated either.
    nodata : the stored value that means no data, in place of the file's.
    scale, offset : a value is its stored number times `scale`, plus `offset`. Each replaces the file's own.
    legend : names for codes, such as {41: "forest"}.
    dates : the date of each band, or one for all, in place of those in their metadata and names.
    unit : the unit of heights, such as "cm" or "ft", in place of the file's.
    clouds : "keep" leaves a product's clouds unmasked.
    mosaic : whether several files or products are tiles of one image, whatever their overlap and dates.
    online : whether a STAC item in a local file may name assets on a server.
    raw : whether to take files as GDAL alone reads them, whatever their names and side files say.
    metadata : a Landsat MTL file, for the sun's angles, or a Sentinel-2 metadata file, for the offset.
    crs : the CRS, where the source has none, as with a world file, or a wrong one.
    like : the grid on which a plain array lies.
    """
    if scale == 0:
        raise OboaError(f"The input '{name}' has a scale of 0, which would erase its values. Remove it.")
    if hasattr(source, "data_vars"):
        source = variables_of(name, source)
    elif isinstance(source, Mapping):
        bands, source = list(source) if bands is None else bands, list(source.values())
    listed = source if isinstance(source, list | tuple) else [source]
    parts = [locate(os.fspath(part)) if isinstance(part, str | os.PathLike) else part for part in listed]
    metadata = None if metadata is None else locate(os.fspath(metadata))
    offsets_file = metadata if metadata and MTD.fullmatch(in_folder(metadata)[1].rpartition("/")[2]) else None

    for archive in (part for part in parts if isinstance(part, str) and goes_through_archive(part)):
        forget_downloads(archive)

    if _are_products(name, parts):
        products = [product for part in parts for product in read_products(part, online=online)]
        choices = ProductChoices(name, bands, clouds == "keep", mosaic, nodata, scale, offset)
        sources, bands = product_sources(products, choices), None
        sources = [_with_crs(each, parse_crs(name, crs)) for each in sources] if crs is not None else sources
    elif clouds == "mask":
        raise OboaError(
            f"'{name}' is no product, so it has no cloud mask. Give the product's folder as the path."
        )
    else:
        names = [str(band) for band in bands or ()] if len(parts) == 1 or mosaic else []
        categorical = True if legend else categorical
        files = [
            _open_part(name, part, categorical, nodata, names, raw, like, scale is not None) for part in parts
        ]
        files = [_with_crs(each, parse_crs(name, crs)) for each in files] if crs is not None else files
        names_all = len(bands or ()) == sum(len(each.bands) for each in files)
        mosaic = mosaic or (not (raw or names_all) and are_tiles(name, files))
        own_names = _names_by_file(files, bands or ()) if names_all else [names] * len(files)
        described = [
            [each] if raw or not isinstance(part, str) else with_product_meaning(each, offsets_file, called)
            for part, each, called in zip(parts, files, own_names, strict=True)
        ]
        described = [[with_user_factors(name, each, scale, offset) for each in file] for file in described]
        sources = _as_tiles(described) if mosaic else [each for file in described for each in file]

    sources = [_as_described(each, categorical, angular, legend) for each in sources]
    if metadata and not offsets_file:
        sources = [_with_sun(each, metadata) for each in sources]
    if unit is not None:
        if not (metres := metres_in(unit)):
            raise OboaError(f"The unit of '{name}', '{unit}', is no unit of length. Write m, cm, mm or ft.")
        sources = [each.with_bands(metres_per_unit=metres) for each in sources]
    return RasterInput(name, _with_dates(name, sources, dates) if dates else sources, bands)


def _with_dates(name: str, sources: list[RasterSource], given: Sequence[Any]) -> list[RasterSource]:
    count = sum(len(source.bands) for source in sources)
    if len(given) not in (1, count):
        raise OboaError(
            f"The input '{name}' has {count} bands, but {len(given)} dates. Give one for each band."
        )
    for unreadable in (each for each in given if not find_date(str(each))):
        raise OboaError(f"'{unreadable}', among the dates of '{name}', is no date. Write it like 2015-07-11.")
    dates = cycle(find_date(str(each)) for each in given)
    dated = [tuple(replace(band, date=next(dates)) for band in source.bands) for source in sources]
    return [
        replace(each, bands=bands, key=key_of(each.key, bands))
        for each, bands in zip(sources, dated, strict=True)
    ]


def _are_products(name: str, parts: Sequence[Any]) -> bool:
    if not parts:
        raise OboaError(f"The input '{name}' lists no files. Give a path, or one for each band.")
    kinds = set(map(is_product, parts))
    if len(kinds) > 1:
        raise OboaError(
            f"The input '{name}' mixes products with other files. Give each kind an input of its own."
        )
    return kinds.pop()


def _open_part(
    name: str,
    part: Any,
    categorical: bool | None,
    nodata: float | None,
    names: Sequence[str],
    raw: bool,
    like: Grid | None,
    scaled: bool,
) -> RasterSource:
    if isinstance(part, str):
        _refuse_folder_of_bands(part)
        return file_source(part, categorical=categorical, nodata=nodata, names=names, raw=raw)
    if hasattr(part, "columns"):
        raise OboaError(
            f"The input '{name}' is given a table with no geometry. Make it a GeoDataFrame, for example with "
            "geopandas.points_from_xy, or save it as CSV and give that file."
        )
    if hasattr(part, "ndim") or isinstance(part, Variable):
        return array_source(
            name, part, categorical=bool(categorical), nodata=nodata, like=like, scaled=scaled
        )
    raise OboaError(
        f"The input '{name}' is given a {type(part).__name__}. Give a path, an array or a DataArray."
    )


def _refuse_folder_of_bands(address: str) -> None:
    folder = Path(address)
    if product := next((each for each in folder.parents if each.suffix == ".SAFE" and folder.is_dir()), None):
        raise OboaError(f"{folder.name} is a folder inside a product. Give the whole product: {product}")
    files = sorted(each.name for each in folder.glob("*") if each.suffix.lower() in (".tif", ".jp2"))
    if files:
        raise OboaError(
            f"{address} is a folder of rasters ({listing(files, 3)}) without a product's metadata file. Put "
            "its *_MTL.txt or MTD_MSIL*.xml there, or list the files as the path."
        )


def _names_by_file(files: Sequence[RasterSource], bands: Sequence[str]) -> list[list[str]]:
    remaining = map(str, bands)
    return [list(islice(remaining, len(each.bands))) for each in files]


def _as_tiles(files: list[list[RasterSource]]) -> list[RasterSource]:
    """Mosaics of files, each of which may have been split into several sources."""
    grid = covering_grid([file[0] for file in files])
    if len(set(map(len, files))) > 1:
        raise OboaError(f"{files[0][0].label} and the other tiles differ in their bands. Check the files.")
    return [mosaic_of(parts, grid) for parts in zip(*files, strict=True)]


def _as_described(
    source: RasterSource, categorical: bool | None, angular: bool, legend: Mapping[Any, str] | None
) -> RasterSource:
    """The source as the user describes its values. A quality band beside the stack stays what it is."""
    if source.bands[0].aside and source.bands[0].role:
        return source
    if categorical and source.categories is None:
        source = replace(source, categories={}, key=key_of(source.key, "categorical"))
    if angular:
        source = replace(source, angular=True, key=key_of(source.key, "angular"))
    return with_legend(source, legend) if legend else source


def _with_crs(source: RasterSource, crs: CRS) -> RasterSource:
    if source.grid == Grid.of_pixels(source.grid.shape):
        raise OboaError(
            f"{source.label} has no position, so a CRS cannot place it. Put its world file beside it, or "
            "remove 'crs'."
        )
    return replace(
        source,
        grid=replace(source.grid, crs=crs),
        clouds=source.clouds and _with_crs(source.clouds, crs),
        parts=tuple(_with_crs(part, crs) for part in source.parts),
        key=key_of(source.key, crs.to_wkt()),
    )


def _with_sun(source: RasterSource, metadata: str) -> RasterSource:
    sun = read_sun_tags(metadata)
    tags = sun | {tag: value for tag, value in source.tags.items() if tag not in sun}
    folder, member = in_folder(metadata)
    return replace(
        source, tags=tags, paths=(*source.paths, *folder.paths(member)), key=key_of(source.key, sun)
    )
