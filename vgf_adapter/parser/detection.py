"""Tells a file's format from its first bytes, never from its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from vgf_adapter.errors import ReadError
from vgf_adapter.spirv.instructions import is_spirv

Format = Literal["vgf", "spirv", "tosa", "pte", "mlir"]

HEAD_BYTES = 1 << 16
MODEL_EXTENSIONS = ("vgf", "tosa", "spv", "pte", "bpte", "mlir", "mlirbc")
"""What folder searches, the plugin and the viewer's file list take for a model."""
_SUPPORTED = "we read VGF, TOSA, SPIR-V, ExecuTorch .pte and TOSA MLIR"

_MISTAKES = (
    (rb"version https://git-lfs", "this is a Git LFS pointer, not the model; run `git lfs pull`"),
    (rb"PK(\x03\x04|\x05\x06)", "this is a zip archive (as are .pt2 and .pth files); unpack it, or export to VGF"),
    (rb"\x1f\x8b", "this is a gzip archive; unpack it first (zstd is read directly)"),
    (rb"\xfd7zXZ\0|BZh\d|7z\xbc\xaf|.{257}ustar", "this is an archive; unpack it first (zstd is read directly)"),
    (rb"....TFL3", "this is a TFLite model; convert it to TOSA first, or open it in Model Explorer itself"),
    (
        rb"....FT\d\dFH",
        "this is a .ptd, which holds only the weights of an ExecuTorch program; give the .pte beside it",
    ),
    (rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", "this looks like an ONNX model; export it to TOSA or VGF"),
    (
        rb"(?i)\s*(<\?xml[^>]*>\s*)?<(!doctype|html|head|body|!--|error)",
        "this is a web page, perhaps an error page saved by a failed download; download the model again",
    ),
    (rb"; SPIR-V|(?:.*\n)?[ \t]*OpCapability ", "this is SPIR-V assembly text; assemble it with `spirv-as` first"),
    (
        rb'\s*\{(?=.*"?(regions|_major)"?\s*:)\s*"?(version|regions)"?\s*:',
        "this is TOSA in its JSON form; turn it into a .tosa first with `flatc --binary tosa.fbs FILE`",
    ),
    (rb"\s*[{\[]\s*[\"{]", "this is JSON, not a model; Model Explorer opens exported graphs by itself"),
)
# A file may open with more aliases, such as `#loc1 = `, than the head holds.
_MLIR = re.compile(
    rb"\b(?:func|util)\.func\b|\bspirv\.module\b|\btosa\.[a-z]|^[ \t]*\"?(?:builtin\.)?module\b|^[#!][\w$.-]+ = ",
    re.MULTILINE,
)
# An operation in any of its forms, but no attribute (`tosa.description = `, `#tosa.level<`) or file (`net.tosa.mlir`).
_TOSA_OPERATION = re.compile(rb'tosa(?<![#.\w]tosa)\.[\w.]+(?:"\s*\(|[%({<]|\s+[^\s=])')
_TOSA_IN_BYTECODE = re.compile(rb"tosa")
_CHUNK_OVERLAP = 256


def _is_vgf(data: bytes | memoryview) -> bool:
    """The magic number of today's VGF, or that of its first versions."""
    return data[:4] in (b"VGF1", b"\xc3\xd2\xe1\xf0")


def is_program(head: bytes) -> bool:
    """An ExecuTorch `.pte` of any version."""
    return re.fullmatch(rb"ET\d\d", head[4:8]) is not None


def is_bundled_program(head: bytes) -> bool:
    """A `.bpte`, which is a `.pte` together with test data."""
    return re.fullmatch(rb"BP\d\d", head[4:8]) is not None


def is_zstd(head: bytes) -> bool:
    """A frame, or one of the skippable frames that `pzstd` puts first."""
    return re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18(?!TOSA|(ET|BP|FT)\d\d)", head) is not None


def binary_format(head: bytes) -> Format | None:
    """The format that a magic number names, if there is one."""
    if _is_vgf(head):
        return "vgf"
    if is_spirv(head):
        return "spirv"
    if head[4:8] == b"TOSA":
        return "tosa"
    if head[:4] == b"ML\xefR":
        return "mlir"
    return "pte" if is_program(head) or is_bundled_program(head) else None


def detect_format(head: bytes) -> Format:
    """Raises an error that names the likely mistake if it is none of ours."""
    if not head:
        raise ReadError("the file is empty")
    if found := binary_format(head):
        return found
    text = as_utf8(head)
    for pattern, reason in _MISTAKES:
        if re.match(pattern, text, re.DOTALL):
            raise ReadError(reason)
    if b"\0" not in text and _MLIR.search(text):
        return "mlir"
    raise ReadError(f"not a model: it starts with the bytes {head[:8].hex(' ')}; {_SUPPORTED}")


def is_mlir_without_tosa(chunks: Iterator[bytes]) -> bool:
    """Whether a whole file is MLIR of other dialects alone. Raises `ReadError` if it is in no format of ours."""
    first = next(chunks, b"")
    if detect_format(first[:HEAD_BYTES]) != "mlir":
        return False
    # Bytecode spells a dialect's name once, in its table of strings.
    sign = _TOSA_IN_BYTECODE if binary_format(first) else _TOSA_OPERATION
    text = b""
    for chunk in chain([first], chunks):
        # Without its zero bytes, the ASCII of UTF-16 reads as that of UTF-8.
        text = text[-_CHUNK_OVERLAP:] + chunk.replace(b"\0", b"")
        if sign.search(text):
            return False
    return True


def as_utf8(text: bytes) -> bytes:
    """Without the byte order mark, and from UTF-16 if it says so, as PowerShell's `>` writes."""
    if text[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return text.decode("utf-16", "replace").encode()
    return text.removeprefix(b"\xef\xbb\xbf")
