"""Parses a file into operations and regions. `custom_forms` and `other_dialects` have what is not in generic form."""

from __future__ import annotations

from vgf_adapter.parser.mlir.attribute_parser import QUOTED, WORD, AttributeParser, unquoted
from vgf_adapter.parser.mlir.custom_forms import parse_custom_form
from vgf_adapter.parser.mlir.scanner import token
from vgf_adapter.parser.mlir.syntax import Argument, Document, HexString, Operation, Region
from vgf_adapter.parser.mlir.text import Text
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
            parse_custom_form(self, operation)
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
