"""Constants, whose bytes stay in the file until they are asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from vgf_adapter.ir.elements import Element, decode, stored_bits
from vgf_adapter.ir.types import TensorType

_RUN = 1 << 16


@dataclass(slots=True, eq=False)
class Constant:
    """A compile-time constant."""

    id: str
    """Its node id, for when it is drawn as a node."""
    type: TensorType
    data: bytes | memoryview | None = field(repr=False)
    """Exactly the little-endian bytes that `type` calls for, or None if the values are unknown."""
    packed: bool = False
    """Elements take their own width (int4, int48), not that of the next machine word."""
    splat: bool = False
    """`data` is one element, which stands for all."""
    sparsity_dimension: int | None = None
    """The dimension along which the file claims 2:4 sparsity. `data` is dense all the same."""

    def head(self, limit: int) -> list[Element] | None:
        """The first `limit` elements in row-major order, or None if unknown. Reads only those."""
        count = self.type.element_count
        if self.data is None or count is None:
            return None
        count = min(count, max(limit, 0))
        if self.splat:
            return decode(self.type.dtype, self.data, 1, self.packed) * count
        return decode(self.type.dtype, self.data, count, self.packed)


def stored_values(constant: Constant) -> Iterator[list[Element]]:
    """Every element, a run at a time. A splat gives its one element, however large its shape."""
    count, bits = constant.type.element_count, stored_bits(constant.type.dtype, constant.packed)
    if constant.data is None or not count or bits is None:
        return
    count = 1 if constant.splat else count
    for start in range(0, count, _RUN):
        data = memoryview(constant.data)[start * bits // 8 :]
        yield decode(constant.type.dtype, data, min(_RUN, count - start), constant.packed)


def stored_size(tensor_type: TensorType, packed: bool) -> int | None:
    """The bytes that a dense constant of this type takes in a file."""
    bits, count = stored_bits(tensor_type.dtype, packed), tensor_type.element_count
    return None if bits is None or count is None else (count * bits + 7) // 8
