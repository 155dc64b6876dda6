"""Decides where each output of `convert` goes, and finds what it wrote there before."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from vgf_adapter.api.discovery import Input
from vgf_adapter.api.outputs import STALE, author, require_replaceable
from vgf_adapter.api.rendering import Settings
from vgf_adapter.errors import UsageError, WriteError
from vgf_adapter.export.formats import promises_format
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.files import STANDARD_OUTPUT, file_identity, refuse_inputs

if TYPE_CHECKING:
    from vgf_adapter.api.site import Site


class Job(NamedTuple):
    """One input, and where its output goes or why it has none."""

    path: str
    output: str
    is_our_choice: bool = False
    """Whether we chose the output's name, so that it may replace only what we wrote."""
    index_link: str | None = None
    """From its page to the index of the batch."""
    error: str | None = None


def plan_outputs(
    inputs: list[Input], output: str | None, settings: Settings, is_batch: bool, report: str | None
) -> tuple[list[Job], Site | None]:
    """The jobs, and the site if they are a batch of pages.

    Raises an error for what would spoil the whole batch. A clash that costs one input is that job's error.
    """
    if output == report == STANDARD_OUTPUT:
        raise UsageError("-o and --report cannot both be standard output")
    is_folder = output is not None and _is_folder(output, len(inputs), is_batch)
    planned = {entry: _job(entry, output, is_folder, settings) for entry in inputs}
    outputs = {_canonical(job.output) for job in planned.values() if job.error is None}
    jobs = [job for entry, job in planned.items() if not _is_earlier_export(entry, outputs, settings.format)]
    pages = {job.path: job.output for job in jobs if job.error is None}

    index = None
    if settings.format == "html" and is_batch and pages and not settings.compress and (is_folder or output is None):
        folder = output or os.path.commonpath([Path(page).absolute().parent for page in pages.values()])
        index = os.path.join(folder, "index.html")  # noqa: PTH118
        if report and _canonical(report) == _canonical(index):
            raise UsageError("--report names the index page; choose another name", path=report)
    others = {name: path for name, path in (("the index page", index), ("--report", report)) if path}
    for path in others.values():
        refuse_inputs(path, [*(job.path for job in jobs), *settings.overlays])
    if report:
        require_replaceable(report)

    site = None
    if index:
        from vgf_adapter.api.site import Site
        from vgf_adapter.export.html.index import link_to

        site = Site(index, pages)
        jobs = [job._replace(index_link=link_to(index, Path(job.output).parent)) for job in jobs]
    refused = _refusals([job for job in jobs if job.error is None], others, site)
    return [job._replace(error=refused.get(job.path, job.error)) for job in jobs], site


def part_paths(output: str, parts: list[str]) -> dict[str, str]:
    """Such as `model.forward_delegate_0.tosa` for `model.tosa`, each with the part of its name that is its own.

    Only harmless letters of a model's names are used.
    """
    names = [re.sub(r"[^A-Za-z0-9]+", "_", part)[:80].strip("_") for part in parts]
    if not all(names) or len({name.lower() for name in names}) < len(names):
        names = [f"{number}_{name}".rstrip("_") for number, name in enumerate(names)]
    stem, extension = _split(output)
    return {f"{stem}.{name}{extension}": name for name in names}


def earlier_outputs(output: str, file_format: str) -> dict[str, str]:
    """The names under which an earlier export to `output` may lie, each with its part as from `part_paths`."""
    found = {output: ""}
    folder = Path(output).parent
    if file_format == "tosa" and output != STANDARD_OUTPUT and os.access(folder, os.R_OK) and folder.is_dir():
        stem, extension = _split(output)
        pattern = re.compile(rf"{re.escape(Path(stem).name)}\.(\w+){re.escape(extension)}(?:{re.escape(STALE)})?")
        for match in filter(None, map(pattern.fullmatch, sorted(os.listdir(folder)))):  # noqa: PTH208
            found[f"{stem}.{match[1]}{extension}"] = match[1]
    return found


def _split(output: str) -> tuple[str, str]:
    stem = re.sub(r"(\.tosa)?(\.zst)?$", "", output, count=1, flags=re.IGNORECASE)
    return stem, output[len(stem) :]


def _job(entry: Input, output: str | None, is_folder: bool, settings: Settings) -> Job:
    if entry.error is not None:
        return Job(entry.path, entry.path, error=entry.error)
    suffix = f".{settings.format}.zst" if settings.compress else f".{settings.format}"
    if output is None and entry.path == STANDARD_INPUT:
        return Job(entry.path, STANDARD_OUTPUT)
    if output is None:
        return Job(entry.path, entry.path + suffix, is_our_choice=True)
    if is_folder:
        return Job(entry.path, os.path.join(output, entry.name + suffix), is_our_choice=True)  # noqa: PTH118
    return Job(entry.path, output)


def _is_earlier_export(entry: Input, outputs: set[str], file_format: str) -> bool:
    """TOSA and MLIR files are models too, so a search finds what the same command wrote the last time."""
    if file_format not in ("tosa", "mlir") or entry.error or not (entry.is_from_folder or entry.pattern):
        return False
    stem, extension = _split(entry.path)
    whole, _, part = stem.rpartition(".")
    for output, name in ((entry.path, ""), (whole + extension, part)):
        if _canonical(output) in outputs:
            return author(entry.path, file_format, name) in ("us", "a release", "nobody")
    return False


def _is_folder(output: str, count: int, is_batch: bool) -> bool:
    if not output:
        raise UsageError("-o is empty; give a file, a folder, or - for standard output")
    if output != STANDARD_OUTPUT and (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        return True
    names_file = output == STANDARD_OUTPUT or promises_format(output)
    if names_file and count > 1:
        raise UsageError(f"-o names one file, but there are {count} inputs; give a folder, such as -o out/")
    return is_batch and not names_file


def _refusals(jobs: list[Job], others: dict[str, str], site: Site | None) -> dict[str, str]:
    """By path, the errors of the jobs whose output is also another's, or is an input."""
    sources = {file_identity(job.path) for job in jobs} - {None}
    claims: dict[str, list[str]] = defaultdict(list)
    for job in jobs:
        claims[_canonical(job.output)].append(job.path)
    for name, output in others.items():
        claims[_canonical(output)].append(name)
    refused = {}
    for job in jobs:
        rivals = claims[_canonical(job.output)]
        if len(rivals) > 1:
            other = next(rival for rival in rivals if rival != job.path)
            reason = f"its output, {job.output}, is also that of {other}; give a folder that holds both"
        elif file_identity(job.output) in sources:
            reason = f"its output, {job.output}, is one of the inputs; choose another"
        elif site and site.is_taken(job.path):
            reason = f"{job.output} is the page of a model from another folder; remove it, or choose another -o"
        else:
            continue
        refused[job.path] = str(WriteError(reason, path=job.path))
    return refused


def _canonical(path: str) -> str:
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100
