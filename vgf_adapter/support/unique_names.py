"""Names in a file can repeat, but graph ids cannot, and nor can the names in a TOSA file that we write."""

from collections import Counter
from collections.abc import Container

from vgf_adapter.support.escaping import shortened


class UniqueNames:
    """Hands out each name once. Every finding repeats a graph's id, so by default a long name is cut."""

    def __init__(self, before_number: str = " #", max_length: int | None = 100) -> None:
        self._before_number = before_number
        self._max_length = max_length
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def claim(self, wanted: str, reserved: Container[str] = ()) -> str:
        """The wanted name, with a number such as ` #2` after it if it is taken or reserved."""
        name = wanted = shortened(wanted, self._max_length or len(wanted))
        while name in self._taken or name in reserved:
            self._repeats[wanted] += 1
            name = f"{wanted}{self._before_number}{self._repeats[wanted] + 1}"
        self._taken.add(name)
        return name

    def __contains__(self, name: str) -> bool:
        return name in self._taken
