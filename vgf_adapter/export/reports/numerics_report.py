"""What running both models showed, as a part of the report and as heat maps."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from vgf_adapter.analysis.diff.result import NodePair
from vgf_adapter.analysis.numerics import (
    LOWEST_DB,
    Blame,
    Cause,
    GateResult,
    ModuleDistance,
    Numerics,
    OutputDistance,
    QuantiserSettings,
    ValueRange,
)
from vgf_adapter.export.reports.diff_wording import short_place, shortened_table
from vgf_adapter.export.reports.document import Block, Heading, Link, Sentence, Table
from vgf_adapter.support.units import listed, plural

if TYPE_CHECKING:
    from vgf_adapter.builder.overlay import Figure, Overlay

_MOST_ROWS = 4
_MOST_NAMED = 3
_NAMES_IN_A_LINE = 4
_SIXTEEN_BITS = "get_symmetric_a16w8_quantization_config(epsilon=2**-16)"
"""With the default epsilon, a small tensor or constant gets only a few of its 16 bits."""
_WORTH_EXPORTING_DB = 3
_REMEDIES = {
    "narrow-range": "Calibrate on data that is more like these samples.",
    "wide-range": "Look for an outlier in the calibration data, and calibrate without it.",
    "shared-range": "Calibration cannot help, since the quantiser gives a pool the range of its input.",
    "mask": "Keep the masked scores in float.",
    "outlier-channels": "Calibration cannot help, since all channels share one range. Give it more bits.",
    "outlier-values": "Give it more bits.",
    "coarse-weights": "Give each channel's weights 8 bits and a scale of their own, or keep it in float.",
    "sensitive-weights": "That is usual for 8 bits, but the output is sensitive to them, so only float helps.",
    "coarse-number": f"Allow finer steps, with {_SIXTEEN_BITS}.",
    "coarse-table": "A table has only 513 entries, so only float helps.",
    "rounding": "Give it more bits.",
    "reader": "Mend both.",
}


def gates_verdict(numerics: Numerics) -> str:
    """Such as `fail (the SQNR is 15.7 dB, and must be 20)`."""
    return f"{'pass' if numerics.passed else 'fail'} ({'; '.join(map(_gate_text, numerics.gates))})"


def outputs_verdict(numerics: Numerics) -> str:
    """That of the gates if there are any, and else such as `SQNR 15.7 dB`, for the worst output."""
    if numerics.gates:
        return gates_verdict(numerics)
    worst = min((output.sqnr_db for output in numerics.outputs if output.sqnr_db is not None), default=None)
    if worst is None:
        return "the outputs are equal"
    return "an output cannot be compared" if worst == LOWEST_DB else f"SQNR {decibels_text(worst)}"


def _gate_text(gate: GateResult) -> str:
    is_sqnr = gate.key == "min_sqnr_db"
    name = "the SQNR" if is_sqnr else "top-1 agreement"
    if gate.value is None:
        return f"{name} could not be measured"
    if is_sqnr and gate.value == -LOWEST_DB:
        return "the outputs are equal"
    figure, least = (gate.value, gate.limit) if is_sqnr else (100 * gate.value, 100 * gate.limit)
    # A figure that fails must not read as if it reached the limit.
    digits = next((count for count in range(1, 6) if (round(figure, count) >= round(least, 9)) == gate.passed), 6)
    unit = " dB" if is_sqnr else "%"
    found, limit = f"{figure:.{digits}f}{unit}", f"{least:g}{unit}"
    return f"{name} is {found}, {'and' if gate.passed else 'but'} must be at least {limit}"


def numerics_sentences(numerics: Numerics) -> Iterator[str]:
    """A line each for how close the outputs are, the worst samples, what to mend, and what that would gain."""
    scope = "On this input" if numerics.samples == 1 else f"Over {numerics.samples:,} samples"
    differing = [(output.sqnr_db, place) for place, output in enumerate(numerics.outputs) if output.sqnr_db is not None]
    if not differing:
        yield f"{scope}, the outputs are equal{_class_figures(numerics.outputs[0]) if numerics.outputs else ''}."
    else:
        position = numerics.blame.output if numerics.blame else min(differing)[1]
        output = numerics.outputs[position]
        name = "the output" if len(numerics.outputs) == 1 else _output_name(position, output)
        figure = (
            "cannot be compared" if output.sqnr_db == LOWEST_DB else f"has an SQNR of {decibels_text(output.sqnr_db)}"
        )
        yield f"{scope}, {name} {figure}{_class_figures(output)}."
        if len(output.sample_sqnr_db) > 1:
            yield _worst_samples(output, numerics.sample_names)
    if first := numerics.first_difference:
        where = ", ".join(filter(None, (f"{first.op} {first.new_node_id}", short_place(None, first.source))))
        size = "" if first.largest_error is None else f", by at most {first.largest_error:.4g}"
        link = Link(where, first.new_graph, first.new_node_id)
        sample = "this input" if numerics.samples == 1 else "the worst sample"
        yield Sentence(f"The first result that differs on {sample} is that of ", link, f"{size}.")
    if numerics.blame:
        yield _what_to_mend(numerics, numerics.blame)
        yield _gain(numerics, numerics.blame)


def _class_figures(output: OutputDistance) -> str:
    if output.top1_agreement is None or (len(output.sample_sqnr_db) == 1 and output.top1_accuracy is None):
        return ""
    text = f". Top-1 agreement is {output.top1_agreement:.1%}"
    return text + (
        ", and accuracy goes from {:.1%} to {:.1%}".format(*output.top1_accuracy) if output.top1_accuracy else ""
    )


def _worst_samples(output: OutputDistance, names: Sequence[str]) -> str:
    ranked = sorted(enumerate(output.sample_sqnr_db), key=lambda each: math.inf if each[1] is None else each[1])
    worst = [f"{names[index] if names else index} ({decibels_text(figure)})" for index, figure in ranked[:_MOST_NAMED]]
    return f"The worst samples are {_joined(worst)}. The median is {decibels_text(ranked[len(ranked) // 2][1])}."


def _what_to_mend(numerics: Numerics, blame: Blame) -> str:
    names = [_module_link(numerics, path) for path in numerics.culprits]
    if len(names) > _MOST_NAMED:
        count = f"Mend {len(names)} of the {len(numerics.modules)} modules."
        return Sentence(f"{count} The worst are ", _joined(names[:_MOST_NAMED]), ".")
    if names:
        return Sentence("Mend ", _joined(names), f": {_short_cause(blame.causes[0], is_alone=len(names) == 1)}.")
    if not blame.reproduced:
        return "No module stands out for its rounding, but rounding does not account for the error."
    worst = max(numerics.modules, key=lambda module: module.harm or 0)
    most = f"The most, {worst.harm or 0:.0%}, is from "
    return Sentence("No module stands out: the error is spread. ", most, _module_link(numerics, worst.path), ".")


def _module_link(numerics: Numerics, path: str, words: str = "") -> str:
    """To the operator at which the module is measured."""
    for module in numerics.modules:
        if module.path == path:
            return Link(words or module_name(path), module.graph, module.node_id, numerics.measured == "old")
    return words or module_name(path)


def _short_cause(cause: Cause, is_alone: bool) -> str:
    subject = "it" if is_alone else module_name(cause.module)
    return {
        "narrow-range": f"{subject} has too narrow a range",
        "wide-range": f"{subject} has too wide a range",
        "shared-range": f"{subject} has too wide a range",
        "sensitive-weights": f"{subject} has weights that the output is sensitive to",
        "mask": f"{subject} spends its range on a mask",
        "outlier-channels": f"{subject} has outlier channels",
        "outlier-values": f"{subject} has outliers",
        "coarse-number": f"{subject} has a constant that is stored too coarsely",
        "coarse-table": f"{subject} has too coarse a table",
        "coarse-weights": f"{subject} has coarse weights",
    }.get(cause.kind, f"{subject} has too few bits")


def _gain(numerics: Numerics, blame: Blame) -> str:
    if blame.parts_at:
        inside = "" if blame.parts_in is None else f", in {module_name(blame.parts_in)}"
        figures = f"{decibels_text(blame.modelled_sqnr_db)}, not the measured {decibels_text(blame.measured_sqnr_db)}"
        where = f"{blame.parts_at.op} {blame.parts_at.node_id}{inside}"
        link = Link(where, blame.parts_at.graph, blame.parts_at.node_id, numerics.measured == "old")
        return Sentence(f"No gain is promised, since the experiments give {figures}. They part at ", link, ".")
    in_16_bits = f"{'at most ' if blame.has_unmodelled_tables else ''}{decibels_text(blame.sqnr_db_in_16_bits)}"
    if not numerics.culprits:
        if blame.sqnr_db_in_16_bits is None:
            return "The activations have 16 bits already."
        little = "" if _do_16_bits_help(blame) else " That is no real gain."
        return f"With 16-bit activations throughout, the SQNR would be {in_16_bits}.{little}"
    other = "" if blame.sqnr_db_in_16_bits is None else f", and with 16-bit activations {in_16_bits}"
    them = "it" if len(numerics.culprits) == 1 else "them"
    limits = [gate.limit for gate in numerics.gates if gate.key == "min_sqnr_db"]
    short = " That is still below the gate." if limits and (numerics.sqnr_db_if_mended or 0) < limits[0] else ""
    mended = _module_link(numerics, numerics.culprits[0], f"{them} in float")
    return Sentence("With ", mended, f", the SQNR would be {decibels_text(numerics.sqnr_db_if_mended)}{other}.{short}")


def numerics_blocks(numerics: Numerics, list_all: bool) -> Iterator[Block]:
    """Why each culprit hurts and what to do, then the figures of the outputs and of the modules."""
    yield from (f"Note: {note}" for note in numerics.notes)
    if numerics.blame:
        yield from _causes(numerics, numerics.blame, None if list_all else _MOST_ROWS)
        yield from what_to_do(numerics, numerics.blame)
    yield from figure_tables(numerics, list_all)


def figure_tables(numerics: Numerics, list_all: bool) -> Iterator[Table]:
    """The figures of the outputs and of the modules."""
    most_rows = None if list_all else _MOST_ROWS
    if numerics.differs or list_all:
        rows = [_output_row(position, output) for position, output in enumerate(numerics.outputs)]
        title = "Outputs on this input" if numerics.samples == 1 else f"Outputs over {numerics.samples:,} samples"
        yield shortened_table(Table(title, ("", ">SQNR", ">Largest error", ""), rows), most_rows)
    if any(module.sqnr_db is not None for module in numerics.modules) or list_all:
        by_harm = sorted(numerics.modules, key=lambda module: (-(module.harm or 0), -module.drop_db))
        columns = ("", ">Share of the harm", ">Output's SQNR from it alone", ">Own SQNR", ">Drop", "Measured at")
        rows = [_module_row(each, numerics.measured == "old") for each in (numerics.modules if list_all else by_harm)]
        yield shortened_table(Table("Error by module", columns, rows), most_rows)


def _causes(numerics: Numerics, blame: Blame, most: int | None) -> Iterator[Block]:
    if blame.causes:
        yield Heading("Why")
    for cause in blame.causes[:most]:
        place, why = cause_sentences(cause, numerics)
        yield from (f"  {place}", f"    {why}")
    if most is not None and len(blame.causes) > most:
        yield f"  --all gives the causes of {plural(len(blame.causes) - most, 'more module')}."


def cause_sentences(cause: Cause, numerics: Numerics) -> tuple[str, str]:
    """Which tensor shows the cause, and what is wrong with it and would help."""
    tensor = cause.tensor
    where = ", ".join(filter(None, (f"{tensor.op} {tensor.node_id}", short_place(None, tensor.source))))
    link = Link(where, tensor.graph, tensor.node_id, numerics.measured == "old")
    return Sentence(
        _module_link(numerics, cause.module), " (", link, ")"
    ), f"{cause_text(cause)} {_REMEDIES[cause.kind]}"


def cause_text(cause: Cause) -> str:
    """What was measured, in a sentence."""
    ranges = f"Its range is {_range(cause.quantised_range)}, but the values run from {_range(cause.float_range)}"
    levels = f"the typical channel is left with {plural(cause.typical_levels, 'distinct value')}"
    step = f"a step is {cause.step or 0:.3g}"
    count = len(cause.outlier_channels)
    channels = listed(list(map(str, cause.outlier_channels)), _MOST_NAMED)
    outliers = f"Channel {channels} is" if count == 1 else f"Channels {channels} are up to"
    return {
        "narrow-range": f"{ranges}, so {100 * cause.clipped_share:.2g}% of them are clipped.",
        "wide-range": f"{ranges}, so {step} and {levels}.",
        "shared-range": f"{ranges}, so {step}.",
        "sensitive-weights": f"Rounding leaves its weights an SQNR of {cause.sqnr_db:.1f} dB.",
        "mask": f"Masked values stretch its range to {_range(cause.quantised_range)}, so {step}.",
        "outlier-channels": f"{outliers} {cause.outlier_ratio:,.0f} times as large as the rest, so {levels}.",
        "outlier-values": f"A few values are up to {cause.outlier_ratio:,.0f} times as large as the rest, so {levels}.",
        "coarse-weights": f"Rounding leaves its weights an SQNR of {cause.sqnr_db:.1f} dB, and {levels}.",
        "coarse-number": f"Its constant {cause.float_range.low:.4g} is stored as {cause.quantised_range.low:.4g}.",
        "coarse-table": f"Its operand runs from {_range(cause.float_range)}, and it interpolates between entries that"
        f" are {cause.step or 0:.3g} apart.",
        "rounding": f"Its range fits, but rounding to {cause.bits} bits leaves an SQNR of only {cause.sqnr_db:.1f} dB.",
        "reader": f"It does little harm itself, but would round the result of {module_name(cause.reads or '')} again.",
    }[cause.kind]


def what_to_do(numerics: Numerics, blame: Blame) -> Iterator[Block]:
    """How to export the model again."""
    if blame.settings and (blame.settings.modules or blame.settings.interface):
        yield Heading("What to do")
        them = "it" if len(numerics.culprits) == 1 else "them"
        target = "TOSA-1.0+INT+FP+int16" if blame.settings.has_16_bits else "TOSA-1.0+INT+FP"
        yield f'  To keep {them} in float, export for "{target}", with this after ExecuTorch\'s set_global:'
        yield from (f"    {line}" for line in quantiser_lines(blame.settings, "None"))
        if _do_16_bits_help(blame):
            yield f'  For 16 bits, export for "TOSA-1.0+INT+int16", and write {_SIXTEEN_BITS} for None.'
    elif not numerics.culprits and _do_16_bits_help(blame):
        yield Heading("What to do")
        yield '  If the output must be closer, export for "TOSA-1.0+INT+int16", with this for ExecuTorch\'s quantiser:'
        yield f"    quantizer.set_global({_SIXTEEN_BITS})"
    elif not numerics.culprits and blame.reproduced and not numerics.gates:
        yield Heading("What to do")
        yield "  If the output must be closer, say how close with --min-sqnr, to look for modules that reach it."
    if "" in numerics.culprits:
        yield "  The root's own operators have no module to name. Move them into one, or use quantizer.set_node_name."


def _do_16_bits_help(blame: Blame) -> bool:
    """A 16-bit TABLE interpolates, which can be worse than the 8-bit one that has an entry for every value."""
    figure = blame.sqnr_db_in_16_bits
    return figure is not None and figure >= blame.modelled_sqnr_db + _WORTH_EXPORTING_DB


def quantiser_lines(settings: QuantiserSettings, config: str) -> Iterator[str]:
    """Python for ExecuTorch's quantiser. A later setting wins, so each module comes after those around it.

    One that has the setting of the module around it needs no line.
    """
    configs = dict.fromkeys(settings.modules, config) | dict.fromkeys(settings.inner_modules, "quantizer.global_config")

    def around(module: str) -> list[str]:
        return [outer for outer in configs if module.startswith(f"{outer}.")]

    for module in list(configs):
        if around(module) and configs[max(around(module), key=len)] == configs[module]:
            del configs[module]

    def turn(module: str) -> int:
        return len(around(module))

    for _, group in groupby(sorted(configs, key=turn), turn):
        modules = list(group)
        names, chosen = list(map(json.dumps, modules)), configs[modules[0]]
        for start in range(0, len(names), _NAMES_IN_A_LINE):
            if len(part := names[start : start + _NAMES_IN_A_LINE]) == 1:
                yield f"quantizer.set_module_name({part[0]}, {chosen})"
            else:
                yield f"for name in [{', '.join(part)}]: quantizer.set_module_name(name, {chosen})"
    if settings.interface:
        yield f"quantizer.set_io({config})"


def error_overlays(numerics: Numerics, pairs: Sequence[NodePair]) -> list[Overlay]:
    """Heat maps for the new model's nodes. If the old model was measured, its figures go to their counterparts."""
    from vgf_adapter.builder.overlay import Overlay

    counterparts = {(pair.old_graph, pair.old_node_id): (pair.new_graph, pair.new_node_id) for pair in pairs}
    harms: dict[str, dict[str, Figure]] = defaultdict(dict)
    drops: dict[str, dict[str, Figure]] = defaultdict(dict)
    ratios: dict[str, dict[str, Figure]] = defaultdict(dict)
    for node in numerics.nodes:
        own = node.graph, node.node_id
        if place := (own if numerics.measured == "new" else counterparts.get(own)):
            graph, node_id = place
            drops[graph][node_id] = round(node.drop_db, 1)
            if node.sqnr_db is not None:
                ratios[graph][node_id] = round(node.sqnr_db, 1)
            if node.harm is not None:
                harms[graph][node_id] = round(100 * node.harm, 1)
    overlays = [
        Overlay("Module's share of the harm (%)", harms, additive=False),
        Overlay("Error that the module adds (dB)", drops, additive=False),
        Overlay("SQNR of the module (dB)", ratios, additive=False, low_is_hot=True),
    ]
    return [overlay for overlay in overlays if overlay.figures]


def _output_name(position: int, output: OutputDistance) -> str:
    return output.name or f"output {position}"


def _output_row(position: int, output: OutputDistance) -> tuple[str, ...]:
    error = "" if output.largest_error is None else f"{output.largest_error:.4g}"
    remark = "after fitting a scale and an offset" if output.fitted else ""
    return _output_name(position, output), decibels_text(output.sqnr_db), error, remark


def _module_row(module: ModuleDistance, is_in_old_model: bool) -> tuple[str, ...]:
    harm = ("", "") if module.harm is None else (f"{module.harm:.1%}", decibels_text(module.alone_sqnr_db))
    own = decibels_text(module.sqnr_db), f"{module.drop_db:.1f} dB"
    name = Link(module_name(module.path), module.graph, module.node_id, is_in_old_model)
    return name, *harm, *own, f"{module.op} {module.node_id}"


def module_name(path: str) -> str:
    """The root's path is empty."""
    return path or "(root)"


def _joined(items: Sequence[str]) -> str:
    *others, last = items
    with_commas = [part for item in others for part in (item, ", ")]
    return Sentence(*with_commas[:-1], " and ", last) if others else last


def _range(values: ValueRange) -> str:
    return f"{values.low:.3g} to {values.high:.3g}"


def decibels_text(figure: float | None) -> str:
    """An SQNR, or words for one that has no size."""
    if figure is None or figure == -LOWEST_DB:
        return "equal"
    return "not comparable" if figure == LOWEST_DB else f"{figure:.1f} dB"
