"""What a comparison gives back. The fields are the keys of the JSON report."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vgf_adapter.analysis.numerics import Numerics
from vgf_adapter.ir import TensorType

ChangeKind = Literal["attributes", "code", "shape", "target", "type", "values", "wiring"]
ValueRole = Literal["weights", "bias", "scale", "zero point", "bounds", "table", "constant"]
OldAndNew = dict[str, int | None]
"""Such as `{"old": 10, "new": 12}`. None is a figure that cannot be known."""


class NodePair(NamedTuple):
    """An operator, an input or an output of the old model, and its counterpart in the new one."""

    old_graph: str
    old_node_id: str
    new_graph: str
    new_node_id: str


@dataclass(frozen=True, slots=True)
class FieldChange:
    """One named thing, as text, in both models."""

    field: str
    old: str | None
    """None if that side does not have the field."""
    new: str | None


@dataclass(frozen=True, slots=True)
class ValueChange:
    """How far the numbers in one role moved: those of one operator, or of a whole model."""

    role: ValueRole
    fields: tuple[str, ...]
    """The operator's fields that hold them. A RESCALE's scale is its `multiplier` and its `shift`."""
    tensors: int
    """How many tensors changed. The other figures are of these alone."""
    count: int
    changed: int
    largest_difference: float | None
    """None if it is not finite, as for the next two."""
    relative_difference: float | None
    """The root mean square of the differences, over that of the old values."""
    largest_factor: float | None
    """For scales, the most that one grew or shrank by: 1.01 is 1%."""
    old_range: tuple[float, float] | None
    """The least and the greatest finite value. Those of an integer tensor are integers."""
    new_range: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class OperatorEntry:
    """An operator that only one model has."""

    op: str
    node_id: str
    graph: str
    source: str | None
    outputs: tuple[TensorType, ...]
    module: str | None = None
    """The path of the innermost module that it belongs to."""
    is_call: bool = False
    """Whether it is a step of a method."""


@dataclass(frozen=True, slots=True)
class OperatorChange:
    """An operator that both models have, and how it differs."""

    op: str
    old_node_id: str
    new_node_id: str
    old_graph: str
    new_graph: str
    source: str | None
    fields: tuple[FieldChange, ...]
    module: str | None = None
    kinds: tuple[ChangeKind, ...] = ()
    """What sorts of change `fields` holds."""
    values: tuple[ValueChange, ...] = ()
    retyped: dict[str, tuple[str, str]] = field(default_factory=dict, hash=False)
    """The old and the new type of each of `fields` that is a tensor of another type or shape."""
    is_call: bool = False


@dataclass(frozen=True, slots=True)
class TypeChange:
    """The operators whose result, or whose weights, went from one element type to another."""

    of: Literal["result", "weights"]
    old: str
    new: str
    operators: int
    modules: tuple[str, ...]
    """The paths of those that they are known to belong to."""


@dataclass(frozen=True, slots=True)
class ModuleChange:
    """A module in which something changed. Its figures are those of its own operators, without its children's."""

    module: str
    """Its path. The root's is empty."""
    added: int
    removed: int
    changed: int
    macs: OldAndNew
    constant_bytes: OldAndNew


@dataclass(frozen=True, slots=True)
class MethodChange:
    """A method that both of two ExecuTorch programs have, whether or not it changed."""

    name: str
    delegation: dict[str, str]
    """For `old` and `new`, a sentence such as `2 delegates; 3 operators on the CPU, 81% of the MACs`."""
    cost: dict[str, OldAndNew]
    """Of one run, on the CPU and in every delegate."""
    macs_by_dtype: dict[str, OldAndNew]
    added_on_cpu: tuple[str, ...]
    """The name of each CPU operator that only the new method has."""
    removed_from_cpu: tuple[str, ...]
    unread_backends: tuple[str, ...]
    """The backends whose payloads are compared only as bytes, and whose cost is unknown."""


@dataclass(frozen=True, slots=True)
class DiffResult:
    """Everything that differs between two models, and what could not be compared."""

    added: tuple[OperatorEntry, ...]
    removed: tuple[OperatorEntry, ...]
    changed: tuple[OperatorChange, ...]
    interface: tuple[FieldChange, ...]
    cost: dict[str, OldAndNew]
    """Such as `{"macs": {"old": 10, "new": 12}}`. These are the figures of `Model.main_entries`."""
    requires: dict[str, dict[str, str]]
    """The same, for the smallest `target` and its `level`."""
    notes: tuple[str, ...]
    """What was not compared."""
    complete: bool
    """False if a part of a model is damaged or cannot be read. Then the models are never called identical."""
    damaged: bool = False
    """Whether that is for damage."""
    left_to_application: bool = False
    """Whether both files leave a shader or a constant for the application to supply."""
    cost_leaves_out: tuple[str, ...] = ()
    """The work that `cost`, `macs_by_dtype` and `modules` do not count."""
    named_data: tuple[FieldChange, ...] = ()
    """The data of two programs that backends look up by key, such as XNNPACK's weights."""
    named_data_bytes: OldAndNew | None = None
    """The size of all of that data, if some of it changed."""
    delegate_interface: tuple[FieldChange, ...] = ()
    """Those of `interface` that are of two programs' only delegates. The application does not see these."""
    types: tuple[TypeChange, ...] = ()
    values: tuple[ValueChange, ...] = ()
    """For each role, over all changed operators."""
    macs_by_dtype: dict[str, OldAndNew] = field(default_factory=dict)
    modules: tuple[ModuleChange, ...] = ()
    methods: tuple[MethodChange, ...] = ()
    numerics: Numerics | None = None
    """What running both models showed, if they were given inputs."""

    @property
    def differs(self) -> bool:
        """Whether a difference was found. If the comparison is not complete, there may be one all the same."""
        return self.has_changes or (self.numerics is not None and self.numerics.differs)

    @property
    def has_changes(self) -> bool:
        """Whether a difference was found without running the models."""
        return bool(self.added or self.removed or self.changed or self.interface or self.named_data)

    @property
    def has_same_structure(self) -> bool:
        """Whether the same operators are wired alike, with the same types and shapes, so that only numbers differ."""
        if self.added or self.removed or self.interface or self.named_data or not self.complete:
            return False
        return all(kind in ("values", "target") for change in self.changed for kind in change.kinds)

    @property
    def identical(self) -> bool:
        """Whether the comparison is complete, and found no difference."""
        return self.complete and not self.differs
