import json
import subprocess
import tracemalloc

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, MODELS, load
from tests.helpers.mlir import PAIR, function, parsed
from tests.helpers.oracles import oracle
from tests.helpers.stateful import Program
from tests.helpers.tosa import Region, single, tosa_file
from vgf_adapter.errors import WriteError
from vgf_adapter.ir import Constant, TensorType
from vgf_adapter.support import limits
from vgf_adapter.writer import table_builder
from vgf_adapter.writer.tosa_encoding import constant_chunks
from vgf_adapter.writer.tosa_files import tosa_files

ALL_TOSA = [
    path.name
    for path in MODELS
    if path.suffix != ".pte" and path.name.startswith(("all_ops", "const_", "tosa_", "rank0", "small_cnn", "two_res"))
]


def written(source):
    (file,) = tosa_files(load(source))
    return b"".join(file.chunks)


def exported(source):
    return load(written(source))


def interface(model):
    return [[(port.name, str(port.type)) for port in ports] for ports in (model.inputs, model.outputs)]


@pytest.fixture
def decoded(tmp_path):
    """The export as Arm's `tosa-translate` reads it."""

    def decode(source):
        (tmp_path / "m.tosa").write_bytes(written(source))
        command = [oracle("tosa-translate"), "--deserialize", "m.tosa", "-o", "m.mlir"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / "m.mlir").read_text()

    return decode


@pytest.mark.parametrize("name", ALL_TOSA)
def test_diff_finds_nothing(name):
    assert vgf_adapter.diff(load(name), exported(name)).identical


@pytest.mark.parametrize(
    "name",
    [
        "multi_io.vgf",
        "bindings_permuted.vgf",
        "unused_input.vgf",
        "passthrough_and_op.vgf",
        "passthrough_only.vgf",
        "constant_as_output.vgf",
        "rank0_v0_11.vgf",
        "dynamic_dims_v0_11.vgf",
        "names_unicode_html.vgf",
        "tosa_unranked_v0_11.tosa",
    ],
)
def test_the_interface_is_kept(name):
    assert interface(exported(name)) == interface(load(name))
    assert vgf_adapter.check(exported(name)).passed


def test_a_repeated_name_is_changed_aloud():
    (file,) = tosa_files(load("names_duplicate.vgf"))
    model = load(b"".join(file.chunks))
    names = [port.name for port in model.inputs + model.outputs]
    assert len(set(names)) == len(names)
    assert "TOSA cannot have two tensors named" in file.notes[0]


def test_tensors_are_named_by_node_id():
    source, copy = load(EXAMPLE), exported(EXAMPLE)
    assert [op.outputs[0].name for op in copy.operators] == [op.id for op in source.operators[:-1]] + ["output_0"]


@pytest.mark.parametrize("source", [EXAMPLE, "debug_info_v0_11.vgf"])
def test_source_locations_are_kept(source):
    locations = [operator.location for operator in load(source).operators]
    assert any(locations)
    assert [operator.location for operator in exported(source).operators] == locations


def test_segments_join_into_one_graph_with_shaders_as_custom():
    source, copy = load("shader_glsl.vgf"), exported("shader_glsl.vgf")
    assert [operator.name for operator in copy.operators] == ["TANH", "ABS", "CUSTOM", "FLOOR", "EXP"]
    first, custom, last = copy.operators[1:4]
    assert custom.inputs[0].producer is first
    assert last.inputs[0].producer is custom
    assert custom.attributes["domain_name"] == "com.arm.VulkanCustomShader"
    described = json.loads(custom.attributes["implementation_attrs"])
    assert described["shader_code"] == bytes(source.graphs[0].segments[1].module.code).decode()


@pytest.mark.parametrize("name", ["shader_glsl.vgf", "shader_spirv.vgf", "grid_sample_fp32_debug.vgf"])
def test_the_converter_makes_the_same_shader_again(tmp_path, name):
    def shaders(model):
        segments = [segment for segment in model.graphs[0].segments if segment.kind == "compute"]
        return [(bytes(each.module.code), each.operators[0].shader.dispatch) for each in segments]

    (tmp_path / "m.tosa").write_bytes(written(name))
    command = [oracle("model-converter"), "--input", "m.tosa", "--output", "m.vgf"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert shaders(load(tmp_path / "m.vgf")) == shaders(load(name))


@pytest.mark.parametrize(
    "name", ["const_bool_v0_11.vgf", "const_int48_v0_11.vgf", "const_bf16.vgf", "const_inline_narrow.vgf"]
)
def test_arms_reader_sees_the_same_constants(decoded, name):
    def constants(model):
        operands = [value.origin for operator in model.operators for value in operator.inputs]
        return [value.constant.numpy().tolist() for value in operands if value.constant]

    assert constants(load(decoded(name).encode())) == constants(load(name)) != []


@pytest.mark.parametrize(
    ("dtype", "values"), [("int4", [-7, 7, 1]), ("int48", [-(2**47), 2**47 - 1, 5]), ("bool", [True, False, True])]
)
def test_packed_constants_keep_their_values(dtype, values):
    model = exported(single("IDENTITY", [(f"{dtype}[3]", values)], f"{dtype}[3]"))
    assert model.operators[0].inputs[0].constant.numpy().tolist() == values


def test_a_replicated_constant_is_written_in_full():
    source, copy = (
        [value.constant for operator in model.operators for value in operator.inputs if value.constant]
        for model in (load("small_cnn_int8.vgf"), exported("small_cnn_int8.vgf"))
    )
    assert any(constant.splat and constant.type.element_count > 1 for constant in source)
    assert all(len(constant.stored) == constant.type.byte_size for constant in copy)
    assert [constant.numpy().tolist() for constant in copy] == [constant.numpy().tolist() for constant in source]


def test_each_delegate_gets_a_file(cli, tmp_path):
    assert cli("convert", DATA / "graph_break_fp32.pte", "-o", "m.tosa").returncode == 0
    files = sorted(tmp_path.glob("*.tosa"))
    wanted = [[operator.name for operator in graph.operators] for graph in load("graph_break_fp32.pte").graphs]
    assert len(files) == 2
    assert [[operator.name for operator in load(file).operators] for file in files] == wanted


@pytest.mark.parametrize(
    ("name", "words"),
    [("programs/xnn_vgf.pte", "not those of XnnpackBackend"), ("programs/conv_on_cpu.pte", "aten::convolution")],
)
def test_what_a_program_does_outside_its_vgfs_is_said(name, words):
    assert any(words in note for file in tosa_files(load(name)) for note in file.notes)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("motion_engine.vgf", "TOSA has no such operator"),
        ("graph_placeholder.vgf", "cannot be written as TOSA"),
        ("spv_graph.spv", "is not in a SPIR-V file"),
        ("programs/cpu_only.pte", "holds no TOSA graph"),
    ],
)
def test_what_cannot_be_written_is_an_error(cli, tmp_path, name, reason):
    done = cli("convert", DATA / name, "-o", "m.tosa")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert reason in done.err


def test_mlir_is_written(saved):
    text = """func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
      %c = "tosa.const"() <{values = dense<[3, -4]> : tensor<2xi32>}> : () -> tensor<2xi32>
      %y = tosa.add %x, %c : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
      return %y : tensor<2xi32>
    }"""
    (add,) = exported(saved(text, "m.mlir")).operators
    assert (add.name, add.inputs[1].constant.numpy().tolist()) == ("ADD", [3, -4])


def test_a_file_past_the_limit_is_refused_before_any_byte(monkeypatch):
    monkeypatch.setattr(table_builder, "_MAX_FILE_BYTES", 1000)
    with pytest.raises(WriteError, match="would pass 2 GiB"):
        tosa_files(load(EXAMPLE))


def test_weights_are_streamed(saved):
    size, region = 80 << 20, Region()
    region.returns(region.op("IDENTITY", [region.constant(f"int8[{size}]", bytes(size))], f"int8[{size}]"))
    model = load(saved(tosa_file(region), "m.tosa"))
    tracemalloc.start()
    try:
        length = sum(map(len, tosa_files(model)[0].chunks))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert length > size > 4 * peak


@pytest.mark.parametrize(
    ("name", "version"), [("small_cnn_int8.vgf", "1.0.0"), ("tosa_1_1_draft_argmin.tosa", "1.1.0")]
)
def test_the_version_is_the_lowest_that_serves(name, version):
    assert exported(name).version.startswith(version)


def test_strides_are_left_out_aloud():
    assert "TOSA has no strides" in tosa_files(load("strided.vgf"))[0].notes[0]


@pytest.mark.parametrize(
    ("element", "note"), [("!quant.uniform<i8:f32, 0.5:3>", "without their scales"), ("ui8", "written signless")]
)
def test_types_that_only_mlir_has_are_not_lost_in_silence(element, note):
    tensor = f"tensor<4x{element}>"
    (file,) = tosa_files(parsed(function(arguments=f"%x: {tensor}", returns=f"%x : {tensor}")))
    assert [note in each for each in file.notes] == [True]


def test_a_reshape_to_rank_0_keeps_its_input(tmp_path):
    text = function(
        "%shape = tosa.const_shape {values = dense<> : tensor<0xindex>} : () -> !tosa.shape<0>",
        "%y = tosa.reshape %x, %shape : (tensor<1x1xf32>, !tosa.shape<0>) -> tensor<f32>",
        arguments="%x: tensor<1x1xf32>",
        returns="%y : tensor<f32>",
    )
    (tmp_path / "m.mlir").write_text(text)
    command = [oracle("model-converter"), "--input", "m.mlir", "--output", "m.vgf"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (reshape,) = exported(tmp_path / "m.vgf").operators
    assert [str(value.type) for value in reshape.inputs + reshape.outputs] == ["fp32[1, 1]", "shape[0]", "fp32[]"]


def test_regions_may_nest_as_deep_as_the_reader_allows():
    regions = [Region(f"r{level}") for level in range(limits.MAX_NESTING + 1)]
    for level, outer in enumerate(regions[:-1]):
        inner = f"r{level + 1}"
        outer.op("COND_IF", [outer.constant("bool[1]", [True])], [], then_graph=inner, else_graph=inner)
    assert len(exported(tosa_file(*regions)).graphs) == len(regions)


def test_each_file_has_the_variable_that_its_function_reads():
    reads = function(f"%y = tosa.variable_read @state : {PAIR}")
    text = f"tosa.variable @state = dense<[1.5, 2.5]> : {PAIR}\n{reads}{reads.replace('@main', '@peek')}"
    files = tosa_files(parsed(text))
    models = [load(b"".join(file.chunks)) for file in files]
    assert [model.graphs[0].constants[0].head(2) for model in models] == [[1.5, 2.5], [1.5, 2.5]]
    assert "no longer shared" in files[0].notes[0]


def test_a_variable_that_a_region_uses_is_one_variable_in_the_export():
    model = parsed(Program(0).text())
    written = load(b"".join(tosa_files(model)[0].chunks))
    assert any(operator.name == "VARIABLE_WRITE" for graph in written.graphs[1:] for operator in graph.operators)
    declared = [[each.name for each in graph.declarations].count("VARIABLE") for graph in written.graphs]
    assert (declared[0], sum(declared)) == (3, 3)


@pytest.mark.parametrize("output", ["out.tosa", "out.mlir"])
def test_a_variable_whose_initial_value_is_elided_is_refused(output, saved, tmp_path):
    text = f"tosa.variable @v = dense_resource<__elided__> : {PAIR}\n" + function(
        f"%y = tosa.variable_read @v : {PAIR}"
    )
    with pytest.raises(vgf_adapter.WriteError, match="its initial value is unknown"):
        vgf_adapter.convert(saved(text), tmp_path / output)
    assert not (tmp_path / output).exists()


def test_no_two_regions_of_a_file_share_a_tensors_name():
    """The reference model takes the first tensor of a name, in whichever region it is."""
    model = load("tosa_cond_if_v0_11.tosa")
    for graph in model.graphs[1:]:
        graph.outputs[0].name = "result"
    (file,) = tosa_files(model)
    assert [graph.outputs[0].name for graph in load(b"".join(file.chunks)).graphs[1:]] == ["result", "result_2"]
    assert file.notes == []


def test_a_64_bit_value_is_not_cut_down_to_int48():
    def chunks(value):
        return b"".join(
            constant_chunks(Constant("c", TensorType("int48", (1,)), value.to_bytes(8, "little", signed=True)))
        )

    assert chunks(-2) == b"\xfe\xff\xff\xff\xff\xff"
    with pytest.raises(vgf_adapter.WriteError, match="does not fit in int48"):
        chunks(1 << 50)
