"""Writes a model in each format that another tool reads."""

import contextlib
from itertools import islice

from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.export.extraction import extract_parts
from vgf_adapter.writer.mlir import mlir_chunks
from vgf_adapter.writer.tosa_files import tosa_files

FIRST_CHUNKS = 200
"""One splat can stand for gigabytes, which a writer rightly goes on to write."""


def exercise_writing(model):
    with contextlib.suppress(VgfAdapterError):
        for file in tosa_files(model):
            _write(file.name_part, file.chunks)
    with contextlib.suppress(VgfAdapterError):
        # Otherwise SPIR-V would go to an outside program.
        _write("", mlir_chunks(model, is_transformed=True)[0])
    with contextlib.suppress(VgfAdapterError):
        extract_parts(model, _write)


def _write(name, chunks):
    for chunk in islice(chunks, FIRST_CHUNKS):
        memoryview(chunk)
    return name
