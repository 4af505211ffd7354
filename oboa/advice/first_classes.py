"""The layers, thresholds and classes of a first ruleset.

A class gets a real name, such as vegetation, only where its threshold has a physical meaning.
"""

from collections.abc import Iterable

import numpy as np

from oboa.advice.ruleset_text import commented, free_name
from oboa.advice.trials import Trials
from oboa.objects.objects import Objects

# The range in which an index can part vegetation from other ground. Within it, the scene decides.
_NDVI_LIMITS, _GREEN_LEAF_LIMITS = (0.2, 0.4), (0.05, 0.1)
# Even turbid water reflects less near infrared than this.
_WATER_REFLECTANCE = 0.15


class FirstRules:
    """The lines of a ruleset's sections, with the sample's objects to try its expressions on."""

    def __init__(self, trials: Trials, objects: Objects, taken: Iterable[str]) -> None:
        self.project, self.objects, self._taken = trials.project, objects, taken
        self.lines: dict[str, list[str]] = {"params": [], "layers": [], "classes": []}
        self.columns = {"area": "area", "brightness": "brightness"}

    def free(self, name: str) -> str:
        return free_name(name, self._taken)

    def layer(self, name: str, expression: str, comment: str) -> str:
        """Define a layer, export its mean, and return that feature."""
        name = self.free(name)
        self.project.define(layers={name: expression})
        self.lines["layers"].append(commented(f"{name}: {expression}", comment))
        self.columns[name] = f"mean({name})"
        return self.columns[name]

    def param(self, name: str, value: float, comment: str) -> str:
        name, value = self.free(name), float(f"{np.nan_to_num(value):.4g}")
        self.project.define(params={name: value})
        self.lines["params"].append(commented(f"{name}: {value:g}", comment))
        return name

    def measured(self, expression: str) -> float:
        return float(self.objects[expression][0])

    def median_by_area(self, feature: str, where: str) -> float:
        """The value that parts the area of some objects in half; NaN if there are none."""
        values = self.objects[feature]
        chosen = (self.objects[where] > 0) & np.isfinite(values)
        if not chosen.any():
            return np.nan
        return float(np.median(np.repeat(values[chosen], self.objects["pixels"][chosen].astype(int))))

    def add_class(
        self, name: str, when: str, color: str = "", *, depth: int = 0, children: bool = False
    ) -> None:
        lines = [f"{name}:", f"  when: {when}", *[f'  color: "{color}"'] * bool(color)]
        self.lines["classes"] += ["    " * depth + line for line in lines + ["  children:"] * children]


def add_terrain(rules: FirstRules, terrain: str) -> str:
    """Return the condition for steep objects."""
    rules.columns[terrain] = f"mean({terrain})"
    for name, comment in (("slope", "degrees"), ("aspect", "degrees from north")):
        rules.lines["layers"].append(commented(f"{rules.free(name)}: {name}({terrain})", comment))
        rules.columns[rules.free(name)] = f"mean({rules.free(name)})"
    return f"mean({rules.free('slope')}) > {rules.param('steep', 10, 'degrees of slope')}"


def add_cover(rules: FirstRules, roles: dict[str, str], steep: str, *, is_reflectance: bool) -> list[str]:
    """Add water and vegetation, as far as the bands show them. Return the names of the outermost classes."""
    red, green, nir = roles["red"], roles.get("green"), roles.get("nir")
    if nir:
        greenness = rules.layer("ndvi", _contrast(nir, red), "high over vegetation")
    else:
        both = f"2 * {green} - {red} - {roles['blue']}", f"2 * {green} + {red} + {roles['blue']}"
        greenness = rules.layer("greenness", "({}) / ({})".format(*both), "the green leaf index")
    water = _add_water(rules, roles, greenness, is_reflectance) if nir and green else ""
    land, outermost = (f"not ({water})", ["water_or_shadow"]) if water else ("true", [])
    least, most = _NDVI_LIMITS if nir else _GREEN_LEAF_LIMITS
    fitted = np.nan_to_num(rules.measured(f"otsu({greenness}, {land})"), nan=most)
    if nir and fitted < least and not is_reflectance:
        # Raw numbers hold haze and each band's own gain, so a low index cannot rule vegetation out.
        limit = rules.param("green_limit", fitted, "fitted to this image; too low to prove vegetation")
        _add_split(rules, "greener", f"{greenness} > {limit}", ("#5a9e4b", "#2f6b2c"), steep, depth=0)
        rules.add_class("less_green", "otherwise", "#d9b38c")
        return [*outermost, "greener", "less_green"]

    limit = rules.param("green_limit", np.clip(fitted, least, most), "vegetation is greener than this")
    rules.add_class("vegetation", f"{greenness} > {limit}", children=True)
    shade = f"mean({green or red})"
    median = rules.median_by_area(shade, f"{land} and {greenness} > {limit}")
    limit = rules.param("dark_limit", median, "trees tend to be darker than this, grass lighter")
    _add_split(rules, "dark_vegetation", f"{shade} < {limit}", ("#2f7d3a", "#14481f"), steep, depth=1)
    rules.add_class("light_vegetation", "otherwise", "#a3c976", depth=1)
    # Without near infrared and green, the rest may as well be water.
    rest = "sparse_or_bare" if water else "other"
    rules.add_class(rest, "otherwise", "#d9b38c")
    return [*outermost, "vegetation", rest]


def _add_water(rules: FirstRules, roles: dict[str, str], greenness: str, is_reflectance: bool) -> str:
    """Return the condition for water."""
    nir = roles["nir"]
    wetness = rules.layer("wetness", _contrast(roles["green"], roles.get("swir1", nir)), "above 0 over water")
    dark = _WATER_REFLECTANCE
    if not is_reflectance:
        leafy = f"{greenness} >= level_quantile({greenness}, 0.9)"
        dark = 0.6 * rules.measured(f"level_quantile(mean({nir}), 0.5, {leafy})")
    darkest = rules.param("water_nir", dark, "water is darker than this, and so is deep shadow")
    water = f"{wetness} > 0 and mean({nir}) < {darkest}"
    rules.add_class("water_or_shadow", water, "#2b6cb0")
    return water


def add_thirds(rules: FirstRules, steep: str) -> list[str]:
    """Add three classes by brightness, for bands that say nothing of the cover. Return their names."""
    low, high = (
        rules.param(name, rules.measured(f"level_quantile(brightness, {share})"), comment)
        for name, share, comment in (
            ("low_limit", 1 / 3, "a third of the objects have a lower mean over the bands"),
            ("high_limit", 2 / 3, "and a third a higher one"),
        )
    )
    _add_split(rules, "low", f"brightness < {low}", ("#3b528b", "#440154"), steep, depth=0)
    rules.add_class("high", f"brightness > {high}", "#fde725")
    rules.add_class("middle", "otherwise", "#21918c")
    return ["low", "high", "middle"]


def _add_split(
    rules: FirstRules, name: str, when: str, colors: tuple[str, str], steep: str, depth: int
) -> None:
    """A class and, with a DEM, a child for its part on slopes."""
    rules.add_class(name, when, colors[0], depth=depth, children=bool(steep))
    if steep:
        rules.add_class(f"{name}_on_slopes", steep, colors[1], depth=depth + 1)


def _contrast(one: str, other: str) -> str:
    return f"({one} - {other}) / ({one} + {other})"
