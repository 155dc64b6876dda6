import pytest

from tests.helpers.flat import flatbuffer
from tests.helpers.graphs import attributes, codes, draw, load, shown
from tests.helpers.tosa import Region, chain, number, single, tosa_file
from vgf_adapter import ReadError


def test_version_0_80_is_refused_with_the_way_out():
    with pytest.raises(ReadError, match=r"TOSA 0\.80\.0.*export the model again"):
        load(tosa_file(Region(), version=(0, 80, 0)))


def test_draft_operators_and_types_show_by_name():
    (operator,) = load(single("DIM", ["fp6e2m3[4]"], "shape[1]", axis=0)).operators
    assert (operator.name, operator.kind, operator.attributes) == ("DIM", "tosa-draft", {"axis": 0})
    assert operator.inputs[0].type.dtype == "fp6e2m3"


def test_unknown_numbers_show_as_unknown():
    assert "operator 200" in shown(chain(200), "UNKNOWN")["error"]
    assert shown(single("REDUCE_MAX", ["fp32[1]"], "fp32[1]", nan_mode=9), "REDUCE_MAX")["nan_mode"] == "unknown(9)"


def test_data_outside_the_flatbuffer():
    region = Region()
    outside = region.constant("int8[3]", None, fields={7: ("Q", 1024), 8: ("Q", 3)})
    data = tosa_file(region.returns(region.op("BITWISE_NOT", [outside], "int8[3]"))).ljust(1024, b"\0") + b"\1\2\xfd"
    assert shown(data, "BITWISE_NOT")["input1"] == "int8[3] [1, 2, -3]"
    with pytest.raises(ReadError, match="outside the flatbuffer runs past the end"):
        load(data[:-1])


def test_regions_are_linked_graphs():
    main, *regions = draw("tosa_cond_if_v0_11.tosa")
    (call,) = [node for node in main["nodes"] if node["label"] == "COND_IF"]
    assert call["subgraphIds"] == [region["id"] for region in regions]


def test_variables_show_as_reads_and_writes():
    (graph,) = draw("tosa_variable_v0_11.tosa")
    labelled = {node["label"]: attributes(node) for node in graph["nodes"]}
    assert labelled["VARIABLE_READ"]["name"] == labelled["VARIABLE_WRITE"]["name"] == "state"
    assert labelled["VARIABLE"]["initial_value"] == "fp32[4] [0.0, 0.0, 0.0, 0.0]"


def test_an_operator_may_use_a_variable_directly():
    region = Region()
    state = region.tensor("fp32[1]", [0], variable="state")
    region.connect("ABS", [state], [state])
    assert [op.name for op in load(tosa_file(region)).operators] == ["VARIABLE_READ", "ABS", "VARIABLE_WRITE"]


def test_operators_out_of_order_are_sorted():
    region = Region()
    region.returns(region.op("EXP", [region.op("ABS", [region.input("fp32[1]")], "fp32[1]")], "fp32[1]"))
    region.operators.reverse()
    model = load(tosa_file(region))
    assert [op.name for op in model.operators] == ["ABS", "EXP"]
    assert codes(model) == []


@pytest.mark.parametrize("name", ["tosa_unranked_v0_7.tosa", "tosa_unranked_v0_11.tosa"])
def test_unranked_and_dynamic_from_both_converters(name):
    assert [port.type.shape for port in load(name).inputs] == [None, (None, 4)]


def test_rescale_flags_make_tensors_and_zero_points_unsigned():
    operands = ["int8[4]", ("int32[1]", [1 << 30]), ("int8[1]", [31]), ("int8[1]", [-128]), ("int8[1]", [-128])]
    data = single("RESCALE", operands, "int8[4]", scale32=True, rounding_mode="SINGLE_ROUND", input_unsigned=True)
    facts = shown(data, "RESCALE")
    assert (facts["input_zp"], facts["output_zp"]) == ("uint8[1] [128]", "int8[1] [-128]")
    assert (facts["effective scale"], facts["zero points"]) == ("0.5", "input 128, output -128")
    assert load(data).inputs[0].type.dtype == "uint8"


@pytest.mark.parametrize(
    ("reader", "features", "asked"),
    [((2026, 11, 0), 0, None), ((2026, 11, 1), 0, "a reader of 2026.11.1"), ((2026, 1, 0), 1 << 40, "feature 40")],
)
def test_a_file_that_asks_for_a_later_reader_says_so(reader, features, asked):
    compatibility = {0: {field: ("i", part) for field, part in enumerate(reader)}, 1: ("Q", features)}
    model = load(flatbuffer({0: {0: ("i", 1), 1: ("i", 0)}, 1: [Region().table()], 3: compatibility}, b"TOSA"))
    assert [(w.code, asked in w.message) for w in model.warnings] == ([("newer-version", True)] if asked else [])


def test_the_attributes_of_another_operator_are_not_read_as_its_own():
    region = Region()
    region.returns(region.op("REDUCE_SUM", [region.input("fp32[2]")], "fp32[1]", axis=0))
    region.operators[0][1] = ("B", number("Op", "CONCAT"))
    model = load(tosa_file(region))
    assert (model.operators[0].attributes, codes(model)) == ({}, ["attribute-invalid"])


def test_data_that_no_operator_declares_is_read_with_a_warning():
    region = Region()
    model = load(tosa_file(region.returns(region.op("ABS", [region.tensor("fp32[1]", [2])], "fp32[1]"))))
    assert (model.operators[0].inputs[0].constant.head(1), codes(model)) == ([2], ["constant-undeclared"])
