"""What a target file's rules are applied to: a model's graphs, or each method of a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from vgf_adapter.conformance.findings import Finding, finding
from vgf_adapter.conformance.target_file import Policy, TargetFile
from vgf_adapter.ir import Delegate, Entry, Graph, Method, Model, Operator, Port
from vgf_adapter.ir.walk import walk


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
        """The name of a backend that the method uses besides VGF."""
        return next((delegate.backend for delegate in self.delegates if not delegate.holds_tosa), None)


def subjects(model: Model, file: TargetFile) -> list[Subject]:
    """Each method is judged alone. One that only returns a constant is judged only if the file names it."""
    has_illegal_size = any(warning.code == "illegal-size" for warning in model.warnings)
    if not model.methods:
        return [Subject(file, model.entries, has_illegal_size)]
    judged = [method for method in model.methods if method.does_work or method.name in file.methods] or model.methods
    return [Subject(file.for_method(method.name), [method], has_illegal_size) for method in judged]
