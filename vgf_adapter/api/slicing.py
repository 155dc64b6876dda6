"""`--from` and `--to`: finds what the user's names stand for, and cuts it out."""

from __future__ import annotations

from collections.abc import Sequence

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.lookup import MAX_NAME, Match, Names, quoted
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.units import listed
from vgf_adapter.transforms.slices import Selection, operators_between, slice_model

_MAX_LISTED = 4

_Parts = dict[Graph, Match]
"""What one name stands for in each graph that has it."""


def sliced(model: Model, from_nodes: Sequence[str], to_nodes: Sequence[str]) -> Model:
    """The operators from some nodes or modules to others, with both ends. Raises `UsageError` if there are none."""
    names = Names(model.all_graphs, ports_first=True)
    starts = {name: {match.graph: match for match in names.require(name, "--from")} for name in from_nodes}
    ends = {name: {match.graph: match for match in names.require(name, "--to")} for name in to_nodes}
    graphs = _graphs_meant(model, starts | ends)
    part = slice_model(model, [_select(graph, starts, ends) for graph in graphs])
    # Its figures are not the whole model's, so its title must not be either.
    is_one_part = len(starts) == 1 and starts.keys() == ends.keys()
    span = f"only {shortened(from_nodes[0], MAX_NAME)}" if is_one_part else _span(from_nodes, to_nodes)
    part.name = f"{model.name}, {span}"
    return part


def _graphs_meant(model: Model, named: dict[str, _Parts]) -> list[Graph]:
    """The one graph that has every name. Only a module can lie in several, as it does in a program's delegates."""
    graphs = [graph for graph in model.all_graphs if all(graph in parts for parts in named.values())]
    if not graphs:
        places = [f"{quoted(name)} is in {_graph_names(list(parts))}" for name, parts in named.items()]
        raise UsageError(f"a slice lies in one graph, but {listed(places, _MAX_LISTED, ' and ')}")
    if all(parts[graph].is_module for parts in named.values() for graph in graphs):
        outermost = model.outermost_graphs
        graphs = [graph for graph in graphs if graph in outermost] or graphs
        if len(graphs) == 1 or set(graphs) <= set(outermost):
            return graphs
    if len(graphs) > 1:
        name = next(iter(named))
        example = quoted(f"{graphs[0].id}/{name}")
        raise UsageError(f"{quoted(name)} is in the graphs {_graph_names(graphs)}; name one, as in {example}")
    return graphs


def _select(graph: Graph, starts: dict[str, _Parts], ends: dict[str, _Parts]) -> Selection:
    firsts = {name: _first_operators(parts[graph]) for name, parts in starts.items()}
    lasts = {name: _last_operators(parts[graph]) for name, parts in ends.items()}
    first = {operator for operators in firsts.values() for operator in operators}
    last = {operator for operators in lasts.values() for operator in operators}
    if len(starts) == 1 and starts.keys() == ends.keys() and all(parts[graph].is_module for parts in ends.values()):
        # What runs between two calls of a module is no part of it.
        return Selection(graph, first)
    operators = operators_between(graph, first if starts else None, last if ends else None)
    if not operators:
        is_reversed = bool(starts and ends and operators_between(graph, last, first))
        advice = "; swap --from and --to" if is_reversed else ""
        raise UsageError(f"no operator lies on a path {_span(list(starts), list(ends))}{advice}")
    for name, named in [*firsts.items(), *lasts.items()]:
        if operators.isdisjoint(named):
            raise UsageError(f"{quoted(name)} lies on no path {_span(list(starts), list(ends))}")
    shown = [operator for name, parts in ends.items() if not parts[graph].is_module for operator in lasts[name]]
    return Selection(graph, operators, shown)


def _first_operators(start: Match) -> list[Operator]:
    """A slice from an input or another resource starts at its readers."""
    return [*start.operators, *(use.operator for each in start.resources for use in start.graph.users(each.origin))]


def _last_operators(end: Match) -> list[Operator]:
    """A slice to an output or another resource ends at its writer."""
    return [*end.operators, *(each.origin.producer for each in end.resources if each.origin.producer)]


def _span(from_nodes: Sequence[str], to_nodes: Sequence[str]) -> str:
    ends = {"from": from_nodes, "to": to_nodes}
    texts = {word: [shortened(name, MAX_NAME) for name in names] for word, names in ends.items() if names}
    return " ".join(f"{word} {listed(names, _MAX_LISTED)}" for word, names in texts.items())


def _graph_names(graphs: list[Graph]) -> str:
    return listed([quoted(graph.id) for graph in graphs], _MAX_LISTED)
