"""Graphs, and the operators, values and resources in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Literal, NamedTuple

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.location import SourceLocation
from vgf_adapter.ir.shader import Binding, Descriptor, ModuleNeeds, PushConstantRange, Shader, VulkanResource
from vgf_adapter.ir.stored import StoredBytes, fetched
from vgf_adapter.ir.types import TensorType, UniformQuantisation, Unknown
from vgf_adapter.ir.warning import ModelWarning

VGF_BACKEND = "VgfBackend"
CPU = "cpu"
_DELEGATE_FORMATS: dict[str, Literal["vgf", "tosa"]] = {VGF_BACKEND: "vgf", "TOSABackend": "tosa"}
CONVOLUTIONS = ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
LAYOUT_OPERATORS = ("RESHAPE", "TRANSPOSE", "IDENTITY")
VARIABLE_ACCESSES = ("VARIABLE_READ", "VARIABLE_WRITE")

_QUANTISING_KERNELS = ("::quantize_per_tensor", "::dequantize_per_tensor")


@dataclass(frozen=True, slots=True)
class ArgumentList:
    """A list that a CPU kernel is given, unless it holds only fixed integers. An item that is an input is `...`."""

    items: tuple[bool | int | float | str | EllipsisType | None, ...]


AttributeValue = bool | int | float | str | bytes | tuple[int, ...] | ArgumentList | Unknown | None
"""An enum is the name that the specification gives it. Only a CPU kernel's argument can be None."""

CallKind = Literal["kernel", "delegate", "view", "cond", "jump", "move", "unknown"]
"""`unknown` is an instruction of a newer format, or one whose callee the method does not have."""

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
    def base(self) -> Value:
        """The tensor that it is a view of, or else its `origin`."""
        producer = self.origin.producer
        return producer.inputs[0].origin if producer is not None and producer.is_view else self.origin

    @property
    def id(self) -> str:
        """Unique in its graph: the id of the node where the tensor first appears, with `:1` for a second result."""
        origin = self if self.resource is None else self.resource.origin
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
    call: Call | None = field(default=None, repr=False)
    """For the kind `executorch`: what it calls, and when it runs."""

    def input(self, name: str) -> Value | None:
        """The input that the specification calls `name`, if the operator has it."""
        return self.inputs[self.input_names.index(name)] if name in self.input_names else None

    @property
    def delegate(self) -> Delegate | None:
        """The delegate that it calls, if it calls one. That delegate's graph is its one subgraph."""
        return self.call.delegate if self.call else None

    @property
    def runs_on(self) -> str:
        """Of a step of a method: `cpu`, or the backend's name."""
        return self.delegate.backend if self.delegate else CPU

    @property
    def is_cpu_call(self) -> bool:
        """Whether it calls a kernel on the CPU, or may do so."""
        return self.call is not None and self.call.kind in ("kernel", "unknown")

    @property
    def converts_interface(self) -> bool:
        """Whether it is a CPU call that only quantises an input of its method, or dequantises an output."""
        return self.call is not None and self.call.converts_interface

    @property
    def falls_back(self) -> bool:
        """Whether it is work of the network that no delegate took."""
        return self.is_cpu_call and not self.converts_interface

    @property
    def runs_once(self) -> bool:
        """False for a step of a method that lies in a branch or a loop, or that nothing calls."""
        return self.call is None or (self.call.runs == "once" and self.call.branch is None)

    @property
    def is_view(self) -> bool:
        """Whether it only stands for a view, which ExecuTorch makes without a call."""
        return self.call is not None and self.call.kind == "view"

    @property
    def is_quantising(self) -> bool:
        """Whether it is a CPU call that quantises or dequantises a tensor with one scale."""
        return self.name.endswith(_QUANTISING_KERNELS) and bool(self.inputs)


class Call(NamedTuple):
    """What a step of an ExecuTorch method is, and when it runs. The nodes of a method's graph are:

    - `call_N`: a CPU kernel such as `aten::sort`, or a delegate under its backend's name. A kernel's tensor arguments
      are its inputs, and its other arguments and its `overload` are its attributes. Weights are constants.
    - `view_N`: a tensor in another shape, in the same memory. It has no instruction, so it is no work for the CPU.
    - `cond_N`: the end of a `torch.cond`. It reads the condition and both branches' results, and gives one set.
    - `jump_N` and `move_N`: the instructions of any other control flow, such as a loop.
    - `input_N` and `output_N`: the tensors of the interface, which are the graph's ports.
    - `scalar_input_N` and `scalar_output_N`: the rest of the interface. They are resources, but not ports.
    - `buffer_N`: a mutable buffer as the method finds it, and `buffer_N_updated` as the method leaves it.
    - `scratch_N`: memory that a call is given to work in.
    - `unknown_N`: a tensor that is read, though nothing is known to put it there. The method then has a warning.
    """

    kind: CallKind
    delegate: Delegate | None = None
    branch: Branch | None = None
    """The innermost branch that it lies in. That branch's own `cond` node tells the next one out."""
    runs: Literal["once", "unknown", "never"] = "once"
    """How often it runs if its branch does: `unknown` in a loop, and `never` for a delegate that nothing calls."""
    argument_names: tuple[str, ...] = ()
    """Of a kernel, in order. Each names an input, an attribute, or a list whose inputs are `name[0]` and so on."""
    converts_interface: bool = False
    """Whether it only quantises an input of the method, or dequantises an output."""


class Branch(NamedTuple):
    """One side of a `torch.cond`."""

    cond_id: str
    """The id of the node where the two sides meet."""
    when: bool


@dataclass(slots=True, eq=False)
class Delegate:
    """A part of an ExecuTorch program that a backend runs."""

    backend: str
    method: str
    index: int
    """Its place in the method's delegate table."""
    target: str | None = None
    """The TOSA target that it declares, such as `TOSA-1.0+INT`."""
    stored: StoredBytes | None = field(default=None, repr=False)
    """Its data, whatever the backend. It may still be on disk."""
    version: str | None = None
    """The version of the VGF or of TOSA that its data states."""
    graph: Graph | None = None
    """None for other backends, and for data that cannot be read.

    Delegates that share a blob each have a graph with its own id, but those graphs hold the same operators,
    unless they have regions or variables.
    """
    compile_specs: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """The options that the backend was given. Some, such as `debug_artifact_path`, do not change what it computes."""
    blob: tuple[int, int] | None = field(default=None, repr=False)
    """The offset and size of its data in the file. Delegates that share a blob have the same."""
    scratch_bytes: int | None = None
    """The memory that it needs while it runs, beyond the planned memory, if its data states that, as Ethos-U's does."""

    @property
    def format(self) -> Literal["vgf", "tosa"] | None:
        """The format of its data, if its backend is one whose data we read."""
        return _DELEGATE_FORMATS.get(self.backend)

    @property
    def holds_tosa(self) -> bool:
        """Whether its backend is one whose data we read. It then has a `graph`, unless that data is damaged."""
        return self.format is not None

    @property
    def is_unread(self) -> bool:
        """Whether it should have a graph, but is too damaged to read."""
        return self.holds_tosa and self.graph is None

    @property
    def payload(self) -> memoryview | None:
        """The VGF of a `VgfBackend` delegate, read into memory."""
        if self.stored is None or self.backend != VGF_BACKEND:
            return None
        return memoryview(fetched(self.stored))


class TensorDetails(NamedTuple):
    """What a program says of a tensor besides its type."""

    max_shape: tuple[int, ...] | None = None
    """The upper bound of a dynamic shape. The type then has None for every dimension, as the file says no more."""
    dim_order: tuple[int, ...] | None = None
    """The dimensions from outermost to innermost in memory, unless they are in order. A delegate sees this order."""
    max_bytes: int | None = None
    """Its size, at the upper bound if it is dynamic."""
    name: str | None = None
    """PyTorch's name for a weight or a buffer, if the file keeps it."""
    storage: str | None = None
    """Names the place where its stored data lies. Tensors that share their data, in any method, have the same."""


class MutableBuffer(NamedTuple):
    """A tensor that keeps its value from one run of a method to the next."""

    node_id: str
    initial: Constant | None
    """Its starting value, or None if the program stores none."""
    name: str | None = None
    """PyTorch's, if the file keeps it."""
    shared_offset: int | None = None
    """Its place in the memory that a program's methods share. None if it is one method's own."""


Memory = Literal["application", "scratch", "unknown"]
"""What the application must supply for the interface; what a call works in; or what nothing is known to fill."""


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
    vulkan: VulkanResource | None = field(default=None, repr=False)
    """In a VGF: its format, descriptor type, strides, sampler and alias group."""
    table_index: int | None = field(default=None, repr=False)
    """In a VGF: its place in `Graph.resource_table`."""
    line: int | None = field(default=None, repr=False)
    """In a model that is text, counted from 1."""
    buffer: MutableBuffer | None = field(default=None, repr=False)
    """The buffer that it holds: as the method finds it, or, if it has a `source`, as the method leaves it."""
    memory: Memory | None = field(default=None, repr=False)
    """In a method: whose memory it is, unless it is a buffer or an ordinary tensor of the program's own."""
    fixed_value: AttributeValue = field(default=None, repr=False)
    """Of a method's input or output that is no tensor: the value that it always has."""
    origin: Value = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.origin = self.source.origin if self.source else Value(self.id, self.type, resource=self)

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes. Empty if its elements are packed."""
        return self.vulkan.strides if self.vulkan else ()

    @property
    def alias_group(self) -> int | None:
        """Resources of one group share their memory."""
        return self.vulkan.alias_group if self.vulkan else None

    @property
    def previous(self) -> Resource | None:
        """The resource that its tensor comes from, if any: for an alias, the one whose memory it shares."""
        return self.source.resource if self.source else None

    @property
    def moves_elements(self) -> bool:
        """Whether it is an alias with other strides than the memory was written with."""
        return self.is_alias and self.previous is not None and self.strides != self.previous.strides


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
    bindings: Sequence[Binding] = field(default=(), repr=False)
    """In a VGF: each slot of its descriptor sets, in the file's order."""
    push_constants: Sequence[PushConstantRange] = field(default=(), repr=False)
    needs: ModuleNeeds = field(default=ModuleNeeds(), repr=False)
    graph_constants: Mapping[int, int] = field(default_factory=dict, repr=False)
    """In a VGF: the resource that holds each OpGraphConstantARM, by that instruction's id."""


_NO_DETAILS = TensorDetails()


@dataclass(slots=True, eq=False)
class Graph:
    """A whole VGF, one entry point of a SPIR-V module, one TOSA region, or the steps of a method. It has no cycles."""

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
    resource_table: Sequence[VulkanResource] = field(default=(), repr=False)
    """A VGF's, whole: it has the constants too, and what nothing uses."""
    constant_resources: Mapping[int, Constant] = field(default_factory=dict, repr=False)
    """A VGF's constants, by their places in `resource_table`."""
    warnings: list[ModelWarning] = field(default_factory=list, repr=False)
    line: int | None = field(default=None, repr=False)
    """In a model that is text, counted from 1."""
    default_target: str | None = field(default=None, repr=False)
    """The `tosa.target_env` of the MLIR module around it, spelled as `TOSA-1.0+INT+8k` is."""
    dropped_inputs: frozenset[int] = field(default=frozenset(), repr=False)
    """The positions of the inputs that a VGF names but has no slot for, as nothing reads them. Callers pass them."""
    input_slots: tuple[int, ...] = field(default=(), repr=False)
    """The position among a caller's arguments of each of a VGF's inputs. Empty if that is each one's own."""
    inferred: frozenset[str] = field(default=frozenset(), repr=False)
    """The ids of the operators whose results have a size that the file leaves open, and that was worked out."""
    tensors: dict[str, TensorDetails] = field(default_factory=dict, repr=False)
    """Of a method: what the program says of each tensor besides its type, by `Value.id`."""
    _uses: dict[str, list[Use]] | None = field(default=None, init=False, repr=False)

    @property
    def operators(self) -> list[Operator]:
        """A new list of every segment's operators, in program order: producers come before their users."""
        return [operator for segment in self.segments for operator in segment.operators]

    @property
    def is_method(self) -> bool:
        """Whether its operators are the steps of an ExecuTorch method."""
        return self.encoding == "executorch"

    @property
    def argument_positions(self) -> Sequence[int]:
        """For each input, the argument of a delegate call that ExecuTorch's runtime copies into it."""
        return self.input_slots or range(len(self.inputs))

    def details(self, value: Value) -> TensorDetails:
        """What is known of one of its tensors besides its type."""
        return self.tensors.get(value.id, _NO_DETAILS)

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
