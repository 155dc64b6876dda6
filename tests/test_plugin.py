"""The extension, driven by the host's own manager."""

import json

import pytest
from model_explorer.extension_manager import ExtensionManager

from tests.helpers.graphs import DATA, EXAMPLE, attributes
from vgf_adapter import ReadError, ToolError


@pytest.fixture(scope="module")
def host():
    manager = ExtensionManager(["vgf_adapter"])
    manager.load_extensions()
    return manager


def convert(host, path, **settings):
    command = {"cmdId": "convert", "extensionId": "vgf_adapter", "modelPath": str(path), "settings": settings}
    return json.loads(json.dumps(host.run_cmd(command)))["graphCollections"][0]["graphs"][0]


def test_it_claims_our_extensions_but_not_json(host):
    (ours,) = [entry for entry in host.get_extensions_metadata() if entry["id"] == "vgf_adapter"]
    assert {"vgf", "VGF", "tosa", "spv", "pte", "bpte", "mlir", "zst", "bin"} <= set(ours["fileExts"])
    assert "json" not in ours["fileExts"]


@pytest.mark.parametrize(("limit", "bias"), [(2, "[1, -2, ...]"), (-1, "[1, -2, 3, -4]")])
def test_the_viewers_constant_limit_and_statistics(host, limit, bias):
    graph = convert(host, DATA / "release_v0_11.vgf", const_element_count_limit=limit)
    (facts,) = [attributes(node) for node in graph["nodes"] if node["label"] == "CONV2D"]
    assert facts["bias"] == f"int32[4] {bias}"
    assert facts["bias statistics"] == "min -4, max 3, mean -0.5, 0.0% zeros"


@pytest.mark.parametrize(("budget", "size", "shown"), [("_BUDGET_BYTES", 216 + 32, 2), ("_BUDGET_CONSTANTS", 5, 0)])
def test_statistics_stop_at_their_budget_and_say_so(host, monkeypatch, budget, size, shown):
    monkeypatch.setattr(f"vgf_adapter.builder.node_panel.{budget}", size)
    graph = convert(host, EXAMPLE)
    assert sum(key.endswith("statistics") for node in graph["nodes"] for key in attributes(node)) == shown
    assert "inspect --weights" in graph["groupNodeAttributes"][""]["weight statistics"]


def test_an_error_is_escaped_for_the_popup(host, saved):
    with pytest.raises(ReadError) as raised:
        convert(host, saved(b"", "a&b.vgf"))
    assert str(raised.value) == "a&amp;b.vgf: the file is empty"


def test_a_variable_picks_the_decoder(host, monkeypatch):
    monkeypatch.setenv("VGF_ADAPTER_DECODER", "tools")
    monkeypatch.setenv("VGF_ADAPTER_VGF_DUMP", "no-such-program")
    with pytest.raises(ToolError, match="no-such-program"):
        convert(host, EXAMPLE)


@pytest.mark.parametrize(("name", "total"), [("macs", 354_896), ("findings", 0)])
def test_heat_maps(host, name, total):
    command = {"cmdId": "run", "extensionId": f"vgf_adapter_{name}", "modelPath": str(EXAMPLE), "graphId": "main (2)"}
    answer = host.run_cmd(command | {"configValues": {}, "graph": convert(host, EXAMPLE)})
    assert (sum(item["value"] for item in answer["result"]["results"].values()), answer["error"]) == (total, "")


def test_a_caller_in_python_gets_the_hosts_classes(host):
    from vgf_adapter.main import VgfAdapter

    (graph,) = VgfAdapter().convert(str(EXAMPLE), {})["graphCollections"][0].graphs
    assert graph.nodes[2].label == "CONV2D"


def test_the_panel_has_the_path_and_says_how_to_see_names_that_are_not_ascii(host):
    plain, other = (
        convert(host, path)["groupNodeAttributes"][""] for path in (EXAMPLE, DATA / "names_unicode_html.vgf")
    )
    assert (plain["file"], "names with ?" in plain) == (str(EXAMPLE), False)
    assert "SVG text" in other["names with ?"]


def test_a_map_of_a_graph_that_has_gone_asks_for_a_reload(host):
    command = {"cmdId": "run", "extensionId": "vgf_adapter_macs", "modelPath": str(EXAMPLE), "graphId": "other"}
    answer = host.run_cmd(command | {"configValues": {}, "graph": convert(host, EXAMPLE)})
    assert answer["error"] == "the model has no graph 'other'; reload it"
