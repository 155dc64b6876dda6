"""Says why Arm's wheels do not fit a system."""

from __future__ import annotations

import platform
from typing import NamedTuple

from vgf_adapter.vendor_tools.catalogue import Wheel, version_numbers

_PROCESSORS = {"Linux": ("x86_64", "aarch64"), "macOS": ("arm64",), "Windows": ("AMD64",)}


class System(NamedTuple):
    """The system as this Python sees it."""

    name: str
    processor: str
    version: str
    """Of macOS, or on Linux, of glibc. It is empty for another C library."""


def this_system() -> System:
    """Under Rosetta, a Mac with Apple silicon shows as an Intel Mac, as it does to pip."""
    name, processor = platform.system(), platform.machine()
    if name == "Darwin":
        return System("macOS", processor, platform.mac_ver()[0])
    library, version = platform.libc_ver()
    return System(name, processor, version if library == "glibc" else "")


def why_unsupported(wheel: Wheel, system: System) -> str | None:
    """The rest of a sentence that starts with the wheel's name, or None if it has a build for the system."""
    if system.name not in _PROCESSORS:
        return f"is built for Linux, macOS and Windows, and this is {system.name}"
    if system.processor not in _PROCESSORS[system.name]:
        built_for = " and ".join(_PROCESSORS[system.name])
        return f"is built for {system.name} on {built_for} only, and this Python runs on {system.processor}"
    if system.name == "macOS" and version_numbers(system.version) < version_numbers(wheel.oldest_macos):
        return f"needs macOS {wheel.oldest_macos} or later, and this is macOS {system.version}"
    if system.name == "Linux" and version_numbers(system.version) < version_numbers(wheel.oldest_glibc):
        found = f"glibc {system.version}" if system.version else "another C library, such as Alpine's musl"
        return f"needs glibc {wheel.oldest_glibc} or later, and this system has {found}"
    return None
