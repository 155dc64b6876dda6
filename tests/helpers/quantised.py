"""Chains of linear layers in float and in int8, with NumPy's own account of the rounding as the oracle."""

import json
import math
from dataclasses import dataclass

import numpy as np

from tests.helpers.tosa import Region, tosa_file

WIDTH = 16


@dataclass
class Layer:
    name: str
    weights: np.ndarray
    relu: bool = False
    range_factor: float = 1
    """Its calibrated range is multiplied by this."""
    greatest_weight: int = 127
    is_matrix_in_float: bool = False
    miswired: bool = False
    """The int8 model has the negated bias, which no rounding explains."""


def layers(count, seed=0, **changes):
    """`changes` has, by the names `l0`, `l1` and so on, the fields that differ from a sound layer's."""
    random = np.random.RandomState(seed)
    rotations = [np.linalg.qr(random.standard_normal((WIDTH, WIDTH)))[0] for _ in range(count)]
    return [Layer(f"l{n}", **{"weights": each} | changes.get(f"l{n}", {})) for n, each in enumerate(rotations)]


def samples(count, rows=16):
    return np.random.RandomState(1).standard_normal((count, 1, 1, rows, WIDTH)).astype(np.float32)


def in_module(path):
    """ExecuTorch's debug info for an operator of that module."""
    if path is None:
        return None
    stack = {"root": ["", "Net"], "own": [path, "torch.nn.Module"]}
    return json.dumps({"torch_info": {"nn_module_stack": stack}})


BIAS = np.resize([0.5, -0.5], WIDTH)


def float_results(network, x):
    results = [x]
    for layer in network:
        y = results[-1] @ layer.weights.T + BIAS
        results.append(np.maximum(y, 0) if layer.relu else y)
    return results


def grid(values, factor=1):
    low, high = min(values.min(), 0), max(values.max(), 0)
    step = (high - low) / 255
    return step * factor, -128 - round(low / step)


def grids(network, x):
    return list(map(grid, float_results(network, x), [1] + [layer.range_factor for layer in network]))


def integer_weights(layer):
    steps = np.abs(layer.weights).max(axis=1) / layer.greatest_weight
    return np.rint(layer.weights / steps[:, None]), steps


def fake_quantised_sqnr(network, x, in_float=()):
    """A result is rounded unless its layer and the next are both in float. One in float gets a sound range."""

    def rounded(values, step, zero):
        return (np.clip(np.rint(values / step) + zero, -128, 127) - zero) * step

    wanted, names = float_results(network, x), [layer.name for layer in network]
    value = x if names[0] in in_float else rounded(x, *grid(x))
    for place, layer in enumerate(network):
        integers, steps = integer_weights(layer)
        value = value @ (layer.weights if layer.name in in_float else integers * steps[:, None]).T + BIAS
        value = np.maximum(value, 0) if layer.relu else value
        if not set(names[place : place + 2]) <= set(in_float):
            value = rounded(value, *grid(wanted[place + 1], 1 if layer.name in in_float else layer.range_factor))
    return 10 * math.log10(np.square(wanted[-1]).sum() / np.square(value - wanted[-1]).sum())


def _convolution(region, value, tensor, dtype, weights, bias, zero, location):
    wide = "fp32" if dtype == "fp32" else "int32"
    operands = [
        value,
        region.constant(f"{dtype}[{WIDTH}, 1, 1, {WIDTH}]", weights),
        region.constant(f"{wide}[{WIDTH}]", bias),
        region.constant(f"{dtype}[1]", [zero]),
        region.constant(f"{dtype}[1]", [0]),
    ]
    attributes = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": wide.upper()}
    return region.op("CONV2D", operands, wide + tensor, location, **attributes)


def _matrix_product(region, value, tensor, weights, location):
    """As GPT-2 has it: the matrix is the transpose of a convolution's weights."""
    rows = json.loads(tensor)[2]
    flat, zero = f"fp32[1, {rows}, {WIDTH}]", region.constant("fp32[1]", [0])
    value = region.op("RESHAPE", [value, region.constant("shape[3]", [1, rows, WIDTH])], flat, location)
    matrix = region.constant(f"fp32[1, {WIDTH}, {WIDTH}]", weights.T.copy())
    value = region.op("MATMUL", [value, matrix, zero, zero], flat, location)
    value = region.op("ADD", [value, region.constant(f"fp32[1, 1, {WIDTH}]", BIAS)], flat, location)
    return region.op("RESHAPE", [value, region.constant("shape[4]", json.loads(tensor))], f"fp32{tensor}", location)


def float_file(network, x, debug_info=True):
    region, tensor = Region(), str(list(x.shape[1:]))
    value = region.input(f"fp32{tensor}")
    for layer in network:
        location = in_module(layer.name if debug_info else None)
        if layer.is_matrix_in_float:
            value = _matrix_product(region, value, tensor, layer.weights, location)
        else:
            value = _convolution(region, value, tensor, "fp32", layer.weights, BIAS, 0, location)
        if layer.relu:
            location = in_module(f"after_{layer.name}" if debug_info else None)
            value = region.op("CLAMP", [value], f"fp32{tensor}", location, min_val=0, max_val=99, nan_mode="PROPAGATE")
    return tosa_file(region.returns(value))


def int8_file(network, x, debug_info=True):
    """It is calibrated on `x`, and takes and gives floats."""
    region, tensor = Region(), str(list(x.shape[1:]))
    (step, zero), *later = grids(network, x)

    def with_number(operator, value, number):
        shift = [region.constant("int8[1]", [0])] if operator == "MUL" else []
        return region.op(operator, [value, region.constant("fp32[1, 1, 1, 1]", [number]), *shift], f"fp32{tensor}")

    value = with_number("ADD", with_number("MUL", region.input(f"fp32{tensor}"), 1 / step), zero)
    value = region.op("CAST", [value], f"int8{tensor}")
    for layer, (next_step, next_zero) in zip(network, later, strict=True):
        location = in_module(layer.name if debug_info else None)
        integers, steps = integer_weights(layer)
        bias = np.rint((-BIAS if layer.miswired else BIAS) / (step * steps))
        value = _convolution(region, value, tensor, "int8", integers, bias, zero, location)
        fractions, exponents = np.frexp(step * steps / next_step)
        operands = [
            value,
            region.constant(f"int32[{WIDTH}]", np.floor(fractions * 2**31)),
            region.constant(f"int8[{WIDTH}]", 31 - exponents),
            region.constant("int32[1]", [0]),
            region.constant("int8[1]", [next_zero]),
        ]
        attributes = {"scale32": True, "rounding_mode": "SINGLE_ROUND", "per_channel": True}
        value = region.op("RESCALE", operands, f"int8{tensor}", location, **attributes)
        step, zero = next_step, next_zero
    value = with_number("MUL", with_number("SUB", region.op("CAST", [value], f"fp32{tensor}"), zero), step)
    return tosa_file(region.returns(value))
