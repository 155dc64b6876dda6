"""Digests of constants and of raw bytes, made a chunk at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from vgf_adapter.ir import Constant
from vgf_adapter.ir.constant import chunks
from vgf_adapter.ir.elements import stored_bits
from vgf_adapter.ir.stored import StoredBytes, byte_chunks
from vgf_adapter.support.units import plural

_BYTE_AS_BOOL = bytes([0] + [1] * 255)
_READ_AS_FP32 = ("fp4e2m1", "fp6e2m3", "fp6e3m2")
_FP32_BYTES = 4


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


def constant_digest(constant: Constant) -> bytes | None:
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
