"""`vgf_adapter.extract`"""

from __future__ import annotations

import os
from dataclasses import asdict

from vgf_adapter.api.output_folder import OutputFolder
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model, source_path
from vgf_adapter.errors import UsageError
from vgf_adapter.export.extraction import ExtractResult, extract_parts
from vgf_adapter.export.reports.document import json_report
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.files import STANDARD_OUTPUT

MANIFEST = "manifest.json"


def extract(
    source: ModelSource,
    output: str | os.PathLike[str],
    *,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> ExtractResult:
    """Writes a model's delegates, modules and constants into the folder `output`, with a `manifest.json`.

    What an earlier extract left there is removed. Any other file stays, and is a `WriteError` if it is in the way.
    """
    if os.fspath(output) in ("", STANDARD_OUTPUT):
        raise UsageError("the output must name a folder")
    with OutputFolder(output, "extract", source_path(source)) as folder:
        result = extract_parts(open_model(source, ReadOptions(decoder, input_shapes, method)), folder.write)
        folder.write(MANIFEST, [json_report({**asdict(result), "files": folder.checksums})])
    return result
