"""Finds what differs between the inputs, the outputs and the state of two paired graphs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal

from vgf_adapter.analysis.diff.fields import Difference, FieldComparer, settings_differences
from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing, PortPair
from vgf_adapter.analysis.diff.result import FieldChange, NodePair
from vgf_adapter.ir import Graph

ComparedNames = Literal["all", "swapped", "none"]
"""Each format names ports in its own way, so between two only names that changed places count."""

# An exporter names an output for the operator that makes it, or by a number that any insertion shifts.
_GENERATED_NAME = re.compile(
    r"(%|t|tensor|layer|result|TosaOutput|\d+__op)[-_]?\d+([:#_]\d+)?|(aten|tosa|quantized_decomposed|dim_order_ops)_.+"
)


class PortComparer:
    """Compares the ports of one pairing, and remembers which of them changed."""

    def __init__(self, pairing: Pairing, fields: FieldComparer) -> None:
        self._pairing = pairing
        self._fields = fields
        self.changed: dict[NodePair, None] = {}

    def compare(self, old: Graph, prefix: str, names: ComparedNames) -> list[Difference]:
        """The ports of an old graph and its partner. `prefix` starts the name of each field."""
        differences = []
        partner = self._pairing.partners[old]
        in_both = _port_names(old) & _port_names(partner)
        for pair in self._pairing.ports[old]:
            found = list(self._pair(pair, prefix + pair.name, _is_renamed(pair, names, in_both)))
            if found and pair.old and pair.new:
                self.changed[NodePair(pair.old.graph.id, pair.old.id, pair.new.graph.id, pair.new.id)] = None
            differences += found
        return differences

    def _pair(self, pair: PortPair, name: str, is_renamed: bool) -> Iterator[Difference]:
        old, new, form = pair.old, pair.new, self._pairing.form
        whole = FieldChange(name, _port_text(old), _port_text(new))
        if old is None or new is None or old.port is None or new.port is None:
            yield Difference("wiring", whole)
            return
        before, after = form.type(old.port.type), form.type(new.port.type)
        if before != after:
            yield Difference("shape" if before.dtype == after.dtype else "type", whole)
        elif is_renamed:
            yield Difference("attributes", FieldChange(f"{name} name", old.port.name, new.port.name))
        for kind, change, _ in settings_differences(old.settings, new.settings):
            # The format is Vulkan's name for the element type.
            if change.field != "format" or before.dtype == after.dtype:
                yield Difference(kind, FieldChange(f"{name} {change.field}", change.old, change.new))
        place = f"{new.graph.id} {new.id}"
        for ours, theirs in zip_longest(old.inputs, new.inputs):
            if ours is None or theirs is None or (ours.constant and theirs.constant):
                yield from self._fields.tensors(place, ours, theirs)
        yield from self._fields.wiring(old, new, (place,))


def _port_names(graph: Graph) -> set[tuple[str, str]]:
    return {(port.resource.role, port.name) for port in graph.inputs + graph.outputs if port.name}


def _is_renamed(pair: PortPair, compared: ComparedNames, in_both: set[tuple[str, str]]) -> bool:
    """Whether an application that finds a port by its name would find another, or none."""
    if compared == "none" or not (pair.old and pair.old.port and pair.new and pair.new.port):
        return False
    role, names = pair.new.port.resource.role, {pair.old.port.name, pair.new.port.name}
    if len(names) == 1:
        return False
    if all((role, name) in in_both for name in names):
        return True
    may_be_generated = role == "output" and pair.new.graph.encoding == "tosa"
    return compared == "all" and not (may_be_generated and all(map(_GENERATED_NAME.fullmatch, names)))


def _port_text(node: Node | None) -> str | None:
    return None if node is None or node.port is None else f"{node.port.name} {node.port.type}".strip()
