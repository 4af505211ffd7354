"""The units in which files give heights."""

import re

FOOT, _SURVEY_FOOT = 0.3048, 1200 / 3937
_METRES = {
    spelling: metres
    for short, prefix, metres in [
        ("mm", "milli", 0.001),
        ("cm", "centi", 0.01),
        ("dm", "deci", 0.1),
        ("m", "", 1.0),
        ("km", "kilo", 1000.0),
    ]
    for spelling in [short, *(prefix + word for word in ("metre", "meter", "metres", "meters"))]
}
_METRES |= dict.fromkeys(["masl", "mamsl", "gpm", "mètre", "mètres", "metro", "metros"], 1.0)
for _foot in ("ft", "foot", "feet"):
    _METRES |= dict.fromkeys([_foot, f"international {_foot}", f"{_foot} international"], FOOT)
    for _form in ("us survey {}", "survey {}", "us {}", "us{}", "{} us", "{}us"):
        _METRES[_form.format(_foot)] = _SURVEY_FOOT
_METRES |= dict.fromkeys(["inch", "inches"], FOOT / 12)
_METRES |= dict.fromkeys(["yd", "yard", "yards"], FOOT * 3)
# What programs write where they know no unit.
_NO_UNIT = {"", "unknown", "none", "unspecified", "undefined", "n/a", "elevation", "height"}


def metres_in(unit: str) -> float | None:
    """The metres in a unit of length, as in "cm" or "m above sea level"; None for any other text."""
    return _METRES.get(_plain(unit))


def other_unit(unit: str) -> str:
    """The text, if it names a unit that is no known length."""
    return "" if metres_in(unit) or _plain(unit) in _NO_UNIT else unit


def _plain(unit: str) -> str:
    """Without marks between and around the words, and without the level that the heights count from."""
    words = " ".join(re.split(r"[\s_()\[\]-]+", unit.lower().replace(".", ""))).strip()
    return re.sub(r" (above .*|asl|amsl|msl)$", "", words)
