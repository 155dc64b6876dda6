"""`vgf_adapter.inspect`"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar, get_args

from vgf_adapter.analysis.summarising import summarise
from vgf_adapter.analysis.summary_fields import Measure, SummaryOptions
from vgf_adapter.api.batch import Batch, FileResult
from vgf_adapter.api.discovery import Input, find_inputs
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.gate import Gate
from vgf_adapter.errors import UsageError
from vgf_adapter.export.reports.inspect_report import CheckedSummary, InspectResult
from vgf_adapter.ir import Model
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.files import refuse_inputs
from vgf_adapter.support.own_process import collector_paused

_Entry = TypeVar("_Entry")
_NO_TARGET = Gate(target=None, level=None, strict=False, advice=False)


def inspect(
    source: ModelSource,
    *,
    top: int = 5,
    by: Measure = "macs",
    depth: int | None = None,
    weights: bool = False,
    bindings: bool = False,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> InspectResult:
    """Summarises a model: its interface, operators, cost and smallest target, and a program's methods.

    The `top` operators and modules are ranked `by` their `macs`, `constants` or `activations`. Modules below `depth`
    count only as part of their parents. `weights` adds statistics of every constant, for which all are read.
    `bindings` adds what a Vulkan application must create and bind.
    """
    if by not in get_args(Measure):
        raise UsageError(f"by is 'macs', 'constants' or 'activations', not {by!r}")
    if top < 0:
        raise UsageError(f"top is at least 0, not {top}")
    if depth is not None and depth < 1:
        raise UsageError(f"depth is at least 1, not {depth}")
    with collector_paused():
        facts = ModelFacts(open_model(source, ReadOptions(decoder, input_shapes, method)))
        return _with_advice_count(_inspect(source, facts, SummaryOptions(top, by, depth, weights, bindings)), facts)


def inspect_files(
    paths: Sequence[str],
    options: SummaryOptions,
    reading: ReadOptions,
    output: str,
    batch: Batch,
    as_entry: Callable[[CheckedSummary], _Entry],
    count_advice: bool = False,
) -> list[FileResult[_Entry]]:
    """Each model's entry in a report. A result is many times larger than that, so none is kept.

    `output` is where the caller will write the report. It must be none of the files that are read.
    With `count_advice`, `as_entry` gets an `InspectResult`, which takes as long as `check --advice`.
    """
    inputs = find_inputs(paths)
    refuse_inputs(output, [entry.path for entry in inputs])
    return batch.run(partial(_entry, as_entry, count_advice, options, reading), inputs)


def _entry(
    as_entry: Callable[[CheckedSummary], _Entry],
    count_advice: bool,
    options: SummaryOptions,
    reading: ReadOptions,
    file: Input,
) -> _Entry:
    facts = ModelFacts(open_model(file.path, reading))
    inspection = _inspect(file.path, facts, options)
    return as_entry(_with_advice_count(inspection, facts) if count_advice else inspection)


def _with_advice_count(inspection: CheckedSummary, facts: ModelFacts) -> InspectResult:
    return InspectResult(**vars(inspection), advice_count=len(facts.advice))


def _inspect(source: ModelSource, facts: ModelFacts, options: SummaryOptions) -> CheckedSummary:
    checked = _NO_TARGET.check_facts(facts)
    errors = [finding.message for finding in checked.findings if finding.severity == "error"]
    return CheckedSummary(
        **vars(summarise(facts.model, facts.cost, options)),
        path=source.name if isinstance(source, Model) else os.fspath(source),
        status="pass" if checked.passed else "fail",
        requires=checked.requires,
        conformance_errors=len(errors),
        first_error=errors[0] if errors else None,
        complete=checked.complete,
        unchecked=checked.unchecked,
    )
