"""`vgf-adapter inspect`"""

from __future__ import annotations

from functools import partial
from typing import Literal

import click

from vgf_adapter.analysis.summary_fields import Measure, SummaryOptions
from vgf_adapter.api.batch import Batch
from vgf_adapter.api.inspecting import inspect_files
from vgf_adapter.api.outputs import write_file
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import write_document
from vgf_adapter.cli.options import (
    choice,
    jobs_option,
    output_option,
    paths_argument,
    reading_options,
    report_format_option,
)
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.document import Block, Heading
from vgf_adapter.export.reports.inspect_report import (
    CheckedSummary,
    error_json,
    inspection_document,
    json_chunks,
    result_json,
)
from vgf_adapter.support.files import STANDARD_OUTPUT

_FORMATS = ("text", "json", "markdown")


@click.command("inspect")
@paths_argument
@report_format_option(*_FORMATS)
@click.option("--weights", is_flag=True, help="Add statistics of every constant. Reads all weights.")
@click.option("--bindings", is_flag=True, help="Add what a Vulkan application must create and bind for each segment.")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    show_default=True,
    help="How many of the costliest operators and modules to list.",
)
@click.option(
    "--by",
    type=choice("macs", "constants", "weights", "activations"),
    default="macs",
    show_default=True,
    help="What to rank operators and modules by. Constants and weights are the same.",
)
@click.option("--depth", type=click.IntRange(1), metavar="N", help="How many levels of modules to show. Default: 2.")
@output_option
@jobs_option
@reading_options
def command(
    paths: tuple[str, ...],
    given_format: str | None,
    weights: bool,
    bindings: bool,
    top: int,
    by: Measure | Literal["weights"],
    depth: int | None,
    output: str,
    batch: Batch,
    reading: ReadOptions,
) -> int:
    """Summarise models: interface, operators, cost and target.

    For an ExecuTorch program, it first says what was delegated and what runs on the CPU. It exits with 0
    even if a model does not conform.

    \b
    Examples:
      vgf-adapter inspect model.vgf
      vgf-adapter inspect model.pte --by constants --depth 3 --weights
      vgf-adapter inspect models/ --format json
    """
    output_format = chosen_format(given_format, output, _FORMATS, "text")
    options = SummaryOptions(top, "constants" if by == "weights" else by, depth, weights, bindings)
    if output_format == "json":
        entries = inspect_files(paths, options, reading, output, batch, result_json, count_advice=True)
        write_file(output, json_chunks([entry.result or error_json(entry.path, entry.error) for entry in entries]))
        return 2 if any(entry.error for entry in entries) else 0
    files = inspect_files(paths, options, reading, output, batch, partial(_document, options))
    # The error of a lone file is on the screen already.
    if len(files) > 1 or files[0].result or output != STANDARD_OUTPUT:
        documents = [file.result or [Heading(f"{file.path}: error"), f"  {file.error}"] for file in files]
        write_document([block for blocks in documents for block in blocks], output, output_format == "markdown")
    return 2 if any(file.error for file in files) else 0


def _document(options: SummaryOptions, result: CheckedSummary) -> list[Block]:
    return list(inspection_document(result, options))
