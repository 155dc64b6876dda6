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
from vgf_adapter.builder.heat_maps import maps_of_each_graph, preloaded_heat_maps
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.conformance.facts import ModelFacts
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
    max_values: int
    error: str | None = None
    """If it is set, the other fields are empty."""
    graph_json: bytes = b""
    graph_ids: tuple[str, ...] = ()
    first_graph: str = ""
    heat_maps: Sequence[Json] = ()
    """Those of each graph."""
    needs_svg_text: bool = False
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unused_overlays: tuple[str, ...] = ()
    """Why each one that is not shown is not."""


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
        """Of the models of the command line, as they were last read."""
        return [self._snapshots[path] for path in self.qualifiers if path in self._snapshots]

    def last_read(self, path: str) -> Snapshot | None:
        """Whatever the file holds by now, so that heat maps match the graphs that have been sent."""
        return self._snapshots.get(path)

    def versions_read(self) -> dict[str, Version]:
        """By path, for every model that has been read."""
        return {path: snapshot.version for path, snapshot in self._snapshots.copy().items()}

    def versions_on_disk(self) -> dict[str, Version]:
        """Of the same files, as they are now."""
        return {path: _version(path, self._settings_of(path)) for path in self._snapshots.copy()}

    def refresh(self) -> list[Snapshot]:
        """The models of the command line, as they are now."""
        return [self.read(path) for path in self.qualifiers]

    def read(self, path: str, max_values: int | None = None) -> Snapshot:
        """Any model, as it is now. `max_values` is how many values of a constant the viewer asks for from now on."""
        with self._lock:
            if max_values is not None:
                self._settings = self._settings._replace(view=replace(self._settings.view, max_values=max_values))
            settings, known = self._settings_of(path), self._snapshots.get(path)
            if not known or (known.version, known.max_values) != (_version(path, settings), settings.view.max_values):
                qualifier = self.qualifiers.get(path, _qualifiers([*self._snapshots, path])[path])
                self._keep(_take_snapshot(path, qualifier, settings))
                free_finished_models()
            return self._snapshots[path]

    def _settings_of(self, path: str) -> Settings:
        """The shapes, the method and the overlays of the command line are not meant for a model that is added later."""
        if path in self.qualifiers:
            return self._settings
        return Settings(reading=ReadOptions(self.reading.decoder), view=self._settings.view)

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
            overlays, notes, unused = _overlays(facts, settings)
            drawing = draw_model(facts, settings.view)
            # The host puts the file's name before this.
            drawing.label = qualifier
            return Snapshot(
                path,
                version,
                settings.view.max_values,
                graph_json=b"".join(graph_json(drawing)),
                graph_ids=tuple(graph.id for graph in drawing.graphs),
                first_graph=first_graph(facts).id,
                heat_maps=maps_of_each_graph(drawing, preloaded_heat_maps(facts, overlays)),
                needs_svg_text=has_non_ascii_text(drawing),
                warnings=tuple(warning.message for warning in facts.model.warnings),
                notes=tuple(notes),
                unused_overlays=tuple(unused),
            )
    except VgfAdapterError as error:
        return Snapshot(path, version, settings.view.max_values, error=str(error))


def _overlays(facts: ModelFacts, settings: Settings) -> tuple[list[Overlay], list[str], list[str]]:
    """With their notes, and why others are left out. A file may be meant for another model, or not be written yet."""
    overlays, notes, unused = [], [], []
    for path in settings.overlays:
        try:
            columns, lines = read_overlays(facts, settings._replace(overlays=(path,)))
        except VgfAdapterError as error:
            unused.append(f"shown without the overlay {error}")
        else:
            overlays += columns
            notes += lines
    return overlays, notes, unused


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
