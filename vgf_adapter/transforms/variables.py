"""Which variables each operator reads and writes. Values flow through variables where the graph shows no edge."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from vgf_adapter.ir import Graph, Operator
from vgf_adapter.ir.walk import walk


class VariableUse(NamedTuple):
    """What an operator or a graph does to variables, in the regions that it calls too."""

    reads: frozenset[str] = frozenset()
    """Those whose value from before it may be read."""
    writes: frozenset[str] = frozenset()
    """Those that it may write."""
    always_writes: frozenset[str] = frozenset()


_NO_USE = VariableUse()


class VariableUses:
    """Knows the use of variables by a graph, its regions and their operators."""

    def __init__(self, graph: Graph) -> None:
        self.of_graph: dict[Graph, VariableUse] = {}
        for each in reversed(walk([graph])):
            self.of_graph[each] = _in_sequence(map(self.of_operator, each.operators))

    def of_operator(self, operator: Operator) -> VariableUse:
        """The use by one operator."""
        if operator.name == "VARIABLE_READ":
            return VariableUse(reads=frozenset([variable_name(operator)]))
        if operator.name == "VARIABLE_WRITE":
            written = frozenset([variable_name(operator)])
            return VariableUse(writes=written, always_writes=written)
        if not operator.subgraphs:
            return _NO_USE
        regions = [self.of_graph[called] for _, called in operator.subgraphs]
        if operator.name == "WHILE_LOOP":
            # The condition always runs, and the body may not.
            return _in_sequence(regions)._replace(always_writes=regions[0].always_writes)
        reads, writes, always_writes = zip(*regions, strict=True)
        runs_one = operator.name in ("COND_IF", "func.call")
        return VariableUse(
            frozenset().union(*reads),
            frozenset().union(*writes),
            frozenset.intersection(*always_writes) if runs_one else frozenset(),
        )


def feeding_writers(graph: Graph) -> dict[Operator, list[Operator]]:
    """For each operator that takes values from variables, the operators before it that last wrote them.

    One that writes a variable only sometimes passes the old value on, so it takes that value too.
    """
    uses = VariableUses(graph)
    last_writers: dict[str, Operator] = {}
    feeding = {}
    for operator in graph.operators:
        use = uses.of_operator(operator)
        if taken := use.reads | (use.writes - use.always_writes):
            feeding[operator] = [last_writers[name] for name in taken if name in last_writers]
        last_writers |= dict.fromkeys(use.writes, operator)
    return feeding


def variable_name(operator: Operator) -> str:
    """The variable that an operator declares, reads or writes."""
    return str(operator.attributes.get("name"))


def variable_declarations(graphs: Iterable[Graph]) -> dict[str, Operator]:
    """The VARIABLE of each name. Any graph of a model may use a variable that another declares."""
    found: dict[str, Operator] = {}
    for graph in graphs:
        for declaration in graph.declarations:
            if declaration.name == "VARIABLE":
                found.setdefault(variable_name(declaration), declaration)
    return found


def _in_sequence(uses: Iterable[VariableUse]) -> VariableUse:
    reads: set[str] = set()
    writes: set[str] = set()
    always_writes: set[str] = set()
    for use in uses:
        if use is not _NO_USE:
            reads |= use.reads - always_writes
            writes |= use.writes
            always_writes |= use.always_writes
    return VariableUse(frozenset(reads), frozenset(writes), frozenset(always_writes))
