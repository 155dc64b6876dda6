"""What is compared of an operator or a port besides its types, its constants and its wiring.

Each is a flat dictionary, so that whatever is put in it both prevents an exact match and is reported by name.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import islice

from vgf_adapter.analysis.diff.common_form import Blob, CommonForm, blob
from vgf_adapter.ir import (
    AttributeValue,
    Call,
    Delegate,
    Graph,
    Module,
    Operator,
    Port,
    Resource,
    Segment,
    Shader,
    Value,
)
from vgf_adapter.ir.text import memory_texts
from vgf_adapter.ir.walk import resources_behind
from vgf_adapter.transforms.tosa_terms import SHADER_DOMAIN, custom_attributes

Setting = AttributeValue | Blob
Settings = Mapping[str, Setting]

_DESCRIPTION = "implementation_attrs"
_MAX_RESOURCES_ON_THE_WAY = 8
_DEBUG_OPTIONS = ("debug_artifact_path", "dump_debug_info")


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
