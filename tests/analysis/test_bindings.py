"""`inspect --bindings`"""

import json

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, load
from tests.helpers.in_process import command
from tests.helpers.program import Program
from tests.helpers.shaders import bound, gain_vgf, shader_vgf, subtraction_vgf


def inspected(source, **options):
    return vgf_adapter.inspect(load(source), bindings=True, **options)


def test_each_descriptor_of_a_model_with_images():
    """The answers are those of vgf_dump and spirv-dis."""
    result = inspected("grid_sample_fp32_debug.vgf")
    assert [(row.segment, row.binding, row.resource, row.bytes, row.alias_group) for row in result.bindings] == [
        *[(0, 0, 3, 12288, None), (0, 1, 4, 16384, 0), (0, 2, 5, 8192, None)],
        *[(1, 0, 6, 16384, 0), (1, 1, 5, 8192, None), (1, 2, 7, 16384, 1)],
        *[(2, 3, 8, 16384, 1), (2, 4, 9, 12288, None)],
    ]
    assert result.bindings[3].sampler["mag_filter"] == "VK_FILTER_LINEAR"
    assert {"GraphARM", "ImageQuery"} <= set(result.spirv.capabilities)
    assert "SPV_ARM_tensors" in result.spirv.extensions


def test_bytes_count_the_padding_of_strides():
    resources = [bound(vgf.INPUT, shape=(2, 3), strides=(16, 4)), bound(vgf.OUTPUT)]
    assert [(row.strides, row.bytes) for row in inspected(shader_vgf(resources=resources)).bindings] == [
        ((16, 4), 32),
        (None, 16),
    ]


def test_a_dynamic_size_is_unknown_until_it_is_given():
    model = load("dynamic_dims_v0_11.vgf")
    assert inspected("dynamic_dims_v0_11.vgf").bindings[0].bytes is None
    shapes = [tuple(size or 2 for size in port.type.shape) for port in model.inputs]
    first = inspected("dynamic_dims_v0_11.vgf", input_shapes=shapes).bindings[0]
    assert first.shape == shapes[0]
    assert first.bytes


@pytest.mark.parametrize(("slots", "names"), [((0, 1), "ab"), ((1, 0), "ab"), ((2, 0), "abc")])
def test_an_argument_goes_to_the_slot_with_its_number(slots, names):
    plan = Program().method()
    program = plan.returns(
        plan.delegate(subtraction_vgf(slots, names), [plan.input("fp32[4]") for _ in names], "fp32[4]")
    )
    ports = [port for row in inspected(program).bindings for port in row.ports]
    assert [(port.argument, port.name) for port in ports] == [*((at, names[at]) for at in slots), (len(names), "y")]
    assert [port.tensor for port in ports[:2]] == [f"input_{at}" for at in slots]


def test_the_reports(saved, capsys):
    path = saved(gain_vgf(ranges=[(0, 16)]), "gain.vgf")
    assert command("inspect", path, "--bindings") == 0
    text = capsys.readouterr().out
    for words in ("8 bytes: fp32 gain at 0", "offset 0, size 16", "storage buffer", "32 B in 2 allocations"):
        assert words in text
    command("inspect", path, "--bindings", "--format", "json")
    (ranged,) = json.loads(capsys.readouterr().out)["files"][0]["push_constants"]
    assert (ranged["segment"], ranged["offset"], ranged["size"]) == (0, 0, 16)
    command("inspect", path, "--format", "json")
    assert "bindings" not in json.loads(capsys.readouterr().out)["files"][0]
    command("inspect", DATA / "small_cnn_int8.tosa", "--bindings")
    assert "Bindings: none" in capsys.readouterr().out
