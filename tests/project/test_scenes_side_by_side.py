"""Batches whose scenes run in real processes of their own."""

import csv
import logging
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import oboa
from oboa.expressions import functions
from oboa.runtime.files.claims import PREFIX
from tests.runtime.jobs import CACHE_WRITTEN, RULES, scene_values, written
from tests.support import write_raster
from tests.terminal import in_a_terminal, press_ctrl_c

# A file beside the ruleset, such as "64.dies", says what befalls the scene of that width.
PLUGIN = """
import os, time
from pathlib import Path
import numpy as np
import oboa
from oboa.runtime.files.claims import Claim

@oboa.feature
def process_id(objects):
    width, workspace = objects.scene.grid.shape[1], objects.scene.workspace
    print("Printing does no harm.")
    if Path(f"{width}.dies_once").exists():
        Path(f"{width}.dies_once").unlink()
        os.kill(os.getpid(), 9)
    if Path(f"{width}.dies").exists():
        being_written = Claim(Path("out", str(width), ".oboa-cache"))
        os.kill(os.getpid(), 9)
    if Path(f"{width}.fails").exists():
        raise ValueError("no luck")
    if Path(f"{width}.is_large").exists():
        workspace.require(2.5e9, "A large scene")
    if Path(f"{width}.stalls").exists():
        cache_written(objects)
        Path("pid").write_text(str(os.getpid()))
        Path("pid").rename("stalled")
        time.sleep(600)
    return np.full(len(objects), os.getpid())
"""
WIDTHS = (64, 65, 66, 67)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(functions, "_CUSTOM", {})
    last = "  - export: {level: patches, to: where.csv, features: [process_id]}\n"
    Path("rules.yaml").write_text(RULES + last, encoding="utf-8")
    Path("plugin.py").write_text(CACHE_WRITTEN + PLUGIN, encoding="utf-8")
    for width in WIDTHS:
        write_raster(f"{width}.tif", scene_values((60, width), seed=width), nodata=0)


def run(out="out", plugins="plugin.py", **options):
    options = {"workers": 2, "memory": "4GB"} | options
    return oboa.run_many(
        "rules.yaml", oboa.find_scenes({"image": "*.tif"}), out=out, plugins=plugins, **options
    )


def process_of(scene):
    with Path("out", str(scene), "where.csv").open(encoding="utf-8-sig") as file:
        return int(float(next(csv.DictReader(file))["process_id"]))


def test_two_workers_make_what_one_does(caplog):
    @oboa.feature
    def doubled(objects):
        return 2 * objects["area"]

    Path("rules.yaml").write_text(
        Path("rules.yaml").read_text("utf-8").replace("[area,", "[doubled,"), "utf-8"
    )
    run("alone", workers=1)
    with caplog.at_level(logging.INFO, "oboa"):
        run()
    assert len({process_of(width) for width in WIDTHS} - {os.getpid()}) == 2
    for width in WIDTHS:
        assert written(Path("out", str(width))) == written(Path("alone", str(width)))
    assert Path("out/scenes.csv").read_bytes() == Path("alone/scenes.csv").read_bytes()
    assert caplog.text.count("segment zones") == len(WIDTHS)
    assert all(each.skipped for each in run().values())


def test_a_small_cap_keeps_the_scenes_in_one_process():
    run(memory="1GB")
    assert {process_of(width) for width in WIDTHS} == {os.getpid()}


def test_functions_that_cannot_be_copied_run_here():
    lock = threading.Lock()

    @oboa.feature
    def process_id(objects):
        with lock:
            return objects["area"] * 0 + os.getpid()

    run(plugins=())
    assert {process_of(width) for width in WIDTHS} == {os.getpid()}


def test_deaths_failures_and_large_scenes_cost_no_other_scene():
    for name in ("64.dies_once", "65.dies", "66.fails", "67.is_large"):
        Path(name).touch()
    outcomes = run()
    cause = "exit status 9" if sys.platform == "win32" else "signal 9"
    assert f"died twice ({cause})" in outcomes["65"].error and "no luck" in outcomes["66"].error
    assert process_of(64) != os.getpid() == process_of(67)
    assert not list(Path("out").rglob(f"{PREFIX}*"))
    for name in ("65.dies", "66.fails"):
        Path(name).unlink()
    again = run(workers=1)
    assert [(each.skipped, each.error) for each in again.values()] == [
        (skipped, None) for skipped in (True, False, False, True)
    ]


@pytest.mark.parametrize("stop", [press_ctrl_c, subprocess.Popen.kill])
def test_a_stopped_batch_ends_its_processes_and_is_resumed(stop):
    def done():
        # A record is empty for a moment, and would then not count.
        return sum(path.stat().st_size > 0 for path in Path("out").glob("*/.oboa-done.json"))

    Path("64.stalls").touch()
    options = ["--each", "image=*.tif", "--plugin", "plugin.py", "--memory", "4GB", "--workers"]
    command = [sys.executable, "-m", "oboa", "run", "rules.yaml", *options]
    with in_a_terminal([*command, "2"], stderr=subprocess.PIPE) as batch:
        while not (Path("stalled").exists() and done() == 3):
            assert batch.poll() is None
            time.sleep(0.05)
        stop(batch)
        # The pipe ends only when the children, which share it, have ended too.
        _, errors = batch.communicate(timeout=60)
    children = {int(Path("stalled").read_text()), *map(process_of, WIDTHS[1:])} - {batch.pid}
    assert len(children) == 2 and b"Traceback" not in errors
    assert not list(Path("out").rglob(f"{PREFIX}*")) and not Path("out/64/objects.gpkg").exists()
    Path("64.stalls").unlink()
    resumed = subprocess.run([*command, "1"], capture_output=True, text=True, check=True)
    assert resumed.stdout.count("done already") == 3 and Path("out/64/objects.gpkg").exists()
