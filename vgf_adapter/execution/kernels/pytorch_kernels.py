"""Runs an ATen operator with PyTorch. Nothing else imports PyTorch, and this only does so for such a call."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from vgf_adapter.errors import ToolError
from vgf_adapter.execution.kernels.result_checks import KernelFailedError, require_size
from vgf_adapter.ir import Operator, TensorType
from vgf_adapter.ir.arrays import Array

_TORCH_TYPES = {
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "fp8e4m3": "float8_e4m3fn",
    "fp8e5m2": "float8_e5m2",
}
"""Those that PyTorch spells otherwise than we do."""


def run_with_pytorch(call: Operator, arguments: Sequence[Any], inputs: Sequence[Array]) -> list[Array]:
    """The results of a call that `require_kernel` has let through. Each array in `arguments` is one of `inputs`."""
    try:
        torch = import_module("torch")
        overload = getattr(getattr(torch.ops.aten, call.name.removeprefix("aten::")), str(call.attributes["overload"]))
    except (ImportError, OSError, AttributeError) as error:
        raise ToolError(f"the PyTorch that is installed cannot run {call.name}: {error}") from error
    dtypes = {id(array): value.type.dtype for array, value in zip(inputs, call.inputs, strict=True)}

    def empty(shape: Sequence[int], dtype: str, device: str) -> Any:
        return torch.empty(shape, dtype=getattr(torch, _TORCH_TYPES.get(dtype, dtype)), device=device)

    def for_pytorch(argument: Any, is_tensor: bool, device: str) -> Any:
        if isinstance(argument, list):
            return [for_pytorch(item, is_tensor, device) for item in argument]
        if not isinstance(argument, np.ndarray):
            return argument
        if not is_tensor:
            return argument.item()
        # A copy, since some kernels write to an argument, as batch normalisation does to its statistics.
        tensor = empty(argument.shape, dtypes[id(argument)], device)
        return (
            tensor
            if device == "meta"
            else tensor.copy_(torch.from_numpy(np.require(argument, requirements=["C", "A"])))
        )

    def run_on(device: str) -> list[Any]:
        results = [empty([0], value.type.dtype, device) for value in call.outputs]
        given, places, keywords = iter(arguments), iter(results), {}
        for parameter in overload._schema.arguments:
            if parameter.is_out:
                keywords[parameter.name] = results if "List" in str(parameter.type) else next(places)
            else:
                keywords[parameter.name] = for_pytorch(next(given), "Tensor" in str(parameter.type), device)
        overload(**keywords)
        return results

    with warnings.catch_warnings(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        warnings.simplefilter("ignore")
        # Two runs of a model that draws random numbers then agree.
        torch.default_generator.manual_seed(0)
        try:
            # This device works out shapes, and allocates nothing.
            sizes = [(result.numel(), value.type) for result, value in zip(run_on("meta"), call.outputs, strict=True)]
        except Exception:
            # It fails in many ways, and the real run will tell whether the call is at fault.
            sizes = [(_count_from_values(call, arguments), TensorType(call.outputs[0].type.dtype, None))]
        for count, declared in sizes:
            require_size(count, declared)
        try:
            results = run_on("cpu")
        except (RuntimeError, StopIteration) as error:
            raise KernelFailedError(
                str(error).partition("\n")[0] or "the call does not fit PyTorch's schema"
            ) from error
    return [
        (result.float() if result.is_floating_point() and result.itemsize < 4 else result).numpy() for result in results
    ]


def _count_from_values(call: Operator, arguments: Sequence[Any]) -> int:
    """The most elements of a result that PyTorch cannot size from shapes alone, if they can far exceed the inputs'."""
    if call.name == "aten::repeat_interleave":
        return int(arguments[0].sum(dtype=np.float64))
    if call.name == "aten::masked_select":
        return np.broadcast(*arguments).size
    return 0
