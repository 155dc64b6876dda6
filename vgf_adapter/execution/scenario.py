"""One segment as a scenario for Arm's scenario runner.

The runner exits with 0 when a sampler, a type or push constants are wrong or missing. So all of them are stated here,
and what a scenario cannot state is refused.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.device_memory import from_memory, memory_size, to_memory
from vgf_adapter.execution.tensors import Workspace
from vgf_adapter.ir import Binding, Graph, Module, Segment, TensorType, VulkanResource
from vgf_adapter.ir.shader import SAMPLED_IMAGE, STORAGE_BUFFER, STORAGE_IMAGE, TENSOR, descriptor_type_text
from vgf_adapter.spirv.sizing import with_shapes
from vgf_adapter.vendor_tools.scenario_runner import run_scenario

_Json = dict[str, object]
_ADDRESS_MODES = {
    "VK_SAMPLER_ADDRESS_MODE_REPEAT": "REPEAT",
    "VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT": "MIRRORED_REPEAT",
    "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE": "CLAMP_EDGE",
    "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER": "CLAMP_BORDER",
}
_FILTERS = {"VK_FILTER_NEAREST": "NEAREST", "VK_FILTER_LINEAR": "LINEAR"}
_BORDER_COLOURS = {
    f"VK_BORDER_COLOR_{kind}_{colour}": f"{kind}_{colour}"
    for kind in ("FLOAT", "INT")
    for colour in ("TRANSPARENT_BLACK", "OPAQUE_BLACK", "OPAQUE_WHITE")
}
_MAX_GRAPH_CONSTANT_ID = 1 << 20


class Bound(NamedTuple):
    """What a segment finds at one descriptor."""

    binding: Binding
    row: VulkanResource
    type: TensorType
    data: bytes | None
    """The packed elements. None for zeros."""
    is_written: bool


class Scenario:
    """Making one writes its files into the workspace. Raises `UsageError` for what the runner cannot do."""

    def __init__(
        self, workspace: Workspace, graph: Graph, segment: Segment, bound: Sequence[Bound], push_constants: bytes | None
    ) -> None:
        self._workspace = workspace
        self._graph = graph
        self._segment = segment
        self._subject = f"segment {segment.index}"
        self._resources: list[_Json] = []
        self._results: dict[int, tuple[Path, TensorType, tuple[int, ...]]] = {}
        if len({each.binding.descriptor for each in bound}) < len(bound):
            raise self._refusal("binds an array of resources to one descriptor")
        # A resource that is bound twice is made once.
        uids = {index: self._memory(each) for index, each in {each.binding.resource: each for each in bound}.items()}
        bindings = [
            {"set": each.binding.set, "id": each.binding.binding, "resource_ref": uids[each.binding.resource]}
            | ({"descriptor_type": STORAGE_IMAGE} if self._kind(each) == STORAGE_IMAGE else {})
            for each in bound
        ]
        self._command = self._dispatch({"bindings": bindings}, self._code(bound), push_constants or b"")

    def run(self) -> str:
        """Gives the name of the device."""
        scenario = {"resources": self._resources, "commands": [self._command]}
        return run_scenario(scenario, self._workspace.folder, self._subject)

    def result(self, resource: int) -> bytes:
        """The packed elements of a resource that was written. They end its file, after a header."""
        path, tensor_type, strides = self._results[resource]
        size = memory_size(tensor_type, strides)
        content = path.read_bytes() if path.is_file() else b""
        if len(content) <= size:
            raise ToolError(f"the scenario runner ended without writing all of resource {resource} of {self._subject}")
        return from_memory(content[-size:], tensor_type, strides)

    def _code(self, bound: Sequence[Bound]) -> bytes:
        """As it is stored, but a graph with dynamic sizes gets those of this run."""
        module = cast("Module", self._segment.module)
        if self._segment.kind != "graph":
            return bytes(module.code or b"")
        results = {
            each.spirv_id: tuple(_dims(each.outputs[0].type)) for each in self._segment.operators if each.spirv_id
        }
        interface = {each.binding.descriptor: tuple(_dims(each.type)) for each in bound}
        return with_shapes(module.code or b"", module.entry_point, results, interface)

    def _dispatch(self, command: _Json, code: bytes, push_constants: bytes) -> _Json:
        module = cast("Module", self._segment.module)
        path = self._workspace.new_path(".spv" if module.language == "SPIR-V" else ".comp")
        path.write_bytes(code)
        described: _Json = {"src": path.name, "type": module.language, "entry": module.entry_point}
        uid = self._add("shader", described | {"push_constants_size": len(push_constants)})
        if self._segment.kind == "graph":
            return {"dispatch_data_graph": command | {"graph_ref": uid, "graph_constants": self._graph_constants()}}
        if push_constants:
            command["push_data_ref"] = self._add("raw_data", {"src": self._npy(push_constants, [len(push_constants)])})
        shader = self._segment.operators[0].shader
        if shader is None or not shader.dispatch or not all(shader.dispatch):
            raise self._refusal("leaves the number of its workgroups to the application")
        return {"dispatch_compute": command | {"shader_ref": uid, "rangeND": shader.dispatch}}

    def _graph_constants(self) -> list[str]:
        """A constant's id is its place in this list, so the ids that the module does not use get a filler."""
        uids, table = {}, self._graph.resource_table
        for constant_id, index in self._segment.graph_constants.items():
            constant = self._graph.constant_resources[index]
            if constant.data is None or constant_id > _MAX_GRAPH_CONSTANT_ID:
                raise self._refusal(f"has graph constant {constant_id}, which cannot be passed")
            uids[constant_id] = self._constant(bytes(constant.data), _dims(constant.type), table[index].format)
        filler = self._constant(bytes(1), [1], "VK_FORMAT_R8_SINT")
        return [uids.get(constant_id, filler) for constant_id in range(max(uids, default=-1) + 1)]

    def _constant(self, data: bytes, dims: list[int], vk_format: str) -> str:
        return self._add("graph_constant", {"dims": dims, "format": vk_format, "src": self._npy(data, dims)})

    def _kind(self, bound: Bound) -> str:
        """A constant has no descriptor type of its own."""
        taken = self._segment.needs.descriptor_types.get(bound.binding.descriptor, (TENSOR,))
        return bound.row.descriptor_type or taken[0]

    def _memory(self, bound: Bound) -> str:
        kind, data, dims = self._kind(bound), bound.data, _dims(bound.type)
        # Only a buffer's shader sees the strides. A driver hides those of a tensor or an image.
        strides = bound.row.strides if kind == STORAGE_BUFFER else ()
        size = memory_size(bound.type, strides)
        described: _Json = {"shader_access": "readwrite"}
        if kind == TENSOR:
            table, described = "tensor", described | {"dims": dims, "format": bound.row.format}
        elif kind == STORAGE_BUFFER:
            table, described, dims = "buffer", described | {"size": size}, [size]
        elif kind in (SAMPLED_IMAGE, STORAGE_IMAGE) and dims[:-3] in ([], [1]) and len(dims) >= 3:
            table, dims = "image", [1, *dims[-3:]]
            described = {"dims": [1, dims[2], dims[1], 1], "format": bound.row.format}
            described |= self._sampler(bound) if kind == SAMPLED_IMAGE else {"shader_access": "writeonly"}
        else:
            raise self._refusal(f"binds {bound.type} as a {descriptor_type_text(kind)} to {bound.binding.descriptor}")
        if data is not None:
            described["src"] = self._npy(to_memory(data, bound.type, strides), dims)
        if bound.is_written:
            path = self._workspace.new_path(".dds" if table == "image" else ".npy")
            described["dst"], self._results[bound.binding.resource] = path.name, (path, bound.type, strides)
        return self._add(table, described)

    def _sampler(self, bound: Bound) -> _Json:
        stated, image = dict(bound.row.sampler), f"the image at {bound.binding.descriptor}"
        if not stated:
            raise self._refusal(f"samples {image}, and the file does not say with what sampler")
        mode = _ADDRESS_MODES.get(stated.get("address_mode_u", ""))
        # An image with one level of detail is always magnified, so its other filters play no part.
        vk_filter = _FILTERS.get(stated.get("mag_filter", ""))
        colour = _BORDER_COLOURS.get(stated.get("border_color", ""))
        is_one_mode = stated.get("address_mode_u") == stated.get("address_mode_v")
        if not (mode and vk_filter and is_one_mode and (colour or mode != "CLAMP_BORDER")):
            raise self._refusal(f"samples {image} with {', '.join(stated.values())}")
        filters = dict.fromkeys(("min_filter", "mag_filter"), vk_filter) | {"mip_filter": "NEAREST"}
        border = {"border_address_mode": mode, "border_color": colour or "FLOAT_TRANSPARENT_BLACK"}
        return {"shader_access": "readonly", **filters, **border}

    def _npy(self, data: bytes, dims: list[int]) -> str:
        """The runner checks a file's shape and size, and takes its bytes whatever their type."""
        path = self._workspace.new_path(".npy")
        np.save(path, np.frombuffer(data, f"<u{len(data) // int(np.prod(dims))}").reshape(dims))
        return path.name

    def _add(self, table: str, described: _Json) -> str:
        uid = f"{table}_{len(self._resources)}"
        self._resources.append({table: {"uid": uid, **described}})
        return uid

    def _refusal(self, what: str) -> UsageError:
        return UsageError(f"cannot run on the scenario runner: {self._subject} {what}")


def _dims(tensor_type: TensorType) -> list[int]:
    """Vulkan has no rank 0."""
    return list(cast("tuple[int, ...]", tensor_type.shape) or (1,))
