"""Holds the operators of one graph to its targets: the one that the user gave, and the one that it declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from vgf_adapter.conformance.findings import Fault, Finding, finding
from vgf_adapter.conformance.judge import Judgement
from vgf_adapter.conformance.operator_check import Demand
from vgf_adapter.conformance.target import DRAFT, Level, Target, in_order, parse_target
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph
from vgf_adapter.tosa import specification

_INT4 = "EXT-INT4"


class Device(NamedTuple):
    """What the user holds a model to. With no target, every profile and extension is allowed."""

    target: Target | None = None
    level: Level = "none"

    @classmethod
    def of(cls, target: Target | None, level: Level | None) -> Device:
        """A level that is given overrides the target's."""
        return cls(target, level or (target.level if target else "none"))


class GraphTargets:
    """The targets and the level of one graph. `declared` is the target of the delegate that holds it."""

    def __init__(self, graph: Graph, device: Device, declared: str | None) -> None:
        self._level = device.level
        self._targets: dict[str, Target] = {}
        """By the words that name each in a message."""
        self._faults: dict[Judgement, tuple[Fault, ...]] = {}
        self.findings: list[Finding] = []
        """What there is to say of the targets themselves."""
        if device.target:
            self._targets[f"the target {device.target}"] = device.target
            self.findings += _unchecked_parts(device.target, "the target", None)
        if declared is not None:
            self._add_declared(graph, declared, device.target)

    def faults(self, judgement: Judgement) -> tuple[Fault, ...]:
        """The operator's own faults, and those that it has on these targets."""
        faults = self._faults.get(judgement)
        if faults is None:
            level_faults = judgement.level_faults.get(self._level, ())
            faults = (*self._own_faults(judgement), *level_faults, *self._target_faults(judgement))
            self._faults[judgement] = faults
        return faults

    def _add_declared(self, graph: Graph, declared: str, given: Target | None) -> None:
        try:
            target = parse_target(declared, tolerant=True)
        except UsageError:
            self.findings.append(finding("not-checked.target", f"the declared target '{declared}' is unknown", graph))
            return
        self._targets[f"the declared target {target}"] = target
        self.findings += _unchecked_parts(target, "the declared target", graph)
        if target.level == "8k":
            self._level = "8k"
        if _INT4 in target.parts and graph.encoding == "spirv":
            message = "the delegate declares +int4; a VGF stores int4 as int8, so it cannot show whether it needs that"
            if given and _INT4 not in given.parts:
                self.findings.append(finding("not-checked.target", f"{message}, and {given} lacks it", graph))
            else:
                self.findings.append(finding("program.int4", message, graph))

    def _own_faults(self, judgement: Judgement) -> Iterator[Fault]:
        """The tables of 1.0 cannot condemn types that the draft may allow, if every target has the draft."""
        need, targets = judgement.draft_types_need, self._targets.values()
        may_be_allowed = need is not None and all(t.is_draft and need.issubset(t.other_parts) for t in targets)
        for fault in judgement.faults:
            if fault.rule == "operand.type" and targets and may_be_allowed:
                yield Fault("not-checked.operator", f"TOSA 1.0 lacks these types, and those of {DRAFT} are not checked")
            else:
                yield fault

    def _target_faults(self, judgement: Judgement) -> Iterator[Fault]:
        """Each lack is reported for the first target that has it."""
        older = [name for name, target in self._targets.items() if not target.is_draft]
        if judgement.draft_feature and older:
            cause = f"needs the TOSA 1.1 draft; {older[0]} lacks it"
            yield Fault("target.version", f"{judgement.draft_feature} {cause}", cause)
        for demand in judgement.demands:
            for name, target in self._targets.items():
                if not target.meets(demand.need):
                    yield _unmet(demand, target, name)
                    break


def _unchecked_parts(target: Target, name: str, graph: Graph | None) -> Iterator[Finding]:
    words = [DRAFT, *target.other_parts] if target.is_draft else target.other_parts
    if words:
        message = f"{name} {target} goes beyond TOSA 1.0 ({', '.join(words)}); only the rules of 1.0 are checked"
        yield finding("not-checked.target", message, graph)


def _unmet(demand: Demand, target: Target, name: str) -> Fault:
    options = [_missing(target.parts, alternative) for alternative in demand.need]
    needed = " or ".join(" and ".join(option) for option in options)
    cause = f"needs {needed}; {name} lacks it"
    if demand.is_constant_rule:
        return Fault("target.compile-time-constant", f"{demand.why}, which {cause}", cause)
    lacks_profile = options[0][0] in specification.profiles()
    return Fault("target.profile" if lacks_profile else "target.extension", f"{demand.why} {cause}", cause)


def _missing(parts: frozenset[str], wanted: tuple[str, ...]) -> list[str]:
    """An extension brings the profile that it extends."""
    extended = [specification.extensions().get(name, []) for name in wanted]
    profiles = [options[0] for options in extended if options and parts.isdisjoint(options)]
    return in_order({*wanted, *profiles} - parts)
