"""One prepared model, run many times and from any cut."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from tests.helpers.graphs import load
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.errors import UsageError
from vgf_adapter.execution import reference_model
from vgf_adapter.execution.interface import entry_to_run
from vgf_adapter.execution.runner import prepare

pytestmark = pytest.mark.vendor
VALUES = np.array([-2.5, -0.5, 0.5, 4], np.float32)


@contextmanager
def prepared(source):
    model = load(source)
    entry = entry_to_run(model)
    with prepare(model, entry, [port.type.shape for port in entry.graph.inputs]) as runner:
        yield runner


@pytest.fixture
def written(monkeypatch):
    """The operators of each TOSA file that is written."""
    files, graph_chunks = [], reference_model.graph_chunks

    def noting(graph, draft):
        files.append([operator.name for operator in graph.operators])
        return graph_chunks(graph, draft)

    monkeypatch.setattr(reference_model, "graph_chunks", noting)
    monkeypatch.setattr(reference_model, "_STAGE_OPERATORS", 2)
    return files


def test_runs_from_threads_share_their_files_and_not_their_tensors(written):
    samples = [VALUES * scale for scale in range(6)]
    with prepared(chain("FLOOR", "ABS", "CEIL")) as runner, ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda sample: runner.compute([sample])[0], samples))
    np.testing.assert_array_equal(outputs, np.abs(np.floor(samples)))
    assert written == [["FLOOR", "ABS"], ["CEIL"]]


def test_only_what_lies_between_is_computed(written):
    with prepared(chain("LOG", "FLOOR", "ABS", "EXP", "EXP")) as runner:
        _, logarithm, _, magnitude, *_ = runner.values
        assert runner.compute({logarithm: VALUES}, [magnitude])[0].tolist() == [3, 1, 0, 4]
    assert written == [["FLOOR"], ["ABS"]]


def test_a_given_result_replaces_the_one_that_its_operator_still_computes():
    region = Region()
    real, imaginary = region.tensor("fp32[1, 1, 1]"), region.tensor("fp32[1, 1, 1]")
    region.connect("RFFT2D", [region.input("fp32[1, 1, 1]")], [real, imaginary], local_bound=False)
    with prepared(tosa_file(region.returns(region.op("ADD", [real, imaginary], "fp32[1, 1, 1]")))) as runner:
        given, _, second, _ = runner.values
        arrays = {given: np.full((1, 1, 1), 3.0), second: np.full((1, 1, 1), 10.0)}
        assert runner.compute(arrays, runner.outputs)[0].item() == 13


def test_a_cut_from_any_tensor_of_a_program_gives_what_the_whole_gave():
    with prepared("graph_break_fp32.pte") as runner:
        keys = list(runner.values)
        image = np.random.RandomState(0).standard_normal(runner.values[keys[0]].type.shape)
        arrays = dict(zip(keys, runner.compute([image], keys), strict=True))
        assert len({graph_id for graph_id, _ in keys}) == 3
        for place in range(1, len(keys)):
            before = {key: arrays[key] for key in keys[1:place] or keys[:1]}
            np.testing.assert_array_equal(runner.compute(before, keys[-1:])[0], arrays[keys[-1]])


def test_a_cut_that_lacks_an_input_or_has_a_wrong_one_is_refused():
    with prepared(chain("ABS", "CEIL")) as runner:
        with pytest.raises(UsageError, match=r"depend on \S+, which is not given"):
            runner.compute({}, runner.outputs)
        with pytest.raises(UsageError, match=r"is fp32\[4\], but its array has the shape \[2, 2\]"):
            runner.compute([VALUES.reshape(2, 2)])
        with pytest.raises(UsageError, match="nothing of main is no input and no result"):
            runner.compute([VALUES], [("main", "nothing")])
