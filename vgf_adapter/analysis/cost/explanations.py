"""A cost in words: where the work runs, why a figure is unknown, and what would make it known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from vgf_adapter.analysis.cost.figures import Cost
from vgf_adapter.analysis.cost.macs import is_counted_kernel
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.graph import VGF_BACKEND
from vgf_adapter.support.escaping import shell_word, shortened
from vgf_adapter.support.units import count_text, listed, plural

UNKNOWN_INTERFACE = "an input or output has a dynamic shape or an unknown type"
NO_MAIN_ENTRY = "several methods do work, and none is forward; choose one with --method"
_DYNAMIC_SHAPES = "the model has dynamic shapes"
_LOOP = "the number of a loop's iterations is not known"
# Its delegates run on the CPU too, so a report must not say that the CPU has nothing to do.
_CPU_BACKEND = "XnnpackBackend"


def delegation(calls: Sequence[Operator], cpu_macs: int | None, macs: int | None) -> str:
    """Where a method's calls run, such as `2 delegates; 3 operators on the CPU, 81% of the MACs`."""
    backends = Counter(call.name for call in calls if call.delegate)
    delegates = plural(backends.total(), "delegate") if backends else "no delegate"
    if backends.keys() - {VGF_BACKEND}:
        counts = [f"{count} {shortened(name, 60)}" for name, count in backends.items()]
        delegates += f" ({listed(counts, 4) if len(backends) > 1 else shortened(next(iter(backends)), 60)})"
    if on_cpu := sum(call.falls_back for call in calls):
        cpu_work = f"{plural(on_cpu, 'operator')} on the CPU, {_cpu_share(cpu_macs, macs)}"
    elif any(call.is_quantising for call in calls):
        cpu_work = "the CPU only quantises and dequantises the inputs and outputs"
    else:
        cpu_work = "no operators on the CPU"
    besides = "besides XNNPACK's work, " if _CPU_BACKEND in backends else ""
    return f"{delegates}; {besides}{cpu_work}"


def _cpu_share(cpu_macs: int | None, macs: int | None) -> str:
    if cpu_macs is None:
        return "with an unknown number of MACs"
    if cpu_macs == 0:
        return "none of the MACs"
    if not macs:
        return f"{count_text(cpu_macs)} MACs"
    if cpu_macs == macs:
        return "100% of the MACs"
    percent = round(100 * cpu_macs / macs)
    return {0: "under 1%", 100: "over 99%"}.get(percent, f"{percent}%") + " of the MACs"


def is_uncounted(operator: Operator) -> bool:
    """Whether it is known to be something that we do not count the MACs of."""
    return operator.kind in ("shader", "extended") or operator.name == "CUSTOM"


def caveats(graphs: Iterable[Graph], costs: dict[Operator, Cost]) -> list[str]:
    """What the known figures of some graphs leave out or assume."""
    operators = [operator for graph in graphs for operator in graph.operators]
    calls = [operator.call for operator in operators if operator.call]
    found = []
    if any(map(is_uncounted, operators)):
        found.append("MACs leave out shaders and custom operators")
    if any(operator.name == "COND_IF" and costs[operator].macs for operator in operators):
        found.append("a COND_IF counts as its costlier branch")
    if any(call.kind == "cond" for call in calls):
        found.append("for each figure, a torch.cond counts the branch that has more of it")
    blobs = Counter(each.blob for each in {call.delegate for call in calls} if each and each.graph)
    if sharing := sum(count for count in blobs.values() if count > 1):
        found.append(f"{sharing:,} delegates share their data with another, and shared weights count once")
    if any(call.delegate and call.delegate.scratch_bytes for call in calls):
        found.append("the peak of an Ethos-U delegate is its scratch memory, which the planned memory leaves out")
    if unused := sum(call.runs == "never" for call in calls):
        found.append(f"the method holds {plural(unused, 'delegate')} that it never calls")
    return found


def why_unknown(graph: Graph, costs: dict[Operator, Cost]) -> Iterator[str]:
    """A reason for each operator of one graph that makes a figure unknown. Reasons repeat."""
    for operator in graph.operators:
        if operator.call is not None:
            yield from _why_call_is_unknown(operator, costs[operator])
        elif None in costs[operator] and (reason := _why_operator_is_unknown(operator, costs[operator])):
            yield reason


def _why_operator_is_unknown(operator: Operator, cost: Cost) -> str | None:
    if operator.kind == "placeholder":
        return "a segment's module cannot be read"
    if operator.kind == "unknown":
        return "the model has operators that we do not know"
    if operator.kind == "foreign":
        return "the model has operators of other dialects than TOSA"
    if reason := _why_size_is_unknown(operator):
        return reason
    # What is left of these is caused by another operator, which gives the reason.
    if cost.macs is not None or operator.name == "COND_IF":
        return None
    return _LOOP if operator.name == "WHILE_LOOP" else f"the MACs of this {operator.name} cannot be counted"


def _why_call_is_unknown(call: Operator, cost: Cost) -> Iterator[str]:
    delegate = call.delegate
    if call.call and call.call.runs == "unknown" and (cost.macs != 0 or delegate):
        yield _LOOP
    if call.is_cpu_call and not is_counted_kernel(call.name):
        yield f"the MACs of {shortened(call.name, 100)} cannot be counted"
    elif delegate and not delegate.holds_tosa:
        yield f"the work and weights inside {shortened(delegate.backend, 100)} are not read"
    elif delegate and delegate.is_unread:
        yield "a delegate cannot be read"
    if (call.is_cpu_call or delegate) and (reason := _why_size_is_unknown(call)):
        yield reason


def _why_size_is_unknown(operator: Operator) -> str | None:
    types = [value.type for value in operator.inputs + operator.outputs]
    if any(each.dtype.startswith("unknown") for each in types):
        return "a tensor's type is unknown"
    return _DYNAMIC_SHAPES if any(each.element_count is None for each in types) else None


def with_way_out(reasons: list[str], model: Model, method: str | None) -> list[str]:
    """Each reason once. Where it is a dynamic shape, it goes on to show the options that give the inputs a size."""
    return [
        _explain_open_sizes(reason, model, method) if reason in (_DYNAMIC_SHAPES, UNKNOWN_INTERFACE) else reason
        for reason in dict.fromkeys(reasons)
    ]


def _explain_open_sizes(reason: str, model: Model, method: str | None) -> str:
    # A static model never needs shape inference, which is slow to import.
    from vgf_adapter.transforms.shapes import input_shape_hint

    if any(warning.code == "illegal-size" for warning in model.warnings):
        return "the model cannot run at the given size"
    options = input_shape_hint(model)
    if options is None:
        return reason
    if method is not None:
        options = f"--method {shell_word(shortened(method, 100))} {options}"
    return f"{reason}; give {options}" + (", with a size for each ?" if "?" in options else "")
