"""Picks the reader for a file. Each is imported only when its format turns up."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.ir import Model
from vgf_adapter.parser.detection import HEAD_BYTES, detect_format
from vgf_adapter.parser.flatbuffer import Buffer
from vgf_adapter.parser.source import STANDARD_INPUT, Source, open_source
from vgf_adapter.support.limits import Budget

if TYPE_CHECKING:
    from vgf_adapter.spirv.lifting import GraphLifter

Decoder = Literal["native", "tools"]
DECODER_VARIABLE = "VGF_ADAPTER_DECODER"


def read_file(path: str | os.PathLike[str], decoder: Decoder = "native") -> Model:
    """The model as its file has it. Errors carry the path."""
    path = os.fspath(path)
    try:
        return read_model(model_name(path), open_source(path), decoder)
    except VgfAdapterError as error:
        error.path = path
        raise


def model_name(path: str) -> str:
    """What a model is called in reports: its file's name, without the folder."""
    # A file's name need not be valid Unicode, but everything that we write must be.
    return "stdin" if path == STANDARD_INPUT else os.fsencode(Path(path).name).decode("utf-8", "replace")


def read_model(name: str, source: Source, decoder: Decoder = "native") -> Model:
    """The model in a source's bytes, whatever their format."""
    if decoder not in get_args(Decoder):
        raise UsageError(f"the decoder is 'native' or 'tools', not {decoder!r}")
    try:
        budget = Budget(source.size_for_budget, len(source.image))
        return _read_format(decoder, source.path, name, Buffer(source.image, 0, None, budget, source.large_file))
    finally:
        # Readers survive a part that they cannot read, and would call a half-written file damaged.
        if source.large_file is not None:
            source.large_file.disk.require_unchanged()


def _read_format(decoder: Decoder, path: str | None, name: str, file: Buffer) -> Model:
    found = detect_format(file.head(HEAD_BYTES))
    if found == "vgf":
        return _read_vgf(decoder, name, file)
    if found == "tosa":
        from vgf_adapter.parser.tosa_file import read_tosa

        return read_tosa(name, file)
    if found == "pte":
        from vgf_adapter.parser.pte.program import read_pte

        return read_pte(name, file, partial(_read_format, decoder, path), path)
    if found == "spirv":
        from vgf_adapter.parser.spirv_file import read_spirv

        return read_spirv(name, file, _lifter(decoder))
    from vgf_adapter.parser.mlir.file import read_mlir_file

    return read_mlir_file(name, file, with_tools=decoder == "tools")


def _read_vgf(decoder: Decoder, name: str, file: Buffer) -> Model:
    from vgf_adapter.parser.vgf.container import read_container
    from vgf_adapter.parser.vgf.linker import link

    if decoder == "native":
        return link(name, read_container(file), _lifter(decoder), file.budget)
    from vgf_adapter.parser.vendor_decoder.vgf_dump import dump_container

    return link(name, dump_container(file), _lifter(decoder), file.budget)


def _lifter(decoder: Decoder) -> GraphLifter:
    if decoder == "native":
        from vgf_adapter.spirv.lifting import lift_graph

        return lift_graph
    from vgf_adapter.parser.vendor_decoder.spirv_dialect import lift_with_tools

    return lift_with_tools
