"""The command line. Each command is a module of its own, imported only when it runs."""

from __future__ import annotations

import io
import os
import sys

from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.support.own_process import collector_off_until_exit, discard, say, unwind_on_termination

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def run() -> None:
    """The `vgf-adapter` command. It ends the process."""
    unwind_on_termination()
    # Workers and pip would import from the working folder, which in CI holds the files of a pull request.
    os.environ["PYTHONSAFEPATH"] = "1"
    if sys.stdout is None:
        sys.exit(_output_failed("it is closed"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with collector_off_until_exit():
        try:
            status = _dispatch()
            sys.stdout.flush()
        except KeyboardInterrupt:
            status = _INTERRUPTED
        except OSError as error:
            discard(sys.stdout)
            status = _PIPE_CLOSED if isinstance(error, BrokenPipeError) else _output_failed(error.strerror)
    sys.exit(status)


def _output_failed(reason: str | None) -> int:
    say(f"error: standard output cannot be written: {reason}")
    return 2


def _dispatch() -> int:
    import click

    from vgf_adapter.cli.root import root

    # `root.main` would do this too, but ends a closed pipe with the status that means findings.
    try:
        with root.make_context("vgf-adapter", sys.argv[1:]) as context:
            return int(root.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        # The message can quote an argument, such as a file's name.
        shown = io.StringIO()
        error.show(shown)
        for line in shown.getvalue().splitlines():
            say(line)
    except VgfAdapterError as error:
        say(f"error: {error}")
    except OSError:
        raise
    except Exception as error:
        # Python's own exit status for this is 1, which here means findings or differences.
        from vgf_adapter.api.batch import bug_error

        say(f"error: {bug_error(error)}")
    return 2
