"""Descriptor types and push constants, which Vulkan needs to be right and does not always report."""

import shutil
import subprocess

import pytest

import vgf_adapter
from tests.conftest import missing
from tests.helpers import vgf
from tests.helpers.graphs import attributes, load, nodes
from tests.helpers.shaders import (
    BUFFER,
    BUFFERS,
    SAMPLED_IMAGE,
    STORAGE_IMAGE,
    UNIFORM_BUFFER,
    bound,
    gain_vgf,
    shader_segment,
    shader_vgf,
)


def rules(source):
    return [each.rule for each in vgf_adapter.check(load(source)).findings if each.rule.startswith("container.")]


def assembled(declarations, pointee, storage, decorations=""):
    """A compute shader that uses one variable, `%v`."""
    if not shutil.which("spirv-as"):
        missing("spirv-as")
    text = f"""OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        {decorations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %f = OpTypeFloat 32
        %u = OpTypeInt 32 0
        {declarations}
        %pointer = OpTypePointer {storage} {pointee}
        %v = OpVariable %pointer {storage}
        %main = OpFunction %void None %signature
        %start = OpLabel
        %loaded = OpLoad {pointee} %v
        OpReturn
        OpFunctionEnd"""
    return subprocess.run(["spirv-as", "-", "-o", "-"], input=text.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize("descriptor", [BUFFER, STORAGE_IMAGE])
def test_a_graph_takes_only_tensors(descriptor):
    assert rules(vgf.vgf_file()) == []
    resources = [vgf.resource(vgf.INPUT), bound(vgf.OUTPUT, descriptor)]
    assert rules(vgf.vgf_file(resources=resources)) == ["container.descriptor-type"]


@pytest.mark.parametrize(
    ("declared", "storage", "decoration", "fitting"),
    [
        ("%t = OpTypeStruct %f", "StorageBuffer", "OpDecorate %t Block", BUFFER),
        ("%t = OpTypeStruct %f", "Uniform", "OpDecorate %t BufferBlock", BUFFER),
        ("%t = OpTypeStruct %f", "Uniform", "OpDecorate %t Block", UNIFORM_BUFFER),
        ("%t = OpTypeImage %f 2D 0 0 0 2 Rgba32f", "UniformConstant", "", STORAGE_IMAGE),
        ("%t = OpTypeImage %f 2D 0 0 0 1 Unknown", "UniformConstant", "", SAMPLED_IMAGE),
        ("%i = OpTypeImage %f 2D 0 0 0 1 Unknown\n%t = OpTypeSampledImage %i", "UniformConstant", "", SAMPLED_IMAGE),
    ],
)
def test_the_descriptor_type_that_spirv_takes(declared, storage, decoration, fitting):
    code = assembled(declared, "%t", storage, f"OpDecorate %v DescriptorSet 0\nOpDecorate %v Binding 0\n{decoration}")
    for given in (BUFFER, UNIFORM_BUFFER, STORAGE_IMAGE, SAMPLED_IMAGE, vgf.TENSOR):
        resources = [bound(vgf.INPUT, given), bound(vgf.OUTPUT)]
        found = rules(vgf.vgf_file([vgf.module(code, is_graph=False)], resources, [shader_segment()]))
        assert found == ([] if given == fitting else ["container.descriptor-type"])


def test_glsl_is_judged_unless_it_is_conditional():
    resources = [bound(vgf.INPUT, vgf.TENSOR), bound(vgf.OUTPUT)]
    assert rules(shader_vgf()) == []
    assert rules(shader_vgf(resources=resources)) == ["container.descriptor-type"]
    assert rules(shader_vgf(f"#ifdef A\n{BUFFERS}#endif\n", resources=resources)) == []


@pytest.mark.parametrize(
    ("ranges", "found"),
    [
        ([(0, 8)], []),
        ([(0, 16)], []),
        ([(0, 4)], ["container.push-range"]),
        ([(4, 8)], ["container.push-range"]),
        ([(0, 8, 0x10)], ["container.push-range"]),
        ([], ["container.no-push-range"]),
    ],
)
def test_a_range_must_hold_the_block(ranges, found):
    assert rules(gain_vgf(ranges=ranges)) == found
    assert vgf_adapter.check(load(gain_vgf(ranges=ranges))).passed == ("container.push-range" not in found)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ("float a; vec3 b; int c;", "32 bytes: fp32 a at 0, fp32[3] b at 16, int32 c at 28"),
        ("layout(offset = 8) uvec2 a[2];", "16 bytes: uint32[2, 2] a at 8"),
        ("float a, b;", "a block of unknown size"),
        ("Mine a;", "a block of unknown size"),
    ],
)
def test_a_glsl_block_is_laid_out_by_std430(members, words):
    (shader,) = load(shader_vgf(f"{BUFFERS}layout(push_constant) uniform P {{ {members} }};")).operators
    assert shader.attributes["push_constant_block"] == words


@pytest.mark.parametrize(("order", "size"), [("ColMajor", 16 + 16 + 12), ("RowMajor", 16 + 2 * 16 + 8)])
def test_a_spirv_block_ends_with_its_last_number(order, size):
    types = "%two = OpConstant %u 2\n%a = OpTypeArray %u %two\n%c = OpTypeVector %f 3\n%m = OpTypeMatrix %c 2"
    members = ["0 Offset 0", "1 Offset 16", "1 MatrixStride 16", f"1 {order}"]
    decorations = "\n".join(["OpDecorate %a ArrayStride 4", *(f"OpMemberDecorate %t {each}" for each in members)])
    (shader,) = load(assembled(f"{types}\n%t = OpTypeStruct %a %m", "%t", "PushConstant", decorations)).operators
    assert shader.attributes["push_constant_block"] == f"{size} bytes: uint32[2] at 0, fp32[2, 3] at 16"


def test_the_graph_and_diff_have_push_constants_in_words():
    shown = attributes(nodes(gain_vgf())["0__shader"])
    assert shown["push_constant_block"] == "8 bytes: fp32 gain at 0, fp32 bias at 4"
    assert shown["push_constants"].startswith("no range")
    changes = vgf_adapter.diff(load(gain_vgf(ranges=[(0, 8)])), load(gain_vgf(ranges=[(0, 16)])))
    assert "offset 0, size 16, compute stage" in repr(changes.changed)
    assert "PushConstantRange" not in repr(changes.changed)


def test_a_range_on_a_graph_is_a_warning_and_a_difference():
    with_range = vgf.vgf_file(segments=[vgf.segment() | {8: shader_segment(ranges=[(0, 4)])[8]}])
    assert rules(with_range) == ["container.graph-push-constants"]
    assert not vgf_adapter.diff(load(vgf.vgf_file()), load(with_range)).identical
