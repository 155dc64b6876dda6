"""Targets as ExecuTorch spells them, and what the 1.1 draft changes."""

import pytest

import vgf_adapter
from tests.helpers.graphs import EXAMPLE, load
from tests.helpers.tosa import chain, single
from tests.helpers.vgf import pte_file, vgf_file
from vgf_adapter import UsageError
from vgf_adapter.conformance.target import parse_target
from vgf_adapter.ir import TensorType

# `valid_extensions` in backends/arm/tosa/specification.py of ExecuTorch 1.5.
EXECUTORCH_WORDS = {
    "TOSA-1.0+INT": "int16 int4 var cf u55",
    "TOSA-1.0+FP": "bf16 fp8e4m3 fp8e5m2 fft var cf",
    "TOSA-1.1+INT": "shape int64 int16 int4 var cf u55",
    "TOSA-1.1+FP": "shape int64 bf16 fp8e4m3 fp8e5m2 fft var cf random mxfp blockscale_ue5m3",
}
ARGMIN = single("ARGMIN", ["fp32[4]"], "int32[]", axis=0, nan_mode="IGNORE")
INT64 = chain("ABS", type_text="int64[4]")
BOOL_TO_FLOAT = single("CAST", ["bool[4]"], "fp32[4]")


def rules(data, target):
    return {finding.rule for finding in vgf_adapter.check(load(data), target=target).findings} - {"not-checked.target"}


@pytest.mark.parametrize(("start", "words"), EXECUTORCH_WORDS.items())
def test_every_word_of_executorch_is_taken(start, words):
    for text in [*(f"{start}+{word}" for word in words.split()), "+".join([start, "8k", *words.split()])]:
        assert str(parse_target(text)) == text


@pytest.mark.parametrize(
    ("version", "is_draft"), [("1", False), ("1.00", False), ("1.00.0", False), ("1.0.2", False), ("1.01.0", True)]
)
def test_versions(version, is_draft):
    assert parse_target(f"TOSA-{version}+INT").is_draft == is_draft


@pytest.mark.parametrize("text", ["TOSA-1.2+INT", "TOSA-1.10+INT", "TOSA-11+INT", "TOSA-2.0+INT"])
def test_other_versions_are_refused(text):
    with pytest.raises(UsageError, match="is no target"):
        parse_target(text)


def test_a_word_of_the_draft_needs_the_draft():
    with pytest.raises(UsageError, match=r"start the target with TOSA-1\.1"):
        parse_target("TOSA-1.0+INT+int64")


def test_a_target_is_quoted_as_given():
    errors = vgf_adapter.check(EXAMPLE, target="tosa-1.01+FP+mxfp+8k").findings
    assert errors[0].message.endswith("needs PRO-INT; the target tosa-1.01+FP+mxfp+8k lacks it")


@pytest.mark.parametrize(
    ("model", "target", "expected"),
    [
        (ARGMIN, None, {"target.draft"}),
        (ARGMIN, "TOSA-1.1+FP", {"target.draft"}),
        (ARGMIN, "TOSA-1.0+FP", {"target.version"}),
        (INT64, None, {"operand.type"}),
        (INT64, "TOSA-1.1+INT", {"target.draft", "target.extension"}),
        (INT64, "TOSA-1.1+INT+int64", {"target.draft"}),
        (BOOL_TO_FLOAT, "TOSA-1.0+FP", {"operand.type"}),
        (BOOL_TO_FLOAT, "TOSA-1.1+FP", {"target.draft"}),
        (chain("EXP", type_text="int8[4]"), "TOSA-1.1+INT+int64", {"target.draft", "operand.type"}),
    ],
)
def test_what_the_draft_adds_passes_on_it_and_is_an_error_without_it(model, target, expected):
    assert rules(model, target) == expected


def test_the_smallest_target_of_a_draft_operator_is_the_draft():
    requires = vgf_adapter.check(load(ARGMIN)).requires
    assert str(requires) == "TOSA-1.1+FP, level 8k"
    assert str(requires.reasons[0]) == "TOSA-1.1: 1 ARGMIN operator, first at 0__op_0"


def declaring(target, model=None):
    return pte_file(("VgfBackend", model or vgf_file(), target))


def findings(data, target=None):
    return [(finding.rule, finding.message) for finding in vgf_adapter.check(load(data), target=target).findings]


def test_what_a_target_has_beyond_tosa_is_named_as_not_checked():
    message = "the target TOSA-1.0+FP+u55 goes beyond TOSA (u55); only TOSA's rules are checked"
    assert findings(chain("ABS"), "TOSA-1.0+FP+u55") == [("not-checked.target", message)]


def test_a_declared_word_that_we_do_not_know_leaves_the_rest_in_force():
    assert [rule for rule, _ in findings(declaring("TOSA-1.0+INT+novel"))] == ["target.profile", "not-checked.target"]


def test_a_lack_of_both_targets_is_reported_once():
    (finding,) = findings(declaring("TOSA-1.0+INT"), "TOSA-1.0+INT+int16")
    assert finding == ("target.profile", "ABS of fp32 needs PRO-FP; the target TOSA-1.0+INT+int16 lacks it")


def test_int4_on_a_target_that_has_it_is_only_a_note():
    assert [rule for rule, _ in findings(declaring("TOSA-1.0+FP+INT+int4"), "TOSA-1.0+FP+INT+int4")] == ["program.int4"]


@pytest.mark.parametrize(("target", "needed"), [("TOSA-1.0+FP", "EXT-BF16"), ("TOSA-1.0+INT", "PRO-FP and EXT-BF16")])
def test_an_extension_brings_its_profile(target, needed):
    ((_, message),) = findings(chain("ABS", type_text="bf16[4]"), target)
    assert message.startswith(f"ABS of bf16 needs {needed};")


@pytest.mark.parametrize(("declared", "expected"), [("TOSA-1.0+FP", []), ("TOSA-1.0+FP+8k", ["level.max-rank"])])
def test_a_declared_level_is_held_to(declared, expected):
    model = load(declaring(declared))
    for value in model.operators[0].inputs + model.operators[0].outputs:
        value.type = TensorType("fp32", (1,) * 7)
    assert [finding.rule for finding in vgf_adapter.check(model).findings] == expected


def test_the_draft_excuses_only_types_and_only_if_every_target_has_it():
    draft = "TOSA-1.1+INT+FP+int64"
    assert "operand.shape" in dict(findings(single("ABS", ["int64[4]"], "int64[5]"), draft))
    model = load(declaring(draft))
    for value in model.operators[0].inputs + model.operators[0].outputs:
        # SPIR-V writes int48 as it would int64.
        value.type = TensorType("int48", (4,))
    assert [vgf_adapter.check(model, target=target).passed for target in (draft, "TOSA-1.0+INT")] == [True, False]
    assert not vgf_adapter.check(load(chain("ABS", type_text="int48[4]")), target=draft).passed


def test_an_unknown_operator_is_not_taken_for_one_of_the_draft():
    assert "target.version" not in dict(findings(single(999, ["fp32[4]"], "fp32[4]"), "TOSA-1.0+FP"))
