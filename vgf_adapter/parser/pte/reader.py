"""Reads an ExecuTorch program: its methods, and the graphs of its VGF delegates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir import Delegate, Graph, Model, ModelWarning
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.detection import is_bundled_program, is_program, is_vgf
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.names import UniqueNames
from vgf_adapter.parser.pte import schema
from vgf_adapter.parser.pte.instructions import Instruction, read_chains
from vgf_adapter.parser.pte.methods import read_method
from vgf_adapter.parser.pte.storage import ExternalStorage, ProgramStorage
from vgf_adapter.parser.pte.values import ValueTable
from vgf_adapter.support.limits import GRAPH_COST, MAX_NAME_BYTES, OBJECT_COST

VgfReader = Callable[[str, Buffer], Model]


def read_pte(name: str, file: Buffer, read_vgf: VgfReader, path: str | None = None) -> Model:
    """Reads a `.pte` or a `.bpte`, with an entry for each method. `path` tells where to look for a `.ptd`."""
    if is_bundled_program(file.head(8)):
        file = _bundled_program(file)
    program = file.root()
    model = Model(name, "pte", str(file.head(8)[4:], "ascii"), [])
    if model.version != schema.PROGRAM_IDENTIFIER:
        message = f"the program's format is {model.version}, and we know only {schema.PROGRAM_IDENTIFIER}"
        model.file_warnings.append(ModelWarning("newer-version", message))
    plans = program.tables(schema.Program.EXECUTION_PLAN)
    if not plans:
        raise ReadError("this ExecuTorch program has no method")
    storage, external, graph_ids = ProgramStorage(program), ExternalStorage(path), UniqueNames()
    delegate_reader = _DelegateReader(name, storage, graph_ids, read_vgf)
    for plan in plans:
        method_name, chains = plan.string(schema.ExecutionPlan.NAME), read_chains(plan)
        graph = Graph(graph_ids.claim(f"{method_name} overview"), "executorch")
        delegates = delegate_reader.read(method_name, plan, chains, graph.warnings)
        model.entries.append(read_method(graph, plan, chains, delegates, ValueTable(plan, storage, external)))
    model.named_data = storage.named_data() | _external_backend_data(model, external)
    return model


def _bundled_program(bundle: Buffer) -> Buffer:
    program = bundle.root().view(schema.BundledProgram.PROGRAM)
    if program is None or not is_program(program.head(8)):
        raise bundle.error("this bundled program holds no ExecuTorch program", 0)
    return program


def _external_backend_data(model: Model, external: ExternalStorage) -> dict[str, StoredBytes]:
    """What is in the `.ptd` and is no tensor of a method. Only backends other than VGF keep data there."""
    if all(delegate.holds_tosa for delegate in model.delegates):
        return {}
    tensors = {details.name for method in model.methods for details in method.graph.tensors.values()}
    return {key: data for key, data in external.entries.items() if key not in tensors}


class _DelegateReader:
    """Reads delegates and their graphs, and each blob once however many delegates share it."""

    def __init__(self, name: str, storage: ProgramStorage, graph_ids: UniqueNames, read_vgf: VgfReader) -> None:
        self._name = name
        self._storage = storage
        self._graph_ids = graph_ids
        self._read_vgf = read_vgf
        self._seen: set[tuple[int, int]] = set()
        self._blobs: dict[tuple[int, int], Model | ReadError] = {}

    def read(
        self, method: str, plan: Table, chains: list[list[Instruction]], warnings: list[ModelWarning]
    ) -> list[Delegate]:
        """The delegates of one method, in the order of their table. A VGF that cannot be read adds a warning."""
        tables = plan.tables(schema.ExecutionPlan.DELEGATES)
        delegates = [_delegate(table, method, index) for index, table in enumerate(tables)]
        for index in _run_order(chains, len(tables)):
            delegate, data = delegates[index], self._storage.delegate_data(tables[index])
            delegate.stored, delegate.blob = data.stored, (data.base, data.size)
            if delegate.holds_tosa:
                self._add_graph(delegate, data, warnings)
            else:
                self._count_blob(data)
        return delegates

    def _add_graph(self, delegate: Delegate, data: Buffer, warnings: list[ModelWarning]) -> None:
        graph_id = self._graph_ids.claim(f"{delegate.method} delegate {delegate.index}")
        data.spend(GRAPH_COST, 0)
        is_shared = not self._count_blob(data)
        if (data.base, data.size) not in self._blobs:
            self._blobs[data.base, data.size] = self._read_blob(data)
        vgf = self._blobs[data.base, data.size]
        if isinstance(vgf, ReadError):
            warnings.append(ModelWarning("delegate-broken", f"{graph_id} cannot be read: {vgf}"))
            return
        if is_shared:
            # Reading it again is free, but drawing and checking it again are not.
            graph = vgf.graphs[0]
            data.budget.count_operators(len(graph.operators), None, data.base)
            parts = len(graph.operators) + len(graph.resources) + len(graph.constants) + len(graph.warnings)
            data.spend(OBJECT_COST * parts, 0)
        delegate.version, delegate.graph = vgf.version, replace(vgf.graphs[0], id=graph_id)

    def _count_blob(self, data: Buffer) -> bool:
        """Counts a blob against the limit on work, so that blobs cannot overlap endlessly. False if it was seen."""
        if (data.base, data.size) in self._seen:
            return False
        self._seen.add((data.base, data.size))
        data.spend_on_stored_data(data.size, 0)
        return True

    def _read_blob(self, data: Buffer) -> Model | ReadError:
        if not is_vgf(data.head(4)):
            return data.error("its data is no VGF", 0)
        try:
            return self._read_vgf(self._name, data)
        except LimitError:
            raise
        except ReadError as error:
            return error


def _delegate(table: Table, method_name: str, index: int) -> Delegate:
    specs = []
    for spec in table.tables(schema.BackendDelegate.COMPILE_SPECS):
        value = spec.view(schema.CompileSpec.VALUE)
        spec.buffer.spend(value.size if value else 0, spec.position)
        specs.append((spec.string(schema.CompileSpec.KEY), bytes(value.stored) if value else b""))
    targets = [str(value[:MAX_NAME_BYTES], "utf-8", "replace") for key, value in specs if key == "tosa_spec"]
    backend = table.string(schema.BackendDelegate.ID)
    return Delegate(backend, method_name, index, targets[0] if targets else None, compile_specs=tuple(specs))


def _run_order(chains: list[list[Instruction]], count: int) -> list[int]:
    """The indexes of the delegates in the order of their first calls, which need not be that of their table."""
    steps = [step for chain in chains for step in chain if step.kind == schema.InstructionArguments.DELEGATE_CALL]
    called = [step.target for step in steps if step.target < count]
    return list(dict.fromkeys([*called, *range(count)]))
