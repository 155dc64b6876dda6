"""Graph JSON, a run of nodes at a time, so that the whole text is never in memory."""

from __future__ import annotations

import re
from collections.abc import Iterator

import orjson

from vgf_adapter.builder.host_text import Json

_RUN = 500
# JSON allows these control characters raw, but the text may go to a terminal.
_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def graph_json(collection: Json) -> Iterator[bytes]:
    yield b'{"label":%b,"graphs":[' % _dumps(collection["label"])
    for position, graph in enumerate(collection["graphs"]):
        head = _dumps({key: value for key, value in graph.items() if key != "nodes"})
        yield b'%b%b,"nodes":[' % (b"," if position else b"", head[:-1])
        for start in range(0, len(graph["nodes"]), _RUN):
            yield (b"," if start else b"") + _dumps(graph["nodes"][start : start + _RUN])[1:-1]
        yield b"]}"
    yield b"]}\n"


def _dumps(value: object) -> bytes:
    text = orjson.dumps(value)
    if text.isascii() and b"\x7f" not in text:
        return text
    return _CONTROL.sub(lambda match: b"\\u%04x" % match[0][-1], text)
