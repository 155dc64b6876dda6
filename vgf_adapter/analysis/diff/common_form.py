"""The form that both models are put in before they are compared, with digests in place of their constants."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache

from vgf_adapter.ir import Constant, Model, Operator, TensorType, Value
from vgf_adapter.ir.constant import chunks
from vgf_adapter.ir.editing import shape_constant
from vgf_adapter.ir.stored import StoredBytes, byte_chunks, stored_bits
from vgf_adapter.ir.types import signless
from vgf_adapter.support.units import plural

_SHAPE_OF_ONE = shape_constant("", (1,))

_BYTE_AS_BOOL = bytes([0] + [1] * 255)
_READ_AS_FP32 = ("fp4e2m1", "fp6e2m3", "fp6e3m2")
_FP32_BYTES = 4


class CommonForm:
    """Leaves out what only one of the two models' formats can express, and numbers what is left."""

    def __init__(self, old: Model, new: Model) -> None:
        self.across_encodings = _is_spirv(old) != _is_spirv(new)
        """Whether one model is SPIR-V, in any container, and the other is TOSA's own form."""
        self.same_format = _graph_format(old) == _graph_format(new)
        """Whether both have the same kind of names, Vulkan resources and quantised types."""
        self.both_programs = old.format == new.format == "pte"
        self.type = cache(self._common_type)
        self.digest = cache(_constant_digest)
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        """Equal keys, from either model, get the same small number."""
        return self._numbers.setdefault(key, len(self._numbers))

    def content(self, value: Value) -> bytes | None:
        """A constant's digest. None for any other tensor, and if the values are unknown."""
        return None if value.constant is None else self.digest(value.constant)

    def contents_differ(self, old: Value, new: Value) -> bool:
        """Whether two constants are known to differ. Values that only one file holds cannot be compared."""
        before, after = self.content(old), self.content(new)
        return before is not None and after is not None and before != after

    def operand(self, value: Value) -> Value:
        """SPIR-V reshapes to `[1]` where TOSA reshapes to rank 0."""
        is_empty_shape = value.type.dtype == "shape" and value.type.shape == (0,)
        return _SHAPE_OF_ONE if is_empty_shape and self.across_encodings else value

    def is_reshaped_by_alias(self, operand: Value) -> bool:
        """Whether a VGF views a tensor in another shape, for which the other model needs a RESHAPE."""
        if not self.across_encodings or operand.resource is None:
            return False
        made, read = self.type(operand.origin.type), self.type(operand.type)
        has_same_elements = made.dtype == read.dtype and made.element_count == read.element_count
        return has_same_elements and read.element_count is not None and made.shape != read.shape

    def skips(self, operator: Operator) -> bool:
        """Whether an operator only passes its input on, and one format may need it where the other has none."""
        if self.same_format or not operator.inputs or len(operator.outputs) != 1:
            return False
        read, made = self.type(operator.inputs[0].type), self.type(operator.outputs[0].type)
        if operator.name == "IDENTITY":
            return read == made
        # TOSA reshapes between rank 0 and `[1]`, which are the same to SPIR-V.
        return self.across_encodings and operator.name == "RESHAPE" and read == made and made.shape == (1,)

    def _common_type(self, tensor_type: TensorType) -> TensorType:
        if not self.across_encodings:
            return tensor_type
        dtype, shape = signless(tensor_type.dtype), tensor_type.shape
        if shape == ():
            shape = (1,)
        elif shape is not None and None in shape:
            shape = (None,) * len(shape)
        return TensorType("int8" if dtype == "int4" else dtype, shape)


def _is_spirv(model: Model) -> bool:
    return _graph_format(model) in ("vgf", "spirv")


def _graph_format(model: Model) -> str:
    if model.format != "pte":
        return model.format
    return "tosa" if {delegate.format for delegate in model.delegates if delegate.graph} == {"tosa"} else "vgf"


@dataclass(frozen=True, slots=True)
class Blob:
    """Stands for bytes that we compare without understanding them."""

    size: int
    digest: bytes

    def __str__(self) -> str:
        return f"{plural(self.size, 'byte')} {short_digest(self.digest)}"


def blob(stored: StoredBytes) -> Blob:
    """The size and digest of some bytes."""
    hashed = hashlib.sha256()
    for chunk in byte_chunks(stored):
        hashed.update(chunk)
    return Blob(len(stored), hashed.digest())


def short_digest(digest: bytes) -> str:
    """Enough of a digest for a reader to see that two differ."""
    return f"#{digest[:4].hex()}"


def _constant_digest(constant: Constant) -> bytes | None:
    """Equal for equal elements, packed or not, splat or not. None if the values are unknown."""
    if constant.stored is None:
        return None
    dtype = constant.type.dtype
    size = _FP32_BYTES if dtype in _READ_AS_FP32 else (stored_bits(dtype, packed=False) or 8) // 8
    hashed, first, is_uniform = hashlib.sha256(), b"", True
    for chunk in _unpacked_chunks(constant, constant.stored):
        hashed.update(chunk)
        first = first or chunk[:size]
        is_uniform = is_uniform and chunk[-size:] == first and chunk == first * (len(chunk) // size)
    return hashlib.sha256(first).digest() if is_uniform else hashed.digest()


def _unpacked_chunks(constant: Constant, stored: StoredBytes) -> Iterable[bytes]:
    """The elements with a machine word for each."""
    dtype = constant.type.dtype
    if dtype == "bool":
        return (chunk.translate(_BYTE_AS_BOOL) for chunk in byte_chunks(stored))
    is_packed = stored_bits(dtype, constant.packed) != stored_bits(dtype, packed=False)
    if is_packed or dtype in _READ_AS_FP32:
        # Few models have these types, and numpy is slow to import.
        return (array.tobytes() for array in chunks(constant))
    return byte_chunks(stored)
