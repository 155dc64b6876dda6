"""What a shader's source text needs of the application. It is not compiled, so what is not plain stays unknown."""

from __future__ import annotations

import re

from vgf_adapter.ir import Descriptor
from vgf_adapter.ir.shader import (
    SAMPLED_IMAGE,
    STORAGE_BUFFER,
    STORAGE_IMAGE,
    TENSOR,
    UNIFORM_BUFFER,
    ModuleNeeds,
    PushConstant,
    PushConstantBlock,
)

_PUSH_CONSTANT = re.compile(r"\bpush_constant\b")
_BLOCK = re.compile(r"\blayout\s*\((?:\s*std430\s*,)?\s*push_constant\s*(?:,\s*std430\s*)?\)[\w\s]{0,200}\{([^{}]*)\}")
_MEMBER = re.compile(
    r"(?:layout ?\( ?offset ?= ?(\d{1,9}) ?\) ?)?(?:(?:high|medium|low)p )?(\w+) (\w+) ?(?:\[ ?([1-9]\d{0,3}) ?\])?"
)
_NUMBERS = {"float": "fp32", "int": "int32", "uint": "uint32"}
_TYPES = {name: (dtype, 1) for name, dtype in _NUMBERS.items()} | {
    f"{prefix}vec{count}": (dtype, count)
    for prefix, dtype in zip(("", "i", "u"), _NUMBERS.values(), strict=True)
    for count in (2, 3, 4)
}
_DECLARATION = re.compile(r"\blayout\s*\(([^()]{0,200})\)([\w\s]{0,200})([{<;\[])")
_QUALIFIER = re.compile(r"\b(set|binding)\s*=\s*([^,]*)")
_KINDS = (
    (re.compile(r"\bbuffer\b"), STORAGE_BUFFER),
    (re.compile(r"\btensorARM\b"), TENSOR),
    (re.compile(r"\b[iu]?sampler[123]D\b"), SAMPLED_IMAGE),
    (re.compile(r"\b[iu]?image[123]D\b"), STORAGE_IMAGE),
)
_CONDITION = re.compile(r"#\s*if")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LOCAL_SIZE = re.compile(r"\blocal_size_([xyz])(_id)?\s*=([^,)]{0,80})")
_NUMTHREADS = re.compile(r"\bnumthreads\s*\(([^)]{0,240})")
_DECIMAL = re.compile(r"\s*([1-9][0-9]{0,8})[uU]?\s*")


def source_needs(code: str, is_glsl: bool) -> ModuleNeeds:
    """`code` has no comments. Of HLSL, and of code under `#if`, we know only whether it has push constants."""
    block = PushConstantBlock(0, None) if _PUSH_CONSTANT.search(code) else None
    if not is_glsl or _CONDITION.search(code):
        return ModuleNeeds(push_constants=block)
    declared = _BLOCK.search(code)
    block = _block(declared[1]) if declared else block
    return ModuleNeeds(descriptor_types=_descriptor_types(code), push_constants=block)


def _block(body: str) -> PushConstantBlock:
    """Lays out scalars, vectors and arrays of them by std430, the default for push constants."""
    members, end = [], 0
    for declaration in body.split(";")[:-1]:
        member = _MEMBER.fullmatch(" ".join(declaration.split()))
        if member is None or member[2] not in _TYPES:
            return PushConstantBlock(0, None)
        dtype, count = _TYPES[member[2]]
        alignment, length = 4 * (4 if count == 3 else count), int(member[4] or 1)
        offset = int(member[1]) if member[1] else end + -end % alignment
        shape = ([length] if member[4] else []) + ([count] if count > 1 else [])
        members.append(PushConstant(member[3], dtype, tuple(shape), offset))
        end = offset + (length - 1) * alignment + 4 * count
    return PushConstantBlock(members[0].offset if members else 0, end or None, tuple(members))


def _descriptor_types(code: str) -> dict[Descriptor, tuple[str, ...]]:
    found: dict[Descriptor, tuple[str, ...]] = {}
    for qualifiers, words, following in _DECLARATION.findall(code):
        place = {"set": "0"} | {name: value.strip() for name, value in _QUALIFIER.findall(qualifiers)}
        is_block = following == "{" and "uniform" in words.split()
        kind = next((kind for pattern, kind in _KINDS if pattern.search(words)), UNIFORM_BUFFER if is_block else None)
        if kind and place["set"].isdecimal() and place.get("binding", "").isdecimal():
            descriptor = Descriptor(int(place["set"]), int(place["binding"]))
            kinds = (kind, f"{kind}_DYNAMIC") if kind in (STORAGE_BUFFER, UNIFORM_BUFFER) else (kind,)
            found[descriptor] = found.get(descriptor, ()) + kinds
    return found


def without_comments(source: str) -> str:
    """The code that the other functions here take."""
    return _COMMENT.sub(" ", source)


def source_workgroup_size(code: str, is_glsl: bool) -> tuple[int, ...] | None:
    """None unless the code gives it as literals."""
    sizes = _glsl_workgroup(code) if is_glsl else _hlsl_workgroup(code)
    literals = [int(match[1]) for size in sizes if (match := _DECIMAL.fullmatch(size))]
    return tuple(literals) if len(literals) == len(sizes) == 3 else None


def _glsl_workgroup(code: str) -> list[str]:
    """Empty if the size is missing, a specialization constant, or given twice, as under `#if`."""
    found = _LOCAL_SIZE.findall(code)
    sizes = {axis: size for axis, is_id, size in found if not is_id}
    return [sizes.get(axis, "1") for axis in "xyz"] if found and len(sizes) == len(found) else []


def _hlsl_workgroup(code: str) -> list[str]:
    found: list[str] = _NUMTHREADS.findall(code)
    return found[0].split(",") if len(set(found)) == 1 else []
