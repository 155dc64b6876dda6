"""The seal that ends each export: its own checksum, which tells our file from one that was edited since."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

from vgf_adapter.support.files import Chunks

MARK = "Written by vgf-adapter"
"""Tells a reader where a file came from. Only the seal says that it is still as we wrote it."""
HTML_MARK = '<meta name="generator" content="vgf-adapter">'
SEAL = rb"vgf-adapter \w+, CRC-32 [0-9a-f]{8}|\}[ \t]{32}\r?\n"
"""The pattern of a seal, whether or not it still fits."""
LONGEST_SEAL = 80

_COMMENTS = {
    **dict.fromkeys(("html", "svg"), b"<!-- %b -->\n"),
    **dict.fromkeys(("dot", "mlir", "tosa"), b"// %b\n"),
    "pdf": b"%% %b\n",
}
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"


def sealed(chunks: Chunks, file_format: str, part: str = "") -> Iterator[bytes | memoryview]:
    """The chunks, and then their seal. The name of a `part` counts too, so a part that is renamed is the user's."""
    checksum = zlib.crc32(part.encode())
    for chunk in [b"".join(chunks).removesuffix(_PNG_END)] if file_format == "png" else chunks:
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    yield _seal(file_format, checksum)


def sealed_format(body: Iterable[bytes], end: bytes, part: str = "") -> str | None:
    """The format of a file whose seal fits, else None. `end` is its last `LONGEST_SEAL` bytes, and `body` the rest."""
    checksum = zlib.crc32(part.encode())
    for chunk in body:
        checksum = zlib.crc32(chunk, checksum)
    for file_format in ("json", "png", *_COMMENTS):
        unsealed = end[: -len(_seal(file_format, 0))]
        if end == unsealed + _seal(file_format, zlib.crc32(unsealed, checksum)):
            return file_format
    return None


def _seal(file_format: str, checksum: int) -> bytes:
    """Each takes a form that the format's readers pass over. Nothing in a flatbuffer points past its end."""
    if file_format == "json":
        # JSON has no comments, and a new key would change the data. So the bits are spaces and tabs.
        return f"{checksum:032b}\n".replace("0", " ").replace("1", "\t").encode()
    words = f"vgf-adapter {file_format}, CRC-32 {checksum:08x}".encode()
    if file_format == "png":
        chunk = b"tEXtComment\0" + words
        return (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") + _PNG_END
    return _COMMENTS[file_format] % words
