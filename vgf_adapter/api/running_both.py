"""Runs two models on one input, for `diff --input`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from vgf_adapter.analysis.numerics import Numerics
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.execution.feeding import Arrays, GivenArray, assign, input_arrays, read_arrays
from vgf_adapter.execution.first_difference import CompleteRun
from vgf_adapter.execution.interface import counterpart_positions, entry_to_run, interface
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.runner import Progress, prepare
from vgf_adapter.execution.stepping import OperatorFailedError
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.execution.two_runs import compare_runs
from vgf_adapter.ir import Entry, Model
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.text import location_text
from vgf_adapter.ir.types import is_float
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL
from vgf_adapter.vendor_tools.lookup import other_copy_note

if TYPE_CHECKING:
    from vgf_adapter.analysis.diff.result import NodePair


def run_both(
    old: Model, new: Model, pairs: Sequence[NodePair], inputs: Arrays, progress: Progress | None = None
) -> Numerics:
    """`pairs` are the nodes that the comparison of their structure matched. An error names the model that it is of.

    If one model takes floats and the other integers, `inputs` are the old model's arrays and then the new one's.
    """
    old_entry, new_entry = _runnable_entry(old), _runnable_entry(new)
    old_given, new_given = _arrays_of_each(old_entry, new_entry, inputs)
    old_arrays, new_arrays = _checked(old_given, old, old_entry), _checked(new_given, new, new_entry)
    with ExitStack() as stack:
        old_run = _run(old, old_entry, old_arrays, stack, _half_of(progress, start=0))
        new_run = _run(new, new_entry, new_arrays, stack, _half_of(progress, start=0.5))
        old_nodes = {(pair.new_graph, pair.new_node_id): (pair.old_graph, pair.old_node_id) for pair in pairs}
        numerics = compare_runs(old_run, new_run, old_nodes)
    other_copy = other_copy_note(REFERENCE_MODEL)
    return replace(numerics, notes=(*numerics.notes, other_copy)) if other_copy else numerics


@contextmanager
def _naming(model: Model) -> Iterator[None]:
    try:
        yield
    except VgfAdapterError as error:
        error.path = error.path or model.name
        raise


def _runnable_entry(model: Model) -> Entry:
    with _naming(model):
        entry = entry_to_run(model)
        require_runnable(model, entry, model.name)
    return entry


def _half_of(progress: Progress | None, start: float) -> Progress | None:
    if progress is None:
        return None
    return lambda share: progress(start + share / 2)


def _arrays_of_each(old: Entry, new: Entry, inputs: Arrays) -> tuple[list[GivenArray], list[GivenArray]]:
    old_inputs, new_inputs = interface(old, "input"), interface(new, "input")
    if not _takes_other_arrays(old, new):
        given = read_arrays(inputs, old_inputs)
        # The arrays may go by the old model's names, which the new one need not have.
        by_position, positions = assign(given, old_inputs, "input"), counterpart_positions(new_inputs, old_inputs)
        places = [positions[each.position] for each in new_inputs]
        return given, [by_position[place]._replace(name=None) for place in places if place in by_position]
    given = read_arrays(inputs, old_inputs + new_inputs)
    if len(given) != len(old_inputs) + len(new_inputs):
        raise UsageError(
            f"the old model takes {_input_types(old)} and the new one {_input_types(new)};"
            " give --input for each input of the old model, and then for each of the new one"
        )
    return given[: len(old_inputs)], given[len(old_inputs) :]


def _input_types(entry: Entry) -> str:
    return ", ".join(str(each.type) for each in interface(entry, "input")) or "no input"


def _takes_other_arrays(old: Entry, new: Entry) -> bool:
    """Whether no array could suit both. Any float serves for another."""
    old_types, new_types = (
        sorted("float" if is_float(each.type.dtype) else each.type.dtype for each in interface(entry, "input"))
        for entry in (old, new)
    )
    return old_types != new_types


def _checked(given: Sequence[GivenArray], model: Model, entry: Entry) -> list[Array]:
    with _naming(model):
        return input_arrays(given, entry, seed=None)


def _run(model: Model, entry: Entry, arrays: list[Array], stack: ExitStack, progress: Progress | None) -> CompleteRun:
    tensors: list[Tensor] = []

    def watch(tensor: Tensor) -> None:
        tensors.append(tensor)
        if progress:
            progress(min(len(tensors) / len(runner.values), 1))

    with _naming(model), prepare(model, entry, [array.shape for array in arrays]) as runner:
        try:
            wanted = stack.enter_context(runner.run(arrays, [*runner.values, *runner.outputs], watch=watch))
        except OperatorFailedError as error:
            operator = error.operator
            where = ", ".join(filter(None, (f"{operator.name} {operator.id}", location_text(operator))))
            raise UsageError(f"on this input, {where} breaks a run-time rule: {error.reason}") from error
    return CompleteRun(runner.entry, tensors, [wanted[key] for key in runner.outputs])
