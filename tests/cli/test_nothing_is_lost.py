"""No command replaces or removes what it did not write, and none leaves what would mislead."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import zstandard

import vgf_adapter
from tests.conftest import missing
from tests.helpers.graphs import DATA, EXAMPLE, MODELS

MODEL = EXAMPLE.read_bytes()
PROGRAM = DATA / "small_cnn_int8.pte"
MLIR = "module {\n  func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n    return %x : tensor<4xf32>\n  }\n}\n"
COMMAND = [sys.executable, "-m", "vgf_adapter"]
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX devices, modes and signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@posix
@pytest.mark.parametrize(
    ("line", "added"),
    [
        ("check m.vgf -o /dev/fd/1 >> log", "m.vgf: pass"),
        ("convert m.vgf --report /dev/fd/2 2>> log", '"schema_version"'),
        ("inspect m.vgf -o /dev/fd/3 3>> log", "MACs"),
        ("check m.vgf -o link >> log", "m.vgf: pass"),
    ],
)
def test_a_stream_is_appended_to(saved, tmp_path, line, added):
    saved(MODEL, "m.vgf")
    log = saved("earlier\n", "log")
    (tmp_path / "link").symlink_to("/dev/fd/1")
    subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *COMMAND], cwd=tmp_path, check=True)
    assert log.read_text().startswith("earlier\n")
    assert added in log.read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mlir", MLIR.encode()),
        ("a.mlir", MLIR.encode("utf-16")),
        ("a.txt", MLIR.encode()),
        ("a.tosa", (DATA / "small_cnn_int8.tosa").read_bytes()),
        ("a.zst", zstandard.compress(MODEL)),
        ("a.vgf", b"version https://git-lfs.github.com/spec/v1\n"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("options", [["--format", "json"], ["--format", "tosa"]], ids=" ".join)
def test_a_name_that_the_user_gives_never_replaces_a_model(cli, saved, name, content, options):
    path = saved(content, name)
    done = cli("convert", "-o", name, EXAMPLE, *options)
    assert (done.returncode, "this is a model" in done.err, path.read_bytes()) == (2, True, content)


def test_mlir_is_not_written_over_mlir(cli, saved):
    path = saved(MLIR, "a.mlir")
    assert cli("convert", "-o", "a.mlir", saved(MLIR, "b.mlir")).returncode == 2
    assert path.read_text() == MLIR


@pytest.mark.parametrize("output_format", ["json", "html", "dot", "svg", "png", "pdf", "mlir", "tosa"])
@pytest.mark.parametrize("packed", [[], ["--compress"]], ids=["plain", "zstd"])
def test_a_name_that_we_choose_replaces_only_our_own(cli, saved, output_format, packed):
    if output_format in ("svg", "png", "pdf") and not shutil.which("dot"):
        missing("Graphviz")
    model = saved((DATA / "small_cnn_int8.tosa").read_bytes(), "m.tosa")
    convert = ["convert", "m.tosa", "--format", output_format, *packed]
    assert [cli(*convert).returncode for _ in range(2)] == [0, 0]
    (output,) = model.parent.glob("m.tosa.*")
    output.write_text('{"label": "my notes"}')
    assert (cli(*convert).returncode, output.read_text()) == (2, '{"label": "my notes"}')


@pytest.mark.parametrize("name", ["out.tosa", "out.mlir"])
def test_our_own_model_is_exported_over(cli, name):
    assert [cli("convert", DATA / "small_cnn_int8.tosa", "-o", name).returncode for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["graph.onnx", "graph.vgf", "graph.jpg", "graph.md", "graph.TFLITE.zst"])
def test_a_name_that_promises_another_format_is_refused(cli, tmp_path, name):
    done = cli("convert", EXAMPLE, "-o", name)
    assert (done.returncode, "does not write" in done.err, names(tmp_path)) == (2, True, [])


def test_a_foreign_index_stays_in_an_output_folder(cli, saved, tmp_path):
    saved(MODEL, "models/a.vgf")
    index = saved("<!doctype html><title>My site</title>", "site/index.html")
    assert cli("convert", "models", "-o", "site/", "--format", "html").returncode == 2
    assert (index.read_text(), names(tmp_path / "site")) == ("<!doctype html><title>My site</title>", ["index.html"])


def test_a_site_drops_the_pages_of_models_that_fail_or_are_gone(cli, saved, tmp_path):
    paths = {name: saved(MODEL, f"models/{name}.vgf") for name in ("fine", "breaks", "deep/gone", "edited")}
    cli("convert", "models", "-o", "site/", "--format", "html")
    paths["breaks"].write_bytes(MODEL[:200])
    paths["deep/gone"].unlink()
    paths["edited"].unlink()
    saved("now mine", "site/edited.vgf.html")
    saved("mine", "site/about.html")
    assert cli("convert", "models", "-o", "site/", "--format", "html").returncode == 2
    assert names(tmp_path / "site") == ["about.html", "edited.vgf.html", "fine.vgf.html", "index.html"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("manifest.json", b'{"name": "my app", "files": {}}'), ("delegate_0.vgf", MODEL)],
    ids=["", ""],
)
def test_extract_replaces_no_foreign_file(cli, saved, tmp_path, name, content):
    path = saved(content, f"parts/{name}")
    done = cli("extract", PROGRAM, "-o", "parts")
    assert (done.returncode, name in done.err, path.read_bytes()) == (2, True, content)
    assert names(tmp_path / "parts") == [name]


def test_a_second_extract_removes_the_first_ones_files_and_no_others(cli, saved, tmp_path):
    assert [cli("extract", PROGRAM, "-o", "parts").returncode for _ in range(2)] == [0, 0]
    saved("mine", "parts/notes.txt")
    saved("edited", "parts/constant_1.npy")
    assert cli("extract", DATA / "spv_graph_minimal.spv", "-o", "parts").returncode == 0
    expected = [
        ".vgf-adapter.json",
        "constant_1.npy",
        "manifest.json",
        "module_0_spv_graph_minimal_spv.spv",
        "notes.txt",
    ]
    assert names(tmp_path / "parts") == expected


def test_extract_keeps_its_input_and_stays_in_its_folder(cli, saved, tmp_path):
    cli("extract", PROGRAM, "-o", "parts")
    manifest = json.loads((tmp_path / "parts" / "manifest.json").read_text())
    outside = saved("mine", "constant_0.npy")
    manifest.pop("files")
    (tmp_path / "parts" / ".vgf-adapter.json").unlink()
    manifest["constants"].append({"file": "constant_/../../constant_0.npy"})
    (tmp_path / "parts" / "constant_").mkdir()
    saved(json.dumps(manifest), "parts/manifest.json")
    assert cli("extract", "parts/delegate_0.vgf", "-o", "parts").returncode == 0
    assert (outside.exists(), (tmp_path / "parts" / "delegate_0.vgf").exists()) == (True, True)


def test_threads_write_their_own_files(tmp_path):
    def convert(path):
        vgf_adapter.convert(path, tmp_path / f"{path.name}.json")
        return json.loads((tmp_path / f"{path.name}.json").read_bytes())["label"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(convert, MODELS)) == [path.name for path in MODELS]


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(cli, saved, mode):
    path = saved("older", "report.txt")
    path.chmod(mode)
    cli("check", EXAMPLE, "-o", "report.txt")
    assert (stat.S_IMODE(path.stat().st_mode), "pass" in path.read_text()) == (mode, True)


@posix
def test_a_hang_up_stops_graphviz_and_leaves_no_file(saved, tmp_path):
    started = tmp_path / "started"
    os.mkfifo(started)
    saved(f"#!/bin/sh\necho $$ > '{started}'\nexec sleep 300\n", "bin/dot").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen([*COMMAND, "convert", EXAMPLE, "-o", "out/m.svg"], cwd=tmp_path, env=environment) as process:
        dot = psutil.Process(int(started.read_text()))
        process.send_signal(signal.SIGHUP)
    survived = dot.is_running() and dot.status() != psutil.STATUS_ZOMBIE
    if survived:
        dot.kill()
    assert (process.returncode, survived, list(tmp_path.glob("out/*"))) == (129, False, [])


@posix
def test_a_hang_up_during_a_write_leaves_no_partial_file(tmp_path):
    script = """
import os, signal, sys, time
from vgf_adapter.support.files import write_whole
from vgf_adapter.support.own_process import unwind_on_termination
def chunks():
    yield b"half"
    os.kill(os.getpid(), signal.SIGHUP)
    time.sleep(60)
unwind_on_termination()
write_whole("out.json", chunks())
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 129
    assert list(tmp_path.iterdir()) == []


@linux
@pytest.mark.parametrize(("arguments", "status"), [(["convert", EXAMPLE, "-o", "m.json"], 0), (["check", "--no"], 2)])
def test_a_full_standard_error_does_not_change_the_status(tmp_path, arguments, status):
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run([*COMMAND, *arguments], cwd=tmp_path, stderr=full, check=False).returncode == status


@posix
def test_a_full_temporary_folder_is_named(cli, saved):
    import resource

    saved(zstandard.compress(MODEL + bytes(12 << 20)), "m.vgf.zst")
    done = cli("check", "m.vgf.zst", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert (done.returncode, "temporary folder" in done.err) == (2, True)


def test_a_bug_asks_for_the_traceback_and_not_for_the_model(tmp_path):
    script = "import vgf_adapter.parser.vgf.linker as m; m.link = None; from vgf_adapter.cli import run; run()"

    def errors(**variables):
        command = [sys.executable, "-c", script, "check", EXAMPLE]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
        assert done.returncode == 2
        return done.stderr

    assert errors().endswith("run it again with VGF_ADAPTER_TRACEBACK=1 set, and please report the traceback\n")
    assert ("Traceback" in errors(), "Traceback" in errors(VGF_ADAPTER_TRACEBACK="1")) == (False, True)


@pytest.mark.parametrize("output", [(), ("-o", "models/out/"), ("--compress",)])
def test_a_folder_is_exported_as_tosa_again_without_taking_the_exports_for_inputs(cli, tmp_path, output):
    (tmp_path / "models").mkdir()
    for source in (EXAMPLE, DATA / "programs/kv_two_methods.pte"):
        shutil.copy(source, tmp_path / "models")
    assert cli("convert", "models", "--format", "tosa", *output).returncode == 0
    first = names(tmp_path)
    again = cli("convert", "models", "--format", "tosa", *output)
    assert (again.returncode, names(tmp_path)) == (0, first)
    assert "converted 2 of 2 files" in again.err


def test_a_model_under_the_name_of_an_export_is_still_an_input(cli, tmp_path):
    (tmp_path / "models").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "models/m.vgf")
    shutil.copy(DATA / "small_cnn_int8.tosa", tmp_path / "models/m.vgf.tosa")
    done = cli("convert", "models", "--format", "tosa")
    assert (done.returncode, "is one of the inputs" in done.err) == (2, True)
    assert (tmp_path / "models/m.vgf.tosa").read_bytes() == (DATA / "small_cnn_int8.tosa").read_bytes()
