"""A real cluster: two worker processes on the loopback address."""

import os
import pickle
import socket
import threading

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

import oboa
from oboa.cli import main
from oboa.errors import OboaError
from oboa.expressions import functions
from oboa.runtime.memory.chunks import DiskRaster
from oboa.runtime.workers import cluster as cluster_module
from oboa.runtime.workspace import Workspace
from tests.runtime.jobs import RULES, everything, write_job, written
from tests.support import UNDER_WINE

pytest.importorskip("distributed")

PLUGIN = """
import os
import numpy as np
import oboa
from neighbour import GAIN

@oboa.layer_function
def process_id(band: np.ndarray) -> np.ndarray:
    return np.full(band.shape, os.getpid())

@oboa.layer_function
def amplified(band: np.ndarray) -> np.ndarray:
    return band * GAIN

@oboa.layer_function
def broken(band: np.ndarray) -> np.ndarray:
    return band[10_000]

@oboa.pixel_feature
def spread(values: np.ndarray) -> float:
    return np.ptp(values) * GAIN
"""


@pytest.fixture(scope="module")
def ruleset(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def expected(ruleset):
    found = everything(oboa.run(ruleset, out=ruleset.parent / "expected", workers=1))
    assert len(found[1][0]) > 300
    return found


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "_CUSTOM", {})
    (tmp_path / "neighbour.py").write_text("GAIN = 3", encoding="utf-8")
    (tmp_path / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    return tmp_path / "plugin.py"


def listening():
    return {each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN}


@pytest.mark.parametrize(("workers", "memory"), [(2, None), (1, "20MB"), (2, "20MB")])
def test_workers_and_memory_change_nothing(ruleset, expected, tmp_path, workers, memory):
    project = oboa.run(ruleset, out=tmp_path, workers=workers, memory=memory)
    assert isinstance(project.levels["zones"].partition.labels, DiskRaster) == bool(memory)
    assert everything(project) == expected


def test_a_cluster_changes_nothing(client, ruleset, expected, tmp_path):
    assert everything(oboa.run(ruleset, out=tmp_path, scheduler=client)) == expected


def test_the_command_takes_an_address(client, ruleset, expected, tmp_path):
    options = [
        "--out",
        tmp_path / "out",
        "--scheduler",
        client.scheduler.address,
        "--scratch",
        tmp_path / "s",
    ]
    result = CliRunner().invoke(main, ["run", str(ruleset), *map(str, options)])
    assert result.exit_code == 0, result.output
    assert written(tmp_path / "out") == expected[1]


@pytest.mark.skipif(UNDER_WINE, reason="Wine does not list the ports of a process")
def test_connecting_opens_no_port(client, tmp_path):
    before = listening()
    workspace = Workspace(scheduler=client.scheduler.address, scratch=tmp_path)
    assert list(workspace.map(abs, [-1, -2])) == [1, 2]
    assert listening() - before == set()
    assert {address.ip for address in before} == {"127.0.0.1"}


def test_the_client_reads_no_block_to_segment_classify_and_export_polygons(
    client, ruleset, tmp_path, monkeypatch
):
    project = oboa.Project({"image": ruleset.parent / "scene.tif"}, out=tmp_path, scheduler=client)
    for name in ("_read", "__setitem__"):
        monkeypatch.setattr(DiskRaster, name, lambda *_: pytest.fail("pixels on the client"))
    project.define(classes={"bright": {"when": "mean(b2) > 1000"}})
    project.segment("zones", scale=30)
    project.segment("patches", below="zones", scale=12)
    project.classify("patches", classes=["bright"])
    project.merge("patches")
    assert project.export("patches", to="objects.gpkg", features=["perimeter"]).exists()


def test_plugins_and_their_imports_run_on_the_workers(client, ruleset, plugin, tmp_path):
    project = oboa.run(ruleset, out=tmp_path / "out", plugins=[plugin], scheduler=client)
    zones = project.levels["zones"]
    assert set(zones["max(process_id(red))"]) <= set(client.run(os.getpid).values())
    np.testing.assert_allclose(zones["mean(amplified(red))"], 3 * zones["mean(red)"])
    np.testing.assert_allclose(zones["spread(red)"], 3 * zones["max(red) - min(red)"])
    with pytest.raises(OboaError, match=r"'broken' failed at .*plugin.py:17: IndexError"):
        zones["mean(broken(red))"]


def test_a_worker_killed_in_mid_run_changes_nothing(client, ruleset, expected, tmp_path, monkeypatch):
    before, outcome, victims = set(client.run(os.getpid).values()), cluster_module._outcome, []

    def kill_then_wait(future):
        if future.key.startswith("segment_block") and not victims:
            victims.append(psutil.Process(min(before)))
            victims[0].kill()
        return outcome(future)

    monkeypatch.setattr(cluster_module, "_outcome", kill_then_wait)
    assert everything(oboa.run(ruleset, out=tmp_path, scheduler=client)) == expected
    client.wait_for_workers(2)
    assert victims[0].pid not in client.run(os.getpid).values()


def test_large_arguments_and_results_pass_the_scheduler_by(client, tmp_path, monkeypatch):
    sizes, submit, outcome = [], client.submit, cluster_module._outcome

    def measured_task(function, *arguments, **options):
        sizes.append(len(pickle.dumps(arguments)))
        return submit(function, *arguments, **options)

    def measured_result(future):
        sizes.append(len(pickle.dumps(outcome(future))))
        return outcome(future)

    monkeypatch.setattr(client, "submit", measured_task)
    monkeypatch.setattr(cluster_module, "_outcome", measured_result)
    workspace = Workspace(scheduler=client, scratch=tmp_path)
    items, table = [np.full(10**4, index) for index in range(50)], np.arange(10**6) * 2
    found = workspace.map(lambda indices, table: table[indices], items, table)
    np.testing.assert_array_equal(list(found), 2 * np.array(items))
    assert len(sizes) > 2 and max(sizes) < 2_000
    assert not list(tmp_path.glob("*/files/*"))


def test_what_cannot_be_sent_is_explained(client, tmp_path):
    with pytest.raises(OboaError, match=r"cannot be sent to the workers.*lock"):
        Workspace(scheduler=client, scratch=tmp_path).run(print, [1], threading.Lock())


def test_workers_that_cannot_see_the_scratch_folder_are_named(client, tmp_path):
    with pytest.raises(OboaError, match=r"tcp://127.0.0.1.* cannot see .*--scratch"):
        cluster_module.Cluster(client, tmp_path / "only here")


def test_a_scheduler_that_does_not_answer_is_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "SECONDS_TO_CONNECT", 0.3)
    ruleset = write_job(tmp_path, RULES, (20, 20))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OboaError, match="Cannot reach a Dask scheduler"):
            oboa.run(ruleset, out=tmp_path / "out", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
