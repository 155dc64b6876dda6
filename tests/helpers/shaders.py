"""VGFs that hold one GLSL shader, with its inputs and then its output bound in order."""

from tests.helpers import vgf
from tests.helpers.flat import flatbuffer

SAMPLED_IMAGE, STORAGE_IMAGE, UNIFORM_BUFFER, BUFFER = 1, 3, 6, 7
RGBA_FORMAT = 109
GLSL = 2
BUFFERS = """
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
"""
GAIN = "layout(push_constant) uniform P { float gain; float bias; };"


def bound(category, descriptor=BUFFER, shape=(4,), strides=(), sampler=None, **options):
    """`sampler` is Vulkan's numbers for the two filters, the two address modes and the border colour."""
    table = vgf.resource(category, shape, **options) | {0: ("I", descriptor), 3: {0: ("q", shape), 1: ("q", strides)}}
    return table | ({4: ("B", 1), 5: {field: ("I", each) for field, each in enumerate(sampler)}} if sampler else {})


def glsl_module(declarations, body):
    head = "#version 450\nlayout(local_size_x = 1) in;\n"
    code = f"{head}{declarations}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
    return vgf.module(code.encode(), GLSL, is_graph=False)


def shader_segment(inputs=(0,), outputs=(1,), ranges=(), groups=4, **options):
    """A range is (offset, size), and perhaps its stage flags."""
    tables = [{0: ("I", (*flags, 0x20)[0]), 1: ("I", offset), 2: ("I", size)} for offset, size, *flags in ranges]
    return vgf.segment(inputs, outputs, is_graph=False, **options) | {7: ("I", (groups, 1, 1)), 8: tables}


def shader_vgf(declarations=BUFFERS, body="y[i] = x[3u - i];", resources=None, **options):
    resources = resources or [bound(vgf.INPUT), bound(vgf.OUTPUT)]
    return vgf.vgf_file([glsl_module(declarations, body)], resources, [shader_segment(**options)])


def gain_vgf(**options):
    return shader_vgf(BUFFERS + GAIN, "y[i] = x[i] * gain + bias;", **options)


def subtraction_vgf(slots, names="abc"):
    """Takes resource 1 from resource 0. `slots` are their numbers among the inputs' names."""
    declarations = "".join(f"layout(binding = {at}) buffer B{at} {{ float v{at}[]; }};" for at in range(3))
    segment = shader_segment((0, 1), (2,))
    resources = [bound(vgf.INPUT), bound(vgf.INPUT), bound(vgf.OUTPUT)]
    data = vgf.vgf_file([glsl_module(declarations, "v2[i] = v0[i] - v1[i];")], resources, [segment])
    inputs = [{0: ("I", number), 1: ("I", index)} for index, number in enumerate(slots)]
    sequence = flatbuffer({0: [segment], 1: inputs, 2: vgf.slots([2]), 3: list(names), 4: ["y"]})
    # The header's second section is the sequence.
    return data[:32] + len(data).to_bytes(8, "little") + len(sequence).to_bytes(8, "little") + data[48:] + sequence
