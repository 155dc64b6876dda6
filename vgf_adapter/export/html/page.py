"""One file that holds Model Explorer, some graphs and their heat maps."""

from __future__ import annotations

import base64
import gzip
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import orjson

from vgf_adapter.builder.drawing import Drawing, ViewOptions
from vgf_adapter.builder.heat_maps import COLOUR_NAMES, HeatMap, maps_of_each_graph, preloaded_heat_maps
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.export.html.assets import host_assets, notices
from vgf_adapter.export.html.markup import packaged_text, summary_html, text
from vgf_adapter.export.reports.document import Block, Link, first_link
from vgf_adapter.support.marks import HTML_MARK

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; worker-src blob:;"
    " img-src data: blob:; font-src data:; form-action 'none'"
)


def model_page(
    drawing: Drawing,
    overlays: Sequence[Overlay] = (),
    index_link: str | None = None,
    report: Iterable[Block] = (),
    findings_first: bool = False,
) -> bytes:
    """`index_link` leads back to the index of a batch. `report` is shown beside the graph.

    The page opens on the first link in the report's sentences, if it has one. With `findings_first`, it shows the
    map of findings even if there are overlays.
    """

    def destination(link: Link) -> list[Json]:
        return [pane_state(drawing.label, link.graph, link.node_id)]

    blocks = list(report)
    header = f'<a href="{text(index_link)}">&larr; All models</a>' if index_link else ""
    header += summary_html(blocks, destination)
    link = first_link(blocks)
    opening = destination(link) if link else [pane_state(drawing.label, first_graph(drawing.facts).id)]
    maps = preloaded_heat_maps(drawing.facts, overlays)
    if findings_first:
        maps = {"Findings": maps["Findings"]} | maps
    return viewer_page(drawing.label, [drawing], maps, {"uiState": {"paneStates": opening}}, header)


def page_options(max_values: int | None) -> ViewOptions:
    """How a report's page draws a model. `max_values` is None unless the user has given it."""
    options = ViewOptions(interactive=True)
    return options if max_values is None else replace(options, max_values=max_values)


def pane_state(label: str, graph_id: str, node_id: str = "", width: float = 1, selected: bool = True) -> Json:
    """What one pane of the viewer opens on."""
    return {
        "selectedCollectionLabel": label,
        "selectedGraphId": graph_id,
        "selectedNodeId": node_id,
        "deepestExpandedGroupNodeIds": [],
        "widthFraction": width,
        "selected": selected,
    }


def viewer_script() -> str:
    """What steers the web app, on a page and under `view`."""
    return "\n".join(map(packaged_text, ("address.js", "steering.js", "heat_maps.js")))


def viewer_page(
    title: str, drawings: Sequence[Drawing], heat_maps: Mapping[str, HeatMap], state: Json, header: str
) -> bytes:
    """`state` is what the web app opens on, and `header` is HTML."""
    files: dict[str, object] = {}
    for number, drawing in enumerate(drawings):
        files[f"model-{number}.json"] = orjson.Fragment(b"".join(graph_json(drawing)))
    content = {
        "files": files,
        "state": {"models": [{"url": name, "adapterId": "builtin_json"} for name in files], **state},
        "heatMaps": {drawing.label: maps_of_each_graph(drawing, heat_maps) for drawing in drawings},
        "colourNames": COLOUR_NAMES,
        "svgText": any(map(has_non_ascii_text, drawings)),
    }
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">{HTML_MARK}
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{text(title)}</title>
<link rel="icon" href="data:,">
<script type="text/plain" id="notices">
{notices()}
</script>
<style>
{packaged_text("viewer.css")}</style>
</head>
<body>
{_header_html(header)}<p id="status">Opening the graph. This needs JavaScript.</p>
<script type="text/plain" id="host">{_packed_host()}</script>
<script type="text/plain" id="model">{_packed(content)}</script>
<script>{{
{viewer_script()}
{packaged_text("boot.js")}}}</script>
</body>
</html>
""".encode()


def _header_html(header: str) -> str:
    return f"<style>\n{packaged_text('page.css')}</style>\n<header>{header}</header>\n" if header else ""


@cache
def _packed_host() -> str:
    return _packed(host_assets())


def _packed(data: object) -> str:
    """Base64 has no `<`, so no text of a model can end the element that holds it."""
    return base64.b64encode(gzip.compress(orjson.dumps(data), compresslevel=6, mtime=0)).decode()
