"""Programs with CPU work, against PyTorch's outputs."""

import os

import pytest

from tests.helpers.graphs import CORPUS
from tests.helpers.oracles import pytorch_folder
from tests.helpers.scoring import score

pytestmark = [pytest.mark.corpus, pytest.mark.vendor]

HYBRID = CORPUS / "hybrid"


def all_right():
    count = len((HYBRID / "expected.jsonl").read_text().splitlines())
    return [f"{count} of {count} right"]


def test_without_pytorch():
    assert score("score_runs.py", "--without-torch", HYBRID) == all_right()


def test_with_pytorch(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytorch_folder()), prepend=os.pathsep)
    assert score("score_runs.py", HYBRID) == all_right()
