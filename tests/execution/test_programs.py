"""Whole ExecuTorch methods, against PyTorch's recorded outputs and the same sums in NumPy.

`shared_cache` does `cache[positions] = x * 2` and gives `cache.sum(0)`, in two methods that share the cache.
`cond_index` gives `[10, 20, 30][index] + x` if `x.sum() > 0`, and else `-x`.
`scalars` takes `x, 3, start`, and gives `(x * 3)[start : start + 2], 4`.
"""

import shutil
import tempfile

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, load
from tests.helpers.tosa import single
from vgf_adapter.errors import UsageError
from vgf_adapter.execution import stepping
from vgf_adapter.ir import Constant

pytestmark = pytest.mark.vendor
PROGRAMS = DATA / "programs"
X = np.array([1.0, 2.0])


def recorded(name, role):
    return sorted(PROGRAMS.glob(f"{name}_{role}?.npy"))


@pytest.mark.parametrize("name", ["embed_int64", "masked_attention", "stored_state", "view_input", "tosa_cond"])
def test_a_program_gives_pytorchs_outputs(name):
    result = vgf_adapter.run(PROGRAMS / f"{name}.pte", recorded(name, "in"))
    np.testing.assert_allclose(result.numpy(), np.load(recorded(name, "out")[0]), atol=1e-4)


def test_only_the_branch_that_is_taken_runs():
    with vgf_adapter.prepare(PROGRAMS / "cond_index.pte") as model:
        assert model(X, np.array([2, 0]))[0].tolist() == [31, 12]
        assert model(-X, np.array([2, 99]))[0].tolist() == [1, 2]
        with pytest.raises(UsageError, match=r"aten::index call_\d breaks a run-time rule"):
            model(X, np.array([2, 99]))


def test_an_embedding_reads_only_its_rows(monkeypatch):
    monkeypatch.setattr(stepping, "_ROWS_PER_READ", 1)
    monkeypatch.delattr(Constant, "numpy")
    result = vgf_adapter.run(PROGRAMS / "embed_int64.pte", recorded("embed_int64", "in"))
    np.testing.assert_allclose(result.numpy(), np.load(recorded("embed_int64", "out")[0]), atol=1e-4)


@pytest.mark.parametrize("index", [-1, 10_000])
def test_an_index_out_of_range_is_a_finding_at_its_call(monkeypatch, index):
    monkeypatch.setattr(stepping, "_ROWS_PER_READ", 1)
    result = vgf_adapter.run(PROGRAMS / "embed_int64.pte", np.full((1, 6), index))
    assert [(found.rule, found.op, found.node_id) for found in result.findings] == [
        ("run.require", "aten::embedding", "call_0")
    ]


def test_numbers_are_fixed_computed_and_told():
    program, x, start = PROGRAMS / "scalars.pte", np.arange(6.0), np.array(3)
    result = vgf_adapter.run(program, [x, start])
    assert (result.numpy().tolist(), result.notes[0].endswith("scalar_output_1 is 4.")) == ([9, 12], True)
    assert vgf_adapter.run(program, [x, np.array(3), start]) == result
    with pytest.raises(UsageError, match="scalar_input_1 is no tensor, and the export fixed it at 3"):
        vgf_adapter.run(program, [x, np.array(5), start])


def test_an_input_that_a_vgf_drops_is_passed_over():
    model = load("programs/embed_int64.pte")
    embedding, call = model.methods[0].graph.operators
    call.inputs, call.input_names = [embedding.inputs[1], *call.inputs], ("input[0]", "input[1]")
    call.delegate.graph.dropped_inputs, call.delegate.graph.input_slots = frozenset([0]), (1,)
    expected = recorded("embed_int64", "out")
    assert vgf_adapter.run(model, recorded("embed_int64", "in"), expect=expected, tolerance=1e-4).passed


def test_weights_come_from_the_ptd_file_or_are_said_to_be_missing(tmp_path):
    assert vgf_adapter.run(PROGRAMS / "external.pte").passed
    with pytest.raises(UsageError, match=r"cannot run.*external\.ptd"):
        vgf_adapter.run(shutil.copy(PROGRAMS / "external.pte", tmp_path))


def test_a_cache_lasts_from_call_to_call_and_from_method_to_method():
    with vgf_adapter.prepare(PROGRAMS / "shared_cache.pte") as model:
        assert model(np.ones((3, 2)), np.arange(3), method="prefill")[0].tolist() == [6, 6]
        assert model(X[None], np.array([3]), method="decode")[0].tolist() == [8, 10]
        assert not model.run([X[None], np.array([6])], method="decode").passed
        assert model.run([X[None], np.array([0])], method="decode").numpy().tolist() == [8, 12]
        model.reset()
        assert model(X[None], np.array([3]), method="decode")[0].tolist() == [2, 4]


def test_methods_that_share_no_memory_have_a_cache_each():
    program = load("programs/shared_cache.pte")
    for resource in (each for method in program.methods for each in method.graph.resources if each.buffer):
        resource.buffer = resource.buffer._replace(shared_offset=None)
    with vgf_adapter.prepare(program) as model:
        model(np.ones((3, 2)), np.arange(3), method="prefill")
        assert [model(X[None], np.array([at]), method="decode")[0].tolist() for at in (3, 4)] == [[2, 4], [4, 8]]


def test_every_other_run_starts_from_the_initial_state():
    program = load("programs/shared_cache.pte")
    first, second = (vgf_adapter.run(program, [X[None], np.array([at])], method="decode") for at in (0, 1))
    assert first.numpy().tolist() == second.numpy().tolist() == [2, 4]
    assert "stores none for cache, so we took zeros" in second.notes[-1]


def test_a_prepared_model_keeps_its_variables(saved):
    text = """tosa.variable @total = dense<1.0> : tensor<2xf32>
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %old = tosa.variable_read @total : tensor<2xf32>
      %new = tosa.add %old, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      tosa.variable_write @total, %new : tensor<2xf32>
      return %old : tensor<2xf32>
    }"""
    with vgf_adapter.prepare(saved(text, "m.mlir")) as model:
        assert [model(X)[0].tolist() for _ in range(3)] == [[1, 1], [2, 3], [3, 5]]


def test_a_prepared_model_takes_each_size_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with vgf_adapter.prepare(PROGRAMS / "dynamic_nhwc.pte") as model:
        assert [model(np.ones((1, 3, size, 12)))[0].shape[2] for size in (8, 12, 8)] == [8, 12, 8]
    assert list(tmp_path.iterdir()) == []


def test_a_random_input_of_open_size_is_at_its_bound():
    program = load("programs/dynamic_nhwc.pte")
    assert vgf_adapter.run(program, keep="input_0").numpy("input_0").shape == program.entries[0].inputs[0].max_shape


@pytest.mark.parametrize("name", ["embed_int64", "embed_int32", "view_pair_ab"])
def test_random_token_ids_cover_the_table_and_stay_inside_it(name):
    with vgf_adapter.prepare(PROGRAMS / f"{name}.pte") as model:
        results = [model.run(seed=seed, keep="input_0") for seed in range(4)]
    assert all(result.passed for result in results)
    assert max(result.numpy("input_0").max() for result in results) > 7


def test_random_indices_of_a_scatter_do_not_repeat():
    model = load(single("SCATTER", ["fp32[1, 3, 1]", "int32[1, 3]", "fp32[1, 3, 1]"], "fp32[1, 3, 1]"))
    node_id = model.inputs[1].resource.id
    assert sorted(vgf_adapter.run(model, keep=node_id).numpy(node_id)[0]) == [0, 1, 2]


def test_a_random_mask_is_ones_and_then_padding():
    (mask,) = vgf_adapter.run(PROGRAMS / "masked_attention.pte", seed=1, keep="input_1").numpy("input_1").tolist()
    assert (mask[:3], set(mask) <= {0, 1}, sorted(mask, reverse=True)) == ([1, 1, 1], True, mask)


def test_the_infinity_that_a_mask_selects_is_not_suspicious():
    model = load(single("SELECT", ["bool[2]", "fp32[2]", ("fp32[2]", [-np.inf] * 2)], "fp32[2]"))
    selected = vgf_adapter.run(model, [np.array([True, False]), X]).tensors[-1]
    assert (selected.infinity_count, selected.suspicion) == (1, None)


def test_a_slice_of_a_method_runs_from_a_cpu_result(cli, tmp_path):
    whole = vgf_adapter.run(PROGRAMS / "embed_int64.pte", keep="call_0")
    assert cli("convert", PROGRAMS / "embed_int64.pte", "--from", "call_1", "-o", "part.tosa").returncode == 0
    assert vgf_adapter.run(tmp_path / "part.tosa", whole.numpy("call_0"), expect=whole.numpy()).passed


def test_a_loop_among_the_calls_is_named():
    model = load("programs/embed_int64.pte")
    call = model.methods[0].graph.operators[0]
    call.call = call.call._replace(runs="unknown")
    with pytest.raises(UsageError, match=r"aten::embedding \(call_0\) is a part of a loop"):
        vgf_adapter.run(model)
