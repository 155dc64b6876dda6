"""The CPU kernels, against PyTorch's recorded answers. None of these tests needs PyTorch."""

import sys
import tracemalloc

import numpy as np
import pytest

from tests.helpers.kernels import ANSWERS, assert_as_recorded, kernel_call, run, tensor
from vgf_adapter.errors import UsageError
from vgf_adapter.execution.kernels import KernelFailedError, calling, index_limit, require_kernel, run_kernel
from vgf_adapter.execution.kernels.numpy_kernels import NUMPY_KERNELS

ANY_FLOATS = ("fp32", None)


def keys_of(answer):
    return {answer["kernel"], answer["kernel"].partition(".")[0]}


def ids(values):
    return tensor(values, "int64")


@pytest.mark.parametrize("key", sorted({key for answer in ANSWERS for key in keys_of(answer)} & NUMPY_KERNELS.keys()))
def test_a_kernel_gives_pytorchs_answers(key):
    for answer in ANSWERS:
        if key in keys_of(answer):
            assert_as_recorded(answer)


def test_every_kernel_that_pytorch_defines_has_recorded_answers():
    recorded = {key for answer in ANSWERS for key in keys_of(answer)}
    defined = {key for key in NUMPY_KERNELS if key.startswith(("aten::", "quantized_decomposed::"))}
    assert defined - recorded == {"aten::empty", "aten::empty_strided"}


@pytest.mark.parametrize(
    ("name", "numbers", "wanted"),
    [
        ("add", [2, 0.5], 2.5),
        ("sub", [2, 5], -3),
        ("mul", [2**31, 4], 2**33),
        ("neg", [2], -2),
        ("floordiv", [-7, 2], -4),
        ("truediv", [7, 2], 3.5),
        ("mod", [-7, 2], -1),
        ("ceil", [-1.5], -1),
        ("trunc", [-1.5], -1),
        ("round", [2.5], 2),
        ("sym_float", [3], 3.0),
        ("sym_int", [3.9], 3),
        ("sym_max", [3, 4], 4),
        ("sym_min", [3, 4], 3),
        ("sym_not", [True], False),
        ("sym_ite", [False, 1, 2], 2),
        *[(name, [3, 3], name in ("eq", "le", "ge")) for name in ("eq", "ne", "lt", "le", "gt", "ge")],
    ],
)
def test_arithmetic_on_sizes(name, numbers, wanted):
    dtypes = {bool: "bool", int: "int64", float: "fp64"}
    arguments = [tensor(numbers[0], dtypes[type(numbers[0])]), *numbers[1:]]
    (found,) = run(f"executorch_prim::{name}.Scalar", arguments, (dtypes[type(wanted)], ()))
    assert (found.shape, found.item()) == ((), wanted)


@pytest.mark.parametrize(
    ("kernel", "arguments", "wanted"),
    [
        ("executorch_prim::et_view.default", [tensor([1, 2, 3, 4]), [ids(2), -1]], [[1, 2], [3, 4]]),
        ("executorch_prim::et_copy_index.tensor", [tensor([[1]]), tensor([2]), ids(1)], [[1], [2]]),
        ("aten::expand_copy.out", [tensor([[1]]), [ids(2), -1], False], [[1], [1]]),
        ("aten::slice_copy.Tensor_out", [tensor([[1, 2, 3]]), 1, ids(1), ids(2), 1], [[2]]),
        ("aten::select_copy.int_out", [tensor([[[1]], [[2]]]), 0, ids(1)], [[2]]),
        ("aten::full.out", [[ids(1), ids(2)], ids(7)], [[7, 7]]),
        ("dim_order_ops::_to_dim_order_copy.out", [tensor([[1.5, 2]]), False, [1, 0]], [[1, 2]]),
        ("dim_order_ops::_clone_dim_order.out", [ids([[1, 2]]), False, [1, 0]], [[1, 2]]),
        ("dim_order_ops::_empty_dim_order.out", [[1, 2], [0, 1]], [[0, 0]]),
        ("aten::empty.out", [[1, 2], None], [[0, 0]]),
        ("aten::empty_strided.out", [[1, 2], [2, 1]], [[0, 0]]),
    ],
)
def test_results_of_dynamic_size(kernel, arguments, wanted):
    assert run(kernel, arguments, ("int32", (None, None)))[0].tolist() == wanted


def test_a_failure_says_what_is_wrong():
    with pytest.raises(KernelFailedError, match=r"^index -1 is out of range for the embedding's table, .* 0 to 1$"):
        run("aten::embedding.out", [tensor([[1], [2]]), ids([0, -1]), -1, False, False], ANY_FLOATS)
    with pytest.raises(KernelFailedError, match=r"has the shape \[2\], but the program declares fp32\[3\]"):
        run("aten::neg.out", [tensor([1, 2])], ("fp32", (3,)))
    with pytest.raises(KernelFailedError, match="by zero"):
        run("executorch_prim::floordiv.Scalar", [ids(1), 0], ("int64", ()))


@pytest.mark.parametrize(
    ("kernel", "arguments", "limits"),
    [
        ("aten::embedding.out", [tensor(np.zeros((5, 2))), ids([0]), -1, False, False], [None, 5]),
        ("aten::gather.out", [tensor(np.zeros((5, 2))), -1, ids([[0]]), False], [None, 2]),
        ("aten::index_select.out", [tensor(np.zeros((5, 2))), 2, ids([0])], [None, None]),
        ("aten::index_put.out", [tensor(np.zeros((5, 2))), [None, ids([0])], ids([0]), False], [None, 2, None]),
        ("aten::index.Tensor_out", [tensor(np.zeros((1, 1, 3))), [tensor([[1]], "bool"), ids([0])]], [None, None, 3]),
        ("aten::mul.out", [ids([1]), ids([1])], [None, None]),
    ],
)
def test_the_limit_of_an_index(kernel, arguments, limits):
    call, inputs = kernel_call(kernel, arguments, ANY_FLOATS)
    assert [index_limit(call, position) for position in range(len(inputs))] == limits


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


COLUMN, ROW = np.zeros((40_000, 1), "f4"), np.zeros((1, 40_000), "f4")


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        ("aten::arange.start_out", [0, 10**12, 1]),
        ("aten::full.out", [[10**6, 10**6], 1]),
        ("aten::expand_copy.out", [tensor([1]), [10**12], False]),
        ("aten::mul.out", [tensor(COLUMN), tensor(ROW)]),
        ("aten::logical_or.out", [tensor(COLUMN), tensor(ROW)]),
        ("aten::addmm.out", [tensor([1]), tensor(COLUMN), tensor(ROW), 1, 1]),
        ("quantized_decomposed::quantize_per_tensor.Tensor_out", [tensor(COLUMN), tensor(ROW), ids(0), 0, 1, 1]),
        ("quantized_decomposed::dequantize_per_tensor.out", [tensor(COLUMN), tensor(ROW), 0, 0, 1, 1, None]),
        ("aten::embedding.out", [tensor(ROW), ids(COLUMN), -1, False, False]),
        ("aten::index_select.out", [tensor(ROW), 0, ids(ROW[0])]),
        ("aten::index.Tensor_out", [tensor([[1]]), [ids(COLUMN), ids(ROW)]]),
        ("aten::convolution.out", [tensor([[[1]]]), tensor([[[1]]]), None, [1], [10**11], [1], False, [0], 1]),
    ],
)
def test_a_vast_result_is_refused_before_it_is_made(kernel, arguments, peak_bytes):
    with pytest.raises(UsageError, match=r"cannot run call_0 .* the limit for a tensor is 2 GiB"):
        run(kernel, arguments, ANY_FLOATS)
    with pytest.raises(KernelFailedError, match=r"the program declares fp32\[4\]"):
        run(kernel, arguments, ("fp32", (4,)))
    assert peak_bytes() < 4 << 20


@pytest.mark.parametrize(
    ("kernel", "arguments", "reason"),
    [
        ("executorch_prim::mul.Scalar", ["text", 10**8], "must be one number"),
        ("aten::arange.start_out", [0, 10**8, "text"], "must be one number"),
        ("aten::addmm.out", [tensor([1]), tensor(COLUMN), tensor([[1]]), 1, tensor(ROW)], "must be one number"),
        ("quantized_decomposed::quantize_per_tensor.out", [tensor([1]), 1.0, 0, ids([0, 0]), 1, 1], "one number"),
        (
            "aten::addmm.out",
            [tensor([1]), tensor(COLUMN[..., None, None]), tensor(COLUMN[..., None]), 1, 1],
            "matrices",
        ),
        ("aten::gather.out", [tensor(ROW), 0, ids(ROW[0]), False], "the indexes have rank 1"),
    ],
)
def test_an_argument_of_another_kind_cannot_enlarge_a_result(kernel, arguments, reason, peak_bytes):
    with pytest.raises(KernelFailedError, match=reason):
        run(kernel, arguments, ANY_FLOATS)
    assert peak_bytes() < 4 << 20


def test_an_empty_tensor_is_held_to_the_limit_along_its_other_axes():
    assert run("aten::sort.values", [tensor(np.zeros((9, 0))), 1, False], ANY_FLOATS, ("int64", None))[0].shape == (
        9,
        0,
    )
    with pytest.raises(UsageError, match="the limit for a tensor is 2 GiB"):
        run("aten::sort.values", [tensor(np.zeros((1 << 30, 0))), 1, False], ANY_FLOATS, ("int64", None))


@pytest.mark.parametrize("dtype", ["fp32", "bf16"])
@pytest.mark.parametrize("offset", [0, 1], ids=["aligned", "unaligned"])
def test_a_table_is_not_copied_to_look_rows_up(dtype, offset, peak_bytes):
    table = tensor(np.frombuffer(bytes(offset + (16 << 20)), "f4", offset=offset).reshape(-1, 64), dtype)
    run("aten::embedding.out", [table, ids([1, 2]), -1, False, False], (dtype, (2, 64)))
    run("aten::index_select.out", [table, 0, ids([1, 2])], (dtype, (2, 64)))
    run("aten::index.Tensor_out", [table, [ids([1, 2])]], (dtype, (2, 64)))
    assert peak_bytes() < 17 << 20


def test_without_pytorch_one_line_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    call, _ = kernel_call("aten::_cdist_forward.out", [tensor([[1]]), tensor([[1]]), 3.0, None], ANY_FLOATS)
    with pytest.raises(UsageError) as raised:
        require_kernel(call)
    assert str(raised.value) == "call_0 calls aten::_cdist_forward, which needs PyTorch: pip install torch"


@pytest.mark.parametrize(
    "kernel",
    [
        "aten::from_file",
        "aten::from_file.out",
        "aten::save",
        "aten::_print",
        "aten::__class__.out",
        "aten::sin.__call__",
        "aten::sort.any",
        "aten::load_library.out",
        "debugprims::load_tensor",
        "executorch_prim::__import__",
        "os::system",
    ],
)
def test_a_name_outside_executorchs_set_never_reaches_pytorch(kernel, monkeypatch):
    monkeypatch.setattr(calling, "find_spec", lambda name: object())
    monkeypatch.setattr(calling, "run_with_pytorch", lambda *_: pytest.fail("PyTorch was asked"))
    with pytest.raises(UsageError, match=f"^call_0 calls {kernel}, which is not one of ExecuTorch's own operators$"):
        run_kernel(*kernel_call(kernel, ["some.file", True, 4], ANY_FLOATS))


@pytest.mark.parametrize(
    ("kernel", "arguments", "dtype", "reason"),
    [
        ("cortex_m::maximum.out", [ids([1]), ids([1])], "int8", "there is no kernel here"),
        ("aten::max_pool2d_with_indices_backward.grad_input", [ids([1])] * 8, "fp32", "there is no kernel here"),
        ("aten::neg.out", [ids([1]), 2], "fp32", "other arguments than its schema has"),
        ("aten::neg.out", [ids([1])], "complex64", "on the type complex64"),
    ],
)
def test_pytorch_is_not_advised_where_it_would_not_help(kernel, arguments, dtype, reason):
    with pytest.raises(UsageError, match=reason):
        require_kernel(kernel_call(kernel, arguments, (dtype, None))[0])
