"""Runs that are too large. No test here can make a large file: each looks only at the refusal."""

import shutil

import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.tosa import chain
from vgf_adapter.errors import UsageError
from vgf_adapter.execution import obstacles
from vgf_adapter.execution.interface import entry_to_run

VAST = "tensor<100000x100000xf32>"


def test_a_vast_splat_is_refused(saved):
    splat = f'%c = "tosa.const"() <{{values = dense<1.0> : {VAST}}}> : () -> {VAST}'
    model = vgf_adapter.load(saved(f"func.func @main() -> {VAST} {{\n{splat}\nreturn %c : {VAST}\n}}", "m.mlir"))
    with pytest.raises(UsageError, match=r"takes 37\.3 GiB, and the limit"):
        obstacles.require_room(entry_to_run(model))


def test_a_run_that_needs_more_than_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(obstacles, "_memory", lambda: 8191)
    with pytest.raises(UsageError, match=r"at least 8\.0 KiB, .* of memory"):
        vgf_adapter.run(load(chain("IDENTITY", type_text="int8[1024]")))


@pytest.mark.vendor
def test_only_the_tensors_that_wait_count_against_the_disk(monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=4096)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    model = load(chain(*["ABS"] * 9, type_text="fp32[256]"))
    result = vgf_adapter.run(model)
    assert result.passed
    with pytest.raises(UsageError, match=r"at least 10\.0 KiB, and there is 4\.0 KiB free"):
        vgf_adapter.diff(model, model, inputs=result.numpy())
