"""Says what an ExecuTorch program does outside its VGF delegates, where TOSA's rules cannot follow it."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Model, Operator
from vgf_adapter.ir.program import VGF_BACKEND, Method
from vgf_adapter.support.units import plural


def program_findings(model: Model) -> Iterator[Finding]:
    """Nothing for a model that is no program."""
    if model.format == "pte" and all(delegate.backend != VGF_BACKEND for delegate in model.delegates):
        yield finding("program.no-vgf", "there is no VGF delegate, so nothing can be checked against TOSA")
    for method in model.methods:
        # Most models are no programs, and need not import this.
        from vgf_adapter.conformance.delegate_calls import delegate_call_findings

        yield from delegate_call_findings(method)
        for operator in cpu_operators(method):
            yield finding("not-checked.cpu", "what runs on the CPU is not checked", method.graph, operator)
        for operator in other_backend_calls(method):
            message = "another backend's work cannot be seen, and is not checked"
            yield finding("not-checked.backend", message, method.graph, operator)
        if count := sum(map(method.converts_interface, method.graph.operators)):
            message = f"the CPU quantises or dequantises the interface of '{method.name}', in {plural(count, 'call')}"
            yield finding("program.quantisation", message, method.graph)


def cpu_operators(method: Method) -> list[Operator]:
    """The kernels that a method calls, but for those that only quantise its inputs or dequantise its outputs."""
    return [
        operator
        for operator in method.graph.operators
        if method.calls[operator.id].kind in ("kernel", "unknown") and not method.converts_interface(operator)
    ]


def other_backend_calls(method: Method) -> list[Operator]:
    """The calls of delegates that are no VGF."""
    return [
        operator
        for operator in method.graph.operators
        if (delegate := method.delegate(operator)) and delegate.backend != VGF_BACKEND
    ]
