"""The standard streams: input from a pipe, and messages whose failure never changes a command's result."""

from __future__ import annotations

import os
import sys
from typing import BinaryIO, TextIO

from vgf_adapter.errors import ReadError
from vgf_adapter.support.escaping import log_line


def piped_input(path: str | None = None) -> BinaryIO:
    """Standard input, unless it is closed or a terminal. The error then names `path`."""
    if sys.stdin is None or sys.stdin.isatty():
        raise ReadError("nothing is piped to standard input", path=path)
    return sys.stdin.buffer


def say(message: str) -> None:
    """Prints one safe line on standard error."""
    if sys.stderr is None:
        return
    try:
        print(log_line(message), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Sends a stream that has failed nowhere. Python flushes it once more as it exits, and would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
