"""Ctrl+C ends the command quietly, also in compiled code that would never return."""

import subprocess
import sys

import pytest

from oboa.runtime.files.claims import PREFIX
from tests.runtime.jobs import CACHE_WRITTEN, write_job
from tests.terminal import in_a_terminal, posix_signal, press_ctrl_c

RULES = """\
oboa: 1
inputs: {image: scene.tif}
process:
  - segment: {level: a, method: chessboard, size: 9}
  - export: {level: a, to: first.csv}
  - export: {level: a, to: last.csv, features: [endless]}
"""
PLUGIN = f"""{CACHE_WRITTEN}
import hashlib, oboa

@oboa.feature
def endless(objects):
    cache_written(objects)
    print("started", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
# The signal comes while a module is being imported, which then fails as compiled ones can.
# Other threads are slow, as on a busy machine.
STARTING = """
import signal, sys, threading, time
threading.setprofile(lambda *_: time.sleep(0.03))
signal.signal(signal.SIGINT, signal.default_int_handler)

class Finder:
    def find_spec(self, name, *_):
        if name == sys.argv[1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error} from None

sys.meta_path.insert(0, Finder())
from oboa.__main__ import start
start()
"""


@pytest.mark.parametrize(
    ("stop", "status"), [(press_ctrl_c, 1), pytest.param(subprocess.Popen.terminate, 143, marks=posix_signal)]
)
def test_a_long_call_of_compiled_code_is_cut_short(tmp_path, stop, status):
    write_job(tmp_path, RULES, (20, 20))
    (tmp_path / "plugin.py").write_text(PLUGIN, encoding="utf-8")
    with in_a_terminal(
        [sys.executable, "-m", "oboa", "run", "rules.yaml", "--plugin", "plugin.py"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline() == "started\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            stop(process)
            assert process.wait(30) == status
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert not [*tmp_path.rglob(f"{PREFIX}*"), *tmp_path.rglob("*.csv")]


@pytest.mark.parametrize(
    ("module", "error"), [("oboa.runtime.stopping", "KeyboardInterrupt"), ("click", "ImportError")]
)
def test_ctrl_c_while_starting_is_quiet(module, error):
    result = subprocess.run(
        [sys.executable, "-c", STARTING.format(error=error), module], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (1, "Aborted!\n")
