"""Tells a kernel's arguments from its results, and names them."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.parser.pte.values import ValueTable

# This one appends to its first argument in each round of a `map`, and returns nothing.
_COPY_INDEX = "executorch_prim::et_copy_index"


class Kernel(NamedTuple):
    """An entry of a method's operator table."""

    name: str
    overload: str

    @property
    def is_in_place(self) -> bool:
        """Whether it writes to its first argument, as `aten::copy_` does."""
        return self.name.endswith("_") and not self.name.endswith("__") and "out" not in self.overload

    def split(self, indexes: tuple[int, ...], values: ValueTable) -> tuple[tuple[int, ...], list[int]]:
        """The values that a call reads, and those that it writes.

        A call lists the arguments of the kernel's schema, of which the last say where its results go, and then what
        it returns: the one result again, or a list of them all.
        """
        if not indexes or self.name == _COPY_INDEX:
            return indexes, list(indexes[:1])
        arguments, returned = indexes[:-1], indexes[-1]
        items = values.items(returned)
        results = [returned] if items is None else [item for item in items if item is not None]
        if self.is_in_place or not arguments:
            return arguments, results
        if arguments[-1] == returned or (items is not None and values.items(arguments[-1]) == items):
            return arguments[:-1], results
        if results and list(arguments[-len(results) :]) == results:
            return arguments[: -len(results)], results
        return arguments, results

    def argument_names(self, count: int) -> list[str]:
        """PyTorch's names for the arguments that it reads, or `arg0` and so on for a kernel that we do not know."""
        names = _argument_names().get(f"{self.name}.{self.overload}".removesuffix("."), "").split()
        return names if len(names) == count else [f"arg{position}" for position in range(count)]


def is_working_memory(kernel_name: str, argument_name: str) -> bool:
    """Whether a kernel takes an argument only to write to it, so that no earlier call need have filled it."""
    return "scratch" in argument_name or (kernel_name, argument_name) == (_COPY_INDEX, "arg0")


@cache
def _argument_names() -> dict[str, str]:
    table: dict[str, str] = json.loads(Path(__file__).with_name("kernel_arguments.json").read_bytes())["kernels"]
    return table
