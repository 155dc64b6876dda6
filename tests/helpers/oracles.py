"""Other people's programs that tests compare with. `.ci/run` installs them; elsewhere their tests are skipped."""

import os
import shutil
from pathlib import Path

import pytest

INSTALLED_BY_CI = Path(__file__).resolve().parents[2] / "build" / "oracles"


def oracle(name):
    """The program's path. It is looked for in the folders of VGF_ADAPTER_ORACLES, in build/oracles, then on PATH."""
    folders = [os.environ.get("VGF_ADAPTER_ORACLES"), *sorted(INSTALLED_BY_CI.glob("*/bin")), os.environ.get("PATH")]
    path = shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder))
    if path is None:
        pytest.skip(f"needs {name}")
    return path


def pytorch_folder():
    """The folder that holds PyTorch, for a test to put on Python's path."""
    folder = INSTALLED_BY_CI / "torch"
    if not (folder / "torch").is_dir():
        if os.environ.get("VGF_ADAPTER_TEST_EVERYTHING"):
            pytest.fail("this test needs PyTorch in build/oracles/torch")
        pytest.skip("needs PyTorch in build/oracles/torch")
    return folder
