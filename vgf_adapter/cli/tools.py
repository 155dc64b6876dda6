"""`vgf-adapter tools`"""

from __future__ import annotations

import click

from vgf_adapter.cli.console import complain, say, write_document
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.export.reports.document import Table
from vgf_adapter.support.files import STANDARD_OUTPUT
from vgf_adapter.vendor_tools import lookup
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, TOOLS, Tool, tools_by_wheel
from vgf_adapter.vendor_tools.install import install as install_wheel


@click.group("tools")
def command() -> None:
    """Manage Arm's binaries, for run, MLIR bytecode and --decoder tools."""


@command.command()
@click.option("--checkout", is_flag=True, help="Install into bin/vendor/ of this checkout, not the per-user folder.")
def install(checkout: bool) -> int:
    """Fetch the pinned binaries through pip or uv.

    Nothing is installed into the Python environment. If some cannot be installed, the rest still are, and the
    exit status is 2.
    """
    root = lookup.checkout_folder() if checkout else lookup.user_folder()
    if root is None:
        raise UsageError("--checkout needs vgf-adapter to run from a checkout, as after `pip install -e .`")
    lacking: list[Tool] = []
    for wheel, tools in tools_by_wheel().items():
        say(f"{', '.join(tool.name for tool in tools)}: from {wheel.distribution} {wheel.version}")
        try:
            say(f"  {'installed' if install_wheel(wheel, tools, root) else 'already'} in {root / wheel.release}")
        except VgfAdapterError as error:
            complain(str(error))
            lacking += tools
    if lacking:
        say(f"{len(TOOLS) - len(lacking)} of {len(TOOLS)} tools are installed. Everything works except:")
    for tool in lacking:
        say(f"  {tool.purpose} (or set {tool.variable} to a {tool.name} of your own)")
    return 2 if lacking else 0


@command.command()
def status() -> None:
    """Show each tool's version and place."""
    rows = []
    for tool in TOOLS:
        try:
            found = lookup.locate(tool)
        except VgfAdapterError as error:
            rows.append((tool.name, "missing", "", str(error)))
            continue
        try:
            rows.append((tool.name, _version(tool, lookup.find(tool)), found.origin, found.path))
        except VgfAdapterError as error:
            rows.append((tool.name, "unusable", found.origin, str(error)))
    write_document([Table("", ("Tool", "Version", "Found by", "Place"), rows)], STANDARD_OUTPUT, markdown=False)


def _version(tool: Tool, found: lookup.Found) -> str:
    if tool == REFERENCE_MODEL and found.is_pinned:
        # Its wheel says more than it does, and asking makes it abort.
        lookup.require_starts(tool, found.path)
        return tool.wheel.release
    return lookup.version_of(tool, found.path) or "not stated"
