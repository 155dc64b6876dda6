"""Control flow and variables, where the reference model cannot be left to itself.

It does not tell what happens inside a region, does not keep a variable from one call to the next, and leaves a
WHILE_LOOP after 10,000 turns without a word.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.execution.accumulators import can_overflow
from vgf_adapter.execution.obstacles import has_static_shapes, operators_within
from vgf_adapter.execution.stepping import Frame, OperatorFailedError
from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir import Graph, Operator, Port, Resource, Segment, TensorType, Value
from vgf_adapter.ir.graph import VARIABLE_ACCESSES
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.processes import TIMEOUT_VARIABLE, time_limit
from vgf_adapter.transforms.tosa_terms import in_tosa_terms
from vgf_adapter.transforms.variables import VariableUses, variable_name

_ADDED_LOOPS = 2
"""They allow 10,000 ** 3 turns, which no machine makes within the longest time limit."""


def needs_attention(operator: Operator) -> bool:
    """Whether it uses a variable, or its regions use one or have a sum that can overflow."""
    within = operators_within(operator)
    return any(each.name in VARIABLE_ACCESSES for each in [operator, *within]) or any(map(can_overflow, within))


def can_hand_over(frame: Frame, operator: Operator) -> bool:
    """Whether the reference model may run an operator that needs attention, which is much faster than following it.

    It would not notice a variable with no value, and `with_whole_loops` has it test a condition more than once.
    """
    conditions = [dict(loop.subgraphs)["cond_graph"] for loop in loops_in([operator])]
    return (
        bool(conditions)
        and not any(VariableUses(condition).of_graph[condition].writes for condition in conditions)
        and not any(map(can_overflow, operators_within(operator)))
        and all(frame.run.variables[name].path.exists() for name in variables_within([operator]))
    )


def loops_in(operators: Iterable[Operator]) -> list[Operator]:
    """Each WHILE_LOOP among some operators and in their regions."""
    return [each for outer in operators for each in [outer, *operators_within(outer)] if each.name == "WHILE_LOOP"]


def variables_within(operators: Iterable[Operator]) -> list[str]:
    """The names of those that the operators' regions use."""
    within = [inner for operator in operators for inner in operators_within(operator)]
    return sorted({variable_name(inner) for inner in within if inner.name in VARIABLE_ACCESSES})


def follow(frame: Frame, operator: Operator, most_turns: int | None = None) -> None:
    """Carries out a variable's read or write, or runs the regions of a COND_IF or a WHILE_LOOP one at a time.

    With `most_turns`, a loop is left unfinished after that many.
    """
    operands, results = list(map(frame.tensor, operator.inputs)), list(map(frame.tensor, operator.outputs))
    workspace, regions = frame.run.workspace, dict(operator.subgraphs)
    if not all(map(has_static_shapes, regions.values())):
        raise UsageError(f"cannot run: the sizes within {operator.name} {operator.id} are not all known")
    if operator.name == "VARIABLE_WRITE":
        workspace.assign([frame.run.variables[variable_name(operator)]], operands)
    elif operator.name == "VARIABLE_READ":
        variable = frame.run.variables[variable_name(operator)]
        if not variable.path.exists():
            reason = f"variable '{variable_name(operator)}' has no initial value, and nothing has written it"
            raise OperatorFailedError(reason, frame.graph, operator)
        workspace.assign(results, [variable])
    elif operator.name == "COND_IF":
        with workspace.scratch():
            branch = regions["then_graph" if operands[0].array().any() else "else_graph"]
            workspace.assign(results, _run_region(frame, branch, operands[1:]))
    else:
        workspace.assign(results, operands)
        _follow_loop(frame, operator, results, most_turns)


def _follow_loop(frame: Frame, loop: Operator, results: Sequence[Tensor], most_turns: int | None) -> None:
    regions, deadline = dict(loop.subgraphs), time.monotonic() + time_limit()
    for turn in itertools.islice(itertools.count(), most_turns):
        with frame.run.workspace.scratch():
            if not _run_region(frame, regions["cond_graph"], results)[0].array().any():
                return
            if time.monotonic() > deadline:
                limit = f"{time_limit():g} s ({TIMEOUT_VARIABLE} sets the limit)"
                raise ToolError(f"WHILE_LOOP {loop.id} had not ended after {turn:,} turns and {limit}")
            frame.run.workspace.assign(results, _run_region(frame, regions["body_graph"], results))


def _run_region(caller: Frame, region: Graph, operands: Sequence[Tensor]) -> list[Tensor]:
    inputs = {port.resource.id: tensor for port, tensor in zip(region.inputs, operands, strict=True)}
    frame = Frame(caller.run, region, inputs).take_steps()
    return [frame.tensor(port.resource.origin) for port in region.outputs]


def graph_of(name: str, operators: list[Operator], inputs: Iterable[Value], outputs: Iterable[Value]) -> Graph:
    """A graph in TOSA's terms, each of whose ports is named by its tensor's id."""
    return Graph(
        name,
        "tosa",
        inputs=[Port(value.id, Resource(value.id, "input", value.type)) for value in inputs],
        outputs=[Port(value.id, Resource(value.id, "output", value.type, value)) for value in outputs],
        segments=[Segment(0, name, "graph", operators)],
    )


def with_variables(stage: Graph, types: dict[str, TensorType]) -> Graph:
    """The stage with one more input and one more output for each of these variables, which hold it before and after."""
    for number, (name, variable_type) in enumerate(types.items()):
        before = Resource(f"__before_{number}", "input", variable_type).origin
        declaration = Operator(f"__variable_{number}", "VARIABLE", "tosa", [], (), {"name": name})
        declaration.outputs = [Value(name, variable_type)]
        write = Operator(f"__write_{number}", "VARIABLE_WRITE", "tosa", [before], ("input1",), {"name": name})
        read = Operator(f"__after_{number}", "VARIABLE_READ", "tosa", [], (), {"name": name})
        read.outputs = [Value(read.id, variable_type, read)]
        added = graph_of(stage.id, [write, *stage.operators, read], [before], read.outputs)
        stage = replace(
            added,
            inputs=stage.inputs + added.inputs,
            outputs=stage.outputs + added.outputs,
            declarations=[*stage.declarations, declaration],
        )
    return stage


def with_whole_loops(graph: Graph) -> Graph:
    """A graph that computes the same, provided that no loop's condition writes a variable.

    `while c: b` becomes `while c: (while c: b)`, in which the outer loop takes up what the inner one left.
    """
    if not any(operator.subgraphs for operator in graph.operators):
        return graph
    copy = in_tosa_terms(graph)
    loops = [each for region in reversed(walk([copy])) for each in region.operators if each.name == "WHILE_LOOP"]
    for number, loop in enumerate(loops * _ADDED_LOOPS):
        condition = dict(loop.subgraphs)["cond_graph"]
        loop.subgraphs = (("cond_graph", condition), ("body_graph", _as_region(loop, f"__turns_{number}")))
    return copy


def _as_region(loop: Operator, name: str) -> Graph:
    """A region that holds only a copy of the loop."""
    inputs = [Resource(f"{name}__input_{place}", "input", each.type).origin for place, each in enumerate(loop.inputs)]
    inner = Operator(name, loop.name, loop.kind, inputs, loop.input_names, loop.attributes, subgraphs=loop.subgraphs)
    inner.outputs = [Value(value.name, value.type, inner, value.index) for value in loop.outputs]
    return graph_of(name, [inner], inputs, inner.outputs)
