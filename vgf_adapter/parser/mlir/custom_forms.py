"""The custom syntax of modules, functions and TOSA's operations. Each function parses what follows the name."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from vgf_adapter.parser.mlir.attribute_parser import WORD
from vgf_adapter.parser.mlir.other_dialects import parse_unknown_form
from vgf_adapter.parser.mlir.scanner import token
from vgf_adapter.parser.mlir.syntax import Argument, Attribute, Elements, FunctionType, Operation, Symbol, Word
from vgf_adapter.support.escaping import shortened

if TYPE_CHECKING:
    from vgf_adapter.parser.mlir.operation_parser import OperationParser

FUNCTIONS = ("func.func", "util.func")
"""IREE's functions have the same syntax as MLIR's own."""

_VISIBILITY = token(r"(?:public|private|nested)\b")
_ATTRIBUTES = token(r"attributes\b")
_KEYWORD = token(r"(?!loc\b)[A-Za-z_]\w*(?=\s*[(<])")
_VARIABLE_NUMBER = token(r"[0-9]+")
_RETURNED_VALUE = re.compile(r"%[\w$.#-]+(?![\w$.#-]|\s*(?::\s*[0-9]+\s*)?=)")


def parse_custom_form(parser: OperationParser, operation: Operation) -> None:
    """Fills in the operation, whose name has been passed."""
    usual = _tosa_operator if operation.name.startswith("tosa.") else parse_unknown_form
    _FORMS.get(operation.name, usual)(parser, operation)


def _tosa_operator(parser: OperationParser, operation: Operation) -> None:
    """`%a, %b {axis = 1 : i32} : type`, or with keywords, `%a, %b axis(1) nan_mode<IGNORE> : type`."""
    operation.operands = parser.values()
    while not parser.at(":"):
        start = parser.position
        if parser.at("{"):
            given = parser.dictionary()
        elif keyword := parser.match(_KEYWORD):
            given = {keyword[1]: _keyword_value(parser)}
            operation.keywords += (keyword[1],)
        else:
            break
        if repeated := given.keys() & operation.attributes.keys():
            raise parser.fault(f"the attribute '{shortened(min(repeated), 40)}' is given twice", start)
        operation.attributes |= given
    parser.signature(operation)


def _keyword_value(parser: OperationParser) -> Attribute:
    if parser.take("<"):
        member = parser.require(WORD, "the name of an enum's member")
        parser.expect(">")
        return Word(member)
    parser.expect("(")
    value = parser.attribute()
    parser.expect(")", "after the value of an attribute")
    return value


def _attributes_after_keyword(parser: OperationParser, operation: Operation) -> None:
    if parser.match(_ATTRIBUTES):
        operation.attributes |= parser.dictionary()


def _module(parser: OperationParser, operation: Operation) -> None:
    """`@name attributes {...} { ... }`"""
    if parser.at("@"):
        operation.attributes["sym_name"] = Symbol(parser.symbol())
    _attributes_after_keyword(parser, operation)
    operation.regions.append(parser.region())


def _function(parser: OperationParser, operation: Operation) -> None:
    """`private @name(%a: type {...}) -> (type {...}) attributes {...} { ... }`. A declaration has no body."""
    states_visibility = parser.match(_VISIBILITY) is not None
    operation.attributes["sym_name"] = Symbol(parser.symbol())
    parser.expect("(", "and the function's arguments")
    inputs = parser.items(")", lambda: _function_port(parser))
    results: list[tuple[Argument, Attribute]] = []
    if parser.take("->"):
        listed = parser.take("(")
        results = parser.items(")", lambda: _function_port(parser)) if listed else [(Argument("", parser.type()), {})]
    operation.attributes["function_type"] = FunctionType(
        tuple(port.type or "" for port, _ in inputs), tuple(port.type or "" for port, _ in results)
    )
    operation.attributes["arg_attrs"] = [attributes for _, attributes in inputs]
    operation.attributes["res_attrs"] = [attributes for _, attributes in results]
    _attributes_after_keyword(parser, operation)
    # A declaration may name its arguments too, but it has to be private.
    needs_body = any(port.name for port, _ in inputs) and not states_visibility
    if needs_body or (parser.at("{") and not parser.at("{-#")):
        operation.regions.append(parser.region([port for port, _ in inputs]))


def _function_port(parser: OperationParser) -> tuple[Argument, Attribute]:
    name = ""
    if parser.at("%"):
        name = parser.value()
        parser.expect(":", "and the type of the argument")
    port = Argument(name, parser.type()), parser.dictionary()
    parser.location()
    return port


def _terminator(parser: OperationParser, operation: Operation) -> None:
    """`%a, %b : type, type`, or nothing."""
    operation.attributes = parser.dictionary()
    operation.operand_types = operation.result_types = ()
    if parser.looks_at(_RETURNED_VALUE):
        operation.operands = parser.values()
        operation.attributes |= parser.dictionary()
        parser.expect(":", "and the types of the values")
        operation.operand_types = parser.types()


def _call(parser: OperationParser, operation: Operation) -> None:
    """`@name(%a, %b) : type`"""
    operation.attributes["callee"] = parser.attribute()
    parser.expect("(", "and the operands")
    operation.operands = parser.items(")", parser.value)
    operation.attributes |= parser.dictionary()
    parser.signature(operation)


def _bindings(parser: OperationParser, operation: Operation) -> list[str]:
    """`(%inner = %outer, ...)` if it comes next. Adds the operands, and returns their names inside the regions."""

    def binding() -> str:
        inner = parser.value()
        parser.expect("=", "and the value that it starts as")
        operation.operands.append(parser.value())
        return inner

    return parser.items(")", binding) if parser.take("(") else []


def _cond_if(parser: OperationParser, operation: Operation) -> None:
    """`%condition (%a = %b) : type (types) -> types { ... } else { ... }`. Older text has only `-> types`."""
    operation.operands = [parser.value()]
    names = _bindings(parser, operation)
    types: tuple[str, ...] = ()
    if parser.take(":"):
        condition = parser.type()
        types = tuple(parser.items(")", parser.type)) if parser.take("(") else ()
        operation.operand_types = (condition, *types)
    operation.result_types = parser.result_types() if parser.take("->") else ()
    arguments = [Argument(*pair) for pair in zip(names, types, strict=False)]
    operation.regions.append(parser.region(arguments))
    if parser.take("else"):
        operation.regions.append(parser.region(arguments))
    if not parser.at("{-#"):
        operation.attributes = parser.dictionary()


def _while_loop(parser: OperationParser, operation: Operation) -> None:
    """`(%a = %b) : (types) -> types { ... } do { ... } attributes {...}`"""
    names = _bindings(parser, operation)
    parser.signature(operation)
    arguments = [Argument(*pair) for pair in zip(names, operation.operand_types or (), strict=False)]
    operation.regions.append(parser.region(arguments))
    parser.expect("do", "and the body of the loop")
    operation.regions.append(parser.region())
    _attributes_after_keyword(parser, operation)


def _variable_name(parser: OperationParser) -> Symbol:
    """For some months of 2025, MLIR gave variables numbers instead of names."""
    number = parser.match(_VARIABLE_NUMBER)
    return Symbol(number[1] if number else parser.symbol())


def _variable(parser: OperationParser, operation: Operation) -> None:
    """`@name = dense<0> : type`, or `@name : type`."""
    operation.attributes["sym_name"] = _variable_name(parser)
    operation.attributes |= parser.dictionary()
    if parser.take("="):
        start = parser.position
        initial = operation.attributes["initial_value"] = parser.attribute()
        if not isinstance(initial, Elements):
            raise parser.error("the variable's initial value, such as 'dense<0> : tensor<4xi8>'", start)
        operation.attributes["type"] = Word(initial.type)
    else:
        parser.expect(":", "or '=' after the name of a variable")
        operation.attributes["type"] = Word(parser.type())


def _variable_access(parser: OperationParser, operation: Operation) -> None:
    """`@name : type` to read, and `@name, %value : type` to write."""
    operation.attributes["name"] = _variable_name(parser)
    operation.attributes |= parser.dictionary()
    if parser.take(","):
        operation.operands = [parser.value()]
    parser.expect(":", "and the type of the variable")
    types = (parser.type(),)
    operation.operand_types, operation.result_types = (types, ()) if operation.operands else ((), types)


_FORMS: dict[str, Callable[[OperationParser, Operation], None]] = {
    "builtin.module": _module,
    **dict.fromkeys(FUNCTIONS, _function),
    **dict.fromkeys(("func.return", "util.return", "tosa.yield"), _terminator),
    "func.call": _call,
    "tosa.cond_if": _cond_if,
    "tosa.while_loop": _while_loop,
    "tosa.variable": _variable,
    **dict.fromkeys(("tosa.variable_read", "tosa.variable_write"), _variable_access),
    **dict.fromkeys(("tosa.variable.read", "tosa.variable.write"), _variable_access),
}
