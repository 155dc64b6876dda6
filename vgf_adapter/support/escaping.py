"""Keeps text from a model file as text, wherever it is written."""

import re
import sys

JSON_HASH, XML_HASH, MLIR_HASH = b"\\u0023", b"&#35;", b"\\23"
"""How each format can spell `#` inside a string. HTML and DOT spell it as XML does."""

# GitHub's runner obeys a line that starts with `::`, even after spaces, and a terminal can wrap a line at any word.
_LEADING_COLONS = r"(?<!\S):(?=:)"
# Anywhere in a line, GitHub obeys `##[`, Azure `##vso[`, and TeamCity `##teamcity[`.
_HASH_COMMAND = r"(##[A-Za-z]*)\["
_MARKDOWN_SYNTAX = rf"[\\`*\[\]<>|~&#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|{_LEADING_COLONS}"


def printable(text: str) -> str:
    """One line that is safe for a terminal and for XML: control characters become escapes such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode("ascii") for c in text)


def log_line(text: str) -> str:
    """One printable line that no CI runner takes for a command: a backslash breaks up `::` and `##[`."""
    line = printable(text)
    if "::" in line:
        line = re.sub(_LEADING_COLONS, r"\\:", line)
    return re.sub(_HASH_COMMAND, r"\1\\[", line) if "##" in line else line


def without_log_commands(document: bytes, hash_spelling: bytes) -> bytes:
    """A document that decodes to the same, but holds no `##[` for a CI runner to obey when it is printed."""
    if b"##" not in document:
        return document
    return re.sub(_HASH_COMMAND.encode(), lambda found: b"#" + hash_spelling + found[0][2:], document)


def markdown(text: str) -> str:
    """Text for a Markdown paragraph or a table cell."""
    return re.sub(_MARKDOWN_SYNTAX, r"\\\g<0>", printable(text))


def shell_word(text: str) -> str:
    """One argument of a command that we print for the user to run, quoted for this system's shells."""
    if sys.platform != "win32":
        import shlex

        return shlex.quote(text)
    # Inside double quotes, cmd or PowerShell still acts on these, and no escape suits both.
    if re.search(r'["$`%!\u201c-\u201e]', text):
        return "NAME"
    return text if re.fullmatch(r"[\w./\\:-]+", text, re.ASCII) else f'"{text}"'


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters, ending in `...` if some were cut."""
    return text if len(text) <= limit else text[: limit - 3] + "..."
