"""What a model has more than once: the same weights in any of its graphs, or the same operator in one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from vgf_adapter.analysis.advice.dataflow import ELEMENTWISE, Dataflow
from vgf_adapter.analysis.advice.piece import Advice, names_text, written_bytes
from vgf_adapter.analysis.cost.figures import largest
from vgf_adapter.analysis.cost.macs import operator_macs
from vgf_adapter.analysis.cost.totals import live_bytes
from vgf_adapter.ir import Constant, Graph, Method, Operator, Value
from vgf_adapter.ir.editing import GraphEdit
from vgf_adapter.ir.stored import StoredBytes, byte_chunks
from vgf_adapter.ir.types import signless
from vgf_adapter.support.units import bytes_text, count_text, listed, plural

_SMALLEST_BYTES = 1024
_FIRST_LOOK_BYTES = 64
_PLACES_SHOWN = 3


class _Copy(NamedTuple):
    graph: Graph
    constant: Constant
    stored: StoredBytes


def duplicate_constants(graphs: Sequence[Graph], methods: Sequence[Method]) -> Iterator[Advice]:
    """Each set of constants with the same element type and bytes, whatever their shapes.

    It is silent on those under 1 KiB, the starting values of variables and buffers, and data that is stored once.
    """
    places = [(graph, constant) for graph in graphs for constant in _stored_in(graph)]
    copies = [
        _Copy(graph, constant, constant.stored)
        for graph, constant in [*places, *_stored_outside_delegates(methods)]
        if constant.stored is not None and len(constant.stored) >= _SMALLEST_BYTES
    ]
    for alike in _repeats(copies, _first_look):
        for equal in _repeats(alike, _digest):
            yield _constant_advice(equal)


def _stored_in(graph: Graph) -> list[Constant]:
    """The constant table, and what lies in the code of each SPIR-V module, however many segments run it.

    A variable changes, so its starting value cannot be shared.
    """
    if graph.encoding != "spirv":
        variables = [operator for operator in graph.declarations if operator.name == "VARIABLE"]
        starting_values = {value.constant for variable in variables for value in variable.outputs}
        return [constant for constant in graph.constants if constant not in starting_values]
    # A RESCALE's unsigned view of a constant is another constant, with the very same bytes.
    in_table = {id(constant.stored) for constant in graph.constants}
    in_code: dict[Hashable, Constant] = {}
    for segment in graph.segments:
        for operator in segment.operators:
            for value in operator.inputs:
                if value.constant is not None and id(value.constant.stored) not in in_table:
                    in_code.setdefault((segment.module, value.name), value.constant)
    return [*graph.constants, *in_code.values()]


def _stored_outside_delegates(methods: Sequence[Method]) -> list[tuple[Graph, Constant]]:
    """Tensors that share their place in the file count once. Mutable buffers are left out, as variables are."""
    by_place: dict[str | None, tuple[Graph, Constant]] = {}
    for method in methods:
        starting_values = {buffer.initial.id for buffer in method.buffers if buffer.initial}
        for constant in method.graph.constants:
            if constant.id not in starting_values:
                by_place.setdefault(method.graph.tensors[constant.id].storage, (method.graph, constant))
    return list(by_place.values())


def _repeats(copies: list[_Copy], key: Callable[[_Copy], Hashable]) -> list[list[_Copy]]:
    groups: dict[Hashable, list[_Copy]] = defaultdict(list)
    for copy in copies:
        groups[key(copy)].append(copy)
    return [group for group in groups.values() if len(group) > 1]


def _first_look(copy: _Copy) -> Hashable:
    """Tells most weights apart without reading them."""
    return signless(copy.constant.type.dtype), len(copy.stored), bytes(copy.stored[:_FIRST_LOOK_BYTES])


def _digest(copy: _Copy) -> bytes:
    import hashlib

    digest = hashlib.sha256()
    for chunk in byte_chunks(copy.stored):
        digest.update(chunk)
    return digest.digest()


def _constant_advice(copies: list[_Copy]) -> Advice:
    first, *others = copies
    places = [copy.constant.id + ("" if copy.graph is first.graph else f" in {copy.graph.id}") for copy in others]
    problem = f"the weights of {first.constant.id}, {first.constant.type}, are stored {len(copies):,} times"
    problem += f": also as {listed(places, _PLACES_SHOWN)}"
    is_one_graph = all(copy.graph is first.graph for copy in others)
    is_one_shape = all(copy.constant.type.shape == first.constant.type.shape for copy in others)
    if is_one_graph:
        remedy = "let their readers share one constant"
        remedy += "" if is_one_shape else ", through a RESHAPE where the shapes differ"
    elif is_one_shape:
        remedy = "each graph has its own constants, so put their readers in one, or pass the weights as an input"
    else:
        remedy = "pass the weights as an input: even in one graph, ExecuTorch stores tied weights once for each shape"
    readers = first.graph.users(first.constant)
    at = readers[0].operator if readers else first.constant.id
    wasted = len(first.stored) * len(others)
    also_in = tuple(copy.graph for copy in others)
    return Advice(
        "duplicate-constant",
        first.graph,
        at,
        problem,
        remedy,
        0,
        wasted,
        "of the file",
        by_exporter=is_one_graph and not is_one_shape,
        also_in=also_in,
    )


# What an exporter puts before each reader of a tensor, without being asked.
_PREPARATIONS = ("CAST", "IDENTITY", "RESCALE", "RESHAPE", "TILE", "TRANSPOSE")
# Each takes a copy of the graph.
_MOST_PEAKS_MEASURED = 3

_Repeats = dict[Operator, Operator]
"""For each spare operator, the earlier one that computes the same."""


def duplicate_operators(flow: Dataflow) -> Iterator[Advice]:
    """Each operator that others repeat, together with the repeats that follow from theirs.

    It is silent if each result is an output, and on operators that are custom or in different segments.
    """
    groups = _repeated_operators(flow)
    groups.sort(key=lambda repeats: (_is_made_by_exporter(repeats), -(written_bytes(repeats) or 0)))
    for position, repeats in enumerate(groups):
        peak = _peak_change(flow.graph, repeats) if position < _MOST_PEAKS_MEASURED else ""
        yield _operator_advice(flow.graph, repeats, peak)


def _repeated_operators(flow: Dataflow) -> list[_Repeats]:
    readers: dict[tuple[str, Value], list[Operator]] = {}
    first_with: dict[Hashable, Operator] = {}
    same_as: dict[Value, Value] = {}
    groups: list[_Repeats] = []
    group_of: dict[Operator | None, _Repeats] = {}
    for operator in flow.working:
        if operator not in flow.understood:
            continue
        source = next(value for value in operator.inputs if not flow.is_fixed(value))
        # Comparing constants takes time, so that is only for operators that are alike in all else.
        alike = readers.setdefault((operator.name, same_as.get(source, source)), [])
        alike.append(operator)
        if len(alike) == 1:
            continue
        if len(alike) == 2:
            first_with[_computation(alike[0], same_as)] = alike[0]
        first = first_with.setdefault(_computation(operator, same_as), operator)
        # Two outputs with the same values need two tensors.
        if first is operator or any(map(flow.is_stored, operator.outputs)):
            continue
        same_as.update(zip(operator.outputs, first.outputs, strict=True))
        group = group_of.get(source.producer if source in same_as else first)
        if group is None:
            groups.append(group := {})
        group[operator] = first
        group_of[operator] = group_of[first] = group
    return groups


def _computation(operator: Operator, same_as: dict[Value, Value]) -> Hashable:
    """Equal only for operators that give the same results. Unlike `==`, `repr` tells 0.0 from -0.0."""
    operands = tuple(_contents(value) or same_as.get(value, value) for value in operator.inputs)
    results = tuple((value.type, value.quantisation) for value in operator.outputs)
    return operator.name, repr(sorted(operator.attributes.items())), operands, results


def _contents(value: Value) -> Hashable:
    """Exporters give each operator small constants of its own. Large ones that are equal get their own advice."""
    constant = value.constant
    if constant is None or constant.stored is None or len(constant.stored) >= _SMALLEST_BYTES:
        return constant
    return value.type, constant.splat, bytes(constant.stored[:_SMALLEST_BYTES])


def _is_made_by_exporter(repeats: _Repeats) -> bool:
    """Simple steps are the parts of one PyTorch operator, such as LayerNorm, unless they come from two lines."""
    for spare, first in repeats.items():
        is_simple = spare.name in ELEMENTWISE or spare.name.startswith("REDUCE_")
        lines = {each.location.position for each in (spare, first) if each.location and each.location.line}
        if spare.name not in _PREPARATIONS and (len(lines) == 2 or not is_simple):
            return False
    return True


def _peak_change(graph: Graph, repeats: _Repeats) -> str:
    """Measured on a copy without the spare operators. The one result lives longer, so the peak can even rise."""
    before = largest(live_bytes(graph))
    if before is None or any(operator.subgraphs for operator in graph.operators):
        return ""
    edit = GraphEdit(graph)
    edit.remove(repeats)
    for spare, first in repeats.items():
        for result, replacement in zip(spare.outputs, first.outputs, strict=True):
            edit.replace_uses(result, replacement)
    after = largest(live_bytes(edit.copy()))
    return "" if after == before else f"; the graph's peak goes from {bytes_text(before)} to {bytes_text(after)}"


def _operator_advice(graph: Graph, repeats: _Repeats, peak: str) -> Advice:
    first = next(iter(repeats.values()))
    twins = [spare.id for spare in repeats if repeats[spare] is first]
    problem = f"the same is computed from the same tensors {len(twins) + 1:,} times: also by "
    problem += listed(twins, _PLACES_SHOWN)
    if following := [spare for spare in repeats if repeats[spare] is not first]:
        problem += f", and what follows is repeated too ({names_text(following)})"
    size, macs = written_bytes(repeats), sum(operator_macs(spare) or 0 for spare in repeats)
    gains = [f"{plural(len(repeats), 'operator')} fewer"]
    gains += [f"{count_text(macs)} MACs fewer"] if macs else []
    gains += [f"{bytes_text(size)} less of activations"] if size else []
    remedy, gain = "compute it once, and pass that result to each reader", ", ".join(gains) + peak
    return Advice(
        "duplicate-operator",
        graph,
        first,
        problem,
        remedy,
        len(repeats),
        size,
        macs=macs,
        gain=gain,
        by_exporter=_is_made_by_exporter(repeats),
    )
