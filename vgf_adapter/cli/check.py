"""`vgf-adapter check`"""

from __future__ import annotations

import sys
from pathlib import Path

import click

from vgf_adapter import __version__
from vgf_adapter.api.batch import Batch, one_file
from vgf_adapter.api.checking import CheckOptions, check_files
from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.api.outputs import is_earlier_report, write_export, write_file
from vgf_adapter.api.sources import ReadOptions, open_model
from vgf_adapter.cli.console import say, say_verdict, write_document
from vgf_adapter.cli.options import (
    choice,
    jobs_option,
    output_option,
    page_values_option,
    paths_argument,
    reading_options,
    report_format_option,
    require_page_options,
)
from vgf_adapter.export.formats import chosen_format
from vgf_adapter.export.reports.check_report import STATUSES, Checked, check_document, check_json, check_verdict
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.files import STANDARD_OUTPUT

_FORMATS = ("text", "json", "markdown", "junit", "sarif", "html")


@click.command("check")
@paths_argument
@click.option(
    "--target",
    metavar="TARGET|FILE",
    help="Such as TOSA-1.0+INT+int16, or a target file. Default: every profile and extension.",
)
@click.option("--level", type=choice("8k", "none"), help="Default: the target's, else none.")
@click.option("--strict", is_flag=True, help="Fail a model unless all of it could be checked.")
@click.option("--advice", is_flag=True, help="Also say what could be better, the largest gain first.")
@click.option("--all", "list_all", is_flag=True, help="List each finding, instead of grouping them by cause.")
@page_values_option
@report_format_option(*_FORMATS)
@output_option
@jobs_option
@reading_options
def command(
    paths: tuple[str, ...],
    target: str | None,
    level: str | None,
    strict: bool,
    advice: bool,
    list_all: bool,
    max_values: int | None,
    given_format: str | None,
    output: str,
    batch: Batch,
    reading: ReadOptions,
) -> int:
    """Say what TOSA target models need, and what is wrong with them.

    Exits with 1 if a finding is an error. A model of which something could not be checked passes "in part".

    \b
    Examples:
      vgf-adapter check model.vgf --advice
      vgf-adapter check model.pte --target TOSA-1.0+INT --level 8k --strict
      vgf-adapter check models/ --target device.toml --format junit -o report.xml
    """
    output_format = chosen_format(given_format, output, _FORMATS, "text")
    require_page_options(output_format, max_values)
    if output_format == "html":
        _require_one_file(paths, output)
    results = check_files(paths, CheckOptions(target, level, strict, advice), reading, output, batch)
    files = [Checked(entry.path, entry.result, entry.error) for entry in results]
    if output_format != "html":
        _write_report(files, output_format, output, list_all, advice)
    elif files[0].result is not None:
        from vgf_adapter.export.html.check_page import check_page

        report = check_document(files, as_table=False, list_all=list_all, with_advice=advice)
        with one_file(files[0].path):
            page = check_page(open_model(files[0].path, reading), files[0].result, report, max_values)
        write_export(output, [page], "html")
    else:
        if is_earlier_report(output):
            say(f"note: left from an earlier run: {output}")
        return STATUSES.index("error")
    say_verdict(check_verdict(files), output)
    return max(STATUSES.index(file.status) for file in files)


def _require_one_file(paths: tuple[str, ...], output: str) -> None:
    """A page draws one model, which is read again for that."""
    if len(paths) > 1 or paths[0] == STANDARD_INPUT or Path(paths[0]).is_fifo() or len(find_inputs(paths)) > 1:
        raise click.UsageError("a page is for one model's file; for many, use `convert --format html`")
    if output == STANDARD_OUTPUT and sys.stdout.isatty():
        raise click.UsageError("a page is too large for a terminal; add -o check.html")


def _write_report(files: list[Checked], output_format: str, output: str, list_all: bool, advice: bool) -> None:
    if output_format == "json":
        write_file(output, [check_json(files)])
    elif output_format == "junit":
        from vgf_adapter.export.reports.junit import check_junit

        write_file(output, [check_junit(files)])
    elif output_format == "sarif":
        from vgf_adapter.export.reports.sarif import check_sarif

        write_file(output, [check_sarif(files, __version__)])
    # The error of a lone file is on the screen already.
    elif len(files) > 1 or files[0].result or output != STANDARD_OUTPUT:
        markdown = output_format == "markdown"
        write_document(check_document(files, markdown, list_all, advice), output, markdown)
