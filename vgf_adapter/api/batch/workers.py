"""Runs conversions across processes.

`ProcessPoolExecutor` gives up every pending job when one worker dies, and cannot say whose job killed
it. Here each worker has one job at a time, so a death costs that job alone.
"""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vgf_adapter.api.batch.conversion import Job, convert_file
from vgf_adapter.api.rendering import Settings
from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.export.reports.convert_report import Outcome
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.collector import free_finished_models
from vgf_adapter.support.files import remove_partial_files

if TYPE_CHECKING:
    from vgf_adapter.support.worker import Worker

# Starting a worker takes about as long as converting this many small models.
_JOBS_PER_WORKER = 32
# Before Python 3.13, Windows waits on at most 63 handles, and Python takes two of them.
_MOST_WORKERS_ON_OLD_WINDOWS = 61


def worker_count(job_count: int, wanted: int | None) -> int:
    """How many processes to use. By default, one for each core if there is work enough."""
    count = wanted or min(os.cpu_count() or 1, job_count // _JOBS_PER_WORKER)
    if sys.platform == "win32" and sys.version_info < (3, 13):
        count = min(count, _MOST_WORKERS_ON_OLD_WINDOWS)
    return max(1, min(count, job_count))


def run_jobs(jobs: list[Job], settings: Settings, workers: int) -> Generator[Outcome, None, None]:
    """Outcomes come as they finish."""
    # Only this process has standard input.
    here = [job for job in jobs if workers == 1 or job.path == STANDARD_INPUT]
    for position, job in enumerate(here):
        if position:
            free_finished_models()
        yield convert_file(job, settings)
    if len(here) < len(jobs):
        yield from _run_in_workers(deque(job for job in jobs if job not in here), settings, workers)


def _run_in_workers(pending: deque[Job], settings: Settings, count: int) -> Iterator[Outcome]:
    from multiprocessing.connection import wait

    from vgf_adapter.support.worker import Worker

    running: dict[Worker[Job, Outcome], Job] = {}

    def start_next(worker: Worker[Job, Outcome]) -> None:
        running[worker] = pending.popleft()
        worker.send(running[worker])

    try:
        while pending or running:
            while pending and len(running) < count:
                start_next(Worker(partial(convert_file, settings=settings)))
            ready = wait([worker.connection for worker in running])
            for worker in [worker for worker in running if worker.connection in ready]:
                job, outcome = running[worker], worker.receive()
                if outcome is not None and pending:
                    start_next(worker)
                else:
                    _stop(worker, running.pop(worker))
                yield outcome or _death(job, worker.process.exitcode)
    finally:
        for worker, job in running.items():
            _stop(worker, job)


def _stop(worker: Worker[Job, Outcome], last_job: Job) -> None:
    worker.stop()
    remove_partial_files(Path(os.path.realpath(last_job.output)).parent, worker.process.pid or 0)


def _death(job: Job, exit_code: int | None) -> Outcome:
    reason = f"the process that converted it died (exit code {exit_code}); it may have run out of memory"
    return Outcome(job.path, error=str(VgfAdapterError(reason, path=job.path)))
