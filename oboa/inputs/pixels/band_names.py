"""The names by which expressions know a raster's bands."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from oboa.errors import OboaError, counted, listing
from oboa.inputs.pixels.sources import BandHeader, RasterSource

_BAND_IN_FILE_NAME = re.compile(r"b\d\d?|b8a|blue|green|red|nir|swir\d*|scl|qa", re.I)


def band_names(name: str, sources: Sequence[RasterSource], given: Sequence[str] | None) -> tuple[str, ...]:
    """A distinct identifier for every band of an input: the user's, or else what its files suggest."""
    headers = [band for source in sources for band in source.bands]
    if given is not None:
        return _given_names(name, given, headers)
    if all(band.name for band in headers):
        return _given_names(name, [band.name for band in headers], headers)
    return names_in_files(sources) or _default_names(name, headers)


def _given_names(name: str, bands: Sequence[str], headers: Sequence[BandHeader]) -> tuple[str, ...]:
    if len(bands) != len(headers):
        found = _default_names(name, headers)
        colours = found == ("red", "green", "blue") and len(bands) == 1
        raise OboaError(
            f"The input '{name}' has {counted(len(found), 'band')} ({listing(found)}), but is "
            f"given {counted(len(bands), 'name')} ({listing(bands)}). Name every band, in order"
            f"{', or mark a class map with a palette as categorical' if colours else ''}."
        )
    for band, count in Counter(bands).items():
        if not isinstance(band, str) or not band.isidentifier() or keyword.iskeyword(band):
            raise OboaError(
                f"'{band}' cannot name a band of the input '{name}'. Use letters, digits and underscores, "
                f"as in '{identifier(str(band), 'b') or 'b1'}'."
            )
        if count > 1:
            raise OboaError(f"The input '{name}' has {count} bands named '{band}'. Give each its own name.")
    return tuple(bands)


def names_in_files(sources: Sequence[RasterSource]) -> tuple[str, ...]:
    """Band names taken from the names of single-band files, such as B04 from T18SVG_B04_10m.jp2."""
    if len(sources) == 1 or any(len(each.bands) > 1 or each.bands[0].description for each in sources):
        return ()
    words = [re.split(r"[\W_]", Path(each.label).stem) for each in sources]
    names = tuple(next(filter(_BAND_IN_FILE_NAME.fullmatch, reversed(each)), "") for each in words)
    names = tuple(each.bands[0].name or name for each, name in zip(sources, names, strict=True))
    return names if all(names) and len(set(names)) == len(names) else ()


def _default_names(name: str, headers: Sequence[BandHeader]) -> tuple[str, ...]:
    if len(headers) == 1:
        return (name,)
    described = [identifier(band.description, name) for band in headers]
    if len(set(described)) == 1:
        described = [""] * len(headers)
    names: dict[str, None] = {}
    for number, (band, description) in enumerate(zip(headers, described, strict=True), 1):
        chosen = description or band.colour or f"b{number}"
        while chosen in names:
            chosen += f"_{number}"
        names[chosen] = None
    return tuple(names)


def identifier(text: str, prefix: str) -> str:
    """Text as a name that expressions can use; "" if it has no letter or digit."""
    # Python's parser normalises names in this way, so expressions could not reach any other form.
    word = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", text)).strip("_")
    if word and (not word.isidentifier() or keyword.iskeyword(word)):
        word = f"{prefix}_{word}"
    return word if word.isidentifier() else ""
