import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import codes, load, shown
from vgf_adapter.spirv.instructions import OPCODES
from vgf_adapter.writer.tosa_files import tosa_files

MAXIMUM = 25


def with_first_extent(make):
    """An ABS on a tensor of [extent, 6]."""
    module = vgf.Assembler()
    two = module.integer(2)
    array = module.type("OpTypeArray", module.u32, two)
    shape = module.constant("OpSpecConstantComposite", array, make(module), module.integer(6))
    module.tensor = module.type("OpTypeTensorARM", module.f32, two, shape)
    return load(module.finish(module.op(vgf.ABS, module.x)))


def test_an_extent_is_read_at_its_default_and_said_to_be_one():
    model = with_first_extent(lambda module: module.specialized("OpSpecConstant", module.u32, 3))
    assert model.inputs[0].type.shape == (3, 6)
    (warning,) = model.warnings
    assert (warning.code, warning.node_id) == ("specialization", model.operators[0].id)
    assert warning.message.endswith("at its default, 3")
    assert vgf_adapter.check(model).passed
    assert tosa_files(model)[0].notes == ["TOSA has no specialization constants, so each is fixed at its default"]


@pytest.mark.parametrize(
    ("name", "right", "extent"),
    [
        ("OpIAdd", 2, 9),
        ("OpISub", 2, 5),
        ("OpIMul", 2, 14),
        ("OpUDiv", 2, 3),
        ("OpSDiv", 2, 3),
        ("OpUMod", 2, 1),
        ("OpShiftLeftLogical", 2, 28),
        ("OpShiftRightLogical", 2, 1),
        ("OpBitwiseAnd", 10, 2),
        ("OpIAdd", 0xFFFFFFFF, 6),
        ("OpSDiv", 0xFFFFFFFF, None),
        ("OpUDiv", 0, None),
        ("OpShiftLeftLogical", 32, None),
        ("OpVectorShuffle", 2, None),
    ],
)
def test_an_expression_is_worked_out_or_is_unknown(name, right, extent):
    def expression(module):
        operands = module.specialized("OpSpecConstant", module.u32, 7), module.integer(right)
        return module.constant("OpSpecConstantOp", module.u32, OPCODES[name], *operands)

    model = with_first_extent(expression)
    assert model.inputs[0].type.shape[0] == extent
    assert ("unknown-value" in codes(model)) == (extent is None)
    assert not any(warning.is_damage for warning in model.warnings)


def test_an_attribute_is_read_at_its_default():
    module = vgf.Assembler()
    data = module.finish(module.op(MAXIMUM, module.specialized("OpSpecConstant", module.u32, 2), module.x, module.x))
    assert shown(data, "MAXIMUM")["nan_mode"] == "IGNORE"
    assert vgf_adapter.check(load(data)).passed


def test_a_tensor_shows_its_default():
    module = vgf.Assembler((1,))
    number = module.specialized("OpSpecConstant", module.f32, 0x40200000)
    data = module.finish(
        module.op(vgf.ADD, module.x, module.constant("OpSpecConstantComposite", module.tensor, number))
    )
    assert shown(data, "ADD")["input2"] == "fp32[1] [2.5]"
    assert codes(load(data)) == ["specialization"]
