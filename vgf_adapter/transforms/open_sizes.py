"""What a caller needs before it imports shape inference, which a static model never does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from vgf_adapter.ir import Graph, Model

InputShapes = Sequence[str | Sequence[int]] | Mapping[str, str | Sequence[int]]
"""By position or by name. A shape is a list of sizes, or text as `--input-shape` takes it."""


def has_open_sizes(model: Model) -> bool:
    """Whether any tensor's rank, or any of its sizes, is not known."""
    return any(map(_has_open_sizes, model.all_graphs))


def _has_open_sizes(graph: Graph) -> bool:
    if any(resource.type.element_count is None for resource in graph.resources):
        return True
    return any(result.type.element_count is None for operator in graph.operators for result in operator.outputs)
