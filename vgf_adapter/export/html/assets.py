"""Takes Model Explorer's web app from its installed package, without importing that."""

from __future__ import annotations

import base64
import re
from functools import cache
from importlib import metadata, util
from pathlib import Path

from vgf_adapter.errors import ToolError

_PACKAGE = "ai-edge-model-explorer"
_TESTED_VERSION = "0.1.34"
_BUNDLES = {"polyfills": "polyfills-*.js", "main": "main-*.js", "worker": "worker-*.js", "styles": "styles-*.css"}
# `boot.js` answers the first four in the server's place. `steering.js` and `heat_maps.js` call the others.
_PRIVATE_NAMES = (
    *("/api/v1/get_extensions", "/api/v1/read_text_file", "builtin_json", "static_files"),
    *("me_test", "centerViewAt", "revealNode", "getRunsForModelGraph", "handleCurNodeDataProviderResultsChanged"),
)
# Google publishes Material Icons under Apache-2.0. The host's other fonts, Google Sans Text and Google Material Icons
# Filled, say "All Rights Reserved" and come with no licence, so pages use the system's font in their place.
_LICENSED_FONT = "material_icon.woff2"
_TEXT_FONT = re.compile(r"""(["']?)Google Sans Text\1""")
_FONT_FACE = re.compile(r"@font-face\{[^}]*url\(/static_files/([^)]+)\)[^}]*\}")


@cache
def host_assets() -> dict[str, str]:
    """The bundles by role, and the glyph atlases by file name."""
    folder = web_app_folder()
    assets = {role: _only(folder, pattern).read_text(encoding="utf-8") for role, pattern in _BUNDLES.items()}
    for name in _PRIVATE_NAMES:
        if name not in assets["main"]:
            raise _moved(f"its main script no longer names {name}")
    for stem in ("FontRegular", "FontMedium", "FontBold", "icons_*"):
        image, layout = _only(folder, f"static_files/{stem}.png"), _only(folder, f"static_files/{stem}.json")
        assets[image.name] = _data_url(image, "image/png")
        assets[layout.name] = layout.read_text(encoding="utf-8")

    def embed(face: re.Match[str]) -> str:
        if face[1] != _LICENSED_FONT:
            return ""
        font = _only(folder, f"static_files/{face[1]}")
        return face[0].replace(f"/static_files/{face[1]}", _data_url(font, "font/woff2"))

    assets["styles"] = _TEXT_FONT.sub("Arial", _FONT_FACE.sub(embed, assets["styles"]))
    return assets


@cache
def notices() -> str:
    """The copyright notices and licences of what a page holds."""
    text = Path(__file__).with_name("notices.txt").read_text(encoding="utf-8")
    apache = metadata.distribution("vgf-adapter").read_text("licenses/LICENSE") or ""
    return f"{text.format(version=metadata.version(_PACKAGE))}\n{apache}"


def web_app_folder() -> Path:
    """Where the installed Model Explorer keeps its web app."""
    spec = util.find_spec("model_explorer")
    if spec is None or spec.origin is None:
        raise ToolError(f"HTML pages need Model Explorer; install it with `pip install {_PACKAGE}`")
    return Path(spec.origin).with_name("web_app")


def _only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise _moved(f"it has {len(found)} files named web_app/{pattern}, not one")
    return found[0]


def _moved(what: str) -> ToolError:
    return ToolError(
        f"this release of Model Explorer has moved what HTML pages need ({what});"
        f" upgrade vgf-adapter, or run `pip install {_PACKAGE}=={_TESTED_VERSION}`"
    )


def _data_url(path: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"
