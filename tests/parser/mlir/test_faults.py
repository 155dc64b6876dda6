"""An invalid graph opens and is judged. Only text that cannot be parsed is refused, with its place."""

import json

import pytest

import vgf_adapter
from tests.helpers.mlir import PAIR, constant_function, function, parsed, unary
from vgf_adapter import LimitError, ReadError
from vgf_adapter.transforms.tosa_terms import losses

TWO_FAULTS = function(
    f"%a = tosa.reverse %x {{axis = 1 : i32}} : ({PAIR}) -> {PAIR}",
    "// a comment",
    f"%y = tosa.logical_not %a : ({PAIR}) -> {PAIR}",
)


def errors(text):
    return [(each.rule, each.line) for each in vgf_adapter.check(parsed(text)).findings if each.severity == "error"]


def test_every_finding_points_at_its_line_in_sarif_too(cli, saved):
    saved(TWO_FAULTS, "net.mlir")
    done = cli("check", "net.mlir", "--format", "sarif")
    places = [result["locations"][0]["physicalLocation"] for result in json.loads(done.out)["runs"][0]["results"]]
    assert done.returncode == 1
    assert [(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places] == [
        ("net.mlir", 2),
        ("net.mlir", 4),
    ]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([unary("abs", operand="%nothing")], ("graph.undefined", 2)),
        ([unary("abs"), unary("exp")], ("graph.redefined", 3)),
        ([f"%y = tosa.abs %x : (tensor<3xf32>) -> {PAIR}"], ("container.type", 2)),
        ([f'%y = tosa.reverse %x {{axis = "last"}} : ({PAIR}) -> {PAIR}'], ("operand.attribute", 2)),
        ([f"%y = tosa.reverse %x : ({PAIR}) -> {PAIR}"], ("operand.attribute", 2)),
        ([f"%y = tosa.add %x : ({PAIR}) -> {PAIR}"], ("operand.count", 2)),
    ],
)
def test_a_fault_is_one_finding(lines, expected):
    assert errors(function(*lines)) == [expected]


def test_a_scalar_is_not_taken_for_a_tensor():
    text = function("%y = tosa.abs %x : (f32) -> f32", arguments="%x: f32", returns="%y : f32")
    assert errors(text) == [("container.type", 2)]


def test_a_function_that_returns_another_type_than_it_declares():
    assert errors(function(unary("abs")).replace(f"-> ({PAIR})", "-> (tensor<2xi8>)")) == [("container.type", 1)]


def test_inputs_are_on_the_functions_line_and_outputs_on_the_returns():
    (graph,) = parsed("// a comment\n" + function(unary("abs"))).graphs
    assert (graph.line, graph.inputs[0].resource.line, graph.outputs[0].resource.line) == (2, 2, 4)


def test_a_region_that_reads_from_outside_is_drawn_with_that_input():
    branch = f"{{ tosa.yield %x : {PAIR} }}"
    text = function(
        f"%y = tosa.cond_if %c : tensor<i1> -> {PAIR} {branch} else {branch}", arguments=f"%c: tensor<i1>, %x: {PAIR}"
    )
    assert [value.name for value in parsed(text).operators[0].inputs] == ["%c", "%x"]
    assert errors(text) == [("control-flow.isolation", 2)]


def test_an_unknown_tosa_operator_is_not_passed_as_checked():
    model = parsed(function(unary("softmax")))
    assert model.operators[0].attributes["instruction"] == "tosa.softmax"
    assert not vgf_adapter.check(model).complete


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (function("%y = tosa.abs %x (tensor<2xf32>)"), "line 2, column 20: expected ':' and the types of the op"),
        (function("%y tosa.abs %x"), "line 2, column 6: expected '=' after the results of an operation, but found"),
        (function("%y = tosa.abs %x {a = [1 2]}"), "line 2, column 28: expected ',' or ']', but found '2'"),
        (function('%y = tosa.abs %x {a = "b}'), "line 2, column 25: this string has no closing"),
        (function(f"%y = tosa.abs %x : (!t) -> {PAIR}"), "line 2, column 23: the type alias '!t' is not defined"),
        (function(f"%y = tosa.add %x, %x : ({PAIR}) -> {PAIR}"), "line 2, column 3: for 'tosa.add', expected 2"),
        (function(unary("abs"))[:-2], "line 4, column 1: expected an operation, or '}', but the file ends"),
        (constant_function(f'dense<"0x{"00" * 500}"> ?', "tensor<500xi8>"), "line 2, column 1046: expected ':'"),
        ("module {\n}", "this MLIR has no function with a body"),
        (unary("abs"), "this MLIR has no function: 'tosa.abs' must be inside a func.func"),
    ],
)
def test_what_cannot_be_read_is_named(text, message):
    with pytest.raises(ReadError) as raised:
        parsed(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        (f'%y = "tosa.const"() {{value = dense<0.0> : {PAIR}}} : () -> {PAIR}', "has 'value' and no 'values'"),
        (f"%y = tosa.reshape %x {{new_shape = array<i64: 2>}} : ({PAIR}) -> {PAIR}", "has 1 operand"),
        (unary("reduce_prod"), "'tosa.reduce_prod' no longer exists"),
    ],
)
def test_text_from_before_tosa_1_is_named(line, sign):
    with pytest.raises(ReadError, match=f"line 2: this is TOSA from before 1.0 .*{sign}"):
        parsed(function(line))


def test_one_old_operator_among_new_ones_is_a_finding():
    shift = '%s = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>'
    assert errors(function(shift, f"%y = tosa.mul %x, %x : ({PAIR}, {PAIR}) -> {PAIR}")) == [("operand.count", 3)]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("module {\n" * 101, "limit of 100 levels"),
        (function(f"%y = tosa.abs %x {{a = {'[' * 200}1"), "limit of 100 levels"),
        (function(arguments=f"%x: tensor<{'1x' * 129}i8>"), "rank is 129"),
        ("!t0 = i8\n" + "".join(f"!t{n + 1} = tuple<!t{n}, !t{n}>\n" for n in range(60)), "times the size of the file"),
        (function("%y:999999999 = other.op"), "times the size of the file"),
    ],
    ids=["modules", "lists", "rank", "aliases", "results"],
)
def test_limits(text, limit):
    with pytest.raises(LimitError, match=limit):
        parsed(text)


def test_an_attribute_that_is_given_twice_is_a_syntax_error():
    with pytest.raises(ReadError, match="line 2, column 41: the attribute 'axis' is given twice"):
        parsed(function(f"%y = tosa.reverse %x {{axis = 0 : i32, axis = 1 : i32}} : ({PAIR}) -> {PAIR}"))


@pytest.mark.parametrize(
    ("attribute", "complete"), [("nan_mod<IGNORE>", False), ("nan_mode<IGNORE>", True), ("{remark = 1}", True)]
)
def test_a_keyword_that_we_do_not_know_makes_the_check_partial(attribute, complete):
    model = parsed(function(f"%y = tosa.maximum %x, %x {attribute} : ({PAIR}, {PAIR}) -> {PAIR}"))
    assert vgf_adapter.check(model).complete is complete


def from_to(operator, source, result):
    line = f"%y = tosa.{operator} : (tensor<2x{source}>) -> tensor<2x{result}>"
    return parsed(function(line, arguments=f"%x: tensor<2x{source}>", returns=f"%y : tensor<2x{result}>"))


@pytest.mark.parametrize("types", [("ui8", "f32"), ("f32", "ui8")])
def test_a_cast_of_an_unsigned_type_is_reported_and_never_written_as_signed(types, tmp_path):
    model = from_to("cast %x", *types)
    assert [(each.rule, each.line) for each in vgf_adapter.check(model).findings] == [("mlir.unsigned-type", 2)]
    with pytest.raises(vgf_adapter.WriteError, match="CAST takes uint8 as int8"):
        vgf_adapter.convert(model, tmp_path / "out.tosa")


@pytest.mark.parametrize(
    ("operator", "result"), [("reverse %x axis(0)", "ui8"), ("cast %x input_unsigned(true)", "f32")]
)
def test_an_unsigned_type_that_keeps_its_meaning_is_not_reported(operator, result):
    assert from_to(operator, "ui8", result).warnings == []


@pytest.mark.parametrize("flag", ["input_unsigned", "output_unsigned"])
def test_a_rescale_of_an_unsigned_type_needs_its_flag(flag):
    types = "(tensor<2xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2xui8>"
    text = function(
        f"%y = tosa.rescale %x, %m, %z, %z, %z {{input_unsigned = true, output_unsigned = true}} : {types}",
        arguments="%x: tensor<2xui8>, %m: tensor<1xi32>, %z: tensor<1xi8>",
        returns="%y : tensor<2xui8>",
    )
    assert (parsed(text).warnings, losses(parsed(text))) == ([], [])
    (warning,) = parsed(text.replace(f"{flag} = true", f"{flag} = false")).warnings
    assert f"RESCALE takes uint8 as int8; convert it in a RESCALE with {flag} = true" in warning.message
