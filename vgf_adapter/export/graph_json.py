"""Graph JSON, a run of nodes at a time, so that the whole text is never in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import orjson

from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.host_json import HostJson
from vgf_adapter.support.escaping import JSON_HASH, without_log_commands

_RUN = 500
# JSON allows these control characters raw, but the text may go to a terminal.
_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def graph_json(drawing: Drawing) -> Iterator[bytes | memoryview]:
    """The text in chunks. Each run of nodes is made only when its chunk is asked for."""
    yield b'{"label":%b,"graphs":[' % _dumps(drawing.label)
    for position, (head, nodes) in enumerate(HostJson(drawing).graphs()):
        yield b'%b%b,"nodes":[' % (b"," if position else b"", _dumps(head).removesuffix(b"}"))
        separator = b""
        while run := list(islice(nodes, _RUN)):
            yield separator
            yield memoryview(_dumps(run))[1:-1]
            separator = b","
        yield b"]}"
    yield b"]}"


def _dumps(value: object) -> bytes:
    text = without_log_commands(orjson.dumps(value), JSON_HASH)
    if text.isascii() and b"\x7f" not in text:
        return text
    return _CONTROL.sub(lambda match: b"\\u%04x" % match[0][-1], text)
