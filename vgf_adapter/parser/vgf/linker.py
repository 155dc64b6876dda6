"""Joins a VGF's tables and modules into one graph. Both decoders use it."""

from __future__ import annotations

from vgf_adapter.ir import Descriptor, Entry, Graph, Model, ModelWarning, Port, Resource
from vgf_adapter.parser.vgf.constants import SegmentConstants, implied_bindings, read_constant_table
from vgf_adapter.parser.vgf.modules import Modules
from vgf_adapter.parser.vgf.records import Container
from vgf_adapter.parser.vgf.resources import ResourceFlow
from vgf_adapter.parser.vgf.segments import SegmentLinker
from vgf_adapter.spirv.graphs import GraphLifter
from vgf_adapter.support.limits import OBJECT_COST, Budget

NEWEST_MINOR = 5


def link(name: str, container: Container, lift: GraphLifter, budget: Budget) -> Model:
    """The model that the tables describe. What is wrong in them becomes the graph's warnings."""
    graph = Graph("main", "spirv", modules=[record.module for record in container.modules])
    version = ".".join(map(str, container.version))
    if container.version[1] > NEWEST_MINOR:
        message = f"VGF {version} is newer than the 0.{NEWEST_MINOR} that we know: what it adds is not shown"
        graph.warnings.append(ModelWarning("newer-version", message))
    read_constant_table(container, graph)
    flow, ports = ResourceFlow(container, graph, budget), _Ports(container, budget)
    graph.inputs = [ports.make(port, index, flow.declare_input(index)) for port, index in container.inputs]
    graph.dropped_inputs = container.dropped_inputs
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
        descriptors = tuple(dict.fromkeys(found))
        if descriptors:
            resource.properties["set"] = ", ".join(str(descriptor.set) for descriptor in descriptors)
            resource.properties["binding"] = ", ".join(str(descriptor.binding) for descriptor in descriptors)
        return Port(name, resource, descriptors)
