"""The graph of a program's method."""

from tests.helpers import vgf
from tests.helpers.drawings import graphs_of, with_error
from tests.helpers.graphs import attributes
from tests.helpers.program import Program
from vgf_adapter.builder import palette

METHOD = "forward overview"


def method_graph(name, **options):
    return graphs_of(f"programs/{name}.pte", **options)[METHOD]


def test_every_method_and_every_vgf_is_a_graph():
    working = [f"{name} {part}" for name in ("decode", "prefill") for part in ("overview", "delegate 0", "delegate 1")]
    assert list(graphs_of("programs/kv_two_methods.pte")) == [*working, "get_max_seq_len overview"]
    assert list(graphs_of("programs/cpu_only.pte")) == [METHOD]


def test_what_fell_back_looks_different_from_a_delegate_and_from_quantising_the_interface():
    nodes = method_graph("conv_on_cpu")["nodes"]
    styles = [palette.CPU_PLUMBING, *[palette.CPU_WORK] * 3, palette.DELEGATE, palette.CPU_PLUMBING]
    assert [nodes[f"call_{n}"]["style"]["borderColor"] for n in range(6)] == [style.border for style in styles]
    assert nodes["call_0"]["label"] == "CPU: quantized_decomposed::quantize_per_tensor"
    assert nodes["call_2"]["label"] == "CPU: aten::convolution\n55.3 k MACs, 81.0%"
    assert nodes["call_4"]["label"] == "VgfBackend: delegate 0\n13.0 k MACs, 19.0%"
    assert nodes["call_4"]["subgraphIds"] == ["forward delegate 0"]


def test_a_call_shows_its_figures_and_arguments():
    nodes = method_graph("conv_on_cpu")["nodes"]
    convolution = attributes(nodes["call_2"])
    assert convolution["MACs"] == f"{8 * 16 * 16 * 3 * 3 * 3:,}"
    assert convolution["constant bytes"] == f"{4 * (8 * 27 + 8)}"
    assert (convolution["output bytes"], convolution["padding"]) == (f"{4 * 8 * 16 * 16:,}", "[1, 1]")
    assert attributes(nodes["call_4"])["input bytes"] == f"{8 * 16 * 16:,}"
    assert "MACs" not in attributes(nodes["call_0"])


def test_another_backends_work_is_unknown_and_leaves_no_share_for_the_rest():
    graph = method_graph("xnn_vgf")
    assert graph["nodes"]["call_0"]["label"] == "XnnpackBackend: delegate 0\nMACs unknown"
    assert graph["nodes"]["call_1"]["label"] == "VgfBackend: delegate 1\n160 MACs"
    assert (graph["panel"]["MACs"], graph["panel"]["MACs in TOSA"]) == ("unknown", "160")
    assert graph["panel"]["MACs on the CPU"] == "0"
    assert "XnnpackBackend" in graph["panel"]["cost notes"]


def test_a_branch_says_when_it_runs():
    nodes = method_graph("cond")["nodes"]
    assert nodes["call_1"]["label"].splitlines()[1:3] == ["no MACs", "if cond_0 is true"]
    assert nodes["call_2"]["label"].splitlines()[2] == "if cond_0 is false"
    assert nodes["cond_0"]["label"] == "CPU: torch.cond\ncond_0"


def test_a_delegate_that_nothing_calls_says_so():
    delegate = ("VgfBackend", vgf.vgf_file(), "TOSA-1.0+FP")
    nodes = graphs_of(vgf.pte_file(delegate, delegate, order=[0]))[METHOD]["nodes"]
    assert ["never called" in node["label"] for node in nodes.values()] == [False, True]


def test_the_interface_shows_scales_bounds_and_fixed_values():
    graph = method_graph("conv_on_cpu")
    given = attributes(graph["nodes"]["input_0"])
    assert (given["scale"], given["zero point"]) == ("0.024934074", "6")
    assert graph["panel"]["outputs"] == "#0: fp32[1, 10], scale 0.00133843, zero point 45"

    graph = method_graph("dynamic_nhwc")
    assert graph["panel"]["inputs"] == "#0: fp32[1, 3, ?, ?], up to [1, 3, 64, 64]"
    assert attributes(graph["nodes"]["input_0"])["largest shape"] == "[1, 3, 64, 64]"
    result = attributes(graph["nodes"]["call_0"]["outputsMetadata"][0])
    assert (result["largest shape"], result["dimension order"]) == ("[1, 4, 64, 64]", "[0, 2, 3, 1]")

    graph = graphs_of("programs/kv_two_methods.pte")["get_max_seq_len overview"]
    assert graph["panel"]["outputs"] == "#0: int64, always 16"
    fixed = graph["nodes"]["scalar_output_0"]
    assert (fixed["label"], attributes(fixed)["value"]) == ("output: 16", "16")


def test_a_methods_panel_leads_with_the_delegation():
    panel = method_graph("conv_on_cpu")["panel"]
    assert panel["delegation"] == "1 delegate; 3 operators on the CPU, 81% of the MACs"
    assert (panel["MACs"], panel["MACs on the CPU"], panel["MACs in TOSA"]) == ("68,256", "55,296 (81.0%)", "12,960")
    assert (panel["delegates"], panel["boundary bytes"]) == ("0: VgfBackend", f"{8 * 16 * 16 + 10:,}")
    panel = method_graph("cpu_only")["panel"]
    assert panel["on the CPU"].startswith("3 aten::convolution, aten::addmm, 3 aten::relu")
    assert {"boundary bytes", "smallest target"}.isdisjoint(panel)


def test_a_delegates_panel_has_its_own_figures_and_names_those_of_the_file():
    graphs = graphs_of(with_error("programs/kv_two_methods.pte", "decode delegate 1"))
    sound, faulty = graphs["decode delegate 0"]["panel"], graphs["decode delegate 1"]["panel"]
    assert (sound["MACs"], sound["format"]) == (f"{16 * 48}", "ExecuTorch ET12, VGF 0.5.0")
    assert sound["declared target"].startswith("TOSA-1.0+FP")
    assert ("error" in sound, "error" in faulty) == (False, True)
    assert sound["file's check"].startswith("fail")
    assert {"file's target", "file's needs"} <= sound.keys()
    assert {"check", "smallest target", "needed for"}.isdisjoint(sound)


def test_a_delegate_shows_the_worst_finding_inside_it():
    graph = graphs_of(with_error("programs/mutable.pte", "forward delegate 1"))[METHOD]
    sound, faulty = graph["nodes"]["call_1"], graph["nodes"]["call_3"]
    assert sound["label"].splitlines()[-1] == "note: program.int4"
    others = len(f"{attributes(faulty)['error']}\n{attributes(faulty)['note']}".splitlines()) - 1
    assert faulty["label"].splitlines()[-1] == f"error: operand.count, and {others} more"
    assert faulty["style"]["borderColor"] == palette.ERROR.border
    assert attributes(faulty)["error"].startswith("forward delegate 1, MATMUL 0__op_")
    assert graph["panel"]["error"] == attributes(faulty)["error"]


def test_a_delegate_that_cannot_be_read_is_an_error_that_is_listed_once():
    plan = Program().method()
    sound = plan.delegate(vgf.vgf_file(), [plan.input("fp32[4]")], "fp32[4]")
    graph = graphs_of(plan.returns(plan.delegate(b"VGF1", [sound], "fp32[4]")))[METHOD]
    assert [graph["nodes"][call]["style"]["borderColor"] for call in ("call_0", "call_1")] == [
        palette.DELEGATE.border,
        palette.ERROR.border,
    ]
    assert len(graph["panel"]["error"].splitlines()) == 1
    assert graph["nodes"]["call_1"]["label"].splitlines()[-1].startswith("error: ")


def test_the_layers_of_a_long_method_have_their_macs_and_show_work_on_the_cpu(monkeypatch):
    monkeypatch.setattr("vgf_adapter.builder.layout._MAX_CHILDREN", 3)
    graph = method_graph("conv_on_cpu")
    first, second = (graph["groupNodeAttributes"][f"parts {run}"] for run in ("1 to 3", "4 to 6"))
    assert first == {
        "on the CPU": "aten::convolution, quantized_decomposed::dequantize_per_tensor",
        "calls": "3",
        "MACs": "55,296",
        "share of MACs": "81.0%",
    }
    assert second["MACs"] == "12,960"
    assert [config["borderColor"] for config in graph["groupNodeConfigs"]] == [palette.CPU_WORK.border]
    assert method_graph("cond")["groupNodeAttributes"]["parts 1 to 2"]["MACs"] == "unknown"
