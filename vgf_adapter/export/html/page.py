"""One file that holds Model Explorer, some graphs and their heat maps."""

from __future__ import annotations

import base64
import gzip
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import orjson

from vgf_adapter.builder.drawing import Drawing
from vgf_adapter.builder.heat_maps import HeatMap, preloaded_heat_maps
from vgf_adapter.builder.host_text import Json
from vgf_adapter.builder.opening import first_graph, has_non_ascii_text
from vgf_adapter.builder.overlay import Overlay
from vgf_adapter.export.graph_json import graph_json
from vgf_adapter.export.html.assets import host_assets, notices
from vgf_adapter.export.html.markup import packaged_text, report_html, text
from vgf_adapter.export.reports.document import Block, Heading, Table
from vgf_adapter.support.marks import HTML_MARK

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; worker-src blob:;"
    " img-src data: blob:; font-src data:; form-action 'none'"
)


def model_page(
    drawing: Drawing, overlays: Sequence[Overlay] = (), index_link: str | None = None, report: Iterable[Block] = ()
) -> bytes:
    """`index_link` leads back to the index of a batch. `report` is shown above the graph."""
    header = f'<a href="{text(index_link)}">&larr; All models</a>' if index_link else ""
    header += report_header(list(report))
    opening = {"paneStates": [pane_state(drawing.label, first_graph(drawing.facts).id)]}
    heat_maps = {drawing.label: preloaded_heat_maps(drawing.facts, overlays)}
    return viewer_page(drawing.label, [drawing], heat_maps, {"uiState": opening}, header)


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


def report_header(report: Sequence[Block], beside: str = "") -> str:
    """A report that folds away under its heading. Its sentences, its tables and the HTML `beside` are columns."""
    if not report:
        return ""
    heading, rest = (report[:1], report[1:]) if isinstance(report[0], Heading) else ([Heading("Summary")], report)
    sentences = report_html(block for block in rest if not isinstance(block, Table))
    tables = report_html(block for block in rest if isinstance(block, Table))
    parts = "".join(f"<div>{part}</div>" for part in (sentences, tables, beside) if part)
    columns = f'<div class="columns">{parts}</div>'
    return f"<details open><summary>{report_html(heading)}</summary>{columns}</details>"


def viewer_page(
    title: str,
    drawings: Sequence[Drawing],
    heat_maps: Mapping[str, Mapping[str, HeatMap]],
    state: Json,
    header: str,
    places: Sequence[Json] = (),
) -> bytes:
    """`heat_maps` are by drawing label, and `header` is HTML. The address `?place=N` opens on one of `places`."""
    files: dict[str, object] = {}
    for number, drawing in enumerate(drawings):
        files[f"model-{number}.json"] = orjson.Fragment(b"".join(graph_json(drawing)))
    state = {"models": [{"url": name, "adapterId": "builtin_json"} for name in files], **state}
    state["nodeData"], state["nodeDataTargets"] = [], []
    for number, (label, maps) in enumerate(heat_maps.items()):
        for key, heat_map in maps.items():
            name = f"maps-{number}/{key}.json"
            files[name] = heat_map
            state["nodeData"].append(name)
            state["nodeDataTargets"].append(label)
    content = {"files": files, "state": state, "places": places, "svgText": any(map(has_non_ascii_text, drawings))}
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
</head>
<body>
{_header_html(header)}<p id="status">Opening the graph. This needs JavaScript.</p>
<script type="text/plain" id="host">{_packed_host()}</script>
<script type="text/plain" id="model">{_packed(content)}</script>
<script>
{packaged_text("opening.js")}
{packaged_text("boot.js")}</script>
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
