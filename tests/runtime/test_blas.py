import gc

from threadpoolctl import threadpool_info, threadpool_limits

from oboa.runtime.workspace import Workspace


def blas_threads(_):
    return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


def test_blas_has_one_thread_during_overlapping_maps_and_its_own_number_after():
    # A map that an earlier test left unfinished changes the limit when it is collected.
    gc.collect()
    workspace = Workspace(2)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        first, second = (workspace.map(blas_threads, range(9)) for _ in range(2))
        assert [next(first), next(second), *first, *second] == [1] * 18
        assert threadpool_info() == before
