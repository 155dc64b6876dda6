"""`vgf_adapter.convert`, and the batch behind `vgf-adapter convert`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, cast, get_args

import orjson

from vgf_adapter.analysis.grouping import Grouping
from vgf_adapter.api.batch.conversion import Job, write_rendered
from vgf_adapter.api.batch.discovery import find_inputs
from vgf_adapter.api.batch.planning import Plan, plan_outputs
from vgf_adapter.api.batch.workers import run_jobs, worker_count
from vgf_adapter.api.outputs import write_file
from vgf_adapter.api.rendering import Depth, OutputFormat, Settings, prepare, render, require_consistent
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions
from vgf_adapter.builder.drawing import ConstantStyle, ViewOptions
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.convert_report import Outcome
from vgf_adapter.ir import Model
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.collector import collector_paused

Watcher = Callable[[Iterator[Outcome], int], Iterable[Outcome]]
"""Is given the outcomes as they come, and their number, and passes them on."""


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
) -> dict[str, Any]:
    """Returns a model's graphs as Model Explorer's JSON data.

    If `output` is given, the model is also written there, in the format that the extension names. What that format
    leaves out is said with a `UserWarning`. The options are those of `vgf-adapter convert`.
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
    with collector_paused():
        facts = prepare(source, settings)
        as_json = render(facts, settings._replace(format="json"))
        text = b"".join(as_json.files[""])
        if name is not None:
            rendered = as_json._replace(files={"": [text]}) if settings.format == "json" else render(facts, settings)
            write_rendered(rendered, Job("" if isinstance(source, Model) else os.fspath(source), name), settings)
            _warn(rendered.warnings)
        # Through text, so that no two parts of the result are one object.
        collection: dict[str, Any] = orjson.loads(text)
    return collection


def convert_files(
    paths: Sequence[str],
    output: str | None,
    settings: Settings,
    workers: int | None,
    report: str | None,
    watch: Watcher,
) -> Converted:
    """Converts every file that the paths, folders and patterns give, and writes the index page and the report."""
    require_consistent(settings)
    inputs = find_inputs(paths)
    is_batch = len(paths) > 1 or [entry.path for entry in inputs] != list(paths)
    plan = plan_outputs(inputs, output, settings, is_batch, report)
    site = None
    if plan.index_page:
        from vgf_adapter.api.batch.site import Site

        site = Site(plan.index_page)
    with closing(_carry_out(plan, settings, workers)) as running:
        by_path = {outcome.path: outcome for outcome in watch(running, len(plan.entries))}
    outcomes = [by_path[entry.path] for entry in plan.entries]
    if site:
        site.finish(outcomes)
    if report:
        from vgf_adapter.export.reports.convert_report import batch_json

        write_file(report, [batch_json(outcomes)])
    return Converted(outcomes, is_batch, plan.index_page)


def output_format(given: str | None, output: str | None) -> OutputFormat:
    """The format that is given, else the one that the output's extension names, else JSON."""
    return cast("OutputFormat", chosen_format(given, output, get_args(OutputFormat), "json"))


def is_compressed(output: str | None) -> bool:
    """Whether the output's name asks for zstd."""
    return output is not None and output.lower().endswith(".zst")


def _carry_out(plan: Plan, settings: Settings, workers: int | None) -> Generator[Outcome, None, None]:
    yield from (entry for entry in plan.entries if isinstance(entry, Outcome))
    jobs = [entry for entry in plan.entries if isinstance(entry, Job)]
    yield from run_jobs(jobs, settings, worker_count(len(jobs), workers))


def _texts(given: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    items = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(item) for item in items)


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)
