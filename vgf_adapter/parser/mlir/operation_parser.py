"""Parses a file into operations and regions: the generic form, TOSA's custom forms, and past other dialects' forms.

It keeps what all such syntax has in common: the values that are named, dictionaries, regions, and the types after an
arrow or `to`. The operation ends where another starts on a new line, as every printer writes it.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from vgf_adapter.parser.mlir.attribute_parser import QUOTED, WORD, AttributeParser, unquoted
from vgf_adapter.parser.mlir.scanner import STRING, Text, token
from vgf_adapter.parser.mlir.syntax import (
    Argument,
    Attribute,
    Document,
    Elements,
    FunctionType,
    HexString,
    Operation,
    Region,
    Symbol,
    Word,
)
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened

_VALUE = token(r"(%[\w$.-]+)(?:#([0-9]{1,9}))?")
_RESULT = token(r"(%[\w$.-]+)(?:\s*:\s*([0-9]{1,9}))?")
_LABEL = token(r"\^[\w$.-]+")
# `tosa-translate` prints its messages to standard output, so `> model.mlir` saves them with the model.
_TOOL_MESSAGE = token(r"(?:WARNING|INFO): [^\n]*")
# Inside a function, and in older text, these are written without their dialect.
_FULL_NAMES = {
    "module": "builtin.module",
    "func": "func.func",
    "return": "func.return",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
}


def parse(text: Text, budget: limits.Budget) -> Document:
    """The whole text. Raises `ReadError` with the line and the column of the first syntax error."""
    return OperationParser(text, budget).document()


def _content(string: bytes | HexString) -> bytes:
    return string if isinstance(string, bytes) else b"0x" + bytes(string.digits)


class OperationParser(AttributeParser):
    """Parses by recursive descent."""

    def __init__(self, text: Text, budget: limits.Budget) -> None:
        super().__init__(text, budget)
        self._resources: dict[str, bytes | HexString] = {}
        self._owners: list[str] = []

    def document(self) -> Document:
        """Aliases, operations and resources, to the end of the text."""
        operations = []
        while not self.at_end:
            if self.at("#") or self.at("!"):
                self.alias_definition()
            elif self.take("{-#"):
                self._metadata()
            elif not self.match(_TOOL_MESSAGE):
                operations.append(self._operation())
        return Document(Region([], operations), self.locations, self._resources)

    def _metadata(self) -> None:
        """The rest of `{-# dialect_resources: { builtin: { name: "0x..." } } #-}`."""
        self.items("#-}", self._metadata_entry)

    def _metadata_entry(self) -> None:
        start = self.position
        name = self.name("the name of a resource")
        self.expect(":", "after the name of a resource")
        if self.take("{"):
            self.items("}", self._metadata_entry)
        elif self.at('"'):
            blob = self.string()
            # In files that were joined, each part's constants would get the last part's weights.
            if self._resources.setdefault(name, blob) is not blob and _content(self._resources[name]) != _content(blob):
                raise self.fault(f"the resource '{shortened(name, 40)}' is given twice, with other contents", start)
        else:
            self.require(WORD, "the value of a resource")

    def _operation(self) -> Operation:
        start = self.position
        self.budget.count_operators(1, None, None)
        results = self._results() if self.at("%") else []
        if quoted := self.match(QUOTED):
            operation = Operation(unquoted(quoted[1]).decode("utf-8", "replace"), start, results)
        else:
            operation = Operation(self._custom_name(), start, results)
        self._owners.append(operation.name)
        if quoted:
            self._generic_form(operation)
        else:
            _parse_custom_form(self, operation)
        self._owners.pop()
        self._require_a_type_for_each_value(operation)
        operation.location = self.location()
        return operation

    def _results(self) -> list[str]:
        names = []
        while True:
            found = self.match(_RESULT)
            if found is None:
                raise self.error("the name of a result")
            count = max(int(found[3] or 1), 1)
            # A few digits can ask for any number of results.
            self.budget.spend((count - 1) * limits.OBJECT_COST, None, None)
            names += [found[2], *(f"{found[2]}#{index}" for index in range(1, count))]
            if not self.take(","):
                self.expect("=", "after the results of an operation")
                return names

    def _custom_name(self) -> str:
        start = self.position
        name = self.require(WORD, "an operation, or '}'" if self._owners else "an operation")
        if "." in name or name in _FULL_NAMES:
            return _FULL_NAMES.get(name, name)
        # Some operations let those inside them leave out their own dialect.
        dialect = self._owners[-1].partition(".")[0] if self._owners else "builtin"
        if dialect in ("builtin", "func", "tosa"):
            raise self.error("an operation, such as 'tosa.add'", start)
        return f"{dialect}.{name}"

    def _generic_form(self, operation: Operation) -> None:
        """`(operands) [successors] <{properties}> (regions) {attributes} : type`"""
        self.expect("(", "and the operands")
        operation.operands = self.items(")", self.value)
        if self.at("["):
            self.bracketed()
        if self.take("<"):
            operation.attributes = self.dictionary()
            self.expect(">", "after the properties")
        if self.take("("):
            operation.regions = self.items(")", self.region)
        # Where both give an attribute, MLIR takes the property.
        operation.attributes |= self.dictionary() | operation.attributes
        self.signature(operation)

    def signature(self, operation: Operation) -> None:
        """`: (operand types) -> result types`"""
        self.expect(":", "and the types of the operation")
        operation.operand_types, operation.result_types = self.function_type()

    def _require_a_type_for_each_value(self, operation: Operation) -> None:
        operands, results = operation.operand_types, operation.result_types
        if operands is not None and len(operands) != len(operation.operands):
            counts = f"{len(operation.operands)} operand type(s), but found {len(operands)}"
        elif results is not None and operation.results and len(results) != len(operation.results):
            counts = f"{len(operation.results)} result type(s), but found {len(results)}"
        else:
            return
        raise self.fault(f"for '{shortened(operation.name, 40)}', expected {counts}", operation.position)

    def value(self) -> str:
        """The name of a value. A first result is named without its `#0`."""
        found = self.match(_VALUE)
        if found is None:
            raise self.error("a value, such as '%0'")
        return f"{found[2]}#{int(found[3])}" if found[3] and int(found[3]) else found[2]

    def values(self) -> list[str]:
        """Any number of values, with commas between them."""
        if not self.at("%"):
            return []
        found = [self.value()]
        while self.take(","):
            found.append(self.value())
        return found

    def region(self, arguments: list[Argument] | None = None) -> Region:
        """`{ operations }`. Its operation may have named the `arguments` already; a label's names replace them."""
        self.expect("{", "to open a region")
        self.descend()
        region = Region(self._label() if self.at("^") else arguments or [], [])
        while not self.take("}"):
            region.operations.append(self._block() if self.at("^") else self._operation())
        self.ascend()
        return region

    def _block(self) -> Operation:
        start = self.position
        arguments = self._label()
        types = tuple(argument.type or "" for argument in arguments)
        return Operation("builtin.block", start, [argument.name for argument in arguments], result_types=types)

    def _label(self) -> list[Argument]:
        self.require(_LABEL, "the label of a block")
        arguments = self.items(")", self._block_argument) if self.take("(") else []
        self.expect(":", "after the label of a block")
        return arguments

    def _block_argument(self) -> Argument:
        name = self.value()
        self.expect(":", "and the type of the argument")
        argument = Argument(name, self.type())
        self.location()
        return argument


FUNCTIONS = ("func.func", "util.func")
"""IREE's functions have the same syntax as MLIR's own."""

_VISIBILITY = token(r"(?:public|private|nested)\b")
_ATTRIBUTES = token(r"attributes\b")
_KEYWORD = token(r"(?!loc\b)[A-Za-z_]\w*(?=\s*[(<])")
_VARIABLE_NUMBER = token(r"[0-9]+")
_ELEMENTS = re.compile(r"(?:dense|dense_resource|sparse)\s*<")
_RETURNED_VALUE = re.compile(r"%[\w$.#-]+(?![\w$.#-]|\s*(?::\s*[0-9]+\s*)?=)")


def _parse_custom_form(parser: OperationParser, operation: Operation) -> None:
    """Fills in the operation, whose name has been passed."""
    usual = _tosa_operator if operation.name.startswith("tosa.") else _parse_unknown_form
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


def _arith_constant(parser: OperationParser, operation: Operation) -> None:
    """`dense<0> : type`. Any other value is passed over, as in other dialects."""
    if not parser.looks_at(_ELEMENTS):
        _parse_unknown_form(parser, operation)
        return
    value = operation.attributes["value"] = parser.attribute()
    if isinstance(value, Elements):
        operation.operand_types, operation.result_types = (), (value.type,)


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
    "arith.constant": _arith_constant,
    "tosa.cond_if": _cond_if,
    "tosa.while_loop": _while_loop,
    "tosa.variable": _variable,
    **dict.fromkeys(("tosa.variable_read", "tosa.variable_write"), _variable_access),
    **dict.fromkeys(("tosa.variable.read", "tosa.variable.write"), _variable_access),
}


_RESULTS = r"%[\w$.-]+(?::[0-9]+)?(?:, *%[\w$.-]+(?::[0-9]+)?){0,255} *="
_NAME = rf"{STRING}\(|[A-Za-z_]\w*\.[A-Za-z_]|(?:return|call|module|yield)\b(?! *=)"
_NEXT_STATEMENT = re.compile(rf"{_RESULTS}|{_NAME}|[#!][\w$.-]+ *=|\^[\w$.-]+(?::|\([^()\n]*\):)")
_CERTAIN_END = re.compile(r"\}|\{-#|loc\(|\Z")
_DICTIONARY = re.compile(rf"\{{\s*(?:\}}|(?:[A-Za-z_][\w$.]*|{STRING})\s*[=,}}])")
_STARTS_REGION = re.compile(rf"\{{\s*(?://|\^|{_RESULTS}|{_NAME})")
_RESULT_ARROW = token(r"(?:->|to\b)(?=\s*(?:\(\s*)?tensor<)")
_NAME_WITH_BODY = token(r"[#!]?[\w$.]*(?=<)")
_OTHER_TOKEN = token(rf'{STRING}|[#!@^]?[\w$.]+|[^"]')
_MAX_TEXT = 300


def _parse_unknown_form(parser: OperationParser, operation: Operation) -> None:
    """Fills in what can be told of the operation, whose name has been passed."""
    start = parser.position
    awaited: list[str] = []
    after_types = False
    last_type = None
    while awaited or not _has_ended(parser, after_types):
        if parser.at("%"):
            operation.operands.append(parser.value())
        elif parser.at("{"):
            _dictionary_or_region(parser, operation)
        elif parser.at("tensor<"):
            last_type = parser.type()
        elif not awaited and parser.match(_RESULT_ARROW):
            types = parser.result_types()
            operation.result_types = types if len(types) == len(operation.results) else None
        elif parser.match(_NAME_WITH_BODY):
            parser.bracketed()
        else:
            after_types |= _pass_token(parser, awaited) == ":" and not awaited
    if operation.name.endswith((".constant", ".unfoldable_constant")) and last_type and len(operation.results) == 1:
        operation.result_types = (last_type,)
    operation.custom_text = parser.content[start : min(parser.position, start + _MAX_TEXT)]


def _has_ended(parser: OperationParser, after_types: bool) -> bool:
    if parser.looks_at(_CERTAIN_END):
        return True
    return parser.looks_at(_NEXT_STATEMENT) and (after_types or _starts_line(parser))


def _starts_line(parser: OperationParser) -> bool:
    position = parser.position
    while parser.content[position - 1] in " \t":
        position -= 1
    return parser.content[position - 1] == "\n"


def _dictionary_or_region(parser: OperationParser, operation: Operation) -> None:
    if parser.looks_at(_DICTIONARY):
        operation.attributes |= parser.dictionary()
    elif parser.looks_at(_STARTS_REGION):
        operation.regions.append(parser.region())
    else:
        parser.bracketed()


def _pass_token(parser: OperationParser, awaited: list[str]) -> str:
    """`awaited` holds the closing brackets that are still to come."""
    start = parser.position
    symbol = parser.require(_OTHER_TOKEN, f"'{awaited[-1]}'" if awaited else "the rest of the operation")
    if symbol in ("(", "["):
        awaited.append(")" if symbol == "(" else "]")
    elif symbol in (")", "]", "}"):
        if not awaited or symbol != awaited[-1]:
            raise parser.error(f"'{awaited[-1]}'" if awaited else "an operation", start)
        awaited.pop()
    return symbol
