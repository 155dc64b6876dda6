"""The maps of MACs, memory and findings, and any figures as a map."""

import math

import pytest

from tests.helpers.drawings import facts_of, with_error
from tests.helpers.graphs import EXAMPLE
from tests.helpers.tosa import chain, single
from vgf_adapter.builder import palette
from vgf_adapter.builder.drawing import ViewOptions
from vgf_adapter.builder.heat_maps import findings_map, macs_map, maps_of_each_graph, memory_map, preloaded_heat_maps
from vgf_adapter.builder.layout import draw_model
from vgf_adapter.builder.overlay import Overlay, node_data

COLOURS = palette.scale(*palette.OVERLAY_SCALE)


def values(data):
    return {node_id: result["value"] for node_id, result in data["results"].items()}


def colour(data, node_id):
    """As the host picks it: that of the first threshold that the value does not pass."""
    result = data["results"][node_id]
    return result.get("bgColor") or next(t["bgColor"] for t in data["thresholds"] if result["value"] <= t["value"])


def as_map(figures, **options):
    return node_data(Overlay("time (ms)", {"main": figures}, **options), "main")


def test_memory_is_an_operators_constants_and_its_results():
    model = single("ADD", ["fp32[5,3]", ("fp32[1,3]", [1, 2, 3])], "fp32[5,3]")
    data = memory_map(facts_of(model))["main"]
    assert (data["name"], values(data)) == ("Memory (bytes)", {"0__op_1": 4 * 3 + 4 * 15})


def test_the_only_costly_operator_gets_the_deepest_colour_and_the_others_none():
    data = macs_map(facts_of("release_v0_11.vgf"))["main"]
    (node_id,) = data["results"]
    assert colour(data, node_id) == palette.MACS_SCALE[1]
    assert data["hideAggregatedStats"] == ["avg"]


def test_maps_cover_a_methods_calls():
    facts = facts_of("programs/conv_on_cpu.pte")
    assert values(macs_map(facts)["forward overview"]) == {"call_2": 55_296, "call_4": 12_960}
    assert values(memory_map(facts)["forward overview"])["call_2"] == 4 * (8 * 27 + 8) + 4 * 8 * 16 * 16
    assert "sum" not in macs_map(facts)["forward overview"]["hideAggregatedStats"]


def test_the_branches_of_a_cond_are_not_added_up():
    assert "sum" in memory_map(facts_of("programs/cond.pte"))["forward overview"]["hideAggregatedStats"]


def test_an_unknown_cost_is_no_sum_of_zero():
    data = memory_map(facts_of(chain("ABS", type_text="fp32[?]")))["main"]
    assert (data["name"], values(data)) == ("Memory (bytes), unknown", {"0__op_0": "unknown"})
    assert "sum" in data["hideAggregatedStats"]
    assert macs_map(facts_of("programs/xnn_vgf.pte"))["forward overview"]["name"] == "MACs, partly unknown"


def test_memory_is_unknown_if_only_the_weights_are():
    assert values(memory_map(facts_of("programs/xnn_vgf.pte"))["forward overview"])["call_0"] == "unknown"


def test_only_an_error_is_red_and_a_delegate_has_the_findings_inside_it():
    heat_map = findings_map(facts_of(with_error("programs/mutable.pte", "forward delegate 1")))
    results = heat_map["forward overview"]["results"]
    assert [node for node, result in results.items() if result["bgColor"] == palette.SEVERITIES["error"]] == ["call_3"]
    assert results["call_0"] == {"value": 1, "bgColor": palette.SEVERITIES["note"]}


@pytest.mark.parametrize(
    ("model", "overlays", "loaded"),
    [
        (EXAMPLE, [], ["MACs", "Memory"]),
        (chain("ABS"), [], ["Memory"]),
        (chain("EXP", type_text="int32[4]"), [], ["Findings", "Memory"]),
        (
            chain("ABS"),
            [Overlay(name, {"main": {"0__op_0": 1}}) for name in "ab"],
            ["overlay-1", "overlay-2", "Memory"],
        ),
    ],
    ids=["sound", "no MACs", "an error", "overlays"],
)
def test_the_map_to_show_is_loaded_first_and_an_empty_one_not_at_all(model, overlays, loaded):
    facts = facts_of(model)
    (maps,) = maps_of_each_graph(draw_model(facts, ViewOptions()), preloaded_heat_maps(facts, overlays))
    assert list(maps) == loaded


@pytest.mark.parametrize(
    ("options", "steps"),
    [({}, [4, 7, 9]), ({"additive": False}, [0, 4, 9]), ({"additive": False, "low_is_hot": True}, [9, 5, 0])],
    ids=["from zero", "from the least", "reversed"],
)
def test_colours_go_in_equal_steps(options, steps):
    data = as_map({"a": 50, "b": 75, "c": 100}, **options)
    assert [colour(data, node) for node in "abc"] == [COLOURS[step] for step in steps]
    assert (COLOURS[0], COLOURS[9]) == palette.OVERLAY_SCALE


@pytest.mark.parametrize(("figure", "step"), [(0, 0), (3, 9)])
def test_equal_figures_are_coloured(figure, step):
    assert colour(as_map({"a": figure}, additive=False), "a") == COLOURS[step]


def test_what_javascript_cannot_hold_is_text():
    data = as_map({"a": 2**53, "b": 2**53 + 1, "c": math.inf, "d": math.nan})
    assert values(data) == {"a": 2**53, "b": "9007199254740993", "c": "inf", "d": "unknown"}
    assert data["hideInChildrenStatsTable"]
