import logging
import subprocess
import sys

import numba

from oboa.runtime import kernels


def test_a_kernel_with_nowhere_to_be_kept_still_runs_and_names_the_remedy(monkeypatch, caplog):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])

    def double(x):
        return 2 * x

    double.__module__ = kernels.__name__
    with (
        caplog.at_level(logging.INFO, "oboa"),
        numba.core.event.install_listener("numba:compile", kernels._CompileNotice()),
    ):
        assert kernels.kernel(double)(21) == 42
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_a_kernel_that_cannot_be_saved_still_runs_and_names_the_remedy(monkeypatch, caplog):
    def too_long(*_):
        raise FileNotFoundError(2, "The system cannot find the path specified")

    def triple(x):
        return 3 * x

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", too_long)
    with caplog.at_level(logging.INFO, "oboa"):
        assert kernels.kernel(triple)(14) == 42
    assert "a short path" in caplog.text


def test_two_processes_that_save_at_once_do_not_get_each_others_code(tmp_path, monkeypatch):
    def halve(x):
        return x / 2

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernels.kernel(halve)(2.5)
    (index,) = tmp_path.rglob("*.nbi")
    # The second has not seen the first one's index, which then replaces its own.
    first = index.rename(tmp_path / "first")
    kernels.kernel(halve)(2)
    first.replace(index)
    later = kernels.kernel(halve)
    assert later(2.5) == 1.25 and later.stats.cache_hits


def test_kept_kernels_load_without_the_compiler(tmp_path):
    (tmp_path / "loops.py").write_text(
        "import numpy\nfrom oboa.runtime.kernels import kernel\n"
        "@kernel\ndef ones(count):\n    return numpy.ones(count)\n"
    )
    code = "import sys, loops; print(loops.ones(3).sum(), 'numba.np.arraymath' in sys.modules)"
    runs = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) for _ in range(2)]
    assert [run.split() for run in runs] == [["3.0", "True"], ["3.0", "False"]]


def test_a_numba_that_is_not_known_uses_its_public_cache(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from oboa.runtime.kernels import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )
    code = (
        "import numba; numba.version_info = numba.version_info._replace(short=(9, 0))\n"
        "import loops; print(loops.double(21), len(loops.double.stats.cache_hits))"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) for _ in range(2)]
    assert [run.split() for run in runs] == [["42", "0"], ["42", "1"]]


def test_a_kernel_is_compiled_again_when_a_kernel_or_constant_in_another_file_changes(tmp_path):
    package, start = tmp_path / "loops", "from oboa.runtime.kernels import kernel\n"
    package.mkdir()
    (package / "outer.py").write_text(
        f"{start}from loops import middle\n@kernel\ndef f():\n    return middle.f()\n"
    )
    (package / "middle.py").write_text(
        f"{start}from loops.inner import g\nfrom loops.sizes import SIZE\n"
        "@kernel\ndef f():\n    return g() + SIZE\n"
    )
    command = [sys.executable, "-B", "-c", "from loops import outer; print(outer.f())"]
    for inner, size in (1, 10), (2, 10), (2, 20):
        (package / "inner.py").write_text(f"{start}@kernel\ndef g():\n    return {inner}\n")
        (package / "sizes.py").write_text(f"SIZE = {size}\n")
        assert int(subprocess.check_output(command, cwd=tmp_path)) == inner + size


def test_the_rounds_of_merging_are_recompiled_after_an_edit_to_any_of_their_helpers(monkeypatch):
    from oboa.segmentation.merging import rounds

    helpers = {each.__module__ for each in vars(rounds).values() if numba.extending.is_jitted(each)}
    assert "oboa.segmentation.merging.rewiring" in helpers
    key_now, source = kernels._dependencies_key.__wrapped__, kernels._source
    before = key_now(rounds.__name__)
    for helper in helpers - {rounds.__name__}:
        monkeypatch.setattr(
            kernels, "_source", lambda name, edited=helper: source(name) + "#" * (name == edited)
        )
        assert key_now(rounds.__name__) != before, helper
