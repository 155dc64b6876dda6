"""For each rule: a model that passes, and one that differs from it by that fault alone."""

import math

import pytest

import vgf_adapter
from tests.conformance.models import (
    INT32_MAX,
    INT32_MIN,
    F,
    binary,
    clamp,
    concat,
    cond_if,
    conv,
    declaring,
    floats,
    int4_conv,
    mul,
    nested,
    passthrough,
    pool,
    power,
    product,
    reduce,
    rescale,
    rescaled_constant,
    resize,
    scaled_by_16_bits,
    scatter,
    shape,
    shape_output,
    summed,
    table,
    unary,
    variable,
    while_loop,
    wired,
    zero,
)
from tests.helpers import vgf
from tests.helpers.graphs import DATA, ROOT, load
from tests.helpers.tosa import chain, single, tosa_file
from tests.helpers.vgf import INPUT, INTERMEDIATE, OUTPUT, resource, segment, vgf_file, weighted_vgf
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.ir import ModelWarning


def case(rule, good, bad, **options):
    return pytest.param(rule, good, bad, options, id=rule)


CASES = [
    case("operand.count", single("ABS", [F], F), single("ABS", [F, F], F)),
    case("operand.count", concat(F, out=F), concat(out=F)),
    case("operand.count", single("ABS", [F], F), single("ABS", [F], [])),
    case("operand.attribute", conv(), conv(stride=[1])),
    case("operand.attribute", rescale(), rescale(rounding_mode=7)),
    case("operand.type", single("ABS", ["int32[4]"], "int32[4]"), single("ABS", ["int8[4]"], "int8[4]")),
    case("operand.type", conv(), conv(acc_type="FP16")),
    case("operand.type", resize(dtype="int8", result="int8"), resize(dtype="int8", result="int8", mode="BILINEAR")),
    case("operand.rank", conv(), conv(x="fp32[5,5,2]")),
    case("operand.shape", conv(), conv(x="fp32[1,5,5,4]")),
    case("operand.shape", single("ABS", [F], F), single("ABS", [F], "fp32[5]")),
    case("operand.shape", rescale(channels=4, per_channel=True), rescale(channels=3, per_channel=True)),
    case("operand.shape", *(single("TABLE", ["int8[1]", (f"int8[{n}]", [0] * n)], "int8[1]") for n in (256, 255))),
    case("operand.dimension", chain("ABS"), chain("ABS", type_text="fp32[0]")),
    case("operand.zero-point", conv(), conv(zp=1)),
    case("operand.zero-point", *(rescale("int16", zp=zp, input_unsigned=True) for zp in (-32768, 1))),
    case(
        "operand.zero-point",
        single("MATMUL", ["int8[1,1,1]", "int8[1,1,1]", zero("int8", 3), zero("int8")], "int32[1,1,1]"),
        single("MATMUL", ["int16[1,1,1]", "int16[1,1,1]", zero("int16", 3), zero("int16")], "int48[1,1,1]"),
    ),
    case("operand.axis", reduce(1, "2,1"), reduce(2, "2,1")),
    case("window.parameter", conv(), conv(dilation=[0, 1])),
    case("window.pad", conv(), conv(pad=[-1, 0, 0, 0])),
    case("window.pad", pool(out=4, pad=[1, 0, 0, 0]), pool(out=5, pad=[2, 0, 0, 0])),
    case(
        "window.pad", *(conv(op="TRANSPOSE_CONV2D", out=f"fp32[1,{7 + p},7,3]", out_pad=[p, 0, 0, 0]) for p in (-2, -3))
    ),
    case("window.remainder", pool(4, 2, stride=[2, 1]), pool(5, 2, stride=[2, 1])),
    case("window.output-shape", conv(), conv(out="fp32[1,4,4,3]")),
    case("convolution.bias", conv(bias="fp32[1]"), conv(bias="fp32[2]")),
    case("fft.size", *(single("RFFT2D", [f"fp32[1,{h},4]"], [f"fp32[1,{h},3]"] * 2) for h in (4, 6))),
    case("reduction.output-shape", reduce(0, "1,3"), reduce(0, "1,2")),
    case("reduction.output-shape", reduce(0, "3", "ARGMAX", "int32"), reduce(0, "1,3", "ARGMAX", "int32")),
    case("clamp.bounds", clamp(1, 1), clamp(1, 0)),
    case("clamp.bounds", clamp(0, math.inf), clamp(0, math.nan)),
    case("broadcast.inputs", single("ADD", [F, "fp32[1]"], F), single("ADD", [F, "fp32[2]"], F)),
    case("broadcast.output-shape", single("ADD", [F, F], F), single("ADD", ["fp32[1]", "fp32[1]"], F)),
    case("mul.shift", mul("int32", zero("int8", 63)), mul("int32", zero("int8", 64))),
    case("mul.shift", mul("int8", zero("int8")), mul("int8", zero("int8", 1))),
    case("shift.amount", binary("LOGICAL_LEFT_SHIFT", [0, 7], "int8"), binary("LOGICAL_LEFT_SHIFT", [0, 8], "int8")),
    case("intdiv.zero", binary("INTDIV", [-1, 1]), binary("INTDIV", [1, 0])),
    case("pow.domain", binary("POW", [-1, 2], "fp32"), binary("POW", [math.nan, 2], "fp32")),
    case("pow.domain", binary("POW", [1, 0], "fp32", [0, 1]), binary("POW", [0, 0], "fp32", [0, 1])),
    case("pow.domain", binary("POW", [2, -1], "fp32", [0, 1]), binary("POW", [-1, 2], "fp32", [0, 1])),
    case("pow.domain", binary("POW", [1, 2], "fp32", [0, 0]), binary("POW", [0, 2], "fp32", [0, 0])),
    case("pow.domain", binary("POW", [1, 2], "fp32", [0, 1]), binary("POW", [1, 2], "fp32", [-0.5, 1])),
    case("pow.domain", *(power("2,1", [0, 1], "2,2", exponents) for exponents in ([1, 1, 0, 0], [1, 0, 1, 1]))),
    case("pow.domain", *(power("2,2", bases, "1,2", [1, 0]) for bases in ([0, 1, 0, 1], [1, 1, 1, 0]))),
    case("integer.overflow", *(binary("ADD", [n, 5], first=[0, INT32_MAX]) for n in (0, 1))),
    case("integer.overflow", *(binary("ADD", [0, INT32_MAX], first=[5, n]) for n in (0, 1))),
    case("integer.overflow", *(binary("SUB", [n, 5], first=[INT32_MIN, 0]) for n in (0, 1))),
    case("integer.overflow", *(binary("INTDIV", [-1, -1], first=[0, INT32_MIN + n]) for n in (1, 0))),
    case("integer.overflow", binary("INTDIV", [-1, 1], first=[0, INT32_MIN]), unary("ABS", INT32_MIN)),
    case("integer.overflow", unary("NEGATE", -INT32_MAX), unary("NEGATE", INT32_MIN)),
    case("integer.overflow", rescaled_constant(17), rescaled_constant(18)),
    case("integer.overflow", rescaled_constant(2), rescaled_constant(1)),
    case("integer.overflow", *(scaled_by_16_bits(2**32 + n) for n in (-2, -1))),
    case("integer.overflow", *(scaled_by_16_bits(-(2**32) - n) for n in (1, 2))),
    case("integer.overflow", *(product([0, 2**16], [2**16, 2**17], shift) for shift in (2, 1))),
    case("integer.overflow", *(product([-(2**17), -(2**16)], [-(2**16), 0], shift) for shift in (2, 1))),
    case("integer.overflow", *(product([INT32_MAX] * 2, [INT32_MAX] * 2, shift) for shift in (0, 1))),
    case("integer.overflow", *(product([INT32_MAX, 0], [n, INT32_MAX], 1) for n in (0, 3))),
    case("integer.overflow", *(product([INT32_MAX, 0], [n, -INT32_MAX], 1) for n in (0, -3))),
    case("integer.overflow", *(summed(INT32_MAX - n, 1, 1) for n in (2, 1))),
    case("integer.overflow", *(summed(INT32_MIN + n, -1, -1) for n in (2, 1))),
    case("constant.range", int4_conv(-7), int4_conv(-8)),
    case("table.slope", table(32767), table(32768)),
    case("concat.inputs", *(concat("fp32[1,2]", f"fp32[1,{n}]", out="fp32[2,2]") for n in (2, 3))),
    case("pad.padding", *(single("PAD", [F, shape(-n, n), zero("fp32")], F) for n in (0, 1))),
    case("reshape.size", *(single("RESHAPE", [F, shape(2, n)], f"fp32[2,{n}]") for n in (2, 3))),
    case("slice.bounds", *(single("SLICE", [F, shape(n), shape(2)], "fp32[2]") for n in (2, 3))),
    case("transpose.perms", *(single("TRANSPOSE", ["fp32[2,2]"], "fp32[2,2]", perms=[1, n]) for n in (0, 1))),
    case("layout.output-shape", *(single("TILE", [F, shape(n)], "fp32[8]") for n in (2, 3))),
    case("layout.output-shape", concat(F, F, out="fp32[8]"), concat(F, F, out="fp32[9]")),
    case("indices.range", scatter([0, 2]), scatter([0, 3])),
    case("indices.repeated", scatter([0, 2]), scatter([2, 2])),
    case(
        "indices.repeated",
        *(single("SCATTER", ["fp32[1,2,1]", f"int32[1,{w}]", f"fp32[1,{w},1]"], "fp32[1,2,1]") for w in (2, 3)),
    ),
    case("indices.range", *(single("GATHER", ["fp32[1,3,1]", ("int32[1,1]", [n])], "fp32[1,1,1]") for n in (0, -1))),
    case("resize.size", resize(16383, 16383, (1, 1)), resize(16384, 16384, (1, 1))),
    case("resize.parameter", resize(out=5, offset=-2), resize(out=6, offset=-3)),
    case("resize.output-shape", resize(), resize(out=4)),
    case("rescale.mode", rescale("int48", scale32=False), rescale("int48")),
    case("rescale.mode", rescale("int16", output_unsigned=True), rescale("int32", output_unsigned=True)),
    case("rescale.scale", rescale(shift=2), rescale(shift=1)),
    case("rescale.scale", rescale(multiplier=0), rescale(multiplier=-1)),
    case("control-flow.condition", cond_if(), cond_if("bool[2]")),
    case("control-flow.condition", while_loop(), while_loop("int8[1]")),
    case("control-flow.signature", cond_if(), cond_if(inner="fp32[5]")),
    case("control-flow.signature", while_loop(), while_loop(out="fp16[4]")),
    case("control-flow.region", cond_if(), cond_if(callee="absent")),
    case("control-flow.region", cond_if(), cond_if(callee="main")),
    case("variable.declaration", variable(), variable(second="state")),
    case("variable.type", variable(), variable(read="fp32[5]")),
    case("variable.uninitialised", variable(), variable(initial=None)),
    case("graph.undefined", wired("xa", "ab"), wired("ab")),
    case("graph.redefined", wired("xa", "xb"), wired("xa", "xa")),
    case("graph.cycle", wired("xa", "ab"), wired("ba", "ab")),
    case("graph.interface", shape_output(False), shape_output(True)),
    case("operand.type", *(tosa_file(passthrough("main", f"int{bits}[4]")) for bits in (32, 64))),
    case("level.max-rank", *(tosa_file(passthrough("main", f"fp32[{'1,' * n}]")) for n in (6, 7)), level="8k"),
    case("level.max-rank", *(chain("ABS", type_text=f"fp32[{'1,' * n}]") for n in (6, 7)), level="8k"),
    case("level.max-rank", *(chain("ABS", type_text=f"fp32[{'1,' * n}]") for n in (32, 33))),
    case("level.max-kernel", *(pool(n, 1, kernel=[n, 1]) for n in (8192, 8193)), level="8k"),
    case("level.max-stride", *(pool(2, 1, stride=[n, 1]) for n in (8192, 8193)), level="8k"),
    case("level.max-scale", *(resize(out=n + 1, scale=(n, 1)) for n in (256, 257)), level="8k"),
    case("level.max-size", *(chain("ABS", type_text=f"fp32[{n}]") for n in (2**29 - 1, 2**29)), level="8k"),
    case("level.max-nesting", nested(6), nested(7), level="8k"),
    case("level.max-tensor-list-size", *(concat(*[F] * n, out=f"fp32[{4 * n}]") for n in (64, 65)), level="8k"),
    case("target.profile", chain("ABS", type_text="int32[4]"), chain("ABS"), target="TOSA-1.0+INT"),
    case("target.profile", *(vgf.pte_file(("VgfBackend", vgf_file(), f"TOSA-1.0+{p}")) for p in ("FP", "INT"))),
    case(
        "target.version",
        *(single(op, [F], "int32[]", axis=0, nan_mode="IGNORE") for op in ("ARGMAX", "ARGMIN")),
        target="TOSA-1.0+FP",
        beside="not-checked.operator",
    ),
    case(
        "target.version",
        *(single("CAST", ["int8[4]"], "int32[4]", input_unsigned=flag) for flag in (False, True)),
        target="TOSA-1.0+INT",
        beside="not-checked.operator",
    ),
    case("spirv.constant-operand", DATA / "all_ops_int.vgf", DATA / "conformance" / "dynzp.vgf"),
    case("program.int4", *declaring("TOSA-1.0+FP+INT", "TOSA-1.0+FP+INT+int4")),
    case("not-checked.target", *declaring("TOSA-1.0+FP+INT", "TOSA-1.0+FP+INT+int4"), target="TOSA-1.0+FP"),
    case("not-checked.target", *declaring("TOSA-1.0+FP", "TOSA-7")),
    case("target.extension", rescale(), rescale(rounding_mode="DOUBLE_ROUND"), target="tosa-1.0+int"),
    case("target.extension", chain("ABS"), chain("ABS", type_text="bf16[4]"), target="TOSA-1.0+FP"),
    case(
        "target.compile-time-constant",
        *(single("TABLE", ["int8[1]", table], "int8[1]") for table in (("int8[256]", [0] * 256), "int8[256]")),
        target="TOSA-1.0+INT",
    ),
    case("container.module", vgf_file(), vgf_file([vgf.module(b"\1\2\3\4")])),
    case("container.index", vgf_file(), vgf_file(segments=[segment(module_index=1)])),
    case("container.index", vgf_file(), vgf_file(segments=[segment([9])], inputs=[9])),
    case("container.binding", vgf_file(), vgf_file(segments=[segment(bound=[0])], outputs=[])),
    case("container.type", vgf_file(), vgf_file(resources=[resource(INPUT, [5]), resource(OUTPUT)])),
    case("container.type", weighted_vgf(), weighted_vgf(shape=(2, 2))),
    case("container.constant-size", weighted_vgf(), weighted_vgf(bytes(12))),
    case("container.constant-unbound", weighted_vgf(), weighted_vgf(binding=())),
    case("container.unwritten", vgf_file(), vgf_file(resources=[resource(INTERMEDIATE), resource(OUTPUT)], inputs=[])),
    case("container.sparsity", *(weighted_vgf(floats(1, 0, 2, n), sparsity=[0]) for n in (0, 3))),
    case(
        "container.constant-ids",
        DATA / "release_v0_9.vgf",
        DATA / "shared_constant_v0_9.vgf",
        beside="not-checked.operator",
    ),
    case("file.newer-version", vgf_file(), vgf_file(minor=6)),
    case("file.unknown", DATA / "release_v0_11.vgf", DATA / "spv_graph.spv"),
    case("target.draft", chain("ABS"), single("ARGMIN", [F], "int32[]", nan_mode="IGNORE")),
    case("not-checked.operator", chain("ABS"), single("CUSTOM", [F], [F])),
    case("not-checked.operator", vgf_file(), DATA / "shader_only.vgf", beside="container.no-push-range"),
    case("not-checked.dynamic-shape", conv(), conv(x="fp32[1,?,?,2]", out="fp32[1,9,9,3]")),
    case("not-checked.value", mul("int32", zero("int8")), mul("int32", "int8[1]")),
    case("not-checked.target", *(vgf.pte_file(("VgfBackend", vgf_file(), f"TOSA-1.0+FP{s}")) for s in ("", "+u55"))),
]


@pytest.mark.parametrize(("rule", "good", "bad", "options"), CASES)
def test_rule(rule, good, bad, options):
    options = dict(options)
    beside = options.pop("beside", None)
    assert vgf_adapter.check(load(good), **options).findings == ()
    result = vgf_adapter.check(load(bad), **options)
    assert [finding.rule for finding in result.findings if finding.rule != beside] == [rule]
    assert result.passed == (RULES[rule][0] != "error")


def test_every_rule_is_named_by_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    # Advice and runs have their own tests, which know them by other names.
    own_rules = [rule for rule in RULES if not rule.startswith(("advice.", "run."))]
    assert [rule for rule in own_rules if f'"{rule}"' not in tests] == []


@pytest.mark.parametrize(
    ("code", "rule"), [("constant-invalid", "container.constant"), ("constant-undeclared", "graph.constant-undeclared")]
)
def test_a_readers_warning_is_a_finding_on_its_node(code, rule):
    model = load(chain("ABS"))
    model.graphs[0].warnings.append(ModelWarning(code, "something is odd", "0__op_0"))
    (finding,) = vgf_adapter.check(model).findings
    assert (finding.rule, finding.op, finding.message) == (rule, "ABS", "something is odd")
