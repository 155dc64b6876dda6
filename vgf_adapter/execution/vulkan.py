"""The backend that runs a VGF on a Vulkan device, a segment at a time, through Arm's scenario runner.

A segment's module runs as it is stored, so only the tensors that pass between segments can be seen. We follow aliases
and strides ourselves, and give each descriptor memory of its own.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.cuts import Step
from vgf_adapter.execution.device_memory import through_aliases
from vgf_adapter.execution.push_constants import SegmentKey
from vgf_adapter.execution.scenario import Bound, Scenario
from vgf_adapter.execution.stepping import Frame
from vgf_adapter.execution.tensors import Tensor, decoded, temporary_workspace
from vgf_adapter.ir import Graph, Operator, Resource, Segment, Value
from vgf_adapter.ir.editing import copy_graph
from vgf_adapter.ir.walk import resources_behind
from vgf_adapter.vendor_tools.catalogue import SCENARIO_RUNNER
from vgf_adapter.vendor_tools.locating import other_copy_note

_ALIAS = "ALIAS"
"""The name of an operator of ours, whose result is an output that sees a tensor's memory in another form."""


class Vulkan:
    """Makes one call of the scenario runner for each segment."""

    def __init__(self, push_constants: Mapping[SegmentKey, bytes]) -> None:
        self.device: str | None = None
        self._push_constants = push_constants
        self._segments: dict[Operator, Segment] = {}
        self._stored: set[Value] = set()

    def prepare(self, graph: Graph) -> Graph:
        """A copy in which each output is a tensor of the output's own type."""
        if any(resource.table_index is None for resource in graph.resources):
            raise UsageError("cannot run: Vulkan runs whole segments, and this model has been cut inside one")
        graph = copy_graph(graph)
        _read_what_is_overwritten(graph)
        self._segments |= {operator: segment for segment in graph.segments for operator in segment.operators}
        self._stored |= {resource.origin for resource in graph.resources}
        for port in graph.outputs:
            resource = port.resource
            is_moved = any(each.moves_elements for each in resources_behind(resource))
            if is_moved or resource.type != resource.origin.type:
                viewed = Value(resource.id, resource.type, resource=resource)
                alias = Operator(f"{resource.id}__alias", _ALIAS, "tosa", [viewed], ("input",), {})
                alias.outputs.append(Value(resource.id, resource.type, alias))
                graph.segments.append(Segment(len(graph.segments), _ALIAS, "graph", [alias]))
                port.resource = replace(resource, source=alias.outputs[0], is_alias=False)
                self._stored.add(alias.outputs[0])
        return graph

    def shows(self, value: Value) -> bool:
        """Whether a result leaves its segment."""
        return value in self._stored

    def stages(self, graph: Graph) -> list[list[Operator]]:
        """The segments."""
        return [segment.operators for segment in graph.segments]

    def notes(self) -> list[str]:
        """What a report must say of the runs so far."""
        if self.device is None:
            return []
        ran = f"The Vulkan device was {self.device}. Vulkan does not report a broken run-time rule of TOSA."
        return [ran, *filter(None, [other_copy_note(SCENARIO_RUNNER)])]

    def compute(self, frame: Frame, step: Step, _following: Step | None) -> None:
        """Raises `ToolError` if the runner or a driver is missing, or it fails, crashes or takes too long."""
        first, results = step.operators[0], [value for value in step.results if self.shows(value)]
        operands = [value for operator in step.operators for value in operator.inputs]
        entering = [value for value in operands if value.resource]
        if first not in self._segments:
            written = {first.outputs[0]: _elements(frame, entering[0])}
        else:
            given = frame.run.given.get(frame.graph, {})
            if inner := [value.id for value in operands if not value.resource and value.id in given]:
                raise UsageError(f"{inner[0]} cannot be given on Vulkan, as its own segment reads it")
            written = self._dispatch(frame, self._segments[first], entering)
        sources = frame.sources(entering)
        frame.run.finish([_filled(frame, value, written[value], sources) for value in results])

    def _dispatch(self, frame: Frame, segment: Segment, entering: list[Value]) -> dict[Value, bytes]:
        """The packed elements of each result that the segment stores."""
        graph, own = frame.graph, set(segment.operators)
        resources = {resource.table_index: resource for resource in graph.resources}
        read = {cast("Resource", value.resource).table_index: value for value in entering}
        stored = {
            each.table_index: each.source for each in graph.resources if each.source and each.source.producer in own
        }
        bound = []
        for binding in dict.fromkeys(segment.bindings):
            index, row = binding.resource, graph.resource_table[binding.resource]
            if index in read:
                tensor_type, data = resources[index].type, _elements(frame, read[index])
            elif constant := graph.constant_resources.get(index):
                tensor_type, data = constant.type, bytes(constant.data or b"")
            elif index in resources:
                tensor_type, data = resources[index].type, None
            else:
                continue
            bound.append(Bound(binding, row, tensor_type, data, is_written=index in stored))
        with temporary_workspace() as workspace:
            scenario = Scenario(workspace, graph, segment, bound, self._push_constants.get((graph.id, segment.index)))
            self.device = scenario.run()
            return {value: scenario.result(cast("int", index)) for index, value in stored.items()}


def _read_what_is_overwritten(graph: Graph) -> None:
    """A shader may write only a part of a resource, or add to it. So it gets what that memory held before."""
    latest: dict[object, Resource] = {}
    for resource in graph.resources:
        if resource.is_alias:
            continue
        memory = resource.table_index if resource.alias_group is None else ("alias group", resource.alias_group)
        earlier, latest[memory] = latest.get(memory), resource
        writer = resource.source.producer if resource.source else None
        if earlier and writer and writer.shader and earlier.origin.producer is not writer:
            before = replace(resource, source=Value(earlier.id, earlier.type, resource=earlier), is_alias=True)
            writer.inputs = [*writer.inputs, Value(before.id, before.type, resource=before)]


def _elements(frame: Frame, value: Value) -> bytes:
    """The packed elements of an operand, as its resource shows them."""
    tensor = frame.tensor(value.origin)
    return through_aliases(tensor.path.read_bytes()[-tensor.data_bytes :], cast("Resource", value.resource))


def _filled(frame: Frame, value: Value, packed: bytes, sources: tuple[Tensor, ...]) -> Tensor:
    tensor, dtype = frame.tensor(value), value.type.dtype
    array = decoded(packed, dtype).reshape(tensor.shape)
    frame.run.workspace.store(array, dtype, frame.graph, value.id).path.replace(tensor.path)
    tensor.sources = sources
    return tensor
