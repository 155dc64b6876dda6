"""Advice as findings: notes on request, and errors where a target file forbids them."""

import json

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, load
from tests.helpers.program import Program
from tests.helpers.tosa import Region, chain, single, tosa_file
from vgf_adapter.export.reports.check_report import causes

PROGRAMS = DATA / "programs"


def wasteful():
    """A small and a large result that nothing uses, and two TRANSPOSEs, between them in size, that cancel."""
    region = Region()
    for size in (4, 4096):
        region.op("EXP", [region.input(f"fp32[{size}]")], f"fp32[{size}]")
    square = region.op("TRANSPOSE", [region.input("fp32[8,8]")], "fp32[8,8]", perms=[1, 0])
    square = region.op("TRANSPOSE", [square], "fp32[8,8]", perms=[1, 0])
    return load(tosa_file(region.returns(region.op("ABS", [square], "fp32[8,8]"))))


@pytest.fixture
def forbidding(saved):
    return lambda *kinds, table="": saved(f"version = 2\n{table}advice.forbidden = {list(kinds)}", "device.toml")


def found(result):
    return [(finding.severity, finding.rule, finding.op) for finding in result.findings if finding.op]


def test_advice_comes_only_on_request_and_fails_nothing():
    assert vgf_adapter.check(wasteful()).findings == ()
    result = vgf_adapter.check(wasteful(), advice=True, strict=True)
    assert result.summary == "pass"
    assert found(result) == [
        ("note", "advice.unused", "EXP"),
        ("note", "advice.transposes", "TRANSPOSE"),
        ("note", "advice.unused", "EXP"),
    ]
    assert [cause.rule for cause in causes("m", result.findings, False)] == [f.rule for f in result.findings]


def test_forbidden_advice_is_an_error_and_is_listed_once(forbidding):
    error = ("error", "advice.transposes", "TRANSPOSE")
    assert found(vgf_adapter.check(wasteful(), target=forbidding("transposes"))) == [error]
    with_all = found(vgf_adapter.check(wasteful(), target=forbidding("transposes"), advice=True))
    assert with_all == [error, *[("note", "advice.unused", "EXP")] * 2]
    assert vgf_adapter.check(wasteful(), target=forbidding("overflow")).findings == ()


def test_a_float_island_can_be_forbidden(forbidding):
    rules = forbidding("float-region")
    results = [vgf_adapter.check(PROGRAMS / f"{name}.pte", target=rules) for name in ("cnn_int8", "float_island")]
    assert [result.passed for result in results] == [True, False]


def test_a_method_forbids_advice_for_itself(forbidding):
    rules = forbidding("cpu-fallback", table="methods.decode.")
    result = vgf_adapter.check(PROGRAMS / "kv_two_methods.pte", target=rules)
    assert {finding.graph for finding in result.findings if finding.severity == "error"} == {"decode overview"}


def test_advice_on_a_shared_blob_counts_for_each_method_that_calls_it(forbidding):
    program = load(PROGRAMS / "kv_two_methods.pte")
    decode, prefill = (
        next(each for each in program.delegates if each.method == name) for name in ("decode", "prefill")
    )
    unused = wasteful().graphs[0]
    decode.graph.segments, decode.graph.resources = unused.segments, unused.resources
    rules = forbidding("transposes", table="methods.prefill.")

    def errors():
        findings = vgf_adapter.check(program, target=rules).findings
        return [finding.graph for finding in findings if finding.rule == "advice.transposes"]

    assert errors() == []
    prefill.blob = decode.blob
    assert errors() == [decode.graph.id]


@pytest.mark.parametrize(
    "model",
    [
        DATA / "conformance" / "newer_set.vgf",
        PROGRAMS / "xnn_vgf.pte",
        single("ARGMIN", ["fp32[4]"], "int32[]", axis=0, nan_mode="IGNORE"),
    ],
    ids=["unknown", "backend", "draft"],
)
def test_forbidden_advice_is_not_judged_on_what_was_not_read(forbidding, model):
    result = vgf_adapter.check(load(model), target=forbidding("transposes"))
    errors = [finding.rule for finding in result.findings if finding.severity == "error"]
    assert [rule for rule in errors if rule != "operator.unknown"] == ["policy.not-judged"]


@pytest.mark.parametrize(("kind", "passes"), [("transposes", True), ("overflow", False), ("duplicate-constant", False)])
def test_advice_on_weights_is_not_judged_without_their_values(forbidding, saved, kind, passes):
    text = """
        func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %w = "tosa.const"() {values = dense_resource<__elided__> : tensor<4xf32>} : () -> tensor<4xf32>
          %y = tosa.add %x, %w : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
          return %y : tensor<4xf32>
        }"""
    assert vgf_adapter.check(saved(text, "elided.mlir"), target=forbidding(kind)).passed == passes
    assert vgf_adapter.check(load(vgf.weighted_vgf()), target=forbidding(kind)).passed


def test_the_command_says_when_it_has_no_advice(cli, saved):
    saved(chain("ABS"), "tidy.tosa")
    assert ["No advice." in cli("check", "tidy.tosa", *option).out for option in ((), ("--advice",))] == [False, True]
    done = cli("check", PROGRAMS / "float_island.pte", "--advice")
    assert (done.returncode, "[advice.float-region]" in done.out, "No advice." in done.out) == (0, True, False)


@pytest.mark.parametrize("method", ["decode", "prefill"])
def test_weights_that_two_methods_store_count_against_both(forbidding, method):
    rules = forbidding("duplicate-constant", table=f"methods.{method}.")
    assert vgf_adapter.check(PROGRAMS / "kv_two_methods.pte", target=rules).summary == "fail (2 errors)"


@pytest.mark.parametrize(("kernel", "expected"), [("aten::sort", []), ("mine::fused", ["policy.not-judged"])])
def test_a_ban_on_fallback_is_not_judged_on_an_unknown_kernel(forbidding, kernel, expected):
    blob = bytes(load(PROGRAMS / "cnn_int8.pte").delegates[0].payload)
    plan = Program().method()
    delegated = plan.delegate(blob, [plan.input("int8[1,3,16,16]")], "int8[1,10]")
    program = load(plan.returns(plan.kernel(kernel, [delegated], "int8[1,10]")))
    findings = vgf_adapter.check(program, target=forbidding("cpu-fallback")).findings
    assert [finding.rule for finding in findings if finding.severity == "error"] == expected


def test_no_advice_is_not_said_of_a_whole_model_that_was_seen_in_part(cli):
    program = PROGRAMS / "xnn_vgf.pte"
    assert "No advice on what was checked." in cli("check", program, "--advice").out


def test_inspect_counts_the_advice_only_for_json(cli, monkeypatch):
    program = PROGRAMS / "float_island.pte"
    assert json.loads(cli("inspect", program, "--format", "json").out)["files"][0]["advice_count"] == 3
    monkeypatch.delattr("vgf_adapter.analysis.advice.advise")
    assert cli("inspect", program).returncode == 0


def test_overflow_is_not_judged_in_a_module_whose_weights_are_in_its_vgf(forbidding):
    result = vgf_adapter.check(DATA / "spv_graph.spv", target=forbidding("overflow"))
    assert [finding.rule for finding in result.findings if finding.severity == "error"] == ["policy.not-judged"]


@pytest.mark.parametrize(("kind", "expected"), [("overflow", ["policy.not-judged"]), ("transposes", [])])
def test_overflow_is_not_judged_on_weights_that_are_inputs(forbidding, saved, kind, expected):
    text = """
        func.func @main(%x: tensor<1x1x1x1xi8>, %bias: tensor<1xi32>) -> tensor<1x1x1x1xi32> {
          %zp = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
          %y = tosa.conv2d %x, %x, %bias, %zp, %zp {
            acc_type = i32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>
          } : (tensor<1x1x1x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1x1x1xi32>
          return %y : tensor<1x1x1x1xi32>
        }"""
    findings = vgf_adapter.check(saved(text, "inputs.mlir"), target=forbidding(kind)).findings
    assert [finding.rule for finding in findings if finding.severity == "error"] == expected


def test_what_the_exporter_made_takes_one_line_unless_all_is_asked_for(cli):
    program = PROGRAMS / "float_island.pte"
    own, exporters = [line for line in cli("check", program, "--advice").out.splitlines() if "[advice." in line]
    assert own.endswith("[advice.float-region]")
    assert "2 pieces of advice on what the exporter made" in exporters
    assert "1 [advice.rescale-chain]" in exporters
    assert "it feeds only RESCALE" in cli("check", program, "--advice", "--all").out
    (file,) = json.loads(cli("check", program, "--advice", "--format", "json").out)["files"]
    given = [each["cause"] for each in file["findings"] if each["rule"].startswith("advice.")]
    assert given == [None, "was made by the exporter", "was made by the exporter"]


def test_forbidden_advice_is_told_whole_though_the_exporter_made_it(cli, forbidding):
    done = cli("check", PROGRAMS / "float_island.pte", "--advice", "--target", forbidding("rescale-chain"))
    assert (done.returncode, done.out.count("[advice.rescale-chain]")) == (1, 1)
    assert "it feeds only RESCALE" in done.out
