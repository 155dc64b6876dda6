"""The page of a `diff` that ran both models: the verdict, what to mend, and the plots that show why."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vgf_adapter.accuracy.images import OutputImage, Pixels
from vgf_adapter.analysis.diff.result import DiffResult, NodePair
from vgf_adapter.analysis.numerics import LOWEST_DB, Cause, Numerics
from vgf_adapter.builder.diff_panes import Panes
from vgf_adapter.execution.interface import entry_to_run, interface
from vgf_adapter.export.html.diff_page import diff_page
from vgf_adapter.export.html.markup import packaged_text
from vgf_adapter.export.html.plots import Chart, columns, count_axis, image_row, index_axis, number, value_axis
from vgf_adapter.export.reports.diff_report import summary_blocks
from vgf_adapter.export.reports.document import Block, Heading, Link, Plot, Sentence
from vgf_adapter.export.reports.numerics_report import (
    cause_sentences,
    decibels_text,
    error_overlays,
    figure_tables,
    module_name,
    numerics_sentences,
    outputs_verdict,
    what_to_do,
)
from vgf_adapter.support.units import listed, plural

_MOST_NAMED = 3
_MOST_PLOTTED_CAUSES = 12
_BAR = 0.4
"""Half of a bar's width, where its place has a width of 1."""


def accuracy_page(
    panes: Panes,
    names: tuple[str, str],
    result: DiffResult,
    pairs: Sequence[NodePair],
    images: Sequence[OutputImage],
    shows_values: bool,
) -> bytes:
    """`result` has `numerics`. Without `shows_values`, no plot gives away a weight or a value of a result."""
    numerics = result.numerics
    assert numerics is not None
    images = images if shows_values else ()
    counts, *changes = summary_blocks(*names, replace(result, numerics=None))
    assert isinstance(counts, Heading)
    verdict = Heading(Sentence("{} to {}: ".format(*names), _verdict(panes, numerics)))
    report = [
        verdict,
        *accuracy_blocks(numerics, images, shows_values),
        Heading("Structure and weights"),
        counts.text,
        *changes,
    ]
    sheets = ["plots.css", "wide_report.css"] if numerics.blame or images else ["plots.css"]
    return diff_page(panes, report, error_overlays(numerics, pairs), "".join(map(packaged_text, sheets)))


def accuracy_blocks(numerics: Numerics, images: Sequence[OutputImage], shows_values: bool) -> Iterator[Block]:
    """The answer in sentences, its plots, why each culprit hurts and what to do, and the tables."""
    yield from numerics_sentences(numerics)
    yield from (f"Note: {note}" for note in numerics.notes)
    yield from filter(None, (harm_plot(numerics), samples_plot(numerics)))
    for image in images:
        yield from image_plots(image, numerics)
    causes = numerics.blame.causes if numerics.blame else ()
    explained = [
        list(_explained(cause, numerics, shows_values, is_plotted=rank < _MOST_PLOTTED_CAUSES))
        for rank, cause in enumerate(causes)
    ]
    yield from (block for blocks in explained[:_MOST_NAMED] for block in blocks)
    if numerics.blame:
        yield from what_to_do(numerics, numerics.blame)
    yield from (block for blocks in explained[_MOST_NAMED:] for block in blocks)
    yield from figure_tables(numerics, list_all=True)


def _explained(cause: Cause, numerics: Numerics, shows_values: bool, is_plotted: bool) -> Iterator[Block]:
    # A source line ends with its module, which the heading has already.
    source = cause.tensor.source and cause.tensor.source.removesuffix(f" ({cause.module})")
    place, why = cause_sentences(replace(cause, tensor=replace(cause.tensor, source=source)), numerics)
    yield Heading(Sentence("Why: ", place))
    if cause.kind == "coarse-number" and not shows_values:
        why = "One of its constants is stored too coarsely."
    yield why
    # The ends of a constant's range are weights, and the range of a channel that has one value is that value.
    if is_plotted and (shows_values or (cause.bits is not None and cause.float_tensor.op != "constant")):
        yield histogram_plot(cause)
        if len(cause.channel_ranges) > 1 and (shows_values or sum(cause.histogram.counts) > len(cause.channel_ranges)):
            yield channels_plot(cause)


def _studied_output(numerics: Numerics) -> int:
    """The position of the output that the sentences are about."""
    figures = [math.inf if output.sqnr_db is None else output.sqnr_db for output in numerics.outputs]
    return numerics.blame.output if numerics.blame else figures.index(min(figures))


def _verdict(panes: Panes, numerics: Numerics) -> str:
    """It leads to the worst output."""
    words = outputs_verdict(numerics)
    if not numerics.differs:
        return words
    worst = min(numerics.outputs, key=lambda output: math.inf if output.sqnr_db is None else output.sqnr_db)
    is_old = numerics.measured == "old"
    entry = entry_to_run((panes.old if is_old else panes.new).facts.model)
    for output in interface(entry, "output"):
        if worst.name == (output.name or output.node_id):
            return Link(words, entry.graph.id, output.node_id, is_old)
    return words


def harm_plot(numerics: Numerics) -> Plot | None:
    """A bar for each module, which leads to its node. With no experiments, it shows the error that each adds."""
    modules = numerics.modules
    if any(module.harm is not None for module in modules):
        title, axis, unit = "Each module's harm to the output", "Share of harm (%)", "%"
        figures = [100 * (module.harm or 0) for module in modules]
    else:
        title, axis, unit = "The error that each module adds", "Drop in SQNR (dB)", " dB"
        figures = [module.drop_db for module in modules]
    if not any(figures):
        return None
    groups = columns(len(modules))
    x_title = "Modules, in running order" + ("; a bar is the worst of several" if len(groups) < len(modules) else "")
    chart = Chart(title, index_axis(x_title, len(modules)), value_axis(axis, [0, *figures]))
    is_culprit = [module.path in numerics.culprits for module in modules]

    def rank(index: int) -> tuple[bool, float]:
        return is_culprit[index], figures[index]

    def described(index: int) -> tuple[str, str, Link]:
        module = modules[index]
        words = f"{module_name(module.path)}, {figures[index]:.1f}{unit}"
        link = Link(words, module.graph, module.node_id, numerics.measured == "old")
        return "bad" if is_culprit[index] else "plain", words, link

    for group in groups:
        index = max(group, key=rank)
        kind, words, link = described(index)
        chart.box(kind, (group[0] - _BAR, group[-1] + _BAR), (0, figures[index]), words, link)
    named = sorted(range(len(modules)), key=rank, reverse=True)[: min(len(numerics.culprits) or 1, _MOST_NAMED)]
    for letter, index in zip("ABC", named, strict=False):
        kind, words, link = described(index)
        chart.label(index, max(figures[index], 0), letter)
        chart.key(kind, f"{letter}: {words}", link)
    if (unnamed := len(numerics.culprits) - len(named)) > 0:
        chart.key("bad", f"{unnamed:,} more to mend")
    if numerics.culprits and not all(is_culprit):
        chart.key("plain", "can stay")
    return chart.plot()


def samples_plot(numerics: Numerics) -> Plot | None:
    """A dot for each sample. One with no error lies on the top edge, and one with no figure on the bottom edge."""
    if not numerics.differs:
        return None
    output = numerics.outputs[_studied_output(numerics)]
    figures = [_height(figure) for figure in output.sample_sqnr_db]
    if len(figures) < 2:
        return None
    levels = [("pooled", "all samples", output.sqnr_db), ("mended", "if mended", numerics.sqnr_db_if_mended)]
    levels += [("limit", "limit", gate.limit) for gate in numerics.gates if gate.key == "min_sqnr_db"]
    lines = [(kind, words, _height(figure)) for kind, words, figure in levels if math.isfinite(_height(figure))]
    # The room at the ends keeps real figures off the edges, and 0 dB keeps a small spread from looking large.
    heights = [0, *(height + room for height in (*figures, *(line[2] for line in lines)) for room in (-0.5, 0.5))]
    groups = columns(len(figures))
    x_title = "Sample" + ("; a line spans several" if len(groups) < len(figures) else "")
    title = "Each sample's SQNR" + (f", for {output.name}" if len(numerics.outputs) > 1 else "")
    chart = Chart(title, index_axis(x_title, len(figures)), value_axis("SQNR (dB)", heights))

    def described(index: int) -> str:
        return f"{_sample_name(numerics, index)}, {decibels_text(output.sample_sqnr_db[index])}"

    size = " dense" if len(figures) > 64 else ""
    for group in groups:
        middle = (group[0] + group[-1]) / 2
        if finite := sorted((index for index in group if math.isfinite(figures[index])), key=figures.__getitem__):
            chart.dot(f"plain{size}", middle, (figures[finite[0]], figures[finite[-1]]), described(finite[0]))
        for kind, edge in (("equal", math.inf), ("bad", -math.inf)):
            if on_edge := [index for index in group if figures[index] == edge]:
                chart.dot(kind, middle, (edge, edge), described(on_edge[0]))
    for kind, words, height in lines:
        chart.level(kind, height)
        chart.key(f"level {kind}", f"{words}: {height:.1f} dB")
    worst = figures.index(min(figures))
    chart.dot("bad", worst, (figures[worst], figures[worst]), described(worst))
    if broken := figures.count(-math.inf):
        chart.key("bad", f"{plural(broken, 'sample')} not comparable, on the bottom edge")
    else:
        chart.key("bad", f"worst: {described(worst)}")
    if equal := figures.count(math.inf):
        chart.key("equal", f"{plural(equal, 'sample')} equal, on the top edge")
    return chart.plot()


def _height(decibels: float | None) -> float:
    if decibels is None or decibels == -LOWEST_DB:
        return math.inf
    return -math.inf if decibels == LOWEST_DB else decibels


def _sample_name(numerics: Numerics, index: int) -> str:
    return numerics.sample_names[index] if numerics.sample_names else f"sample {index}"


def histogram_plot(cause: Cause) -> Plot:
    """The float values, over the range that the quantised tensor can hold."""
    low, high, counts, allowed = (
        cause.histogram.low,
        cause.histogram.high,
        cause.histogram.counts,
        cause.quantised_range,
    )
    what = "weights" if cause.bits is None else "values"
    x = value_axis("Value", (low, high, allowed.low, allowed.high))
    chart = Chart(f"Its float {what} against its quantised range", x, count_axis("Count (log scale)", max(counts)))
    chart.box("range", (allowed.low, allowed.high), (chart.y.low, chart.y.high))
    width = (high - low) / len(counts)
    for index, count in enumerate(counts):
        start = low + index * width
        if count:
            kind = "bad" if _is_clipped(cause, start + width / 2) else "plain"
            tip = f"{count:,} from {start:.3g} to {start + width:.3g}"
            chart.box(kind, (start, start + width), (chart.y.low, math.log10(count)), tip)
    steps = f", in steps of {cause.step:.3g}" if cause.step else ""
    chart.key("range", f"quantised range: {number(allowed.low)} to {number(allowed.high)}{steps}")
    chart.key("plain", f"float {what}")
    if cause.clipped_share:
        chart.key("bad", f"clipped: {100 * cause.clipped_share:.2g}%")
    return chart.plot()


def channels_plot(cause: Cause) -> Plot:
    """The least and the greatest float value of each channel, over the quantised range."""
    channels, allowed = cause.channel_ranges, cause.quantised_range
    groups = columns(len(channels))
    x = index_axis("Channel" + ("; a bar spans several" if len(groups) < len(channels) else ""), len(channels))
    y = value_axis("Value", (cause.float_range.low, cause.float_range.high, allowed.low, allowed.high))
    chart = Chart("The range of each of its channels", x, y)
    chart.box("range", (x.low, x.high), (allowed.low, allowed.high))
    for group in groups:
        low, high = min(channels[index].low for index in group), max(channels[index].high for index in group)
        outliers = [index for index in cause.outlier_channels if index in group]
        name = f"channel {group[0]}" if len(group) == 1 else f"channels {group[0]} to {group[-1]}"
        kind = "bad" if outliers and cause.kind != "narrow-range" else "plain"
        xs = group[0] - _BAR, group[-1] + _BAR
        chart.box(kind, xs, (low, high), f"{name}: {low:.3g} to {high:.3g}")
        for end, edge in ((low, allowed.low), (high, allowed.high)):
            if _is_clipped(cause, end):
                chart.box("bad", xs, (end, edge))
    chart.key("range", "quantised range")
    chart.key("plain", "float values")
    if cause.clipped_share:
        chart.key("bad", "clipped")
    if cause.outlier_channels and cause.kind != "narrow-range":
        chart.key("bad", f"outlier channels: {listed(list(map(str, cause.outlier_channels)), 6)}")
    return chart.plot()


def _is_clipped(cause: Cause, value: float) -> bool:
    allowed = cause.quantised_range
    return cause.step is not None and not allowed.low - cause.step <= value <= allowed.high + cause.step


def image_plots(image: OutputImage, numerics: Numerics) -> Iterator[Block]:
    """Both results and their difference, and for a large image also its worst part."""
    output = numerics.outputs[image.output]

    def row(title: str, pixels: Pixels) -> Plot:
        in_order = pixels[:2] if numerics.measured == "new" else pixels[1::-1]
        return image_row(title, list(zip(("Old model", "New model"), in_order, strict=True)), pixels.error)

    sample = "this input" if numerics.samples == 1 else _sample_name(numerics, image.sample)
    where = f"{output.name} on {sample}" + ("" if image.item is None else f", item {image.item}")
    psnr = {None: "the images are equal", LOWEST_DB: "no PSNR, since only one has NaN or infinity"}
    figure = psnr.get(image.psnr_db) or f"PSNR {image.psnr_db:.1f} dB"
    facts = [
        f"{image.width} x {image.height} pixels, read as {image.layout}",
        f"black is {image.black:.3g} and white {image.white:.3g}",
    ]
    facts += ["the fourth channel is only in the difference"] if image.channels == 4 else []
    facts += ["a scale and an offset were fitted"] if output.fitted else []
    yield row(f"{where}: {figure}", image.whole)
    if image.detail:
        yield row("Its worst part, from row {} and column {}".format(*image.detail_corner), image.detail)
    yield f"The image is {'; '.join(facts)}."
