"""Finds the data of each graph constant in a VGF's constant table."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from vgf_adapter.ir import Constant, Graph, ModelWarning, TensorType, WarningCode
from vgf_adapter.ir.constant import stored_size
from vgf_adapter.ir.types import UNKNOWN_TYPE, signless
from vgf_adapter.parser.vgf.records import ConstantRecord, Container, SegmentRecord
from vgf_adapter.parser.vgf.resources import resource_type


def read_constant_table(container: Container, graph: Graph) -> None:
    graph.constants = [_constant(i, record, container, graph) for i, record in enumerate(container.constants)]


def _constant(index: int, record: ConstantRecord, container: Container, graph: Graph) -> Constant:
    constant = Constant(f"mrt_{record.resource}", UNKNOWN_TYPE, None, sparsity_dimension=record.sparsity_dimension)
    problem: tuple[WarningCode, str]
    if record.resource >= len(container.resources):
        problem = "index-range", f"names resource {record.resource}, but there are {len(container.resources)}"
    else:
        constant.type = resource_type(container.resources[record.resource])
        size = stored_size(constant.type, packed=False)
        if size == len(record.data):
            constant.data = record.data
            return constant
        if size is None:
            problem = "unknown-value", f"has the type {constant.type}, so its values are unknown"
        else:
            problem = "constant-size", f"has {len(record.data)} bytes, but {constant.type} takes {size}"
    graph.warnings.append(ModelWarning(problem[0], f"constant {index} {problem[1]}", constant.id))
    return constant


@lru_cache(maxsize=1024)
def types_agree(declared: TensorType, stored: TensorType) -> bool:
    """Whether a module's type can stand for a resource's. What is unknown disagrees with nothing."""
    dtypes = {signless(declared.dtype), signless(stored.dtype)}
    if len(dtypes) > 1 and not any(dtype.startswith("unknown") for dtype in dtypes):
        return False
    if declared.shape is None or stored.shape is None:
        return True
    # SPIR-V has no rank 0, and writes [1].
    ours, theirs = declared.shape or (1,), stored.shape or (1,)
    return len(ours) == len(theirs) and all(None in (a, b) or a == b for a, b in zip(ours, theirs, strict=True))


class SegmentConstants:
    """One module can run in several segments, with other weights in each."""

    def __init__(self, index: int, segment: SegmentRecord, graph: Graph, used_ids: list[int]) -> None:
        self._name = f"segment {index}"
        self._graph = graph
        bindings = segment.constant_bindings
        self._indexes = self._implied_bindings(sorted(set(used_ids))) if bindings is None else bindings

    def _implied_bindings(self, ids: list[int]) -> dict[int, int]:
        """Before VGF 0.5 an id is a table index, but with several segments converters number on past it."""
        count = len(self._graph.constants)
        if len(ids) != count or not ids or ids[0] < count:
            return {i: i for i in ids}
        message = (
            f"{self._name} uses constants {ids[0]} to {ids[-1]}, but the table has {count}: a known fault of"
            " converters 0.7 to 0.9. They are shown in the table's order; convert the model again to be sure"
        )
        self._graph.warnings.append(ModelWarning("constant-renumbered", message))
        return {graph_constant_id: index for index, graph_constant_id in enumerate(ids)}

    def bind(self, graph_constant_id: int, declared: TensorType, node_id: str) -> Constant:
        index, table = self._indexes.get(graph_constant_id), self._graph.constants
        problem: tuple[WarningCode, str]
        if index is None:
            problem = "constant-unbound", "is bound to no data"
        elif index >= len(table):
            problem = "constant-unbound", f"is bound to constant {index}, but the table has {len(table)}"
        elif not types_agree(declared, table[index].type):
            problem = "type-mismatch", f"is {declared} in the module, but {table[index].type} in the table"
        else:
            stored = table[index]
            if stored.data is None or (stored.type.shape == () and declared.shape == (1,)):
                return replace(stored, type=declared)
            return stored
        message = f"graph constant {graph_constant_id} of {self._name} {problem[1]}"
        self._graph.warnings.append(ModelWarning(problem[0], message, node_id))
        return Constant(node_id, declared, None)
