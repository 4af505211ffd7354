"""What is replaced, what is kept, and that a failure leaves the folder as it was."""

import os
import random
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import rasterio

import oboa
from oboa.errors import OboaError
from oboa.runtime.files.claims import PREFIX
from oboa.runtime.files.ledger import LEDGER
from oboa.runtime.files.outputs import Outputs, staged_files

NAMES = ["a.csv", "b.tif", "b.tif.aux.xml", "c.shp", "c.dbf", "c.prj", "more/d.csv", "more/still/e.csv"]


def write(folder, files):
    outputs = Outputs(folder)
    with outputs.together():
        for name, text in files.items():
            with outputs.writing(name) as path:
                path.write_text(text)
    return outputs


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def kept(folder):
    return {path.name: path.read_bytes() for path in folder.glob("kept-*/**/*") if path.is_file()}


@pytest.fixture
def project(tmp_path):
    project = oboa.Project({"image": np.arange(400.0).reshape(1, 20, 20)}, out=tmp_path)
    project.segment("a", method="chessboard", size=5)
    return project


def test_its_own_files_are_replaced_without_a_word(tmp_path, caplog):
    write(tmp_path, {"a.csv": "one"})
    os.utime(tmp_path / "a.csv", (0, 0))
    write(tmp_path, {"a.csv": "two"})
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", LEDGER}
    assert (tmp_path / "a.csv").read_text() == "two"
    assert not caplog.text


def test_an_edit_that_keeps_size_and_date_is_kept_each_time(tmp_path, caplog):
    for edit in ("own", "two"):
        write(tmp_path, {"a.csv": "one"})
        before = (tmp_path / "a.csv").stat()
        (tmp_path / "a.csv").write_text(edit)
        os.utime(tmp_path / "a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    write(tmp_path, {"a.csv": "new"})
    copies = sorted(tmp_path.glob("kept-*/a.csv"))
    assert sorted(path.read_text() for path in copies) == ["own", "two"]
    assert all(f"Moved a.csv to {path.parent}." in caplog.text for path in copies)


@pytest.mark.parametrize("ledger", [None, "", "[1]", '{"a.csv": 3}'])
def test_without_a_record_a_file_is_kept_unless_it_is_the_same(tmp_path, ledger):
    if ledger is not None:
        (tmp_path / LEDGER).write_text(ledger)
    (tmp_path / "a.csv").write_text("theirs")
    (tmp_path / "b.csv").write_text("same")
    write(tmp_path, {"a.csv": "ours", "b.csv": "same"})
    assert kept(tmp_path) == {"a.csv": b"theirs"}


def test_a_shapefile_with_one_edited_part_is_kept_whole(tmp_path, project):
    project.export("a", to="a.shp")
    with (tmp_path / "a.dbf").open("ab") as file:
        file.write(b" ")
    before = {path.name: path.read_bytes() for path in tmp_path.glob("a.*")}
    project.export("a", to="a.shp")
    assert kept(tmp_path) == before


def test_a_geopackage_that_was_only_opened_is_replaced(tmp_path, project):
    path = project.export("a", to="a.gpkg")
    before = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("SELECT * FROM a").fetchall()
    (tmp_path / "a.gpkg-wal").touch()
    assert path.read_bytes() != before
    project.export("a", to="a.gpkg")
    assert {path.name for path in tmp_path.iterdir()} == {"a.gpkg", LEDGER}


def test_edits_that_are_still_in_the_write_ahead_log_are_kept(tmp_path, project):
    path = project.export("a", to="a.gpkg")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; DELETE FROM a WHERE id > 3")
        left_by_a_crash = {each: each.read_bytes() for each in tmp_path.glob("a.gpkg*")}
    for each, content in left_by_a_crash.items():
        each.write_bytes(content)
    project.export("a", to="a.gpkg")
    for file, rows in (path, 16), (next(tmp_path.glob("kept-*/a.gpkg")), 3):
        with closing(sqlite3.connect(file)) as database:
            assert database.execute("SELECT count(*) FROM a").fetchone() == (rows,)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("features", [None, "area"])
def test_a_viewers_statistics_are_no_edit(tmp_path, project, features):
    path = project.export("a", to="a.tif", features=features)
    with rasterio.open(path) as dataset:
        dataset.stats()
    assert "STATISTICS_MEAN" in (tmp_path / "a.tif.aux.xml").read_text()
    project.export("a", to="a.tif", features=features)
    assert not kept(tmp_path)
    assert (tmp_path / "a.tif.aux.xml").exists() == (features is None)


def test_a_class_renamed_in_the_sidecar_is_an_edit(tmp_path, project):
    project.export("a", to="a.tif")
    sidecar = tmp_path / "a.tif.aux.xml"
    sidecar.write_text(sidecar.read_text().replace("unclassified", "scrub"))
    project.export("a", to="a.tif")
    assert kept(tmp_path).keys() == {"a.tif", "a.tif.aux.xml"}


@pytest.mark.parametrize("seed", range(6))
def test_after_a_failure_at_any_point_the_folder_is_as_it_was(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    write(tmp_path, dict.fromkeys(chance.sample(NAMES, 5), "old"))
    for name in chance.sample(["a.csv", "b.tif.ovr", "b.tif.aux.xml", "c.dbf", "c.qix"], 3):
        (tmp_path / name).write_text("edited")
    before, new = contents(tmp_path), dict.fromkeys(chance.sample(NAMES, 6), "new")
    failure = KeyboardInterrupt if seed % 2 else PermissionError

    def failing(function, calls, last):
        """Fails once: before the call if the system refuses it, and just after it on Ctrl+C."""

        def call(*arguments, **options):
            # The clearing of the working folder comes after the publishing, and cannot fail it.
            is_clearing = function.__name__ == "unlink" and PREFIX in str(arguments[0])
            if is_clearing or "dir_fd" in options or next(calls) != last:
                return function(*arguments, **options)
            if failure is KeyboardInterrupt:
                with suppress(OSError):
                    function(*arguments, **options)
            raise failure

        return call

    for last in count():
        outputs, calls = Outputs(tmp_path), count()
        try:
            with monkeypatch.context() as patch, outputs.together():
                for name, text in new.items():
                    with outputs.writing(name) as path:
                        path.write_text(text)
                if seed >= 4:
                    patch.setattr(os, "link", lambda *_: (_ for _ in ()).throw(OSError("no hard links")))
                for name in ("replace", "unlink", "mkdir", "link", "chmod"):
                    patch.setattr(os, name, failing(getattr(os, name), calls, last))
        except (OboaError, KeyboardInterrupt):
            assert contents(tmp_path) == before
            continue
        if next(calls) <= last:
            break
        # The failure was one that publishing gets round. Go back to the start, for the next one.
        for path in sorted(tmp_path.rglob("*"), reverse=True):
            path.rmdir() if path.is_dir() else path.unlink()
        for name, content in sorted(before.items()):
            (tmp_path / name).write_bytes(content) if content else (tmp_path / name).mkdir()
    assert last > len(new)
    assert all((tmp_path / name).read_text() == "new" for name in new)


def test_a_locked_file_is_named_and_every_folder_stays_as_it_was(tmp_path, monkeypatch):
    files = [tmp_path / "one/a.tif", tmp_path / "two/b.csv"]
    for file in files:
        write(file.parent, {file.name: "old"})
    (tmp_path / "one/a.tif.ovr").write_text("overviews")
    before, replace = contents(tmp_path), os.replace

    def locked(source, target):
        if files[1] in (Path(source), Path(target)):
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    with pytest.raises(OboaError, match=r"b\.csv: The file is being used"), staged_files(files) as paths:
        for path in paths:
            path.write_text("new")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("names", [("cover.csv", "Cover.csv"), ("\u00e9.csv", "e\u0301.csv")])
def test_names_that_some_systems_cannot_tell_apart_are_refused(tmp_path, names):
    with pytest.raises(OboaError, match="one file on Windows"):
        write(tmp_path, dict.fromkeys(names, "text"))
    with pytest.raises(OboaError, match="one file"), staged_files([tmp_path / name for name in names]):
        pytest.fail("the work began")
    assert not contents(tmp_path)


def test_a_shapefile_may_not_take_the_place_of_a_table_that_is_an_input(tmp_path):
    (tmp_path / "plots.dbf").touch()
    with pytest.raises(OboaError, match="overwrite an input"):
        Outputs(tmp_path, [tmp_path / "plots.dbf"]).target("plots.shp")
