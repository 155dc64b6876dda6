"""Starts Arm's scenario runner on a Vulkan driver, under the layers that emulate tensors and graphs."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from vgf_adapter.errors import ToolError
from vgf_adapter.support.escaping import shortened
from vgf_adapter.support.processes import Finished, try_program
from vgf_adapter.vendor_tools.catalogue import LAYERS, SCENARIO_RUNNER
from vgf_adapter.vendor_tools.locating import find, locate, workspace

_LAYER_NAMES = ("VK_LAYER_ML_Graph_Emulation", "VK_LAYER_ML_Tensor_Emulation")
_DEVICE = re.compile(r"Device: (.*?), Type: ")
_NO_DRIVER = re.compile(r"Failed to load vulkan library|ErrorIncompatibleDriver|enumeratePhysicalDevices")
_ERROR = re.compile(r"ERROR\W*(.*(?:\n.*ERROR.*)*)")
_DRIVER_PACKAGES = {
    "linux": "Mesa's needs no GPU: `apt install libvulkan1 mesa-vulkan-drivers` on Debian and Ubuntu",
    "darwin": "the Vulkan SDK has one",
    "win32": "it comes with the driver of the GPU",
}


def run_scenario(scenario: Mapping[str, object], folder: Path, subject: str) -> str:
    """Runs a scenario whose files are in `folder`, and gives the device's name. Errors name the `subject`."""
    command = [find(SCENARIO_RUNNER).path, "--scenario", str(folder / "scenario.json"), "--output", str(folder)]
    # Where the driver has these features, they keep a shader that indexes out of bounds inside its own memory.
    command.append("--enable-robustness-features")
    (folder / "scenario.json").write_text(json.dumps(scenario), encoding="utf-8")
    advice = f"{subject} may never end, or may need more time on this device"
    finished = try_program(command, advice, folder=folder, environment=_environment())
    text = (finished.output + finished.errors).decode("utf-8", "replace")
    if finished.status and _NO_DRIVER.search(text):
        raise ToolError(f"no Vulkan driver was found; {_DRIVER_PACKAGES.get(sys.platform, 'install one')}")
    if finished.status:
        raise ToolError(f"at {subject}, {_failure(finished)}")
    device = _DEVICE.search(text)
    return device[1] if device else "a device that gave no name"


def device_name() -> str:
    """The device that a run would use. Raises `ToolError`, which says what to install, if there is none."""
    with workspace("scenario.json", b"") as folder:
        return run_scenario({"resources": [], "commands": []}, folder, "the search for a device")


def _environment() -> dict[str, str]:
    manifests = [Path(locate(layer).path) for layer in LAYERS]
    deployed = next(folder for folder in manifests[0].parents if folder.name == "deploy")
    libraries = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    return os.environ | {
        libraries: os.pathsep.join(filter(None, [str(deployed / "lib"), os.environ.get(libraries)])),
        # Older loaders stack layers in the order that they find the files, so the folder would not do.
        "VK_LAYER_PATH": os.pathsep.join(map(str, manifests)),
        "VK_INSTANCE_LAYERS": os.pathsep.join(_LAYER_NAMES),
    }


def _failure(finished: Finished) -> str:
    """A compiler's complaint takes several lines."""
    error = _ERROR.search(finished.errors[:65536].decode("utf-8", "replace"))
    if finished.status < 0 and error is None:
        return f"{finished.name} crashed with signal {-finished.status}, perhaps in the driver or the emulation layer"
    if error is None:
        return finished.failure
    return f"{finished.name} failed: {shortened(' '.join(error[1].split()), 300)}"
