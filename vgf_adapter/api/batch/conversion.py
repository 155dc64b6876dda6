"""Converts one file of a batch, and writes its output."""

from __future__ import annotations

import re
from typing import NamedTuple

from vgf_adapter.api.batch.guard import one_file
from vgf_adapter.api.outputs import refuse_foreign, refuse_model
from vgf_adapter.api.rendering import Rendered, Settings, prepare, render
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.export.reports.convert_report import Outcome, summarise
from vgf_adapter.support.files import STANDARD_OUTPUT, compressed, open_descriptor, refuse_inputs, write_whole


class Job(NamedTuple):
    """One input, and where its output goes."""

    path: str
    output: str
    is_our_choice: bool = False
    """Whether we chose the output's name, so that it may replace only what we wrote."""
    index_link: str | None = None
    """From its page to the index of the batch."""


def convert_file(job: Job, settings: Settings) -> Outcome:
    """A failure is given back, not raised."""
    try:
        with one_file(job.path):
            facts = prepare(job.path, settings)
            rendered = render(facts, settings, job.index_link)
            written = write_rendered(rendered, job, settings)
            summary = summarise(facts, rendered.warnings, rendered.notes)
    except VgfAdapterError as error:
        return Outcome(job.path, error=str(error))
    return Outcome(job.path, written, summary)


def write_rendered(rendered: Rendered, job: Job, settings: Settings) -> tuple[str, ...]:
    """Returns the names that it wrote. None is written unless all may be."""
    if len(rendered.files) == 1:
        paths = [job.output]
    elif job.output == STANDARD_OUTPUT or open_descriptor(job.output) is not None:
        raise UsageError(f"this model makes {len(rendered.files)} files, so it cannot go to a stream; give -o a name")
    else:
        paths = _numbered_paths(job.output, list(rendered.files), settings.format)
    for path in paths:
        refuse_inputs(path, [job.path, *settings.overlays])
        if job.is_our_choice or path != job.output:
            refuse_foreign(path, settings.format)
        else:
            refuse_model(path, settings.format)
    for path, chunks in zip(paths, rendered.files.values(), strict=True):
        write_whole(path, compressed(chunks) if settings.compress else chunks)
    return tuple(paths)


def _numbered_paths(output: str, parts: list[str], output_format: str) -> list[str]:
    """Such as `model.forward_delegate_0.tosa` for `model.tosa`. Only harmless letters of a model's names are used."""
    names = [re.sub(r"[^A-Za-z0-9]+", "_", part)[:80].strip("_") for part in parts]
    if not all(names) or len({name.lower() for name in names}) < len(names):
        names = [f"{number}_{name}".rstrip("_") for number, name in enumerate(names)]
    extension = re.search(rf"(\.{output_format})?(\.zst)?$", output, re.IGNORECASE)
    end = extension.start() if extension else len(output)
    return [f"{output[:end]}.{name}{output[end:]}" for name in names]
