"""Each field of a TOSA flatbuffer, and what is said when they do not fit together. Field ids follow `tosa.fbs`."""

import pytest

from tests.helpers.flat import flatbuffer
from tests.helpers.graphs import codes, load
from tests.helpers.tosa import Region, single, tosa_file
from vgf_adapter import LimitError, ReadError

ONE = "fp32[1]"
VERSION = {0: ("i", 1), 1: ("i", 0), 2: ("i", 0), 3: ("B", 0)}


def file_with(regions, fields=None):
    return flatbuffer({0: VERSION, 1: regions} | (fields or {}), b"TOSA")


def call(region, callee):
    region.op("COND_IF", [region.input("bool[1]")], [], then_graph=callee, else_graph=callee)
    return region


@pytest.mark.parametrize(
    ("fields", "version", "warnings"),
    [
        ({2: ("i", 300)}, "1.0.300", []),
        ({1: ("i", 1), 3: ("B", 1)}, "1.1.0-draft", []),
        ({1: ("i", 2)}, "1.2.0", ["newer-version"]),
        ({2: None, 3: None}, "1.0.-1-draft", []),
    ],
)
def test_the_version(fields, version, warnings):
    model = load(file_with([Region().table()], {0: VERSION | fields}))
    assert (model.version, codes(model)) == (version, warnings)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({0: None}, "has no version"), ({0: {0: ("i", 2)}}, "upgrade vgf-adapter"), ({1: []}, "holds no graph")],
)
def test_what_is_refused(fields, message):
    with pytest.raises(ReadError, match=message):
        load(file_with([Region().table()], fields))


def test_a_graph_has_its_regions_name_and_a_later_block_its_own():
    regions = [{0: "", 1: [{0: "unseen"}]}, {0: "region", 1: [{0: "first"}, {0: "second"}]}]
    assert [graph.id for graph in load(file_with(regions)).graphs] == ["main", "region", "second"]


def test_a_call_names_a_region_or_else_a_block():
    main = Region()
    main.op("COND_IF", [main.input("bool[1]")], [], then_graph="a", else_graph="b")
    model = load(file_with([main.table(), {0: "other", 1: [{0: "a"}, {0: "b"}]}, {0: "a", 1: [{}]}]))
    assert [(key, graph.id) for key, graph in model.operators[0].subgraphs] == [
        ("then_graph", "a"),
        ("else_graph", "b"),
    ]


@pytest.mark.parametrize(("callee", "code"), [("absent", "region-missing"), ("main", "region-recursive")])
def test_a_call_that_cannot_be_followed(callee, code):
    model = load(tosa_file(call(Region(), callee)))
    assert (codes(model), model.operators[0].subgraphs) == ([code] * 2, ())


def test_regions_nest_to_the_limit():
    regions = [call(Region(f"r{level}"), f"r{level + 1}") for level in range(513)] + [Region("r513")]
    assert len(load(tosa_file(*regions[1:])).graphs) == 513
    with pytest.raises(LimitError, match="513, above the limit of 512"):
        load(tosa_file(*regions))


@pytest.mark.parametrize(
    ("location", "names_its_writer", "extent"),
    [("loc(unknown)", False, None), ("loc(unknown)", True, 0), ("a", False, 0)],
)
def test_zero_is_a_dynamic_dimension_only_from_the_first_converter(location, names_its_writer, extent):
    region = Region()
    region.op("ABS", [region.input("fp32[0, 1, ?]")], ONE, location)
    model = load(file_with([region.table()], {2: {} if names_its_writer else None}))
    assert (model.inputs[0].type.shape, model.warnings) == ((extent, 1, None), [])


@pytest.mark.parametrize(
    ("fields", "code", "message"),
    [
        ({1: ("i", [-2])}, "dimension-invalid", "has the dimension -2"),
        ({2: ("I", 259)}, "unknown-value", "has the element type unknown(259)"),
    ],
)
def test_a_faulty_tensor(fields, code, message):
    region = Region()
    region.inputs.append(region.tensor(ONE, fields=fields))
    (warning,) = load(tosa_file(region)).warnings
    assert (warning.code, warning.node_id, message in warning.message) == (code, "0__input_0", True)


@pytest.mark.parametrize(
    ("type_text", "data", "fields", "values", "warnings"),
    [
        ("int8[2]", b"\1\2\3", {7: ("Q", 1)}, [1, 2], []),
        ("int8[2]", b"\1\2", {7: ("Q", 4), 8: ("Q", 2)}, list(b"TO"), []),
        ("int8[2]", b"\1", {}, None, ["constant-size"]),
        ("int8[?]", b"\1", {}, None, ["unknown-value"]),
        ("int8[0]", None, {}, [], []),
        ("int4[3]", b"\x2f\x03", {}, [-1, 2, 3], []),
        ("shape[2]", [3, -1], {}, [3, -1], []),
    ],
)
def test_the_data_of_a_constant(type_text, data, fields, values, warnings):
    region = Region()
    model = load(tosa_file(region.returns(region.constant(type_text, data, fields=fields))))
    (graph,) = model.graphs
    value = graph.outputs[0].resource.origin
    assert (value.id, value.constant.head(9), codes(model)) == ("0__const_0", values, warnings)
    assert len(graph.constants) == int(not type_text.startswith("shape"))


@pytest.mark.parametrize(
    ("dtype", "bound", "shown"),
    [
        ("int48", bytes([254, *[255] * 5]), "-2"),
        ("int16", b"\xfe\xff", "-2"),
        ("int16", b"\xfe", "unknown(0xfe)"),
        ("int16", b"", "unknown(no bytes)"),
    ],
)
def test_a_bound_of_clamp_has_its_inputs_type(dtype, bound, shown):
    region = Region()
    region.op("CLAMP", [region.input(f"{dtype}[1]")], f"{dtype}[1]")
    region.operators[0][2] = {0: bound or None}
    assert str(load(tosa_file(region)).operators[0].attributes["min_val"]) == shown


@pytest.mark.parametrize(
    ("operator", "given", "shown"),
    [
        ("REVERSE", {"axis": -300}, "-300"),
        ("TRANSPOSE", {"perms": [-1, 300]}, "(-1, 300)"),
        ("MAXIMUM", {"nan_mode": 257}, "unknown(257)"),
        ("RESIZE", {"mode": "NEAREST"}, "NEAREST_NEIGHBOR"),
        ("CAST", {"input_unsigned": 1}, "True"),
        ("CAST", {"input_unsigned": 0}, "None"),
        ("CUSTOM", {"implementation_attrs": b"ab"}, "b'ab'"),
    ],
)
def test_attributes_keep_their_sign_and_their_width(operator, given, shown):
    (name,) = given
    assert str(load(single(operator, [ONE], ONE, **given)).operators[0].attributes.get(name)) == shown


def test_an_operators_number_has_32_bits():
    assert load(single(287, [ONE], ONE)).operators[0].attributes == {"instruction": "operator 287"}


def test_a_long_chain_written_backwards_is_sorted_and_keeps_its_ids():
    region = Region()
    value = region.input(ONE)
    for _ in range(4):
        value = region.op("ABS", [value], ONE)
    region.operators.reverse()
    model = load(tosa_file(region.returns(value)))
    assert ([each.id for each in model.operators], model.warnings) == ([f"0__op_{n}" for n in (3, 2, 1, 0)], [])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["ba", "ab"], [("cycle", "0__op_1")]),
        (["xa", "xa"], [("value-redefined", "0__op_1")]),
        (["xx"], [("value-redefined", "0__op_0")]),
        (["ab"], [("value-undefined", "0__op_0")]),
        (["za"], [("value-undefined", "0__op_0")]),
    ],
)
def test_faults_of_the_wiring(steps, expected):
    """A step is the name that it reads, and the name that it writes."""
    region = Region()
    region.input(ONE, "x")
    for name in "ab":
        region.tensor(ONE, name=name)
    for source, target in steps:
        region.connect("ABS", [source], [target])
    assert [(each.code, each.node_id) for each in load(tosa_file(region)).warnings] == expected


def test_a_name_that_is_declared_twice():
    region = Region()
    for name in "aab":
        region.tensor(ONE, name=name)
    assert [each.message for each in load(tosa_file(region)).warnings] == ["1 tensor name(s) are declared twice"]


@pytest.mark.parametrize(
    ("variable", "node_id"), [("state", "0__variable_0"), ("", "0__variable_0"), (None, "0__op_0")]
)
def test_a_variable_is_declared_once(variable, node_id):
    region = Region()
    region.connect("VARIABLE", [], [region.tensor(ONE, [2], name="t", variable=variable)])
    (graph,) = load(tosa_file(region)).graphs
    (declared,) = graph.declarations
    assert (declared.id, declared.outputs[0].constant.head(1), len(graph.constants)) == (node_id, [2], 1)
    assert declared.attributes.get("name") == (None if variable is None else variable or "t")


@pytest.mark.parametrize(
    ("first", "second", "stays"),
    [
        ((ONE, [1]), (ONE, [1]), False),
        ((ONE, [1]), (ONE, None), False),
        ((ONE, [1]), (ONE, [2]), True),
        ((ONE, None), (ONE, [1]), True),
        ((ONE, [1]), (ONE, b"\1"), True),
        ((ONE, [1]), ("fp32[2]", None), True),
        (("int8[1]", [1]), ("bool[1]", [1]), True),
    ],
)
def test_a_region_lists_a_variable_again_only_if_it_differs(first, second, stays):
    main, inner = call(Region(), "inner"), Region("inner")
    main.tensor(*first, variable="state")
    inner.tensor(*second, variable="state")
    graphs = {graph.id: graph for graph in load(tosa_file(inner, main)).graphs}
    assert (len(graphs["main"].declarations), len(graphs["inner"].declarations)) == (1, int(stays))
    assert len(graphs["inner"].constants) == int(stays and second[1] is not None)


def test_attributes_without_their_table_are_missing():
    region = Region()
    region.op("REVERSE", [region.input(ONE)], ONE)
    region.operators[0][2] = None
    assert load(tosa_file(region)).operators[0].attributes == {}


def test_a_bound_of_an_unknown_type_is_its_bytes():
    region = Region()
    region.inputs.append(region.tensor(ONE, fields={2: ("I", 200)}))
    region.op("CLAMP", region.inputs, ONE, min_val=1)
    assert str(load(tosa_file(region)).operators[0].attributes["min_val"]) == "unknown(0x0000803f)"


def test_an_identity_of_two_inputs_is_no_access_to_a_variable():
    region = Region()
    region.op("IDENTITY", [region.input(ONE), region.tensor(ONE, variable="state")], ONE)
    assert [each.id for each in load(tosa_file(region)).operators] == ["0__op_0__read_1", "0__op_0"]


def test_only_the_features_that_a_file_asks_for_are_named():
    (warning,) = load(file_with([Region().table()], {3: {1: ("Q", 1 << 40 | 1 << 42)}})).warnings
    assert "asks for feature 40 and feature 42," in warning.message


@pytest.mark.parametrize(("offset", "size"), [((1 << 32) + 4, 2), (4, (1 << 32) + 2)])
def test_the_extent_of_data_outside_the_flatbuffer_has_64_bits(offset, size):
    region = Region()
    region.constant("int8[2]", None, fields={7: ("Q", offset), 8: ("Q", size)})
    with pytest.raises(ReadError, match="runs past the end"):
        load(tosa_file(region))


def test_a_constant_with_too_few_bytes_says_how_many_it_takes():
    region = Region()
    region.constant("int16[3]", b"\1")
    assert load(tosa_file(region)).warnings[0].message.endswith("has 1 bytes, but int16[3] takes 6")
