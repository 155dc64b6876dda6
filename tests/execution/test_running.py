"""`vgf_adapter.run` on the real reference model, against results worked out here."""

import json
import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, ROOT, load
from tests.helpers.tosa import Region, chain, single, tosa_file
from vgf_adapter.api.running import RunOptions, run_model
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.errors import UsageError
from vgf_adapter.execution import reference_model
from vgf_adapter.ir import TensorType
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.ir.graph import TensorDetails

pytestmark = pytest.mark.vendor
QUANTISATION = ROOT / "examples" / "quantisation"
MATRIX = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


def run(source, *arguments, **options):
    return vgf_adapter.run(load(source), *arguments, **options)


def int32(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    "given",
    [MATRIX, np.asfortranarray(MATRIX), MATRIX.astype(">f4"), MATRIX.astype(np.float64), MATRIX.astype(">f8", "F")],
    ids=["plain", "fortran", "big-endian", "float64", "all three"],
)
def test_an_array_however_it_was_saved(tmp_path, given):
    np.save(tmp_path / "x.npy", given)
    output = run(chain("ABS", type_text="fp32[2, 3]"), tmp_path / "x.npy").numpy()
    assert (output.dtype, output.tolist()) == (np.float32, [[1, 2, 3], [4, 5, 6]])


@pytest.mark.parametrize(
    ("dtype", "array"),
    [
        ("bool", np.array([True, False, False])),
        ("int8", np.array([-128, 0, 127], np.int8)),
        ("int16", np.array([-32768, 0, 1], np.int16)),
        ("int48", np.array([-(2**47), 0, 2**47 - 1])),
        ("fp16", np.array([0.5, -np.inf, 65504], np.float16)),
        ("bf16", np.array([0.5, -3, np.inf], np.float32)),
        ("fp8e4m3", np.array([0.5, -448, 0], np.float32)),
        ("fp8e5m2", np.array([0.5, -57344, 0], np.float32)),
    ],
)
def test_each_type_passes_through(dtype, array):
    output = run(single("IDENTITY", [f"{dtype}[3]"], f"{dtype}[3]"), array).numpy()
    assert (output.dtype, output.tolist()) == (array.dtype, array.tolist())


def test_a_float64_that_rounds_to_the_least_fp32_is_in_range():
    assert run(chain("IDENTITY"), np.full(4, -3.4028235e38)).numpy()[0] == np.finfo(np.float32).min


def test_an_unsigned_output_is_given_as_unsigned():
    operands = ["int8[3]", ("int32[1]", [1 << 30]), ("int8[1]", [30]), ("int8[1]", [0]), ("int8[1]", [-128])]
    flags = {"scale32": True, "per_channel": False, "input_unsigned": False, "output_unsigned": True}
    model = single("RESCALE", operands, "int8[3]", rounding_mode="SINGLE_ROUND", **flags)
    assert run(model, np.array([-128, 0, 127], np.int8)).numpy().tolist() == [0, 128, 255]


def test_dynamic_shapes_come_from_the_inputs():
    assert run(chain("ABS", "CEIL", type_text="fp32[?, ?]"), MATRIX / 2).numpy().tolist() == [[1, 1, 2], [2, 3, 3]]


def test_a_size_that_breaks_an_operator_is_named():
    model = single("ADD", ["fp32[?]", "fp32[?]"], "fp32[?]")
    with pytest.raises(UsageError, match=r"cannot run: .*ADD 0__op_0.*input.illegal-size"):
        run(model, [np.zeros(2), np.zeros(3)])


def test_an_invalid_model_gets_our_own_finding():
    with pytest.raises(UsageError, match=r"cannot run: ADD 0__op_0: .*\[broadcast"):
        run(single("ADD", ["fp32[2]", "fp32[3]"], "fp32[3]"))


@pytest.mark.parametrize(
    ("model", "rule"),
    [
        (single("REDUCE_SUM", ["fp32[2, 3]"], "fp32[2, 2]", axis=1), "reduction.output-shape"),
        (single("MUL", ["int8[2]", "int8[2]", ("int8[1]", [3])], "int32[2]"), "mul.shift"),
    ],
    ids=["shape", "value"],
)
def test_an_invalid_model_that_the_reference_model_takes_never_passes(model, rule):
    with pytest.raises(UsageError, match=rule):
        run(model)
    with pytest.raises(UsageError, match=rule):
        vgf_adapter.diff(load(model), load(model), inputs=inputs_for(model))


def test_only_a_model_of_the_draft_may_add_int64():
    region = Region()
    region.returns(region.op("ADD", [region.input("int64[1]")] * 2, "int64[1]"))
    assert run(tosa_file(region, version=(1, 1, 0)), np.array([2**40])).numpy().tolist() == [2**41]
    with pytest.raises(UsageError, match=r"operand\.type"):
        run(tosa_file(region))


def inputs_for(model):
    return [np.ones(port.type.shape, numpy_type(port.type.dtype)) for port in load(model).inputs]


def test_a_constant_that_breaks_a_run_time_rule_is_a_finding():
    (found,) = run(single("INTDIV", ["int32[1]", ("int32[1]", [0])], "int32[1]")).findings
    assert (found.rule, found.op) == ("run.require", "INTDIV")


def test_a_rank_that_the_reference_model_lacks_is_named():
    with pytest.raises(UsageError, match="RECIPROCAL 0__op_0 has a tensor of rank 7"):
        run(chain("RECIPROCAL", type_text="fp32[1, 1, 1, 1, 1, 1, 2]"))


def test_one_delegate_feeds_the_next():
    program = load("graph_break_fp32.pte")
    (segment,) = program.methods[0].graph.segments
    first, sort, second = segment.operators
    second.inputs = [first.outputs[0]]
    segment.operators.remove(sort)
    result = vgf_adapter.run(program, keep="input_0")
    between = run(bytes(program.delegates[0].payload), result.numpy("input_0")).numpy()
    np.testing.assert_array_equal(result.numpy(), run(bytes(program.delegates[1].payload), between).numpy())


def test_a_program_gives_what_pytorch_gave():
    result = run(QUANTISATION / "float.pte", QUANTISATION / "input.npy")
    np.testing.assert_allclose(result.numpy(), np.load(QUANTISATION / "expected.npy"), atol=1e-5)
    assert (result.method, result.seed) == ("forward", None)


def test_cpu_calls_quantise_and_dequantise():
    method = load("programs/cnn_int8.pte").methods[0]
    (given,), (returned,) = method.inputs, method.outputs
    result = run("programs/cnn_int8.pte", keep="all")
    steps = np.clip(np.rint(result.numpy("input_0") / given.scale) + given.zero_point, -128, 127)
    np.testing.assert_array_equal(result.numpy("call_0"), steps)
    wanted = (result.numpy("call_1").astype(float) - returned.zero_point) * returned.scale
    np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-6)


def test_a_channels_last_program_takes_and_gives_pytorchs_order():
    program = load("programs/dynamic_nhwc.pte")
    image = np.random.RandomState(0).standard_normal((1, 3, 8, 12))
    result = vgf_adapter.run(program, image)
    delegate = run(bytes(program.delegates[0].payload), image.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(result.numpy(), delegate.numpy().transpose(0, 3, 1, 2))


def test_an_order_of_dimensions_counts_even_if_it_keeps_the_shape():
    program = load(QUANTISATION / "float.pte")
    method = program.methods[0]
    method.graph.tensors[method.graph.outputs[0].resource.origin.id] = TensorDetails(dim_order=(0, 1, 3, 2))
    output = vgf_adapter.run(program, QUANTISATION / "input.npy").numpy()
    np.testing.assert_allclose(output, np.load(QUANTISATION / "expected.npy").swapaxes(2, 3), atol=1e-5)


def test_a_method_sees_its_delegates_result_in_its_own_shape():
    program = load(QUANTISATION / "float.pte")
    program.methods[0].graph.outputs[0].resource.origin.type = TensorType("fp32", (4, 16, 16))
    output = vgf_adapter.run(program, QUANTISATION / "input.npy").numpy()
    np.testing.assert_allclose(output, np.load(QUANTISATION / "expected.npy").reshape(4, 16, 16), atol=1e-5)


def test_a_variable_keeps_its_value_across_many_operators(monkeypatch):
    whole = run("tosa_variable_v0_11.tosa")
    monkeypatch.setattr(reference_model, "_STAGE_OPERATORS", 1)
    assert run("tosa_variable_v0_11.tosa") == whole
    assert "initial value" in whole.notes[-1]


def test_a_computed_shape_reaches_a_later_stage(monkeypatch):
    region = Region()
    matrix = region.op("ABS", [region.input("fp32[2, 3]")], "fp32[2, 3]")
    shape = region.op("CONCAT_SHAPE", [region.op("DIM", [matrix], "shape[1]", axis=n) for n in (1, 0)], "shape[2]")
    rounded = region.op("FLOOR", [region.op("CEIL", [matrix], "fp32[2, 3]")], "fp32[2, 3]")
    model = tosa_file(region.returns(region.op("RESHAPE", [rounded, shape], "fp32[3, 2]")), version=(1, 1, 0))
    monkeypatch.setattr(reference_model, "_STAGE_OPERATORS", 1)
    assert run(model, MATRIX).numpy().tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_newer_file_runs_with_the_readers_warning():
    region = Region()
    model = tosa_file(region.returns(region.op("ABS", [region.input("fp32[1]")], "fp32[1]")), version=(1, 2, 0))
    warnings = load(model).warnings
    assert run(model).notes == tuple(f"The reader warned: {warning.message}." for warning in warnings) != ()


def test_progress_ends_at_the_whole():
    shares = []
    run_model(load(chain("ABS", "ABS", "ABS")), RunOptions(), ReadOptions(), shares.append)
    assert shares == [0.25, 0.5, 0.75, 1]


def test_stages_give_the_same_tensors_as_one_call(monkeypatch):
    whole = run(EXAMPLE)
    monkeypatch.setattr(reference_model, "_STAGE_OPERATORS", 3)
    staged = run(EXAMPLE)
    assert staged == whole
    assert len(whole.tensors) == len(load(EXAMPLE).operators) + 1


@pytest.mark.parametrize(
    ("operator", "first", "second", "words"),
    [("INTDIV", 1, 0, "non-zero"), ("ADD", 2**31 - 1, 1, "overflow"), ("LOGICAL_LEFT_SHIFT", 1, 32, "32")],
)
def test_a_broken_rule_names_its_operator_and_line(operator, first, second, words):
    region = Region()
    a, b = region.input("int32[1]"), region.input("int32[1]")
    for _ in range(5):
        a = region.op("IDENTITY", [a], "int32[1]")
    broken = region.op(operator, [a, b], "int32[1]", "net.py:7:1")
    model = tosa_file(region.returns(region.op("IDENTITY", [broken], "int32[1]")))
    result = run(model, [int32(first), int32(second)], keep="0__op_4")
    (found,) = result.findings
    assert (found.rule, found.op, found.node_id, found.source_line) == ("run.require", operator, "0__op_5", 7)
    assert words in found.message
    assert (result.status, result.outputs, result.numpy("0__op_4").tolist()) == ("fail", (), [first])
    assert run(model, [int32(6), int32(2)]).passed


def test_an_index_out_of_range_is_a_finding():
    model = single("GATHER", ["fp32[1, 2, 1]", "int32[1, 1]"], "fp32[1, 1, 1]")
    assert [found.op for found in run(model, [np.zeros((1, 2, 1)), np.array([[2]])]).findings] == ["GATHER"]


def test_a_broken_rule_is_followed_into_a_branch():
    main, divide, add = Region(), Region("divide"), Region("add")
    for region, operator in ((divide, "INTDIV"), (add, "ADD")):
        operands = [region.input("int32[1]", f"{region.name}_{name}") for name in "ab"]
        region.connect(operator, operands, [region.tensor("int32[1]", name=f"{region.name}_result")])
        region.returns(f"{region.name}_result")
    operands = [main.input("bool[1]"), main.input("int32[1]"), main.input("int32[1]")]
    main.returns(main.op("COND_IF", operands, "int32[1]", then_graph="divide", else_graph="add"))
    model = tosa_file(main, divide, add)
    (found,) = run(model, [np.array([True]), int32(4), int32(0)]).findings
    assert (found.op, found.graph) == ("INTDIV", "divide")
    passed = run(model, [np.array([False]), int32(4), int32(0)])
    assert passed.numpy().tolist() == [4]
    assert "not measured" in passed.notes[0]


def test_a_broken_rule_is_followed_into_a_loop():
    main, condition, body = Region(), Region("condition"), Region("body")
    count = condition.input("int32[1]", "seen")
    lowest = condition.constant("int32[1]", [-5], name="lowest")
    condition.connect("GREATER", [count, lowest], [condition.tensor("bool[1]", name="goes_on")])
    count = body.input("int32[1]", "count")
    body.connect("SUB", [count, body.constant("int32[1]", [1], name="one")], [body.tensor("int32[1]", name="less")])
    body.connect("INTDIV", ["one", "less"], [body.tensor("int32[1]", name="quotient")])
    body.connect("MINIMUM", ["less", "quotient"], [body.tensor("int32[1]", name="least")], nan_mode="PROPAGATE")
    body.connect("MAXIMUM", ["less", "least"], [body.tensor("int32[1]", name="next")], nan_mode="PROPAGATE")
    loop = main.op("WHILE_LOOP", [main.input("int32[1]")], "int32[1]", cond_graph="condition", body_graph="body")
    model = tosa_file(main.returns(loop), condition.returns("goes_on"), body.returns("next"))
    assert [(found.op, found.graph) for found in run(model, int32(3)).findings] == [("INTDIV", "body")]
    assert run(model, int32(-1)).numpy().tolist() == [-5]


@pytest.mark.parametrize(("tolerance", "passes"), [(0.25, False), (0.5, True)])
def test_expected_outputs(tolerance, passes):
    result = run(chain("ABS", type_text="fp32[2]"), np.array([-3, 4.5]), expect=np.array([3, 4]), tolerance=tolerance)
    (output,) = result.outputs
    assert (output.as_expected, output.largest_error, output.sqnr_db) == (passes, 0.5, pytest.approx(20))
    assert [found.rule for found in result.findings] == ([] if passes else ["run.output"])


def test_an_expected_float64_stands_for_the_nearest_fp32():
    assert run(chain("ABS"), np.full(4, 0.1), expect=np.full(4, 0.1)).passed


@pytest.mark.parametrize("expected", [np.ones((4, 1)), np.ones(5), np.array([1, 1, 1, np.nan])], ids=str)
def test_no_tolerance_excuses_another_shape_or_a_nan(expected):
    assert not run(chain("ABS"), np.ones(4), expect=expected, tolerance=np.inf).passed


@pytest.mark.parametrize(("key", "words"), [("logits", "is named 'logits', and no output is"), ("arr_0", "2 arrays")])
def test_an_expected_array_that_is_left_over_is_refused(tmp_path, key, words):
    np.savez(tmp_path / "y.npz", x=np.ones(4), output_0=np.ones(4), **{key: np.ones(4)})
    with pytest.raises(UsageError, match=words):
        run(chain("ABS"), np.ones(4), expect=tmp_path / "y.npz")


def test_one_archive_may_hold_the_inputs_and_the_expected_outputs(tmp_path):
    np.savez(tmp_path / "both.npz", x=-np.ones(4), output_0=np.ones(4))
    assert run(chain("ABS"), tmp_path / "both.npz", expect=tmp_path / "both.npz").outputs[0].as_expected


def test_a_second_array_that_was_saved_to_the_same_file_is_not_passed_over(tmp_path):
    with (tmp_path / "y.npy").open("wb") as file:
        np.save(file, np.ones(4))
        np.save(file, np.zeros(4))
    with pytest.raises(vgf_adapter.ReadError, match="several arrays"):
        run(chain("ABS"), np.ones(4), expect=tmp_path / "y.npy")


def test_outputs_that_were_not_compared_are_said():
    first = run("two_results_fft.vgf").numpy(0)
    result = run("two_results_fft.vgf", expect=first)
    assert [output.as_expected for output in result.outputs] == [True, None]
    assert "Not compared" in result.notes[0]


def test_the_tensor_where_nan_first_appears_leads():
    result = run(chain("FLOOR", "LOG", "ABS", "CEIL"), np.array([-1, 0, 1, 2.0]))
    first, *others = result.tensors
    assert (first.op, first.nan_count, first.infinity_count, first.suspicion) == ("LOG", 1, 1, "1 NaN")
    assert [(each.op, each.suspicion) for each in others] == [(op, None) for op in (None, "FLOOR", "ABS", "CEIL")]


def test_a_clipped_tensor_is_suspicious_and_a_relu_is_not():
    tensors = run(QUANTISATION / "int8.pte", QUANTISATION / "input.npy").tensors
    (suspicious,) = [each for each in tensors if each.suspicion]
    assert "(blocks.0.conv2)" in suspicious.source
    assert suspicious.suspicion.startswith("saturated")
    assert any(each.share_at_limits > 0.3 and "conv1" in each.source for each in tensors[1:] if each.source)


@pytest.mark.parametrize(("greatest", "suspicion"), [(0, "every element is the same"), (3, "only 4 values"), (9, None)])
def test_few_values_are_suspicious(greatest, suspicion):
    model = single("CLAMP", ["int8[256]"], "int8[256]", min_val=0, max_val=greatest, nan_mode="PROPAGATE")
    assert run(model, np.arange(-128, 128, dtype=np.int8)).tensors[0].suspicion == suspicion


def test_a_pool_of_zeros_after_a_relu_is_not_saturated():
    operands, window = ["int8[1, 1, 1, 200]", ("int8[1]", [0]), ("int8[1]", [0])], [1, 1]
    model = single("AVG_POOL2D", operands, operands[0], kernel=window, stride=window, pad=[0] * 4, acc_type="INT32")
    result = run(model, np.maximum(np.arange(-228, -28), -128).astype(np.int8).reshape(1, 1, 1, 200))
    assert [(each.share_at_limits > 0.5, each.suspicion) for each in result.tensors] == [(True, None)] * 2


def test_results_that_are_no_tensors_are_said():
    result = run("programs/kv_two_methods.pte", method="get_max_seq_len")
    assert (result.outputs, "are no tensors" in result.notes[0]) == ((), True)


def test_memory_and_temporary_files_stay_bounded_when_all_is_kept(tmp_path, monkeypatch):
    tensor_bytes, count, file_counts = 1 << 20, 60, []
    try_program = reference_model.try_program

    def counting(*arguments, folder, **options):
        file_counts.append(len(list(folder.glob("*.npy"))))
        return try_program(*arguments, folder=folder, **options)

    monkeypatch.setattr(reference_model, "_STAGE_BYTES", 4 * tensor_bytes)
    monkeypatch.setattr(reference_model, "try_program", counting)
    model = load(chain(*["ABS"] * count, type_text=f"fp32[{tensor_bytes // 4}]"))
    vgf_adapter.run(load(chain("ABS")))
    tracemalloc.start()
    try:
        vgf_adapter.run(model, np.ones(tensor_bytes // 4, np.float32), keep="all", output=tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(list(tmp_path.glob("*.npy"))) == count + 2
    assert peak < count * tensor_bytes / 4
    assert max(file_counts) < count / 4


def test_the_fields_are_the_keys_of_the_report(cli):
    (entry,) = json.loads(cli("run", DATA / "multi_io.vgf", "--seed", 3, "--format", "json").out)["files"]
    fields = json.loads(json.dumps(asdict(run("multi_io.vgf", seed=3))))
    assert entry == {"path": str(DATA / "multi_io.vgf"), **fields}
