"""A model as MLIR text: in the TOSA dialect, or its SPIR-V modules as Arm's `mlir-translate` prints them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice

from vgf_adapter.errors import ReadError, ToolError
from vgf_adapter.ir import AttributeValue, Constant, Graph, Model, Module, Operator, Port, TensorType, Value
from vgf_adapter.ir.constant import stored_values
from vgf_adapter.ir.debug_info import location_record
from vgf_adapter.ir.stored import Element, byte_chunks, stored_bits
from vgf_adapter.ir.types import ELEMENT_BITS, is_float, signless
from vgf_adapter.ir.walk import callees, walk
from vgf_adapter.parser.mlir import constant_values
from vgf_adapter.parser.mlir.lowering import ELEMENT_TYPES, Field, operator_fields
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import MLIR_HASH, printable, without_log_commands
from vgf_adapter.support.limits import Budget
from vgf_adapter.support.marks import MARK
from vgf_adapter.transforms.tosa_terms import (
    cannot_write,
    graph_values,
    initial_value,
    losses,
    outermost_graphs_in_tosa_terms,
)
from vgf_adapter.transforms.variables import variable_declarations, variable_name
from vgf_adapter.vendor_tools.mlir_translate import deserialise

_MAX_REGION_DEPTH = 64
_INDENT = "  "

_ELEMENT_NAMES = {ours: theirs for theirs, ours in ELEMENT_TYPES.items()} | {"shape": "index"}
_ENUM_NAMES = {
    "NanPropagationMode": "nan_mode",
    "RoundingMode": "rounding_mode",
    "ResizeMode": "resize_mode",
    "BlockSize": "block_size",
}
_MOST_LISTED = 100
"""As in MLIR's own printer, a constant with more elements is written in hex."""
_RUN = 4096

_ADVICE = "choose another --format, with --decoder native"


def mlir_chunks(model: Model, *, is_transformed: bool = False) -> tuple[Iterator[bytes], list[str]]:
    """The text, and a warning for each thing that it leaves out.

    SPIR-V modules are printed in the SPIR-V dialect, and anything else in the TOSA dialect. A model that
    `is_transformed`, by a slice or by input shapes, is no longer what its modules hold, so it is written as TOSA.
    So is a program that has a delegate of the TOSA backend.
    """
    if is_transformed or model.format in ("tosa", "mlir") or any(each.format == "tosa" for each in model.delegates):
        pieces, warnings = tosa_text(model)
    else:
        pieces, warnings = _spirv_text(model)
    return (without_log_commands(piece.encode(), MLIR_HASH) for piece in chain([f"// {MARK}\n"], pieces)), warnings


def tosa_text(model: Model) -> tuple[Iterator[str], list[str]]:
    """A function for each graph that no other calls, and warnings. Raises `WriteError` before any text is given."""
    _require_room(model.outermost_graphs)
    functions = outermost_graphs_in_tosa_terms(model)
    variables = list(variable_declarations(model.graphs).values())
    for graph in model.graphs:
        _require_known_types(graph)
    return _module(model, functions, variables), losses(model)


def _require_room(functions: list[Graph]) -> None:
    """A flatbuffer can call one region from many places. MLIR has to repeat it in each."""
    depth: dict[Graph, int] = {}
    size: dict[Graph, int] = {}
    for graph in reversed(walk(functions)):
        depth[graph] = max((depth[called] + 1 for called in callees(graph)), default=0)
        size[graph] = len(graph.operators) + 1 + sum(size[called] for called in callees(graph))
    if max(depth.values(), default=0) > _MAX_REGION_DEPTH or sum(size[f] for f in functions) > 2 * limits.MAX_OPERATORS:
        raise cannot_write("the model", "its regions nest too deeply or repeat too often for MLIR text")


def _require_known_types(graph: Graph) -> None:
    for value in graph_values(graph):
        if value.type.dtype not in ELEMENT_BITS:
            raise cannot_write(value.id, f"its element type is {value.type.dtype}")
    for variable in variable_declarations([graph]).values():
        initial_value(variable)


def _module(model: Model, functions: list[Graph], variables: list[Operator]) -> Iterator[str]:
    version = model.version.replace("-draft", "d") if model.format in ("tosa", "mlir") else ""
    yield f"module attributes {{tosa.fbs_version = {quoted(version)}}} {{\n" if version else "module {\n"
    for variable in variables:
        # Variables have the custom form, because their generic form differs between releases.
        value = variable.outputs[0]
        yield f"{_INDENT}tosa.variable @{quoted(variable_name(variable))}"
        if value.constant:
            yield " = "
            yield from _elements_text(value.constant)
        else:
            yield f" : {type_text(value.type)}"
        yield "\n"
    for graph in functions:
        yield from _function(graph, graph.id if len(functions) > 1 else "main")
    yield "}\n"


def _function(graph: Graph, name: str) -> Iterator[str]:
    block = _BlockWriter(graph, count(), _INDENT * 2)
    arguments = [f"{block.argument(port)} {_name_attribute(port)}" for port in graph.inputs]
    results = [f"{type_text(port.type)} {_name_attribute(port)}" for port in graph.outputs]
    # model-converter takes the names from here, and tosa-translate from each port.
    names = f"inputs = {_name_list(graph.inputs)}, outputs = {_name_list(graph.outputs)}"
    yield f"{_INDENT}func.func @{quoted(name)}({', '.join(arguments)}) -> ({', '.join(results)})"
    yield f" attributes {{tf.entry_function = {{{names}}}}} {{\n"
    yield from block.body("func.return")
    yield f"{_INDENT}}}\n"


def _name_attribute(port: Port) -> str:
    return f"{{tosa.tensor_name = {quoted(port.name or port.resource.id)}}}"


def _name_list(ports: list[Port]) -> str:
    return quoted(",".join((port.name or port.resource.id).replace(",", "_") for port in ports))


class _BlockWriter:
    """Writes one graph. Each constant is written just before its first use."""

    def __init__(self, graph: Graph, numbers: Iterator[int], indent: str) -> None:
        self._graph = graph
        self._numbers = numbers
        """Shared with the regions inside, whose names must differ from these."""
        self._indent = indent
        self._names: dict[str, str] = {}

    def argument(self, port: Port) -> str:
        """Names an input."""
        return f"{self._define(port.resource.origin)}: {type_text(port.type)}"

    def body(self, terminator: str) -> Iterator[str]:
        """The operators, and then the operation that gives the outputs."""
        for operator in self._graph.operators:
            yield from self._constants(operator.inputs)
            yield from self._operator(operator)
        returned = [port.resource.origin for port in self._graph.outputs]
        yield from self._constants(returned)
        yield f'{self._indent}"{terminator}"({self._operands(returned)}) : ({_types(returned)}) -> ()\n'

    def _define(self, value: Value) -> str:
        self._names[value.id] = f"%{next(self._numbers)}"
        return self._names[value.id]

    def _operands(self, values: list[Value]) -> str:
        return ", ".join(self._names[value.id] for value in values)

    def _constants(self, values: list[Value]) -> Iterator[str]:
        for value in values:
            if value.constant and value.id not in self._names:
                name = "tosa.const_shape" if value.type.dtype == "shape" else "tosa.const"
                yield f'{self._indent}{self._define(value)} = "{name}"() <{{values = '
                yield from _elements_text(value.constant)
                yield f"}}> : () -> {type_text(value.type)}\n"

    def _operator(self, operator: Operator) -> Iterator[str]:
        results = ", ".join(self._define(value) for value in operator.outputs)
        yield f"{self._indent}{results} = " if results else self._indent
        if operator.name.startswith("VARIABLE_"):
            yield self._variable_access(operator)
        else:
            yield f'"tosa.{operator.name.lower()}"({self._operands(operator.inputs)}){_properties(operator)}'
            yield from self._regions(operator)
            yield f" : ({_types(operator.inputs)}) -> ({_types(operator.outputs)})"
        yield f" loc({quoted(location_record(operator.location))})\n" if operator.location else "\n"

    def _variable_access(self, operator: Operator) -> str:
        written = f", {self._operands(operator.inputs)}" if operator.inputs else ""
        variable = quoted(variable_name(operator))
        return f"tosa.{operator.name.lower()} @{variable}{written} : {_types(operator.inputs + operator.outputs)}"

    def _regions(self, operator: Operator) -> Iterator[str]:
        for index, (_, graph) in enumerate(operator.subgraphs):
            inner = _BlockWriter(graph, self._numbers, self._indent + _INDENT)
            arguments = ", ".join(inner.argument(port) for port in graph.inputs)
            yield f"{', ' if index else ' ('}{{\n{self._indent}^bb0({arguments}):\n"
            yield from inner.body("tosa.yield")
            yield f"{self._indent}}}"
        yield ")" if operator.subgraphs else ""


def _types(values: list[Value]) -> str:
    return ", ".join(type_text(value.type) for value in values)


def _properties(operator: Operator) -> str:
    if operator.subgraphs:
        return ""
    input_dtype = operator.inputs[0].type.dtype if operator.inputs else "fp32"
    fields = [field for field in operator_fields()[operator.name] if field.name in operator.attributes]
    written = [attribute_text(field, operator.attributes[field.name], input_dtype) for field in fields]
    return f" <{{{', '.join(written)}}}>" if written else ""


def type_text(tensor_type: TensorType) -> str:
    """Integers are signless, as TOSA has them. Raises `KeyError` for an element type that MLIR has no name for."""
    if tensor_type.dtype == "shape":
        return f"!tosa.shape<{tensor_type.element_count}>"
    return _tensor_text(tensor_type)


def _tensor_text(tensor_type: TensorType) -> str:
    extents = ["*"] if tensor_type.shape is None else ["?" if each is None else str(each) for each in tensor_type.shape]
    return f"tensor<{'x'.join([*extents, _ELEMENT_NAMES[signless(tensor_type.dtype)]])}>"


def quoted(text: str | bytes) -> str:
    """A string in which all but plain ASCII is escaped."""
    data = text.encode("utf-8", "replace") if isinstance(text, str) else text
    escaped = (chr(byte) if 0x20 <= byte < 0x7F and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)
    return f'"{"".join(escaped)}"'


def attribute_text(field: Field, value: AttributeValue, input_dtype: str) -> str:
    """`name = value`. CLAMP's bounds have the type of its input."""
    if field.name in ("min_val", "max_val") and isinstance(value, int | float):
        # MLIR allows no type after `true` or `false`.
        number = int(value) if input_dtype == "bool" else _literal(value, input_dtype)
        text = f"{number} : {_ELEMENT_NAMES[signless(input_dtype)]}"
    elif isinstance(value, bool):
        text = str(value).lower()
    elif isinstance(value, tuple):
        element = "i32" if field.name == "perms" else "i64"
        text = f"array<{element}: {', '.join(map(str, value))}>" if value else f"array<{element}>"
    elif field.kind == "DType":
        text = _ELEMENT_NAMES[str(value).lower()]
    elif field.kind in _ENUM_NAMES:
        text = f"#tosa.{_ENUM_NAMES[field.kind]}<{value!s}>"
    else:
        text = quoted(value) if isinstance(value, str | bytes) else f"{value} : i32"
    return f"{field.name} = {text}"


def _elements_text(constant: Constant) -> Iterator[str]:
    """`dense<...> : type`, a piece at a time."""
    yield "dense<"
    if constant.stored is not None and constant.type.element_count:
        if _is_written_in_hex(constant):
            yield from chain(['"0x'], (chunk.hex().upper() for chunk in byte_chunks(constant.stored)), ['"'])
        else:
            values = (_literal(value, constant.type.dtype) for run in stored_values(constant) for value in run)
            yield from _nested(values, () if constant.splat else [extent or 0 for extent in constant.type.shape or ()])
    yield f"> : {_tensor_text(constant.type)}"


def _is_written_in_hex(constant: Constant) -> bool:
    dtype = constant.type.dtype
    # Releases of MLIR disagree on how hex holds booleans, and it holds no packed or padded elements.
    if (
        dtype in ("bool", "shape")
        or ELEMENT_BITS[dtype] % 8
        or stored_bits(dtype, constant.packed) != ELEMENT_BITS[dtype]
    ):
        return False
    return dtype == "mxint8" or (not constant.splat and (constant.type.element_count or 0) > _MOST_LISTED)


def _nested(values: Iterator[str], shape: Sequence[int]) -> Iterator[str]:
    if not shape:
        yield next(values)
        return
    yield "["
    if len(shape) == 1:
        for start in range(0, shape[0], _RUN):
            yield (", " if start else "") + ", ".join(islice(values, min(_RUN, shape[0] - start)))
    else:
        for index in range(shape[0]):
            yield ", " if index else ""
            yield from _nested(values, shape[1:])
    yield "]"


def _literal(value: Element, dtype: str) -> str:
    if dtype == "bool":
        return "true" if value else "false"
    if not is_float(dtype):
        return str(value)
    if not math.isfinite(value):
        return "0x" + constant_values.encode([str(value)], dtype)[::-1].hex().upper()
    # Nine digits tell any two narrower floats apart. MLIR needs the point.
    mantissa, _, exponent = (repr(float(value)) if dtype == "fp64" else f"{value:.9g}").partition("e")
    return (mantissa if "." in mantissa else f"{mantissa}.0") + (f"e{exponent}" if exponent else "")


def _spirv_text(model: Model) -> tuple[Iterator[str], list[str]]:
    """The text, and a warning for each module that it leaves out."""
    if broken := [warning for warning in model.warnings if warning.code in ("module-broken", "delegate-broken")]:
        raise ReadError(broken[0].message)
    parts, warnings = [], []
    for graph in model.graphs:
        for index, module in enumerate(graph.modules):
            title = f"module {index} ({module.name}) of {graph.id}"
            text, why_not = _module_text(module)
            if text is None:
                warnings.append(f"{title} is left out: {why_not}")
            parts.append(f"// {printable(warnings[-1] if text is None else title)}\n{text or ''}")
    if len(warnings) == len(parts):
        raise ToolError(warnings[0] if warnings else "it has no module to write as MLIR")
    # With `--split-input-file`, MLIR's tools take each part by itself.
    return iter(["\n// -----\n\n".join(parts)]), warnings


def _module_text(module: Module) -> tuple[str | None, str]:
    if module.code is None or module.language != "SPIR-V":
        return None, f"it is {module.language}, not SPIR-V" if module.language else "the file has no code for it"
    parsed = SpirvModule(module.code, 0, Budget(len(module.code)))
    try:
        return deserialise(parsed, _ADVICE), ""
    except ToolError as error:
        # The tool knows only part of what shaders use. A graph is the point of the output, so that must not fail.
        if parsed.graph_entry_points:
            raise
        return None, error.reason
