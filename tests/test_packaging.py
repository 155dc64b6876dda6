"""The package as users install it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

import vgf_adapter
from tests.helpers.action import Runner
from tests.helpers.graphs import DATA, EXAMPLE, ROOT
from tests.helpers.repository import commit_all, copy_of_the_project
from vgf_adapter.vendor_tools.catalogue import TOOLS
from vgf_adapter.vendor_tools.locating import find

LIGHT_INSTALL_BYTES = 170_000_000
EVERY_COMMAND = [
    ["inspect", EXAMPLE, "--weights"],
    ["check", EXAMPLE, "--advice", "--target", EXAMPLE.with_name("device.toml")],
    *(["convert", EXAMPLE, "-o", f"out.{extension}"] for extension in ("json", "html", "svg", "tosa", "mlir")),
    ["convert", DATA / "mlir" / "bytecode_2026_5.mlirbc", "-o", "packed.json", "--compress"],
    ["convert", DATA / "programs" / "cnn_int8.pte", "-o", "program.json", "--decoder", "tools"],
    ["diff", EXAMPLE, EXAMPLE, "-o", "diff.html"],
    ["extract", EXAMPLE, "-o", "parts"],
    ["run", EXAMPLE, "--seed", "0"],
    ["tools", "status"],
]


def run(*command, **options):
    done = subprocess.run([str(part) for part in command], check=False, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.install
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_converts(tmp_path, way):
    source, site = copy_of_the_project(tmp_path / "source"), tmp_path / "site"
    if way == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", source)
        (wanted,) = (source / "dist").glob("*-py3-none-any.whl")
    else:
        commit_all(source)
        wanted = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "-t", site, wanted)

    def shipped(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    resources = {"resources" / path for path in shipped(ROOT / "resources")}
    assert shipped(site / "vgf_adapter") == shipped(ROOT / "vgf_adapter") | resources
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import vgf_adapter.resources as r; print(r.__file__)", **options)
    program = shutil.which("vgf-adapter", path=site / "bin")
    assert json.loads(run(program, "convert", EXAMPLE, "-o", "-", **options)) == vgf_adapter.convert(EXAMPLE)


@pytest.mark.install
@pytest.mark.vendor
@pytest.mark.skipif(not os.environ.get("VGF_ADAPTER_TEST_EVERYTHING"), reason="it downloads every dependency")
def test_the_light_install_is_small_and_every_command_works(tmp_path, monkeypatch):
    """The install is made by the GitHub Action's own step, which runs the documented command."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for tool in TOOLS:
        monkeypatch.setenv(tool.variable, find(tool).path)
    runner = Runner(tmp_path, action_path=copy_of_the_project(tmp_path / "source"))
    installed = runner.run("install")
    assert installed.returncode == 0, installed.stderr
    assert sum(path.lstat().st_size for path in (tmp_path / "temp").rglob("*")) < LIGHT_INSTALL_BYTES

    program = runner.output("program")
    for arguments in EVERY_COMMAND:
        run(program, *arguments, cwd=tmp_path)
    assert "vgf" in served_extensions(program, tmp_path)
    commands = {
        line.split()[0] for line in run(program, "--help").split("Commands:\n")[1].split("\n\n")[0].splitlines()
    }
    assert commands == {"view", *(arguments[0] for arguments in EVERY_COMMAND)}


def served_extensions(program, folder):
    """The file extensions that `view` tells its page of."""
    command = [program, "view", EXAMPLE, "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(line.strip() for line in server.stdout if line.startswith("http://127.0.0.1"))
            browser = build_opener(ProxyHandler({}))
            with browser.open(address.replace("/?", "/api/v1/get_extensions?")) as answer:
                return {name for extension in json.load(answer) for name in extension.get("fileExts", [])}
        finally:
            server.terminate()


def test_every_public_name_loads():
    assert all(getattr(vgf_adapter, name).__name__ == name for name in vgf_adapter.__all__)
