"""Reads and writes the location text that producers attach to operators, in a `.tosa`, in MLIR or in SPIR-V."""

from __future__ import annotations

import json
import re
from typing import Any

from vgf_adapter.ir import SourceLocation
from vgf_adapter.support.escaping import shortened

_MAX_PART = 300
_MAX_PARTS = 32
_NO_SOURCE = "None"
"""What an exporter in Python writes where it knows no source."""
_POSITION = re.compile(r"(.+):(\d{1,9}):\d{1,9}")
_MLIR_STRING = re.compile(r'"((?:[^"\\]|\\.)*)(?:"(?::(\d{1,9}):(\d{1,9}))?|\\?$)', re.DOTALL)
_MLIR_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
# ExecuTorch 1.5 strips the trace, so that its first frame is not indented.
_FRAME = re.compile(r'(?:  )?File "(.*)", line (\d{1,9})')
_FRAMEWORK_FILE = re.compile(
    r"^<|-packages/(torch|torchao|executorch)/|/executorch/(backends|exir)/|/torch/(_|ao/|export/|fx/|nn/)"
)


def parse_location(text: str) -> SourceLocation | None:
    """Understands ExecuTorch's JSON, MLIR's `loc(...)`, `file:line:column` and names joined with `;`."""
    if text.startswith("loc("):
        text = ";".join(_mlir_parts(text))
    if text.startswith("{"):
        try:
            # Fused operators give several objects joined with `;`. The first is the main one.
            record, _ = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            pass
        else:
            return _executorch_location(record)
    names, file, line = [], None, None
    for part in filter(None, text.split(";", _MAX_PARTS)):
        position = _POSITION.fullmatch(part[-_MAX_PART:])
        if (position[1] if position else part) == _NO_SOURCE:
            continue
        if position is None:
            names.append(_clean(part))
        elif file is None:
            file, line = _clean(position[1]), int(position[2])
    return SourceLocation(names=tuple(names), file=file, line=line) if names or file else None


def _mlir_parts(text: str) -> list[str]:
    strings = _MLIR_STRING.findall(text)
    return [
        unescaped_mlir(quoted.encode()).decode("utf-8", "replace") + (f":{line}:{column}" if line else "")
        for quoted, line, column in strings
    ]


def unescaped_mlir(content: bytes) -> bytes:
    """The bytes that the inside of an MLIR string literal stands for."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _MLIR_ESCAPE.sub(unescape, content) if b"\\" in content else content


def _executorch_location(record: dict[str, Any]) -> SourceLocation | None:
    aten, torch = _field(record, "aten_info", dict), _field(record, "torch_info", dict)
    # Where it is unknown, `nn_module_stack` is a sentence instead of an object.
    modules = tuple(
        (_clean(entry[0]), _clean(entry[1]))
        for entry in list(_field(torch, "nn_module_stack", dict).values())[:_MAX_PARTS]
        if isinstance(entry, list) and [type(part) for part in entry] == [str, str]
    )
    # By now most operators are called tosa.*; the trace remembers what they were.
    candidates = [_field(aten, "operator_name", str)]
    candidates += [_field(step, "target", str) for step in _field(torch, "node_trace", list)]
    operator = next((name for name in candidates if name.startswith("aten.")), None)
    trace = [x for x in _field(torch, "stack_trace", list) if isinstance(x, str)]
    file, line, code = _user_frame(trace)
    nearest = None if file else _nearest_frame(trace)
    location = SourceLocation(modules, operator and _clean(operator), (), file, line, code, nearest)
    return location if str(location) or modules or nearest else None


def _user_frame(trace: list[str]) -> tuple[str | None, int | None, str | None]:
    """The innermost frame of the model's own code. After an empty line come the compiler passes' frames."""
    end = trace.index("") if "" in trace else len(trace)
    for position in reversed(range(end)):
        frame = _FRAME.match(trace[position][:4096])
        if frame and not _FRAMEWORK_FILE.search(frame[1].replace("\\", "/")):
            following = trace[position + 1] if position + 1 < end else ""
            code = _clean(following.strip()) if following.startswith("    ") else None
            return _clean(frame[1]), int(frame[2]), code
    return None, None, None


def _nearest_frame(trace: list[str]) -> str | None:
    """The innermost frame from before the compiler passes, or else that of the first pass."""
    end = trace.index("") if "" in trace else len(trace)
    for text in [*reversed(trace[:end]), *trace[end:]]:
        if frame := _FRAME.match(text[:4096]):
            return f"{_clean(frame[1])}:{frame[2]}"
    return None


def _field(record: object, key: str, kind: type) -> Any:
    value = record.get(key) if isinstance(record, dict) else None
    return value if isinstance(value, kind) else kind()


def _clean(text: str) -> str:
    # JSON can spell lone surrogates, which no encoder accepts.
    return shortened(text, _MAX_PART).encode("utf-8", "replace").decode()


def location_record(location: SourceLocation) -> str:
    """ExecuTorch's JSON for what came from PyTorch; otherwise names and a position, joined with `;`."""
    if location.modules or location.aten_operator or location.stored.code or location.nearest_frame:
        return _executorch_record(location)
    parts = list(location.stored.names)
    if location.stored.file is not None:
        # We do not keep the column.
        parts.append(f"{location.stored.file}:{location.line or 0}:0")
    return ";".join(parts)


def _executorch_record(location: SourceLocation) -> str:
    trace = []
    if location.stored.file is not None:
        trace.append(f'  File "{location.stored.file}", line {location.line or 0}')
    if location.stored.code is not None:
        trace.append(f"    {location.stored.code}")
    if location.nearest_frame is not None:
        # After an empty line, no frame is taken for the model's own.
        trace += ["", '  File "{}", line {}'.format(*location.nearest_frame.rsplit(":", 1))]
    modules = {str(depth): module for depth, module in enumerate(location.modules)}
    return json.dumps(
        {
            "aten_info": {"operator_name": location.aten_operator or ""},
            "torch_info": {"stack_trace": trace, "nn_module_stack": modules},
        }
    )
