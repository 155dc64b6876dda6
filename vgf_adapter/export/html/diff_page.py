"""The page of `diff`: the report's summary, a list of the changes, and the two models side by side."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from vgf_adapter.builder.diff_panes import PaneNode, Panes
from vgf_adapter.builder.heat_maps import overlay_map
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.builder.palette import DIFFERENCES
from vgf_adapter.export.html.markup import link_attributes, summary_html, text
from vgf_adapter.export.html.page import pane_state, viewer_page
from vgf_adapter.export.reports.document import Block, Link, first_link
from vgf_adapter.support.escaping import shortened

_MOST_LISTED = 1000
_MOST_DETAIL = 300


def diff_page(panes: Panes, summary: Iterable[Block], overlays: Sequence[Overlay] = (), style: str = "") -> bytes:
    """`overlays` are figures for the nodes of the new model, by its own ids. `style` is CSS for the summary.

    The page opens on the first link in the summary's sentences, or else on a change.
    """

    def destination(link: Link) -> list[Json]:
        return _both_panes(panes, *panes.places(PaneNode(link.graph, link.node_id), link.is_in_old_model))

    blocks = list(summary)
    header = summary_html(blocks, destination, _change_list(panes))
    header += f"<footer>In the graphs: {''.join(map(_mark, DIFFERENCES))}</footer>" if panes.changes else ""
    header += f"<style>\n{style}</style>" if style else ""
    link = first_link(blocks)
    opening = destination(link) if link else _both_panes(panes, *panes.opening)
    state = {"uiState": {"paneStates": opening}, "sync": {"mode": "match_node_id"}}
    maps = {f"overlay-{number}": overlay_map(panes.renamed(each)) for number, each in enumerate(overlays)}
    return viewer_page(f"{panes.old.label}, {panes.new.label}", [panes.old, panes.new], maps, state, header)


def _both_panes(panes: Panes, old: PaneNode, new: PaneNode) -> list[Json]:
    return [pane_state(panes.old.label, *old, width=0.5, selected=False), pane_state(panes.new.label, *new, width=0.5)]


def _mark(kind: str) -> str:
    return f'<mark style="background: {DIFFERENCES[kind].background}">{kind}</mark>'


def _change_list(panes: Panes) -> str:
    items = []
    for change in panes.changes[:_MOST_LISTED]:
        details = text(shortened("; ".join(change.details), _MOST_DETAIL))
        line = f"{_mark(change.kind)}{text(change.title)} <small>{text(change.gist) or details}</small>"
        link = link_attributes(_both_panes(panes, change.old, change.new))
        items.append(f'<li><a {link} title="{details}">{line}</a></li>')
    if left_out := len(panes.changes) - len(items):
        items.append(f"<li>And {left_out:,} more, which are coloured in the graphs; --all lists them.</li>")
    return f'<ol id="changes">{"".join(items)}</ol>' if items else ""
