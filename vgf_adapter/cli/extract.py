"""`vgf-adapter extract`"""

from __future__ import annotations

import click

from vgf_adapter.api.batch import one_file
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import say, warn
from vgf_adapter.cli.options import reading_options
from vgf_adapter.support.units import plural


@click.command("extract")
@click.argument("path")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write to.")
@reading_options
def command(path: str, output: str, reading: ReadOptions) -> None:
    """Write a model's delegates, modules and constants as files.

    \b
    Example:
      vgf-adapter extract model.pte -o parts/
    """
    from vgf_adapter.api.extracting import MANIFEST, extract

    with one_file(path):
        result = extract(path, output, **reading._asdict())
    warn(path, result.warnings)
    counts = [
        plural(sum(part.file is not None for part in parts), noun)
        for noun, parts in (("delegate", result.delegates), ("module", result.modules), ("constant", result.constants))
    ]
    say(f"wrote {', '.join(counts)} and {MANIFEST} to {output}")
