"""`--expect` with its limits, and for inner tensors and the results that hooks recorded in PyTorch.

`folded` is a `Sequential` of Conv2d, BatchNorm2d, ReLU, Conv2d, GELU, Dropout, Flatten and Linear.
"""

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, ROOT, load
from tests.helpers.tosa import chain, single
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.ir import SourceLocation

pytestmark = pytest.mark.vendor
EXAMPLE, PROGRAMS = ROOT / "examples" / "quantisation", DATA / "programs"
VALUES = np.array([-1.5, 2.5, -3.5, 4.5], np.float32)


def run_example(name, expect=EXAMPLE / "modules.npz", **options):
    return vgf_adapter.run(EXAMPLE / name, EXAMPLE / "input.npy", expect=expect, **options)


def rows(result):
    return {each.name: each for each in result.expected}


@pytest.mark.parametrize(
    ("limits", "passes"),
    [
        ({"rtol": 0.125}, True),
        ({"rtol": 0.12}, False),
        ({"rtol": 0.1, "tolerance": 0.125}, True),
        ({"min_sqnr": 19.9}, True),
        ({"min_sqnr": 20.1}, False),
        ({"min_sqnr": 10, "tolerance": 0.25}, False),
        ({"min_sqnr": 30, "tolerance": 1}, False),
    ],
    ids=str,
)
def test_every_limit_that_is_given_must_hold(limits, passes):
    model = load(chain("ABS", type_text="fp32[2]"))
    assert vgf_adapter.run(model, np.array([-3, 4.5]), expect=np.array([3, 4]), **limits).passed == passes


def test_no_sqnr_excuses_a_nan():
    assert not vgf_adapter.run(load(chain("LOG")), VALUES, expect=np.ones(4), min_sqnr=-1000).passed


def test_a_quantised_output_is_fitted_only_for_an_sqnr():
    model, steps = load(single("IDENTITY", ["int8[64]"], "int8[64]")), np.arange(64, dtype=np.int8)
    assert vgf_adapter.run(model, steps, expect=steps * 0.1 - 3, min_sqnr=100).passed
    assert not vgf_adapter.run(model, steps, expect=steps * -0.1, min_sqnr=1).passed
    assert not vgf_adapter.run(model, steps, expect=steps * 0.1 - 3, tolerance=1).passed


def test_the_first_node_that_differs_is_named_whatever_the_order_of_the_arrays():
    expected = {"0__op_2": VALUES, "0__op_1": VALUES, "0__op_0": np.abs(VALUES)}
    result = vgf_adapter.run(load(chain("ABS", "FLOOR", "CEIL")), VALUES, expect=expected)
    assert [(each.name, each.as_expected) for each in result.expected] == [
        ("0__op_0", True),
        ("0__op_1", False),
        ("0__op_2", False),
    ]
    assert [(found.rule, found.op) for found in result.findings] == [("run.tensor", "FLOOR")]
    assert (result.status, result.first_difference) == ("fail", "0__op_1")


@pytest.mark.parametrize(("shape", "passes"), [((2, 2), False), ((4,), True), ((2,), False)])
def test_a_nodes_array_is_reordered_only_if_it_has_another_shape(shape, passes):
    matrix = np.abs(VALUES).reshape(2, 2)
    expected = {"0__op_0": np.resize(matrix.T, shape)}
    assert vgf_adapter.run(load(chain("ABS", "ABS", type_text="fp32[2, 2]")), matrix, expect=expected).passed == passes


def test_a_folder_of_kept_tensors_serves_as_it_is_and_is_never_written_over(tmp_path):
    program = DATA / "graph_break_fp32.pte"
    kept = vgf_adapter.run(program, keep="all", output=tmp_path)
    again = vgf_adapter.run(program, tmp_path, expect=tmp_path)
    assert (again.passed, again.outputs[0].as_expected, len(again.expected)) == (True, True, len(kept.tensors) - 1)
    assert vgf_adapter.run(program, seed=1, expect=tmp_path).first_difference.startswith("delegate_0__")
    with pytest.raises(VgfAdapterError, match="output_0"):
        vgf_adapter.run(program, seed=1, expect=tmp_path, output=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), again.numpy())


def test_a_node_in_the_branch_that_is_not_taken_fails():
    model = load("programs/cond_index.pte")
    (index,) = [call.id for call in model.methods[0].graph.operators if call.name == "aten::index"]
    result = vgf_adapter.run(model, [-np.ones(2), np.arange(2)], expect={index: np.ones(2)})
    assert [found.message for found in result.findings] == [f"'{index}' was not compared: the run did not compute it"]


def test_a_misspelt_module_gets_a_hint():
    with pytest.raises(UsageError, match=r"did you mean 'blocks\.0\.conv1'"):
        run_example("float.pte", {"block.0.conv1": VALUES})


def test_modules_need_debug_info():
    with pytest.raises(UsageError, match="has no debug info"):
        vgf_adapter.run(load(chain("ABS")), expect=EXAMPLE / "modules.npz")


def test_a_float_export_has_every_modules_result_though_in_another_layout():
    result = run_example("float.pte", tolerance=1e-5)
    assert [each.name for each in result.expected if each.as_expected] == list(np.load(EXAMPLE / "modules.npz"))


@pytest.mark.parametrize("path", ["stem", "blocks.0.conv2", "blocks.1.conv1", "head"])
def test_a_module_with_other_weights_is_the_first_to_differ(path):
    model = load(EXAMPLE / "float.pte")
    (convolution,) = [op for op in model.operators if op.name == "CONV2D" and op.location.modules[-1][0] == path]
    weights = convolution.input("weight").origin.constant
    weights.stored = (weights.numpy() * np.float32(1.01)).tobytes()
    assert vgf_adapter.run(model, EXAMPLE / "input.npy", expect=EXAMPLE / "modules.npz").first_difference == path


def test_the_module_whose_range_is_too_narrow_is_the_first_to_differ():
    result = run_example("int8.pte")
    assert (result.first_difference, rows(result)["blocks.0.conv1"].fitted) == ("blocks.0.conv2", True)


@pytest.mark.parametrize(("name", "folded", "uncompared"), [("fp32", "1", []), ("int8", "2", ["1"])])
def test_what_an_export_folds_or_drops_is_no_difference(name, folded, uncompared):
    program = PROGRAMS / f"folded_{name}.pte"
    result = vgf_adapter.run(program, PROGRAMS / "folded_in0.npy", expect=PROGRAMS / "folded_modules.npz")
    assert (result.passed, rows(result)["0"].note) == (True, f"the export folds {folded} into it")
    assert [each.name for each in result.expected if not each.as_expected] == uncompared


def test_the_headline_counts_what_was_not_compared(cli):
    arrays = ["--input", PROGRAMS / "folded_in0.npy", "--expect", PROGRAMS / "folded_modules.npz"]
    assert (
        "pass (7 modules as expected; 1 module not compared)" in cli("run", PROGRAMS / "folded_int8.pte", *arrays).out
    )


def test_a_run_in_which_no_module_could_be_compared_fails():
    (found,) = run_example("float.pte", {"stem": VALUES}).findings
    assert "'stem' was not compared: it has no result of the size of [4]" in found.message


def test_a_module_that_is_given_by_itself_must_be_compared(tmp_path):
    np.save(tmp_path / "head.npy", np.load(EXAMPLE / "expected.npy"))
    np.save(tmp_path / "stem.npy", VALUES)
    assert not run_example("float.pte", [f"{name}={tmp_path / name}.npy" for name in ("head", "stem")]).passed


def test_a_wrong_output_does_not_pass_under_a_key_that_names_nothing():
    stem, output = np.load(EXAMPLE / "modules.npz")["stem"], np.load(EXAMPLE / "expected.npy")
    assert run_example("float.pte", {"stem": stem, "logits": output}).passed
    wrong = np.random.default_rng(0).standard_normal(output.shape)
    (found,) = run_example("float.pte", {"stem": stem, "logits": wrong}).findings
    assert "'logits' was not compared" in found.message


def test_an_archive_of_nothing_but_inputs_is_no_expectation(tmp_path):
    np.savez(tmp_path / "x.npz", input_0=VALUES, input_1=VALUES)
    with pytest.raises(UsageError, match="and no output is"):
        vgf_adapter.run(load(single("ADD", ["fp32[4]"] * 2, "fp32[4]")), expect=tmp_path / "x.npz")


def test_a_module_on_the_cpu_is_found_by_its_values():
    modules = {"quantiser": np.load(EXAMPLE / "input.npy") * 1.5, **np.load(EXAMPLE / "modules.npz")}
    assert rows(run_example("int8.pte", modules))["quantiser"].node_id == "call_0"


def test_an_embedding_with_other_weights_is_the_first_to_differ():
    program = PROGRAMS / "embed_int64.pte"
    whole = vgf_adapter.run(program, keep="call_0")
    model = load(program)
    for operator in model.operators:
        operator.location = SourceLocation(modules=(("head", "Linear"),))
    expected = {"head": whole.numpy(), "embedding": whole.numpy("call_0") * 1.1}
    assert vgf_adapter.run(model, expect=expected).first_difference == "embedding"


@pytest.mark.parametrize("expected", [0, 0.1, np.nan, np.inf])
def test_no_scale_makes_a_tensor_equal_to_a_constant(expected):
    model, array = load(single("IDENTITY", ["int8[64]"], "int8[64]")), np.full(64, expected, np.float32)
    assert not vgf_adapter.run(model, np.arange(64, dtype=np.int8), expect=array, min_sqnr=1).passed
    assert vgf_adapter.run(model, np.full(64, -128, np.int8), expect=array, min_sqnr=1).passed == np.isfinite(expected)


def test_hooks_that_recorded_nothing_pass_nothing():
    with pytest.raises(UsageError, match="holds no array"):
        vgf_adapter.run(load(chain("ABS")), VALUES, expect={})
