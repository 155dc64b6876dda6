"""The cost of a method of an ExecuTorch program: on the CPU, in its delegates, and between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from vgf_adapter.analysis.cost import notes
from vgf_adapter.analysis.cost.figures import (
    UNKNOWN_TYPE,
    MacsByType,
    combine_by_key,
    float_macs,
    if_repeated,
    largest,
    total,
)
from vgf_adapter.analysis.cost.macs import is_counted_kernel, kernel_macs, mac_type
from vgf_adapter.ir import Delegate, Method, Model, Operator, Value
from vgf_adapter.ir.program import CPU, VGF_BACKEND, Branch, is_quantising
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import count_text, listed, plural

if TYPE_CHECKING:
    from vgf_adapter.analysis.cost.model import ModelCost

_ALL = "all"
# Its delegates run on the CPU too, so a report must not say that the CPU has nothing to do.
_CPU_BACKEND = "XnnpackBackend"


class CallCost(NamedTuple):
    """What one run of a call costs."""

    macs: int | None
    macs_by_dtype: MacsByType
    constant_bytes: int | None
    """The weights among its arguments, and those inside a delegate."""
    input_bytes: int | None
    """With `output_bytes`, what crosses the boundary if it is a delegate."""
    output_bytes: int | None


@dataclass(frozen=True, slots=True)
class MethodCost:
    """What one run of a method costs. For each figure, a `torch.cond` counts the branch that has more of it."""

    calls: dict[Operator, CallCost]
    """For every operator of the method's graph."""
    macs: int | None
    """On the CPU and in every delegate, so unknown if there is one of another backend."""
    cpu_macs: int | None
    vgf_macs: int | None
    macs_by_dtype: MacsByType
    constant_bytes: int | None
    """All weights, each once. Unknown if there is a delegate of another backend."""
    cpu_constant_bytes: int | None
    """The weights outside delegates, with the starting values of mutable buffers."""
    vgf_constant_bytes: int | None
    peak_activation_bytes: int | None
    """The highest peak inside a delegate. The memory outside them is `Method.planned_bytes`."""
    boundary_bytes: int | None
    """What goes into and comes out of the delegate calls."""
    delegate_calls: list[Operator]
    cpu_operators: list[Operator]
    """The kernel calls, but for those that only quantise or dequantise the method's inputs and outputs."""
    unknown_reasons: list[str]
    """Why a figure is None."""
    caveats: list[str]
    """What the known figures leave out or assume."""

    @property
    def notes(self) -> list[str]:
        """Why a figure is unknown, or what it leaves out."""
        return [f"unknown: {reason}" for reason in self.unknown_reasons] + self.caveats

    @property
    def float_macs(self) -> int | None:
        """The part of `macs` that works on floating-point numbers."""
        return float_macs(self.macs_by_dtype)

    @property
    def delegation(self) -> str:
        """Such as `2 delegates; 3 operators on the CPU, 81% of the MACs`."""
        backends = Counter(call.name for call in self.delegate_calls)
        delegates = plural(len(self.delegate_calls), "delegate") if backends else "no delegate"
        if backends.keys() - {VGF_BACKEND}:
            counts = [f"{count} {shortened(name, 60)}" for name, count in backends.items()]
            delegates += f" ({listed(counts, 4) if len(backends) > 1 else shortened(self.delegate_calls[0].name, 60)})"
        besides = "besides XNNPACK's work, " if _CPU_BACKEND in backends else ""
        return f"{delegates}; {besides}{self._cpu_work()}"

    def _cpu_work(self) -> str:
        if self.cpu_operators:
            return f"{plural(len(self.cpu_operators), 'operator')} on the CPU, {self._cpu_share()}"
        if any(map(is_quantising, self.calls)):
            return "the CPU only quantises and dequantises the inputs and outputs"
        return "no operators on the CPU"

    def _cpu_share(self) -> str:
        if self.cpu_macs is None:
            return "with an unknown number of MACs"
        if self.cpu_macs == 0:
            return "none of the MACs"
        if not self.macs:
            return f"{count_text(self.cpu_macs)} MACs"
        if self.cpu_macs == self.macs:
            return "100% of the MACs"
        percent = round(100 * self.cpu_macs / self.macs)
        return {0: "under 1%", 100: "over 99%"}.get(percent, f"{percent}%") + " of the MACs"


def method_cost(model: Model, method: Method, graphs: ModelCost) -> MethodCost:
    """`graphs` has the cost of each VGF delegate."""
    calls = {call: _call_cost(method, call, graphs) for call in method.graph.operators}
    running = [call for call in calls if method.calls[call.id].runs != "never"]
    delegate_calls = [call for call in running if method.calls[call.id].kind == "delegate"]
    kernel_calls = [call for call in running if method.calls[call.id].kind in ("kernel", "unknown")]

    macs = _of_one_run(method, {call: {_ALL: calls[call].macs} for call in running})
    by_place = _of_one_run(method, {call: {method.runs_on(call): calls[call].macs} for call in running})
    crossing = {call: {_ALL: total([calls[call].input_bytes, calls[call].output_bytes])} for call in delegate_calls}
    inside = {each.blob: _delegate_constant_bytes(each, graphs) for each in method.delegates}
    inside_vgf = {each.blob: inside[each.blob] for each in method.delegates if each.backend == VGF_BACKEND}
    peaks = [graphs.graphs[each.graph].peak_activation_bytes if each.graph else None for each in method.delegates]
    outside = _stored_bytes(method, [constant.id for constant in method.graph.constants])
    reasons = [reason for call, cost in calls.items() for reason in _why_unknown(method, call, cost, graphs)]
    return MethodCost(
        calls=calls,
        macs=macs.get(_ALL, 0),
        cpu_macs=by_place.get(CPU, 0),
        vgf_macs=by_place.get(VGF_BACKEND, 0),
        macs_by_dtype=_of_one_run(method, {call: calls[call].macs_by_dtype for call in running}),
        constant_bytes=total([outside, *inside.values()]),
        cpu_constant_bytes=outside,
        vgf_constant_bytes=total(inside_vgf.values()),
        peak_activation_bytes=largest(peaks),
        boundary_bytes=_of_one_run(method, crossing).get(_ALL, 0),
        delegate_calls=delegate_calls,
        cpu_operators=[call for call in kernel_calls if not method.converts_interface(call)],
        unknown_reasons=notes.with_way_out(reasons, model, method),
        caveats=_caveats(method, graphs),
    )


def _caveats(method: Method, graphs: ModelCost) -> list[str]:
    found = notes.caveats(method.called_graphs, graphs.operators)
    if any(call.kind == "cond" for call in method.calls.values()):
        found.append("for each figure, a torch.cond counts the branch that has more of it")
    blobs = Counter(delegate.blob for delegate in method.delegates if delegate.graph)
    if sharing := sum(count for count in blobs.values() if count > 1):
        found.append(f"{sharing:,} delegates share their VGF with another, and shared weights count once")
    if unused := sum(call.runs == "never" for call in method.calls.values()):
        found.append(f"the method holds {plural(unused, 'delegate')} that it never calls")
    return found


def _call_cost(method: Method, call: Operator, graphs: ModelCost) -> CallCost:
    kind, delegate = method.calls[call.id].kind, method.delegate(call)
    if kind in ("view", "cond", "jump", "move"):
        return CallCost(0, {}, 0, 0, 0)
    constant_bytes = _stored_bytes(method, [value.id for value in call.inputs if value.constant])
    if delegate is not None:
        constant_bytes = total([constant_bytes, _delegate_constant_bytes(delegate, graphs)])
    macs: int | None = None
    by_dtype: MacsByType = {UNKNOWN_TYPE: None}
    if delegate is not None and delegate.graph is not None:
        macs, by_dtype = graphs.graphs[delegate.graph].macs, graphs.graph_macs_by_dtype[delegate.graph]
    elif kind == "kernel" and is_counted_kernel(call.name):
        macs = kernel_macs(call)
        by_dtype = {mac_type(call): macs}
    return CallCost(macs, by_dtype, constant_bytes, _bytes(method, call.inputs), _bytes(method, call.outputs))


def _of_one_run(method: Method, figures: dict[Operator, dict[str, int | None]]) -> dict[str, int | None]:
    """Adds up the calls' figures under each key, by how often each call runs."""
    in_branch: dict[Branch | None, list[dict[str, int | None]]] = defaultdict(list)
    for operator in method.graph.operators:
        call, own = method.calls[operator.id], figures.get(operator, {})
        # A cond's node comes after both of its branches.
        if call.kind == "cond":
            sides = [combine_by_key(in_branch[Branch(operator.id, when)], total) for when in (True, False)]
            own = combine_by_key(sides, largest)
        in_branch[call.branch].append(if_repeated(own) if call.runs == "unknown" else own)
    return combine_by_key(in_branch[None], total)


def _delegate_constant_bytes(delegate: Delegate, graphs: ModelCost) -> int | None:
    return None if delegate.graph is None else graphs.graphs[delegate.graph].constant_bytes


def _stored_bytes(method: Method, constant_ids: list[str]) -> int | None:
    """The bytes that some constants take in the file, where equal tensors share theirs."""
    tensors = [method.tensors[each] for each in constant_ids if each in method.tensors]
    return total({details.storage: details.max_bytes for details in tensors}.values())


def _bytes(method: Method, values: Sequence[Value]) -> int | None:
    sizes = []
    for value in values:
        size = value.type.byte_size
        if size is None and value.type.element_count is not None:
            # Only the program's reader knows the width of PyTorch's rarer types.
            size = method.details(value).max_bytes
        sizes.append(size)
    return total(sizes)


def _why_unknown(method: Method, operator: Operator, cost: CallCost, graphs: ModelCost) -> Iterator[str]:
    call, delegate = method.calls[operator.id], method.delegate(operator)
    if call.runs == "unknown" and (cost.macs != 0 or delegate is not None):
        yield notes.LOOP
    if None not in cost:
        return
    if delegate is None and not is_counted_kernel(operator.name):
        yield f"the MACs of {shortened(operator.name, 100)} cannot be counted"
    elif delegate is not None and delegate.backend != VGF_BACKEND:
        yield f"the work and weights inside {shortened(delegate.backend, 100)} are not read"
    elif delegate is not None:
        yield from notes.why_unknown(delegate.graph, graphs.operators) if delegate.graph else [notes.UNREAD_DELEGATE]
    if reason := notes.why_size_is_unknown(operator):
        yield reason
