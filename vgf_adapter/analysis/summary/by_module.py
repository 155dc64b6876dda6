"""Adds up cost by module."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from vgf_adapter.analysis.cost import Cost, ModelCost
from vgf_adapter.analysis.summary.fields import ModuleSummary, ModuleTotal, SummaryOptions
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.source_modules import ModuleStack, SourceModule, operator_modules

ROOT = "(root)"

_Members = dict[Graph, list[Operator]]


class Modules:
    """The modules of one model. An operator is in the same module here as in the viewer."""

    def __init__(self, model: Model, cost: ModelCost, options: SummaryOptions) -> None:
        self._cost = cost
        self._options = options
        self._stacks = {op: stack for graph in model.graphs for op, stack in _module_stacks(graph).items()}

    def path(self, operator: Operator | None) -> str | None:
        """That of its innermost module. None if the debug info of its graph names no modules."""
        stack = self._stacks.get(operator) if operator else None
        return stack[-1].path if stack else None

    def costliest(self) -> tuple[ModuleSummary, ...]:
        """The top modules, each with only the operators that no module inside it has."""
        members: dict[tuple[Graph, SourceModule], list[Operator]] = defaultdict(list)
        for graph in self._cost.main.graphs:
            for operator in graph.operators:
                if stack := self._within_depth(operator):
                    members[graph, stack[-1]].append(operator)
        entries = [
            ModuleSummary(
                module=module.path,
                class_=module.class_name or None,
                graph=graph.id,
                operator_count=len(operators),
                **self._cost.of(operators)._asdict(),
            )
            for (graph, module), operators in members.items()
        ]
        return tuple(heapq.nlargest(self._options.top, entries, key=self._options.rank))

    def totals(self) -> tuple[ModuleTotal, ...]:
        """A tree for each entry, since a module can span its delegates and regions."""
        costs = self._cost.entries
        return tuple(total for entry, cost in costs.items() for total in self._tree(entry.graph, cost.graphs))

    def _tree(self, owner: Graph, graphs: Sequence[Graph]) -> Iterator[ModuleTotal]:
        members: dict[ModuleStack, _Members] = defaultdict(lambda: defaultdict(list))
        for graph in graphs:
            for operator in graph.operators:
                stack = self._within_depth(operator)
                for depth in range(1, len(stack) + 1):
                    members[stack[:depth]][graph].append(operator)
        costs: dict[ModuleStack, Cost] = {stack: self._cost.across(parts) for stack, parts in members.items()}

        children: dict[ModuleStack, list[ModuleStack]] = defaultdict(list)
        for stack in sorted(costs, key=lambda each: self._options.rank(costs[each]), reverse=True):
            children[stack[:-1]].append(stack)
        pending = children[()][::-1]
        while pending:
            stack = pending.pop()
            pending += reversed(children[stack])
            yield ModuleTotal(
                module=stack[-1].path,
                class_=stack[-1].class_name or None,
                graph=owner.id,
                operator_count=sum(map(len, members[stack].values())),
                depth=len(stack),
                parent=stack[-2].path if len(stack) > 1 else None,
                **costs[stack]._asdict(),
            )

    def _within_depth(self, operator: Operator) -> ModuleStack:
        return self._stacks[operator][: self._options.depth]


def _module_stacks(graph: Graph) -> dict[Operator, ModuleStack]:
    """The viewer's modules, and two more that it has no box for: the root, and a name that one operator has."""
    stacks = operator_modules(graph)
    outermost = [operator.location.modules[0] for operator in stacks if operator.location and operator.location.modules]
    root_class = next((class_name for path, class_name in outermost if not path), "")
    for operator, stack in stacks.items():
        location = operator.location
        if location and location.names and not location.modules:
            name = location.names[0].strip("/")
            if name and not (stack and stack[-1].path == name):
                stacks[operator] = (*stack, SourceModule(name, ""))
        elif outermost and not stack:
            stacks[operator] = (SourceModule(ROOT, root_class),)
    return stacks
