"""The public functions take a path, or a model that is already loaded."""

from __future__ import annotations

import os

from vgf_adapter.ir import Model
from vgf_adapter.parser.loading import Decoder, load

ModelSource = str | os.PathLike[str] | Model


def as_model(source: ModelSource, decoder: Decoder) -> Model:
    return source if isinstance(source, Model) else load(source, decoder=decoder)
