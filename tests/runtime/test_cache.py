import os
import re
import shutil
import time
import zipfile

import numpy as np
import pytest
import rasterio

import oboa
from oboa.errors import OboaError
from oboa.export import raster_export
from oboa.expressions import functions
from oboa.objects.measure import block_sums
from oboa.report.contents import page_rasters
from oboa.runtime import cache
from oboa.runtime.cache import Stored
from oboa.runtime.workspace import Workspace
from oboa.segmentation import multiresolution
from tests.runtime.jobs import RULES, everything, scene_values, write_job
from tests.support import write_raster

SHAPE = (60, 600)


@pytest.fixture
def calls(monkeypatch):
    """The names of the costly functions, as they are called."""
    seen = []

    def spy(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: seen.append(name) or function(*given))

    spy(multiresolution, "segment_pixels")
    spy(block_sums, "measure_moments")
    monkeypatch.setattr(functions, "_CUSTOM", {})
    return seen


@pytest.fixture
def run(tmp_path, calls):
    ruleset = write_job(tmp_path, shape=SHAPE)

    def run(out="out", **options):
        calls.clear()
        return everything(oboa.run(ruleset, out=tmp_path / out, **options))

    return run


def entries(tmp_path):
    return sorted((tmp_path / "out" / cache.FOLDER).iterdir())


@pytest.mark.parametrize(("first", "second"), [(None, None), (None, "1MB"), ("1MB", None), ("1MB", "1MB")])
def test_a_second_run_repeats_no_pixel_work_under_any_cap(run, calls, first, second):
    expected = run(memory=first)
    assert calls.count("segment_pixels") == 2
    assert run(memory=second) == expected
    assert calls == []


def test_a_second_run_draws_no_pixels_again_and_delivers_the_same(run, tmp_path, monkeypatch):
    def delivered():
        with zipfile.ZipFile(tmp_path / "out/project.oboa") as archive:
            labels = archive.read("levels/0.tif")
        return labels, re.findall(r"[\w+/]{200,}", (tmp_path / "out/report.html").read_text("utf-8"))

    run()
    expected = delivered()
    assert expected[1]
    for module, name in (page_rasters, "_picture"), (page_rasters, "_tile"), (raster_export, "geotiff"):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("It was drawn again."))
    run()
    assert delivered() == expected


def test_a_kept_class_raster_follows_a_change_of_colour(run, tmp_path):
    run()
    (tmp_path / "rules.yaml").write_text(RULES.replace("otherwise", 'otherwise, color: "#010203"'), "utf-8")
    run()
    with rasterio.open(tmp_path / "out/classes.tif") as dataset:
        assert dataset.colormap(1)[2][:3] == (1, 2, 3)
    run("fresh")
    assert (tmp_path / "out/classes.tif").read_bytes() == (tmp_path / "fresh/classes.tif").read_bytes()


def test_a_crs_that_geotiff_cannot_hold_stays_with_the_classes_in_every_run(run, tmp_path):
    crs = rasterio.CRS.from_string("+proj=eqearth +lon_0=11 +datum=WGS84")
    write_raster(tmp_path / "scene.tif", scene_values(SHAPE), nodata=0, crs=crs)
    for _ in range(2):
        run()
        with rasterio.open(tmp_path / "out/classes.tif") as dataset:
            assert dataset.crs == crs
        assert [file.name for file in (tmp_path / "out").glob("*.xml")] == ["classes.tif.aux.xml"]


def test_a_changed_threshold_repeats_no_segmentation(run, calls):
    before, after = run(), run(params={"limit": 1020})
    assert "segment_pixels" not in calls
    assert before != after == run("fresh", params={"limit": 1020})


def test_a_changed_scale_repeats_only_its_own_level(run, calls):
    before, after = run(), run(params={"size": 9})
    assert calls.count("segment_pixels") == 1
    assert before != after == run("fresh", params={"size": 9})


def test_an_input_replaced_with_the_same_size_and_date_is_noticed(run, tmp_path):
    before, old = run(), (tmp_path / "scene.tif").stat()
    write_raster(tmp_path / "scene.tif", scene_values(SHAPE, seed=1), nodata=0, tiled=True)
    os.utime(tmp_path / "scene.tif", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert (tmp_path / "scene.tif").stat().st_size == old.st_size
    assert before != run() == run("fresh")


def test_an_input_with_no_file_to_look_at_is_never_trusted(run, calls):
    outcomes = []
    for seed in (0, 1):
        write_raster("/vsimem/changing.tif", scene_values(SHAPE, seed), nodata=0)
        outcomes.append(run(inputs={"image": "/vsimem/changing.tif"}))
    assert calls.count("segment_pixels") == 2
    assert outcomes[0] != outcomes[1]


def test_an_edit_to_a_plugin_or_to_what_it_imports_is_noticed(run, tmp_path):
    (tmp_path / "rules.yaml").write_text(
        RULES.replace("scale: 30", "scale: 30, layers: [boosted(nir)]"), encoding="utf-8"
    )
    plugin = (
        "import oboa, gains\n@oboa.layer_function\ndef boosted(band):\n    return band * gains.GAIN * {}\n"
    )
    outcomes = []
    for gain, factor in ((1, 1), (1, 3), (3, 3)):
        (tmp_path / "gains.py").write_text(f"GAIN = {gain}", encoding="utf-8")
        (tmp_path / "plugin.py").write_text(plugin.format(factor), encoding="utf-8")
        outcomes.append(run(plugins=[tmp_path / "plugin.py"]))
    assert outcomes[0] != outcomes[1] != outcomes[2] == run("fresh", plugins=[tmp_path / "plugin.py"])


def test_another_version_of_oboa_reuses_nothing(run, calls, monkeypatch):
    run()
    monkeypatch.setattr(oboa, "__version__", "99")
    monkeypatch.setattr(cache, "program_key", cache.program_key.__wrapped__)
    run()
    assert calls.count("segment_pixels") == 2


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0x10
    path.write_bytes(content)


@pytest.mark.parametrize("files", ["arrays.npz", "0.1"])
@pytest.mark.parametrize("damage", [flip_a_byte, os.remove, lambda path: os.truncate(path, 40)])
def test_a_damaged_entry_is_made_again(run, calls, tmp_path, files, damage):
    expected = run()
    for path in (tmp_path / "out" / cache.FOLDER).rglob(files):
        damage(path)
    assert run() == expected
    assert "segment_pixels" in calls or (files, damage) == ("arrays.npz", flip_a_byte)
    assert run() == expected
    assert calls == []


def test_an_entry_is_found_at_once_and_outlasts_a_run_that_fails(tmp_path):
    workspace, labels = Workspace(), np.arange(600 * 1100, dtype=np.uint32).reshape(600, -1)
    store = workspace.cache
    with pytest.raises(KeyError), store.in_folder(tmp_path):
        store.keep("first", Stored([], labels))
        np.testing.assert_array_equal(store.find("first").labels, labels)
        store.keep("second", Stored([], labels))
        store.keep("third", Stored([labels]))
        raise KeyError
    with store.in_folder(tmp_path):
        np.testing.assert_array_equal(store.find("third").arrays[0], labels)


class SlowLabels:
    """While the cache writes these, something else happens, as it would on another thread."""

    shape, dtype = (4, 4), np.dtype(np.uint32)

    def __init__(self, meanwhile):
        self.meanwhile = meanwhile

    def __getitem__(self, key):
        time.sleep(0.1)
        self.meanwhile()
        return np.ones(self.shape, self.dtype)


def test_another_thread_may_keep_an_entry_while_a_run_ends(tmp_path):
    workspace = Workspace()
    store = workspace.cache
    with store.in_folder(tmp_path):
        store.keep("slow", Stored([], SlowLabels(lambda: store.keep("late", Stored([])))))
    with store.in_folder(tmp_path):
        assert store.find("slow").labels.all()


def test_a_first_run_reuses_nothing_whatever_other_threads_ask_for(tmp_path):
    workspace = Workspace()
    store = workspace.cache
    with store.in_folder(tmp_path):
        store.keep("own", Stored([], SlowLabels(lambda: store.find("other"))))
        assert store.find("own")
    assert store.reused == 0


def test_no_damaged_byte_of_an_entry_goes_unnoticed(tmp_path):
    workspace, values = Workspace(), np.arange(1200).reshape(2, -1)
    store = workspace.cache
    with store.in_folder(tmp_path):
        store.arrays("key", lambda: [values])
    with store.in_folder(tmp_path):
        (path,) = tmp_path.rglob("arrays.npz")
        content = path.read_bytes()
        for place in [*range(250), *range(len(content) - 400, len(content))]:
            path.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
            if entry := store.find("key"):
                np.testing.assert_array_equal(entry.arrays, values[np.newaxis], strict=True)


def test_the_cache_holds_only_what_the_last_run_used(run, tmp_path):
    run()
    first = entries(tmp_path)
    run(params={"size": 9})
    assert entries(tmp_path) != first
    run()
    assert set(entries(tmp_path)) <= set(first)


def test_a_run_that_failed_resumes_after_its_last_finished_step(run, calls, tmp_path, monkeypatch):
    segment = multiresolution.segment_pixels

    def fail_on_second(*given):
        if "segment_pixels" in calls:
            raise KeyboardInterrupt
        return segment(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(multiresolution, "segment_pixels", fail_on_second)
        run()
    resumed = run()
    assert calls.count("segment_pixels") == 1
    assert resumed == run("fresh")


def test_a_project_outlives_its_cache(run, tmp_path):
    run(memory="1MB")
    project = oboa.run(tmp_path / "rules.yaml", out=tmp_path / "out", memory="1MB")
    labels = project.levels["zones"].labels
    shutil.rmtree(tmp_path / "out")
    np.testing.assert_array_equal(project.levels["zones"].labels, labels)
    assert project.levels["zones"]["max(red)"].min() > 0
    assert not (tmp_path / "out").exists()


def test_a_cache_that_cannot_be_written_does_not_stop_the_run(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / cache.FOLDER).write_text("in the way", encoding="utf-8")
    assert run() == run("fresh")


def test_a_warning_about_the_objects_is_given_again(run, tmp_path, caplog):
    (tmp_path / "rules.yaml").write_text(RULES.replace("scale: 30", "scale: 30000"), encoding="utf-8")
    for _ in range(2):
        caplog.clear()
        run()
        assert "far too large" in caplog.text


def test_a_mistake_in_the_ruleset_leaves_the_cache_alone(run, calls):
    run()
    with pytest.raises(OboaError):
        run(params={"unknown": 1})
    run()
    assert calls == []
