"""`vgf-adapter run`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Literal

import click

from vgf_adapter.api.batch import one_file
from vgf_adapter.api.outputs import require_replaceable, write_export, write_file, writing_report
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import late_progress, say, say_verdict, write_document
from vgf_adapter.cli.options import (
    backend_option,
    page_values_option,
    push_constants_option,
    reading_options,
    report_format_option,
    require_page_options,
    samples_options,
)
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.export.formats import chosen_format, promises_format
from vgf_adapter.support.files import STANDARD_OUTPUT
from vgf_adapter.support.units import plural

_FORMATS = ("text", "json", "markdown", "html")


@click.command("run")
@click.argument("path", metavar="MODEL")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="[NAME=]FILE",
    help="A .npy or .npz file, or raw bytes. Repeat it for each input. Default: random inputs.",
)
@samples_options
@click.option("--seed", type=int, metavar="N", help="Make the inputs that are not given from this seed. Default: 0.")
@click.option(
    "--expect",
    multiple=True,
    metavar="[NAME=]FILE",
    help="Compare an output, a node or a module with this array. An .npz file or a folder may hold many.",
)
@click.option("--tolerance", type=float, default=0, metavar="X", help="The largest absolute error to pass. Default: 0.")
@click.option("--rtol", type=float, default=0, metavar="X", help="Also allow this share of each expected value.")
@click.option("--min-sqnr", type=float, metavar="DB", help="The lowest SQNR to pass, for a quantised model.")
@click.option("--keep", multiple=True, metavar="NODE|all", help="Also write this node's or module's result.")
@backend_option
@push_constants_option
@click.option("--all", "list_all", is_flag=True, help="List every tensor in the text report.")
@page_values_option
@report_format_option(*_FORMATS)
@click.option(
    "-o",
    "--output",
    default=STANDARD_OUTPUT,
    metavar="DIR",
    help="Write output_0.npy and so on to this folder. A name such as run.html gets the report instead.",
)
@reading_options
def command(
    path: str,
    inputs: tuple[str, ...],
    samples: tuple[str, ...],
    labels: str | None,
    seed: int | None,
    expect: tuple[str, ...],
    tolerance: float,
    rtol: float,
    min_sqnr: float | None,
    keep: tuple[str, ...],
    backend: Literal["auto", "reference", "vulkan"],
    push_constants: tuple[str, ...],
    list_all: bool,
    max_values: int | None,
    given_format: str | None,
    output: str,
    reading: ReadOptions,
) -> int:
    """Run a model, and measure its tensors.

    Exits with 1 if an operator breaks a run-time rule, or a tensor is not as expected.

    \b
    Examples:
      vgf-adapter run model.vgf
      vgf-adapter run model.pte --input x.npy --expect y.npy --tolerance 0.05
      vgf-adapter run int8.pte --input x.npy --expect modules.npz --min-sqnr 20
      vgf-adapter run model.pte --samples images.npy --labels classes.txt
      vgf-adapter run model.vgf --input x.npy --keep all -o tensors/
      vgf-adapter run model.vgf --input x.npy -o run.html
      vgf-adapter run shader.vgf --input x.bin --expect y.bin --push-constants p.bin
    """
    from vgf_adapter.api.running import PAGE_NAME, RunOptions, run_model
    from vgf_adapter.execution.backends import BackendChoice
    from vgf_adapter.execution.expectations import Limits
    from vgf_adapter.export.reports.run_report import run_document, run_error_json, run_json, run_verdict

    folder, report_file = _destinations(output)
    output_format = chosen_format(given_format, report_file, _FORMATS, "text")
    require_page_options(output_format, max_values)
    is_on_screen = report_file == STANDARD_OUTPUT and sys.stdout.isatty()
    if output_format == "html" and is_on_screen and folder is None:
        raise click.UsageError("a page is too large for a terminal; add -o run.html")
    if keep and folder is None:
        raise click.UsageError("--keep needs a folder for the tensors; add -o DIR")
    require_replaceable(report_file)
    limits = Limits(tolerance, rtol, min_sqnr)
    options = RunOptions(
        inputs or None, seed, expect or None, limits, keep, folder, report_file, output_format == "html"
    )
    options = options._replace(samples=samples or None, labels=labels, holds_outputs=False, max_values=max_values)
    options = options._replace(backend=BackendChoice(backend, push_constants))
    try:
        with writing_report(report_file), late_progress("Running") as progress, one_file(path):
            result, page = run_model(path, options, reading, progress)
    except VgfAdapterError as error:
        # A report's file may be the very input that was refused, so only standard output gets the error.
        if output_format == "json" and report_file == STANDARD_OUTPUT:
            write_file(report_file, [run_error_json(path, str(error))])
        raise

    if output_format == "json":
        write_file(report_file, [run_json(path, result)])
    elif page is not None and not is_on_screen:
        write_export(report_file, [page], "html")
    else:
        markdown = output_format == "markdown"
        write_document(run_document(path, result, list_all or markdown), report_file, markdown)
    say_verdict(run_verdict(path, result), report_file)
    if folder is not None:
        count = sum(each.file is not None for each in result.outputs + result.tensors)
        say(f"wrote {plural(count, 'array')}{f' and {PAGE_NAME}' if page else ''} to {folder}")
    return 0 if result.passed else 1


def _destinations(output: str) -> tuple[str | None, str]:
    """The folder for the tensors, and the file for the report. `-o` names one of the two."""
    if output == STANDARD_OUTPUT:
        return None, output
    if output.endswith(("/", "\\")) or Path(output).is_dir():
        return output, STANDARD_OUTPUT
    if output.lower().endswith((".npy", ".npz")):
        raise UsageError("-o names a folder, which gets output_0.npy and so on", path=output)
    is_device = Path(output).exists() and not Path(output).is_file()
    if is_device or promises_format(output) or output.lower().endswith((".txt", ".log")):
        return None, output
    return output, STANDARD_OUTPUT
