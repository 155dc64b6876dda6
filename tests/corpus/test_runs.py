import pytest

import vgf_adapter
from tests.helpers.graphs import CORPUS
from tests.helpers.oracles import pytorch_folder
from tests.helpers.scoring import score

pytestmark = [pytest.mark.corpus, pytest.mark.vendor]


@pytest.mark.parametrize("options", [[], ["--exported"]], ids=["direct", "exported"])
def test_outputs_equal_those_of_vulkan_and_the_reference_model(options):
    assert score("score_runs.py", *options, CORPUS / "runs") == ["14 of 14 right"]


def test_programs_run_through_their_own_interface():
    assert score("score_runs.py", CORPUS / "programs") == ["9 of 9 right"]


def test_programs_with_cpu_work_give_pytorchs_outputs_with_numpy_alone():
    assert score("score_runs.py", "--without-torch", CORPUS / "hybrid") == ["13 of 13 right"]


def test_with_pytorch_the_uncommon_operators_run_too(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(pytorch_folder()))
    assert score("score_runs.py", CORPUS / "hybrid") == ["13 of 13 right"]


@pytest.mark.parametrize("folder", ["programs", "hybrid"])
def test_every_program_runs_on_random_inputs_unless_it_holds_another_backend(folder):
    outcomes = {}
    for path in (CORPUS / folder).glob("*.pte"):
        model = vgf_adapter.load(path)
        if all(delegate.holds_tosa for delegate in model.delegates) and path.stem != "cdist":
            outcomes |= {(path.stem, each.name): vgf_adapter.run(model, method=each.name) for each in model.methods}
    assert len(outcomes) >= 20
    assert [name for name, result in outcomes.items() if not result.passed] == []
