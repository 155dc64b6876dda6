"""The command line. Each command is a module of its own, imported only when it runs."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys

from vgf_adapter.errors import VgfAdapterError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def run() -> None:
    # Most of what a command makes lives until it ends; `one_file` collects between files.
    gc.disable()
    # Unwinding removes a partly written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if sys.stdout is None:
        sys.exit(_output_failed("it is closed"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch()
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except OSError as error:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _PIPE_CLOSED if isinstance(error, BrokenPipeError) else _output_failed(error.strerror)
    # This spares the last collection, which would walk the whole model only to free it.
    gc.freeze()
    sys.exit(status)


def _output_failed(reason: str | None) -> int:
    print(f"error: standard output cannot be written: {reason}", file=sys.stderr)
    return 2


def _dispatch() -> int:
    import click

    from vgf_adapter.cli.console import complain
    from vgf_adapter.cli.root import root

    # `root.main` would do this too, but ends a closed pipe with the status that means findings.
    try:
        with root.make_context("vgf-adapter", sys.argv[1:]) as context:
            return int(root.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
    except VgfAdapterError as error:
        complain(str(error))
    return 2
