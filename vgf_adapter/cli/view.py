"""`vgf-adapter view`"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import complain, say, warn
from vgf_adapter.cli.options import optional_paths_argument, overlay_option, reading_options
from vgf_adapter.parser.loading import DECODER_VARIABLE
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.files import temporary_folder_error
from vgf_adapter.support.own_process import piped_input

if TYPE_CHECKING:
    from vgf_adapter.api.viewing import Snapshot


@click.command("view")
@optional_paths_argument
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8085, or any free port.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@overlay_option
@reading_options
def command(
    paths: tuple[str, ...], port: int | None, no_browser: bool, overlays: tuple[str, ...], reading: ReadOptions
) -> int:
    """Open models in Model Explorer, with heat maps. The page follows the files as they change.

    With no path, it opens the start page, where you can add models.

    The server listens on this machine alone, serves only the holder of the printed address, and makes no call to the
    outside. Ctrl-C stops it.

    \b
    Example:
      vgf-adapter view model.vgf
    """
    from vgf_adapter.api.viewing import ViewedModels, view_settings
    from vgf_adapter.cli.server.launcher import serve

    if not paths and (overlays or reading.input_shapes or reading.method):
        raise click.UsageError("--overlay, --input-shape and --method are for the models that you name; give a path")
    # The plugin reads this, for the files that the user opens from the page.
    os.environ[DECODER_VARIABLE] = reading.decoder
    with _own_folder() as folder:
        inputs = find_inputs(_as_file(path, folder) for path in paths)
        for entry in inputs:
            if entry.error is not None:
                complain(entry.error)
        found = [entry.path for entry in inputs if entry.error is None]
        models = ViewedModels(found, view_settings(reading, overlays), _announce)
        if found or not paths:
            serve(models, folder, port, open_browser=not no_browser)
    return 0 if sum(snapshot.error is None for snapshot in models.snapshots()) == len(inputs) else 2


def _announce(snapshot: Snapshot) -> None:
    if snapshot.error is not None:
        complain(snapshot.error)
    warn(snapshot.path, snapshot.warnings + snapshot.unused_overlays)
    for note in snapshot.notes:
        say(f"note: {snapshot.path}: {note}")


@contextmanager
def _own_folder() -> Iterator[Path]:
    """For uploads and piped models. It is all that the server ever deletes."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="vgf-adapter-", ignore_cleanup_errors=True)
    except OSError as error:
        raise temporary_folder_error(error) from error
    with folder as name:
        yield Path(name)


def _as_file(path: str, folder: Path) -> str:
    """A model can be read again, so what comes through a pipe is kept in a file."""
    if path != STANDARD_INPUT and not Path(path).is_fifo():
        return path
    piped = piped_input() if path == STANDARD_INPUT else None
    try:
        kept = Path(tempfile.mkdtemp(dir=folder), "stdin" if piped else Path(path).name)
        with piped or Path(path).open("rb") as pipe, kept.open("wb") as file:
            shutil.copyfileobj(pipe, file)
    except OSError as error:
        raise temporary_folder_error(error) from error
    return str(kept)
