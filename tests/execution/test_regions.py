"""Loops, branches and variables give what the same program gives in Python."""

import numpy as np
import pytest

import vgf_adapter
from vgf_adapter.errors import ToolError
from vgf_adapter.execution import regions

pytestmark = pytest.mark.vendor
INT, BYTE, BOOL = "tensor<i32>", "tensor<i8>", "tensor<i1>"
IMAGE = "tensor<1x1x1x1xi32>"


def constant(name, value, type_text=INT):
    return f'{name} = "tosa.const"() <{{values = dense<{value}> : {type_text}}}> : () -> {type_text}\n'


def add(name, first, second):
    return f"{name} = tosa.add {first}, {second} : ({INT}, {INT}) -> {INT}\n"


def loop(name, limit, body="", step=1, in_condition=""):
    """Counts `NAME_i` from 0 to the limit, and gives `NAME#0`. `step` is a number, or a name that `body` defines."""
    head = f"^bb0({name}_i: {INT}, {name}_n: {INT}):\n"
    if isinstance(step, int):
        body, step = body + constant(f"{name}_step", step), f"{name}_step"
    return f"""{constant(f"{name}_zero", 0)}
    {name}:2 = "tosa.while_loop"({name}_zero, {limit}) ({{ {head} {in_condition}
      {name}_more = tosa.greater {name}_n, {name}_i : ({INT}, {INT}) -> {BOOL}
      "tosa.yield"({name}_more) : ({BOOL}) -> ()
    }}, {{ {head} {body} {add(f"{name}_next", f"{name}_i", step)}
      "tosa.yield"({name}_next, {name}_n) : ({INT}, {INT}) -> ()
    }}) : ({INT}, {INT}) -> ({INT}, {INT})
    """


def branch(body, result):
    """Gives `%r`. `body` sees the model's input as `%v`, and runs only if that is positive."""
    return f"""{constant("%none", 0)}
    %yes = tosa.greater %x, %none : ({INT}, {INT}) -> {BOOL}
    %r = "tosa.cond_if"(%yes, %x) ({{ ^bb0(%v: {INT}): {body} "tosa.yield"({result}) : ({INT}) -> ()
    }}, {{ ^bb0(%v: {INT}): "tosa.yield"(%v) : ({INT}) -> () }}) : ({BOOL}, {INT}) -> {INT}
    """


def convolution(source, most):
    """Overflows if `source` is more than `most`."""
    return f"""%shape = tosa.const_shape {{values = dense<1> : tensor<4xindex>}} : () -> !tosa.shape<4>
    %image = tosa.reshape {source}, %shape : ({INT}, !tosa.shape<4>) -> {IMAGE}
    %narrow = tosa.cast %image : ({IMAGE}) -> tensor<1x1x1x1xi8>
    {constant("%w", 1, "tensor<1x1x1x1xi8>")} {constant("%zp", 0, "tensor<1xi8>")}
    {constant("%bias", 2**31 - 1 - most, "tensor<1xi32>")}
    %sum = tosa.conv2d %narrow, %w, %bias, %zp, %zp {{acc_type = i32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}}
      : (tensor<1x1x1x1xi8>, tensor<1x1x1x1xi8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>) -> {IMAGE}
    """


def read(name):
    return f"{name}_byte = tosa.variable_read @count : {BYTE}\n{name} = tosa.cast {name}_byte : ({BYTE}) -> {INT}\n"


def write(name):
    cast = f"{name}_stored = tosa.cast {name} : ({INT}) -> {BYTE}\n"
    return f"{cast}tosa.variable_write @count, {name}_stored : {BYTE}\n"


COUNT = read("%old") + constant("%one", 1) + add("%new", "%old", "%one") + write("%new")
VARIABLE = f"tosa.variable @count = dense<100> : {BYTE}\n"


@pytest.fixture
def run(saved):
    def run_main(body, result, value, before=""):
        text = f"{before}func.func @main(%x: {INT}) -> {INT} {{\n{body}\nreturn {result} : {INT}\n}}"
        return vgf_adapter.run(saved(text, "m.mlir"), np.array(value, np.int32))

    return run_main


@pytest.mark.parametrize("turns", [0, 9_999, 10_000, 10_001, 23_456])
def test_a_loop_runs_to_its_end(run, turns):
    assert run(loop("%a", "%x"), "%a#0", turns).numpy() == turns


def test_a_loop_in_a_loop_runs_to_its_end(run):
    assert run(loop("%a", "%x", loop("%b", "%a_n"), step="%b#0"), "%a#0", 12_345).numpy() == 12_345


def test_a_loop_in_a_branch_runs_to_its_end(run):
    assert run(branch(loop("%a", "%v"), "%a#0"), "%r", 12_345).numpy() == 12_345


@pytest.mark.parametrize("in_condition", ["", COUNT], ids=["plain", "followed"])
def test_a_loop_that_never_ends_is_an_error(run, monkeypatch, in_condition):
    monkeypatch.setenv("VGF_ADAPTER_TOOL_TIMEOUT", "1")
    with pytest.raises(ToolError, match=r"WHILE_LOOP.*(may never end|had not ended)"):
        run(loop("%a", "%x", step=0, in_condition=in_condition), "%a#0", 1, VARIABLE)


def test_a_variable_counts_the_turns_and_the_tests_of_a_loop(run):
    assert run(loop("%a", "%x", COUNT) + read("%y"), "%y", 5, VARIABLE).numpy() == 105
    assert run(loop("%a", "%x", in_condition=COUNT) + read("%y"), "%y", 5, VARIABLE).numpy() == 106


def test_a_loop_takes_a_variable_and_gives_it_back_without_being_followed(run, monkeypatch):
    monkeypatch.delattr(regions, "_follow_loop")
    body = constant("%five", 5) + write("%five") + loop("%a", "%x", COUNT) + read("%y")
    assert run(body, "%y", 300, VARIABLE).numpy() == (5 + 300) % 256


def test_reads_and_writes_in_a_loop_keep_their_order(run):
    late = "".join(add(f"%s{n + 1}", f"%s{n}", "%a_i") for n in range(5))
    turn = read("%s0") + late + write("%s5") + read("%seen") + constant("%one", 1) + write("%one") + read("%last")
    body = loop("%a", "%x", turn + add("%step", "%seen", "%last"), step="%step")
    count, variable = 0, 100
    while count < 102:
        count, variable = count + int(np.int32(variable + 5 * count).astype(np.int8)) + 1, 1
    assert run(body, "%a#0", 102, VARIABLE).numpy() == count


def test_a_read_gives_the_value_from_before_a_later_write(run):
    assert run(read("%a") + write("%x") + read("%b") + add("%y", "%a", "%b"), "%y", 5, VARIABLE).numpy() == 105


def test_a_read_fails_if_the_only_write_is_in_the_branch_not_taken(run):
    body, declaration = branch(write("%v"), "%v") + read("%y"), f"tosa.variable @count : {BYTE}\n"
    assert run(body, "%y", 3, declaration).numpy() == 3
    assert [found.op for found in run(body, "%y", -3, declaration).findings] == ["VARIABLE_READ"]


def test_an_overflow_is_found_in_a_branch(run):
    body = branch(convolution("%v", 5), "%v")
    assert run(body, "%r", 5).numpy() == 5
    assert [found.op for found in run(body, "%r", 6).findings] == ["CONV2D"]


def test_an_overflow_is_found_in_a_later_turn_of_a_loop(run):
    body = loop("%a", "%x", convolution("%a_i", 2))
    assert run(body, "%a#0", 3).numpy() == 3
    assert [found.op for found in run(body, "%a#0", 4).findings] == ["CONV2D"]
