"""The rules of the 1.1 draft. tosa-opt 2026.11 gives each of these verdicts too, unless a comment says otherwise."""

import subprocess
import sys

import pytest

import vgf_adapter
from tests.conformance.mutants import BLOCKS, CONVOLVE, MX, NO_BLOCKS, SCALE, module_of
from tests.helpers.graphs import DATA, load
from tests.helpers.mlir import function, parsed
from tests.helpers.oracles import oracle

EVERYTHING = "TOSA-1.1+INT+FP+bf16+int64+shape+mxfp+8k"
ZEROS = "f32[1]=0 f32[1]=0"


def check(line, target=EVERYTHING):
    return vgf_adapter.check(parsed(module_of(line, is_draft=True).text("m")), target=target)


def errors(line, target=EVERYTHING):
    return [found.rule for found in check(line, target).findings if found.severity == "error"]


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        (f"cast f32[4,48] -> {MX}[4,48]", "block-scale.shape"),
        (f"cast f32[] -> {MX}[]", "block-scale.shape"),
        (f"cast i8[4,64] -> {MX}[4,64]", "operand.type"),
        (f"slice {MX}[4,64] s=0,16 s=4,32 -> {MX}[4,32]", "block-scale.shape"),
        (f"transpose {MX}[32,32] -> {MX}[32,32] | perms = array<i32: 1, 0>", "block-scale.shape"),
        (f"cast_from_block_scaled f4E2M1FN[4,64] {SCALE}[4,3] -> f32[4,64] | {BLOCKS}", "block-scale.shape"),
        (f"cast_to_block_scaled f32[4,64] -> f8E5M2[4,64] {SCALE}[2,2] | {BLOCKS}", "block-scale.shape"),
        (f"cast_to_block_scaled f32[4,64] -> f8E5M2[4,64] {SCALE}[4,2] | {NO_BLOCKS}", "block-scale.shape"),
        (f"reshape_block_scaled f32[2,4] s=9 -> f32[9] | {NO_BLOCKS}", "reshape.size"),
        ("cast f32[4] -> i8[4] | input_unsigned = true", "operand.attribute"),
        (f"matmul f32[2,3,4] f32[3,4,5] {ZEROS} -> f32[2,3,5]", "operand.shape"),
        (f"matmul_t f32[3,4] f32[4,5] {ZEROS} -> f32[3,5]", "operand.shape"),
        ("matmul_t f32[3,4] f32[5,4] f32[1]=1 f32[1]=0 -> f32[3,5]", "operand.zero-point"),
        (
            f"conv2d f16[1,8,8,2] bf16[4,3,3,2] f16[4] f16[1]=0 bf16[1]=0 -> f16[1,8,8,4] | {CONVOLVE} f32",
            "operand.type",
        ),
        ("row_gather f32[2,8,4] i32[2,3] i32[1]=2 -> f32[2,5,4]", "operand.shape"),
        ("row_gather f32[2,8,4] i32[2,3] i32[1] -> f32[2,6,4]", "operand.constant"),
        ("max_pool2d_adaptive i8[1,8,8,4] s=2,2 s=2,2 s=0,0,0,0 -> i8[1,3,4,4]", "window.output-shape"),
        ("max_pool2d_adaptive i8[1,1,1,4] s=1,1 s=9000,1 s=0,0,0,0 -> i8[1,1,1,4]", "level.max-stride"),
        ("concat_shape s=4,6 s=1 -> s[4]", "shape.operands"),
        ("dim f32[2,4] -> s[1] | axis = 2 : i32", "shape.operands"),
        (f"exp2_shape s={','.join('1' * 17)} -> s[17]", "level.max-shape-len"),
        # Only the pseudocode refuses this.
        ("div_floor_shape s=4 s=-1 -> s[1]", "shape.operands"),
    ],
)
def test_a_fault_is_found_once(line, rule):
    assert errors(line) == [rule]


@pytest.mark.parametrize(
    ("line", "smallest"),
    [
        (f"cast f32[4,64] -> {MX}[4,64]", "TOSA-1.1+FP+mxfp"),
        ("add i64[4] i64[4] -> i64[4]", "TOSA-1.1+INT+int64"),
        ("dim f32[2,4] -> s[1] | axis = 1 : i32", "TOSA-1.1+FP+shape"),
        (f"matmul f32[2,1,3,4] f32[6,4,5] {ZEROS} -> f32[2,6,3,5]", "TOSA-1.1+FP"),
        ("abs f32[4] -> f32[4]", "TOSA-1.0+FP"),
        ("gather i32[1,8,4] i32[1,3] -> i32[1,3,4]", "TOSA-1.0+INT"),
    ],
)
def test_a_model_passes_whole_on_its_smallest_target(line, smallest):
    assert check(line).requires.target == smallest
    assert check(line, smallest).verdict == "pass"
    assert check(line, "TOSA-1.0+INT+FP").passed == smallest.startswith("TOSA-1.0")


@pytest.mark.parametrize(
    ("line", "target", "expected"),
    [
        ("gather i32[1,8,4] i32[1,3] -> i32[1,3,4]", "TOSA-1.1+FP", []),
        ("gather i32[1,8,4] i32[1,3] -> i32[1,3,4]", "TOSA-1.0+FP", ["target.profile"]),
        ("reverse i8[4] -> i8[4] | axis = 0 : i32", "TOSA-1.1+FP", []),
        (f"cast f32[4,64] -> {MX}[4,64]", "TOSA-1.1+FP+mx_common+mx_fp4e2m1", []),
        (f"cast f32[4,64] -> {MX}[4,64]", "TOSA-1.1+FP+mx_common+mx_int8", ["target.extension"]),
    ],
)
def test_the_draft_has_profiles_and_extensions_of_its_own(line, target, expected):
    assert errors(line, target) == expected


def test_a_loop_may_carry_the_elements_of_blocks():
    assert errors("while_loop i1[1] f4E2M1FN[32] -> i1[1] f4E2M1FN[32]", EVERYTHING + "+cf") == []


def test_a_report_says_which_draft_and_a_refusal_by_1_0_points_to_it():
    (note,) = check("abs f32[4] -> f32[4]").findings
    assert (note.rule, note.severity) == ("target.draft", "note")
    assert "cd5acdd, as tosa-opt 2026.11 extends it" in note.message
    (error,) = check("add i64[4] i64[4] -> i64[4]", "TOSA-1.0+INT").findings
    assert error.message.endswith("; a TOSA-1.1 target can allow these types")


def test_a_matrix_product_of_any_rank_has_its_macs():
    model = parsed(module_of(f"matmul f32[2,1,3,4] f32[1,6,4,5] {ZEROS} -> f32[2,6,3,5]", is_draft=True).text("m"))
    assert vgf_adapter.inspect(model).macs == 2 * 6 * 3 * 5 * 4


@pytest.mark.parametrize(("scales", "passes"), [("1.0, 2.0", True), ("1.0, 2.0, 4.0", False)])
def test_a_block_scaled_constant_has_a_scale_for_each_block(scales, passes):
    values = f"dense<tensor<64x{MX[:-1]}, {{{scales}}}>> : 1.0 : f4E2M1FN>"
    line = f"%y = tosa.const values({values}) : () -> tensor<64x{MX}>"
    model = parsed(function(line, returns=f"%y : tensor<64x{MX}>"))
    assert vgf_adapter.check(model, target=EVERYTHING).passed == passes


def test_a_flatbuffer_has_the_same_block_scaled_types(tmp_path):
    text = module_of(f"cast f32[4,64] -> {MX}[4,64]", is_draft=True).text("m")
    command = [oracle("tosa-opt"), f"--tosa-serialize=tosa-flatbuffer-filename={tmp_path / 'cast.tosa'}"]
    subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    model = load(tmp_path / "cast.tosa")
    assert str(model.outputs[0].type) == "bs32_fp8ue8m0_fp4e2m1[4, 64]"
    assert vgf_adapter.check(model, target=EVERYTHING).verdict == "pass"


def test_a_sound_model_of_1_0_does_not_read_the_drafts_table():
    script = (
        "import sys, vgf_adapter\n"
        "sys.addaudithook(lambda event, details: print(details[0]) if event == 'open' else None)\n"
        "assert vgf_adapter.check(sys.argv[1], target='TOSA-1.0+INT+doubleround+8k').passed"
    )
    command = [sys.executable, "-c", script, DATA / "small_cnn_int8.tosa"]
    opened = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "tosa_1_0_operand_info" in opened
    assert "tosa_1_1" not in opened


def test_a_shape_that_is_too_long_fails_without_being_followed(monkeypatch):
    monkeypatch.delattr("vgf_adapter.tosa.shapes.draft.evaluate_shape_operator")
    assert "level.max-shape-len" in errors("add_shape s[200] s[200] -> s[200]", "TOSA-1.1+FP+shape")
