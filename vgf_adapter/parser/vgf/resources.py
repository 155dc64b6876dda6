"""Follows a VGF's resources and aliases through its segments, in the order that they run."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

from vgf_adapter.ir import Graph, ModelWarning, Resource, TensorType, Value, VulkanResource
from vgf_adapter.ir.text import vulkan_texts
from vgf_adapter.ir.types import UNKNOWN_TYPE
from vgf_adapter.parser.vgf.records import Container, element_type
from vgf_adapter.support.limits import OBJECT_COST, Budget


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
