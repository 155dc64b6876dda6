"""What MLIR's TOSA dialect refuses though its meaning is plain, and the IR therefore does not show."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from vgf_adapter.ir import Operator
from vgf_adapter.parser.mlir.lowering import read_type
from vgf_adapter.parser.mlir.syntax import Attribute, DenseArray, Elements, Number, Operation
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa import specification

_SIGNED = re.compile(r"(?:tensor<[\d?*x\s]*)?s(i\d+)")
_PLAIN_TENSOR = re.compile(r"tensor<[\d?*x]*(\w+)>")
_OTHER_QUANTISED = re.compile(r"!quant\.(?!uniform\b)\w+")
_SCALES = re.compile(r"!tosa\.block_scaled<\s*BLOCK_SHAPE_([1-9]\d{0,5})\b[^{]*(?:\{([^}]*))?")
_ARRAY_TYPES = {"perms": "i32", **dict.fromkeys(("dilation", "kernel", "out_pad", "pad", "stride"), "i64")}


@lru_cache(maxsize=1024)
def type_fault(written: str) -> str | None:
    """Why the dialect has no such type, if the IR takes it for one that it has."""
    if signed := _SIGNED.match(written):
        return f"s{signed[1]} is a signed type, but TOSA's integers are signless in MLIR; write {signed[1]}"
    if quantised := _OTHER_QUANTISED.search(written):
        return f"{shortened(quantised[0], 40)} is no type of TOSA's; write its storage type"
    if (block_scaled := _SCALES.search(written)) and block_scaled[2] is not None:
        return "a block-scaled type lists its scales only in a constant's values"
    return None


def form_faults(operation: Operation, operator: Operator) -> Iterator[str]:
    """The faults of one TOSA operation. A type is judged where its value is defined."""
    yield from dict.fromkeys(filter(None, map(type_fault, operation.result_types or ())))
    for name, value in operation.attributes.items():
        if isinstance(value, Elements):
            yield from _scale_faults(value.type)
        yield from _element_type_faults(operation, name, value)
        # A keyword implies the type of its value.
        if name in operation.keywords:
            continue
        if name == "axis" and isinstance(value, Number) and value.type != "i32":
            yield f"axis is an {shortened(value.type or 'i64', 40)}, but must be an i32"
        wanted = _ARRAY_TYPES.get(name)
        if wanted and isinstance(value, list) and not (isinstance(value, DenseArray) and value.element_type == wanted):
            yield f"{name} must be written as an array<{wanted}: ...>"
    if any(value.type.shape == (None,) for value in operator.inputs):
        info = specification.operator_info(operator.name, operator.kind == "tosa-draft", len(operator.inputs))
        for argument, operand in zip(info.inputs if info else (), operator.inputs, strict=False):
            if argument.shape == "[1]" and operand.type.shape == (None,):
                yield f"{argument.name} is {operand.type}, but must be written with its size, 1"
    if operation.regions and operator.name not in ("COND_IF", "WHILE_LOOP"):
        yield f"{operator.name} takes no region"
    for region in operation.regions:
        if any(inner.name == "func.return" for inner in region.operations):
            yield "a region ends with tosa.yield, not with func.return"


def _element_type_faults(operation: Operation, name: str, value: Attribute) -> Iterator[str]:
    """A constant's values and a bound of CLAMP have just the element type of the result, unless that is quantised."""
    if isinstance(value, Elements) and operation.name == "tosa.const_shape":
        if re.search(r"i64\s*>|x.*x\s*index|<\s*index", value.type):
            yield "the values of a shape must be written as a tensor<Nxindex>"
        return
    result = _PLAIN_TENSOR.fullmatch("".join(operation.result_types or ()))
    if isinstance(value, Elements) and name == "values" and (own := _PLAIN_TENSOR.fullmatch(value.type)):
        written = own[1]
    elif isinstance(value, Number) and name in ("min_val", "max_val"):
        written = value.type or ("f64" if "." in value.literal else "i64")
    else:
        return
    # The IR shows any other difference itself.
    is_hidden = isinstance(value, Number) and value.type is None
    if result and written != result[1] and (is_hidden or written.lstrip("su") == result[1].lstrip("su")):
        yield f"{name} is of the type {shortened(written, 40)}, but the result's is {shortened(result[1], 40)}"


def _scale_faults(written: str) -> Iterator[str]:
    """The type of a block-scaled constant's values has a scale for each block."""
    if found := _SCALES.search(written):
        given = found[2].count(",") + 1 if found[2] else 0
        count = read_type(written).tensor.element_count
        if count is not None and given != (blocks := count // int(found[1])):
            yield f"the constant has {given} scale(s), but {blocks} block(s)"
