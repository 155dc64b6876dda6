import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS, MOBILENET, load
from tests.helpers.tosa import Region, single, tosa_file
from vgf_adapter.analysis.cost import ModelCost


def cost(source):
    return ModelCost(load(source))


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "macs"),
    [
        ("CONV2D", ["int8[2,5,5,3]", "int8[7,3,2,3]"], "int32[2,3,4,7]", 2 * 3 * 4 * 7 * (3 * 2 * 3)),
        ("CONV3D", ["int8[1,2,2,2,3]", "int8[5,2,2,2,3]"], "int32[1,1,1,1,5]", 5 * (2 * 2 * 2 * 3)),
        ("DEPTHWISE_CONV2D", ["int8[1,5,5,3]", "int8[3,3,3,2]"], "int32[1,3,3,6]", 3 * 3 * 6 * (3 * 3)),
        ("TRANSPOSE_CONV2D", ["int8[1,2,2,3]", "int8[5,3,3,3]"], "int32[1,5,5,5]", 2 * 2 * 3 * (5 * 3 * 3)),
        ("MATMUL", ["int8[2,3,5]", "int8[2,5,7]"], "int32[2,3,7]", 2 * 3 * 7 * 5),
        ("MATMUL", ["int8[2,3,5]", "int8[2,?,7]"], "int32[2,3,7]", None),
        ("MATMUL", ["int8[2,3,5]", "int8[*]"], "int32[2,3,7]", None),
        ("MATMUL", ["int8[2,3,5]", "int8[2,5,7]"], [], None),
        ("MATMUL_T_BLOCK_SCALED", ["int8[2,3,5]", "int8[2,7,5]"], "int32[2,3,7]", None),
        ("MUL", ["int8[9]", "int8[9]"], "int32[9]", 0),
        ("MATMUL", ["int8[?,3,5]", "int8[?,5,7]"], "int32[?,3,7]", None),
    ],
)
def test_macs(operator, inputs, output, macs):
    assert cost(single(operator, inputs, output)).total.macs == macs


def test_a_skip_connection_stays_alive_and_a_shared_constant_counts_once():
    region = Region()
    x, weights = region.input("int8[100]"), region.constant("int4[101]", bytes(51))
    wide = region.op("CUSTOM", [x, weights], "int32[100]")
    narrow = region.op("CUSTOM", [wide, weights], "int16[100]")
    total = cost(tosa_file(region.returns(region.op("ADD", [narrow, x], "int8[100]")))).total
    assert total == (0, 51, 400 + 200 + 100, 100 + 400 + 200)


def test_an_alias_takes_no_memory_of_its_own():
    assert cost("push_constants_alias.vgf").total.peak_activation_bytes == 2 * 32


def test_a_loop_hides_its_macs_and_a_branch_counts_the_costlier_side():
    def with_regions(operator, **names):
        main, small, large = Region(), Region("small"), Region("large")
        main.op(operator, [], [], **names)
        for region, width in ((small, 2), (large, 3)):
            region.op("MATMUL", [region.input("fp32[1,1,1]"), region.input(f"fp32[1,1,{width}]")], f"fp32[1,1,{width}]")
        return cost(tosa_file(main, small, large))

    assert with_regions("COND_IF", then_graph="small", else_graph="large").total.macs == 3
    loop = with_regions("WHILE_LOOP", cond_graph="small", body_graph="large")
    assert loop.main.macs_by_dtype == {"fp32": None}
    assert (loop.total.macs, loop.main.notes) == (None, ["unknown: the number of a loop's iterations is not known"])


def test_a_module_without_code_makes_every_figure_unknown():
    assert cost("graph_placeholder.vgf").total == (None, None, None, None)


@pytest.mark.corpus
def test_known_networks():
    assert cost(MOBILENET).total.macs == 300_775_552
    for extension in ("tosa", "vgf", "pte"):
        assert cost(CORPUS / "exported" / f"transformer_fp32_debug.{extension}").total.macs == 2_490_368
    nss = cost(CORPUS / "public" / "nss_v0_1_1_int8.vgf")
    assert nss.total.macs is None
    assert nss.main.notes[0].startswith("unknown: the model has dynamic shapes; give --input-shape ")


@pytest.mark.parametrize(("dilation", "side"), [(1, 8), (2, 6), (3, 4)])
def test_dilation_shrinks_the_output_and_adds_no_taps(dilation, side):
    zero = ("fp32[1]", [0])
    operands = ["fp32[1,?,?,2]", ("fp32[5,3,3,2]", [1] * 90), zero, zero, zero]
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [dilation] * 2, "acc_type": "FP32"}
    model = load(single("CONV2D", operands, "fp32[1,?,?,5]", **window))
    result = vgf_adapter.inspect(model, input_shapes=["1x10x10x2"])
    assert (result.macs, result.status) == (side * side * 5 * (3 * 3 * 2), "pass")


def test_an_output_stays_alive_to_the_end():
    region = Region()
    x = region.input("int8[10]")
    early = region.op("CUSTOM", [x], "int8[1000]")
    late = region.op("CUSTOM", [region.op("CUSTOM", [x], "int8[200]")], "int8[30]")
    assert cost(tosa_file(region.returns(early, late))).total.peak_activation_bytes == 1000 + 200 + 30


def test_a_tensor_that_nothing_reads_lives_for_one_step():
    region = Region()
    region.input("int8[500]")
    x = region.input("int8[10]")
    region.op("CUSTOM", [x], "int8[200]")
    found = cost(tosa_file(region.returns(region.op("CUSTOM", [x], "int8[3]"))))
    assert [figures.peak_activation_bytes for figures in found.operators.values()] == [210, 13]
    peak = found.peak(list(found.graphs))
    assert (found.total.peak_activation_bytes, peak.operator, len(peak.alive)) == (510, None, 2)


def test_an_unknown_size_hides_the_peak_only_while_it_is_alive():
    region = Region()
    known = region.op("CUSTOM", [region.op("CUSTOM", [region.input("int8[1]")], "int8[?]")], "int8[20]")
    found = cost(tosa_file(region.returns(region.op("CUSTOM", [known], "int8[3]"))))
    assert [figures.peak_activation_bytes for figures in found.operators.values()] == [None, None, 23]
    assert found.peak(list(found.graphs)) is None


def branches():
    main, small, large = Region(), Region("small"), Region("large")
    main.returns(main.op("COND_IF", [main.input("bool[1]")], "int8[100]", then_graph="small", else_graph="large"))
    for region, dtype, width in ((small, "int8", 2), (large, "fp32", 3)):
        operands = [region.input(f"{dtype}[1,1,1]"), region.constant(f"{dtype}[1,1,{width}]", [1] * width)]
        region.op("MATMUL", operands, f"{dtype}[1,1,{width}]")
    return cost(tosa_file(main, small, large))


def test_a_regions_peak_adds_to_its_callers_and_every_branch_is_stored():
    found = branches()
    assert found.total == (3, 2 + 12, 100 + 2 + 12, (1 + 100) + (4 + 12))
    assert (found.main.macs_by_dtype, found.main.float_macs) == ({"int8": 2, "fp32": 3}, 3)
    assert found.main.notes == ["a COND_IF counts as its costlier branch"]
    peak = found.peak([graph for graph in found.graphs if graph.id == "main"])
    assert (peak.graph.id, peak.operator.name) == ("large", "MATMUL")
    alive = [(graph.id, value.type.byte_size) for graph, value in peak.alive]
    assert alive == [("main", 100), ("large", 12), ("large", 4), ("main", 1)]


def test_macs_by_dtype():
    found = cost("programs/float_island.pte")
    assert (found.main.macs_by_dtype, found.main.float_macs) == ({"int8": 68_256 - 8_192, "fp32": 8_192}, 8_192)


def test_an_operator_that_we_do_not_know_makes_the_macs_unknown():
    found = cost(single(250, ["fp32[4]"], "fp32[4]"))
    assert (found.total.macs, found.main.macs_by_dtype, found.main.float_macs) == (None, {"unknown": None}, None)
    assert found.main.notes == ["unknown: the model has operators that we do not know"]


def test_an_operator_without_its_weights_cannot_be_counted():
    found = cost(single("CONV2D", ["fp32[1,4,4,1]"], "fp32[1,4,4,1]"))
    assert (found.total.macs, found.main.notes) == (None, ["unknown: the MACs of this CONV2D cannot be counted"])


def test_shaders_count_as_no_macs_and_that_is_said():
    found = cost("shader_only.vgf")
    assert (found.total.macs, found.main.notes) == (0, ["MACs leave out shaders and custom operators"])


def test_constants_that_no_operator_reads_count_if_they_are_outputs_and_shapes_never():
    region = Region()
    reshaped = region.op("RESHAPE", [region.constant("int8[6]", bytes(6)), region.constant("shape[1]", [6])], "int8[6]")
    region.constant("int8[50]", bytes(50))
    assert cost(tosa_file(region.returns(reshaped, region.constant("int8[10]", bytes(10))))).total.constant_bytes == 16


def test_an_unknown_cost_shows_the_option_to_give():
    assert cost(single("ABS", ["fp32[?,4]"], "fp32[?,4]")).main.notes == [
        "unknown: the model has dynamic shapes; give --input-shape ?x4, with a size for each ?"
    ]


def test_an_illegal_size_is_not_answered_with_the_option_again():
    window = {"kernel": [2, 2], "stride": [2, 2], "pad": [0] * 4, "nan_mode": "PROPAGATE"}
    model = load(single("MAX_POOL2D", ["fp32[1,?,?,1]"], "fp32[1,?,?,1]", **window))
    notes = vgf_adapter.inspect(model, input_shapes=["1x5x5x1"]).notes
    assert notes == ("unknown: the model cannot run at the given size",)


@pytest.mark.parametrize("name", ["tosa_cond_if_v0_11.tosa", "tosa_while_loop_v0_11.tosa"])
def test_control_flow_without_macs_has_none_and_needs_no_note(name):
    found = cost(name)
    assert (found.total.macs, found.main.macs_by_dtype, found.main.notes) == (0, {}, [])


def test_a_branch_whose_macs_are_unknown_gives_one_reason():
    main, branch = Region(), Region("branch")
    main.op("COND_IF", [], [], then_graph="branch", else_graph="branch")
    branch.op(250, [], [])
    assert cost(tosa_file(main, branch)).main.notes == ["unknown: the model has operators that we do not know"]


def test_an_operator_with_two_results_and_no_constants():
    found = cost(single("CUSTOM", ["int8[1]"], ["int8[20]", "int8[300]"]))
    assert list(found.operators.values()) == [(0, 0, 320, 321)]
    assert (found.main.notes, len(found.main.uncounted)) == (["MACs leave out shaders and custom operators"], 1)


def test_one_mac_is_not_dropped():
    assert cost(single("MATMUL", ["int8[1,1,1]", "int8[1,1,1]"], "int32[1,1,1]")).main.macs_by_dtype == {"int8": 1}


def test_a_dynamic_input_that_no_operator_reads_hides_the_peak():
    region = Region()
    found = cost(tosa_file(region.returns(region.input("int8[*]"))))
    assert found.main.notes == [
        "unknown: an input or output has a dynamic shape or an unknown type; give --input-shape SHAPE"
    ]


def test_only_a_dynamic_shape_is_answered_with_the_option():
    region = Region()
    region.op("ABS", [region.input("fp32[?]")], "fp32[?]")
    region.op(250, [], [])
    assert cost(tosa_file(region)).main.unknown_reasons[1] == "the model has operators that we do not know"
