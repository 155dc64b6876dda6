"""The data of an Ethos-U delegate: a row of named blocks, as ExecuTorch's `backends/arm/arm_vela.py` writes it."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping

from vgf_adapter.ir import Delegate
from vgf_adapter.ir.stored import StoredBytes

_BACKEND = "EthosUBackend"
_HEADER = struct.Struct("<16sIB11x")
"""A block's name, the length of its data, and whether that is only the key of some named data."""
_ALIGNMENT = 16
_MAX_BLOCKS = 256


def add_scratch_bytes(delegates: Iterable[Delegate], named_data: Mapping[str, StoredBytes]) -> None:
    """Fills in `scratch_bytes` of each Ethos-U delegate whose data states it."""
    by_blob: dict[object, int | None] = {}
    for delegate in delegates:
        if delegate.backend == _BACKEND and delegate.stored is not None:
            if delegate.blob not in by_blob:
                size = _block(delegate.stored, b"scratch_size", named_data)
                by_blob[delegate.blob] = int.from_bytes(bytes(size), "little") if len(size) == 4 else None
            delegate.scratch_bytes = by_blob[delegate.blob]


def _block(stream: StoredBytes, wanted: bytes, named_data: Mapping[str, StoredBytes]) -> StoredBytes:
    """Empty if there is no such block, or if the stream is not whole up to it."""
    start = 0
    for index in range(_MAX_BLOCKS):
        end = start + _HEADER.size
        if end > len(stream):
            break
        padded_name, length, is_key = _HEADER.unpack(bytes(stream[start:end]))
        name = padded_name.rstrip(b"\0")
        if (index == 0) != (name == b"vela_bin_stream") or name == b"vela_end_stream" or end + length > len(stream):
            break
        if name == wanted:
            data = stream[end : end + length]
            return named_data.get(bytes(data).decode("ascii", "replace"), b"") if is_key else data
        start = end + length + -length % _ALIGNMENT
    return b""
