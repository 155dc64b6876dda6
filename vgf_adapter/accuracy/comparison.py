"""Runs two models on the same samples, for `diff` and for a target file's gate."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from vgf_adapter.accuracy.blame import Evidence, choose_samples, with_blame
from vgf_adapter.accuracy.first_difference import CompleteRun, NodeKey, counterparts, first_difference, rewired_outputs
from vgf_adapter.accuracy.images import OutputImage, output_image
from vgf_adapter.accuracy.module_figures import Measured, module_figures, node_figures
from vgf_adapter.accuracy.output_errors import PooledError, SampleError, batch_size, gates, require_fit, sample_error
from vgf_adapter.accuracy.request import AccuracyOptions
from vgf_adapter.accuracy.sampled_model import SampledModel
from vgf_adapter.accuracy.samples import Samples, on_every_core, open_samples, read_labels
from vgf_adapter.accuracy.similarity import SIGNIFICANT_BITS, best_sqnr
from vgf_adapter.accuracy.tensor_graph import TensorGraph, rounds
from vgf_adapter.analysis.numerics import LOWEST_DB, Numerics, OutputDistance
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.backends import BackendChoice
from vgf_adapter.execution.feeding import assign, named_files, read_arrays
from vgf_adapter.execution.interface import InterfaceTensor, counterpart_positions, methods_left_out, shown_graphs
from vgf_adapter.execution.runner import Progress
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Model
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.types import is_float
from vgf_adapter.support.files import refuse_inputs

_MOST_IMAGES = 3
_HOW_TO_GET_MODULES = (
    "neither model has debug info, so operators stand in for modules; to get modules, export with"
    " compiler_flags=['--emit-debug-info'] and dump_debug_info(VgfCompileSpec.DebugMode.TOSA)"
)


def check_accuracy(reference: Model, model: Model, options: AccuracyOptions) -> Numerics:
    """Only measures the outputs, however they turn out. The result's `gates` and `passed` are the verdict."""
    options.require_valid()
    with ExitStack() as stack:
        return _Comparison(reference, model, options, stack).outputs(lambda _: None)


def compare_models(
    old: Model,
    new: Model,
    options: AccuracyOptions,
    old_nodes: Mapping[NodeKey, NodeKey],
    progress: Progress | None,
    keep_images: Callable[[list[OutputImage]], None] | None = None,
) -> Numerics:
    """Measures the outputs and then, unless there are gates and they pass, looks for the cause of their error.

    `old_nodes` gives the old model's counterpart of each node of the new one that has any. `keep_images` is given
    the outputs that are images, each on its worst sample.
    """
    has_gate = options.min_sqnr_db is not None or options.min_agreement is not None
    if has_gate and methods_left_out(new):
        raise UsageError("several methods do work, and a gate can hold only one; choose it with --method")
    tell = progress or (lambda _: None)
    with ExitStack() as stack:
        comparison = _Comparison(old, new, options, stack)
        # Looking for the cause costs about as much as this many samples.
        first_part = comparison.samples.length / (comparison.samples.length + (50 if comparison.is_quantised else 1))
        numerics = comparison.outputs(lambda share: tell(first_part * share))
        if keep_images:
            keep_images(comparison.images(numerics))
        if numerics.passed:
            return numerics
        if comparison.is_quantised and numerics.differs:
            return comparison.blame(numerics, lambda share: tell(first_part + (1 - first_part) * share))
        return comparison.operator_by_operator(numerics, old_nodes)


class _Comparison:
    """The reference is the model with the finer numbers, or else the old one. The other is the measured one."""

    def __init__(self, old: Model, new: Model, options: AccuracyOptions, stack: ExitStack) -> None:
        self._old = SampledModel(old, stack, _backend(options, old, new))
        self._new = SampledModel(new, stack, _backend(options, new, old))
        self._options, self._stack = options, stack
        self._has_one_type = _usual_type(self._old) == _usual_type(self._new)
        is_old_coarser = _fineness(self._old) < _fineness(self._new)
        self._reference, self._measured = (self._new, self._old) if is_old_coarser else (self._old, self._new)
        self.is_quantised = _is_float(self._reference) and _roundings(self._measured) > _roundings(self._reference)
        """Whether a float model is compared with a quantised one."""
        self._positions = counterpart_positions(self._measured.outputs, self._reference.outputs)
        self._errors: dict[int, PooledError] = {}
        self._shapes: list[object] = []

        self._has_own_arrays = _input_kinds(self._old) != _input_kinds(self._new)
        inputs = self._old.inputs
        if self._has_own_arrays:
            inputs = inputs + [each._replace(position=len(inputs) + each.position) for each in self._new.inputs]
        if options.samples is None:
            given = read_arrays(options.inputs, inputs)
            self.samples = Samples(1, lambda _: given, [each.file for each in given if each.file])
        else:
            self.samples = stack.enter_context(open_samples(options.samples, inputs, options.labels))
        label_files = [os.fspath(options.labels)] if isinstance(options.labels, str | os.PathLike) else []
        refuse_inputs(options.report_file, [*self.samples.files, *label_files, *named_files(options.push_constants)])
        self._labels = None if options.labels is None else read_labels(options.labels, self.samples.length)

    def outputs(self, progress: Progress) -> Numerics:
        """Runs every sample."""
        rows: list[list[SampleError]] = []
        for shapes, row in on_every_core(self._sample_errors, range(self.samples.length)):
            if self._labels is not None and not rows:
                require_fit(self._labels, row)
            rows.append(row)
            self._shapes.append(shapes)
            progress(len(rows) / self.samples.length)
        listed = max(self._measured.outputs, self._reference.outputs, key=len)
        for position, errors in zip(self._positions, zip(*rows, strict=True), strict=True):
            self._errors[position] = PooledError(listed[position], errors)
        notes = list(self._notes(listed))
        is_old_reference = self._reference is self._old
        outputs = tuple(
            self._errors[each.position].distance(self._labels, is_old_reference)
            if each.position in self._errors
            else OutputDistance(each.name or each.node_id, LOWEST_DB, None, fitted=False)
            for each in listed
        )
        if self._options.min_agreement is not None and not any(each.top1_agreement is not None for each in outputs):
            notes.append("top-1 agreement needs an output that is a score for each class, and the models have none")
        is_whole = len(self._errors) == len(listed) > 0
        is_whole = is_whole and not any(each.obstacle or each.has_nan for each in self._errors.values())
        return Numerics(
            outputs=outputs,
            measured="new" if is_old_reference else "old",
            samples=self.samples.length,
            sample_names=tuple(self.samples.names),
            gates=tuple(gates(outputs, is_whole, self._options.min_sqnr_db, self._options.min_agreement)),
            notes=tuple(notes),
        )

    def images(self, numerics: Numerics) -> list[OutputImage]:
        """Runs the worst sample of an output again, since no result was kept. The worst outputs come first."""
        images: list[OutputImage] = []
        for position, error in sorted(
            self._errors.items(), key=lambda each: math.inf if each[1].sqnr_db is None else each[1].sqnr_db
        ):
            worst, theirs = numerics.outputs[position].worst_sample, self._positions[position]
            if worst is None or not error.is_image(worst.index) or len(images) == _MOST_IMAGES:
                continue
            arrays = self._arrays(worst.index)
            with ExitStack() as stack:
                name = self._sample_name(worst.index)
                wanted, found = (each.outputs_on(arrays[each], name, stack) for each in self._both())
                pair = wanted[theirs].array(), found[position].array()
            images.append(output_image(*pair, position, worst.index, error.is_fitted))
        return images

    def blame(self, numerics: Numerics, progress: Progress) -> Numerics:
        """Studies the worst of the outputs that are real numbers."""
        figures = {
            position: error.sqnr_db
            for position, error in self._errors.items()
            if self._reference.outputs[self._positions[position]].type.dtype == "fp32"
            if error.sqnr_db is not None and error.sqnr_db > LOWEST_DB
        }
        if not figures:
            return _with_note(numerics, "no module was blamed, since that takes an fp32 output with a finite error")
        try:
            evidence = self._evidence(min(figures, key=figures.__getitem__))
            if not evidence.reference.has_modules and not evidence.measured.has_modules:
                numerics = _with_note(numerics, _HOW_TO_GET_MODULES)
            return with_blame(numerics, evidence, self._options.min_sqnr_db, progress)
        except (OperatorFailedError, ToolError, UsageError) as failure:
            # The outputs' figures stand, and so does the verdict of the gates.
            return _with_note(numerics, f"no module was blamed, since an experiment could not run: {failure}")

    def _evidence(self, position: int) -> Evidence:
        """Experiments are made at one size of input, which is that of the worst sample."""
        error = self._errors[position]
        worst = max(range(self.samples.length), key=error.noises.__getitem__)
        reference, measured = (TensorGraph(each.runner(self._arrays(worst)[each])) for each in self._both())
        alike = [index for index, shapes in enumerate(self._shapes) if shapes == self._shapes[worst]]
        chosen = choose_samples(reference, error, alike)
        indices = list(dict.fromkeys(chosen.searched + chosen.confirmed))
        runs = on_every_core(lambda index: _by_key(self._complete_run(self._reference, index)), indices)
        float_runs = dict(zip(indices, runs, strict=True))
        quantised_run = _by_key(self._complete_run(self._measured, chosen.searched[0]))
        outputs = self._positions[position], position
        return Evidence(reference, measured, outputs, error, chosen, float_runs, quantised_run)

    def operator_by_operator(self, numerics: Numerics, old_nodes: Mapping[NodeKey, NodeKey]) -> Numerics:
        """For models of much the same structure: compares the results of the operators that both have."""
        samples = [each.worst_sample for each in numerics.outputs if each.worst_sample]
        worst = (
            min(samples, key=lambda each: math.inf if each.sqnr_db is None else each.sqnr_db).index if samples else 0
        )
        old, new = self._complete_run(self._old, worst), self._complete_run(self._new, worst)
        if not self._has_one_type and numerics.differs:
            numerics = _with_note(numerics, "no module was blamed, since that takes a float model and a quantised one")
        if self._has_one_type:
            numerics = replace(numerics, first_difference=first_difference(old, new, old_nodes))
            if numerics.first_difference is None:
                numerics = replace(numerics, notes=(*numerics.notes, *rewired_outputs(old, new)))
        flow = TensorGraph(self._measured.runner(self._arrays(worst)[self._measured]))
        pairs = [
            each if numerics.measured == "new" else each[::-1] for each in counterparts(old, new, old_nodes).items()
        ]
        by_key = {found.key: (wanted, found) for found, wanted in pairs}
        figures = {}
        for node in flow.nodes:
            if node.module is not None and node.key in by_key and node.dtype in SIGNIFICANT_BITS and not node.is_layout:
                wanted, found = by_key[node.key]
                if wanted.size == found.size:
                    sqnr = best_sqnr(wanted, found)
                    figures[node] = Measured(node.module, math.inf if sqnr is None else sqnr)
        modules = module_figures(flow, figures)
        return replace(numerics, modules=tuple(modules), nodes=node_figures(flow, figures, modules))

    def _both(self) -> tuple[SampledModel, SampledModel]:
        return self._reference, self._measured

    def _arrays(self, index: int) -> dict[SampledModel, list[Array]]:
        old, new, given = self._old, self._new, self.samples.read(index)
        if not self._has_own_arrays:
            # The arrays may go by the old model's names, which the new one need not have.
            by_position, positions = assign(given, old.inputs, "input"), counterpart_positions(new.inputs, old.inputs)
            places = [positions[each.position] for each in new.inputs]
            in_order = [by_position[place]._replace(name=None) for place in places if place in by_position]
            return {old: old.arrays(given), new: new.arrays(in_order)}
        if len(given) != len(old.inputs) + len(new.inputs):
            option = "--input" if self._options.samples is None else "--samples"
            raise UsageError(
                f"the old model takes {_input_types(old)} and the new one {_input_types(new)};"
                f" give {option} for each input of the old model, and then for each of the new one"
            )
        return {old: old.arrays(given[: len(old.inputs)]), new: new.arrays(given[len(old.inputs) :])}

    def _sample_name(self, index: int) -> str:
        return "this input" if self._options.samples is None else self.samples.name(index)

    def _sample_errors(self, index: int) -> tuple[object, list[SampleError]]:
        """The shapes of a sample, and the error of each output on it."""
        arrays = self._arrays(index)
        shapes = [array.shape for array in arrays[self._old]]
        batch = batch_size(arrays[self._old])
        with ExitStack() as stack:
            wanted, found = (each.outputs_on(arrays[each], self._sample_name(index), stack) for each in self._both())
            pairs = [(wanted[theirs], found[ours]) for ours, theirs in self._positions.items()]
            return shapes, [sample_error(*pair, batch, looks_at_layout=index == 0) for pair in pairs]

    def _complete_run(self, model: SampledModel, index: int) -> CompleteRun:
        return model.complete_run(self._arrays(index)[model], self._sample_name(index), self._stack)

    def _notes(self, listed: Sequence[InterfaceTensor]) -> Iterator[str]:
        if any(ours != theirs for ours, theirs in self._positions.items()):
            yield "the outputs are in another order, and were compared by name"
        for output in listed:
            if output.position in self._errors:
                yield from self._errors[output.position].notes()
            else:
                yield f"{output} was not compared: only one of the models has it"
        if left_out := methods_left_out(self._measured.model):
            yield left_out
        yield from dict.fromkeys(self._old.notes() + self._new.notes())


def _backend(options: AccuracyOptions, model: Model, other: Model) -> BackendChoice:
    """Push constants may be meant for the other model alone."""
    reads, other_reads = (
        any(segment.needs.push_constants for graph in each.graphs for segment in graph.segments)
        for each in (model, other)
    )
    return BackendChoice(options.backend, None if other_reads and not reads else options.push_constants)


def _by_key(run: CompleteRun) -> dict[tuple[str, str], Tensor]:
    return {tensor.key: tensor for tensor in [*run.tensors, *run.outputs]}


def _with_note(numerics: Numerics, note: str) -> Numerics:
    return replace(numerics, notes=(*numerics.notes, note))


def _usual_type(model: SampledModel) -> str:
    """The element type that most of a model's activations have. Empty if it has none."""
    graphs = [graph for graph in shown_graphs(model.entry) if not graph.is_method]
    types = [value.type.dtype for graph in graphs for operator in graph.operators for value in operator.outputs]
    counts = Counter(dtype for dtype in types if dtype in SIGNIFICANT_BITS)
    return counts.most_common(1)[0][0] if counts else ""


def _fineness(model: SampledModel) -> tuple[bool, int, int]:
    is_unquantised = _is_float(model)
    return is_unquantised, SIGNIFICANT_BITS.get(_usual_type(model), 0), -_roundings(model) if is_unquantised else 0


def _is_float(model: SampledModel) -> bool:
    """A float model may still round its outputs, as to the bytes of an image."""
    return not _usual_type(model).startswith(("int", "uint")) and _roundings(model) <= len(model.outputs)


def _roundings(model: SampledModel) -> int:
    return sum(rounds(operator) for graph in shown_graphs(model.entry) for operator in graph.operators)


def _input_kinds(model: SampledModel) -> list[str]:
    """Any float array serves for another float, and either wide integer for the other."""
    types = [each.type.dtype for each in model.inputs]
    return sorted("float" if is_float(dtype) else "int64" if dtype == "int32" else dtype for dtype in types)


def _input_types(model: SampledModel) -> str:
    return ", ".join(str(each.type) for each in model.inputs) or "no input"
