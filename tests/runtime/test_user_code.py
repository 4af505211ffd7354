"""Sending the user's code along with a task."""

import threading
from concurrent.futures import ThreadPoolExecutor

from oboa.runtime.workers.user_code import packed
from tests.runtime.jobs import scene_values


class Waits:
    """While it is pickled, it lets one event happen and gives another a moment to."""

    def __init__(self, begun, awaited):
        self.begun, self.awaited = begun, awaited

    def __reduce__(self):
        self.begun.set()
        self.awaited.wait(0.3)
        return int, ()


def test_a_thread_that_finishes_packing_leaves_anothers_code_in_its_pickle():
    first_begun, second_begun, first_done = (threading.Event() for _ in range(3))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(packed, Waits(first_begun, second_begun)).add_done_callback(lambda _: first_done.set())
        assert first_begun.wait(30)
        assert b"gaussian_filter" in packed([Waits(second_begun, first_done), scene_values])
