"""The smallest target, and the operators that force each part of it."""

from __future__ import annotations

from collections import Counter, defaultdict

from vgf_adapter.conformance.findings import Reason, Requirements
from vgf_adapter.conformance.judge import Judgement
from vgf_adapter.conformance.operator_check import Demand
from vgf_adapter.conformance.target import DRAFT, Need, Target, in_order, smallest_target
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.text import location_text
from vgf_adapter.ir.types import is_float
from vgf_adapter.tosa import specification

Judged = list[tuple[Graph, Operator, Judgement]]
_LEVEL_NONE = "level none"


def requirements(model: Model, judged: Judged) -> Requirements:
    """What all the judged operators need together."""
    if not model.graphs:
        # A program without a VGF gives no ground for naming a profile.
        return Requirements("TOSA-1.0", (), (), "8k", (), complete=False)
    judgements = {judgement for _, _, judgement in judged}
    is_draft = any(judgement.draft_feature for judgement in judgements)
    # A model that TOSA 1.0 can express is told what it needs of 1.0, whichever version has judged it.
    demands = {each: each.demands if is_draft else (each.in_release or each).demands for each in judgements}
    needs = {demand.need for of_one in demands.values() for demand in of_one}
    has_floats = any(is_float(port.type.dtype) for port in model.inputs + model.outputs)
    target = smallest_target(sorted(needs), has_floats, is_draft)

    parts_by_need = {need: _forced_parts(target, need) for need in needs}
    parts_by_judgement = {each: _parts_forced_by(each, demands[each], parts_by_need) for each in judgements}
    forcing: dict[str, list[tuple[Graph, Operator]]] = defaultdict(list)
    for graph, operator, judgement in judged:
        for part in parts_by_judgement[judgement]:
            forcing[part].append((graph, operator))

    parts = in_order(target.parts)
    level_is_known = _LEVEL_NONE in forcing or all(judgement.level_is_known for judgement in judgements)
    all_are_counted = all(judgement.demands_are_complete for judgement in judgements)
    return Requirements(
        target=str(target),
        profiles=tuple(part for part in parts if part.startswith("PRO-")),
        extensions=tuple(part for part in parts if part.startswith("EXT-")),
        level="none" if _LEVEL_NONE in forcing else "8k",
        reasons=tuple(_reason(part, forcing[part]) for part in (DRAFT, *parts, _LEVEL_NONE) if part in forcing),
        complete=level_is_known and all_are_counted and not any(each.is_unread for each in model.delegates),
    )


def _parts_forced_by(
    judgement: Judgement, demands: tuple[Demand, ...], parts_by_need: dict[Need, set[str]]
) -> set[str]:
    parts = {part for demand in demands for part in parts_by_need[demand.need]}
    if judgement.level_faults:
        parts.add(_LEVEL_NONE)
    if judgement.draft_feature:
        parts.add(DRAFT)
    return parts


def _forced_parts(target: Target, need: Need) -> set[str]:
    """The parts of the target that the need could not do without, even if the other profile were added."""
    profiles, extensions = set(specification.profiles()), specification.extensions(target.is_draft)
    forced = set()
    for part in target.parts:
        left = (target.parts | profiles) - {part}
        left -= {name for name, extended in extensions.items() if left.isdisjoint(extended)}
        if not Target(frozenset(left)).meets(need):
            forced.add(part)
    return forced


def _reason(part: str, forcing: list[tuple[Graph, Operator]]) -> Reason:
    # A constant only follows the operator that uses it.
    working = [(graph, operator) for graph, operator in forcing if operator.name != "CONST"] or forcing
    graph, first = working[0]
    counts = dict(Counter(operator.name for _, operator in working).most_common())
    return Reason(part, counts, first.id, graph.id, location_text(first))
