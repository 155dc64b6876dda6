"""What `convert --format tosa` writes, held against its source and given to Arm's own tools."""

import subprocess

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS, load
from tests.helpers.oracles import oracle
from vgf_adapter.writer.tosa_files import tosa_files

pytestmark = pytest.mark.corpus

TARGET = "--tosa-attach-target=specification_version=1.0 level=8k profiles=pro_int extensions=int16,doubleround"
NETWORKS = {
    "small_cnn": ("exported/small_cnn_int8.vgf", []),
    "mobilenet_v2": ("public/mobilenet_v2.vgf", []),
    "nss_64x96": ("public/nss_v0_1_1_int8.vgf", ["--input-shape", "1x64x96x12"]),
}


def test_every_valid_vgf_of_tosa_operators_exports_unchanged():
    exported, changed = 0, []
    for path in sorted(CORPUS.rglob("*.vgf")):
        model = vgf_adapter.load(path)
        if all(operator.kind == "tosa" for operator in model.operators) and vgf_adapter.check(model).passed:
            (file,) = tosa_files(model)
            exported += 1
            if not vgf_adapter.diff(model, load(b"".join(file.chunks))).identical:
                changed.append(path.name)
    assert changed == []
    assert exported > 450


@pytest.mark.parametrize("name", NETWORKS)
def test_arms_tools_take_the_export(cli, tmp_path, name):
    def call(tool, *arguments):
        subprocess.run([oracle(tool), *arguments], cwd=tmp_path, check=True, capture_output=True)

    source, options = NETWORKS[name]
    assert cli("convert", CORPUS / source, *options, "-o", "m.tosa").returncode == 0
    call("tosa-translate", "--deserialize", "m.tosa", "-o", "m.mlir")
    call("tosa-opt", TARGET, "--tosa-validate=strict-op-spec-alignment", "m.mlir", "-o", "valid.mlir")
    call("model-converter", "--input", "m.tosa", "--output", "again.vgf")
    model = vgf_adapter.load(tmp_path / "m.tosa")
    assert vgf_adapter.inspect(tmp_path / "again.vgf").macs == vgf_adapter.inspect(model).macs

    files = [f"{name}_out{position}.npy" for position in range(len(model.outputs))]
    (tmp_path / "x.npy").write_bytes((CORPUS / "runs" / f"{name}_in0.npy").read_bytes())
    inputs = "--ifm_name", model.inputs[0].name, "--ifm_file", "x.npy"
    outputs = "--ofm_name", ",".join(port.name for port in model.outputs), "--ofm_file", ",".join(files)
    call("tosa_reference_model", "--tosa_file", "m.tosa", *inputs, *outputs)
    for file in files:
        np.testing.assert_array_equal(np.load(tmp_path / file), np.load(CORPUS / "runs" / file))
