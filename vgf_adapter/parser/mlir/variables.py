"""In MLIR each module has variables of its own. In the IR, one name is one variable in the whole model."""

from __future__ import annotations

from collections.abc import Sequence

from vgf_adapter.parser.mlir.attributes import text_of
from vgf_adapter.parser.mlir.syntax import Operation, Region, Symbol
from vgf_adapter.parser.names import UniqueNames

ModulePath = tuple[int, ...]
"""The modules around an operation, the outermost first. They are numbered in the order of the text."""


def variable_name(operation: Operation) -> str | None:
    """The variable that an operation declares, reads or writes."""
    return text_of(operation.attributes.get("sym_name", operation.attributes.get("name")))


def rename_clashing_variables(members: Sequence[tuple[ModulePath, Operation]]) -> None:
    """Gives each variable a name of its own. `members` are the file's functions and variables, with their modules.

    A function sees the variables of the modules around it, and of no other.
    """
    if len({modules for modules, _ in members}) < 2:
        return
    found = [
        (modules, operation, name)
        for modules, member in members
        for operation in Region([], [member]).walk()
        if operation.name.startswith("tosa.variable") and (name := variable_name(operation)) is not None
    ]
    taken = UniqueNames()
    names: dict[tuple[ModulePath, str], str] = {}
    # Declarations choose first, and among them the outermost.
    for modules, operation, name in sorted(found, key=lambda each: (each[1].name != "tosa.variable", len(each[0]))):
        depths = [len(modules)] if operation.name == "tosa.variable" else range(len(modules), -1, -1)
        visible = [(modules[:depth], name) for depth in depths]
        key = next((each for each in visible if each in names), visible[0])
        if key not in names:
            names[key] = taken.claim(name)
        operation.attributes["sym_name"] = Symbol(names[key])
