import itertools

import numpy as np
import pytest

from tests.helpers.advice import Net, advice, summary

THERE, BACK, OTHER = (1, 2, 0), (2, 0, 1), (0, 2, 1)
BYTES = 96


def start(type_text="fp32[2,3,4]"):
    net = Net()
    return net, net.transpose(net.input(type_text), *THERE)


def saved_operators(net):
    return [piece.operators for piece in advice(net, "transposes")]


@pytest.mark.parametrize("second", list(itertools.permutations(range(3)))[1:])
def test_two_in_a_row_cancel_or_merge_as_in_numpy(second):
    net, x = start()
    (piece,) = advice(net.returns(net.transpose(x, *second)))
    perms = [size - 2 for size in np.empty((2, 3, 4)).transpose(THERE).transpose(second).shape]
    if perms == [0, 1, 2]:
        assert piece.message == (
            "it undoes TRANSPOSE 0__op_0 (cost: 2 operators, 192 B written on each run); remove 0__op_0, 0__op_1"
        )
    else:
        assert piece.message == (
            "it merges with TRANSPOSE 0__op_0 (cost: 1 operator, 96 B written on each run);"
            f" remove 0__op_0, and give 0__op_1 the perms {perms}"
        )
    assert piece.at.id == "0__op_1"


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize(("second", "saved"), [(BACK, [1]), (OTHER, [])])
def test_a_first_that_is_still_needed_stays(second, saved, is_output):
    net, x = start()
    assert saved_operators(net.returns(net.transpose(x, *second), x if is_output else net.same("ABS", x))) == saved


def test_an_unused_reader_keeps_nothing_alive():
    net, x = start()
    net.same("ABS", x)
    assert saved_operators(net.returns(net.transpose(x, *BACK))) == [2]


def test_one_cancels_and_another_merges():
    net, x = start()
    (piece,) = advice(net.returns(net.transpose(x, *OTHER), net.transpose(x, *BACK)))
    assert (piece.at.id, piece.operators) == ("0__op_2", 2)


def test_across_elementwise_operators_that_fork_and_join():
    net, x = start()
    gated = net.mul(x, net.same("SIGMOID", x))
    biased = net.same("ADD", gated, net.constant("fp32[1,1,2]", [1, 2]))
    (piece,) = advice(net.returns(net.transpose(biased, *BACK)))
    assert (piece.operators, piece.size) == (2, 2 * BYTES)
    assert "across SIGMOID, MUL, ADD" in piece.problem
    assert piece.remedy.endswith("keep the earlier layout")


def test_every_operand_may_be_the_same_tensor():
    net = Net()
    x = net.transpose(net.input("bool[2,3,4]"), *THERE)
    assert saved_operators(net.returns(net.transpose(net.same("SELECT", x, x, x), *BACK))) == [2]


def test_operands_that_were_transposed_alike():
    net, x = start()
    y = net.transpose(net.input("fp32[2,3,4]"), *THERE)
    assert summary(net.returns(net.transpose(net.same("ADD", x, y), *BACK))) == [
        ("transposes", "TRANSPOSE", 3, 3 * BYTES)
    ]


def test_a_single_number_and_a_table_have_no_layout():
    net, x = start("int8[2,3,4]")
    looked_up = net.same("TABLE", x, net.input("int8[256]"))
    number = net.same("BITWISE_NOT", net.input("int8[1,1,1]"))
    net.returns(net.transpose(net.op("BITWISE_AND", [number, looked_up], "int8[3,4,2]"), *BACK), number)
    assert saved_operators(net) == [2]


def test_no_transpose_is_counted_twice():
    net, x = start()
    again = net.transpose(net.same("EXP", net.transpose(net.same("ABS", x), *BACK)), *THERE)
    assert saved_operators(net.returns(again)) == [2]


def test_each_separate_pair_is_found():
    net, x = start()
    y = net.transpose(net.same("REVERSE", net.transpose(x, *BACK), axis=0), *THERE)
    assert saved_operators(net.returns(net.transpose(y, *BACK))) == [2, 2]


@pytest.mark.parametrize(("there", "saved"), [((1, 0, 2), [2]), ((0, 2, 1), [])])
def test_a_rescale_by_channel_needs_the_last_dimension_to_stay(there, saved):
    net = Net()
    x = net.rescale(net.transpose(net.input("int8[2,2,2]"), *there), "int8", (5, 6))
    assert saved_operators(net.returns(net.transpose(x, *there))) == saved


def also_read_by_another(net, x):
    y = net.same("ABS", x)
    net.returns(net.same("REVERSE", y, axis=0))
    return y


SILENT = {
    "an operator that needs the layout": lambda net, x: net.same("REVERSE", x, axis=0),
    "an operand from elsewhere": lambda net, x: net.same("ADD", x, net.input("fp32[3,4,2]")),
    "an operand made elsewhere": lambda net, x: net.same("ADD", x, net.same("REVERSE", x, axis=0)),
    "an operand transposed otherwise": lambda net, x: net.same(
        "ADD", x, net.transpose(net.input("fp32[3,2,4]"), *OTHER)
    ),
    "a result that is an output too": lambda net, x: net.returns(net.same("ABS", x)).outputs[0],
    "a result that another reads": also_read_by_another,
}


@pytest.mark.parametrize("case", SILENT)
def test_silent_with(case):
    net, x = start()
    assert advice(net.returns(net.transpose(SILENT[case](net, x), *BACK))) == []


def test_silent_with_nothing_to_close_it():
    net, x = start()
    assert advice(net.returns(net.same("ABS", x))) == []


@pytest.mark.parametrize("perms", [(0, 0, 1), (1, 0), (3, 1, 0)])
def test_silent_on_perms_that_are_invalid(perms):
    net, x = start()
    assert advice(net.returns(net.op("TRANSPOSE", [x], "fp32[2,3,4]", perms=perms))) == []


def test_silent_if_the_ranks_disagree():
    net, x = start()
    assert advice(net.returns(net.transpose(net.op("ABS", [x], "fp32[2,3]"), 1, 0))) == []


def test_a_constant_may_be_the_first_operand():
    net, x = start()
    y = net.op("SUB", [net.constant("fp32[1,1,2]", [1, 2]), x], net.types[x])
    assert saved_operators(net.returns(net.transpose(y, *BACK))) == [2]


def test_across_a_copy():
    net, x = start()
    assert saved_operators(net.returns(net.transpose(net.same("IDENTITY", x), *BACK))) == [2]


def in_order(array):
    return np.array_equal(array.ravel(), np.arange(array.size))


@pytest.mark.parametrize("shape", [(1, 1, 1, 24), (1, 5, 1, 24), (2, 3, 1, 4)])
def test_a_transpose_can_be_a_reshape_just_when_numpy_moves_no_element(shape):
    for perms in list(itertools.permutations(range(4)))[1:]:
        net = Net()
        pieces = advice(net.returns(net.transpose(net.input(f"fp32{list(shape)}"), *perms)))
        moved = np.arange(np.prod(shape)).reshape(shape).transpose(perms)
        remedy = f"use a RESHAPE to {list(moved.shape)}, which moves no element"
        assert [piece.remedy for piece in pieces] == [remedy] * in_order(moved)


def around_a_reshape(first, shape, second):
    net = Net()
    x = net.transpose(net.input("fp32[4,6,8]"), *first)
    x = net.op("RESHAPE", [x, net.shape(*shape)], f"fp32{list(shape)}")
    return net.returns(net.transpose(x, *second)), x


@pytest.mark.parametrize("shape", [(8, 12, 2), (16, 6, 2), (8, 3, 8), (2, 4, 24), (6, 8, 4), (3, 16, 4)])
def test_two_cancel_around_a_reshape_just_when_numpy_moves_no_element(shape):
    for first, second in itertools.product(list(itertools.permutations(range(3)))[1:], repeat=2):
        moved = np.arange(192).reshape(4, 6, 8).transpose(first).reshape(shape).transpose(second)
        assert saved_operators(around_a_reshape(first, shape, second)[0]) == [2] * in_order(moved)


def test_silent_if_the_reshape_between_has_another_use():
    net, between = around_a_reshape(BACK, (8, 12, 2), THERE)
    assert advice(net)[0].remedy == "use one RESHAPE to [12, 2, 8] for all three"
    assert advice(net.returns(between)) == []
