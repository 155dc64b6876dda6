"""An ExecuTorch program: its methods, their calls, and the delegates that they call.

A method's `graph` has the encoding "executorch". Its nodes are:

- `call_N`: a CPU kernel such as `aten::sort`, or a delegate under its backend's name. A kernel's tensor arguments are
  its inputs, and its other arguments and its `overload` are its attributes. Weights are constants, as in any graph.
- `view_N`: a tensor in another shape, in the same memory. It has no instruction, so it is no work for the CPU.
- `cond_N`: the end of a `torch.cond`. It reads the condition and each branch's results, and gives those that were made.
- `jump_N` and `move_N`: the instructions of any other control flow, such as a loop.
- `input_N` and `output_N`: the tensors of the interface, which are the graph's ports.
- `scalar_input_N` and `scalar_output_N`: the rest of the interface. They are resources, but not ports.
- `buffer_N`: a mutable buffer as the method finds it, and `buffer_N_updated` as the method leaves it.
- `scratch_N`: memory that a call is given to work in.
- `unknown_N`: a tensor that is read, though nothing is known to put it there. The method then has a warning.

A `Method` refers to its graph's parts by id, so it stays true of a copy of the graph.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.graph import Graph, Operator, Resource, Value
from vgf_adapter.ir.stored import StoredBytes, fetched
from vgf_adapter.ir.types import TensorType
from vgf_adapter.ir.warning import ModelWarning

VGF_BACKEND = "VgfBackend"
CPU = "cpu"

CallKind = Literal["kernel", "delegate", "view", "cond", "jump", "move", "unknown"]
"""`unknown` is an instruction of a newer format, or one whose callee the method does not have."""

_QUANTISING_KERNELS = ("::quantize_per_tensor", "::dequantize_per_tensor")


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
    """That VGF's version."""
    graph: Graph | None = None
    """None for other backends, and for a VGF that cannot be read.

    Delegates that share a blob each have a graph with its own id, but those graphs hold the same operators.
    """
    compile_specs: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)
    """The options that the backend was given. Some, such as `debug_artifact_path`, do not change what it computes."""
    blob: tuple[int, int] | None = field(default=None, repr=False)
    """The offset and size of its data in the file. Delegates that share a blob have the same."""

    @property
    def payload(self) -> memoryview | None:
        """The VGF of a `VgfBackend` delegate, read into memory."""
        if self.stored is None or self.backend != VGF_BACKEND:
            return None
        return memoryview(fetched(self.stored))


class Branch(NamedTuple):
    """One side of a `torch.cond`."""

    cond_id: str
    """The id of the node where the two sides meet."""
    when: bool


class Call(NamedTuple):
    """What an operator of a method's graph is, and when it runs."""

    kind: CallKind
    delegate_index: int | None = None
    branch: Branch | None = None
    """The innermost branch that it lies in. That branch's own `cond` node tells the next one out."""
    runs: Literal["once", "unknown", "never"] = "once"
    """How often it runs if its branch does: `unknown` in a loop, and `never` for a delegate that nothing calls."""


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


class MethodPort(NamedTuple):
    """An input or an output of a method, as the application sees it."""

    node_id: str
    type: TensorType
    """For what is no tensor: `int64`, `fp64`, `bool`, `string`, `list` or `none`, with an empty shape."""
    is_tensor: bool
    max_shape: tuple[int, ...] | None
    dim_order: tuple[int, ...] | None
    scale: float | None
    """With `zero_point`, how a CPU call quantises or dequantises it."""
    zero_point: int | None
    value: str | None
    """What is no tensor may be fixed, as the result of `get_max_seq_len` is. This is that value as Python spells it."""


@dataclass(slots=True, eq=False)
class Method:
    """An entry point of a program, such as `forward`."""

    name: str
    graph: Graph
    calls: dict[str, Call] = field(default_factory=dict, repr=False)
    """For each operator of the graph, by its id."""
    delegates: list[Delegate] = field(default_factory=list, repr=False)
    """In the order of their table."""
    tensors: dict[str, TensorDetails] = field(default_factory=dict, repr=False)
    """By `Value.id`."""
    buffers: list[MutableBuffer] = field(default_factory=list, repr=False)
    fixed_values: dict[str, str] = field(default_factory=dict, repr=False)
    """`MethodPort.value` by node id."""
    keys: dict[str, str] = field(default_factory=dict, repr=False)
    """For `input` and `output`, the keywords and dictionary keys by which Python knows them, if there are any."""
    planned_bytes: int = 0
    """The memory that the runtime needs for the method's tensors, apart from what delegates need inside."""
    warnings: list[ModelWarning] = field(default_factory=list, repr=False)
    """Those of the model's `file_warnings` that concern this method."""
    _output_producers: set[Operator | None] | None = field(default=None, init=False, repr=False)

    @property
    def inputs(self) -> list[MethodPort]:
        """Every argument in order, tensor or not."""
        return self._ports("input")

    @property
    def outputs(self) -> list[MethodPort]:
        """Every result in order, tensor or not."""
        return self._ports("output")

    @property
    def called_graphs(self) -> list[Graph]:
        """The graph of the VGF delegate at each call, in the order of the calls."""
        running = [operator for operator in self.graph.operators if self.calls[operator.id].runs != "never"]
        return [graph for operator in running for _, graph in operator.subgraphs]

    def delegate(self, operator: Operator) -> Delegate | None:
        """The delegate that an operator of the graph calls, if it calls one."""
        index = self.calls[operator.id].delegate_index
        return None if index is None else self.delegates[index]

    def runs_on(self, operator: Operator) -> str:
        """`cpu`, or the backend's name."""
        delegate = self.delegate(operator)
        return CPU if delegate is None else delegate.backend

    def is_view(self, operator: Operator) -> bool:
        """Whether an operator only stands for a view, which ExecuTorch makes without a call."""
        return self.calls[operator.id].kind == "view"

    def base(self, value: Value) -> Value:
        """The tensor that a value is a view of, or else the value itself, where it first appears."""
        producer = value.origin.producer
        return producer.inputs[0].origin if producer is not None and self.is_view(producer) else value.origin

    def details(self, value: Value) -> TensorDetails:
        """What is known of a value of the graph besides its type."""
        return self.tensors.get(value.id, _NO_DETAILS)

    def converts_interface(self, operator: Operator) -> bool:
        """Whether a call only quantises or dequantises an input or an output of the method."""
        if not is_quantising(operator):
            return False
        read = self.base(operator.inputs[0]).resource
        if read is not None and read.role == "input":
            return True
        if self._output_producers is None:
            self._output_producers = {port.resource.origin.producer for port in self.graph.outputs}
        return operator in self._output_producers

    def _ports(self, role: str) -> list[MethodPort]:
        tensors = {port.resource for port in self.graph.inputs + self.graph.outputs}
        ports = []
        for resource in self.graph.resources:
            if resource.role == role:
                details = self.details(resource.origin)
                scale, zero_point = self._quantisation(resource)
                port = MethodPort(
                    node_id=resource.id,
                    type=resource.type,
                    is_tensor=resource in tensors,
                    max_shape=details.max_shape,
                    dim_order=details.dim_order,
                    scale=scale,
                    zero_point=zero_point,
                    value=self.fixed_values.get(resource.id),
                )
                ports.append(port)
        return ports

    def _quantisation(self, resource: Resource) -> tuple[float | None, int | None]:
        """The scale and zero point at a port, unless the calls there disagree."""
        if resource.role == "input":
            views = [use.operator.outputs[0] for use in self.graph.users(resource.origin) if self.is_view(use.operator)]
            uses = [use for value in (resource.origin, *views) for use in self.graph.users(value)]
            calls = [use.operator for use in uses if use.position == 0]
        else:
            calls = [resource.origin.producer] if resource.origin.producer else []
        found = {(op.attributes.get("scale"), op.attributes.get("zero_point")) for op in calls if is_quantising(op)}
        if len(found) == 1:
            scale, zero_point = found.pop()
            if isinstance(scale, float) and math.isfinite(scale) and isinstance(zero_point, int):
                return scale, zero_point
        return None, None


_NO_DETAILS = TensorDetails()


def is_quantising(operator: Operator) -> bool:
    """Whether a CPU call quantises or dequantises a tensor with one scale."""
    return operator.name.endswith(_QUANTISING_KERNELS) and bool(operator.inputs)
