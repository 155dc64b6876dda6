"""`vgf-adapter tools`"""

from __future__ import annotations

import click

from vgf_adapter.cli.console import complain, say, write_document
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.export.reports.document import Table
from vgf_adapter.support.files import STANDARD_OUTPUT
from vgf_adapter.vendor_tools import locating
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, TOOLS, VULKAN_TOOLS, Tool, tools_by_wheel
from vgf_adapter.vendor_tools.install import install as install_wheel
from vgf_adapter.vendor_tools.scenario_runner import device_name


@click.group("tools")
def command() -> None:
    """Manage Arm's binaries, which running a model needs."""


@command.command()
@click.option("--checkout", is_flag=True, help="Install into bin/vendor/ of this checkout, not the per-user folder.")
@click.option("--vulkan", is_flag=True, help="Also fetch the scenario runner and emulation layer, which run shaders.")
def install(checkout: bool, vulkan: bool) -> int:
    """Fetch the pinned binaries through pip or uv.

    Nothing is installed into the Python environment. If some cannot be installed, the rest still are, and the
    exit status is 2.
    """
    root = locating.checkout_folder() if checkout else locating.user_folder()
    if root is None:
        raise UsageError("--checkout needs vgf-adapter to run from a checkout, as after `pip install -e .`")
    wanted = (*TOOLS, *VULKAN_TOOLS) if vulkan else TOOLS
    lacking: list[Tool] = []
    for wheel, tools in tools_by_wheel(wanted).items():
        say(f"{', '.join(tool.name for tool in tools)}: from {wheel.distribution} {wheel.version}")
        try:
            say(f"  {'installed' if install_wheel(wheel, tools, root) else 'already'} in {root / wheel.release}")
        except VgfAdapterError as error:
            complain(str(error))
            lacking += tools
    if lacking:
        say(f"{len(wanted) - len(lacking)} of {len(wanted)} tools are installed. Everything works except:")
    for tool in lacking:
        own_copy = "" if tool.is_layer else f" (or set {tool.variable} to a {tool.name} of your own)"
        say(f"  {tool.purpose}{own_copy}")
    if vulkan and not lacking:
        say("Vulkan driver: {}: {}".format(*_driver()))
    return 2 if lacking else 0


@command.command()
def status() -> None:
    """Show each tool's version and place, and the Vulkan device."""
    rows = []
    for tool in (*TOOLS, *VULKAN_TOOLS):
        try:
            found = locating.locate(tool)
        except VgfAdapterError as error:
            rows.append((tool.name, "missing", "", str(error)))
            continue
        try:
            rows.append((tool.name, _version(tool, locating.find(tool)), found.origin, found.path))
        except VgfAdapterError as error:
            rows.append((tool.name, "unusable", found.origin, str(error)))
    state, detail = _driver()
    rows.append(("Vulkan driver", state, "", detail))
    write_document([Table("", ("Tool", "Version", "Found by", "Place"), rows)], STANDARD_OUTPUT, markdown=False)


def _driver() -> tuple[str, str]:
    """Whether there is one, and its device or else what to do."""
    try:
        for tool in VULKAN_TOOLS:
            locating.find(tool)
    except VgfAdapterError:
        return "unknown", "it is looked for with the tools of `vgf-adapter tools install --vulkan`"
    try:
        return "found", device_name()
    except VgfAdapterError as error:
        return "missing", str(error)


def _version(tool: Tool, found: locating.Found) -> str:
    if tool.is_layer:
        return tool.wheel.version
    if tool == REFERENCE_MODEL and found.is_pinned:
        # Its wheel says more than it does, and asking makes it abort.
        locating.require_starts(tool, found.path)
        return tool.wheel.release
    return locating.version_of(tool, found.path) or "not stated"
