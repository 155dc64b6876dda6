"""`vgf_adapter.diff`"""

from __future__ import annotations

import filecmp
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from vgf_adapter.accuracy.request import AccuracyOptions, Labels
from vgf_adapter.analysis.diff.changes import ModelComparison
from vgf_adapter.analysis.diff.result import DiffResult, NodePair
from vgf_adapter.api.batch import one_file
from vgf_adapter.api.sources import InputShapes, ModelSource, ReadOptions, open_model
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Model
from vgf_adapter.ir.model import has_open_sizes
from vgf_adapter.parser.loading import Decoder
from vgf_adapter.parser.source import STANDARD_INPUT
from vgf_adapter.support.files import refuse_inputs
from vgf_adapter.support.own_process import collector_paused

if TYPE_CHECKING:
    from vgf_adapter.accuracy.images import OutputImage
    from vgf_adapter.execution.backends import BackendName
    from vgf_adapter.execution.feeding import Arrays
    from vgf_adapter.execution.push_constants import PushConstants
    from vgf_adapter.execution.runner import Progress


@dataclass(frozen=True, slots=True)
class ComparedModels:
    """A comparison's result, with what a page needs to draw the two models side by side."""

    old: ModelFacts
    new: ModelFacts
    pairs: list[NodePair]
    changed_ports: list[NodePair]
    result: DiffResult
    max_values: int | None = None
    """How many values of a constant the page may hold, if the user has said."""
    images: Sequence[OutputImage] = ()

    def run_on(self, options: AccuracyOptions, progress: Progress | None = None) -> ComparedModels:
        """The same, with the `numerics` of running both models."""
        from vgf_adapter.accuracy.comparison import compare_models

        old_nodes = {(pair.new_graph, pair.new_node_id): (pair.old_graph, pair.old_node_id) for pair in self.pairs}
        images: list[OutputImage] = []
        keep_images = images.extend if options.keeps_images else None
        numerics = compare_models(self.old.model, self.new.model, options, old_nodes, progress, keep_images)
        return replace(self, result=replace(self.result, numerics=numerics), images=images)

    def page(self, old_name: str, new_name: str) -> bytes:
        """The HTML report."""
        from vgf_adapter.builder.diff_panes import Panes
        from vgf_adapter.builder.drawing import ViewOptions
        from vgf_adapter.export.html.diff_page import diff_page
        from vgf_adapter.export.reports.diff_report import summary_blocks

        result = self.result
        if self.max_values == 0:
            # The ends of a range are weights, and a lone weight follows from its relative difference.
            values = [replace(each, old_range=None, new_range=None, relative_difference=None) for each in result.values]
            result = replace(result, values=tuple(values))
        options = ViewOptions() if self.max_values is None else ViewOptions(max_values=self.max_values)
        with one_file(new_name):
            panes = Panes(self.old, self.new, self.pairs, result, self.changed_ports, options)
            if result.numerics is None:
                return diff_page(panes, summary_blocks(old_name, new_name, result))
            from vgf_adapter.export.html.accuracy_page import accuracy_page

            return accuracy_page(panes, (old_name, new_name), result, self.pairs, self.images, self.max_values != 0)


def diff(
    old: ModelSource,
    new: ModelSource,
    *,
    inputs: Arrays | None = None,
    samples: Arrays | None = None,
    labels: Labels | None = None,
    min_sqnr: float | None = None,
    min_agreement: float | None = None,
    backend: BackendName = "auto",
    push_constants: PushConstants | None = None,
    decoder: Decoder = "native",
    input_shapes: InputShapes | None = None,
    method: str | None = None,
) -> DiffResult:
    """Compares two models, of any formats, by their structure and their weights.

    With `inputs` or `samples`, which are as for `run`, it also runs both, and the result has `numerics`. `labels` are
    the samples' classes. With `min_sqnr`, in dB, or `min_agreement`, a share, `numerics.passed` is the verdict.
    `input_shapes`, `backend` and `push_constants` apply to both, and `method` to whichever is an ExecuTorch program.
    """
    options = AccuracyOptions(
        inputs, samples, labels, min_sqnr, min_agreement, backend=backend, push_constants=push_constants
    )
    options.require_valid()
    compared = compare(old, new, ReadOptions(decoder, input_shapes, method))
    return (compared.run_on(options) if options.runs else compared).result


def compare(old: ModelSource, new: ModelSource, reading: ReadOptions) -> ComparedModels:
    """Reads and compares two models, and keeps them for drawing."""
    with collector_paused():
        before, after = (open_model(source, ReadOptions(reading.decoder)) for source in (old, new))
        models = _with_options(before, after, reading), _with_options(after, before, reading)
        return _compare(*models, lambda: _are_copies(old, new))


def compare_files(
    old: str,
    new: str,
    reading: ReadOptions,
    options: AccuracyOptions,
    progress: Progress | None,
    max_values: int | None = None,
) -> ComparedModels:
    """As `compare`, but every failure names its file."""
    if old == new == STANDARD_INPUT:
        raise UsageError("only one of the models can be standard input")
    options.require_valid()
    refuse_inputs(options.report_file, [old, new])
    with one_file(old):
        before = open_model(old, ReadOptions(reading.decoder))
    with one_file(new):
        after = open_model(new, ReadOptions(reading.decoder))
    with one_file(old):
        before = _with_options(before, after, reading)
    with one_file(new):
        after = _with_options(after, before, reading)
        compared = _compare(before, after, lambda: _are_copies(old, new), max_values)
        return compared.run_on(options, progress) if options.runs else compared


def _with_options(model: Model, other: Model, reading: ReadOptions) -> Model:
    """A method of a program can be compared with a model that has no methods."""
    method_is_for_other = other.methods and not model.methods
    return open_model(model, reading._replace(method=None) if method_is_for_other else reading)


def _are_copies(old: ModelSource, new: ModelSource) -> bool:
    if isinstance(old, Model) or isinstance(new, Model) or STANDARD_INPUT in (old, new):
        return old is new
    return filecmp.cmp(old, new, shallow=False)


def _size_hints(old: Model, new: Model) -> tuple[str, ...]:
    if has_open_sizes(old) or has_open_sizes(new):
        from vgf_adapter.transforms.shapes import matching_size_hint

        if options := matching_size_hint(old, new):
            return (f"only one model has dynamic inputs; to compare both at one size, add {options}",)
    return ()


def _compare(
    old_model: Model, new_model: Model, are_copies: Callable[[], bool], max_values: int | None = None
) -> ComparedModels:
    old, new = ModelFacts(old_model), ModelFacts(new_model)
    # The checks come first, so that the comparison can reuse the memory that they work in.
    before, after = old.check.requires, new.check.requires
    comparison = ModelComparison(old.cost, new.cost, max_values)
    requires: dict[str, dict[str, str]] = {
        "target": {"old": before.target, "new": after.target},
        "level": {"old": before.level, "new": after.level},
    }
    result = comparison.result(requires, are_copies)
    result = replace(result, notes=result.notes + _size_hints(old_model, new_model))
    return ComparedModels(old, new, comparison.pairs(), comparison.changed_ports, result, max_values)
