"""The second decoder against the first, with the real binaries; and what happens when a binary misbehaves."""

import hashlib
import os
import sys
import zipfile

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, MOBILENET, MODELS, load
from tests.helpers.tosa import chain
from vgf_adapter import ToolError
from vgf_adapter.parser.vendor_decoder import spirv_dialect
from vgf_adapter.vendor_tools import install, locating
from vgf_adapter.vendor_tools.catalogue import MLIR_TRANSLATE, REFERENCE_MODEL, TOOLS, VGF_DUMP, Tool, Wheel

BEYOND_THE_TOOLS = ("bespoke", "const_f8e4m3fn", "experimental_call", "motion_engine", "unranked")
READABLE = [path for path in MODELS if path.suffix != ".tosa" and path.stem not in BEYOND_THE_TOOLS]
SAMPLE = DATA / "release_v0_11.vgf"
MLIR = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = "tosa.const"() {values = dense<[1.5, -2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = tosa.add %x, %c : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
posix = pytest.mark.skipif(os.name != "posix", reason="the stand-in tools are scripts")


def everything(model):
    def tensor(value):
        source = value.producer or value.resource
        return value.type, source and source.id, value.index, value.constant and repr(value.constant.head(1 << 24))

    operators = [
        (
            op.id,
            op.name,
            op.offset,
            op.location,
            repr(op.attributes),
            op.input_names,
            list(map(tensor, op.inputs + op.outputs)),
        )
        for op in model.operators
    ]
    resources = [(r.id, r.type, r.vulkan, r.source and tensor(r.source)) for g in model.graphs for r in g.resources]
    return operators, resources, model.warnings


@pytest.mark.vendor
@pytest.mark.parametrize("path", [*READABLE, pytest.param(MOBILENET, marks=pytest.mark.corpus)], ids=lambda p: p.name)
def test_both_decoders_agree(path):
    assert everything(vgf_adapter.load(path, decoder="tools")) == everything(vgf_adapter.load(path))


@pytest.mark.vendor
@pytest.mark.parametrize("stem", BEYOND_THE_TOOLS)
def test_what_the_tools_cannot_read_is_refused(stem):
    with pytest.raises(ToolError, match=r"mlir-translate failed: .*error.*--decoder native"):
        vgf_adapter.load(DATA / f"{stem}.vgf", decoder="tools")


@pytest.mark.vendor
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_mlir_as_input(saved, encoding, newline):
    (add,) = vgf_adapter.load(
        saved(MLIR.replace("\n", newline).encode(encoding), "my net.mlir"), decoder="tools"
    ).operators
    assert (add.name, add.inputs[1].constant.head(2), add.location.line) == ("ADD", [1.5, -2.0], 3)


@pytest.mark.vendor
def test_broken_mlir_gives_the_tools_message(cli, saved):
    done = cli("check", saved(MLIR.replace("%x, %c", "%x, %missing"), "a.mlir"), "--decoder", "tools")
    assert (done.returncode, done.err.count("\n")) == (2, 1)
    assert "a.mlir:3" in done.err


@pytest.mark.vendor
def test_mlir_as_output(cli, tmp_path):
    assert "spirv.Tosa.Conv2D" in cli("convert", DATA / "debug_info_v0_11.vgf", "--format", "mlir", "-o", "-").out
    cli("convert", DATA / "small_cnn_int8.tosa", "-o", "back.mlir")
    assert vgf_adapter.diff(tmp_path / "back.mlir", load("small_cnn_int8.vgf")).identical


@pytest.mark.vendor
def test_mlir_output_says_what_it_leaves_out(cli):
    done = cli("convert", DATA / "shader_glsl.vgf", "--format", "mlir", "-o", "-")
    assert "is left out: it is GLSL" in done.out
    assert "is left out: it is GLSL" in done.err


def stand_in(saved, body, version="0.11.0", name="tool"):
    """A program that gives a version as vgf_dump does, and otherwise runs `body`."""
    answer = f"""if "--version" in sys.argv: sys.exit(print('{{"version": "{version}"}}'))"""
    path = saved(f"#!{sys.executable}\nimport os, sys, time\n{answer}\n{body}\n", name)
    path.chmod(0o755)
    return path


@posix
@pytest.mark.parametrize(
    ("body", "version", "message"),
    [
        ("sys.exit('noise\\nerror: \\x1b[31mout of cheese')", "0.11.0", r"failed: error: \x1b[31mout of cheese"),
        ("os.kill(os.getpid(), 9)", "0.11.0", "crashed with signal 9"),
        ("time.sleep(600)", "0.11.0", "was stopped after 3 s"),
        ("pass", "0.11.0", "wrote nothing"),
        ("open(sys.argv[-1], 'w').write('{}')", "0.11.0", "header: Field required"),
        ("pass", "0.9.0", "too old (version 0.9.0"),
    ],
)
def test_a_tool_that_misbehaves_gives_one_line(cli, saved, body, version, message):
    env = {"VGF_ADAPTER_VGF_DUMP": str(stand_in(saved, body, version)), "VGF_ADAPTER_TOOL_TIMEOUT": "3"}
    done = cli("convert", SAMPLE, "--decoder", "tools", "-o", "-", env=env)
    assert (done.returncode, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


@posix
@pytest.mark.vendor
def test_half_a_graph_is_never_drawn(cli, saved):
    real = locating.find(MLIR_TRANSLATE).path
    body = (
        f"import subprocess; subprocess.run([{real!r}, *sys.argv[1:]]); lines = open(sys.argv[-1]).readlines()\n"
        "open(sys.argv[-1], 'w').writelines(lines[:20])"
    )
    done = cli(
        "inspect", SAMPLE, "--decoder", "tools", env={"VGF_ADAPTER_MLIR_TRANSLATE": str(stand_in(saved, body, "22"))}
    )
    assert (done.returncode, done.out) == (2, "")
    assert "file ends" in done.err


@posix
def test_lookup_order(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(locating, "checkout_folder", lambda: None)
    monkeypatch.setattr(locating, "user_folder", lambda: tmp_path / "user")
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.delenv(VGF_DUMP.variable, raising=False)
    with pytest.raises(ToolError, match="not installed; run `vgf-adapter tools install`"):
        locating.find(VGF_DUMP)
    stand_in(saved, "", name="path/vgf_dump")
    assert locating.find(VGF_DUMP).origin == "PATH"
    stand_in(saved, "", name=f"user/{VGF_DUMP.wheel.release}/{VGF_DUMP.wheel.folder}/vgf_dump")
    assert locating.find(VGF_DUMP).origin == "user folder"
    monkeypatch.setenv(VGF_DUMP.variable, str(tmp_path / "absent"))
    with pytest.raises(ToolError, match="is no program"):
        locating.find(VGF_DUMP)


@posix
def test_the_reference_model_is_asked_for_its_version_with_no_debugger_in_reach(saved):
    script = 'echo Model version 1.1.0d; case $(readlink "$(command -v gdb)") in */true) ;; *) echo version 9; esac'
    path = saved(f"#!/bin/sh\n({script}) | tail -n 1; exit 134", "model")
    path.chmod(0o755)
    assert locating.version_of(REFERENCE_MODEL, str(path)) == "1.1.0d"


@posix
@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
@pytest.mark.parametrize(("version", "words"), [("0.10.0", r"too old \(version 0.10.0"), ("", "states no version")])
def test_an_old_or_unknown_tool_on_the_path_is_refused(saved, tmp_path, monkeypatch, tool, version, words):
    monkeypatch.setattr(locating, "checkout_folder", lambda: None)
    monkeypatch.setattr(locating, "user_folder", lambda: tmp_path / "user")
    monkeypatch.delenv(tool.variable, raising=False)
    monkeypatch.setenv("PATH", str(stand_in(saved, "", version, f"path/{tool.name}").parent))
    with pytest.raises(ToolError, match=f"from PATH, .*{words}"):
        locating.find(tool)


@pytest.mark.vendor
def test_a_run_names_a_reference_model_from_elsewhere(monkeypatch):
    monkeypatch.setenv(REFERENCE_MODEL.variable, locating.find(REFERENCE_MODEL).path)
    model = load(chain("ABS"))
    result = vgf_adapter.run(model)
    assert f"tosa_reference_model 1.1.0d came from {REFERENCE_MODEL.variable}" in result.notes[-1]
    assert result.notes[-1] in vgf_adapter.diff(model, model, inputs=result.numpy()).numerics.notes


@posix
class TestInstall:
    @pytest.fixture
    def wheel(self, tmp_path, saved, monkeypatch):
        """A wheel of our own, in a folder that stands in for the index."""
        wheel = tmp_path / "demo-1.0-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.write(stand_in(saved, ""), "demo/bin/vgf_dump")
            archive.write(stand_in(saved, ""), "demo/bin/second")
            archive.writestr("demo/__init__.py", "")
            archive.writestr("demo.libs/libz.so", "")
            archive.writestr("demo-1.0.dist-info/licenses/LICENSE", "")
            # tosa-tools asks for a newer Python than 3.10, though its binaries need none.
            metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Python: >=3.99\n"
            archive.writestr("demo-1.0.dist-info/METADATA", metadata)
            archive.writestr(
                "demo-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr("demo-1.0.dist-info/RECORD", "")
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        return Wheel("demo", "1.0", "demo/bin", (digest,))

    def test_keeps_only_the_binary_libraries_and_licences(self, wheel, tmp_path):
        root = tmp_path / "tools"
        assert install.install(wheel, [Tool("vgf_dump", wheel)], root)
        kept = sorted(path.relative_to(root / "demo-1.0").as_posix() for path in root.rglob("*") if path.is_file())
        assert kept == ["demo-1.0.dist-info/licenses/LICENSE", "demo.libs/libz.so", "demo/bin/vgf_dump"]
        assert not install.install(wheel, [Tool("vgf_dump", wheel)], root)

    def test_a_folder_that_lacks_a_tool_is_completed_with_one_fetch(self, wheel, tmp_path, monkeypatch):
        root, tools = tmp_path / "tools", [Tool("vgf_dump", wheel), Tool("second", wheel)]
        install.install(wheel, tools[:1], root)
        fetches, fetch = [], install._fetch
        monkeypatch.setattr(install, "_fetch", lambda *arguments: fetches.append(fetch(*arguments)))
        assert install.install(wheel, tools, root)
        assert sorted(path.name for path in (root / "demo-1.0/demo/bin").iterdir()) == ["second", "vgf_dump"]
        assert len(fetches) == 1

    def test_another_hash_installs_nothing(self, wheel, tmp_path):
        with pytest.raises(ToolError, match=r"(?i)hash"):
            install.install(wheel._replace(sha256=("0" * 64,)), [Tool("vgf_dump", wheel)], tmp_path / "tools")
        assert list((tmp_path / "tools").iterdir()) == []

    def test_an_interrupt_leaves_nothing(self, wheel, tmp_path, monkeypatch):
        def interrupt(*_):
            raise KeyboardInterrupt

        monkeypatch.setattr(install, "require_starts", interrupt)
        with pytest.raises(KeyboardInterrupt):
            install.install(wheel, [Tool("vgf_dump", wheel)], tmp_path / "tools")
        assert list((tmp_path / "tools").iterdir()) == []


@pytest.mark.parametrize(
    ("value", "result"), [("1.5", "i1"), ("true", "i32"), ("300", "i8"), ("dense<[1, 2]> : tensor<2xi8>", "i8")]
)
def test_a_constant_that_does_not_fit_its_type_is_refused(value, result):
    (operation,) = spirv_dialect.parse_operations(f'%0 = "spirv.Constant"() <{{value = {value}}}> : () -> {result}')
    with pytest.raises(ToolError, match="what we do not expect"):
        spirv_dialect.parse_constant(operation, "c")
