"""Picks the way to read an MLIR file. Only the dialect that wrote bytecode can decode it, so `tosa-opt` prints that."""

from __future__ import annotations

from vgf_adapter.errors import ToolError
from vgf_adapter.ir import Model
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.mlir.functions import read_mlir
from vgf_adapter.support.limits import Budget
from vgf_adapter.vendor_tools.catalogue import TOSA_OPT
from vgf_adapter.vendor_tools.locating import find, run_to_file, workspace

BYTECODE_MAGIC = b"ML\xefR"


def read_mlir_file(name: str, file: Buffer, with_tools: bool) -> Model:
    """Text or bytecode. `with_tools` has Arm's `tosa-translate` turn it into a flatbuffer first."""
    is_bytecode = file.head(len(BYTECODE_MAGIC)) == BYTECODE_MAGIC
    if with_tools:
        from vgf_adapter.parser.vendor_decoder.tosa_translate import read_translated

        return read_translated(name, file.data, is_bytecode)
    if is_bytecode:
        return _read_bytecode(name, file.data)
    from vgf_adapter.parser.mlir.functions import read_mlir

    return read_mlir(name, file.stored, file.budget)


_OPTIONS = (
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--allow-unregistered-dialect",
    # Reading is not judging: an invalid graph must open too.
    "--mlir-very-unsafe-disable-verifier-on-parsing",
    "--verify-each=false",
)
_ADVICE = "print it as text with the MLIR release that wrote it"


def _read_bytecode(name: str, content: memoryview) -> Model:
    """Raises `ToolError`, which says what to run, if `tosa-opt` is not installed."""
    text = printed(content)
    return read_mlir(name, memoryview(text), Budget(len(text)), has_lines=False)


def printed(content: memoryview) -> bytes:
    """The bytecode as text in the generic form."""
    try:
        program = find(TOSA_OPT).path
    except ToolError as error:
        raise ToolError(f"this is MLIR bytecode, and {error.reason}") from error
    with workspace("model.mlirbc", content) as folder:
        return run_to_file([program, *_OPTIONS, "model.mlirbc"], "model.mlir", folder, _ADVICE)
