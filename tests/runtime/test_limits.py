import gc
import mmap
import os
import tempfile
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import rasterio

import oboa
from oboa.errors import OboaError
from oboa.inputs.pixels import staging
from oboa.runtime.memory import machine
from oboa.runtime.workspace import Workspace

HUGE_VRT = """<VRTDataset rasterXSize="131072" rasterYSize="131072">
<SRS>EPSG:32633</SRS><GeoTransform>0, 1, 0, 5000000, 0, -1</GeoTransform>
<VRTRasterBand dataType="UInt16" band="1"/></VRTDataset>"""


def system(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return root


def test_the_tightest_cgroup_above_the_process_limits_memory_and_cores(tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        "sys/fs/cgroup/job/step/cpu.max": "max 100000\n",
        "sys/fs/cgroup/job/memory.max": "9000\n",
        "sys/fs/cgroup/job/memory.current": "5000\n",
        "sys/fs/cgroup/job/memory.stat": "anon 3000\ninactive_file 2000\n",
        "sys/fs/cgroup/job/cpu.max": "50000 100000\n",
    }
    assert machine.free_memory(system(tmp_path, files)) == 6000
    assert machine.usable_cores(tmp_path) == 1


def test_a_container_under_the_first_version_of_cgroups(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
        "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
        "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 0\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
        "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    }
    assert machine.free_memory(system(tmp_path, files)) == 8000
    assert machine.usable_cores(tmp_path) == machine.usable_cores(tmp_path / "no cgroups")


def test_default_workers_follow_affinity_and_the_cap(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(24)), raising=False)
    monkeypatch.setattr(machine, "_control_groups", lambda *_: ())
    assert Workspace(memory="100GB").workers == 24
    assert Workspace(memory="1GB").workers == 5
    assert Workspace(6, "1GB").workers == 6


@pytest.mark.skipif(psutil.WINDOWS, reason="Windows has no tmpfs")
def test_scratch_avoids_a_temporary_folder_that_is_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for kind in ("ext4", "tmpfs"):
        mounts = [SimpleNamespace(mountpoint=str(tmp_path.resolve()), fstype=kind)]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all, mounts=mounts: mounts)
        assert (Workspace().scratch == tmp_path) == (kind == "ext4")


def test_resident_memory_counts_pages_once_they_are_written():
    with mmap.mmap(-1, 200_000_000) as pages:
        gc.collect()
        before = machine.resident_memory()
        np.frombuffer(pages, np.uint8).fill(1)
        assert machine.resident_memory() - before == pytest.approx(200e6, rel=0.25)


@pytest.fixture
def process(monkeypatch):
    """Stands in for this process, whose real memory falls whenever earlier tests' garbage is collected."""
    process = SimpleNamespace(resident=100_000_000)
    monkeypatch.setattr(machine, "resident_memory", lambda: process.resident)
    return process


def test_memory_taken_since_the_start_counts_against_the_cap(process):
    workspace = Workspace(memory="600MB")
    workspace.require(300e6, "That")
    process.resident += 300_000_000
    workspace.require(310e6, "That")
    with pytest.raises(OboaError, match="This needs about 760 MB of memory, but the cap is 600 MB"):
        workspace.require(300e6, "This")


@pytest.fixture
def huge(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "_stage_windows", lambda *_: pytest.fail("read"))
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=10e9))
    (tmp_path / "huge.vrt").write_text(HUGE_VRT, encoding="utf-8")

    def run(step, memory):
        (tmp_path / "rules.yaml").write_text(
            f"oboa: 1\ninputs: {{image: huge.vrt}}\nprocess:\n  - {step}", encoding="utf-8"
        )
        oboa.run(tmp_path / "rules.yaml", out=tmp_path / "out", memory=memory)

    return run


@pytest.mark.parametrize(
    ("step", "memory", "message"),
    [
        ("segment: {level: a, scale: 30}", "2GB", r"131,072 x 131,072 pixels needs about 17.\d GB of memory"),
        ("segment: {level: a, method: chessboard, size: 9}", "2GB", r"needs about 17.\d GB of memory"),
        ("segment: {level: a, scale: 30}", "64GB", r"needs about 17.2 GB of disk, but .* has 10.0 GB free"),
        ("export: {layer: image, to: a.tif}", "2GB", r"huge.vrt .* needs about 34.4 GB of disk"),
    ],
)
def test_a_131072_pixel_vrt_is_refused_with_the_estimate_before_any_allocation(huge, step, memory, message):
    tracemalloc.start()
    try:
        with pytest.raises(OboaError, match=message):
            huge(step, memory)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_reading_a_derived_layer_leaves_no_blocks_behind():
    project = oboa.Project({"image": np.ones((2, 512, 512), np.float32)})
    layer = project.scene.layer("(b1 - b2) / (b1 + b2)")
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            layer.read()
        # Only arrays count, since the first read may import modules and other threads may be at work.
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        assert sum(each.size for each in tracemalloc.take_snapshot().filter_traces([arrays]).traces) < 512**2
    finally:
        tracemalloc.stop()
        gc.enable()


def test_what_the_host_takes_between_calls_does_not_count(process):
    project = oboa.Project({"image": np.ones((1, 400, 400), np.float32)}, memory="600MB")
    process.resident += 700_000_000
    project.segment("a", method="chessboard", size=1)
    assert project.levels["a"]["perimeter"].sum() == 4 * 400**2
    process.resident -= 700_000_000
    with project.workspace.one_call(), pytest.raises(OboaError, match="about 860 MB"):
        process.resident += 400_000_000
        project.workspace.require(300e6, "This")


def test_a_raster_of_many_features_is_written_a_few_bands_at_a_time(tmp_path):
    project = oboa.Project({"image": np.ones((1, 512, 512), np.float32)}, out=tmp_path)
    project.segment("a", method="chessboard", size=256)
    features = {f"f{number}": f"area + {number}" for number in range(150)}
    tracemalloc.start()
    try:
        path = project.export("a", to="a.tif", features=features)
        assert tracemalloc.get_traced_memory()[1] < 60e6, "all bands of the block take 315 MB"
    finally:
        tracemalloc.stop()
    with rasterio.open(path) as dataset:
        assert dataset.read(window=((0, 1), (0, 1))).ravel().tolist() == [256**2 + n for n in range(150)]


def test_a_cap_of_600_mb_keeps_room_for_the_export_and_the_report(process):
    workspace = Workspace(memory="600MB")
    workspace.require(430e6, "A forest")
    with pytest.raises(OboaError, match="about 610 MB"):
        workspace.require(450e6, "A larger forest")
