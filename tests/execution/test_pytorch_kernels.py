"""The kernels that PyTorch runs."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers.kernels import ANSWERS, assert_as_recorded, run, tensor
from tests.helpers.oracles import pytorch_folder
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.kernels import KernelFailedError, pytorch_process
from vgf_adapter.support.tables import load_table


@pytest.fixture(autouse=True)
def pytorch_is_installed(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(pytorch_folder())])


def test_values_go_to_pytorch_and_back_without_importing_it_here():
    for answer in ANSWERS:
        assert_as_recorded(answer)
    assert "torch" not in sys.modules


def test_a_number_that_the_method_computes_is_passed_as_a_number():
    size = tensor(2, "int64")
    assert run("aten::repeat.out", [tensor([1]), [size]], ("fp32", (None,)))[0].tolist() == [1, 1]
    assert run("aten::pow.Tensor_Scalar_out", [tensor([3]), size], ("fp32", (1,)))[0].tolist() == [9]


def test_random_numbers_repeat():
    first, second = (run("aten::rand.out", [[4]], ("fp32", (4,)))[0].tolist() for _ in range(2))
    assert first == second
    assert len(set(first)) == 4


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        ("aten::ones.out", [[10**6, 10**6]]),
        ("aten::repeat.out", [tensor([1]), [10**12]]),
        ("aten::constant_pad_nd.out", [tensor([1]), [0, 10**12], 0]),
        ("aten::repeat_interleave.Tensor_out", [tensor([10**12], "int64"), None]),
        ("aten::masked_select.out", [tensor(np.ones((10**5, 1))), tensor(np.ones(10**5), "bool")]),
    ],
)
def test_a_vast_result_is_refused(kernel, arguments):
    with pytest.raises(UsageError, match="the limit for a tensor is 2 GiB"):
        run(kernel, arguments, ("fp32", None))


def test_an_argument_of_the_wrong_kind_fails_the_call():
    with pytest.raises(KernelFailedError, match="Expected a value of type 'Tensor'"):
        run("aten::sin.out", ["text"], ("fp32", None))


def test_a_crash_is_one_line_and_the_next_call_gets_a_new_process(monkeypatch):
    pytorch_process._process.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(pytorch_process, "_START", "import os; os._exit(139)")
        with pytest.raises(ToolError, match=r"^PyTorch crashed in call_0 \(aten::cos\)$"):
            run("aten::cos.out", [tensor([0])], ("fp32", (1,)))
    assert run("aten::cos.out", [tensor([0])], ("fp32", (1,)))[0].tolist() == [1]


def test_no_operator_in_the_table_takes_a_path():
    script = """if True:
        import json, torch
        print(json.dumps({
            f"{schema.name}.{schema.overload_name}".removesuffix("."):
                {each.name: str(each.type) for each in schema.arguments if not each.is_out}
            for schema in torch._C._jit_get_all_schemas()
        }))"""
    environment = os.environ | {"PYTHONPATH": str(pytorch_folder())}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    schemas, takes_text = json.loads(done.stdout), set()
    for kernel, names in load_table("cpu_operators")["kernels"].items():
        if kernel.startswith("aten::"):
            assert list(schemas[kernel]) == names.split(), kernel
            takes_text |= {name for name, kind in schemas[kernel].items() if "str" in kind}
    # Each of these picks one of a few modes.
    assert takes_text == {"approximate", "reduce", "rounding_mode", "side"}
