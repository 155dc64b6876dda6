"""Two models on one input: how their outputs are compared, and the first operator that differs."""

import math

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.quantised import in_module
from tests.helpers.tosa import Region, chain, single, tosa_file
from vgf_adapter.accuracy.comparison import compare_models
from vgf_adapter.accuracy.request import AccuracyOptions
from vgf_adapter.analysis.numerics import LOWEST_DB
from vgf_adapter.analysis.quantisation import scale_origin, stated_zero_point
from vgf_adapter.errors import UsageError

pytestmark = pytest.mark.vendor
SIZE = 512
FLOAT, INT8 = f"fp32[{SIZE}]", f"int8[{SIZE}]"
SCALE = 1 / 64
QUANTISED_INPUT = np.random.RandomState(0).randint(-127, 128, SIZE).astype(np.int8)
INPUTS = [QUANTISED_INPUT * SCALE, QUANTISED_INPUT]


def numerics(old, new, inputs):
    return vgf_adapter.diff(load(old), load(new), inputs=inputs).numerics


def float_network(*layers):
    """Each layer is (module, operator)."""
    region = Region()
    value = region.input(FLOAT)
    for path, operator in layers:
        attributes = {"min_val": 0, "max_val": 9, "nan_mode": "PROPAGATE"} if operator == "CLAMP" else {}
        value = region.op(operator, [value], FLOAT, in_module(path), **attributes)
    return tosa_file(region.returns(value))


def int8_network(*layers):
    """Each layer is (module, function), and becomes a TABLE."""
    region = Region()
    value = region.input(INT8)
    for path, function in layers:
        table = np.clip(np.rint(function(np.arange(-128, 128) * SCALE) / SCALE), -128, 127)
        value = region.op("TABLE", [value, region.constant("int8[256]", table)], INT8, in_module(path))
    return tosa_file(region.returns(value))


def with_constants(*values):
    region = Region()
    value = region.op("ABS", [region.input("fp32[2]")], "fp32[2]")
    for constant in values:
        value = region.op("MAXIMUM", [value, region.constant("fp32[2]", constant)], "fp32[2]", nan_mode="PROPAGATE")
    return tosa_file(region.returns(value))


def test_the_first_operator_whose_result_differs():
    # The first constant differs too, but not in a way that this input shows.
    found = numerics(with_constants([0, 1], [3, 4], [0, 0]), with_constants([1, 0], [3, 4.5], [0, 0]), np.full(2, 2.0))
    first = found.first_difference
    assert (first.op, first.old_node_id, first.new_node_id) == ("MAXIMUM", "0__op_4", "0__op_4")
    assert (first.largest_error, first.sqnr_db) == (0.5, pytest.approx(20))
    assert found.differs


@pytest.mark.parametrize(
    ("operators", "culprit"),
    [
        (("ABS", "COS", "TANH"), "COS"),
        (("ABS", "SIN", "EXP"), "EXP"),
        (("ABS", "SIN", "FLOOR", "TANH"), "FLOOR"),
        (("ABS", "SIN", "TANH", "FLOOR"), "FLOOR"),
        (("ABS", "SIN", "IDENTITY", "TANH"), None),
        (("SIN", "TANH"), "SIN"),
    ],
    ids=["replaced", "last replaced", "inserted", "appended", "harmless", "removed"],
)
def test_an_operator_that_only_one_model_has_can_be_the_first_difference(operators, culprit):
    first = numerics(chain("ABS", "SIN", "TANH"), chain(*operators), np.array([-1, 2, -3, 0.5])).first_difference
    assert (first and first.op) == culprit


def test_a_removed_last_operator_is_named_though_no_result_differs():
    found = numerics(chain("ABS", "SIN", "TANH"), chain("ABS", "SIN"), np.array([-1, 2, -3, 0.5]))
    (note,) = found.notes
    assert (found.differs, found.first_difference) == (True, None)
    assert note.endswith("comes from TANH 0__op_2 in the old model, and from SIN 0__op_1 in the new")


def test_removing_a_last_operator_that_changed_nothing_gets_no_note():
    found = numerics(chain("ABS", "SIN", "IDENTITY"), chain("ABS", "SIN"), np.array([-1, 2, -3, 0.5]))
    assert (found.differs, found.notes) == (False, ())


def test_an_added_operator_of_another_type_is_not_the_first_difference():
    region = Region()
    halves = region.op("CAST", [region.op("ABS", [region.input("fp32[4]")], "fp32[4]")], "fp16[4]")
    new = tosa_file(region.returns(region.op("CAST", [region.op("TANH", [halves], "fp16[4]")], "fp32[4]")))
    assert numerics(chain("ABS", "TANH"), new, np.full(4, 0.1)).first_difference.op == "TANH"


def test_a_result_in_another_layout_is_no_difference():
    def network(*steps):
        region = Region()
        value, shape = region.input("fp32[2, 3]"), [2, 3]
        for step in steps:
            if step == "TRANSPOSE":
                shape = shape[::-1]
            value = region.op(step, [value], f"fp32{shape}", perms=[1, 0])
        return load(tosa_file(region.returns(value)))

    old, new = network("ABS", "TRANSPOSE"), network("TRANSPOSE", "ABS")
    options = AccuracyOptions(np.arange(6.0).reshape(2, 3))
    found = compare_models(old, new, options, {("main", "0__op_1"): ("main", "0__op_0")}, None)
    assert (found.differs, found.first_difference) == (False, None)


def test_two_formats_of_one_model_are_equal():
    found = numerics("small_cnn_int8.tosa", "small_cnn_int8.vgf", np.resize(QUANTISED_INPUT, (1, 3, 32, 32)))
    assert (found.differs, found.first_difference, found.worst_module) == (False, None, None)


def test_a_table_without_a_module_gets_that_of_the_float_model():
    found = numerics(
        float_network(("a", "TANH"), ("act", "SIN"), ("b", "TANH")),
        int8_network(("a", np.tanh), (None, lambda x: np.sin(x) / 24), ("b", lambda x: np.tanh(24 * x))),
        INPUTS,
    )
    assert (found.culprits, found.notes, found.outputs[0].fitted) == (("act",), (), True)


def test_a_module_that_runs_twice_is_one_culprit():
    found = numerics(
        float_network(("twice", "SIN"), ("between", "TANH"), ("twice", "SIN")),
        int8_network(("twice", lambda x: np.sin(x) / 24), ("between", lambda x: np.tanh(24 * x)), ("twice", np.sin)),
        INPUTS,
    )
    assert (found.culprits, [module.path for module in found.modules]) == (("twice",), ["twice", "between"])


def test_two_models_of_one_type_have_the_sqnr_of_each_module():
    old = int8_network(("a", np.tanh), ("b", np.sin), ("c", np.sin))
    found = numerics(old, int8_network(("a", np.tanh), ("b", np.rint), ("c", np.sin)), QUANTISED_INPUT)
    a, b, c = found.modules
    assert (a.sqnr_db, b.drop_db > 25, abs(c.drop_db) < 3, found.blame) == (None, True, True, None)


def test_outputs_of_other_shapes_differ():
    reshaped = single("RESHAPE", ["fp32[4]", ("shape[2]", [2, 2])], "fp32[2, 2]")
    found = numerics(chain("IDENTITY"), reshaped, np.ones(4))
    assert (found.differs, found.outputs[0].sqnr_db) == (True, LOWEST_DB)
    assert "was not compared" in found.notes[0]


def cast(dtype, size, factor):
    region, tensor = Region(), f"fp32[{size}]"
    operands = [region.input(tensor), region.constant(tensor, [factor] * size), region.constant("int8[1]", [0])]
    return tosa_file(region.returns(region.op("CAST", [region.op("MUL", operands, tensor)], f"{dtype}[{size}]")))


def test_outputs_in_two_integer_types_are_brought_to_one_scale():
    values = np.linspace(-1, 1, 64, dtype=np.float32)
    (output,) = numerics(cast("int16", 64, 30000), cast("int8", 64, 100), values).outputs
    correlation = np.corrcoef(np.rint(values * 30000), np.rint(values * 100))[0, 1]
    assert (output.fitted, output.sqnr_db) == (True, pytest.approx(-10 * math.log10(1 - correlation**2), abs=0.01))


def test_a_scale_is_not_fitted_to_two_values():
    found = numerics(chain("ABS", type_text="fp32[2]"), cast("int8", 2, 1), np.array([0.4, 7.3]))
    assert (found.outputs[0].sqnr_db, found.outputs[0].fitted) == (LOWEST_DB, False)
    assert "too small to fit a scale to" in found.notes[0]


def test_an_array_that_suits_only_the_old_model_is_named(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(4))
    with pytest.raises(UsageError, match=r"x\.npy has the shape \[4\]"):
        numerics(chain("ABS"), chain("ABS", type_text="fp32[5]"), tmp_path / "x.npy")


def test_inputs_follow_their_names():
    def difference(*names):
        region = Region()
        for name in names:
            region.input("fp32[1]", name)
        return tosa_file(region.returns(region.op("SUB", ["a", "b"], "fp32[1]")))

    assert not numerics(difference("a", "b"), difference("b", "a"), [np.ones(1), np.full(1, math.pi)]).differs


def test_models_that_take_other_types_need_an_array_each():
    with pytest.raises(UsageError, match="give --input for each input of the old model, and then"):
        numerics(float_network((None, "TANH")), int8_network((None, np.tanh)), INPUTS[0])


def test_a_broken_rule_is_an_error():
    model = single("INTDIV", [("int32[1]", [1]), "int32[1]"], "int32[1]")
    with pytest.raises(UsageError, match="on this input, INTDIV 0__op_1 breaks a run-time rule"):
        numerics(model, model, np.zeros(1, np.int32))


def matrix(shape, dtype, is_transposed):
    region = Region()
    value = region.op("ABS", [region.input(f"fp32{shape}")], f"fp32{shape}")
    if is_transposed:
        shape = shape[::-1]
        value = region.op("TRANSPOSE", [value], f"fp32{shape}", perms=[1, 0])
    return tosa_file(region.returns(value if dtype == "fp32" else region.op("CAST", [value], f"{dtype}{shape}")))


@pytest.mark.parametrize("dtype", ["fp32", "int8"])
@pytest.mark.parametrize("shape", [[4, 4], [2, 8]])
def test_a_transposed_output_is_not_equal(shape, dtype):
    old, values = matrix(shape, "fp32", False), np.arange(16.0).reshape(shape)
    assert not numerics(old, matrix(shape, dtype, False), values).differs
    found = numerics(old, matrix(shape, dtype, True), values)
    assert found.outputs[0].sqnr_db < 10
    assert any("with its axes rearranged, it would be equal" in note for note in found.notes)


def test_outputs_that_changed_places_get_a_note():
    def network(step):
        region = Region()
        given = region.input("fp32[2]")
        results = [region.op(operator, [given], "fp32[2]") for operator in ("ABS", "EXP")]
        return tosa_file(region.returns(*results[::step]))

    assert numerics(network(1), network(-1), np.ones(2)).notes == (
        "the outputs are in another order, and were compared by name",
    )


def probabilities(*after):
    """Adds the zero point -128, as the end of a quantised softmax does."""
    region = Region()
    numbers = (("int32", 1 << 30), ("int8", 30), ("int8", 0), ("int8", -128))
    operands = [region.input(INT8), *(region.constant(f"{dtype}[1]", [number]) for dtype, number in numbers)]
    value = region.op("RESCALE", operands, INT8, scale32=True, rounding_mode="SINGLE_ROUND", per_channel=False)
    for operator in after:
        value = region.op(operator, [value], INT8, axis=0)
    return load(tosa_file(region.returns(value)))


def test_a_zero_point_is_no_signal():
    # All that is not 0 lies in another class, so the error has twice the power of the signal.
    first_class = np.zeros(SIZE, np.int8)
    first_class[0] = 100
    expected = (first_class - 128.0).astype(np.int8)
    moved = probabilities("REVERSE")
    compared = vgf_adapter.diff(probabilities("IDENTITY"), moved, inputs=first_class, min_sqnr=20).numerics
    once = vgf_adapter.run(moved, first_class, expect=expected, min_sqnr=20)
    stacked = vgf_adapter.run(moved, samples=first_class[None], expect=expected[None], min_sqnr=20)
    for result in (compared, once, stacked):
        assert (result.passed, result.outputs[0].sqnr_db) == (False, pytest.approx(-10 * math.log10(2)))


def test_a_zero_point_that_a_table_hides_is_no_signal():
    region = Region()
    table = region.constant("int8[256]", [-128] * 129 + [-28] * 127)
    model = load(tosa_file(region.returns(region.op("TABLE", [region.input(INT8), table], INT8))))
    first_class = np.zeros(SIZE, np.int8)
    first_class[0] = 1
    last_class = (100.0 * first_class[::-1] - 128).astype(np.int8)
    result = vgf_adapter.run(model, first_class, expect=last_class, min_sqnr=0)
    # About its mean, a lone value of 100 has this share of its power.
    signal = 1 - 1 / SIZE
    assert (result.passed, result.outputs[0].sqnr_db) == (False, pytest.approx(10 * math.log10(signal / 2)))


def test_the_zero_point_of_a_program_is_found_in_its_delegate():
    graph = load("small_cnn_int8.pte").methods[0].graph
    *_, call, dequantise = graph.operators
    assert stated_zero_point(scale_origin(call.outputs[0])) == dequantise.attributes["zero_point"] != 0
