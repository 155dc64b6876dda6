"""What an application must create and bind to run a VGF. The fields are keys of the report of `inspect --bindings`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from vgf_adapter.analysis.cost.figures import total
from vgf_adapter.ir import Graph, Model, Operator, Segment, TensorType
from vgf_adapter.ir.types import memory_bytes


@dataclass(frozen=True, kw_only=True)
class InSegment:
    """Names the segment that something belongs to."""

    graph: str
    segment: int


@dataclass(frozen=True, kw_only=True)
class BoundPort:
    """An input or an output of a VGF, whose memory a descriptor shows."""

    role: str
    position: int
    name: str
    argument: int | None
    """In a program, its place among the delegate call's arguments: first the inputs, and then the outputs."""
    tensor: str | None
    """The method's tensor that is passed there."""


@dataclass(frozen=True, kw_only=True)
class BindingSummary(InSegment):
    """One descriptor of one segment."""

    set: int
    binding: int
    resource: int
    """Its place in the VGF's resource table."""
    role: str
    descriptor_type: str | None
    format: str
    shape: tuple[int | None, ...] | None
    strides: tuple[int, ...] | None
    """None if it is packed."""
    bytes: int | None
    """With the padding of the strides."""
    alias_group: int | None
    """Resources of one group must be bound to the same memory."""
    sampler: dict[str, str] | None
    ports: tuple[BoundPort, ...]


@dataclass(frozen=True, kw_only=True)
class PushConstantSummary(InSegment):
    """A push-constant range that the file states."""

    offset: int
    size: int
    stage_flags: int


@dataclass(frozen=True, kw_only=True)
class SpirvSummary:
    """What a device must support. A module that is source text, or has no code, adds nothing."""

    capabilities: tuple[str, ...]
    extensions: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PipelineSummary(InSegment, SpirvSummary):
    """What a segment's pipeline is made from."""

    name: str
    kind: str
    call: str | None
    """In a program, the delegate call that runs it."""
    entry_point: str | None
    language: str | None
    """None if the application supplies the code."""
    dispatch: tuple[int, ...] | None
    push_constant_block: str | None
    """What the shader reads, in words."""
    graph_constants: int
    graph_constant_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class BindingsSummary:
    """Each is None unless the bindings were asked for."""

    pipelines: tuple[PipelineSummary, ...] | None = None
    bindings: tuple[BindingSummary, ...] | None = None
    push_constants: tuple[PushConstantSummary, ...] | None = None
    spirv: SpirvSummary | None = None


def summarise_bindings(model: Model) -> BindingsSummary:
    """Of every segment that has a module, in the order that they run."""
    steps = [operator for method in model.methods for operator in method.graph.operators]
    calls = {call.delegate.graph: call for call in reversed(steps) if call.delegate}
    graphs = [graph for graph in model.graphs if graph.encoding == "spirv"]
    segments = [(graph, segment) for graph in graphs for segment in graph.segments]
    return BindingsSummary(
        pipelines=tuple(_pipeline(graph, segment, calls.get(graph)) for graph, segment in segments),
        bindings=tuple(row for graph in graphs for row in _bindings(graph, calls.get(graph))),
        push_constants=tuple(
            PushConstantSummary(graph=graph.id, segment=segment.index, **each._asdict())
            for graph, segment in segments
            for each in segment.push_constants
        ),
        spirv=SpirvSummary(
            capabilities=tuple(sorted({name for _, segment in segments for name in segment.needs.capabilities})),
            extensions=tuple(sorted({name for _, segment in segments for name in segment.needs.extensions})),
        ),
    )


def _pipeline(graph: Graph, segment: Segment, call: Operator | None) -> PipelineSummary:
    shader = segment.operators[0].shader if segment.operators else None
    constants = [graph.constant_resources[index].type for index in segment.graph_constants.values()]
    return PipelineSummary(
        graph=graph.id,
        segment=segment.index,
        name=segment.name,
        kind=segment.kind,
        call=call.id if call else None,
        entry_point=segment.module.entry_point if segment.module else None,
        language=segment.module.language if segment.module else None,
        dispatch=shader.dispatch if shader else None,
        push_constant_block=str(segment.needs.push_constants) if segment.needs.push_constants else None,
        graph_constants=len(constants),
        graph_constant_bytes=total([memory_bytes(each, ()) for each in constants]),
        capabilities=segment.needs.capabilities,
        extensions=segment.needs.extensions,
    )


def _bindings(graph: Graph, call: Operator | None) -> Iterator[BindingSummary]:
    # Unlike the table, these have the sizes that the inputs were given.
    types = {index: constant.type for index, constant in graph.constant_resources.items()}
    types |= {each.table_index: each.type for each in graph.resources if each.table_index is not None}
    by_resource: dict[int | None, list[BoundPort]] = {}
    by_alias_group: dict[int | None, list[BoundPort]] = {}
    for port, bound in zip(graph.inputs + graph.outputs, _ports(graph, call), strict=True):
        by_resource.setdefault(port.resource.table_index, []).append(bound)
        if port.resource.alias_group is not None:
            by_alias_group.setdefault(port.resource.alias_group, []).append(bound)
    for segment in graph.segments:
        for set_index, binding, index in sorted(segment.bindings, key=lambda each: each.descriptor):
            # `check` reports an index that is past the table.
            for row in graph.resource_table[index : index + 1]:
                tensor_type = types.get(index, TensorType("unknown", row.shape))
                yield BindingSummary(
                    graph=graph.id,
                    segment=segment.index,
                    set=set_index,
                    binding=binding,
                    resource=index,
                    role=row.category,
                    descriptor_type=row.descriptor_type,
                    format=row.format,
                    shape=tensor_type.shape,
                    strides=row.strides or None,
                    bytes=memory_bytes(tensor_type, row.strides),
                    alias_group=row.alias_group,
                    sampler=dict(row.sampler) or None,
                    ports=tuple(by_alias_group.get(row.alias_group) or by_resource.get(index, ())),
                )


def _ports(graph: Graph, call: Operator | None) -> Iterator[BoundPort]:
    """ExecuTorch's runtime takes an input by its slot's number, and the outputs in order after all the inputs."""
    tensors = dict(enumerate(value.id for value in call.inputs + call.outputs)) if call else {}
    first_output = len(graph.inputs) + len(graph.dropped_inputs)
    output_positions = range(first_output, first_output + len(graph.outputs))
    for role, ports, arguments in (
        ("input", graph.inputs, graph.argument_positions),
        ("output", graph.outputs, output_positions),
    ):
        for position, (port, argument) in enumerate(zip(ports, arguments, strict=True)):
            passed = argument if call else None
            yield BoundPort(role=role, position=position, name=port.name, argument=passed, tensor=tensors.get(argument))
