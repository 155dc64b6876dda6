"""Does the same work on each of many files, on several cores. The failure of one file never stops the others."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from vgf_adapter.errors import ReadError, VgfAdapterError
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.own_process import collector_paused, free_finished_models

TRACEBACK_VARIABLE = "VGF_ADAPTER_TRACEBACK"
# Starting a worker takes about as long as converting this many small models.
_FILES_PER_WORKER = 32
# Before Python 3.13, Windows waits on at most 63 handles, and Python takes two of them.
_MOST_WORKERS_ON_OLD_WINDOWS = 61


class Task(Protocol):
    """What is to be done for one file."""

    @property
    def path(self) -> str:
        """No other task of the batch has it."""

    @property
    def error(self) -> str | None:
        """Why it cannot be done, if that is known already."""


_Task = TypeVar("_Task", bound=Task)
_Result = TypeVar("_Result")


class FileResult(Generic[_Result]):
    """Either `result` or `error` is set."""

    def __init__(self, path: str, result: _Result | None, error: str | None = None) -> None:
        self.path, self.result, self.error = path, result, error


class Batch(NamedTuple):
    """How to work through many files."""

    workers: int | None
    """By default, one process for each core if there is work enough."""
    watch: Callable[[Iterator[FileResult[Any]], int], Iterable[FileResult[Any]]]
    """Is given the results as they come, and their number, and passes them on."""

    def run(
        self,
        work: Callable[[_Task], _Result],
        tasks: Sequence[_Task],
        after_death: Callable[[_Task, int, VgfAdapterError], None] | None = None,
    ) -> list[FileResult[_Result]]:
        """The results, in the order of the tasks. Memory stays flat as long as none holds its model.

        `work`, the tasks and the results must be such as can be pickled. `after_death` cleans up after a worker that
        died: it is given the task, the process id and the error.
        """
        workers = worker_count(sum(task.error is None for task in tasks), self.workers)
        with closing(_results(work, tasks, workers, after_death)) as results:
            by_path = {result.path: result for result in self.watch(results, len(tasks))}
        return [by_path[task.path] for task in tasks]


def worker_count(file_count: int, wanted: int | None) -> int:
    """How many processes to use."""
    count = wanted or min(os.cpu_count() or 1, file_count // _FILES_PER_WORKER)
    if sys.platform == "win32" and sys.version_info < (3, 13):
        count = min(count, _MOST_WORKERS_ON_OLD_WINDOWS)
    return max(1, min(count, file_count))


def _results(
    work: Callable[[_Task], _Result],
    tasks: Sequence[_Task],
    workers: int,
    after_death: Callable[[_Task, int, VgfAdapterError], None] | None,
) -> Generator[FileResult[_Result], None, None]:
    """As they finish.

    `ProcessPoolExecutor` gives up every pending task when one worker dies, and cannot say whose task killed it.
    Here each worker has one task at a time, so a death costs that task alone.
    """
    pending: deque[_Task] = deque()
    for position, task in enumerate(tasks):
        # Only this process has standard input.
        if workers > 1 and task.error is None and task.path != STANDARD_INPUT:
            pending.append(task)
            continue
        if position:
            free_finished_models()
        yield _attempt(work, task)
    if not pending:
        return
    from multiprocessing.connection import wait

    from vgf_adapter.support.worker import Worker

    running: dict[Worker[_Task, FileResult[_Result]], _Task] = {}

    def start_next(worker: Worker[_Task, FileResult[_Result]]) -> None:
        running[worker] = pending.popleft()
        worker.send(running[worker])

    try:
        while pending or running:
            while pending and len(running) < workers:
                start_next(Worker(partial(_attempt, work)))
            ready = wait([worker.connection for worker in running])
            for worker in [worker for worker in running if worker.connection in ready]:
                task, result = running[worker], worker.receive()
                if result is not None and pending:
                    start_next(worker)
                else:
                    worker.stop()
                    del running[worker]
                if result is None:
                    reason = f"the process that worked on it died (exit code {worker.process.exitcode})"
                    error = VgfAdapterError(f"{reason}; it may have run out of memory", path=task.path)
                    if after_death:
                        after_death(task, worker.process.pid or 0, error)
                    result = FileResult(task.path, None, str(error))
                yield result
    finally:
        for worker in running:
            worker.stop()


def _attempt(work: Callable[[_Task], _Result], task: _Task) -> FileResult[_Result]:
    if task.error is not None:
        return FileResult(task.path, None, task.error)
    try:
        with one_file(task.path):
            return FileResult(task.path, work(task))
    except VgfAdapterError as error:
        return FileResult(task.path, None, str(error))


@contextmanager
def one_file(path: str) -> Iterator[None]:
    """Every failure in the block leaves it as our own error, with the file's name."""
    try:
        with collector_paused():
            yield
    except VgfAdapterError as error:
        error.path = error.path or path
        raise
    except BrokenPipeError:
        raise
    except MemoryError as error:
        _release_frames(error)
        raise ReadError("there is not enough memory for this model", path=path) from None
    except Exception as error:
        # Readers check what they read, so this is never the file's fault.
        raise bug_error(error, path) from error


def bug_error(error: Exception, path: str | None = None) -> VgfAdapterError:
    """The one line for a fault of our own. Prints the traceback first if the user has asked for that."""
    if os.environ.get(TRACEBACK_VARIABLE, "0") not in ("", "0"):
        import traceback

        traceback.print_exception(error)
    advice = f"run it again with {TRACEBACK_VARIABLE}=1 set, and please report the traceback"
    return VgfAdapterError(f"a bug in vgf-adapter ({type(error).__name__}) stopped it; {advice}", path=path)


def _release_frames(error: MemoryError) -> None:
    """The frames that failed hold the model, and even the message needs memory."""
    step = error.__traceback__
    while step is not None:
        # A frame that is still running cannot be cleared.
        with suppress(RuntimeError):
            step.tb_frame.clear()
        step = step.tb_next
    free_finished_models()
