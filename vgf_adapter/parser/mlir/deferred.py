"""A constant's bytes while they are still text. `Decoded` is a `DeferredBytes` of the IR."""

from __future__ import annotations

import binascii
from collections.abc import Callable

from vgf_adapter.ir.stored import StoredBytes

_INT4_TO_INT8 = bytes((byte & 0x0F) | (0xF0 if byte & 0x08 else 0) for byte in range(256))
_BITS = [bytes(byte >> bit & 1 for bit in range(8)) for byte in range(256)]


class Decoded:
    """Bytes that a function makes when they are asked for. It is given where they start and stop."""

    __slots__ = ("_decode", "_start", "_stop")

    def __init__(self, decode: Callable[[int, int], bytes], start: int, stop: int) -> None:
        self._decode = decode
        self._start = start
        self._stop = stop

    def __len__(self) -> int:
        return self._stop - self._start

    def __getitem__(self, part: slice, /) -> Decoded:
        start, stop, _ = part.indices(len(self))
        return Decoded(self._decode, self._start + start, self._start + max(start, stop))

    def __bytes__(self) -> bytes:
        return self._decode(self._start, self._stop) if len(self) else b""


def from_hex(digits: StoredBytes) -> Decoded:
    """Two digits make a byte."""
    return Decoded(lambda start, stop: binascii.a2b_hex(bytes(digits[2 * start : 2 * stop])), 0, len(digits) // 2)


def from_bits(packed: StoredBytes, count: int) -> Decoded:
    """A byte for each bit, the lowest first."""

    def decode(start: int, stop: int) -> bytes:
        unpacked = b"".join([_BITS[byte] for byte in bytes(packed[start // 8 : (stop + 7) // 8])])
        return unpacked[start % 8 : start % 8 + stop - start]

    return Decoded(decode, 0, count)


def from_low_nibbles(stored: StoredBytes) -> Decoded:
    """MLIR gives an int4 a byte, but does not extend its sign."""
    return Decoded(lambda start, stop: bytes(stored[start:stop]).translate(_INT4_TO_INT8), 0, len(stored))
