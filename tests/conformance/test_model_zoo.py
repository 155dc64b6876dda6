"""One target file for a folder of models, each with rules of its own."""

import json
from dataclasses import astuple
from pathlib import PurePath

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, ROOT
from vgf_adapter.conformance.target_file import read_target_file

ON_CPU = DATA / "programs" / "conv_on_cpu.pte"
ZOO = """version = 2
budgets = {macs = 1, cpu_macs = 0}
[models."*.vgf"]
budgets.macs = 354_896
[models."vision/net.pte"]
budgets = {macs = 70_000, cpu_macs = 55_295}
"""


@pytest.fixture
def zoo(saved):
    saved(EXAMPLE.read_bytes(), "models/small.vgf")
    saved(ON_CPU.read_bytes(), "models/vision/net.pte")
    return saved(ZOO, "device.toml")


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("net.pte", "models/vision/net.pte", True),
        ("net.pte", "models/big_net.pte", False),
        ("vision/*.pte", "models/vision/net.pte", True),
        ("models/*.pte", "models/vision/net.pte", False),
        ("models/**/*.pte", "models/net.pte", True),
        ("models/**/*.pte", "models/a/b/net.pte", True),
        ("vision/", "models/vision/a/net.pte", True),
        ("*.pte", "models/net.pte.zst", True),
        ("*.zst", "models/net.pte.zst", True),
        ("vision*", "models/vision/net.pte", False),
        ("./net.pte", "models/net.pte", False),
        ("../models/net.pte", "../models/net.pte", True),
        ("vision\\net[1].pte", "vision/net[1].pte", True),
    ],
)
def test_patterns(saved, pattern, path, expected):
    file = read_target_file(str(saved(f"version = 2\n[models.'{pattern}']\nname = 'own'", "t.toml")))
    assert (file.for_model(PurePath(path)).name == "own") is expected


def test_standard_input_cannot_pass_for_lack_of_a_path(zoo):
    with pytest.raises(vgf_adapter.UsageError, match="standard input has none"):
        vgf_adapter.check("-", target=zoo)


def test_each_table_replaces_only_the_keys_that_it_gives(saved):
    text = """version = 2
    methods.forward.budgets = {macs = 1, delegates = 1}
    models."*".methods.forward.budgets.macs = 2
    models."*.pte".methods.forward.budgets.cpu_macs = 3"""
    budgets = read_target_file(str(saved(text, "t.toml"))).for_model(PurePath("a.pte")).for_method("forward").budgets
    assert (budgets.macs, budgets.delegates, budgets.cpu_macs) == (2, 1, 3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_model_is_held_to_its_own_budgets(cli, zoo, jobs):
    done = cli("check", "models", "--target", zoo.name, "--format", "json", "--jobs", jobs)
    small, net = json.loads(done.out)["files"]
    assert (done.returncode, small["status"], net["status"]) == (1, "pass", "fail")
    assert net["budgets"] == [
        {"key": "macs", "method": "forward", "limit": 70_000, "value": 68_256},
        {"key": "cpu_macs", "method": "forward", "limit": 55_295, "value": 55_296},
    ]


def test_a_passing_check_shows_its_headroom(cli, zoo, saved):
    saved(ZOO.replace("354_896", "400_000"), zoo.name)
    done = cli("check", "models/small.vgf", "--target", zoo.name)
    assert done.returncode == 0
    assert "macs 354,896 400,000 45,104 (11.3%)" in " ".join(done.out.split())
    result = vgf_adapter.check(zoo.parent / "models/small.vgf", target=zoo)
    assert astuple(result.budgets[0]) == ("macs", None, 400_000, 354_896)


@pytest.mark.parametrize(
    ("output_format", "mark"), [("text", "no model matches"), ("junit", "<error"), ("sarif", "no model matches")]
)
def test_a_pattern_that_matches_none_of_a_folders_models_is_an_error(cli, zoo, output_format, mark):
    (zoo.parent / "models/vision/net.pte").unlink()
    done = cli("check", "models", "--target", zoo.name, "--format", output_format)
    assert (done.returncode, mark in done.out, "vision/net.pte" in done.out) == (2, True, True)


@pytest.mark.parametrize("text", ["[models.net.pte]\nname = 'x'", "models = ['net.pte']", "[models]\nname = 'x'"])
def test_a_pattern_without_quotes_is_named(saved, text):
    with pytest.raises(vgf_adapter.UsageError, match="with the quotes"):
        read_target_file(str(saved(f"version = 2\n{text}", "t.toml")))


@pytest.fixture
def quantised(saved):
    """Writes a target file in another folder than the one that commands run in."""
    for name in ("float.pte", "int8.pte", "samples.npy"):
        saved((ROOT / "examples" / "quantisation" / name).read_bytes(), f"nets/{name}")
    table = 'version = 2\naccuracy.samples = "../nets/samples.npy"\n[models."*.pte".accuracy]\n'
    return lambda keys: saved(f'{table}reference = "../nets/float.pte"\n{keys}', "ci/device.toml")


@pytest.mark.vendor
def test_accuracy_is_that_which_diff_measures(cli, quantised, tmp_path):
    models = [tmp_path / "nets" / name for name in ("float.pte", "int8.pte")]
    measured = vgf_adapter.diff(*models, samples=tmp_path / "nets/samples.npy", min_sqnr=0).numerics.outputs[0].sqnr_db
    result = vgf_adapter.check(models[1], target=quantised(f"min_sqnr_db = {int(measured)}"))
    assert (result.passed, astuple(result.accuracy[0])) == (True, ("min_sqnr_db", int(measured), measured))
    quantised(f"min_sqnr_db = {int(measured) + 1}")
    done = cli("check", "nets", "--target", "ci/device.toml", "--format", "junit")
    assert (done.returncode, done.out.count("<failure"), "policy.accuracy" in done.out) == (1, 1, True)


@pytest.mark.vendor
@pytest.mark.parametrize("keys", ["", "min_agreement = 0.5", 'min_sqnr_db = 1\nlabels = "absent.txt"'])
def test_an_accuracy_that_cannot_be_measured_fails(quantised, tmp_path, keys):
    findings = vgf_adapter.check(tmp_path / "nets/int8.pte", target=quantised(keys)).findings
    assert [found.rule for found in findings if found.severity == "error"] == ["policy.not-judged"]


def test_a_report_never_replaces_the_samples(cli, quantised):
    quantised("min_sqnr_db = 1")
    done = cli("check", "nets/int8.pte", "--target", "ci/device.toml", "--format", "json", "-o", "nets/samples.npy")
    assert (done.returncode, "input" in done.err) == (2, True)


@pytest.mark.vendor
def test_the_accuracy_of_one_method_is_not_that_of_the_program(saved, tmp_path):
    program = saved((DATA / "programs/shared_cache.pte").read_bytes().replace(b"prefill", b"forward"), "a.pte")
    np.savez(tmp_path / "x.npz", np.ones((1, 3, 2), np.float32), np.arange(3)[None])
    target = saved('version = 2\naccuracy = {reference = "a.pte", samples = "x.npz", min_sqnr_db = 20}', "t.toml")
    for method in (None, "forward"):
        result = vgf_adapter.check(program, target=target, method=method)
        is_partial = "not-checked.accuracy" in [found.rule for found in result.findings]
        assert (result.passed, is_partial) == (True, method is None)
    notes = vgf_adapter.diff(program, program, samples=tmp_path / "x.npz").numerics.notes
    assert "only forward was run, not decode; --method chooses another" in notes
    with pytest.raises(vgf_adapter.UsageError, match="choose it with --method"):
        vgf_adapter.diff(program, program, samples=tmp_path / "x.npz", min_sqnr=20)
    assert vgf_adapter.diff(program, program, samples=tmp_path / "x.npz", min_sqnr=20, method="forward").numerics.passed
