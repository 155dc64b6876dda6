"""The state of our own process: its cycle collector, its signals and its standard streams.

Left alone, the collector walks a growing graph again and again, which takes longer than building the graph. But a
model is full of cycles, so only the collector can free one.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from vgf_adapter.errors import ReadError
from vgf_adapter.support.escaping import log_line


@contextmanager
def collector_paused() -> Iterator[None]:
    """For the time that a model is read or worked on. The program around us gets its setting back."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def collector_off_until_exit() -> Iterator[None]:
    """For a process of our own. Most of what it makes lives until it ends, or until `free_finished_models`."""
    gc.disable()
    try:
        yield
    finally:
        # This spares the last collection, which would walk the whole model only to free it.
        gc.freeze()


def resume_collector() -> None:
    """For a server, which outlives what it makes."""
    gc.enable()


def free_finished_models() -> None:
    """Between two files. Only young objects are walked, so the time does not grow with the results kept so far."""
    gc.collect(1)


def unwind_on_termination() -> None:
    """Makes SIGTERM and SIGHUP raise `SystemExit`, which removes partial files and stops child processes."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        # Under `nohup`, a hang-up is meant to be ignored.
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _exit)


def _exit(number: int, _: object) -> None:
    # A closing terminal can send a second signal, which must not cut the clean-up short.
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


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
