"""Gives each shader the push constants that it reads. Without them it would read zeros, and nothing would tell."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.feeding import ArraySource, GivenArray, read_sources
from vgf_adapter.execution.interface import shown_graphs
from vgf_adapter.ir import Entry, Graph, Segment
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.ir.lookup import quoted
from vgf_adapter.ir.shader import PushConstantBlock
from vgf_adapter.support.units import listed, plural

_Source = ArraySource | bytes
PushConstants = _Source | Sequence[_Source] | Mapping[str, _Source]
"""Bytes, an array or a file of either. Text may be `SEGMENT=FILE`, and a mapping's keys are segments."""
SegmentKey = tuple[str, int]
"""The id of a segment's graph, and its index."""

_STRUCT_ALIGNMENT = 16
"""An application's struct may end in padding up to a multiple of this."""


def readers(entry: Entry) -> list[tuple[Graph, Segment]]:
    """The segments whose shaders read push constants."""
    return [(graph, each) for graph in shown_graphs(entry) for each in graph.segments if each.needs.push_constants]


def push_constant_data(given: PushConstants | None, entry: Entry) -> dict[SegmentKey, bytes]:
    """The bytes for each of the `readers`. Raises `UsageError` if any are missing, spare or do not fit."""
    segments = {(graph.id, segment.index): segment for graph, segment in readers(entry)}
    has_several_graphs = len({graph_id for graph_id, _ in segments}) > 1
    labels = {key: f"{key[0]}/{key[1]}" if has_several_graphs else str(key[1]) for key in segments}
    names = {
        key: {prefix + name for prefix in ("", f"{key[0]}/") for name in (str(key[1]), segment.name)}
        for key, segment in segments.items()
    }
    data: dict[SegmentKey, bytes] = {}
    for group in read_sources(_as_arrays(given), lambda name: any(name in each for each in names.values())):
        for array in group:
            meant = [key for key in segments if array.name is None or array.name in names[key]]
            if len(meant) != 1:
                raise UsageError(_why_unassigned(array, list(labels.values())))
            if meant[0] in data:
                raise UsageError(f"the push constants of segment {labels[meant[0]]} are given twice")
            data[meant[0]] = _fitted(array, segments[meant[0]], labels[meant[0]])
    for key, segment in segments.items():
        if key not in data:
            option = f"--push-constants {labels[key]}=FILE" if len(segments) > 1 else "--push-constants FILE"
            reads = f"the shader of segment {labels[key]} reads push constants ({segment.needs.push_constants})"
            raise UsageError(f"cannot run: {reads}, and a VGF holds no values; give their bytes with {option}")
    return data


def _as_arrays(given: PushConstants | None) -> list[ArraySource] | dict[str, ArraySource]:
    def converted(source: _Source) -> ArraySource:
        return np.frombuffer(source, np.uint8) if isinstance(source, bytes) else source

    if isinstance(given, Mapping):
        return {str(name): converted(source) for name, source in given.items()}
    if isinstance(given, bytes | str | os.PathLike | np.ndarray):
        return [converted(given)]
    return [converted(source) for source in given or ()]


def _why_unassigned(array: GivenArray, labels: list[str]) -> str:
    if not labels:
        return "--push-constants was given, but no shader of the model reads any"
    problem = f"{quoted(array.name)} is not one segment that reads any" if array.name else "several shaders read them"
    return f"--push-constants: {problem}; give SEGMENT=FILE for each of {listed(labels, 8)}"


def _fitted(given: GivenArray, segment: Segment, label: str) -> bytes:
    block, array = segment.needs.push_constants, given.array
    assert block is not None
    reads = f"segment {label} reads push constants ({block}), but {given.origin}"
    if not _suits_every_member(array.dtype.name, block) and array.itemsize > 1 and array.dtype.kind != "V":
        raise UsageError(f"{reads} is {array.dtype.name}; give each member its own type, or give raw bytes")
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    ends = [each.offset + each.size for each in segment.push_constants]
    least = block.end or min(ends, default=1)
    most = max([least + -least % _STRUCT_ALIGNMENT, *ends]) if block.end or ends else len(data)
    if not least <= len(data) <= most:
        start = ", which count from offset 0" if block.offset else ""
        raise UsageError(f"{reads} has {plural(len(data), 'byte')}{start}")
    return data + bytes(-len(data) % 4)


def _suits_every_member(name: str, block: PushConstantBlock) -> bool:
    """NumPy's default types have 64 bits, which is the likely slip where the members are not known."""
    types = {numpy_type(member.dtype).name.removeprefix("u") for member in block.members}
    return types == {name.removeprefix("u")} if types else not name.endswith("64")
