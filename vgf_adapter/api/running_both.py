"""Runs two models on one input, for `diff --input`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from vgf_adapter.analysis.numerics import Numerics
from vgf_adapter.api.running import graph_writer
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.execution.entry import Entry, counterpart_positions, find_entry
from vgf_adapter.execution.given_arrays import Arrays, GivenArray, assign, read_arrays
from vgf_adapter.execution.graphs import OperatorFailedError
from vgf_adapter.execution.inputs import input_arrays
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.runner import CompleteRun, Progress, execute, temporary_workspace, with_shapes_of
from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.execution.two_runs import compare_runs
from vgf_adapter.ir import Model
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
    old_arrays, new_arrays = _arrays_of_each(old_entry, new_entry, inputs)
    with _naming(old):
        old_entry = with_shapes_of(old_entry, old_arrays)
    with _naming(new):
        new_entry = with_shapes_of(new_entry, new_arrays)
    with temporary_workspace() as workspace:
        old_run = _run(old_entry, old_arrays, workspace, _half_of(progress, start=0))
        new_run = _run(new_entry, new_arrays, workspace, _half_of(progress, start=0.5))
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
        entry = find_entry(model)
        require_runnable(entry, model.name)
    return entry


def _half_of(progress: Progress | None, start: float) -> Progress | None:
    if progress is None:
        return None
    return lambda share: progress(start + share / 2)


def _arrays_of_each(old: Entry, new: Entry, inputs: Arrays) -> tuple[list[Array], list[Array]]:
    old_inputs, new_inputs = old.interface("input"), new.interface("input")
    if not _takes_other_arrays(old, new):
        given = read_arrays(inputs, old_inputs)
        old_arrays = _checked(given, old)
        # The arrays may go by the old model's names, which the new one need not have.
        by_position, positions = assign(given, old_inputs, "input"), counterpart_positions(new_inputs, old_inputs)
        in_order = [by_position[positions[each.position]]._replace(name=None) for each in new_inputs]
        return old_arrays, _checked(in_order, new)
    given = read_arrays(inputs, old_inputs + new_inputs)
    if len(given) != len(old_inputs) + len(new_inputs):
        raise UsageError(
            f"the old model takes {_input_types(old)} and the new one {_input_types(new)};"
            " give --input for each input of the old model, and then for each of the new one"
        )
    return _checked(given[: len(old_inputs)], old), _checked(given[len(old_inputs) :], new)


def _input_types(entry: Entry) -> str:
    return ", ".join(str(each.type) for each in entry.interface("input")) or "no input"


def _takes_other_arrays(old: Entry, new: Entry) -> bool:
    """Whether no array could suit both. Any float serves for another."""
    old_types, new_types = (
        sorted("float" if is_float(each.type.dtype) else each.type.dtype for each in entry.interface("input"))
        for entry in (old, new)
    )
    return old_types != new_types


def _checked(given: Sequence[GivenArray], entry: Entry) -> list[Array]:
    with _naming(entry.model):
        return input_arrays(given, entry.interface("input"), seed=None)


def _run(entry: Entry, arrays: Sequence[Array], workspace: Workspace, progress: Progress | None) -> CompleteRun:
    tensors: list[Tensor] = []
    total = len(arrays) + entry.result_count

    def watch(tensor: Tensor) -> None:
        tensors.append(tensor)
        if progress:
            progress(min(len(tensors) / total, 1))

    with _naming(entry.model):
        try:
            outputs = execute(entry, arrays, workspace, graph_writer(entry.model), watch, keeps_files=True)
        except OperatorFailedError as error:
            operator = error.operator
            where = ", ".join(filter(None, (f"{operator.name} {operator.id}", location_text(operator))))
            raise UsageError(f"on this input, {where} breaks a run-time rule: {error.failure.reason}") from error
    return CompleteRun(entry, tensors, outputs)
