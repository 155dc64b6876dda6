"""A check says when it is partial, and no gate goes green on what it did not see."""

import json
from typing import get_args

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, EXAMPLE, MODELS, load
from tests.helpers.tosa import chain, single
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.ir import ModelWarning
from vgf_adapter.ir.warning import DamageCode, UnreadCode

PROGRAMS = DATA / "programs"
UNKNOWN_OPERATORS = DATA / "conformance" / "newer_set.vgf"
BROKEN_DELEGATE = vgf.pte_file(
    ("VgfBackend", vgf.vgf_file(), "TOSA-1.0+FP"), ("VgfBackend", b"junk", "TOSA-1.0+FP"), order=(0, 1)
)


@pytest.mark.parametrize(
    ("model", "summary"),
    [
        (EXAMPLE, "pass"),
        (PROGRAMS / "cnn_int8.pte", "pass"),
        (DATA / "shader_only.vgf", "pass, in part (not checked: 1 COMPUTE_SHADER operator)"),
        (PROGRAMS / "conv_on_cpu.pte", "pass, in part (not checked: 3 operators on the CPU)"),
        (PROGRAMS / "xnn_vgf.pte", "pass, in part (not checked: the work of another backend)"),
        (chain("ABS", "EXP", type_text="fp32[?]"), "pass, in part (not checked: the dynamic sizes of 2 operators)"),
        (vgf.vgf_file(minor=6), "pass, in part (not checked: what a newer format may add)"),
        (PROGRAMS / "cpu_only.pte", "fail (1 error)"),
        (chain("EXP", "LOG", type_text="int8[4]"), "fail (2 errors)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_summary_and_strictness(model, summary):
    result = vgf_adapter.check(load(model))
    assert result.summary == ModelFacts(load(model)).check.summary == summary
    assert vgf_adapter.check(load(model), strict=True).passed == (summary == "pass")


def test_strictness_says_why_it_fails():
    result = vgf_adapter.check(DATA / "shader_only.vgf", strict=True)
    error = result.findings[0]
    assert (error.rule, result.complete) == ("policy.strict", False)
    assert error.message == "the check is strict, and did not cover 1 COMPUTE_SHADER operator"


@pytest.mark.parametrize("code", get_args(UnreadCode) + get_args(DamageCode))
def test_whatever_a_reader_could_not_read_makes_the_check_partial(code):
    model = load(chain("ABS"))
    model.file_warnings.append(ModelWarning(code, "something is hidden"))
    assert not vgf_adapter.check(model).complete


def test_whatever_is_noted_as_not_checked_makes_the_check_partial():
    from vgf_adapter.conformance.findings import check_result, finding

    model = load(chain("ABS"))
    requires = vgf_adapter.check(model).requires
    for rule in RULES:
        if rule.startswith("not-checked."):
            assert not check_result(model, requires, [finding(rule, "hidden")]).complete, rule


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_whole_pass_has_seen_only_static_tosa(path):
    model = load(path)
    if vgf_adapter.check(model).verdict == "pass":
        assert all(
            operator.kind in ("tosa", "tosa-draft") and operator.name != "CUSTOM" for operator in model.operators
        )
        assert all(value.type.element_count for operator in model.operators for value in operator.outputs)


@pytest.mark.parametrize(
    ("type_text", "level", "is_certain"),
    [
        ("fp32[4]", "8k", True),
        ("fp32[?]", "8k", False),
        ("fp32[*]", "8k", False),
        ("fp32[?,1,1,1,1,1,1]", "none", True),
    ],
)
def test_level_8k_is_not_certain_for_dynamic_shapes(type_text, level, is_certain):
    requires = vgf_adapter.check(load(chain("ABS", type_text=type_text))).requires
    assert (requires.level, requires.complete) == (level, is_certain)


@pytest.mark.parametrize(("scale", "is_certain"), [([2, 1, 2, 1], True), (None, False)])
def test_level_8k_is_not_certain_for_an_unknown_scale(scale, is_certain):
    operands = ["fp32[1,2,2,1]", ("shape[4]", scale), ("shape[2]", [0, 0]), ("shape[2]", [0, 0])]
    model = load(single("RESIZE", operands, "fp32[1,3,3,1]", mode="NEAREST"))
    assert vgf_adapter.check(model).requires.complete == is_certain


def test_only_what_a_level_limits_makes_it_uncertain():
    unknown_shift = single("MUL", ["int32[4]", "int32[4]", "int8[1]"], "int32[4]")
    one_dynamic_input = single("ADD", ["fp32[?]", "fp32[4]"], "fp32[4]")
    requires = [str(vgf_adapter.check(load(model)).requires) for model in (unknown_shift, one_dynamic_input)]
    assert requires == ["TOSA-1.0+INT+dynamic, level 8k", "TOSA-1.0+FP, level 8k, and perhaps more"]


def test_an_attribute_of_the_draft_needs_the_draft():
    result = vgf_adapter.check(load(single("CAST", ["int8[4]"], "int32[4]", input_unsigned=True)))
    assert (result.verdict, result.requires.target) == ("pass", "TOSA-1.1+INT")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("model", "rule"),
    [
        (UNKNOWN_OPERATORS, 'operators.forbidden = ["CONV2D"]'),
        (UNKNOWN_OPERATORS, "operators.max.CONV2D = 100"),
        (UNKNOWN_OPERATORS, "budgets.macs = 1e12"),
        (DATA / "graph_placeholder.vgf", 'operators.forbidden = ["CONV2D"]'),
        (DATA / "graph_placeholder.vgf", "allow_dynamic_shapes = false"),
        (BROKEN_DELEGATE, 'operators.forbidden = ["CONV2D"]'),
        (BROKEN_DELEGATE, "allow_shaders = false"),
        (BROKEN_DELEGATE, "budgets.macs = 1e12"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_rule_that_an_unread_part_could_hide_is_not_judged(saved, version, model, rule):
    result = vgf_adapter.check(load(model), target=saved(f"version = {version}\n{rule}", "device.toml"))
    assert [finding.rule for finding in result.findings if finding.rule.startswith("policy.")] == ["policy.not-judged"]
    assert not result.passed


def test_the_command(cli):
    shader = DATA / "shader_only.vgf"
    report = json.loads(cli("check", EXAMPLE, shader, "absent.vgf", "--format", "json").out)
    assert [(file["status"], file["complete"]) for file in report["files"]] == [
        ("pass", True),
        ("pass", False),
        ("error", False),
    ]
    text = cli("check", EXAMPLE, shader)
    assert (text.returncode, text.out.splitlines()[-1]) == (0, "2 files: 2 passed (1 in part), 0 failed")
    assert "shader_only.vgf: pass, in part (not checked: 1 COMPUTE_SHADER operator)" in text.out
    assert [cli("check", path, "--strict").returncode for path in (EXAMPLE, shader)] == [0, 1]


def test_the_level_option_of_the_command(cli, saved):
    saved(chain("ABS", type_text=f"fp32[{'1,' * 7}]"), "rank7.tosa")
    saved('version = 1\nlevel = "8k"', "device.toml")
    options = [(), ("--level", "8k"), ("--target", "device.toml"), ("--target", "device.toml", "--level", "none")]
    assert [cli("check", "rank7.tosa", *given).returncode for given in options] == [0, 1, 1, 0]
