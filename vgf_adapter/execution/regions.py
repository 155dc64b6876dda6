"""Follows a COND_IF or a WHILE_LOOP by running its regions one at a time, so that we see what happens in them."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence

from vgf_adapter.errors import ToolError
from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.ir import Graph, Operator
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.processes import TIMEOUT_VARIABLE, time_limit

RegionRunner = Callable[[Graph, Sequence[Tensor]], list[Tensor]]
"""Gives a region's outputs for its inputs."""


def operators_within(operator: Operator) -> list[Operator]:
    """Those of the regions that it calls, however deeply."""
    if not operator.subgraphs:
        return []
    return [inner for graph in reversed(walk(called for _, called in operator.subgraphs)) for inner in graph.operators]


def follow(
    operator: Operator,
    operands: Sequence[Tensor],
    results: Sequence[Tensor],
    workspace: Workspace,
    run_region: RegionRunner,
    most_turns: int | None = None,
) -> None:
    """Writes the files of `results`. With `most_turns`, a loop is left unfinished after that many."""
    regions = dict(operator.subgraphs)
    if operator.name == "COND_IF":
        with workspace.scratch():
            branch = regions["then_graph" if operands[0].array().any() else "else_graph"]
            workspace.assign(results, run_region(branch, operands[1:]))
        return
    workspace.assign(results, operands)
    deadline = time.monotonic() + time_limit()
    for turn in itertools.islice(itertools.count(), most_turns):
        with workspace.scratch():
            if not run_region(regions["cond_graph"], results)[0].array().any():
                return
            if time.monotonic() > deadline:
                limit = f"{time_limit():g} s ({TIMEOUT_VARIABLE} sets the limit)"
                raise ToolError(f"WHILE_LOOP {operator.id} had not ended after {turn:,} turns and {limit}")
            workspace.assign(results, run_region(regions["body_graph"], results))
