"""The examples in the docs run, and their links and generated parts are current."""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.conftest import missing
from tests.helpers.graphs import DATA, EXAMPLE, ROOT
from tests.helpers.repository import copy_of_the_project
from vgf_adapter.conformance.target_file import read_target_file

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}
BLOCKS = [block for text in TEXTS.values() for block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.M)]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(language):
    return [text for kind, text in BLOCKS if kind == language]


def installs(line):
    return "install" in shlex.split(line, comments=True)


def each_block(language):
    """The blocks as parameters, each marked with what its commands need."""
    needs = {"vendor": r"vgf-adapter run |--samples", "vulkan": "--push-constants"}
    cases = []
    for block in blocks(language):
        marks = [getattr(pytest.mark, mark) for mark, pattern in needs.items() if re.search(pattern, block)]
        cases.append(pytest.param(block, marks=marks, id=block.partition("\n")[0]))
    return pytest.mark.parametrize("block", cases)


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(EXAMPLE.parent, tmp_path / "examples")
    shutil.copytree(DATA, tmp_path / "tests" / "data")
    (tmp_path / "times.csv").write_text(blocks("csv")[0], encoding="utf-8")
    return tmp_path


def view(arguments, folder):
    """Starts the server, and fetches its page."""
    command = [sys.executable, "-u", "-m", "vgf_adapter", *arguments, "--no-browser", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line.strip() for line in server.stdout if line.startswith("http://127.0.0.1"))
            with build_opener(ProxyHandler({})).open(address) as answer:
                assert b"<html" in answer.read()
        finally:
            server.terminate()
        assert not re.search("error|warning", server.stderr.read())


@pytest.fixture
def typed(cli, clone):
    """Runs a line of the docs, holds it to the exit status that it states, and gives what it printed."""

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "python":
            return subprocess.check_output([sys.executable, *arguments], cwd=clone, text=True)
        assert program == "vgf-adapter"
        if arguments[0] == "view":
            return view(arguments, clone)
        if re.search(r"\.(svg|png|pdf)", line) and not shutil.which("dot"):
            missing("Graphviz")
        done = cli(*arguments)
        assert done.returncode == int(line.endswith("# exits with 1")), done.err
        return done.out

    return run


@each_block("sh")
def test_commands(typed, block):
    for line in block.splitlines():
        if not installs(line):
            typed(line)


@pytest.mark.install
@pytest.mark.skipif(not os.environ.get("VGF_ADAPTER_TEST_EVERYTHING"), reason="it downloads every dependency")
@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can a test move the user's folder")
def test_the_commands_that_install(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    lines = [line for block in blocks("sh") for line in block.splitlines() if installs(line)]
    script = "\n".join([*lines, f"vgf-adapter run {shlex.quote(str(EXAMPLE))}", "command -v vgf-adapter"])
    source = copy_of_the_project(tmp_path / "source")
    printed = subprocess.check_output(["sh", "-ec", script], cwd=source, text=True)
    assert printed.splitlines()[-1] == str(source / ".venv" / "bin" / "vgf-adapter")


@each_block("console")
def test_shown_output(typed, block):
    command, _, output = block.partition("\n")
    printed = typed(command.removeprefix("$ "))
    assert doctest.OutputChecker().check_output(output, printed, doctest.ELLIPSIS), printed


def test_no_command_is_in_a_block_that_is_not_run():
    others = [text for kind, text in BLOCKS if kind not in ("sh", "console")]
    assert [text for text in others if re.search(r"^(\$ |vgf-adapter )", text, re.MULTILINE)] == []


@each_block("python")
def test_python(clone, block):
    done = subprocess.run([sys.executable, "-c", block], cwd=clone, check=True, capture_output=True, text=True)
    assert "TOSA-1.0+INT" in done.stdout


@each_block("toml")
def test_target_files(saved, block):
    assert read_target_file(str(saved(block, "device.toml"))).models


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT).as_posix()})" not in TEXTS[PAGES[0]]] == []


def test_the_pages_that_other_files_name_exist():
    files = [*ROOT.glob("[!.]*.*"), *(ROOT / "vgf_adapter").rglob("*.py"), *(ROOT / "bin").glob("*.py")]
    texts = [file.read_text(encoding="utf-8", errors="replace") for file in files if file.is_file()]
    named = {path for text in texts for path in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert [path for path in named if not (ROOT / path).is_file()] == []


def test_the_generated_parts_are_current():
    generator = runpy.run_path(str(ROOT / "bin" / "generate_docs.py"))
    for text in TEXTS.values():
        assert text == generator["current"](text), "run bin/generate_docs.py"
    assert set(re.findall(r"<!-- generated: (\w+) -->", "".join(TEXTS.values()))) == set(generator["PARTS"])
