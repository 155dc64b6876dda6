"""What the side panel says of a graph when nothing is selected."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from vgf_adapter.analysis.cost.explanations import caveats, why_unknown
from vgf_adapter.builder.call_nodes import calls_text
from vgf_adapter.builder.drawing import DrawnGraph
from vgf_adapter.builder.host_text import panel_text
from vgf_adapter.builder.node_findings import counts_text, finding_texts, worst_first
from vgf_adapter.builder.node_panel import cost_texts
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.findings import Finding
from vgf_adapter.ir import Delegate, Entry, Graph, Parameter
from vgf_adapter.ir.text import fixed_value_text, format_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.support.units import exact, listed, plural, share_text

_MAX_LINES = 50


class GraphPanels:
    """The panels of one model's graphs. What holds for several graphs comes last, under headings with `file's`."""

    def __init__(self, facts: ModelFacts) -> None:
        self._facts = facts
        self._model = facts.model
        self._has_several = len(self._model.all_graphs) > 1
        self._delegates = {delegate.graph: delegate for delegate in self._model.delegates}

    def describe(self, drawn: DrawnGraph, has_links: bool) -> dict[str, str]:
        """The panel's texts, by heading. `has_links` says that the graph has a box of links to its findings."""
        graph, delegate = drawn.graph, self._delegates.get(drawn.graph)
        version = f", {str(delegate.format).upper()} {delegate.version}" if delegate else ""
        texts = {**dict(drawn.remarks), "format": format_text(self._model) + version}
        entry = self._model.entry_of(graph)
        texts |= self._method_texts(entry) if graph.is_method else self._graph_texts(drawn, delegate)
        is_part = self._has_several and not graph.is_method
        texts |= self._finding_texts(drawn, [] if is_part else self._of_file)
        if has_links:
            texts["links"] = "select the box beside the inputs"
        texts |= self._file_texts
        if is_part:
            texts |= self._file_findings
        return {heading: panel_text(text) for heading, text in texts.items()}

    def _method_texts(self, method: Entry) -> dict[str, str]:
        cost = self._facts.cost.entries[method]
        texts = {"method": method.name, "delegation": cost.delegation or ""}
        if cost.cpu_operators:
            texts["on the CPU"] = calls_text(cost.cpu_operators, self._facts.cost)
        share = share_text(cost.cpu_macs, cost.macs)
        texts |= {
            **_interface(method),
            "delegates": _lines([f"{each.index}: {each.backend}" for each in method.delegates]),
            "MACs": exact(cost.macs),
            "MACs on the CPU": exact(cost.cpu_macs) + (f" ({share})" if share else ""),
            "MACs in TOSA": exact(cost.vgf_macs),
            "constant bytes": exact(cost.constant_bytes),
            "planned bytes": exact(method.planned_bytes),
        }
        if method.delegates:
            texts["boundary bytes"] = exact(cost.boundary_bytes)
            texts["peak bytes in a delegate"] = exact(cost.peak_activation_bytes)
        if cost.notes:
            texts["cost notes"] = _lines(cost.notes)
        return texts

    def _graph_texts(self, drawn: DrawnGraph, delegate: Delegate | None) -> dict[str, str]:
        graph, cost = drawn.graph, self._facts.cost
        texts = _interface(self._model.entry_of(graph))
        if graph.resource_table:
            texts["segments"] = _lines(
                [f"{s.index}: {s.name} ({s.kind}, {plural(len(s.operators), 'operator')})" for s in graph.segments]
            )
        if delegate and delegate.target:
            texts["declared target"] = delegate.target
        texts |= cost_texts(cost.graphs[graph])
        if costliest := _costliest_layer(drawn, cost.graphs[graph].macs):
            texts["costliest layer"] = costliest
        notes = self._cost_notes(graph) if self._has_several else cost.main.notes
        if notes:
            texts["cost notes"] = _lines(notes)
        return texts

    def _cost_notes(self, graph: Graph) -> list[str]:
        cost = self._facts.cost
        reasons = why_unknown(graph, cost.operators) if None in cost.graphs[graph] else ()
        return [f"unknown: {reason}" for reason in dict.fromkeys(reasons)] + caveats([graph], cost.operators)

    def _finding_texts(self, drawn: DrawnGraph, of_file: list[Finding]) -> dict[str, str]:
        """The graph's findings and those of the graphs that it calls. A note on one operator is only counted."""
        graph_id = drawn.graph.id
        findings = [each for found in self._facts.findings[graph_id].values() for each in found]
        findings += [each for node in drawn.nodes.values() for each in node.findings if each.graph != graph_id]
        findings = worst_first(dict.fromkeys(of_file + findings))
        return {"findings": counts_text(findings), **self._listed(findings, graph_id)}

    def _listed(self, findings: list[Finding], graph_id: str) -> dict[str, str]:
        shown = [f for f in findings if f.severity != "note" or f.node_id is None or f.message in self._warnings]
        return finding_texts(shown, graph_id)

    @cached_property
    def _file_findings(self) -> dict[str, str]:
        return {f"file's {heading}": text for heading, text in self._listed(worst_first(self._of_file), "").items()}

    @cached_property
    def _warnings(self) -> set[str]:
        return {warning.message for warning in self._model.warnings}

    @cached_property
    def _of_file(self) -> list[Finding]:
        return [each for found in self._facts.findings[None].values() for each in found]

    @cached_property
    def _file_texts(self) -> dict[str, str]:
        check = self._facts.check
        is_shared = len(self._model.graphs) > 1
        texts = {"file's check" if self._has_several else "check": check.summary}
        if self._model.graphs:
            texts["file's target" if is_shared else "smallest target"] = str(check.requires)
        if reasons := check.requires.reasons:
            texts["file's needs" if is_shared else "needed for"] = _lines([str(reason) for reason in reasons])
        return texts


def _costliest_layer(drawn: DrawnGraph, graph_macs: int | None) -> str | None:
    """The top-level layer with the most MACs, in words."""
    macs = {path[0]: layer.cost.macs for path, layer in drawn.layers.items() if len(path) == 1 and layer.cost.macs}
    if not macs:
        return None
    most = max(macs.values())
    names = [name for name, figure in macs.items() if figure == most]
    share = share_text(most, graph_macs)
    each = " each" if len(names) > 1 else ""
    return listed(names, 5) + (f"\n{share} of MACs{each}" if share else "")


def _interface(entry: Entry) -> dict[str, str]:
    return {"inputs": _ports(entry.inputs), "outputs": _ports(entry.outputs)}


def _ports(ports: list[Parameter]) -> str:
    lines = []
    for position, port in enumerate(ports):
        parts = [str(port.type) if port.is_tensor else port.type.dtype]
        if value := fixed_value_text(port):
            parts.append(f"always {value}")
        if port.max_shape is not None:
            parts.append(f"up to {shape_text(port.max_shape)}")
        if port.scale is not None:
            parts.append(f"scale {port.scale:.6g}, zero point {port.zero_point}")
        places = f" ({'; '.join(map(str, port.descriptors))})" if port.descriptors else ""
        lines.append(f"{port.name or f'#{position}'}: {', '.join(parts)}{places}")
    return _lines(lines)


def _lines(lines: Sequence[str]) -> str:
    return listed(lines, _MAX_LINES, "\n") or "none"
