"""How every command and public function gets its model: from a path or a `Model`, with the options for reading."""

from __future__ import annotations

import os
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Model
from vgf_adapter.ir.lookup import select_method
from vgf_adapter.ir.model import InputShapes as InputShapes
from vgf_adapter.ir.model import has_open_sizes
from vgf_adapter.parser.loading import Decoder, read_file
from vgf_adapter.support.own_process import collector_paused

ModelSource = str | os.PathLike[str] | Model


class ReadOptions(NamedTuple):
    """The options that every command takes for reading a model."""

    decoder: Decoder = "native"
    input_shapes: InputShapes | None = None
    method: str | None = None


def load(
    path: str | os.PathLike[str],
    *,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> Model:
    """Reads a VGF, TOSA, SPIR-V, ExecuTorch or TOSA MLIR file, zstd-compressed or not; `-` is standard input.

    `input_shapes` gives dynamic inputs their sizes, and `method` picks one method of an ExecuTorch program.
    Every size that follows from the inputs is filled in. A shape that fits no input raises `UsageError`.
    The weights of a large file stay on disk, so leave it in place while the model is in use.
    Raises `ReadError` if there is nothing to show. What can be read past is in `Model.warnings`.
    """
    return open_model(path, ReadOptions(decoder, input_shapes, method))


def open_model(source: ModelSource, options: ReadOptions) -> Model:
    """Reads the source unless it is a model already, then applies the options. A given model is never changed."""
    with collector_paused():
        if isinstance(source, Model):
            return _with_options(source, options)
        model = read_file(source, options.decoder)
        if has_open_sizes(model):
            from vgf_adapter.transforms.shapes import infer_shapes

            model = infer_shapes(model)
        try:
            return _with_options(model, options)
        except UsageError as error:
            error.path = os.fspath(source)
            raise


def source_path(source: ModelSource) -> str:
    """Empty for a model that is in memory."""
    return "" if isinstance(source, Model) else os.fspath(source)


def _with_options(model: Model, options: ReadOptions) -> Model:
    model = select_method(model, options.method)
    if options.input_shapes is None:
        return model
    from vgf_adapter.transforms.shapes import bind_input_shapes

    return bind_input_shapes(model, options.input_shapes)
