"""Many files at once."""

import os
import subprocess
import sys

import pytest
import zstandard

from tests.helpers import vgf
from tests.helpers.graphs import EXAMPLE, ROOT
from vgf_adapter.api import batch

MODEL = EXAMPLE.read_bytes()
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of a process")
PEAK_MEMORY = """
import atexit, re, sys
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1], file=sys.stderr))
from vgf_adapter.cli import run
run()
"""


def heavy(megabytes):
    """A valid model: one ADD with a constant of that size."""
    shape = (megabytes << 18,)
    module = vgf.Assembler(shape)
    code = module.finish(module.op(vgf.ADD, module.x, module.constant("OpGraphConstantARM", module.tensor, 0)))
    resources = [vgf.resource(category, shape) for category in (vgf.INPUT, vgf.OUTPUT, vgf.CONSTANT)]
    return vgf.vgf_file([vgf.module(code)], resources, [vgf.segment(constants=(0,))], [(2, bytes(megabytes << 20))])


@linux
@pytest.mark.parametrize("command", [["check"], ["inspect"], ["convert", "-j", "1", "-o", "out/"]], ids=lambda c: c[0])
@pytest.mark.parametrize("name", ["plain.vgf", "packed.vgf.zst"])
def test_descriptors_and_memory_stay_flat(saved, tmp_path, command, name):
    import resource

    original = saved(heavy(4) if name == "plain.vgf" else zstandard.compress(heavy(9)), name)
    (tmp_path / "many").mkdir()
    for number in range(60):
        os.link(original, tmp_path / "many" / f"{number}{name}")
    done = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY, *command, "many"],
        cwd=tmp_path,
        capture_output=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24)),
    )
    assert int(done.stderr.split()[-1]) < 130_000


@pytest.mark.parametrize(
    "command", [["check", "--target", ROOT / "examples/device.toml"], ["inspect"]], ids=lambda c: c[0]
)
def test_workers_give_the_same_report(cli, saved, command):
    for name, content in (("a.vgf", MODEL), ("b.vgf", MODEL[:200]), ("c.vgf", heavy(1))):
        saved(content, f"models/{name}")
    alone, shared = (cli(*command, "models", "--jobs", jobs) for jobs in "12")
    assert (shared.returncode, shared.out, shared.err) == (2, alone.out, alone.err)
    assert shared.out.index("a.vgf") < shared.out.index("b.vgf") < shared.out.index("c.vgf")


def test_a_pattern_says_what_it_matched(cli, saved):
    saved(MODEL, "m1.vgf")
    assert cli("check", "m[1].vgf").err == "note: the pattern m[1].vgf matched 1 file: m1.vgf\n"
    saved(MODEL, "m[1].vgf")
    assert cli("check", "m[1].vgf").err == ""


def test_equal_names_from_a_pattern_keep_their_folders(cli, saved, tmp_path):
    for name in ("tree/m.vgf", "tree/a/m.vgf", "tree/a/b/m.vgf", "tree/a/alone.vgf"):
        saved(MODEL, name)
    assert cli("convert", "tree/**/*.vgf", "-o", "out/").returncode == 0
    written = sorted(path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.rglob("*.json"))
    assert written == ["a/b/m.vgf.json", "a/m.vgf.json", "alone.vgf.json", "m.vgf.json"]


@pytest.mark.parametrize(
    ("platform", "version", "count"), [("win32", (3, 12), 61), ("win32", (3, 13), 128), ("linux", (3, 12), 128)]
)
def test_older_windows_gets_no_more_workers_than_it_can_wait_on(monkeypatch, platform, version, count):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(sys, "version_info", version)
        patch.setattr(os, "cpu_count", lambda: 128)
        found = batch.worker_count(10_000, 128), batch.worker_count(10_000, None)
    assert found == (count, count)


def test_a_mistyped_shape_is_one_error_for_the_whole_batch(cli, saved):
    for name in ("a.vgf", "b.vgf"):
        saved(MODEL, f"models/{name}")
    done = cli("check", "models", "--input-shape", "1xfour")
    assert (done.returncode, done.out, len(done.err.splitlines())) == (2, "", 1)
