"""Every command as a process, as a ruleset and as a call from Python, for the ranking.

Jobs run in the folder of a `Bench`, in their order here. Each way of doing one starts with an empty `out`.
"""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, build_opener

import oboa
from benchmarks.measuring import OBOA, process, timed
from benchmarks.tasks import CLASSES, LAYERS, SCALE

OUT = Path("out")
# These read no scene.
UNTIMED = ("demo", "features", "schema")
# All scenes start at the same corner, and this is the ground of the smallest.
EXTENT = (631000, 219500, 639000, 227500)

Steps = list[dict[str, Any]]
Times = dict[str, float]


class Job(NamedTuple):
    """A command, and the same as a call and as a ruleset, which may be a file or its inputs and steps.

    With `kept`, the command's output becomes a folder of that name, for later jobs.
    """

    command: str
    call: Callable[[], object] | None
    ruleset: str | tuple[dict[str, Any], Steps] | None = None
    kept: str = ""


_ON = {"level": "patches"}
_MAP = {"path": "run/map.tif", "categorical": True}
_COVER = {"path": "cover.tif", "categorical": True}
_CLASSIFIED: Steps = [{"segment": _ON | {"scale": SCALE}}, {"classify": _ON | {"classes": [*CLASSES]}}]
_RULES = {
    "inputs": {"image": "image.tif"},
    "params": {"dark": {"value": 35, "between": [10, 80]}},
    "layers": LAYERS,
    "classes": CLASSES | {"water": "falls(mean(nir), dark - 10, dark + 10)"},
    "process": [*_CLASSIFIED, {"export": _ON | {"to": "map.gpkg"}}, {"export": _ON | {"to": "map.tif"}}],
}
_SEQUENCE_INPUTS = {"image": "image.tif", "cover": _COVER, "plots": "plots.gpkg", "outlines": "outlines.gpkg"}
# One process, whose steps are timed singly. In brackets is what is particular to a step.
SEQUENCE: dict[str, dict[str, Any]] = {
    "segment (by mean size)": _ON | {"mean_pixels": 160},
    "train": _ON | {"samples": "plots", "model": "learned"},
    "classify (by a model)": _ON | {"by": "learned"},
    "change": {"before": "cover", "after": "patches", "to": "changes.gpkg"},
    "assess (by object)": _ON | {"reference": "outlines", "by": "object"},
    "edit": _ON | {"source": "outlines"},
    "export (onto polygons)": _ON | {"to": "parcels.gpkg", "onto": "outlines"},
    "export (smoothed)": _ON | {"to": "map.gpkg", "dissolve": True, "smooth": 15, "min_area": 10_000},
    "export (to print)": _ON | {"to": "map.pdf"},
    "segment (same_class)": {"level": "regions", "above": "patches", "method": "same_class"},
    "segment (necks)": {"level": "regions", "only": "developed", "method": "necks"},
    "segment (dips)": {
        "level": "regions", "only": "forest", "method": "dips", "feature": "score(learned, forest)",
    },
}  # fmt: skip


def _segment() -> None:
    project = oboa.Project({"image": "image.tif"}, out=OUT)
    project.segment("patches", scale=SCALE)
    project.export("patches", to="objects.gpkg", features=["area", "mean(image)"])


def _run_each() -> None:
    outcomes = oboa.run_many("rules.yaml", oboa.find_scenes({"image": "scenes/*.tif"}))
    if errors := [each.error for each in outcomes.values() if each.error]:
        raise RuntimeError(errors[0])


def _split() -> None:
    for samples, name in zip(oboa.split_samples("plots.gpkg"), ("train.gpkg", "test.gpkg"), strict=True):
        samples.to_file(OUT / name)


JOBS = [
    Job("run rules.yaml", lambda: oboa.run("rules.yaml"), kept="run"),
    Job(
        f"run rules.yaml --extent {','.join(map(str, EXTENT))}", lambda: oboa.run("rules.yaml", extent=EXTENT)
    ),
    Job("run rules.yaml --each image=scenes/*.tif", _run_each),
    Job("check rules.yaml", lambda: oboa.check("rules.yaml")),
    Job(f"explain run --at {EXTENT[0]} {EXTENT[1]}", lambda: str(oboa.open("run").explain(*EXTENT[:2]))),
    Job(
        "tune rules.yaml --reference plots.gpkg --trials 30 --no-write",
        lambda: oboa.tune("rules.yaml", "plots.gpkg", trials=30, write=False),
    ),
    Job(
        "learn image.tif plots.gpkg",
        lambda: oboa.learn("image.tif", "plots.gpkg"),
        "learnt/ruleset.yaml",
        kept="learnt",
    ),
    Job(
        "apply learnt --input image=scenes/a.tif",
        lambda: oboa.apply("learnt", inputs={"image": "scenes/a.tif"}),
    ),
    Job("init product.zip -o out/first.yaml", lambda: oboa.init("product.zip", OUT / "first.yaml")),
    Job(
        "scales image.tif -o out/scales.png",
        lambda: oboa.suggest_scales("image.tif").save(OUT / "scales.png"),
    ),
    Job(f"segment image.tif --scale {SCALE} -o out/objects.gpkg", _segment),
    Job("studio image.tif --no-browser", None),
    Job(
        "change cover.tif run/map.tif -o out/changes.gpkg",
        lambda: oboa.change("cover.tif", "run/map.tif").save(OUT / "changes.gpkg"),
        (
            {"cover": _COVER, "map": _MAP},
            [{"change": {"before": "cover", "after": "map", "to": "changes.gpkg"}}],
        ),
    ),
    Job(
        "assess run/map.tif cover.tif",
        lambda: oboa.assess("run/map.tif", "cover.tif"),
        ({"map": _MAP, "cover": _COVER}, [{"assess": {"layer": "map", "reference": "cover"}}]),
    ),
    Job(
        "assess run/map.tif outlines.gpkg --by object",
        lambda: oboa.assess("run/map.tif", "outlines.gpkg", by="object"),
        (
            {"map": _MAP, "outlines": "outlines.gpkg"},
            [{"assess": {"layer": "map", "reference": "outlines", "by": "object"}}],
        ),
    ),
    Job(
        "segmentation-quality run/map.gpkg outlines.gpkg",
        lambda: oboa.segmentation_quality("run/map.gpkg", "outlines.gpkg"),
    ),
    Job("design-study run/map.tif cover.tif", lambda: oboa.design_study("run/map.tif", "cover.tif")),
    Job("sample-size run/map.tif", lambda: oboa.sample_size("run/map.tif")),
    Job(
        "sample run/map.tif -n 500 -o out/points.gpkg",
        lambda: oboa.sample("run/map.tif", n=500).save(OUT / "points.gpkg"),
    ),
    Job(
        "split-samples plots.gpkg --train out/train.gpkg --test out/test.gpkg",
        _split,
    ),
]


def command_times(folder: Path, product: Path, *, warm_up: bool) -> Iterator[tuple[str, Times]]:
    """Each job's seconds, by the way of doing it. With `warm_up`, an untimed call loads libraries first."""
    with chdir(folder):
        _write_ruleset("rules.yaml", **_RULES)
        shutil.copy(product, "product.zip")
        Path("scenes").mkdir(exist_ok=True)
        for name in "ab":
            shutil.copy("image.tif", f"scenes/{name}.tif")
        for job in JOBS:
            if warm_up and job.call:
                _emptied()
                job.call()
            yield job.command, _job_times(job)


def step_times(folder: Path, *, warm_up: bool) -> dict[str, Times]:
    """The seconds that the project notes for each step of `SEQUENCE`, in a process and from Python."""
    steps = [{name.split()[0]: options} for name, options in SEQUENCE.items()]
    with chdir(folder):
        for _ in range(1 + warm_up):
            project = oboa.Project(_SEQUENCE_INPUTS, classes=dict.fromkeys(CLASSES), out=_emptied())
            for name, options in SEQUENCE.items():
                getattr(project, name.split()[0])(**options)
        _write_ruleset("steps.yaml", inputs=_SEQUENCE_INPUTS, classes=dict.fromkeys(CLASSES), process=steps)
        _seconds("run steps.yaml")
        records = zip(SEQUENCE, oboa.open(OUT).history, project.history, strict=True)
    return {name: {"Ruleset": ruled.seconds, "Python": called.seconds} for name, ruled, called in records}


def _job_times(job: Job) -> Times:
    if not job.call:
        return {"Command": _studio_seconds(job.command)}
    _emptied()
    # The call goes first, so that no process has to compile.
    python = timed(job.call).seconds
    times = {"Command": _seconds(job.command)}
    if job.kept:
        shutil.rmtree(job.kept, ignore_errors=True)
        OUT.rename(job.kept)
    if isinstance(job.ruleset, tuple):
        _write_ruleset("job.yaml", inputs=job.ruleset[0], process=job.ruleset[1])
    if job.ruleset:
        times["Ruleset"] = _seconds(f"run {job.ruleset if isinstance(job.ruleset, str) else 'job.yaml'}")
    return times | {"Python": python}


def _seconds(command: str) -> float:
    _emptied()
    return process(*OBOA, *command.split()).seconds


def _studio_seconds(command: str) -> float:
    """Until the first map is ready for a page to draw."""
    _emptied()
    started, direct = time.perf_counter(), build_opener(ProxyHandler({}))
    with subprocess.Popen([*OBOA, *command.split()], stdout=subprocess.PIPE, text=True) as studio:
        try:
            address, state = re.findall(r"http://\S+", studio.stdout.readline())[0], {"version": -1}
            while not state.get("edition"):
                with direct.open(
                    f"{address}state", json.dumps({"after": state["version"]}).encode()
                ) as answer:
                    state = json.load(answer)
                if state["mistakes"]:
                    raise RuntimeError(f"The studio found mistakes: {state['mistakes']}")
            return time.perf_counter() - started
        finally:
            studio.terminate()


def _emptied() -> Path:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    return OUT


def _write_ruleset(name: str, **sections: Any) -> None:
    Path(name).write_text(json.dumps({"oboa": 1, **sections}), "utf-8")
