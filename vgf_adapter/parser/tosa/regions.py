"""A TOSA flatbuffer's version, its regions and the calls between them."""

from __future__ import annotations

from collections.abc import Iterator

from vgf_adapter.ir import Graph, Model, ModelWarning, Operator, Value
from vgf_adapter.ir.model import entries_among
from vgf_adapter.parser.flatbuffer import Buffer, Table
from vgf_adapter.parser.names import UniqueNames
from vgf_adapter.parser.tosa.basic_blocks import read_block
from vgf_adapter.support import limits
from vgf_adapter.tosa import schema

_GRAPH = schema.field_ids("TosaGraph")
_REGION = schema.field_ids("TosaRegion")
_BLOCK = schema.field_ids("TosaBasicBlock")
_VERSION = schema.field_ids("Version")
_SOFTWARE_VERSION = schema.field_ids("SoftwareVersion")
_COMPATIBILITY = schema.field_ids("SerializationCompatibility")
_NEWEST_MINOR = 1
_CALLS = {"COND_IF": ("then_graph", "else_graph"), "WHILE_LOOP": ("cond_graph", "body_graph")}


def read_tosa(name: str, file: Buffer) -> Model:
    """A graph for each block of each region."""
    root = file.root()
    model = Model(name, "tosa", "", [])
    _read_version(root, model)
    _check_compatibility(root, model)
    graph_ids = UniqueNames()
    graphs: list[Graph] = []
    by_region: dict[str, Graph] = {}
    by_block: dict[str, Graph] = {}
    for region in root.tables(_GRAPH.regions):
        region_name = region.string(_REGION.name)
        for position, block in enumerate(region.tables(_REGION.blocks)):
            block_name = block.string(_BLOCK.name)
            graph_id = graph_ids.claim((block_name if position else region_name) or "main")
            graph = read_block(block, len(graphs), graph_id, old_writer=not root.has(_GRAPH.software_version))
            by_region.setdefault(region_name, graph)
            by_block.setdefault(block_name, graph)
            graphs.append(graph)
    if not graphs:
        raise file.error("the TOSA flatbuffer holds no graph", root.position)
    _link_regions(graphs, by_block | by_region)
    model.entries = entries_among(graphs)
    _merge_variables(model)
    return model


def _read_version(root: Table, model: Model) -> None:
    version = root.table(_GRAPH.version)
    if version is None:
        raise root.buffer.error("the TOSA flatbuffer has no version; the file is damaged", root.position)
    major, minor, patch = (version.scalar(f, "i", -1) for f in (_VERSION.major, _VERSION.minor, _VERSION.patch))
    model.version = f"{major}.{minor}.{patch}" + ("-draft" if version.scalar(_VERSION.draft, "B", 1) else "")
    if major != 1:
        # Version 0.80 has the same tables but other numbers, so it would read as other operators.
        advice = "upgrade vgf-adapter" if major > 1 else "export the model again for TOSA 1.0, or open it in Netron"
        raise root.buffer.error(f"this is TOSA {model.version}, and we read 1.0 and 1.1; {advice}", version.position)
    if minor > _NEWEST_MINOR:
        message = f"TOSA {model.version} is newer than 1.{_NEWEST_MINOR}, the newest that we know"
        model.file_warnings.append(ModelWarning("newer-version", message))


def _check_compatibility(root: Table, model: Model) -> None:
    """A writer states the oldest reader, and the features, without which the file would be misread."""
    compatibility = root.table(_GRAPH.compatibility)
    if compatibility is None:
        return
    needs = []
    if reader := compatibility.table(_COMPATIBILITY.min_reader_version):
        parts = (_SOFTWARE_VERSION.major, _SOFTWARE_VERSION.minor, _SOFTWARE_VERSION.micro)
        version = tuple(reader.scalar(part, "i", -1) for part in parts)
        if version > schema.LIBRARY_VERSION:
            needs.append(f"a reader of {'.'.join(map(str, version))} or later")
    features = compatibility.scalar(_COMPATIBILITY.features, "Q")
    for bit in range(features.bit_length()):
        if features >> bit & 1 and schema.enum_name("CompatibilityFeature", bit) is None:
            needs.append(f"feature {bit}")
    if needs:
        known = ".".join(map(str, schema.LIBRARY_VERSION))
        message = f"the file asks for {' and '.join(needs)}, and we know the format as of {known}; it may be misread"
        model.file_warnings.append(ModelWarning("newer-version", message))


def _link_regions(graphs: list[Graph], by_name: dict[str, Graph]) -> None:
    """A walk in depth, which leaves out any call that would close a cycle."""
    depths: dict[Graph, int | None] = {}
    for root in graphs:
        if root in depths:
            continue
        depths[root] = None
        stack = [(root, _calls(root))]
        while stack:
            graph, calls = stack[-1]
            for operator, key in calls:
                name = str(operator.attributes[key])
                callee = by_name.get(name)
                if callee is None:
                    message = f"{key} names the region '{name}', which the file does not have"
                    graph.warnings.append(ModelWarning("region-missing", message, operator.id))
                elif callee in depths and depths[callee] is None:
                    message = f"{key} names the region '{callee.id}', which contains this operator"
                    graph.warnings.append(ModelWarning("region-recursive", message, operator.id))
                else:
                    operator.subgraphs += ((key, callee),)
                    if callee not in depths:
                        depths[callee] = None
                        stack.append((callee, _calls(callee)))
                        break
            else:
                stack.pop()
                below = [depths[callee] or 0 for op in graph.operators for _, callee in op.subgraphs]
                depths[graph] = depth = max(below, default=-1) + 1
                limits.require_at_most(limits.MAX_NESTING, depth, "the nesting of regions", None, None)


def _merge_variables(model: Model) -> None:
    """Each block that uses a variable lists it again. Only a listing that differs stays, for `check` to report."""
    if not any(each.name == "VARIABLE" for graph in model.graphs for each in graph.declarations):
        return
    entries = {entry.graph for entry in model.entries}
    first: dict[object, tuple[Graph, Value]] = {}
    for graph in sorted(model.graphs, key=lambda each: each not in entries):
        repeats = set()
        for declaration in graph.declarations:
            if declaration.name == "VARIABLE" and (name := declaration.attributes.get("name")):
                owner, value = first.setdefault(name, (graph, declaration.outputs[0]))
                if owner is not graph and _repeats(declaration.outputs[0], value):
                    repeats.add(declaration.id)
        graph.declarations = [each for each in graph.declarations if each.id not in repeats]
        graph.constants = [each for each in graph.constants if each.id not in repeats]


def _repeats(variable: Value, first: Value) -> bool:
    if variable.type != first.type or variable.constant is None:
        return variable.type == first.type
    ours, theirs = variable.constant.stored, first.constant.stored if first.constant else None
    return ours is not None and theirs is not None and bytes(ours) == bytes(theirs)


def _calls(graph: Graph) -> Iterator[tuple[Operator, str]]:
    for operator in graph.operators:
        for key in _CALLS.get(operator.name, ()):
            if key in operator.attributes:
                yield operator, key
