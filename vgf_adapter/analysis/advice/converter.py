"""What Arm's model-converter cannot put in a VGF. The tests confirm each case against the converter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from vgf_adapter.analysis.advice.dataflow import Dataflow
from vgf_adapter.analysis.advice.needless_work import find_no_ops
from vgf_adapter.analysis.advice.piece import Advice
from vgf_adapter.analysis.advice.transposes import composed, is_identity, permutation
from vgf_adapter.ir import Operator, Value
from vgf_adapter.transforms.tosa_terms import BESPOKE_DOMAIN, SHADER_DOMAIN

_CONVERTER = "model-converter 0.11"
_MOST_DIMENSIONS = 6
_LAYOUT_CHANGES = ("RESHAPE", "TRANSPOSE")
# The converter folds some operators of these dialects away.
_DIALECTS_THAT_MAY_FOLD = ("builtin.", "func.", "quant.", "tensor.")


class _Obstacle(NamedTuple):
    what: str
    remedy: str


_STATE = _Obstacle("a variable", "pass the state in as an input, and out as an output")
_FIX_SHAPES = "export the model with static shapes"
_OPEN_SIZE = _Obstacle(
    "a result whose size is left open, though the inputs are static,",
    "write the sizes in, as `vgf-adapter convert --format tosa` or `tosa-opt --tosa-infer-shapes` does",
)
_BY_NAME = {
    "COND_IF": _Obstacle("control flow", "compute both branches and SELECT, or branch in the application"),
    "WHILE_LOOP": _Obstacle("control flow", "unroll the loop, or run it in the application"),
    "VARIABLE_READ": _STATE,
    "VARIABLE_WRITE": _STATE,
    "ARGMIN": _Obstacle("ARGMIN", "take the ARGMAX of the negated tensor"),
    "MATMUL_T": _Obstacle("MATMUL_T", "use a TRANSPOSE and a MATMUL"),
    "func.call": _Obstacle("a call of another function", "inline it, as `mlir-opt --inline` does"),
    "DIM": _Obstacle("a shape that is computed at run time", _FIX_SHAPES),
}


def not_in_vgf(flow: Dataflow) -> Iterator[Advice]:
    """Each operator at which the converter would stop."""
    obstacles = {operator: _obstacle(flow, operator, inputs) for operator, inputs in _after_folding(flow)}
    if _STATE not in obstacles.values():
        obstacles |= {operator: _STATE for operator in flow.graph.declarations if operator.name == "VARIABLE"}
    obstacles |= {each: _obstacle(flow, each, []) for each in flow.graph.declarations if each.kind == "foreign"}
    if open_sizes := _left_open(flow, obstacles):
        obstacles[open_sizes[0]] = _OPEN_SIZE
    for operator, obstacle in obstacles.items():
        if obstacle is not None:
            problem = f"{_CONVERTER} cannot put {obstacle.what} in a VGF, so none of the graph converts"
            yield Advice("not-in-vgf", flow.graph, operator, problem, obstacle.remedy, len(flow.operators) or 1, 0)


def _left_open(flow: Dataflow, obstacles: dict[Operator, _Obstacle | None]) -> list[Operator]:
    """The operators that the converter would take, but for a size that we worked out and it does not."""
    if any(port.type.element_count is None for port in flow.graph.inputs):
        return []
    return [op for op, obstacle in obstacles.items() if obstacle is None and op.id in flow.graph.inferred]


def _obstacle(flow: Dataflow, operator: Operator, inputs: list[Value]) -> _Obstacle | None:
    if operator.name in _BY_NAME:
        return _BY_NAME[operator.name] if _survives(flow, operator) else None
    if operator.name == "CUSTOM":
        return _custom_obstacle(operator)
    if operator.kind == "foreign" and not operator.name.startswith(_DIALECTS_THAT_MAY_FOLD):
        obstacle = _Obstacle("an operator of another dialect", "lower it to TOSA first")
        return obstacle if _survives(flow, operator) else None
    if operator.kind == "tosa" and any(map(_is_elided, inputs)):
        return _Obstacle("a constant without its values", "print the model again with its large constants")
    return _operand_obstacle(flow, operator, inputs) if operator in flow.understood else None


def _is_elided(value: Value) -> bool:
    """Values of a type that we do not know are unknown to us, but may be in the file."""
    return value.constant is not None and value.constant.stored is None and value.type.byte_size is not None


def _survives(flow: Dataflow, operator: Operator) -> bool:
    """The converter first drops what has results, none of which is used."""
    return not operator.outputs or any(flow.is_stored(value) or flow.uses(value) for value in operator.outputs)


def _custom_obstacle(custom: Operator) -> _Obstacle | None:
    domain = custom.attributes.get("domain_name")
    if domain == SHADER_DOMAIN:
        return None
    flag = "--enable-bespoke" if domain == BESPOKE_DOMAIN else "--custom-op-domain-to-opcode"
    remedy = f"write it as a shader in the domain {SHADER_DOMAIN}, or convert with {flag} if your driver has it"
    return _Obstacle("this CUSTOM operator, by default,", remedy)


def _operand_obstacle(flow: Dataflow, operator: Operator, inputs: list[Value]) -> _Obstacle | None:
    if any(value.quantisation for value in inputs + operator.outputs):
        return _Obstacle("a `!quant.uniform` type", "replace each such type with its storage type, such as i8")
    types = [value.type for value in inputs + operator.outputs]
    if any(each.shape is None for each in types):
        return _Obstacle("a tensor of unknown rank", _FIX_SHAPES)
    if any(len(each.shape or ()) > _MOST_DIMENSIONS for each in types):
        return _Obstacle(f"a tensor of rank above {_MOST_DIMENSIONS}", "merge dimensions that stay side by side")
    if operator.name in _LAYOUT_CHANGES and any(each.element_count is None for each in types):
        return _Obstacle(f"a {operator.name} of a dynamic shape", _FIX_SHAPES)
    for name, value in zip(operator.input_names, inputs, strict=True):
        if name.endswith("_zp") and not flow.is_fixed(value):
            return _Obstacle("a zero point that is no constant", "quantise with fixed zero points")
    return None


def _after_folding(flow: Dataflow) -> Iterator[tuple[Operator, list[Value]]]:
    """The operators that the converter is left with, and their inputs.

    It drops what does nothing, and joins RESHAPEs or TRANSPOSEs in a row into the last of them.
    """
    doing_nothing = {operator for operator, _, _ in find_no_ops(flow)}
    rows: dict[Operator, tuple[Value, tuple[int, ...]]] = {}
    for operator in flow.working:
        if operator.name not in _LAYOUT_CHANGES or operator not in flow.understood:
            if operator not in doing_nothing:
                yield operator, operator.inputs
            continue
        start, result = operator.inputs[0], operator.outputs[0]
        perms = permutation(operator) if operator.name == "TRANSPOSE" else ()
        if start.producer in rows and start.producer.name == operator.name:
            start, earlier = rows[start.producer]
            perms = composed(earlier, perms) if len(earlier) == len(perms) else ()
        rows[operator] = start, perms
        is_last = flow.is_stored(result) or any(use.operator.name != operator.name for use in flow.uses(result))
        if is_last and not (start.type == result.type and is_identity(perms)):
            yield operator, [start, *operator.inputs[1:]]
