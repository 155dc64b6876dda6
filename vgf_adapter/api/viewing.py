"""The models of `vgf-adapter view`: each is read and judged once, and again only when its file changes."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.api.batch import one_file
from vgf_adapter.api.rendering import Settings, prepare, read_overlays
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.heat_maps import HeatMap, preloaded_heat_maps
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text
from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.parser.source import fingerprint
from vgf_adapter.support.own_process import free_finished_models
from vgf_adapter.support.worker import Worker

Version = tuple[tuple[int, int, int] | None, ...]
"""Differs once a model's file, or an overlay, has changed."""


class Snapshot(NamedTuple):
    """All that the viewer shows of one version of a file. It holds neither the model nor the file."""

    path: str
    version: Version
    error: str | None = None
    """If it is set, the other fields are empty."""
    graph_json: bytes = b""
    graph_ids: tuple[str, ...] = ()
    first_graph: str = ""
    heat_maps: tuple[tuple[str, HeatMap], ...] = ()
    needs_svg_text: bool = False
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def view_settings(reading: ReadOptions, overlays: tuple[str, ...]) -> Settings:
    """How the viewer draws a model."""
    return Settings(reading=reading, view=ViewOptions(statistics="within budget", interactive=True), overlays=overlays)


class ViewedModels:
    """Safe to use from several threads. `announce` is told of each snapshot as it is made."""

    def __init__(self, paths: Sequence[str], settings: Settings, announce: Callable[[Snapshot], None]) -> None:
        self._settings = settings
        self._announce = announce
        self._lock = threading.Lock()
        self._snapshots: dict[str, Snapshot] = {}
        self.reading = settings.reading
        self.qualifiers = _qualifiers(paths)
        """By path: what tells a model from others of the same file name, if there are any."""

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Reads the models in another process while the block imports the host. Call it before any thread starts."""
        worker = Worker(_take_snapshots, is_alone=True)
        try:
            worker.send((self.qualifiers, self._settings))
            yield
            snapshots = worker.receive()
        finally:
            worker.stop()
        if snapshots is None:
            raise VgfAdapterError("the process that read the models died; it may have run out of memory")
        for snapshot in snapshots:
            self._keep(snapshot)

    def snapshots(self) -> list[Snapshot]:
        """As they were last read, so that heat maps match the graphs that have been sent."""
        return list(self._snapshots.values())

    def versions(self) -> list[Version]:
        """Of the files as they are on disk now."""
        return [_version(path, self._settings) for path in self.qualifiers]

    def refresh(self, max_values: int | None = None) -> list[Snapshot]:
        """Reads again what has changed, or all if the viewer now asks for another number of constant values."""
        with self._lock:
            redraw = max_values not in (None, self._settings.view.max_values)
            if max_values is not None:
                self._settings = self._settings._replace(view=replace(self._settings.view, max_values=max_values))
            for path, qualifier in self.qualifiers.items():
                if redraw or self._snapshots[path].version != _version(path, self._settings):
                    self._keep(_take_snapshot(path, qualifier, self._settings))
                    free_finished_models()
            return self.snapshots()

    def _keep(self, snapshot: Snapshot) -> None:
        self._snapshots[snapshot.path] = snapshot
        self._announce(snapshot)


def _take_snapshots(job: tuple[dict[str, str], Settings]) -> list[Snapshot]:
    qualifiers, settings = job
    snapshots: list[Snapshot] = []
    for path, qualifier in qualifiers.items():
        if snapshots:
            free_finished_models()
        snapshots.append(_take_snapshot(path, qualifier, settings))
    return snapshots


def _take_snapshot(path: str, qualifier: str, settings: Settings) -> Snapshot:
    # Taken first, so that a change during the reading counts as a change.
    version = _version(path, settings)
    try:
        with one_file(path):
            facts = prepare(path, settings)
            overlays, notes = read_overlays(facts, settings)
            drawing = draw_model(facts, settings.view)
            # The host puts the file's name before this.
            drawing.label = qualifier
            return Snapshot(
                path,
                version,
                graph_json=b"".join(graph_json(drawing)),
                graph_ids=tuple(graph.id for graph in drawing.graphs),
                first_graph=first_graph(facts).id,
                heat_maps=tuple(preloaded_heat_maps(facts, overlays).items()),
                needs_svg_text=has_non_ascii_text(drawing),
                warnings=tuple(warning.message for warning in facts.model.warnings),
                notes=tuple(notes),
            )
    except VgfAdapterError as error:
        return Snapshot(path, version, error=str(error))


def _version(path: str, settings: Settings) -> Version:
    # An ExecuTorch program may keep its weights in a file beside it.
    return tuple(map(_fingerprint, (path, os.path.splitext(path)[0] + ".ptd", *settings.overlays)))  # noqa: PTH122


def _fingerprint(path: str) -> tuple[int, int, int] | None:
    try:
        return fingerprint(Path(path).stat())
    except OSError:
        return None


def _qualifiers(paths: Sequence[str]) -> dict[str, str]:
    """The fewest last folders that tell equal file names apart."""
    parts = {path: Path(path).absolute().parts for path in paths}
    qualifiers = {}
    for length in range(max(map(len, parts.values()), default=0), 0, -1):
        uses = Counter(each[-length:] for each in parts.values())
        for path, each in parts.items():
            if uses[each[-length:]] == 1 or path not in qualifiers:
                qualifiers[path] = Path(*each[-length:]).parent.as_posix() if length > 1 else ""
    return {path: os.fsencode(text).decode(errors="replace") for path, text in qualifiers.items()}
