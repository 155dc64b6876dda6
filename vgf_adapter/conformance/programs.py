"""Says what an ExecuTorch program does outside its VGF delegates, where TOSA's rules cannot follow it."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Model
from vgf_adapter.support.units import plural


def program_findings(model: Model) -> Iterator[Finding]:
    """Nothing for a model that is no program."""
    if model.methods and not any(delegate.holds_tosa for delegate in model.delegates):
        yield finding("program.no-vgf", "there is no VGF delegate, so nothing can be checked against TOSA")
    for method in model.methods:
        # Most models are no programs, and need not import this.
        from vgf_adapter.conformance.delegate_calls import delegate_call_findings

        yield from delegate_call_findings(method)
        for call in method.graph.operators:
            if call.falls_back:
                yield finding("not-checked.cpu", "what runs on the CPU is not checked", method.graph, call)
            elif call.delegate and not call.delegate.holds_tosa:
                message = "another backend's work cannot be seen, and is not checked"
                yield finding("not-checked.backend", message, method.graph, call)
        if count := sum(call.converts_interface for call in method.graph.operators):
            message = f"the CPU quantises or dequantises the interface of '{method.name}', in {plural(count, 'call')}"
            yield finding("program.quantisation", message, method.graph)
