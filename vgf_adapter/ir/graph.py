"""Graphs, and the operators, values and resources in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.location import SourceLocation
from vgf_adapter.ir.shader import Descriptor, Shader
from vgf_adapter.ir.types import TensorType, UniformQuantisation
from vgf_adapter.ir.warning import ModelWarning


@dataclass(frozen=True, slots=True)
class Unknown:
    """An attribute that is there, but whose meaning we do not know: an enum number with no name, say."""

    found: str

    def __str__(self) -> str:
        return f"unknown({self.found})"


AttributeValue = bool | int | float | str | bytes | tuple[int, ...] | Unknown
"""An enum is the name that the specification gives it."""

OperatorKind = Literal["tosa", "tosa-draft", "extended", "unknown", "shader", "placeholder", "executorch", "foreign"]
"""`tosa` is TOSA 1.0. `extended` is Arm's other SPIR-V sets. A placeholder stands for an unread module.

`foreign` is an operator of an MLIR dialect other than TOSA.
"""


@dataclass(slots=True, eq=False)
class Value:
    """A tensor. It has a producer, a constant or a resource; none of them if the file leaves it undefined."""

    name: str
    """As in the file: a tensor name, or `%12`."""
    type: TensorType
    producer: Operator | None = field(default=None, repr=False)
    index: int = 0
    """Its place among the producer's outputs."""
    constant: Constant | None = None
    resource: Resource | None = field(default=None, repr=False)
    """The resource that it is read from."""
    quantisation: UniformQuantisation | None = field(default=None, repr=False)
    """The scale and zero point that its type states, as MLIR's `!quant.uniform` does."""

    @property
    def origin(self) -> Value:
        """The same tensor where it first appears, before it passes through resources and aliases."""
        return self if self.resource is None else self.resource.origin

    @property
    def id(self) -> str:
        """Unique in its graph: the id of the node where the tensor first appears, with `:1` for a second result."""
        origin = self.origin
        if origin.producer is not None:
            return f"{origin.producer.id}:{origin.index}" if origin.index else origin.producer.id
        if origin.constant is not None:
            return origin.constant.id
        if origin.resource is not None:
            return origin.resource.id
        return f"undefined {origin.name}"


@dataclass(slots=True, eq=False)
class Operator:
    """An operator, with the operands that the file gives it: they need not fit the specification."""

    id: str
    """Its node id, unique in its graph."""
    name: str
    kind: OperatorKind
    inputs: list[Value] = field(repr=False)
    input_names: tuple[str, ...] = field(repr=False)
    """The specification's name for each input; `input1[2]` in a list."""
    attributes: dict[str, AttributeValue] = field(repr=False)
    outputs: list[Value] = field(default_factory=list, repr=False)
    location: SourceLocation | None = field(default=None, repr=False)
    spirv_id: int | None = field(default=None, repr=False)
    offset: int | None = field(default=None, repr=False)
    """In bytes from the start of the file."""
    subgraphs: tuple[tuple[str, Graph], ...] = field(default=(), repr=False)
    """(attribute name, graph) for each graph that it calls. Calls never form a cycle."""
    line: int | None = field(default=None, repr=False)
    """In a model that is text, counted from 1. `location` is where the framework's code made it."""
    shader: Shader | None = field(default=None, repr=False)
    """For the kind `shader`: its code and bindings."""

    def input(self, name: str) -> Value | None:
        """The input that the specification calls `name`, if the operator has it."""
        return self.inputs[self.input_names.index(name)] if name in self.input_names else None


class Use(NamedTuple):
    """One place where a value is read: `operator.inputs[position]`."""

    operator: Operator
    position: int


@dataclass(slots=True, eq=False)
class Resource:
    """A place where a tensor enters or leaves a graph, or passes from one segment to another.

    It is written at most once. A VGF resource that is written again appears again, with a new id.
    """

    id: str
    role: Literal["input", "output", "intermediate"]
    type: TensorType
    source: Value | None = field(default=None, repr=False)
    """What is stored in it. For an alias, the value of the resource whose memory it shares."""
    is_alias: bool = False
    properties: dict[str, str] = field(default_factory=dict, repr=False)
    """Vulkan's view of it: format, descriptor type, strides, sampler, alias group."""
    line: int | None = field(default=None, repr=False)
    """In a model that is text, counted from 1."""
    origin: Value = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.origin = self.source.origin if self.source else Value(self.id, self.type, resource=self)


@dataclass(slots=True, eq=False)
class Port:
    """An input or an output of a graph. Names can be empty and can repeat."""

    name: str
    resource: Resource
    descriptors: tuple[Descriptor, ...] = ()
    """Each set and binding at which a segment takes it, in the order that they run. Only SPIR-V and VGF have them."""

    @property
    def type(self) -> TensorType:
        """The type of its resource."""
        return self.resource.type


@dataclass(slots=True, eq=False)
class Module:
    """The code that a segment runs."""

    name: str
    entry_point: str
    language: Literal["SPIR-V", "GLSL", "HLSL"] | None
    code: bytes | memoryview | None = field(repr=False)
    """As stored. None if the file leaves it to the application."""


@dataclass(slots=True, eq=False)
class Segment:
    """A run of operators that executes as one. Formats without segments have one in each graph."""

    index: int
    name: str
    kind: Literal["graph", "compute"]
    operators: list[Operator] = field(repr=False)
    module: Module | None = None


@dataclass(slots=True, eq=False)
class Graph:
    """A whole VGF, one entry point of a SPIR-V module, or one TOSA region. It has no cycles."""

    id: str
    """Unique in its model."""
    encoding: Literal["spirv", "tosa", "executorch"]
    """SPIR-V cannot show rank 0, which it writes as `[1]`, or int4, which it writes as int8."""
    inputs: list[Port] = field(default_factory=list, repr=False)
    outputs: list[Port] = field(default_factory=list, repr=False)
    segments: list[Segment] = field(default_factory=list, repr=False)
    resources: list[Resource] = field(default_factory=list, repr=False)
    declarations: list[Operator] = field(default_factory=list, repr=False)
    """CONST, CONST_SHAPE and VARIABLE, which name data and do no work. Their outputs have no producer."""
    modules: list[Module] = field(default_factory=list, repr=False)
    """A VGF's module table, or a SPIR-V file's one module."""
    constants: list[Constant] = field(default_factory=list, repr=False)
    """A VGF's constant table, or the constant tensors of a TOSA region."""
    warnings: list[ModelWarning] = field(default_factory=list, repr=False)
    line: int | None = field(default=None, repr=False)
    """In a model that is text, counted from 1."""
    dropped_inputs: frozenset[int] = field(default=frozenset(), repr=False)
    """The positions of the inputs that a VGF names but has no slot for, as nothing reads them. Callers pass them."""
    _uses: dict[str, list[Use]] | None = field(default=None, init=False, repr=False)

    @property
    def operators(self) -> list[Operator]:
        """A new list of every segment's operators, in program order: producers come before their users."""
        return [operator for segment in self.segments for operator in segment.operators]

    def users(self, value: Value | Constant) -> Sequence[Use]:
        """Every read of a tensor by an operator, in program order, through resources and aliases too.

        The first call indexes the graph, which must be finished by then. Being an output of the graph is no use.
        """
        if self._uses is None:
            uses: dict[str, list[Use]] = {}
            for operator in self.operators:
                for position, operand in enumerate(operator.inputs):
                    uses.setdefault(operand.id, []).append(Use(operator, position))
            self._uses = uses
        return self._uses.get(value.id, ())
