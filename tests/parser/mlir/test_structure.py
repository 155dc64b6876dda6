"""Regions, functions and other dialects' operations: what reads what, and under which names."""

import pytest

from tests.helpers.graphs import codes
from tests.helpers.mlir import PAIR, function, parsed, unary
from vgf_adapter import LimitError, ReadError

FLAG = "tensor<i1>"
WITH_FLAG = f"%c: {FLAG}, %x: {PAIR}"
WEIGHT = f"%w = tosa.const values(dense<[1.0, 2.0]> : {PAIR}) : () -> {PAIR}"
SHAPE = "%s = tosa.const_shape values(dense<2> : tensor<1xindex>) : () -> !tosa.shape<1>"


def names(values):
    return [value.name for value in values]


def results(graph):
    return [port.resource.origin.id for port in graph.outputs]


def test_the_branches_of_a_cond_have_its_arguments_and_their_own_ids():
    header = f"%y = tosa.cond_if %c (%a = %x) : {FLAG} ({PAIR}) -> {PAIR} {{"
    lines = [header, unary("abs", "%b", "%a"), f"tosa.yield %b : {PAIR}", f"}} else {{ tosa.yield %a : {PAIR} }}"]
    model = parsed(function(*lines, arguments=WITH_FLAG))
    main, if_true, if_false = model.graphs
    (cond,) = main.operators
    assert cond.subgraphs == (("then_graph", if_true), ("else_graph", if_false))
    assert cond.attributes == {f"{role}_graph": f"model_L2_tosa.cond_if_{role}_region" for role in ("then", "else")}
    assert (names(cond.inputs), results(if_true), results(if_false)) == (["%c", "%x"], ["1__op_0"], ["2__input_0"])
    assert [[port.name for port in graph.inputs + graph.outputs] for graph in model.graphs] == [
        ["TosaInput_0", "TosaInput_1", "TosaOutput_0"],
        ["TosaInput_2", "TosaOutput_1"],
        ["TosaInput_3", "TosaInput_3"],
    ]
    assert (str(if_false.inputs[0].resource.type), model.warnings) == ("fp32[2]", [])


@pytest.mark.parametrize("location", ["unknown", '"a name"'])
def test_a_cond_as_older_text_has_it(location):
    branches = f"{{ tosa.yield %x : {PAIR} }} else {{ tosa.yield %x : {PAIR} }}"
    model = parsed(
        function(f"%y = tosa.cond_if %c -> ({PAIR}) {branches} {{a = 1}} loc({location})", arguments=WITH_FLAG)
    )
    assert [graph.id for graph in model.graphs[1:]] == ["0_tosa.cond_if_then_region", "0_tosa.cond_if_else_region"]


def test_a_constant_from_outside_stays_a_constant_in_the_region_that_reads_it():
    reshape = f"%r = tosa.reshape %w, %s : ({PAIR}, !tosa.shape<1>) -> {PAIR}"
    branches = [f"{{ {reshape}", f"tosa.yield %r : {PAIR} }} else {{ tosa.yield %x : {PAIR} }}"]
    model = parsed(function(WEIGHT, SHAPE, f"%y = tosa.cond_if %c : {FLAG} -> {PAIR}", *branches, arguments=WITH_FLAG))
    main, if_true, if_false = model.graphs
    assert names(main.operators[0].inputs) == ["%c", "%x"]
    assert [value.constant.head(2) for value in if_true.operators[0].inputs] == [[1, 2], [2]]
    assert ([each.id for each in if_true.constants], if_false.constants) == (["1__outer_0__const_0"], [])
    assert codes(model) == ["region-not-isolated"]


def test_a_loop_carries_what_it_reads_from_outside():
    lines = [
        f"%y = tosa.while_loop (%a = %x) : ({PAIR}) -> {PAIR} {{ tosa.yield %c : {FLAG} }} do {{",
        f"^bb0(%b: {PAIR}):",
        unary("abs", "%d", "%b"),
        f"tosa.yield %d : {PAIR} }} attributes {{a = 1}}",
    ]
    main, condition, body = parsed(function(*lines, arguments=WITH_FLAG)).graphs
    (loop,) = main.operators
    assert (names(loop.inputs), [str(each.type) for each in loop.outputs]) == (["%x", "%c"], ["fp32[2]", "bool[]"])
    assert (results(condition), results(body)) == (["1__input_1"], ["2__op_0", "2__input_1"])


def test_a_cond_with_empty_regions_still_has_their_graphs():
    assert len(parsed(function(f'%y = "tosa.cond_if"(%x) ({{}}, {{}}, {{}}) : ({PAIR}) -> {PAIR}')).graphs) == 4


def test_another_dialects_region_is_a_graph_if_it_holds_tosa():
    lines = [f"%y = other.loop %i = %c -> {PAIR} {{", f"%a = tosa.add %i, %x : ({PAIR}, {PAIR}) -> {PAIR}"]
    model = parsed(function(*lines, f"other.yield %a : {PAIR}", "}", arguments=WITH_FLAG))
    main, inner = model.graphs
    assert (names(main.operators[0].inputs), main.operators[0].subgraphs) == (["%c", "%x"], (("region_0", inner),))
    assert [value.id for value in inner.operators[0].inputs] == ["1__input_0", "1__input_1"]
    assert (results(inner), model.warnings, "syntax" in main.operators[0].attributes) == (["1__op_0"], [], False)


def test_a_region_without_tosa_gives_its_operation_what_it_reads():
    model = parsed(function(f'%y = "other.op"() ({{ "other.a"() ({{ other.yield %x }}) : () -> () }}) : () -> {PAIR}'))
    assert (len(model.graphs), names(model.operators[0].inputs)) == (1, ["%x"])


@pytest.mark.parametrize(
    ("text", "operands", "result"),
    [
        ("other.cast %x : tensor<2xf32> to tensor<3xi8>", ["%x"], "int8[3]"),
        ("other.op(%x,\n %x) : (tensor<2xf32>) -> (tensor<3xi8>)", ["%x", "%x"], "int8[3]"),
        ("other.op [%x -> tensor<3xi8>]", ["%x"], None),
        ("other.op %x -> (tensor<3xi8>, tensor<3xi8>)", ["%x"], None),
        ("other.op %x : tensor<3xi8>", ["%x"], None),
        ("other.op #map<%inside> {1, 2} %x", ["%x"], None),
        ("other.op (\nother.word) %x", ["%x"], None),
        ("other.op (a : b) other.word %x", ["%x"], None),
        ("stablehlo.constant dense<1> : tensor<3xi8>", [], "int8[3]"),
        ("arith.constant 1 : i8", [], None),
        ('"other.branch"(%x#0) [^next] : (tensor<2xf32>) -> tensor<3xi8>', ["%x"], "int8[3]"),
    ],
)
def test_what_can_be_told_of_another_dialects_syntax(text, operands, result):
    model = parsed(function(f"%a = {text}", unary("abs")))
    first, second = model.operators
    assert (names(first.inputs), second.name, model.warnings) == (operands, "ABS", [])
    assert (str(first.outputs[0].type) if first.outputs[0].type.shape else None) == result


def test_a_hidden_type_is_learnt_from_its_first_use():
    model = parsed(function(f"%a = other.op %x  fast // a note\n : i8 {unary('abs', operand='%a')}"))
    first = model.operators[0]
    assert (str(first.outputs[0].type), first.attributes, model.warnings) == ("fp32[2]", {"syntax": "% fast : i8"}, [])


def test_results_without_names_and_results_by_number():
    lines = [f'"other.a"() : () -> ({PAIR}, {FLAG})', f'%r:2, %s = "other.b"() : () -> ({FLAG}, {PAIR}, {FLAG})']
    model = parsed(function(*lines, returns=f"%r#0, %r#1, %s : {FLAG}, {PAIR}, {FLAG}"))
    assert [str(value.type) for value in model.operators[0].outputs] == ["fp32[2]", "bool[]"]
    assert (results(model.graphs[0]), model.warnings) == (["0__op_1", "0__op_1:1", "0__op_1:2"], [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tosa.ABS", ("UNKNOWN", "unknown")),
        ("tosa.dim", ("DIM", "tosa-draft")),
        ("other.abs", ("other.abs", "foreign")),
    ],
)
def test_the_kind_of_an_operation(name, expected):
    (operator,) = parsed(function(f'%y = "{name}"(%x) : ({PAIR}) -> {PAIR}')).operators
    assert (operator.name, operator.kind) == expected


def test_a_variable_inside_a_function_takes_no_position():
    lines = ["tosa.variable @u : tensor<?x3xi8>", f"tosa.variable @v : {PAIR}", f"tosa.variable_write @v, %x : {PAIR}"]
    (graph,) = parsed(function(*lines, f"%y = tosa.variable_read @v : {PAIR}")).graphs
    assert [(each.id, str(each.outputs[0].type), each.line) for each in graph.declarations] == [
        ("0__variable_0", "int8[?, 3]", 2),
        ("0__variable_1", "fp32[2]", 3),
    ]
    assert [(each.id, len(each.inputs), len(each.outputs)) for each in graph.operators] == [
        ("0__op_0", 1, 0),
        ("0__op_1", 0, 1),
    ]


@pytest.mark.parametrize(
    ("extents", "shape"),
    [("dense<[-1, 0, 3]> : tensor<3xindex>", (None, 0, 3)), ("dense<[1]> : tensor<3xindex>", None)],
)
def test_the_shape_of_a_variable_in_the_generic_form(extents, shape):
    declaration = f'"tosa.variable"() <{{sym_name = "v", type = i8, var_shape = {extents}}}> : () -> ()'
    assert parsed(function(declaration, unary("abs"))).graphs[0].declarations[0].outputs[0].type.shape == shape


def generic_function(properties, end=f'"func.return"(%x) : ({PAIR}) -> ()'):
    return f'"func.func"() <{{{properties}}}> ({{\n^bb0(%x: {PAIR}):\n{end}\n}}) : () -> ()\n'


def test_a_function_without_a_name_is_main():
    model = parsed(generic_function("") + generic_function('sym_name = "other"'))
    assert [graph.id for graph in model.graphs] == ["main", "other"]


@pytest.mark.parametrize(
    ("properties", "name"),
    [
        ('arg_attrs = [{onnx.name = "a"}, {onnx.name = "b"}]', "TosaInput_0"),
        ('arg_attrs = [{onnx.name = "a", tosa.tensor_name = "t"}], tf.entry_function = {inputs = "e"}', "t"),
        ('arg_attrs = [{onnx.name = "a"}], tf.entry_function = {inputs = "e"}', "e"),
        ('arg_attrs = [{tf_saved_model.index_path = ["a", "b"]}]', "TosaInput_0"),
    ],
)
def test_which_name_an_input_takes(properties, name):
    assert parsed(generic_function(properties)).graphs[0].inputs[0].name == name


@pytest.mark.parametrize(("listed", "expected"), [("a,b", ["a", "b"]), ("a,b,c", ["TosaInput_0", "TosaInput_1"])])
def test_listed_names_count_only_if_each_input_has_one(listed, expected):
    header = f'func.func @f({WITH_FLAG}) attributes {{tf.entry_function = {{inputs = "{listed}"}}}}'
    assert [port.name for port in parsed(header + " { return }").graphs[0].inputs] == expected


@pytest.mark.parametrize(
    ("properties", "end", "warnings"),
    [
        ("", unary("abs"), ["value-undefined"]),
        ("", f"cf.br ^next\n^next(%z: {PAIR}):\n{unary('abs', operand='%z')}", []),
        (f"function_type = ({PAIR}) -> {PAIR}", "other.return %x", []),
        (f"function_type = ({PAIR}) -> {PAIR}", unary("abs"), ["value-undefined"]),
        (f"function_type = ({FLAG}) -> ()", "return", ["type-mismatch"]),
        ("", f"return %x : {FLAG}", ["type-mismatch"]),
        ("", f"return %x, %x : {PAIR}, tensor< 2 x f32 >", []),
        ("", f"%y = tosa.abs %x : ({PAIR}) -> f32\nreturn", ["type-mismatch"]),
        ("", f"%a = other.op\n%y = tosa.abs %a : (f32) -> {PAIR}\nreturn", ["type-mismatch"]),
        ("", f"tosa.variable_write @v, %x : {PAIR}\nreturn", []),
        ("", "other.op %absent\nreturn", ["value-undefined"]),
        ("", f"%y = tosa.abs %x : ({PAIR}) -> tensor<2xindex>\nreturn", ["unknown-value"]),
    ],
)
def test_faults_of_a_function(properties, end, warnings):
    assert codes(parsed(generic_function(properties, end))) == warnings


def test_what_lies_outside_a_function_is_said_not_to_be_read():
    model = parsed(f"other.module {{\n{function(unary('abs'))}\nother.global @g\n}}")
    assert [(each.code, each.line) for each in model.warnings] == [("not-read", 7)]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("", ("model", 2)),
        ('loc("net.py":12)', ("net.py", 12)),
        ('loc("name"("net.py":7:3))', ("net.py", 7)),
        ("loc(fused[#first])", ("first.py", 4)),
        ("loc(#first)", ("first.py", 4)),
    ],
)
def test_where_an_operator_comes_from(written, expected):
    text = '#first = loc("first.py":4:1) ' + function(f"{unary('abs')} {written}")
    location = parsed(text).operators[0].location
    assert (location.file, location.line) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("other.op )", "column 12: expected an operation, but found ')'"),
        ("other.op ([)]", "column 14: expected ']', but found ')'"),
        ("other.op #a<(b>)", "column 17: expected ')', but found '>'"),
        ("other.op #a<[(b>)]", "column 18: expected ')', but found '>'"),
        ("other.op ([(])", "column 15: expected ')', but found ']'"),
        (f"tosa.while_loop (%a = %x) : () -> {PAIR} {{}} do {{}}", "expected 1 operand type(s), but found 0"),
        ("abs %x", "column 3: expected an operation, such as 'tosa.add'"),
        ('"a.b"() {k = #absent} : () -> ()', "column 16: the alias '#absent' is not defined above"),
        ('%a, %b = "a.b"() : () -> i8', "expected 2 result type(s), but found 1"),
        ("tosa.variable @v = 3", "column 22: expected the variable's initial value"),
    ],
)
def test_a_syntax_error_has_its_column(line, message):
    with pytest.raises(ReadError) as raised:
        parsed(function(line))
    assert message in str(raised.value)


def with_operands(name, count):
    return f'"tosa.{name}"({", ".join(["%x"] * count)}) : ({", ".join([PAIR] * count)}) -> {PAIR}'


@pytest.mark.parametrize(
    ("name", "before", "since"),
    [
        *[("conv2d", 3, 5), ("avg_pool2d", 1, 3), ("reshape", 1, 2), ("pad", 2, 3), ("matmul", 2, 4)],
        *[("resize", 1, 4), ("rescale", 1, 5), ("transpose", 2, 1)],
    ],
)
def test_the_number_of_operands_tells_tosa_1_from_earlier_text(name, before, since):
    old, new = with_operands(name, before), with_operands(name, since)
    with pytest.raises(ReadError, match=rf"line 2: .* has {before} operand\(s\), where it now has {since}"):
        parsed(function(old, old, unary("abs")))
    assert len(parsed(function(with_operands(name, 6), unary("abs"))).operators) == 2
    assert len(parsed(function(old, new, unary("abs"))).operators) == 3


def test_an_old_attribute_beside_its_successor_is_no_sign_of_old_text():
    line = f"%y = tosa.clamp %x {{min_int = 0, min_val = 0.5, max_val = 1.0}} : ({PAIR}) -> {PAIR}"
    assert parsed(function(line)).operators[0].attributes["min_val"] == 0.5


def test_nesting_up_to_the_limit_is_read():
    text = "module {\n" * 98 + function(unary("abs")) + "}\n" * 98
    assert len(parsed(text * 2).graphs) == 2
    with pytest.raises(LimitError, match="limit of 100 levels"):
        parsed(f"module {{\n{text}}}")


def test_calls_nest_to_the_limit():
    def chain(depth):
        callers = [f"func.func @f{level}() {{\ncall @f{level + 1}() : () -> ()\nreturn }}\n" for level in range(depth)]
        return "".join(callers) + f"func.func @f{depth}() {{ return }}"

    assert len(parsed(chain(512)).graphs) == 513
    with pytest.raises(LimitError, match="nesting of calls is 513"):
        parsed(chain(513))


def test_another_dialects_region_without_a_function_is_no_module():
    model = parsed(f"other.table {{\nother.row\n}}\n{function(unary('abs'))}")
    assert [(each.code, each.line) for each in model.warnings] == [("not-read", 1)]


def test_resources_may_follow_a_declaration():
    text = function(unary("abs")) + "func.func private @f(i8)\n{-# dialect_resources: {} #-}"
    assert len(parsed(text).graphs) == 1


def test_only_an_access_to_a_variable_has_its_name():
    line = f'%y = tosa.abs %x {{name = "remark"}} : ({PAIR}) -> {PAIR}'
    assert parsed(function(line)).operators[0].attributes == {}


def test_an_operation_at_an_odd_indent_ends_the_one_before_it():
    model = parsed(function("other.op %x", " " + unary("abs")))
    assert [each.name for each in model.operators] == ["other.op", "ABS"]
