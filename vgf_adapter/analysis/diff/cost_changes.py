"""How the cost changed: in all, by element type, by module, and by method of a program."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from vgf_adapter.analysis.cost import Cost, ModelCost
from vgf_adapter.analysis.diff.changes import Changes
from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing
from vgf_adapter.analysis.diff.result import MethodChange, ModuleChange, OldAndNew
from vgf_adapter.ir import Entry, Graph, Operator

_METHOD_FIGURES = ("macs", "cpu_macs", "vgf_macs", "constant_bytes", "boundary_bytes", "peak_activation_bytes")


class CostChanges:
    """The costs of two paired models, side by side."""

    def __init__(self, pairing: Pairing, changes: Changes, old: ModelCost, new: ModelCost) -> None:
        self._pairing, self._changes = pairing, changes
        self._old, self._new = old, new

    def totals(self) -> dict[str, OldAndNew]:
        """Those of each model's main entries."""
        figures = zip(Cost._fields, self._old.total, self._new.total, strict=True)
        return {name: {"old": old, "new": new} for name, old, new in figures}

    def macs_by_dtype(self) -> dict[str, OldAndNew]:
        """The MACs of `totals`, by the element type of each operator's first input."""
        return _side_by_side(self._old.main.macs_by_dtype, self._new.main.macs_by_dtype)

    def left_out(self) -> tuple[str, ...]:
        """The work that `totals` does not count."""
        costs = [*self._old.entries.values(), *self._new.entries.values()]
        return ("shaders and custom operators",) if any(cost.uncounted for cost in costs) else ()

    def methods(self) -> Iterator[MethodChange]:
        """Each method that two programs both have."""
        return (self._method(*pair) for pair in self._pairing.shared_entries if self._pairing.form.both_programs)

    def modules(self) -> tuple[ModuleChange, ...]:
        """Those in which something changed, in program order. There are none unless both models name modules."""
        changes = self._changes
        if not (changes.added or changes.removed or changes.changed):
            return ()
        old, new = self._by_module(self._pairing.old_operators), self._by_module(self._pairing.new_operators)
        if not any(old) or not any(new):
            return ()
        in_programs = {method.graph.id for method in self._old.model.methods + self._new.model.methods}
        added = Counter(entry.module or "" for entry in changes.added if entry.graph not in in_programs)
        removed = Counter(entry.module or "" for entry in changes.removed if entry.graph not in in_programs)
        changed = Counter(change.module or "" for change in changes.changed if change.new_graph not in in_programs)
        modules = []
        for path in new | old:
            if added[path] or removed[path] or changed[path]:
                before, after = self._old.across(old.get(path, {})), self._new.across(new.get(path, {}))
                macs = {"old": before.macs, "new": after.macs}
                constant_bytes = {"old": before.constant_bytes, "new": after.constant_bytes}
                modules.append(ModuleChange(path, added[path], removed[path], changed[path], macs, constant_bytes))
        return tuple(modules)

    def _by_module(self, nodes: list[Node]) -> dict[str, dict[Graph, list[Operator]]]:
        """A call of a region only repeats what is inside it, and a program does not say whose its CPU calls are."""
        modules: dict[str, dict[Graph, list[Operator]]] = defaultdict(lambda: defaultdict(list))
        for node in nodes:
            operator = node.operator
            if operator and not operator.subgraphs and operator.call is None and operator.name != "VARIABLE":
                modules[self._changes.module(node) or ""][node.graph].append(operator)
        return modules

    def _method(self, old: Entry, new: Entry) -> MethodChange:
        before, after = self._old.entries[old], self._new.entries[new]
        cost = {name: {"old": getattr(before, name), "new": getattr(after, name)} for name in _METHOD_FIGURES}
        cost["planned_bytes"] = {"old": old.planned_bytes, "new": new.planned_bytes}
        return MethodChange(
            name=new.name,
            delegation={"old": before.delegation or "", "new": after.delegation or ""},
            cost=cost,
            macs_by_dtype=_side_by_side(before.macs_by_dtype, after.macs_by_dtype),
            added_on_cpu=_lone_cpu_calls(self._pairing.new.of(new.graph).operators),
            removed_from_cpu=_lone_cpu_calls(self._pairing.old.of(old.graph).operators),
            unread_backends=tuple(
                sorted({each.backend for each in old.delegates + new.delegates if not each.holds_tosa})
            ),
        )


def _side_by_side(old: Mapping[str, int | None], new: Mapping[str, int | None]) -> dict[str, OldAndNew]:
    return {key: {"old": old.get(key, 0), "new": new.get(key, 0)} for key in {**old, **new}}


def _lone_cpu_calls(calls: list[Node]) -> tuple[str, ...]:
    lone = [node.operator for node in calls if node.operator and node.match is None]
    return tuple(call.name for call in lone if not (call.delegate or call.is_view))
