"""MLIR as its producers write it, against the recorded answers and against Arm's printer."""

import json
import subprocess

import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS, load
from tests.helpers.scoring import score
from vgf_adapter.vendor_tools.catalogue import TOSA_TRANSLATE
from vgf_adapter.vendor_tools.locating import find
from vgf_adapter.writer.mlir import mlir_chunks

pytestmark = pytest.mark.corpus


def valid_flatbuffers():
    labels = map(json.loads, (CORPUS / "conformance" / "labels.jsonl").read_text().splitlines())
    names = [label["file"] for label in labels if label["valid"] and label["file"].endswith(".tosa")]
    assert len(names) > 1000
    return [CORPUS / "conformance" / name for name in names]


def printed_by_arm(path):
    return subprocess.run([find(TOSA_TRANSLATE).path, "--deserialize", path], capture_output=True, check=True).stdout


def printed_by_us(path):
    return b"".join(mlir_chunks(load(path))[0])


@pytest.mark.vendor
def test_recorded_answers():
    assert score("score_mlir.py", CORPUS / "mlir") == ["20 of 20 right"]


def test_the_sources_of_the_edge_cases_open_without_a_warning():
    warnings = {path.name: load(path).warnings for path in (CORPUS / "edge" / "sources").glob("*.mlir")}
    assert warnings
    assert {name: found for name, found in warnings.items() if found} == {}


@pytest.mark.parametrize("printed", [pytest.param(printed_by_arm, marks=pytest.mark.vendor), printed_by_us])
def test_each_valid_flatbuffer_reads_back_from_text_with_no_differences(printed):
    assert [
        path.name for path in valid_flatbuffers() if not vgf_adapter.diff(path, load(printed(path))).identical
    ] == []
