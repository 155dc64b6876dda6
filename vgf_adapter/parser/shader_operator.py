"""Describes a shader as one operator: a `Shader`, and the attributes that show it to people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vgf_adapter.ir import AttributeValue, Module, Operator, Shader, ShaderBinding, Unknown
from vgf_adapter.ir.shader import NOT_STORED, ModuleNeeds, PushConstantRange
from vgf_adapter.spirv.module import EntryPoint
from vgf_adapter.spirv.needs import shader_needs
from vgf_adapter.spirv.shaders import ShaderModule, stage_name
from vgf_adapter.support import limits

_STAGES_WITH_WORKGROUPS = ("compute", "kernel", "task", "mesh")

_NOT_LITERAL = Unknown("not a literal in the code")


class ShaderProgram(NamedTuple):
    """What a shader's code says, whichever segment runs it."""

    shader: Shader
    """Without bindings, dispatch and push constants, which belong to each run."""
    workgroup_size: tuple[int, ...] | Unknown
    needs: ModuleNeeds = ModuleNeeds()
    specialization: str = ""
    """The constants that the application may override, with their defaults."""


def spirv_program(shaders: ShaderModule, entry_point: EntryPoint) -> ShaderProgram:
    """The program at one entry point of a SPIR-V module."""
    shader = Shader(stage_name(entry_point), "SPIR-V", entry_point.name, shaders.code, source=shaders.source)
    defaults = shaders.specialization_defaults
    shaders.module.budget.spend(limits.OBJECT_COST * len(defaults), None, entry_point.offset)
    specialization = "\n".join(f"constant_id {spec_id}: default {text}" for spec_id, text in defaults.items())
    workgroup_size = shaders.workgroup_size(entry_point) or _NOT_LITERAL
    return ShaderProgram(shader, workgroup_size, shader_needs(shaders, entry_point), specialization)


def source_program(module: Module, offset: int) -> ShaderProgram:
    """The program of a module in GLSL or HLSL, or of one without code."""
    from vgf_adapter.parser.glsl import source_needs, source_workgroup_size, without_comments

    if module.code is None or module.language is None:
        return ShaderProgram(Shader("compute", None, module.entry_point, None), NOT_STORED)
    limits.require_at_most(limits.MAX_TEXT_BYTES, len(module.code), "a shader's length", None, offset)
    source = str(module.code, "utf-8", "replace")
    code, is_glsl = without_comments(source), module.language == "GLSL"
    workgroup_size = source_workgroup_size(code, is_glsl) or _NOT_LITERAL
    shader = Shader("compute", module.language, module.entry_point, bytes(module.code), source=source)
    return ShaderProgram(shader, workgroup_size, source_needs(code, is_glsl))


def operator_name(shader: Shader) -> str:
    """Such as `COMPUTE_SHADER`."""
    return f"{shader.stage} shader".upper().replace(" ", "_")


class ShaderAttributes:
    """Writes the attributes of one file's shaders. A text that many of them share is repeated only up to a limit."""

    def __init__(self) -> None:
        self._first_shown_by: dict[str, str] = {}
        self._repeats_left = limits.MAX_REPEATED_TEXT_BYTES

    def describe(self, operator: Operator, shader: Shader, program: ShaderProgram) -> None:
        """Gives the operator its shader, and the attributes that show it."""
        operator.shader = shader
        attributes = operator.attributes = {
            "language": shader.language or NOT_STORED,
            "entry_point": shader.entry_point,
        }
        if shader.stage in _STAGES_WITH_WORKGROUPS:
            attributes["workgroup_size"] = program.workgroup_size
        if program.specialization:
            attributes["specialization_constants"] = self._text(program.specialization, operator)
        if shader.dispatch is None:
            attributes["bindings"] = bindings_text(shader.bindings, "access not declared")
        else:
            attributes["bindings"] = bindings_text(shader.bindings, "access not listed")
            attributes |= dispatch_attributes(shader.dispatch, shader.push_constants)
        if block := program.needs.push_constants:
            attributes["push_constant_block"] = self._text(str(block), operator)
            if shader.dispatch is not None and not shader.push_constants:
                attributes["push_constants"] = "no range in the file, so the application must add one"
        attributes["source"] = self._text(shader.source, operator) if isinstance(shader.source, str) else shader.source

    def _text(self, text: str, operator: Operator) -> str:
        first = self._first_shown_by.setdefault(text, operator.id)
        if first == operator.id:
            return text
        self._repeats_left -= len(text)
        return text if self._repeats_left >= 0 else f"the same as in node {first}"


def bindings_text(bindings: Sequence[ShaderBinding], unstated: str) -> str:
    """A line for each binding. `unstated` is said of one whose access the file does not give."""
    lines = []
    for binding in bindings:
        access = ["read"] * binding.is_read + ["written"] * binding.is_written
        lines.append(f"{binding.descriptor}: {' and '.join(access) or unstated}")
    return "\n".join(lines) or "none"


def dispatch_attributes(dispatch: tuple[int, ...], ranges: Sequence[PushConstantRange]) -> dict[str, AttributeValue]:
    """How a compute segment is dispatched."""
    return {"dispatch": dispatch, "push_constants": "\n".join(map(str, ranges)) or "none"}
