import math
import struct

import pytest

import vgf_adapter
from tests.helpers.comparing import diff, report
from tests.helpers.graphs import load
from tests.helpers.tosa import Region, single, tosa_file


def added(values, dtype="fp32"):
    tensor = f"{dtype}[{len(values)}]"
    return single("ADD", [tensor, (tensor, values)], tensor)


def rescaled(multipliers, shifts, zero_point=0):
    size = len(multipliers)
    constants = [
        (f"int32[{size}]", multipliers),
        (f"int8[{size}]", shifts),
        ("int32[1]", [0]),
        ("int8[1]", [zero_point]),
    ]
    return single("RESCALE", ["int32[2]", *constants], "int8[2]", scale32=True, rounding_mode="SINGLE_ROUND")


def test_weights_say_how_many_changed_and_by_how_much():
    result = diff(added([3, 4, 0, 0]), added([3, 1, 0, -4]))
    (change,) = result.values
    assert (change.role, change.tensors, change.count, change.changed) == ("weights", 1, 4, 2)
    assert (change.largest_difference, change.relative_difference, change.largest_factor) == (4, 1, None)
    assert (change.old_range, change.new_range) == ((0, 4), (-4, 3))
    assert report(result)[1:3] == [
        "The same structure; only constants changed.",
        "Weights changed in 1 tensor: 2 of 4 values, by at most 4 (100% RMS).",
    ]


def test_figures_add_up_over_pieces(monkeypatch):
    monkeypatch.setattr("vgf_adapter.analysis.diff.changed_values._PIECE_ELEMENTS", 3)
    (change,) = diff(added([2, 2, 2, 2, 3, 0, 0]), added([-1, 2, 2, 2, 3, 0, 4])).values
    assert (change.count, change.changed, change.largest_difference, change.relative_difference) == (7, 2, 4, 1)
    assert (change.old_range, change.new_range) == ((0, 3), (-1, 4))


def test_shared_weights_count_once():
    def model(last):
        region = Region()
        weight, value = region.constant("fp32[2]", [1, last]), region.input("fp32[2]")
        for name in ("ADD", "SUB"):
            value = region.op(name, [value, weight], "fp32[2]")
        return tosa_file(region.returns(value))

    result = diff(model(1), model(2))
    assert (len(result.changed), result.values[0].tensors, result.values[0].count) == (2, 1, 2)


def test_integers_do_not_wrap():
    result = diff(added([-127, 127], "int8"), added([7, -7], "int8"))
    assert result.values[0].largest_difference == 134
    assert report(result)[2].endswith("the range went from [-127, 127] to [-7, 7], which fits 4 bits.")


def test_nan():
    assert diff(added([math.nan, 1]), added([math.nan, 1])).identical
    assert diff(added([math.nan, 1]), added([math.nan, 2])).values[0].changed == 1
    assert report(diff(added([0, 1]), added([math.nan, 1])))[2].endswith("some to or from NaN or infinity.")


def test_the_sign_of_a_zero_is_a_difference():
    lines = report(diff(added([0.0, 1]), added([-0.0, 1])))
    assert "ADD 0__op_1 input2: fp32[2] [0.0, 1.0] -> fp32[2] [-0.0, 1.0]" in lines
    assert "The same structure and constants." not in lines


@pytest.mark.parametrize(
    ("multipliers", "shifts", "words"),
    [
        ([1010, 1000], [10, 10], "by at most 1%"),
        ([1000, 505], [10, 9], "by at most 1%"),
        ([1011, 999], [10, 10], "by at most 1.1%"),
        ([1000, 800], [10, 10], "by at most 25%"),
        ([1000, 1500], [10, 7], "by a factor of up to 12"),
        ([1000, 0], [10, 10], "to or from zero, or past it"),
    ],
)
def test_recalibration(multipliers, shifts, words):
    lines = report(diff(rescaled([1000, 1000], [10, 10]), rescaled(multipliers, shifts)))
    assert lines[1:3] == [f"The same structure; scales moved {words}, in 1 operator.", "The weights are the same."]
    assert not [line for line in lines if "multiplier" in line]


def test_a_zero_point():
    assert report(diff(rescaled([1], [2]), rescaled([1], [2], 5)))[2] == "Zero points changed in 1 tensor: 0 -> 5."


def test_only_integer_clamp_bounds_are_measured():
    def clamp(dtype, upper):
        return single("CLAMP", [f"{dtype}[2]"], f"{dtype}[2]", min_val=0, max_val=upper, nan_mode="PROPAGATE")

    (bounds,) = diff(clamp("int8", 100), clamp("int8", 90)).values
    assert (bounds.role, bounds.changed, bounds.largest_difference) == ("bounds", 1, 10)
    assert diff(clamp("fp32", 100), clamp("int8", 90)).values == ()
    assert diff(clamp("fp32", 100), clamp("fp32", 90)).changed[0].kinds == ("attributes",)


def test_other_types_and_shapes_are_not_measured():
    retyped, reshaped = diff(added([1, 2]), added([1, 2], "fp16")), diff(added([1, 2]), added([1, 2, 3]))
    assert (retyped.values, retyped.changed[0].kinds, reshaped.changed[0].kinds) == ((), ("type",), ("shape",))
    assert retyped.changed[0].retyped["input2"] == ("fp32[2]", "fp16[2]")
    assert "Results went from fp32 to fp16 in 1 operator." in report(retyped)


def test_scales_add_up_over_pieces(monkeypatch):
    monkeypatch.setattr("vgf_adapter.analysis.diff.changed_values._PIECE_ELEMENTS", 1)
    (scales,) = diff(rescaled([100, 100], [9, 9]), rescaled([300, 100], [9, 9])).values
    assert (scales.count, scales.changed, scales.largest_factor) == (2, 1, 3)


def test_a_single_number_is_no_weight():
    assert report(diff(added([1]), added([2])))[2] == "Other constants changed in 1 tensor: 1 -> 2."
    assert diff(added([1]), added([2])).changed[0].values[0].count == 1


def test_a_splat_stands_for_all_its_values():
    def splat(number):
        model = load(added([0, 0, 0, 0]))
        constant = model.operators[0].inputs[1].constant
        constant.stored, constant.splat = struct.pack("<f", number), True
        return model

    (both,) = vgf_adapter.diff(splat(1), splat(3)).values
    (one,) = vgf_adapter.diff(splat(1), load(added([1, 1, 1, 2]))).values
    assert (both.count, both.changed, both.relative_difference) == (4, 4, 2)
    assert (one.count, one.changed, one.relative_difference) == (4, 1, 0.5)
    assert vgf_adapter.diff(splat(1), load(added([1, 1, 1, 1]))).identical


def test_a_scale_that_nearly_doubles_is_given_in_plain_digits():
    lines = report(diff(rescaled([1 << 30], [31]), rescaled([(1 << 31) - 100], [31])))
    assert "scales moved by at most 100%" in lines[1]


def test_a_tiny_change_gets_the_digits_that_show_it():
    assert "Other constants changed in 1 tensor: 1 -> 1.0000001." in report(diff(added([1]), added([1.0000001])))
