"""Holds a model to a target file: to its target, and to its budgets and other rules that go beyond TOSA."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vgf_adapter.analysis.cost import EntryCost
from vgf_adapter.analysis.cost.figures import largest
from vgf_adapter.analysis.cost.macs import NOT_UNDERSTOOD, does_macs, is_counted_kernel
from vgf_adapter.conformance.checker import check_model
from vgf_adapter.conformance.cpu_operator_names import is_alike, is_known
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import BudgetUse, CheckResult, Finding, check_result, finding
from vgf_adapter.conformance.graph_targets import Device
from vgf_adapter.conformance.target import Level, parse_level, parse_target
from vgf_adapter.conformance.target_file import ExpectedPort, ModelRules, Policy
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Delegate, Entry, Graph, Method, Model, Operator, Port
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.types import is_float, shape_text
from vgf_adapter.ir.walk import walk
from vgf_adapter.support.units import listed, plural
from vgf_adapter.transforms.tosa_terms import SHADER_DOMAIN

_BACKENDS_WITHOUT_SHADERS = ("EthosUBackend", "XnnpackBackend")


def check_with_target_file(facts: ModelFacts, file: ModelRules, level: Level | None) -> CheckResult:
    """`level` overrides every level in the file."""
    model = facts.model
    method_devices = {name: _device(file.for_method(name), level) for name in file.methods}
    result = check_model(model, _device(file, level), method_devices)
    held = _subjects(model, file)
    # The rule on `allowed_on_cpu` judges each CPU operator, one way or the other.
    judged_on_cpu = {s.method.graph.id for s in held if s.method and s.policy.operators.allowed_on_cpu is not None}
    findings = [f for f in result.findings if f.rule != "not-checked.cpu" or f.graph not in judged_on_cpu]
    budgets: list[BudgetUse] = []
    for subject in held:
        uses, breaches = _judge_budgets(facts, subject)
        budgets += uses
        findings += [*_operator_findings(subject), *breaches, *_other_findings(facts, subject)]
    findings += _absent_methods(model, file)
    return replace(check_result(model, result.requires, findings), budgets=tuple(budgets))


def _device(policy: Policy, level: Level | None) -> Device:
    target = None if policy.target is None else parse_target(policy.target)
    return Device.of(target, level or (parse_level(policy.level) if policy.level else None))


def _other_findings(facts: ModelFacts, subject: Subject) -> Iterator[Finding]:
    yield from _interface_findings(subject)
    yield from _advice_findings(facts, subject)
    if not (subject.policy.allow_dynamic_shapes or subject.has_illegal_size):
        yield from _dynamic_shape_findings(subject)


def _absent_methods(model: Model, file: ModelRules) -> Iterator[Finding]:
    """A misspelt name must not switch a method's rules off."""
    names = [method.name for method in model.methods]
    for name in file.methods:
        if name not in names:
            has = f"has {listed(names, 10)}" if names else "is no ExecuTorch program"
            yield finding("policy.interface", f"the target file has rules for the method '{name}', but the model {has}")


@dataclass(frozen=True, slots=True)
class Subject:
    """One thing that is judged, and the rules for it."""

    policy: Policy
    entries: list[Entry]
    """One method of a program, or all entries of another model."""
    has_illegal_size: bool
    """If so, the model fails for that, and the sizes that it leaves unknown are no further faults."""

    @property
    def method(self) -> Method | None:
        """The method, if the subject is one."""
        return next((entry for entry in self.entries if isinstance(entry, Method)), None)

    @property
    def graphs(self) -> list[Graph]:
        """Those of its entries, and the delegates and regions that they call."""
        return walk(entry.graph for entry in self.entries)

    @property
    def delegates(self) -> list[Delegate]:
        """Those of its entries."""
        return [delegate for entry in self.entries for delegate in entry.delegates]

    @property
    def name(self) -> str:
        """For messages."""
        return f"method '{self.method.name}'" if self.method else "the model"

    @property
    def operators(self) -> Iterator[tuple[Graph, Operator]]:
        """With their graphs, and with the declarations."""
        return ((graph, operator) for graph in self.graphs for operator in graph.operators + graph.declarations)

    def port_name(self, port: Port) -> str:
        """A method's inputs and outputs have no names, so they go by their node ids, as in `inspect`."""
        return port.resource.id if self.method else port.name

    def finding(self, rule: str, message: str) -> Finding:
        """A finding on the whole subject."""
        return finding(rule, message, self.method.graph if self.method else None)

    def not_judged(self, keys: str, hiding_kinds: tuple[str, ...], by_backends: bool = False) -> Iterator[Finding]:
        """One finding if a part that cannot be read could hide a breach of the rules with these keys.

        Such parts are an unread delegate, an operator of one of the kinds, and, `by_backends`, another backend.
        """
        start = f"{keys} cannot be judged, as"
        for graph, operator in self.operators:
            if operator.kind in hiding_kinds:
                what = "module cannot be read" if operator.kind == "placeholder" else "operator is not understood"
                yield finding("policy.not-judged", f"{start} this {what}", graph, operator)
                return
        if any(delegate.is_unread for delegate in self.delegates):
            yield self.finding("policy.not-judged", f"{start} a delegate cannot be read")
        elif by_backends and (backend := self.other_backend):
            yield self.finding("policy.not-judged", f"{start} the work of {backend} cannot be seen")

    @property
    def other_backend(self) -> str | None:
        """The name of a backend that the method uses, and whose data we do not read."""
        return next((delegate.backend for delegate in self.delegates if not delegate.holds_tosa), None)


def _subjects(model: Model, file: ModelRules) -> list[Subject]:
    """Each method is judged alone. One that only returns a constant is judged only if the file names it."""
    has_illegal_size = any(warning.code == "illegal-size" for warning in model.warnings)
    if not model.methods:
        return [Subject(file, model.entries, has_illegal_size)]
    judged = [method for method in model.methods if method.does_work or method.name in file.methods] or model.methods
    return [Subject(file.for_method(method.name), [method], has_illegal_size) for method in judged]


def _judge_budgets(facts: ModelFacts, subject: Subject) -> tuple[list[BudgetUse], list[Finding]]:
    """A cost that is over its budget is an error, and so is one that is unknown."""
    limits = subject.policy.budgets.model_dump(exclude_none=True)
    if not limits:
        return [], []
    cost = EntryCost(facts.cost, subject.entries)
    figures, method = _budgeted_figures(cost, subject), subject.method
    uses = [BudgetUse(key, method.name if method else None, limit, figures[key]) for key, limit in limits.items()]
    findings = []
    for use in uses:
        if use.value is None and not subject.has_illegal_size:
            message = f"{use.key} has a budget of {use.limit:,}, but is unknown: {'; '.join(cost.unknown_reasons)}"
            findings.append(subject.finding("policy.not-judged", message))
        elif use.value is not None and use.value > use.limit:
            message = f"{use.key} is {use.value:,}, which is {use.value - use.limit:,} over the budget of {use.limit:,}"
            findings.append(subject.finding("policy.budget", message))
    return uses, findings


def _budgeted_figures(cost: EntryCost, subject: Subject) -> dict[str, int | None]:
    """The figure that each budget limits."""
    planned = [entry.planned_bytes or 0 for entry in subject.entries]
    calls_in_a_loop = any(call.call and call.call.runs == "unknown" for call in cost.delegate_calls)
    return {
        "macs": cost.macs,
        "constant_bytes": cost.constant_bytes,
        "peak_activation_bytes": largest([cost.peak_activation_bytes, *planned]),
        "float_macs": cost.float_macs,
        # Another backend may run on the CPU, as XNNPACK does.
        "cpu_macs": None if subject.other_backend else cost.cpu_macs,
        "delegates": None if calls_in_a_loop else len(cost.delegate_calls),
    }


def _operator_findings(subject: Subject) -> Iterator[Finding]:
    """The breaches of `[operators]` and `allow_shaders`."""
    rules = subject.policy.operators
    if rules.forbidden or rules.max:
        yield from _name_findings(subject)
        yield from _near_misses(subject)
        yield from subject.not_judged("the rules on operators", NOT_UNDERSTOOD, by_backends=True)
    if not subject.policy.allow_shaders:
        yield from _shader_findings(subject)
        yield from subject.not_judged("allow_shaders", ("foreign",))
        unseen = [each.backend for each in subject.delegates if not each.holds_tosa]
        for backend in [name for name in unseen if name not in _BACKENDS_WITHOUT_SHADERS][:1]:
            yield subject.finding("policy.not-judged", f"allow_shaders cannot be judged, as {backend} may run shaders")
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


def _interface_findings(subject: Subject) -> Iterator[Finding]:
    """Where the inputs and outputs are not those of `[[inputs]]` and `[[outputs]]`."""
    policy, graphs = subject.policy, [entry.graph for entry in subject.entries]
    if policy.inputs is not None:
        yield from _port_findings(subject, "input", {port: g for g in graphs for port in g.inputs}, policy.inputs)
    if policy.outputs is not None:
        yield from _port_findings(subject, "output", {port: g for g in graphs for port in g.outputs}, policy.outputs)


def _port_findings(
    subject: Subject, side: str, graph_by_port: dict[Port, Graph], expected: Sequence[ExpectedPort]
) -> Iterator[Finding]:
    ports = list(graph_by_port)
    if len(ports) != len(expected):
        message = f"{subject.name} has {plural(len(ports), side)}, but the target file lists {len(expected)}"
        yield subject.finding("policy.interface", message)
        return
    for port, position in zip(ports, _entry_positions(subject, ports, expected), strict=True):
        if problems := list(_problems(subject, port, expected[position])):
            message = f"{side} '{port.name or port.resource.id}' {' and '.join(problems)}"
            yield finding("policy.interface", message, graph_by_port[port], port.resource.id)


def _entry_positions(subject: Subject, ports: Sequence[Port], expected: Sequence[ExpectedPort]) -> list[int]:
    """For each port, the position of its entry: by name where that can be, and the rest in order.

    There must be as many entries as ports.
    """
    by_name: dict[Port, int] = {}
    left = []
    for position, entry in enumerate(expected):
        named = [port for port in ports if subject.port_name(port) == entry.name and port not in by_name]
        if named:
            by_name[named[0]] = position
        else:
            left.append(position)
    in_order = iter(left)
    return [by_name[port] if port in by_name else next(in_order) for port in ports]


def _problems(subject: Subject, port: Port, wanted: ExpectedPort) -> Iterator[str]:
    name = subject.port_name(port)
    if wanted.name not in (None, name):
        yield f"is named '{name}', not '{wanted.name}'"
    if wanted.dtype not in (None, port.type.dtype):
        yield f"is {port.type.dtype}, not {wanted.dtype}"
    if subject.has_illegal_size and port.type.element_count is None:
        return
    if wanted.shape is not None and not _fits(port.type.shape, wanted.shape):
        yield f"has the shape {shape_text(port.type.shape)}, not {shape_text(tuple(wanted.shape))}"


def _fits(shape: tuple[int | None, ...] | None, wanted: list[int | None]) -> bool:
    if shape is None or len(shape) != len(wanted):
        return False
    return all(extent is None or extent == found for found, extent in zip(shape, wanted, strict=True))


def _dynamic_shape_findings(subject: Subject) -> Iterator[Finding]:
    """Where the dynamic shapes start, not every operator that they reach."""
    rule, ending = "policy.dynamic-shape", "and allow_dynamic_shapes is false"
    for graph in subject.graphs:
        for port in graph.inputs:
            if port.type.element_count is None:
                name = port.name or port.resource.id
                yield finding(rule, f"input '{name}' is {port.type}, {ending}", graph, port.resource.id)
        for operator in graph.operators:
            dynamic = [value.type for value in operator.outputs if value.type.element_count is None]
            if dynamic and all(value.type.element_count is not None for value in operator.inputs):
                yield finding(rule, f"the output is {dynamic[0]}, {ending}", graph, operator)
    yield from subject.not_judged("allow_dynamic_shapes", ("placeholder",))


_Shapes = dict[tuple[Graph, str], tuple[int, ...]]
"""By the graph and the node id of each input."""


def at_checked_sizes(model: Model, file: ModelRules) -> Model:
    """Raises `UsageError` if a `check_at` contradicts its input. Inputs that are static keep their sizes."""
    shapes: _Shapes = {}
    for subject in _subjects(model, file):
        shapes |= _wanted_shapes(subject)
    if not shapes:
        return model
    from vgf_adapter.transforms.shapes import bind_inputs

    try:
        return bind_inputs(model, shapes)
    except UsageError as error:
        raise UsageError(f"the target file's check_at does not fit: {error.reason}") from error


def _wanted_shapes(subject: Subject) -> _Shapes:
    """There are none if the entries differ from the inputs in number, which is a finding of its own."""
    entries = subject.policy.inputs or []
    graph_by_port = {port: entry.graph for entry in subject.entries for port in entry.graph.inputs}
    ports = list(graph_by_port)
    if len(entries) != len(ports):
        return {}
    shapes = {}
    for port, position in zip(ports, _entry_positions(subject, ports, entries), strict=True):
        shape = entries[position].check_at
        if shape is not None and port.type.element_count is None:
            shapes[graph_by_port[port], port.resource.id] = tuple(shape)
    return shapes


_KEY = "advice.forbidden"
_ADVICE_ON_WEIGHTS = {"advice.overflow", "advice.duplicate-constant"}


def _advice_findings(facts: ModelFacts, subject: Subject) -> Iterator[Finding]:
    """Advice is silent on what could not be read, so there the rule is not judged."""
    forbidden = subject.policy.advice.forbidden
    if not forbidden:
        return
    graph_ids = _advised_graph_ids(facts.model, subject)
    for piece, concerned_ids in facts.advice.items():
        if piece.rule in forbidden and not graph_ids.isdisjoint(concerned_ids):
            yield replace(piece, severity="error")
    yield from subject.not_judged(_KEY, (*NOT_UNDERSTOOD, "tosa-draft"), by_backends=True)
    if subject.method and "advice.cpu-fallback" in forbidden:
        yield from _unknown_kernel(facts, subject.method)
    if "advice.overflow" in forbidden:
        yield from _convolution_of_inputs(subject)
    if _ADVICE_ON_WEIGHTS.intersection(forbidden) and _lacks_weights(subject):
        yield subject.finding(
            "policy.not-judged", f"{_KEY} cannot be judged, as the values of some weights are missing"
        )


def _lacks_weights(subject: Subject) -> bool:
    """A SPIR-V file has no table of constants, so only its operators show that their data is elsewhere."""
    in_tables = [constant for graph in subject.graphs for constant in graph.constants]
    operands = [value.constant for _, operator in subject.operators for value in operator.inputs if value.constant]
    return any(constant.stored is None for constant in in_tables + operands)


def _convolution_of_inputs(subject: Subject) -> Iterator[Finding]:
    """One finding if an integer convolution gets its weights, bias or zero points only as the model runs."""
    for graph, operator in subject.operators:
        is_integer = operator.name in CONVOLUTIONS and not any(is_float(each.type.dtype) for each in operator.outputs)
        if is_integer and not all(value.constant for value in operator.inputs[1:]):
            message = f"{_KEY} cannot be judged, as this convolution's weights, bias or zero points are not constants"
            yield finding("policy.not-judged", message, graph, operator)
            return


def _unknown_kernel(facts: ModelFacts, method: Method) -> Iterator[Finding]:
    """One finding if a CPU call may or may not do MACs."""
    for call in facts.cost.entries[method].cpu_operators:
        if not (is_counted_kernel(call.name) or does_macs(call.name)):
            message = f"{_KEY} cannot be judged, as we do not know whether this kernel does MACs"
            yield finding("policy.not-judged", message, method.graph, call)
            return


def _advised_graph_ids(model: Model, subject: Subject) -> set[str]:
    """Delegates that share a blob get their advice once, which may be in another method."""
    blobs = {delegate.blob for delegate in subject.delegates}
    sharing = [graph for graph, delegate in model.delegate_of.items() if delegate.blob and delegate.blob in blobs]
    return {graph.id for graph in (*subject.graphs, *sharing)}
