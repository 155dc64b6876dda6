"""The parts of a quantised model that compute in floats, as distinct from the conversions at its edges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vgf_adapter.analysis.advice.dataflow import Dataflow, Pattern, connected_groups
from vgf_adapter.analysis.advice.piece import Advice, names_text, written_bytes
from vgf_adapter.analysis.cost.figures import total
from vgf_adapter.analysis.cost.macs import operator_macs
from vgf_adapter.ir import Graph, Model, Operator, Value
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.types import QUANTISED_TYPES, is_float
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import count_text

_QUANTISED_WORK = Pattern(
    *CONVOLUTIONS,
    "MATMUL",
    "RESCALE",
    "TABLE",
    where=lambda op: op.inputs[0].type.dtype in QUANTISED_TYPES or op.outputs[0].type.dtype in QUANTISED_TYPES,
)
_MOVES = ("CONCAT", "IDENTITY", "PAD", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE")
# What exporters build scaling, rounding and clamping from. Rounding half to even takes logic.
_CONVERSION_STEPS = frozenset(
    {"ABS", "ADD", "CAST", "CEIL", "CLAMP", "FLOOR", "MAXIMUM", "MINIMUM", "MUL", "NEGATE", "SUB"}
    | {"EQUAL", "GREATER", "GREATER_EQUAL", "SELECT"}
    | {"BITWISE_AND", "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "LOGICAL_XOR"}
)


def quantised_graphs(model: Model, flows: Sequence[Dataflow]) -> set[Graph]:
    """The graphs that compute on quantised tensors, and the other delegates of their methods."""
    graphs = {flow.graph for flow in flows if _QUANTISED_WORK.find(flow)}
    methods = {delegate.method for graph, delegate in model.delegate_of.items() if graph in graphs}
    return graphs | {graph for graph, delegate in model.delegate_of.items() if delegate.method in methods}


def float_regions(flow: Dataflow) -> Iterator[Advice]:
    """Each connected group of float operators that does more than convert, or lies between quantised ones.

    It is silent on what only scales, rounds, clamps or moves tensors at the model's edges or around a shader, and if
    only the weights are quantised.
    """
    dtypes = {value.type.dtype for operator in flow.working for value in operator.inputs + operator.outputs}
    if not any(map(is_float, dtypes)):
        return
    on_floats = [op for op in flow.working if op in flow.understood and any(map(_is_float, op.inputs + op.outputs))]
    between_quantised, all_work = flow.between(_QUANTISED_WORK.find(flow)), _real_work(flow)
    for region in connected_groups(on_floats):
        work = [operator for operator in region if operator in all_work]
        if work or _leaves_and_returns(region, between_quantised):
            yield _advice(flow, region, work)


def _is_float(value: Value) -> bool:
    return is_float(value.type.dtype)


def _leaves_and_returns(region: list[Operator], between_quantised: set[Operator]) -> bool:
    """Conversions for a shader or a custom operator, which may need floats, go only one way."""
    inner = [operator for operator in region if operator in between_quantised and operator.name == "CAST"]
    return any(not _is_float(cast.inputs[0]) for cast in inner) and any(not _is_float(c.outputs[0]) for c in inner)


def _real_work(flow: Dataflow) -> set[Operator]:
    """The operators that are no step of a conversion, which takes one tensor and treats each element alone."""
    work = set()
    converts: dict[Value, Value] = {}
    for operator in flow.working:
        sources = {converts.get(value.origin, value.origin) for value in operator.inputs if not flow.is_fixed(value)}
        if operator.name not in _MOVES and (operator.name not in _CONVERSION_STEPS or len(sources) > 1):
            work.add(operator)
        elif len(sources) == 1:
            converts[operator.outputs[0]] = sources.pop()
    return work


def _advice(flow: Dataflow, region: list[Operator], work: list[Operator]) -> Advice:
    macs = {operator: operator_macs(operator) for operator in work}
    at = max(work, key=lambda operator: macs[operator] or 0, default=region[0])
    dtype = next(value.type.dtype for value in at.inputs + at.outputs if _is_float(value))
    all_macs = total(macs.values()) or 0
    if work:
        problem = f"the model is quantised, but computes {names_text(work)} in {dtype}"
        problem += f", with {count_text(all_macs)} MACs" if all_macs else ""
        remedy = "quantise this part too, unless it is kept in floats for accuracy"
        if at.location and at.location.modules and (module := at.location.modules[-1][0]):
            remedy += (
                f": give the quantiser a config for it, with `set_module_name({shortened(module, 100)!r}, config)`"
            )
    else:
        problem = f"a quantised tensor goes to {dtype} and back, through {names_text(region)}"
        remedy = "do this step on the integers, as a RESCALE or a TABLE can"
    return Advice("float-region", flow.graph, at, problem, remedy, len(region), written_bytes(region), macs=all_macs)
