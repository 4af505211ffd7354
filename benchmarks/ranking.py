"""Everything else, ranked.

Every step, segmentation method, feature, layer function, export format and graph is timed through Python, as
a multiple of the multiresolution segmentation of the same scene. The list comes from oboa's registries. The
scene is Raleigh's six Landsat bands, elevation and land cover, with 1,000 samples. Each task starts with the
inputs loaded, and with two classified levels of which nothing has been measured.
"""

import json
import logging
import re
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import rasterio

import oboa
from benchmarks import commands, product
from benchmarks.measuring import Run, scratch, timed
from benchmarks.page import Parts, Table, at_most
from benchmarks.scenes import DATA, read_scene
from benchmarks.tasks import CLASSES, LAYERS, SCALE, Task, tasks
from oboa.objects.level import Level
from oboa.objects.partition import Partition

SOURCE = DATA / "north_carolina"
SMALL_SIDE, LARGE_SIDE = 316, 4000
BASE = "method multiresolution"
SHOWN_FROM = 0.4
WAYS = ("Command", "Ruleset", "Python")
# The place in CLASSES, from 1, of each of the land cover's codes.
COVER_CLASS = np.array([0, 3, 4, 4, 4, 2, 1, 3], np.uint8)

# These would take minutes, so their large scene has a quarter of the side.
SLOW = "method (slic|felzenszwalb|watershed)|layer random_forest"
# Why a task may cost more than the segmentation, by a pattern for its name.
REASONS = {
    "method slic": "scikit-image's own time, on blocks that overlap",
    "method watershed": "It is a segmentation too, and half of it is SciPy's gradient of six bands",
    "method (peaks|dips)": "It is a segmentation too: a blur, then a flood of blocks that overlap by half",
    "method necks": "It is a segmentation too, of every object here, and sees over twice the pixels",
    "step change": "It finds the areas of a map and of the changes, counts their pixels, and writes polygons",
    "method felzenszwalb": "It sorts every edge between pixels, on blocks that overlap",
    "layer random_forest": "Every pixel goes down 100 trees; on objects it is cheap",
    "layer isodata": "Every pixel is compared with every centre, after a fit to 30,000 of them",
    r"step segment \((below|within)": "It is a segmentation too, with borders to keep",
    "method contrast_split": "It is a segmentation too, and weighs 63 thresholds in each object",
    "export .geojson": "Every vertex is reprojected and written as text, on one core",
    "export .shp": "GDAL's driver, on one core",
    "export .fgb": "GDAL's driver, on one core. It writes each feature twice, to sort them for the index",
    r"step export \(smoothed": "The curves have over twice the vertices, and each is checked and written",
    "input of polygons": "GDAL takes each vertex as Python numbers, on one core",
    "step select_features": "It tries hundreds of subsets, on at most 1,000 samples whatever the scene",
    "step train|feature (score|uncertainty)": "A model is fitted, and every object described in its context",
    "layer embedding": "A neural network runs on the CPU. It needs the extra oboa[deep]",
    "step design_study": "It draws and scores 750 samples",
    "feature random_forest": "scikit-learn fits 200 trees on one core, once for all classes",
    "step segmentation_quality": "GEOS intersects the polygons exactly; the cost follows the outlines",
    r"feature median\(image": "Six features in one: each band's pixels are sorted within their objects",
}


def measure(side: int = LARGE_SIDE) -> Parts:
    logging.getLogger("oboa").setLevel(logging.ERROR)
    with scratch() as folder:
        sides = {"small": SMALL_SIDE, "medium": side // 4, "large": side}
        small, medium, large = (Bench(each, folder / name) for name, each in sides.items())
        yield from _ranked(rows(small, medium, large), side)
        # Each job runs up to three times, which on the whole large scene would take minutes.
        yield from ways(small, Bench(side // 2, folder / "half"))


def _ranked(found: list[dict[str, Any]], side: int) -> Parts:
    unexplained = [row["Task"] for row in found if row["Large scene"] > 1 and not row["Reason"]]
    yield at_most("Costlier than the segmentation, without a reason", len(unexplained), 0, "tasks")
    yield (
        f"The small scene has {SMALL_SIDE**2 / 1e6:.1f} Mpx and the large one {side**2 / 1e6:.0f}, or "
        "a sixteenth of that for tasks marked *. "
        f"Of {len(found)} tasks, the costliest are:"
    )
    yield [row for row in found if row["Large scene"] >= SHOWN_FROM or row["Small scene"] > 2]
    kinds: dict[str, list[float]] = {}
    for row in found:
        kinds.setdefault(row["Task"].split()[0], []).append(row["Large scene"])
    yield [{"Kind": kind, "Tasks": len(costs), "Median": median(costs)} for kind, costs in kinds.items()]


def ways(small: "Bench", large: "Bench") -> Parts:
    """The same work through the command line, a ruleset and Python, in seconds."""
    benches = {f"{bench.side**2 / 1e6:.2g} Mpx": bench for bench in (small, large)}
    yield (
        "Each command is timed once from its files, and so is the same job as `oboa run` of a ruleset and as "
        "a call from Python. Only the processes start Python and load libraries, and every `oboa run` also "
        "writes its map, report and project. `--each` maps two scenes, `--extent` cuts out 8 x 8 km, and "
        "the studio is timed until its first map. The product is a synthetic Sentinel-2 zip. In seconds:"
    )
    times = {
        size: dict(commands.command_times(bench.folder, product.built(bench.side)[0], warm_up=bench is small))
        for size, bench in benches.items()
    }
    yield _side_by_side(times, "Command", "`oboa {}`")
    yield (
        "These steps run in this order, as one ruleset in a process and as the methods of one project. The "
        "seconds are each step's own, and in the process they include the libraries that it loads."
    )
    yield _side_by_side(
        {size: commands.step_times(bench.folder, warm_up=bench is small) for size, bench in benches.items()},
        "Step",
        "{}",
    )


def _side_by_side(times: dict[str, dict[str, commands.Times]], title: str, form: str) -> Table:
    """A row for each job, and a column for each size and way, as far as any job has it."""
    jobs = next(iter(times.values()))
    used = {way for each in jobs.values() for way in each}
    return [
        {title: form.format(job)}
        | {f"{way}, {size}": times[size][job].get(way, "") for size in times for way in WAYS if way in used}
        for job in jobs
    ]


def rows(small: "Bench", medium: "Bench", large: "Bench") -> list[dict[str, Any]]:
    """Each task's time as a multiple of the segmentation's, the costliest first."""
    found = []
    for name, task in tasks().items():
        if "embedding" in name and not find_spec("timm"):
            continue
        bench = medium if re.match(SLOW, name) else large
        # The first run also loads the libraries and kernels.
        seconds = small.base.seconds if name == BASE else min(small.run(task).seconds for _ in range(2))
        run = bench.base if name == BASE else bench.run(task)
        costs = run.seconds / bench.base.seconds, seconds / small.base.seconds
        found.append(
            {
                "Task": name + " *" * (bench is medium),
                "Large scene": costs[0],
                "By CPU time": run.cpu_seconds / bench.base.cpu_seconds,
                "Small scene": costs[1],
                "Seconds, small": seconds,
                "Reason": _reason(name, *costs),
            }
        )
    return sorted(found, key=lambda row: -row["Large scene"])


def _reason(name: str, large: float, small: float) -> str:
    if large > 1:
        return next((text for pattern, text in REASONS.items() if re.match(pattern, name)), "")
    return "A fixed cost, which only a small scene notices" if small > 1 else ""


class Bench:
    """A scene in a folder, segmented once, on which each task starts afresh."""

    def __init__(self, side: int, folder: Path) -> None:
        self.side, self.folder = side, folder
        first = self.first = _defined(oboa.Project(_write_inputs(side, folder), out=folder))
        first.segment("patches", scale=SCALE)
        first.segment("districts", above="patches", scale=2 * SCALE)
        for level in first.levels:
            first.classify(level, classes=[*CLASSES])
        first.sample(layer="cover", labels="cover", n=1000, name="plots", to="plots.gpkg")
        first.export("districts", to="forests.gpkg", only=["forest"])
        first.export("districts", to="outlines.gpkg", where="id <= 1000")
        first.define(inputs={"outlines": folder / "outlines.gpkg"})
        for name in ("dates", "dem"):
            first.scene.layers(name)
        self.base = sorted(self.run(tasks()[BASE]) for _ in range(3))[1]

    def run(self, task: Task) -> Run:
        with chdir(self.folder):
            return timed(task, self.fresh())._replace(result=None)

    def fresh(self) -> oboa.Project:
        project, scene = oboa.Project(out=self.folder), self.first.scene
        for name, opened in scene.inputs.items():
            project.scene.put_input(opened, *scene.given[name])
        project.scene.add_samples(scene.samples("plots"))
        _defined(project)
        for level in self.first.network.levels[::-1]:
            old = level.partition
            partition = Partition(old.labels, old.count, old.key, project.workspace)
            project.network.decisions |= self.first.network.decisions
            project.network.put(Level(level.name, partition, level.state.copy()), under=None)
        return project


def _defined(project: oboa.Project) -> oboa.Project:
    project.define(layers=LAYERS, classes=CLASSES)
    return project


def _write_inputs(side: int, folder: Path) -> dict[str, Any]:
    folder.mkdir()
    image = _mirrored("landsat7_2000.tif", folder / "image.tif", side)
    _mirrored("dem.tif", folder / "dem_30m.tif", side)
    # The elevations are laid on the image's grid as they are, which keeps warping a task of its own.
    dem = _mirrored("dem.tif", folder / "dem.tif", side, like=image)
    cover = _mirrored("landclass96.tif", folder / "cover.tif", side)
    with rasterio.open(cover, "r+") as dataset:
        dataset.update_tags(CLASS_NAMES=json.dumps(dict(enumerate(CLASSES, 1))))
        dataset.write(COVER_CLASS[dataset.read()])
    (folder / "included.yaml").write_text(
        "oboa: 1\nprocess:\n- assign: {level: patches, to: water}\n", "utf-8"
    )
    return {
        "image": image,
        "dem": dem,
        "cover": {"path": cover, "categorical": True},
        "dates": {"path": image, "bands": [f"day_2000_0{month}_01" for month in range(1, 7)]},
    }


def _mirrored(name: str, path: Path, side: int, like: Path | None = None) -> Path:
    with rasterio.open(SOURCE / name) as source, rasterio.open(like or SOURCE / name) as placed:
        layout = {"width": side, "height": side, "transform": placed.transform, "compress": None}
        with rasterio.open(path, "w", **source.profile | layout) as target:
            target.write(read_scene(SOURCE / name, side))
            target.descriptions = source.descriptions
    return path
