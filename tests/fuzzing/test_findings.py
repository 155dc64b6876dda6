"""Files of the kinds that once ended in a traceback."""

import json
from pathlib import PurePath

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, load
from tests.helpers.mlir import PAIR, function, parsed
from tests.helpers.program import Program
from vgf_adapter.accuracy.samples import open_samples, read_labels
from vgf_adapter.api.output_folder import RECORD
from vgf_adapter.conformance.target_file import read_target_file
from vgf_adapter.errors import ReadError, UsageError

MODEL = DATA / "spv_graph_minimal.spv"
SIGNALLING_NANS = np.uint64(0x7FF0_0000_0000_0001).view("f8"), np.uint32(0x7F80_0001).view("f4")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("name = " + "[" * 3000, "nested too deeply"),
        ("budgets.macs = " + "9" * 5000, "too long"),
        ("budgets.macs = 0x" + "f" * 5000, "too long"),
        (r'accuracy.reference = "a\u0000"', "control character; write / in place of a backslash"),
        (r'accuracy.labels = "data\test.txt"', "control character"),
        (r'[models."vision\net.pte"]', "control character"),
    ],
    ids=range(6),
)
def test_a_target_file_is_refused_in_one_line(saved, text, reason):
    with pytest.raises(UsageError, match=reason) as raised:
        read_target_file(str(saved(f"version = 2\n{text}\n".encode(), "target.toml")))
    assert str(raised.value).isprintable()


def test_a_pattern_may_span_folders_any_number_of_times(saved):
    text = f'version = 2\n[models."{"**/" * 2000}net.pte"]\nname = "matched"\n'
    file = read_target_file(str(saved(text.encode(), "target.toml")))
    assert [file.for_model(PurePath("a/" * 30, name)).name for name in ("net.pte", "other.pte")] == ["matched", None]


def test_samples_whose_name_is_too_long_cannot_be_read(tmp_path):
    with pytest.raises(ReadError, match="cannot be read"), open_samples(tmp_path / ("a" * 300), []):
        pass


def test_a_sample_that_is_a_link_to_itself_cannot_be_read(tmp_path):
    np.save(tmp_path / "0.npy", [1])
    (tmp_path / "1.npy").symlink_to("1.npy")
    with open_samples(tmp_path, []) as samples, pytest.raises(ReadError, match="cannot be read"):
        samples.read(1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [1e300, *SIGNALLING_NANS], ids=["vast", "NaN of 64 bits", "NaN of 32 bits"])
def test_an_odd_expected_value_differs_and_is_no_label(value):
    plan = Program().method()
    model = load(plan.returns(plan.kernel("aten::relu", [plan.input("fp32[2]")], "fp32[2]")))
    assert not vgf_adapter.run(model, samples=np.ones((3, 2), "f4"), expect=np.full((3, 2), value)).passed
    assert not vgf_adapter.run(model, np.ones(2, "f4"), expect=np.full(2, value)).passed
    with pytest.raises(UsageError, match="must be class numbers"):
        read_labels(np.full(3, value), 3)


@pytest.mark.parametrize("inputs", [None, [np.ones(2), np.ones(2, "i8")]], ids=["random", "given"])
def test_an_input_that_is_a_shape_is_refused(inputs):
    model = parsed(function(arguments=f"%y: {PAIR}, %s: !tosa.shape<2>"))
    with pytest.raises(UsageError, match="tensors of the type shape cannot be passed"):
        vgf_adapter.run(model, inputs)


@pytest.mark.parametrize("checksum", ["0", False])
@pytest.mark.parametrize("name", ["a\0", "\ud800", "a" * 300, "loop", "link"], ids=range(5))
def test_a_record_may_hold_anything(tmp_path, name, checksum):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "link").symlink_to("mine")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / RECORD).write_text(json.dumps({"commands": {"extract": {name: checksum}}}))
    vgf_adapter.extract(MODEL, tmp_path)
    assert (tmp_path / "link").read_text() == "mine"
    assert "manifest.json" in json.loads((tmp_path / RECORD).read_text())["commands"]["extract"]
