"""The part of `inspect`'s report that says what an application must create and bind."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from vgf_adapter.analysis.bindings import BindingsSummary, BindingSummary, BoundPort, PipelineSummary
from vgf_adapter.analysis.cost.figures import largest, total
from vgf_adapter.export.reports.document import Block, Heading, Table
from vgf_adapter.ir.shader import PushConstantRange, descriptor_type_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import UNKNOWN, bytes_text, exact, plural

_COLUMNS = (
    *(">Set", ">Binding", ">Resource", "Role", "Descriptor", "Format", "Shape", "Strides", ">Bytes", ">Alias group"),
    *("Holds", "Sampler"),
)
_ENUM_PREFIX = re.compile(r"^VK_(FILTER|SAMPLER_ADDRESS_MODE|BORDER_COLOR)_")


def bindings_document(summary: BindingsSummary) -> Iterator[Block]:
    """A part for each segment, and then what they need together. Nothing unless the bindings were asked for."""
    if summary.pipelines is None or summary.spirv is None:
        return
    if not summary.pipelines:
        yield Heading("Bindings: none, as it holds no VGF or SPIR-V")
        return
    bindings, ranges = defaultdict(list), defaultdict(list)
    for row in summary.bindings or ():
        bindings[row.graph, row.segment].append(_row(row))
    for each in summary.push_constants or ():
        ranges[each.graph, each.segment].append(str(PushConstantRange(each.stage_flags, each.offset, each.size)))
    for pipeline in summary.pipelines:
        place = f" of {pipeline.graph} ({pipeline.call})" if pipeline.call else ""
        yield Heading(f"Segment {pipeline.segment}{place}: {shortened(pipeline.name, 100)}")
        yield Table("", ("", ""), list(_pipeline_rows(pipeline, ranges[pipeline.graph, pipeline.segment])))
        yield Table("", _COLUMNS, bindings[pipeline.graph, pipeline.segment])
    yield Table("All segments", ("", ""), list(_whole_rows(summary, summary.bindings or ())))


def _pipeline_rows(pipeline: PipelineSummary, ranges: list[str]) -> Iterator[tuple[str, str]]:
    code = f"from {pipeline.language}" if pipeline.language else "from code that the application supplies"
    yield "Pipeline", f"{'data graph' if pipeline.kind == 'graph' else 'compute'}, {code}, at {pipeline.entry_point}"
    if pipeline.dispatch:
        yield "Workgroups", shape_text(pipeline.dispatch)
    if pipeline.graph_constants:
        stored = bytes_text(pipeline.graph_constant_bytes)
        yield "Graph constants", f"{pipeline.graph_constants:,}, with {stored} from the file"
    if pipeline.push_constant_block:
        yield "Push constants", pipeline.push_constant_block
    if ranges or pipeline.push_constant_block:
        yield "Push-constant range", "; ".join(ranges) or "none in the file, so the application must add one"


def _row(row: BindingSummary) -> list[str]:
    sampler = [f"{setting} {_ENUM_PREFIX.sub('', value)}" for setting, value in (row.sampler or {}).items()]
    return [
        *map(str, (row.set, row.binding, row.resource, row.role)),
        descriptor_type_text(row.descriptor_type or "not stated"),
        row.format.removeprefix("VK_FORMAT_"),
        shape_text(row.shape),
        shape_text(row.strides) if row.strides else "",
        UNKNOWN if row.bytes is None else exact(row.bytes),
        "" if row.alias_group is None else str(row.alias_group),
        "; ".join(map(_port_text, row.ports)),
        ", ".join(sampler),
    ]


def _port_text(port: BoundPort) -> str:
    if port.argument is not None:
        return f"argument {port.argument} ({port.tensor or 'not passed'})"
    return f"{port.role} {port.position} {shortened(port.name, 100)}".rstrip()


def _whole_rows(summary: BindingsSummary, bindings: Sequence[BindingSummary]) -> Iterator[tuple[str, str]]:
    assert summary.spirv is not None
    sizes = defaultdict(list)
    for row in bindings:
        sizes[row.graph, row.alias_group, row.resource if row.alias_group is None else None].append(row.bytes)
    size = total([largest(each) for each in sizes.values()])
    if not bindings:
        yield "Memory to bind", "not stated; only a VGF lists its resources"
    else:
        advice = "; --input-shape gives dynamic sizes their values" if size is None else ""
        yield "Memory to bind", f"{bytes_text(size)} in {plural(len(sizes), 'allocation')}{advice}"
    uncounted = sum(each.language != "SPIR-V" for each in summary.pipelines or ())
    more = f"; not counting {plural(uncounted, 'segment')} with no SPIR-V" if uncounted else ""
    yield "SPIR-V capabilities", (", ".join(summary.spirv.capabilities) or "none") + more
    yield "SPIR-V extensions", (", ".join(summary.spirv.extensions) or "none") + more
