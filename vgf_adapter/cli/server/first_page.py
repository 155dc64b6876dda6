"""The web app's first page, told which models and heat maps to open."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vgf_adapter.api.viewing import Snapshot
from vgf_adapter.builder.heat_maps import HeatMap
from vgf_adapter.export.html.assets import web_app_folder
from vgf_adapter.export.html.markup import packaged_text
from vgf_adapter.export.html.page import pane_state
from vgf_adapter.main import ADAPTER_ID, VgfAdapter
from vgf_adapter.support.escaping import printable

_TOKEN_KEY = "vgf_adapter_token"
_OUTSIDE_FONTS = re.compile(r"<link[^>]*https://[^>]*>|@font-face\{[^}]*https://[^}]*\}")


class PreloadedMap(NamedTuple):
    """A heat map under the graph ids that the host uses."""

    path: str
    key: str
    data: HeatMap


def model_url(path: str) -> str:
    """What the web app calls a model. It shows the part after the last slash as the name."""
    url = os.fsencode(Path(path).absolute().as_posix()).decode(errors="replace")
    # We know a model by its content, but the web app opens none whose extension no adapter claims.
    is_claimed = Path(url).suffix.removeprefix(".") in VgfAdapter.metadata.fileExts
    return url if is_claimed else f"{url}.bin"


def opened(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """One model that fails keeps the host from opening the others. If all fail, it shows their errors."""
    return [snapshot for snapshot in snapshots if snapshot.error is None] or list(snapshots)


def preloaded_maps(snapshots: Sequence[Snapshot]) -> list[PreloadedMap]:
    """In the order of loading. The host numbers the graph ids that several models share."""
    uses: Counter[str] = Counter()
    maps = []
    for snapshot in snapshots:
        uses.update(snapshot.graph_ids)
        host_ids = {own: f"{own} ({uses[own]})" if uses[own] > 1 else own for own in snapshot.graph_ids}
        for key, heat_map in snapshot.heat_maps:
            maps.append(PreloadedMap(snapshot.path, key, {host_ids[own]: data for own, data in heat_map.items()}))
    return maps


def first_page(snapshots: Sequence[Snapshot], qualifiers: Mapping[str, str], token: str) -> str:
    """Without the host's web fonts, and with a script that puts what to open into the address."""
    shown, maps = opened(snapshots), preloaded_maps(snapshots)
    labels = {path: _label(path, qualifier) for path, qualifier in qualifiers.items()}
    state = {
        "models": [{"url": model_url(snapshot.path), "adapterId": ADAPTER_ID} for snapshot in shown],
        "nodeData": [f"node_data://{each.key}/{index}" for index, each in enumerate(maps)],
        "nodeDataTargets": [labels[each.path] for each in maps],
        "uiState": {"paneStates": [pane_state(labels[shown[0].path], shown[0].first_graph)]},
    }
    served = {
        "state": state,
        "token": token,
        "tokenKey": _TOKEN_KEY,
        "urls": [model_url(snapshot.path) for snapshot in snapshots],
        "errors": [printable(snapshot.error) for snapshot in snapshots if snapshot.error is not None],
        "svgText": any(snapshot.needs_svg_text for snapshot in snapshots),
    }
    # With no `<`, no name can end the script.
    literal = json.dumps(served).replace("<", "\\u003c")
    start = Path(__file__).with_name("start.js").read_text(encoding="utf-8")
    script = f"<script>{{\nconst served = {literal};\n{packaged_text('opening.js')}\n{start}}}</script>"
    page = _OUTSIDE_FONTS.sub("", (web_app_folder() / "index.html").read_text(encoding="utf-8"))
    return page.replace("</head>", f"{script}</head>", 1)


def returning_page(refusal: str) -> str:
    """Asks for the same address again with the token that the first page kept. If there is none, it shows `refusal`."""
    return f"""<!doctype html><meta charset="utf-8"><title>Model Explorer</title><body><script>
const token = localStorage.getItem("{_TOKEN_KEY}");
if (token) {{
  document.body.hidden = true;
  location.replace(`${{location.pathname}}${{location.search || "?"}}&token=${{encodeURIComponent(token)}}`);
}}
</script>{refusal}"""


def _label(path: str, qualifier: str) -> str:
    """As the host makes it."""
    name = model_url(path).rpartition("/")[2]
    return f"{name} ({qualifier})" if qualifier else name
