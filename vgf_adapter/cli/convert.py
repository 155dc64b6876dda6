"""`vgf-adapter convert`"""

from __future__ import annotations

from typing import get_args

import click

from vgf_adapter.analysis.grouping import Grouping
from vgf_adapter.api.batch import Batch
from vgf_adapter.api.converting import Converted, convert_files, is_compressed, output_format
from vgf_adapter.api.rendering import Depth, OutputFormat, Settings
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.builder.drawing import ConstantStyle, ViewOptions
from vgf_adapter.cli.console import say, warn
from vgf_adapter.cli.options import choice, jobs_option, overlay_option, paths_argument, reading_options
from vgf_adapter.export.reports.convert_report import Outcome
from vgf_adapter.support.files import STANDARD_OUTPUT
from vgf_adapter.support.limits import MAX_PREVIEW_VALUES
from vgf_adapter.support.units import plural


def _depth(_context: click.Context, _option: click.Parameter, text: str | None) -> Depth:
    if text is None:
        return None
    if text.lower() == "all":
        return "all"
    if not text.isdecimal():
        raise click.BadParameter(f"'{text}' is neither a whole number nor 'all'")
    return int(text)


@click.command("convert")
@paths_argument
@click.option("-o", "--output", metavar="FILE|DIR/|-", help="Where to write. Default: beside each input.")
@click.option(
    "--format", "given_format", type=choice(*get_args(OutputFormat)), help="Default: the extension of -o, else json."
)
@reading_options
@click.option("--from", "from_nodes", multiple=True, metavar="NODE", help="Start at this node id or module path.")
@click.option("--to", "to_nodes", multiple=True, metavar="NODE", help="End at this node id or module path.")
@click.option(
    "--depth",
    callback=_depth,
    metavar="N|all",
    help="In a picture, draw the layers of this depth closed. Default: what fits a page; all for DOT.",
)
@overlay_option
@click.option("--group", type=choice(*get_args(Grouping)), default="auto", help="How to nest operators in layers.")
@click.option(
    "--constants",
    type=choice(*get_args(ConstantStyle)),
    default="inline",
    help="Draw constants inside their operators (the default), or as nodes too.",
)
@click.option(
    "--max-values",
    type=click.IntRange(0, MAX_PREVIEW_VALUES),
    default=16,
    metavar="N",
    show_default=True,
    help="How many values of a constant to show.",
)
@click.option("--stats", is_flag=True, help="Add statistics of every constant. Reads all weights.")
@jobs_option
@click.option("--compress", is_flag=True, help="Compress each output with zstd.")
@click.option("--report", metavar="FILE", help="Write each file's outcome there, as JSON.")
def command(
    paths: tuple[str, ...],
    output: str | None,
    given_format: str | None,
    reading: ReadOptions,
    from_nodes: tuple[str, ...],
    to_nodes: tuple[str, ...],
    depth: Depth,
    overlays: tuple[str, ...],
    group: Grouping,
    constants: ConstantStyle,
    max_values: int,
    stats: bool,
    batch: Batch,
    compress: bool,
    report: str | None,
) -> int:
    """Write models as graphs, pages, pictures, TOSA or MLIR.

    A PATH is a file, a folder, a pattern, or - for standard input. --from and --to include both ends, so one
    module is --from M --to M.

    \b
    Examples:
      vgf-adapter convert model.vgf                  writes model.vgf.json
      vgf-adapter convert model.pte -o model.html    a page that opens with no install
      vgf-adapter convert model.vgf -o model.tosa    for Arm's reference model, or Vela
      vgf-adapter convert model.pte -o block.png --from blocks.0 --to blocks.0
      vgf-adapter convert models/ -o site/ --format html --report report.json
    """
    settings = Settings(
        output_format(given_format, output),
        reading,
        ViewOptions(group, constants, max_values, "all" if stats else "none"),
        compress or is_compressed(output),
        from_nodes,
        to_nodes,
        depth,
        overlays,
    )
    converted = convert_files(paths, output, settings, report, batch)
    for outcome in converted.outcomes:
        for note in outcome.notes:
            say(f"note: {outcome.path}: {note}")
    if converted.is_batch:
        say(_batch_summary(converted))
    else:
        _say_outcome(converted.outcomes[0])
    return 2 if any(outcome.error for outcome in converted.outcomes) else 0


def _say_outcome(outcome: Outcome) -> None:
    warn(outcome.path, outcome.warnings)
    for path in outcome.outputs:
        if path != STANDARD_OUTPUT:
            say(f"wrote {path}")


def _batch_summary(converted: Converted) -> str:
    outcomes = converted.outcomes
    failed = sum(outcome.error is not None for outcome in outcomes)
    warned = sum(bool(outcome.warnings) for outcome in outcomes)
    parts = [f"converted {len(outcomes) - failed:,} of {plural(len(outcomes), 'file')}"]
    if failed:
        parts.append(f"{failed:,} failed")
    if warned:
        parts.append(f"{warned:,} with warnings, which their graphs and --report show")
    if converted.index_page:
        parts.append(f"the index is {converted.index_page}")
    return "; ".join(parts)
