from collections import defaultdict

import pytest

from tests.helpers.graphs import CORPUS, EXAMPLE, MOBILENET, draw, nodes
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.analysis.grouping.splitting import split_crowded_layers


def layers(source, **options):
    return [(n["label"], n["namespace"]) for n in nodes(source, **options).values() if "__op_" in n["id"]]


def children(graph):
    found = defaultdict(set)
    for node in graph["nodes"]:
        path = [*filter(None, node["namespace"].split("/")), node["id"]]
        for depth, name in enumerate(path):
            found[tuple(path[:depth])].add(name)
    return found


def test_a_small_graph_stays_flat():
    assert {namespace for _, namespace in layers(EXAMPLE)} == {""}


def test_source_layers_follow_module_paths():
    found = layers(EXAMPLE, group="source")
    assert [namespace for label, namespace in found if label == "CONV2D"] == [
        "stem/0 (Conv2d)",
        "block/conv1",
        "block/conv2",
        "head",
    ]
    # The TABLE has no module of its own, and is no part of the Conv2d before it.
    assert dict(found)["TABLE"] == ""


def test_location_names_nest_without_the_part_that_all_share():
    names = ["net/stem/conv", None, "net/stem/relu", "net/head/fc;net/other", "net/head/fc"]
    found = layers(chain(*["ABS"] * 5, locations=[*names[:4], "net/head/soft"]), group="source")
    assert [namespace for _, namespace in found] == ["stem", "stem", "stem", "head", "head"]


def test_blocks_say_what_is_inside():
    found = layers("small_cnn_int8.vgf", group="blocks")
    assert found[1:3] == [("CONV2D", "1. CONV2D 3x3"), ("RESCALE", "1. CONV2D 3x3")]
    assert dict(found)["ADD"] == "2. residual: CONV2D x2/3. ADD + CLAMP"


def test_each_of_several_segments_is_a_layer():
    assert {ns for _, ns in layers("shader_glsl.vgf")} == {"segment 0: graph_segment_0", "segment 2: graph_segment_1"}


@pytest.mark.parametrize("group", ["auto", "source", "blocks"])
def test_no_layer_has_over_200_children(group):
    region = Region()
    for _ in range(300):
        value = region.input("fp32[1]")
        for _ in range(3):
            value = region.op("ADD", [value, region.constant("fp32[1]", [1])], "fp32[1]", "all/in/one")
        region.returns(region.op("ABS", [value], "fp32[1]", "other"))
    (graph,) = draw(tosa_file(region), group=group, constants="nodes")
    assert max(map(len, children(graph).values())) <= 200


@pytest.mark.corpus
def test_known_networks():
    (mobilenet,) = draw(MOBILENET)
    assert max(map(len, children(mobilenet).values())) <= 60
    # The paper has 17 bottleneck blocks, 10 of them with a skip connection.
    blocks = [name for name in children(mobilenet)[()] if "DEPTHWISE_CONV2D" in name]
    assert (len(blocks), sum("residual" in name for name in blocks)) == (17, 10)
    (transformer,) = draw(CORPUS / "exported" / "transformer_fp32_debug.vgf")
    top = {name for name in children(transformer)[()] if not name.startswith("mrt_")}
    assert top == {"layers.0", "layers.1", "layers.2", "norm", "head"}


def test_a_shader_is_no_layer_of_its_own():
    assert nodes("shader_glsl.vgf")["1__shader"]["namespace"] == ""


def test_runs_keep_the_program_order_and_nest_when_there_are_too_many():
    paths = [("a",), (), ("b", "c"), ("a",), (), ()]
    first, second = ("parts 1 to 3",), ("parts 4 to 5",)
    assert split_crowded_layers(paths, 5) == paths
    assert split_crowded_layers(paths, 3) == [(*first, "a"), first, (*first, "b", "c"), (*first, "a"), second, second]
    assert split_crowded_layers([()] * 7, 2)[5] == ("parts 5 to 7", "parts 5 to 6")
