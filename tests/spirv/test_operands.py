"""The value of each kind of operand, in graphs and in shaders. Numbers are those of the SPIR-V specification."""

import struct

import pytest

from tests.helpers import vgf
from tests.helpers.graphs import codes, load
from tests.helpers.vgf import instruction, text
from vgf_adapter import ReadError
from vgf_adapter.ir import Unknown

CLAMP, REVERSE, TRANSPOSE = 10, 57, 60
NON_WRITABLE, NON_READABLE = 24, 25


def vector(module, element, words):
    parts = [module.constant("OpConstant", element, *each) for each in words]
    return module.constant("OpConstantComposite", module.tensor_type(element, [len(parts)]), *parts)


@pytest.mark.parametrize(
    ("declaration", "words", "dtype", "values"),
    [
        (("OpTypeInt", 8, 0), [[0xFE], [3]], "int8", [-2, 3]),
        (("OpTypeInt", 16, 0), [[0xFFFE], [300]], "int16", [-2, 300]),
        (("OpTypeInt", 32, 0), [[0xFFFFFFFE], [70000]], "int32", [-2, 70000]),
        (("OpTypeInt", 64, 0), [[0xFFFFFFFE, 0xFFFFFFFF], [0, 1]], "int48", [-2, 1 << 32]),
        (("OpTypeInt", 8, 0), [[0xFE]], "int8", [-2]),
        (("OpTypeFloat", 16), [[0xC000], [0x3800]], "fp16", [-2, 0.5]),
        (("OpTypeFloat", 64), [[0, 0xC0000000], [0, 0x3FE00000]], "fp64", [-2, 0.5]),
        (("OpTypeFloat", 16, 0), [[0xC000], [0x3F00]], "bf16", [-2, 0.5]),
        (("OpTypeFloat", 8, 4214), [[0xC0], [0x30]], "fp8e4m3", [-2, 0.5]),
        (("OpTypeFloat", 8, 4215), [[0xC0], [0x38]], "fp8e5m2", [-2, 0.5]),
        (("OpTypeFloat", 8, 9), [[0], [0]], "unknown(8-bit float, encoding 9)", None),
        (("OpTypeInt", 24, 0), [[0], [0]], "unknown(24-bit integer)", None),
        (("OpTypeInt", 32, 0), [[1, 0]], "int32", None),
    ],
)
def test_the_values_of_each_element_type(declaration, words, dtype, values):
    module = vgf.Assembler()
    weight = vector(module, module.type(*declaration), words)
    found = load(module.finish(module.op(vgf.ADD, module.x, weight))).operators[0].inputs[1]
    assert (found.type.dtype, found.constant.head(9)) == (dtype, values)


def flags(module, true, false):
    flag = module.type("OpTypeBool")
    parts = module.constant(true, flag), module.constant(false, flag)
    return module.constant("OpConstantComposite", module.tensor_type(flag, [2]), *parts)


def continued(module):
    first = module.integer(1), module.integer(2), module.integer(3)
    whole = module.constant("OpConstantComposite", module.tensor_type(module.u32, [3]), first[0])
    module.declarations += instruction("OpConstantCompositeContinuedINTEL", *first[1:])
    return whole


def of_floats(module, name, *parts):
    return module.constant(name, module.tensor_type(module.f32, [2]), *parts)


@pytest.mark.parametrize(
    ("make", "values", "warnings"),
    [
        (lambda module: flags(module, "OpConstantTrue", "OpConstantFalse"), [True, False], []),
        (lambda module: flags(module, "OpSpecConstantTrue", "OpSpecConstantFalse"), [True, False], []),
        (continued, [1, 2, 3], []),
        (lambda module: of_floats(module, "OpConstantNull"), [0, 0], []),
        (lambda module: of_floats(module, "OpUndef"), None, ["unknown-value"]),
        (lambda module: of_floats(module, "OpConstantComposite", module.zero, module.zero), None, ["constant-invalid"]),
        (lambda module: of_floats(module, "OpConstantCompositeReplicateEXT", module.zero), None, ["constant-invalid"]),
    ],
)
def test_other_constants(make, values, warnings):
    module = vgf.Assembler()
    model = load(module.finish(module.op(vgf.ADD, module.x, make(module))))
    assert (model.operators[0].inputs[1].constant.head(9), codes(model)) == (values, warnings)


@pytest.mark.parametrize(
    ("number", "make", "value", "message"),
    [
        (REVERSE, lambda module: module.integer(0xFFFFFFFF), -1, None),
        (TRANSPOSE, lambda module: vector(module, module.u32, [[1], [0]]), (1, 0), None),
        (REVERSE, lambda module: vector(module, module.u32, [[1], [0]]), None, "axis is int32[2], not one int32"),
        (REVERSE, lambda module: module.constant("OpConstant", module.f32, 0), None, "axis is fp32[], not one int32"),
        (REVERSE, lambda module: module.x, None, "not a constant"),
        (TRANSPOSE, lambda module: module.zero, None, "perms is int32[], not a list of int32"),
        (TRANSPOSE, lambda module: vector(module, module.f32, [[0]]), None, "perms is fp32[1], not a list of int32"),
        (TRANSPOSE, lambda module: module.constant("OpGraphConstantARM", module.tensor, 0), None, "holds no value"),
    ],
)
def test_an_attribute_has_its_type_or_is_unknown(number, make, value, message):
    module = vgf.Assembler()
    model = load(module.finish(module.op(number, make(module), module.x)))
    (found,) = model.operators[0].attributes.values()
    assert isinstance(found, Unknown) if value is None else found == value
    assert any(message in each.message for each in model.warnings) if message else not model.warnings


def test_the_bounds_of_clamp_have_the_type_of_its_input():
    module = vgf.Assembler()
    bounds = module.constant("OpConstant", module.f32, 0xBF800000), module.integer(6)
    model = load(module.finish(module.op(CLAMP, *bounds, module.integer(1), module.x)))
    assert model.operators[0].attributes == {"min_val": -1.0, "max_val": 6, "nan_mode": "PROPAGATE"}
    assert [each.message for each in model.warnings] == ["max_val is int32, but the input is fp32"]


@pytest.mark.parametrize(("element", "dtype"), [("u32", "shape"), ("f32", "fp32")])
def test_only_a_constant_of_integers_is_a_shape(element, dtype):
    module = vgf.Assembler()
    shape = vector(module, getattr(module, element), [[0], [0]])
    found = load(module.finish(module.op(vgf.RESHAPE, module.x, shape))).operators[0].inputs[1]
    assert (str(found.type), found.constant.head(9)) == (f"{dtype}[2]", [0, 0])


def test_the_name_of_a_call_is_text_and_its_settings_are_bytes():
    (call,) = [each for each in load("experimental_call.vgf").operators if each.name == "CALL"]
    assert (call.attributes["operator_name"], call.attributes["implementation_attrs"]) == ("my_op", b'{"k": 1}')


@pytest.mark.parametrize(("indexes", "source"), [((0,), 0), ((1,), 1), ((2,), None), ((0, 0), None)])
def test_a_part_of_several_results(indexes, source):
    module = vgf.Assembler()
    pair, both, part = module.type("OpTypeStruct", module.tensor, module.tensor), module.new_id(), module.new_id()
    module.body += instruction("OpExtInst", pair, both, module.tosa, vgf.ABS, module.x)
    module.body += instruction("OpCompositeExtract", module.tensor, part, both, *indexes)
    model = load(module.finish(module.op(vgf.EXP, part)))
    first, second = model.operators
    assert second.inputs[0].producer is (None if source is None else first)
    assert (second.inputs[0].index, codes(model)) == (source or 0, ["value-undefined"] * 2 * (source is None))


@pytest.mark.parametrize(
    ("operands", "shape", "warnings"),
    [
        (lambda module: [], None, []),
        (lambda module: [module.integer(2)], (None, None), []),
        (lambda module: [module.f32], None, ["dimension-invalid"]),
        (lambda module: [module.integer(1), vector(module, module.f32, [[0]])], (None,), ["dimension-invalid"]),
        (lambda module: [module.integer(1), vector(module, module.u32, [[4], [4]])], None, ["dimension-invalid"]),
    ],
)
def test_a_tensor_type_may_leave_out_its_shape_and_its_rank(operands, shape, warnings):
    module = vgf.Assembler()
    module.tensor = module.type("OpTypeTensorARM", module.f32, *operands(module))
    model = load(module.finish(module.op(vgf.ABS, module.x)))
    assert (model.inputs[0].type.shape, codes(model)) == (shape, warnings)


def test_a_line_goes_to_the_next_operator_alone():
    module = vgf.Assembler()
    file = module.type("OpString", *text("net.py"))
    for before in (instruction("OpLine", file, 7, 3), [], instruction("OpLine", file, 9, 3) + instruction("OpNoLine")):
        module.body += before
        result = module.op(vgf.ABS, module.x)
    found = [
        each.location and (each.location.file, each.location.line) for each in load(module.finish(result)).operators
    ]
    assert found == [("net.py", 7), None, None]


def compute_module(*declarations):
    """Ids 1 to 5 are taken. 5 is the type of unsigned integers."""
    words = [0x07230203, 0x10600, 0, 99, 0, *instruction("OpEntryPoint", 5, 3, *text("main"))]
    words += instruction("OpTypeVoid", 1) + instruction("OpTypeFunction", 2, 1) + instruction("OpTypeInt", 5, 32, 0)
    words += [word for each in declarations for word in instruction(*each)]
    words += instruction("OpFunction", 1, 3, 0, 2) + instruction("OpLabel", 4)
    words += instruction("OpReturn") + instruction("OpFunctionEnd")
    return struct.pack(f"<{len(words)}I", *words)


def shader_of(*declarations):
    return load(compute_module(*declarations)).operators[0]


@pytest.mark.parametrize(
    ("members", "decorations", "access"),
    [
        (1, [], (False, False)),
        (1, [("OpMemberDecorate", 10, 0, NON_WRITABLE)], (True, False)),
        (1, [("OpMemberDecorate", 10, 0, NON_READABLE)], (False, True)),
        (2, [("OpMemberDecorate", 10, 0, NON_WRITABLE)], (False, False)),
        (2, [("OpDecorate", 12, NON_WRITABLE), ("OpDecorate", 12, NON_READABLE)], (True, False)),
    ],
)
def test_access_is_that_of_the_variable_or_of_its_blocks_only_member(members, decorations, access):
    buffer = [("OpTypeStruct", 10, *[5] * members), ("OpTypePointer", 11, 12, 10), ("OpVariable", 11, 12, 12)]
    (binding,) = shader_of(*buffer, ("OpDecorate", 12, 34, 2), ("OpDecorate", 12, 33, 7), *decorations).shader.bindings
    assert binding[:3] == ((2, 7), *access)


SIZES = [("OpConstant", 5, 10, 16), ("OpSpecConstant", 5, 11, 4), ("OpConstant", 5, 12, 2), ("OpUndef", 5, 13)]
BUILT_IN = [("OpTypeVector", 14, 5, 3), ("OpSpecConstantComposite", 14, 15, 12, 11, 10)]


@pytest.mark.parametrize(
    ("declarations", "size"),
    [
        ([("OpExecutionMode", 3, 17, 5, 6, 7)], (5, 6, 7)),
        ([("OpExecutionModeId", 3, 38, 10, 11, 12)], (16, 4, 2)),
        ([("OpExecutionModeId", 3, 38, 10, 11, 13)], None),
        ([("OpExecutionMode", 3, 17, 5, 6, 7), *BUILT_IN, ("OpDecorate", 15, 11, 25)], (2, 4, 16)),
        ([("OpExecutionMode", 3, 17, 5, 6, 7), *BUILT_IN, ("OpDecorate", 15, 11, 24)], (5, 6, 7)),
        ([*BUILT_IN], None),
    ],
)
def test_the_workgroup_size(declarations, size):
    shown = str(shader_of(*SIZES, *declarations).attributes["workgroup_size"])
    assert shown.startswith("unknown") if size is None else shown == str(size)


@pytest.mark.parametrize(
    ("declaration", "constant", "shown"),
    [
        (("OpTypeInt", 10, 32, 1), ("OpSpecConstant", 10, 11, 0xFFFFFFFE), "-2"),
        (("OpTypeInt", 10, 64, 0), ("OpSpecConstant", 10, 11, 1, 0x80000000), str((1 << 63) + 1)),
        (("OpTypeFloat", 10, 16), ("OpSpecConstant", 10, 11, 0x3800), "0.5"),
        (("OpTypeFloat", 10, 32), ("OpSpecConstant", 10, 11, 0xC0000000), "-2"),
        (("OpTypeFloat", 10, 64), ("OpSpecConstant", 10, 11, 0, 0x3FE00000), "0.5"),
        (("OpTypeFloat", 10, 64), ("OpSpecConstant", 10, 11, 0x0102), "0x00000102"),
        (("OpTypeFloat", 10, 16, 0), ("OpSpecConstant", 10, 11, 0x3F00), "0x00003f00"),
        (("OpTypeBool", 10), ("OpSpecConstantTrue", 10, 11), "true"),
        (("OpTypeBool", 10), ("OpSpecConstantFalse", 10, 11), "false"),
    ],
)
def test_the_default_of_a_specialization_constant(declaration, constant, shown):
    found = shader_of(declaration, constant, ("OpDecorate", 11, 1, 6)).attributes["specialization_constants"]
    assert found == f"constant_id 6: default {shown}"


def test_embedded_source_is_joined():
    source = ("OpSource", 2, 450, 10, *text("void ")), ("OpSourceContinued", *text("main() {}"))
    assert shader_of(("OpString", 10, *text("a.comp")), *source).attributes["source"] == "void main() {}"


def test_the_code_leaves_out_non_semantic_sets_and_keeps_other_extensions():
    debug = [("OpExtension", *text("SPV_KHR_non_semantic_info")), ("OpExtInstImport", 10, *text("NonSemantic.Notes"))]
    plain = shader_of().shader.code
    assert shader_of(*debug, ("OpExtInst", 1, 11, 10, 1)).shader.code == plain
    assert shader_of(("OpExtension", *text("SPV_KHR_8bit_storage"))).shader.code != plain
    assert shader_of(("OpExtInstImport", 10, *text("GLSL.std.450"))).shader.code != plain


MASKS_AND_PAIRS = {
    ("OpStore", 10, 10, 3, 16): "OpStore %10 %10 Volatile|Aligned 16",
    ("OpStore", 10, 10, 0): "OpStore %10 %10 None",
    ("OpSwitch", 10, 4, 7, 4, 8, 4): "OpSwitch %10 %4 7 %4 8 %4",
    ("OpSpecConstantOp", 5, 11, 81, 10, 2): "%11 = OpSpecConstantOp %5 81 %10 2",
    ("OpDecorate", 10, 60000, 10): "OpDecorate %10 unknown(60000) 10",
    (60000, 10, 3): "unknown(60000) 10 3",
}


@pytest.mark.parametrize(("given", "line"), MASKS_AND_PAIRS.items())
def test_masks_pairs_and_unknown_words_in_the_disassembly(given, line):
    assert line in shader_of(("OpConstant", 5, 10, 1), given).attributes["source"].splitlines()


def test_the_code_of_a_shader_holds_its_version_and_the_length_of_each_instruction():
    operator = shader_of()
    assert struct.unpack_from("<2I", operator.shader.code) == (0x10600, 5 << 16 | 15)


def test_a_module_has_the_version_in_its_header():
    assert load(compute_module()).version == "1.6"


def test_a_source_without_text_leaves_the_disassembly():
    operator = shader_of(("OpString", 10, *text("a.comp")), ("OpSource", 2, 450, 10))
    assert "OpSource GLSL 450 %10" in operator.attributes["source"].splitlines()


@pytest.mark.parametrize(("name", "operands"), [("GLSL.std.450", "%4 %3"), ("Other.set", "4 3")])
def test_only_a_set_that_we_know_is_said_to_take_ids(name, operands):
    operator = shader_of(("OpExtInstImport", 10, *text(name)), ("OpExtInst", 5, 11, 10, 1, 4, 3))
    assert f"%11 = OpExtInst %5 %10 1 {operands}" in operator.attributes["source"].splitlines()


def test_a_variable_needs_a_set_and_a_binding():
    variable = ("OpTypePointer", 11, 12, 5), ("OpVariable", 11, 12, 12)
    assert shader_of(*variable, ("OpDecorate", 12, 34, 0)).shader.bindings == ()


def test_many_undefined_ids_are_counted():
    (warning,) = load(compute_module(("OpTypeStruct", 10, *range(20, 27)))).warnings
    assert warning.message.endswith("%20, %21, %22, %23, %24 and 2 other ids")


@pytest.mark.parametrize(
    ("name", "operands", "value"),
    [
        ("OpIMul", [70_000, 3], [210_000]),
        ("OpSDiv", [0x7FFFFFFF, 2], [0x3FFFFFFF]),
        ("OpIAdd", [None, 1], None),
        ("OpIAdd", [1, None], None),
        ("OpIAdd", [1, 1, 1], None),
    ],
)
def test_an_expression_takes_two_known_integers_at_their_full_width(name, operands, value):
    module = vgf.Assembler()
    ids = [module.constant("OpUndef", module.u32) if each is None else module.integer(each) for each in operands]
    result = module.constant("OpSpecConstantOp", module.u32, vgf.OPCODES[name], *ids)
    assert load(module.finish(module.op(vgf.ABS, result))).operators[0].inputs[0].constant.head(1) == value


def test_a_replicated_scalar_is_a_splat():
    module = vgf.Assembler()
    filled = module.constant(
        "OpConstantCompositeReplicateEXT", module.tensor, module.constant("OpConstant", module.f32, 0)
    )
    assert load(module.finish(module.op(vgf.ABS, filled))).operators[0].inputs[0].constant.splat


def test_a_shape_that_is_computed_stays_a_tensor():
    module = vgf.Assembler()
    module.tensor = module.tensor_type(module.u32, [1])
    (operator,) = load(module.finish(module.op(vgf.RESHAPE, module.x, module.x))).operators
    assert str(operator.inputs[1].type) == "int32[1]"


def test_a_part_of_a_plain_tensor_is_an_unknown_operator():
    module = vgf.Assembler()
    module.body += instruction("OpCompositeExtract", module.tensor, part := module.new_id(), module.x, 0)
    assert codes(load(module.finish(part))) == ["unknown-operator"]


@pytest.mark.parametrize(("input_count", "type_count", "fits"), [(2, 2, True), (3, 2, False), (1, 3, False)])
def test_a_graphs_type_must_fit_its_variables(input_count, type_count, fits):
    module = vgf.Assembler()
    other = module.type("OpTypeGraphARM", input_count, *[module.tensor] * type_count)
    data = module.finish(module.x)
    start = struct.pack("<I", instruction("OpGraphARM", 0, 0)[0])
    data = data.replace(start + struct.pack("<I", module.bound - 1), start + struct.pack("<I", other))
    if fits:
        assert (len(load(data).inputs), load(data).outputs) == (2, [])
    else:
        with pytest.raises(ReadError, match="do not fit its graph's type"):
            load(data)


def test_ids_are_not_renumbered_beside_a_word_that_may_be_one():
    first, second = (shader_of(("OpConstant", 5, result, 1), (60000, 10)).shader.code for result in (10, 11))
    assert first != second


def test_a_long_disassembly_counts_what_it_leaves_out():
    lines = shader_of(*[("OpNop",)] * 1995).attributes["source"].splitlines()
    assert (len(lines), lines[-1].startswith("; 3 more instructions")) == (2001, True)
