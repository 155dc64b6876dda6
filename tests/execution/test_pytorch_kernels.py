"""The kernels that PyTorch runs. They are tested in a process of their own, so that no other test sees PyTorch."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.kernels import ANSWERS, assert_as_recorded, run, tensor
from tests.helpers.oracles import with_pytorch
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.kernels import KernelFailedError
from vgf_adapter.support.tables import load_table


def test_with_pytorch():
    command = [sys.executable, "-m", "tests.execution.test_pytorch_kernels"]
    root, environment = Path(__file__).parents[2], os.environ | with_pytorch()
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def numpy_kernels_do_not_import_it():
    run("aten::neg.out", [tensor([1])], ("fp32", (1,)))
    assert "torch" not in sys.modules


def values_go_to_it_and_back():
    for answer in ANSWERS:
        assert_as_recorded(answer)
    size = tensor(2, "int64")
    assert run("aten::repeat.out", [tensor([1]), [size]], ("fp32", (None,)))[0].tolist() == [1, 1]
    assert run("aten::pow.Tensor_Scalar_out", [tensor([3]), size], ("fp32", (1,)))[0].tolist() == [9]


def random_numbers_repeat():
    first, second = (run("aten::rand.out", [[4]], ("fp32", (4,)))[0] for _ in range(2))
    assert np.array_equal(first, second) and len(set(first)) == 4


def vast_results_and_bad_arguments_are_refused():
    for kernel, arguments in [
        ("aten::ones.out", [[10**6, 10**6]]),
        ("aten::repeat.out", [tensor([1]), [10**12]]),
        ("aten::constant_pad_nd.out", [tensor([1]), [0, 10**12], 0]),
        ("aten::repeat_interleave.Tensor_out", [tensor([10**12], "int64"), None]),
        ("aten::masked_select.out", [tensor(np.ones((10**6, 1))), tensor(np.ones(10**6), "bool")]),
    ]:
        with pytest.raises(UsageError, match="the limit for a tensor is 2 GiB"):
            run(kernel, arguments, ("fp32", None))
    with pytest.raises(KernelFailedError):
        run("aten::sin.out", ["text"], ("fp32", None))


def the_table_holds_only_operators_on_tensors():
    import torch

    takes_text = set()
    for kernel, names in load_table("cpu_operators")["kernels"].items():
        name, _, overload = kernel.removeprefix("aten::").partition(".")
        if kernel.startswith("aten::"):
            schema = getattr(getattr(torch.ops.aten, name), overload or "default")._schema
            assert [each.name for each in schema.arguments if not each.is_out] == names.split(), kernel
            takes_text |= {each.name for each in schema.arguments if "str" in str(each.type)}
    # Each of these picks one of a few modes, and none is a path.
    assert takes_text == {"approximate", "rounding_mode", "side"}


if __name__ == "__main__":
    numpy_kernels_do_not_import_it()
    values_go_to_it_and_back()
    random_numbers_repeat()
    vast_results_and_bad_arguments_are_refused()
    the_table_holds_only_operators_on_tensors()
