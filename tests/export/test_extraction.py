import json
import subprocess
from dataclasses import asdict

import ml_dtypes
import numpy as np
import pytest

from tests.helpers import vgf
from tests.helpers.graphs import DATA, HOSTILE, MOBILENET, MODELS, load
from tests.helpers.tosa import Region, tosa_file
from vgf_adapter import extract
from vgf_adapter.vendor_tools.catalogue import VGF_DUMP
from vgf_adapter.vendor_tools.locating import find

VGFS = [path for path in MODELS if path.suffix == ".vgf"]


@pytest.mark.vendor
@pytest.mark.parametrize("path", [*VGFS, pytest.param(MOBILENET, marks=pytest.mark.corpus)], ids=lambda path: path.name)
def test_modules_and_constants_equal_what_vgf_dump_extracts(path, tmp_path):
    def dumped(option, index):
        subprocess.run([find(VGF_DUMP).path, "-i", path, option, str(index), "-o", tmp_path / "theirs"], check=True)
        return (tmp_path / "theirs").read_bytes()

    manifest = asdict(extract(path, tmp_path))
    for entry in manifest["modules"]:
        if entry["file"]:
            option = f"--dump-{entry['language'].replace('-', '').lower()}"
            assert (tmp_path / entry["file"]).read_bytes() == dumped(option, entry["index"])
    for entry in manifest["constants"]:
        ours, raw = np.load(tmp_path / entry["file"]), dumped("--dump-constant", entry["index"])
        stored = {"bf16": ml_dtypes.bfloat16, "fp8e4m3": ml_dtypes.float8_e4m3fn, "bool": np.uint8}.get(entry["dtype"])
        assert ours.shape == entry["shape"]
        np.testing.assert_array_equal(ours.ravel(), np.frombuffer(raw, stored or ours.dtype).astype(ours.dtype))


def test_a_pte_gives_its_vgf_byte_for_byte(cli, tmp_path):
    assert cli("extract", DATA / "small_cnn_int8.pte", "-o", "parts").returncode == 0
    manifest = json.loads((tmp_path / "parts" / "manifest.json").read_text())
    assert (tmp_path / "parts" / manifest["delegates"][0]["file"]).read_bytes() == (
        DATA / "small_cnn_int8.vgf"
    ).read_bytes()
    weight = next(entry for entry in manifest["constants"] if entry["used_by"][0]["operand"] == "weight")
    assert np.load(tmp_path / "parts" / weight["file"]).dtype == np.int8


@pytest.mark.parametrize("name", [HOSTILE, "../../escape", "/escape", "..\\escape", "CON", "x" * 4000])
def test_no_name_writes_outside_the_folder(tmp_path, name):
    region = Region()
    region.constant("int8[1]", [1], name=name)
    folder = tmp_path / "a" / "b"
    for data in (vgf.vgf_file([vgf.module(vgf.abs_module(), name=name)]), tosa_file(region)):
        extract(load(data), folder)
    assert [path.parent for path in tmp_path.rglob("*") if path.is_file()] == [folder] * 3
