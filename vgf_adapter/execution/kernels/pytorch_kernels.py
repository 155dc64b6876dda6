"""Runs ATen operators with PyTorch, in the process that `pytorch_process` starts. Nothing else imports PyTorch."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from vgf_adapter.errors import ToolError, VgfAdapterError
from vgf_adapter.execution.kernels.result_checks import KernelFailedError, require_size
from vgf_adapter.ir import TensorType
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


def serve() -> None:
    """Answers each request on standard input with the results or an error, until that input ends."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # What a library prints must not land among the replies.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while True:
        request = pickle.load(sys.stdin.buffer)
        reply: list[Array] | VgfAdapterError
        try:
            reply = _run(*request)
        except VgfAdapterError as error:
            reply = error
        except Exception as error:
            reply = KernelFailedError(str(error).partition("\n")[0] or "the call does not fit PyTorch's schema")
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _run(
    name: str, overload: str, arguments: Sequence[Any], inputs: Sequence[tuple[Array, str]], declared: list[TensorType]
) -> list[Array]:
    try:
        torch = import_module("torch")
        overloads = getattr(torch.ops.aten, name.removeprefix("aten::"))
        kernel = getattr(overloads, overload)
    except (ImportError, OSError, AttributeError) as error:
        raise ToolError(f"the PyTorch that is installed cannot run {name}: {error}") from error
    dtypes = {id(array): dtype for array, dtype in inputs}

    def torch_type(dtype: str) -> Any:
        return getattr(torch, _TORCH_TYPES.get(dtype, dtype))

    def for_pytorch(argument: Any, is_tensor: bool, device: str) -> Any:
        if isinstance(argument, list):
            return [for_pytorch(item, is_tensor, device) for item in argument]
        if not isinstance(argument, np.ndarray):
            return argument
        if not is_tensor:
            return argument.item()
        return torch.from_numpy(np.array(argument, order="C")).to(device, torch_type(dtypes[id(argument)]))

    def run_on(device: str) -> list[Any]:
        results = [torch.empty(0, dtype=torch_type(each.dtype), device=device) for each in declared]
        given, places = iter(arguments), iter(results)
        keywords: dict[str, Any] = {}
        for parameter in kernel._schema.arguments:
            if parameter.is_out and "List" in str(parameter.type):
                # The kernels that fill a list do not resize its tensors, so their functional forms serve instead.
                return list(overloads(**keywords))
            if parameter.is_out:
                keywords[parameter.name] = next(places)
            else:
                keywords[parameter.name] = for_pytorch(next(given), "Tensor" in str(parameter.type), device)
        kernel(**keywords)
        return results

    try:
        # This device works out shapes, and allocates nothing.
        sizes = [(result.numel(), each) for result, each in zip(run_on("meta"), declared, strict=True)]
    except Exception:
        # It fails in many ways, and the real run will tell whether the call is at fault.
        sizes = [(_count_from_values(name, arguments), TensorType(declared[0].dtype, None))]
    for count, each in sizes:
        require_size(count, each)
    # Two runs of a model that draws random numbers then agree.
    torch.default_generator.manual_seed(0)
    results = run_on("cpu")
    return [(each.float() if each.is_floating_point() and each.itemsize < 4 else each).numpy() for each in results]


def _count_from_values(name: str, arguments: Sequence[Any]) -> int:
    """The most elements of a result that PyTorch cannot size from shapes alone, if they can far exceed the inputs'."""
    if name == "aten::repeat_interleave":
        return int(arguments[0].sum(dtype=np.float64))
    if name == "aten::masked_select":
        return int(np.broadcast(*arguments).size)
    return 0
