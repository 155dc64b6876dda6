"""A file's functions to a model, with the names of their ports. Text before TOSA 1.0 is refused."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from vgf_adapter.errors import ReadError
from vgf_adapter.ir import Graph, Model, ModelWarning, Operator
from vgf_adapter.ir.model import entries_among
from vgf_adapter.ir.stored import StoredBytes
from vgf_adapter.parser.mlir.graph_builder import (
    FileContext,
    GraphBuilder,
    ModulePath,
    rename_clashing_variables,
    terminator,
)
from vgf_adapter.parser.mlir.lowering import text_of
from vgf_adapter.parser.mlir.operation_parser import FUNCTIONS, parse
from vgf_adapter.parser.mlir.scanner import Text
from vgf_adapter.parser.mlir.syntax import Attribute, Document, FunctionType, Operation, Region, Word
from vgf_adapter.support import limits
from vgf_adapter.support.escaping import shortened

_TARGET_VERSION = re.compile(r'specification_version\s*=\s*"([\w.]{1,20})"')
_TARGET_PARTS = re.compile(r'(?:level|profiles|extensions)\s*=\s*(?:\[([^]]*)\]|"?(\w+))')
# ExecuTorch's `mxfp` stands for every extension for block scales, and MLIR's for just one.
_TARGET_WORDS = {"pro_int": "INT", "pro_fp": "FP", "mxfp": "EXT-MXFP"}


class _Member(NamedTuple):
    """A function or a variable."""

    modules: ModulePath
    operation: Operation

    @property
    def symbol(self) -> str:
        """Its name in its own module."""
        return text_of(self.operation.attributes.get("sym_name")) or "main"


class _Contents(NamedTuple):
    """What the modules hold, at any depth."""

    modules: list[Operation]
    functions: list[_Member]
    variables: list[_Member]
    others: list[Operation]


def read_mlir(name: str, stored: StoredBytes, budget: limits.Budget, *, has_lines: bool = True) -> Model:
    """Each function is a graph. `has_lines` is False if the text is not the file that the user has."""
    text = Text(stored)
    document = parse(text, budget)
    contents = _contents(document.body, (), _Contents([], [], [], []))
    _require_tosa_1(document, text if has_lines else None)
    if not contents.functions:
        raise ReadError(_why_no_function(contents))
    rename_clashing_variables(contents.variables + contents.functions)
    file = FileContext(name, text if has_lines else None, document, budget)
    _read_functions(contents, file)
    model = Model(name, "mlir", _version(contents.modules), entries_among(file.graphs))
    for operation in contents.others:
        message = f"'{shortened(operation.name, 100)}' is outside any function, and is not read"
        model.file_warnings.append(ModelWarning("not-read", message, line=file.line(operation)))
    return model


def _read_functions(contents: _Contents, file: FileContext) -> None:
    graphs: dict[tuple[ModulePath, str], Graph] = {}
    callers: list[_Member] = []
    for function, graph_id in zip(contents.functions, _graph_ids(contents), strict=True):
        file.default_target = _target([contents.modules[place] for place in function.modules])
        builder = GraphBuilder(file, graph_id, file.line(function.operation))
        if function is contents.functions[0]:
            # The IR has no place for a declaration outside every graph.
            for variable in contents.variables:
                builder.add_variable(variable.operation)
        _read_function(function.operation, builder, file)
        callers += [function] * (len(file.calls) - len(callers))
        if graphs.setdefault((function.modules, f"@{function.symbol}"), builder.graph) is not builder.graph:
            message = f"the function @{shortened(function.symbol, 100)} is defined more than once in its module"
            builder.scope.warn("value-redefined", message, None, builder.graph.line)
    # A call can name only a function of its own module.
    links = [
        (graph, call, graphs.get((caller.modules, str(call.attributes.get("callee")))))
        for caller, (graph, call) in zip(callers, file.calls, strict=True)
    ]
    _link_calls(file, links)


def _graph_ids(contents: _Contents) -> list[str]:
    """As MLIR refers to each function, such as `encoder::main`, from the innermost module that holds them all."""
    if len(contents.functions) == 1:
        # A lone function is `main` whatever its name, as it is in a flatbuffer made from it.
        return ["main"]
    first, last = contents.functions[0].modules, contents.functions[-1].modules
    shared = len(set(first) & set(last))
    numbers = itertools.count(1)
    names = {
        place: text_of(contents.modules[place].attributes.get("sym_name")) or f"module {next(numbers)}"
        for place in sorted({place for function in contents.functions for place in function.modules[shared:]})
    }
    return [
        "::".join([*(shortened(names[place], 100) for place in function.modules[shared:]), function.symbol])
        for function in contents.functions
    ]


def _contents(region: Region, modules: ModulePath, found: _Contents) -> _Contents:
    for operation in region.operations:
        if operation.name == "builtin.module" or _holds_function(operation):
            inner_modules = (*modules, len(found.modules))
            found.modules.append(operation)
            for inner in operation.regions:
                _contents(inner, inner_modules, found)
        elif operation.name == "tosa.variable":
            found.variables.append(_Member(modules, operation))
        elif operation.name not in FUNCTIONS:
            found.others.append(operation)
        elif operation.regions and operation.regions[0].operations:
            found.functions.append(_Member(modules, operation))
    return found


def _holds_function(operation: Operation) -> bool:
    """Other dialects have modules of their own."""
    if operation.name in FUNCTIONS:
        return False
    return any(inner.name in FUNCTIONS for region in operation.regions for inner in region.walk())


def _require_tosa_1(document: Document, text: Text | None) -> None:
    if sign := _sign_of_old_version(document.body.walk()):
        operation, how = sign
        reason = f"this is TOSA from before 1.0 ({how}), and we read 1.0 and 1.1; export the model again for TOSA 1.0"
        raise ReadError(reason, section=f"line {text.line(operation.position)}" if text else None)


def _why_no_function(contents: _Contents) -> str:
    names = [operation.name for operation in contents.others]
    if any(name.startswith("spirv.") for name in names):
        return "this MLIR has no function: it is in the SPIR-V dialect; open the .vgf or .spv that it was printed from"
    if names:
        return f"this MLIR has no function: '{shortened(names[0], 100)}' must be inside a func.func"
    return "this MLIR has no function with a body, so there is no graph to read"


def _version(modules: list[Operation]) -> str:
    """Empty unless a module states it."""
    for module in modules:
        target = module.attributes.get("tosa.target_env")
        found = _TARGET_VERSION.search(target.text) if isinstance(target, Word) else None
        stated = found[1] if found else text_of(module.attributes.get("tosa.fbs_version"))
        if stated:
            return re.sub(r"(\.draft|d)$", "-draft", stated[:20])
    return ""


def _target(modules: list[Operation]) -> str | None:
    """The `tosa.target_env` of the innermost module that has one, spelled as `--target` takes it."""
    for module in reversed(modules):
        stated = module.attributes.get("tosa.target_env")
        if isinstance(stated, Word):
            version = _TARGET_VERSION.search(stated.text)
            parts = _TARGET_PARTS.findall(stated.text)
            words = [word for listed, _ in parts for word in re.findall(r"\w+", listed)]
            words = [_TARGET_WORDS.get(word, word) for word in words if word != "none"]
            words += [level for _, level in parts if level not in ("", "none")]
            return shortened("+".join([f"TOSA-{version[1].removesuffix('.draft') if version else '1.0'}", *words]), 500)
    return None


def _read_function(function: Operation, builder: GraphBuilder, file: FileContext) -> None:
    body, line = function.regions[0], file.line(function)
    end = terminator(body)
    input_names = port_names(function, "inputs", len(body.arguments))
    for argument, name in zip(body.arguments, input_names, strict=True):
        builder.add_input(argument, name)
    builder.add_body(body, port_names(function, "outputs", len(end.operands) if end else 0))
    has_blocks = any(operation.name == "builtin.block" for operation in body.operations)
    if end is None and not has_blocks:
        builder.scope.warn("value-undefined", "the function does not end with a return", None, line)
    if end is not None and end.name == "tosa.yield":
        builder.scope.warn("form-invalid", "a function ends with return, not with tosa.yield", None, file.line(end))
    if any(operation.name == "func.return" for operation in body.operations[:-1]) and not has_blocks:
        builder.scope.warn("form-invalid", "operations follow the function's return", None, line)
    for message in _signature_faults(function, end, file):
        builder.scope.warn("type-mismatch", message, None, line)


def _signature_faults(function: Operation, end: Operation | None, file: FileContext) -> Iterator[str]:
    declared = function.attributes.get("function_type")
    if not isinstance(declared, FunctionType):
        return
    taken = tuple(argument.type or "" for argument in function.regions[0].arguments)
    returned = declared.results if end is None or end.operand_types is None else end.operand_types
    for verb, wanted, found in (("take", declared.inputs, taken), ("return", declared.results, returned)):
        if [file.types[each] for each in wanted] != [file.types[each] for each in found]:
            stated, actual = (shortened(", ".join(types), 200) for types in (wanted, found))
            yield f"the function is declared to {verb} ({stated}), but it {verb}s ({actual})"


def _link_calls(file: FileContext, links: list[tuple[Graph, Operator, Graph | None]]) -> None:
    """A call opens the function that it names, unless functions call one another in a circle."""
    if not links:
        return
    callees = {graph: [inner for op in graph.operators for _, inner in op.subgraphs] for graph in file.graphs}
    for graph, _, callee in links:
        if callee:
            callees[graph].append(callee)
    try:
        order = list(TopologicalSorter(callees).static_order())
    except CycleError:
        return
    depths: dict[Graph, int] = {}
    for graph in order:
        depths[graph] = max((depths[callee] + 1 for callee in callees[graph]), default=0)
    limits.require_at_most(limits.MAX_NESTING, max(depths.values()), "the nesting of calls", None, None)
    for _, call, callee in links:
        if callee:
            call.subgraphs += (("callee", callee),)


# Of tosa-translate, of IREE's importers, of ONNX-MLIR, and of TensorFlow's saved models.
_TOSA_KEY = "tosa.tensor_name"
_OTHER_KEYS = ("ml_program.identifier", "iree.identifier", "iree.abi.name", "onnx.name", "tf_saved_model.index_path")


def port_names(function: Operation, side: Literal["inputs", "outputs"], count: int) -> list[str | None]:
    """A name, or None, for each of the `count` inputs or outputs."""
    each_port = function.attributes.get("arg_attrs" if side == "inputs" else "res_attrs")
    if not isinstance(each_port, list) or len(each_port) != count:
        each_port = [{}] * count
    names = []
    for attributes, listed in zip(each_port, _entry_function_names(function, side, count), strict=True):
        others = (_name(attributes, key) for key in _OTHER_KEYS)
        name = _name(attributes, _TOSA_KEY) or listed or next(filter(None, others), None)
        limits.require_at_most(limits.MAX_NAME_BYTES, len(name or ""), "the length of a name", None, None)
        names.append(name)
    return names


def _entry_function_names(function: Operation, side: str, count: int) -> list[str]:
    """TFLite's converter writes `tf.entry_function = {inputs = "a,b", outputs = "c"}`, as model-converter reads."""
    listed = _name(function.attributes.get("tf.entry_function"), side) or ""
    names = [listed] if count == 1 else listed.split(",")
    return names if len(names) == count else [""] * count


def _name(attributes: Attribute | None, key: str) -> str | None:
    value = attributes.get(key) if isinstance(attributes, dict) else None
    return text_of(value[0] if isinstance(value, list) and len(value) == 1 else value)


_REMOVED = ("tosa.fully_connected", "tosa.div", "tosa.int_div", "tosa.reduce_prod", "tosa.reluN")
_RENAMED_ATTRIBUTES = {
    "tosa.const": ("value", "values"),
    "tosa.const_shape": ("value", "values"),
    "tosa.clamp": ("min_int", "min_val"),
    "tosa.rescale": ("double_round", "rounding_mode"),
    "tosa.transpose_conv2d": ("out_shape", "acc_type"),
    "tosa.custom": ("identifier", "operator_name"),
}
"""The old name, and the name that TOSA 1.0 must have."""
_OPERAND_COUNTS = {
    **dict.fromkeys(("tosa.conv2d", "tosa.conv3d", "tosa.depthwise_conv2d", "tosa.transpose_conv2d"), (3, 5)),
    **dict.fromkeys(("tosa.avg_pool2d", "tosa.negate", "tosa.slice"), (1, 3)),
    **dict.fromkeys(("tosa.reshape", "tosa.tile"), (1, 2)),
    **dict.fromkeys(("tosa.mul", "tosa.pad"), (2, 3)),
    "tosa.matmul": (2, 4),
    "tosa.resize": (1, 4),
    "tosa.rescale": (1, 5),
    "tosa.transpose": (2, 1),
}
"""Before 1.0, and since. Zero points, shifts and shapes were attributes."""


def _sign_of_old_version(operations: Iterable[Operation]) -> tuple[Operation, str] | None:
    """The first operation that shows it, and how.

    A wrong number of operands counts only if nothing else in the file is written as in 1.0. Otherwise it is a fault
    of that one operator, for `check` to report.
    """
    miscounted, has_new_form = None, False
    for operation in operations:
        name = operation.name
        if name in _REMOVED:
            return operation, f"'{name}' no longer exists"
        if name in _RENAMED_ATTRIBUTES:
            old, new = _RENAMED_ATTRIBUTES[name]
            if old in operation.attributes and new not in operation.attributes:
                return operation, f"'{name}' has '{old}' and no '{new}'"
            has_new_form |= new in operation.attributes
        if name in _OPERAND_COUNTS:
            before, since = _OPERAND_COUNTS[name]
            has_new_form |= len(operation.operands) == since
            if len(operation.operands) == before and miscounted is None:
                miscounted = operation, f"'{name}' has {before} operand(s), where it now has {since}"
    return None if has_new_form else miscounted
