"""`run --samples`"""

import json
import math

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.tosa import chain, single
from vgf_adapter.errors import UsageError

pytestmark = pytest.mark.vendor
MODEL = chain("ABS", type_text="fp32[1, 3]")
X = np.array([[1, 2, 3], [-4, 3, 0], [10, 0, -0.5]], np.float32)


def test_the_outputs_are_stacked_and_held_to_the_labels(cli, saved, tmp_path):
    np.save(tmp_path / "x.npy", X)
    options = "--samples", "x.npy", "--labels", saved("2\n1\n0\n", "y.txt"), "-o", "out", "--format", "json"
    (report,) = json.loads(cli("run", saved(MODEL, "a.tosa"), *options).out)["files"]
    (output,) = report["outputs"]
    assert (report["status"], report["samples"], output["maximum"], output["top1_accuracy"]) == ("pass", 3, 10, 2 / 3)
    assert np.load(tmp_path / "out" / "output_0.npy").tolist() == np.abs(X)[:, None].tolist()


@pytest.mark.parametrize(
    ("limits", "passes"),
    [
        ({}, False),
        ({"min_sqnr": 3}, True),
        ({"min_sqnr": 4}, False),
        ({"tolerance": 7}, False),
        ({"tolerance": 8}, True),
    ],
)
def test_the_sqnr_is_pooled_and_the_tolerance_holds_for_each_sample(limits, passes):
    result = vgf_adapter.run(load(MODEL), samples=X, expect=X, keep="0__op_0", **limits)
    (output,) = result.outputs
    assert (result.passed, output.as_expected, output.worst_sample.index) == (passes, passes, 1)
    assert (output.sqnr_db, output.top1_agreement) == (pytest.approx(10 * math.log10(139.25 / 65)), 2 / 3)
    assert (result.numpy(0).shape, result.numpy("0__op_0").tolist()) == ((3, 1, 3), [[4, 3, 0]])


def test_a_rule_that_a_later_sample_breaks_fails_the_run():
    model = load(single("INTDIV", [("int32[1]", [1]), "int32[1]"], "int32[1]"))
    result = vgf_adapter.run(model, samples=np.array([[1], [2], [0], [3]], np.int32))
    assert [found.rule for found in result.findings] == ["run.require"]
    assert "sample 2, the first that breaks a rule" in result.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": X, "expect": X[:2]}, "--expect holds 2 samples, and --samples 3"),
        ({"samples": X, "seed": 0}, "takes no --input and no --seed"),
        ({"labels": [1]}, "--labels needs samples"),
    ],
)
def test_what_does_not_go_together_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        vgf_adapter.run(load(MODEL), **options)


@pytest.mark.parametrize(
    ("dtype", "given", "expected", "passes"),
    [("int8", "i1", "f4", True), ("int32", "i4", "f4", False), ("fp32", "f4", "i4", False)],
)
def test_only_a_quantised_output_is_fitted(dtype, given, expected, passes):
    model, steps = load(single("IDENTITY", [f"{dtype}[8]"], f"{dtype}[8]")), np.arange(16).reshape(2, 8)
    result = vgf_adapter.run(model, samples=steps.astype(given), expect=(2 * steps + 5).astype(expected), min_sqnr=40)
    assert result.passed == passes
