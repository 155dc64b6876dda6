"""A fault in a module is never missed, and costs the smallest piece that holds it."""

import struct
from itertools import pairwise

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, codes, load
from vgf_adapter import ReadError
from vgf_adapter.spirv.instructions import OPCODES, decode, read_words

MODULES = ["spv_graph.spv", "spv_two_graphs.spv", "spv_compute.spv", "grid_sample_compute.spv"]


def is_caught(data):
    try:
        return any(warning.is_damage for warning in load(data).warnings)
    except ReadError:
        return True


@pytest.mark.parametrize("name", MODULES)
def test_a_module_that_is_cut_after_any_instruction_is_caught(name):
    data = (DATA / name).read_bytes()
    instructions = list(decode(read_words(data)))
    # Each entry point may be declared beside its graph, so a cut between two graphs can leave a whole module.
    ends = [after.offset for before, after in pairwise(instructions) if before.opcode != OPCODES["OpGraphEndARM"]]
    assert not is_caught(data)
    assert [end for end in ends if not is_caught(data[:end])] == []


@pytest.mark.parametrize("name", MODULES)
def test_a_module_without_any_one_of_its_types_is_caught(name):
    data = (DATA / name).read_bytes()
    instructions = list(decode(read_words(data)))
    type_opcodes = {opcode for key, opcode in OPCODES.items() if key.startswith("OpType")}
    for _, offset, words in [each for each in instructions if each.opcode in type_opcodes]:
        is_used = any(each.offset != offset and words[0] in each.operands[:1] for each in instructions)
        assert not is_used or is_caught(data[:offset] + data[offset + 4 + 4 * len(words) :])


def test_an_id_that_is_never_defined_or_defined_twice_fails_the_check():
    module = vgf.Assembler()
    module.type("OpTypePointer", 0, 900)
    module.declarations += vgf.instruction("OpTypeBool", module.zero)
    model = load(module.finish(module.op(vgf.ABS, module.x)))
    assert [warning.message for warning in model.warnings[:2]] == [
        "the module uses but never defines %900",
        f"the module defines %{module.zero} more than once",
    ]
    assert not vgf_adapter.check(model).passed


def test_two_operators_with_one_result_id_are_two_nodes():
    module = vgf.Assembler()
    first = module.op(vgf.ABS, module.x)
    second = module.op(vgf.ABS, first)
    data = bytearray(module.finish(second))
    struct.pack_into("<I", data, load(bytes(data)).operators[1].offset + 8, first)
    wiring = [(operator.id, operator.inputs[0].id) for operator in load(bytes(data)).operators]
    assert wiring == [(f"0__op_{first}", "0__input_0"), (f"0__op_{first}__2", f"0__op_{first}")]


def test_a_constant_with_a_part_of_the_wrong_width_costs_only_itself():
    module = vgf.Assembler((1,))
    bad = module.constant("OpConstantComposite", module.tensor, module.integer(1))
    good = module.constant("OpConstantComposite", module.tensor, module.constant("OpConstant", module.f32, 0x3F800000))
    model = load(module.finish(module.op(vgf.ADD, module.op(vgf.ADD, module.x, bad), good)))
    assert [op.inputs[1].constant.head(1) for op in model.operators] == [None, [1.0]]
    assert [(w.code, w.node_id) for w in model.warnings] == [("constant-invalid", model.operators[0].id)]


@pytest.mark.parametrize("parts", [1, 3])
def test_a_constant_with_the_wrong_number_of_parts_has_unknown_values(parts):
    module = vgf.Assembler((2,))
    value = module.constant(
        "OpConstantComposite", module.tensor, *[module.constant("OpConstant", module.f32, 0)] * parts
    )
    model = load(module.finish(module.op(vgf.ADD, module.x, value)))
    assert model.operators[0].inputs[1].constant.stored is None
    assert codes(model) == ["constant-invalid"]


def with_shape(width, rank, *extents):
    module = vgf.Assembler()
    integer = module.u32 if width == 32 else module.type("OpTypeInt", width, 0)
    words = [struct.unpack(f"<{max(1, width // 32)}I", e.to_bytes(max(4, width // 8), "little")) for e in extents]
    array = module.type("OpTypeArray", integer, module.integer(len(extents)))
    shape = module.constant("OpConstantComposite", array, *[module.constant("OpConstant", integer, *w) for w in words])
    module.tensor = module.type("OpTypeTensorARM", module.f32, module.integer(rank), shape)
    return load(module.finish(module.op(vgf.ABS, module.x)))


@pytest.mark.parametrize(("width", "extent"), [(8, 224), (16, 40_000), (32, 3_000_000_000), (64, 1 << 33)])
def test_extents_are_unsigned_at_every_width(width, extent):
    assert with_shape(width, 2, extent, 3).inputs[0].type.shape == (extent, 3)


def test_a_shape_that_does_not_have_its_rank_never_passes_for_dynamic():
    assert codes(with_shape(32, 3, 4, 4)) == ["dimension-invalid"]
