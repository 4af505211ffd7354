"""Ctrl+C as a terminal sends it, to a process and its children, on any system."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

posix_signal = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM to a process")

# Only a process on the same console can press the keys. It ignores them itself.
_PRESS = """
import ctypes, sys
system = ctypes.windll.kernel32
system.FreeConsole()
assert system.AttachConsole(int(sys.argv[1])) and system.SetConsoleCtrlHandler(None, True)
assert system.GenerateConsoleCtrlEvent(0, 0)
"""


def in_a_terminal(command, **options):
    """Start a process that hears Ctrl+C, even if the tests run as a background job, which is deaf to it."""
    if sys.platform == "win32":
        return subprocess.Popen(command, creationflags=subprocess.CREATE_NO_WINDOW, **options)
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, start_new_session=True, preexec_fn=listen, **options)


def press_ctrl_c(process):
    if sys.platform == "win32":
        subprocess.run([sys.executable, "-c", _PRESS, str(process.pid)], check=True)
    else:
        os.killpg(process.pid, signal.SIGINT)
