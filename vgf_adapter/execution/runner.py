"""Prepares an entry once, and runs it any number of times."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.backends import REFERENCE, BackendChoice
from vgf_adapter.execution.cuts import Cut, Plan
from vgf_adapter.execution.interface import TensorKey, made_calls, shown_graphs, tensor_results
from vgf_adapter.execution.obstacles import faults, has_static_shapes, is_rule_on_values, refuse, require_room
from vgf_adapter.execution.stepping import Backend, Frame, OperatorFailedError, Run
from vgf_adapter.execution.tensors import Tensor, Workspace, temporary_workspace
from vgf_adapter.ir import Entry, Graph, Model, Operator, Resource, Value
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.lookup import select_method
from vgf_adapter.support.units import listed, plural
from vgf_adapter.transforms.tosa_terms import UnwritableError
from vgf_adapter.transforms.variables import variable_declarations

Given = Sequence[Array] | Mapping[TensorKey, Array]
"""An array for each input in order, or for any tensors by their keys."""
State = dict[tuple[str, str], Array]
"""What runs have left in a model's buffers and variables. An empty one stands for the initial state."""
Progress = Callable[[float], None]
"""Is told the share of the work that is done, from 0 to 1."""


@contextmanager
def prepare(
    model: Model, entry: Entry, input_shapes: Sequence[tuple[int, ...]], backend: BackendChoice = REFERENCE
) -> Iterator[Runner]:
    """A runner for inputs of these shapes, whose files go when the block ends. `require_runnable` comes first."""
    if entry.graph.is_method:
        model = select_method(model, entry.name)
    if not _is_static(entry):
        from vgf_adapter.transforms.shapes import bind_inputs

        ports, position = entry.graph.inputs, model.entries.index(entry)
        shapes = {(entry.graph, port.resource.id): shape for port, shape in zip(ports, input_shapes, strict=True)}
        model = bind_inputs(model, shapes)
        entry = model.entries[position]
    with temporary_workspace() as workspace:
        yield Runner(model, entry, backend.make(model, entry, workspace))


class Runner:
    """An entry that is ready to run. Runs share nothing that changes, so several threads may make them at once."""

    def __init__(self, model: Model, entry: Entry, backend: Backend) -> None:
        self.model = model
        """With every size known. Of a program, only the method that runs."""
        self.entry = entry
        self._faults = faults(model, entry)
        # A run goes ahead up to the operator whose constant breaks a run-time rule, as it would with other data.
        refuse([fault for fault in self._faults if not is_rule_on_values(fault)])
        if not _is_static(entry):
            refuse(self._faults)
            raise UsageError("cannot run: the inputs do not tell the size of every tensor")
        self.backend = backend
        with _as_our_errors():
            self.graph = entry.graph if entry.graph.is_method else backend.prepare(entry.graph)
            """The entry's, in the form that runs. Its tensors are the ones that a run gives."""
            calls = [call for call in made_calls(self.graph) if call.delegate]
            self._delegates = {call: backend.prepare(call.subgraphs[0][1]) for call in calls}
        self._graphs = {graph.id: graph for graph in [self.graph, *self._delegates.values()]}
        self._stages = cache(self._find_stages)
        self._plans: dict[Cut, Plan] = {}
        self.inputs: list[TensorKey] = [(self.graph.id, port.resource.id) for port in self.graph.inputs]
        self.outputs: list[TensorKey] = [(self.graph.id, port.resource.origin.id) for port in self.graph.outputs]
        self.values = {(self.graph.id, port.resource.id): port.resource.origin for port in self.graph.inputs}
        """Every input, and every result that can be seen, in program order. A delegate's come before its call's."""
        self.unmeasured: dict[TensorKey, Value] = {}
        """The results that the backend does not show."""
        for key, value in self._results(self.graph):
            is_shown = self._graphs[key[0]].is_method or backend.shows(value)
            (self.values if is_shown else self.unmeasured)[key] = value

    def compute(
        self, given: Given, wanted: Sequence[TensorKey] | None = None, state: State | None = None
    ) -> list[Array]:
        """The outputs, or else the `wanted` tensors, in memory. It is `run` in all else."""
        with self.run(given, wanted, state=state) as tensors:
            keys = self.outputs if wanted is None else wanted
            if missing := [key for key in keys if key not in tensors]:
                raise UsageError(f"{missing[0][1]} lies in a branch that was not taken")
            return [tensors[key].array() for key in keys]

    @contextmanager
    def run(
        self,
        given: Given,
        wanted: Collection[TensorKey] | None = None,
        *,
        watch: Callable[[Tensor], None] | None = None,
        state: State | None = None,
    ) -> Iterator[dict[TensorKey, Tensor]]:
        """Gives the `wanted` tensors in program order, but none of a branch that was not taken.

        Only what they depend on is computed. Without `wanted`, the whole entry runs, gives its outputs, and updates
        `state`. `watch` is shown each tensor that is given or computed, whose file may go once it returns.

        Raises `OperatorFailedError` for a broken run-time rule. Any other failure is one of our own errors.
        """
        arrays = given if isinstance(given, Mapping) else dict(zip(self.inputs, given, strict=True))
        keys = self.outputs if wanted is None else wanted
        plan = self._plan(Cut(frozenset(arrays), frozenset(keys), wanted is None, watch is not None))
        with temporary_workspace() as workspace:
            run = Run(plan, self.backend, workspace, watch)
            with _as_our_errors():
                self._store_given(run, arrays)
                self._load_state(run, state or {})
                frame = self._take_steps(run)
            for key, port in zip(self.outputs, self.graph.outputs, strict=True):
                if key in plan.cut.wanted and key not in run.wanted:
                    run.wanted[key] = frame.tensor(port.resource.origin)
            if state is not None and wanted is None:
                state |= self._final_state(frame)
            yield run.wanted

    def notes(self) -> Iterator[str]:
        """What a report must say of how the runs so far were computed, and of what they did not show."""
        yield from self.backend.notes()
        if hidden := [tensor_id for _, tensor_id in self.unmeasured]:
            count = plural(len(hidden), "tensor")
            yield f"Not measured, as Vulkan shows none inside a segment: {count} ({listed(hidden, 5)})."

    def require_shown(self, keys: Collection[TensorKey], option: str) -> None:
        """Raises `UsageError` if some tensors were asked for, and the backend shows none of them."""
        if keys and all(key in self.unmeasured for key in keys):
            raise UsageError(
                f"{option}: {next(iter(keys))[1]} lies inside a segment, where Vulkan shows no tensor;"
                " `convert --to NODE -o part.tosa` or `--from NODE` writes a part for the reference model to run"
            )

    def _results(self, graph: Graph) -> Iterator[tuple[TensorKey, Value]]:
        for operator in graph.operators:
            if operator in self._delegates:
                yield from self._results(self._delegates[operator])
            yield from (((graph.id, value.id), value) for value in tensor_results([operator]))

    def _find_stages(self, graph: Graph) -> Sequence[Sequence[Operator]]:
        return [[call] for call in made_calls(graph)] if graph.is_method else self.backend.stages(graph)

    def _plan(self, cut: Cut) -> Plan:
        if cut not in self._plans:
            for graph_id, tensor_id in (cut.given | cut.wanted.difference(self.outputs)) - self.values.keys():
                raise UsageError(f"{tensor_id} of {graph_id} is no input and no result of this run")
            require_room(self.entry, cut.wanted)
            self._plans[cut] = Plan(cut, self.graph, self._delegates, self._stages)
        return self._plans[cut]

    def _store_given(self, run: Run, arrays: Mapping[TensorKey, Array]) -> None:
        for key, array in arrays.items():
            graph, value = self._graphs[key[0]], self.values[key]
            # The reference model takes an array of any shape without a word.
            if value.type.element_count is not None and array.shape != value.type.shape:
                raise UsageError(f"{value.id} is {value.type}, but its array has the shape {list(array.shape)}")
            tensor = run.workspace.store(array, value.type.dtype, graph, value.id)
            run.given.setdefault(graph, {})[value.id] = tensor
            run.finish([tensor])

    def _take_steps(self, run: Run) -> Frame:
        try:
            frame = Frame(run, self.graph, {}).take_steps()
        except OperatorFailedError:
            run.catch_up()
            raise
        except ToolError:
            refuse(self._faults)
            raise
        refuse(self._faults)
        run.catch_up()
        return frame

    def _load_state(self, run: Run, state: State) -> None:
        for resource in self.graph.resources:
            if resource.buffer and (key := self._buffer_key(resource)) in state:
                run.buffers[resource.buffer.node_id] = state[key]
        for name, declaration in variable_declarations(self.model.graphs).items():
            (value,) = declaration.outputs
            array = state.get(("variable", name), value.constant.numpy() if value.constant else None)
            run.variables[name] = _variable(run.workspace, self.graph, declaration, array)

    def _final_state(self, frame: Frame) -> State:
        variables = frame.run.variables
        state = {("variable", name): tensor.array() for name, tensor in variables.items() if tensor.path.exists()}
        updated = [resource for resource in self.graph.resources if resource.buffer and resource.source]
        return state | {self._buffer_key(resource): frame.array(resource.origin) for resource in updated}

    def _buffer_key(self, resource: Resource) -> tuple[str, str]:
        assert resource.buffer is not None
        if resource.buffer.shared_offset is not None:
            return "shared buffer", str(resource.buffer.shared_offset)
        return f"buffer of {self.graph.id}", resource.buffer.node_id


def _variable(workspace: Workspace, graph: Graph, declaration: Operator, array: Array | None) -> Tensor:
    (value,) = declaration.outputs
    if array is None:
        return Tensor(workspace.new_path(".npy"), value.type, graph, declaration.id)
    return workspace.store(array, value.type.dtype, graph, declaration.id)


def _is_static(entry: Entry) -> bool:
    """A CPU call takes tensors of any size, so only those of TOSA operators must be known."""
    return all(has_static_shapes(graph) for graph in shown_graphs(entry) if not graph.is_method)


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise UsageError("cannot run: its regions are nested too deeply to follow") from error
    except UnwritableError as error:
        raise UsageError(f"cannot run: {error.part}: {error.obstacle}") from error
