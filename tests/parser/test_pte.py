import pytest

from tests.helpers.graphs import DATA, codes, draw, load, sources
from tests.helpers.vgf import pte_file, vgf_file, weighted_vgf

VGF = ("VgfBackend", vgf_file(), "TOSA-1.0+FP")
OTHER = ("XnnpackBackend", b"opaque", "")


@pytest.mark.parametrize("in_segments", [False, True])
def test_delegates_in_the_order_that_they_run(in_segments):
    second = ("VgfBackend", weighted_vgf(), "TOSA-1.0+FP+u55")
    model = load(pte_file(VGF, OTHER, second, in_segments=in_segments, order=(2, 1, 0)))
    assert [(d.backend, d.index) for d in model.delegates] == [("VgfBackend", 2), (OTHER[0], 1), ("VgfBackend", 0)]
    assert [op.name for op in model.operators] == ["ADD", "ABS"]
    assert (bytes(model.delegates[0].payload), model.delegates[0].target) == second[1:]


def test_a_program_without_a_vgf_opens():
    model = load(pte_file(OTHER, OTHER))
    assert (model.graphs, model.warnings) == ([], [])
    assert [bytes(delegate.stored) for delegate in model.delegates] == [b"opaque", b"opaque"]


def test_a_broken_delegate_leaves_the_others():
    model = load(pte_file(("VgfBackend", vgf_file()[:200], ""), VGF))
    assert codes(model) == ["delegate-broken"]
    assert [op.name for op in model.operators] == ["ABS"]


def test_the_overview_links_delegates_through_the_cpu_operator():
    overview, *delegates = draw(DATA / "graph_break_fp32.pte")
    calls = [node for node in overview["nodes"] if node["id"].startswith("call")]
    assert [node["subgraphIds"] for node in (calls[0], calls[-1])] == [[graph["id"]] for graph in delegates]
    assert calls[1]["label"] == "CPU: aten::sort"
    assert [sources(node) for node in calls[1:]] == [[node["id"]] for node in calls[:-1]]


def test_the_interface_is_the_methods_even_with_one_delegate():
    assert [str(port.type) for port in load("small_cnn_int8.pte").inputs] == ["fp32[1, 3, 32, 32]"]
    (graph,) = [graph for graph in draw("small_cnn_int8.pte") if graph["id"] == "forward delegate 0"]
    assert graph["groupNodeAttributes"][""]["declared target"].startswith("TOSA-1.0+")
