"""A model as TOSA files: one for each graph that no other calls, with the regions that it calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vgf_adapter.export.marks import MARK
from vgf_adapter.export.tosa.blocks import BlockWriter, FileContents
from vgf_adapter.export.tosa.names import FileNames
from vgf_adapter.export.tosa.tables import TableBuilder
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.tosa import schema
from vgf_adapter.transforms.tosa_terms.models import declares_draft, losses, outermost_graphs_in_tosa_terms
from vgf_adapter.transforms.variables import VariableUses, variable_declarations

_GRAPH = schema.field_ids("TosaGraph")
_REGION = schema.field_ids("TosaRegion")
_VERSION = schema.field_ids("Version")
_ENTRY_REGION = "main"
_DRAFT_TYPES = {"int64", "uint64", "fp6e2m3", "fp6e3m2", "fp4e2m1", "fp8ue8m0", "mxint8"}


class TosaFile(NamedTuple):
    """One file to write."""

    name_part: str
    """Tells it from the model's other files, and comes from the model. Empty if it is the only one."""
    chunks: Iterator[bytes]
    """Weights are read as these are asked for."""
    notes: list[str]
    """What the user must be told: what the file does not hold, or holds in another way."""


def tosa_files(model: Model) -> list[TosaFile]:
    """Raises `WriteError` if any part cannot be written, before a byte of any file is given."""
    outermost = outermost_graphs_in_tosa_terms(model)
    variables = variable_declarations(model.graphs)
    files = []
    for graph in outermost:
        if variables:
            # Arm's tools look for a region's variables in the entry.
            use = VariableUses(graph).of_graph[graph]
            wanted = use.reads | use.writes | (variables.keys() if len(outermost) == 1 else set())
            graph.declarations = [declaration for name, declaration in variables.items() if name in wanted]
        chunks, notes = _write(graph, declares_draft(model), variables)
        files.append(TosaFile(graph.id if len(outermost) > 1 else "", chunks, notes))
    files[0].notes.extend(losses(model))
    if variables and len(files) > 1:
        files[0].notes.append("each file has variables of its own, so they are no longer shared between the graphs")
    return files


def graph_chunks(graph: Graph, draft: bool) -> Iterator[bytes]:
    """The file for a graph that is in TOSA's terms already. `draft` marks it as TOSA 1.1 whatever it holds."""
    return _write(graph, draft, variable_declarations(_region_names(graph)))[0]


def _write(entry: Graph, draft: bool, variables: Mapping[str, Operator]) -> tuple[Iterator[bytes], list[str]]:
    builder = TableBuilder()
    regions = _region_names(entry)
    file = FileContents(regions, variables)
    tables, notes = [], []
    for graph, name in regions.items():
        writer = BlockWriter(builder, graph, file)
        tables.append(_region_table(builder, name, writer.write()))
        # No user addresses the inputs and outputs of a region by name.
        notes += writer.names.notes if graph is entry else []
    region_vector = builder.offset_vector(tables)
    version = _version_table(builder, draft or any(map(_needs_draft, regions)))
    # Made last, it comes first in the file, where `convert` looks before it replaces one.
    builder.CreateString(MARK)
    builder.start_table(_GRAPH)
    builder.add_offset(_GRAPH.version, version)
    builder.add_offset(_GRAPH.regions, region_vector)
    return builder.finish(builder.EndObject(), b"TOSA"), notes


def _region_names(entry: Graph) -> dict[Graph, str]:
    """The entry first, under the name that Arm's tools look for."""
    taken = FileNames()
    names = {entry: taken.claim(_ENTRY_REGION)}
    waiting = [entry]
    while waiting:
        for operator in waiting.pop().operators:
            for _, called in operator.subgraphs:
                if called not in names:
                    names[called] = taken.claim(entry.id if called.id == _ENTRY_REGION else called.id)
                    waiting.append(called)
    return names


def _needs_draft(graph: Graph) -> bool:
    if any(port.type.dtype in _DRAFT_TYPES for port in graph.inputs + graph.outputs):
        return True
    return any(
        operator.kind == "tosa-draft"
        or any(value.type.dtype in _DRAFT_TYPES for value in operator.inputs + operator.outputs)
        for operator in graph.operators
    )


def _region_table(builder: TableBuilder, name: str, block: int) -> int:
    name_offset, blocks = builder.CreateSharedString(name), builder.offset_vector([block])
    builder.start_table(_REGION)
    builder.add_offset(_REGION.name, name_offset)
    builder.add_offset(_REGION.blocks, blocks)
    return int(builder.EndObject())


def _version_table(builder: TableBuilder, draft: bool) -> int:
    builder.start_table(_VERSION)
    builder.PrependInt32Slot(_VERSION.major, 1, -1)
    builder.PrependInt32Slot(_VERSION.minor, 1 if draft else 0, -1)
    builder.PrependInt32Slot(_VERSION.patch, 0, -1)
    builder.PrependBoolSlot(_VERSION.draft, draft, True)
    return int(builder.EndObject())
