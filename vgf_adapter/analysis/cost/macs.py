"""The multiply-accumulates of one TOSA operator, or of one call of a CPU kernel."""

from __future__ import annotations

import math

from vgf_adapter.analysis.cost.figures import UNKNOWN_TYPE
from vgf_adapter.ir import Operator

NOT_UNDERSTOOD = ("unknown", "foreign", "placeholder")
"""The kinds of operator that could be doing anything."""

# For each: the tensor that has an element for every dot product or scatter, and the dimensions of
# the second input that are walked for each of those elements.
_MAC_LAYOUTS = {
    "CONV2D": ("output", slice(1, 4)),
    "CONV3D": ("output", slice(1, 5)),
    "DEPTHWISE_CONV2D": ("output", slice(0, 2)),
    "TRANSPOSE_CONV2D": ("input", slice(0, 3)),
    "MATMUL": ("output", slice(-2, -1)),
}
_DRAFT_MAC_OPERATORS = ("MATMUL_T", "MATMUL_T_BLOCK_SCALED", "CONV2D_BLOCK_SCALED")

_CONVOLUTION_KERNELS = {"aten::convolution"} | {
    f"cortex_m::quantized_{kind}conv2d{layout}" for kind in ("", "depthwise_", "transpose_") for layout in ("", "_nhwc")
}
# For each: the position of the tensor input whose last dimension is the length of every dot product.
_PRODUCT_KERNELS = {
    "aten::mm": 0,
    "aten::bmm": 0,
    "aten::linear": 0,
    "aten::addmm": 1,
    "aten::baddbmm": 1,
    "cortex_m::quantized_linear": 0,
    "cortex_m::quantized_batch_matmul": 0,
    "quantized_decomposed::mixed_linear": 0,
    "quantized_decomposed::mixed_mm": 0,
}
_KNOWN_LIBRARIES = ("aten", "cortex_m", "dim_order_ops", "et_copy", "executorch_prim", "quantized_decomposed")
# Any other kernel with one of these words in its name does MACs that we have no formula for.
_WORDS_FOR_PRODUCTS = frozenset(
    {"conv", "conv1d", "conv2d", "conv3d", "convolution", "linear", "einsum", "tensordot", "dot", "vdot"}
    | {"matmul", "mm", "bmm", "addbmm", "mv", "addmv", "attention", "sdpa", "lstm", "gru", "rnn"}
)


def operator_macs(operator: Operator) -> int | None:
    """Those of one run of an operator or a call, without the regions or the delegate's graph that it calls."""
    if operator.call is not None:
        return _call_macs(operator)
    if operator.kind in NOT_UNDERSTOOD:
        return None
    if operator.name not in _MAC_LAYOUTS:
        return None if operator.name in _DRAFT_MAC_OPERATORS else 0
    if len(operator.inputs) < 2 or not operator.outputs:
        return None
    side, walked = _MAC_LAYOUTS[operator.name]
    count = (operator.outputs if side == "output" else operator.inputs)[0].type.element_count
    extents = [extent for extent in (operator.inputs[1].type.shape or ())[walked] if extent is not None]
    if count is None or len(extents) != walked.stop - walked.start:
        return None
    return count * math.prod(extents)


def is_counted_kernel(name: str) -> bool:
    """Whether we have a formula for a CPU kernel's MACs, or know that it does none."""
    if name in _CONVOLUTION_KERNELS or name in _PRODUCT_KERNELS:
        return True
    return name.partition("::")[0] in _KNOWN_LIBRARIES and not does_macs(name)


def does_macs(name: str) -> bool:
    """Whether a CPU kernel is a convolution or another product, even if its MACs cannot be counted."""
    words = name.partition("::")[2].split("_")
    return name in _PRODUCT_KERNELS or not _WORDS_FOR_PRODUCTS.isdisjoint(words)


def _call_macs(call: Operator) -> int | None:
    """A CPU kernel's are as PyTorch's flop counter has them."""
    if _is_opaque_call(call):
        return None
    if call.name in _CONVOLUTION_KERNELS:
        return _convolution_macs(call)
    if call.name in _PRODUCT_KERNELS:
        return _product_macs(call, _PRODUCT_KERNELS[call.name])
    return 0


def _is_opaque_call(call: Operator) -> bool:
    if call.delegate is not None:
        return call.delegate.graph is None
    return call.is_cpu_call and not is_counted_kernel(call.name)


def mac_type(operator: Operator) -> str:
    """The element type under which an operator's MACs are counted."""
    if operator.kind in NOT_UNDERSTOOD or not operator.inputs or _is_opaque_call(operator):
        return UNKNOWN_TYPE
    return operator.inputs[0].type.dtype


def _convolution_macs(call: Operator) -> int | None:
    """Each weight is used once at every position of the output, or of the input if the convolution is transposed."""
    if len(call.inputs) < 2 or not call.outputs:
        return None
    transposed = call.attributes.get("transposed") if call.name == "aten::convolution" else "transpose" in call.name
    if not isinstance(transposed, bool):
        return None
    swept = (call.inputs if transposed else call.outputs)[0].type
    weight_count = call.inputs[1].type.element_count
    if swept.shape is None or len(swept.shape) < 3 or swept.element_count is None or weight_count is None:
        return None
    channels = swept.shape[-1 if call.name.endswith("_nhwc") else 1]
    return swept.element_count // channels * weight_count if channels else 0


def _product_macs(call: Operator, position: int) -> int | None:
    if len(call.inputs) <= position or not call.outputs:
        return None
    count, shape = call.outputs[0].type.element_count, call.inputs[position].type.shape
    if count is None or not shape or shape[-1] is None:
        return None
    return count * shape[-1]
