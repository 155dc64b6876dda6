"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable

import click
from click.decorators import FC

from vgf_adapter.parser.loading import DECODER_VARIABLE


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def report_format_option(*names: str) -> Callable[[FC], FC]:
    return click.option(
        "--format", "given_format", type=choice(*names), help="Default: by the extension of -o, else text."
    )


paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
decoder_option = click.option(
    "--decoder",
    type=choice("native", "tools"),
    default="native",
    envvar=DECODER_VARIABLE,
    help="How to read VGF and SPIR-V: in process (the default), or through Arm's tools.",
)
output_option = click.option("-o", "--output", default="-", metavar="FILE", help="Write the report to a file.")
