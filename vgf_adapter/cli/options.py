"""Arguments and options that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.decorators import FC

from vgf_adapter.api.batch import Batch
from vgf_adapter.api.discovery import pattern_matches
from vgf_adapter.api.outputs import writing_report
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.cli.console import watch
from vgf_adapter.parser.loading import DECODER_VARIABLE, Decoder
from vgf_adapter.support.limits import MAX_PREVIEW_VALUES
from vgf_adapter.support.own_process import say
from vgf_adapter.support.units import listed, plural

_Result = TypeVar("_Result")
_LISTED_MATCHES = 10


def choice(*names: str) -> click.Choice[str]:
    """One of some words, in any letter case."""
    return click.Choice(names, case_sensitive=False)


def report_format_option(*names: str) -> Callable[[FC], FC]:
    """`--format`, for a command that writes a report in these formats."""
    return click.option(
        "--format", "given_format", type=choice(*names), help="Default: by the extension of -o, else text."
    )


def samples_options(command: FC) -> FC:
    """`--samples` and `--labels`."""
    samples = "Run on many inputs: a stacked .npy or .npz file, or a folder with a file for each sample."
    labels = "The class of each sample: a .npy file, or text with a line each."
    command = click.option("--labels", metavar="FILE", help=labels)(command)
    return click.option("--samples", multiple=True, metavar="[NAME=]PATH", help=samples)(command)


page_values_option = click.option(
    "--max-values",
    type=click.IntRange(0, MAX_PREVIEW_VALUES),
    metavar="N",
    help="How many values of a constant a page holds. With 0, it has no weights. Default: 16.",
)


def require_page_options(output_format: str, max_values: int | None) -> None:
    """Nobody may think that another format has left the weights out."""
    if max_values is not None and output_format != "html":
        raise click.UsageError(f"--max-values is for pages, not for {output_format}")


def _announce_patterns(_context: click.Context, _argument: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    """A missing `m[1].vgf` is read as a pattern, and must not silently stand for `m1.vgf`."""
    for path in paths:
        if matches := pattern_matches(path):
            count = plural(len(matches), "file")
            say(f"note: the pattern {path} matched {count}: {listed(matches, _LISTED_MATCHES)}")
    return paths


optional_paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...", callback=_announce_patterns)
paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...", callback=_announce_patterns)
overlay_option = click.option(
    "--overlay",
    "overlays",
    multiple=True,
    metavar="FILE",
    help="Lay your own figures on the graph: CSV or JSON, by node id or module path.",
)
jobs_option = click.option(
    "--jobs",
    "-j",
    "batch",
    type=click.IntRange(1),
    metavar="N",
    callback=lambda _context, _option, workers: Batch(workers, watch),
    help="Processes to use. Default: one for each core, in a large batch.",
)
decoder_option = click.option(
    "--decoder",
    type=choice("native", "tools"),
    default="native",
    envvar=DECODER_VARIABLE,
    help="How to read VGF, SPIR-V and MLIR: in process (the default), or through Arm's tools.",
)


def reading_options(command: Callable[..., _Result]) -> Callable[..., _Result]:
    """Adds the options for reading a model. The command receives them as one argument, `reading`."""

    @click.option(
        "--input-shape",
        "input_shapes",
        multiple=True,
        metavar="[NAME=]SHAPE",
        help="The size of a dynamic input, such as 1x544x960x12. Repeat it for each input.",
    )
    @click.option("--method", metavar="NAME", help="Take only this method of an ExecuTorch program.")
    @decoder_option
    @functools.wraps(command)
    def with_reading(decoder: Decoder, input_shapes: tuple[str, ...], method: str | None, **others: Any) -> _Result:
        if input_shapes:
            from vgf_adapter.transforms.shapes.inputs import given_shapes

            # A mistyped shape is one usage error, and not one for each file of a batch.
            given_shapes(input_shapes)
        return command(reading=ReadOptions(decoder, input_shapes or None, method), **others)

    return with_reading


def output_option(command: Callable[..., _Result]) -> Callable[..., _Result]:
    """Adds `-o`, for a command that writes one report."""

    @click.option("-o", "--output", default="-", metavar="FILE", help="Write the report to a file.")
    @functools.wraps(command)
    def with_output(output: str, **others: Any) -> _Result:
        with writing_report(output):
            return command(output=output, **others)

    return with_output


backend_option = click.option(
    "--backend",
    type=choice("auto", "reference", "vulkan"),
    default="auto",
    help="What computes the model. Default: auto, which is Vulkan if it has a shader, and else the reference model.",
)
push_constants_option = click.option(
    "--push-constants",
    multiple=True,
    metavar="[SEGMENT=]FILE",
    help="The bytes that a shader reads as push constants, raw or as .npy. Repeat it for each such shader, with its"
    " segment's name or index. Members of several types need a structured array, or raw bytes.",
)
