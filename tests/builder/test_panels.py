"""What the side panel says of a graph, and the links to findings."""

import pytest

from tests.helpers import vgf
from tests.helpers.drawings import graphs_of, with_error
from tests.helpers.graphs import EXAMPLE, attributes, load
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.builder import palette
from vgf_adapter.ir import ModelWarning

MAXIMUM = 25
QUANTISED = b"""
!x = tensor<2x!quant.uniform<i8:f32, 0.5:-3>>
!w = tensor<2x!quant.uniform<i8<-127:127>:f16:0, {0.25, 0.125}>>
func.func @main(%x: !x) -> !x {
  %w = "tosa.const"() <{values = dense<[1, 2]> : tensor<2xi8>}> : () -> !w
  %y = "tfl.mul"(%x, %w) : (!x, !w) -> !x
  return %y : !x
}
"""


def faulty(count):
    return chain("ABS", *["EXP"] * count, type_text="int32[4]")


def test_the_interface_has_its_set_and_binding_numbers():
    graph = graphs_of("descriptor_sets_explicit.vgf")["main"]
    assert graph["panel"]["inputs"] == "in0: fp32[2, 4] (set 5 binding 0)\nin1: fp32[2, 4] (set 2 binding 0)"
    shown = attributes(graph["nodes"]["mrt_0"])
    assert (shown["set"], shown["binding"]) == ("5", "0")


def test_a_quantised_type_shows_its_scale_and_zero_point():
    graph = graphs_of(QUANTISED)["main"]
    given, product, result = graph["nodes"].values()
    (scale_key,) = [key for key in attributes(product) if key.endswith(" scale")]
    assert graph["panel"]["inputs"].endswith("int8[2], scale 0.5, zero point -3")
    for shown in (attributes(given), attributes(result), attributes(product["outputsMetadata"][0])):
        assert (shown["scale"], shown["zero point"]) == ("0.5", "-3")
        assert {"quantised axis", "stored range", "stands for"}.isdisjoint(shown)
    assert attributes(product["outputsMetadata"][0])["shape"] == "[2]"
    assert attributes(graphs_of(QUANTISED, max_values=1)["main"]["nodes"][product["id"]])[scale_key] == "[0.25, ...]"
    weight = {key.partition(" ")[2]: text for key, text in attributes(product).items()}
    assert [weight[key] for key in ("scale", "zero point", "quantised axis", "stored range", "stands for")] == [
        "[0.25, 0.125]",
        "[0, 0]",
        "0",
        "-127 to 127",
        "fp16",
    ]


def test_an_operator_of_another_dialect_is_drawn_as_not_checked():
    graph = graphs_of(QUANTISED)["main"]
    _, product, _ = graph["nodes"].values()
    assert product["label"] == "tfl.mul\nnot TOSA: not checked"
    assert (attributes(product)["line in the file"], attributes(product)["MACs"]) == ("6", "unknown")
    assert "specification" not in attributes(product)
    assert graph["panel"]["check"].startswith("pass, in part")


def test_a_finding_is_listed_once_under_its_operators_name():
    graph = graphs_of(faulty(1))["main"]
    on_node = attributes(graph["nodes"]["0__op_1"])["error"]
    assert (graph["panel"]["findings"], graph["panel"]["error"]) == ("1 error", f"EXP 0__op_1: {on_node}")
    assert sum(on_node in text for text in graph["panel"].values()) == 1


def test_a_fault_that_the_reader_met_is_listed_once():
    panel = graphs_of(vgf.weighted_vgf(data=bytes(3)))["main"]["panel"]
    assert panel["findings"].startswith("1 error")
    assert sum(panel["error"].rpartition(": ")[2] in text for text in panel.values()) == 1


def test_a_viewer_gets_a_box_of_links():
    graph = graphs_of(faulty(2), interactive=True)["main"]
    box = graph["nodes"]["findings"]
    assert (box["label"].splitlines()[0], box["style"]["borderColor"]) == ("2 errors", palette.ERROR.border)
    assert attributes(box)["2. EXP"] == {"type": "node_ids", "nodeIds": ["0__op_2"]}
    assert attributes(box)["error 2"] == attributes(graph["nodes"]["0__op_2"])["error"]
    assert "links" in graph["panel"]


@pytest.mark.parametrize(
    ("model", "interactive"), [(faulty(1), False), ("shader_only.vgf", True)], ids=["a file of JSON", "only notes"]
)
def test_no_box_of_links(model, interactive):
    graph = graphs_of(model, interactive=interactive)["main"]
    assert ("findings" in graph["nodes"], "links" in graph["panel"]) == (False, False)


@pytest.mark.parametrize(("count", "in_panel", "in_box"), [(20, None, None), (100, "80", None), (101, "81", "1")])
def test_long_lists_count_what_they_leave_out(count, in_panel, in_box):
    graph = graphs_of(faulty(count), interactive=True)["main"]
    box = attributes(graph["nodes"]["findings"])
    assert len(graph["panel"]["error"].splitlines()) == 20
    assert sum(key.endswith("EXP") for key in box) == min(count, 100)
    for texts, left_out in ((graph["panel"], in_panel), (box, in_box)):
        assert texts.get("more findings") == (left_out and f"{left_out}; run `vgf-adapter check`")


def test_an_error_in_a_region_shows_on_its_caller():
    _, region, _ = graphs_of("tosa_cond_if_v0_11.tosa")
    main = graphs_of(with_error("tosa_cond_if_v0_11.tosa", region))["main"]
    (caller,) = [node for node in main["nodes"].values() if "subgraphIds" in node]
    assert caller["label"].startswith("COND_IF\nerror: ")
    assert main["panel"]["error"].startswith(f"{region}, MATMUL ")


def test_a_layer_names_its_module_and_its_share():
    described = graphs_of(EXAMPLE, group="source")["main"]["groupNodeAttributes"]
    block = described["block"]
    assert (block["module"], block["MACs"]) == ("block", f"{2 * 16 * 16 * 8 * 3 * 3 * 8:,}")
    assert described["block/conv1"]["module class"].endswith("Conv2d")
    assert (block["share of MACs"], described[""]["costliest layer"]) == ("83.1%", "block\n83.1% of MACs")


def test_no_layer_is_coloured_by_a_figure_that_the_chosen_map_could_contradict():
    assert graphs_of(EXAMPLE, group="source")["main"]["groupNodeConfigs"] == []


def test_a_warning_is_yellow_and_so_is_a_module_that_was_not_read():
    model = load(chain("ABS"))
    model.graphs[0].warnings.append(ModelWarning("unknown-value", "a value is unknown", "0__op_0"))
    drawn = graphs_of(model, interactive=True)["main"]["nodes"]
    unread = graphs_of("graph_placeholder.vgf")["main"]["nodes"]["0__placeholder"]
    for node in (drawn["0__op_0"], drawn["findings"], unread):
        assert node["style"]["backgroundColor"] == palette.WARNING.background


def test_a_finding_on_a_resource_is_listed_under_its_id():
    graph = graphs_of("shader_skip_connection_v0_8.vgf")["main"]
    assert graph["panel"]["error"].startswith("mrt_3: ")
    assert graph["nodes"]["mrt_3"]["style"]["backgroundColor"] == palette.ERROR.background


def test_a_caller_has_its_own_findings_and_those_two_regions_down():
    inner, outer, main = Region("inner"), Region("outer"), Region()
    inner.returns(inner.op("EXP", [inner.input("int32[1]")], "int32[1]"))
    for region, callee, condition in ((outer, "inner", "bool[1]"), (main, "outer", "bool[2]")):
        inputs = [region.constant(condition, [True] * int(condition[-2])), region.input("int32[1]")]
        region.returns(region.op("COND_IF", inputs, "int32[1]", then_graph=callee, else_graph=callee))
    errors = attributes(graphs_of(tosa_file(main, outer, inner))["main"]["nodes"]["0__op_1"])["error"].splitlines()
    assert [line.startswith("inner, EXP") for line in errors] == [False, True]


def test_among_several_graphs_a_fault_of_the_file_is_not_the_graphs():
    for name, heading in (("tosa_cond_if_v0_11.tosa", "file's warning"), ("small_cnn_int8.tosa", "warning")):
        model = load(name)
        model.file_warnings.append(ModelWarning("unknown-value", "a value is unknown"))
        panel = graphs_of(model)["main"]["panel"]
        assert [key for key, text in panel.items() if "a value is unknown" in text] == [heading]
        assert panel["findings"] == ("1 warning" if heading == "warning" else "none")


def test_an_interface_that_is_empty_or_has_no_names():
    assert graphs_of("no_inputs.vgf")["main"]["panel"]["inputs"] == "none"
    assert graphs_of("no_io_names.vgf")["main"]["panel"]["inputs"].startswith("#0: ")


def test_the_cost_notes_of_one_delegate():
    panel = graphs_of("programs/dynamic_nhwc.pte")["forward delegate 0"]["panel"]
    assert (panel["MACs"], panel["cost notes"]) == ("unknown", "unknown: the model has dynamic shapes")


def test_a_note_on_an_operator_is_only_counted_unless_a_reader_made_it():
    panel = graphs_of("shader_only.vgf")["main"]["panel"]
    assert (panel["findings"], "note" in panel) == ("2 notes", False)
    assert panel["cost notes"] == "MACs leave out shaders and custom operators"

    module = vgf.Assembler()
    nan_mode = module.specialized("OpSpecConstant", module.u32, 1)
    graph = graphs_of(module.finish(module.op(MAXIMUM, nan_mode, module.x, module.x)))["main"]
    (facts,) = [attributes(node) for node in graph["nodes"].values() if node["label"] == "MAXIMUM"]
    assert (facts["nan_mode"], "at its default, 1" in facts["note"]) == ("PROPAGATE", True)
    assert facts["note"] in graph["panel"]["note"]
