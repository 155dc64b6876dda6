"""Constants, whose bytes stay in the file until they are asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from vgf_adapter.ir.stored import Element, StoredBytes, decode, fetched, stored_bits
from vgf_adapter.ir.types import TensorType

if TYPE_CHECKING:
    from numpy.typing import NDArray

_RUN = 1 << 16
_WIDEST_ELEMENT_BYTES = 8


@dataclass(slots=True, eq=False)
class Constant:
    """A compile-time constant."""

    id: str
    """Its node id, for when it is drawn as a node."""
    type: TensorType
    stored: StoredBytes | None = field(repr=False)
    """Exactly the little-endian bytes that `type` calls for, or None if the values are unknown.

    They may still be on disk. Unlike `data`, testing or slicing this reads nothing.
    """
    packed: bool = False
    """Elements take their own width (int4, int48), not that of the next machine word."""
    splat: bool = False
    """`data` is one element, which stands for all."""
    sparsity_dimension: int | None = None
    """The dimension along which the file claims 2:4 sparsity. `data` is dense all the same."""

    @property
    def data(self) -> bytes | memoryview | None:
        """All of `stored`, read into memory."""
        return None if self.stored is None else fetched(self.stored)

    def head(self, limit: int) -> list[Element] | None:
        """The first `limit` elements in row-major order, or None if unknown. Reads only those."""
        count = self.type.element_count
        if self.stored is None or count is None:
            return None
        if limit < count:
            count = max(limit, 0)
        data = self.stored
        if not isinstance(data, (memoryview, bytes)):
            data = bytes(data[: _WIDEST_ELEMENT_BYTES * (count or 1)])
        if self.splat:
            return decode(self.type.dtype, data, 1, self.packed) * count
        return decode(self.type.dtype, data, count, self.packed)

    def numpy(self) -> NDArray[Any] | None:
        """The values as a read-only array of this shape, or None if they are unknown.

        A type that NumPy lacks is widened without loss: int4 to int8, int48 to int64, bf16 and fp8 to float32.
        """
        import numpy as np

        count = self.type.element_count
        if self.stored is None or count is None:
            return None
        shape = cast("tuple[int, ...]", self.type.shape)
        if self.splat:
            return np.broadcast_to(elements(self, 0, 1).reshape(()), shape)
        array = elements(self, 0, count).reshape(shape)
        array.flags.writeable = False
        return array


def elements(constant: Constant, start: int, count: int) -> NDArray[Any]:
    """A run of elements, in row-major order. Reads only those."""
    # Importing NumPy takes longer than reading most models.
    from vgf_adapter.ir.arrays import decode_array

    return decode_array(constant.type.dtype, constant.stored or b"", constant.packed, start, count)


def chunks(constant: Constant) -> Iterator[NDArray[Any]]:
    """Every element, flat; but only one for a splat. The constant must have data."""
    from vgf_adapter.ir.arrays import CHUNK_ELEMENTS

    count = min(constant.type.element_count or 0, 1) if constant.splat else constant.type.element_count or 0
    for start in range(0, count, CHUNK_ELEMENTS):
        yield elements(constant, start, min(CHUNK_ELEMENTS, count - start))


def stored_values(constant: Constant) -> Iterator[list[Element]]:
    """Every element, a run at a time. A splat gives its one element, however large its shape."""
    count, bits = constant.type.element_count, stored_bits(constant.type.dtype, constant.packed)
    if constant.stored is None or not count or bits is None:
        return
    count = 1 if constant.splat else count
    for start in range(0, count, _RUN):
        data = fetched(constant.stored[start * bits // 8 : (start + _RUN) * bits // 8])
        yield decode(constant.type.dtype, data, min(_RUN, count - start), constant.packed)


def stored_size(tensor_type: TensorType, packed: bool) -> int | None:
    """The bytes that a dense constant of this type takes in a file."""
    bits, count = stored_bits(tensor_type.dtype, packed), tensor_type.element_count
    return None if bits is None or count is None else (count * bits + 7) // 8
