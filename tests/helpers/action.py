"""Runs the shell steps of `action.yml` as GitHub's runner does."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.helpers.graphs import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))


class Runner:
    """Until the `install` step has run, the steps use the environment of the tests."""

    def __init__(self, workspace, action_path=ROOT):
        self.workspace = workspace
        self.summary = workspace / "step-summary.md"
        self.context = {
            "steps.python.outputs.python-path": sys.executable,
            "steps.install.outputs.scripts": str(Path(sys.executable).parent),
            "steps.install.outputs.libraries": str(Path(sys.base_prefix, "lib")),
        }
        self._action_path = action_path

    def run(self, step_id, inputs=None):
        values = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        assert set(inputs or {}) <= set(values)
        self.context |= {f"inputs.{name}": str(value) for name, value in (values | (inputs or {})).items()}
        (step,) = (step for step in ACTION["runs"]["steps"] if step["id"] == step_id)
        outputs = self.workspace / "step-outputs"
        outputs.write_text("")
        environment = os.environ | {name: self.evaluate(value) for name, value in step["env"].items()}
        environment["GITHUB_ACTION_PATH"] = str(self._action_path)
        environment["GITHUB_STEP_SUMMARY"] = str(self.summary)
        environment["GITHUB_OUTPUT"] = str(outputs)
        environment["RUNNER_OS"] = "Linux" if sys.platform == "linux" else "macOS"
        environment["RUNNER_TEMP"] = str(self.workspace / "temp")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=self.workspace, env=environment, capture_output=True, text=True, check=False)
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            self.context[f"steps.{step_id}.outputs.{name}"] = value
        assert "Traceback" not in done.stderr
        return done

    def output(self, name):
        return self.evaluate(ACTION["outputs"][name]["value"])

    def evaluate(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.context.get(found[1], ""), text)
