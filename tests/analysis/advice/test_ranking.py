import subprocess
import sys
import tracemalloc
from typing import get_args

import pytest

from tests.helpers import vgf
from tests.helpers.advice import Net, advice, summary
from tests.helpers.graphs import EXAMPLE, MODELS, ROOT, load
from tests.helpers.networks import residual_network
from tests.helpers.tosa import tosa_file
from vgf_adapter.analysis.advice import AdviceKind


def test_what_breaks_the_model_comes_first_then_bytes_then_operators():
    net = Net()
    for type_text, count in (("fp32[?]", 3), ("fp32[2]", 1), ("fp32[1]", 2), ("fp32[8]", 1)):
        x = net.input(type_text)
        net.returns(x)
        for _ in range(count):
            x = net.same("ABS", x)
    net.returns(net.same("EXP", net.input("fp32[*]")))
    costs = [(kind, operators, size) for kind, _, operators, size in summary(net)]
    assert costs == [("not-in-vgf", 8, 0), ("unused", 1, 32), ("unused", 2, 8), ("unused", 1, 8), ("unused", 3, None)]


def test_a_size_that_is_unknown_is_left_out_of_the_cost():
    net = Net()
    net.same("ABS", net.returns(net.input("fp32[?]")).inputs[0])
    assert "(cost: 1 operator);" in advice(net)[0].message


def test_advice_on_a_blob_that_delegates_share_is_given_once():
    module = vgf.Assembler()
    module.op(vgf.EXP, module.x)
    delegate = ("VgfBackend", vgf.vgf_file([vgf.module(module.finish(module.op(vgf.ABS, module.x)))]), "TOSA-1.0+FP")
    assert [piece.graph.id for piece in advice(vgf.pte_file(delegate, delegate))] == ["forward delegate 0"]


def test_regions_get_advice_too():
    main, branch = Net(), Net("branch")
    branch.returns(branch.same("ABS", branch.same("IDENTITY", branch.input("fp32[1]"))))
    operands = [main.input("bool[1]"), main.input("fp32[1]")]
    main.returns(main.op("COND_IF", operands, "fp32[1]", then_graph="branch", else_graph="branch"))
    assert [piece.graph.id for piece in advice(tosa_file(main, branch), "no-op")] == ["branch"]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_every_piece_has_its_place_in_its_graph(path):
    for piece in advice(path):
        graph = piece.graph
        nodes = [*graph.operators, *graph.declarations, *[part.id for part in graph.resources + graph.constants]]
        assert piece.at in nodes


def test_each_kind_is_documented():
    page = (ROOT / "docs/reference/rules.md").read_text(encoding="utf-8")
    assert [kind for kind in get_args(AdviceKind) if f"`advice.{kind}`" not in page] == []


def one_transpose_that_opens_many_stretches(count):
    net = Net()
    x = net.transpose(net.input("fp32[2,3]"), 1, 0)
    return tosa_file(net.returns(*[net.transpose(net.same("ABS", x), 1, 0) for _ in range(count // 2)]))


@pytest.mark.parametrize("make", [residual_network, one_transpose_that_opens_many_stretches])
def test_the_work_is_linear_in_the_size(make):
    def calls(size):
        model, events = load(make(size)), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            advice(model)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(1000) < 11 * calls(100)


def test_large_weights_are_read_a_piece_at_a_time(saved):
    net, channels = Net(), 1 << 22
    x, zero = net.input(f"int8[1,1,1,{channels}]"), net.constant("int8[1]", [0])
    window = {"pad": [0] * 4, "stride": [1, 1], "dilation": [1, 1], "acc_type": "INT32"}
    for _ in range(2):
        weights = net.constant(f"int8[4,1,1,{channels}]", b"\x7f" * 4 * channels)
        net.returns(
            net.op("CONV2D", [x, weights, net.constant("int32[1]", [0]), zero, zero], "int32[1,1,1,4]", **window)
        )
    model = load(saved(tosa_file(net)))
    tracemalloc.start()
    try:
        kinds = [piece.kind for piece in advice(model)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert kinds == ["overflow", "overflow", "duplicate-constant"]
    assert peak < 8 << 20


def test_a_typical_model_needs_no_numpy():
    script = """
import sys, vgf_adapter
from vgf_adapter.analysis.advice import advise
from vgf_adapter.analysis.cost import ModelCost
model = vgf_adapter.load(sys.argv[1])
print(len(advise(model, ModelCost(model))), "numpy" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, EXAMPLE], text=True).split() == ["1", "False"]


def large_chain_and_small_input():
    net = Net()
    net.input("fp32[1]")
    return load(tosa_file(net.returns(net.rescale(net.rescale(net.input("int8[4096]"), "int32"), "int8"))))


def test_what_the_exporter_made_comes_last_however_large():
    written, exported = large_chain_and_small_input(), large_chain_and_small_input()
    exported.operators[0].outputs[0].name = "aten_add_tensor"
    assert [(p.kind, p.by_exporter) for p in advice(written)] == [("rescale-chain", False), ("unused", False)]
    assert [(p.kind, p.by_exporter) for p in advice(exported)] == [("unused", False), ("rescale-chain", True)]


def test_a_large_share_of_the_macs_outranks_more_bytes():
    net = Net()
    net.input("fp32[1048576]")
    zero = net.constant("fp32[1]", [0])
    x = net.op("MATMUL", [net.input("fp32[1,64,16]"), net.input("fp32[1,16,256]"), zero, zero], "fp32[1,64,256]")
    net.returns(net.op("SLICE", [x, net.shape(0, 0, 0), net.shape(1, 1, 256)], "fp32[1,1,256]"))
    net.returns(net.same("ABS", net.input("fp32[2097152]")))
    first, second = advice(net)
    assert (first.kind, second.kind) == ("discarded-work", "unused")
    assert first.size < second.size
