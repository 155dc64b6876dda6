"""Makes random inputs that suit their use: an index lies inside what it indexes, and a mask is one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import numpy as np

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.interface import InterfaceTensor, delegate_arguments
from vgf_adapter.execution.kernels import index_limit
from vgf_adapter.execution.tensors import element_bytes, value_limits
from vgf_adapter.ir import Entry, Graph, Operator, Value
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import is_float

_MOST_ELEMENTS = 1 << 30
_MOST_SHUFFLED = 1 << 20
_SMALL_NUMBERS = (1, 7)
"""Other wide integers are mostly offsets, shifts or divisors, where zero or a large number breaks a rule."""
_KEEP_VALUES = {
    *("CAST", "CONCAT", "IDENTITY", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE"),
    *("_clone_dim_order", "_to_copy", "_to_dim_order_copy", "alias_copy", "cat", "clone", "et_view", "expand_copy"),
    *("permute_copy", "repeat", "select_copy", "slice_copy", "squeeze_copy", "unsqueeze_copy", "view", "view_copy"),
}
"""The operators and the CPU calls whose results hold nothing but elements of their inputs."""
_INVERT_MASKS = {"SUB", "sub", "rsub"}


def random_input(entry: Entry, tensor: InterfaceTensor, seed: int) -> Array:
    """A size that a program leaves open is at its bound."""
    if tensor.type.element_count is None and tensor.max_shape is None:
        raise UsageError(f"{tensor} is {tensor.type}; give it with --input, or give its size with --input-shape")
    dtype = tensor.type.dtype
    shape = cast("tuple[int, ...]", tensor.max_shape if tensor.type.element_count is None else tensor.type.shape)
    count = int(np.prod(shape, dtype=object))
    if not 0 < count <= _MOST_ELEMENTS:
        raise UsageError(f"{tensor} is {tensor.type}; a random input has 1 to {_MOST_ELEMENTS:,} elements")
    # Unlike NumPy's newer generators, this one gives the same numbers in every release.
    generator = np.random.RandomState([seed, tensor.position])
    if is_float(dtype):
        return np.asarray(generator.standard_normal(shape))
    least, greatest = map(int, value_limits(dtype))
    value = tensor.port.resource.origin
    if limits := [limit for use in _uses(entry.graph, value, _KEEP_VALUES) if (limit := _index_limit(*use))]:
        limit = min(*limits, greatest + 1)
        # Writing twice to one place is unpredictable, so no index repeats if there are enough.
        repeats = not count <= limit <= _MOST_SHUFFLED
        return np.asarray(generator.choice(limit, count, replace=repeats).reshape(shape))
    if element_bytes(dtype) > 2:
        if shape and any(_makes_bool(each) for each, _ in _uses(entry.graph, value, _KEEP_VALUES | _INVERT_MASKS)):
            # As a tokeniser pads: each row has at least one 1, and then only 0.
            lengths = generator.randint(shape[-1] // 2, shape[-1], (*shape[:-1], 1)) + 1
            return np.asarray(np.arange(shape[-1]) < lengths, "int32")
        least, greatest = _SMALL_NUMBERS
    return np.asarray(generator.randint(least, greatest + 1, shape, dtype="int32"))


def _uses(graph: Graph, start: Value, through: set[str]) -> Iterator[tuple[Operator, int]]:
    """Each read of a tensor, and of what the operators in `through` make of it, into delegates and out of them."""
    waiting, seen = [(graph, start)], set()
    results: dict[tuple[Graph, str], list[Value]] = {}
    while waiting:
        within, value = waiting.pop()
        if (within, value.id) in seen:
            continue
        seen.add((within, value.id))
        waiting += [(graph, result) for result in results.get((within, value.id), ())]
        for operator, position in within.users(value):
            yield operator, position
            if operator.name.rpartition("::")[2] in through:
                waiting += [(within, result) for result in operator.outputs]
            elif callee := operator.delegate and operator.delegate.graph:
                passed = zip(callee.inputs, delegate_arguments(operator), strict=False)
                waiting += [(callee, port.resource.origin) for port, each in passed if each.id == value.id]
                for port, result in zip(callee.outputs, operator.outputs, strict=False):
                    results.setdefault((callee, port.resource.origin.id), []).append(result)


def _index_limit(operator: Operator, position: int) -> int | None:
    if operator.is_cpu_call:
        return index_limit(operator, position)
    shape = operator.inputs[0].type.shape or ()
    return shape[1] if operator.name in ("GATHER", "SCATTER") and position == 1 and len(shape) > 1 else None


def _makes_bool(operator: Operator) -> bool:
    return operator.name.rpartition("::")[2] in _KEEP_VALUES and any(v.type.dtype == "bool" for v in operator.outputs)
