"""Runs an outside program: with no shell, under a time limit, and with its failure as one line."""

from __future__ import annotations

import contextlib
import math
import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.support.escaping import shortened

TIMEOUT_VARIABLE = "VGF_ADAPTER_TOOL_TIMEOUT"
_DEFAULT_SECONDS = 120.0
_POLL_SECONDS = 0.2
_TELLING = re.compile(r"error|fail|assert|unsupported|invalid|unhandled|unknown", re.IGNORECASE)


class Finished(NamedTuple):
    """How a program ended by itself. A negative `status` is the signal that killed it."""

    name: str
    status: int
    output: bytes
    errors: bytes

    @property
    def failure(self) -> str:
        """One line for a program that failed, with the most telling line that it printed."""
        outcome = f"crashed with signal {-self.status}" if self.status < 0 else "failed"
        return f"{self.name} {outcome}: {_own_message(self.errors or self.output)}"


def run_program(
    command: Sequence[str],
    advice: str,
    stdin: bytes = b"",
    folder: Path | None = None,
    seconds: float | None = None,
) -> bytes:
    """Returns its standard output. `advice` ends the message if it fails."""
    finished = try_program(command, advice, stdin=stdin, folder=folder, seconds=seconds)
    if finished.status:
        raise ToolError(f"{finished.failure}; {advice}")
    return finished.output


def try_program(
    command: Sequence[str],
    advice: str,
    *,
    stdin: bytes = b"",
    folder: Path | None = None,
    seconds: float | None = None,
    environment: Mapping[str, str] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> Finished:
    """Like `run_program`, but raises only if the program cannot start or takes too long.

    `meanwhile` is called once while it runs. However this call ends, the program and its children have ended.
    """
    seconds = seconds or time_limit()

    def launch() -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment, start_new_session=True
        )

    child = _Child(Path(command[0]).name, launch, stdin, seconds)
    try:
        child.start()
        if meanwhile:
            # Busy Python code would keep the interpreter's lock from the thread, and so delay the program's start.
            child.launched.wait()
            meanwhile()
        # On Windows, a wait without a limit cannot be interrupted.
        while not child.done.wait(_POLL_SECONDS):
            pass
    finally:
        child.stop()
    if isinstance(child.outcome, Finished):
        return child.outcome
    if isinstance(child.outcome, subprocess.TimeoutExpired):
        raise ToolError(f"{child.name} was stopped after {seconds:g} s ({TIMEOUT_VARIABLE} sets the limit); {advice}")
    if isinstance(child.outcome, OSError):
        raise ToolError(f"{command[0]} cannot be started ({child.outcome.strerror}); {advice}") from child.outcome
    raise child.outcome


class _Child(threading.Thread):
    """Starts a program and waits for it.

    Python handles signals only in the main thread. So here, no exception can come between a process starting and
    our knowing of it, which would leave it running.
    """

    def __init__(self, name: str, launch: Callable[[], subprocess.Popen[bytes]], stdin: bytes, seconds: float) -> None:
        super().__init__(name=name, daemon=True)
        self.launched = threading.Event()
        """Is set when the program runs, or has failed to start."""
        self.done = threading.Event()
        self.outcome: Finished | Exception = ToolError(f"{name} was not started")
        self._launch = launch
        self._stdin = stdin
        self._seconds = seconds
        self._starting = threading.Lock()
        self._is_wanted = True
        self._process: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        """The thread's work. It leaves the result, or the error, in `outcome`."""
        try:
            with self._starting:
                if self._is_wanted:
                    self._process = self._launch()
            self.launched.set()
            if self._process:
                self.outcome = self._wait_for(self._process)
        except Exception as error:
            self.outcome = error
        finally:
            self.launched.set()
            self.done.set()

    def stop(self) -> None:
        """Ends the program if it is running, and keeps it from starting if it is not yet."""
        self._is_wanted = False
        with self._starting:
            process = self._process
        if process is not None and not self.done.is_set():
            _kill(process)
            # Its folder can be removed only when it has gone.
            self.done.wait(_POLL_SECONDS * 10)

    def _wait_for(self, process: subprocess.Popen[bytes]) -> Finished:
        with process:
            try:
                output, errors = process.communicate(self._stdin, timeout=self._seconds)
            except Exception:
                _kill(process)
                raise
        return Finished(self.name, process.returncode, output, errors)


def time_limit() -> float:
    """The seconds that one call of a tool may take."""
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        seconds = float(text) if text else _DEFAULT_SECONDS
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 86400:
        raise UsageError(f"{TIMEOUT_VARIABLE} is '{text}'; it must be a number of seconds, up to a day")
    return seconds


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With its children: a tool on PATH is often a script around the real binary."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _own_message(output: bytes) -> str:
    lines = [line.strip() for line in output[:65536].decode("utf-8", "replace").splitlines() if line.strip()]
    return shortened(next(filter(_TELLING.search, lines), lines[0] if lines else "it gave no message"), 300)
