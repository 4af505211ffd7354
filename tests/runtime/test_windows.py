"""What Windows does differently: open files cannot be replaced, some names are taken, and shells do less."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import oboa
from oboa.cli import main
from oboa.cli.command import as_a_shell_would
from oboa.errors import OboaError, as_argument
from oboa.runtime.files.claims import PREFIX, Claim, clear_abandoned
from oboa.runtime.files.outputs import Outputs, staged_files
from oboa.runtime.files.windows import forbidden_part
from oboa.runtime.keys import stamp_of
from oboa.segmentation import multiresolution
from tests.runtime.jobs import write_job
from tests.runtime.test_outputs import contents, write

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses this")


@windows_only
@pytest.mark.parametrize("held", ["b.csv", "c.dbf"])
@pytest.mark.parametrize("edited", [False, True])
def test_an_open_file_is_named_and_the_folder_stays_as_it_was(tmp_path, held, edited):
    names = ["a.csv", "b.csv", "c.shp", "c.dbf"]
    write(tmp_path, dict.fromkeys(names, "old"))
    if edited:
        (tmp_path / held).write_text("edited")
    before = contents(tmp_path)
    with (tmp_path / held).open(), pytest.raises(OboaError, match=f"{held}: it is open in another program"):
        write(tmp_path, dict.fromkeys(names, "new"))
    assert contents(tmp_path) == before


@windows_only
def test_an_open_output_is_refused_before_the_work(tmp_path, monkeypatch):
    ruleset, output = write_job(tmp_path, shape=(20, 20)), tmp_path / "out" / "objects.gpkg"
    write(output.parent, {output.name: "old"})
    monkeypatch.setattr(multiresolution, "segment_pixels", lambda *_: pytest.fail("the work began"))
    with output.open():
        oboa.check(ruleset, out=output.parent)
        with pytest.raises(OboaError, match=r"objects\.gpkg: it is open"):
            oboa.run(ruleset, out=output.parent)
        with pytest.raises(OboaError, match="it is open"), staged_files([output]):
            pytest.fail("the work began")


def test_a_file_that_a_virus_scanner_opens_for_a_moment_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("oboa.runtime.files.windows._SECONDS_OF_PATIENCE", 60)
    write(tmp_path, {"a.csv": "old"})
    outputs = Outputs(tmp_path)
    with outputs.writing("a.csv") as path:
        path.write_text("new")
        for delay, scanned in (0.1, tmp_path / "a.csv"), (0.3, path):
            threading.Timer(delay, scanned.open().close).start()
    assert (tmp_path / "a.csv").read_text() == "new"


def test_working_files_that_are_still_open_are_cleared_by_a_later_run(tmp_path):
    claim = Claim(tmp_path)
    with (claim.folder / "half.tif").open("w"):
        claim.release()
    clear_abandoned(tmp_path)
    assert not list(tmp_path.glob(f"{PREFIX}*"))


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("map:2024.csv", ":"),
        ("what?.tif", "?"),
        ("aux.gpkg", "aux"),
        ("Con/map.tif", "Con"),
        ("maps./a.tif", "."),
        ("auxiliary.gpkg", None),
        ("a/../com10.tif", None),
    ],
)
def test_names_that_windows_does_not_take_are_refused_there(tmp_path, name, part):
    assert forbidden_part(Path(name)) == part
    if part and sys.platform == "win32":
        with pytest.raises(OboaError, match="Windows does not take"):
            Outputs(tmp_path).target(name)
    else:
        assert Outputs(tmp_path).target(name).name == Path(name).name


def test_letter_case_is_compared_as_written_when_one_of_the_files_is_there(tmp_path):
    write(tmp_path, {"cover.csv": "old"})
    with pytest.raises(OboaError, match="one file on Windows"):
        Outputs(tmp_path).check_plan("cover.csv", "Cover.csv")


def test_an_edit_that_keeps_size_and_date_changes_the_stamp(tmp_path):
    file = tmp_path / "image.tif"
    stamps = []
    for content in ("one", "two"):
        file.write_text(content)
        os.utime(file, (1e9, 1e9))
        stamps.append(stamp_of(file))
        # The file system's clock moves in steps.
        time.sleep(0.05)
    file.read_text()
    assert stamps[0] != stamps[1] == stamp_of(file)


def test_patterns_are_filled_in_by_name_and_other_words_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("flight [2]")
    folder.mkdir()
    for name in ("B3.tif", "b2.tif", "B4.tif"):
        (folder / name).touch()
    others = ["--each", "image=*.tif", "https://example.org/a%20%%b.tif?key=$$", ""]
    bands = [str(folder / name) for name in ("b2.tif", "B3.tif", "B4.tif")]
    assert as_a_shell_would([str(folder / "*.tif"), "~", *others]) == [*bands, str(Path.home()), *others]


def test_a_suggested_command_quotes_only_the_paths_that_need_it():
    assert as_argument("C:\\mapy\\Łódź_2.yaml") == "C:\\mapy\\Łódź_2.yaml"
    assert as_argument("OneDrive - R&D/out") == '"OneDrive - R&D/out"'


def test_help_prints_to_a_pipe_in_a_legacy_code_page():
    program = "import sys; from oboa.cli import main\nfor name in sys.argv[1:]:"
    program += " main([name, '--help'], standalone_mode=False)"
    japanese = os.environ | {"PYTHONIOENCODING": "cp932"}
    printed = subprocess.check_output([sys.executable, "-c", program, *main.commands], env=japanese)
    assert printed.count(b"Usage:") == len(main.commands)
