"""Reads shapes as people give them, finds the input that each is for, and holds it to what the model declares."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from operator import index
from typing import NamedTuple

from vgf_adapter.errors import UsageError
from vgf_adapter.ir import Graph, Model, Operator
from vgf_adapter.ir.lookup import did_you_mean, port_positions, quoted
from vgf_adapter.ir.model import InputShapes
from vgf_adapter.ir.types import in_logical_order, shape_text
from vgf_adapter.support.escaping import shell_word, shortened
from vgf_adapter.support.units import listed, plural
from vgf_adapter.tosa.shapes.operator_shapes import Shape, refined, shapes_agree
from vgf_adapter.transforms.shapes.inference import GraphPart
from vgf_adapter.transforms.shapes.kernel_shapes import keeps_shape

LARGEST_SIZE = (1 << 31) - 1
"""TOSA files and ExecuTorch store a dimension in 32 bits."""
_BRACKETS = re.compile(r"\[(.*)\]|\((.*)\)")
_TIMES = re.compile("[xX\N{MULTIPLICATION SIGN}]")
_ADVICE = "write its sizes as 1x64x96x12, 1,64,96,12 or, in quotes, [1, 64, 96, 12]"


class ShapedInput(NamedTuple):
    """A tensor that can be given a shape."""

    place: GraphPart
    name: str
    shape: Shape | None
    max_shape: tuple[int, ...] | None = None
    dim_order: tuple[int, ...] | None = None

    @property
    def is_dynamic(self) -> bool:
        """Whether the file leaves its rank or any size open."""
        return self.shape is None or None in self.shape

    @property
    def label(self) -> str:
        """How messages name it."""
        return quoted(self.name or self.place.id)


Sizes = dict[ShapedInput, tuple[int, ...]]


def model_inputs(model: Model) -> list[ShapedInput]:
    """The tensors that each entry takes, in order."""
    return [each for entry in model.entries for each in _graph_inputs(entry.graph)]


def _has_dynamic_input(model: Model) -> bool:
    return any(each.is_dynamic for each in model_inputs(model))


def input_shape_hint(model: Model) -> str | None:
    """The options that would make the model static, such as `--input-shape ?x?x?x12`. None if there are none."""
    inputs = model_inputs(model)
    waiting = [each for each in inputs if each.is_dynamic]
    options = [_option(each, each.shape, is_named=len(inputs) > 1) for each in waiting]
    methods = [method.name for method in model.methods if any(each.place.graph is method.graph for each in waiting)]
    if len(methods) > 1:
        return "--method NAME --input-shape SHAPE"
    if not waiting:
        options = [_option(each, each.shape, is_named=True) for each in _opaque_results(model)[:1]]
    return listed(options, 4, " ") or None


def matching_size_hint(first: Model, second: Model) -> str | None:
    """If one model's static inputs would fit the other's dynamic ones, the options that give both that size."""
    dynamic, static = (first, second) if _has_dynamic_input(first) else (second, first)
    waiting, fixed = model_inputs(dynamic), model_inputs(static)
    if not _has_dynamic_input(dynamic) or _has_dynamic_input(static) or len(waiting) != len(fixed):
        return None
    pairs = list(zip(waiting, fixed, strict=True))
    if not all(shapes_agree(each.shape, other.shape) for each, other in pairs):
        return None
    return " ".join(f"--input-shape {shape_argument(other.shape or ())}" for _, other in pairs)


def _option(target: ShapedInput, shape: Shape | None, is_named: bool) -> str:
    name = shell_word(shortened(target.name or target.place.id, 100)) + "=" if is_named else ""
    return f"--input-shape {name}{'SHAPE' if shape is None else shape_argument(shape)}"


def assign_shapes(model: Model, given: list[GivenShape]) -> Sizes:
    """Raises `UsageError` for a shape that names no input, or that contradicts its input."""
    inputs = _inputs_to_size(model)
    sizes: Sizes = {}
    for name, shape in given:
        if name is not None:
            target = _named(model, inputs, name)
            if target in sizes:
                raise UsageError(f"input {target.label} is given two shapes")
            sizes[target] = fitted(target, shape)
    unnamed = [shape for name, shape in given if name is None]
    targets = [each for each in inputs if each not in sizes]
    if len(unnamed) > len(targets):
        raise UsageError(f"the model has {plural(len(inputs), 'input')}, but is given {plural(len(given), 'shape')}")
    # Static inputs need no shape, so with just enough for the dynamic ones, those are meant.
    dynamic = [each for each in targets if each.is_dynamic]
    if len(unnamed) == len(dynamic):
        targets = dynamic
    return sizes | {target: fitted(target, shape) for target, shape in zip(targets, unnamed, strict=False)}


def _inputs_to_size(model: Model) -> list[ShapedInput]:
    """Each method has its own inputs, so shapes are for the one method that waits for them."""
    inputs = model_inputs(model)
    waiting = {each.place.graph for each in inputs if each.is_dynamic}
    methods = [method for method in model.methods if method.graph in waiting]
    if len(methods) > 1:
        names = listed([shortened(method.name, 100) for method in methods], 10)
        raise UsageError(f"several methods have dynamic inputs ({names}); choose one with --method")
    return [each for each in inputs if each.place.graph in waiting] if methods else inputs


def _named(model: Model, inputs: list[ShapedInput], name: str) -> ShapedInput:
    ports = {GraphPart(entry.graph, port.resource.id): port for entry in model.entries for port in entry.graph.inputs}
    positions = port_positions([ports[each.place] for each in inputs], "input")
    matches = [inputs[position] for position in positions.get(name, ())]
    matches = matches or [each for each in _opaque_results(model) if each.place.id == name]
    if len(set(matches)) > 1:
        raise UsageError(f"several inputs are called {name!r}; give the shapes in order, without names")
    if not matches:
        known = listed([each.label for each in inputs], 10) or "none"
        hint = did_you_mean(name, (each.name for each in inputs))
        raise UsageError(f"the model has no input {quoted(name)}; it has {known}{hint}")
    return matches[0]


def fitted(target: ShapedInput, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape, or `UsageError` if it contradicts the input. A channels-last one may be as its delegate sees it."""
    problem = contradiction(target, shape)
    if problem is None:
        return shape
    logical = tuple(size for size in in_logical_order(shape, target.dim_order) or () if size is not None)
    if len(logical) == len(shape) and contradiction(target, logical) is None:
        return logical
    raise UsageError(f"input {target.label} cannot be {shape_argument(shape)}: {problem}")


def contradiction(target: ShapedInput, shape: tuple[int, ...]) -> str | None:
    """Why the input cannot have the shape, if it cannot."""
    declared = target.shape
    if declared is None:
        return None
    if len(shape) != len(declared):
        return f"it is {shape_text(declared)}, of rank {len(declared)}"
    for axis, size in enumerate(shape):
        if declared[axis] not in (None, size):
            return f"it is {shape_text(declared)}, so dimension {axis} must be {declared[axis]}"
    if target.max_shape and any(size > most for size, most in zip(shape, target.max_shape, strict=False)):
        return f"the program was exported for at most {shape_argument(target.max_shape)}"
    return None


def _opaque_results(model: Model) -> list[ShapedInput]:
    """Open results of shaders, custom operators and CPU calls. No formula gives these, so the user may."""
    graphs = [entry.graph for entry in model.entries]
    results = [
        ShapedInput(GraphPart(graph, result.id), "", result.type.shape)
        for graph in graphs
        for operator in graph.operators
        if _is_opaque(operator)
        for result in operator.outputs
    ]
    return [each for each in results if each.is_dynamic]


def _is_opaque(operator: Operator) -> bool:
    return operator.name == "CUSTOM" or (operator.kind != "tosa" and not operator.subgraphs)


def _graph_inputs(graph: Graph) -> list[ShapedInput]:
    """A program only bounds a dynamic tensor. Which of its sizes are fixed shows in the delegates that read it."""
    fixed = _sizes_fixed_by_delegates(graph) if graph.tensors else {}
    inputs = []
    for port in graph.inputs:
        details = graph.details(port.resource.origin)
        shape = refined(port.type.shape, fixed.get(port.resource.id))
        if details.max_shape is not None:
            shape = refined(shape, tuple(1 if most == 1 else None for most in details.max_shape))
        inputs.append(
            ShapedInput(GraphPart(graph, port.resource.id), port.name, shape, details.max_shape, details.dim_order)
        )
    return inputs


def _sizes_fixed_by_delegates(graph: Graph) -> dict[str, Shape | None]:
    fixed: dict[str, Shape | None] = {}
    for operator in reversed(graph.operators):
        if keeps_shape(operator):
            operand = operator.inputs[0]
            fixed[operand.id] = refined(fixed.get(operand.id), fixed.get(operator.outputs[0].id))
        for _, callee in operator.subgraphs:
            operands = [operator.inputs[at] for at in callee.argument_positions if at < len(operator.inputs)]
            for operand, port in zip(operands, callee.inputs, strict=False):
                seen = in_logical_order(port.type.shape, graph.details(operand).dim_order)
                fixed[operand.id] = refined(fixed.get(operand.id), seen)
    return fixed


class GivenShape(NamedTuple):
    """One `--input-shape`."""

    name: str | None
    shape: tuple[int, ...]


def given_shapes(input_shapes: InputShapes) -> list[GivenShape]:
    """Also takes one shape that is not in a list. Raises `UsageError` for anything that is no shape."""
    if isinstance(input_shapes, Mapping):
        return [GivenShape(str(name), _shape(shape)) for name, shape in input_shapes.items()]
    if isinstance(input_shapes, str):
        return [_named_shape(input_shapes)]
    if all(isinstance(item, Integral) for item in input_shapes) and len(input_shapes):
        return [GivenShape(None, _shape(input_shapes))]
    return [_named_shape(item) if isinstance(item, str) else GivenShape(None, _shape(item)) for item in input_shapes]


def shape_argument(shape: Sequence[int | None]) -> str:
    """As `--input-shape` takes it, with `?` for a size that the user must choose."""
    return "x".join("?" if size is None else str(size) for size in shape) or "[]"


def _named_shape(text: str) -> GivenShape:
    # A name may hold `=`, but a shape never does.
    name, _, shape = text.rpartition("=")
    return GivenShape(name.strip() or None, _shape(shape))


def _shape(given: str | Sequence[object]) -> tuple[int, ...]:
    shown = shortened(repr(given), 100)
    try:
        sizes = _parsed(given) if isinstance(given, str) else tuple(map(index, given))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UsageError(f"{shown} is no input shape; {_ADVICE}") from None
    if not all(1 <= size <= LARGEST_SIZE for size in sizes):
        raise UsageError(f"{shown} is no input shape; each size must be 1 to {LARGEST_SIZE:,}")
    return sizes


def _parsed(text: str) -> tuple[int, ...]:
    text = text.strip()
    if bracketed := _BRACKETS.fullmatch(text):
        text = (bracketed[1] or bracketed[2] or "").strip()
        if not text:
            return ()
    # Only one kind of separator is taken, so that `1,024x768` is refused rather than read as three sizes.
    if _TIMES.search(text):
        words = _TIMES.split(text)
    elif "," in text:
        words = text.removesuffix(",").split(",")
    else:
        words = text.split() or [text]
    return tuple(map(int, words))
