"""`vgf-adapter diff`"""

from __future__ import annotations

import sys
from contextlib import nullcontext

import click

from vgf_adapter.analysis.diff.result import DiffResult
from vgf_adapter.api.comparing import compare_files
from vgf_adapter.api.outputs import write_export, write_file
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import complain, late_progress, warn, write_document
from vgf_adapter.cli.options import output_option, reading_options, report_format_option
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.diff_report import diff_document, diff_json
from vgf_adapter.support.files import STANDARD_OUTPUT

_FORMATS = ("text", "json", "markdown", "html")


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Also run both models on this .npy or .npz file, and say where their results part. Repeat it for each input.",
)
@click.option("--all", "list_all", is_flag=True, help="List every change, instead of the main ones.")
@report_format_option(*_FORMATS)
@output_option
@reading_options
def command(
    old: str,
    new: str,
    inputs: tuple[str, ...],
    list_all: bool,
    given_format: str | None,
    output: str,
    reading: ReadOptions,
) -> int:
    """Say what changed between two models, of any formats.

    Exits with 1 if they differ, and with 2 if one is damaged or a part that may differ could not be compared.

    \b
    Examples:
      vgf-adapter diff old.vgf new.vgf
      vgf-adapter diff model.tosa model.pte
      vgf-adapter diff float.pte int8.pte --input x.npy
      vgf-adapter diff old.vgf new.vgf --format html -o diff.html
    """
    output_format = chosen_format(given_format, output, _FORMATS, "text")
    if output_format == "html" and output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise click.UsageError("a page is too large for a terminal; add -o diff.html")
    with late_progress("Running") if inputs else nullcontext() as progress:
        compared = compare_files(old, new, reading, output, inputs, progress)
    for path, facts in ((old, compared.old), (new, compared.new)):
        warn(path, [warning.message for warning in facts.model.warnings])
    if output_format == "json":
        write_file(output, [diff_json(old, new, compared.result)])
    elif output_format == "html":
        write_export(output, [compared.page(old, new)], "html")
    else:
        markdown = output_format == "markdown"
        write_document(diff_document(old, new, compared.result, markdown, list_all), output, markdown)
    return _exit_status(compared.result)


def _exit_status(result: DiffResult) -> int:
    if result.damaged:
        complain("part of a model is damaged, so the comparison is incomplete")
        return 2
    if result.differs:
        return 1
    if not result.complete:
        complain("part of a model could not be compared, so the two may still differ")
        return 2
    return 0
