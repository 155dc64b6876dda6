"""The 1.1 draft's operators on shapes. The values are worked out from its pseudocode."""

import pytest

from vgf_adapter.tosa.shapes.draft import ShapeOperatorError, evaluate_shape_operator

BROADCAST = {"allow_broadcast": True}


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "expected"),
    [
        ("ADD_SHAPE", [(7, -9, None), (2, 4, 1)], {}, (9, -5, None)),
        ("ADD_SHAPE", [(2**63 - 2, 1 - 2**63), (1, -1)], {}, (2**63 - 1, -(2**63))),
        ("SUB_SHAPE", [(7, 1), (2, None)], {}, (5, None)),
        ("MUL_SHAPE", [(7,), (-2,)], {}, (-14,)),
        ("MAX_SHAPE", [(7, 1), (2, 4)], {}, (7, 4)),
        ("MIN_SHAPE", [(7, 1), (2, 4)], {}, (2, 1)),
        ("MOD_SHAPE", [(7, 0), (4, 1)], {}, (3, 0)),
        ("DIV_FLOOR_SHAPE", [(7, 8, 0), (4, 4, 1)], {}, (1, 2, 0)),
        ("DIV_CEIL_SHAPE", [(5, 8, 0), (4, 4, 1)], {}, (2, 2, 0)),
        ("EXP2_SHAPE", [(0, 5, 62)], {}, (1, 32, 2**62)),
        ("LOG2_FLOOR_SHAPE", [(1, 7, 8, 9)], {}, (0, 2, 3, 3)),
        ("LOG2_CEIL_SHAPE", [(1, 7, 8, 9)], {}, (0, 3, 3, 4)),
        ("DIM", [(5, None, 7)], {"axis": 0}, (5,)),
        ("DIM", [(5, None, 7)], {"axis": 1}, (None,)),
        ("CONCAT_SHAPE", [(1,), (None, 3), (4,)], {}, (1, None, 3, 4)),
        ("SLICE_SHAPE", [(5, 6, 7), (1,), (2,)], {}, (6, 7)),
        ("SLICE_SHAPE", [(5, 6, 7), (0,), (1,)], {}, (5,)),
        ("SLICE_SHAPE", [(5, 6, 7), (None,), (1,)], {}, None),
        ("SLICE_SHAPE", [(5, 6, 7), (0,), (None,)], {}, None),
        ("ASSERT_EQUAL_SHAPE", [(5, 6), (5, 6)], {}, ()),
        ("ASSERT_EQUAL_SHAPE", [(5, 1), (1, 6)], BROADCAST, ()),
        ("ASSERT_EQUAL_SHAPE", [(5, 6), (5, None)], {}, None),
    ],
)
def test_values(name, operands, attributes, expected):
    assert evaluate_shape_operator(name, operands, attributes) == expected


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "message"),
    [
        ("ADD_SHAPE", [(1,)], {}, "it has 1 input"),
        ("ADD_SHAPE", [(1,), (1, 2)], {}, "differ in length"),
        ("ADD_SHAPE", [(2**63 - 1,), (1,)], {}, "does not fit 64 bits"),
        ("SUB_SHAPE", [(-(2**63),), (1,)], {}, "does not fit 64 bits"),
        ("EXP2_SHAPE", [(2**62,)], {}, "does not fit 64 bits"),
        ("EXP2_SHAPE", [(-1,)], {}, "input 1 holds -1; it must be at least 0"),
        *[(name, [(0,)], {}, "at least 1") for name in ("LOG2_FLOOR_SHAPE", "LOG2_CEIL_SHAPE")],
        *[(name, [(4,), (0,)], {}, "input 2 holds 0") for name in ("MOD_SHAPE", "DIV_FLOOR_SHAPE", "DIV_CEIL_SHAPE")],
        *[(name, [(-1,), (1,)], {}, "input 1 holds -1") for name in ("MOD_SHAPE", "DIV_FLOOR_SHAPE", "DIV_CEIL_SHAPE")],
        ("DIM", [(5,), (5,)], {"axis": 0}, "it has 2 input"),
        *[("DIM", [(5, 6)], attributes, "no dimension of") for attributes in ({"axis": 2}, {"axis": -1}, {})],
        ("SLICE_SHAPE", [(5, 6), (0,)], {}, "but takes 3"),
        ("SLICE_SHAPE", [(5, 6), (0, 0), (1, 1)], {}, "differ in length"),
        *[("SLICE_SHAPE", [(5, 6), (a,), (b,)], {}, "one of 2 values") for a, b in ((-1, 1), (0, 0), (1, 2))],
        ("ASSERT_EQUAL_SHAPE", [(5,), (5, 6)], {}, "differ in length"),
        ("ASSERT_EQUAL_SHAPE", [(5, 1), (5, 6)], {}, "must be equal$"),
        ("ASSERT_EQUAL_SHAPE", [(5, 2), (5, 6)], BROADCAST, "must be equal, or 1"),
    ],
)
def test_broken_conditions(name, operands, attributes, message):
    with pytest.raises(ShapeOperatorError, match=message):
        evaluate_shape_operator(name, operands, attributes)
