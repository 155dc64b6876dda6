"""Chooses the kernel for a CPU call, gives it its arguments, and casts its results.

A name in a file is only ever a key into the generated table of ExecuTorch's operators. That table holds nothing but
functions from tensors and numbers to tensors and numbers, so no name can reach a file or other code.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.kernels.numpy_kernels import NUMPY_KERNELS, Kernel
from vgf_adapter.execution.kernels.promotion import common_type, converted, working_type
from vgf_adapter.execution.kernels.pytorch_process import run_with_pytorch
from vgf_adapter.execution.kernels.result_checks import (
    KernelFailedError,
    require_bounded_if_empty,
    require_shape,
    require_size,
)
from vgf_adapter.ir import ArgumentList, Operator, TensorType
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import ELEMENT_BITS
from vgf_adapter.support.tables import load_table


def require_kernel(call: Operator) -> None:
    """Raises `UsageError` unless the call can be run here. It does not import PyTorch."""
    names = load_table("cpu_operators")["kernels"].get(_full_name(call))
    has_numpy_kernel = _numpy_kernel(call) is not None
    # The kernels for gradients write wherever their indexes point, and PyTorch does not check those.
    is_for_pytorch = call.name.startswith("aten::") and "overload" in call.attributes and "_backward" not in call.name
    if has_numpy_kernel and call.name.startswith("executorch_prim::"):
        return
    if names is None:
        raise UsageError(f"{call.id} calls {_full_name(call)}, which is not one of ExecuTorch's own operators")
    if not (has_numpy_kernel or is_for_pytorch):
        raise UsageError(f"{call.id} calls {call.name}, for which there is no kernel here")
    if call.call is None or list(call.call.argument_names) != names.split():
        raise UsageError(f"{call.id} calls {call.name} with other arguments than its schema has")
    for value in call.inputs + call.outputs:
        if value.type.dtype not in ELEMENT_BITS:
            raise UsageError(f"{call.id} calls {call.name} on the type {value.type.dtype}, which cannot be run")
    if not has_numpy_kernel and find_spec("torch") is None:
        raise UsageError(f"{call.id} calls {call.name}, which needs PyTorch: pip install torch")


def run_kernel(call: Operator, inputs: Sequence[Array]) -> list[Array]:
    """New arrays for `call.outputs`, from one for each of `call.inputs`.

    Arrays have PyTorch's shapes, a number has rank 0, and bf16 and fp8 are held as float32. Raises `KernelFailedError`
    for values that the kernel cannot work on, and `UsageError` if there is no kernel or a result would be too large.
    """
    require_kernel(call)
    inputs = [_read_only(array) for array in inputs]
    arguments, kernel = _arguments(call, inputs), _numpy_kernel(call)
    try:
        for array, value in zip(inputs, call.inputs, strict=True):
            require_bounded_if_empty(array.shape, value.type.dtype)
        with np.errstate(all="ignore"):
            results = _run_with_numpy(call, kernel, arguments) if kernel else run_with_pytorch(call, arguments, inputs)
            return [_as_declared(result, value.type) for result, value in zip(results, call.outputs, strict=True)]
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # A file can give any argument any type and shape, and these are how NumPy refuses them.
        raise KernelFailedError("the arguments do not fit: " + str(error).partition("\n")[0].strip()) from error
    except (UsageError, MemoryError) as error:
        raise UsageError(f"cannot run {call.id} ({call.name}): {str(error) or 'out of memory'}") from error


def _full_name(call: Operator) -> str:
    return f"{call.name}.{call.attributes.get('overload', '')!s}".removesuffix(".")


def _numpy_kernel(call: Operator) -> Kernel | None:
    return NUMPY_KERNELS.get(_full_name(call)) or NUMPY_KERNELS.get(call.name)


def _read_only(array: Array) -> Array:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def _arguments(call: Operator, inputs: Sequence[Array]) -> list[Any]:
    """In the order of the schema, with each list put together from its fixed items and its inputs."""
    given = dict(zip(call.input_names, inputs, strict=True))
    arguments: list[Any] = []
    for name in call.call.argument_names if call.call else ():
        fixed = call.attributes.get(name)
        if name in given:
            arguments.append(given[name])
        elif isinstance(fixed, ArgumentList):
            arguments.append([given.get(f"{name}[{place}]", item) for place, item in enumerate(fixed.items)])
        elif name in call.attributes:
            arguments.append(list(fixed) if isinstance(fixed, tuple) else fixed)
        else:
            arguments.append([array for key, array in given.items() if key.startswith(f"{name}[")])
    return arguments


def _run_with_numpy(call: Operator, kernel: Kernel, arguments: list[Any]) -> Sequence[Any]:
    declared = call.outputs[0].type
    if kernel.result_size:
        require_size(kernel.result_size(*arguments), declared)
    operands, dtype = arguments[: kernel.operands], working_type(declared.dtype)
    if kernel.compares and call.call:
        values = [call.input(name) for name in call.call.argument_names[: kernel.operands]]
        dtype = common_type(operands, [value.type.dtype if value else None for value in values])
    operands = [None if operand is None else converted(operand, dtype) for operand in operands]
    results = kernel.compute(*operands, *arguments[kernel.operands :])
    return results if isinstance(results, tuple) else [results]


def _as_declared(result: Any, declared: TensorType) -> Array:
    array = np.asarray(result)
    if declared.shape == () and array.shape == (1,):
        # Kernels that work along an axis treat rank 0 as one element, as PyTorch does.
        array = array.reshape(())
    require_shape(array.shape, declared)
    require_size(array.size, declared)
    # The inputs are read-only, so this copies just the results that are still views of them.
    return np.require(converted(array, declared.dtype), requirements=["C", "W"])
