"""Reads an ExecuTorch program: its methods, and the graphs of its delegates."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir import Delegate, Graph, Method, Model, ModelWarning, Operator, Segment
from vgf_adapter.ir.editing import copy_model
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.detection import binary_format, is_bundled_program, is_program
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.pte import program_schema as schema
from vgf_adapter.parser.pte.calls import CallReader, Instruction, read_chains
from vgf_adapter.parser.pte.ethos_u import add_scratch_bytes
from vgf_adapter.parser.pte.memory import MethodTensors
from vgf_adapter.parser.pte.program_schema import InstructionArguments
from vgf_adapter.parser.pte.storage import ExternalStorage, ProgramStorage, read_data_file
from vgf_adapter.parser.pte.value_table import TensorEntry, ValueTable
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import GRAPH_COST, MAX_NAME_BYTES, MAX_TEXT_BYTES, OBJECT_COST
from vgf_adapter.support.unique_names import UniqueNames
from vgf_adapter.support.units import listed, plural

PayloadReader = Callable[[str, Buffer], Model]
"""Reads a VGF or a TOSA flatbuffer."""

# A pytree lists a dictionary's keys as its `context`: JSON inside a JSON string.
_DICTIONARY_KEYS = re.compile(r'"context": "\[((?:[^"\\]|\\.)+)\]"')


def read_pte(name: str, file: Buffer, read_payload: PayloadReader, path: str | None = None) -> Model:
    """Reads a `.pte` or a `.bpte`, with an entry for each method. `path` tells where to look for a `.ptd`."""
    if is_bundled_program(file.head(8)):
        file = _bundled_program(file)
    program = file.root()
    model = Model(name, "pte", str(file.head(8)[4:], "ascii"), [])
    if model.version != schema.PROGRAM_IDENTIFIER:
        message = f"the program's format is {model.version}, and we know only {schema.PROGRAM_IDENTIFIER}"
        model.file_warnings.append(ModelWarning("newer-version", message))
    plans = program.tables(schema.PROGRAM.execution_plan)
    if not plans:
        raise ReadError("this ExecuTorch program has no method")
    storage, external, graph_ids = ProgramStorage(program), cache(lambda: read_data_file(path)), UniqueNames()
    delegate_reader = _DelegateReader(name, storage, graph_ids, read_payload)
    for plan in plans:
        method_name, chains = plan.string(schema.EXECUTION_PLAN.name), read_chains(plan)
        graph = Graph(graph_ids.claim(f"{method_name} overview"), "executorch")
        delegates = delegate_reader.read(method_name, plan, chains, graph.warnings)
        model.entries.append(_read_method(graph, plan, chains, delegates, ValueTable(plan, storage, external)))
    model.named_data = storage.named_data() | _external_backend_data(model, external)
    add_scratch_bytes(model.delegates, model.named_data)
    return model


def _bundled_program(bundle: Buffer) -> Buffer:
    program = bundle.root().view(schema.BUNDLED_PROGRAM.program)
    if program is None or not is_program(program.head(8)):
        raise bundle.error("this bundled program holds no ExecuTorch program", 0)
    return program


def _external_backend_data(model: Model, external: ExternalStorage) -> dict[str, StoredBytes]:
    """What is in the `.ptd` and is no tensor of a method. Only backends that we do not read keep data there."""
    if all(delegate.holds_tosa for delegate in model.delegates):
        return {}
    tensors = {details.name for method in model.methods for details in method.graph.tensors.values()}
    return {key: data for key, data in external().entries.items() if key not in tensors}


class _DelegateReader:
    """Reads delegates and their graphs, and each blob once however many delegates share it."""

    def __init__(self, name: str, storage: ProgramStorage, graph_ids: UniqueNames, read_payload: PayloadReader) -> None:
        self._name = name
        self._storage = storage
        self._graph_ids = graph_ids
        self._read_payload = read_payload
        self._seen: set[tuple[int, int]] = set()
        self._blobs: dict[tuple[str, int, int], Model | ReadError] = {}
        self._variable_names = UniqueNames()

    def read(
        self, method: str, plan: Table, chains: list[list[Instruction]], warnings: list[ModelWarning]
    ) -> list[Delegate]:
        """The delegates of one method, in the order of their table. One that cannot be read adds a warning."""
        tables = plan.tables(schema.EXECUTION_PLAN.delegates)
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
        key = delegate.backend, data.base, data.size
        if key not in self._blobs:
            self._blobs[key] = self._read_blob(delegate, data)
        blob = self._blobs[key]
        if isinstance(blob, ReadError):
            warnings.append(ModelWarning("delegate-broken", f"{graph_id} cannot be read: {blob}"))
            return
        if is_shared:
            # Reading it again is free, but drawing and checking it again are not.
            for graph in blob.graphs:
                data.budget.count_operators(len(graph.operators), None, data.base)
                parts = len(graph.operators) + len(graph.resources) + len(graph.constants) + len(graph.warnings)
                data.spend(OBJECT_COST * (parts + len(graph.declarations)), 0)
        delegate.version, delegate.graph = blob.version, self._own_graph(blob, graph_id)

    def _own_graph(self, blob: Model, graph_id: str) -> Graph:
        """The graph that a call runs. Its regions and its variables belong to this delegate alone."""
        if len(blob.graphs) > 1 or _variable_operators(blob):
            blob = copy_model(blob)
            self._rename_variables(_variable_operators(blob))
        main = next((entry for entry in blob.entries if entry.name == "main"), blob.entries[0])
        for region in main.graphs[1:]:
            region.id = self._graph_ids.claim(f"{graph_id} {region.id}")
        warnings = blob.file_warnings + main.graph.warnings
        if uncalled := [entry.name for entry in blob.entries if entry is not main]:
            warnings.append(
                ModelWarning("not-read", f"{graph_id} has regions that nothing calls: {listed(uncalled, 3)}")
            )
        return replace(main.graph, id=graph_id, warnings=warnings)

    def _rename_variables(self, operators: list[Operator]) -> None:
        """A name means one variable in a whole model, so one that an earlier delegate has used gets a number."""
        old_names = dict.fromkeys(str(operator.attributes["name"]) for operator in operators)
        new_names = {name: self._variable_names.claim(name) for name in old_names}
        for operator in operators:
            operator.attributes = {**operator.attributes, "name": new_names[str(operator.attributes["name"])]}

    def _count_blob(self, data: Buffer) -> bool:
        """Counts a blob against the limit on work, so that blobs cannot overlap endlessly. False if it was seen."""
        if (data.base, data.size) in self._seen:
            return False
        self._seen.add((data.base, data.size))
        data.spend_on_stored_data(data.size, 0)
        return True

    def _read_blob(self, delegate: Delegate, data: Buffer) -> Model | ReadError:
        if binary_format(data.head(8)) != delegate.format:
            return data.error(f"its data is no {'VGF' if delegate.format == 'vgf' else 'TOSA flatbuffer'}", 0)
        try:
            return self._read_payload(self._name, data)
        except LimitError:
            raise
        except ReadError as error:
            return error


def _variable_operators(model: Model) -> list[Operator]:
    """Those that declare, read or write a variable."""
    operators = [operator for graph in model.graphs for operator in graph.declarations + graph.operators]
    return [
        operator for operator in operators if operator.name.startswith("VARIABLE") and "name" in operator.attributes
    ]


def _delegate(table: Table, method_name: str, index: int) -> Delegate:
    specs = []
    for spec in table.tables(schema.BACKEND_DELEGATE.compile_specs):
        value = spec.view(schema.COMPILE_SPEC.value)
        spec.buffer.spend(value.size if value else 0, spec.position)
        specs.append((spec.string(schema.COMPILE_SPEC.key), bytes(value.stored) if value else b""))
    targets = [str(value[:MAX_NAME_BYTES], "utf-8", "replace") for key, value in specs if key == "tosa_spec"]
    backend = table.string(schema.BACKEND_DELEGATE.id)
    return Delegate(backend, method_name, index, targets[0] if targets else None, compile_specs=tuple(specs))


def _run_order(chains: list[list[Instruction]], count: int) -> list[int]:
    """The indexes of the delegates in the order of their first calls, which need not be that of their table."""
    steps = [step for chain in chains for step in chain if step.kind == InstructionArguments.DELEGATE_CALL]
    called = [step.target for step in steps if step.target < count]
    return list(dict.fromkeys([*called, *range(count)]))


def _read_method(
    graph: Graph, plan: Table, chains: list[list[Instruction]], delegates: list[Delegate], values: ValueTable
) -> Method:
    """Fills in the graph of a method whose delegates have been read."""
    plan.buffer.spend(GRAPH_COST, plan.position)
    graph.segments.append(Segment(0, graph.id, "graph", []))
    tensors = MethodTensors(graph, values)
    calls = CallReader(plan, graph, delegates, values, tensors)

    inputs, outputs = plan.scalars(schema.EXECUTION_PLAN.inputs, "i"), plan.scalars(schema.EXECUTION_PLAN.outputs, "i")
    plan.buffer.spend(OBJECT_COST * (len(inputs) + len(outputs)), plan.position)
    tensors.add_inputs(inputs)
    calls.read(chains)
    tensors.add_outputs(outputs)
    _mark_interface_conversions(graph)

    name = plan.string(schema.EXECUTION_PLAN.name)
    subject = f"the method {shortened(name, 100)}"
    graph.warnings += _value_warnings(subject, values)
    graph.warnings += _instruction_warnings(subject, calls.unknown)
    if tensors.without_origin:
        names = listed([resource.id for resource in tensors.without_origin], 3)
        count = plural(len(tensors.without_origin), "tensor")
        graph.warnings.append(ModelWarning("unknown-value", f"{subject} reads {count} of unknown origin: {names}"))
    graph.warnings += _data_warnings(subject, tensors.without_data, values.external)
    planned_bytes = sum(plan.scalars(schema.EXECUTION_PLAN.non_const_buffer_sizes, "Q")[1:])
    return Method(name, graph, planned_bytes, _keys(plan))


def _mark_interface_conversions(graph: Graph) -> None:
    """No backend takes the calls that quantise a method's inputs and dequantise its outputs."""
    output_producers = {port.resource.origin.producer for port in graph.outputs}
    for operator in graph.operators:
        if operator.call and operator.is_quantising:
            read = operator.inputs[0].base.resource
            if (read is not None and read.role == "input") or operator in output_producers:
                operator.call = operator.call._replace(converts_interface=True)


def _keys(plan: Table) -> dict[str, list[list[object]]]:
    trees = plan.table(schema.EXECUTION_PLAN.container_meta_type)
    fields = {"input": schema.CONTAINER_METADATA.encoded_inp_str, "output": schema.CONTAINER_METADATA.encoded_out_str}
    keys = {}
    for role, field in fields.items():
        if trees and (found := _DICTIONARY_KEYS.findall(trees.string(field, MAX_TEXT_BYTES))):
            keys[role] = list(map(_listed_keys, found))
    return keys


def _listed_keys(context: str) -> list[object]:
    """What is no JSON counts as one key, so that a change in it still shows."""
    try:
        return list(json.loads(json.loads(f'"[{context}]"')))
    except (ValueError, RecursionError):
        return [context]


def _value_warnings(subject: str, values: ValueTable) -> Iterator[ModelWarning]:
    if values.bad_indexes:
        indexes = listed([str(index) for index in sorted(values.bad_indexes)], 5)
        yield ModelWarning("index-range", f"{subject} names values that it does not have: {indexes}")
    if values.unknown_types:
        types = listed(sorted(values.unknown_types), 5)
        yield ModelWarning("unknown-value", f"{subject} uses types that we do not know: {types}")


def _instruction_warnings(subject: str, unknown: list[Instruction]) -> Iterator[ModelWarning]:
    calls = sum(step.is_call for step in unknown)
    if calls:
        yield ModelWarning("index-range", f"{subject} has {plural(calls, 'call')} of what is not in its tables")
    if len(unknown) > calls:
        count = plural(len(unknown) - calls, "instruction")
        yield ModelWarning("unknown-operator", f"{subject} has {count} of a kind that we do not know")


def _data_warnings(subject: str, entries: list[TensorEntry], external: ExternalStorage) -> Iterator[ModelWarning]:
    # A tensor of an unknown type has no known size, and has had its warning.
    entries = [entry for entry in entries if not entry.type.dtype.startswith("unknown")]
    missing = [entry for entry in entries if entry.is_external and entry.stored is None]
    if missing:
        names = listed([shortened(entry.details.name or "", 100) for entry in missing], 3)
        count = plural(len(missing), "weight")
        yield ModelWarning("not-read", f"{subject} keeps {count} in a .ptd ({names}), and {external().why_missing}")
    if len(entries) > len(missing):
        count = plural(len(entries) - len(missing), "weight")
        yield ModelWarning("constant-size", f"{subject} has {count} with less data than its type calls for")
