"""Shaders and experimental calls, as the CUSTOM operators that Arm's model converter makes them from."""

from __future__ import annotations

import base64
import json

from vgf_adapter.ir import AttributeValue, Module, Operator, Shader, ShaderBinding

SHADER_DOMAIN = "com.arm.VulkanCustomShader"
_BESPOKE_DOMAIN = "com.arm.bespoke"
_BESPOKE_OPCODE = 0


def shader_attributes(shader: Shader, module: Module) -> dict[str, AttributeValue]:
    """The attributes of the CUSTOM operator, whose `implementation_attrs` is the JSON that the converter reads."""
    described: dict[str, object] = {"entry_point": shader.entry_point, "is_vkshader": True}
    if shader.dispatch is not None:
        # Despite its name, the converter stores this as the number of workgroups to dispatch.
        described["workgroup_sizes"] = shader.dispatch
    for binding in shader.bindings:
        if binding.input is not None:
            described |= _binding_keys(f"input_{binding.input}", binding)
        if binding.output is not None:
            described |= _binding_keys(f"output_{binding.output}", binding)
    if shader.push_constants:
        described["push_constant_ranges"] = [each._asdict() for each in shader.push_constants]
    if module.code is not None:
        code = base64.b64encode(module.code) if module.language == "SPIR-V" else bytes(module.code)
        described |= {"shader_language": module.language, "shader_code": code.decode("utf-8", "replace")}
    return {
        "operator_name": module.name.removeprefix(f"{SHADER_DOMAIN}::") or shader.entry_point,
        "domain_name": SHADER_DOMAIN,
        "implementation_attrs": json.dumps(described).encode(),
    }


def _binding_keys(prefix: str, binding: ShaderBinding) -> dict[str, object]:
    keys = {
        "binding": binding.descriptor.binding,
        "descriptorset": binding.descriptor.set,
        "vkformat": binding.format,
        "vkdescriptortype": binding.descriptor_type,
        "sampler": dict(binding.sampler) or None,
        "strides": binding.strides or None,
    }
    return {f"{prefix}_{key}": value for key, value in keys.items() if value is not None}


def call_attributes(call: Operator) -> dict[str, AttributeValue]:
    """The same for an experimental CALL. A VGF keeps a number in place of the domain, so the domain names that."""
    attributes = dict(call.attributes)
    opcode = attributes.pop("opcode", None)
    return attributes | {"domain_name": _BESPOKE_DOMAIN if opcode == _BESPOKE_OPCODE else f"opcode_{opcode!r}"}
