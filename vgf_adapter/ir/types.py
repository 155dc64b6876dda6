"""Element types and tensor types, and the mark of what is unknown."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import lru_cache

ELEMENT_BITS = {
    "bool": 8,
    **{f"int{bits}": bits for bits in (4, 8, 16, 32, 48, 64)},
    **{f"uint{bits}": bits for bits in (8, 16, 32, 48, 64)},
    "fp16": 16,
    "bf16": 16,
    "fp32": 32,
    "fp64": 64,
    "fp8e4m3": 8,
    "fp8e5m2": 8,
    "fp8ue8m0": 8,
    "fp6e2m3": 6,
    "fp6e3m2": 6,
    "fp4e2m1": 4,
    "mxint8": 8,
    "shape": 64,
}
"""Every plain element type that we know."""

QUANTISED_TYPES = ("int8", "uint8", "int16", "uint16")
"""The integers that stand for real numbers, by a scale and a zero point."""

MX_ONLY_TYPES = ("fp4e2m1", "fp6e2m3", "fp6e3m2", "fp8ue8m0", "mxint8")
"""Those that serve only as the elements or the scales of blocks. PyTorch has none of them."""

BLOCK_SCALED_TYPES = {
    f"bs32_fp8ue8m0_{value}": value for value in ("fp4e2m1", "fp6e2m3", "fp6e3m2", "fp8e4m3", "fp8e5m2", "mxint8")
}
"""The 1.1 draft's types that have a scale for every 32 elements, each with the type of those elements.

A type that is in neither table is spelled `unknown` or `unknown(...)`.
"""


Shape = tuple[int | None, ...]
"""A size is None if it is dynamic."""


def is_float(dtype: str) -> bool:
    """Whether an element type is one of the floating-point ones."""
    return dtype.startswith(("fp", "bf"))


def signless(dtype: str) -> str:
    """The type as TOSA's tables name it: there, only RESCALE's flags tell unsigned from signed."""
    return dtype[1:] if dtype.startswith("uint") else dtype


def unsigned(dtype: str) -> str:
    """The unsigned integer type of the same width, or the type itself if there is none."""
    return "u" + dtype if "u" + dtype in ELEMENT_BITS else dtype


@dataclass(frozen=True, slots=True)
class TensorType:
    """An element type, such as `int8`, and a shape.

    `shape` is None when the rank is unknown, and a dimension is None when it is dynamic.
    TOSA's `shape_t` is a rank-1 tensor of the element type `shape`.
    """

    dtype: str
    shape: tuple[int | None, ...] | None
    element_count: int | None = field(init=False, compare=False, repr=False)
    """None unless the shape is static."""
    byte_size: int | None = field(init=False, compare=False, repr=False)
    """At the nominal width of an element (int4 is half a byte), whatever the file stores."""
    _hash: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        known = [d for d in self.shape or () if d is not None]
        count = math.prod(known) if self.shape is not None and len(known) == len(self.shape) else None
        bits = ELEMENT_BITS.get(self.dtype)
        size = None if count is None or bits is None else (count * bits + 7) // 8
        object.__setattr__(self, "element_count", count)
        object.__setattr__(self, "byte_size", size)
        object.__setattr__(self, "_hash", hash((self.dtype, self.shape)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type[TensorType], tuple[object, ...]]:
        # The hash of a string differs from one process to the next.
        return TensorType, (self.dtype, self.shape)

    def __str__(self) -> str:
        return self.dtype + shape_text(self.shape)


@dataclass(frozen=True, slots=True)
class UniformQuantisation:
    """A stored integer `q` stands for `scale * (q - zero_point)`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None = None
    """The dimension that has a scale and a zero point for each index. None if one pair serves the tensor."""
    expressed_dtype: str = "fp32"
    """The element type of the numbers that the integers stand for."""
    storage_range: tuple[int, int] | None = None
    """The least and the greatest integer, if they are narrower than the type's."""

    def __str__(self) -> str:
        parts = [f"scale {', '.join(map(str, self.scales))}", f"zero point {', '.join(map(str, self.zero_points))}"]
        if self.axis is not None:
            parts.append(f"axis {self.axis}")
        if self.storage_range is not None:
            parts.append("stored range {} to {}".format(*self.storage_range))
        if self.expressed_dtype != "fp32":
            parts.append(f"stands for {self.expressed_dtype}")
        return "; ".join(parts)


UNKNOWN_TYPE = TensorType("unknown", None)


@lru_cache(maxsize=256)
def shape_operand_type(length: int) -> TensorType:
    """The type of a `shape_t` with this many values."""
    return TensorType("shape", (length,))


@lru_cache(maxsize=1024)
def types_agree(declared: TensorType, stored: TensorType) -> bool:
    """Whether two declarations can be of one tensor. What is unknown disagrees with nothing."""
    dtypes = {signless(declared.dtype), signless(stored.dtype)}
    if len(dtypes) > 1 and not any(dtype.startswith("unknown") for dtype in dtypes):
        return False
    if declared.shape is None or stored.shape is None:
        return True
    # SPIR-V has no rank 0, and writes [1].
    ours, theirs = declared.shape or (1,), stored.shape or (1,)
    return len(ours) == len(theirs) and all(None in (a, b) or a == b for a, b in zip(ours, theirs, strict=True))


def memory_bytes(tensor_type: TensorType, strides: tuple[int, ...], with_last_padding: bool = True) -> int | None:
    """What a Vulkan resource takes, with the padding of its strides. None if that is unknown, or they do not fit."""
    count, bits = tensor_type.element_count, ELEMENT_BITS.get(tensor_type.dtype)
    if count is None or bits is None:
        return None
    width = 8 if bits == 48 else (bits + 7) // 8
    if not strides or not count:
        return count * width
    if len(strides) != len(tensor_type.shape or ()) or min(strides) <= 0:
        return None
    axes = [(extent or 0, stride) for extent, stride in zip(tensor_type.shape or (), strides, strict=True)]
    span = width + sum((extent - 1) * stride for extent, stride in axes)
    return max(span, *(extent * stride for extent, stride in axes)) if with_last_padding else span


def shape_text(shape: tuple[int | None, ...] | None) -> str:
    """Such as `[1, ?, 8]`, or `[*]` if the rank is unknown."""
    if shape is None:
        return "[*]"
    return "[" + ", ".join(["?" if d is None else str(d) for d in shape]) + "]"


def in_memory_order(shape: Shape | None, dim_order: tuple[int, ...] | None) -> Shape | None:
    """A method's tensor as a delegate sees it: NCHW that is stored channels-last becomes NHWC."""
    if shape is None or dim_order is None:
        return shape
    return tuple(shape[axis] for axis in dim_order) if _orders(dim_order, shape) else None


def in_logical_order(shape: Shape | None, dim_order: tuple[int, ...] | None) -> Shape | None:
    """Undoes `in_memory_order`."""
    if shape is None or dim_order is None:
        return shape
    return tuple(shape[dim_order.index(axis)] for axis in range(len(shape))) if _orders(dim_order, shape) else None


def _orders(dim_order: tuple[int, ...], shape: Shape) -> bool:
    return sorted(dim_order) == list(range(len(shape)))


@dataclass(frozen=True, slots=True)
class Unknown:
    """An attribute that is there, but whose meaning we do not know: an enum number with no name, say."""

    found: str

    def __str__(self) -> str:
        return f"unknown({self.found})"
