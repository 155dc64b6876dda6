"""Every colour that we draw with. Outside a diff, red means an error and nothing else."""

from __future__ import annotations

from typing import NamedTuple


class Style(NamedTuple):
    """The colours of a node or a layer, as `#rrggbb`."""

    background: str
    border: str | None = None
    # Without a colour of its own, text would be light on light in the host's dark theme.
    text: str = "#1f1f1f"
    border_width: int | None = None


RESOURCES = {"input": Style("#d7f0d9"), "output": Style("#d8e8fb"), "intermediate": Style("#eceff1")}
CONSTANT = Style("#f6f1e4")
SHADER = Style("#e9dcf7")
FOREIGN = Style("#f0f0f0", "#616161")
# A heat map paints over a fill, so it is the border that tells a program's calls apart.
DELEGATE = Style("#e4ecf4", "#37526d", border_width=2)
CPU_WORK = Style("#f3dcfb", "#9c27b0", border_width=3)
CPU_PLUMBING = Style("#fafafa", "#bdbdbd", "#616161")
ERROR = Style("#ffcdd2", "#c62828", border_width=2)
WARNING = Style("#fff3c4", "#b28704")
DIFFERENCES = {
    "added": Style("#a5e3ab", "#1b7a2a"),
    "removed": Style("#ffb3b3", "#c62828"),
    "changed": Style("#ffe08a", "#a67c00"),
}
SEVERITIES = {"error": "#ef5350", "warning": "#ffd54f", "note": "#e0e0e0"}

# The palest and the deepest colour of each heat map. None comes near red.
MACS_SCALE = ("#fff0d9", "#f59b14")
MEMORY_SCALE = ("#e8f1fb", "#6cb2e6")
OVERLAY_SCALE = ("#e2f6f1", "#2bb39a")
# In a diff, green means that a node was added.
DIFF_SCALE = ("#f1e9fb", "#a678e2")
UNKNOWN_FIGURE = "#d6d6d6"
_SCALE_STEPS = 10


def scale(palest: str, deepest: str) -> list[str]:
    """Evenly spaced colours from one to the other."""
    ends = list(zip(bytes.fromhex(palest[1:]), bytes.fromhex(deepest[1:]), strict=True))
    colours = []
    for step in range(_SCALE_STEPS):
        channels = [round(start + (end - start) * step / (_SCALE_STEPS - 1)) for start, end in ends]
        colours.append(f"#{bytes(channels).hex()}")
    return colours
