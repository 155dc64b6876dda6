"""Weights that a file holds more than once, in one graph or in several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from vgf_adapter.analysis.advice.piece import Advice
from vgf_adapter.ir import Constant, Graph, Method
from vgf_adapter.ir.stored import StoredBytes, byte_chunks
from vgf_adapter.ir.types import signless
from vgf_adapter.support.units import listed

_SMALLEST_BYTES = 1024
_FIRST_LOOK_BYTES = 64
_PLACES_SHOWN = 3


class _Copy(NamedTuple):
    graph: Graph
    constant: Constant
    stored: StoredBytes


def duplicate_constants(graphs: Sequence[Graph], methods: Sequence[Method]) -> Iterator[Advice]:
    """Each set of constants with the same element type and bytes, whatever their shapes."""
    places = [(graph, constant) for graph in graphs for constant in _stored_in(graph)]
    copies = [
        _Copy(graph, constant, constant.stored)
        for graph, constant in [*places, *_stored_outside_delegates(methods)]
        if constant.stored is not None and len(constant.stored) >= _SMALLEST_BYTES
    ]
    for alike in _repeats(copies, _first_look):
        for equal in _repeats(alike, _digest):
            yield _advice(equal)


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


def _advice(copies: list[_Copy]) -> Advice:
    first, *others = copies
    places = [copy.constant.id + ("" if copy.graph is first.graph else f" in {copy.graph.id}") for copy in others]
    problem = f"the weights of {first.constant.id}, {first.constant.type}, are stored {len(copies):,} times"
    problem += f": also as {listed(places, _PLACES_SHOWN)}"
    remedy = "let their readers share one constant"
    if any(copy.graph is not first.graph for copy in others):
        remedy = "each graph has its own constants, so put their readers in one, or pass the weights as an input"
    elif any(copy.constant.type.shape != first.constant.type.shape for copy in others):
        remedy += ", through a RESHAPE where the shapes differ"
    readers = first.graph.users(first.constant)
    at = readers[0].operator if readers else first.constant.id
    wasted = len(first.stored) * len(others)
    also_in = tuple(copy.graph for copy in others)
    return Advice("duplicate-constant", first.graph, at, problem, remedy, 0, wasted, "of the file", also_in)
