"""Opens the rasters of products as sources: one product, a mosaic of several, or a dated series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from oboa.errors import OboaError, listing, suggest
from oboa.inputs.acquisition import SUN_TAGS
from oboa.inputs.datasets import is_remote
from oboa.inputs.pixels.band_names import band_names
from oboa.inputs.pixels.mosaics import covering_grid, mosaic
from oboa.inputs.pixels.raster_files import file_source
from oboa.inputs.pixels.sources import CLEAR, CLOUD, FILL, Pixels, RasterSource
from oboa.inputs.products.band_files import formula, with_user_factors
from oboa.inputs.products.product import Product, ProductBand
from oboa.inputs.products.sensors import STACK
from oboa.runtime.blocks import Window
from oboa.runtime.keys import key_of

# Bit 0 of Landsat's quality band is fill. Bits 1 to 4 are dilated cloud, cirrus, cloud and shadow.
_QA_FILL_BIT, _QA_CLOUD_BITS = 0b1, 0b11110
# In Sentinel-2's scene classification, defective pixels, shadow, cloud and cirrus; in Level-1C, the last two.
_SCL_CLOUDS, _LEVEL_1C_CLOUDS = (1, 3, 8, 9, 10), (1, 2)
_REFLECTANCE_BANDS = ("coastal", "nir09", "cirrus", *STACK)


@dataclass(frozen=True)
class ProductChoices:
    """What the user asks of the products of the input `name`. See `open_raster`."""

    name: str
    bands: Sequence[str] | None = None
    keep_clouds: bool = False
    mosaic: bool = False
    nodata: float | None = None
    scale: float | None = None
    offset: float | None = None


def product_sources(products: Sequence[Product], choices: ProductChoices) -> list[RasterSource]:
    """The sources of an input. Products of one date make a mosaic, and those of several dates a series."""
    opened = [(product, _open_product(product, choices)) for product in products]
    if len(opened) == 1:
        return opened[0][1]
    grid = covering_grid([each for _, sources in opened for each in sources if not each.bands[0].aside])
    dates = {product.date for product in products}
    is_series = len(dates) > 1 and not choices.mosaic
    if is_series and None in dates:
        raise OboaError(f"Some items of '{choices.name}' have a date and some have none. Add `mosaic: true`.")
    tiles: dict[tuple[str, ...], list[RasterSource]] = {}
    for product, sources in sorted(opened, key=lambda each: str(each[0].date)) if is_series else opened:
        for source in sources:
            bands = tuple(
                replace(band, name=f"{band.name}_{product.date:%Y_%m_%d}")
                for band in source.bands
                if is_series
            )
            tile = replace(source, bands=bands or source.bands)
            tiles.setdefault(tuple(band.name for band in tile.bands), []).append(tile)
    # One sun stands for a whole input, so products of several dates have none.
    tags = _sun_tags(products) if len(dates) == 1 else {}
    joined = [replace(mosaic(parts, grid), tags=tags) for parts in tiles.values()]
    return joined if is_series or len(dates) == 1 else [each.with_bands(date=None) for each in joined]


def _open_product(product: Product, choices: ProductChoices) -> list[RasterSource]:
    """The sources of the product's stack, and then those of its other bands."""
    if not product.bands:
        raise OboaError(f"{product.title} has none of its band files. Download the whole product.")
    # On a server, each file that is opened costs several requests.
    wanted = {*choices.bands, product.quality} if choices.bands else None
    files = {
        band.file for band in product.bands if not (wanted and is_remote(band.file)) or band.name in wanted
    }
    sources = [
        _open_file(list(bands), choices)
        for file, bands in groupby(product.bands, lambda band: band.file)
        if file in files or len(product.bands) == 1
    ]
    if product.draw_quality and sources:
        sources.append(product.draw_quality(sources[0]).with_bands(name="qa"))
    places = {band.name: (source, index) for source in sources for index, band in enumerate(source.bands)}
    stack = _stack(product, places, choices)
    clouds = _clouds(product, {name: source for name, (source, _) in places.items()}, choices)
    ordered = [*stack, *(name for name in places if name not in stack)]
    finished = []
    for (source, aside), names in groupby(ordered, lambda name: (places[name][0], name not in stack)):
        part = source.only([places[name][1] for name in names]).with_bands(aside=aside, date=product.date)
        part = replace(part, paths=(*part.paths, *product.paths), tags={**part.tags, **_sun_tags([product])})
        # Beside the stack, the user's factors are meant only for the other bands of reflectance.
        is_reflectance = part.categories is None and part.bands[0].role in _REFLECTANCE_BANDS
        if is_reflectance or not aside:
            part = with_user_factors(choices.name, part, choices.scale, choices.offset)
        if clouds and part.categories is None:
            part = replace(
                part, clouds=clouds, paths=(*part.paths, *clouds.paths), key=key_of(part.key, clouds.key)
            )
        finished.append(part)
    note = _note(product, finished[0], choices)
    return [replace(source, note=note) for source in finished]


def _open_file(bands: list[ProductBand], choices: ProductChoices) -> RasterSource:
    first, names = bands[0], [band.name for band in bands]
    is_codes = first.codes is not None
    source = file_source(
        first.file, categorical=is_codes or None, names=names if len(names) > 1 else (), in_product=True
    )
    if len(bands) == 1 < len(source.bands):
        # The metadata describe the file as a whole, so its bands go by the names that it gives them.
        own = band_names(first.name, [source], None)
        bands = [replace(first, name=name, position=position) for position, name in enumerate(own)]
    if len(bands) > len(source.bands):
        raise OboaError(
            f"{first.file} has {len(source.bands)} bands, but its metadata list {listing(names)}. Check "
            "that it is the right file."
        )
    source = source.only([band.position for band in bands])
    headers = []
    for band, header in zip(bands, source.bands, strict=True):
        fills = None if is_codes else choices.nodata, header.nodata, band.nodata
        nodata = next((fill for fill in fills if fill is not None), None)
        given = {"scale": band.scale, "offset": band.offset, "nodata": nodata}
        stated: dict[str, Any] = {field: value for field, value in given.items() if value is not None}
        headers.append(replace(header, name=band.name, role=band.name, **stated))
    source = replace(
        source,
        bands=tuple(headers),
        categories=first.codes or source.categories,
        key=key_of(source.key, headers),
    )
    return first.finish(source) if first.finish else source


def _stack(
    product: Product, places: dict[str, tuple[RasterSource, int]], choices: ProductChoices
) -> list[str]:
    known = [*places, *(band.name for band in product.bands)]
    for band in choices.bands or ():
        if band not in places:
            hint = "Its file was not downloaded." if band in product.absent else suggest(band, known)
            raise OboaError(f"{product.title} has no band '{band}'. {hint}")
    measured = [name for name, (source, _) in places.items() if source.categories is None]
    chosen = choices.bands or [name for name in STACK if name in places] or measured or places
    return list(dict.fromkeys(chosen))


def _clouds(
    product: Product, sources: dict[str, RasterSource], choices: ProductChoices
) -> RasterSource | None:
    if product.lacking and not choices.keep_clouds:
        raise OboaError(
            f"{product.title} lacks {product.lacking}, so its clouds cannot be masked. Download that too, or "
            "add `clouds: keep` to the input (--clouds keep in a command)."
        )
    quality = sources.get(product.quality)
    if quality is None or (choices.keep_clouds and product.draw_quality):
        return None
    codes: tuple[Any, Any]
    if product.quality == "scl":
        convert, codes = _kinds_of_classes, ((0,), () if choices.keep_clouds else _SCL_CLOUDS)
    elif product.draw_quality:
        convert, codes = _kinds_of_classes, ((), _LEVEL_1C_CLOUDS)
    else:
        convert, codes = _kinds_of_bits, (_QA_FILL_BIT, 0 if choices.keep_clouds else _QA_CLOUD_BITS)
    return quality.converted(convert, *codes, dtype=np.dtype(np.uint8), masked=False).with_bands(nodata=None)


def _kinds_of_classes(values: np.ndarray, hidden: Any, window: Window, fill: Any, clouds: Any) -> Pixels:
    kinds = np.full(256, CLEAR, np.uint8)
    kinds[list(clouds)], kinds[list(fill)] = CLOUD, FILL
    return kinds[values.astype(np.uint8, copy=False)], None


def _kinds_of_bits(values: np.ndarray, hidden: Any, window: Window, fill: Any, clouds: Any) -> Pixels:
    bits = values.astype(np.uint16, copy=False)
    return np.select([bits & fill > 0, bits & clouds > 0], [FILL, CLOUD], CLEAR).astype(np.uint8), None


def _sun_tags(products: Sequence[Product]) -> dict[str, str]:
    """The mean of the products' sun angles. Azimuths are averaged around the circle."""
    suns = [product.sun for product in products if product.sun]
    if not suns:
        return {}
    elevations, azimuths = np.transpose(suns)
    azimuth = azimuths[0] + np.mean((azimuths - azimuths[0] + 180) % 360 - 180)
    return dict(zip(SUN_TAGS, (str(elevations.mean()), str(azimuth % 360)), strict=True))


def _note(product: Product, first: RasterSource, choices: ProductChoices) -> str:
    return " ".join(_sentences(product, first, choices))


def _sentences(product: Product, first: RasterSource, choices: ProductChoices) -> Iterator[str]:
    band = first.bands[0]
    factors = "as stored" if (band.scale, band.offset) == (1, 0) else f"= {formula(band)}"
    yield f"{product.title}{f' of {product.date}' if product.date else ''}, {product.quantity} {factors}."
    if choices.keep_clouds:
        yield "Clouds are kept."
    elif not first.clouds and first.categories is None:
        yield "It has no cloud mask, so any clouds are kept."
    if absent := [name for name in product.absent if name in STACK and not choices.bands]:
        yield f"The files of {listing(absent)} are missing."
