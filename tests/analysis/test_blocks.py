"""Layers from the structure alone."""

import pytest

from tests.helpers.graphs import load
from tests.helpers.tosa import Region, chain, single, tosa_file
from vgf_adapter.analysis.grouping import group_operators
from vgf_adapter.analysis.grouping.blocks import kernel_size

TYPE = "int8[1,4,4,1]"
WEIGHTS = {
    "1x1": ("CONV2D", "int8[1,1,1,1]", 1),
    "3x3": ("CONV2D", "int8[1,3,3,1]", 9),
    "depthwise": ("DEPTHWISE_CONV2D", "int8[3,3,1,1]", 9),
}


def layers(*steps, outputs=(), grouping="blocks"):
    """Each step is an operator's name, then the steps that it reads. Steps 0 and -1 are the two inputs."""
    region = Region()
    values = {0: region.input(TYPE), -1: region.input(TYPE)}
    for number, (name, *reads) in enumerate(steps, 1):
        inputs = [values[step] for step in reads]
        operator = name.removeprefix("wide ")
        if name in WEIGHTS:
            operator, weight_type, count = WEIGHTS[name]
            inputs.append(region.constant(weight_type, [1] * count))
        values[number] = region.op(operator, inputs, "int32[1]" if "wide" in name else TYPE)
    (graph,) = load(tosa_file(region.returns(*[values[step] for step in (len(steps), *outputs)]))).graphs
    return ["/".join(path) for path in group_operators(graph, grouping).values()]


def test_a_layer_of_rescales_alone_says_what_they_do():
    assert layers(("RESCALE", 0), ("RESCALE", 1), ("ABS", 2)) == ["1. change of scale"] * 2 + [""]


@pytest.mark.parametrize(("root", "kind"), [("RSQRT", "normalisation"), ("EXP", "branches")])
def test_a_mean_a_variance_and_an_inverse_root_are_a_normalisation(root, kind):
    steps = [("ABS", 0), ("REDUCE_SUM", 1), ("SUB", 1, 2), ("MUL", 3, 3), ("REDUCE_SUM", 4), (root, 5), ("ABS", 1)]
    assert layers(*steps, ("MUL", 7, 6))[-1].startswith(f"1. {kind}: ")


def test_an_operator_takes_the_rescale_and_the_activation_after_it():
    found = layers(("3x3", 0), ("RESCALE", 1), ("wide CLAMP", 2), ("ABS", 3))
    assert found == ["1. CONV2D 3x3 + CLAMP"] * 3 + [""]


def test_a_rescale_to_int32_belongs_to_what_follows():
    assert layers(("ABS", 0), ("wide RESCALE", 1), ("EXP", 2)) == ["", "1. EXP", "1. EXP"]


def test_a_result_that_is_used_elsewhere_too_ends_its_unit():
    assert layers(("ABS", 0), ("CLAMP", 1), ("EXP", 2), outputs=[1]) == [""] * 3
    assert layers(("ABS", 0), ("CLAMP", 1), ("EXP", 1), outputs=[2]) == [""] * 3


def test_a_unit_has_at_most_six_operators():
    assert layers(("ABS", 0), *[("CLAMP", step) for step in range(1, 7)]) == ["1. ABS + CLAMP x5"] * 6 + [""]


@pytest.mark.parametrize(
    ("inner", "join", "name"),
    [
        ("3x3", "ADD", "residual: CONV2D"),
        ("3x3", "MUL", "gate: CONV2D"),
        ("3x3", "SUB", "branches: CONV2D"),
        ("EXP", "ADD", "branches: EXP, ADD"),
    ],
)
def test_a_fork_that_joins_again_is_a_block(inner, join, name):
    assert layers(("ABS", 0), (inner, 1), (join, 2, 1)) == ["", f"1. {name}", f"1. {name}"]


def test_one_block_around_everything_is_left_open():
    assert layers(("3x3", 0), ("CLAMP", 1), ("ADD", 2, 0)) == ["1. CONV2D 3x3 + CLAMP"] * 2 + [""]


def test_paths_from_two_inputs_never_meet():
    assert layers(("ABS", 0), ("EXP", -1), ("ADD", 1, 2), ("ABS", 3)) == [""] * 4


def test_nothing_may_leave_from_the_middle_of_a_block():
    fork = ("ABS", 0), ("EXP", 1), ("ADD", 2, 1)
    assert layers(*fork, outputs=[2]) == [""] * 3
    assert layers(*fork, ("LOG", 2), outputs=[3]) == [""] * 4


@pytest.mark.parametrize(("length", "is_block"), [(46, True), (47, False)])
def test_a_very_long_skip_makes_no_block(length, is_block):
    found = layers(*[("ABS", step) for step in range(length + 1)], ("ADD", length + 1, 1))
    assert bool(found[-1]) == is_block


def test_blocks_nest_four_deep():
    joins = [("ADD", 7 + level, 6 - level) for level in range(6)]
    found = layers(*[("ABS", step) for step in range(7)], *joins)
    assert max(path.count("branches") for path in found) == 4


def test_separable_convolutions():
    assert layers(("3x3", 0), ("depthwise", 1), ("1x1", 2)) == ["", *["1. separable: DEPTHWISE_CONV2D, CONV2D"] * 2]
    bottleneck = "1. bottleneck: CONV2D, DEPTHWISE_CONV2D, CONV2D"
    assert layers(("ABS", 0), ("1x1", 1), ("depthwise", 2), ("1x1", 3)) == ["", *[bottleneck] * 3]


def test_what_is_not_a_separable_convolution():
    assert layers(("ABS", 0), ("depthwise", 1), ("3x3", 2)) == [""] * 3
    assert layers(("ABS", 0), ("3x3", 1), ("1x1", 2)) == [""] * 3
    assert layers(("ABS", 0), ("depthwise", 1), ("1x1", 2), outputs=[2]) == [""] * 3
    assert layers(("ABS", 0), ("depthwise", 1), ("1x1", 2), ("ABS", 2), outputs=[3]) == [""] * 4


def test_a_long_name_counts_its_operators():
    names = ["ABS", "EXP", "LOG", "EXP", "CEIL", "FLOOR"]
    found = layers(("ABS", 0), *[(name, step) for step, name in enumerate(names, 1)], ("SUB", 7, 1))
    assert found[-1] == "1. branches: EXP x2, ABS, LOG, CEIL, ..."


@pytest.mark.parametrize(("count", "is_nested"), [(30, False), (31, True)])
def test_auto_makes_blocks_of_over_thirty_operators(count, is_nested):
    steps = [("CLAMP" if step % 2 else "ABS", step) for step in range(count)]
    assert any(layers(*steps, grouping="auto")) == is_nested


@pytest.mark.parametrize(("count", "rescales", "is_nested"), [(15, 15, False), (16, 0, True), (15, 16, True)])
def test_auto_follows_debug_info_from_sixteen_operators_other_than_rescale(count, rescales, is_nested):
    names = ["ABS"] * count + ["RESCALE"] * rescales
    (graph,) = load(chain(*names, locations=[f"part{n % 2}/op{n}" for n in range(len(names))])).graphs
    assert (("part0",) in group_operators(graph, "auto").values()) == is_nested


@pytest.mark.parametrize(("located", "is_nested"), [(4, False), (5, True)])
def test_auto_needs_debug_info_for_a_quarter_of_the_operators(located, is_nested):
    locations = [f"part{n % 2}/op{n}" if n < located else None for n in range(20)]
    (graph,) = load(chain(*["ABS"] * 20, locations=locations)).graphs
    assert any(group_operators(graph, "auto").values()) == is_nested


def test_the_rescales_before_a_join_do_not_hide_its_fork():
    steps = ("ABS", 0), ("3x3", 1), ("EXP", 2), ("wide RESCALE", 3), ("wide RESCALE", 1), ("ADD", 4, 5)
    block = "1. residual: CONV2D"
    assert layers(*steps) == ["", block, block, *[f"{block}/1. ADD"] * 3]


def test_a_separable_convolution_at_a_shared_input_has_no_expansion():
    found = layers(("depthwise", 0), ("1x1", 1), ("ABS", 0), outputs=[2])
    assert found == ["1. separable: DEPTHWISE_CONV2D, CONV2D"] * 2 + [""]


@pytest.mark.parametrize(
    ("weights", "kernel"), [(["int8[1,3,5,1]"], (3, 5)), (["int8[1,?,5,1]"], None), (["int8[*]"], None), ([], None)]
)
def test_a_kernel_is_read_from_the_weights_if_they_tell_it(weights, kernel):
    (convolution,) = load(single("CONV2D", [TYPE, *weights], TYPE)).operators
    assert kernel_size(convolution) == kernel
