"""Runs an operator's formula for inference, where nothing has checked the operator first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from vgf_adapter.ir import AttributeValue, Operator
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.shapes import draft, formulas
from vgf_adapter.tosa.shapes.operator_shapes import (
    Elements,
    Formula,
    OperatorShapes,
    Shape,
    bind_symbols,
    dimension_terms,
    output_shape,
    require_ranks,
)
from vgf_adapter.tosa.specification import Argument, OperatorInfo

_ATTRIBUTE_TYPES = {"i32_t": int, "tensor_t": tuple}


class Solution(NamedTuple):
    """What the formula makes of an operator's operands."""

    outputs: tuple[Shape | None, ...]
    filled_in: tuple[tuple[int, Elements], ...] = ()
    """(position, values) of each operand whose -1 has been worked out."""
    fault: str | None = None
    """The first condition that is broken. The outputs are then as the file declares them."""
    conditions_met: int = 0


class _Signature(NamedTuple):
    info: OperatorInfo
    formula: Formula | None
    arguments: dict[str, Argument]


def solve(
    operator: Operator, inputs: Sequence[Shape | None], elements: Sequence[Elements | None], is_spirv: bool
) -> Solution:
    """`inputs` and `elements` are what is known of each operand's shape and, for a shape operand, of its values."""
    declared = tuple(value.type.shape for value in operator.outputs)
    # Only the draft has a MATMUL of another rank.
    has_draft_ranks = operator.name == "MATMUL" and any(shape and len(shape) != 3 for shape in inputs[:2])
    signature = _signature(operator.name, operator.kind == "tosa-draft" or has_draft_ranks, len(inputs), len(declared))
    if signature is None or not _has_usable_attributes(signature.info, operator.attributes):
        return Solution(declared)
    names = list(signature.arguments)
    ranked = [_ranked(shape, signature.arguments[name]) for name, shape in zip(names, inputs, strict=False)]
    if None in ranked:
        return Solution(declared)
    problem = OperatorShapes(
        signature.info,
        operator.attributes,
        signature.arguments,
        {name: shape for name, shape in zip(names, (*ranked, *declared), strict=True) if shape is not None},
        dict(zip(names, elements, strict=False)).get,
        is_spirv,
        is_dynamic=is_dynamic(operator),
    )
    if require_ranks(problem) and bind_symbols(problem) and signature.formula:
        signature.formula(problem)
    outputs = tuple(output_shape(problem, name) for name in names[len(inputs) :])
    if names[-1] == "output_scale":
        outputs = outputs[0], draft.scale_shape(outputs[0])
    if problem.faults:
        return Solution(declared, (), problem.faults[0][1], problem.conditions_met)
    filled_in = tuple((names.index(name), values) for name, values in problem.filled_in.items() if None not in values)
    return Solution(outputs, filled_in)


def is_dynamic(operator: Operator) -> bool:
    """Whether the file leaves any of its sizes open, or computes one of its shape operands."""
    if any(value.type.dtype == "shape" and value.producer for value in operator.inputs):
        return True
    return any(value.type.element_count is None for value in operator.inputs + operator.outputs)


@lru_cache(maxsize=256)
def _signature(name: str, is_draft: bool, input_count: int, output_count: int) -> _Signature | None:
    """None if the operator is unknown, or has the wrong number of operands."""
    info = specification.operator_info(name, is_draft, input_count)
    if info is None or output_count != len(info.outputs) or name == "CUSTOM":
        return None
    if input_count != len(info.inputs) and not (name == "CONCAT" and input_count):
        return None
    names = specification.operand_names(info.inputs, input_count, "input")
    inputs = info.inputs * input_count if name == "CONCAT" else info.inputs
    arguments = dict(zip(names, inputs, strict=True)) | {argument.name: argument for argument in info.outputs}
    return _Signature(info, (draft if is_draft else formulas).FORMULAS.get(name), arguments)


def _has_usable_attributes(info: OperatorInfo, attributes: Mapping[str, AttributeValue]) -> bool:
    """Whether those that formulas read have their types. The table's patterns then check their lengths."""
    for argument in info.attributes:
        wanted = bool if argument.name == "per_channel" else _ATTRIBUTE_TYPES.get(argument.type)
        if wanted is not None and type(attributes.get(argument.name)) is not wanted:
            return False
    return True


def _ranked(shape: Shape | None, argument: Argument) -> Shape | None:
    """A pattern such as `[N,H,W]` gives the rank of a tensor that the file leaves unranked."""
    if shape is None and (terms := dimension_terms(argument.shape)):
        return (None,) * len(terms)
    return shape
