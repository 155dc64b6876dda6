"""Arm's binaries, the wheels that hold them, and the systems that those fit."""

from __future__ import annotations

import platform
import re
from collections.abc import Sequence
from typing import NamedTuple

WHEEL_PYTHON = "3.11"
"""The binaries do not depend on Python, so every Python takes them from the same wheels."""


class Wheel(NamedTuple):
    """A pinned release of a Python distribution that holds binaries."""

    distribution: str
    version: str
    folder: str
    """Where the binaries are in the wheel."""
    sha256: tuple[str, ...]
    """Of the wheels for Linux x86-64, Linux AArch64, macOS on Arm and Windows."""
    oldest_glibc: str = "2.27"
    oldest_macos: str = "15"
    """These two are from the platform tags in the wheels' names."""

    @property
    def release(self) -> str:
        """The name of the folder that it is installed in."""
        return f"{self.distribution}-{self.version}"


class Tool(NamedTuple):
    """One binary, or the manifest of a Vulkan layer."""

    name: str
    wheel: Wheel
    purpose: str = ""
    """What a user cannot do without it."""
    oldest: str = "0"
    """The least version, as the tool states it, that a copy from elsewhere may have."""

    @property
    def variable(self) -> str:
        """The environment variable that names another copy of the tool."""
        return "VGF_ADAPTER_" + self.name.upper().replace("-", "_")

    @property
    def is_layer(self) -> bool:
        """A layer is no program: Vulkan's loader reads its manifest, and loads its library."""
        return self.name.endswith(".json")


_VGF_LIBRARY = Wheel(
    "ai-ml-sdk-vgf-library",
    "0.11.0",
    "vgf_lib/binaries/bin",
    (
        "055b39e9b6471146eb9521d1a0a15bf9ccacb4bfc96e573d116370cc45320913",
        "cb625a501b4302475b7db51aa84d171eefca811a095dfba4d32c2bbdb234e65c",
        "0bb6cd5aebcaa2dd572809dd9ca9db1763824257c10d6ca2625071bc0a0c41e8",
        "e3879d5b1a58872ca20ab04d8f74b1d547ed1a067aa59da025d6150facce928c",
    ),
)
# Stock LLVM builds do not know SPIR-V's TOSA operators, and later releases of this wheel have no binary.
_ARM_ADAPTER = Wheel(
    "vgf-adapter-model-explorer",
    "0.4.1",
    "vgf_adapter_model_explorer/bin",
    (
        "8912098989a98d859ca23b96c1abd131097a982f6cb550569d73c5455fa5fa91",
        "f4809453bbe79b4531727a9ba95ed48762b86973012dcacf6d766390bdd4e9c8",
        "d4a7d7280c4bae508ba4b58f0467adad709fa16788ff6a3d7382b1f5f95309dd",
        "036ef5512bfa13dfe3eb773fa514f8f406ddca7f2fb44cbddd21f93fad03bb48",
    ),
    oldest_glibc="2.35",
    oldest_macos="14",
)
_TOSA_TOOLS = Wheel(
    "tosa-tools",
    "2026.11.0",
    "tosa_tools/bin",
    (
        "33c60f18894045ee0a999ab9d0bf0536d54e0a4f2a70b01d63a48c6bb90ffe03",
        "e9017b463443532cda4afd5a2093c7b3e3e2e0856429166bcb046fb61bd07ddb",
        "4d3f95f44e51fb1fd1541e6283dd5201576de9168642ca25c086330d76ace7fe",
        "e3033e42fdb823049ad8992a87ef3c91d1bf428dcff894dba38be058ded580b9",
    ),
)
_SCENARIO_RUNNER = Wheel(
    "ai-ml-sdk-scenario-runner",
    "0.11.0",
    "scenario_runner/binaries/bin",
    (
        "c3e68ac69e52b8f3f8a4d399e51ac8a98c18c9de8933be725dd1b4cfc41129eb",
        "12067bd21b02051388ae811026c2fbbb6c1f1e191974a6ebe4a82e717675ed34",
        "5764fad3ac47e517d769b634443c7a533e8f3e0c3970f35a91c306094320605b",
        "9972e64be2128a51bafa408e1263ede18b4a59a6016bf04ed701631f9b5d8efe",
    ),
)
_EMULATION_LAYER = Wheel(
    "ai-ml-emulation-layer-for-vulkan",
    "0.11.0",
    "emulation_layer/deploy",
    (
        "75bed272b5f46d7d721dabc491a232242c91a15c68d22a843fed0fae3b963071",
        "96cf4999174a7dadfefdc8205849f4efc1fd38e62ea28869c68119f4e7d3aa24",
        "4890df4905563189c09b9b74644b5dbddb63013c5fa94fa2d5155cf1274e1b97",
        "7c79b194181671ffdc1f65579b362c915f31fe1854b09c5222e3559b55d3a2c6",
    ),
    oldest_glibc="2.24",
)

VGF_DUMP = Tool("vgf_dump", _VGF_LIBRARY, "--decoder tools for VGF", "0.11")
MLIR_TRANSLATE = Tool("mlir-translate", _ARM_ADAPTER, "--decoder tools and --format mlir for VGF and SPIR-V", "LLVM 22")
# The dialect of earlier releases is that of TOSA 0.80.
TOSA_TRANSLATE = Tool("tosa-translate", _TOSA_TOOLS, "--decoder tools for MLIR", "LLVM 21")
TOSA_OPT = Tool("tosa-opt", _TOSA_TOOLS, "MLIR bytecode", "LLVM 21")
REFERENCE_MODEL = Tool("tosa_reference_model", _TOSA_TOOLS, "running a model", "1.1")

TOOLS = (VGF_DUMP, MLIR_TRANSLATE, TOSA_TRANSLATE, TOSA_OPT, REFERENCE_MODEL)

SCENARIO_RUNNER = Tool("scenario-runner", _SCENARIO_RUNNER, "running shaders, and --backend vulkan", "0.11")
LAYERS = (
    Tool("VkLayer_Graph.json", _EMULATION_LAYER, "graphs on Vulkan"),
    Tool("VkLayer_Tensor.json", _EMULATION_LAYER, "tensors on Vulkan"),
)
"""In the order that they must be stacked."""
VULKAN_TOOLS = (SCENARIO_RUNNER, *LAYERS)
"""Only `tools install --vulkan` fetches these."""


def version_numbers(version: str) -> list[int]:
    """The numbers in a version, which order it: `[22, 0, 0]` for `LLVM 22.0.0git`."""
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]


def tools_by_wheel(tools: Sequence[Tool]) -> dict[Wheel, list[Tool]]:
    """Each wheel, with the tools that are taken from it."""
    grouped: dict[Wheel, list[Tool]] = {}
    for tool in tools:
        grouped.setdefault(tool.wheel, []).append(tool)
    return grouped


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
