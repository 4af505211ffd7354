"""Real processes, killed or out of room in mid-run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import oboa
from oboa.runtime.cache import FOLDER
from oboa.runtime.files.claims import PREFIX, Claim, clear_abandoned
from oboa.segmentation import multiresolution
from tests.runtime.jobs import CACHE_WRITTEN, RULES, write_job, written
from tests.terminal import posix_signal

# Stops the run once its exports are staged and its cache is written, and says so.
PLUGIN = f"""{CACHE_WRITTEN}
import sys, oboa
from oboa.runtime import stopping

# On a busy machine, the run may need longer to clear up by itself.
stopping._SECONDS_OF_GRACE = 20

@oboa.feature
def stall(objects):
    cache_written(objects)
    print("stalled", flush=True)
    sys.stdin.read()
"""
STALLING = RULES + "  - export: {level: patches, to: last.csv, features: [stall]}\n"


def command(folder, ruleset, *more):
    options = ["--out", folder / "out", "--scratch", folder / "scratch", "--memory", "1MB", *more]
    return [sys.executable, "-m", "oboa", "run", folder / ruleset, *options]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def leftovers(folder):
    return list(folder.rglob(f"{PREFIX}*"))


@pytest.fixture
def earlier(tmp_path):
    oboa.run(write_job(tmp_path, shape=(60, 600)), out=tmp_path / "out", params={"size": 20})
    return files(tmp_path / "out")


@pytest.mark.parametrize("name", [pytest.param("terminate", marks=posix_signal), "kill"])
def test_a_killed_run_leaves_earlier_outputs_and_is_resumed(tmp_path, earlier, monkeypatch, name):
    (tmp_path / "stalling.yaml").write_text(STALLING, encoding="utf-8")
    (tmp_path / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    arguments = command(tmp_path, "stalling.yaml", "--plugin", tmp_path / "plugin.py")
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"stalled"
        for folder in ("out", "scratch"):
            clear_abandoned(tmp_path / folder)
        assert len(leftovers(tmp_path)) == 2, "a live run's folders stay"
        getattr(process, name)()
        assert process.wait() != 0
    assert files(tmp_path / "out") == earlier
    assert len(leftovers(tmp_path)) == (2 if name == "kill" else 0)

    expected = oboa.run(tmp_path / "rules.yaml", out=tmp_path / "fresh").outputs.folder
    monkeypatch.setattr(multiresolution, "segment_pixels", lambda *_: pytest.fail("segmented again"))
    project = oboa.run(tmp_path / "rules.yaml", out=tmp_path / "out", scratch=tmp_path / "scratch")
    assert written(tmp_path / "out") == written(expected)
    assert leftovers(tmp_path) == [project.workspace._claim.folder.parent]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of a process's files")
def test_a_full_scratch_disk_is_a_message_and_nothing_is_left(tmp_path, earlier):
    import resource

    # A limit on file size stands in for the full disk. Python 3.11 would keep bytecode that it has cut short,
    # and every later process would fail to load it.
    result = subprocess.run(
        command(tmp_path, "rules.yaml"),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "Cannot write working files in" in result.stderr
    assert "Traceback" not in result.stderr
    assert files(tmp_path / "out") == earlier
    assert not leftovers(tmp_path)
    assert (tmp_path / "out" / FOLDER).is_dir()


def test_only_folders_that_oboa_claimed_are_cleared(tmp_path):
    (tmp_path / f"{PREFIX}mine").mkdir()
    claim = Claim(tmp_path)
    clear_abandoned(tmp_path)
    assert claim.folder.is_dir()
    claim.release()
    assert [path.name for path in tmp_path.iterdir()] == [f"{PREFIX}mine"]


@pytest.mark.parametrize("left", [None, "in-use", "files/half.tif"])
def test_a_claim_that_was_cut_short_as_it_began_or_ended_is_cleared(tmp_path, left):
    (root := tmp_path / f"{PREFIX}0123abcd").mkdir()
    if left:
        (root / left).parent.mkdir(exist_ok=True)
        (root / left).touch()
    clear_abandoned(tmp_path)
    assert not leftovers(tmp_path)


def test_a_claim_is_begun_again_if_another_run_takes_it_for_abandoned(tmp_path, monkeypatch):
    make, roots = Path.mkdir, []

    def make_and_lose_the_first(path, *arguments, **options):
        make(path, *arguments, **options)
        if path.name.startswith(PREFIX):
            roots.append(path)
            if len(roots) == 1:
                clear_abandoned(tmp_path)

    monkeypatch.setattr(Path, "mkdir", make_and_lose_the_first)
    claim = Claim(tmp_path)
    clear_abandoned(tmp_path)
    assert claim.folder.is_dir() and leftovers(tmp_path) == roots[1:] == [claim.folder.parent]


def test_claims_that_begin_while_others_are_cleared_keep_their_locks(tmp_path):
    def locks_lost(_):
        lost = 0
        for _ in range(150):
            claim = Claim(tmp_path)
            (claim.folder / "half.tif").touch()
            lost += not (claim.folder.parent / "in-use").exists()
            claim.release()
        return lost

    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(locks_lost, range(3))) == 0
    clear_abandoned(tmp_path)
    assert not leftovers(tmp_path)


def test_a_claim_is_safe_where_locks_do_not_work(tmp_path, monkeypatch):
    monkeypatch.setattr("oboa.runtime.files.claims._take", lambda lock, wait=False: False)
    claim = Claim(tmp_path)
    clear_abandoned(tmp_path)
    assert claim.folder.is_dir()
