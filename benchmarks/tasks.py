"""A task for everything that oboa declares, for the ranking. Each acts on the project that `Bench` makes."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any

import oboa
from oboa.expressions.functions import Declaration, Kind
from oboa.ruleset.catalogue import families
from oboa.ruleset.step import STEPS
from oboa.runtime.blocks import Window, blocks
from oboa.scene.layer import Layer
from oboa.steps.exporting import SUFFIXES
from oboa.steps.segment_methods import METHODS

# Gives about 100,000 objects in 16 Mpx.
SCALE = 17
LAYERS = {"ndvi": "normalized_difference(nir, red)"}
CLASSES = {
    "water": "falls(mean(nir), 25, 45)",
    "forest": "rises(mean(ndvi), -0.1, 0.2) and falls(mean(red), 55, 80)",
    "developed": "falls(mean(ndvi), -0.1, 0.1)",
    "grass": "otherwise",
}

Task = Callable[[oboa.Project], object]

# What a function is given for a required argument: by the argument's name, or else by its kind.
ARGUMENTS: dict[str | Kind, str] = {
    **dict.fromkeys([Kind.CLASS, Kind.OWN_CLASS, Kind.DESCRIBED_CLASS], "forest"),
    **dict.fromkeys([Kind.VALUES, Kind.EXPRESSION], "mean(nir)"),
    Kind.LAYER: "nir",
    Kind.SAMPLES: "plots",
    Kind.NUMBER: "0.25",
    "elevation": "dem",
    "features": "mean(image)",
    "layers": "image",
}
_SUN = "sun_elevation=40, sun_azimuth=150"
# Calls that ARGUMENTS cannot make, and further uses that cost something else.
CALLS = {
    "object": [
        "mean(nir)", "mean(image)", "mean(ndvi)", "mean(aspect(dem))", "median(nir)", "median(ndvi)",
        "median(image)", "share(ndvi > 0)", "majority(cover)", "distance_to(water)", "distance_to(forest)",
        "cluster_vote(plots, floor(mean(nir) / 10), of=forest)",
        "score(learned, forest)", "uncertainty(learned)",
    ],
    "pixel": [
        f"illumination(dem, {_SUN})",
        *(f"{name}(nir, dem, {_SUN})" for name in ("lambertian", "minnaert", "c_correction")),
        "stretch(nir, percent=2)", "principal_component(image, number=1)", "date_of_peak(dates)",
        "sort_classes(cover, floor(dem / 20), plots)", "cluster_vote(plots, floor(nir / 10))",
        "rises(nir, 40, 80)", "falls(nir, 40, 80)", "about(nir, 60, 20)", "between(nir, 40, 80, soft=5)",
        "curve(nir, (0, 0), (50, 1), (90, 0.4))", "facing(nir, 180, 45)", "clip(nir, 40, 80)",
        "where(nir > 60, red)", "normalized_difference(nir, red)",
        'during(dates, start="2000-03-01")', 'at_date(dates, date="2000-02-15")', "monthly(dates)",
        "fill_gaps(dates)", "composite(dates)", "bit(cover, 1)",
        "tones(image, number=1)", "embedding(red, green, blue, cell=64, number=1)",
    ],
}  # fmt: skip

METHOD_OPTIONS: dict[str, dict[str, Any]] = {
    "multiresolution": {"scale": SCALE},
    "chessboard": {"size": 12},
    "quadtree": {"difference": 80},
    "contrast_split": {"layer": "nir", "below": "patches"},
    "multi_threshold": {"layer": "ndvi", "thresholds": [0]},
    "spectral_difference": {"difference": 5, "above": "patches"},
    "import": {"source": "cover"},
    "necks": {"below": "patches"},
    "dips": {"below": "patches", "feature": "mean(ndvi)"},
    "same_class": {"above": "districts"},
    "slic": {"size": 12},
    "felzenszwalb": {"scale": 100},
    "watershed": {"depth": 2},
    "peaks": {"layer": "nir", "depth": 2},
}
_ON = {"level": "patches"}
_LEARN = _ON | {"samples": "plots", "features": ["mean(image)", "std(image)"]}
_TRAIN = _ON | {"samples": "plots", "model": "learned"}
_RING = {"grow": _ON | {"seeds": ["forest"], "rings": 1, "where": "rel_border(forest) > 0.5"}}
_JOIN = {"assign": _ON | {"to": "forest", "where": "rel_border(forest) > 0.6 and mean(ndvi) > -0.1"}}
# By step, then in brackets what is particular to this use of it.
STEP_OPTIONS: dict[str, dict[str, Any]] = {
    "absorb": _ON | {"min_pixels": 50},
    "absorb (by colour)": _ON | {"min_pixels": 50, "by": "color"},
    "adopt": _ON | {"only": ["grass"]},
    "assess": _ON | {"reference": "cover"},
    "assess (points)": _ON | {"reference": "plots"},
    "assign": _ON | {"to": "water", "where": "mean(nir) < 30"},
    "change": {"before": "cover", "after": "patches", "to": "changes.gpkg"},
    "classify": _ON | {"classes": [*CLASSES]},
    "compare": {"levels": ["patches", "districts"], "reference": "cover"},
    "compute": _ON | {"values": {"cut": "otsu(mean(nir))"}},
    "design_study": _ON | {"reference": "cover"},
    "edit (1,000 polygons)": _ON | {"source": "outlines"},
    "export (onto 1,000 polygons)": _ON | {"to": "map.gpkg", "onto": "outlines"},
    "export (dissolved)": _ON | {"to": "map.gpkg", "dissolve": True},
    "export (simplified)": _ON | {"to": "map.gpkg", "simplify": 40},
    "export (smoothed)": _ON | {"to": "map.gpkg", "smooth": 15},
    "export (smoothed, with a minimum area)": _ON | {"to": "map.gpkg", "smooth": 15, "min_area": 10_000},
    "export (features as bands)": _ON | {"to": "map.tif", "features": ["area"]},
    "export (a layer)": {"to": "map.tif", "layer": "ndvi"},
    "grow": _ON | {"seeds": ["water"]},
    "include": {"file": "included.yaml"},
    "induce": _LEARN | {"to": "rules.yaml"},
    "merge": _ON,
    "mixed_clusters": _ON | {"samples": "plots", "clusters": "floor(mean(nir) / 10)"},
    "repeat (10 rounds of grow)": {"steps": [_RING], "times": 10},
    "repeat (3 rounds of assign and merge)": {"steps": [_JOIN, {"merge": _ON}], "times": 3},
    "sample": _ON | {"n": 500},
    "sample_size": _ON,
    "segment (above a level)": {"level": "new", "above": "districts", "scale": 4 * SCALE},
    "segment (below a level)": {"level": "new", "below": "patches", "scale": SCALE / 2},
    "segment (by mean size)": {"level": "new", "below": "patches", "mean_pixels": 40},
    "segment (within borders)": {"level": "new", "below": "patches", "borders": ["cover"], "scale": SCALE},
    "segmentation_quality (1,000 outlines)": _ON | {"reference": "outlines"},
    "select_features": _LEARN,
    "signatures": {"layer": "likelihood(plots, image)"},
    "train": _TRAIN,
    "split_samples": {"samples": "plots", "train": "train", "test": "test"},
}
MEMBERS = ("adjacency", "hierarchy", "class_tree", "dependencies", "geometry")


def tasks() -> dict[str, Task]:
    """By name. A step or method that has no options above gets none, and so fails if it needs any."""
    found: dict[str, Task] = {}
    listed = {name.split()[0] for name in STEP_OPTIONS}
    unlisted: dict[str, dict[str, Any]] = {name: {} for name in STEPS if name not in listed}
    for name in METHODS:
        found[f"method {name}"] = partial(_segment, name, METHOD_OPTIONS.get(name, {}))
    for name, options in (STEP_OPTIONS | unlisted).items():
        found[f"step {name}"] = methodcaller(name.split()[0], **options)
    for suffix in sorted(set(SUFFIXES) - {".geoparquet", ".json", ".tiff"}):
        found[f"export {suffix}"] = methodcaller("export", "patches", to=f"map{suffix}")
    found |= {f"feature {call}": partial(_measure, call) for call in _calls("object")}
    found |= {f"layer {call}": partial(_compute, call) for call in _calls("pixel")}
    found |= {f"view {name}": partial(_view, name) for name in MEMBERS}
    found["input on another grid"] = partial(_load, "dem_30m.tif")
    found["input of polygons"] = partial(_load, "forests.gpkg")
    return found


def _calls(scope: str) -> Iterator[str]:
    """Functions of any value are timed on pixels, where they cost most."""
    for family in families(None):
        for member in family.members if (family.scope or "pixel") == scope else ():
            listed = [call for call in CALLS[scope] if call.partition("(")[0] == member.name]
            yield from listed or [_call(member)]


def _call(member: Declaration) -> str:
    given = []
    for name, parameter in member.signature.parameters.items():
        kind = member.parameters[name].kind
        if member.scope is None and parameter.default is parameter.empty:
            given.append("image" if parameter.kind is parameter.VAR_POSITIONAL else "nir")
        elif kind is Kind.OWN_CLASS:
            given.append(f"{name}={ARGUMENTS[kind]}")
        elif parameter.default is parameter.empty:
            given.append(ARGUMENTS.get(name) or ARGUMENTS.get(kind, ""))
    return f"{member.name}({', '.join(given)})" if given else member.name


def _segment(method: str, options: dict[str, Any], project: oboa.Project) -> None:
    if not options.keys() & {"above", "below"}:
        project.network.levels.clear()
    project.segment("new", method=method, **options)


def _measure(call: str, project: oboa.Project) -> object:
    if "(learned" in call:
        project.train(**_TRAIN)
    level = "districts" if call.startswith(("rel_area", "children")) else "patches"
    return project.levels[level].columns([call])


def _compute(call: str, project: oboa.Project) -> None:
    for layer in project.scene.layers(call):
        project.workspace.run(_read, blocks(layer.shape), layer)


def _read(window: Window, layer: Layer) -> None:
    layer.read(window)


def _view(name: str, project: oboa.Project) -> object:
    return getattr(project if hasattr(oboa.Project, name) else project.levels["patches"], name)


def _load(file: str, project: oboa.Project) -> None:
    project.define(inputs={"other": project.scene.paths[0].with_name(file)})
    _compute("other", project)
