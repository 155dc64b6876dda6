"""Judges whether Vulkan can dispatch a VGF's segments: their descriptor types and their push constants."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Graph, Segment
from vgf_adapter.ir.shader import COMPUTE_STAGE, descriptor_type_text


def dispatch_findings(graph: Graph) -> Iterator[Finding]:
    """Nothing for a graph that is no VGF. With these faults, a driver may give wrong numbers and no error."""
    for segment in graph.segments if graph.resource_table else ():
        first = next(iter(segment.operators), None)
        for binding in segment.bindings:
            fitting = segment.needs.descriptor_types.get(binding.descriptor)
            if not fitting or binding.resource >= len(graph.resource_table):
                continue
            stated = graph.resource_table[binding.resource].descriptor_type
            if stated is not None and stated not in fitting and not stated.startswith("unknown"):
                message = (
                    f"segment {segment.index} binds resource {binding.resource} to {binding.descriptor} as a"
                    f" {descriptor_type_text(stated)}, but its module takes a {descriptor_type_text(fitting[0])} there"
                )
                node_id = next((each.id for each in graph.resources if each.table_index == binding.resource), None)
                yield finding(
                    "container.descriptor-type", message, graph, first if segment.kind == "compute" else node_id
                )
        for rule, problem in _push_constant_faults(segment):
            yield finding(rule, f"segment {segment.index} {problem}", graph, first)


def _push_constant_faults(segment: Segment) -> Iterator[tuple[str, str]]:
    block, ranges = segment.needs.push_constants, segment.push_constants
    stated = "; ".join(map(str, ranges))
    if segment.kind == "graph" and ranges:
        yield "container.graph-push-constants", f"is a graph, which takes no push constants, but has a range: {stated}"
    if block is None:
        return
    if not ranges:
        reads = f"reads push constants ({block}), and the file gives no range"
        yield "container.no-push-range", f"{reads}; the application must add one to its pipeline layout"
    elif block.end is not None and not any(
        each.stage_flags & COMPUTE_STAGE and each.offset <= block.offset and block.end <= each.offset + each.size
        for each in ranges
    ):
        yield "container.push-range", f"reads push constants ({block}), but its range is only {stated}"
