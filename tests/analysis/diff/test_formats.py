"""A model and its faithful export show no differences, and real differences still show."""

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.comparing import counts, diff, fields
from tests.helpers.graphs import DATA
from tests.helpers.tosa import Region, chain, single, tosa_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXPORTED_VGFS = [
    "all_ops_tensor",
    "bespoke",
    "const_bool_v0_7",
    "const_int48_v0_11",
    "const_splat_large",
    "constant_as_output",
    "dynamic_dims_v0_11",
    "names_duplicate",
    "passthrough_and_op",
    "push_constants_alias",
    "rank0_v0_11",
    "same_output_twice",
    "segments_same_name",
    "shader_image_sampler",
    "shader_skip_connection",
    "strided",
    "unranked",
]


@pytest.mark.parametrize(
    ("name", "extension"),
    [
        *[(f"{name}.vgf", "tosa") for name in EXPORTED_VGFS],
        ("programs/cnn_int8.pte", "tosa"),
        ("mlir/dict_quant_types.mlir", "tosa"),
        ("mlir/new_control_flow.mlir", "tosa"),
        *[(f"tosa_{name}_v0_11.tosa", "mlir") for name in ("cond_if", "custom", "int4", "variable", "while_loop")],
    ],
)
def test_an_export_has_no_differences(tmp_path, name, extension):
    exported = tmp_path / f"model.{extension}"
    vgf_adapter.convert(DATA / name, exported)
    assert vgf_adapter.diff(DATA / name, exported).identical
    assert vgf_adapter.diff(exported, DATA / name).identical


def addition(values, shape="4", name="ADD"):
    return single(name, [f"fp32[{shape}]", (f"fp32[{shape}]", values)], f"fp32[{shape}]")


def test_real_differences_show_across_formats():
    zeros = vgf.weighted_vgf()
    assert diff(zeros, addition([0] * 4)).identical
    assert [name for name, _, _ in fields(diff(zeros, addition([0, 0, 0, 1])))] == ["input2"]
    assert counts(diff(zeros, addition([0] * 4, name="SUB"))) == (1, 1, 0, 0)
    assert counts(diff(zeros, addition([0] * 4, shape="2,2"))) == (0, 0, 1, 2)


def test_another_shader_differs_from_an_export(tmp_path):
    vgf_adapter.convert(DATA / "shader_glsl.vgf", tmp_path / "model.tosa")
    edited = (DATA / "shader_glsl.vgf").read_bytes().replace(b"void main", b"void niam")
    assert [name for name, _, _ in fields(diff(tmp_path / "model.tosa", edited))] == [
        "implementation_attrs shader_code"
    ]


def test_identity_counts_within_one_format_only():
    assert counts(diff(chain("ABS"), chain("ABS", "IDENTITY"))) == (1, 0, 0, 0)
    assert diff(vgf.vgf_file(), chain("IDENTITY", "ABS", "IDENTITY")).identical


def test_an_identity_that_changes_a_type_always_counts():
    region = Region()
    retyped = region.op("IDENTITY", [region.input("fp32[4]")], "fp16[4]")
    assert diff(vgf.vgf_file(), tosa_file(region.returns(region.op("ABS", [retyped], "fp32[4]")))).differs


@pytest.mark.parametrize(("old", "new"), [("fp32[]", "fp32[1]"), ("int4[4]", "int8[4]"), ("fp32[?,2]", "fp32[?,3]")])
def test_what_spirv_cannot_express_counts_between_tosa_files(old, new):
    assert diff(chain("ABS", type_text=old), chain("ABS", type_text=new)).differs


def test_a_program_against_its_delegate():
    assert diff("programs/cnn_int8.pte", "programs/cnn_int8.pte").notes == ()
    assert (
        "CPU calls that quantise its interface are left out"
        in diff("small_cnn_int8.pte", "small_cnn_int8.vgf").notes[0]
    )
    result = diff("small_cnn_int8.vgf", "programs/conv_on_cpu.pte")
    assert "aten::convolution" in [entry.op for entry in result.added]
    assert (result.cost["macs"]["new"], result.cost_leaves_out) == (68_256, ())


def test_a_dynamic_model_against_a_static_one(saved):
    dynamic, static = saved(chain("ABS", type_text="fp32[?]"), "a.tosa"), saved(chain("ABS"), "b.tosa")
    assert vgf_adapter.diff(dynamic, static).notes[0].endswith("add --input-shape 4")
    assert vgf_adapter.diff(dynamic, static, input_shapes=["4"]).identical
