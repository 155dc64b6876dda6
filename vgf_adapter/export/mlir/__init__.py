"""A model as MLIR text. Each dialect's writer is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from vgf_adapter.export.marks import MARK
from vgf_adapter.ir import Model
from vgf_adapter.support.escaping import MLIR_HASH, without_log_commands


def mlir_chunks(model: Model, *, is_transformed: bool = False) -> tuple[Iterator[bytes], list[str]]:
    """The text, and a warning for each thing that it leaves out.

    SPIR-V modules are printed in the SPIR-V dialect, and anything else in the TOSA dialect. A model that
    `is_transformed`, by a slice or by input shapes, is no longer what its modules hold, so it is written as TOSA.
    """
    if is_transformed or model.format in ("tosa", "mlir"):
        from vgf_adapter.export.mlir.tosa_dialect import tosa_text

        pieces, warnings = tosa_text(model)
    else:
        from vgf_adapter.export.mlir.spirv_dialect import spirv_text

        pieces, warnings = spirv_text(model)
    return (without_log_commands(piece.encode(), MLIR_HASH) for piece in chain([f"// {MARK}\n"], pieces)), warnings
