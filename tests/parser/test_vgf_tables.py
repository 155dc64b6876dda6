"""Each field of a VGF's tables, and what is said when they do not fit together. Field ids are the VGF library's."""

import struct

import pytest

from tests.helpers import vgf
from tests.helpers.flat import flatbuffer
from tests.helpers.graphs import codes, load
from tests.helpers.vgf import CONSTANT, INPUT, INTERMEDIATE, OUTPUT, module, resource, segment, slots, vgf_file
from vgf_adapter import ReadError
from vgf_adapter.ir.text import vulkan_texts

# Above a byte, so that a number that is read too narrowly is another.
FAR = 257
SEQUENCE, CONSTANTS = 1, 3
FOUR = struct.pack("<4f", 1, 2, 3, 4)
SHADER = module("void main() {}", language=2, is_graph=False)


def with_section(data, index, section):
    data = bytearray(data + bytes(-len(data) % 8))
    struct.pack_into("<QQ", data, 16 + 16 * index, len(data), len(section))
    return bytes(data) + section


def shader_step(inputs, outputs, **options):
    return segment(inputs, outputs, is_graph=False, **options)


def reads(model):
    return [[value.resource.id for value in operator.inputs] for operator in model.operators]


@pytest.mark.parametrize(
    ("vk_format", "dtype"),
    [
        *[(9, "uint8"), (10, "int8"), (13, "uint8"), (14, "int8"), (15, "uint8"), (37, "uint8"), (74, "uint16")],
        *[(75, "int16"), (76, "fp16"), (98, "uint32"), (99, "int32"), (109, "fp32"), (111, "int48"), (112, "fp64")],
        (1000460000, "bool"),
        (4, "unknown(VK_FORMAT_R5G6B5_UNORM_PACK16)"),
    ],
)
def test_the_element_type_of_a_vulkan_format(vk_format, dtype):
    data = vgf_file([SHADER], [resource(INPUT, vk_format=vk_format), resource(OUTPUT)], [shader_step([0], [1])])
    assert load(data).inputs[0].type.dtype == dtype


def test_only_a_negative_dimension_is_dynamic():
    described = resource(INPUT, (0, -1, -(1 << 63), 1 << 33))
    model = load(vgf_file([SHADER], [described, resource(OUTPUT)], [shader_step([0], [1])]))
    assert model.inputs[0].type.shape == (0, None, None, 1 << 33)


def test_every_field_of_a_resource_and_its_sampler():
    sampler = {0: ("I", 0), 1: ("I", 1000015000), 2: ("I", 2), 3: ("I", 3), 4: ("I", 4)}
    image = resource(INPUT, alias=FAR) | {0: ("I", 1), 3: {0: ("q", [4]), 1: ("q", [1 << 33])}, 4: ("B", 1), 5: sampler}
    unset = resource(OUTPUT) | {0: ("I", vgf.NONE), 4: ("B", 1), 5: dict.fromkeys(range(5), ("I", vgf.NONE))}
    (graph,) = load(vgf_file([SHADER], [image, unset], [shader_step([0], [1])])).graphs
    assert vulkan_texts(graph.inputs[0].resource.vulkan) == {
        "format": "VK_FORMAT_R32_SFLOAT",
        "descriptor_type": "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER",
        "strides": "[8589934592]",
        "alias_group": "257",
        "min_filter": "VK_FILTER_NEAREST",
        "mag_filter": "VK_FILTER_CUBIC_EXT",
        "address_mode_u": "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE",
        "address_mode_v": "VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER",
        "border_color": "VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE",
    }
    assert vulkan_texts(graph.outputs[0].resource.vulkan) == {"format": "VK_FORMAT_R32_SFLOAT"}


def test_every_field_of_a_segment():
    sets = [{0: [{0: ("I", FAR + 1), 1: ("I", FAR)}], 1: ("I", FAR + 2)}, {0: slots([0])}]
    pushed = [{0: ("I", 0x120), 1: ("I", 260), 2: ("I", 264)}]
    step = shader_step([FAR], [0], module_index=FAR, name="blur") | {3: sets, 7: ("I", (300, 2, 1)), 8: pushed}
    modules = [*[module(None)] * FAR, SHADER | {1: "kernel", 2: "start"}]
    model = load(vgf_file(modules, [*[resource(OUTPUT)] * FAR, resource(INPUT)], [step], (), [FAR], [0]))
    (found,), shader = model.graphs[0].segments, model.operators[0].shader
    assert (found.name, found.kind, found.module.name, found.module.entry_point) == (
        "blur",
        "compute",
        "kernel",
        "start",
    )
    assert (shader.dispatch, shader.push_constants) == ((300, 2, 1), ((0x120, 260, 264),))
    assert [(port.name, port.resource.id, port.descriptors) for port in model.inputs + model.outputs] == [
        ("x", "mrt_257", ((FAR + 2, FAR + 1),)),
        ("y", "mrt_0", ((1, 0),)),
    ]
    assert (model.warnings, [each.role for each in model.graphs[0].resources]) == ([], ["input", "output"])


def test_a_constant_binding_has_32_bits():
    step = segment() | {9: [{0: ("I", FAR + 1), 1: ("I", FAR)}]}
    resources = [resource(INPUT), resource(OUTPUT), *[resource(CONSTANT)] * 2]
    table = [*[(2, bytes(16))] * FAR, (3, FOUR)]
    model = load(vgf_file([module(vgf.add_module(FAR + 1))], resources, [step], table))
    assert model.operators[0].inputs[1].constant.head(4) == [1, 2, 3, 4]


@pytest.mark.parametrize(("stored", "sparsity"), [(-1, None), (0, 0), (1, 1)])
@pytest.mark.parametrize("is_flatbuffer", [False, True])
def test_both_layouts_of_the_constant_table(is_flatbuffer, stored, sparsity):
    resources = [resource(INPUT), *[resource(OUTPUT)] * (FAR - 1), resource(CONSTANT)]
    data = vgf_file(None, resources, None, [(FAR, FOUR, stored)])
    if is_flatbuffer:
        data = with_section(data, CONSTANTS, flatbuffer({0: [{0: ("I", FAR), 1: ("q", stored), 2: FOUR}]}))
    (constant,) = load(data).graphs[0].constants
    assert (constant.id, constant.sparsity_dimension, constant.head(4)) == ("mrt_257", sparsity, [1, 2, 3, 4])


@pytest.mark.parametrize(
    ("numbers", "names", "dropped"), [([1], "abc", {0, 2}), ([0], "a", set()), ([5], "ab", set()), ([0], "", set())]
)
def test_an_input_with_a_name_but_no_slot_was_dropped(numbers, names, dropped):
    sequence = {0: [segment()], 1: [{0: ("I", number)} for number in numbers], 2: slots([1]), 3: list(names)}
    assert load(with_section(vgf_file(), SEQUENCE, flatbuffer(sequence))).graphs[0].dropped_inputs == dropped


def test_the_oldest_version_is_0_3():
    assert load(vgf_file(minor=3)).version == "0.3.0"
    with pytest.raises(ReadError, match=r"byte 8: this is VGF 0\.2\.0.*convert the model again"):
        load(vgf_file(minor=2))


@pytest.mark.parametrize(
    ("make", "code", "message"),
    [
        (lambda: vgf_file(constants=[(2, b"")]), "index-range", "constant 0 names resource 2, but there are 2"),
        (lambda: vgf_file(outputs=[2]), "index-range", "resource 2 is used, but the table has 2 entries"),
        (lambda: vgf_file([SHADER], None, [shader_step([0], [1, 2])]), "index-range", "resource 2 is used"),
        (lambda: vgf_file(segments=[segment(module_index=1)]), "index-range", "runs module 1, but the table has 1"),
        (lambda: vgf_file(inputs=[]), "resource-unwritten", "resource 0 is read, but is no input"),
        (lambda: vgf_file([module(vgf.abs_module(), language=9)]), "module-missing", "has no code in this file"),
        (lambda: vgf_file([module(None) | {4: {0: ("I", [])}}]), "module-missing", "has no code in this file"),
        (lambda: vgf_file([module(None)]), "module-missing", "has no code in this file"),
        (lambda: vgf_file([module(vgf.abs_module(), is_graph=False)]), "binding-mismatch", "is a graph segment, but"),
        (lambda: vgf_file(segments=[segment([], bound=[0, 1])]), "binding-mismatch", "does not list resource 0"),
        (
            lambda: vgf_file(segments=[segment(bound=[0])], outputs=[0]),
            "binding-mismatch",
            "nothing to set 0 binding 1",
        ),
        (lambda: vgf_file(segments=[segment() | {3: [{0: slots([0, 1])[1:]}]}]), "binding-mismatch", "set 0 binding 0"),
        (lambda: vgf_file([SHADER], None, [shader_step([0], [1], bound=[1])]), "binding-mismatch", "lists resource 0"),
        (lambda: vgf_file(None, [resource(INPUT, (5,)), resource(OUTPUT)]), "type-mismatch", "resource is fp32[5]"),
        (lambda: vgf_file(None, [resource(4), resource(OUTPUT)]), "unknown-value", "category is unknown(4)"),
        (lambda: vgf.weighted_vgf(binding=()), "constant-unbound", "is bound to no data"),
        (lambda: vgf.weighted_vgf(binding=(1,)), "constant-unbound", "is bound to constant 1, but the table has 1"),
        (lambda: vgf.weighted_vgf(bytes(20), (5,)), "type-mismatch", "is fp32[4] in the module, but fp32[5]"),
        (lambda: vgf.weighted_vgf(shape=(-1,)), "unknown-value", "so its values are unknown"),
    ],
)
def test_each_fault_is_one_warning(make, code, message):
    (warning,) = load(make()).warnings
    assert (warning.code, message in warning.message) == (code, True)


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_scalar_in_the_table_is_a_vector_of_one_in_the_module(shape):
    code = vgf.Assembler((1,))
    result = code.op(vgf.ADD, code.x, code.constant("OpGraphConstantARM", code.tensor, 0))
    resources = [resource(kind, shape) for kind in (INPUT, OUTPUT, CONSTANT)]
    model = load(vgf_file([module(code.finish(result))], resources, [segment(constants=[0])], [(2, FOUR[:4])]))
    weight = model.operators[0].inputs[1]
    assert (weight.type.shape, weight.constant.head(1), model.warnings) == ((1,), [1], [])
    assert (weight.constant is model.graphs[0].constants[0]) == bool(shape)


@pytest.mark.parametrize(("declared", "stored", "shape"), [(None, (-1, 3), (None, 3)), ((2, 3), (-1, 3), (2, 3))])
def test_a_value_takes_the_sign_of_its_resource_and_the_dimensions_that_it_lacks(declared, stored, shape):
    code = vgf.Assembler()
    code.tensor = code.tensor_type(code.u32, declared) if declared else code.type("OpTypeTensorARM", code.u32)
    resources = [resource(kind, stored, vk_format=98) for kind in (INPUT, OUTPUT)]
    (operator,) = load(vgf_file([module(code.finish(code.op(vgf.ABS, code.x)))], resources)).operators
    assert [(each.type.dtype, each.type.shape) for each in operator.inputs + operator.outputs] == [
        ("uint32", shape)
    ] * 2


@pytest.mark.parametrize(("code", "is_graph"), [(module(vgf.abs_module()), True), (SHADER, False)])
def test_a_segment_may_read_a_constant_as_an_input(code, is_graph):
    resources = [resource(CONSTANT), resource(OUTPUT)]
    model = load(vgf_file([code], resources, [segment(is_graph=is_graph)], [(0, FOUR)], inputs=[]))
    assert (model.operators[0].inputs[0].constant.head(4), model.warnings) == ([1, 2, 3, 4], [])


def test_a_shader_may_read_what_its_segment_lists_as_neither_input_nor_output():
    resources = [resource(INPUT), resource(OUTPUT), resource(INPUT)]
    model = load(vgf_file([SHADER], resources, [shader_step([0], [1], bound=[1, 2, 0])], inputs=[0, 2]))
    (operator,) = model.operators
    assert reads(model) == [["mrt_2", "mrt_0"]]
    assert [each[1:5] for each in operator.shader.bindings] == [
        (False, True, None, 0),
        (False, False, 0, None),
        (True, False, 1, None),
    ]


def test_a_port_that_only_its_alias_binds_has_that_descriptor():
    resources = [resource(INPUT, alias=7), resource(OUTPUT), resource(INTERMEDIATE, alias=7), resource(INPUT)]
    resources += [resource(INPUT, alias=7), resource(CONSTANT)]
    step = shader_step([2, 4, 5], [1], bound=[1, 2, 4, 5])
    model = load(vgf_file([SHADER], resources, [step], [(5, FOUR)], inputs=[0, 3, 4]))
    assert [port.descriptors for port in model.inputs] == [((0, 1),), (), ((0, 2),)]


def test_an_alias_is_read_anew_only_after_a_write_to_its_group():
    resources = [resource(INPUT, alias=1), resource(OUTPUT), resource(INTERMEDIATE, alias=1)]
    steps = [([2], [1]), ([2], [1]), ([1], [2]), ([2, 0], [1]), ([1], [0]), ([2], [1])]
    model = load(vgf_file([SHADER], resources, [shader_step(*step) for step in steps]))
    assert reads(model) == [["mrt_2"], ["mrt_2"], ["mrt_1__2"], ["mrt_2__2", "mrt_0__2"], ["mrt_1__3"], ["mrt_2__3"]]
    assert codes(model) == []


def test_two_inputs_that_share_memory_stay_inputs():
    resources = [resource(INPUT, alias=1), resource(OUTPUT), resource(INPUT, alias=1)]
    model = load(vgf_file([SHADER], resources, [shader_step([0, 2], [1])], inputs=[0, 2]))
    assert reads(model) == [["mrt_0", "mrt_2"]]


def test_an_alias_is_read_anew_after_a_write_through_another():
    resources = [resource(INPUT, alias=1), resource(OUTPUT), resource(INTERMEDIATE, alias=1)]
    steps = [shader_step([2], [1]), shader_step([1], [0]), shader_step([2], [1])]
    model = load(vgf_file([SHADER], resources, steps))
    assert [operator.inputs[0].id for operator in model.operators] == ["mrt_0", "0__shader", "1__shader"]


def test_a_constant_may_be_an_output_of_the_model():
    model = load(
        vgf_file(None, [resource(INPUT), resource(OUTPUT), resource(CONSTANT)], None, [(2, FOUR)], outputs=[2])
    )
    assert (model.outputs[0].resource.origin.constant.head(4), model.warnings) == ([1, 2, 3, 4], [])


def test_a_value_keeps_its_type_if_its_resource_is_not_in_the_table():
    model = load(vgf_file(segments=[segment(outputs=[2])], outputs=[2]))
    assert (str(model.operators[0].outputs[0].type), codes(model)) == ("fp32[4]", ["index-range"])


def test_one_segment_never_has_its_constants_renumbered():
    resources = [resource(INPUT), resource(OUTPUT), resource(CONSTANT)]
    model = load(vgf_file([module(vgf.add_module(1))], resources, [segment() | {9: None}], [(2, FOUR)], minor=4))
    assert (model.operators[0].inputs[1].constant.stored, codes(model)) == (None, ["constant-unbound"])


def test_a_shader_has_the_offset_of_its_code():
    data = vgf_file([SHADER], None, [shader_step([0], [1])])
    assert load(data).operators[0].offset == data.index(b"void main")


@pytest.mark.parametrize("is_graph", [False, True])
def test_only_the_placeholder_of_a_shader_has_a_dispatch(is_graph):
    (placeholder,) = load(vgf_file(segments=[segment(module_index=1, is_graph=is_graph)])).operators
    assert ("dispatch" in placeholder.attributes) != is_graph


def test_what_runs_past_the_end_is_named_by_the_place_of_its_extent():
    data = bytearray(vgf_file(constants=[(0, FOUR), (1, FOUR)]))
    second = data.index(b"CONST00") + 16 + 24
    struct.pack_into("<Q", data, second + 8, 999)
    with pytest.raises(ReadError, match=f"byte {second}: a constant runs past"):
        load(bytes(data))
    with pytest.raises(ReadError, match="byte 64: the constants section runs past"):
        load(bytes(data[:-1]))


def test_a_shader_that_works_in_place_reads_the_input_and_writes_an_output():
    model = load(vgf_file([SHADER], None, [shader_step([0], [0], bound=[0])], outputs=[0]))
    assert reads(model) == [["mrt_0"]]
    assert [(each.id, each.role) for each in model.graphs[0].resources] == [("mrt_0", "input"), ("mrt_0__2", "output")]
