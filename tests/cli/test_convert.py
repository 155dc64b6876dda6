import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
import zstandard

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.tosa import chain
from vgf_adapter.support.marks import sealed

OLDER_GRAPH = b"".join(sealed([b'{"label":"older","graphs":[]}'], "json"))
MODEL = EXAMPLE.read_bytes()
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and pipes")


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_version_and_help(cli):
    assert cli("--version").out == f"vgf-adapter {vgf_adapter.__version__}\n"
    assert "vgf-adapter convert model.vgf" in cli("--help").out
    assert cli("convert", "--no-such-flag").returncode == 2


def test_it_writes_beside_the_input_what_python_gives(cli, saved, tmp_path):
    saved(MODEL, "größe 模型.vgf")
    done = cli("convert", "größe 模型.vgf", env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert (done.returncode, done.out) == (0, "")
    assert json.loads((tmp_path / "größe 模型.vgf.json").read_bytes()) == vgf_adapter.convert(
        tmp_path / "größe 模型.vgf"
    )


@pytest.mark.parametrize("name", ["out.json", "out.tosa"])
def test_python_writes_the_same_file_whether_or_not_it_returns_the_graphs(tmp_path, name):
    assert vgf_adapter.convert(EXAMPLE, tmp_path / name) == vgf_adapter.convert(EXAMPLE)
    assert vgf_adapter.convert(EXAMPLE, tmp_path / f"only_{name}", return_graphs=False) == {}
    assert (tmp_path / f"only_{name}").read_bytes() == (tmp_path / name).read_bytes()


def test_writing_tosa_neither_checks_nor_draws_nor_imports_numpy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "vgf_adapter", "convert", EXAMPLE, "-o", tmp_path / "m.tosa"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition(" ")[2] for line in lines}
    assert "vgf_adapter.writer.tosa_files" in imported
    assert not imported & {"numpy", "vgf_adapter.conformance.checker", "vgf_adapter.builder.layout"}


def test_standard_input_to_standard_output(cli):
    assert json.loads(cli("convert", "-", stdin=zstandard.compress(MODEL)).out)["label"] == "stdin"


def test_it_imports_nothing_heavy(cli):
    imported = cli("convert", EXAMPLE, "-o", "-", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "vgf_adapter.builder.layout" in imported
    assert not [name for name in ("model_explorer", "numpy", "pydantic", "rich", "zstandard") if name in imported]


def test_a_folder_is_mirrored_and_one_bad_file_stops_nothing(cli, saved, tmp_path):
    for name in ("in/a.vgf", "in/deep/B.VGF", "in/deep/model.bin", "in/.git/c.vgf"):
        saved(MODEL, name)
    saved(MODEL[:300], "in/cut.vgf")
    saved("not a model", "in/README.md")
    saved((DATA / "graph_placeholder.vgf").read_bytes(), "in/warns.vgf")
    done = cli("convert", "in", "-o", "out/", "--report", "report.json")
    assert done.returncode == 2
    assert sorted(tree(tmp_path / "out")) == ["a.vgf.json", "deep/B.VGF.json", "deep/model.bin.json", "warns.vgf.json"]
    error, summary = done.err.splitlines()
    assert "cut.vgf" in error
    assert summary.startswith("converted 4 of 5 files; 1 failed; 1 with warnings")
    files = json.loads((tmp_path / "report.json").read_text())["files"]
    assert [entry["status"] for entry in files] == ["pass", "error", "pass", "pass", "pass"]


def test_patterns_are_expanded(cli, saved, tmp_path):
    for name in ("x/a.vgf", "x/y/b.vgf", "x/c.tosa", "[literal].vgf"):
        saved(MODEL, name)
    done = cli("convert", "x/**/*.vgf", "[literal].vgf", "*.pte", "-o", "out/")
    assert sorted(tree(tmp_path / "out")) == ["[literal].vgf.json", "a.vgf.json", "b.vgf.json"]
    assert (done.returncode, "*.pte: no file" in done.err) == (2, True)


def test_two_inputs_with_one_output_name_are_an_error(cli, saved, tmp_path):
    done = cli("convert", *(saved(MODEL, name) for name in ("a/m.vgf", "b/m.vgf", "b/n.vgf")), "-o", "out/")
    assert (done.returncode, list(tree(tmp_path / "out"))) == (2, ["n.vgf.json"])
    assert cli("convert", "a/m.vgf", "b/n.vgf", "-o", "one.json").returncode == 2


@pytest.mark.parametrize("command", [["convert"], ["check"], ["inspect"], ["diff", "m.vgf"]])
def test_an_input_is_never_overwritten(cli, saved, command):
    path = saved(MODEL, "m.vgf")
    assert cli(*command, "m.vgf", "-o", "./m.vgf").returncode == 2
    assert path.read_bytes() == MODEL


def test_any_number_of_jobs_gives_the_same_bytes(cli, tmp_path):
    for jobs in "13":
        assert (
            cli(
                "convert", DATA, "-o", f"{jobs}/", "--jobs", jobs, "--compress", env={"PYTHONHASHSEED": jobs}
            ).returncode
            == 0
        )
    outputs = tree(tmp_path / "1")
    assert outputs == tree(tmp_path / "3")
    text = zstandard.ZstdDecompressor().decompressobj().decompress(outputs["empty.vgf.json.zst"])
    assert json.loads(text)["label"] == "empty.vgf"


@posix
def test_a_full_disk_leaves_the_older_output(cli, saved, tmp_path):
    import resource

    saved(OLDER_GRAPH, "out/small_cnn.vgf.json")
    done = cli(
        "convert", EXAMPLE, "-o", "out/", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    )
    assert (done.returncode, "cannot be written" in done.err) == (2, True)
    assert tree(tmp_path / "out") == {"small_cnn.vgf.json": OLDER_GRAPH}


def start(tmp_path, *arguments):
    command = [sys.executable, "-m", "vgf_adapter", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    )


@posix
def test_a_worker_that_dies_costs_one_file(saved, tmp_path):
    os.mkfifo(tmp_path / "stuck.vgf")
    others = [saved(MODEL, f"{number}.vgf") for number in range(4)]
    process = start(tmp_path, "convert", "stuck.vgf", *others, "-o", "out/", "--jobs", "2")
    # Opening the pipe returns once a worker is reading it. That worker is the first to be started.
    with process, (tmp_path / "stuck.vgf").open("wb"):
        workers = [child for child in psutil.Process(process.pid).children() if "spawn_main" in str(child.cmdline())]
        min(workers, key=lambda worker: (worker.create_time(), worker.pid)).kill()
        errors = process.communicate()[1].decode()
    assert (process.returncode, len(tree(tmp_path / "out"))) == (2, 4)
    assert "stuck.vgf: the process that worked on it died" in errors


@posix
@pytest.mark.parametrize("jobs", "12")
def test_ctrl_c_ends_quietly(saved, tmp_path, jobs):
    os.mkfifo(tmp_path / "stuck.vgf")
    with (
        start(tmp_path, "convert", "stuck.vgf", EXAMPLE, "-o", "out/", "--jobs", jobs) as process,
        (tmp_path / "stuck.vgf").open("wb"),
    ):
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 130)
    assert not list(tmp_path.rglob("*.partial"))


@posix
def test_a_closed_pipe_ends_quietly(saved, tmp_path):
    with start(tmp_path, "convert", saved(chain(*["ABS"] * 3000)), "-o", "-") as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
def test_progress_shows_on_a_terminal(tmp_path):
    import pty

    terminal, theirs = pty.openpty()
    command = [sys.executable, "-m", "vgf_adapter", "convert", EXAMPLE, DATA / "empty.vgf", "-o", f"{tmp_path}/"]
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert b"2/2" in os.read(terminal, 1 << 16)
    os.close(terminal)
    os.close(theirs)


@pytest.mark.parametrize("command", [["convert", "-o"], ["convert", "--report"], ["check", "-o"]])
def test_another_model_is_never_overwritten(cli, saved, command):
    path = saved(MODEL, "a.vgf")
    assert cli(*command, "a.vgf", saved(MODEL, "b.vgf")).returncode == 2
    assert path.read_bytes() == MODEL


def test_the_index_gives_no_target_for_a_program_without_tosa(cli, saved, tmp_path):
    saved((DATA / "programs/cpu_only.pte").read_bytes(), "web/a.pte")
    cli("convert", "web", "--format", "html")
    index = (tmp_path / "web" / "index.html").read_text(encoding="utf-8")
    assert ("<td>none</td>" in index, "TOSA-1.0" in index) == (True, False)


def test_the_report_cannot_take_the_place_of_the_index(cli, saved):
    saved(MODEL, "web/a.vgf")
    done = cli("convert", "web", "--format", "html", "--report", "web/index.html")
    assert (done.returncode, "--report names the index page" in done.err) == (2, True)


def test_the_index_replaces_only_our_own(cli, saved, tmp_path):
    saved(MODEL, "web/a.vgf")
    assert [cli("convert", "web", "--format", "html").returncode for _ in range(2)] == [0, 0]
    saved("mine", "web/index.html")
    assert cli("convert", "web", "--format", "html").returncode == 2
    assert (tmp_path / "web" / "index.html").read_text() == "mine"


@pytest.mark.parametrize(("name", "start"), [("r.json", "{"), ("r.md", "###"), ("r.xml", "<?xml"), ("r.txt", "/")])
def test_the_extension_picks_a_reports_format(cli, tmp_path, name, start):
    cli("check", EXAMPLE, "-o", name)
    assert (tmp_path / name).read_text().startswith(start)
