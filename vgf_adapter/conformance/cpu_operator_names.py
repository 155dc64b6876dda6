"""Reads the names of CPU operators in a target file, and refuses those that would limit nothing."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection
from functools import cache

from vgf_adapter.ir.lookup import did_you_mean
from vgf_adapter.support.tables import load_table

_NAME = re.compile(r"\w+::\w+")
_SEPARATOR = re.compile(r"::|\.")
# What stands before an operator's name in `torch.nn.functional.relu`, `F.relu` and `exir_ops.edge.aten.relu.default`.
_PYTHON_PATH = ("torch", "ops", "nn", "functional", "f", "tensor", "at", "exir_ops", "edge")
_LEAST_LIKENESS = 0.75


def cpu_operator_name(text: str) -> str:
    """In lower case. Raises `ValueError`, with the name to write, for a spelling other than `library::operator`."""
    given = text.strip().lower()
    name = _meant(given)
    if name is None:
        raise ValueError(f"'{text}' is no name of a CPU operator; write one such as 'aten::sort'")
    if name != given:
        raise ValueError(f"'{text}' is no name of a CPU operator; {_fault(name) or f'write {name!r}'}")
    return name


def require_callable(names: Collection[str]) -> None:
    """Raises `ValueError` for the first CPU operator of a rule that an exported program would not call by that name.

    A team can keep an operator from being replaced. So it may be named, if the rule also names what it usually becomes.
    """
    for name in filter(_NAME.fullmatch, names):
        replacements = _replacements(name)
        if not (replacements and set(replacements) <= set(names)) and (fault := _fault(name)):
            raise ValueError(f"a rule on '{name}' would limit nothing: {fault}")


def is_known(name: str) -> bool:
    """Whether PyTorch or ExecuTorch has an operator of this name."""
    return name in _known_names()


def is_alike(name: str, other: str) -> bool:
    """Whether one may be a slip for the other, both in its library and in its own name."""
    return all(map(_words_are_alike, name.split("::"), other.split("::")))


def _words_are_alike(word: str, other: str) -> bool:
    return difflib.SequenceMatcher(None, word, other).ratio() >= _LEAST_LIKENESS


def _meant(given: str) -> str | None:
    """The name without its overload or Python's path to it."""
    words = _SEPARATOR.split(given)
    if len(words) < 2 or not all(word.isidentifier() for word in words):
        return None
    own = [word for word in words if word not in _PYTHON_PATH]
    if words[0] in _PYTHON_PATH and len(own) == 1:
        # A class such as `MaxPool2d` is spelled without the underscores of its function.
        spellings = (name for name in sorted(_known_names()) if name.replace("_", "") == f"aten::{own[0]}")
        return f"aten::{own[0]}" if is_known(f"aten::{own[0]}") else next(spellings, f"aten::{own[0]}")
    return "::".join((own if words[0] in _PYTHON_PATH else words)[:2]) or None


def _fault(name: str) -> str | None:
    """Why no program calls an operator of this name. Anyone can add kernels, in a library of their own."""
    table = load_table("cpu_operators")
    if replacements := _replacements(name):
        return f"export replaces {name}, so write {', '.join(map(repr, replacements))}"
    if name in table["replaced"]:
        return f"export replaces {name} with other operators; `vgf-adapter inspect` shows those that a program calls"
    if is_known(name):
        return None
    library, _, function = name.partition("::")
    libraries = {known.partition("::")[0] for known in table["kept"]}
    if library in libraries:
        same = [known for known in table["kept"] if known.endswith(f"::{function}")]
        hint = did_you_mean(name, same[:1], least_likeness=0) or did_you_mean(name, _known_names(), least_likeness=0.8)
        return f"{library} has no operator '{function}'{hint or '; a kernel of your own is named with its own library'}"
    for known in sorted(libraries):
        if _words_are_alike(library, known) and is_known(f"{known}::{function}"):
            return f"did you mean '{known}::{function}'?"
    return None


def _replacements(name: str) -> list[str]:
    """Empty if export keeps the operator, or if we do not know what it becomes."""
    replaced: dict[str, str] = load_table("cpu_operators")["replaced"]
    return replaced.get(name, "").split()


@cache
def _known_names() -> frozenset[str]:
    table = load_table("cpu_operators")
    return frozenset((*table["kept"], *table["replaced"]))
