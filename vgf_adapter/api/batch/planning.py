"""Decides where each input's output goes, before anything is written."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.api.batch.conversion import Job
from vgf_adapter.api.batch.discovery import Input
from vgf_adapter.api.outputs import is_replaceable, refuse_model
from vgf_adapter.api.rendering import Settings
from vgf_adapter.errors import UsageError, WriteError
from vgf_adapter.export.formats import format_of
from vgf_adapter.export.reports.convert_report import Outcome
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.files import STANDARD_OUTPUT, file_identity, refuse_inputs


class Plan(NamedTuple):
    """All that a batch will write."""

    entries: list[Job | Outcome]
    """For each input, what to do or why not."""
    index_page: str | None
    """Where the index of a batch of pages goes."""


def plan_outputs(
    inputs: list[Input], output: str | None, settings: Settings, is_batch: bool, report: str | None
) -> Plan:
    """Raises an error for what would spoil the whole batch. A clash that costs one input is that input's outcome."""
    if output == report == STANDARD_OUTPUT:
        raise UsageError("-o and --report cannot both be standard output")
    is_folder = output is not None and _is_folder(output, len(inputs), is_batch)
    jobs = {entry: _job(entry, output, is_folder, settings) for entry in inputs if entry.error is None}
    if settings.format in ("tosa", "mlir"):
        earlier = _earlier_exports(jobs, settings.format)
        inputs = [entry for entry in inputs if entry not in earlier]
        jobs = {entry: job for entry, job in jobs.items() if entry not in earlier}

    index = None
    if settings.format == "html" and is_batch and jobs and not settings.compress and (is_folder or output is None):
        from vgf_adapter.export.html.index import link_to

        folder = output or os.path.commonpath([Path(job.output).absolute().parent for job in jobs.values()])
        index = os.path.join(folder, "index.html")  # noqa: PTH118
        if report and _canonical(report) == _canonical(index):
            raise UsageError("--report names the index page; choose another name", path=report)
        jobs = {key: job._replace(index_link=link_to(index, Path(job.output).parent)) for key, job in jobs.items()}
    others = {name: path for name, path in (("the index page", index), ("--report", report)) if path}
    for path in others.values():
        refuse_inputs(path, [*(entry.path for entry in inputs), *settings.overlays])
    if report:
        refuse_model(report)

    refused = _refusals(list(jobs.values()), others)
    entries: list[Job | Outcome] = []
    for entry in inputs:
        job = jobs.get(entry)
        entries.append(Outcome(entry.path, error=entry.error) if job is None else refused.get(job, job))
    return Plan(entries, index)


def _job(entry: Input, output: str | None, is_folder: bool, settings: Settings) -> Job:
    suffix = f".{settings.format}.zst" if settings.compress else f".{settings.format}"
    if output is None and entry.path == STANDARD_INPUT:
        return Job(entry.path, STANDARD_OUTPUT)
    if output is None:
        return Job(entry.path, entry.path + suffix, is_our_choice=True)
    if is_folder:
        return Job(entry.path, os.path.join(output, entry.name + suffix), is_our_choice=True)  # noqa: PTH118
    return Job(entry.path, output)


def _earlier_exports(jobs: dict[Input, Job], output_format: str) -> set[Input]:
    """These formats are models too, so a search finds what the same command wrote the last time."""
    outputs = {_canonical(job.output) for job in jobs.values()}
    earlier = set()
    for entry in jobs:
        path = _canonical(entry.path)
        # A model with several graphs makes files such as `model.pte.forward_delegate_0.tosa`.
        without_part = re.sub(r"\.\w+(?=\.tosa(\.zst)?$)", "", path)
        is_found = entry.is_from_folder or entry.pattern is not None
        if is_found and (path in outputs or without_part in outputs) and is_replaceable(entry.path, output_format):
            earlier.add(entry)
    return earlier


def _is_folder(output: str, count: int, is_batch: bool) -> bool:
    if not output:
        raise UsageError("-o is empty; give a file, a folder, or - for standard output")
    if output != STANDARD_OUTPUT and (output.endswith(("/", os.sep)) or Path(output).is_dir()):
        return True
    names_file = output == STANDARD_OUTPUT or format_of(output) is not None
    if names_file and count > 1:
        raise UsageError(f"-o names one file, but there are {count} inputs; give a folder, such as -o out/")
    return is_batch and not names_file


def _refusals(jobs: list[Job], others: dict[str, str]) -> dict[Job, Outcome]:
    """The jobs whose output is also another's, or is an input."""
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
        else:
            continue
        refused[job] = Outcome(job.path, error=str(WriteError(reason, path=job.path)))
    return refused


def _canonical(path: str) -> str:
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100
