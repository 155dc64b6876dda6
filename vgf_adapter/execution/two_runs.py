"""Compares the finished runs of two models on one input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from vgf_adapter.analysis.numerics import LOWEST_DB, Numerics, OutputDistance
from vgf_adapter.execution.first_difference import CompleteRun, NodeKey, first_difference, rewired_outputs
from vgf_adapter.execution.interface import InterfaceTensor, counterpart_positions, interface
from vgf_adapter.execution.module_errors import SIGNIFICANT_BITS, module_errors, worst_module
from vgf_adapter.execution.similarity import (
    CONVINCING_DB,
    MIN_FITTED_SIZE,
    best_sqnr,
    direct_distance,
    have_one_shape,
    sqnr_as_they_lie,
)
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.types import is_float
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed, plural

_POOR_INPUT_DB = 20.0


def compare_runs(old: CompleteRun, new: CompleteRun, old_nodes: Mapping[NodeKey, NodeKey]) -> Numerics:
    """`old_nodes` gives the old model's counterpart of each node of the new one that has any."""
    old_type, new_type = _usual_type(old), _usual_type(new)
    is_old_coarser = SIGNIFICANT_BITS.get(old_type, 0) < SIGNIFICANT_BITS.get(new_type, 0)
    reference, measured = (new, old) if is_old_coarser else (old, new)
    notes: list[str] = []
    outputs = tuple(_output_distances(reference, measured, notes))
    errors = module_errors(reference.tensors, measured.tensors, _input_sqnr(reference, measured, notes))
    if errors.uncompared:
        paths = [shortened(path, 100) or "(root)" for path in errors.uncompared]
        count = plural(len(paths), "module")
        notes.append(f"{count} could not be compared, and any error there counts for the next: {listed(paths, 5)}")
    elif not errors.modules and old_type != new_type:
        notes.append("no module was compared, since that takes debug info in both models")
    first = None
    if old_type == new_type:
        first = first_difference(old, new, old_nodes)
        if first is None:
            notes += rewired_outputs(old, new)
    return Numerics(
        outputs=outputs,
        first_difference=first,
        modules=errors.modules,
        worst_module=worst_module(errors.modules),
        measured="old" if is_old_coarser else "new",
        nodes=errors.nodes,
        notes=tuple(notes),
    )


def _usual_type(run: CompleteRun) -> str:
    """The element type that most of a model's activations have. Empty if it has none."""
    results = [tensor for tensor in run.tensors if tensor.sources and tensor.graph.encoding != "executorch"]
    counts = Counter(tensor.type.dtype for tensor in results if tensor.type.dtype in SIGNIFICANT_BITS)
    return counts.most_common(1)[0][0] if counts else ""


def _output_distances(reference: CompleteRun, measured: CompleteRun, notes: list[str]) -> Iterator[OutputDistance]:
    reference_outputs, measured_outputs = interface(reference.entry, "output"), interface(measured.entry, "output")
    positions = counterpart_positions(measured_outputs, reference_outputs)
    if any(ours != theirs for ours, theirs in positions.items()):
        notes.append("the outputs are in another order, and were compared by name")
    for output in max(measured_outputs, reference_outputs, key=len):
        if output.position in positions:
            wanted, found = reference.outputs[positions[output.position]], measured.outputs[output.position]
            apart = _output_distance(output, wanted, found, notes)
            notes += _layout_notes(output, wanted, found, apart.sqnr_db)
            yield apart
        else:
            yield _not_compared(output, "only one of the models has it", notes)


def _output_distance(output: InterfaceTensor, wanted: Tensor, found: Tensor, notes: list[str]) -> OutputDistance:
    name = output.name or output.node_id
    types = f"it is {wanted.type} in one model, and {found.type} in the other"
    if have_one_shape(wanted, found) and _have_other_units(wanted.type.dtype, found.type.dtype):
        sqnr = sqnr_as_they_lie(wanted, found)
        if sqnr is not None and found.size < MIN_FITTED_SIZE:
            return _not_compared(output, f"{types}, which is too small to fit a scale to", notes)
        return OutputDistance(name, sqnr, None, fitted=True)
    apart = direct_distance(wanted, found)
    if apart is None:
        return _not_compared(output, types, notes)
    if apart.largest_error is None:
        notes.append(f"{output} has NaN or infinity where the other model has not")
    return OutputDistance(name, apart.sqnr_db, apart.largest_error, fitted=False)


def _layout_notes(output: InterfaceTensor, wanted: Tensor, found: Tensor, sqnr: float | None) -> Iterator[str]:
    """Says so if an output is far from the other model's only because its elements lie in another order."""
    has_layout = any(sum(size != 1 for size in tensor.shape) > 1 for tensor in (wanted, found))
    if sqnr is None or sqnr >= CONVINCING_DB or wanted.size != found.size or not has_layout:
        return
    best = best_sqnr(wanted, found)
    if best is None or best >= CONVINCING_DB:
        figure = "it would be equal" if best is None else f"its SQNR would be {best:.1f} dB"
        yield f"{output} has another layout: with its axes rearranged, {figure}"


def _not_compared(output: InterfaceTensor, reason: str, notes: list[str]) -> OutputDistance:
    notes.append(f"{output} was not compared: {reason}")
    return OutputDistance(output.name or output.node_id, LOWEST_DB, None, fitted=False)


def _have_other_units(one: str, other: str) -> bool:
    """Whether only one of two element types is a float, or they are two kinds of quantised integer."""
    if is_float(one) or is_float(other):
        return is_float(one) != is_float(other)
    return one != other and one in SIGNIFICANT_BITS and other in SIGNIFICANT_BITS


def _is_view(tensor: Tensor) -> bool:
    return bool(tensor.operator and tensor.operator.is_view)


def _input_sqnr(reference: CompleteRun, measured: CompleteRun, notes: list[str]) -> dict[Tensor, float]:
    """The error that is there before the first module, in each input and in what a CPU call makes of it."""
    inputs = interface(measured.entry, "input")
    sqnr_of = {}
    for position, counterpart in counterpart_positions(inputs, interface(reference.entry, "input")).items():
        wanted, given = reference.tensors[counterpart], measured.tensors[position]
        views = [each for each in measured.tensors if given in each.sources and _is_view(each)]
        readers = [tensor for tensor in measured.tensors if not {given, *views}.isdisjoint(tensor.sources)]
        quantised = [reader for reader in readers if reader.operator and reader.operator.is_quantising]
        for tensor in [given, *quantised]:
            sqnr = best_sqnr(wanted, tensor) if wanted.size == tensor.size else None
            if sqnr is not None and sqnr > LOWEST_DB:
                sqnr_of[tensor] = sqnr
                if sqnr < _POOR_INPUT_DB:
                    notes.append(f"{inputs[position]} has only {sqnr:.1f} dB once it is quantised, before any module")
    return sqnr_of
