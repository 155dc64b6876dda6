"""`vgf_adapter.check`"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.api.batch import Batch, FileResult
from vgf_adapter.api.discovery import Input, find_inputs
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model
from vgf_adapter.conformance.findings import CheckResult
from vgf_adapter.conformance.gate import Gate
from vgf_adapter.conformance.target import parse_level, parse_target
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.support.collector import collector_paused
from vgf_adapter.support.files import refuse_inputs


class CheckOptions(NamedTuple):
    """What `check` holds a model to, as the user gave it."""

    target: str | os.PathLike[str] | None = None
    level: str | None = None
    strict: bool = False
    advice: bool = False


def check(
    source: ModelSource,
    *,
    target: str | os.PathLike[str] | None = None,
    level: str | None = None,
    strict: bool = False,
    advice: bool = False,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> CheckResult:
    """Finds the smallest TOSA target that serves a model, and what is wrong with the model.

    `target` is a string such as `TOSA-1.0+INT+int16`, or the path of a target file. Without one, every
    profile and extension is allowed. `level`, `8k` or `none`, overrides the target's. With `strict`, a model
    fails unless all of it could be checked. `advice` adds notes on what could be better, the costliest first.
    """
    gate = _gate(CheckOptions(target, level, strict, advice))
    with collector_paused():
        return _check(source, gate, ReadOptions(decoder, input_shapes, method))


def check_files(
    paths: Sequence[str], options: CheckOptions, reading: ReadOptions, output: str, batch: Batch
) -> list[FileResult[CheckResult]]:
    """The result of each model in the paths.

    `output` is where the caller will write the report. It must be none of the files that are read.
    """
    gate, inputs = _gate(options), find_inputs(paths)
    refuse_inputs(output, [_target_path(options.target) or "", *(entry.path for entry in inputs)])
    return batch.run(partial(_check_input, gate, reading), inputs)


def _check_input(gate: Gate, reading: ReadOptions, entry: Input) -> CheckResult:
    return _check(entry.path, gate, reading)


def _check(source: ModelSource, gate: Gate, reading: ReadOptions) -> CheckResult:
    whole = open_model(source, ReadOptions(reading.decoder))
    other_methods = [method.name for method in whole.methods if reading.method not in (None, method.name)]
    return gate.check(open_model(whole, reading), other_methods)


def _gate(options: CheckOptions) -> Gate:
    level = parse_level(options.level) if options.level else None
    if path := _target_path(options.target):
        # Importing pydantic takes longer than checking most models.
        from vgf_adapter.conformance.target_file import read_target_file

        return Gate(read_target_file(path), level, options.strict, options.advice)
    target = None if options.target is None else parse_target(os.fspath(options.target))
    return Gate(target, level, options.strict, options.advice)


def _target_path(target: str | os.PathLike[str] | None) -> str | None:
    """The path of the target file, unless the target is a string such as `TOSA-1.0+INT`."""
    if not isinstance(target, str):
        return None if target is None else os.fspath(target)
    is_path = target.lower().endswith(".toml") or re.search(r"[/\\]", target) or Path(target).is_file()
    return target if is_path else None
