"""The TOSA that we write as text reads back the same, here and in Arm's tools."""

import subprocess

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, HOSTILE, load
from tests.helpers.mlir import MLIR_DATA, constant_function, function, parsed, unary
from tests.helpers.oracles import oracle
from vgf_adapter import WriteError
from vgf_adapter.writer.mlir import mlir_chunks

FLATBUFFERS = sorted([*DATA.glob("*.tosa"), *MLIR_DATA.glob("*.tosa")])
AWKWARD_CONSTANTS = [
    ("dense<[1.0e-45, -0.0, 0x7F800000, 3.0e+38, 0.1]>", "tensor<5xf32>"),
    ("dense<[0x7E00, 65504.0]>", "tensor<2xf16>"),
    ("dense<[[-8], [7]]>", "tensor<2x1xi4>"),
    (f"dense<{[-(1 << 47)] * 101}>", "tensor<101xi48>"),
    (f"dense<[{'true, false, ' * 60}true]>", "tensor<121xi1>"),
    (f"dense<{list(range(200))}>", "tensor<200xi16>"),
    ("dense<448.0>", "tensor<300xf8E4M3FN>"),
]


def written(model):
    return b"".join(mlir_chunks(model)[0])


def through_tosa_opt(text):
    command = [oracle("tosa-opt"), "--mlir-print-debuginfo"]
    return load(subprocess.run(command, input=text, capture_output=True, check=True).stdout)


def differences(old, new):
    result = vgf_adapter.diff(old, new)
    return [*result.added, *result.removed, *result.changed, *result.interface]


@pytest.mark.parametrize("reader", [load, through_tosa_opt])
@pytest.mark.parametrize("path", FLATBUFFERS, ids=lambda path: path.stem)
def test_a_flatbuffer_reads_back_the_same(path, reader):
    model = load(path)
    back = reader(written(model))
    assert differences(model, back) == []
    assert len(back.operators) == len(model.operators)


@pytest.mark.parametrize("path", [DATA / "small_cnn_int8.tosa", MLIR_DATA / "generic_module_fp16.tosa"])
def test_model_converter_compiles_it_to_the_same_model(path, cli, tmp_path):
    assert cli("convert", path, "-o", "net.mlir").returncode == 0
    subprocess.run([oracle("model-converter"), "-i", "net.mlir", "-o", "net.vgf"], cwd=tmp_path, check=True)
    assert differences(load(path), load(tmp_path / "net.vgf")) == []


@pytest.mark.parametrize("reader", [load, through_tosa_opt])
@pytest.mark.parametrize(("values", "tensor_type"), AWKWARD_CONSTANTS, ids=[each[1] for each in AWKWARD_CONSTANTS])
def test_constants_keep_their_values(values, tensor_type, reader):
    model = parsed(constant_function(values, tensor_type))
    before, after = (each.graphs[0].constants[0].head(300) for each in (model, reader(written(model))))
    assert repr(after) == repr(before)


def test_names_stay_text_and_locations_are_kept():
    model = load(MLIR_DATA / "new_locations.mlir")
    model.graphs[0].inputs[0].name = HOSTILE
    text = written(model)
    back = load(text)
    assert text.replace(b"\n", b"").decode("ascii").isprintable()
    assert back.graphs[0].inputs[0].name == HOSTILE
    assert [each.location for each in back.operators] == [each.location for each in model.operators]


def test_an_invalid_operator_is_written_as_it_is():
    flags = "tensor<2xi1>"
    line = f"%y = tosa.clamp %x {{min_val = 0 : i1, max_val = 1 : i1}} : ({flags}) -> {flags}"
    model = parsed(function(line, arguments=f"%x: {flags}", returns=f"%y : {flags}"))
    assert load(written(model)).operators[0].attributes == model.operators[0].attributes


def test_lost_scales_are_reported():
    _, warnings = mlir_chunks(load(MLIR_DATA / "dict_quant_types.mlir"))
    assert warnings == ["quantised types are written as their storage types, without their scales and zero points"]


@pytest.mark.parametrize(
    "text",
    [
        constant_function("dense_resource<__elided__>", "tensor<2xi8>"),
        function(unary("softmax")),
        function("%y = other.op %x"),
        function(unary("abs", operand="%nothing")),
    ],
    ids=["elided", "unknown", "foreign", "damaged"],
)
def test_what_is_not_known_is_refused_before_any_text(text):
    with pytest.raises(WriteError):
        mlir_chunks(parsed(text))
