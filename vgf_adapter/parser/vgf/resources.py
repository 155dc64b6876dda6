"""What a VGF's resources hold: tensors as they pass through segments and aliases, and constants with any strides."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from vgf_adapter.ir import Constant, Graph, ModelWarning, Resource, TensorType, Value, VulkanResource, WarningCode
from vgf_adapter.ir.constant import stored_size
from vgf_adapter.ir.stored import StoredBytes, fetched
from vgf_adapter.ir.text import vulkan_texts
from vgf_adapter.ir.types import UNKNOWN_TYPE, types_agree
from vgf_adapter.parser.vgf.container import ConstantRecord, Container, element_type
from vgf_adapter.support.limits import OBJECT_COST, Budget

Problem = tuple[WarningCode, str]


def resource_type(record: VulkanResource) -> TensorType:
    """The element type and the shape of a resource."""
    return _tensor_type(record.format, record.shape)


@lru_cache(maxsize=1024)
def _tensor_type(vk_format: str, shape: tuple[int | None, ...]) -> TensorType:
    return TensorType(element_type(vk_format), shape)


class ResourceFlow:
    """Each write makes a new `Resource`, so reused memory and in-place shaders give no cycle."""

    def __init__(self, container: Container, graph: Graph, budget: Budget) -> None:
        self._budget = budget
        self._records = container.resources
        self._graph = graph
        self._inputs = {index for _, index in container.inputs}
        self._outputs = {index for _, index in container.outputs}
        self._current: dict[int, Resource] = {}
        self._versions: Counter[int] = Counter()
        self._last_written: dict[int, Resource] = {}
        """By alias group."""
        self._constants = graph.constant_resources

    def constant(self, index: int) -> Value | None:
        """The constant that is stored for a resource, if any."""
        constant = self._constants.get(index)
        if constant is None or index in self._current:
            return None
        return Value(constant.id, constant.type, constant=constant)

    def declare_input(self, index: int) -> Resource:
        """The resource as the application fills it, before any segment runs."""
        if index not in self._current:
            self._note_write(index, self._add(index, None))
        return self._current[index]

    def read(self, index: int) -> Resource:
        """What the resource holds now, which may have been written through an alias."""
        current, group = self._current.get(index), self._alias_group(index)
        written = None if group is None else self._last_written.get(group)
        if written is not None and not _shows(current, written):
            return self._add(index, Value(written.id, written.type, resource=written), is_alias=True)
        if current is None:
            constant = self.constant(index)
            current = self._add(index, constant)
            if not constant and index < len(self._records):
                message = f"resource {index} is read, but is no input of the model and nothing has written it"
                self._graph.warnings.append(ModelWarning("resource-unwritten", message, current.id))
        return current

    def write(self, index: int, value: Value | None) -> Resource:
        """The resource as it is once a segment has stored the value in it."""
        resource = self._add(index, value or Value("", UNKNOWN_TYPE))
        self._note_write(index, resource)
        return resource

    def _alias_group(self, index: int) -> int | None:
        return self._records[index].alias_group if index < len(self._records) else None

    def _note_write(self, index: int, resource: Resource) -> None:
        if (group := self._alias_group(index)) is not None:
            self._last_written[group] = resource

    def _add(self, index: int, source: Value | None, is_alias: bool = False) -> Resource:
        self._versions[index] += 1
        node_id = f"mrt_{index}" if index not in self._current else f"mrt_{index}__{self._versions[index]}"
        if index in self._constants:
            node_id += "__resource"
        record = self._records[index] if index < len(self._records) else None
        self._budget.spend(OBJECT_COST * (1 + len(record.shape + record.strides) // 2 if record else 1), None, None)
        is_input = index in self._inputs and source is None
        resource = self._current[index] = Resource(
            node_id,
            "input" if is_input else "output" if index in self._outputs else "intermediate",
            resource_type(record) if record else UNKNOWN_TYPE,
            source,
            is_alias,
            vulkan=record,
            table_index=index,
        )
        self._graph.resources.append(resource)
        if record is None:
            message = f"resource {index} is used, but the table has {len(self._records)} entries"
            self._graph.warnings.append(ModelWarning("index-range", message, node_id))
        else:
            facts = {"element type": resource.type.dtype, "category": record.category, **vulkan_texts(record)}
            if unknown := [f"{key} is {text}" for key, text in facts.items() if text.startswith("unknown")]:
                self._graph.warnings.append(ModelWarning("unknown-value", f"the resource's {unknown[0]}", node_id))
        return resource


def _shows(resource: Resource | None, written: Resource) -> bool:
    """Whether a resource already stands for what was last written to its alias group."""
    if resource is None:
        return False
    if resource is written or (resource.role == "input" and written.role == "input"):
        return True
    return resource.is_alias and resource.source is not None and resource.source.resource is written


def read_constant_table(container: Container, graph: Graph) -> None:
    """Fills `graph.constants`. One whose bytes do not fit its type gets a warning, and unknown values."""
    for index, record in enumerate(container.constants):
        constant = Constant(f"mrt_{record.resource}", UNKNOWN_TYPE, None, sparsity_dimension=record.sparsity_dimension)
        graph.constants.append(constant)
        if problem := _fill(constant, record, container.resources):
            graph.warnings.append(ModelWarning(problem[0], f"constant {index} {problem[1]}", constant.id))
    pairs = zip(container.constants, graph.constants, strict=True)
    graph.constant_resources = {record.resource: constant for record, constant in pairs}


def _fill(constant: Constant, record: ConstantRecord, resources: list[VulkanResource]) -> Problem | None:
    if record.resource >= len(resources):
        return "index-range", f"names resource {record.resource}, but there are {len(resources)}"
    resource = resources[record.resource]
    constant.type = resource_type(resource)
    size = stored_size(constant.type, packed=False)
    if size is None:
        return "unknown-value", f"has the type {constant.type}, so its values are unknown"
    if resource.strides and size and resource.shape:
        return _fill_strided(constant, record.data, resource, size)
    if size != len(record.data):
        return "constant-size", f"has {len(record.data)} bytes, but {constant.type} takes {size}"
    constant.stored = record.data
    return None


def _fill_strided(constant: Constant, data: StoredBytes, resource: VulkanResource, packed_size: int) -> Problem | None:
    shape, strides = tuple(extent or 0 for extent in resource.shape), resource.strides
    layout = _layout_of(shape, strides, packed_size // math.prod(shape)) if len(strides) == len(shape) else None
    if layout is None or layout.overlaps:
        return "constant-invalid", f"has the strides {list(strides)}, which do not fit {constant.type}"
    # The padding after the last row may be stored or left out.
    with_padding = max(extent * stride for extent, stride in zip(shape, strides, strict=True))
    if not layout.span <= len(data) <= max(layout.span, with_padding):
        wanted = f"{constant.type} with the strides {list(strides)} takes {layout.span}"
        return "constant-size", f"has {len(data)} bytes, but {wanted}"
    constant.stored = GatheredBytes(data, layout) if layout.outer else data[:packed_size]
    return None


def implied_bindings(used_ids: set[int], container: Container, graph: Graph) -> dict[int, int]:
    """Before VGF 0.5, a graph constant's id is its index in the table. `used_ids` are those of every module.

    With several segments, converters 0.7 to 0.9 skip numbers, so that ids run past the table. An id that is
    still in range then names another operator's weights; only the order holds.
    """
    ids, count = sorted(used_ids), len(container.constants)
    if len(container.segments) == 1 or not ids or ids[-1] < count:
        return {i: i for i in ids}
    is_ordered = len(ids) == count
    outcome = "They are shown in the table's order" if is_ordered else "Their values cannot be told"
    message = (
        f"the modules use constants {ids[0]} to {ids[-1]}, but the table has {count}: a known fault of"
        f" converters 0.7 to 0.9. {outcome}; convert the model again to be sure"
    )
    graph.warnings.append(ModelWarning("constant-renumbered", message))
    return {graph_constant_id: index for index, graph_constant_id in enumerate(ids)} if is_ordered else {}


class SegmentConstants:
    """One module can run in several segments, with other weights in each."""

    def __init__(self, index: int, bindings: dict[int, int], graph: Graph) -> None:
        self._name = f"segment {index}"
        self._indexes = bindings
        self._graph = graph
        self.bound: dict[int, int] = {}
        """The index in the constant table of each graph constant that has been given data, by its id."""

    def bind(self, graph_constant_id: int, declared: TensorType, node_id: str) -> Constant:
        """The segment's `ConstantBinder`. Without data that fits, the constant's values are unknown."""
        index, table = self._indexes.get(graph_constant_id), self._graph.constants
        problem: Problem
        if index is None:
            problem = "constant-unbound", "is bound to no data"
        elif index >= len(table):
            problem = "constant-unbound", f"is bound to constant {index}, but the table has {len(table)}"
        elif not types_agree(declared, table[index].type):
            problem = "type-mismatch", f"is {declared} in the module, but {table[index].type} in the table"
        else:
            stored, self.bound[graph_constant_id] = table[index], index
            if stored.stored is None or (stored.type.shape == () and declared.shape == (1,)):
                return replace(stored, type=declared)
            return stored
        message = f"graph constant {graph_constant_id} of {self._name} {problem[1]}"
        self._graph.warnings.append(ModelWarning(problem[0], message, node_id))
        return Constant(node_id, declared, None)


class Layout(NamedTuple):
    """Where a tensor's elements lie: in runs of `run_bytes`, one for each index into the outer dimensions."""

    run_bytes: int
    outer: tuple[tuple[int, int], ...]
    """(extent, stride in bytes) of each outer dimension, outermost first. Empty for a packed tensor."""

    @property
    def span(self) -> int:
        """The bytes from the start of the first element to the end of the last."""
        return self.run_bytes + sum((extent - 1) * stride for extent, stride in self.outer)

    @property
    def overlaps(self) -> bool:
        """Whether two elements may share bytes, which Vulkan does not allow."""
        covered = self.run_bytes
        for stride, extent in sorted((stride, extent) for extent, stride in self.outer):
            if stride < covered:
                return True
            covered += (extent - 1) * stride
        return False

    def run_offset(self, run: int) -> int:
        """Where a run starts, given its place in row-major order."""
        offset = 0
        for extent, stride in reversed(self.outer):
            run, index = divmod(run, extent)
            offset += index * stride
        return offset


def _layout_of(shape: tuple[int, ...], strides: tuple[int, ...], element_bytes: int) -> Layout:
    """Joins the inner dimensions that are packed into one run. There must be a stride for each dimension."""
    outer = [(extent, stride) for extent, stride in zip(shape, strides, strict=True) if extent != 1]
    run_bytes = element_bytes
    while outer and outer[-1][1] == run_bytes:
        run_bytes *= outer.pop()[0]
    return Layout(run_bytes, tuple(outer))


class GatheredBytes:
    """A strided constant's elements as if they were packed. It is the IR's `DeferredBytes`, so it reads lazily."""

    def __init__(self, stored: StoredBytes, layout: Layout, part: range | None = None) -> None:
        self._stored = stored
        self._layout = layout
        whole = range(layout.run_bytes * math.prod(extent for extent, _ in layout.outer))
        self._part = whole if part is None else part

    def __len__(self) -> int:
        return len(self._part)

    def __getitem__(self, part: slice, /) -> GatheredBytes:
        return GatheredBytes(self._stored, self._layout, self._part[part])

    def __bytes__(self) -> bytes:
        if not self._part:
            return b""
        size = self._layout.run_bytes
        first, skipped = divmod(self._part.start, size)
        offsets = [self._layout.run_offset(run) for run in range(first, (self._part.stop - 1) // size + 1)]
        start = min(offsets)
        covering = fetched(self._stored[start : max(offsets) + size])
        joined = b"".join(covering[offset - start : offset - start + size] for offset in offsets)
        return joined[skipped : skipped + len(self._part)]
