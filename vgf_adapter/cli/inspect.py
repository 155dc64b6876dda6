"""`vgf-adapter inspect`"""

from __future__ import annotations

import click

from vgf_adapter.cli.console import for_each, write_document
from vgf_adapter.cli.options import choice, decoder_option, output_option, paths_argument
from vgf_adapter.export.discovery import find_inputs
from vgf_adapter.export.files import refuse_inputs, write_file
from vgf_adapter.export.reports.document import json_report
from vgf_adapter.export.reports.inspection import Inspection
from vgf_adapter.parser.loading import Decoder, load


@click.command("inspect")
@paths_argument
@click.option("--format", "output_format", type=choice("text", "json", "markdown"), default="text")
@click.option("--weights", is_flag=True, help="Add statistics of every constant. Reads all weights.")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    show_default=True,
    help="How many of the costliest operators and modules to list.",
)
@output_option
@decoder_option
def command(paths: tuple[str, ...], output_format: str, weights: bool, top: int, output: str, decoder: Decoder) -> int:
    """Summarise models: interface, operators, cost and target.

    \b
    Examples:
      vgf-adapter inspect model.vgf
      vgf-adapter inspect model.pte --top 10 --weights
      vgf-adapter inspect models/ --format json
    """
    inputs = find_inputs(paths)
    refuse_inputs(output, [entry.path for entry in inputs])
    rows = list(for_each(inputs, lambda path: Inspection(path, load(path, decoder=decoder), top, weights)))
    if output_format == "json":
        files = [
            found.data if found else {"path": path, "status": "error", "error": error} for path, found, error in rows
        ]
        write_file(output, [json_report({"files": files})])
    elif blocks := [block for _, found, _ in rows if found for block in found.document()]:
        write_document(blocks, output, output_format == "markdown")
    return 2 if any(error for _, _, error in rows) else 0
