"""Lists the differences between two models, once their graphs and operators are paired."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal

from vgf_adapter.analysis.diff.common_form import blob
from vgf_adapter.analysis.diff.differences import (
    ComparedNames,
    Difference,
    FieldComparer,
    PortComparer,
    settings_differences,
)
from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing
from vgf_adapter.analysis.diff.result import (
    FieldChange,
    NodePair,
    OldAndNew,
    OperatorChange,
    OperatorEntry,
    TypeChange,
    ValueChange,
)
from vgf_adapter.ir import Entry, Graph, Operator
from vgf_adapter.ir.source_modules import operator_modules
from vgf_adapter.ir.text import location_text

if TYPE_CHECKING:
    from vgf_adapter.analysis.diff.changed_values import ValueMeter

_Typed = Literal["result", "weights"]


class Changes:
    """What was added, removed and changed."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._fields = FieldComparer(pairing)
        self._ports = PortComparer(pairing, self._fields)
        self._modules = cache(operator_modules)
        self._reported: set[Graph] = set()
        """The old graphs whose ports have been compared."""
        of_entries = tuple(self._interface())
        self.delegate_interface = tuple(self._delegate_interface())
        self.interface = of_entries + self.delegate_interface
        self.removed = tuple(self._entry(node) for node in pairing.old_operators if node.match is None)
        self.added = tuple(self._entry(node) for node in pairing.new_operators if node.match is None)
        self.changed = tuple(filter(None, map(self._change, pairing.new_operators)))
        self.changed_ports = list(self._ports.changed)

    def module(self, node: Node) -> str | None:
        """The path of an operator's innermost module."""
        stack = self._modules(node.graph).get(node.operator) if node.operator else None
        return stack[-1].path if stack else None

    def pairs(self) -> list[NodePair]:
        """Every two nodes that match: the ports, and then the operators in the new model's order."""
        ports = [pair.new for pairs in self._pairing.ports.values() for pair in pairs if pair.new]
        nodes = ports + self._pairing.new_operators
        return [NodePair(new.match.graph.id, new.match.id, new.graph.id, new.id) for new in nodes if new.match]

    def values(self) -> tuple[ValueChange, ...]:
        """How far the numbers of each role moved in all."""
        return self._meter.totals() if any(change.values for change in self.changed) else ()

    def types(self) -> tuple[TypeChange, ...]:
        """How many operators went from each element type to each other, the most first."""
        modules: dict[tuple[_Typed, str, str], list[str | None]] = defaultdict(list)
        for new in self._pairing.new_operators:
            old = new.match
            if old is not None and old.signature.without_constants != new.signature.without_constants:
                before, after = self._dtypes(old), self._dtypes(new)
                for of, dtype in before.items():
                    if after.get(of, dtype) != dtype:
                        modules[of, dtype, after[of]].append(self.module(new) or self.module(old))
        changes = [
            TypeChange(*key, len(each), tuple(dict.fromkeys(filter(None, each)))) for key, each in modules.items()
        ]
        return tuple(sorted(changes, key=lambda change: -change.operators))

    def named_data(self) -> tuple[FieldChange, ...]:
        """The data that only one of two programs has under a key, or that differs."""
        if not self._pairing.form.both_programs:
            return ()
        old, new = self._pairing.old.model.named_data, self._pairing.new.model.named_data
        before, after = ({key: blob(stored) for key, stored in data.items()} for data in (old, new))
        return tuple(difference.change for difference in settings_differences(before, after))

    def named_data_bytes(self) -> OldAndNew:
        """The size of all the data that each program has under a key."""
        models = {"old": self._pairing.old.model, "new": self._pairing.new.model}
        return {label: sum(map(len, model.named_data.values())) for label, model in models.items()}

    @cached_property
    def _meter(self) -> ValueMeter:
        # It needs numpy, which takes longer to import than two equal models take to compare.
        from vgf_adapter.analysis.diff.changed_values import ValueMeter

        return ValueMeter(self._pairing.form)

    def _dtypes(self, node: Node) -> dict[_Typed, str]:
        """A call's result only repeats what is counted inside it."""
        operator, common_type = node.operator, self._pairing.form.type
        dtypes: dict[_Typed, str] = {}
        if operator is not None and operator.outputs and not operator.subgraphs:
            dtypes["result"] = common_type(operator.outputs[0].type).dtype
            if (weight := operator.input("weight")) is not None:
                dtypes["weights"] = common_type(weight.type).dtype
        return dtypes

    def _interface(self) -> Iterator[FieldChange]:
        pairing = self._pairing
        old, new = pairing.old, pairing.new
        noun = "method" if pairing.form.both_programs else "graph"
        # An application gives Vulkan the name of a bare module's entry point, even if there is only one.
        is_called_by_name = (
            min(len(old.entries), len(new.entries)) > 1 or old.model.format == new.model.format == "spirv"
        )
        for before, after in pairing.entries:
            if before is None or after is None or (is_called_by_name and before.name != after.name):
                yield FieldChange(noun, before.name if before else None, after.name if after else None)
            if before and after:
                prefix = "" if (before, after) == pairing.entries[0] else f"{after.name} "
                yield from self._entry_ports(before.graph, prefix, "all" if pairing.form.same_format else "swapped")
                yield from _changed_keys(before, after)

    def _delegate_interface(self) -> Iterator[FieldChange]:
        """If each program has one delegate, its interface shows where the quantising is done."""
        old, new = self._pairing.old.model.delegates, self._pairing.new.model.delegates
        before, after = (old[0].graph, new[0].graph) if len(old) == len(new) == 1 else (None, None)
        if before and after and self._pairing.partners.get(before) is after:
            yield from self._entry_ports(before, f"{after.id} ", "none")

    def _entry_ports(self, old: Graph, prefix: str, names: ComparedNames) -> list[FieldChange]:
        self._reported.add(old)
        return [difference.change for difference in self._ports.compare(old, prefix, names)]

    def _entry(self, node: Node) -> OperatorEntry:
        operator = node.operator
        assert operator is not None
        outputs = tuple(value.type for value in operator.outputs)
        return OperatorEntry(operator.name, node.id, node.graph.id, location_text(operator), outputs, self.module(node))

    def _change(self, new: Node) -> OperatorChange | None:
        old = new.match
        if old is None or old.operator is None or new.operator is None:
            return None
        differences = [*self._fields.operators(old, new), *self._called_graphs(old.operator, new.operator)]
        if not differences:
            return None
        numeric = {each.change.field for each in differences if each.kind in ("values", "attributes")}
        values = self._meter.measure(old.operator, new.operator, numeric) if numeric else ()
        measured = {name for value in values for name in value.fields}
        return OperatorChange(
            op=new.operator.name,
            old_node_id=old.id,
            new_node_id=new.id,
            old_graph=old.graph.id,
            new_graph=new.graph.id,
            source=location_text(new.operator) or location_text(old.operator),
            fields=tuple(each.change for each in differences),
            module=self.module(new) or self.module(old),
            kinds=tuple(sorted({"values" if each.change.field in measured else each.kind for each in differences})),
            values=values,
            retyped={each.change.field: each.types for each in differences if each.types},
        )

    def _called_graphs(self, old: Operator, new: Operator) -> Iterator[Difference]:
        """What happens inside a region or a delegate is reported there, and its ports at its first caller."""
        if not old.subgraphs and not new.subgraphs:
            return
        pairing, ours, theirs = self._pairing, dict(old.subgraphs), dict(new.subgraphs)
        for role in ours | theirs:
            before, after = ours.get(role), theirs.get(role)
            if before is not None and after is not None and pairing.partners.get(before) is after:
                if before not in self._reported:
                    self._reported.add(before)
                    yield from self._ports.compare(before, f"{role} ", "none")
            elif before is None or after is None or pairing.old.fingerprint(before) != pairing.new.fingerprint(after):
                names = [None if graph is None else graph.id for graph in (before, after)]
                old_role = next((name for name, graph in old.subgraphs if pairing.partners.get(graph) is after), None)
                if after is not None and old_role is not None:
                    names[1] = f"{after.id}, which was the {old_role}"
                yield Difference("wiring", FieldChange(role, *names))


def _changed_keys(old: Entry, new: Entry) -> Iterator[FieldChange]:
    for role in ("input", "output"):
        before, after = ("; ".join(repr(keys)[1:-1] for keys in each.keys.get(role, ())) for each in (old, new))
        if before != after:
            yield FieldChange(f"{new.name} {role} keys", before or None, after or None)
