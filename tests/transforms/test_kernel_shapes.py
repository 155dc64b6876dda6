"""CPU kernels, against NumPy where it has the operation and the formulas of PyTorch's manual where not."""

import numpy as np
import pytest

from vgf_adapter.ir import ArgumentList, Operator, TensorType, Value
from vgf_adapter.transforms.shapes.kernel_shapes import KernelSizeError, kernel_number, kernel_results

X = np.zeros((2, 3, 4))
S = X.shape
NCHW = (1, 4, 10, 11)
WINDOW = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2), "output_padding": (1, 0), "groups": 2}
POOL = {"kernel_size": (3, 2), "stride": (2, 3), "padding": (0, 1), "ceil_mode": False}
DILATED_POOL = POOL | {"kernel_size": (2,), "stride": (), "dilation": (2,)}
BY_FACTORS = {"output_size": None, "scale_factors": ArgumentList((2.0, 1.5))}


def call(name, tensors, attributes):
    """A tensor that is an int is a size that the method has computed."""
    values = [Value(key, TensorType("fp32", None)) for key in tensors]
    name = name if "::" in name else f"aten::{name}"
    operator = Operator(
        "call", name, "executorch", values, tuple(tensors), attributes, [Value("out", TensorType("fp32", None))]
    )
    numbers = {value.id: tensors[value.name] for value in values if isinstance(tensors[value.name], int)}
    return operator, [() if isinstance(each, int) else each for each in tensors.values()], numbers


@pytest.mark.parametrize(
    ("name", "tensors", "attributes", "expected"),
    [
        ("relu", {"self": (None, 3)}, {}, (None, 3)),
        ("index", {"self": S, "indices[0]": (5, 1), "indices[1]": (6,)}, {}, X[[[0]] * 5, [0] * 6].shape),
        ("_cdist_forward", {"x1": (7, 2, 4), "x2": (1, 3, 4)}, {}, (7, 2, 3)),
        ("quantized_decomposed::quantize_per_tensor", {"input": S}, {}, S),
        ("native_layer_norm", {"input": S, "weight": (4,)}, {}, S),
        ("where", {"condition": (3, 1), "self": (2, 1, 4), "other": ()}, {}, S),
        ("add", {"self": (None, None, 1), "other": (3, 1)}, {}, (None, 3, 1)),
        ("mean", {"self": S}, {"dim": (0, -1), "keepdim": False}, X.mean((0, -1)).shape),
        ("sum", {"self": S}, {"dim": None, "keepdim": True}, X.sum(keepdims=True).shape),
        ("argmax", {"self": S}, {"dim": 0, "keepdim": False}, X.argmax(0).shape),
        ("max", {"self": S}, {}, ()),
        ("bmm", {"self": S, "mat2": (2, 4, 5)}, {}, (X @ np.zeros((2, 4, 5))).shape),
        ("addmm", {"self": (5,), "mat1": (3, 4), "mat2": (4, 5)}, {}, (3, 5)),
        ("linear", {"input": S, "weight": (5, 4)}, {}, (2, 3, 5)),
        ("view_copy", {"self": S}, {"size": (4, -1)}, X.reshape(4, -1).shape),
        ("view_copy", {"self": S, "size[1]": 6}, {"size": ArgumentList((2, ..., -1))}, X.reshape(2, 6, -1).shape),
        ("expand_copy", {"self": (3, 1)}, {"size": (2, -1, 4)}, S),
        ("permute_copy", {"self": S}, {"dims": (1, -1, 0)}, X.transpose(1, 2, 0).shape),
        ("transpose_copy", {"self": S}, {"dim0": 0, "dim1": -1}, X.swapaxes(0, -1).shape),
        ("squeeze_copy", {"self": (1, 3, 1, 1)}, {"dim": (1, -1)}, (1, 3, 1)),
        ("squeeze_copy", {"self": (1, 3)}, {"dim": 0}, (3,)),
        ("unsqueeze_copy", {"self": S}, {"dim": -1}, X[..., None].shape),
        ("select_copy", {"self": S}, {"dim": -2, "index": 0}, X[:, 0].shape),
        ("slice_copy", {"self": S}, {"dim": 2, "start": 1, "end": 2**63 - 1, "step": 2}, X[..., 1::2].shape),
        ("slice_copy", {"self": S}, {"dim": 1, "start": None, "end": -1, "step": 1}, X[:, :-1].shape),
        ("cat", {"tensors[0]": S, "tensors[1]": (2, 3, 1)}, {"dim": -1}, (2, 3, 5)),
        ("constant_pad_nd", {"self": S}, {"pad": (1, 2, 0, 5)}, np.pad(X, [(0, 0), (0, 5), (1, 2)]).shape),
        ("reflection_pad2d", {"self": S}, {"padding": (1, 1, 0, 1)}, (2, 4, 6)),
        ("index_select", {"self": S, "index": (7,)}, {"dim": 1}, X.take([0] * 7, 1).shape),
        ("gather", {"self": S, "index": (1, 2, 3)}, {"dim": 0}, (1, 2, 3)),
        ("embedding", {"weight": (50, 16), "indices": (2, 7)}, {}, (2, 7, 16)),
        ("arange", {"end": 10}, {"start": 1, "step": 3}, np.arange(1, 10, 3).shape),
        ("full", {"size[0]": 5, "size[1]": 6}, {}, (5, 6)),
        ("topk", {"self": S}, {"dim": -1, "k": 2}, (2, 3, 2)),
        ("convolution", {"input": NCHW, "weight": (6, 2, 3, 3)}, WINDOW | {"transposed": False}, (1, 6, 5, 7)),
        ("convolution", {"input": NCHW, "weight": (4, 3, 3, 3)}, WINDOW | {"transposed": True}, (1, 6, 20, 15)),
        ("avg_pool2d", {"self": NCHW}, POOL, (1, 4, 4, 4)),
        ("avg_pool2d", {"self": NCHW}, POOL | {"ceil_mode": True}, (1, 4, 5, 4)),
        ("max_pool2d_with_indices", {"self": NCHW}, DILATED_POOL, (1, 4, 4, 6)),
        ("_adaptive_avg_pool2d", {"self": NCHW}, {"output_size": (2, 3)}, (1, 4, 2, 3)),
        ("grid_sampler_2d", {"input": NCHW, "grid": (1, 5, 6, 2)}, {}, (1, 4, 5, 6)),
        ("upsample_nearest2d", {"input": NCHW}, BY_FACTORS, (1, 4, 20, 16)),
        ("upsample_bilinear2d", {"input": NCHW}, {"output_size": (7, 8)}, (1, 4, 7, 8)),
    ],
)  # fmt: skip
def test_results(name, tensors, attributes, expected):
    assert kernel_results(*call(name, tensors, attributes)) == [expected]


@pytest.mark.parametrize(
    ("name", "tensors", "attributes"),
    [
        ("nonzero", {"self": S}, {}),
        ("my_library::relu", {"self": S}, {}),
        ("add", {"self": (2,), "other": None}, {}),
        ("view_copy", {"self": (None, 4)}, {"size": (-1,)}),
        ("view_copy", {"self": S, "size[0]": ()}, {}),
        ("permute_copy", {"self": S}, {"dims": (0, 1, 3)}),
        ("full", {"size[0]": ()}, {}),
        ("slice_copy", {"self": S, "end": ()}, {"dim": 0, "start": 0, "step": 1}),
        ("cat", {"arg0[0]": S}, {"arg1": 0}),
    ],
)
def test_what_cannot_be_told_stays_open(name, tensors, attributes):
    assert kernel_results(*call(name, tensors, attributes)) in ([], [None])


@pytest.mark.parametrize(
    ("name", "tensors", "attributes", "message"),
    [
        ("add", {"self": (2,), "other": (3,)}, {}, "do not broadcast"),
        ("view_copy", {"self": S}, {"size": (5, -1)}, "has 24 elements"),
        ("constant_pad_nd", {"self": S}, {"pad": (-5, 0)}, "would be"),
        ("linear", {"input": S, "weight": (4, 5)}, {}, "columns are 4, but must be 5"),
        ("convolution", {"input": NCHW, "weight": (6, 3, 3, 3)}, WINDOW | {"transposed": False}, "must be 6"),
        ("convolution", {"input": NCHW, "weight": (6, 2, 3, 7)}, WINDOW | {"transposed": False}, "needs 13"),
        ("avg_pool2d", {"self": (1, 4, 2, 2)}, POOL, "is 2, but the window needs 3"),
    ],
)
def test_sizes_that_a_kernel_refuses(name, tensors, attributes, message):
    with pytest.raises(KernelSizeError, match=message):
        kernel_results(*call(name, tensors, attributes))


@pytest.mark.parametrize(
    ("name", "tensors", "attributes", "expected"),
    [
        ("sym_size", {"self": S}, {"dim": -1}, 4),
        ("sym_size", {"self": (None,)}, {"dim": 0}, None),
        ("executorch_prim::floordiv", {"a": 7}, {"b": 2}, 3),
        ("executorch_prim::floordiv", {"a": 7}, {"b": 0}, None),
        ("executorch_prim::sub", {"b": 7}, {"a": 2}, -5),
        ("executorch_prim::mul", {"a": 7, "b": ()}, {}, None),
        ("executorch_prim::mul", {"a": 7}, {"b": 0.5}, None),
        ("relu", {"self": S}, {}, None),
    ],
)
def test_sizes_that_a_method_computes(name, tensors, attributes, expected):
    assert kernel_number(*call(name, tensors, attributes)) == expected
