"""Attributes and constants as a person writes them. Every output format uses these spellings."""

from __future__ import annotations

import math
import struct

import orjson

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.graph import ArgumentList, AttributeValue, Operator, Resource
from vgf_adapter.ir.location import with_short_paths
from vgf_adapter.ir.model import Model, Parameter
from vgf_adapter.ir.shader import VulkanResource
from vgf_adapter.ir.stored import Element

_FP32 = struct.Struct("<f")
_FP32_MAX = 3.4028234663852886e38
_MEMORY_TEXTS = {
    "application": {"memory": "the application's"},
    "scratch": {"holds": "memory for a call to work in"},
    "unknown": {"holds": "a tensor of unknown origin"},
}


def element_text(value: Element) -> str:
    """One number or truth value, with no more digits than its type needs."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and math.isfinite(value) and abs(value) <= _FP32_MAX:
        # The fewest digits that give the same fp32: 0.1, not 0.10000000149011612.
        for digits in (6, 7, 8, 9):
            short = float(f"{value:.{digits}g}")
            if _FP32.unpack(_FP32.pack(short))[0] == value:
                return repr(short)
    return repr(value)


def may_hold_weights(operator: Operator, value: object) -> bool:
    """Whether an attribute is a text or a blob that we do not read, such as another dialect's `dense<...>`."""
    return isinstance(value, str | bytes) and (operator.kind == "foreign" or isinstance(value, bytes))


def attribute_text(value: AttributeValue) -> str:
    """An attribute's value, such as `[1, 1]`. In a text, such as a shader's source, absolute paths are shortened."""
    if isinstance(value, tuple):
        return str(list(value))
    if isinstance(value, ArgumentList):
        return f"[{', '.join('?' if item is ... else repr(item) for item in value.items)}]"
    if isinstance(value, bytes):
        return with_short_paths(value.decode("utf-8", "backslashreplace"))
    if isinstance(value, bool | int | float):
        return element_text(value)
    return with_short_paths(str(value))


def fixed_value_text(parameter: Parameter) -> str | None:
    """The value that an input or an output always has, as Python spells it. None if it has no such value."""
    value = parameter.value
    if value is None:
        return "None" if parameter.type.dtype == "none" else None
    return attribute_text(value) if isinstance(value, tuple | ArgumentList) else repr(value)


def vulkan_texts(row: VulkanResource) -> dict[str, str]:
    """What a VGF's table states of a resource besides its category and its shape, by heading."""
    stated = {
        "format": row.format,
        "descriptor_type": row.descriptor_type,
        "strides": list(row.strides) or None,
        "alias_group": row.alias_group,
    }
    return {heading: str(value) for heading, value in stated.items() if value is not None} | dict(row.sampler)


def memory_texts(resource: Resource, with_start: bool = True) -> dict[str, str]:
    """What a program says of the memory of a resource, by heading. `with_start` names a buffer's starting value."""
    buffer = resource.buffer
    if buffer is None:
        return dict(_MEMORY_TEXTS[resource.memory]) if resource.memory else {}
    if resource.source is not None:
        return {"holds": f"{buffer.node_id} for the next run"}
    texts = {"holds": "a mutable buffer, kept between runs"}
    if with_start:
        texts["starts as"] = buffer.initial.id if buffer.initial else "not stored in the program"
    if buffer.name:
        texts["name"] = buffer.name
    if buffer.shared_offset is not None:
        texts["memory"] = f"shared by the methods, at offset {buffer.shared_offset}"
    return texts


def preview_text(constant: Constant, max_values: int) -> str:
    """The first values, such as `[30, -9, -4, ...]`."""
    values = constant.head(max_values)
    if values is None:
        return "(values unknown)"
    if values and type(values[0]) is int:
        # This is several times faster than `str`, and a large model has many constants.
        shown = orjson.dumps(values)[1:-1].decode().replace(",", ", ")
    else:
        shown = ", ".join(map(element_text, values))
    if len(values) == constant.type.element_count:
        return f"[{shown}]"
    return f"[{shown}, ...]" if shown else "[...]"


def location_text(operator: Operator) -> str | None:
    """None if the file's debug info says nothing of it."""
    return str(operator.location or "") or None


def format_text(model: Model) -> str:
    """Such as `VGF 0.5.0`."""
    names = {
        "vgf": "VGF",
        "spirv": "SPIR-V",
        "tosa": "TOSA",
        "pte": "ExecuTorch",
        "mlir": "TOSA MLIR",
    }
    return f"{names[model.format]} {model.version}".rstrip()
