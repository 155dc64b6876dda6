"""What changed between two paired models, how their cost moved, and what could not be compared."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.analysis.diff.common_form import blob
from vgf_adapter.analysis.diff.differences import ComparedNames, Difference, FieldComparer, settings_differences
from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing
from vgf_adapter.analysis.diff.result import (
    DiffResult,
    FieldChange,
    MethodChange,
    ModuleChange,
    NodePair,
    OldAndNew,
    OperatorChange,
    OperatorEntry,
    TypeChange,
)
from vgf_adapter.ir import Entry, Graph, Model, ModelWarning, Operator, Value
from vgf_adapter.ir.source_modules import operator_modules
from vgf_adapter.ir.text import location_text
from vgf_adapter.support.escaping import shortened

if TYPE_CHECKING:
    from vgf_adapter.analysis.diff.changed_values import ValueMeter


_Typed = Literal["result", "weights"]

_METHOD_FIGURES = ("macs", "cpu_macs", "vgf_macs", "constant_bytes", "boundary_bytes", "peak_activation_bytes")

# These are about bytes that the file does hold, so they hide no difference between two copies of one file.
_NOT_UNDERSTOOD = ("newer-version", "unknown-operator", "unknown-value")
_MAX_QUOTED = 200


class ModelComparison:
    """Pairs two models, and finds what was added, removed and changed."""

    def __init__(self, old: ModelCost, new: ModelCost, max_values: int | None = None) -> None:
        """A changed constant is shown with its first few values, and with no more than `max_values`."""
        self._old, self._new = old, new
        self._pairing = pairing = Pairing(old.model, new.model)
        self._fields = FieldComparer(pairing, max_values)
        self._modules = cache(operator_modules)
        self._reported: set[Graph] = set()
        """The old graphs whose ports have been compared."""
        self._of_entries, self._of_delegate = tuple(self._interface()), tuple(self._delegate_interface())
        self._removed = tuple(self._entry(node) for node in pairing.old_operators if node.match is None)
        self._added = tuple(self._entry(node) for node in pairing.new_operators if node.match is None)
        self._changed = tuple(filter(None, map(self._change, pairing.new_operators)))
        self.changed_ports = list(self._fields.changed_ports)

    def result(self, requires: dict[str, dict[str, str]], are_copies: Callable[[], bool]) -> DiffResult:
        """`are_copies` tells whether the two files have the same bytes. It is asked only if that matters."""
        old, new, pairing = self._old, self._new, self._pairing
        covered, named_data = _coverage(pairing, cache(are_copies)), self._named_data()
        data_sizes = [sum(map(len, cost.model.named_data.values())) for cost in (old, new)]
        has_uncounted = any(cost.uncounted for cost in [*old.entries.values(), *new.entries.values()])
        return DiffResult(
            added=self._added,
            removed=self._removed,
            changed=self._changed,
            interface=self._of_entries + self._of_delegate,
            cost=_side_by_side(old.total._asdict(), new.total._asdict()),
            requires=requires,
            **covered._asdict(),
            cost_leaves_out=("shaders and custom operators",) if has_uncounted else (),
            named_data=named_data,
            named_data_bytes={"old": data_sizes[0], "new": data_sizes[1]} if named_data else None,
            delegate_interface=self._of_delegate,
            types=self._types(),
            values=self._meter.totals() if any(change.values for change in self._changed) else (),
            macs_by_dtype=_side_by_side(old.main.macs_by_dtype, new.main.macs_by_dtype),
            modules=self._changed_modules(),
            methods=tuple(self._method(*pair) for pair in pairing.shared_entries if pairing.form.both_programs),
        )

    def pairs(self) -> list[NodePair]:
        """Every two nodes that match: the ports, and then the operators in the new model's order."""
        ports = [pair.new for pairs in self._pairing.ports.values() for pair in pairs if pair.new]
        nodes = ports + self._pairing.new_operators
        return [NodePair(new.match.graph.id, new.match.id, new.graph.id, new.id) for new in nodes if new.match]

    def _module(self, node: Node) -> str | None:
        """The path of an operator's innermost module."""
        stack = self._modules(node.graph).get(node.operator) if node.operator else None
        return stack[-1].path if stack else None

    def _types(self) -> tuple[TypeChange, ...]:
        """How many operators went from each element type to each other, the most first."""
        modules: dict[tuple[_Typed, str, str], list[str | None]] = defaultdict(list)
        for new in self._pairing.new_operators:
            old = new.match
            if old is not None and old.signature.without_constants != new.signature.without_constants:
                before, after = self._dtypes(old), self._dtypes(new)
                for of, dtype in before.items():
                    if after.get(of, dtype) != dtype:
                        modules[of, dtype, after[of]].append(self._module(new) or self._module(old))
        changes = [
            TypeChange(*key, len(each), tuple(dict.fromkeys(filter(None, each)))) for key, each in modules.items()
        ]
        return tuple(sorted(changes, key=lambda change: -change.operators))

    def _named_data(self) -> tuple[FieldChange, ...]:
        """The data that only one of two programs has under a key, or that differs."""
        if not self._pairing.form.both_programs:
            return ()
        old, new = self._pairing.old.model.named_data, self._pairing.new.model.named_data
        before, after = ({key: blob(stored) for key, stored in data.items()} for data in (old, new))
        return tuple(difference.change for difference in settings_differences(before, after))

    def _changed_modules(self) -> tuple[ModuleChange, ...]:
        """Those in which something changed, in program order. There are none unless both models name modules."""
        if not (self._added or self._removed or self._changed):
            return ()
        old, new = self._by_module(self._pairing.old_operators), self._by_module(self._pairing.new_operators)
        if not any(old) or not any(new):
            return ()
        in_programs = {method.graph.id for method in self._old.model.methods + self._new.model.methods}
        added = Counter(entry.module or "" for entry in self._added if entry.graph not in in_programs)
        removed = Counter(entry.module or "" for entry in self._removed if entry.graph not in in_programs)
        changed = Counter(change.module or "" for change in self._changed if change.new_graph not in in_programs)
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
                modules[self._module(node) or ""][node.graph].append(operator)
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
        return [difference.change for difference in self._fields.ports(old, prefix, names)]

    def _entry(self, node: Node) -> OperatorEntry:
        operator = node.operator
        assert operator is not None
        outputs = tuple(value.type for value in operator.outputs)
        return OperatorEntry(
            operator.name,
            node.id,
            node.graph.id,
            location_text(operator),
            outputs,
            self._module(node),
            node.graph.is_method,
        )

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
            module=self._module(new) or self._module(old),
            kinds=tuple(sorted({"values" if each.change.field in measured else each.kind for each in differences})),
            values=values,
            retyped={each.change.field: each.types for each in differences if each.types},
            is_call=new.graph.is_method,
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
                    yield from self._fields.ports(before, f"{role} ", "none")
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


def _side_by_side(old: Mapping[str, int | None], new: Mapping[str, int | None]) -> dict[str, OldAndNew]:
    return {key: {"old": old.get(key, 0), "new": new.get(key, 0)} for key in {**old, **new}}


def _lone_cpu_calls(calls: list[Node]) -> tuple[str, ...]:
    lone = [node.operator for node in calls if node.operator and node.match is None]
    return tuple(call.name for call in lone if not (call.delegate or call.is_view))


class _Coverage(NamedTuple):
    """How much of two models was compared, as the fields of `DiffResult` that say so."""

    notes: tuple[str, ...]
    complete: bool
    damaged: bool
    left_to_application: bool


def _coverage(pairing: Pairing, are_copies: Callable[[], bool]) -> _Coverage:
    """A comparison that could not look at everything may not call two models identical."""
    models = {"old": pairing.old.model, "new": pairing.new.model}
    damage, gaps = [], []
    for label, model in models.items():
        if found := [warning for warning in model.warnings if warning.is_damage]:
            damage.append(f"part of the {label} model is damaged, so it is not compared: {_first_of(found)}")
        found = [warning for warning in model.warnings if warning.is_unread]
        if found and not (all(warning.code in _NOT_UNDERSTOOD for warning in found) and are_copies()):
            gaps.append(f"part of the {label} model was not read, so it is not compared: {_first_of(found)}")
    if any(map(_has_other_dialect, models.values())) and not are_copies():
        gaps.append("of another MLIR dialect's operators, long attributes and regions without TOSA are not compared")
    has_warned = any(w.is_damage or w.is_unread for model in models.values() for w in model.warnings)

    lacks_values = any(_is_unknown(old) or _is_unknown(new) for old, new in _constant_pairs(pairing))
    if lacks_values and not has_warned:
        gaps.append("the values of some constants are not in the file, so they are not compared")

    # What both files leave to the application does not make the comparison incomplete.
    supplied = []
    if lacks_values and not damage and not gaps and pairing.new.model.format == "spirv":
        supplied.append("the application supplies the graph constants of these two copies of one module")
    if any(node.operator and node.operator.shader and not node.operator.shader.code for node in pairing.new_operators):
        supplied.append("the application supplies some shaders, which are compared by name alone")
    remarks = list(supplied)
    calls = (call for model in models.values() for method in model.methods for call in method.graph.operators)
    if not pairing.form.both_programs and any(call.converts_interface for call in calls):
        remarks.append("only one model is a program, so the CPU calls that quantise its interface are left out")
    return _Coverage((*damage, *gaps, *remarks), not damage and not gaps, bool(damage), bool(supplied))


def _has_other_dialect(model: Model) -> bool:
    """A `func.call` hides nothing, as the function that it calls is a graph of the model."""
    return any(each.kind == "foreign" and each.name != "func.call" for each in model.operators)


def _first_of(warnings: list[ModelWarning]) -> str:
    first = shortened(warnings[0].message, _MAX_QUOTED)
    return first if len(warnings) == 1 else f"{first} (and {len(warnings) - 1:,} more)"


def _constant_pairs(pairing: Pairing) -> Iterator[tuple[Value, Value]]:
    """The constants that stand in the same place in both models."""
    ports = [pair.new for pairs in pairing.ports.values() for pair in pairs if pair.new]
    for node in pairing.new_operators + ports:
        if node.match is not None:
            for old, new in zip(_tensors(node.match), _tensors(node), strict=False):
                if old.constant is not None and new.constant is not None:
                    yield old, new


def _tensors(node: Node) -> tuple[Value, ...]:
    """A variable's starting value is the result of its declaration."""
    return (*node.inputs, *node.operator.outputs) if node.operator else node.inputs


def _is_unknown(value: Value) -> bool:
    return value.constant is not None and value.constant.stored is None
