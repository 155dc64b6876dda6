"""Finds, among the tensors of a finished run, those that are the results of PyTorch modules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from vgf_adapter.execution.tensors import Tensor
from vgf_adapter.ir.source_modules import operator_modules, stated_modules

_LAYOUT_OPERATORS = ("RESHAPE", "TRANSPOSE", "IDENTITY")
"""Exporters add and move these freely, so a module's result is taken before them."""
_CONVERSIONS = (*_LAYOUT_OPERATORS, "RESCALE", "CAST")
_NOT_ACTIVATIONS = ("int32", "int48", "int64", "bool")
"""Indices, masks, and accumulators, which have another scale in each channel."""


class ModuleResults:
    """The tensors of one run that depend on its inputs, by the innermost module of their operators."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        """`tensors` are all of the run's, in program order."""
        self.paths: dict[Tensor, str] = {}
        """The module of each TOSA operator's result. The root's path is empty."""
        self.parents: set[str] = {""}
        """The modules that have others inside them."""
        self.lone_tables: list[Tensor] = []
        """The results of TABLE operators that the exporter left without a module, as it does a quantised GELU."""
        self._readers: dict[Tensor, list[Tensor]] = defaultdict(list)
        self._place(tensors)

        self.activations: dict[str, list[Tensor]] = defaultdict(list)
        """What each module computes, in program order."""
        for tensor in self._computed(tensors):
            if tensor.type.dtype not in _NOT_ACTIVATIONS and not _is_layout(tensor):
                self.activations[self.paths[tensor]].append(tensor)
        self.results = {path: self._results(path, set()) for path in self.activations}
        """Those of `activations` that something outside the module reads. A module that runs twice has two."""
        lone_tables = set(self.lone_tables)
        self.results_before_tables = {path: self._results(path, lone_tables) for path in self.activations}
        """The same, if each lone TABLE is a module of its own and no step of the one that it was placed in."""

    def readers(self, tensor: Tensor) -> Iterator[Tensor]:
        """The results of the operators that read a tensor, looking through changes of layout."""
        waiting = list(self._readers[tensor])
        while waiting:
            reader = waiting.pop()
            if _is_layout(reader) and self._readers[reader]:
                waiting += self._readers[reader]
            else:
                yield reader

    def _place(self, tensors: Sequence[Tensor]) -> None:
        graphs = [graph for graph in dict.fromkeys(each.graph for each in tensors) if graph.encoding != "executorch"]
        stacks = {operator: stack for graph in graphs for operator, stack in operator_modules(graph).items()}
        stated = {operator for graph in graphs for operator in stated_modules(graph.operators)}
        for tensor in tensors:
            for source in dict.fromkeys(tensor.sources):
                self._readers[source].append(tensor)
            if tensor.operator is not None and tensor.operator in stacks:
                stack = stacks[tensor.operator]
                self.paths[tensor] = stack[-1].path if stack else ""
                self.parents.update(module.path for module in stack[:-1])
                if tensor.operator.name == "TABLE" and tensor.operator not in stated:
                    self.lone_tables.append(tensor)

    def _computed(self, tensors: Sequence[Tensor]) -> Iterator[Tensor]:
        """Leaves out what depends on no input, and what a module has only converted for its own use."""
        from_inputs: set[Tensor] = set()
        computed: set[Tensor] = set()
        for tensor in tensors:
            if tensor.operator is None or from_inputs.intersection(tensor.sources):
                from_inputs.add(tensor)
            if tensor.operator is None or tensor not in from_inputs or tensor not in self.paths:
                continue
            own_sources = [each for each in tensor.sources if self.paths.get(each) == self.paths[tensor]]
            if tensor.operator.name not in _CONVERSIONS or computed.intersection(own_sources):
                computed.add(tensor)
                yield tensor

    def _results(self, path: str, outsiders: set[Tensor]) -> list[Tensor]:
        def is_outside(reader: Tensor) -> bool:
            # `readers` gives a change of layout only if that is an output.
            return self.paths.get(reader) != path or reader in outsiders or _is_layout(reader)

        own = [tensor for tensor in self.activations[path] if tensor not in outsiders]
        return [tensor for tensor in own if not self._readers[tensor] or any(map(is_outside, self.readers(tensor)))]


def _is_layout(tensor: Tensor) -> bool:
    return tensor.operator is not None and tensor.operator.name in _LAYOUT_OPERATORS
