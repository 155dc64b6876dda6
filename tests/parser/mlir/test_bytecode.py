"""Bytecode opens through Arm's `tosa-opt`."""

import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.mlir import MLIR_DATA
from vgf_adapter import ToolError
from vgf_adapter.vendor_tools import locating
from vgf_adapter.vendor_tools.catalogue import TOSA_OPT

BYTECODE = sorted(MLIR_DATA.glob("*.mlirbc"))


@pytest.mark.vendor
@pytest.mark.parametrize("decoder", ["native", "tools"])
@pytest.mark.parametrize("path", BYTECODE, ids=lambda path: path.stem)
def test_bytecode_is_the_model_that_arms_tools_make_of_it(path, decoder):
    model, twin = vgf_adapter.load(path, decoder=decoder), load(path.with_suffix(".tosa"))
    changes = vgf_adapter.diff(model, twin)
    assert (changes.added, changes.removed, changes.changed) == ((), (), ())
    assert len(model.operators) == len(twin.operators) > 0
    assert {operator.line for operator in model.operators} == {None}


@pytest.mark.vendor
def test_cut_bytecode_gives_the_tools_message():
    with pytest.raises(ToolError, match=r"tosa-opt failed: .*error.*print it as text"):
        load(BYTECODE[0].read_bytes()[:200])


def test_without_the_tool_one_line_says_what_to_run(tmp_path, monkeypatch):
    monkeypatch.setattr(locating, "checkout_folder", lambda: None)
    monkeypatch.setattr(locating, "user_folder", lambda: tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(TOSA_OPT.variable, raising=False)
    with pytest.raises(
        ToolError, match="MLIR bytecode, and tosa-opt is not installed; run `vgf-adapter tools install`"
    ):
        load(BYTECODE[0])
    assert load(MLIR_DATA / "dict_conv_int8.mlir").operators
