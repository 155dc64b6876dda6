"""Where a program's data lies, and what its table of values says. Field ids are those of ExecuTorch's `program.fbs`."""

import struct
from itertools import accumulate

import pytest
import zstandard

from tests.helpers import program
from tests.helpers.flat import flatbuffer
from tests.helpers.graphs import codes, load
from tests.helpers.program import Program, bundle, ptd_file
from tests.helpers.vgf import vgf_file
from vgf_adapter import ReadError

# Above a byte, so that an index that is read too narrowly names something else.
FAR = 257
OPTIONAL_TENSOR_LIST = 11


def with_header(root, identifier, header_of, segments_field, segments):
    """A flatbuffer, with a header after its identifier, and then its segments."""
    starts = accumulate(map(len, segments), initial=0)
    extents = [{0: ("Q", start), 1: ("Q", len(data))} for start, data in zip(starts, segments, strict=False)]
    plain = flatbuffer({segments_field: extents} | root, identifier)
    size = len(header_of(4))
    start = struct.pack("<I", struct.unpack_from("<I", plain)[0] + size) + identifier
    return start + header_of(len(plain) + size) + plain[8:] + b"".join(segments)


def pte_with_segments(plan, segments, fields):
    def header(base):
        return b"eh00" + struct.pack("<IQQ8x", 24, base - 4, base)

    return with_header({1: [plan.table()]} | fields, b"ET12", header, 4, segments)


def ptd_with_segments(segments, entries):
    def header(base):
        return b"FH01" + struct.pack("<IQQQQ", 40, 48, 0, base, 0)

    return with_header({2: entries}, b"FT01", header, 1, segments)


def constants(source):
    return [None if each.stored is None else bytes(each.stored) for each in load(source).methods[0].graph.constants]


def stored_at(plan, index, type_text="uint8[2]"):
    return plan.tensor(type_text, fields={5: ("I", index), 6: None})


@pytest.mark.parametrize(
    ("number", "dtype", "width"),
    [
        *[(0, "uint8", 1), (1, "int8", 1), (2, "int16", 2), (3, "int32", 4), (4, "int64", 8), (5, "fp16", 2)],
        *[(6, "fp32", 4), (7, "fp64", 8), (8, "complex32", 4), (9, "complex64", 8), (10, "complex128", 16)],
        *[(11, "bool", 1), (12, "qint8", 1), (13, "quint8", 1), (14, "qint32", 4), (15, "bf16", 2)],
        *[(16, "quint4x2", 1), (17, "quint2x4", 1), (18, "bits1x8", 1), (19, "bits2x4", 1), (20, "bits4x2", 1)],
        *[(21, "bits8", 1), (22, "bits16", 2), (23, "fp8e5m2", 1), (24, "fp8e4m3", 1), (25, "fp8e5m2fnuz", 1)],
        *[(26, "fp8e4m3fnuz", 1), (27, "uint16", 2), (28, "uint32", 4), (29, "uint64", 8)],
    ],
)
def test_a_weight_takes_the_bytes_of_its_scalar_type(number, dtype, width):
    plan, data = Program().method(), bytes(range(64))
    source = plan.returns(plan.constant(f"type{number}[3]", data))
    assert (load(source).outputs[0].type.dtype, constants(source)) == (dtype, [data[: 3 * width]])


def test_a_weight_that_we_cannot_decode_is_its_bytes():
    plan = Program().method()
    source = plan.returns(plan.constant("complex64[2]", bytes(16)), plan.constant("int32[2]", bytes(8)))
    assert [str(each.type) for each in load(source).methods[0].graph.constants] == ["uint8[16]", "int32[2]"]


def test_a_weight_of_an_unknown_type_has_no_values_and_one_warning():
    plan = Program().method()
    source = plan.returns(plan.constant("type99[2]", bytes(8)))
    assert (constants(source), codes(load(source))) == ([None], ["unknown-value"])


@pytest.mark.parametrize(
    ("dynamism", "shape", "max_shape", "max_bytes"),
    [(0, (2, 300), None, 2400), (1, (None, None), (2, 300), 2400), (2, (None, None), None, None)],
    ids=["static", "bounded", "unbounded"],
)
def test_dynamic_shapes(dynamism, shape, max_shape, max_bytes):
    plan = Program().method()
    graph = load(plan.returns(plan.input("fp32[2, 300]", fields={8: ("B", dynamism)}))).methods[0].graph
    value = graph.inputs[0].resource.origin
    details = graph.details(value)
    assert (value.type.shape, details.max_shape, details.max_bytes) == (shape, max_shape, max_bytes)


@pytest.mark.parametrize(("order", "kept", "stored"), [([0, 1, 2], None, (2, 3, 4)), ([1, 2, 0], (1, 2, 0), (3, 4, 2))])
def test_a_weight_is_stored_in_its_dim_order(order, kept, stored):
    plan = Program().method()
    weight = plan.constant("uint8[2, 3, 4]", bytes(24))
    plan.values[weight][1][3] = ("B", order)
    method = load(plan.returns(weight)).methods[0]
    assert (method.graph.tensors["constant_0"].dim_order, method.graph.constants[0].type.shape) == (kept, stored)


@pytest.mark.parametrize("fields", [{2: ("i", [2, -1])}, {3: ("B", [0, 0])}, {3: ("B", [0])}])
def test_an_impossible_shape_is_refused(fields):
    plan = Program().method()
    with pytest.raises(ReadError, match="impossible shape"):
        load(plan.returns(plan.input("fp32[2, 3]", fields=fields)))


def test_an_empty_tensor_is_a_constant_that_needs_no_data():
    plan = Program().method()
    plan.input("fp32[4]", fields={6: {0: ("I", 1)}})
    source = plan.returns(plan.tensor("fp32[3, 0]", fields={6: {0: ("I", 1)}}))
    assert (constants(source), codes(load(source))) == ([b""], [])


def test_weights_in_a_segment():
    plan = Program().method()
    plan.outputs += [stored_at(plan, index) for index in (1, FAR, FAR + 1)]
    offsets = {0: ("I", FAR), 1: ("Q", [0, 3, *[0] * (FAR - 2), 1])}
    source = pte_with_segments(plan, [*[b"-"] * FAR, b"abcde"], {5: offsets})
    assert constants(source) == [b"de", b"bc", None]
    assert [each.message for each in load(source).warnings] == [
        "the method forward has 1 weight with less data than its type calls for"
    ]


def test_weights_inside_the_flatbuffer_of_a_program_with_an_empty_table_of_offsets():
    plan = Program().method()
    plan.outputs += [stored_at(plan, index) for index in (1, 2, 3)]
    source = flatbuffer({1: [plan.table()], 2: [{}, {0: b"ab"}, {}], 5: {0: ("I", 9)}}, b"ET12")
    assert constants(source) == [b"ab", None, None]


@pytest.mark.parametrize(
    ("extra", "index", "initial"),
    [
        (None, 1, b"bc"),
        ({0: ("Q", 1)}, 1, b"yz"),
        ({0: ("Q", 1)}, 2, None),
        ({0: ("Q", 2)}, 1, None),
        ({0: ("Q", 1 << 32)}, 1, None),
    ],
)
def test_the_starting_value_of_a_buffer(extra, index, initial):
    plan = Program().method()
    plan.outputs.append(plan.tensor("uint8[2]", fields={5: ("I", index), 6: {0: ("I", 1)}, 9: extra}))
    groups = [{0: ("I", 1), 1: ("Q", [0, 1])}, {0: ("I", 0), 1: ("Q", [0, 2])}]
    source = pte_with_segments(plan, [b"wxyz", b"abcd"], {6: groups})
    (buffer,) = load(source).methods[0].buffers
    assert (buffer.initial.id, constants(source)) == ("constant_0", [initial])


@pytest.mark.parametrize(
    ("allocation", "offset"),
    [
        (
            {0: ("I", 2), 1: ("I", 1 << 31), 2: ("I", FAR)},
            (FAR << 32) + (1 << 31),
        ),
        ({0: ("I", 1), 1: ("I", 16)}, None),
        ({0: ("I", 258)}, None),
        ({}, None),
        (None, None),
    ],
)
def test_a_buffer_has_its_name_and_says_if_methods_share_it(allocation, offset):
    plan = Program().method()
    (buffer,) = load(plan.returns(plan.tensor("fp32[1]", fields={6: allocation, 9: {1: "cache"}}))).methods[0].buffers
    assert (buffer.name, buffer.initial, buffer.shared_offset) == ("cache", None, offset)


def test_the_application_supplies_the_memory_that_is_neither_planned_nor_stored():
    plan = Program().method()
    given = [plan.input("fp32[1]", fields={6: None}), plan.input("fp32[1]"), plan.constant("uint8[1]", b"a")]
    graph = load(plan.returns(*given)).methods[0].graph
    found = [port.resource.memory for port in graph.inputs + graph.outputs]
    assert found == ["application", None, "application", None, None]


def test_a_weight_has_pytorchs_name_if_the_file_keeps_it():
    plan = Program().method()
    named, plain = plan.constant("uint8[1]", b"a"), plan.constant("uint8[1]", b"b")
    plan.values[named][1][9] = {1: "fc.bias"}
    graph = load(plan.returns(named, plain)).methods[0].graph
    assert [port.resource.origin.name for port in graph.outputs] == ["fc.bias", "value 1"]
    assert [graph.tensors[each.id].name for each in graph.constants] == ["fc.bias", None]


def test_planned_memory_leaves_out_the_first_size_and_can_pass_4_gib():
    table = Program().method().table() | {8: ("q", [7, 1 << 32, 5])}
    assert load(flatbuffer({1: [table]}, b"ET12")).methods[0].planned_bytes == (1 << 32) + 5


def test_named_data_and_a_delegate_in_segments():
    plan = Program().method()
    specs = [{0: "flag"}, {0: "tosa_spec", 1: b"TOSA-1.0+INT"}, {0: "tosa_spec", 1: b"later"}]
    plan.delegates.append({0: "Npu", 1: {0: ("B", 1), 1: ("I", FAR)}, 2: specs})
    named = [{0: "first", 1: ("I", 0)}, {0: "last", 1: ("I", FAR + 1)}, {0: "empty", 1: ("I", 1)}]
    model = load(pte_with_segments(plan, [b"one", *[b""] * (FAR - 1), b"blob", b"two"], {7: named}))
    assert {key: bytes(data) for key, data in model.named_data.items()} == {
        "first": b"one",
        "last": b"two",
        "empty": b"",
    }
    (delegate,) = model.delegates
    assert (bytes(delegate.stored), delegate.target) == (b"blob", "TOSA-1.0+INT")
    assert delegate.compile_specs == (("flag", b""), ("tosa_spec", b"TOSA-1.0+INT"), ("tosa_spec", b"later"))


@pytest.mark.parametrize("extent", [{0: ("Q", 1 << 32), 1: ("Q", 1)}, {1: ("Q", (1 << 32) + 1)}, {1: ("Q", 1 << 32)}])
def test_the_extent_of_a_segment_has_64_bits(extent):
    with pytest.raises(ReadError, match="runs past the end"):
        load(pte_with_segments(Program().method(), [b"a"], {4: [extent], 7: [{0: "key"}]}))


def with_reference(reference):
    plan = Program().method()
    plan.delegates.append({0: "Npu", 1: reference})
    return flatbuffer({1: [plan.table()], 3: [{}], 4: [{}, {1: ("Q", 1)}]}, b"ET12")


@pytest.mark.parametrize("location", [0, 1])
def test_empty_data_needs_no_header(location):
    (delegate,) = load(with_reference({0: ("B", location)})).delegates
    assert (bytes(delegate.stored), delegate.target) == (b"", None)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (None, "a delegate names no data"),
        ({1: ("I", 1)}, "data that the program does not have"),
        ({0: ("B", 2)}, "data that the program does not have"),
        ({0: ("B", 1), 1: ("I", 2)}, "data that the program does not have"),
        ({0: ("B", 1), 1: ("I", 1)}, "byte 8: a delegate lies in a segment, but the header"),
    ],
)
def test_a_delegate_whose_data_cannot_be_found(reference, message):
    with pytest.raises(ReadError, match=message):
        load(with_reference(reference))


def test_a_bundle_gives_its_program():
    plan = Program().method("encode")
    model = load(bundle(plan.returns(plan.input("int8[3]"))))
    assert (model.version, model.methods[0].name, model.warnings) == ("ET12", "encode", [])
    for content in (None, b"something else"):
        with pytest.raises(ReadError, match="byte 0: this bundled program holds no ExecuTorch program"):
            load(bundle(content))


def test_another_version_is_read_with_a_warning():
    model = load(flatbuffer({1: [Program().method().table()]}, b"ET13"))
    assert (model.version, codes(model)) == ("ET13", ["newer-version"])


def test_a_program_needs_a_method():
    with pytest.raises(ReadError, match="has no method"):
        load(Program().file())


@pytest.mark.parametrize(("backend", "named"), [("XnnpackBackend", {"packed": b"xyz"}), ("VgfBackend", {})])
def test_a_ptd_holds_weights_and_the_data_of_other_backends(saved, backend, named):
    plan = Program().method()
    plan.declare_delegate(vgf_file(), backend)
    path = saved(plan.returns(plan.external("uint8[2]", "w")), "m.pte")
    saved(ptd_with_segments([b"xyz", *[b""] * (FAR - 1), b"ab"], [{0: "packed"}, {0: "w", 1: ("I", FAR)}]), "m.ptd")
    assert constants(path) == [b"ab"]
    assert {key: bytes(data) for key, data in load(path).named_data.items()} == named


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (ptd_with_segments([b"ab"], [{0: "w", 1: ("I", 1)}]), "names data that the file does not have"),
        (ptd_file("w", "uint8[2]", b"ab").replace(b"FT01", b"XT01"), "not a file of ExecuTorch weights"),
        (ptd_file("w", "uint8[2]", b"ab").replace(b"FH01", b"XH01"), "not a file of ExecuTorch weights"),
        (ptd_file("w", "uint8[2]", b"a"), "1 weight with less data than its type calls for"),
    ],
    ids=["index", "identifier", "header", "short"],
)
def test_a_faulty_ptd(saved, content, reason):
    plan = Program().method()
    saved(content, "m.ptd")
    (warning,) = load(saved(plan.returns(plan.external("uint8[2]", "w")), "m.pte")).warnings
    assert reason in warning.message


def test_a_compressed_program_finds_its_compressed_ptd(saved):
    plan = Program().method()
    saved(zstandard.compress(ptd_file("w", "uint8[2]", b"ab")), "m.ptd.zst")
    assert constants(saved(zstandard.compress(plan.returns(plan.external("uint8[2]", "w"))), "m.pte.zst")) == [b"ab"]


def test_missing_and_short_weights_are_counted_apart():
    plan = Program().method()
    weights = [plan.external("uint8[2]", "v"), plan.external("uint8[2]", "w"), plan.constant("uint8[2]", b"a")]
    missing, short = load(plan.returns(*weights)).warnings
    assert "keeps 2 weights in a .ptd (v" in missing.message
    assert "has 1 weight with less data" in short.message


def only_call(plan, *arguments):
    model = load(plan.returns(plan.kernel("my::op", arguments, "fp32[1]")))
    return model.methods[0].graph.operators[-1], codes(model)


@pytest.mark.parametrize("literal", [-(1 << 40), 1 << 40, False, -0.1, [1 << 40, -3]])
def test_a_literal_keeps_its_sign_and_its_width(literal):
    plan = Program().method()
    call, _ = only_call(plan, plan.literal(literal))
    assert repr(call.attributes["arg0"]) == repr(tuple(literal) if isinstance(literal, list) else literal)


def test_lists_of_floats_and_flags():
    plan = Program().method()
    floats = plan.value(program.DOUBLE_LIST, {0: ("Q", struct.unpack("<2Q", struct.pack("<2d", 0.1, -2.0)))})
    call, warnings = only_call(plan, floats, plan.value(program.BOOL_LIST, {0: ("B", [1, 0, 1])}))
    assert ([call.attributes[name].items for name in ("arg0", "arg1")], warnings) == (
        [(0.1, -2.0), (True, False, True)],
        [],
    )


@pytest.mark.parametrize(("kind", "warnings"), [(OPTIONAL_TENSOR_LIST, []), (program.TENSOR_LIST, ["index-range"])])
def test_only_an_optional_list_has_gaps(kind, warnings):
    plan = Program().method()
    call, found = only_call(plan, plan.value(kind, {0: ("i", [-1, plan.input("int64[2]")])}))
    assert (call.input_names, call.attributes["arg0"].items, found) == (("arg0[1]",), (None, ...), warnings)


@pytest.mark.parametrize(("kind", "content"), [(0, {}), (12, {}), (program.TENSOR, None)])
def test_a_value_of_an_unknown_kind(kind, content):
    plan = Program().method()
    call, warnings = only_call(plan, plan.value(kind, content))
    assert (call.attributes["arg0"], warnings) == (None, ["unknown-value"])


def test_none_needs_no_content():
    plan = Program().method()
    assert only_call(plan, plan.value(program.NULL, None))[1] == []


def test_indexes_outside_the_table_are_named():
    plan = Program().method()
    plan.inputs.append(-2)
    (warning,) = load(plan.returns(plan.kernel("my::op", [-3, 1], "fp32[1]"), -4)).warnings
    assert warning.message.replace(" and", ",").endswith("does not have: -4, -3, -2, 1")


def test_what_is_no_tensor_in_the_interface_has_its_type_and_its_value():
    plan = Program().method()
    plan.inputs.append(plan.literal(4))
    plan.input("fp32[1]")
    method = load(plan.returns(*map(plan.literal, (-(1 << 40), True, 0.5, "ab", None, [1, 2])))).methods[0]
    assert [(each.node_id, each.value) for each in method.inputs] == [("scalar_input_0", 4), ("input_0", None)]
    assert [(each.type.dtype, each.value) for each in method.outputs] == [
        *[("int64", -(1 << 40)), ("bool", True), ("fp64", 0.5), ("string", "ab"), ("none", None), ("list", (1, 2))]
    ]
    assert [each.node_id for each in method.outputs] == [f"scalar_output_{number}" for number in range(6)]
    sources = [each.origin.constant for each in method.graph.resources if each.role == "output"]
    assert [each.id for each in sources] == [f"literal_{number}" for number in range(6)]
    assert [each.head(9) for each in sources[:3]] == [[-(1 << 40)], [True], [0.5]]


def test_the_keys_of_inputs_and_outputs():
    plan = Program().method()
    plan.pytrees = {0: r'{"context": "[\"ids\", \"mask\"]"}', 1: r'{"context": "[\"logits\"]"}'}
    assert load(plan.returns()).methods[0].keys == {"input": [["ids", "mask"]], "output": [["logits"]]}


def test_a_blob_of_another_format_is_named():
    plan = Program().method()
    plan.declare_delegate(b"something else")
    (warning,) = load(plan.returns()).warnings
    assert warning.message.endswith("its data is no VGF")
