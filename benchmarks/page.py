"""The performance page.

A section is a module. Its docstring gives the heading and the text, and its `measure()` yields targets,
tables and remarks.
"""

import importlib
import os
import platform
import re
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import psutil
from llvmlite.binding import get_host_cpu_name

from benchmarks.measuring import PATIENCE_SECONDS, REPEATS
from oboa.runtime.memory.machine import usable_cores

SECTIONS = (
    "machine",
    "job",
    "segmentation",
    "peers",
    "outlines",
    "reading",
    "features",
    "likelihood",
    "models",
    "learning",
    "accuracy",
    "startup",
    "growth",
    "ranking",
    "large_scene",
    "many_scenes",
    "mosaic",
    "product",
    "watch",
    "studio",
    "tuning",
    "report",
)
MET, MISSED = "met", "**missed**"
# Other processes that take more of the cores than this spoil the figures.
BUSY_SHARE = 0.1

HEAD = f"""\
# Performance

`python -m benchmarks` writes this page, and `python -m benchmarks SECTION` one section of it.

{{verdict}}

## Method

| | |
|---|---|
| Turns | oboa and its peer run one after the other on the same input, up to {REPEATS} times. Work is not repeated beyond {PATIENCE_SECONDS} s in all, so slow peers run once |
| Figures | Seconds are medians of wall time, with compiled code and bytecode cached. A ratio is the median of the turns' ratios |
| Cores | oboa uses all, unless a row says otherwise. The peers use as many as they can; scikit-image's and rasterio's functions use one |
| Memory | For a process, the system's figure for peak resident memory. For a call, the peak of what it allocates beside its input, in a run that is not timed |
| Unexplained | The share of the bands' variance that lies within objects. At the same number of objects, less is better |
| Scenes | Real ones, cropped or mirrored at their edges to the size given, unless called synthetic. They are not bundled: `OBOA_SCENES` names their folder, laid out as `benchmarks/scenes.py` and the sections expect. Virginia is a Sentinel-2 scene of 1,933 x 1,947 px and four bands, half of it sea. It contains Copernicus Sentinel data 2016 |
"""  # noqa: E501

Table = Sequence[Mapping[str, object]]


class Target(NamedTuple):
    what: str
    wanted: str
    found: str
    met: bool


Parts = Iterator[Target | Table | str]


def at_least(what: str, found: float, limit: float, unit: str = "times") -> Target:
    return Target(what, f"at least {limit:,g} {unit}", f"{_beside(found, limit)} {unit}", found >= limit)


def at_most(what: str, found: float, limit: float, unit: str = "times") -> Target:
    return Target(what, f"at most {limit:,g} {unit}", f"{_beside(found, limit)} {unit}", found <= limit)


def _beside(found: float, limit: float) -> str:
    """With more digits where rounding would hide which side of the limit it is on."""
    return f"{found:,.3f}" if cell(found) == cell(float(limit)) else cell(found)


def cell(value: object) -> str:
    """Numbers get three significant digits, or all their whole digits."""
    if isinstance(value, float) and abs(value) < 99.95:
        return f"{value:#.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)


def table(rows: Table) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [f"| {' | '.join(cell(row.get(name, '')) for name in columns)} |" for row in rows]
    return "\n".join([f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *lines])


def measured_section(name: str) -> str | None:
    """Run a section and return its text. A failure is printed, so that the other sections still run."""
    started, others = time.perf_counter(), _cpu_seconds_of_others()
    try:
        module = importlib.import_module(f"benchmarks.{name}")
        parts = list(module.measure())
    except Exception:
        traceback.print_exc()
        return None
    seconds = time.perf_counter() - started
    busy = (_cpu_seconds_of_others() - others) / seconds / psutil.cpu_count()
    title, _, introduction = str(module.__doc__).partition("\n")
    targets = [
        {"Figure": what, "Target": wanted, "Measured": found, "Result": MET if met else MISSED}
        for what, wanted, found, met in (part for part in parts if isinstance(part, Target))
    ]
    foot = f"`python -m benchmarks {name}` took {seconds:.0f} s on {hardware()}, on {date.today()}."
    if busy > BUSY_SHARE and seconds > 5:
        foot += f" **Other work took {busy:.0%} of the cores meanwhile.**"
    rest = [part for part in (targets, *parts) if part and not isinstance(part, Target)]
    texts = [part if isinstance(part, str) else table(part) for part in rest]
    return "\n\n".join(filter(None, [f"## {title.rstrip('.')}", introduction.strip(), *texts, foot])) + "\n"


def rewrite(path: Path, name: str, text: str) -> None:
    """Replace one section, and the list of missed targets at the top."""
    pieces = re.split(r"^<!-- (\w+) -->\n", path.read_text("utf-8") if path.exists() else "", flags=re.M)
    sections = dict(zip(pieces[1::2], pieces[2::2], strict=True)) | {name: text}
    body = "".join(f"\n<!-- {each} -->\n{sections[each].strip()}\n" for each in SECTIONS if each in sections)
    path.write_text(HEAD.format(verdict=_verdict(body)) + body, "utf-8")


def hardware() -> str:
    listing = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", listing.read_text("utf-8")) if listing.exists() else None
    # A virtual machine may give one name to several generations.
    return f"{usable_cores()} cores of {model[1] if model else platform.processor()} ({get_host_cpu_name()})"


def _verdict(body: str) -> str:
    met = body.count(f"| {MET} |\n")
    missed = re.findall(rf"^\| (.*) \| (.*) \| (.*) \| {re.escape(MISSED)} \|$", body, re.M)
    if not missed:
        return f"All {met} targets are met."
    rows = [dict(zip(("Missed", "Target", "Measured"), each, strict=True)) for each in missed]
    return f"{met} of {met + len(missed)} targets are met.\n\n{table(rows)}"


def _cpu_seconds_of_others() -> float:
    machine = psutil.cpu_times()
    return machine.user + machine.system + getattr(machine, "nice", 0) - sum(os.times()[:4])
