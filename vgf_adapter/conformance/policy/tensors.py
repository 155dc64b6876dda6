"""A target file's rules on tensors: the inputs and outputs that it expects, and whether shapes may be dynamic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.policy.subjects import Subject
from vgf_adapter.conformance.target_file import ExpectedTensor
from vgf_adapter.ir import Graph, Port
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import plural


def interface_findings(subject: Subject) -> Iterator[Finding]:
    """Where the inputs and outputs are not those of `[[inputs]]` and `[[outputs]]`."""
    policy, graphs = subject.policy, [entry.graph for entry in subject.entries]
    if policy.inputs is not None:
        yield from _port_findings(subject, "input", {port: g for g in graphs for port in g.inputs}, policy.inputs)
    if policy.outputs is not None:
        yield from _port_findings(subject, "output", {port: g for g in graphs for port in g.outputs}, policy.outputs)


def _port_findings(
    subject: Subject, side: str, graph_by_port: dict[Port, Graph], expected: Sequence[ExpectedTensor]
) -> Iterator[Finding]:
    ports = list(graph_by_port)
    if len(ports) != len(expected):
        message = f"{subject.name} has {plural(len(ports), side)}, but the target file lists {len(expected)}"
        yield subject.finding("policy.interface", message)
        return
    for port, position in zip(ports, entry_positions(subject, ports, expected), strict=True):
        if problems := list(_problems(subject, port, expected[position])):
            message = f"{side} '{port.name or port.resource.id}' {' and '.join(problems)}"
            yield finding("policy.interface", message, graph_by_port[port], port.resource.id)


def entry_positions(subject: Subject, ports: Sequence[Port], expected: Sequence[ExpectedTensor]) -> list[int]:
    """For each port, the position of its entry: by name where that can be, and the rest in order.

    There must be as many entries as ports.
    """
    by_name: dict[Port, int] = {}
    left = []
    for position, entry in enumerate(expected):
        named = [port for port in ports if subject.port_name(port) == entry.name and port not in by_name]
        if named:
            by_name[named[0]] = position
        else:
            left.append(position)
    in_order = iter(left)
    return [by_name[port] if port in by_name else next(in_order) for port in ports]


def _problems(subject: Subject, port: Port, wanted: ExpectedTensor) -> Iterator[str]:
    name = subject.port_name(port)
    if wanted.name not in (None, name):
        yield f"is named '{name}', not '{wanted.name}'"
    if wanted.dtype not in (None, port.type.dtype):
        yield f"is {port.type.dtype}, not {wanted.dtype}"
    if subject.has_illegal_size and port.type.element_count is None:
        return
    if wanted.shape is not None and not _fits(port.type.shape, wanted.shape):
        yield f"has the shape {shape_text(port.type.shape)}, not {shape_text(tuple(wanted.shape))}"


def _fits(shape: tuple[int | None, ...] | None, wanted: list[int | None]) -> bool:
    if shape is None or len(shape) != len(wanted):
        return False
    return all(extent is None or extent == found for found, extent in zip(shape, wanted, strict=True))


def dynamic_shape_findings(subject: Subject) -> Iterator[Finding]:
    """Where the dynamic shapes start, not every operator that they reach."""
    rule, ending = "policy.dynamic-shape", "and allow_dynamic_shapes is false"
    for graph in subject.graphs:
        for port in graph.inputs:
            if port.type.element_count is None:
                name = port.name or port.resource.id
                yield finding(rule, f"input '{name}' is {port.type}, {ending}", graph, port.resource.id)
        for operator in graph.operators:
            dynamic = [value.type for value in operator.outputs if value.type.element_count is None]
            if dynamic and all(value.type.element_count is not None for value in operator.inputs):
                yield finding(rule, f"the output is {dynamic[0]}, {ending}", graph, operator)
    yield from subject.not_judged("allow_dynamic_shapes", ("placeholder",))
