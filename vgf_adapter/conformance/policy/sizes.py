"""Gives a dynamic model the sizes that a target file's `check_at` keys ask for."""

from __future__ import annotations

from vgf_adapter.conformance.policy.subjects import Subject, subjects
from vgf_adapter.conformance.policy.tensors import entry_positions
from vgf_adapter.conformance.target_file import TargetFile
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model

_Shapes = dict[tuple[Graph, str], tuple[int, ...]]
"""By the graph and the node id of each input."""


def at_checked_sizes(model: Model, file: TargetFile) -> Model:
    """Raises `UsageError` if a `check_at` contradicts its input. Inputs that are static keep their sizes."""
    shapes: _Shapes = {}
    for subject in subjects(model, file):
        shapes |= _wanted_shapes(subject)
    if not shapes:
        return model
    from vgf_adapter.transforms.shapes import bind_inputs

    try:
        return bind_inputs(model, shapes)
    except UsageError as error:
        raise UsageError(f"the target file's check_at does not fit: {error.reason}") from error


def _wanted_shapes(subject: Subject) -> _Shapes:
    """There are none if the entries differ from the inputs in number, which is a finding of its own."""
    entries = subject.policy.inputs or []
    graph_by_port = {port: entry.graph for entry in subject.entries for port in entry.graph.inputs}
    ports = list(graph_by_port)
    if len(entries) != len(ports):
        return {}
    shapes = {}
    for port, position in zip(ports, entry_positions(subject, ports, entries), strict=True):
        shape = entries[position].check_at
        if shape is not None and port.type.element_count is None:
            shapes[graph_by_port[port], port.resource.id] = tuple(shape)
    return shapes
