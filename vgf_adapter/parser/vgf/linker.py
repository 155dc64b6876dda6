"""Joins a VGF's tables and modules into one graph, a segment at a time. Both decoders use it."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir import (
    Binding,
    Descriptor,
    Entry,
    Graph,
    Model,
    ModelWarning,
    Operator,
    OperatorKind,
    Port,
    Resource,
    Segment,
    ShaderBinding,
    TensorType,
    Value,
    WarningCode,
)
from vgf_adapter.ir.shader import TENSOR, ModuleNeeds
from vgf_adapter.ir.types import UNKNOWN_TYPE, signless, types_agree
from vgf_adapter.parser.shader_operator import (
    ShaderAttributes,
    ShaderProgram,
    bindings_text,
    dispatch_attributes,
    operator_name,
    source_program,
    spirv_program,
)
from vgf_adapter.parser.vgf.container import Container, ModuleRecord
from vgf_adapter.parser.vgf.resources import (
    ResourceFlow,
    SegmentConstants,
    implied_bindings,
    read_constant_table,
    resource_type,
)
from vgf_adapter.spirv.declarations import ConstantBinder
from vgf_adapter.spirv.lifting import GraphLifter, LiftedGraph, Variable, find_entry_point
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.spirv.needs import device_needs
from vgf_adapter.spirv.shaders import ShaderModule, stage_name
from vgf_adapter.support.limits import OBJECT_COST, Budget

NEWEST_MINOR = 5


def link(name: str, container: Container, lift: GraphLifter, budget: Budget) -> Model:
    """The model that the tables describe. What is wrong in them becomes the graph's warnings."""
    graph = Graph(
        "main", "spirv", modules=[record.module for record in container.modules], resource_table=container.resources
    )
    version = ".".join(map(str, container.version))
    if container.version[1] > NEWEST_MINOR:
        message = f"VGF {version} is newer than the 0.{NEWEST_MINOR} that we know: what it adds is not shown"
        graph.warnings.append(ModelWarning("newer-version", message))
    read_constant_table(container, graph)
    flow, ports = ResourceFlow(container, graph, budget), _Ports(container, budget)
    graph.inputs = [ports.make(port, index, flow.declare_input(index)) for port, index in container.inputs]
    graph.dropped_inputs, graph.input_slots = container.dropped_inputs, container.input_slots
    modules = Modules(container, lift, budget, graph.warnings)
    is_old = any(record.constant_bindings is None for record in container.segments)
    implied = implied_bindings(modules.graph_constant_ids(), container, graph) if is_old else {}
    for index, record in enumerate(container.segments):
        bindings = implied if record.constant_bindings is None else record.constant_bindings
        linker = SegmentLinker(container, graph, flow, modules, index)
        graph.segments.append(linker.link(SegmentConstants(index, bindings, graph)))
    graph.outputs = [ports.make(port, index, flow.read(index)) for port, index in container.outputs]
    return Model(name, "vgf", version, [Entry(graph.id, graph)])


class _Ports:
    """Finds the set and binding at which the segments take each input and output of the model."""

    def __init__(self, container: Container, budget: Budget) -> None:
        self._budget = budget
        self._alias_groups = {index: record.alias_group for index, record in enumerate(container.resources)}
        self._by_resource: dict[int, list[Descriptor]] = {}
        self._by_alias_group: dict[int | None, list[Descriptor]] = {}
        interface = {index for _, index in container.inputs + container.outputs}
        for segment in container.segments:
            for binding in segment.bindings:
                self._by_resource.setdefault(binding.resource, []).append(binding.descriptor)
                group = self._alias_groups.get(binding.resource)
                if group is not None and binding.resource not in interface:
                    self._by_alias_group.setdefault(group, []).append(binding.descriptor)

    def make(self, name: str, index: int, resource: Resource) -> Port:
        """A tensor that a shader takes as a buffer or an image is bound only through that alias of it."""
        found = self._by_resource.get(index) or self._by_alias_group.get(self._alias_groups.get(index), [])
        self._budget.spend(OBJECT_COST * len(found), None, None)
        return Port(name, resource, tuple(dict.fromkeys(found)))


class ComputeModule(NamedTuple):
    """A shader, and the descriptors that a segment must bind for it. Those of GLSL and HLSL are not known."""

    program: ShaderProgram
    needed: frozenset[Descriptor] = frozenset()


class Modules:
    """The module table. What is wrong with a module as a whole goes into `warnings`, once."""

    def __init__(self, container: Container, lift: GraphLifter, budget: Budget, warnings: list[ModelWarning]) -> None:
        self.shader_attributes = ShaderAttributes()
        self._records = container.modules
        self._lift = lift
        self._budget = budget
        self._warnings = warnings
        self._run_counts = Counter(segment.module for segment in container.segments if segment.is_graph)
        self._decoded: dict[int, SpirvModule | ReadError] = {}
        self._compute_modules: dict[int, ComputeModule] = {}
        self._work_of_a_run: dict[int, int] = {}

    def _decode(self, index: int) -> SpirvModule:
        if index not in self._decoded:
            record = self._records[index]
            try:
                module = self._decoded[index] = SpirvModule(record.module.code or b"", record.offset, self._budget)
            except ReadError as error:
                self._decoded[index] = error
            else:
                self._warnings += [ModelWarning(w.code, f"module {index}: {w.message}") for w in module.warnings]
        decoded = self._decoded[index]
        if isinstance(decoded, ReadError):
            raise decoded.with_traceback(None)
        return decoded

    def lifted(self, index: int, id_prefix: str, bind: ConstantBinder) -> LiftedGraph:
        """The graph of a module, made anew for each segment, as each has its own resources and weights."""
        record, module = self._records[index], self._decode(index)
        entry_point = find_entry_point(module.graph_entry_points, record.module.entry_point, record.offset)
        if index in self._work_of_a_run:
            self._budget.allow_repeat(self._work_of_a_run[index])
        elif body := module.graphs.get(entry_point.target):
            self._budget.require_room(self._run_counts[index] * len(body.instructions), None, record.offset)
        before = self._budget.spent
        lifted = self._lift(module, entry_point, id_prefix, bind)
        self._work_of_a_run[index] = self._budget.spent - before
        return lifted

    def graph_needs(self, index: int, lifted: LiftedGraph) -> ModuleNeeds:
        """A graph takes and gives nothing but tensors."""
        places = [each.descriptor for each in lifted.inputs + lifted.outputs if each.descriptor]
        tensors: dict[Descriptor, tuple[str, ...]] = {Descriptor(*place): (TENSOR,) for place in places}
        return device_needs(self._decode(index))._replace(descriptor_types=tensors)

    def compute_module(self, index: int) -> ComputeModule:
        """The shader that a module holds."""
        if index not in self._compute_modules:
            self._compute_modules[index] = self._read_compute_module(index)
        return self._compute_modules[index]

    def _read_compute_module(self, index: int) -> ComputeModule:
        record = self._records[index]
        if record.module.language != "SPIR-V" or record.module.code is None:
            return ComputeModule(source_program(record.module, record.offset))
        module = self._decode(index)
        self._budget.spend(len(module.others), None, record.offset)
        # Entry points of different stages may share a name.
        compute_first = sorted(module.shader_entry_points, key=lambda each: stage_name(each) != "compute")
        entry_point = find_entry_point(compute_first, record.module.entry_point, record.offset)
        shaders = ShaderModule(module)
        needed = frozenset(binding.descriptor for binding in shaders.used_bindings(entry_point))
        return ComputeModule(spirv_program(shaders, entry_point), needed)

    def graph_constant_ids(self) -> set[int]:
        """Of every graph module that can be read. The segment that runs a broken one reports it."""
        ids: set[int] = set()
        for index, record in enumerate(self._records):
            try:
                if record.is_graph:
                    ids.update(self._decode(index).graph_constant_ids())
            except LimitError:
                raise
            except ReadError:
                continue
        return ids


class SegmentLinker:
    """Links one segment. Segments must be linked in the order that they run."""

    def __init__(self, container: Container, graph: Graph, flow: ResourceFlow, modules: Modules, index: int) -> None:
        record = container.segments[index]
        self._container = container
        self._graph = graph
        self._flow = flow
        self._index = index
        self._record = record
        self._modules = modules
        self._inputs, self._outputs = set(record.inputs), set(record.outputs)
        self._resources_at: dict[Descriptor, list[int]] = {}
        for binding in record.bindings:
            self._resources_at.setdefault(binding.descriptor, []).append(binding.resource)

    def link(self, constants: SegmentConstants) -> Segment:
        """The segment with its operators, or with a placeholder if its module cannot be read."""
        record, modules = self._record, self._container.modules
        segment = Segment(self._index, record.name, "graph" if record.is_graph else "compute", [])
        segment.bindings, segment.push_constants = record.bindings, record.push_constants
        if record.module >= len(modules):
            problem = f"runs module {record.module}, but the table has {len(modules)}"
            segment.operators = [self._placeholder("index-range", problem)]
            return segment
        module = modules[record.module]
        segment.module = module.module
        if module.is_graph != record.is_graph:
            self._warn("binding-mismatch", f"is a {segment.kind} segment, but its module is of the other type")
        try:
            if record.is_graph:
                segment.operators = self._graph_operators(segment, module, constants)
            else:
                segment.operators = [self._shader(module)]
                segment.needs = self._modules.compute_module(record.module).program.needs
        except LimitError:
            raise
        except ReadError as error:
            segment.operators = [self._placeholder("module-broken", f"has a broken module: {error}")]
        return segment

    def _graph_operators(self, segment: Segment, record: ModuleRecord, constants: SegmentConstants) -> list[Operator]:
        if record.module.code is None:
            return [self._placeholder("module-missing", "has no code in this file, so its operators are unknown")]
        lifted = self._modules.lifted(self._record.module, f"{self._index}__", constants.bind)
        self._graph.warnings += lifted.warnings
        self._connect(lifted)
        segment.needs = self._modules.graph_needs(self._record.module, lifted)
        segment.graph_constants = {key: self._container.constants[at].resource for key, at in constants.bound.items()}
        return lifted.operators

    def _connect(self, lifted: LiftedGraph) -> None:
        for variable in lifted.inputs:
            index = self._resource_index(variable, self._inputs, "inputs")
            if index is None or variable.value is None:
                continue
            if constant := self._flow.constant(index):
                variable.value.constant = constant.constant
            else:
                variable.value.resource = self._flow.read(index)
                self._adopt_type(variable, variable.value.resource)
        for variable in lifted.outputs:
            index = self._resource_index(variable, self._outputs, "outputs")
            if index is not None:
                self._adopt_type(variable, self._flow.write(index, variable.value))

    def _resource_index(self, variable: Variable, listed: set[int], role: str) -> int | None:
        """By set and binding: the order of the slots is not that of the variables."""
        if variable.descriptor is None:
            self._warn("binding-mismatch", f"has the variable {variable.name} with no set and binding")
            return None
        descriptor = Descriptor(*variable.descriptor)
        bound = self._resources_at.get(descriptor, [])
        # The tensors of an array share a binding, and take its resources in order.
        position = len(bound) - 1 if variable.element is None else variable.element
        if not 0 <= position < len(bound):
            self._warn("binding-mismatch", f"binds nothing to {descriptor} ({variable.name})")
            return None
        if bound[position] not in listed:
            problem = f"does not list resource {bound[position]} ({variable.name}) among its {role}"
            self._warn("binding-mismatch", problem)
        return bound[position]

    def _adopt_type(self, variable: Variable, resource: Resource) -> None:
        """Only the resource knows of unsigned formats, and of the static dimensions beside a dynamic one."""
        if not types_agree(variable.type, resource.type):
            problem = f"declares {variable.name} as {variable.type}, but its resource is {resource.type}"
            self._warn("type-mismatch", problem, resource.id)
            return
        value = variable.value
        if value is None or value.constant or resource.type == UNKNOWN_TYPE:
            return
        if types_agree(value.type, resource.type):
            dtype = resource.type.dtype if signless(resource.type.dtype) == value.type.dtype else value.type.dtype
            shape = value.type.shape if value.type.element_count is not None else resource.type.shape or (1,)
            value.type = TensorType(dtype, shape)

    def _shader(self, record: ModuleRecord) -> Operator:
        node_id = f"{self._index}__shader"
        program, needed = self._modules.compute_module(self._record.module)
        for descriptor in sorted(needed - self._resources_at.keys()):
            self._warn("binding-mismatch", f"binds nothing to {descriptor}", node_id)
        if program.shader.stage != "compute":
            self._warn("binding-mismatch", f"is a compute segment, but runs a {program.shader.stage} shader", node_id)
        operator, bindings = self._whole_segment(node_id, operator_name(program.shader), "shader")
        operator.offset = None if record.module.code is None else record.offset
        dispatch, push_constants = self._record.dispatch, tuple(self._record.push_constants)
        shader = replace(program.shader, bindings=bindings, dispatch=dispatch, push_constants=push_constants)
        self._modules.shader_attributes.describe(operator, shader, program)
        return operator

    def _placeholder(self, code: WarningCode, problem: str) -> Operator:
        operator, bindings = self._whole_segment(f"{self._index}__placeholder", "UNREAD_MODULE", "placeholder")
        operator.attributes["bindings"] = bindings_text(bindings, "access not listed")
        if not self._record.is_graph:
            operator.attributes |= dispatch_attributes(self._record.dispatch, self._record.push_constants)
        self._warn(code, problem, operator.id)
        return operator

    def _whole_segment(self, node_id: str, name: str, kind: OperatorKind) -> tuple[Operator, tuple[ShaderBinding, ...]]:
        """One operator for the segment, wired by the container alone, and its bindings."""
        record = self._record
        operator = Operator(node_id, name, kind, [], (), {})
        output_positions = {index: position for position, index in enumerate(dict.fromkeys(record.outputs))}
        bindings, input_names = [], []
        for binding in record.bindings:
            described = self._shader_binding(binding)._replace(output=output_positions.get(binding.resource))
            # What the segment lists neither as an input nor as an output may be read.
            if described.is_read or not described.is_written:
                described = described._replace(input=len(operator.inputs))
                operator.inputs.append(self._read(binding.resource))
                input_names.append(str(binding.descriptor))
            bindings.append(described)
        bound = {binding.resource for binding in record.bindings}
        unbound = [index for index in dict.fromkeys(record.inputs) if index not in bound]
        operator.inputs += map(self._read, unbound)
        operator.input_names = (*input_names, *["unbound"] * len(unbound))
        for index, position in output_positions.items():
            is_known = index < len(self._container.resources)
            result = resource_type(self._container.resources[index]) if is_known else UNKNOWN_TYPE
            operator.outputs.append(Value(f"mrt_{index}", result, operator, position))
            self._flow.write(index, operator.outputs[-1])
        for index in sorted((self._inputs | self._outputs) - bound):
            self._warn("binding-mismatch", f"lists resource {index}, but no descriptor set binds it", node_id)
        return operator, tuple(bindings)

    def _shader_binding(self, binding: Binding) -> ShaderBinding:
        index = binding.resource
        described = ShaderBinding(binding.descriptor, is_read=index in self._inputs, is_written=index in self._outputs)
        if index >= len(self._container.resources):
            return described
        resource = self._container.resources[index]
        return described._replace(
            descriptor_type=resource.descriptor_type,
            format=resource.format,
            strides=resource.strides,
            sampler=resource.sampler,
        )

    def _read(self, index: int) -> Value:
        if constant := self._flow.constant(index):
            return constant
        resource = self._flow.read(index)
        return Value(resource.id, resource.type, resource=resource)

    def _warn(self, code: WarningCode, problem: str, node_id: str | None = None) -> None:
        self._graph.warnings.append(ModelWarning(code, f"segment {self._index} {problem}", node_id))
