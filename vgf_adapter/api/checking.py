"""`vgf_adapter.check`"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from vgf_adapter.api.batch import Batch, FileResult
from vgf_adapter.api.discovery import Input, find_inputs
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model
from vgf_adapter.conformance.findings import CheckResult
from vgf_adapter.conformance.gate import Gate
from vgf_adapter.conformance.target import Target, parse_level, parse_target
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Model
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.files import refuse_inputs
from vgf_adapter.support.own_process import collector_paused
from vgf_adapter.support.units import listed

if TYPE_CHECKING:
    from vgf_adapter.conformance.target_file import TargetFile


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
    fails unless all of it could be checked. `advice` adds notes on what could be better, the largest gain first.
    """
    checker = Checker(CheckOptions(target, level, strict, advice), ReadOptions(decoder, input_shapes, method))
    with collector_paused():
        return checker.check(source)


def check_files(
    paths: Sequence[str], options: CheckOptions, reading: ReadOptions, output: str, batch: Batch
) -> list[FileResult[CheckResult]]:
    """The result of each model in the paths, and an error if a pattern of the target file matches none of a folder's.

    `output` is where the caller will write the report. It must be none of the files that are read.
    """
    checker, inputs = Checker(options, reading), find_inputs(paths)
    refuse_inputs(output, [*checker.files_read(), *(entry.path for entry in inputs)])
    results = batch.run(checker.check_input, inputs)
    if any(entry.is_from_folder for entry in inputs) and (idle := checker.idle_patterns(inputs)):
        patterns = listed([f'[models."{shortened(pattern, 100)}"]' for pattern in idle], 5)
        error = UsageError(f"no model matches {patterns}, so those rules hold nothing", path=checker.file_path)
        results.append(FileResult(checker.file_path or "", None, str(error)))
    return results


class Checker:
    """Holds each of any number of models to the rules that the options have for it."""

    def __init__(self, options: CheckOptions, reading: ReadOptions) -> None:
        self._options = options
        self._reading = reading
        self._level = parse_level(options.level) if options.level else None
        self.file_path = _target_path(options.target)
        self._folder = Path(self.file_path or "").parent
        self.file: TargetFile | None = None
        self._target: Target | None = None
        if self.file_path:
            # Importing pydantic takes longer than checking most models.
            from vgf_adapter.conformance.target_file import read_target_file

            self.file = read_target_file(self.file_path)
        elif options.target is not None:
            self._target = parse_target(os.fspath(options.target))

    def gate(self, path: str) -> Gate:
        """All that the model at a path is held to."""
        target = self.file.for_model(self._from_file(path)) if self.file else self._target
        return Gate(target, self._level, self._options.strict, self._options.advice)

    def check(self, source: ModelSource) -> CheckResult:
        """A model that is in memory goes by its file's name."""
        if source == STANDARD_INPUT and self.file and self.file.models:
            raise UsageError("the target file chooses rules by a model's path, and standard input has none")
        whole = open_model(source, ReadOptions(self._reading.decoder))
        other_methods = [method.name for method in whole.methods if self._reading.method not in (None, method.name)]
        model, path = open_model(whole, self._reading), source.name if isinstance(source, Model) else os.fspath(source)
        result = self.gate(path).check(model, other_methods)
        accuracy = self.file.for_model(self._from_file(path)).accuracy if self.file else None
        if accuracy is None or not accuracy.model_fields_set:
            return result
        # Running models needs NumPy, which is slow to import.
        from vgf_adapter.api.accuracy_gate import with_accuracy

        return with_accuracy(result, model, path, accuracy, self._folder, self._reading, self._options.strict)

    def files_read(self) -> list[str]:
        """The target file, and the files that it names."""
        tables = self.file.accuracy_tables if self.file else []
        named = [name for each in tables for name in (each.reference, each.samples, each.labels) if name]
        return [self.file_path or "", *(str(self._folder / name) for name in named)]

    def check_input(self, entry: Input) -> CheckResult:
        """One file of a batch."""
        return self.check(entry.path)

    def idle_patterns(self, inputs: Sequence[Input]) -> list[str]:
        """The patterns of the target file that match none of these models."""
        return self.file.idle_patterns([self._from_file(entry.path) for entry in inputs]) if self.file else []

    def _from_file(self, path: str) -> PurePath:
        """A path as the target file would write it."""
        try:
            return PurePath(os.path.relpath(path, self._folder))
        except ValueError:
            # It is on another drive.
            return Path(path).absolute()


def _target_path(target: str | os.PathLike[str] | None) -> str | None:
    """The path of the target file, unless the target is a string such as `TOSA-1.0+INT`."""
    if not isinstance(target, str):
        return None if target is None else os.fspath(target)
    is_path = target.lower().endswith(".toml") or re.search(r"[/\\]", target) or Path(target).is_file()
    return target if is_path else None
