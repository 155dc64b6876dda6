"""Judges an ExecuTorch program outside its delegates' graphs: each delegate call, and what TOSA's rules cannot follow.

ExecuTorch's runtime copies bytes between the two, and compares only how many there are. So a call that disagrees with
its delegate either fails on the device, or silently computes with misread data.
"""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.ir import Graph, Method, Model, Operator
from vgf_adapter.ir.types import MX_ONLY_TYPES, TensorType, in_memory_order, shape_text, signless
from vgf_adapter.support.units import plural
from vgf_adapter.tosa.shapes.operator_shapes import Shape, shapes_agree


def program_findings(model: Model) -> Iterator[Finding]:
    """Nothing for a model that is no program."""
    if model.methods and not any(delegate.holds_tosa for delegate in model.delegates):
        yield finding("program.no-vgf", "there is no VGF or TOSA delegate, so nothing can be checked against TOSA")
    for method in model.methods:
        yield from _delegate_call_findings(method)
        for call in method.graph.operators:
            if call.falls_back:
                yield finding("not-checked.cpu", "what runs on the CPU is not checked", method.graph, call)
            elif call.delegate and not call.delegate.holds_tosa:
                message = "another backend's work cannot be seen, and is not checked"
                yield finding("not-checked.backend", message, method.graph, call)
        if count := sum(call.converts_interface for call in method.graph.operators):
            message = f"the CPU quantises or dequantises the interface of '{method.name}', in {plural(count, 'call')}"
            yield finding("program.quantisation", message, method.graph)


_RULE = "program.delegate-call"
# Other names for the same bytes. A VGF keeps int48 in 64 bits, and PyTorch has types of its own for quantised tensors.
_STORED_AS = {"int48": "int64", "qint8": "int8", "quint8": "int8", "qint32": "int32"}
_NARROWED_ON_ONE_SIDE = (
    "; the exporter narrowed it only there, so make it int32 in PyTorch, as with `torch.arange(n, dtype=torch.int32)`"
)


def _delegate_call_findings(method: Method) -> Iterator[Finding]:
    """One for each call with a wrong number of arguments, and else one for each argument that does not fit."""
    for call in method.graph.operators:
        delegate = call.delegate
        if delegate and delegate.graph and call.call and call.call.runs != "never":
            for rule, message in _call_faults(method, call, delegate.graph):
                yield finding(rule, message, method.graph, call)


def _call_faults(method: Method, call: Operator, graph: Graph) -> Iterator[tuple[str, str]]:
    payload = "VGF" if graph.encoding == "spirv" else "TOSA graph"
    # The reader makes an attribute of an argument that is a plain number.
    if literals := [name for name in call.attributes if name.startswith("input[")]:
        yield _RULE, f"{literals[0]} is no tensor, and a {payload} takes only tensors"
        return
    # A call does not say where its inputs end: the runtime goes by the delegate.
    arguments, input_count = call.inputs + call.outputs, len(graph.inputs) + len(graph.dropped_inputs)
    if len(arguments) != input_count + len(graph.outputs):
        interface = f"{plural(input_count, 'input')} and {plural(len(graph.outputs), 'output')}"
        yield _RULE, f"the call has {plural(len(arguments), 'tensor')}, but its {payload} has {interface}"
        return
    used = graph.argument_positions
    pairs = [(f"input {at}", arguments[at], port) for at, port in zip(used, graph.inputs, strict=True)]
    pairs += [(f"output {at}", arguments[input_count + at], port) for at, port in enumerate(graph.outputs)]
    for name, value, port in pairs:
        details, wanted = method.graph.details(value), port.type
        passed = TensorType(value.type.dtype, in_memory_order(value.type.shape, details.dim_order))
        # ExecuTorch passes the types that PyTorch lacks in tensors of bytes.
        if any(each.dtype.startswith("unknown") or each.dtype in MX_ONLY_TYPES for each in (passed, wanted)):
            yield (
                "not-checked.value",
                f"{name} cannot be compared: it is {passed} in the call and {wanted} in the {payload}",
            )
        elif _stored_type(passed) != _stored_type(wanted) or not _same_layout(passed.shape, wanted.shape):
            order = " (in memory order)" if details.dim_order else ""
            remedy = _NARROWED_ON_ONE_SIDE if (passed.dtype, wanted.dtype) == ("int64", "int32") else ""
            yield _RULE, f"{name} is {passed} in the call{order}, but {wanted} in its {payload}{remedy}"
        elif _exceeds(wanted.shape, bound := in_memory_order(details.max_shape, details.dim_order)):
            yield _RULE, f"{name} is at most {shape_text(bound)} in the call, but {wanted} in its {payload}"


def _stored_type(tensor_type: TensorType) -> str:
    """TOSA's integers have no sign of their own."""
    return signless(_STORED_AS.get(tensor_type.dtype, tensor_type.dtype))


def _same_layout(passed: Shape | None, wanted: Shape | None) -> bool:
    """A dimension of 1 moves no element. SPIR-V has no rank 0, for one, and writes it as `[1]`."""
    if passed is None or wanted is None or shapes_agree(passed, wanted):
        return True
    return shapes_agree(*(tuple(size for size in shape if size != 1) for shape in (passed, wanted)))


def _exceeds(wanted: Shape | None, bound: Shape | None) -> bool:
    """Whether the delegate fixes a size that a dynamic tensor can never reach."""
    if wanted is None or bound is None or len(wanted) != len(bound):
        return False
    return any(size is not None and most is not None and size > most for size, most in zip(wanted, bound, strict=True))
