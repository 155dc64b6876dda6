"""Running on Vulkan. NumPy and the reference model are the oracles."""

import os

import numpy as np
import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, load
from tests.helpers.in_process import command
from tests.helpers.program import Program
from tests.helpers.shaders import (
    BUFFERS,
    GAIN,
    RGBA_FORMAT,
    SAMPLED_IMAGE,
    STORAGE_IMAGE,
    bound,
    gain_vgf,
    glsl_module,
    shader_segment,
    shader_vgf,
    subtraction_vgf,
)
from vgf_adapter.errors import ToolError, UsageError
from vgf_adapter.vendor_tools.catalogue import SCENARIO_RUNNER

on_vulkan = pytest.mark.vulkan
X = np.array([1, 2, 4, 8], "f4")
NEAREST, LINEAR = 0, 1
REPEAT, CLAMP_TO_EDGE, CLAMP_TO_BORDER = 0, 2, 3


def floats(*numbers):
    return np.array(numbers, "f4")


def sampling_vgf(sampler):
    """Samples a row of four pixels a quarter of a pixel to the right of each centre, into an image."""
    declarations = "layout(binding = 0) uniform sampler2D x; layout(binding = 1, rgba32f) uniform writeonly image2D y;"
    body = "imageStore(y, ivec2(i, 0), textureLod(x, vec2((float(i) + 0.75) / 4.0, 0.5), 0.0));"
    image = {"shape": (1, 1, 4, 4), "vk_format": RGBA_FORMAT}
    resources = [bound(vgf.INPUT, SAMPLED_IMAGE, sampler=sampler, **image), bound(vgf.OUTPUT, STORAGE_IMAGE, **image)]
    return load(shader_vgf(declarations, body, resources))


def two_gains():
    resources = [bound(vgf.INPUT), bound(vgf.INTERMEDIATE), bound(vgf.OUTPUT)]
    segments = [shader_segment(name="first"), shader_segment((1,), (2,), name="second")]
    module = glsl_module(BUFFERS + GAIN, "y[i] = x[i] * gain + bias;")
    return load(vgf.vgf_file([module], resources, segments, outputs=(2,)))


@on_vulkan
def test_auto_takes_vulkan_for_a_shader_and_names_the_device():
    result = vgf_adapter.run(load(shader_vgf()), X)
    assert result.numpy().tolist() == [8, 4, 2, 1]
    assert result.device
    assert any(result.device in note for note in result.notes)


@on_vulkan
@pytest.mark.vendor
@pytest.mark.parametrize(
    "name", ["small_cnn_int8.vgf", "small_cnn_int8.pte", "constant_bindings_remapped.vgf", "rank0_v0_11.vgf"]
)
def test_both_backends_give_the_same(name):
    reference, found = (vgf_adapter.run(DATA / name, backend=backend) for backend in ("auto", "vulkan"))
    assert (reference.device, reference.unmeasured) == (None, ())
    assert len(found.tensors) + len(found.unmeasured) >= len(reference.tensors)
    for position in range(len(reference.outputs)):
        np.testing.assert_allclose(found.numpy(position), reference.numpy(position), rtol=1e-5, strict=True)


@on_vulkan
@pytest.mark.vendor
def test_a_dynamic_graph_is_given_its_sizes():
    model = load("dynamic_dims_v0_11.vgf")
    shapes = [tuple(size or 2 for size in port.type.shape) for port in model.inputs]
    reference, found = (vgf_adapter.run(model, input_shapes=shapes, backend=each) for each in ("reference", "vulkan"))
    np.testing.assert_allclose(found.numpy(), reference.numpy(), rtol=1e-5, strict=True)


@on_vulkan
@pytest.mark.parametrize(
    ("sampler", "wanted"),
    [
        ((NEAREST, NEAREST, REPEAT, REPEAT, 0), [1, 2, 4, 8]),
        ((NEAREST, LINEAR, REPEAT, REPEAT, 0), [1.25, 2.5, 5, 6.25]),
        ((LINEAR, LINEAR, CLAMP_TO_EDGE, CLAMP_TO_EDGE, 0), [1.25, 2.5, 5, 8]),
        ((LINEAR, LINEAR, CLAMP_TO_BORDER, CLAMP_TO_BORDER, 0), [1.25, 2.5, 5, 6]),
    ],
)
def test_an_image_is_sampled_as_the_file_says(sampler, wanted):
    found = vgf_adapter.run(sampling_vgf(sampler), np.repeat(X, 4).reshape(1, 1, 4, 4)).numpy()
    np.testing.assert_allclose(found[0, 0, :, 0], wanted, atol=0.05)


@pytest.mark.parametrize("sampler", [None, (LINEAR, LINEAR, REPEAT, CLAMP_TO_EDGE, 0)])
def test_a_sampler_that_cannot_be_passed_on_is_refused(sampler):
    with pytest.raises(UsageError, match="samples the image at set 0 binding 0"):
        vgf_adapter.run(sampling_vgf(sampler))


@on_vulkan
def test_a_buffer_has_its_strides_and_an_output_may_be_an_alias():
    resources = [
        bound(vgf.INPUT, shape=(2, 2), strides=(12, 4)),
        bound(vgf.INTERMEDIATE, alias=0),
        bound(vgf.OUTPUT, vgf.TENSOR, (2,), (8,), alias=0),
    ]
    model = vgf.vgf_file([glsl_module(BUFFERS, "y[i] = x[i + 1u];")], resources, [shader_segment()], outputs=(2,))
    # The shader sees 1 2 0 4 8 0, and so writes 2 0 4 8.
    assert vgf_adapter.run(load(model), X.reshape(2, 2)).numpy().tolist() == [2, 4]


@on_vulkan
def test_a_delegate_gets_its_arguments_by_the_numbers_of_its_slots():
    plan = Program().method()
    program = plan.returns(plan.delegate(subtraction_vgf((2, 0)), [plan.input("fp32[4]") for _ in "abc"], "fp32[4]"))
    assert vgf_adapter.run(load(program), [X, 100 * X, 3 * X]).numpy().tolist() == (2 * X).tolist()


@on_vulkan
def test_each_segment_gets_its_own_push_constants(saved):
    given = [
        f"second={saved(floats(10, 0).tobytes(), 'second.bin')}",
        f"0={saved(floats(2, 1).tobytes(), 'first.bin')}",
    ]
    assert vgf_adapter.run(two_gains(), X, push_constants=given).numpy().tolist() == ((X * 2 + 1) * 10).tolist()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, r"reads push constants \(8 bytes: fp32 gain at 0, fp32 bias at 4\).*--push-constants FILE"),
        (floats(1), "has 4 bytes"),
        (bytes(20), "has 20 bytes"),
        (np.array([2.0, 1.0]), "is float64"),
        (np.array([2, 1], "i4"), "is int32"),
        ({"other": bytes(8)}, "'other' is not one segment"),
        ([bytes(8), bytes(8)], "given twice"),
    ],
)
def test_push_constants_that_do_not_fit_are_refused(given, words):
    with pytest.raises(UsageError, match=words):
        vgf_adapter.run(load(gain_vgf()), push_constants=given)


def test_members_of_two_types_take_no_array_of_one():
    model = load(shader_vgf(BUFFERS + GAIN.replace("float bias", "int bias"), "y[i] = x[i] * gain + bias;"))
    for dtype in ("f4", "i4"):
        with pytest.raises(UsageError, match="give each member its own type"):
            vgf_adapter.run(model, X, push_constants=np.array([2, 1], dtype))


@on_vulkan
def test_a_structured_array_gives_each_member_its_type():
    model = load(shader_vgf(BUFFERS + GAIN.replace("float bias", "int bias"), "y[i] = x[i] * gain + bias;"))
    assert vgf_adapter.run(model, X, push_constants=np.array((2, 1), "f4,i4")).numpy().tolist() == (X * 2 + 1).tolist()


def test_push_constants_must_be_for_one_shader():
    with pytest.raises(UsageError, match="give SEGMENT=FILE for each of 0, 1"):
        vgf_adapter.run(two_gains(), push_constants=bytes(8))
    with pytest.raises(UsageError, match="no shader of the model reads any"):
        vgf_adapter.run(load(shader_vgf()), push_constants=bytes(8))


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (shader_vgf(), {"backend": "reference"}, "only --backend vulkan"),
        (shader_vgf(), {"backend": "metal"}, "not 'metal'"),
        ("small_cnn_int8.tosa", {"backend": "vulkan"}, "Vulkan needs a VGF"),
        ("shader_placeholder.vgf", {}, "whose code the application supplies"),
        (gain_vgf(ranges=[(0, 4)]), {"push_constants": bytes(8)}, "container.push-range"),
        (shader_vgf(resources=[bound(vgf.INPUT, vgf.TENSOR), bound(vgf.OUTPUT)]), {}, "container.descriptor-type"),
    ],
    ids=range(6),
)
def test_what_cannot_run_is_named(source, options, words):
    with pytest.raises(UsageError, match=words):
        vgf_adapter.run(load(source), **options)


@pytest.mark.parametrize("option", ["keep", "expect"])
def test_a_tensor_inside_a_segment_cannot_be_asked_for(option):
    model = load("small_cnn_int8.vgf")
    inner = model.operators[1].id
    with pytest.raises(UsageError, match=f"--{option}: {inner} lies inside a segment"):
        vgf_adapter.run(model, backend="vulkan", **{option: inner if option == "keep" else {inner: X}})


@on_vulkan
def test_the_compilers_complaint_is_passed_on():
    with pytest.raises(ToolError, match=r"at segment 0, .*'nonsense' : undeclared identifier"):
        vgf_adapter.run(load(shader_vgf(body="y[i] = nonsense;")))


@on_vulkan
def test_status_names_the_device_or_the_package(monkeypatch, tmp_path, capsys):
    command("tools", "status")
    assert " ".join(capsys.readouterr().out.split()).count("Vulkan driver found") == 1
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    command("tools", "status")
    assert "no Vulkan driver was found" in capsys.readouterr().out
    with pytest.raises(ToolError, match="no Vulkan driver was found"):
        vgf_adapter.run(load(shader_vgf()))


@on_vulkan
@pytest.mark.skipif(os.name != "posix", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("kill -SEGV $$", "crashed with signal 11"),
        ("sleep 60", "was stopped after"),
        ("true", "without writing all of"),
    ],
)
def test_a_runner_that_crashes_hangs_or_writes_nothing(saved, monkeypatch, tmp_path, script, words):
    runner = saved(f'#!/bin/sh\n[ "$1" = --version ] && echo version 0.11.0 && exit\n{script}\n', "scenario-runner")
    runner.chmod(0o755)
    monkeypatch.setenv(SCENARIO_RUNNER.variable, str(runner))
    monkeypatch.setenv("VGF_ADAPTER_TOOL_TIMEOUT", "2" if "sleep" in script else "60")
    mine = saved("mine", "out/notes.txt")
    with pytest.raises(ToolError, match=words):
        vgf_adapter.run(load(shader_vgf()), output=tmp_path / "out")
    assert mine.read_text() == "mine"


@on_vulkan
def test_diff_and_samples_run_shaders_too():
    old, new = load(shader_vgf(body="y[i] = x[i] * 2.0;")), load(gain_vgf())
    samples = np.stack([X, -X])
    numerics = vgf_adapter.diff(old, new, samples=samples, push_constants=floats(2, 0.5)).numerics
    assert (numerics.samples, numerics.outputs[0].largest_error) == (2, 0.5)
    assert any("The Vulkan device was" in note for note in numerics.notes)
    assert vgf_adapter.run(old, samples=samples).numpy().tolist() == (2 * samples).tolist()


@on_vulkan
def test_a_shader_finds_what_an_earlier_one_left_in_its_output():
    buffers = BUFFERS.replace("writeonly ", "")
    modules = [glsl_module(buffers, "y[i] = x[i];"), glsl_module(buffers, "y[i] += 10.0 * x[i];")]
    segments = [shader_segment(), shader_segment(module_index=1, groups=2)]
    model = vgf.vgf_file(modules, [bound(vgf.INPUT), bound(vgf.OUTPUT)], segments)
    assert vgf_adapter.run(load(model), X).numpy().tolist() == [11, 22, 4, 8]
