import base64
import gzip
import json
import os
import re
import subprocess
import sys

import jsonschema
import numpy as np
import pytest

from tests.helpers.graphs import EXAMPLE, HOSTILE, ROOT
from tests.helpers.tosa import chain, single
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL

SCHEMA = json.loads((ROOT / "docs" / "report.schema.json").read_text(encoding="utf-8"))
RUN_SCHEMA = {"$defs": SCHEMA["$defs"], "$ref": "#/$defs/run"}
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for the program is a shell script")


@pytest.fixture
def model(saved, tmp_path):
    np.save(tmp_path / "x.npy", np.array([-1.5, 0, 2.5, 3]))
    return saved(chain("ABS", "FLOOR"), "m.tosa")


@pytest.fixture
def stand_in(saved):
    """The environment in which a script takes the reference model's place."""

    def make(script):
        answer = 'if [ "$1" = --version ]; then echo Model version 1.1.0d; exit; fi'
        path = saved(f"#!/bin/sh\n{answer}\n{script}\n", "bin/tosa_reference_model")
        path.chmod(0o755)
        return {REFERENCE_MODEL.variable: str(path)}

    return make


def arrays_in(folder):
    return {path.name: np.load(path).tolist() for path in folder.glob("*.npy")}


def heat_maps(page):
    packed = re.search(rb'id="model">(.*?)</script>', page)[1]
    (graphs,) = json.loads(gzip.decompress(base64.b64decode(packed)))["heatMaps"].values()
    maps = [data for of_graph in graphs for data in of_graph.values()]
    return {data["name"]: {node: cell["value"] for node, cell in data["results"].items()} for data in maps}


@pytest.mark.vendor
def test_outputs_and_kept_tensors_are_written(cli, model, tmp_path):
    done = cli("run", model, "--input", "x.npy", "--keep", "0__op_0", "-o", "out", "--format", "json")
    assert (done.returncode, done.err.strip()) == (0, "wrote 2 arrays to out")
    assert arrays_in(tmp_path / "out") == {"output_0.npy": [1, 0, 2, 3], "0__op_0.npy": [1.5, 0, 2.5, 3]}
    jsonschema.validate(json.loads(done.out), RUN_SCHEMA)


@pytest.mark.vendor
def test_a_second_run_removes_only_its_own_files(cli, model, tmp_path):
    cli("run", model, "--input", "x.npy", "--keep", "all", "-o", "out")
    np.save(tmp_path / "out" / "mine.npy", [7])
    np.save(tmp_path / "out" / "0__op_0.npy", [8])
    assert cli("run", model, "--input", "x.npy", "-o", "out").returncode == 0
    assert arrays_in(tmp_path / "out") == {"output_0.npy": [1, 0, 2, 3], "mine.npy": [7], "0__op_0.npy": [8]}


@pytest.mark.vendor
def test_a_file_of_the_users_is_not_replaced(cli, model, tmp_path):
    np.save(tmp_path / "output_0.npy", [7])
    done = cli("run", model, "-o", ".")
    assert (done.returncode, np.load(tmp_path / "output_0.npy").tolist()) == (2, [7])
    assert "did not write this file" in done.err


@pytest.mark.vendor
def test_an_earlier_output_that_is_expected_is_not_replaced(cli, model, tmp_path):
    cli("run", model, "--input", "x.npy", "-o", "out")
    done = cli("run", model, "--expect", "out/output_0.npy", "-o", "out")
    assert (done.returncode, arrays_in(tmp_path / "out")) == (2, {"output_0.npy": [1, 0, 2, 3]})


@pytest.mark.vendor
@pytest.mark.parametrize(("tolerance", "status", "verdict"), [(0.9, 1, "fail (1 output not as"), (1, 0, "pass (1 out")])
def test_exit_status_past_the_tolerance(cli, model, tmp_path, tolerance, status, verdict):
    np.save(tmp_path / "y.npy", [1, 0, 2, 4])
    done = cli("run", model, "--input", "x.npy", "--expect", "y.npy", "--tolerance", tolerance)
    assert done.returncode == status
    assert verdict in done.out.splitlines()[0]
    assert re.search(r"fp32\[4\] +0 +3 +1 +13\.2\n", done.out)


@pytest.mark.vendor
def test_text_is_short_unless_all_is_asked_for(cli, saved):
    path = saved(chain(*["ABS"] * 30), "m.tosa")
    assert "and 11 more; --all lists each one." in cli("run", path).out
    assert cli("run", path, "--all").out.count("ABS") == cli("run", path, "--format", "markdown").out.count("ABS") == 30


@pytest.mark.vendor
def test_the_page_has_heat_maps(cli, saved, tmp_path):
    np.save(tmp_path / "x.npy", np.array([-1.0, 0, 1, 1]))
    path = saved(chain("FLOOR", "LOG", locations=[HOSTILE, None]), "m.tosa")
    assert cli("run", path, "--input", "x.npy", "-o", "run.html").returncode == 0
    page = (tmp_path / "run.html").read_bytes()
    maps = heat_maps(page)
    assert maps["NaN and infinity (count)"] == {"0__op_1": 2}
    assert maps["Distinct values"] == {"0__input_0": 3, "0__op_0": 3, "0__op_1": 1}
    assert (maps["Minimum"]["0__op_0"], maps["Maximum"]["0__op_0"]) == (-1, 1)
    assert b"<img src=x" not in page
    cli("run", path, "--input", "x.npy", "--format", "html", "-o", "out")
    assert heat_maps((tmp_path / "out" / "report.html").read_bytes()) == maps


@pytest.mark.vendor
def test_the_page_marks_a_broken_rule(cli, saved, tmp_path):
    np.save(tmp_path / "zero.npy", [0])
    path = saved(single("INTDIV", [("int32[1]", [1]), "int32[1]"], "int32[1]"), "m.tosa")
    done = cli("run", path, "--input", "zero.npy", "--format", "html")
    assert (done.returncode, heat_maps(done.stdout)["Findings (count)"]) == (1, {"0__op_1": 1})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--keep", "all"], "--keep needs a folder"),
        (["-o", "y.npy"], "-o names a folder"),
        (["-o", "m.tosa"], "does not write .tosa files"),
        (["-o", "m.tosa", "--format", "json"], "this is a model"),
        (["--input", "absent.npy"], "absent.npy: cannot be read"),
    ],
    ids=str,
)
def test_wrong_usage(cli, model, arguments, message):
    done = cli("run", model, *arguments)
    assert (done.returncode, done.out) == (2, "")
    assert message in done.err


def test_a_json_report_tells_of_an_error_too(cli, model):
    report = json.loads(cli("run", model, "--input", "absent.npy", "--format", "json").out)
    assert report["files"][0]["status"] == "error"
    jsonschema.validate(report, RUN_SCHEMA)


@needs_sh
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("kill -9 $$", "at ABS 0__op_0, tosa_reference_model crashed with signal 9"),
        ("exec sleep 60", "tosa_reference_model was stopped after 1 s"),
        ("exit 0", "ended without writing all of 0__op_0; it reported no failure"),
    ],
)
def test_a_crash_or_a_hang_is_one_line(cli, model, stand_in, tmp_path, script, message):
    (tmp_path / "temporary").mkdir()
    limits = {"VGF_ADAPTER_TOOL_TIMEOUT": "1" if "sleep" in script else "60", "TMPDIR": str(tmp_path / "temporary")}
    done = cli("run", model, "-o", "out", env=stand_in(script) | limits)
    (line,) = done.err.splitlines()
    assert (done.returncode, arrays_in(tmp_path / "out"), list((tmp_path / "temporary").iterdir())) == (2, {}, [])
    assert message in line


@needs_sh
def test_the_program_cannot_find_a_debugger(cli, model, stand_in, saved, tmp_path):
    saved("#!/bin/sh\necho error: attached", "debugger/gdb").chmod(0o755)
    path = os.pathsep.join([str(tmp_path / "debugger"), os.environ["PATH"]])
    done = cli("run", model, env=stand_in("gdb && echo error: no debugger; exit 1") | {"PATH": path})
    assert "no debugger" in done.err


@needs_sh
def test_the_users_own_settings_for_the_program_win_over_ours(cli, model, stand_in, monkeypatch):
    monkeypatch.delenv("KMP_DYNAMIC_MODE", raising=False)
    program = stand_in("echo error: $KMP_DYNAMIC_MODE $OMP_WAIT_POLICY; exit 1")
    done = cli("run", model, env=program | {"OMP_WAIT_POLICY": "active"})
    assert "thread_limit active" in done.err


@needs_sh
def test_a_long_run_shows_progress_on_a_terminal(stand_in):
    import pty

    screen, terminal = pty.openpty()
    environment = os.environ | stand_in("exec sleep 60") | {"TERM": "xterm", "VGF_ADAPTER_TOOL_TIMEOUT": "50"}
    command = [sys.executable, "-m", "vgf_adapter", "run", EXAMPLE]
    with subprocess.Popen(command, stderr=terminal, env=environment) as process:
        shown = b""
        while b"%" not in shown and b"error" not in shown:
            shown += os.read(screen, 1000)
        process.terminate()
    os.close(screen)
    os.close(terminal)
    assert b"Running" in shown
