import subprocess
import sys
import time

import numpy as np
import pytest

import oboa
from oboa.expressions import functions
from oboa.inputs.pixels import on_grid
from oboa.objects.measure import block_sums
from oboa.project import watching
from oboa.runtime.cache import Cache
from oboa.segmentation import multiresolution
from tests.support import save, write_raster
from tests.terminal import in_a_terminal, press_ctrl_c

RULES = """\
oboa: 1
inputs: {image: scene.tif}
classes:
  high: {when: mean(image) > 25}
  low: {when: otherwise}
process:
  - segment: {level: strips, scale: 1, shape: 0}
  - classify: {level: strips, classes: [high, low]}
  - merge: strips
  - export: {level: strips, to: strips.csv}
"""
# The command, with time to stop by itself however busy the machine is.
UNHURRIED = """
from oboa.__main__ import start
from oboa.runtime import stopping
stopping._SECONDS_OF_GRACE = 600
start()
"""
STRIPS = np.repeat([[10, 20, 30, 40, 50]], 4, axis=1).repeat(4, axis=0).astype(np.uint8)


def edit(path, old, new):
    assert old in path.read_text(encoding="utf-8")
    save(path, path.read_text(encoding="utf-8").replace(old, new))


@pytest.fixture
def rules(tmp_path, monkeypatch):
    """A ruleset for five strips. A watcher that misses a change fails the test rather than hang it."""
    looks, saved_within = iter(range(100)), watching._saved_within
    monkeypatch.setattr(
        watching, "_saved_within", lambda stamps, _: (next(looks), saved_within(stamps, 0))[1]
    )
    monkeypatch.setattr(functions, "_CUSTOM", {})
    write_raster(tmp_path / "scene.tif", STRIPS)
    (tmp_path / "rules.yaml").write_text(RULES, encoding="utf-8")
    return tmp_path / "rules.yaml"


def watch(rules, **options):
    # Windows' clock ticks every 16 ms, and an input saved in the tick in which a run starts causes another.
    time.sleep(0.04)
    return oboa.watch(rules, out=rules.parent / "out", **options)


def test_a_threshold_edit_reruns_from_memory_and_counts_objects_before_the_merge(rules, monkeypatch):
    runs = watch(rules)
    assert next(runs).changed == {}
    for module, name in ((multiresolution, "segment_pixels"), (on_grid, "stage")):
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(name))
    monkeypatch.setattr(Cache, "_load", lambda *_: None)
    measured, measure = [], block_sums.measure_moments
    monkeypatch.setattr(
        block_sums, "measure_moments", lambda *given: measured.append(given[1]) or measure(*given)
    )
    edit(rules, "25", "45")
    rerun = next(runs)
    assert str(rerun) == "strips: 2 of 5 objects changed class."
    assert rerun.project.levels["strips"]["pixels"].tolist() == [64, 16]
    assert 5 not in measured, "only the merged objects are new"


def test_nothing_runs_until_something_is_saved(rules):
    runs = watch(rules)
    next(runs)
    with pytest.raises(RuntimeError, match="StopIteration"):
        next(runs)


def test_classes_are_compared_by_name(rules):
    runs = watch(rules)
    next(runs)
    edit(rules, "classes:\n", "classes:\n  unused:\n")
    assert next(runs).changed == {"strips": (0, 5)}


def test_a_mistake_is_shown_and_the_next_save_goes_on(rules):
    runs = watch(rules)
    next(runs)
    before = (rules.parent / "out/strips.csv").read_bytes()
    edit(rules, "mean(image) > 25", "maen(image) > 35")
    assert "rules.yaml:4:" in str(next(runs).error)
    assert (rules.parent / "out/strips.csv").read_bytes() == before
    edit(rules, "maen", "mean")
    assert next(runs).changed == {"strips": (1, 5)}


def test_a_changed_input_makes_new_objects(rules):
    runs = watch(rules)
    next(runs)
    write_raster(rules.parent / "scene.tif", STRIPS + 20)
    rerun = next(runs)
    assert rerun.changed == {"strips": None}
    assert rerun.project.levels["strips"].classes.tolist() == ["high"]


def test_an_input_that_was_missing_is_picked_up(rules):
    (rules.parent / "scene.tif").rename(rules.parent / "away.tif")
    runs = watch(rules)
    assert "does not exist" in str(next(runs).error)
    (rules.parent / "away.tif").rename(rules.parent / "scene.tif")
    assert next(runs).error is None


def test_includes_plugins_and_their_imports_are_followed(rules):
    folder = rules.parent
    (folder / "main.yaml").write_text("oboa: 1\nprocess:\n  - include: rules.yaml\n", encoding="utf-8")
    (folder / "offsets.py").write_text("OFFSET = 10", encoding="utf-8")
    (folder / "plugin.py").write_text(
        "import oboa, offsets\n@oboa.feature\ndef moved(objects):\n"
        "    return objects['mean(image)'] + offsets.OFFSET - 10\n",
        encoding="utf-8",
    )
    edit(rules, "mean(image)", "moved")
    runs = watch(folder / "main.yaml", plugins=[folder / "plugin.py"])
    assert next(runs).error is None
    for file, old, new in (("rules.yaml", "25", "35"), ("offsets.py", "10", "20"), ("plugin.py", "10", "20")):
        edit(folder / file, old, new)
        assert next(runs).changed == {"strips": (1, 5)}
    edit(folder / "plugin.py", "def", "fed")
    assert "plugin.py:3" in str(next(runs).error)
    edit(folder / "plugin.py", "fed", "def")
    assert next(runs).changed == {"strips": (0, 5)}


def test_the_command_reports_each_run_and_stops_on_ctrl_c(rules):
    command = [sys.executable, "-c", UNHURRIED, "run", rules, "--out", rules.parent / "out", "--watch"]
    with in_a_terminal(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:

        def one_run():
            lines = []
            for line in process.stdout:
                lines.append(line)
                if "Watching" in line:
                    break
            return "".join(lines)

        try:
            assert "Done in" in one_run()
            edit(rules, "> 25", ">> 45")
            assert "The earlier outputs stay" in one_run()
            edit(rules, ">>", ">")
            assert "2 of 5 objects changed class" in one_run()
            press_ctrl_c(process)
            assert process.wait(30) == 0
        finally:
            process.kill()
