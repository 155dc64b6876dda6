import functools
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.helpers.graphs import CORPUS
from vgf_adapter.errors import ToolError
from vgf_adapter.vendor_tools.catalogue import TOOLS
from vgf_adapter.vendor_tools.locating import find
from vgf_adapter.vendor_tools.scenario_runner import device_name

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So does `nohup` with a hang-up. A signal that we handle, unlike one that we ignore, is not inherited.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


def missing(what):
    """A developer's machine may lack it. In the full mode, the skip is a failure."""
    pytest.skip(f"needs {what}")


def failed_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("VGF_ADAPTER_TEST_EVERYTHING"):
        report.outcome, report.longrepr = "failed", f"the full mode lets no test be skipped. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_skipped((yield))


def pytest_runtest_setup(item):
    if item.get_closest_marker("corpus") and not CORPUS.is_dir():
        missing("the reference corpus")
    if item.get_closest_marker("vendor"):
        try:
            for tool in TOOLS:
                find(tool)
        except ToolError:
            missing("Arm's tools: run `vgf-adapter tools install --checkout`")
    if item.get_closest_marker("vulkan") and (lack := vulkan_lack()):
        missing(f"Vulkan: {lack}")


@functools.cache
def vulkan_lack():
    try:
        device_name()
    except ToolError as error:
        return str(error)
    return None


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a folder of its own."""

    def run(*arguments, stdin=b"", env=None, **options):
        command = [sys.executable, "-m", "vgf_adapter", *map(str, arguments)]
        environment = os.environ | (env or {})
        done = subprocess.run(
            command, input=stdin, capture_output=True, cwd=tmp_path, env=environment, check=False, **options
        )
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
        assert "Traceback" not in done.err
        assert "a bug in vgf-adapter" not in done.err
        return done

    return run


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.bin"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
