"""What a file may ask of us. `docs/reference/inputs.md` states these figures."""

from vgf_adapter.errors import LimitError

MAX_UNPACKED_BYTES = 2 << 30
MAX_TENSOR_BYTES = 2**31 - 1
"""In a run. It is the most that TOSA's level 8K allows, and that a flatbuffer holds."""
MAX_OPERATORS = 1_000_000
MAX_NESTING = 512
MAX_RANK = 128
MAX_PREVIEW_VALUES = 65536
MAX_TEXT_BYTES = 4 << 20
MAX_NAME_BYTES = 4096
MAX_ATTRIBUTE_VALUES = 1024
MAX_REPEATED_TEXT_BYTES = 8 << 20

_FREE_WORK = 8 << 20
_WORK_PER_BYTE = 16
_WORK_FOR_REPEATS = 128 << 20
# The same bytes count once as a program's delegate, and once more as that delegate's weights.
_LAYERS_OF_STORED_DATA = 2
OBJECT_COST = 64
"""The work of making one table, operand or operator, in bytes read."""
GRAPH_COST = 1024


class Budget:
    """Ties the work of reading a file to its size.

    Flatbuffer tables and SPIR-V constants can refer to one another many times over, so a few kilobytes can
    describe gigabytes. Before a reader copies or expands anything, it reports the size of that work here.
    """

    def __init__(self, file_size: int, unpacked_size: int = 0) -> None:
        """Give `unpacked_size` too if `file_size` is less, as for a compressed file."""
        self._left_for_stored_data = _LAYERS_OF_STORED_DATA * unpacked_size
        self.spent = 0
        self._limit = _FREE_WORK + _WORK_PER_BYTE * file_size
        self._left_for_repeats = _WORK_FOR_REPEATS
        self._operators = 0

    def spend(self, work: int, section: str | None, offset: int | None) -> None:
        """Counts work that is about to be done. Raises `LimitError` if the total passes the limit."""
        self.spent += work
        if self.spent > self._limit:
            raise LimitError(
                f"its parts repeat or expand to over {_WORK_PER_BYTE} times the size of the file,"
                " which is past the limit on work",
                section=section,
                offset=offset,
            )

    def spend_on_stored_data(self, size: int, section: str | None, offset: int | None) -> None:
        """As `spend`, for bytes that lie in the file, such as weights. However well they compress, they are there."""
        free = min(size, self._left_for_stored_data)
        self._left_for_stored_data -= free
        self.spend(size - free, section, offset)

    def allow_repeat(self, work: int) -> None:
        """Raises the limit for reading a module again, as a sound VGF may run one in many segments."""
        allowed = min(work, self._left_for_repeats)
        self._left_for_repeats -= allowed
        self._limit += allowed

    def require_room(self, operators: int, section: str | None, offset: int | None) -> None:
        """Raises `LimitError` if this many more operators would pass the limit."""
        if self._operators + operators > MAX_OPERATORS:
            raise LimitError(f"more operators than the limit of {MAX_OPERATORS:,}", section=section, offset=offset)

    def count_operators(self, count: int, section: str | None, offset: int | None) -> None:
        """Counts operators that are about to be made. Raises `LimitError` if the total passes the limit."""
        self.require_room(count, section, offset)
        self._operators += count


def require_at_most(limit: int, found: int, what: str, section: str | None, offset: int | None) -> None:
    """Raises `LimitError` if `found` is above the limit. `what` names it in the message."""
    if found > limit:
        raise LimitError(f"{what} is {found:,}, above the limit of {limit:,}", section=section, offset=offset)
