"""A target file's rules on operators: which are forbidden, how many there may be, and which may run on the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from vgf_adapter.analysis.cost.macs import NOT_UNDERSTOOD
from vgf_adapter.conformance.cpu_operator_names import is_alike, is_known
from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.policy.subjects import Subject
from vgf_adapter.ir import Graph, Operator
from vgf_adapter.transforms.tosa_terms.custom import SHADER_DOMAIN


def operator_findings(subject: Subject) -> Iterator[Finding]:
    """The breaches of `[operators]` and `allow_shaders`."""
    rules = subject.policy.operators
    if rules.forbidden or rules.max:
        yield from _name_findings(subject)
        yield from _near_misses(subject)
        yield from subject.not_judged("the rules on operators", NOT_UNDERSTOOD, by_backends=True)
    if not subject.policy.allow_shaders:
        yield from _shader_findings(subject)
        yield from subject.not_judged("allow_shaders", ("foreign",))
    if rules.allowed_on_cpu is not None:
        yield from _cpu_findings(subject, rules.allowed_on_cpu)


def _name_findings(subject: Subject) -> Iterator[Finding]:
    rules = subject.policy.operators
    by_name: dict[str, list[tuple[Graph, Operator]]] = defaultdict(list)
    for graph, operator in subject.operators:
        name = operator.name.lower() if operator.kind == "executorch" else operator.name
        by_name[name].append((graph, operator))
        if name in rules.forbidden:
            yield finding("policy.forbidden-operator", f"{operator.name} is forbidden", graph, operator, "is forbidden")
    for name, most in rules.max.items():
        if len(by_name[name]) > most:
            message = f"{subject.name} has {len(by_name[name])} {name} operators; at most {most} are allowed"
            yield finding("policy.operator-count", message, *by_name[name][most])


def _near_misses(subject: Subject) -> Iterator[Finding]:
    """There is no list of a team's own kernels, so a slip in such a name shows only beside the program's calls."""
    rules = subject.policy.operators
    limited = dict.fromkeys([*rules.forbidden, *rules.max])
    on_cpu = {op.name.lower(): (graph, op) for graph, op in subject.operators if op.kind == "executorch"}
    unnamed = [name for name in on_cpu if "::" in name and name not in (*limited, *(rules.allowed_on_cpu or ()))]
    for name in limited:
        if "::" in name and name not in on_cpu and not is_known(name):
            for called in (other for other in unnamed if is_alike(name, other)):
                message = (
                    f"the rule on {name} does not cover this operator; did you mean '{called}'?"
                    " If not, name this one too, in operators.max or operators.allowed_on_cpu"
                )
                yield finding("policy.operator-name", message, *on_cpu[called])


def _shader_findings(subject: Subject) -> Iterator[Finding]:
    for graph, operator in subject.operators:
        if operator.kind == "shader" or operator.attributes.get("domain_name") == SHADER_DOMAIN:
            yield finding("policy.shader", "this is a shader, and allow_shaders is false", graph, operator)


def _cpu_findings(subject: Subject, allowed: list[str]) -> Iterator[Finding]:
    method, cause = subject.method, "runs on the CPU, and is not in allowed_on_cpu"
    if method is None:
        return
    for operator in method.graph.operators:
        if operator.is_cpu_call and operator.name.lower() not in allowed:
            yield finding("policy.cpu-operator", f"{operator.name} {cause}", method.graph, operator, cause)
    if backend := subject.other_backend:
        message = f"allowed_on_cpu cannot be judged, as {backend} may run operators there"
        yield subject.finding("policy.not-judged", message)
