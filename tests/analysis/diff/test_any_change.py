"""Change any one byte or word of a file: the result is a difference, a refusal, or something that is left out.

The judge knows nothing of the comparison. It walks every field of the IR, so a field that a reader gains is
covered from the start, and stays out only by being listed here and in docs/guides/changes.md.
"""

import dataclasses
import os
import re
from random import Random

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, ROOT, load
from vgf_adapter.ir import Constant, Graph, Method, Operator, Resource, Segment, TensorType, Value, VulkanResource
from vgf_adapter.ir.graph import VGF_BACKEND, Delegate

LEFT_OUT = {
    "Ids": "Operator.id Operator.spirv_id Operator.offset Value.name Constant.id Resource.id Graph.id Segment.name"
    " Segment.index Model.name Delegate.index Entry.name MutableBuffer.node_id Branch.cond_id",
    "debug info": "Operator.location Operator.line Resource.line Graph.line TensorDetails.name Module.code"
    " Shader.source",
    "How a constant is stored": "Constant.packed Constant.splat Constant.sparsity_dimension TensorDetails.storage"
    " Segment.graph_constants",
    "nothing reads": "Graph.tensors Graph.constants Graph.modules Graph.resources Graph.resource_table"
    " Graph.constant_resources",
    "capabilities and extensions": "Segment.needs",
    "sets and bindings": "Segment.bindings Resource.table_index VulkanResource.alias_group",
    "version": "Model.version Delegate.version",
    "Warnings": "Model.file_warnings Graph.warnings",
    "memory plan": "Method.planned_bytes TensorDetails.max_bytes Delegate.blob",
}
"""Fields of the IR, by the words with which docs/guides/changes.md lists them.

`Shader.code` holds a module's code again.
"""
SKIPPED = {name for names in LEFT_OUT.values() for name in names.split()}
CHANGES_FOR_EACH_FILE = int(os.environ.get("VGF_ADAPTER_TEST_CHANGES", "150"))
FILES = [
    "all_ops_tensor.vgf",
    "const_int4_v0_11.vgf",
    "constant_as_output.vgf",
    "motion_engine.vgf",
    "multi_io.vgf",
    "push_constants_alias.vgf",
    "shader_glsl.vgf",
    "shader_image_sampler.vgf",
    "shader_spirv.vgf",
    "strided.vgf",
    "spv_compute.spv",
    "spv_graph_minimal.spv",
    "spv_two_graphs.spv",
    "tosa_cond_if_v0_11.tosa",
    "tosa_converter_v0_11.tosa",
    "tosa_custom_v0_11.tosa",
    "tosa_variable_v0_11.tosa",
    "tosa_while_loop_v0_11.tosa",
    "programs/cond.pte",
    "programs/cpu_only.pte",
    "programs/dynamic_nhwc.pte",
    "programs/mutable.pte",
    "programs/xnn_vgf.pte",
    "mlir/dict_conv_int8.mlir",
    "mlir/dict_quant_types.mlir",
    "mlir/dict_resources.mlir",
    "mlir/generic_module_fp16.mlir",
    "mlir/new_control_flow.mlir",
]


class Contents:
    """Everything in a model that is not left out, as a flat list of (field, value)."""

    def __init__(self, model):
        self.format = model.format
        self.found = []
        self.numbers = {}
        self.walk("Model", model)

    def walk(self, path, item):
        if isinstance(item, TensorType | str | int | float | None):
            self.found.append((path, repr(item)))
        elif isinstance(item, Constant):
            values = item.numpy()
            self.found.append((path, (item.type, None if values is None else values.tobytes())))
        elif isinstance(item, Operator | Graph | Resource | Delegate) and item in self.numbers:
            self.found.append((path, self.numbers[item]))
        elif dataclasses.is_dataclass(item) or hasattr(item, "_asdict"):
            if isinstance(item, Operator | Graph | Resource | Delegate):
                self.numbers[item] = len(self.numbers)
            for name, value in self.fields(item).items():
                self.walk(f"{type(item).__name__}.{name}", value)
        elif isinstance(item, dict):
            for key in sorted(item):
                self.walk(f"{path}[{key}]", item[key])
        elif isinstance(item, list | tuple):
            self.found.append((path, len(item)))
            for part in item:
                self.walk(path, part)
        else:
            self.found.append((path, bytes(item)))

    def fields(self, item):
        kind = type(item).__name__
        names = item._fields if hasattr(item, "_fields") else [field.name for field in dataclasses.fields(item)]
        fields = {name: getattr(item, name) for name in names if name[0] != "_" and f"{kind}.{name}" not in SKIPPED}
        return fields | self.without_parts_left_out(item)

    def without_parts_left_out(self, item):
        """For the fields of which only a part is left out."""
        if isinstance(item, Operator):
            # Region names are ids, and a SPIR-V shader's source and the names of its push constants are debug info.
            left_out = {*(("source", "push_constant_block") if item.shader else ()), *dict(item.subgraphs)}
            return {"attributes": {key: value for key, value in item.attributes.items() if key not in left_out}}
        if isinstance(item, Value) and item.resource and item.resource.role == "intermediate":
            return {"resource": (list(special_layouts(item.resource)), item.origin if item.resource.source else None)}
        if isinstance(item, Graph):
            ports = {
                role: [
                    (self.port_name(item, port), port.resource, self.format == "spirv" and port.descriptors)
                    for port in each
                ]
                for role, each in (("inputs", item.inputs), ("outputs", item.outputs))
            }
            return ports | {"declarations": [each for each in item.declarations if each.name == "VARIABLE"]}
        if isinstance(item, Segment):
            # Only a shader is given push constants, and it has them itself.
            return {"module": item.module if item.module and item.module.code is None else None, "push_constants": None}
        if isinstance(item, VulkanResource):
            # The role and the type of its resource say these again.
            return {"category": None, "shape": None}
        if isinstance(item, Method):
            values = [value for call in item.graph.operators for value in call.inputs + call.outputs]
            return {"tensors": list(map(item.graph.details, values))}
        if isinstance(item, Delegate) and item.backend == VGF_BACKEND:
            return {"stored": None, "compile_specs": None}
        return {}

    def port_name(self, graph, port):
        is_generated = self.format == "pte" or (graph.encoding == "tosa" and port.resource.role == "output")
        return None if is_generated else port.name


def special_layouts(resource):
    """Where segments and aliases lie is left out, as long as they hold dense tensors."""
    while resource is not None:
        row = resource.vulkan
        if row and (row.strides or row.sampler or "TENSOR" not in (row.descriptor_type or "TENSOR")):
            yield row
        elif resource.memory or resource.buffer:
            yield resource.memory, resource.buffer
        resource = resource.source and resource.source.resource


def changed_byte(data, random):
    # Most of a flatbuffer is padding and small numbers, so small steps reach more than random bytes do.
    place = random.randrange(len(data))
    if random.random() < 0.7:
        place = random.choice([index for index in range(place, min(place + 64, len(data))) if data[index]] or [place])
    byte = random.choice([data[place] + 1, data[place] - 1, data[place] ^ 1 << random.randrange(8), 0]) % 256
    return data[:place] + bytes([byte]) + data[place + 1 :]


def changed_word(data, random):
    """Takes another word of the file, which makes ids, indexes and offsets that are valid."""
    place = 4 * random.randrange(len(data) // 4)
    other = min(max(place + 4 * random.randint(-40, 40), 0), len(data) - 4)
    return data[:place] + data[other : other + 4] + data[place + 4 :]


def changed_token(data, random):
    tokens = list(re.finditer(rb"%\w+|[A-Za-z_]\w*|\d+", data))
    token = random.choice(tokens)
    alike = [
        each[0]
        for each in tokens
        if (each[0][:1].isalpha(), each[0][:1] == b"%") == (token[0][:1].isalpha(), token[0][:1] == b"%")
    ]
    return data[: token.start()] + random.choice(alike) + data[token.end() :]


@pytest.mark.parametrize("name", FILES)
def test_no_change_goes_unseen(name):
    data = (DATA / name).read_bytes()
    original, random = load(data), Random(name)
    before = Contents(original).found
    differences = 0
    for _ in range(CHANGES_FOR_EACH_FILE):
        change = random.choice([changed_byte, changed_token if name.endswith(".mlir") else changed_word])
        try:
            model = load(change(data, random))
        except vgf_adapter.ReadError:
            continue
        result = vgf_adapter.diff(original, model)
        differences += result.differs
        if result.identical:
            assert Contents(model).found == before
    assert differences


def test_the_docs_list_all_that_is_left_out():
    left_out = (ROOT / "docs/guides/changes.md").read_text(encoding="utf-8").partition("## What is left out")[2]
    assert [words for words in LEFT_OUT if words not in left_out.partition("\n## ")[0]] == []
