"""Holds the operators of one graph to its targets: the one that the user gave, and the one that it declares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from vgf_adapter.conformance.findings import Fault, Finding, finding
from vgf_adapter.conformance.judge import Judgement
from vgf_adapter.conformance.operator_check import Demand
from vgf_adapter.conformance.target import Level, Target, in_order, is_known_word, parse_target
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph
from vgf_adapter.tosa import specification

_INT4 = "EXT-INT4"


class Device(NamedTuple):
    """What the user holds a model to. With no target, every profile and extension is allowed."""

    target: Target | None = None
    level: Level | None = None
    """None leaves it to the model, and to level none if the model states none."""

    @classmethod
    def of(cls, target: Target | None, level: Level | None) -> Device:
        """A level that is given overrides the target's."""
        return cls(target, level or (target.level if target else None))


class GraphTargets:
    """The targets and the level of one graph. `declared` is the target of the delegate that holds it."""

    def __init__(self, graph: Graph, device: Device, declared: str | None) -> None:
        self._level = device.level or "none"
        self._targets: dict[str, Target] = {}
        """By the words that name each in a message."""
        self._faults: dict[Judgement, tuple[Fault, ...]] = {}
        self.findings: list[Finding] = []
        """What there is to say of the targets themselves."""
        if device.target:
            self._targets[f"the target {device.target}"] = device.target
            self.findings += _unchecked_parts(device.target, "the target", None)
        elif graph.default_target:
            self._add_default(graph, graph.default_target, device.level)
        if declared is not None:
            self._add_declared(graph, declared, device.target)

    @property
    def is_draft(self) -> bool | None:
        """Whether every target is the 1.1 draft. None if there is no target."""
        return all(target.is_draft for target in self._targets.values()) if self._targets else None

    def faults(self, judgement: Judgement) -> tuple[Fault, ...]:
        """The operator's own faults, and those that it has on these targets."""
        faults = self._faults.get(judgement)
        if faults is None:
            level_faults = judgement.level_faults.get(self._level, ())
            faults = (*judgement.faults, *level_faults, *self._target_faults(judgement))
            self._faults[judgement] = faults
        return faults

    def _add_default(self, graph: Graph, stated: str, level: Level | None) -> None:
        """What a later MLIR may know is not checked. What we know, and cannot go together, is an error."""
        version, *words = stated.lower().split("+")
        try:
            target = parse_target(stated, tolerant=not all(map(is_known_word, words)))
        except UsageError as error:
            rule = "target.declared" if version in ("tosa-1.0", "tosa-1.1") else "not-checked.target"
            self.findings.append(finding(rule, f"the module's tosa.target_env cannot be used: {error}", graph))
            return
        self._targets[f"the module's target {target}"] = target
        self.findings += _unchecked_parts(target, "the module's target", graph)
        self._level = level or target.level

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

    def _target_faults(self, judgement: Judgement) -> Iterator[Fault]:
        """Each lack is reported for the first target that has it."""
        older = [name for name, target in self._targets.items() if not target.is_draft]
        if judgement.draft_feature and older:
            cause = f"needs the TOSA 1.1 draft; {older[0]} lacks it"
            yield Fault("target.version", f"{judgement.draft_feature} {cause}", cause)
            return
        for demand in judgement.demands:
            for name, target in self._targets.items():
                if not target.meets(demand.need):
                    yield _unmet(demand, target, name)
                    break


def _unchecked_parts(target: Target, name: str, graph: Graph | None) -> Iterator[Finding]:
    if target.other_parts:
        message = f"{name} {target} goes beyond TOSA ({', '.join(target.other_parts)}); only TOSA's rules are checked"
        yield finding("not-checked.target", message, graph)


def _unmet(demand: Demand, target: Target, name: str) -> Fault:
    options = [_missing(target, alternative) for alternative in demand.need]
    needed = " or ".join(" and ".join(option) for option in options)
    cause = f"needs {needed}; {name} lacks it"
    if demand.is_constant_rule:
        return Fault("target.compile-time-constant", f"{demand.why}, which {cause}", cause)
    lacks_profile = options[0][0] in specification.profiles()
    return Fault("target.profile" if lacks_profile else "target.extension", f"{demand.why} {cause}", cause)


def _missing(target: Target, wanted: tuple[str, ...]) -> list[str]:
    """An extension brings the profile that it extends."""
    parts, extended = target.parts, [specification.extensions(target.is_draft).get(name, []) for name in wanted]
    profiles = [options[0] for options in extended if options and parts.isdisjoint(options)]
    return in_order({*wanted, *profiles} - parts)
