"""Every way to write one model gives that model."""

import pytest

import vgf_adapter
from tests.helpers.graphs import codes, load
from tests.helpers.mlir import MLIR_DATA, PAIR, function, parsed, unary

TEXT_WITH_TWINS = [path for path in sorted(MLIR_DATA.glob("*.mlir")) if path.with_suffix(".tosa").exists()]
IMAGE = "tensor<1x4x4x2xf32>"


@pytest.mark.parametrize("path", TEXT_WITH_TWINS, ids=lambda path: path.stem)
def test_text_is_the_model_that_arms_tools_make_of_it(path):
    model, twin = load(path), load(path.with_suffix(".tosa"))
    changes = vgf_adapter.diff(model, twin)
    assert (changes.added, changes.removed, changes.changed) == ((), (), ())
    assert [operator.name for operator in model.operators] == [operator.name for operator in twin.operators]
    assert model.warnings == []


@pytest.mark.parametrize(
    "written",
    [
        "tosa.max_pool2d %x {kernel = array<i64: 2, 1>, stride = array<i64: 1, 1>, pad = array<i64: 1, 0, 0, 0>,"
        " nan_mode = IGNORE}",
        "tosa.max_pool2d %x kernel([2, 1]) stride([1, 1]) pad([1, 0, 0, 0]) nan_mode<IGNORE>",
        '"tosa.max_pool2d"(%x) <{kernel = array<i64: 2, 1>, nan_mode = #tosa.nan_mode<IGNORE>,'
        " pad = array<i64: 1, 0, 0, 0>, stride = array<i64: 1, 1>}>",
        '"tosa.max_pool2d"(%x) <{kernel = #kernel}> {pad = [1, 0, 0, 0], "stride" = [1, 1], nan_mode = "IGNORE"}',
        "tosa.max_pool2d %x // the input\n kernel([2,1])\n stride([0x1, 1]) {pad = array<i64: 1,0,0,0>, other}"
        " nan_mode<IGNORE>",
    ],
    ids=["dictionary", "keywords", "generic", "properties and alias", "mixed over lines"],
)
def test_attributes(written):
    body = function(f"%y = {written} : (!image) -> !image", arguments="%x: !image", returns="%y : !image")
    (operator,) = parsed(f"!image = {IMAGE}\n#kernel = array<i64: 2, 1>\n{body}").operators
    assert operator.attributes == {"kernel": (2, 1), "stride": (1, 1), "pad": (1, 0, 0, 0), "nan_mode": "IGNORE"}
    assert str(operator.outputs[0].type) == "fp32[1, 4, 4, 2]"


@pytest.mark.parametrize(
    ("bounds", "element", "expected"),
    [
        ("min_val = -5 : i8, max_val = 255 : i8", "i8", (-5, -1)),
        ("min_val = 0 : ui8, max_val = 255 : ui8", "ui8", (0, 255)),
        ("min_val = 0xFF800000 : f32, max_val = 6.0e0 : f32", "f32", (float("-inf"), 6.0)),
        ("min_val = 0.1 : f16, max_val = 0x7C00 : f16", "f16", (0.0999755859375, float("inf"))),
    ],
)
def test_clamp_has_bounds_of_its_inputs_type(bounds, element, expected):
    tensor = f"tensor<2x{element}>"
    line = f"%y = tosa.clamp %x {{{bounds}}} : ({tensor}) -> {tensor}"
    (clamp,) = parsed(function(line, arguments=f"%x: {tensor}", returns=f"%y : {tensor}")).operators
    assert (clamp.attributes["min_val"], clamp.attributes["max_val"]) == expected
    assert clamp.attributes["nan_mode"] == "PROPAGATE"


@pytest.mark.parametrize(("results", "second"), [("%r:2", "%r#1"), ("%real, %imaginary", "%imaginary")])
def test_several_results(results, second):
    part = "tensor<1x4x3xf32>"
    line = f"{results} = tosa.rfft2d %x : (tensor<1x4x4xf32>) -> ({part}, {part})"
    model = parsed(function(line, arguments="%x: tensor<1x4x4xf32>", returns=f"{second} : {part}"))
    assert model.graphs[0].outputs[0].resource.origin is model.operators[0].outputs[1]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("latin-1", "\r")]
)
def test_text_as_editors_save_it(encoding, newline):
    text = "// café\n" + function("// a note", unary("abs"))
    (operator,) = load(text.replace("\n", newline).encode(encoding)).operators
    assert (operator.name, operator.line) == ("ABS", 4)


def test_messages_that_tosa_translate_prints_with_the_model():
    message = "WARNING: Different TOSA spec in flatbuffer and serializer versions detected.\n"
    assert parsed(message + function(unary("abs")) + message).operators[0].line == 3


def test_each_function_of_nested_modules_is_a_graph():
    first, second = (function(unary(name)).replace("@main", f'@"{name} it"') for name in ("abs", "exp"))
    model = parsed(f"module @outer attributes {{a.b = 1}} {{\n{first}module {{\n{second}}}\n}}")
    assert [(graph.id, graph.operators[0].name) for graph in model.graphs] == [
        ("abs it", "ABS"),
        ("module 1::exp it", "EXP"),
    ]


def test_a_nested_main_is_not_the_files_own():
    model = parsed(f"module {{\nmodule @library {{\n{function(unary('exp'))}}}\n{function(unary('abs'))}}}")
    assert {graph.id: graph.operators[0].name for graph in model.graphs} == {"library::main": "EXP", "main": "ABS"}


def test_a_call_opens_the_function_of_its_own_module():
    def module(name, callee):
        return f"module @{name} {{\n{function(f'%y = call @inner(%x) : ({PAIR}) -> {PAIR}')}{callee}}}\n"

    defined = function(unary("abs")).replace("@main", "@inner")
    model = parsed(module("a", defined) + module("b", defined) + module("c", f"func.func private @inner({PAIR})\n"))
    calls = [operator for operator in model.operators if operator.name == "func.call"]
    assert [[graph.id for _, graph in call.subgraphs] for call in calls] == [["a::inner"], ["b::inner"], []]


def test_a_function_that_is_defined_twice_is_a_fault():
    model = parsed(function(unary("abs")) + function(unary("exp")))
    assert [(warning.code, warning.line) for warning in model.warnings] == [("value-redefined", 5)]


def test_the_location_none_is_no_source():
    lines = [unary("abs", "%a") + ' loc("None")', unary("exp") + ' loc(fused["None", "NoneMask/gate"])']
    first, second = parsed(function(*lines)).operators
    assert (first.location, second.location.names) == (None, ("NoneMask/gate",))


@pytest.mark.parametrize("argument", [PAIR, f"%named : {PAIR}"])
def test_a_declared_function_has_no_graph(argument):
    declaration = f"func.func private @show({argument})\n"
    call = f"call @show(%x) : ({PAIR}) -> ()"
    model = parsed(declaration + function(call, unary("abs")) + declaration.replace("@show", "@last"))
    assert [operator.name for operator in model.operators] == ["func.call", "ABS"]


def test_a_call_opens_its_function():
    callee = function(unary("abs")).replace("@main", "private @inner")
    model = parsed(function(f"%y = call @inner(%x) : ({PAIR}) -> {PAIR}") + callee)
    assert [graph.id for _, graph in model.operators[0].subgraphs] == ["inner"]


def test_functions_that_call_each_other_are_not_linked():
    model = parsed(function(f"%y = call @main(%x) : ({PAIR}) -> {PAIR}"))
    assert model.operators[0].subgraphs == ()


@pytest.mark.parametrize(
    ("declare", "read", "name"),
    [
        ("@state = dense<[1.0, 2.0]> : tensor<2xf32>", "tosa.variable_read @state", "state"),
        ("7 = dense<[1.0, 2.0]> : tensor<2xf32>", "tosa.variable.read 7", "7"),
    ],
)
def test_variables(declare, read, name):
    model = parsed(f"module {{\ntosa.variable {declare}\n{function(f'%y = {read} : {PAIR}')}}}")
    (variable,) = model.graphs[0].declarations
    assert variable.outputs[0].constant.head(2) == [1.0, 2.0]
    assert variable.attributes["name"] == model.operators[0].attributes["name"] == name
    assert vgf_adapter.check(model).findings == ()


def test_each_module_has_its_own_variables():
    def module(tensor):
        reading = function(f"%y = tosa.variable_read @v : {tensor}", returns=f"%y : {tensor}")
        return f"module {{\ntosa.variable @v = dense<1> : {tensor}\n{reading}}}\n"

    model = parsed(module("tensor<2xi8>") + "// -----\n" + module("tensor<3xi8>"))
    assert vgf_adapter.check(model).findings == ()


def test_a_function_sees_the_variables_of_the_modules_around_it_and_no_others():
    def variable(value):
        return f"tosa.variable @v = dense<{value}> : {PAIR}\n"

    reading = function(f"%y = tosa.variable_read @v : {PAIR}")
    model = parsed(f"module @own {{\n{variable(2.0)}{reading}}}\nmodule @outer {{\n{reading}}}\n{variable(1.0)}")
    values = {each.attributes["name"]: each.outputs[0].constant.head(1) for each in model.graphs[0].declarations}
    assert [values[read.attributes["name"]] for read in model.operators] == [[2.0], [1.0]]
    apart = parsed(f"module @other {{\n{variable(2.0)}}}\n{reading}")
    assert [finding.rule for finding in vgf_adapter.check(apart).findings] == ["variable.declaration"]


def test_a_property_wins_over_an_attribute_of_its_name():
    line = f'%y = "tosa.reverse"(%x) <{{axis = 0 : i32}}> {{axis = 1 : i32}} : ({PAIR}) -> {PAIR}'
    assert parsed(function(line)).operators[0].attributes == {"axis": 0}
    with pytest.raises(vgf_adapter.ReadError, match="the attribute 'axis' is given twice"):
        parsed(function(f"%y = tosa.reverse %x axis(1) {{axis = 0 : i32}} : ({PAIR}) -> {PAIR}"))


def test_a_variable_in_the_generic_form():
    shape = "var_shape = dense<[2, 3]> : tensor<2xindex>"
    declaration = f'"tosa.variable"() <{{sym_name = "v", type = i8, {shape}}}> : () -> ()'
    (variable,) = parsed(f"{declaration}\n{function(unary('abs'))}").graphs[0].declarations
    assert str(variable.outputs[0].type) == "int8[2, 3]"


def test_another_dialect_is_drawn_and_not_checked():
    model = parsed(
        function(
            f"%empty = tensor.empty() : {PAIR}",
            '%sum = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}',
            f"    ins(%x : {PAIR}) outs(%empty : {PAIR}) {{",
            "^bb0(%in: f32, %out: f32):",
            "  linalg.yield %in : f32",
            f"}} -> {PAIR}",
            unary("abs", operand="%sum"),
        )
    )
    empty, generic, absolute = model.operators
    assert [value.name for value in generic.inputs] == ["%x", "%empty"]
    assert (empty.kind, generic.name, absolute.inputs[0].producer, absolute.line) == (
        "foreign",
        "linalg.generic",
        generic,
        8,
    )
    result = vgf_adapter.check(model)
    assert (result.passed, result.complete, codes(model)) == (True, False, [])
    assert [(found.rule, found.line) for found in result.findings] == [
        ("not-checked.operator", 2),
        ("not-checked.operator", 3),
    ]


def test_what_another_dialect_hides_is_never_called_identical(saved):
    def with_last_weight(weight, name):
        line = f"%y = arith.constant dense<[{'1.0, ' * 399}{weight}]> : tensor<400xf32>"
        return saved(function(line, arguments="", returns="%y : tensor<400xf32>"), name)

    old = with_last_weight("1.0", "old.mlir")
    assert vgf_adapter.diff(old, with_last_weight("1.0", "copy.mlir")).identical
    assert not vgf_adapter.diff(old, with_last_weight("2.0", "new.mlir")).identical


def test_long_hex_inside_a_string_is_kept():
    quoted_hex = f'"0x{"AB" * 200}"'
    escaped = quoted_hex.replace('"', '\\"')
    line = f'%y = tosa.custom %x {{implementation_attrs = "code: {escaped}"}} : ({PAIR}) -> {PAIR}'
    assert parsed(function(line)).operators[0].attributes["implementation_attrs"] == f"code: {quoted_hex}".encode()
