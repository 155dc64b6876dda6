"""Holds a model's variables during a run, so that they last from one call of the reference model to the next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vgf_adapter.execution.regions import operators_within
from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.ir import AttributeValue, Graph, Operator, Port, Resource, Segment, Value
from vgf_adapter.transforms.variables import VariableUses, variable_declarations, variable_name

VARIABLE_ACCESSES = ("VARIABLE_READ", "VARIABLE_WRITE")


class Variables:
    """Each is a file, which exists once the variable has a value."""

    def __init__(self, graphs: Sequence[Graph], workspace: Workspace) -> None:
        self._workspace = workspace
        self._tensors: dict[str, Tensor] = {}
        self._declarations = variable_declarations(graphs)
        for name, declaration in self._declarations.items():
            (value,) = declaration.outputs
            initial = value.constant.numpy() if value.constant else None
            if initial is None:
                self._tensors[name] = Tensor(workspace.new_path(".npy"), value.type, graphs[0], declaration.id)
            else:
                self._tensors[name] = workspace.store(initial, value.type.dtype, graphs[0], declaration.id)

    def access(self, operator: Operator, operands: Sequence[Tensor], results: Sequence[Tensor]) -> str | None:
        """Carries out a read or a write. Gives the rule that it breaks, if any."""
        name = variable_name(operator)
        variable = self._tensors[name]
        if operator.name == "VARIABLE_WRITE":
            self._workspace.assign([variable], operands)
        elif variable.path.exists():
            self._workspace.assign(results, [variable])
        else:
            return f"variable '{name}' has no initial value, and nothing has written it"
        return None

    def can_lend(self, operator: Operator) -> bool:
        """Whether the reference model may run these regions by itself, which is much faster than following them.

        It would not notice a variable with no value, and `long_loops` has it test a condition more than once.
        """
        loops = [each for each in [operator, *operators_within(operator)] if each.name == "WHILE_LOOP"]
        conditions = [dict(loop.subgraphs)["cond_graph"] for loop in loops]
        if not loops or any(VariableUses(condition).of_graph[condition].writes for condition in conditions):
            return False
        return all(self._tensors[name].path.exists() for name in _used_within([operator]))

    def lend(self, stage: Graph) -> tuple[Graph, dict[str, Path]]:
        """The stage with an input and an output for each variable of its regions, and the files of those by name."""
        files = {}
        for number, name in enumerate(_used_within(stage.operators)):
            variable = self._tensors[name]
            before = Resource(f"__before_{number}", "input", variable.type)
            attributes: dict[str, AttributeValue] = {"name": name}
            write = Operator(
                f"__write_{number}", "VARIABLE_WRITE", "tosa", [before.origin], ("input1",), {"name": name}
            )
            read = Operator(f"__after_{number}", "VARIABLE_READ", "tosa", [], (), attributes)
            read.outputs = [Value(read.id, variable.type, read)]
            stage = replace(
                stage,
                inputs=[*stage.inputs, Port(before.id, before)],
                outputs=[*stage.outputs, Port(read.id, Resource(read.id, "output", variable.type, read.outputs[0]))],
                segments=[Segment(0, stage.id, "graph", [write, *stage.operators, read])],
                declarations=[*stage.declarations, self._declarations[name]],
            )
            files[before.id] = files[read.id] = variable.path
        return stage, files


def _used_within(operators: list[Operator]) -> list[str]:
    within = [inner for operator in operators for inner in operators_within(operator)]
    return sorted({variable_name(inner) for inner in within if inner.name in VARIABLE_ACCESSES})
