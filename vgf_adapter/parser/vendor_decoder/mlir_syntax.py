"""The types and constants of MLIR's SPIR-V dialect, from the operations that `parser/mlir` parses."""

from __future__ import annotations

import re

from vgf_adapter.errors import ReadError, ToolError
from vgf_adapter.ir import Constant, TensorType
from vgf_adapter.ir.types import ELEMENT_BITS, signless
from vgf_adapter.parser.mlir import literals
from vgf_adapter.parser.mlir.operation_parser import parse
from vgf_adapter.parser.mlir.syntax import Elements, Number, Operation
from vgf_adapter.parser.mlir.text import Text
from vgf_adapter.parser.mlir.types import read_type
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.limits import Budget
from vgf_adapter.vendor_tools.lookup import USE_NATIVE

_TENSOR = re.compile(r"!spirv\.arm\.tensor<[^<>]*>")


def not_understood(what: str) -> ToolError:
    """The error for a part of the tool's output."""
    return ToolError(f"mlir-translate printed what we do not expect ({shortened(what.strip(), 100)}); {USE_NATIVE}")


def parse_operations(text: str) -> list[Operation]:
    """Every operation, at any depth."""
    data = memoryview(text.encode())
    try:
        return list(parse(Text(data), Budget(len(data))).body.walk())
    except ReadError as error:
        raise not_understood(str(error)) from error


def parse_types(text: str) -> list[TensorType]:
    """One type, or each tensor type in a list, a struct or a pointer."""
    types = []
    for each in _TENSOR.findall(text) or [text]:
        found = read_type(each).tensor
        if found.dtype not in ELEMENT_BITS:
            raise not_understood(text)
        # SPIR-V's integers have no sign, and it holds int48 in 64 bits.
        types.append(TensorType(signless(found.dtype).replace("int64", "int48"), found.shape))
    return types


def parse_type(text: str) -> TensorType:
    """The one tensor or scalar type in the text."""
    types = parse_types(text)
    if len(types) != 1:
        raise not_understood(text)
    return types[0]


def result_text(operation: Operation) -> str:
    """The types of the operation's results."""
    return ", ".join(operation.result_types or ())


def parse_constant(operation: Operation, node_id: str) -> Constant:
    """The value of a `spirv.Constant`, or of a replicated composite."""
    tensor_type, value = parse_type(result_text(operation)), operation.attributes.get("value")
    written = []
    if isinstance(value, bool):
        written = [str(value).lower()]
    elif isinstance(value, Number):
        written = [value.literal]
    elif isinstance(value, Elements) and isinstance(value.body, str):
        written = literals.split_list(value.body)
    if len(written) not in (1, tensor_type.element_count):
        raise not_understood(f"{len(written)} values for {tensor_type}")
    try:
        data = literals.encode(written, tensor_type.dtype.replace("int48", "int64"))
    except ValueError as error:
        raise not_understood(str(error)) from None
    return Constant(node_id, tensor_type, data, splat=len(written) == 1)
