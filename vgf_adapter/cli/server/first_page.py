"""The web app's first page, told which models to open."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from vgf_adapter.api.viewing import Snapshot
from vgf_adapter.builder.heat_maps import COLOUR_NAMES
from vgf_adapter.export.html.assets import web_app_folder
from vgf_adapter.export.html.markup import packaged_text
from vgf_adapter.export.html.page import pane_state, viewer_script
from vgf_adapter.main import ADAPTER_ID, VgfAdapter
from vgf_adapter.support.escaping import printable

_TOKEN_KEY = "vgf_adapter_token"
_OUTSIDE_FONTS = re.compile(r"<link[^>]*https://[^>]*>|@font-face\{[^}]*https://[^}]*\}")


def model_url(path: str) -> str:
    """What the web app calls a model. It shows the part after the last slash as the name."""
    url = os.fsencode(Path(path).absolute().as_posix()).decode(errors="replace")
    # We know a model by its content, but the web app opens none whose extension no adapter claims.
    is_claimed = Path(url).suffix.removeprefix(".") in VgfAdapter.metadata.fileExts
    return url if is_claimed else f"{url}.bin"


def first_page(snapshots: Sequence[Snapshot], qualifiers: Mapping[str, str], token: str) -> str:
    """Without the host's web fonts, and with a script that puts what to open into the address."""
    # One model that fails keeps the host from opening the others. If all fail, it shows their errors.
    shown = [snapshot for snapshot in snapshots if snapshot.error is None] or snapshots
    panes = [pane_state(_label(each.path, qualifiers[each.path]), each.first_graph) for each in shown[:1]]
    state = {
        "models": [{"url": model_url(snapshot.path), "adapterId": ADAPTER_ID} for snapshot in shown],
        "uiState": {"paneStates": panes},
    }
    notices = [f"Not shown: {snapshot.error}" for snapshot in snapshots if snapshot.error is not None]
    notices += [f"{snapshot.path}: {message}" for snapshot in snapshots for message in snapshot.unused_overlays]
    served = {
        "state": state,
        "token": token,
        "tokenKey": _TOKEN_KEY,
        "urls": [model_url(snapshot.path) for snapshot in snapshots],
        "notices": list(map(printable, notices)),
        "adapterId": ADAPTER_ID,
        "colourNames": COLOUR_NAMES,
        "svgText": any(snapshot.needs_svg_text for snapshot in snapshots),
    }
    # With no `<`, no name can end the script.
    literal = json.dumps(served).replace("<", "\\u003c")
    start = Path(__file__).with_name("start.js").read_text(encoding="utf-8")
    script = f"<script>{{\nconst served = {literal};\n{viewer_script()}\n{start}}}</script>"
    page = _OUTSIDE_FONTS.sub("", (web_app_folder() / "index.html").read_text(encoding="utf-8"))
    return page.replace("</head>", f"<style>{packaged_text('viewer.css')}</style>{script}</head>", 1)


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
