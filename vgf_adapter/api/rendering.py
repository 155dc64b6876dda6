"""Turns one model into the bytes of one output format."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from vgf_adapter.api.sources import ModelSource, ReadOptions, open_model
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import UsageError
from vgf_adapter.support.files import Chunks

if TYPE_CHECKING:
    from vgf_adapter.builder.overlay import Overlay

OutputFormat = Literal["json", "html", "svg", "png", "pdf", "dot", "mlir", "tosa"]
Depth = int | Literal["all"] | None

_PICTURES = ("svg", "png", "pdf", "dot")


class Settings(NamedTuple):
    """Every option of `convert` that applies to each file alike."""

    format: OutputFormat = "json"
    reading: ReadOptions = ReadOptions()
    view: ViewOptions = ViewOptions()
    compress: bool = False
    from_nodes: tuple[str, ...] = ()
    to_nodes: tuple[str, ...] = ()
    depth: Depth = None
    overlays: tuple[str, ...] = ()
    """Paths of files with the user's own figures."""


class Rendered(NamedTuple):
    """A model in the format that was asked for."""

    files: dict[str, Chunks]
    """Only TOSA can need several. Each key then tells its file from the others; a lone file's is empty."""
    warnings: list[str]
    """What the output leaves out or changes."""
    notes: list[str]


def require_consistent(settings: Settings) -> None:
    """Raises `UsageError` for an option that the format would ignore."""
    depth = settings.depth
    if depth not in (None, "all") and (not isinstance(depth, int) or depth < 0):
        raise UsageError(f"the depth is a whole number or 'all', not {depth!r}")
    if depth not in (None, "all") and settings.format not in _PICTURES:
        raise UsageError(f"--depth is for pictures ({', '.join(_PICTURES)}), not for {settings.format}")
    if settings.overlays and settings.format in ("mlir", "tosa"):
        raise UsageError(f"--overlay is for drawings, and {settings.format} has no place for it")


def prepare(source: ModelSource, settings: Settings) -> ModelFacts:
    """Reads the model, and cuts out the part that was asked for."""
    model = open_model(source, settings.reading)
    if settings.from_nodes or settings.to_nodes:
        from vgf_adapter.api.slicing import sliced

        model = sliced(model, settings.from_nodes, settings.to_nodes)
    return ModelFacts(model)


def render(facts: ModelFacts, settings: Settings, index_link: str | None = None) -> Rendered:
    """Each writer is imported only for its own format. `index_link` leads from a page to its batch's index."""
    if settings.format == "tosa":
        from vgf_adapter.writer.tosa_files import tosa_files

        files = tosa_files(facts.model)
        warnings = [note for file in files for note in file.notes]
        return Rendered({file.name_part: file.chunks for file in files}, warnings, [])
    if settings.format == "mlir":
        from vgf_adapter.writer.mlir import mlir_chunks

        is_transformed = bool(settings.from_nodes or settings.to_nodes or settings.reading.input_shapes)
        chunks, left_out = mlir_chunks(facts.model, is_transformed=is_transformed)
        return Rendered({"": chunks}, left_out, [])
    overlays, notes = read_overlays(facts, settings)
    return Rendered({"": _drawn(facts, settings, overlays, index_link)}, [], notes)


def read_overlays(facts: ModelFacts, settings: Settings) -> tuple[list[Overlay], list[str]]:
    """The user's figures for this model, and lines that say how many rows matched."""
    if not settings.overlays:
        return [], []
    from vgf_adapter.api.overlays import load_overlays

    loaded = load_overlays(settings.overlays, facts)
    return list(loaded.overlays), list(loaded.notes)


def _drawn(facts: ModelFacts, settings: Settings, overlays: list[Overlay], index_link: str | None) -> Chunks:
    from vgf_adapter.builder.layout import draw_model

    if settings.format == "html":
        from vgf_adapter.export.html.page import model_page

        return [model_page(draw_model(facts, replace(settings.view, interactive=True)), overlays, index_link)]
    drawing = draw_model(facts, settings.view)
    if settings.format == "json":
        from vgf_adapter.export.graph_json import graph_json

        if overlays:
            from vgf_adapter.builder.overlay import paint

            paint(drawing, overlays)
        return graph_json(drawing)
    if settings.format == "dot":
        from vgf_adapter.export.pictures import dot_text

        return [dot_text(drawing, None if settings.depth == "all" else settings.depth, overlays)]
    from vgf_adapter.export.pictures import image

    return [image(drawing, settings.format, settings.depth, overlays)]
