"""`vgf-adapter diff`"""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import Literal

import click

from vgf_adapter.accuracy.request import AccuracyOptions
from vgf_adapter.analysis.diff.result import DiffResult
from vgf_adapter.analysis.numerics import Numerics
from vgf_adapter.api.comparing import compare_files
from vgf_adapter.api.outputs import write_export, write_file
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import complain, late_progress, say_verdict, warn, write_document
from vgf_adapter.cli.options import (
    backend_option,
    output_option,
    page_values_option,
    push_constants_option,
    reading_options,
    report_format_option,
    require_page_options,
    samples_options,
)
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.diff_report import diff_document, diff_json, diff_verdict
from vgf_adapter.export.reports.numerics_report import outputs_verdict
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
@samples_options
@click.option("--min-sqnr", type=float, metavar="DB", help="Fail if an output's SQNR is lower.")
@click.option(
    "--min-agreement", type=float, metavar="SHARE", help="Fail if fewer samples get the same class, such as 0.99."
)
@backend_option
@push_constants_option
@click.option("--all", "list_all", is_flag=True, help="List every change, instead of the main ones.")
@page_values_option
@report_format_option(*_FORMATS)
@output_option
@reading_options
def command(
    old: str,
    new: str,
    inputs: tuple[str, ...],
    samples: tuple[str, ...],
    labels: str | None,
    min_sqnr: float | None,
    min_agreement: float | None,
    backend: Literal["auto", "reference", "vulkan"],
    push_constants: tuple[str, ...],
    list_all: bool,
    max_values: int | None,
    given_format: str | None,
    output: str,
    reading: ReadOptions,
) -> int:
    """Say what changed between two models, of any formats.

    Exits with 1 if they differ, and with 2 if one is damaged or a part that may differ could not be compared.
    With --min-sqnr or --min-agreement, those alone decide: 1 if one fails, and 2 if one could not be measured.

    \b
    Examples:
      vgf-adapter diff old.vgf new.vgf
      vgf-adapter diff model.tosa model.pte
      vgf-adapter diff float.pte int8.pte --samples images.npy --labels classes.txt
      vgf-adapter diff float.pte int8.pte --samples images/ --min-sqnr 25
      vgf-adapter diff old.vgf new.vgf --format html -o diff.html
    """
    output_format = chosen_format(given_format, output, _FORMATS, "text")
    require_page_options(output_format, max_values)
    if output_format == "html" and output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise click.UsageError("a page is too large for a terminal; add -o diff.html")
    options = AccuracyOptions(inputs or None, samples or None, labels, min_sqnr, min_agreement, output)
    options = options._replace(backend=backend, push_constants=push_constants or None)
    options = options._replace(keeps_images=output_format == "html")
    with late_progress("Running") if options.runs else nullcontext() as progress:
        compared = compare_files(old, new, reading, options, progress, max_values)
    for path, facts in ((old, compared.old), (new, compared.new)):
        warn(path, [warning.message for warning in facts.model.warnings])
    if output_format == "json":
        write_file(output, [diff_json(old, new, compared.result)])
    elif output_format == "html":
        write_export(output, [compared.page(old, new)], "html")
    else:
        markdown = output_format == "markdown"
        write_document(diff_document(old, new, compared.result, markdown, list_all), output, markdown)
    verdict, numerics = diff_verdict(old, new, compared.result), compared.result.numerics
    say_verdict(f"{verdict}; {outputs_verdict(numerics)}" if numerics and not numerics.gates else verdict, output)
    return _exit_status(compared.result)


def _exit_status(result: DiffResult) -> int:
    if result.numerics is not None and result.numerics.gates:
        return _gates_status(result.numerics)
    if result.damaged:
        complain("part of a model is damaged, so the comparison is incomplete")
        return 2
    if result.differs:
        return 1
    if not result.complete:
        complain("part of a model could not be compared, so the two may still differ")
        return 2
    return 0


def _gates_status(numerics: Numerics) -> int:
    if any(not gate.passed and gate.value is not None for gate in numerics.gates):
        return 1
    if not numerics.passed:
        complain("a gate could not be measured, so it does not pass")
        return 2
    return 0
