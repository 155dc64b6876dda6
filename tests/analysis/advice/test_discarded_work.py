import pytest

from tests.helpers.advice import Net, advice
from tests.helpers.graphs import load
from tests.helpers.tosa import parse_type, tosa_file
from vgf_adapter.analysis.cost import ModelCost

KIND = "discarded-work"


def head(net, x, words=1024):
    zero, positions = net.constant("fp32[1]", [0]), parse_type(net.types[x])[1][1]
    return net.op("MATMUL", [x, net.input(f"fp32[1,16,{words}]"), zero, zero], f"fp32[1,{positions},{words}]")


def sliced(net, x, start, count):
    size = [1, count, parse_type(net.types[x])[1][2]]
    return net.op("SLICE", [x, net.shape(0, start, 0), net.shape(*size)], f"fp32{size}")


def logits(words=1024):
    net = Net()
    return net, head(net, net.input("fp32[1,64,16]"), words)


def test_the_gain_is_what_slicing_first_saves():
    wasteful, x = logits()
    wasteful.returns(sliced(wasteful, wasteful.same("TANH", x), 63, 1))
    mended = Net()
    mended.returns(mended.same("TANH", head(mended, sliced(mended, mended.input("fp32[1,64,16]"), 63, 1))))
    before, after = (ModelCost(load(tosa_file(net))).total.macs for net in (wasteful, mended))
    (piece,) = advice(wasteful)
    assert (piece.kind, piece.at.name, piece.macs) == (KIND, "MATMUL", before - after)
    assert piece.gain == "1,032,192 MACs fewer, of its 1,048,576"
    assert advice(mended) == []


def test_a_gather_discards_too():
    net, x = logits()
    (piece,) = advice(net.returns(net.op("GATHER", [x, net.input("int32[1,2]")], "fp32[1,2,1024]")))
    assert piece.macs == 62 * 1024 * 16


@pytest.mark.parametrize(("parts", "count"), [([(0, 1), (63, 1)], 1), ([(0, 32)], 0), ([(0, 21), (21, 21)], 0)])
def test_all_slices_together_must_keep_under_half(parts, count):
    net, x = logits()
    assert len(advice(net.returns(*[sliced(net, x, *part) for part in parts]), KIND)) == count


@pytest.mark.parametrize("whole", [lambda _, x: x, lambda net, x: net.same("ABS", x)], ids=["output", "operand"])
def test_silent_if_the_whole_result_is_used_too(whole):
    net, x = logits()
    assert advice(net.returns(sliced(net, x, 63, 1), whole(net, x))) == []


def test_silent_if_an_operator_between_mixes_the_elements():
    net, x = logits()
    assert advice(net.returns(sliced(net, net.op("REDUCE_SUM", [x], "fp32[1,64,1]", axis=2), 63, 1))) == []


def test_silent_on_a_small_result():
    net, x = logits(words=16)
    assert advice(net.returns(sliced(net, x, 63, 1))) == []
