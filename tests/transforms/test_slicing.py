"""`--from` and `--to`: what a slice holds, and that it is a sound model in every format."""

import json
import subprocess

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, MODELS, load
from tests.helpers.mlir import PAIR, function, unary
from tests.helpers.oracles import oracle
from tests.helpers.shapes import all_graphs, errors, random_slices, shapes
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.api.slicing import sliced
from vgf_adapter.errors import UsageError

CNN = "small_cnn_v2_int8_debug.vgf"
PROGRAMS = sorted((DATA / "programs").glob("*.pte"))
F = "fp32[4]"


def cut(source, starts="", ends=""):
    return sliced(load(source), starts.split("|") if starts else [], ends.split("|") if ends else [])


def ids(model):
    return [operator.id.removeprefix("0__op_") for operator in all_graphs(model)[0].operators]


def ports(model):
    return [port.name for port in model.inputs], [port.name for port in model.outputs]


def diamond():
    """0 feeds 1 and 2, which meet in 3, which feeds 4."""
    region = Region()
    top = region.op("ABS", [region.input(F, "x")], F)
    sides = [region.op(name, [top], F) for name in ("EXP", "LOG")]
    region.connect("TANH", [region.op("ADD", sides, F)], [region.tensor(F, name="y")])
    return tosa_file(region.returns("y"))


@pytest.mark.parametrize(
    ("starts", "ends", "operators", "inputs", "outputs"),
    [
        ("0__op_1", "0__op_3", "13", ["0__op_0", "0__op_2"], ["0__op_3"]),
        ("0__op_1|0__op_2", "", "1234", ["0__op_0"], ["y"]),
        ("", "0__op_1", "01", ["x"], ["0__op_0", "0__op_1"]),
        ("", "0__op_1|0__op_3", "0123", ["x"], ["0__op_1", "0__op_3"]),
        ("0__op_2", "0__op_2", "2", ["0__op_0"], ["0__op_2"]),
        ("x", "y", "01234", ["x"], ["y"]),
        ("0__input_0", " 0__output_0 ", "01234", ["x"], ["y"]),
        ("main/0__op_4", "", "4", ["0__op_3"], ["y"]),
    ],
)
def test_a_slice_holds_the_paths_between_its_ends(starts, ends, operators, inputs, outputs):
    part = cut(diamond(), starts, ends)
    assert (ids(part), ports(part)) == (list(operators), (inputs, outputs))
    assert vgf_adapter.check(part).findings == ()


def test_a_module_by_its_path():
    part = cut(CNN, "block", "block")
    assert ids(part) == ["250", "251", "253", "254", "255", "256", "257", "258", "259"]
    assert ports(part) == (["0__op_248"], ["0__op_259"])
    assert part.name == f"{CNN}, only block"
    assert ids(cut(CNN, "block.conv2", "pool")) == ["254", "255", "256", "257", "258", "259", "263"]


def test_what_runs_between_two_calls_of_a_module_is_left_out():
    locations = [f'loc("{name}")' for name in ("shared/a", "other/b", "shared/c")]
    part = cut(chain("ABS", "EXP", "LOG", locations=locations), "shared", "shared")
    assert (ids(part), ports(part)[0]) == (["0", "2"], ["x", "0__op_1"])


def test_only_the_slices_weights_are_kept_and_they_share_their_bytes():
    model = load(CNN)
    (graph,) = sliced(model, ["block.conv1"], ["block.conv1"]).graphs
    assert graph.constants == [model.operators[4].input("weight").constant]
    assert len(model.operators) == 22


def test_prepared_weights_and_computed_shapes_come_along():
    region = Region()
    weights = region.op("TRANSPOSE", [region.constant(F, [1, 2, 3, 4])], F, perms=[0])
    source = region.op("ABS", [region.input(F)], F)
    size = region.op("DIM", [source], "shape[1]", axis=0)
    last = region.op("RESHAPE", [region.op("ADD", [source, weights], F), size], F)
    part = cut(tosa_file(region.returns(last), version=(1, 1, 0)), "0__op_4")
    assert [operator.name for operator in part.operators] == ["TRANSPOSE", "DIM", "ADD", "RESHAPE"]
    assert ports(part)[0] == ["0__op_2"]


def test_regions_and_variables_come_along_only_if_they_are_used():
    assert len(cut("tosa_cond_if_v0_11.tosa", ends="0__op_0").graphs) == 3
    assert len(cut("tosa_cond_if_v0_11.tosa", "0__op_1").graphs) == 1
    assert [operator.name for operator in cut("tosa_cond_if_v0_11.tosa", "2__op_0").operators] == ["SUB"]
    assert [each.name for each in cut("tosa_variable_v0_11.tosa", ends="0__op_0").graphs[0].declarations] == [
        "VARIABLE"
    ]
    assert cut("tosa_variable_v0_11.tosa", "0__op_1", "0__op_1").graphs[0].declarations == []


def test_the_part_after_a_shader_starts_at_the_resources_that_it_reads():
    (graph,) = cut("shader_skip_connection.vgf", "3__op_20|3__op_22").graphs
    assert ([segment.index for segment in graph.segments], len(graph.modules)) == ([3], 1)
    assert {resource.role for resource in graph.resources} == {"input", "output"}
    assert [port.name for port in graph.outputs] == ["out0"]


def test_a_slice_of_a_delegate_is_a_vgf_and_a_slice_of_a_method_is_a_program():
    delegate = cut("graph_break_fp32.pte", "0__op_45")
    assert (delegate.format, ids(delegate), errors(delegate)) == ("vgf", ["45", "52"], [])
    program = cut("graph_break_fp32.pte", "call_1")
    assert [graph.id for graph in program.graphs] == ["forward delegate 1"]
    (method,) = vgf_adapter.inspect(program).methods
    assert [call.op for call in method.calls] == ["aten::sort", "VgfBackend"]
    assert method.vgf_macs == vgf_adapter.inspect(delegate).macs > 0


def test_an_illegal_size_before_the_slice_is_still_told():
    model = vgf_adapter.load(DATA / "shapes" / "unet_int8.vgf", input_shapes=["1x15x24x4"])
    assert [rule for rule, _ in errors(sliced(model, [model.operators[-1].id], []))] == ["input.illegal-size"]
    assert errors(sliced(model, [], [model.operators[0].id])) == []


def test_a_malformed_constant_that_reads_an_operator_outside_the_slice():
    region = Region()
    first, constant = region.op("ABS", [region.input(F)], F), region.tensor(F, [1, 2, 3, 4])
    region.connect("CONST", [first], [constant])
    data = tosa_file(region.returns(region.op("EXP", [constant], F)))
    assert [operator.name for operator in cut(data, "0__op_2").operators] == ["EXP"]


def test_damage_stays_with_its_operator():
    region = Region()
    first = region.op("ABS", [region.input(F)], F)
    data = tosa_file(region.returns(region.op("ADD", [first, "nowhere"], F)))
    assert [warning.code for warning in cut(data, "0__op_1").warnings] == ["value-undefined"]
    assert cut(data, ends="0__op_0").warnings == []


@pytest.mark.parametrize(
    ("source", "starts", "ends", "message"),
    [
        (CNN, "blok.conv1", "", "--from 'blok.conv1': .* did you mean 'block.conv1'"),
        (CNN, "", "max_pool2d", "--to .* goes by its id, such as '0__op_263'"),
        (CNN, "pool", "block", "no operator lies on a path from pool to block; swap"),
        (diamond(), "0__op_1", "0__op_2", "from 0__op_1 to 0__op_2$"),
        (diamond(), "0__op_1|0__op_2", "0__op_2", "'0__op_1' lies on no path"),
        (diamond(), "y", "", "no operator lies on a path from y"),
        ("graph_break_fp32.pte", "mrt_1", "", "name one, as in 'forward delegate 0/mrt_1'"),
        (
            "graph_break_fp32.pte",
            "0__op_41",
            "0__op_45",
            "lies in one graph, but '0__op_41' is in 'forward delegate 0'",
        ),
    ],
    ids=range(8),
)
def test_usage_errors(source, starts, ends, message):
    with pytest.raises(UsageError, match=message):
        cut(source, starts, ends)


@pytest.mark.parametrize("path", MODELS + PROGRAMS, ids=lambda path: path.name)
def test_any_slice_keeps_its_ids_and_shapes_and_adds_no_error(path):
    model = load(path)
    before, known_errors = shapes(model), {rule for rule, _ in errors(model)} | {"program.no-vgf"}
    for selection, part in random_slices(model, 3):
        drawn = next(graph for graph in vgf_adapter.convert(part)["graphs"] if graph["id"] == selection.graph.id)
        node_ids = [node["id"] for node in drawn["nodes"]]
        assert len(set(node_ids)) == len(node_ids)
        assert {operator.id for operator in selection.operators} <= set(node_ids)
        assert {edge["sourceNodeId"] for node in drawn["nodes"] for edge in node["incomingEdges"]} <= set(node_ids)
        assert all(before[key] == shape for key, shape in shapes(part).items() if "#" in key[1])
        assert {rule for rule, _ in errors(part)} <= known_errors
    assert shapes(model) == before


@pytest.mark.parametrize("suffix", ["json", "html", "dot", "mlir", "tosa"])
def test_every_format_takes_a_slice(cli, tmp_path, suffix):
    done = cli("convert", DATA / CNN, "--from", "block.conv2", "--to", "pool", "-o", f"part.{suffix}")
    assert done.returncode == 0
    if suffix in ("mlir", "tosa"):
        names = [operator.name for operator in vgf_adapter.load(tmp_path / f"part.{suffix}").operators]
        assert names == ["CONV2D", "RESCALE", "RESCALE", "ADD", "RESCALE", "CLAMP", "MAX_POOL2D"]
    elif suffix == "json":
        (graph,) = json.loads((tmp_path / "part.json").read_bytes())["graphs"]
        assert len(graph["nodes"]) == 7 + 3
    else:
        assert "from block.conv2 to pool" in (tmp_path / f"part.{suffix}").read_text(encoding="utf-8")


def test_arms_verifier_takes_an_exported_slice(cli, tmp_path):
    translate, opt = oracle("tosa-translate"), oracle("tosa-opt")
    cli("convert", DATA / CNN, "--from", "block", "--to", "block", "-o", "part.tosa")
    subprocess.run([translate, "--deserialize", "part.tosa", "-o", "part.mlir"], cwd=tmp_path, check=True)
    options = ["--tosa-attach-target=profiles=pro_int", "--tosa-validate=strict-op-spec-alignment"]
    assert (
        b"tosa.conv2d"
        in subprocess.run([opt, *options, "part.mlir"], cwd=tmp_path, capture_output=True, check=True).stdout
    )


@pytest.mark.vendor
def test_two_slices_in_a_row_compute_the_whole(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).integers(-128, 128, load(CNN).inputs[0].type.shape, np.int8))
    cli("convert", DATA / CNN, "--to", "pool", "-o", "first.tosa")
    cli("convert", DATA / CNN, "--from", "dw", "-o", "second.tosa")
    cli("run", DATA / CNN, "--input", "x.npy", "-o", "whole")
    cli("run", "first.tosa", "--input", "x.npy", "-o", "first")
    cli("run", "second.tosa", "--input", "first/output_0.npy", "-o", "second")
    whole = np.load(tmp_path / "whole" / "output_0.npy")
    assert whole.std() > 0
    assert np.array_equal(np.load(tmp_path / "second" / "output_0.npy"), whole)


STATEFUL = f"tosa.variable @state = dense<1.0> : {PAIR}\n" + function(
    unary("abs", "%a"),
    f"tosa.variable_write @state, %x : {PAIR}",
    f"tosa.variable_write @state, %a : {PAIR}",
    f"%s = tosa.variable_read @state : {PAIR}",
    unary("exp", operand="%s"),
    f"tosa.variable_write @state, %y : {PAIR}",
)


@pytest.mark.parametrize(
    ("starts", "ends", "operators", "inputs"),
    [
        ("", "0__op_4", "0234", ["TosaInput_0"]),
        ("0__op_0", "", "02345", ["TosaInput_0"]),
        ("0__op_3", "0__op_4", "234", ["0__op_0"]),
        ("0__op_4", "0__op_4", "4", ["0__op_3"]),
    ],
)
def test_a_slice_keeps_the_write_that_feeds_a_read_and_no_other(starts, ends, operators, inputs):
    part = cut(STATEFUL.encode(), starts, ends)
    assert (ids(part), ports(part)[0], errors(part)) == (list(operators), inputs, [])
