import struct

import pytest

from tests.helpers import vgf
from tests.helpers.graphs import DATA, attributes, codes, load, nodes, shown, sources
from tests.helpers.vgf import INPUT, INTERMEDIATE, OUTPUT, module, resource, segment, vgf_file
from vgf_adapter import ReadError


def shader(source, language=2):
    return vgf_file([module(source, language, is_graph=False)], segments=[segment(is_graph=False)])


def test_a_newer_minor_version_is_read_with_a_warning():
    model = load(vgf_file(minor=6))
    assert [op.name for op in model.operators] == ["ABS"]
    assert codes(model) == ["newer-version"]


def test_another_major_version_is_refused_by_name():
    with pytest.raises(ReadError, match=r"VGF 1\.5\.0.*upgrade"):
        load(vgf_file()[:8] + b"\1" + vgf_file()[9:])


def test_a_broken_module_is_a_placeholder_and_the_rest_is_drawn():
    drawn = nodes(
        vgf_file(
            [module(vgf.abs_module()[:-8]), module(vgf.abs_module())],
            [resource(INPUT), resource(OUTPUT), resource(INTERMEDIATE)],
            [segment([0], [2]), segment([2], [1], module_index=1)],
        )
    )
    assert "cut short" in attributes(drawn["0__placeholder"])["error"]
    assert sources(drawn["0__placeholder"]) == ["mrt_0"]
    assert sources(drawn["mrt_2"]) == ["0__placeholder"]
    assert [sources(node) for node in drawn.values() if node["label"] == "ABS"] == [["mrt_2"]]


def test_a_resource_that_is_written_again_makes_no_cycle():
    resources = [resource(INPUT), resource(OUTPUT), resource(INTERMEDIATE)]
    model = load(vgf_file(None, resources, [segment([0], [2]), segment([2], [2]), segment([2], [1])]))
    assert [op.inputs[0].resource.id for op in model.operators] == ["mrt_0", "mrt_2", "mrt_2__2"]
    assert not model.warnings


def test_an_alias_is_an_edge_from_the_written_resource():
    drawn = nodes("push_constants_alias.vgf")
    assert sources(drawn["mrt_2"]) == ["mrt_1"]
    assert sources(drawn["1__shader"]) == ["mrt_2"]


def test_misnumbered_constants_follow_the_table_with_a_warning():
    assert shown("shared_constant_v0_9.vgf", "SUB")["input2"].startswith("fp32[1, 4, 4, 4] [3.0, -1.0")
    assert codes(load("shared_constant_v0_9.vgf")) == ["constant-renumbered"]


@pytest.mark.parametrize(("ids", "firsts"), [((0, 1), [10, 20]), ((1, 2), [10, 20]), ((2, 2), [None, None])])
def test_old_constant_ids_are_numbered_across_the_file(ids, firsts):
    resources = [resource(kind) for kind in (INPUT, OUTPUT, INTERMEDIATE, vgf.CONSTANT, vgf.CONSTANT)]
    segments = [segment([0], [2]) | {9: None}, segment([2], [1], module_index=1) | {9: None}]
    table = [(3 + i, struct.pack("<4f", first, 0, 0, 0)) for i, first in enumerate((10, 20))]
    model = load(vgf_file([module(vgf.add_module(i)) for i in ids], resources, segments, table, minor=4))
    assert [(op.inputs[1].constant.head(1) or [None])[0] for op in model.operators] == firsts
    assert ("constant-renumbered" in codes(model)) == (ids != (0, 1))


def test_a_constant_of_the_wrong_size_shows_no_values():
    assert shown(vgf.weighted_vgf(bytes(12)), "ADD")["input2"] == "fp32[4] (values unknown)"


def test_an_unknown_format_is_unknown():
    model = load(vgf_file(resources=[resource(INPUT, vk_format=999), resource(OUTPUT)]))
    assert model.inputs[0].type.dtype == "unknown(999)"
    assert codes(model) == ["unknown-value"]


@pytest.mark.parametrize("name", ["dynamic_dims_v0_7.vgf", "dynamic_dims_v0_11.vgf"])
def test_dynamic_dimensions_keep_the_static_ones(name):
    shape = load(name).inputs[0].type.shape
    assert None in shape
    assert 4 in shape


def test_byte_offsets_point_at_the_instruction():
    for name in ("release_v0_11.vgf", "graph_break_fp32.pte"):
        data = (DATA / name).read_bytes()
        for op in load(name).operators:
            opcode, _, _, result = struct.unpack_from("<HHII", data, op.offset)
            assert (opcode, result) == (12, op.spirv_id)


def test_a_shader_shows_its_bindings_dispatch_and_push_constants():
    facts = shown("push_constants_alias.vgf", "COMPUTE_SHADER")
    assert facts["bindings"] == "set 0 binding 0: read\nset 0 binding 1: written"
    assert facts["dispatch"] == "[2, 1, 1]"
    assert facts["push_constants"] == "offset 0, size 4, compute stage\noffset 16, size 8, compute stage"


def test_a_spirv_shader_shows_its_workgroup_and_disassembly():
    facts = shown("grid_sample_fp32_debug.vgf", "COMPUTE_SHADER")
    assert facts["workgroup_size"] == "[8, 8, 1]"
    # As spirv-dis --raw-id prints them.
    for line in ("OpExecutionMode %4 LocalSize 8 8 1", "%61 = OpTypeImage %9 2D 0 0 0 2 Rgba32f"):
        assert line in facts["source"].splitlines()


def test_a_sampler_shows_on_its_resource():
    assert attributes(nodes("grid_sample_fp32_debug.vgf")["mrt_6"])["min_filter"] == "VK_FILTER_LINEAR"


@pytest.mark.parametrize(
    ("language", "source", "size"),
    [
        (2, "// local_size_x = 1\nlayout(local_size_x = 4, local_size_y = 2) in;", "[4, 2, 1]"),
        (2, "layout(local_size_x = WIDTH) in;", "unknown"),
        (2, "layout(local_size_x = 8 * 2) in;", "unknown"),
        (2, "layout(local_size_x = 8, local_size_x_id = 0) in;", "unknown"),
        (3, "[numthreads(8, 4, 1)] void main() {}", "[8, 4, 1]"),
        (3, "[numthreads(N, 4, 1)] void main() {}", "unknown"),
    ],
)
def test_workgroup_size_from_source(language, source, size):
    facts = shown(shader(source, language), "COMPUTE_SHADER")
    assert facts["workgroup_size"].startswith(size)
    assert (facts["language"], facts["source"]) == ({2: "GLSL", 3: "HLSL"}[language], source)


def test_a_shader_without_code_says_so():
    assert "the application supplies" in shown("shader_placeholder.vgf", "COMPUTE_SHADER")["source"]


def test_a_shader_holds_its_samplers_formats_and_push_constants():
    (sampling,) = [op.shader for op in load("grid_sample_fp32_debug.vgf").operators if op.shader]
    image = sampling.bindings[0]
    assert (image.descriptor_type, image.input, image.output) == ("VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER", 0, None)
    assert dict(image.sampler)["min_filter"] == "VK_FILTER_LINEAR"
    pushed = next(op.shader for op in load("push_constants_alias.vgf").operators if op.shader)
    assert (pushed.dispatch, pushed.push_constants) == ((2, 1, 1), ((0x20, 0, 4), (0x20, 16, 8)))


def test_ports_have_the_sets_and_bindings_that_their_segments_use():
    first, second = segment([0], [2], bound=[0, 2]), segment([2], [1], bound=[2, 1, 0])
    resources = [resource(INPUT), resource(OUTPUT), resource(INTERMEDIATE)]
    model = load(vgf_file(None, resources, [first, second]))
    assert [port.descriptors for port in model.inputs + model.outputs] == [((0, 0), (0, 2)), ((0, 1),)]


def test_one_graph_module_can_run_in_many_segments():
    assembler = vgf.Assembler()
    value = assembler.x
    for _ in range(500):
        value = assembler.op(vgf.ABS, value)
    model = load(vgf_file([module(assembler.finish(value))], segments=[segment()] * 100))
    assert (len(model.operators), codes(model)) == (50_000, [])


def test_each_slot_of_each_segment_leads_to_its_row_of_the_resource_table():
    (graph,) = load("shader_image_sampler.vgf").graphs
    for each in graph.segments:
        rows = {binding.descriptor: graph.resource_table[binding.resource] for binding in each.bindings}
        assert rows
        for bound in each.operators[0].shader.bindings if each.kind == "compute" else ():
            assert (rows[bound.descriptor].format, rows[bound.descriptor].sampler) == (bound.format, bound.sampler)
    assert all(resource.vulkan is graph.resource_table[resource.table_index] for resource in graph.resources)
    sampled = [row for row in graph.resource_table if row.sampler]
    assert {row.descriptor_type for row in sampled} == {"VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER"}
