"""Tensors that an application dumped as bytes, in `--input` and `--expect`."""

import numpy as np
import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import load
from tests.helpers.program import Program
from tests.helpers.shaders import bound
from vgf_adapter.errors import UsageError

pytestmark = pytest.mark.vendor
X = np.arange(-6, 0, dtype="f4").reshape(2, 3)


def abs_vgf(shape=(2, 3), strides=()):
    module = vgf.Assembler(shape)
    resources = [bound(category, vgf.TENSOR, shape, strides) for category in (vgf.INPUT, vgf.OUTPUT)]
    return vgf.vgf_file([vgf.module(module.finish(module.op(vgf.ABS, module.x)))], resources)


def padded(array):
    return np.pad(array, [(0, 0), (0, 1)], constant_values=99).tobytes()


def test_a_packed_dump(saved):
    model, dump = load(abs_vgf()), saved(X.tobytes(), "x.bin")
    assert vgf_adapter.run(model, dump, expect=saved((-X).tobytes(), "y.bin")).passed
    assert not vgf_adapter.run(model, dump, expect=dump).passed
    assert vgf_adapter.run(model, dump, expect={model.operators[0].id: saved((-X).tobytes(), "y.bin")}).passed


@pytest.mark.parametrize("size", [32, 28])
def test_the_padding_of_strides_is_skipped_and_the_last_may_be_left_out(saved, size):
    dumps = saved(padded(X)[:size], "x.bin"), saved(padded(-X)[:size], "y.bin")
    result = vgf_adapter.run(load(abs_vgf(strides=(16, 4))), dumps[0], expect=dumps[1])
    assert result.passed
    assert result.numpy().tolist() == (-X).tolist()


@pytest.mark.parametrize(("option", "name"), [("inputs", "input 0 'x'"), ("expect", "output 0 'y'")])
def test_another_size_is_refused_by_name(saved, option, name):
    with pytest.raises(UsageError, match=rf"{name} is fp32\[2, 3\] with the strides .* 32 bytes, but .*d.bin has 24"):
        vgf_adapter.run(load(abs_vgf(strides=(16, 4))), **{option: saved(X.tobytes(), "d.bin")})


def test_a_programs_dump_is_in_the_order_of_its_memory(saved):
    plan = Program().method()
    channels_last = plan.input("fp32[1, 3, 2, 2]", fields={3: ("B", (0, 2, 3, 1))})
    memory = np.arange(12, dtype="f4").reshape(1, 2, 2, 3)
    result = vgf_adapter.run(load(plan.returns(channels_last)), saved(memory.tobytes(), "x.bin"))
    assert result.numpy().tolist() == memory.transpose(0, 3, 1, 2).tolist()
