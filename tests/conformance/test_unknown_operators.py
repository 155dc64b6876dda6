"""An operator that claims to be TOSA, and is not, fails. Any other that we do not know makes the check partial."""

import json
from xml.etree import ElementTree

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import load
from tests.helpers.tosa import chain

MLIR = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
  %y = "{}"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}}"""


def spirv(number, instruction_set=b"TOSA.001000.1"):
    module = vgf.Assembler()
    return module.finish(module.op(number, module.x)).replace(b"TOSA.001000.1", instruction_set)


@pytest.mark.parametrize(
    "content",
    [
        MLIR.format("tosa.abss").encode(),
        chain(999),
        chain(0),
        spirv(999),
        spirv(vgf.ABS, b"TOSA.009000.1"),
        vgf.vgf_file([vgf.module(spirv(999))]),
    ],
    ids=["mlir", "tosa", "opcode 0", "spirv", "newer set", "vgf"],
)
def test_it_is_one_error(content):
    result = vgf_adapter.check(load(content))
    assert [(found.rule, found.severity) for found in result.findings] == [("operator.unknown", "error")]
    assert not result.complete


@pytest.mark.parametrize(
    "content", [MLIR.format("math.absf").encode(), spirv(vgf.ABS, b"Acme.Images.1")], ids=["dialect", "vendor set"]
)
def test_what_does_not_claim_to_be_tosa_passes_in_part(content):
    assert vgf_adapter.check(load(content)).verdict == "pass, in part"


def test_the_reports_for_ci_fail_too(cli, saved):
    saved(MLIR.format("tosa.abss"), "model.mlir")
    junit, sarif = (cli("check", "model.mlir", "--format", name) for name in ("junit", "sarif"))
    assert (junit.returncode, sarif.returncode) == (1, 1)
    failure = ElementTree.fromstring(junit.stdout).find(".//failure")
    assert "'tosa.abss' is in no version of TOSA that we know; did you mean 'abs'?" in failure.text
    (result,) = json.loads(sarif.out)["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("operator.unknown", "error")
