"""Holds a model to the rules of a target file that go beyond TOSA."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.target_file import ExpectedTensor, TargetFile
from vgf_adapter.ir import Graph, Model, Operator, Port
from vgf_adapter.ir.types import shape_text

_SHADER_DOMAIN = "com.arm.VulkanCustomShader"


def policy_findings(model: Model, policy: TargetFile) -> Iterator[Finding]:
    yield from _operator_findings(model, policy)
    yield from _budget_findings(model, policy)
    yield from _interface_findings("input", model.inputs, policy.inputs)
    yield from _interface_findings("output", model.outputs, policy.outputs)
    if not policy.allow_dynamic_shapes:
        yield from _dynamic_shape_findings(model)


def _operator_findings(model: Model, policy: TargetFile) -> Iterator[Finding]:
    rules = policy.operators
    by_name: dict[str, list[tuple[Graph, Operator]]] = defaultdict(list)
    for graph in model.graphs:
        for operator in graph.operators + graph.declarations:
            by_name[operator.name].append((graph, operator))
            if operator.name in rules.forbidden:
                yield finding("policy.forbidden-operator", f"{operator.name} is forbidden", graph, operator)
            is_shader = operator.kind == "shader" or operator.attributes.get("domain_name") == _SHADER_DOMAIN
            if is_shader and not policy.allow_shaders:
                yield finding("policy.shader", "this is a shader, and allow_shaders is false", graph, operator)
            if operator.kind == "placeholder" and (rules.forbidden or rules.max):
                message = "the rules on operators cannot be judged, as this module cannot be read"
                yield finding("policy.not-judged", message, graph, operator)
    for name, most in rules.max.items():
        if len(by_name[name]) > most:
            message = f"the model has {len(by_name[name])} {name} operators; at most {most} are allowed"
            yield finding("policy.operator-count", message, *by_name[name][most])


def _budget_findings(model: Model, policy: TargetFile) -> Iterator[Finding]:
    budgets = policy.budgets.model_dump(exclude_none=True)
    if not budgets:
        return
    cost = ModelCost(model)
    for name, budget in budgets.items():
        figure = getattr(cost.total, name)
        if figure is None:
            why = "; ".join(note for note in cost.notes if note.startswith("unknown"))
            yield finding("policy.not-judged", f"{name} has a budget of {budget:,}, but is {why}")
        elif figure > budget:
            yield finding(
                "policy.budget", f"{name} is {figure:,}, which is {figure - budget:,} over the budget of {budget:,}"
            )


def _interface_findings(side: str, ports: list[Port], expected: list[ExpectedTensor] | None) -> Iterator[Finding]:
    if expected is None:
        return
    if len(ports) != len(expected):
        yield finding("policy.interface", f"the model has {len(ports)} {side}(s), but {len(expected)} are expected")
        return
    for port, wanted in _paired(ports, expected):
        problems = []
        if wanted.name not in (None, port.name):
            problems.append(f"is named '{port.name}', not '{wanted.name}'")
        if wanted.dtype not in (None, port.type.dtype):
            problems.append(f"is {port.type.dtype}, not {wanted.dtype}")
        if wanted.shape is not None and not _fits(port.type.shape, wanted.shape):
            problems.append(f"has the shape {shape_text(port.type.shape)}, not {shape_text(tuple(wanted.shape))}")
        if problems:
            yield finding(
                "policy.interface",
                f"{side} '{port.name or port.resource.id}' {' and '.join(problems)}",
                at=port.resource.id,
            )


def _paired(ports: list[Port], expected: list[ExpectedTensor]) -> list[tuple[Port, ExpectedTensor]]:
    """Each port once: by name where that can be, and the rest in order."""
    left, unnamed, pairs = list(ports), [], []
    for wanted in expected:
        if port := next((port for port in left if port.name == wanted.name), None):
            left.remove(port)
            pairs.append((port, wanted))
        else:
            unnamed.append(wanted)
    return pairs + list(zip(left, unnamed, strict=True))


def _fits(shape: tuple[int | None, ...] | None, wanted: list[int | None]) -> bool:
    if shape is None or len(shape) != len(wanted):
        return False
    return all(extent is None or extent == found for found, extent in zip(shape, wanted, strict=True))


def _dynamic_shape_findings(model: Model) -> Iterator[Finding]:
    """Where the dynamic shapes start, not every operator that they reach."""
    for graph in model.graphs:
        places: list[tuple[Operator | str, str]] = [
            (port.resource.id, f"input '{port.name}' is {port.type}")
            for port in graph.inputs
            if port.type.element_count is None
        ]
        for operator in graph.operators:
            dynamic = [value.type for value in operator.outputs if value.type.element_count is None]
            if dynamic and all(value.type.element_count is not None for value in operator.inputs):
                places.append((operator, f"the output is {dynamic[0]}"))
        for at, what in places:
            yield finding("policy.dynamic-shape", f"{what}, and allow_dynamic_shapes is false", graph, at)
