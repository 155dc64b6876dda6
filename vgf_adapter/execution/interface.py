"""Chooses the entry to run, and names its inputs, its outputs and the tensors between them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Entry, Graph, Model, Operator, Port, TensorType, Value
from vgf_adapter.ir.lookup import MAX_NAME, Names, port_names, quoted
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed

TensorKey = tuple[str, str]
"""The id of a tensor's graph, and its `Value.id`."""

_KEEP_ALL = "all"
_UNSAFE_IN_FILE_NAME = re.compile(r"[^A-Za-z0-9_-]")


class InterfaceTensor(NamedTuple):
    """An input or an output, as the user sees it."""

    role: str
    position: int
    port: Port
    name: str
    node_id: str
    type: TensorType
    max_shape: tuple[int, ...] | None

    @property
    def names(self) -> set[str]:
        """Everything that an option may call it."""
        return set(port_names(self.port, self.role, self.position)) - {""}

    def __str__(self) -> str:
        has_own_name = self.name not in ("", f"{self.role}_{self.position}")
        return f"{self.role} {self.position}" + (f" {quoted(self.name)}" if has_own_name else "")


def entry_to_run(model: Model) -> Entry:
    """A program's `forward` or its only method that computes; otherwise the graph `main`, or the only one."""
    entries = model.main_entries
    chosen = entries if len(entries) == 1 else [entry for entry in entries if entry.graph.id == "main"]
    if chosen:
        return chosen[0]
    names = listed([shortened(entry.name, MAX_NAME) for entry in model.entries], 20) or "none"
    if model.methods:
        raise UsageError(f"choose a method with --method; the program has {names}")
    raise UsageError(f"it has several graphs ({names}); `convert --format tosa` writes a file of each to run")


def methods_left_out(model: Model) -> str | None:
    """Words for the methods that do work, but are not the one that runs. None if there are none."""
    running = entry_to_run(model)
    others = [shortened(each.name, MAX_NAME) for each in model.methods if each.does_work and each is not running]
    return f"only {running.name} was run, not {listed(others, 5)}; --method chooses another" if others else None


def interface(entry: Entry, role: str) -> list[InterfaceTensor]:
    """The tensors whose role is `input`, or `output`."""
    graph, tensors = entry.graph, []
    for position, port in enumerate(graph.inputs if role == "input" else graph.outputs):
        bound = graph.details(port.resource.origin).max_shape
        tensors.append(InterfaceTensor(role, position, port, port.name, port.resource.id, port.type, bound))
    return tensors


def counterpart_positions(ours: Sequence[InterfaceTensor], theirs: Sequence[InterfaceTensor]) -> dict[int, int]:
    """For our inputs or outputs, the positions of theirs: by name if both have the same names, else in order."""
    positions = {tensor.name: tensor.position for tensor in theirs}
    if len(positions) == len(theirs) and sorted(positions) == sorted(tensor.name for tensor in ours):
        return {tensor.position: positions[tensor.name] for tensor in ours}
    return {position: position for position in range(min(len(ours), len(theirs)))}


def made_calls(graph: Graph) -> list[Operator]:
    """The steps of a method in order, without the delegates that nothing calls. Any other graph has none."""
    return [call for call in graph.operators if call.call and call.call.runs != "never"]


def shown_graphs(entry: Entry) -> list[Graph]:
    """The entry's graph and its delegates. A run can show their tensors, but not those of regions."""
    return [entry.graph, *(called for call in made_calls(entry.graph) for _, called in call.subgraphs)]


def delegate_arguments(call: Operator) -> list[Value]:
    """What a call passes to each input of its delegate's graph. A VGF has no input for what nothing reads."""
    return [call.inputs[position] for position in call.subgraphs[0][1].argument_positions]


def tensor_results(operators: Iterable[Operator]) -> list[Value]:
    """Their results, apart from shapes."""
    return [value for operator in operators for value in operator.outputs if value.type.dtype != "shape"]


def kept_tensors(entry: Entry, names: Sequence[str]) -> dict[TensorKey, str]:
    """The tensors that `--keep` means, each with a name that is unique, and safe as a file's name."""
    if not names:
        return {}
    graphs = shown_graphs(entry)
    keys = [(entry.graph.id, port.resource.id) for port in entry.graph.inputs]
    keys += [(graph.id, value.id) for graph in graphs for value in tensor_results(graph.operators)]
    chosen = set(keys) if _KEEP_ALL in names else set()
    known = Names(graphs)
    for name in (name for name in names if name != _KEEP_ALL):
        found = {(match.graph.id, value.id) for match in known.require(name, "--keep") for value in match.tensors}
        if found.isdisjoint(keys):
            raise UsageError(f"--keep {quoted(name)}: this run does not compute it")
        chosen |= found
    # Each delegate numbers its nodes afresh.
    prefixes = {graph.id: f"delegate_{number}__" for number, graph in enumerate(graphs[1:]) if len(graphs) > 2}
    return {key: prefixes.get(key[0], "") + _UNSAFE_IN_FILE_NAME.sub("-", key[1]) for key in keys if key in chosen}
