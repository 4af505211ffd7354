import threading

import pytest

from oboa.runtime.workspace import Workspace


def threads_used(workspace, count):
    together = threading.Barrier(count, timeout=20)

    def meet(_):
        together.wait()
        return threading.get_ident()

    return len(set(workspace.map(meet, range(8 * count))))


def test_a_job_beside_the_caller_gets_half_of_the_threads():
    workspace = Workspace(4)
    with workspace.beside() as beside:
        assert beside.submit(threads_used, workspace, 2).result() == 2
        assert threads_used(workspace, 4) == 4


def test_jobs_that_have_not_begun_are_dropped_when_the_caller_fails():
    dropped = threading.Event()
    with pytest.raises(ZeroDivisionError), Workspace(2).beside() as beside:
        beside.submit(dropped.wait, 20)
        waiting = beside.submit(print)
        waiting.add_done_callback(lambda _: dropped.set())
        1 / 0  # noqa: B018
    assert waiting.cancelled()
