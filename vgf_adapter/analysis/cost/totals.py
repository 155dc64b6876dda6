"""The cost of each operator, graph and entry of a model. `docs/reference/figures.md` defines the figures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from vgf_adapter.analysis.cost import explanations
from vgf_adapter.analysis.cost.figures import (
    UNKNOWN_COST,
    UNKNOWN_TYPE,
    Cost,
    MacsByType,
    combine_by_key,
    if_repeated,
    largest,
    total,
)
from vgf_adapter.analysis.cost.macs import mac_type, operator_macs
from vgf_adapter.ir import Entry, Graph, Model, Operator, Value
from vgf_adapter.ir.graph import Branch
from vgf_adapter.ir.types import is_float
from vgf_adapter.ir.walk import walk


class _Figure(NamedTuple):
    """Names a figure that grows each time that an operator runs."""

    name: str
    dtype: str | None = None


_Work = dict[_Figure, int | None]
"""Figures that come to 0 are left out."""

_MACS, _CPU_MACS, _VGF_MACS = _Figure("macs"), _Figure("cpu_macs"), _Figure("vgf_macs")
_BOUNDARY_BYTES = _Figure("boundary_bytes")


class Peak(NamedTuple):
    """The moment at which a model needs the most memory for activations."""

    graph: Graph
    operator: Operator | None
    """The one that is running. None if the peak is before the first, or if there is none."""
    alive: list[tuple[Graph, Value]]
    """Largest first. Inside a region, the tensors of its callers are alive too."""


class ModelCost:
    """Get a model's one instance from `ModelFacts.cost`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.operators: dict[Operator, Cost] = {}
        """For one run of each. The MACs and the peak include the graphs that it calls."""
        self.graphs: dict[Graph, Cost] = {}
        """Likewise. The constants and activations are the graph's own."""
        self._work: dict[Graph, _Work] = {}
        self._constants: dict[Operator, dict[object, int | None]] = {}
        for graph in reversed(model.all_graphs):
            self._measure(graph)

    @cached_property
    def entries(self) -> dict[Entry, EntryCost]:
        """What one call of each entry costs."""
        return {entry: EntryCost(self, [entry]) for entry in self.model.entries}

    @cached_property
    def main(self) -> EntryCost:
        """The model's own figures: those of `Model.main_entries`."""
        entries = self.model.main_entries
        return self.entries[entries[0]] if len(entries) == 1 else EntryCost(self, entries)

    @property
    def total(self) -> Cost:
        """The four chief figures of `main`."""
        return self.main.total

    def of(self, operators: Sequence[Operator]) -> Cost:
        """Some operators of one graph. A constant that several share counts once.

        With a branch or a loop among a method's steps, their sum is not what one run does, so the MACs are unknown.
        """
        constants: dict[object, int | None] = {}
        for operator in operators:
            constants |= self._constants[operator]
        costs = [self.operators[operator] for operator in operators]
        adds_up = not operators or operators[0].call is None or all(operator.runs_once for operator in operators)
        return Cost(
            total([cost.macs for cost in costs]) if adds_up else None,
            total(constants.values()),
            total([cost.activation_bytes for cost in costs]),
            largest([cost.peak_activation_bytes for cost in costs]),
        )

    def across(self, parts: Mapping[Graph, Sequence[Operator]]) -> Cost:
        """Some operators of each of several graphs that run in turn."""
        costs = {graph: self.of(operators) for graph, operators in parts.items()}
        return Cost(
            total([cost.macs for cost in costs.values()]),
            self.stored_bytes(costs),
            total([cost.activation_bytes for cost in costs.values()]),
            largest([cost.peak_activation_bytes for cost in costs.values()]),
        )

    def stored_bytes(self, costs: Mapping[Graph, Cost]) -> int | None:
        """The constants of several graphs. A blob that delegates share counts once."""
        return total(
            {self.model.storage_of.get(graph, graph): cost.constant_bytes for graph, cost in costs.items()}.values()
        )

    def work(self, graphs: Sequence[Graph]) -> _Work:
        """The work of running some graphs in turn."""
        return combine_by_key([self._work[graph] for graph in graphs], total)

    def peak(self, graphs: Sequence[Graph]) -> Peak | None:
        """Where the highest peak of some graphs occurs. None if that is unknown, or if nothing is ever alive."""
        if not largest([self.graphs[graph].peak_activation_bytes for graph in graphs]):
            return None
        alive: list[tuple[Graph, Value]] = []
        while True:
            graph = max(graphs, key=lambda each: self.graphs[each].peak_activation_bytes or 0)
            step, operator = self._peak_step(graph)
            if not graph.is_method:
                alive += [(graph, value) for value in _alive_at(graph, step)]
            if operator is None or not operator.subgraphs:
                return Peak(graph, operator, sorted(alive, key=lambda pair: -(pair[1].type.byte_size or 0)))
            graphs = [region for _, region in operator.subgraphs]

    def _peak_step(self, graph: Graph) -> tuple[int, Operator | None]:
        # All that is alive after the last operator is alive during it too, so the peak is never later.
        for step, operator in enumerate(graph.operators, 1):
            if self.operators[operator].peak_activation_bytes == self.graphs[graph].peak_activation_bytes:
                return step, operator
        return 0, None

    def _measure(self, graph: Graph) -> None:
        """The graphs that it calls have been measured."""
        operators = graph.operators
        # A method's own tensors lie in its planned memory, so its peak is that inside its delegates.
        live: Sequence[int | None] = [0] * (len(operators) + 2) if graph.is_method else live_bytes(graph)
        in_branch: dict[Branch | None, list[_Work]] = defaultdict(list)
        for operator, alive in zip(operators, live[1:-1], strict=True):
            work = self._operator_work(graph, operator)
            self.operators[operator] = self._operator_cost(graph, operator, work.get(_MACS, 0), alive)
            if operator.call is not None:
                _add_call(operator, work, in_branch)
            elif work:
                in_branch[None].append(work)
        self._work[graph] = combine_by_key(in_branch[None], total)
        of_operators = self.of(operators)
        self.graphs[graph] = Cost(
            self._work[graph].get(_MACS, 0),
            self._own_constant_bytes(graph, of_operators),
            of_operators.activation_bytes,
            largest([of_operators.peak_activation_bytes, live[0], live[-1]]),
        )

    def _operator_work(self, graph: Graph, operator: Operator) -> _Work:
        """Of two regions, each figure counts the one that has more of it."""
        macs, parts = operator_macs(operator), []
        if macs == 0 and not operator.subgraphs:
            return {}
        if operator.subgraphs:
            inside = combine_by_key([self._work[callee] for _, callee in operator.subgraphs], largest)
            parts.append(if_repeated(inside) if operator.name == "WHILE_LOOP" else inside)
        if macs != 0:
            parts.append({_MACS: macs, _Figure("macs", mac_type(operator)): macs})
            if operator.is_cpu_call:
                parts.append({_CPU_MACS: macs})
            elif operator.delegate is None or operator.delegate.holds_tosa:
                parts.append({_VGF_MACS: macs})
        if operator.delegate is not None:
            parts.append({_BOUNDARY_BYTES: tensor_bytes(graph, operator.inputs + operator.outputs)})
        return combine_by_key(parts, total)

    def _operator_cost(self, graph: Graph, operator: Operator, macs: int | None, alive: int | None) -> Cost:
        constants = self._constants[operator] = {}
        if operator.call is not None:
            return self._call_cost(graph, operator, macs)
        for value in operator.inputs:
            if value.constant is not None and value.type.dtype != "shape":
                constants[value.constant.id] = value.type.byte_size
        if operator.kind in ("placeholder", "foreign"):
            # It may hold weights that we did not read.
            constants[operator.id] = None
        if operator.kind == "placeholder":
            return UNKNOWN_COST
        if operator.subgraphs:
            alive = total([alive, largest([self.graphs[each].peak_activation_bytes for _, each in operator.subgraphs])])
        outputs = operator.outputs
        made = outputs[0].type.byte_size if len(outputs) == 1 else total([value.type.byte_size for value in outputs])
        return Cost(macs, total(constants.values()) if constants else 0, made, alive)

    def _call_cost(self, graph: Graph, call: Operator, macs: int | None) -> Cost:
        """Equal tensors of a program share their bytes, so its constants go by where they are stored."""
        if not (call.is_cpu_call or call.delegate):
            return Cost(0, 0, 0, 0)
        constants = self._constants[call]
        peak: int | None = 0
        for value in call.inputs:
            if value.constant is not None and value.id in graph.tensors:
                constants[graph.details(value).storage] = graph.details(value).max_bytes
        if delegate := call.delegate:
            inside = [self.graphs[each] for each in walk([delegate.graph])] if delegate.graph else [UNKNOWN_COST]
            constants[delegate.blob] = total([cost.constant_bytes for cost in inside])
            peak = inside[0].peak_activation_bytes if delegate.graph else delegate.scratch_bytes
        return Cost(macs, total(constants.values()), tensor_bytes(graph, call.outputs), peak)

    def _own_constant_bytes(self, graph: Graph, of_operators: Cost) -> int | None:
        """Those that operators read, and those that are an output or start a variable or a buffer."""
        if graph.is_method:
            tensors = [graph.tensors[constant.id] for constant in graph.constants if constant.id in graph.tensors]
            return total({details.storage: details.max_bytes for details in tensors}.values())
        variables = [value for op in graph.declarations if op.name == "VARIABLE" for value in op.outputs]
        others = [resource.origin for resource in graph.resources] + variables
        sizes: dict[object, int | None] = {each.constant.id: each.type.byte_size for each in others if each.constant}
        if not sizes:
            return of_operators.constant_bytes
        for operator in graph.operators:
            sizes.update(self._constants[operator])
        return total(sizes.values())


class EntryCost:
    """What one call of an entry costs, or of each of several in turn. With no entry, every figure is unknown."""

    def __init__(self, cost: ModelCost, entries: Sequence[Entry]) -> None:
        self._cost = cost
        self.entries = entries
        all_calls = [op for entry in entries if entry.graph.is_method for op in entry.graph.operators]
        self.calls = [op for op in all_calls if op.call and op.call.runs != "never" and not op.is_view]
        """The steps of a method."""
        self.delegate_calls = [call for call in self.calls if call.delegate]
        self.cpu_operators = [call for call in self.calls if call.falls_back]
        stored = self._stored = walk(entry.graph for entry in entries)
        idle = {op.delegate.graph for op in all_calls if op.delegate and op.call and op.call.runs == "never"}
        self.graphs = [graph for graph in stored if not graph.is_method and graph not in idle]
        """The graphs of TOSA operators and shaders that run."""

        def known(figure: int | None) -> int | None:
            return figure if entries else None

        work = cost.work([entry.graph for entry in entries])
        self.macs = known(work.get(_MACS, 0))
        """On the CPU and in every delegate, so unknown if there is one of another backend."""
        self.cpu_macs = known(work.get(_CPU_MACS, 0))
        self.vgf_macs = known(work.get(_VGF_MACS, 0))
        self.boundary_bytes = known(work.get(_BOUNDARY_BYTES, 0))
        """What goes into and comes out of the delegate calls."""
        by_dtype = {figure.dtype: macs for figure, macs in work.items() if figure.dtype}
        self.macs_by_dtype: MacsByType = by_dtype if entries else {UNKNOWN_TYPE: None}

        opaque = [op.delegate for op in all_calls if op.delegate and op.delegate.graph is None]
        outside = {graph: cost.graphs[graph] for graph in stored if graph.is_method}
        inside = {graph: cost.graphs[graph] for graph in stored if graph not in outside}
        self.cpu_constant_bytes = known(cost.stored_bytes(outside))
        """The weights outside delegates, with the starting values of mutable buffers."""
        is_vgf_unread = any(delegate.is_unread for delegate in opaque)
        self.vgf_constant_bytes = None if is_vgf_unread else known(cost.stored_bytes(inside))
        self.constant_bytes = None if opaque else total([self.cpu_constant_bytes, self.vgf_constant_bytes])
        made = total([cost.graphs[graph].activation_bytes for graph in self.graphs])
        self.activation_bytes = None if is_vgf_unread else known(made)
        self.peak_activation_bytes = known(largest([cost.graphs[each.graph].peak_activation_bytes for each in entries]))
        """For a method, the highest peak inside a delegate. The memory outside them is `Entry.planned_bytes`."""
        self.total = Cost(self.macs, self.constant_bytes, self.activation_bytes, self.peak_activation_bytes)

    @property
    def float_macs(self) -> int | None:
        """The part of `macs` that works on floating-point numbers."""
        by_dtype = self.macs_by_dtype.items()
        return total([macs for dtype, macs in by_dtype if is_float(dtype) or dtype.startswith(UNKNOWN_TYPE)])

    @property
    def peak(self) -> Peak | None:
        """Where `peak_activation_bytes` occurs."""
        return self._cost.peak([entry.graph for entry in self.entries])

    @property
    def delegation(self) -> str | None:
        """Such as `2 delegates; 3 operators on the CPU, 81% of the MACs`. None unless the entry is a method."""
        if not any(entry.graph.is_method for entry in self.entries):
            return None
        return explanations.delegation(self.calls, self.cpu_macs, self.macs)

    @property
    def uncounted(self) -> list[Operator]:
        """The shaders and custom operators, which count as no MACs although they may do some."""
        return [op for graph in self.graphs for op in graph.operators if explanations.is_uncounted(op)]

    @cached_property
    def unknown_reasons(self) -> list[str]:
        """Why a figure is None."""
        if not self.entries:
            return [explanations.NO_MAIN_ENTRY]
        if None not in self.total and not self.calls:
            return []
        reasons = [reason for each in self._stored for reason in explanations.why_unknown(each, self._cost.operators)]
        if not reasons and None in self.total:
            reasons = [explanations.UNKNOWN_INTERFACE]
        model = self._cost.model
        method = self.entries[0].name if len(model.methods) > 1 else None
        return explanations.with_way_out(reasons, replace(model, entries=list(self.entries)), method)

    @cached_property
    def notes(self) -> list[str]:
        """Why a figure is unknown, or what it leaves out or assumes."""
        unknown = [f"unknown: {reason}" for reason in self.unknown_reasons]
        return unknown + explanations.caveats(self._stored, self._cost.operators)


def tensor_bytes(graph: Graph, values: Sequence[Value]) -> int | None:
    """The size of some of a graph's tensors."""
    sizes = []
    for value in values:
        size = value.type.byte_size
        if size is None and value.type.element_count is not None:
            # Only the program's reader knows the width of PyTorch's rarer types.
            size = graph.details(value).max_bytes
        sizes.append(size)
    return total(sizes)


def _add_call(operator: Operator, work: _Work, in_branch: dict[Branch | None, list[_Work]]) -> None:
    """Adds a step of a method to the work of the branch that it lies in, by how often it runs."""
    call = operator.call
    if call is None or call.runs == "never":
        return
    # The node of a `torch.cond` comes after both of its branches.
    if call.kind == "cond":
        sides = [combine_by_key(in_branch[Branch(operator.id, when)], total) for when in (True, False)]
        work = combine_by_key(sides, largest)
    in_branch[call.branch].append(if_repeated(work) if call.runs == "unknown" else work)


def live_bytes(graph: Graph, fused: Sequence[Sequence[Value]] = ()) -> list[int | None]:
    """The bytes of activations that are alive at each step. None while a tensor of unknown size is.

    Step 0 is before the first operator, step n is during the nth, and one more step follows the last.
    Of each chain of results that is `fused`, only the last is stored, and at the step of the first.
    """
    steps = len(graph.operators) + 2
    byte_changes, unknown_changes = [0] * (steps + 1), [0] * (steps + 1)
    first, last = _lifetimes(graph)
    for chain in fused:
        first[chain[-1]] = first[chain[0]]
        for value in chain[:-1]:
            del last[value]
    for value, stop in last.items():
        size = value.type.byte_size
        changes, amount = (unknown_changes, 1) if size is None else (byte_changes, size)
        changes[first.get(value, 0)] += amount
        changes[stop + 1] -= amount
    totals = zip(accumulate(byte_changes[:steps]), accumulate(unknown_changes[:steps]), strict=True)
    return [None if unknown_count else size for size, unknown_count in totals]


def _alive_at(graph: Graph, step: int) -> list[Value]:
    """The tensors that make up one step's figure in `live_bytes`."""
    first, last = _lifetimes(graph)
    return [value for value, stop in last.items() if first.get(value, 0) <= step <= stop]


def _lifetimes(graph: Graph) -> tuple[dict[Value, int], dict[Value, int]]:
    """The step that makes each result, and the last step that needs each tensor. What nothing makes is there from 0."""
    operators = graph.operators
    first: dict[Value, int] = {}
    last = {port.resource.origin: 0 for port in graph.inputs}
    for step, operator in enumerate(operators, 1):
        for value in operator.inputs:
            if value.constant is None:
                last[value.origin] = step
        for value in operator.outputs:
            first[value] = last[value] = step
    for port in graph.outputs:
        last[port.resource.origin] = len(operators) + 1
    return first, {value: step for value, step in last.items() if value.constant is None}
