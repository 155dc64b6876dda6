import re

import pytest

from tests.helpers import vgf
from tests.helpers.graphs import HOSTILE, attributes, draw, nodes, shown, sources
from tests.helpers.tosa import chain
from vgf_adapter import UsageError
from vgf_adapter.builder import palette


def test_an_operator_shows_its_operands_by_name():
    (node,) = [node for node in nodes("release_v0_11.vgf").values() if node["label"] == "CONV2D"]
    facts = attributes(node)
    assert node["id"] == "0__op_" + facts["spv id"].removeprefix("%")
    assert " ".join(facts).startswith("pad stride dilation acc_type local_bound weight bias input_zp weight_zp")
    assert facts["bias"] == "int32[4] [1, -2, 3, -4]"
    assert facts["specification"].endswith("#_conv2d)")
    assert attributes(node["inputsMetadata"][0]) == {"__tensor_tag": "input"}
    assert attributes(node["outputsMetadata"][0]) == {"dtype": "int32", "shape": "[1, 4, 4, 4]"}


def test_each_item_of_a_list_has_its_own_tag():
    (node,) = [node for node in nodes("concat_many.vgf").values() if node["label"] == "CONCAT"]
    assert attributes(node["inputsMetadata"][2])["__tensor_tag"] == "input1[2]"


def test_max_values():
    assert shown("release_v0_11.vgf", "CONV2D", max_values=2)["bias"] == "int32[4] [1, -2, ...]"
    assert shown("release_v0_11.vgf", "CONV2D", max_values=0)["bias"] == "int32[4] [...]"


@pytest.mark.parametrize("options", [{"max_values": -1}, {"group": "module"}, {"constants": "none"}])
def test_wrong_options(options):
    with pytest.raises(UsageError):
        draw("release_v0_11.vgf", **options)


@pytest.mark.parametrize("name", ["release_v0_11.vgf", "tosa_converter_v0_11.tosa"])
def test_constants_as_nodes(name):
    assert "CONST" not in [node["label"] for node in nodes(name).values()]
    drawn = nodes(name, constants="nodes")
    (conv,) = [node for node in drawn.values() if node["label"] == "CONV2D"]
    assert [drawn[source]["label"] for source in sources(conv)[1:]] == ["CONST"] * 4
    assert attributes(drawn[sources(conv)[2]])["values"] == "int32[4] [1, -2, 3, -4]"


def test_a_constant_that_feeds_an_output_is_a_node():
    drawn = nodes("constant_as_output.vgf")
    outputs = [node for node in drawn.values() if node["label"].startswith("output")]
    assert sorted(drawn[sources(node)[0]]["label"] for node in outputs) == ["ABS", "CONST"]


def test_the_info_panel():
    info = draw("shader_glsl.vgf")[0]["groupNodeAttributes"][""]
    assert (info["format"], info["inputs"]) == ("VGF 0.5.0", "in0: fp32[1, 4, 4, 4] (set 0 binding 0)")
    assert info["segments"].splitlines()[1] == "1: compute_segment_0 (compute, 1 operator)"
    assert info["smallest target"] == "TOSA-1.0+FP, level 8k"


def test_a_faulty_operator_is_marked_and_so_is_its_layer():
    (graph,) = draw(chain("ABS", "EXP", type_text="int32[4]", locations=["a/x", "b (1)/x"]), group="source")
    sound, faulty = (node for node in graph["nodes"] if "__op_" in node["id"])
    assert ("style" in sound, faulty["style"]["backgroundColor"]) == (False, palette.ERROR.background)
    assert "(operand.type)" in attributes(faulty)["error"]
    assert "(operand.type)" in graph["groupNodeAttributes"][""]["error"]
    (config,) = graph["groupNodeConfigs"]
    assert [bool(re.search(config["namespaceRegex"], node["namespace"])) for node in (sound, faulty)] == [False, True]


def test_an_error_colours_the_layers_around_it_at_every_depth():
    (graph,) = draw(chain("ABS", "EXP", type_text="int32[4]", locations=["a/x", "b/c/x"]), group="source")
    assert [config["namespaceRegex"] for config in graph["groupNodeConfigs"]] == ["^(b|b/c)$"]


def test_a_constant_that_nothing_reads_is_a_node_only_if_asked_for_or_faulty():
    def constant_nodes(data, **options):
        resources = [vgf.resource(kind) for kind in (vgf.INPUT, vgf.OUTPUT, vgf.CONSTANT)]
        drawn = nodes(vgf.vgf_file(resources=resources, constants=[(2, data)]), **options)
        return [node["id"] for node in drawn.values() if node["label"] == "CONST"]

    assert constant_nodes(bytes(16)) == []
    assert constant_nodes(bytes(16), constants="nodes") == constant_nodes(bytes(3)) == ["mrt_2"]


def test_a_shared_constant_stays_in_the_layer_of_its_first_reader():
    drawn = nodes("small_cnn_int8.vgf", group="blocks", constants="nodes")
    first_readers = {}
    for node in drawn.values():
        for source in sources(node):
            first_readers.setdefault(source, node["namespace"])
    constants = [node for node in drawn.values() if node["label"].startswith("CONST")]
    assert {node["label"] for node in constants} == {"CONST", "CONST_SHAPE"}
    assert [node["namespace"] for node in constants] == [first_readers[node["id"]] for node in constants]


def test_a_shader_has_its_own_colour_and_its_source():
    shader = nodes("shader_glsl.vgf")["1__shader"]
    assert shader["style"]["backgroundColor"] == palette.SHADER.background
    assert "void main" in attributes(shader)["source"]


def test_layers_carry_their_cost():
    described = draw("small_cnn_int8.vgf", group="blocks")[0]["groupNodeAttributes"]
    assert described["2. residual: CONV2D x2"]["MACs"] == f"{2 * 16 * 16 * 8 * 3 * 3 * 8:,}"
    assert described[""]["costliest layer"].startswith("2. residual")


@pytest.mark.parametrize("name", [HOSTILE, "[click](example.test)", "go/link", "https://example.test", "dense<1>"])
def test_names_stay_text_in_the_panel(name):
    facts = attributes(nodes(vgf.vgf_file(names=(name, "y")))["mrt_0"])
    assert facts["__name"] == name
    assert name[:5] in facts["name"]
    assert not re.search(r'["\x1b\x9b]|^(\[.*\)$|go/|https:|dense<)', facts["name"])


def test_a_name_cannot_split_a_namespace():
    segments = [vgf.segment([0], [2], name="a/b;c\\"), vgf.segment([2], [1])]
    drawn = nodes(vgf.vgf_file(None, [vgf.resource(kind) for kind in range(3)], segments))
    assert next(n["namespace"] for n in drawn.values() if n["label"] == "ABS") == "segment 0: a\\/b,c\\ "
