"""No name in a model, or of a file, is printed as a command that a CI runner obeys."""

import json
import os
import re
from xml.etree import ElementTree

import pytest

import vgf_adapter
from tests.helpers.tosa import Region, chain, tosa_file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Windows allows no colon in a file's name")

NAME = "::error::made ##[error]up ###vso[task.complete]\n::warning::x"
FILE = "::error::made ##[error]up ##vso[task.complete].tosa"
COMMAND = re.compile(r"^\s*::|##\w*\[", re.MULTILINE)


@pytest.fixture(autouse=True)
def models(saved):
    region = Region()
    region.connect("ABS", [region.input("fp32[4]", NAME)], [region.tensor("fp32[4]", name=f" {NAME}")], location=NAME)
    saved(tosa_file(region.returns(f" {NAME}")), FILE)
    saved(chain("EXP"), "other.tosa")


@pytest.mark.parametrize(
    "command",
    [
        *(f"inspect FILE --format {name}" for name in ("text", "markdown", "json")),
        *(f"check FILE --target TOSA-1.0+INT --format {name}" for name in ("text", "markdown", "sarif", "junit")),
        *(f"diff FILE other.tosa --format {name}" for name in ("text", "markdown", "json", "html")),
        *(f"convert FILE -o - --format {name}" for name in ("json", "dot", "svg", "mlir")),
        pytest.param("run FILE", marks=pytest.mark.vendor),
        "convert other.tosa --overlay FILE",
        "diff other.tosa other.tosa NAME",
    ],
)
def test_nothing_printed_is_a_command(cli, command):
    done = cli(*({"FILE": FILE, "NAME": NAME}.get(word, word) for word in command.split()))
    assert "made" in done.out + done.err
    assert not COMMAND.search(f"{done.out}\n{done.err}")


def test_programs_still_read_the_exact_names(cli, saved):
    (report,) = json.loads(cli("inspect", FILE, "--format", "json").out)["files"]
    assert (report["path"], report["inputs"][0]["name"]) == (FILE, NAME)
    assert json.loads(cli("convert", FILE, "-o", "-").out)["label"] == FILE
    assert ElementTree.fromstring(cli("check", FILE, "--format", "junit").stdout)[0][0].get("name") == FILE
    exported = saved(cli("convert", FILE, "-o", "-", "--format", "mlir").stdout, "m.mlir")
    assert vgf_adapter.inspect(exported).inputs[0].name == NAME
