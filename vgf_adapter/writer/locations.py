"""A source location as the text that producers attach to an operator, which `ir/debug_info.py` reads."""

from __future__ import annotations

import json

from vgf_adapter.ir import SourceLocation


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
