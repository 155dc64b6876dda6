"""The form that both models are put in before they are compared: common types, digests of constants, and settings.

Settings are what is compared of an operator or a port besides its types, its constants and its wiring. They are a flat
dictionary, so that whatever is put in it both prevents an exact match and is reported by name.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from itertools import islice

from vgf_adapter.ir import (
    AttributeValue,
    Call,
    Constant,
    Delegate,
    Graph,
    Model,
    Module,
    Operator,
    Port,
    Resource,
    Segment,
    Shader,
    TensorType,
    Value,
)
from vgf_adapter.ir.constant import chunks
from vgf_adapter.ir.editing import shape_constant
from vgf_adapter.ir.stored import StoredBytes, byte_chunks, stored_bits
from vgf_adapter.ir.text import memory_texts
from vgf_adapter.ir.types import signless
from vgf_adapter.ir.walk import resources_behind
from vgf_adapter.support.units import plural
from vgf_adapter.transforms.tosa_terms import SHADER_DOMAIN, custom_attributes

_SHAPE_OF_ONE = shape_constant("", (1,))

_BYTE_AS_BOOL = bytes([0] + [1] * 255)
_READ_AS_FP32 = ("fp4e2m1", "fp6e2m3", "fp6e3m2")
_FP32_BYTES = 4

_DESCRIPTION = "implementation_attrs"
_MAX_RESOURCES_ON_THE_WAY = 8
_DEBUG_OPTIONS = ("debug_artifact_path", "dump_debug_info")


class CommonForm:
    """Leaves out what only one of the two models' formats can express, and numbers what is left."""

    def __init__(self, old: Model, new: Model) -> None:
        self.across_encodings = _is_spirv(old) != _is_spirv(new)
        """Whether one model is SPIR-V, in any container, and the other is TOSA's own form."""
        self.same_format = _graph_format(old) == _graph_format(new)
        """Whether both have the same kind of names, Vulkan resources and quantised types."""
        self.both_programs = bool(old.methods and new.methods)
        self.type = cache(self._common_type)
        self.digest = cache(_constant_digest)
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        """Equal keys, from either model, get the same small number."""
        return self._numbers.setdefault(key, len(self._numbers))

    def content(self, value: Value) -> bytes | None:
        """A constant's digest. None for any other tensor, and if the values are unknown."""
        return None if value.constant is None else self.digest(value.constant)

    def contents_differ(self, old: Value, new: Value) -> bool:
        """Whether two constants are known to differ. Values that only one file holds cannot be compared."""
        before, after = self.content(old), self.content(new)
        return before is not None and after is not None and before != after

    def operand(self, value: Value) -> Value:
        """SPIR-V reshapes to `[1]` where TOSA reshapes to rank 0."""
        is_empty_shape = value.type.dtype == "shape" and value.type.shape == (0,)
        return _SHAPE_OF_ONE if is_empty_shape and self.across_encodings else value

    def is_reshaped_by_alias(self, operand: Value) -> bool:
        """Whether a VGF views a tensor in another shape, for which the other model needs a RESHAPE."""
        if not self.across_encodings or operand.resource is None:
            return False
        made, read = self.type(operand.origin.type), self.type(operand.type)
        has_same_elements = made.dtype == read.dtype and made.element_count == read.element_count
        return has_same_elements and read.element_count is not None and made.shape != read.shape

    def skips(self, operator: Operator) -> bool:
        """Whether an operator only passes its input on, and one format may need it where the other has none."""
        if self.same_format or not operator.inputs or len(operator.outputs) != 1:
            return False
        read, made = self.type(operator.inputs[0].type), self.type(operator.outputs[0].type)
        if operator.name == "IDENTITY":
            return read == made
        # TOSA reshapes between rank 0 and `[1]`, which are the same to SPIR-V.
        return self.across_encodings and operator.name == "RESHAPE" and read == made and made.shape == (1,)

    def _common_type(self, tensor_type: TensorType) -> TensorType:
        if not self.across_encodings:
            return tensor_type
        dtype, shape = signless(tensor_type.dtype), tensor_type.shape
        if shape == ():
            shape = (1,)
        elif shape is not None and None in shape:
            shape = (None,) * len(shape)
        return TensorType("int8" if dtype == "int4" else dtype, shape)


def _is_spirv(model: Model) -> bool:
    return _graph_format(model) in ("vgf", "spirv")


def _graph_format(model: Model) -> str:
    if not model.methods:
        return model.format
    return "tosa" if {delegate.format for delegate in model.delegates if delegate.graph} == {"tosa"} else "vgf"


@dataclass(frozen=True, slots=True)
class Blob:
    """Stands for bytes that we compare without understanding them."""

    size: int
    digest: bytes

    def __str__(self) -> str:
        return f"{plural(self.size, 'byte')} {short_digest(self.digest)}"


def blob(stored: StoredBytes) -> Blob:
    """The size and digest of some bytes."""
    hashed = hashlib.sha256()
    for chunk in byte_chunks(stored):
        hashed.update(chunk)
    return Blob(len(stored), hashed.digest())


def short_digest(digest: bytes) -> str:
    """Enough of a digest for a reader to see that two differ."""
    return f"#{digest[:4].hex()}"


def _constant_digest(constant: Constant) -> bytes | None:
    """Equal for equal elements, packed or not, splat or not. None if the values are unknown."""
    if constant.stored is None:
        return None
    dtype = constant.type.dtype
    size = _FP32_BYTES if dtype in _READ_AS_FP32 else (stored_bits(dtype, packed=False) or 8) // 8
    hashed, first, is_uniform = hashlib.sha256(), b"", True
    for chunk in _unpacked_chunks(constant, constant.stored):
        hashed.update(chunk)
        first = first or chunk[:size]
        is_uniform = is_uniform and chunk[-size:] == first and chunk == first * (len(chunk) // size)
    return hashlib.sha256(first).digest() if is_uniform else hashed.digest()


def _unpacked_chunks(constant: Constant, stored: StoredBytes) -> Iterable[bytes]:
    """The elements with a machine word for each."""
    dtype = constant.type.dtype
    if dtype == "bool":
        return (chunk.translate(_BYTE_AS_BOOL) for chunk in byte_chunks(stored))
    is_packed = stored_bits(dtype, constant.packed) != stored_bits(dtype, packed=False)
    if is_packed or dtype in _READ_AS_FP32:
        # Few models have these types, and numpy is slow to import.
        return (array.tobytes() for array in chunks(constant))
    return byte_chunks(stored)


Setting = AttributeValue | Blob
Settings = Mapping[str, Setting]


def operator_settings(operator: Operator, segment: Segment, form: CommonForm) -> Settings:
    """Its attributes, its shader, and the layout of the memory that it reads."""
    settings: dict[str, Setting] = {}
    module = segment.module
    if segment.kind == "graph" and segment.push_constants and operator is segment.operators[0] and form.same_format:
        settings["push_constants of its segment"] = "; ".join(map(str, segment.push_constants))
    if operator.shader is not None:
        settings |= _shader_settings(operator.shader)
    if module is not None and module.code is None:
        # The application finds the code by these.
        settings |= {"module": module.name, "entry_point": module.entry_point}
    for name, value in zip(operator.input_names, operator.inputs, strict=False):
        if value.resource is not None:
            settings |= _memory_settings(name, value, form)
    for position, value in enumerate(operator.outputs):
        if value.quantisation is not None and form.same_format:
            settings[f"{output_name(position)} quantisation"] = str(value.quantisation)
    if not settings and not operator.subgraphs:
        return operator.attributes
    # Regions are compared by their content, and shaders by their code, so these texts do not count.
    left_out = {role for role, _ in operator.subgraphs} | (
        {"source", "push_constant_block"} if operator.shader else set()
    )
    return {key: value for key, value in operator.attributes.items() if key not in left_out} | settings


def custom_settings(operator: Operator, module: Module | None, form: CommonForm) -> Settings | None:
    """Those of a CUSTOM operator, or of the one that a shader or an experimental call is in TOSA. Else None."""
    attributes = operator.attributes if operator.name == "CUSTOM" else custom_attributes(operator, module)
    if attributes is None:
        return None
    settings: dict[str, Setting] = dict(attributes)
    if attributes.get("domain_name") == SHADER_DOMAIN and (described := _json_keys(settings.get(_DESCRIPTION))):
        del settings[_DESCRIPTION]
        settings |= described
    for position, value in enumerate(operator.inputs):
        settings |= _memory_settings(f"input_list[{position}]", value, form)
    return dict(sorted(settings.items()))


def call_settings(operator: Operator, call: Call, graph: Graph, payloads: dict[object, Blob]) -> Settings:
    """The same for a call in a program. `payloads` remembers the digests of blobs, which delegates can share."""
    settings: dict[str, Setting] = dict(operator.attributes)
    if call.branch is not None:
        settings["runs if the condition is"] = call.branch.when
    if call.runs != "once":
        settings["runs"] = call.runs
    if call.delegate is not None:
        settings |= _delegate_settings(call.delegate, payloads)
    for name, value in zip(operator.input_names, operator.inputs, strict=False):
        if value.constant is not None:
            settings |= _tensor_settings(f"{name} ", value, graph)
    for position, value in enumerate(operator.outputs):
        settings |= _tensor_settings(f"{output_name(position)} ", value, graph)
    return settings


def port_settings(port: Port, graph: Graph, is_bare_module: bool, form: CommonForm) -> dict[str, Setting]:
    """How the application must hold an input or an output. In a bare SPIR-V module, that includes its binding."""
    resource = port.resource
    if graph.is_method:
        settings = _tensor_settings("", resource.origin, graph)
        if resource.fixed_value is not None:
            settings["value"] = resource.fixed_value
        # A buffer's starting value is compared as a constant.
        return settings | memory_texts(resource, with_start=False)
    if not form.same_format:
        return _memory_settings("source", Value("", port.type, resource=resource), form) if resource.is_alias else {}
    settings = _layout(resource)
    if resource.role != "input" and resource.source is not None and resource.source.resource is not None:
        settings |= _memory_settings("source", resource.source, form)
    if is_bare_module:
        settings["descriptor"] = ", ".join(map(str, port.descriptors))
    if resource.origin.quantisation is not None:
        settings["quantisation"] = str(resource.origin.quantisation)
    return settings


def shared_memory(graph: Graph) -> Iterator[tuple[Resource, str]]:
    """Each input or output that is in one alias group with an earlier one, and that one's name."""
    first_of_group: dict[int | None, str] = {}
    for role, ports in (("input", graph.inputs), ("output", graph.outputs)):
        for position, port in enumerate(ports):
            group = port.resource.alias_group
            if group in first_of_group:
                yield port.resource, first_of_group[group]
            elif group is not None:
                first_of_group[group] = f"{role} {position}"


def output_name(position: int) -> str:
    """What a report calls an operator's result."""
    return f"output {position}" if position else "output"


def _json_keys(text: Setting | None) -> dict[str, Setting]:
    """The members of a JSON object, so that their order and spacing do not count. Empty if it is no such object."""
    try:
        members = json.loads(text) if isinstance(text, bytes | str) else None
    except (ValueError, RecursionError):
        return {}
    if not isinstance(members, dict):
        return {}
    return {f"{_DESCRIPTION} {key}": json.dumps(value, sort_keys=True) for key, value in members.items()}


def _layout(resource: Resource) -> dict[str, Setting]:
    """All that Vulkan is told of it but its alias group, whose number means nothing."""
    row = resource.vulkan
    if row is None:
        return {}
    stated = {"format": row.format, "descriptor_type": row.descriptor_type, "strides": row.strides, **dict(row.sampler)}
    return {key: value for key, value in stated.items() if value}


def _memory_settings(name: str, value: Value, form: CommonForm) -> dict[str, Setting]:
    """Dense tensors between segments add nothing, so it does not matter where segments end."""
    settings: dict[str, Setting] = {}
    if form.type(value.type) != form.type(value.origin.type) and not form.is_reshaped_by_alias(value):
        settings[f"{name} read as"] = str(form.type(value.type))
    for resource in islice(resources_behind(value.resource), _MAX_RESOURCES_ON_THE_WAY):
        if resource.role == "input":
            break
        if form.same_format and resource.vulkan and not resource.vulkan.is_packed_tensor:
            settings |= {f"{name} {key}": text for key, text in _layout(resource).items()}
            name += " source"
        elif resource.moves_elements:
            # This moves elements, so it counts even against a format that has no strides.
            settings[f"{name} strides"] = resource.strides or "dense"
    return settings


def _shader_settings(shader: Shader) -> dict[str, Setting]:
    """Walks the fields, so that one which is added to `Shader` is compared too."""
    parts = {field.name: getattr(shader, field.name) for field in fields(shader) if field.compare}
    # The attribute of the same name has them in words.
    del parts["push_constants"]
    for binding in parts.pop("bindings"):
        # A sampler has the keys that `_memory_settings` gives it, so it is reported once.
        of_binding = binding._replace(descriptor=None, sampler=())._asdict() | dict(binding.sampler)
        parts |= {f"{binding.descriptor} {name}": value for name, value in of_binding.items()}
    return {
        name: blob(value) if isinstance(value, bytes) else value
        for name, value in parts.items()
        if value not in (None, ())
    }


def _delegate_settings(delegate: Delegate, payloads: dict[object, Blob]) -> dict[str, Setting]:
    """A VGF is compared as a graph. Of another backend, we cannot know which options it reads as it runs."""
    target: dict[str, Setting] = {"declared_target": delegate.target} if delegate.target else {}
    if delegate.graph is not None and delegate.graph.input_slots:
        target["arguments that its inputs take"] = delegate.graph.input_slots
    if delegate.graph is not None or delegate.stored is None:
        return target
    place = delegate.blob or delegate
    if place not in payloads:
        payloads[place] = blob(delegate.stored)
    options = {f"option {key}": value for key, value in delegate.compile_specs if key not in _DEBUG_OPTIONS}
    return {**target, "payload": payloads[place], **options}


def _tensor_settings(prefix: str, value: Value, graph: Graph) -> dict[str, Setting]:
    details = graph.details(value)
    known = {"max_shape": details.max_shape, "dim_order": details.dim_order}
    return {prefix + key: extents for key, extents in known.items() if extents is not None}
