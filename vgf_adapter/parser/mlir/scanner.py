"""MLIR text without its long hex strings, which hold the weights, and a position in it that rests on a token."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import TypeVar

from vgf_adapter.errors import LimitError, ReadError
from vgf_adapter.ir.stored import CHUNK_BYTES, StoredBytes
from vgf_adapter.parser.detection import as_utf8
from vgf_adapter.support.escaping import shortened

MAX_TEXT_BYTES = 1 << 30
"""Not counting the long hex strings."""

_HEX_OPENING = b'"0x'
_HEX_DIGITS = b"0123456789abcdefABCDEF"
_LONG_HEX_DIGITS = 256
# After a backslash, a quote opens nothing: it is in the middle of a string.
_LONG_HEX_START = re.compile(rb'"0x(?<!\\"0x)[%b]{%d}' % (_HEX_DIGITS, _LONG_HEX_DIGITS))


class Text:
    """What the parser reads. Every line ends with `\\n`, and a long hex string is cut down to `"0x"`."""

    def __init__(self, stored: StoredBytes) -> None:
        self.cut_digits: dict[int, StoredBytes] = {}
        """The digits that were cut out, by the position in `content` that they had."""
        if bytes(stored[:2]) in (b"\xff\xfe", b"\xfe\xff"):
            stored = memoryview(as_utf8(bytes(stored)))
        pieces: list[str] = []
        length = 0
        kept_from = 3 if bytes(stored[:3]) == b"\xef\xbb\xbf" else 0
        for start, stop in [*_long_hex_runs(stored), (len(stored), len(stored))]:
            if length + start - kept_from > MAX_TEXT_BYTES:
                raise LimitError(f"the text is over the limit of {MAX_TEXT_BYTES >> 30} GiB, without its hex strings")
            piece = str(bytes(stored[kept_from:start]), "utf-8", "surrogateescape")
            pieces.append(piece.replace("\r\n", "\n").replace("\r", "\n"))
            length += len(pieces[-1])
            if stop > start:
                self.cut_digits[length] = stored[start:stop]
            kept_from = stop
        self.content = "".join(pieces)
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", self.content))]

    def line(self, position: int) -> int:
        """The line of a position in `content`, counted from 1."""
        return bisect_right(self._line_starts, position)

    def place(self, position: int) -> str:
        """Such as `line 3, column 14`, as an editor shows the file."""
        line = self.line(position)
        line_start = self._line_starts[line - 1]
        cut = sum(len(digits) for at, digits in self.cut_digits.items() if line_start <= at <= position)
        return f"line {line}, column {position - line_start + cut + 1}"


def _long_hex_runs(stored: StoredBytes) -> Iterator[tuple[int, int]]:
    """Where the digits of each long hex string start and stop. Only a chunk of the file is in memory at a time."""
    position = 0
    overlap = len(_HEX_OPENING) + _LONG_HEX_DIGITS
    for chunk_start in range(0, len(stored), CHUNK_BYTES):
        if position >= chunk_start + CHUNK_BYTES:
            continue
        chunk = bytes(stored[chunk_start : chunk_start + CHUNK_BYTES + overlap])
        while opening := _LONG_HEX_START.search(chunk, max(position - chunk_start, 0)):
            start = chunk_start + opening.start() + len(_HEX_OPENING)
            position = _end_of_digits(stored, start)
            yield start, position


def _end_of_digits(stored: StoredBytes, position: int) -> int:
    step = 4 * _LONG_HEX_DIGITS
    while chunk := bytes(stored[position : position + step]):
        # Deleting the digits is many times faster than matching them.
        if others := chunk.translate(None, _HEX_DIGITS):
            return position + chunk.index(others[0])
        position += len(chunk)
        step = min(2 * step, CHUNK_BYTES)
    return position


Item = TypeVar("Item")

MAX_NESTING = 100
"""Of regions, lists, dictionaries and function types together."""

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_SPACE = r"\s*(?://[^\n]*\s*)*"
_SKIP_SPACE = re.compile(_SPACE).match
_CLOSING = {"<": ">", "(": ")", "[": "]", "{": "}"}
# The last three are an arrow and the comparisons of an affine set, which are no brackets.
_BRACKET = re.compile(rf'{STRING}|//[^\n]*|->| >=| <=|[<>()\[\]{{}}"]')
_FOUND = re.compile(r"[%@#!^]?[\w$.-]+|.", re.DOTALL)


def token(pattern: str) -> re.Pattern[str]:
    """A pattern for `Scanner.match`: group 1 is the token, and the space and comments after it are passed over."""
    return re.compile(f"({pattern}){_SPACE}")


class Scanner:
    """Takes tokens from the text, and makes the errors that say where it went wrong."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.content = text.content
        self.position = 0
        self._depth = 0
        self.move_to(0)

    def move_to(self, position: int) -> None:
        """Goes to the first token at or after `position`."""
        space = _SKIP_SPACE(self.content, position)
        self.position = space.end() if space else position

    @property
    def at_end(self) -> bool:
        """Whether nothing is left."""
        return self.position >= len(self.content)

    def at(self, symbol: str) -> bool:
        """Whether the text goes on with `symbol`."""
        return self.content.startswith(symbol, self.position)

    def looks_at(self, pattern: re.Pattern[str]) -> bool:
        """Whether the text goes on with `pattern`. Nothing is passed."""
        return pattern.match(self.content, self.position) is not None

    def take(self, symbol: str) -> bool:
        """Passes `symbol` if it comes next."""
        if not self.content.startswith(symbol, self.position):
            return False
        self.move_to(self.position + len(symbol))
        return True

    def expect(self, symbol: str, purpose: str = "") -> None:
        """Passes `symbol`, which must come next."""
        if not self.take(symbol):
            raise self.error(f"'{symbol}' {purpose}".rstrip())

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Passes a token if one of this kind comes next."""
        found = pattern.match(self.content, self.position)
        if found:
            self.position = found.end()
        return found

    def require(self, pattern: re.Pattern[str], expected: str) -> str:
        """Passes and returns a token of this kind, which must come next."""
        found = self.match(pattern)
        if found is None:
            raise self.error(expected)
        return found[1]

    def items(self, closing: str, item: Callable[[], Item]) -> list[Item]:
        """Items with commas between them, up to and past the closing bracket."""
        if self.take(closing):
            return []
        self.descend()
        found = [item()]
        while self.take(","):
            found.append(item())
        if not self.take(closing):
            raise self.error(f"',' or '{closing}'")
        self.ascend()
        return found

    def bracketed(self) -> str:
        """Passes the opening bracket that comes next and all up to its partner, and returns that with both."""
        start = self.position
        awaited: list[str] = []
        for found in _BRACKET.finditer(self.content, start):
            symbol = found[0]
            if symbol in _CLOSING:
                awaited.append(_CLOSING[symbol])
            elif symbol == awaited[-1]:
                awaited.pop()
            elif len(symbol) == 1:
                raise self.error(f"'{awaited[-1]}'", found.start())
            if not awaited:
                self.move_to(found.end())
                return self.content[start : found.end()]
        raise self.error(f"'{awaited[-1]}'", len(self.content))

    def descend(self) -> None:
        """Counts one more level of nesting."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            place = self.text.place(self.position)
            raise LimitError(f"the text is nested deeper than the limit of {MAX_NESTING} levels", section=place)

    def ascend(self) -> None:
        """Leaves a level of nesting."""
        self._depth -= 1

    def error(self, expected: str, position: int | None = None) -> ReadError:
        """A syntax error that says what should have come, and what did."""
        position = self.position if position is None else position
        found = _FOUND.match(self.content, position)
        if found is None:
            return self.fault(f"expected {expected}, but the file ends; it may be cut short", position)
        if found[0] == '"' and not re.compile(STRING).match(self.content, position):
            return self.fault("this string has no closing '\"' on its line", position)
        shown = found[0].encode("utf-8", "replace").decode()
        return self.fault(f"expected {expected}, but found '{shortened(shown, 40)}'", position)

    def fault(self, reason: str, position: int) -> ReadError:
        """An error at a position."""
        return ReadError(reason, section=self.text.place(position))
