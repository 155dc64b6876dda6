"""TOSA's MLIR text to a flatbuffer, through `tosa-translate`."""

from __future__ import annotations

import re

from vgf_adapter.errors import ToolError
from vgf_adapter.ir import Model
from vgf_adapter.parser.detection import as_utf8
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.tosa_file import read_tosa
from vgf_adapter.support.limits import Budget
from vgf_adapter.vendor_tools.catalogue import TOSA_TRANSLATE
from vgf_adapter.vendor_tools.locating import USE_NATIVE, find, run_to_file, workspace


def read_translated(name: str, content: memoryview, is_bytecode: bool) -> Model:
    """The model as `tosa-translate` writes it to a flatbuffer."""
    flatbuffer = _serialise(name, content, is_bytecode)
    if not flatbuffer:
        raise ToolError(f"tosa-translate found no function at the top of the module; {USE_NATIVE}")
    model = read_tosa(name, Buffer(memoryview(flatbuffer), 0, "as translated", Budget(len(flatbuffer))))
    model.format = "mlir"
    for graph in model.graphs:
        for operator in graph.operators + graph.declarations:
            # It would be an offset into a flatbuffer that the user never sees.
            operator.offset = None
    return model


def _serialise(name: str, content: memoryview, is_bytecode: bool) -> bytes:
    """The flatbuffer that `tosa-translate` makes of MLIR."""
    # The name appears in the tool's messages and in each operator's location.
    file = re.sub(r"[^\w.-]|^-", "_", name.removesuffix(".mlir"), flags=re.ASCII)[:100] + ".mlir"
    with workspace(file, content if is_bytecode else as_utf8(bytes(content)).replace(b"\r\n", b"\n")) as folder:
        command = [find(TOSA_TRANSLATE).path, "--serialize", "--retain-graph-input-output-names", file]
        return run_to_file(command, "model.tosa", folder, USE_NATIVE)
