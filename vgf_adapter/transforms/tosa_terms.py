"""A model as TOSA has it: no segments, resources or aliases, true ranks, and CUSTOM for shaders. Writers start here."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from vgf_adapter.errors import WriteError
from vgf_adapter.ir import (
    AttributeValue,
    Constant,
    Graph,
    Model,
    Module,
    Operator,
    Port,
    Resource,
    Segment,
    Shader,
    ShaderBinding,
    TensorType,
    Value,
)
from vgf_adapter.ir.editing import rebuild, reshaped, shape_constant
from vgf_adapter.ir.types import signless
from vgf_adapter.ir.walk import resources_behind
from vgf_adapter.support.units import listed
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.shapes.operator_shapes import shapes_agree
from vgf_adapter.transforms.variables import variable_declarations, variable_name

_RESHAPE_SHAPE_OPERAND = 1

SHADER_DOMAIN = "com.arm.VulkanCustomShader"
BESPOKE_DOMAIN = "com.arm.bespoke"
_BESPOKE_OPCODE = 0


def outermost_graphs_in_tosa_terms(model: Model) -> list[Graph]:
    """Each graph that no other calls. Raises `WriteError` if there is none, or if any part has no form in TOSA."""
    for warning in model.file_warnings + [each for method in model.methods for each in method.graph.warnings]:
        if warning.is_damage:
            raise cannot_write("the model", warning.message)
    if not model.outermost_graphs:
        raise WriteError("the model holds no TOSA graph, so there is nothing to write as TOSA")
    return [in_tosa_terms(graph) for graph in model.outermost_graphs]


def initial_value(variable: Operator) -> Constant | None:
    """None if the VARIABLE has none. Raises `WriteError` if it has one that the file does not hold."""
    constant = variable.outputs[0].constant
    if constant and constant.stored is None:
        raise cannot_write(f"the variable '{variable_name(variable)}'", "its initial value is unknown")
    return constant


def declares_draft(model: Model) -> bool:
    """Whether the model says that it is newer than TOSA 1.0, and so may use types in ways that 1.0 does not."""
    versions = [delegate.version or "" for delegate in model.delegates if delegate.format == "tosa"]
    versions += [model.version] if model.format in ("tosa", "mlir") else []
    return any(version.startswith("1.") and not version.startswith("1.0") for version in versions)


def losses(model: Model) -> list[str]:
    """A sentence for each thing that the model states and TOSA has no place for."""
    lost = []
    ports = [port for graph in model.outermost_graphs for port in graph.inputs + graph.outputs]
    if strided := [port.name or port.resource.id for port in ports if port.resource.strides]:
        lost.append(f"TOSA has no strides, so those of {listed(strided, 3)} are left out")
    # Only MLIR states such types. In another format, a tensor is unsigned because a RESCALE says so.
    if model.format == "mlir":
        if any(value.origin.quantisation for graph in model.graphs for value in graph_values(graph)):
            lost.append("quantised types are written as their storage types, without their scales and zero points")
        if any(map(_has_unflagged_unsigned_type, model.graphs)):
            lost.append("unsigned types are written signless; only the flags of a RESCALE still say which they are")
    if any(warning.code == "specialization" for warning in model.warnings):
        lost.append("TOSA has no specialization constants, so each is fixed at its default")
    calls = [call for method in model.methods for call in method.graph.operators if not call.is_view]
    if on_cpu := list(dict.fromkeys(call.name for call in calls if call.delegate is None)):
        lost.append(f"only the delegates are written, not the calls on the CPU: {listed(on_cpu, 5)}")
    if backends := sorted({delegate.backend for delegate in model.delegates if delegate.graph is None}):
        lost.append(f"only VGF and TOSA delegates are written, not those of {listed(backends, 3)}")
    return lost


def graph_values(graph: Graph) -> list[Value]:
    """The tensors of a graph's interface, operators and variables, with repeats."""
    values = [port.resource.origin for port in graph.inputs + graph.outputs]
    for operator in [*graph.operators, *variable_declarations([graph]).values()]:
        values += operator.inputs + operator.outputs
    return values


def _has_unflagged_unsigned_type(graph: Graph) -> bool:
    """A RESCALE that reads or writes an unsigned tensor has a flag for it, or the graph would have been refused."""
    rescales = [operator for operator in graph.operators if operator.name == "RESCALE"]
    flagged = {value.id for operator in rescales for value in operator.inputs + operator.outputs}
    return any(value.type.dtype.startswith("uint") and value.id not in flagged for value in graph_values(graph))


class UnwritableError(WriteError):
    """Keeps the two halves of its message, for a caller whose user did not ask for a TOSA file."""

    part: str
    obstacle: str


def in_tosa_terms(graph: Graph) -> Graph:
    """A graph that computes the same, with the same node ids and interface, and its regions likewise.

    Every read of a tensor is the one `Value` that defines it. Raises `WriteError` for what TOSA cannot express.
    """
    return rebuild([graph], lambda each: _Rewriter(each).rewrite())[graph]


def cannot_write(part: str, obstacle: str) -> UnwritableError:
    """The error for a part of a model that has no form in TOSA."""
    error = UnwritableError(f"{part} cannot be written as TOSA: {obstacle}")
    error.part, error.obstacle = part, obstacle
    return error


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._source = graph
        self._rank_0 = _rank_0_tensors(graph)
        self._operators: list[Operator] = []
        self._tensors: dict[str, Value] = {}
        self._reshaped: dict[str, Value] = {}

    def rewrite(self) -> Graph:
        source = self._source
        self._refuse_what_would_change()
        graph = Graph(source.id, "tosa", segments=[Segment(0, source.id, "graph", self._operators)])
        graph.declarations = [operator for operator in source.declarations if operator.name == "VARIABLE"]
        graph.inputs = [self._input(port) for port in source.inputs]
        for segment in source.segments:
            for operator in segment.operators:
                self._add(operator, segment)
        graph.outputs = [self._output(port) for port in source.outputs]
        graph.resources = [port.resource for port in graph.inputs + graph.outputs]
        return graph

    def _refuse_what_would_change(self) -> None:
        for warning in self._source.warnings:
            is_unknown = warning.is_damage or (warning.is_unread and warning.code != "newer-version")
            if is_unknown or warning.code == "unsigned-operand":
                raise cannot_write(warning.node_id or f"graph '{self._source.id}'", warning.message)

    def _input(self, port: Port) -> Port:
        node_id = port.resource.id
        # A VGF may list one resource as two inputs.
        copied = Resource(
            node_id if node_id not in self._tensors else f"{node_id}__{len(self._tensors)}", "input", port.type
        )
        self._tensors[copied.id] = copied.origin
        return Port(port.name, copied)

    def _output(self, port: Port) -> Port:
        resource = port.resource
        value = self._read(Value(port.name, port.type, resource=resource), port.type, f"output '{port.name}'")
        return Port(port.name, Resource(resource.id, "output", value.type, value))

    def _add(self, operator: Operator, segment: Segment) -> None:
        name, attributes = _tosa_form(operator, segment)
        gives_rank_0 = bool(self._rank_0) and any(result.id in self._rank_0 for result in operator.outputs)
        takes_any_rank = operator.name == "RESHAPE" or None in [result.type.shape for result in operator.outputs]
        inputs = [self._operand(operator, at, gives_rank_0, takes_any_rank) for at in range(len(operator.inputs))]
        kind = operator.kind if name == operator.name else "tosa"
        copied = Operator(operator.id, name, kind, inputs, operator.input_names, attributes, [], operator.location)
        copied.line, copied.subgraphs = operator.line, operator.subgraphs
        for result in operator.outputs:
            result_type = TensorType(result.type.dtype, ()) if gives_rank_0 else result.type
            value = Value(result.name, result_type, copied, result.index, quantisation=result.quantisation)
            copied.outputs.append(value)
            self._tensors[value.id] = value
        self._operators.append(copied)

    def _operand(self, operator: Operator, position: int, gives_rank_0: bool, takes_any_rank: bool) -> Value:
        operand = operator.inputs[position]
        if operator.name == "RESHAPE" and gives_rank_0 and position == _RESHAPE_SHAPE_OPERAND:
            return shape_constant(f"{operator.id}__rank_0", ())
        wanted: TensorType | None = operand.type
        if takes_any_rank and operand.type.shape == (1,) and operand.type.dtype != "shape":
            wanted = None
        elif gives_rank_0 and position in _same_rank_inputs(operator):
            wanted = TensorType(operand.type.dtype, ())
        return self._read(operand, wanted, f"{operator.name} {operator.id}")

    def _read(self, value: Value, wanted: TensorType | None, reader: str) -> Value:
        """The tensor behind any resources, in the shape that its reader expects; None takes any shape."""
        origin = value.origin
        if value.resource is not None:
            _refuse_other_layout(value, reader)
        defined = self._tensors.get(origin.id)
        if defined is None:
            if origin.constant is None or origin.constant.stored is None:
                raise cannot_write(reader, f"the file holds no value for {origin.id}, which it reads")
            defined = self._tensors[origin.id] = Value(origin.name, origin.constant.type, constant=origin.constant)
        if wanted is None or wanted is defined.type or shapes_agree(defined.type.shape, wanted.shape):
            return defined
        if wanted.element_count is None or wanted.element_count != defined.type.element_count:
            raise cannot_write(reader, f"it reads {origin.id}, which is {defined.type}, as {wanted}")
        node_id = f"{defined.id}__as_{'x'.join(map(str, wanted.shape or ())) or 'rank_0'}"
        if node_id not in self._reshaped:
            result = self._reshaped[node_id] = reshaped(node_id, defined, TensorType(defined.type.dtype, wanted.shape))
            if result.producer is not None:
                self._operators.append(result.producer)
        return self._reshaped[node_id]


def _tosa_form(operator: Operator, segment: Segment) -> tuple[str, dict[str, AttributeValue]]:
    if operator.kind in ("tosa", "tosa-draft"):
        return operator.name, operator.attributes
    if attributes := custom_attributes(operator, segment.module):
        return "CUSTOM", attributes
    raise cannot_write(f"{operator.name} {operator.id}", "TOSA has no such operator; cut it off with --from or --to")


def _refuse_other_layout(value: Value, reader: str) -> None:
    """An alias that views memory with other elements or other strides is more than a RESHAPE."""
    origin = value.origin
    dtypes = origin.type.dtype, value.type.dtype
    if len(set(map(signless, dtypes))) > 1 and "int48" not in dtypes:
        raise cannot_write(reader, f"it reads the memory of {origin.id}, which is {origin.type}, as {value.type}")
    for resource, shared in pairwise(resources_behind(value.resource)):
        if resource.moves_elements:
            raise cannot_write(reader, f"it reads the memory of {shared.id} with other strides, as {resource.id}")


def _rank_0_tensors(graph: Graph) -> set[str]:
    """The ids of the results that must have rank 0 for the graph to keep its interface and stay valid.

    Only a port or an ARGMAX shows rank 0. It spreads from there through the operators whose operands share one rank.
    """
    if graph.encoding != "spirv":
        return set()
    waiting = list(_known_to_have_rank_0(graph))
    seen: set[str] = set()
    found: set[str] = set()
    while waiting:
        value = waiting.pop().origin
        if value.id in seen or value.constant or value.type.shape not in ((), (1,)):
            continue
        seen.add(value.id)
        neighbours = [use.operator for use in graph.users(value) if use.position in _same_rank_inputs(use.operator)]
        if value.producer and _may_give_rank_0(value.producer):
            found.add(value.id)
            neighbours.append(value.producer)
        for operator in neighbours:
            waiting += [operator.inputs[position] for position in _same_rank_inputs(operator)]
            waiting += operator.outputs
    return found


def _same_rank_inputs(operator: Operator) -> tuple[int, ...]:
    """The places of the inputs that have the result's rank, for an operator that takes rank 0 too."""
    return _same_rank_places(operator.name, len(operator.inputs)) if operator.kind == "tosa" else ()


@lru_cache(maxsize=256)
def _same_rank_places(name: str, count: int) -> tuple[int, ...]:
    info = specification.operator_info(name)
    if info is None or name == "RESHAPE":
        return ()
    return tuple(place for place, argument in enumerate(info.inputs[:count]) if argument.rank == ("0", "MAX_RANK"))


def _known_to_have_rank_0(graph: Graph) -> Iterator[Value]:
    for port in graph.inputs + graph.outputs:
        if port.type.shape == ():
            yield port.resource.origin
    for operator in graph.operators:
        if _removes_only_axis(operator):
            yield from operator.outputs


def _removes_only_axis(operator: Operator) -> bool:
    return operator.name == "ARGMAX" and bool(operator.inputs) and len(operator.inputs[0].type.shape or ()) == 1


def _may_give_rank_0(operator: Operator) -> bool:
    return operator.name == "RESHAPE" or _removes_only_axis(operator) or bool(_same_rank_inputs(operator))


def custom_attributes(operator: Operator, module: Module | None) -> dict[str, AttributeValue] | None:
    """A shader or an experimental call as the CUSTOM operator that Arm's converter makes it from. Else None."""
    if operator.shader and operator.shader.stage == "compute" and module:
        return _shader_attributes(operator.shader, module)
    if operator.kind != "extended" or operator.name != "CALL":
        return None
    # A VGF keeps a number in place of the domain, so the domain names that.
    attributes = dict(operator.attributes)
    opcode = attributes.pop("opcode", None)
    return attributes | {"domain_name": BESPOKE_DOMAIN if opcode == _BESPOKE_OPCODE else f"opcode_{opcode!r}"}


def _shader_attributes(shader: Shader, module: Module) -> dict[str, AttributeValue]:
    """The attributes of the CUSTOM operator, whose `implementation_attrs` is the JSON that the converter reads."""
    described: dict[str, object] = {"entry_point": shader.entry_point, "is_vkshader": True}
    if shader.dispatch is not None:
        # Despite its name, the converter stores this as the number of workgroups to dispatch.
        described["workgroup_sizes"] = shader.dispatch
    for binding in shader.bindings:
        if binding.input is not None:
            described |= _binding_keys(f"input_{binding.input}", binding)
        if binding.output is not None:
            described |= _binding_keys(f"output_{binding.output}", binding)
    if shader.push_constants:
        described["push_constant_ranges"] = [each._asdict() for each in shader.push_constants]
    if module.code is not None:
        code = base64.b64encode(module.code) if module.language == "SPIR-V" else bytes(module.code)
        described |= {"shader_language": module.language, "shader_code": code.decode("utf-8", "replace")}
    return {
        "operator_name": module.name.removeprefix(f"{SHADER_DOMAIN}::") or shader.entry_point,
        "domain_name": SHADER_DOMAIN,
        "implementation_attrs": json.dumps(described).encode(),
    }


def _binding_keys(prefix: str, binding: ShaderBinding) -> dict[str, object]:
    keys = {
        "binding": binding.descriptor.binding,
        "descriptorset": binding.descriptor.set,
        "vkformat": binding.format,
        "vkdescriptortype": binding.descriptor_type,
        "sampler": dict(binding.sampler) or None,
        "strides": binding.strides or None,
    }
    return {f"{prefix}_{key}": value for key, value in keys.items() if value is not None}
