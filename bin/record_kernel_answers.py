#!/usr/bin/env python3
"""Records PyTorch's answers to calls of the CPU kernels, so that their tests need no PyTorch.

PYTHONPATH=build/oracles/torch python bin/record_kernel_answers.py
"""

import json
import math
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

torch = import_module("torch")

ANSWERS = Path(__file__).parent.parent / "tests/data/kernel_answers.jsonl"
TYPES = {
    "bool": torch.bool,
    "uint8": torch.uint8,
    **{f"int{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"fp{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": torch.bfloat16,
    "fp8e4m3": torch.float8_e4m3fn,
    "fp8e5m2": torch.float8_e5m2,
}
NAMES = {dtype: name for name, dtype in TYPES.items()}
SCALAR_TYPES = {torch.uint8: 0, torch.int8: 1, torch.int16: 2, torch.int32: 3, torch.float32: 6, torch.float64: 7}
NAN, INF = math.nan, math.inf

Case = tuple[Any, ...]
"""A kernel's name and its arguments. A dictionary at the end has what only the type of `out` tells the kernel."""


def tensor(values: Any, dtype: str = "fp32") -> Any:
    return torch.tensor(values, dtype=TYPES[dtype])


def ids(values: Any) -> Any:
    return tensor(values, "int64")


def sample(*shape: int, dtype: str = "fp32") -> Any:
    """Quarters, which are short to write down."""
    return (torch.randint(-12, 13, shape) / (4 if TYPES[dtype].is_floating_point else 1)).to(TYPES[dtype])


def elementwise() -> Iterator[Case]:
    pairs = [
        (tensor([[NAN], [INF], [1.5]]), tensor([-INF, 1.5])),
        (tensor([127, -128, -1], "int8"), tensor([1, 128, 255], "uint8")),
        (tensor([127, -128, 44], "int8"), ids(300)),
        (ids([2**24 + 1, 3]), tensor([2**24, 2.5])),
        (ids([2**62 + 1, -3]), ids([2**62, 4])),
        (tensor([0.1, 3]), tensor(0.1, "fp64")),
        (tensor([0.1, 257], "bf16"), tensor([0.1, 3], "fp16")),
        (tensor([1.01, 256], "bf16"), tensor([3.3, 1], "bf16")),
        (tensor([True, False], "bool"), tensor([2, 0], "int32")),
        (tensor(2, "int32"), tensor(2.5, "fp16")),
        (sample(0, 2), sample(2)),
    ]
    for left, right in pairs:
        for name in ("mul.out", "minimum.out", "maximum.out", "eq.Tensor_out", "le.Tensor_out", "logical_and.out"):
            yield name, left, right
        yield "add.out", left, right, 2
        yield "where.self_out", tensor([True, False, True], "bool")[: left.shape[-1] if left.ndim else 1], right, left
        if left.dtype != torch.bool:
            yield "sub.out", left, right, 1
    flags = tensor([True, False, True], "bool")
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield f"{name}.Tensor_out", tensor([[1], [NAN]]), ids([0, 1, 2])
        for operand, number in [
            (ids([1, 2, 3]), 2.5),
            (tensor([0.1, 1], "bf16"), 0.1),
            (tensor([0.1, 0]), 0.1),
            (flags, 1),
        ]:
            yield f"{name}.Scalar_out", operand, number
    yield "add.out", flags, flags.flip(0) & tensor([True, True, False], "bool"), True
    yield "add.Scalar_out", ids([1, 2]), 0.5, 3
    yield "sub.Scalar_out", tensor([0, 200], "uint8"), 1, 2
    yield "mul.Scalar_out", tensor([60000, 0.1], "fp16"), 1.7
    yield "atan2.out", tensor([0, -0.0, 1, INF]), tensor([-1, -1, 0, INF])
    yield "atan2.out", ids([1, -2]), ids([3])
    yield "logical_or.out", tensor([0, 0.5, NAN, 0]), ids([0, 0, 0, 256])
    for name in ("bitwise_and", "bitwise_or"):
        yield f"{name}.Tensor_out", flags, tensor([[True], [False]], "bool")
        yield f"{name}.Scalar_out", tensor([-1, 5], "int8"), 6
    for operand in (flags, tensor([-128, 0, 5], "int8")):
        yield "bitwise_not.out", operand
    for name in ("abs", "neg", "relu", "logical_not"):
        for operand in (tensor([-128, 0, 5], "int8"), tensor([NAN, -INF, -0.5, 2])):
            yield f"{name}.out", operand
    for least, greatest in [(0, 3), (None, 1), (0.5, None), (4, 2)]:
        yield "clamp.out", ids([-2, 1, 7]), least, greatest
        yield "clamp.out", tensor([NAN, -INF, 2.5]), least, greatest
    yield "clamp.Tensor_out", sample(3), sample(2, 1), None


def new_tensors() -> Iterator[Case]:
    for *numbers, dtype in [
        (0, 6, 1, "int64"),
        (5, -2, -3, "int32"),
        (0, 1, 0.1, "fp32"),
        (3, 3, 1, "int64"),
        (250, 262, 3, "bf16"),
    ]:
        yield "arange.start_out", *numbers, {"dtype": TYPES[dtype]}
    yield "arange.start_out", 0, 3, 0
    yield "arange.start_out", 0, 3, -1
    yield "arange.out", 2.5
    yield "full.out", [2, 1], -INF
    yield "full.out", [], 2**62 + 1
    yield "full_like.out", ids([[1, 2]]), 2.7, None
    yield "scalar_tensor.out", 0.1, {"dtype": torch.bfloat16}
    fractions = tensor([0, -0.9, 0.3, 1.00390625, 1.01171875, 100.5, 0.0029, 1e-5, 1e-40])
    for dtype in TYPES.values():
        yield "_to_copy.out", fractions, False, None, {"dtype": dtype}
        if dtype.is_floating_point:
            yield "_to_copy.out", tensor([NAN, -INF, 3.4e38, 65520, 61440, 460, -470]), False, None, {"dtype": dtype}
        else:
            yield "_to_copy.out", ids([256, -129, 2**31]), False, None, {"dtype": dtype}


def moves() -> Iterator[Case]:
    block = sample(2, 1, 3)
    yield "alias_copy.out", block
    yield "clone.out", block, None
    yield "cat.out", [ids([[1]]), tensor([[0.5, 2]], "fp16"), tensor([[True]], "bool")], -1
    yield "cat.out", [sample(0), block, block], 1
    yield "cat.out", [block, sample(3, 1, 2)], 0
    for name in ("copy.out", "copy_"):
        yield name, ids([[0, 0], [0, 0]]), tensor([1.9, -1.9]), False
    for size in ([2, -1, 2, 3], [2, 0, 3], [3, 1, 3]):
        yield "expand_copy.out", block, size, False
    yield "permute_copy.out", block, [-1, 0, 1]
    for index in (-1, 0, 3):
        yield "select_copy.int_out", block, -1, index
    for bounds in [(None, None, 2), (-2, 2**63 - 1, 1), (2, 1, 1), (-9, -1, 1), (0, 3, -1)]:
        yield "slice_copy.Tensor_out", block, -1, *bounds
    yield "squeeze_copy.dim_out", block, 0
    yield "squeeze_copy.dim_out", tensor(1), 0
    yield "squeeze_copy.dims_out", block, [0, -2]
    for dim in (-1, 0, 3, 4):
        yield "unsqueeze_copy.out", block, dim
    yield "view_copy.out", block, [-1, 2]
    yield "view_copy.out", block, [4]


def indexes() -> Iterator[Case]:
    table, block = sample(4, 2), sample(2, 3, 2)
    for chosen in (ids([[3, 0], [1, 1]]), tensor(2, "int32"), ids([]), ids([4]), ids([-1])):
        yield "embedding.out", table, chosen, 1, False, False
    yield "embedding.out", sample(3, 2, dtype="bf16"), ids([2]), -1, False, False
    for chosen in (tensor([2, 0, 2], "int32"), ids(1), ids([3]), ids([-1])):
        yield "index_select.out", block, -2, chosen
    yield "index_select.out", tensor(5), 0, ids([0])
    for chosen in (ids([[1, 0, 1], [0, 0, 1]]), ids([[1]]), ids([[2]]), ids([[-1]]), ids([[0]] * 5)):
        yield "gather.out", table, -1, chosen, False
    mask = tensor([[True, False, True], [False, False, True]], "bool")
    subscripts = [
        [ids([-1, 0])],
        [None, ids([[2], [0]]), tensor([0, 1], "int32")],
        [ids([1, 0]), None, ids([1])],
        [ids(1), None, ids([1, 0])],
        [None, ids(-3)],
        [mask],
        [mask, ids([1])],
        [mask[0]],
        [ids([2])],
        [ids([-3])],
    ]
    for subscript in subscripts:
        yield "index.Tensor_out", block, subscript
        yield "index_put.out", block, subscript, tensor(9), False
    yield "index.Tensor_out", block, [None, mask[0].to(torch.uint8)]
    yield "index_put.out", table, [ids([1, 1, 3])], sample(3, 2), True
    yield "index_put_", block, [None, ids([2, 0])], sample(2, 2), False


def along_an_axis() -> Iterator[Case]:
    ties, distinct = tensor([[1, NAN, 1, -INF, NAN], [2, 0, 2, 0, INF]]), tensor([[3, NAN, -1], [0, 5, 2]])
    for name in ("argmax.out", "argmin.out"):
        for dim, keepdim in [(None, False), (None, True), (-1, False), (0, True)]:
            yield name, ties, dim, keepdim
        yield name, tensor(3), 0, True
        yield name, sample(0), 0, False
    for operand, dtype in [
        (tensor([[True, True, False]], "bool"), None),
        (tensor([127, 127], "int8"), None),
        (tensor([1.9, 1.9]), torch.int32),
        (tensor([1e8, 1, -1e8]), None),
        (tensor([256, 1, 1, 1], "bf16"), None),
        (ids(3), None),
    ]:
        yield "cumsum.out", operand, -1, dtype
    for dims, keepdim in [([0, -1], True), ([1], False), ([], False), (None, True)]:
        yield "mean.out", sample(2, 3, 2), dims, keepdim, None
    yield "mean.out", sample(0, 2), [0], False, None
    yield "mean.dtype_out", ids([1, 2]), torch.float64
    for descending in (False, True):
        yield "sort.values", ties, -1, descending
        yield "sort.values", tensor([0, 255, 0, 7], "uint8"), 0, descending
        yield "sort.values_stable", ties, True, 0, descending
        for k in (0, 2, 4):
            yield "topk.values", distinct, k, -1, descending, True
        yield "searchsorted.Tensor_out", tensor([1, 2, 2, 4]), tensor([[2, 0], [9, NAN]]), False, descending, None, None
    yield "sort.values", tensor(1), 0, False
    yield "topk.values", distinct, 1, 0, True, True
    yield (
        "searchsorted.Tensor_out",
        ids([[3, 1], [0, 5]]),
        tensor([[1.5], [5]]),
        True,
        False,
        "right",
        ids([[1, 0], [0, 1]]),
    )
    yield "searchsorted.Scalar_out", ids([1, 3]), 1.5, False, False, None, None
    yield "sym_size.int", ties, -1
    yield "sym_numel", ties
    yield "_local_scalar_dense", tensor([7], "int8")


def layers() -> Iterator[Case]:
    yield "addmm.out", sample(2), sample(3, 4), sample(4, 2), 0.5, 2
    yield "addmm.out", tensor([NAN]), sample(1, 2), sample(2, 2), 0, 1
    yield "addmm.out", sample(1, 2, dtype="int32"), sample(2, 2, dtype="int32"), sample(2, 2, dtype="int32"), 1, 1
    for image, weight, channels, *options in [
        ((1, 2, 4, 5), (3, 2, 3, 2), 3, [1, 2], [1, 0], [1, 2], False, [0], 1),
        ((2, 4, 5), (2, 2, 3), 0, [2], [4], [1], False, [0], 2),
        ((1, 2, 3, 3), (4, 1, 2, 2), 4, [1], [0], [1], False, [0], 2),
        ((1, 1, 2, 3, 2), (1, 1, 2, 2, 1), 1, [1, 1, 1], [0, 1, 0], [1, 1, 1], False, [0, 0, 0], 1),
        ((1, 4, 2, 3), (4, 1, 3, 2), 2, [2, 1], [1, 0], [1, 2], True, [1, 0], 2),
        ((1, 1, 3), (1, 2, 2), 0, [3], [2], [1], True, [2], 1),
        ((1, 1, 2), (1, 1, 3), 0, [1], [0], [1], False, [0], 1),
        ((1, 3, 4), (1, 2, 3), 0, [1], [0], [1], False, [0], 1),
    ]:
        yield "convolution.out", sample(*image), sample(*weight), sample(channels) if channels else None, *options
    library, reals = "quantized_decomposed::", tensor([[0.05, 0.15, 0.25], [-0.35, 1e9, -INF]])
    # ExecuTorch rounds every scale to float32. PyTorch would work in float64 on scales for channels of that type.
    scales, zero_points = tensor([0.1, 0.02]), ids([3, -4])
    for least, greatest, dtype in [(-127, 127, torch.int8), (0, 255, torch.uint8), (-(2**15), 2**15 - 1, torch.int16)]:
        limits, stored = (least, greatest, dtype), torch.tensor([[least, 5], [0, greatest]], dtype=dtype)
        yield f"{library}quantize_per_tensor.out", reals, 0.1, 3, *limits
        yield f"{library}quantize_per_tensor.Tensor_out", reals, scales[0], zero_points[0], *limits
        yield f"{library}quantize_per_channel.out", reals, scales, zero_points, 0, *limits
        yield f"{library}dequantize_per_tensor.out", stored, 0.1, 3, *limits, None
        yield f"{library}dequantize_per_tensor.Tensor_out", stored, scales[0], zero_points[0], *limits, None
        yield f"{library}dequantize_per_channel.out", stored, scales, zero_points, 1, *limits, None


def left_to_pytorch() -> Iterator[Case]:
    """Each takes or gives its values in another way."""
    rows, image = sample(2, 4), sample(1, 2, 2, 2)
    yield "_cdist_forward.out", rows, sample(3, 4), 3.0, None
    yield "_softmax.out", sample(2, 3, dtype="bf16"), -1, False
    yield "_native_batch_norm_legit.out", image, None, None, sample(2), tensor([1, 2]), True, 0.1, 1e-5
    yield "native_layer_norm.out", rows, [4], sample(4), None, 1e-5
    yield "constant_pad_nd.out", rows, [1, 0], 0.5
    yield "div.out_mode", ids([7, -7]), ids(2), "floor"
    yield "div.out_mode", ids([7]), ids(0), "floor"
    yield "gelu.out", rows, "tanh"
    yield "max.dim_max", rows, 1, False
    yield "max_pool2d_with_indices.out", image, [2, 2], [], [0, 0], [1, 1], False
    yield "nonzero.out", ids([0, 3, 1])
    yield "ones.out", [2], {"dtype": torch.int8}
    yield "pow.Scalar_out", 2, ids([3])
    yield "repeat_interleave.Tensor_out", ids([2, 1]), None
    yield "scatter.value_out", rows, 1, ids([[3], [0]]), 9
    yield "scatter.value_out", rows, 1, ids([[4]]), 9
    yield "split_with_sizes_copy.out", rows, [1, 3], 1
    yield "split_copy.Tensor_out", rows, 3, 1
    yield "unbind_copy.int_out", rows, 0
    yield "stack.out", [rows, rows], 0
    yield "sum.IntList_out", ids([[1, 2]]), [1], False, torch.float64
    yield "upsample_nearest2d.vec_out", image, None, [2.0, 1.0]


def answer(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    """By the operator's functional form, so that PyTorch chooses the types of the results. None if it refuses."""
    library, _, function = name.partition(".")[0].partition("::")
    packet = getattr(getattr(torch.ops, library), function)
    table = json.loads((Path(__file__).parent.parent / "resources/cpu_operators.json").read_bytes())
    copies = [each.clone() if isinstance(each, torch.Tensor) else each for each in arguments]
    try:
        result = packet(**dict(zip(table["kernels"][name].split(), copies, strict=True)), **options)
    except (RuntimeError, IndexError) as error:
        print(f"{name} refuses: {str(error).splitlines()[0][:100]}")
        return None
    return [torch.as_tensor(each) for each in (result if isinstance(result, tuple | list) else [result])]


def as_json(value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return SCALAR_TYPES[value]
    return {"dtype": NAMES[value.dtype], "shape": list(value.shape), "values": value.flatten().tolist()}


def main() -> None:
    import_module("torch.ao.quantization.fx._decomposed")
    torch.manual_seed(0)
    rows: list[Any] = [{"source": f"torch {torch.__version__}", "generator": "bin/record_kernel_answers.py"}]
    for cases in (elementwise, new_tensors, moves, indexes, along_an_axis, layers, left_to_pytorch):
        for short_name, *arguments in cases():
            name = short_name if "::" in short_name else f"aten::{short_name}"
            options = arguments.pop() if isinstance(arguments[-1], dict) else {}
            rows.append({"kernel": name, "arguments": arguments, "results": answer(name, arguments, options)})
    ANSWERS.write_text("".join(json.dumps(row, default=as_json, separators=(",", ":")) + "\n" for row in rows))


if __name__ == "__main__":
    main()
