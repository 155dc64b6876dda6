"""`--from` and `--to`: finds what the user's names stand for, and cuts it out."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from vgf_adapter.analysis.grouping.modules import operator_modules
from vgf_adapter.builder.overlay_keys import NodeFinder
from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.slicing import Selection, operators_between, slice_model

_MAX_NAME = 100
_MAX_LISTED = 4

_Option = Literal["--from", "--to"]


class _Part(NamedTuple):
    """What one name stands for in one graph."""

    operators: list[Operator]
    is_module: bool


_Parts = dict[Graph, _Part]


def sliced(model: Model, from_nodes: Sequence[str], to_nodes: Sequence[str]) -> Model:
    """The operators from some nodes or modules to others, with both ends. Raises `UsageError` if there are none."""
    finder = NodeFinder(model)
    starts = {name: _find(model, finder, name, "--from") for name in from_nodes}
    ends = {name: _find(model, finder, name, "--to") for name in to_nodes}
    graphs = _graphs_meant(model, starts | ends)
    part = slice_model(model, [_select(graph, starts, ends) for graph in graphs])
    # Its figures are not the whole model's, so its title must not be either.
    is_one_part = len(starts) == 1 and starts.keys() == ends.keys()
    span = f"only {shortened(from_nodes[0], _MAX_NAME)}" if is_one_part else _span(from_nodes, to_nodes)
    part.name = f"{model.name}, {span}"
    return part


def _find(model: Model, finder: NodeFinder, name: str, option: _Option) -> _Parts:
    """A name may start with the id of its graph and a slash."""
    graphs = model.all_graphs
    found = {graph: _find_in(graph, finder, name.strip(), option) for graph in graphs}
    if not any(found.values()):
        owners = [graph for graph in graphs if name.startswith(f"{graph.id}/")]
        found = {graph: _find_in(graph, finder, name.removeprefix(f"{graph.id}/"), option) for graph in owners}
    if not any(found.values()):
        raise UsageError(f"{option} {_quoted(name)}: the model has no such node or module{_suggestion(model, name)}")
    return {graph: part for graph, part in found.items() if part}


def _find_in(graph: Graph, finder: NodeFinder, name: str, option: _Option) -> _Part | None:
    """A slice from an input or another resource starts at its readers, and a slice to one ends at its writer."""
    targets = finder.find([(graph.id, name)]).get((graph.id, name), [])
    node_ids = {node_id for target in targets for node_id in target.node_ids}
    ports = graph.inputs + graph.outputs
    node_ids = {port.resource.id for port in ports if name and port.name == name} or node_ids
    if not node_ids:
        return None
    operators = [operator for operator in graph.operators if operator.id in node_ids]
    for origin in [resource.origin for resource in graph.resources if resource.id in node_ids]:
        if option == "--from":
            operators += [use.operator for use in graph.users(origin)]
        elif origin.producer:
            operators.append(origin.producer)
    return _Part(operators, any(target.module_depth is not None for target in targets))


def _graphs_meant(model: Model, named: dict[str, _Parts]) -> list[Graph]:
    """The one graph that has every name. Only a module can lie in several, as it does in a program's delegates."""
    graphs = [graph for graph in model.all_graphs if all(graph in parts for parts in named.values())]
    if not graphs:
        places = [f"{_quoted(name)} is in {_graph_names(list(parts))}" for name, parts in named.items()]
        raise UsageError(f"a slice lies in one graph, but {listed(places, _MAX_LISTED, ' and ')}")
    if all(parts[graph].is_module for parts in named.values() for graph in graphs):
        outermost = model.outermost_graphs
        graphs = [graph for graph in graphs if graph in outermost] or graphs
        if len(graphs) == 1 or set(graphs) <= set(outermost):
            return graphs
    if len(graphs) > 1:
        name = next(iter(named))
        example = _quoted(f"{graphs[0].id}/{name}")
        raise UsageError(f"{_quoted(name)} is in the graphs {_graph_names(graphs)}; name one, as in {example}")
    return graphs


def _select(graph: Graph, starts: dict[str, _Parts], ends: dict[str, _Parts]) -> Selection:
    first = {operator for parts in starts.values() for operator in parts[graph].operators}
    last = {operator for parts in ends.values() for operator in parts[graph].operators}
    if len(starts) == 1 and starts.keys() == ends.keys() and all(parts[graph].is_module for parts in ends.values()):
        # What runs between two calls of a module is no part of it.
        return Selection(graph, first)
    operators = operators_between(graph, first if starts else None, last if ends else None)
    if not operators:
        is_reversed = bool(starts and ends and operators_between(graph, last, first))
        advice = "; swap --from and --to" if is_reversed else ""
        raise UsageError(f"no operator lies on a path {_span(list(starts), list(ends))}{advice}")
    for name, parts in [*starts.items(), *ends.items()]:
        if operators.isdisjoint(parts[graph].operators):
            raise UsageError(f"{_quoted(name)} lies on no path {_span(list(starts), list(ends))}")
    shown = [operator for parts in ends.values() if not parts[graph].is_module for operator in parts[graph].operators]
    return Selection(graph, operators, shown)


def _suggestion(model: Model, name: str) -> str:
    graphs = model.all_graphs
    paths = {module.path for graph in graphs for stack in operator_modules(graph).values() for module in stack}
    if close := difflib.get_close_matches(name[:_MAX_NAME], sorted(paths), n=1):
        return f"; did you mean {_quoted(close[0])}?"
    operators = [operator for graph in graphs for operator in graph.operators]
    examples = [operator for operator in operators if operator.name == name.upper()] or operators
    return f"; a node goes by its id, such as {_quoted(examples[0].id)}" if examples else ""


def _span(from_nodes: Sequence[str], to_nodes: Sequence[str]) -> str:
    ends = {"from": from_nodes, "to": to_nodes}
    texts = {word: [shortened(name, _MAX_NAME) for name in names] for word, names in ends.items() if names}
    return " ".join(f"{word} {listed(names, _MAX_LISTED)}" for word, names in texts.items())


def _graph_names(graphs: list[Graph]) -> str:
    return listed([_quoted(graph.id) for graph in graphs], _MAX_LISTED)


def _quoted(name: str) -> str:
    return repr(shortened(name, _MAX_NAME))
