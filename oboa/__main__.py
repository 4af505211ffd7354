"""The `oboa` process. Settings that suit a command, but not a library in another program, are made here."""

import gc
import io
import os
import sys


def start() -> None:
    # Nearly all that the collector would search, again and again, is what imports have made.
    gc.set_threshold(2000, 1000, 100)
    stopper = None
    try:
        # The imports stand here, so that Ctrl+C is quiet while they run too.
        from oboa.runtime.stopping import Stopper

        stopper = Stopper()
        from oboa.cli import main
        from oboa.cli.command import as_a_shell_would
        from oboa.runtime.memory.machine import has_host, reuse_freed_memory

        has_host.set(False)
        reuse_freed_memory()
        if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
            _print_utf8()
        main(as_a_shell_would(sys.argv[1:]) if sys.platform == "win32" else None, prog_name="oboa")
    except SystemExit as leaving:
        if stopper and stopper.was_asked():
            stopper.leave(leaving.code)
        raise
    except (KeyboardInterrupt, Exception) as error:
        # A library that is interrupted while it loads may raise an error of its own instead.
        if stopper and stopper.was_asked():
            stopper.leave("Aborted!")
        if isinstance(error, KeyboardInterrupt):
            sys.exit("Aborted!")
        raise
    finally:
        # Or Python would take those modules apart, object by object, before it exits.
        gc.freeze()


def _print_utf8() -> None:
    """To a file or a pipe, Windows would print in a code page that has the letters of few languages."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


if __name__ == "__main__":
    start()
