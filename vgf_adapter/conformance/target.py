"""TOSA targets, spelled as ExecuTorch spells them: `TOSA-1.0+INT+int16+8k`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir.lookup import did_you_mean
from vgf_adapter.tosa import specification

Level = Literal["8k", "none"]
Need = tuple[tuple[str, ...], ...]
"""Alternatives, each a set of profiles and extensions."""

DRAFT = "TOSA-1.1"

_SHORT_NAMES = {"EXT-CONTROLFLOW": "cf", "EXT-VARIABLE": "var"}
_VENDOR_SUBSETS = ("u55", "u85")
# ExecuTorch takes these for TOSA-1.1, though the draft that we follow has no such extensions.
_BEYOND_THE_DRAFT = ("random", "blockscale_ue5m3")
_MX = "EXT-MX"
"""How the extensions for block scales start. ExecuTorch has one word for them all, `mxfp`."""
_VERSION = re.compile(r"tosa-0*1(?:\.(?:0+|0*(?P<draft>1))(?:\.\d+)*)?")


class Target(NamedTuple):
    """What a device implements."""

    parts: frozenset[str]
    """The profiles and extensions, by their names in the specification."""
    level: Level = "none"
    is_draft: bool = False
    """Whether its version is 1.1."""
    other_parts: tuple[str, ...] = ()
    """The words that its version does not define, such as `u55`."""
    as_given: str | None = None
    """How the user or the file spelled it."""

    def __str__(self) -> str:
        version = DRAFT if self.is_draft else "TOSA-1.0"
        return self.as_given or "+".join([version, *dict.fromkeys(map(_spelling, in_order(self.parts)))])

    def meets(self, need: Need) -> bool:
        """Whether it has all the parts of one of the alternatives."""
        return any(self.parts.issuperset(alternative) for alternative in need)


def in_order(parts: Iterable[str]) -> list[str]:
    """Profiles first, then extensions as TOSA 1.0 lists them, then those of the draft."""
    wanted, released = set(parts), (*specification.profiles(), *specification.extensions())
    return [part for part in released if part in wanted] + sorted(wanted.difference(released))


def _spelling(part: str) -> str:
    if part.startswith(_MX):
        return "mxfp"
    return part[4:] if part.startswith("PRO-") else _SHORT_NAMES.get(part, part[4:].lower())


@cache
def _spellings(is_draft: bool) -> dict[str, set[str]]:
    """The parts that each word names: ExecuTorch's words, tosa-opt's and the specification's."""
    parts: dict[str, set[str]] = {}
    for part in (*specification.profiles(), *specification.extensions(is_draft)):
        for word in (_spelling(part), part[4:].replace("-", "_"), part):
            parts.setdefault(word.lower(), set()).add(part)
    return parts


def parse_target(text: str, tolerant: bool = False) -> Target:
    """In any letter case. A `tolerant` parse, for what a file declares, sets unknown words aside."""
    version, *words = (word.strip() for word in text.lower().split("+"))
    if not (match := _VERSION.fullmatch(version)):
        raise UsageError(f"'{text}' is no target; give one such as TOSA-1.0+INT+int16, or an existing target file")
    is_draft = match["draft"] is not None
    spellings = _spellings(is_draft)
    parts = {part for word in words for part in spellings.get(word, ())}
    other_parts = tuple(word for word in words if word not in (*spellings, "8k", "none"))
    if not tolerant:
        for word in other_parts:
            _require_known(word, is_draft)
    if parts.isdisjoint(specification.profiles()):
        raise UsageError(f"the target '{text}' names no profile; add +INT, +FP or both")
    for extension, profiles in specification.extensions(is_draft).items():
        if extension in parts and parts.isdisjoint(profiles):
            if not tolerant:
                raise UsageError(f"+{_spelling(extension)} extends +{_spelling(profiles[0])}, which '{text}' lacks")
            parts.remove(extension)
    return Target(frozenset(parts), "8k" if "8k" in words else "none", is_draft, other_parts, text.strip())


def is_known_word(word: str) -> bool:
    """Whether a part of a target, in lower case, means something in some version."""
    return word in ("8k", "none", *_VENDOR_SUBSETS, *_BEYOND_THE_DRAFT, *_spellings(False)) or word in _spellings(True)


def _require_known(word: str, is_draft: bool) -> None:
    if not is_known_word(word):
        parts = in_order((*specification.profiles(), *specification.extensions(draft=True)))
        known = [*dict.fromkeys(map(_spelling, parts)), *_BEYOND_THE_DRAFT, "u55", "8k"]
        raise UsageError(f"the target has the unknown part '{word}'{suggestion(word, known)}")
    if word not in _VENDOR_SUBSETS and not is_draft:
        raise UsageError(f"+{word} belongs to the 1.1 draft; start the target with {DRAFT}")


def parse_level(text: str) -> Level:
    """In any letter case."""
    if text.lower() not in ("8k", "none"):
        raise UsageError(f"the level is '8k' or 'none', not '{text}'")
    return "8k" if text.lower() == "8k" else "none"


def suggestion(word: str, known: list[str]) -> str:
    """The end of a message about a word that is not known."""
    return did_you_mean(word, known) or (f"; choose from {', '.join(known)}" if len(known) <= 20 else "")


def smallest_target(needs: Iterable[Need], prefer_float: bool, is_draft: bool = False) -> Target:
    """One profile if one will do, and only the extensions that are needed."""
    needs, extensions = list(needs), specification.extensions(is_draft)
    singles = [{profile} for profile in specification.profiles()]
    if prefer_float:
        singles.reverse()
    for profiles in (*singles, set(specification.profiles())):
        available = profiles | {name for name, extended in extensions.items() if profiles.intersection(extended)}
        choices = [[parts for parts in need if available.issuperset(parts)] for need in needs]
        if all(choices):
            break
    return Target(frozenset(profiles.union(*(min(options, key=len) for options in choices))), is_draft=is_draft)
