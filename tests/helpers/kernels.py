"""CPU calls for tests, and PyTorch's recorded answers. A tensor is a dictionary of `dtype`, `shape` and `values`."""

import json
from pathlib import Path

import numpy as np
import pytest

from vgf_adapter.execution.kernels import KernelFailedError, run_kernel
from vgf_adapter.ir import ArgumentList, Operator, TensorType, Value
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.ir.graph import Call
from vgf_adapter.support.tables import load_table

_LINES = (Path(__file__).parents[1] / "data/kernel_answers.jsonl").read_text().splitlines()
ANSWERS = [json.loads(line) for line in _LINES[1:]]


def tensor(values, dtype="fp32"):
    return {"dtype": dtype, "shape": np.shape(values), "values": values}


def array(described):
    return np.asarray(described["values"], numpy_type(described["dtype"])).reshape(described["shape"])


def kernel_call(kernel, arguments, *result_types):
    """The call as the reader makes it, and its inputs."""
    names = load_table("cpu_operators")["kernels"].get(kernel, "").split()
    names = names if len(names) == len(arguments) else [f"arg{position}" for position in range(len(arguments))]
    name, _, overload = kernel.partition(".")
    inputs, attributes = {}, {"overload": overload} if overload else {}
    for key, argument in zip(names, arguments, strict=True):
        if isinstance(argument, dict):
            inputs[key] = argument
        elif not isinstance(argument, list):
            attributes[key] = argument
        elif all(isinstance(item, int) for item in argument):
            attributes[key] = tuple(argument)
        else:
            inputs |= {f"{key}[{place}]": item for place, item in enumerate(argument) if isinstance(item, dict)}
            if not all(isinstance(item, dict) for item in argument):
                attributes[key] = ArgumentList(tuple(... if isinstance(item, dict) else item for item in argument))
    values = [Value(key, TensorType(each["dtype"], tuple(each["shape"]))) for key, each in inputs.items()]
    call = Operator("call_0", name, "executorch", values, tuple(inputs), attributes)
    call.call = Call("kernel", argument_names=tuple(names))
    call.outputs = [Value("", TensorType(*each), call) for each in result_types]
    return call, [array(each) for each in inputs.values()]


def run(kernel, arguments, *result_types):
    return run_kernel(*kernel_call(kernel, arguments, *result_types))


def assert_as_recorded(answer):
    kernel, arguments, results = answer["kernel"], answer["arguments"], answer["results"]
    if results is None:
        # Any shape is accepted, so that only the kernel itself can refuse.
        with pytest.raises(KernelFailedError):
            run(kernel, arguments, *[("int64", None)] * (2 if "topk" in kernel else 1))
        return
    call, inputs = kernel_call(kernel, arguments, *[(each["dtype"], tuple(each["shape"])) for each in results])
    before = [each.tobytes() for each in inputs]
    for found, wanted in zip(run_kernel(call, inputs), map(array, results), strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), kernel
        assert not any(np.shares_memory(found, each) for each in inputs), kernel
        if found.dtype.kind == "f" and "quantize" not in kernel:
            np.testing.assert_allclose(found, wanted, rtol=1e-6, err_msg=kernel)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=kernel)
    assert [each.tobytes() for each in inputs] == before, kernel
