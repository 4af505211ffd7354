"""The colours that maps give to what a class's name says. They follow the hues of NLCD's legend."""

import colorsys
import re

_FOREST, _BARE, _BUILT = "forest|wood|woodland|tree|crown", "#d9b38c", "#c8483c"
# These words say nothing of the cover, and nor does what follows "with" or stands in brackets.
_ASIDES = r"\(.*|\bwith .*|\bnon irrigated\b"
_FILLER = r"area|bod(y|ie)|class|cover|fabric|flat|land|pattern|plantation|site|surface|unit|up|zone|\d+"
# Where a name has such a phrase, its last word would mislead.
_PHRASE_COLORS = {
    "#e3c5c0": "developed open|open space developed",
    "#dc9282": "(developed|urban) low|low (intensity|density) (developed|urban)|discontinuous urban",
    "#8f1d1a": "(developed|urban) high|high (intensity|density) (developed|urban)|continuous urban",
    _BUILT: "(developed|urban) medium",
    "#a9cfe0": "(woody|forested) wetland",
    "#c9c9a0": "sparse(ly)? vegetat(ed|ion)",
    "#4c9a4a": "green urban|sport and leisure",
    "#4a4a55": "road and rail",
    "#2b6cb0": "water course",
}
_FOREST_COLORS = {
    "#17605c": "conifer(ous)?|evergreen|needlelea(f|ved)|softwood|pine|spruce|fir|larch",
    "#79b84a": "deciduous|broadlea(f|ve|ved)|leaved|hardwood|oak|beech|birch",
}
_WORD_COLORS = {
    "#2b6cb0": "water|lake|river|sea|pond|ocean|reservoir|lagoon|estuar(y|ie)",
    "#5fa3b0": "wetland|marsh|swamp|bog|fen|peatland|saline|intertidal|mudflat",
    "#1fa87a": "mangrove",
    "#1f6b35": _FOREST,
    **_FOREST_COLORS,
    "#4c9a4a": "vegetation|green|park",
    "#b5d67a": "grass|grassland|herbaceous|rangeland|savanna|lawn|sedge|meadow|pasture",
    "#dcdc6a": "hay",
    "#8c8a3e": "shrub|shrubland|scrub|heath|heathland|moor",
    "#b7c9a8": "moss|lichen|tundra",
    "#e8c95a": "crop|cropland|field|farmland|agricultur(e|al)|arable|irrigated|cultivat(ed|ion)|rice",
    "#e09a3e": "orchard|vineyard|grove|berry|forestry",
    _BARE: "bare|barren|soil|sand|sediment|beach|dune|ground",
    "#a8a39a": "rock|quarry|extraction|dump",
    _BUILT: "urban|town|city|building|built|builtup|developed|roof|settlement|residential|impervious",
    "#a05ab4": "industr(y|ial)|commercial|port|airport|construction",
    "#4a4a55": "road|street|pavement|paved",
    "#e8eef7": "cloud|snow|ice|glacier",
    "#4a3028": "burnt|burned",
    "#262230": "shadow",
}
# Further classes of one kind differ from its colour by these steps of lightness.
_SHADES = (0.16, -0.14, 0.3, -0.25, 0.08, -0.07)


def usual_colors(name: str) -> list[str]:
    """The colours for a name, the best first. Its last telling word says what it is."""
    text = re.sub(_ASIDES, " ", re.sub(r"[^\w(]+|_", " ", name.lower()))
    words = [word for word in text.split() if not _is(_FILLER, word)]
    if not words or words[0] in ("no", "non", "not", "nonforest"):
        colors = [_BARE] if words or "land" in text.split() else []
    else:
        colors = [color for color, each in _PHRASE_COLORS.items() if re.search(rf"\b({each})", text)]
        # The word before "forest" tells one kind from another.
        before = words[-2] if len(words) > 1 and _is(_FOREST, words[-1]) else ""
        colors += [color for color, each in _FOREST_COLORS.items() if _is(each, before)]
        colors += [color for color, each in _WORD_COLORS.items() if _is(each, words[-1])]
    return colors + [_shaded(color, step) for color in colors[:1] for step in _SHADES]


def default_color(code: int) -> str:
    # Steps of the golden angle keep any run of classes apart in hue.
    return _hex((0.3 + (code - 1) * 0.381966) % 1, (0.62, 0.42, 0.52)[code % 3], 0.55)


def _is(pattern: str, word: str) -> bool:
    return bool(re.fullmatch(f"({pattern})(e?s)?", word))


def _shaded(color: str, step: float) -> str:
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(color[1:])))
    return _hex(hue, min(max(lightness + step, 0.1), 0.94), saturation)


def _hex(hue: float, lightness: float, saturation: float) -> str:
    return "#" + "".join(
        f"{round(255 * part):02x}" for part in colorsys.hls_to_rgb(hue, lightness, saturation)
    )
