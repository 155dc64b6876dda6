"""Findings in MLIR text: each points at its line, and other dialects are not checked."""

import json

import pytest

import vgf_adapter
from tests.conformance.mutants import module_of
from tests.helpers.mlir import PAIR, function, parsed, unary

INVALID = """\
// Two faults, and a function that is sound.
func.func @main(%x: tensor<4xi8>, %y: tensor<4xf32>) -> (tensor<4xi8>, tensor<5xf32>) {
  %0 = tosa.exp %x : (tensor<4xi8>) -> tensor<4xi8>

  %1 = tosa.abs %y : (tensor<4xf32>) -> tensor<5xf32> loc("net.py":12:3)
  return %0, %1 : tensor<4xi8>, tensor<5xf32>
}
"""
FOREIGN = """\
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = "tfl.gelu"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.abs %0 : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
"""


def identity(type_text):
    return f"""\
func.func @main(
    %x: {type_text}) -> {type_text} {{
  %0 = tosa.identity %x : ({type_text}) -> {type_text}
  return %0 : {type_text}
}}
"""


def test_each_finding_has_its_line(saved):
    found = [(f.rule, f.op, f.line) for f in vgf_adapter.check(saved(INVALID, "net.mlir")).findings]
    assert found == [("operand.type", "EXP", 3), ("operand.shape", "ABS", 5)]


def test_the_text_starts_each_place_with_the_line(cli, saved):
    saved(INVALID, "net.mlir")
    done = cli("check", "net.mlir")
    first, second = [line for line in done.out.splitlines() if "error: " in line]
    assert done.returncode == 1
    assert first.startswith("  error: net.mlir:3, EXP ")
    assert first.count("net.mlir") == 1
    assert second.startswith("  error: net.mlir:5, ABS ")
    assert "net.py:12" in second


def test_sarif_has_the_line_and_links_only_to_another_source(cli, saved):
    saved(INVALID, "net.mlir")
    first, second = json.loads(cli("check", "net.mlir", "--format", "sarif").out)["runs"][0]["results"]

    def where(location):
        physical = location["physicalLocation"]
        return physical["artifactLocation"]["uri"], physical["region"]["startLine"]

    assert [where(result["locations"][0]) for result in (first, second)] == [("net.mlir", 3), ("net.mlir", 5)]
    assert "relatedLocations" not in first
    assert where(second["relatedLocations"][0]) == ("net.py", 12)


def test_another_dialect_is_not_checked(saved):
    result = vgf_adapter.check(saved(FOREIGN, "net.mlir"))
    assert [(f.rule, f.op, f.line) for f in result.findings] == [("not-checked.operator", "tfl.gelu", 2)]
    assert (result.verdict, result.requires.complete) == ("pass, in part", False)


@pytest.mark.parametrize(
    ("element", "rules"),
    [
        ("i8", []),
        ("ui8", []),
        ("!quant.uniform<i8:f32, 0.5:3>", ["mlir.quantised-type"]),
        ("f64", ["operand.type"]),
    ],
)
def test_types_that_only_mlir_has(saved, element, rules):
    result = vgf_adapter.check(saved(identity(f"tensor<4x{element}>"), "net.mlir"))
    assert [finding.rule for finding in result.findings] == rules


def test_findings_on_the_interface_and_on_the_whole_function_have_lines(saved):
    text = "\n\nfunc.func @main(%x: tensor<4xi64>) -> tensor<4xi64> {\n\n  return %x : tensor<4xi64>\n}"
    rules = saved('version = 2\nbudgets.peak_activation_bytes = 1\ninputs = [{dtype = "int8"}]', "device.toml")
    found = [(f.rule, f.line) for f in vgf_adapter.check(saved(text, "net.mlir"), target=rules).findings]
    assert found == [("operand.type", 5), ("policy.budget", 3), ("policy.interface", 3)]


def test_a_finding_on_an_output_has_the_line_in_its_own_function(saved):
    function = "func.func @{0}(%x: tensor<4x{1}>) -> tensor<4x{1}> {{\n  return %x : tensor<4x{1}>\n}}\n"
    text = function.format("sound", "i32") + function.format("faulty", "i64")
    assert [finding.line for finding in vgf_adapter.check(saved(text, "net.mlir")).findings] == [5]


def errors(text, **options):
    findings = vgf_adapter.check(parsed(text), **options).findings
    return [found.rule for found in findings if found.severity == "error"]


@pytest.mark.parametrize(
    ("line", "old", "new", "expected"),
    [
        ("add f32[2,3] f32[2,5] -> f32[7]", "<7x", "<*x", ["broadcast.inputs"]),
        ("add f32[2,3] f32[2,1] -> f32[7]", "<7x", "<*x", []),
        ("add f32[2,3] f32[7] -> f32[2,5]", "<7x", "<*x", ["broadcast.output-shape"]),
        ("reduce_sum f32[2,3] -> f32[7] | axis = 2 : i32", "<7x", "<*x", ["operand.axis"]),
        ("negate i16[7] i16[1]=1 i16[1]=0 -> i16[7]", "<7x", "<*x", ["operand.zero-point"]),
        ("gather f32[7] i32[1,3]=0 -> f32[2,3,4]", "<7x", "<*x", ["operand.shape"]),
        ("reshape f32[7,12] s=-1,-1,3 -> f32[7,7,3]", "7x", "?x", ["reshape.size"]),
        ("reshape f32[7,12] s=-1,4,3 -> f32[7,4,3]", "7x", "?x", []),
        ("tile f32[7] s=0 -> f32[4]", "<7x", "<?x", ["operand.dimension"]),
        ("mul f32[4] f32[4] i8[7] -> f32[4]", "<7x", "<?x", ["mlir.form"]),
        ("abs i32[4] -> i32[4]", "xi32", "xsi32", ["mlir.form"] * 2),
        ("identity i8[4] -> i8[4]", "xi8", "x!quant.any<i8:f32>", ["mlir.form"] * 2),
        ("reverse f32[4] -> f32[4] | axis = 0 : i32", ": i32", ": i64", ["mlir.form"]),
        ("reverse f32[4] -> f32[4] | axis = 0 : i32", " : i32", "", ["mlir.form"]),
        ("transpose f32[4] -> f32[4] | perms = array<i32: 0>", "<i32:", "<i64:", ["mlir.form"]),
        ("transpose f32[4] -> f32[4] | perms = array<i32: 0>", "array<i32: 0>", "[0]", ["mlir.form"]),
        ("clamp f32[4] -> f32[4] | min_val = 0.0 : f32 | max_val = 1.0 : f32", "1.0 : f32", "1.0", ["mlir.form"]),
        ("const -> i8[4]", "xi8>}", "xui8>}", ["mlir.form"]),
        ("reshape f32[4] s=4 -> f32[4]", "xindex", "xi64", ["mlir.form"]),
        ("abs f32[4] -> f32[4]", "(%v0) ", "(%v0) ({})", ["mlir.form"]),
        ("scatter i8[1,1,4] i32[1,3] i8[7] -> i8[1,1,4]", "<7x", "<*x", ["indices.repeated"]),
        (
            'custom f32[4] -> f32[4] | operator_name = "a" | domain_name = "b" | implementation_attrs = ""',
            "f32",
            "f64",
            ["operand.type"],
        ),
        ("cond_if i1[] f32[4] -> f32[4]", "tosa.yield", "func.return", ["mlir.form"]),
        ("abs f32[4] -> f32[4]", "return", "tosa.yield", ["mlir.form"]),
        ("abs f32[4] -> f32[4]", "return", "return\nreturn", ["mlir.form"]),
    ],
)
def test_open_sizes_and_the_dialects_own_forms(line, old, new, expected):
    assert errors(module_of(line, is_draft=False).text("m").replace(old, new)) == expected


@pytest.mark.parametrize(
    ("idle", "level", "expected"),
    [
        ("4xf64", "8k", ["operand.type"]),
        ("1x1x1x1x1x1x2xf32", "8k", ["level.max-rank"]),
        ("1x1x1x1x1x1x2xf32", "none", []),
        ("4xi32", "8k", []),
    ],
)
def test_an_input_that_nothing_reads_is_a_tosa_tensor_but_needs_no_profile(idle, level, expected):
    text = function(unary("abs"), arguments=f"%x: {PAIR}, %idle: tensor<{idle}>")
    assert errors(text, target="TOSA-1.0+FP", level=level) == expected


def test_one_value_may_stand_for_a_shape_of_none():
    shape = '%s = "tosa.const_shape"() <{values = dense<0> : tensor<1xindex>}> : () -> !tosa.shape<0>'
    reshape = "%y = tosa.reshape %x, %s : (tensor<1xf32>, !tosa.shape<0>) -> tensor<f32>"
    assert errors(function(shape, reshape, arguments="%x: tensor<1xf32>", returns="%y : tensor<f32>")) == []


def test_a_variable_is_signless_too():
    assert errors("tosa.variable @v : tensor<4xsi8>\n" + function(unary("abs"))) == ["mlir.form"]


def in_module(body, profiles, extensions="", version="1.0"):
    target = f'specification_version = "{version}", level = "8k", profiles = [{profiles}], extensions = [{extensions}]'
    return f"module attributes {{tosa.target_env = #tosa.target_env<{target}>}} {{\n{body}}}\n"


ABS, RANK_7 = function(unary("abs")), function(unary("abs")).replace("<2x", "<1x1x1x1x1x1x2x")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (in_module(ABS, "pro_int"), {}, ["target.profile"]),
        (in_module(ABS, "pro_int"), {"target": "TOSA-1.0+FP"}, []),
        (in_module(ABS.replace("f32", "bf16"), "pro_fp", "fft"), {}, ["target.extension"]),
        (in_module(ABS.replace("f32", "bf16"), "pro_fp", "fft, bf16"), {}, []),
        (in_module(ABS.replace("f32", "i64"), "pro_int", "int64", "1.1.draft"), {}, []),
        (in_module(RANK_7, "pro_fp"), {}, ["level.max-rank"]),
        (in_module(RANK_7, "pro_fp"), {"level": "none"}, []),
        (in_module(in_module(ABS, "pro_fp"), "pro_int"), {}, []),
        (in_module(f"module {{\n{ABS}}}\n", "pro_int"), {}, ["target.profile"]),
        (in_module(ABS, "pro_fp", "int16"), {}, ["target.declared"]),
        (in_module(ABS, "pro_fp", "int64"), {}, ["target.declared"]),
    ],
)
def test_a_modules_target_holds_unless_another_is_given(text, options, expected):
    assert errors(text, **options) == expected


@pytest.mark.parametrize("later", [{"extensions": "novel"}, {"version": "1.2"}])
def test_what_a_later_mlir_may_declare_makes_the_check_partial(later):
    assert vgf_adapter.check(parsed(in_module(ABS, "pro_fp", **later))).verdict == "pass, in part"


@pytest.mark.parametrize(
    "written",
    [
        f"arith.constant dense<[1.0, 2.5]> : {PAIR}",
        f'"arith.constant"() <{{value = dense<[1.0, 2.5]> : {PAIR}}}> : () -> {PAIR}',
    ],
)
def test_an_arith_constant_is_a_constant_that_the_converter_refuses(written):
    model = parsed(function(f"%c = {written}", unary("abs", operand="%c"), arguments=""))
    (operator,) = model.operators
    assert operator.inputs[0].constant.head(2) == [1.0, 2.5]
    advice = [(found.rule, found.op) for found in vgf_adapter.check(model, advice=True).findings]
    assert ("advice.not-in-vgf", "arith.constant") in advice
