"""`vgf_adapter.convert`, and the batch behind `vgf-adapter convert`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

import orjson

from vgf_adapter.analysis.grouping import Grouping
from vgf_adapter.api.batch import Batch
from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.api.outputs import (
    STALE,
    author,
    on_failure,
    remove_if_ours,
    require_replaceable,
    set_aside,
    write_export,
    write_file,
)
from vgf_adapter.api.planning import Job, earlier_outputs, part_paths, plan_outputs
from vgf_adapter.api.rendering import Depth, OutputFormat, Rendered, Settings, prepare, render, require_consistent
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, source_path
from vgf_adapter.builder.drawing import ConstantStyle, ViewOptions
from vgf_adapter.errors import UsageError, VgfAdapterError, WriteError
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.convert_report import Outcome, batch_json, summarise
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.files import (
    STANDARD_OUTPUT,
    file_identity,
    open_descriptor,
    refuse_inputs,
    remove_partial_files,
)
from vgf_adapter.support.own_process import collector_paused


class Converted(NamedTuple):
    """What a batch did."""

    outcomes: list[Outcome]
    """In the order of the inputs."""
    is_batch: bool
    """False if one file was given by its name."""
    index_page: str | None


def convert(
    source: ModelSource,
    output: str | os.PathLike[str] | None = None,
    *,
    decoder: Decoder = "native",
    group: Grouping = "auto",
    constants: ConstantStyle = "inline",
    max_values: int = 16,
    stats: bool = False,
    input_shapes: InputShapes | None = None,
    method: str | None = None,
    from_nodes: str | Sequence[str] = (),
    to_nodes: str | Sequence[str] = (),
    depth: Depth = None,
    overlays: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    return_graphs: bool = True,
) -> dict[str, Any]:
    """Returns a model's graphs as Model Explorer's JSON data.

    If `output` is given, the model is also written there, in the format that the extension names. What that format
    leaves out is said with a `UserWarning`. With `return_graphs=False`, the result is empty, and only what `output`
    needs is worked out. The other options are those of `vgf-adapter convert`.
    """
    name = None if output is None else os.fspath(output)
    settings = Settings(
        output_format(None, name),
        ReadOptions(decoder, input_shapes, method),
        ViewOptions(group, constants, max_values, "all" if stats else "none"),
        is_compressed(name),
        _texts(from_nodes),
        _texts(to_nodes),
        depth,
        _texts(overlays),
    )
    require_consistent(settings)
    job = Job(source_path(source), name or STANDARD_OUTPUT)
    with collector_paused(), on_failure(job.path, partial(_set_aside, job, settings)):
        facts = prepare(source, settings)
        text = b"".join(render(facts, settings._replace(format="json")).files[""]) if return_graphs else b"{}"
        if name is not None:
            is_rendered = return_graphs and settings.format == "json"
            rendered = Rendered({"": [text]}, [], []) if is_rendered else render(facts, settings)
            _write(rendered, job, settings)
            for message in rendered.warnings:
                warnings.warn(message, stacklevel=2)
        # Through text, so that no two parts of the result are one object.
        collection: dict[str, Any] = orjson.loads(text)
    return collection


def convert_files(
    paths: Sequence[str], output: str | None, settings: Settings, report: str | None, batch: Batch
) -> Converted:
    """Converts every file that the paths, folders and patterns give, and writes the index page and the report."""
    require_consistent(settings)
    inputs = find_inputs(paths)
    is_batch = len(paths) > 1 or [entry.path for entry in inputs] != list(paths)
    jobs, site = plan_outputs(inputs, output, settings, is_batch, report)
    work = partial(_convert_file, settings, with_summary=bool(site or report))
    results = batch.run(work, jobs, partial(_after_death, settings))
    outcomes = [each.result or Outcome(each.path, error=each.error) for each in results]
    if site:
        site.finish(outcomes)
    if report:
        write_file(report, [batch_json(outcomes)])
    return Converted(outcomes, is_batch, site.index_path if site else None)


def output_format(given: str | None, output: str | None) -> OutputFormat:
    """The format that is given, else the one that the output's extension names, else JSON."""
    return cast("OutputFormat", chosen_format(given, output, get_args(OutputFormat), "json"))


def is_compressed(output: str | None) -> bool:
    """Whether the output's name asks for zstd."""
    return output is not None and output.lower().endswith(".zst")


def _convert_file(settings: Settings, job: Job, with_summary: bool) -> Outcome:
    with on_failure(job.path, partial(_set_aside, job, settings)):
        facts = prepare(job.path, settings)
        rendered = render(facts, settings, job.index_link)
        written = _write(rendered, job, settings)
    messages = (*(warning.message for warning in facts.model.warnings), *rendered.warnings)
    return Outcome(job.path, written, messages, tuple(rendered.notes), summarise(facts) if with_summary else None)


def _write(rendered: Rendered, job: Job, settings: Settings) -> tuple[str, ...]:
    """Returns the names that it wrote. None is written unless all may be, and no part of an earlier export stays."""
    parts = {job.output: ""}
    if len(rendered.files) > 1:
        if job.output == STANDARD_OUTPUT or open_descriptor(job.output) is not None:
            reason = f"this model makes {len(rendered.files)} files, so it cannot go to a stream; give -o a name"
            raise UsageError(reason)
        parts = part_paths(job.output, list(rendered.files))
    for path, part in parts.items():
        refuse_inputs(path, [job.path, *settings.overlays])
        if part:
            require_replaceable(path, settings.format, is_our_choice=True, part=part)
    for (path, part), chunks in zip(parts.items(), rendered.files.values(), strict=True):
        write_export(path, chunks, settings.format, job.is_our_choice or bool(part), part, settings.compress)
    for path, part in _earlier(job, settings).items():
        if path not in parts:
            remove_if_ours(path, settings.format, part)
            remove_if_ours(path + STALE, settings.format, part)
    return tuple(parts)


def _earlier(job: Job, settings: Settings) -> dict[str, str]:
    """The model may itself be an earlier export."""
    model = file_identity(job.path)
    found = earlier_outputs(job.output, settings.format)
    return {path: part for path, part in found.items() if model is None or file_identity(path) != model}


def _set_aside(job: Job, settings: Settings, error: VgfAdapterError) -> None:
    # The failure that brought us here is the one to tell.
    with suppress(WriteError):
        if job.index_link and not isinstance(error, WriteError):
            # A site is published whole, and its index gives the reason.
            remove_if_ours(job.output, settings.format)
        earlier = _earlier(job, settings).items()
        ours = [path for path, part in earlier if author(path, settings.format, part) in ("us", "a release")]
        set_aside(error, job.path, ours)


def _after_death(settings: Settings, job: Job, process_id: int, error: VgfAdapterError) -> None:
    remove_partial_files(Path(os.path.realpath(job.output)).parent, process_id)
    _set_aside(job, settings, error)


def _texts(given: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    items = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(item) for item in items)
