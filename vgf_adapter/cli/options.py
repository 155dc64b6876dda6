"""Arguments and options that several commands share."""

from __future__ import annotations

import click

from vgf_adapter.parser.loading import DECODER_VARIABLE


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
decoder_option = click.option(
    "--decoder",
    type=choice("native", "tools"),
    default="native",
    envvar=DECODER_VARIABLE,
    help="How to read VGF and SPIR-V: in process (the default), or through Arm's tools.",
)
output_option = click.option("-o", "--output", default="-", metavar="FILE", help="Write the report to a file.")
