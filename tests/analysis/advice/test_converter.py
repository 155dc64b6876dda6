"""Each case is put to us and, where it is installed, to model-converter."""

import subprocess

import pytest

import vgf_adapter
from tests.helpers.advice import Net, advice
from tests.helpers.graphs import DATA
from tests.helpers.oracles import oracle
from tests.helpers.tosa import single, tosa_file

KIND = "not-in-vgf"
ZERO = ("fp32[1]", [0])
RANK_6, RANK_7 = "fp32[1,1,1,1,2,2]", "fp32[1,1,1,1,1,2,2]"
QUANTISED = "tensor<4x!quant.uniform<i8:f32, 0.5:3>>"


def stored(name):
    return (DATA / name).read_bytes()


def custom(domain):
    return single("CUSTOM", ["fp32[4]"], "fp32[4]", operator_name="a", domain_name=domain, implementation_attrs=b"{}")


def mlir(body, type_text="tensor<4xf32>"):
    return f"func.func @main(%a: {type_text}) -> {type_text} {{\n{body}\nreturn %0 : {type_text}\n}}".encode()


def built(build, type_text="fp32[?,4]"):
    net = Net()
    return tosa_file(net.returns(net.same("ABS", build(net, net.input(type_text)))))


def reshaped(net, x, *shape):
    return net.op("RESHAPE", [x, net.shape(*shape)], f"fp32{list(shape)}")


def beside_an_unused_transpose(net, x):
    net.transpose(x, 1, 0)
    return x


def beside_an_unused_branch():
    net, branch = Net(), Net("branch")
    branch.returns(branch.same("ABS", branch.input("fp32[3]")))
    x = net.input("fp32[3]")
    net.op("COND_IF", [net.input("bool[1]"), x], "fp32[3]", then_graph="branch", else_graph="branch")
    return tosa_file(net.returns(net.same("EXP", x)), branch)


def left_open(outer, inner):
    net = Net()
    return tosa_file(net.returns(net.op("ABS", [net.op("EXP", [net.input(outer)], inner)], outer)))


def unused_variable():
    net = Net()
    net.tensor("fp32[1]", [0], variable="state")
    return tosa_file(net.returns(net.same("ABS", net.input("fp32[1]"))))


def tiled_by_a_dimension():
    net = Net()
    x = net.input("fp32[?]")
    return tosa_file(net.returns(net.same("TILE", x, net.op("DIM", [x], "shape[1]", axis=0))), version=(1, 1, 0))


# For each: the model, the operators at which we advise, and words of the advice.
REFUSED = {
    "branch": (stored("tosa_cond_if_v0_11.tosa"), ["COND_IF"], "control flow"),
    "loop": (stored("tosa_while_loop_v0_11.tosa"), ["WHILE_LOOP"], "unroll the loop"),
    "variable": (stored("tosa_variable_v0_11.tosa"), ["VARIABLE_READ", "VARIABLE_WRITE"], "a variable"),
    "unused variable": (unused_variable(), ["VARIABLE"], "a variable"),
    "custom": (custom("mine"), ["CUSTOM"], "--custom-op-domain-to-opcode"),
    "bespoke": (custom("com.arm.bespoke"), ["CUSTOM"], "--enable-bespoke"),
    "argmin": (stored("tosa_1_1_draft_argmin.tosa"), ["ARGMIN"], "ARGMAX"),
    "matmul_t": (single("MATMUL_T", ["fp32[1,4,4]"] * 2 + [ZERO] * 2, "fp32[1,4,4]"), ["MATMUL_T"], "TRANSPOSE"),
    "dim": (tiled_by_a_dimension(), ["DIM"], "computed at run time"),
    "unranked": (single("ABS", ["fp32[*]"], "fp32[*]"), ["ABS"], "unknown rank"),
    "rank 7": (single("ABS", [RANK_7], RANK_7), ["ABS"], "rank above 6"),
    "zero point": (single("NEGATE", ["int8[4]", "int8[1]", "int8[1]"], "int8[4]"), ["NEGATE"], "zero point"),
    "transpose": (built(lambda net, x: net.transpose(x, 1, 0)), ["TRANSPOSE"], "TRANSPOSE of a dynamic shape"),
    "square transpose": (built(lambda net, x: net.transpose(x, 1, 0), "fp32[?,?]"), ["TRANSPOSE"], "static shapes"),
    "last transpose": (single("TRANSPOSE", ["fp32[?,4]"], "fp32[4,?]", perms=[1, 0]), ["TRANSPOSE"], "dynamic"),
    "transposes that merge": (
        built(lambda net, x: net.transpose(net.transpose(x, 1, 2, 0), 1, 2, 0), "fp32[?,?,?]"),
        ["TRANSPOSE"],
        "dynamic",
    ),
    "reshape": (built(lambda net, x: reshaped(net, x, -1, 2)), ["RESHAPE"], "RESHAPE of a dynamic shape"),
    "reshape of a transpose": (
        built(lambda net, x: reshaped(net, net.transpose(x, 1, 0), -1, 4)),
        ["TRANSPOSE", "RESHAPE"],
        "dynamic",
    ),
    "size left open": (left_open("fp32[2,4]", "fp32[?,4]"), ["EXP"], "left open"),
    "rank left open": (left_open("fp32[2,4]", "fp32[*]"), ["EXP"], "left open"),
    "other dialect": (mlir("%0 = arith.addf %a, %a : tensor<4xf32>"), ["arith.addf"], "another dialect"),
    "call": (
        mlir("%0 = tosa.abs %a : (tensor<4xf32>) -> tensor<4xf32>").replace(b"@main", b"private @helper")
        + mlir("%0 = func.call @helper(%a) : (tensor<4xf32>) -> tensor<4xf32>"),
        ["func.call"],
        "inline it",
    ),
    "quantised type": (
        mlir(f"%0 = tosa.reverse %a {{axis = 0 : i32}} : ({QUANTISED}) -> {QUANTISED}", QUANTISED),
        ["REVERSE"],
        "storage type",
    ),
    "elided": (
        mlir(
            '%c = "tosa.const"() <{values = dense_resource<__elided__> : tensor<4xf32>}> : () -> tensor<4xf32>\n'
            "%0 = tosa.add %a, %c : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>"
        ),
        ["ADD"],
        "without its values",
    ),
}
CONVERTED = {
    "exported model": stored("small_cnn_int8.tosa"),
    "rank 6": single("ABS", [RANK_6], RANK_6),
    "rank 7 between reshapes": built(
        lambda net, x: reshaped(net, reshaped(net, x, 1, 1, 1, 1, 1, 2, 2), 1, 4), "fp32[4]"
    ),
    "size left open in a dynamic graph": left_open("fp32[?,4]", "fp32[?,?]"),
    "dynamic shape": built(lambda net, x: x),
    "static transpose": built(lambda net, x: net.transpose(x, 1, 0), "fp32[2,4]"),
    "transpose that does nothing": built(lambda net, x: net.transpose(x, 0, 1)),
    "transposes that cancel": built(lambda net, x: net.transpose(net.transpose(x, 1, 0), 1, 0)),
    "reshapes that cancel": built(lambda net, x: reshaped(net, reshaped(net, x, -1, 2), -1, 4)),
    "unused transpose": built(beside_an_unused_transpose),
    "unused branch": beside_an_unused_branch(),
    "shift that is an input": single("MUL", ["int32[4]", "int32[4]", "int8[1]"], "int32[4]"),
    "unused operator of another dialect": mlir(
        "%c = arith.addf %a, %a : tensor<4xf32>\n%0 = tosa.abs %a : (tensor<4xf32>) -> tensor<4xf32>"
    ),
    "cast that folds": mlir(
        "%c = tensor.cast %a : tensor<4xf32> to tensor<4xf32>\n%0 = tosa.abs %c : (tensor<4xf32>) -> tensor<4xf32>"
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_does_not_convert(saved, case):
    data, names, words = REFUSED[case]
    pieces = advice(vgf_adapter.load(saved(data)), KIND)
    assert [piece.at.name for piece in pieces] == names
    assert all(words in piece.message and piece.operators == len(piece.graph.operators) for piece in pieces)


@pytest.mark.parametrize("case", CONVERTED)
def test_silent_on_what_converts(saved, case):
    assert advice(vgf_adapter.load(saved(CONVERTED[case])), KIND) == []


def test_converting_to_tosa_fills_in_a_size_that_was_left_open(saved, cli):
    path = saved(REFUSED["size left open"][0], "open.tosa")
    cli("convert", path, "--format", "tosa", "-o", path.with_name("closed.tosa"))
    assert advice(vgf_adapter.load(path.with_name("closed.tosa")), KIND) == []


def test_silent_on_a_shader_and_on_what_is_in_a_vgf_already():
    assert advice(custom("com.arm.VulkanCustomShader"), KIND) == advice("unranked.vgf", KIND) == []


@pytest.mark.parametrize("case", [*REFUSED, *CONVERTED])
def test_the_converter_agrees(saved, case):
    data = CONVERTED.get(case) or REFUSED[case][0]
    path = saved(data, "model.mlir" if data.startswith(b"func") else "model.tosa")
    command = [oracle("model-converter"), "-i", path, "-o", path.with_suffix(".vgf")]
    done = subprocess.run(command, capture_output=True, check=False, cwd=path.parent)
    assert (done.returncode == 0) == (case in CONVERTED)
