"""The names that join a block's operators and tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from vgf_adapter.ir import Graph, Port, Value


class FileNames:
    """Hands out each name once in a file. Arm's reference model looks a name up in every region."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def claim(self, wanted: str, reserved: Container[str] = ()) -> str:
        """`wanted`, with a number after it if it is taken or reserved."""
        name = wanted
        while name in self._taken or name in reserved:
            self._repeats[wanted] += 1
            name = f"{wanted}_{self._repeats[wanted] + 1}"
        self._taken.add(name)
        return name

    def __contains__(self, name: str) -> bool:
        return name in self._taken


class TensorNames:
    """A tensor of the interface has its port's name, and any other has its node id."""

    def __init__(self, graph: Graph, taken: FileNames) -> None:
        self.notes: list[str] = []
        """One for each port that could not keep its name."""
        self.copies: list[tuple[Value, str]] = []
        """Outputs whose tensor has another name already, so that an IDENTITY must give them theirs."""
        self._by_id: dict[str, str] = {}
        self._port_names = {port.name for port in graph.inputs + graph.outputs}
        self._taken = taken
        self.inputs = [self._name_port(port, f"input {place}") for place, port in enumerate(graph.inputs)]
        self.outputs = [self._name_port(port, f"output {place}") for place, port in enumerate(graph.outputs)]

    def of(self, value: Value) -> str:
        """The tensor's name in the file."""
        name = self._by_id.get(value.id)
        if name is None:
            name = self._by_id[value.id] = self.claim(value.id)
        return name

    def claim(self, wanted: str) -> str:
        """A name that no port and no other tensor has: `wanted`, with a number after it if need be."""
        return self._taken.claim(wanted, self._port_names)

    def _name_port(self, port: Port, place: str) -> str:
        value = port.resource.origin
        if not port.name:
            return self.of(value)
        if self._by_id.get(value.id) == port.name:
            return port.name
        name = self.claim(port.name) if port.name in self._taken else self._taken.claim(port.name)
        if name != port.name:
            self.notes.append(f"{place} is named '{name}', since TOSA cannot have two tensors named '{port.name}'")
        if self._by_id.setdefault(value.id, name) != name:
            self.copies.append((value, name))
        return name
