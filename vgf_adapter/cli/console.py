"""Results go to standard output; errors, warnings and a bar for long work to standard error."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import click

from vgf_adapter.api.outputs import write_file
from vgf_adapter.support.files import STANDARD_OUTPUT
from vgf_adapter.support.own_process import say as say

if TYPE_CHECKING:
    from vgf_adapter.api.batch import FileResult
    from vgf_adapter.export.reports.document import Block


_MAX_WARNINGS = 10
_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1
_T = TypeVar("_T")


def complain(message: str) -> None:
    """Says an error."""
    say(f"error: {message}")


def warn(path: str, messages: Sequence[str]) -> None:
    """Says the first of a model's warnings, and counts the rest."""
    for message in messages[:_MAX_WARNINGS]:
        say(f"warning: {path}: {message}")
    if len(messages) > _MAX_WARNINGS:
        say(f"warning: {path}: {len(messages) - _MAX_WARNINGS:,} more; `vgf-adapter check` lists them")


def say_verdict(verdict: str, output: str) -> None:
    """A report that went to a file has shown the user nothing."""
    if output != STANDARD_OUTPUT:
        say(f"{verdict}; wrote {output}")


def write_document(blocks: Iterable[Block], output: str, markdown: bool) -> None:
    """Writes a report for people, in colour if it goes to a terminal."""
    from vgf_adapter.export.reports.document import as_markdown, as_text

    if markdown:
        write_file(output, [as_markdown(blocks).encode()])
        return
    on_screen = output == STANDARD_OUTPUT and sys.stdout.isatty()
    text = as_text(blocks, colour=on_screen and not os.environ.get("NO_COLOR"))
    if on_screen:
        click.echo(text, nl=False)
    else:
        write_file(output, [text.encode()])


def watch(results: Iterator[FileResult[_T]], total: int) -> Iterator[FileResult[_T]]:
    """Passes the results of a batch on, and says each error as it comes."""
    for each in _with_progress(results, total):
        if each.error is not None:
            complain(each.error)
        yield each


def _with_progress(items: Iterable[_T], total: int) -> Iterator[_T]:
    """Passes the items on, with a progress bar on a terminal."""
    if total < 2 or sys.stderr is None or not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(items, total=total)


@contextmanager
def late_progress(label: str) -> Iterator[Callable[[float], None] | None]:
    """Gives the function to tell the share that is done. None unless standard error is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield None
        return
    finished, share = threading.Event(), 0.0

    def update(done: float) -> None:
        nonlocal share
        share = done

    def show() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as bar:
            task = bar.add_task(label, total=1)
            while not finished.wait(_REFRESH_SECONDS):
                bar.update(task, completed=share)

    # In a thread of its own, so that the clock moves while one long operator runs.
    display = threading.Thread(target=show, daemon=True)
    display.start()
    try:
        yield update
    finally:
        finished.set()
        display.join()
