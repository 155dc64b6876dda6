"""Follows what each entry of a method's value table holds as the method runs, and makes the IR's values for them.

ExecuTorch writes no instruction for a static view of a planned tensor. The view is an entry that is read but never
written, with its base's place, element type and size. The planner gives one place to many tensors in turn, but a base
lives as long as its views. So an entry holds whatever was last put in its place.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager

from vgf_adapter.ir import Constant, Graph, Operator, Port, Resource, Value
from vgf_adapter.ir.graph import Branch, Call, Memory, MutableBuffer
from vgf_adapter.parser.pte.program_schema import SHARED_MEMORY_ID
from vgf_adapter.parser.pte.value_table import MemoryPlace, TensorEntry, ValueTable, stored_constant

# The call that makes a dynamic view. Its result has its base's place, and changes nothing there.
_VIEW_KERNEL = "executorch_prim::et_view"


class MethodTensors:
    """An entry can be written many times, but each of the IR's values is written once."""

    def __init__(self, graph: Graph, values: ValueTable) -> None:
        self._graph = graph
        self._values = values
        self._at_start: dict[int, Value] = {}
        self._current: ChainMap[int, Value] = ChainMap({}, self._at_start)
        self._in_place_at_start: dict[MemoryPlace, Value] = {}
        self._in_place: ChainMap[MemoryPlace, Value] = ChainMap({}, self._in_place_at_start)
        self._views: ChainMap[tuple[int, Value], Value] = ChainMap()
        """By the view's entry and its base."""
        self._buffers: dict[int, Resource] = {}
        self._entries: dict[Value, int] = {}
        self._literal_count = self._view_count = self._scratch_count = 0
        self.computed: set[int] = set()
        """The entries that a kernel or a move gives new content, at any time. A mutable buffer is none of them."""
        self.current_branch: Branch | None = None
        self.without_origin: list[Resource] = []
        """One for each tensor that is read when its memory holds nothing that it could be."""
        self.without_data: list[TensorEntry] = []
        """Weights and starting values whose bytes were not found."""

    def __contains__(self, index: int) -> bool:
        return index in self._current

    def read(self, index: int) -> Value:
        """What an entry holds now. A tensor that nothing has written is a view, a weight or a mutable buffer."""
        own, place = self._current.get(index), self._place(index)
        if place is None:
            if own is None and self._values.is_tensor(index):
                own = self._at_start[index] = self._unwritten(index)
            return own or self._literal(index)
        if own is not None and own.producer is not None and own.producer.name == _VIEW_KERNEL:
            return own
        if place not in self._in_place and (first := self._values.first_tensor_in(place)) not in self.computed:
            # A mutable buffer keeps its place to itself and its views.
            self._start_with(first, self._unwritten(first))
            own = self._current.get(index)
        latest = self._in_place.get(place)
        if latest is None or not (latest is own or self._fits(self._values.tensor(index), latest)):
            unknown = self._resource(f"unknown_{len(self.without_origin)}", index, "unknown")
            self.without_origin.append(unknown)
            return unknown.origin
        return latest if latest is own else self._view(index, latest)

    def possible_base(self, index: int) -> int | None:
        """The entry that fills a tensor's place now, if the tensor could be a view of that in another shape."""
        entry = self._values.tensor(index)
        base = self._in_place.get(entry.place) if entry.place else None
        return self._entries[base] if base and self._fits(entry, base) and base.type != entry.type else None

    def scratch(self, index: int) -> Value:
        """Memory that a call is given to work in. What was there before means nothing."""
        if index in self._current or self._place(index) is None:
            return self.read(index)
        self._scratch_count += 1
        return self._resource(f"scratch_{self._scratch_count - 1}", index, "scratch").origin

    def write(self, index: int, producer: Operator) -> None:
        """Makes an entry the next result of an operator."""
        value = Value(f"value {index}", self._values.type(index), producer, len(producer.outputs))
        producer.outputs.append(value)
        self._describe(value, index)
        self._current[index] = value
        if producer.name != _VIEW_KERNEL and (place := self._place(index)):
            self._in_place[place] = value

    def move(self, source: int, destination: int) -> None:
        """Makes one entry hold what another does."""
        self._current[destination] = value = self.read(source)
        if place := self._place(destination):
            self._in_place[place] = value

    @contextmanager
    def branch(self, branch: Branch) -> Iterator[dict[int, Value]]:
        """Collects what a branch writes, which the other branch must not see."""
        written: dict[int, Value] = {}
        outer = self.current_branch, self._current, self._in_place, self._views
        self.current_branch, self._current = branch, self._current.new_child(written)
        self._in_place, self._views = self._in_place.new_child(), self._views.new_child()
        yield written
        self.current_branch, self._current, self._in_place, self._views = outer

    def add_inputs(self, indexes: tuple[int, ...]) -> None:
        """Adds the method's arguments to its graph."""
        graph = self._graph
        for position, index in enumerate(indexes):
            is_tensor = self._values.is_tensor(index)
            node_id = f"input_{len(graph.inputs)}" if is_tensor else f"scalar_input_{position}"
            resource = Resource(node_id, "input", self._values.type(index), memory=self._memory(index))
            graph.resources.append(resource)
            self._start_with(index, resource.origin)
            self._describe(resource.origin, index)
            if is_tensor:
                graph.inputs.append(Port("", resource))
            else:
                # The runtime refuses any value but the one that the method was exported with.
                resource.fixed_value = self._values.fixed(index)

    def add_outputs(self, indexes: tuple[int, ...]) -> None:
        """Adds the method's results to its graph, and the buffers that it has changed."""
        graph = self._graph
        for position, index in enumerate(indexes):
            is_tensor = self._values.is_tensor(index)
            node_id = f"output_{len(graph.outputs)}" if is_tensor else f"scalar_output_{position}"
            resource = Resource(
                node_id, "output", self._values.type(index), self.read(index), memory=self._memory(index)
            )
            graph.resources.append(resource)
            if is_tensor:
                graph.outputs.append(Port("", resource))
            elif index not in self._current:
                resource.fixed_value = self._values.fixed(index)
        for index, buffer in self._buffers.items():
            final = self.read(index)
            if final is not buffer.origin:
                updated = Resource(f"{buffer.id}_updated", "intermediate", buffer.type, final, buffer=buffer.buffer)
                graph.resources.append(updated)

    def _memory(self, index: int) -> Memory | None:
        """Says so if the application must supply the memory of an input or an output."""
        entry = self._values.tensor(index) if self._values.is_tensor(index) else None
        if entry is None or entry.is_planned or entry.details.storage is not None:
            return None
        return "application"

    def _place(self, index: int) -> MemoryPlace | None:
        return self._values.tensor(index).place if self._values.is_tensor(index) else None

    def _start_with(self, index: int, value: Value) -> None:
        self._at_start[index] = value
        if place := self._place(index):
            self._in_place_at_start[place] = value

    def _fits(self, view: TensorEntry, base: Value) -> bool:
        """A dynamic base has room for its upper bound, of which a view may take less."""
        details, size = self._graph.details(base), view.details.max_bytes
        if view.type.dtype != base.type.dtype or size is None or details.max_bytes is None:
            return False
        return size == details.max_bytes or (details.max_shape is not None and size < details.max_bytes)

    def _view(self, index: int, base: Value) -> Value:
        if (index, base) not in self._views:
            view = Operator(f"view_{self._view_count}", "view", "executorch", [base], ("self",), {})
            view.outputs.append(Value(f"value {index}", self._values.type(index), view))
            self._view_count += 1
            self._graph.segments[0].operators.append(view)
            view.call = Call("view", branch=self.current_branch)
            self._describe(view.outputs[0], index)
            self._views[index, base] = view.outputs[0]
        return self._views[index, base]

    def _resource(self, node_id: str, index: int, memory: Memory | None = None) -> Resource:
        resource = Resource(node_id, "intermediate", self._values.type(index), memory=memory)
        self._graph.resources.append(resource)
        self._describe(resource.origin, index)
        return resource

    def _unwritten(self, index: int) -> Value:
        entry = self._values.tensor(index)
        is_empty = entry.type.element_count == 0
        if is_empty or (entry.details.storage is not None and not entry.is_planned):
            constant = self._constant(entry._replace(stored=b"") if is_empty else entry)
            value = Value(entry.details.name or f"value {index}", entry.type, constant=constant)
        else:
            resource = self._resource(f"buffer_{len(self._buffers)}", index)
            initial = None if entry.details.storage is None else self._constant(entry)
            place = entry.place
            shared_offset = place.offset if place and place.memory_id == SHARED_MEMORY_ID else None
            resource.buffer = MutableBuffer(resource.id, initial, entry.details.name, shared_offset)
            self._buffers[index] = resource
            value = resource.origin
        self._describe(value, index)
        return value

    def _constant(self, entry: TensorEntry) -> Constant:
        constants = self._graph.constants
        constant = stored_constant(entry, f"constant_{len(constants)}")
        constants.append(constant)
        self._graph.tensors[constant.id] = entry.details
        if constant.stored is None:
            self.without_data.append(entry)
        return constant

    def _literal(self, index: int) -> Value:
        constant = self._values.literal_constant(index, f"literal_{self._literal_count}")
        self._literal_count += 1
        return Value(f"value {index}", constant.type, constant=constant)

    def _describe(self, value: Value, index: int) -> None:
        if self._values.is_tensor(index):
            self._graph.tensors[value.id] = self._values.tensor(index).details
            self._entries[value] = index
