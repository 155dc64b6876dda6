"""Finds what differs between two matched operators or ports, field by field, and writes it as text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from vgf_adapter.analysis.diff.common_form import Blob, Setting, Settings, output_name, short_digest
from vgf_adapter.analysis.diff.nodes import Node
from vgf_adapter.analysis.diff.pairing import Pairing, PortPair
from vgf_adapter.analysis.diff.result import ChangeKind, FieldChange, NodePair
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.text import attribute_text, may_hold_weights, preview_text
from vgf_adapter.support.escaping import shortened

_PREVIEW_VALUES = 6
_MAX_TEXT = 200
_TEXT_BEFORE_THE_CHANGE = 40
_MAX_FEEDERS = 32
_KINDS_OF_SETTINGS: dict[str, ChangeKind] = {"acc_type": "type", "declared_target": "target"}

ComparedNames = Literal["all", "swapped", "none"]
"""Each format names ports in its own way, so between two only names that changed places count."""

# An exporter names an output for the operator that makes it, or by a number that any insertion shifts.
_GENERATED_NAME = re.compile(
    r"(%|t|tensor|layer|result|TosaOutput|\d+__op)[-_]?\d+([:#_]\d+)?|(aten|tosa|quantized_decomposed|dim_order_ops)_.+"
)


class Difference(NamedTuple):
    """A changed field, and what sort of change it is."""

    kind: ChangeKind
    change: FieldChange
    types: tuple[str, str] | None = None
    """The old and the new type, if it is a tensor whose type or shape changed."""


class FieldComparer:
    """Compares the nodes of one pairing, and remembers which ports changed."""

    def __init__(self, pairing: Pairing, max_values: int | None) -> None:
        self._max_values = _PREVIEW_VALUES if max_values is None else min(max_values, _PREVIEW_VALUES)
        self.changed_ports: dict[NodePair, None] = {}
        self._pairing = pairing
        self._form = pairing.form
        self._feeders = _feeders_of_unmatched(pairing.old_operators + pairing.new_operators)

    def operators(self, old: Node, new: Node) -> Iterator[Difference]:
        """Everything about two operators, apart from the graphs that they call."""
        before, after = old.operator, new.operator
        assert before is not None
        assert after is not None
        names = max(before.input_names, after.input_names, key=len)
        if old.signature.everything != new.signature.everything:
            if old.signature.without_constants != new.signature.without_constants:
                for each in settings_differences(old.settings, new.settings):
                    yield self._shareable(each, before, after)
            yield from _shader_source(before, after)
            for position, (ours, theirs) in enumerate(zip_longest(old.inputs, new.inputs)):
                # A changed tensor is reported at the operator that makes it, not again at each user.
                if ours is None or theirs is None or ours.constant or theirs.constant:
                    yield from self._tensors(names[position] if position < len(names) else "input", ours, theirs)
            for position, (ours, theirs) in enumerate(zip_longest(before.outputs, after.outputs)):
                yield from self._tensors(output_name(position), ours, theirs)
        if self._form.same_format and before.input_names != after.input_names and len(old.inputs) == len(new.inputs):
            yield _difference("wiring", "operands", ", ".join(before.input_names), ", ".join(after.input_names))
        yield from self._wiring(old, new, names)
        if [earlier.match for earlier in old.runs_after] != list(new.runs_after):
            yield _difference("wiring", "runs after", _nodes_text(old.runs_after), _nodes_text(new.runs_after))

    def ports(self, old: Graph, prefix: str, names: ComparedNames) -> list[Difference]:
        """The ports of an old graph and its partner. `prefix` starts the name of each field."""
        differences = []
        partner = self._pairing.partners[old]
        in_both = _port_names(old) & _port_names(partner)
        for pair in self._pairing.ports[old]:
            found = list(self._port_pair(pair, prefix + pair.name, _is_renamed(pair, names, in_both)))
            if found and pair.old and pair.new:
                self.changed_ports[NodePair(pair.old.graph.id, pair.old.id, pair.new.graph.id, pair.new.id)] = None
            differences += found
        return differences

    def _port_pair(self, pair: PortPair, name: str, is_renamed: bool) -> Iterator[Difference]:
        old, new = pair.old, pair.new
        whole = FieldChange(name, _port_text(old), _port_text(new))
        if old is None or new is None or old.port is None or new.port is None:
            yield Difference("wiring", whole)
            return
        before, after = self._form.type(old.port.type), self._form.type(new.port.type)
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
                yield from self._tensors(place, ours, theirs)
        yield from self._wiring(old, new, (place,))

    def _tensors(self, name: str, old: Value | None, new: Value | None) -> Iterator[Difference]:
        """Their types, and their values if they are constants."""
        kind = self._tensor_change(old, new)
        if kind is not None:
            difference = _difference(kind, name, self._tensor_text(old), self._tensor_text(new))
            if old and new and old.type != new.type and kind != "wiring" and new.type.dtype != "shape":
                difference = difference._replace(types=(str(old.type), str(new.type)))
            yield difference

    def _wiring(self, old: Node, new: Node, names: Sequence[str]) -> Iterator[Difference]:
        """Each operand that now comes from elsewhere. Added and removed operators on its way do not count."""
        for position, (name, ours, theirs) in enumerate(zip(names, old.sources, new.sources, strict=False)):
            if ours is None or theirs is None:
                # For an operator, `_tensors` has reported a constant that took a tensor's place.
                is_rewired = ours is not theirs and new.operator is None
            elif ours.match is theirs:
                is_rewired = old.inputs[position].index != new.inputs[position].index
            else:
                is_rewired = self._have_other_feeders(ours, theirs)
            if is_rewired:
                texts = _source_text(ours, old.inputs[position]), _source_text(theirs, new.inputs[position])
                yield _difference("wiring", f"{name} from", *texts)

    def _shareable(self, difference: Difference, *operators: Operator) -> Difference:
        name = difference.change.field
        if self._max_values == 0 and any(may_hold_weights(each, each.attributes.get(name)) for each in operators):
            return _difference(difference.kind, name, "...", "...")
        return difference

    def _have_other_feeders(self, old: Node, new: Node) -> bool:
        ours, theirs = self._feeders.get(old, {old}), self._feeders.get(new, {new})
        return bool(ours and theirs) and theirs.isdisjoint(node.match for node in ours)

    def _tensor_change(self, old: Value | None, new: Value | None) -> ChangeKind | None:
        if old is None or new is None:
            return "wiring"
        before, after = self._form.type(old.type), self._form.type(new.type)
        if before.dtype != after.dtype:
            return "type"
        if (old.constant is None) != (new.constant is None):
            return "wiring"
        if before.shape != after.shape:
            return "shape"
        if not self._form.contents_differ(old, new):
            return None
        return "shape" if after.dtype == "shape" else "values"

    def _tensor_text(self, value: Value | None) -> str | None:
        if value is None:
            return None
        if value.constant is None:
            return str(value.type)
        text = f"{value.type} {preview_text(value.constant, self._max_values)}"
        digest = self._form.digest(value.constant)
        if digest is not None and (value.type.element_count or 0) > _PREVIEW_VALUES:
            text += f" {short_digest(digest)}"
        return text


def settings_differences(old: Settings, new: Settings) -> Iterator[Difference]:
    """Each key that one side lacks, or whose value differs."""
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        # Unlike `==`, this tells 0.0 from -0.0 and 1 from True, and takes NaN for itself.
        if repr(before) != repr(after):
            is_code = isinstance(before, Blob) or isinstance(after, Blob)
            kind = "code" if is_code else _KINDS_OF_SETTINGS.get(key, "attributes")
            yield _difference(kind, key, *_setting_texts(before, after))


def _shader_source(old: Operator, new: Operator) -> Iterator[Difference]:
    """The source shows a reader where code differs, but it does not decide whether it does."""
    if old.shader is not None and new.shader is not None and old.shader.code != new.shader.code:
        before, after = old.shader.source, new.shader.source
        if before != after:
            yield _difference("code", "source", *_setting_texts(before, after))


def _difference(kind: ChangeKind, field: str, old: str | None, new: str | None) -> Difference:
    return Difference(kind, FieldChange(field, old, new))


def _feeders_of_unmatched(nodes: list[Node]) -> dict[Node, set[Node]]:
    """For each unmatched operator, the nodes that feed it through other unmatched ones. Empty if too many."""
    feeders: dict[Node, set[Node]] = {}
    for node in nodes:
        if node.match is None:
            parts = [feeders.get(source, {source}) for source in node.sources if source]
            merged: set[Node] = set().union(*parts)
            feeders[node] = merged if all(parts) and len(merged) <= _MAX_FEEDERS else set()
    return feeders


def _node_text(node: Node) -> str:
    return node.id if node.operator is None else f"{node.operator.name} {node.id}"


def _nodes_text(nodes: Sequence[Node]) -> str | None:
    return shortened(", ".join(map(_node_text, nodes)), _MAX_TEXT) or None


def _source_text(node: Node | None, value: Value) -> str:
    if node is None:
        return "a constant"
    return f"{_node_text(node)}:{value.index}" if value.index else _node_text(node)


def _setting_texts(old: Setting | None, new: Setting | None) -> tuple[str | None, str | None]:
    """Long texts, such as a shader's source, are shown from where they part."""
    before, after = _setting_text(old), _setting_text(new)
    if max(len(before or ""), len(after or "")) <= _MAX_TEXT:
        return before, after
    shared = os.path.commonprefix([before or "", after or ""])  # noqa: RUF071 (these are no paths)
    start = max(0, len(shared) - _TEXT_BEFORE_THE_CHANGE)
    return _from(before, start), _from(after, start)


def _setting_text(setting: Setting | None) -> str | None:
    if setting is None:
        return None
    return str(setting) if isinstance(setting, Blob) else attribute_text(setting)


def _from(text: str | None, start: int) -> str | None:
    return text and shortened(f"...{text[start:]}" if start else text, _MAX_TEXT)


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
