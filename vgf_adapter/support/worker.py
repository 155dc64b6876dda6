"""A child process that applies one function to one job at a time."""

from __future__ import annotations

import contextlib
import signal
import sys
from collections.abc import Callable
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

from vgf_adapter.support.own_process import collector_off_until_exit, free_finished_models, unwind_on_termination

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Worker(Generic[_Job, _Result]):
    """Start it from the main thread. `work`, the jobs and the results must be such as can be pickled."""

    def __init__(self, work: Callable[[_Job], _Result], is_alone: bool = False) -> None:
        """`is_alone` promises that this process has no other worker, and no other thread."""
        # A forked worker need not import us again, but it would hold other workers' pipes open.
        context = get_context("fork") if is_alone and sys.platform == "linux" else get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, self.connection, work), daemon=True)
        # The worker inherits this, so that Ctrl-C cannot catch it while it is still importing.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()

    def send(self, job: _Job) -> None:
        """Starts a job. If the process has died, `receive` finds out."""
        with contextlib.suppress(OSError):
            self.connection.send(job)

    def receive(self) -> _Result | None:
        """Waits for the job's result. None if the process died."""
        try:
            result: _Result = self.connection.recv()
        except (EOFError, OSError):
            self.process.join(timeout=5)
            return None
        return result

    def stop(self) -> None:
        """Ends the process, which first cleans up after its job."""
        self.process.terminate()
        self.process.join()
        self.connection.close()


def _serve(connection: Connection, parents_end: Connection, work: Callable[[_Job], _Result]) -> None:
    # While we hold this, we cannot tell that the parent has died.
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    unwind_on_termination()
    with collector_off_until_exit(), contextlib.suppress(EOFError, OSError):
        job = connection.recv()
        while True:
            connection.send(work(job))
            job = connection.recv()
            free_finished_models()
