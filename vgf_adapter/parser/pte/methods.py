"""Reads one method into a graph of its calls, and warns of what it could not read."""

from __future__ import annotations

import re
from collections.abc import Iterator

from vgf_adapter.ir import Delegate, Graph, Method, ModelWarning, Segment
from vgf_adapter.parser.flatbuffer import Table
from vgf_adapter.parser.pte import schema
from vgf_adapter.parser.pte.calls import CallReader
from vgf_adapter.parser.pte.instructions import Instruction
from vgf_adapter.parser.pte.schema import InstructionArguments
from vgf_adapter.parser.pte.storage import ExternalStorage
from vgf_adapter.parser.pte.tensors import MethodTensors
from vgf_adapter.parser.pte.values import TensorEntry, ValueTable
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed, plural

# A pytree lists a dictionary's keys as its `context`: JSON inside a JSON string.
_DICTIONARY_KEYS = re.compile(r'"context": "\[((?:[^"\\]|\\.)+)\]"')


def read_method(
    graph: Graph, plan: Table, chains: list[list[Instruction]], delegates: list[Delegate], values: ValueTable
) -> Method:
    """Fills in the graph of a method whose delegates have been read."""
    plan.buffer.spend(limits.GRAPH_COST, plan.position)
    graph.segments.append(Segment(0, graph.id, "graph", []))
    tensors = MethodTensors(graph, values)
    calls = CallReader(plan, graph, delegates, values, tensors)

    inputs, outputs = plan.scalars(schema.ExecutionPlan.INPUTS, "i"), plan.scalars(schema.ExecutionPlan.OUTPUTS, "i")
    plan.buffer.spend(limits.OBJECT_COST * (len(inputs) + len(outputs)), plan.position)
    tensors.add_inputs(inputs)
    calls.read(chains)
    tensors.add_outputs(outputs)
    _mark_interface_conversions(graph)

    name = plan.string(schema.ExecutionPlan.NAME)
    subject = f"the method {shortened(name, 100)}"
    graph.warnings += _value_warnings(subject, values)
    graph.warnings += _instruction_warnings(subject, calls.unknown)
    if tensors.without_origin:
        names = listed([resource.id for resource in tensors.without_origin], 3)
        count = plural(len(tensors.without_origin), "tensor")
        graph.warnings.append(ModelWarning("unknown-value", f"{subject} reads {count} of unknown origin: {names}"))
    graph.warnings += _data_warnings(subject, tensors.without_data, values.external)
    planned_bytes = sum(plan.scalars(schema.ExecutionPlan.NON_CONST_BUFFER_SIZES, "Q")[1:])
    return Method(name, graph, planned_bytes, _keys(plan))


def _mark_interface_conversions(graph: Graph) -> None:
    """No backend takes the calls that quantise a method's inputs and dequantise its outputs."""
    output_producers = {port.resource.origin.producer for port in graph.outputs}
    for operator in graph.operators:
        if operator.call and operator.is_quantising:
            read = operator.inputs[0].base.resource
            if (read is not None and read.role == "input") or operator in output_producers:
                operator.call = operator.call._replace(converts_interface=True)


def _keys(plan: Table) -> dict[str, str]:
    trees = plan.table(schema.ExecutionPlan.CONTAINER_META_TYPE)
    fields = {"input": schema.ContainerMetadata.ENCODED_INP_STR, "output": schema.ContainerMetadata.ENCODED_OUT_STR}
    keys = {}
    for role, field in fields.items():
        if trees and (found := _DICTIONARY_KEYS.findall(trees.string(field, limits.MAX_TEXT_BYTES))):
            keys[role] = "; ".join(found).replace('\\"', "'")
    return keys


def _value_warnings(subject: str, values: ValueTable) -> Iterator[ModelWarning]:
    if values.bad_indexes:
        indexes = listed([str(index) for index in sorted(values.bad_indexes)], 5)
        yield ModelWarning("index-range", f"{subject} names values that it does not have: {indexes}")
    if values.unknown_types:
        types = listed(sorted(values.unknown_types), 5)
        yield ModelWarning("unknown-value", f"{subject} uses types that we do not know: {types}")


def _instruction_warnings(subject: str, unknown: list[Instruction]) -> Iterator[ModelWarning]:
    calls = sum(step.kind in (InstructionArguments.KERNEL_CALL, InstructionArguments.DELEGATE_CALL) for step in unknown)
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
        yield ModelWarning("not-read", f"{subject} keeps {count} in a .ptd ({names}), and {external.why_missing}")
    if len(entries) > len(missing):
        count = plural(len(entries) - len(missing), "weight")
        yield ModelWarning("constant-size", f"{subject} has {count} with less data than its type calls for")
