"""The GitHub Action, from its inputs to its summary, its files and its exit status."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vgf_adapter
from tests.helpers.action import Runner
from tests.helpers.graphs import DATA, EXAMPLE, ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="outside the runner, `bash` may be that of WSL")

CHANGED = DATA / "small_cnn_v2_int8_debug.vgf"


@pytest.fixture
def runner(tmp_path, saved):
    for name in ("models/nets/a.vgf", "baseline/nets/a.vgf"):
        saved(EXAMPLE.read_bytes(), name)
    return Runner(tmp_path)


def report(runner, inputs):
    """The exit status and the summary."""
    return runner.run("report", {"models": "models"} | inputs).returncode, runner.summary.read_text()


def test_sound_and_unchanged_models_pass(runner, tmp_path):
    status, summary = report(runner, {"baseline": "baseline", "fail-on-change": "true", "strict": "true"})
    assert (status, runner.output("changed")) == (0, "false")
    assert "a.vgf: pass" in summary
    assert json.loads((tmp_path / "model-reports/check.sarif").read_text())["runs"][0]["results"] == []
    assert "nets/a.vgf.html" in (tmp_path / "model-reports/pages/index.html").read_text()


def test_a_failed_check_fails_the_step_and_the_pages_are_still_made(runner, tmp_path):
    status, summary = report(runner, {"target": "TOSA-1.0+FP"})
    assert (status, runner.output("changed")) == (1, "")
    assert "target.profile" in summary
    assert (tmp_path / "model-reports/pages/nets/a.vgf.html").is_file()


@pytest.mark.parametrize(("fail_on_change", "expected"), [("false", 0), ("true", 1)])
def test_changed_added_and_removed_models(runner, tmp_path, fail_on_change, expected):
    shutil.copy(CHANGED, tmp_path / "models/nets/a.vgf")
    shutil.copy(EXAMPLE, tmp_path / "models/<b>$(new).vgf")
    shutil.copy(EXAMPLE, tmp_path / "baseline/old.vgf")
    status, summary = report(runner, {"baseline": "baseline", "fail-on-change": fail_on_change})
    assert (status, runner.output("changed")) == (expected, "true")
    assert "old.vgf was removed" in summary
    assert ".vgf was added" in summary
    assert "<b>" not in summary.replace("\\<", "")
    assert (tmp_path / "model-reports/diffs/nets/a.vgf.html").is_file()


def test_two_files_are_a_pair_whatever_their_names(runner):
    status, summary = report(runner, {"models": CHANGED, "baseline": EXAMPLE, "fail-on-change": "true"})
    assert status == 1
    assert "was added" not in summary


@pytest.mark.parametrize(("fail_on_change", "expected"), [("false", 0), ("true", 2)])
def test_a_missing_baseline_is_never_called_unchanged(runner, fail_on_change, expected):
    status, summary = report(runner, {"baseline": "absent/", "fail-on-change": fail_on_change})
    assert (status, runner.output("changed")) == (expected, "true")
    assert "Nothing was compared" in summary


@pytest.mark.parametrize(("inputs", "reason"), [({"models": "absent"}, "absent"), ({"target": "TOSA-9"}, "TOSA-9")])
def test_a_mistake_is_in_the_summary(runner, inputs, reason):
    status, summary = report(runner, inputs)
    assert status == 2
    assert reason in summary


def test_nothing_is_imported_from_the_checkout(runner, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ".")
    trace = plant_modules(tmp_path)
    assert report(runner, {"baseline": "baseline"})[0] == 0
    assert not trace.exists()


@pytest.mark.install
def test_the_install_imports_nothing_from_the_checkout(tmp_path, saved, monkeypatch):
    """The project is a stand-in and there is no index, so pip starts, and then fails to get what builds it."""
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    saved((ROOT / "bin/install_light.py").read_bytes(), "action/bin/install_light.py")
    saved('[build-system]\nrequires = ["absent-backend"]\n', "action/pyproject.toml")
    trace = plant_modules(tmp_path)
    done = Runner(tmp_path, action_path=tmp_path / "action").run("install")
    assert not trace.exists()
    assert "absent-backend" in done.stderr


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 has no PYTHONSAFEPATH")
def test_workers_import_nothing_from_the_working_folder(runner, tmp_path):
    trace = plant_modules(tmp_path)
    shutil.copy(CHANGED, tmp_path / "models")
    arguments = ["convert", "models", "-o", "graphs/", "--jobs", "2"]
    subprocess.run([Path(sys.executable).with_name("vgf-adapter"), *arguments], cwd=tmp_path, check=True)
    assert not trace.exists()


def plant_modules(checkout):
    """Files that Python would take for its own modules. Returns the file that one of them makes if it runs."""
    trace = checkout / "imported"
    for name in ("venv", "ensurepip", "pip", "vgf_adapter", "click", "multiprocessing", "subprocess", "sitecustomize"):
        (checkout / f"{name}.py").write_text(f"open({str(trace)!r}, 'w').close()")
    return trace


def test_a_flag_is_true_or_false(runner):
    done = runner.run("report", {"models": "models", "strict": "yes"})
    assert (done.returncode, done.stdout) == (2, "::error::the input strict must be true or false\n")


def test_the_summary_fits_githubs_limit(tmp_path):
    script = runpy.run_path(str(ROOT / "bin" / "github_action.py"))
    sections = [script["Section"](letter * 600_000, 0) for letter in "XY"] + [script["Section"]("the last", 0)]
    summary = script["summary"](sections, tmp_path / "summary.md")
    assert len(summary.encode()) < 1 << 20
    assert "the last\n*1 of the reports did not fit" in summary


def test_a_summary_that_was_edited_is_kept(runner, tmp_path):
    assert [report(runner, {})[0] for _ in range(2)] == [0, 0]
    whole = tmp_path / "model-reports/summary.md"
    edited = whole.read_text() + "My remarks\n"
    assert "a.vgf: pass" in edited
    whole.write_text(edited)
    status, summary = report(runner, {})
    assert (status, "will not replace it" in summary, whole.read_text()) == (2, True, edited)


def test_the_page_of_a_diff_goes_when_the_change_does(runner, tmp_path):
    pages = []
    for model in (CHANGED, EXAMPLE):
        shutil.copy(model, tmp_path / "models/nets/a.vgf")
        report(runner, {"baseline": "baseline"})
        pages.append((tmp_path / "model-reports/diffs/nets/a.vgf.html").exists())
    assert pages == [True, False]


def test_a_dynamic_model_is_compared_at_the_sizes_that_it_is_checked_at(runner, saved):
    for folder in ("models", "baseline"):
        saved((DATA / "shapes/unet_int8.vgf").read_bytes(), f"{folder}/unet.vgf")
    saved('version = 2\n[models."unet.vgf"]\ninputs = [{check_at = [1, 16, 24, 4]}]', "device.toml")
    macs = vgf_adapter.inspect(DATA / "shapes/unet_int8.vgf", input_shapes=["1x16x24x4"]).macs
    # A report of no differences gives no cost, so one weight changes.
    model = vgf_adapter.load(DATA / "shapes/unet_int8.vgf")
    weight = bytes(max(model.graphs[0].constants, key=lambda each: each.type.byte_size).data)
    changed = (DATA / "shapes/unet_int8.vgf").read_bytes().replace(weight, weight[::-1])
    saved(changed, "models/unet.vgf")
    status, summary = report(runner, {"baseline": "baseline", "target": "device.toml"})
    assert (status, f"| MACs | {macs:,} | {macs:,} |" in summary) == (0, True)


def test_the_summary_says_how_the_headroom_moved(runner, saved):
    saved((DATA / "programs/cnn_int8.pte").read_bytes(), "baseline/net.pte")
    saved((DATA / "programs/conv_on_cpu.pte").read_bytes(), "models/net.pte")
    saved('version = 2\n[models."./models/net.pte"]\nbudgets.cpu_macs = 100_000', "device.toml")
    status, summary = report(runner, {"baseline": "baseline", "target": "device.toml"})
    assert status == 0
    assert "| forward | 100,000 (100.0%) | 44,704 (44.7%) | -55,296 |" in summary.replace("\\", "")


@pytest.mark.parametrize(("keys", "count"), [("", 0), ('models."*".accuracy.min_sqnr_db = 20', 1)])
def test_the_reference_model_is_installed_only_for_accuracy(saved, monkeypatch, keys, count):
    monkeypatch.setenv("VGF_ADAPTER_TOSA_REFERENCE_MODEL", "absent")
    script, installed = runpy.run_path(str(ROOT / "bin" / "github_action.py")), []
    function = script["install_reference_model_if_needed"]
    function.__globals__["install"] = lambda wheel, tools, folder: installed.append(wheel.distribution)
    function(script["CheckOptions"](saved(f"version = 2\n{keys}", "device.toml")))
    assert installed == ["tosa-tools"] * count
