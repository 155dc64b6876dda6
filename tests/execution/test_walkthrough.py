"""The Python in the guide to running, which needs the reference model or PyTorch."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tests.helpers.graphs import ROOT
from tests.helpers.oracles import pytorch_folder

pytestmark = pytest.mark.vendor
PAGE = (ROOT / "docs/guides/running.md").read_text(encoding="utf-8")


def python_with(word):
    (block,) = [block for block in re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL) if word in block]
    return block


def test_the_python_runs():
    example = python_with("vgf_adapter.prepare(")
    done = subprocess.run([sys.executable, "-c", example], cwd=ROOT, check=True, capture_output=True, text=True)
    assert re.fullmatch(r"pass \(1, 10\) .*\npass\n", done.stdout)


def test_the_export_script_has_the_lines_that_are_shown():
    script = (ROOT / "examples" / "quantisation" / "export.py").read_text("utf-8")
    assert python_with("--emit-debug-info").splitlines()[1] in script
    assert "".join(python_with("register_forward_hook").split()) in "".join(script.split())


def test_the_hooks_record_each_modules_first_result_before_a_later_one_changes_it(tmp_path):
    network = """
import numpy as np, torch
from torch import nn
twice = nn.Hardtanh(-2, 2)
network = nn.Sequential(twice, nn.ReLU(inplace=True), twice, nn.MaxPool1d(2, return_indices=True))
example = torch.tensor([[-3.0, 1.0]], requires_grad=True) * 1
"""
    command = [sys.executable, "-c", network + python_with("register_forward_hook")]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(pytorch_folder())}, check=True)
    recorded = {path: array.tolist() for path, array in np.load(tmp_path / "modules.npz").items()}
    assert recorded == {"0": [[-2, 1]], "1": [[0, 1]], "3": [[1]]}
