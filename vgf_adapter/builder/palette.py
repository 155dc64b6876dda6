"""Every colour that we draw with."""

from __future__ import annotations


def _style(background: str, border: str | None = None) -> dict[str, str]:
    # Without a colour of its own, text would be light on light in the host's dark theme.
    return {"backgroundColor": background, "textColor": "#1f1f1f"} | ({"borderColor": border} if border else {})


STYLES = {
    "input": _style("#d7f0d9"),
    "output": _style("#d8e8fb"),
    "intermediate": _style("#eceff1"),
    "constant": _style("#f6f1e4"),
    "shader": _style("#e9dcf7"),
    "error": _style("#ffcdd2", "#c62828"),
    "warning": _style("#fff3c4", "#b28704"),
    # An open layer is the ground for its edges, which are light grey: any deeper, and they vanish.
    "costliest": _style("#ffd1a1", "#b30000"),
    "added": _style("#a5e3ab", "#1b7a2a"),
    "removed": _style("#ffb3b3", "#c62828"),
    "changed": _style("#ffe08a", "#a67c00"),
}
COST_TINTS = [_style(colour) for colour in ("#fffdfa", "#fff8f0", "#fff2e3", "#ffebd5", "#ffe3c5")]
MACS_GRADIENT = ("#fee6ce", "#e6550d")
MEMORY_GRADIENT = ("#eff3ff", "#4292c6")
SEVERITY_COLOURS = {"error": "#ef5350", "warning": "#ffd54f", "note": "#e0e0e0"}
