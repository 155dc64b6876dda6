"""The fuzzer runs by hand, so this keeps its targets in step with the code that they call."""

import sys
from importlib import import_module
from unittest import mock

import pytest


@pytest.mark.fuzz
@pytest.mark.vendor
def test_every_target_takes_its_own_seeds(tmp_path, monkeypatch):
    # Only the mutators call atheris.
    monkeypatch.setitem(sys.modules, "atheris", mock.Mock())
    targets = {name: make(tmp_path) for name, make in import_module("tests.fuzzing.targets").TARGETS.items()}
    import_module("tests.fuzzing.harness").keep_other_programs_out(monkeypatch.setattr, monkeypatch.setenv)
    for name, target in targets.items():
        assert target.seeds, name
        for seed in target.seeds[:2]:
            target.function(seed)
