"""Our workflow, the action and the recipes in the docs pass actionlint, and the recipes' commands work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.helpers.action import ACTION
from tests.helpers.graphs import DATA, EXAMPLE, ROOT
from tests.helpers.oracles import oracle

WORKFLOW = ROOT / ".github" / "workflows" / "test.yml"
GUIDE = (ROOT / "docs/guides/checking.md").read_text(encoding="utf-8")
GITHUB, GITLAB, _ = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)


def action_as_workflow():
    """actionlint reads an action's inputs and outputs, but the steps only of a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


@pytest.mark.parametrize(
    "workflow",
    [WORKFLOW.read_text(), action_as_workflow(), GITHUB.replace("OWNER/vgf-adapter@COMMIT", "./")],
    ids=["ours", "action", "docs"],
)
def test_actionlint(workflow, saved, tmp_path):
    saved(workflow, ".github/workflows/linted.yml")
    shutil.copy(ROOT / "action.yml", tmp_path)
    # actionlint takes the folder that holds this for the repository.
    (tmp_path / ".git").mkdir()
    done = subprocess.run([oracle("actionlint")], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_shellcheck():
    subprocess.run([oracle("shellcheck"), "bin/test", ".ci/run"], cwd=ROOT, check=True)


def test_the_workflow_tests_each_python_that_we_claim():
    claimed = re.findall(r"Python :: (3\.\d+)", (ROOT / "pyproject.toml").read_text())
    assert yaml.safe_load(WORKFLOW.read_text())["jobs"]["test"]["strategy"]["matrix"]["python"] == claimed


@pytest.mark.skipif(os.name != "posix", reason="the recipe is for sh")
def test_the_gitlab_recipe(saved, tmp_path):
    saved((DATA / "small_cnn_v2_int8_debug.vgf").read_bytes(), "models/model.vgf")
    saved(EXAMPLE.read_bytes(), "baseline/model.vgf")
    shutil.copy(EXAMPLE.with_name("device.toml"), tmp_path)
    job = yaml.safe_load(GITLAB)["models"]
    environment = os.environ | {"PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))}
    subprocess.run(["sh", "-ec", "\n".join(job["script"])], cwd=tmp_path, env=environment, check=True)
    for name in ("site/index.html", "site/diff.html", job["artifacts"]["reports"]["junit"]):
        assert (tmp_path / name).is_file()
