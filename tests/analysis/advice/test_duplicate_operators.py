import pytest

from tests.helpers.advice import Net, advice
from tests.helpers.graphs import load
from tests.helpers.tosa import tosa_file
from vgf_adapter.analysis.cost import ModelCost
from vgf_adapter.ir.location import SourceLocation
from vgf_adapter.support.units import bytes_text

KIND = "duplicate-operator"


def resized(net, x):
    operands = [x, net.shape(4, 1, 4, 1), net.shape(0, 0), net.shape(3, 3)]
    return net.op("RESIZE", operands, "fp32[1,16,16,8]", mode="NEAREST")


def heads(net, tensors):
    names = ("REDUCE_SUM", "REDUCE_MAX", "REDUCE_MIN")
    return net.returns(*[net.op(name, [x], "fp32[1,16,16,1]", axis=3) for name, x in zip(names, tensors, strict=True)])


def test_the_gain_is_what_the_graph_with_one_of_them_saves():
    wasteful, mended = Net(), Net()
    x = wasteful.input("fp32[1,4,4,8]")
    heads(wasteful, [resized(wasteful, x) for _ in range(3)])
    heads(mended, [resized(mended, mended.input("fp32[1,4,4,8]"))] * 3)
    before, after = (ModelCost(load(tosa_file(net))).total for net in (wasteful, mended))
    (piece,) = advice(wasteful)
    assert (piece.kind, piece.at.name, piece.operators) == (KIND, "RESIZE", 2)
    assert piece.size == before.activation_bytes - after.activation_bytes
    peaks = [bytes_text(cost.peak_activation_bytes) for cost in (before, after)]
    assert piece.gain.endswith("the graph's peak goes from {} to {}".format(*peaks))
    assert advice(mended) == []


def added(first, second):
    net = Net()
    x = net.input("fp32[4]")
    return net.returns(net.same("ADD", first(net, x), second(net, x)))


def clamp(least, greatest):
    return lambda net, x: net.clamp(x, least, greatest)


def scale(factor):
    return lambda net, x: net.mul(x, net.scalar(x, factor))


PAIRS = {
    "equal attributes": (clamp(0, 6), clamp(0, 6), 1),
    "another bound": (clamp(0, 6), clamp(0, 1), 0),
    "equal constants of their own": (scale(2), scale(2), 1),
    "another constant": (scale(2), scale(3), 0),
    "another zero": (scale(0.0), scale(-0.0), 0),
    "another input": (clamp(0, 6), lambda net, _: net.clamp(net.input("fp32[4]"), 0, 6), 0),
}


@pytest.mark.parametrize("case", PAIRS)
def test_two_readers_with(case):
    first, second, count = PAIRS[case]
    assert len(advice(added(first, second), KIND)) == count


def test_what_follows_is_part_of_the_same_piece():
    def branch(net, x):
        return net.same("TANH", net.same("EXP", x))

    (piece,) = advice(added(branch, branch))
    assert (piece.at.name, piece.operators, piece.size) == ("EXP", 2, 32)


def test_silent_on_two_outputs_and_on_custom_operators():
    net = Net()
    x = net.input("fp32[4]")
    assert advice(net.returns(net.same("EXP", x), net.same("EXP", x))) == []

    def custom(net, x):
        return net.same("CUSTOM", x, operator_name="noise", domain_name="com.arm.VulkanCustomShader")

    assert advice(added(custom, custom)) == []


@pytest.mark.parametrize(("lines", "by_exporter"), [((7, 7), True), ((7, 8), False)])
def test_simple_steps_of_one_line_are_the_exporters(lines, by_exporter):
    model = load(tosa_file(added(clamp(0, 6), clamp(0, 6))))
    for operator, line in zip(model.operators, lines, strict=False):
        operator.location = SourceLocation((("norm", "LayerNorm"),), file="net.py", line=line)
    assert [piece.by_exporter for piece in advice(model)] == [by_exporter]
