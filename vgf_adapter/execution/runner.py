"""Takes a model and its inputs through a whole run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.conformance.graph_targets import Device
from vgf_adapter.conformance.target import parse_target
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.entry import Entry, find_entry
from vgf_adapter.execution.graphs import GraphWriter, OperatorFailedError, Session, has_static_shapes, run_graph
from vgf_adapter.execution.methods import run_method
from vgf_adapter.execution.reference_model import ReferenceModel
from vgf_adapter.execution.room import require_room
from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.execution.variables import Variables
from vgf_adapter.ir.arrays import Array
from vgf_adapter.ir.walk import walk
from vgf_adapter.transforms.tosa_terms import UnwritableError, declares_draft, in_tosa_terms

Progress = Callable[[float], None]
"""Is told the share of the work that is done, from 0 to 1."""
_MAX_RANK = 6
_DRAFT_TARGET = "TOSA-1.1+INT+FP+int64+mxfp"
"""A model that says it is TOSA 1.1 may use the types of the draft."""
_RULES_ON_DEPLOYMENT = ("program.no-vgf", "target.")
"""These say where a graph may run, and not whether it has a result."""
_RULES_ON_VALUES = (
    "indices.",
    "intdiv.zero",
    "integer.overflow",
    "mul.shift",
    "pow.domain",
    "rescale.scale",
    "shift.amount",
)
"""Run-time rules that a constant breaks. The run goes ahead up to that operator, as it would with other data."""


class CompleteRun(NamedTuple):
    """A run that ended, with the file of every tensor still in place."""

    entry: Entry
    tensors: Sequence[Tensor]
    """In program order, so the inputs come first."""
    outputs: Sequence[Tensor]


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    """A folder for a run's tensors, which goes when the block ends."""
    try:
        with TemporaryDirectory(prefix="vgf-adapter-") as folder:
            yield Workspace(Path(folder))
    except OSError as error:
        raise ToolError(f"the run's temporary files cannot be used: {error.strerror}") from error


def with_shapes_of(entry: Entry, arrays: Sequence[Array]) -> Entry:
    """The entry of a model in which every size is known, given these inputs."""
    if not _is_static(entry):
        from vgf_adapter.transforms.shapes import bind_input_shapes

        entry = find_entry(bind_input_shapes(entry.model, [array.shape for array in arrays]))
    if not _is_static(entry):
        _refuse(_errors(entry))
        raise UsageError("cannot run: the inputs do not tell the size of every tensor")
    return entry


def _is_static(entry: Entry) -> bool:
    return all(has_static_shapes(graph) for graph in entry.graphs if graph.encoding != "executorch")


def execute(
    entry: Entry,
    arrays: Sequence[Array],
    workspace: Workspace,
    write_graph: GraphWriter,
    watch: Callable[[Tensor], None],
    keeps_files: bool = False,
) -> list[Tensor]:
    """Runs a model whose sizes are known, and gives its outputs. The last three arguments are `Session`'s.

    Raises `OperatorFailedError` only for a broken run-time rule. Any other failure is one of our own errors.
    """
    errors = _errors(entry)
    _refuse([error for error in errors if not error.rule.startswith(_RULES_ON_VALUES)])
    require_room(entry, keeps_files)
    variables = Variables(entry.model.graphs, workspace)
    session = Session(workspace, ReferenceModel(workspace), variables, write_graph, watch, keeps_files)
    try:
        outputs = _execute(session, entry, arrays)
    except RecursionError as error:
        raise UsageError("cannot run: its regions are nested too deeply to follow") from error
    except UnwritableError as error:
        raise UsageError(f"cannot run: {error.part}: {error.obstacle}") from error
    except OperatorFailedError as error:
        if error.failure.is_broken_rule:
            raise
        _refuse(errors)
        where = f"{error.operator.name} {error.operator.id}"
        rank = max((len(value.type.shape or ()) for value in error.operator.inputs + error.operator.outputs), default=0)
        if rank > _MAX_RANK:
            reason = f"{where} has a tensor of rank {rank}, and the reference model takes at most {_MAX_RANK}"
            raise UsageError(f"cannot run: {reason}") from error
        raise ToolError(f"at {where}, {error.failure.reason}") from error
    _refuse(errors)
    return outputs


def _execute(session: Session, entry: Entry, arrays: Sequence[Array]) -> list[Tensor]:
    graph = entry.graph if entry.method else in_tosa_terms(entry.graph)
    inputs = [
        session.workspace.store(array, port.type.dtype, graph, port.resource.id)
        for port, array in zip(graph.inputs, arrays, strict=True)
    ]
    for tensor in inputs:
        session.watch(tensor)
    return run_method(session, entry.method, inputs) if entry.method else run_graph(session, graph, inputs)


def _errors(entry: Entry) -> list[Finding]:
    """What `check` finds in the graphs that run. The reference model computes something for many an invalid graph."""
    running = set(walk(entry.graphs))
    idle = {graph.id for graph in entry.model.graphs if graph not in running}
    device = Device(parse_target(_DRAFT_TARGET) if declares_draft(entry.model) else None)
    return [
        found
        for found in check_model(entry.model, device).findings
        if found.severity == "error"
        and not found.rule.startswith(_RULES_ON_DEPLOYMENT)
        # A variable is declared for all graphs, wherever its declaration stands.
        and (found.graph not in idle or found.op == "VARIABLE")
    ]


def _refuse(errors: Sequence[Finding]) -> None:
    if errors:
        place = " ".join(filter(None, (errors[0].op, errors[0].node_id)))
        message = f"{errors[0].message} [{errors[0].rule}]"
        raise UsageError(f"cannot run: {message}" if place in message else f"cannot run: {place}: {message}")
