"""Holds a model's variables during a run, so that they last from one call of the reference model to the next."""

from __future__ import annotations

from collections.abc import Sequence

from vgf_adapter.execution.tensors import Tensor, Workspace
from vgf_adapter.ir import Graph, Operator
from vgf_adapter.transforms.variables import variable_declarations, variable_name

VARIABLE_ACCESSES = ("VARIABLE_READ", "VARIABLE_WRITE")


class Variables:
    """Each is a file, which exists once the variable has a value."""

    def __init__(self, graphs: Sequence[Graph], workspace: Workspace) -> None:
        self._workspace = workspace
        self._tensors: dict[str, Tensor] = {}
        for name, declaration in variable_declarations(graphs).items():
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
