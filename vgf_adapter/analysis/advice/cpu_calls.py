"""The calls of an ExecuTorch method that run on the CPU: what they cost, and why no delegate took them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from vgf_adapter.analysis.advice.dataflow import Dataflow, connected_groups
from vgf_adapter.analysis.advice.piece import Advice, input_text, names_text
from vgf_adapter.analysis.cost.figures import Cost, total
from vgf_adapter.analysis.cost.macs import does_macs
from vgf_adapter.analysis.cost.totals import EntryCost, tensor_bytes
from vgf_adapter.ir import Graph, Operator, Use, Value
from vgf_adapter.ir.types import is_float
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import bytes_text, count_text, listed, plural, share_text


def cpu_advice(flow: Dataflow, cost: EntryCost, costs: dict[Operator, Cost]) -> Iterator[Advice]:
    """The advice on one method. A call that splits a delegate or does MACs is left out of `left-on-cpu`.

    It is silent on a call that is not known to do MACs and lies before the first delegate, after the last, or between
    two backends, unless the file shows its cause. A method with no VGF or TOSA delegate gets no causes.
    """
    graph = flow.graph
    # The causes are those of Arm's partitioner, and say nothing of another backend's.
    has_tosa = any(call.delegate and call.delegate.holds_tosa for call in cost.delegate_calls)
    causes = _causes(graph, cost) if has_tosa else {}
    told: set[Operator] = set()
    for group, splits in _costly_groups(flow, cost, costs):
        told.update(group)
        yield _fallback_advice(graph, cost, costs, group, splits, causes)
    for position, port in enumerate(graph.inputs if has_tosa else []):
        if port.type.dtype == "int64" and (calls := _calls_for_int64(graph, port.resource.origin)):
            told.update(calls)
            yield _int64_advice(graph, cost, input_text(port, position), calls)
    by_cause: dict[_Cause, list[Operator]] = defaultdict(list)
    for call, cause in causes.items():
        if call not in told:
            by_cause[cause].append(call)
    for cause, calls in by_cause.items():
        yield _cause_advice(graph, cost, cause, calls)


class _Cause(NamedTuple):
    """What keeps a call out of the delegates, as far as the file shows. It may not be the only thing."""

    words: str
    remedy: str


_NO_INPUT = _Cause(
    "the result depends on no input",
    "compute it once in `__init__` and keep it with `register_buffer`, or pass it to the module that makes it",
)
_INT64 = _Cause(
    "the backend takes no int64",
    "use torch.int32 for the inputs, buffers and `dtype=` that these come from, and cast right after an argmax or topk",
)
_FP64 = _Cause("the backend takes no fp64", "make those tensors torch.float32, as `.float()` does")
_RANK = _Cause("the backend takes no rank above 6", "merge the dimensions that stay side by side, with `reshape`")
_MOST_DIMENSIONS = 6
_PURE_LIBRARIES = ("aten::", "dim_order_ops::")
_WORDS_FOR_CHANCE = ("rand", "bernoulli", "dropout", "empty", "multinomial", "normal", "uniform")


def _causes(graph: Graph, cost: EntryCost) -> dict[Operator, _Cause]:
    """A call's first cause: it depends on no input; or has a rank above 6, fp64 or int64; or floats on INT alone."""
    targets = {call.delegate.target or "" for call in cost.delegate_calls if call.delegate}
    integer_target = min(targets) if all("+INT" in each and "+FP" not in each for each in targets) else None
    fixed, results = _independent_of_inputs(graph), {port.resource.origin for port in graph.outputs}
    causes = {}
    for call in cost.cpu_operators:
        if call.is_quantising:
            continue
        # The partitioner overlooks a result that nothing uses, such as the indices of a sort.
        used = [value for value in call.outputs if value in results or graph.users(value)]
        types = [value.type for value in call.inputs + used]
        dtypes = {each.dtype for each in types}
        if call in fixed:
            causes[call] = _NO_INPUT
        elif any(len(each.shape or ()) > _MOST_DIMENSIONS for each in types):
            causes[call] = _RANK
        elif "fp64" in dtypes:
            causes[call] = _FP64
        elif "int64" in dtypes:
            causes[call] = _INT64
        elif integer_target and any(map(is_float, dtypes)):
            remedy = "if the backend has the operator, have the quantiser annotate it, or export for a target with FP"
            causes[call] = _Cause(f"{shortened(integer_target, 60)} takes no floats", remedy)
    return causes


def _independent_of_inputs(graph: Graph) -> set[Operator]:
    """The calls that give the same results on every run."""
    fixed: set[Operator] = set()
    for call in graph.operators:
        reads_fixed = all(value.constant or value.origin.producer in fixed for value in call.inputs)
        is_static = all(value.type.element_count is not None for value in call.outputs)
        if reads_fixed and is_static and call.runs_once and _is_pure(call):
            fixed.add(call)
    return fixed


def _is_pure(call: Operator) -> bool:
    if call.delegate:
        inside = call.delegate.graph
        return inside is not None and all(each.name != "VARIABLE" for each in inside.declarations)
    is_kernel = call.name.startswith(_PURE_LIBRARIES) and not any(word in call.name for word in _WORDS_FOR_CHANCE)
    return call.is_view or is_kernel


def _cause_advice(graph: Graph, cost: EntryCost, cause: _Cause, calls: list[Operator]) -> Advice:
    problem = f"the CPU runs {names_text(calls)}{_destination(graph, calls)}, and {cause.words}"
    # Only for a stored result is it certain that nothing else keeps the calls where they are.
    gain = ("" if cause is _NO_INPUT else "up to ") + _fewer_calls(cost, calls)
    size = tensor_bytes(graph, [value for call in calls for value in call.outputs])
    return Advice("left-on-cpu", graph, calls[0], problem, cause.remedy, len(calls), size, gain=gain)


def _fewer_calls(cost: EntryCost, calls: list[Operator]) -> str:
    return f"{plural(len(calls), 'operator')} fewer on the CPU, of {len(cost.cpu_operators):,}"


_PLACES_SHOWN = 2


def _destination(graph: Graph, calls: list[Operator]) -> str:
    """Such as ` (feeding stem)`. A CPU call has no debug info, but the delegate that reads its result may."""
    results = [value for call in calls for value in call.outputs]
    results += [use.operator.outputs[0] for value in results for use in graph.users(value) if use.operator.is_view]
    places = dict.fromkeys(_place_inside(use) for value in results for use in graph.users(value))
    known = [place for place in places if place]
    return f" (feeding {listed(known, _PLACES_SHOWN)})" if known else ""


def _place_inside(use: Use) -> str | None:
    """The module, or else the line, that first reads an argument of a delegate."""
    inside = use.operator.delegate.graph if use.operator.delegate else None
    if inside is None or use.position in inside.dropped_inputs:
        return None
    position = use.position - sum(dropped < use.position for dropped in inside.dropped_inputs)
    for port in inside.inputs[position : position + 1]:
        for reader, _ in inside.users(port.resource.origin):
            if reader.location and reader.location.modules:
                return shortened(reader.location.modules[-1][0] or reader.location.position or "", 100)
    return None


_MOVES = ("view_copy", "slice_copy", "select_copy", "squeeze_copy", "unsqueeze_copy", "expand_copy", "permute_copy")
_CAST = "dim_order_ops::_to_dim_order_copy"


def _calls_for_int64(graph: Graph, ids: Value) -> list[Operator]:
    """The embeddings that look an input up, and the casts of it to int32 that the quantiser adds."""
    calls, pending = [], [ids]
    while pending:
        for call, position in graph.users(pending.pop()):
            if position == 0 and (call.is_view or call.name.removeprefix("aten::") in _MOVES):
                pending += call.outputs
            elif (call.name, position) == ("aten::embedding", 1) or _casts_to_int32(call):
                calls.append(call)
    return calls


def _casts_to_int32(call: Operator) -> bool:
    return call.name == _CAST and [value.type.dtype for value in call.outputs] == ["int32"]


def _int64_advice(graph: Graph, cost: EntryCost, name: str, calls: list[Operator]) -> Advice:
    embeddings = [call for call in calls if call.name != _CAST]
    effect = "which keeps the embedding on the CPU" if embeddings else "so the CPU casts it to int32 on each run"
    problem = f"{name} is int64, {effect}{_destination(graph, calls)}"
    remedy = "export with `.to(torch.int32)` on that example input, and pass int32 from the application"
    gain = _fewer_calls(cost, calls)
    # A table that another call reads stays where it is.
    tables = {call.inputs[0].id: call.inputs[0] for call in embeddings if call.inputs[0].constant}
    moved = [table for table in tables.values() if all(use.operator in embeddings for use in graph.users(table))]
    if weights := tensor_bytes(graph, moved):
        gain += f", and {bytes_text(weights)} of weights move into a delegate"
    size = weights or tensor_bytes(graph, [value for call in calls for value in call.outputs])
    return Advice("int64-input", graph, (embeddings or calls)[0], problem, remedy, len(calls), size, gain=gain)


# Each backend takes a pass over the method. A real program has a few, but a file can name any number.
_MOST_BACKENDS = 8


def _costly_groups(
    flow: Dataflow, cost: EntryCost, costs: dict[Operator, Cost]
) -> Iterator[tuple[list[Operator], bool]]:
    """Each connected group of calls that do MACs or lie between two delegates of one backend, and whether they do."""
    splitting: set[Operator] = set()
    for backend in list(dict.fromkeys(call.name for call in cost.delegate_calls))[:_MOST_BACKENDS]:
        splitting |= flow.between([call for call in cost.delegate_calls if call.name == backend])
    costly = [call for call in cost.cpu_operators if call in splitting or _costs_macs(call, costs)]
    for connected in connected_groups(costly + [each for each in flow.operators if each.is_view]):
        if group := [call for call in connected if not call.is_view]:
            yield group, not splitting.isdisjoint(group)


def _costs_macs(call: Operator, costs: dict[Operator, Cost]) -> bool:
    """A dynamic shape or a missing formula makes the number unknown, but not 0."""
    return does_macs(call.name) and costs[call].macs != 0


def _fallback_advice(
    graph: Graph,
    cost: EntryCost,
    costs: dict[Operator, Cost],
    group: list[Operator],
    splits: bool,
    causes: dict[Operator, _Cause],
) -> Advice:
    # The calls that quantise around an operator are there because of it, so it is the one to name.
    named = [call for call in group if not call.is_quantising] or group
    effects = ["splits a delegate in two"] if splits else []
    if macs := total([costs[call].macs for call in group]):
        share = share_text(macs, cost.macs)
        effects.append(f"does {count_text(macs)} MACs" + (f", {share} of the method's" if share else ""))
    elif any(_costs_macs(call, costs) for call in group):
        effects.append("does MACs that cannot be counted")
    problem = f"the CPU runs {names_text(named)}{_destination(graph, group)}, which {' and '.join(effects)}"
    remedy = "see the partitioner's log for why it was left out, and rewrite it in operators that the backend takes"
    if not cost.delegate_calls:
        remedy = "the method calls no delegate, so see that it was exported with a partitioner"
    elif known := dict.fromkeys(causes[call] for call in named if call in causes):
        remedy = "; ".join(f"{cause.words}, so {cause.remedy}" for cause in known)
    at = max(named, key=lambda call: (costs[call].macs or 0, does_macs(call.name)))
    size = tensor_bytes(graph, [value for call in group for value in call.inputs + call.outputs])
    return Advice(
        "cpu-fallback", graph, at, problem, remedy, len(group), size, "read and written by the CPU", macs or 0
    )
