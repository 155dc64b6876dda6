"""Standalone SPIR-V modules: a graph for each entry point."""

from __future__ import annotations

from dataclasses import replace

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir import (
    Constant,
    Descriptor,
    Entry,
    Graph,
    Model,
    ModelWarning,
    Module,
    Operator,
    Port,
    Resource,
    Segment,
    TensorType,
)
from vgf_adapter.ir.shader import ModuleNeeds
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.shader_operator import ShaderAttributes, operator_name, spirv_program
from vgf_adapter.spirv.lifting import GraphLifter, Variable
from vgf_adapter.spirv.module import EntryPoint, SpirvModule
from vgf_adapter.spirv.needs import device_needs
from vgf_adapter.spirv.shaders import ShaderModule
from vgf_adapter.support.limits import GRAPH_COST
from vgf_adapter.support.unique_names import UniqueNames

_NEWEST_VERSION = (1, 6)


def read_spirv(name: str, file: Buffer, lift: GraphLifter) -> Model:
    """An entry point that cannot be read becomes a placeholder, unless none can."""
    module = SpirvModule(file.data, file.base, file.budget)
    entry_points = module.graph_entry_points + module.shader_entry_points
    if not entry_points:
        raise file.error("the SPIR-V module has no entry point; it may be cut short", file.size)
    model = Model(name, "spirv", ".".join(map(str, module.version)), [], file_warnings=list(module.warnings))
    if module.version > _NEWEST_VERSION:
        message = f"SPIR-V {model.version} is newer than 1.6, the newest that we know"
        model.file_warnings.append(ModelWarning("newer-version", message))
    reader, graph_ids = _EntryPointReader(module, lift), UniqueNames()
    for index, entry_point in enumerate(entry_points):
        file.budget.spend(GRAPH_COST, None, entry_point.offset)
        stored = Module(name, entry_point.name, "SPIR-V", file.data)
        graph = Graph(graph_ids.claim(entry_point.name or "main"), "spirv", modules=[] if index else [stored])
        operators = reader.operators(graph, entry_point, f"{index}__")
        segment = Segment(index, entry_point.name, "graph" if entry_point.is_graph else "compute", operators, stored)
        segment.needs = reader.needs.get(entry_point.offset, reader.device_needs)
        graph.segments.append(segment)
        model.entries.append(Entry(graph.id, graph))
    if len(reader.errors) == len(entry_points):
        raise reader.errors[0]
    return model


class _EntryPointReader:
    def __init__(self, module: SpirvModule, lift: GraphLifter) -> None:
        self.errors: list[ReadError] = []
        self.device_needs = device_needs(module)
        self.needs: dict[int, ModuleNeeds] = {}
        """Of each shader that has been read, by the offset of its entry point."""
        self._module = module
        self._lift = lift
        self._shaders = ShaderModule(module)
        self._shader_attributes = ShaderAttributes()

    def operators(self, graph: Graph, entry_point: EntryPoint, id_prefix: str) -> list[Operator]:
        """The entry point's operators. Its interface and its warnings go into `graph`."""
        try:
            if entry_point.is_graph:
                return self._graph_operators(graph, entry_point, id_prefix)
            return [self._shader(entry_point, f"{id_prefix}shader")]
        except LimitError:
            raise
        except ReadError as error:
            self.errors.append(error)
            placeholder = Operator(f"{id_prefix}placeholder", "UNREAD_MODULE", "placeholder", [], (), {})
            graph.warnings.append(ModelWarning("module-broken", f"the entry point is broken: {error}", placeholder.id))
            return [placeholder]

    def _graph_operators(self, graph: Graph, entry_point: EntryPoint, id_prefix: str) -> list[Operator]:
        lifted = self._lift(self._module, entry_point, id_prefix, _constant_without_data)
        graph.warnings += lifted.warnings
        if count := len(self._module.graph_constant_ids()):
            message = f"the data of {count} graph constant(s) is not in a SPIR-V file; open the VGF to see it"
            graph.warnings.append(ModelWarning("unknown-value", message))
        for index, variable in enumerate(lifted.inputs):
            resource = Resource(f"{id_prefix}input_{index}", "input", _type(variable))
            if variable.value:
                variable.value.resource = resource
            graph.inputs.append(_port(variable, resource))
        for index, variable in enumerate(lifted.outputs):
            resource = Resource(f"{id_prefix}output_{index}", "output", _type(variable), variable.value)
            graph.outputs.append(_port(variable, resource))
        graph.resources = [port.resource for port in graph.inputs + graph.outputs]
        return lifted.operators

    def _shader(self, entry_point: EntryPoint, node_id: str) -> Operator:
        bindings = self._shaders.used_bindings(entry_point)
        if len(self._module.shader_entry_points) == 1:
            # No variable can belong to another entry point, so those that are only declared are listed too.
            bindings = list(self._shaders.declared_bindings.values())
        program = spirv_program(self._shaders, entry_point)
        self.needs[entry_point.offset] = program.needs
        shader = replace(program.shader, bindings=tuple(sorted(set(bindings))))
        operator = Operator(node_id, operator_name(shader), "shader", [], (), {}, offset=entry_point.offset)
        self._shader_attributes.describe(operator, shader, program)
        return operator


def _constant_without_data(_: int, declared: TensorType, node_id: str) -> Constant:
    return Constant(node_id, declared, None)


def _type(variable: Variable) -> TensorType:
    """The value's, which knows of RESCALE's unsigned flags."""
    return variable.value.type if variable.value else variable.type


def _port(variable: Variable, resource: Resource) -> Port:
    return Port(variable.name, resource, () if variable.descriptor is None else (Descriptor(*variable.descriptor),))
