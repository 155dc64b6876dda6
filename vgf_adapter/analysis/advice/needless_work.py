"""Work that could go: no-ops, unused and discarded results, constant expressions, and RESCALEs in a row."""

from __future__ import annotations

import math
from collections.abc import Iterator

from vgf_adapter.analysis.advice.dataflow import (
    ELEMENTWISE,
    Dataflow,
    Pattern,
    UniformValues,
    connected_groups,
    integer_range,
    only_value,
    zero_points_agree,
)
from vgf_adapter.analysis.advice.piece import Advice, input_text, names_text, written_bytes
from vgf_adapter.analysis.advice.transposes import is_identity, permutation
from vgf_adapter.analysis.cost.macs import operator_macs
from vgf_adapter.ir import Graph, Operator, Value
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.walk import producers
from vgf_adapter.support.escaping import shortened
from vgf_adapter.tosa import specification

# For each: the number that changes nothing, and whether it may be the first operand too.
_NEUTRAL_ELEMENTS = {
    "ADD": (0, True),
    "SUB": (0, False),
    "MUL": (1, True),
    "INTDIV": (1, False),
    "BITWISE_OR": (0, True),
    "BITWISE_XOR": (0, True),
    "ARITHMETIC_RIGHT_SHIFT": (0, False),
    "LOGICAL_LEFT_SHIFT": (0, False),
    "LOGICAL_RIGHT_SHIFT": (0, False),
}
_INT8_IN_ORDER = list(range(-128, 128))


def no_ops(flow: Dataflow) -> Iterator[Advice]:
    """Each operator that could go, with nothing in its place.

    It is silent on one that copies an output to another, broadcasts, or has a dynamic shape that could hide what it
    does. The sign of a floating-point zero is ignored.
    """
    becoming_outputs: set[Value] = set()
    for operator, unchanged, reason in find_no_ops(flow):
        if flow.is_stored(operator.outputs[0]):
            # Two outputs with the same values need two tensors, so one of them must be a copy.
            if flow.is_stored(unchanged) or unchanged in becoming_outputs:
                continue
            becoming_outputs.add(unchanged)
        problem = f"it changes nothing, as {reason}"
        yield Advice(
            "no-op", flow.graph, operator, problem, "remove it", 1, written_bytes([operator]), by_exporter=True
        )


def find_no_ops(flow: Dataflow) -> Iterator[tuple[Operator, Value, str]]:
    """Each operator that does nothing, the input that it gives back, and the reason."""
    uniform = UniformValues()
    for pattern, reason in _patterns(flow, uniform):
        for operator in pattern.find(flow):
            if operator.inputs[0].type == operator.outputs[0].type:
                yield operator, operator.inputs[0], reason
    for operator in Pattern(*_NEUTRAL_ELEMENTS).find(flow):
        if unchanged := _beside_neutral_element(operator, uniform):
            yield operator, unchanged, f"its other operand is {_NEUTRAL_ELEMENTS[operator.name][0]}"


def _patterns(flow: Dataflow, uniform: UniformValues) -> list[tuple[Pattern, str]]:
    """Each holds only where the result has the type of the first input."""

    def keeps_shape(operator: Operator) -> bool:
        # SPIR-V writes rank 0 as [1], which hides a RESHAPE from one to the other.
        may_hide_rank_0 = flow.graph.encoding == "spirv" and operator.outputs[0].type.shape == (1,)
        return operator.outputs[0].type.element_count is not None and not may_hide_rank_0

    reductions = specification.operator_names("reduction")
    return [
        (Pattern("IDENTITY"), "it only copies"),
        (Pattern("CAST"), "its result has the type of its input"),
        (Pattern("CONCAT", where=lambda op: len(op.inputs) == 1), "it has one input"),
        (Pattern("RESHAPE", "SLICE", where=keeps_shape), "its result has the shape of its input"),
        (Pattern("PAD", where=lambda op: uniform.of(op.inputs[1]) == 0), "its padding is 0"),
        (Pattern("TILE", where=lambda op: uniform.of(op.inputs[1]) == 1), "its multiples are 1"),
        (Pattern("TRANSPOSE", where=_moves_no_dimension), "its perms are in order"),
        (Pattern("REVERSE", *reductions, where=_has_axis_of_one), "its axis has one element"),
        (Pattern("MAX_POOL2D", "AVG_POOL2D", where=_pools_one_element), "its kernel and stride are 1"),
        (Pattern("CLAMP", where=_clamps_nothing), "its bounds span the whole type"),
        (Pattern("TABLE", where=_maps_each_to_itself), "its table maps each value to itself"),
        (Pattern("RESCALE", where=lambda op: _scales_by_one(op, uniform)), "its scale is 1 and its zero points agree"),
    ]


def _moves_no_dimension(transpose: Operator) -> bool:
    perms = permutation(transpose)
    return bool(perms) and is_identity(perms)


def _has_axis_of_one(operator: Operator) -> bool:
    axis, shape = operator.attributes.get("axis"), operator.inputs[0].type.shape or ()
    return isinstance(axis, int) and 0 <= axis < len(shape) and shape[axis] == 1


def _pools_one_element(pool: Operator) -> bool:
    window = [pool.attributes.get(name) for name in ("kernel", "stride", "pad")]
    return window == [(1, 1), (1, 1), (0, 0, 0, 0)] and (pool.name == "MAX_POOL2D" or _keeps_zero_point(pool))


def _keeps_zero_point(operator: Operator) -> bool:
    return zero_points_agree(operator.input("input_zp"), operator.input("output_zp"))


def _clamps_nothing(clamp: Operator) -> bool:
    bounds = clamp.attributes.get("min_val"), clamp.attributes.get("max_val")
    if bounds == (-math.inf, math.inf):
        # In the other mode, a NaN becomes the lower bound.
        return clamp.attributes.get("nan_mode") == "PROPAGATE"
    return bounds == integer_range(clamp.inputs[0].type.dtype)


def _maps_each_to_itself(lookup: Operator) -> bool:
    table = lookup.inputs[1].constant
    return table is not None and table.head(len(_INT8_IN_ORDER) + 1) == _INT8_IN_ORDER


def _scales_by_one(rescale: Operator, uniform: UniformValues) -> bool:
    if rescale.attributes.get("input_unsigned") or rescale.attributes.get("output_unsigned"):
        return False
    multiplier, shift = uniform.of(rescale.inputs[1]), uniform.of(rescale.inputs[2])
    return isinstance(shift, int) and 0 <= shift < 31 and multiplier == 1 << shift and _keeps_zero_point(rescale)


def _beside_neutral_element(operator: Operator, uniform: UniformValues) -> Value | None:
    neutral, commutes = _NEUTRAL_ELEMENTS[operator.name]
    if operator.name == "MUL" and only_value(operator.input("shift")) != 0:
        return None
    first, second = operator.inputs[:2]
    for kept, other in [(first, second), (second, first)] if commutes else [(first, second)]:
        # A dynamic dimension may turn out to be 1, and the constant would then broadcast it.
        cannot_broadcast = kept.type.element_count is not None or other.type.element_count == 1
        if kept.type == operator.outputs[0].type and cannot_broadcast and uniform.of(other) == neutral:
            return kept
    return None


def unused_results(flow: Dataflow) -> Iterator[Advice]:
    """Each connected group of operators on which no output depends, at its last one.

    Custom operators, control flow, CPU calls, and writes to a variable or a resource count as used.
    """
    if _may_hide_a_use(flow.graph):
        return
    for group in connected_groups([operator for operator in flow.operators if operator not in flow.needed]):
        problem, remedy = "nothing uses its result", "remove it, or make the result an output"
        if len(group) > 1:
            problem = f"it ends a group whose results nothing uses: {names_text(group)}"
            remedy = "remove them, or make the result an output"
        size = written_bytes(group)
        yield Advice("unused", flow.graph, group[-1], problem, remedy, len(group), size, by_exporter=True)


def unused_inputs(flow: Dataflow) -> Iterator[Advice]:
    """Each input on which no output depends."""
    if _may_hide_a_use(flow.graph):
        return
    for position, port in enumerate(flow.graph.inputs):
        resource = port.resource
        # Memory that is shared may be read under another name.
        if resource.alias_group is not None or flow.is_stored(resource.origin) or flow.uses(resource.origin):
            continue
        problem, size = f"no output depends on {input_text(port, position)}", resource.type.byte_size
        remedy = "remove it, or see whether the export turned it into a constant"
        yield Advice("unused", flow.graph, resource.id, problem, remedy, 0, size, "passed in on each run")


def _may_hide_a_use(graph: Graph) -> bool:
    return any(each.is_damage or each.code in ("unknown-operator", "not-read") for each in graph.warnings)


_CUTS = ("SLICE", "GATHER")
_KEEPING_ELEMENTS = ELEMENTWISE | {"RESHAPE", "TRANSPOSE"}
_FEWEST_DISCARDED_ELEMENTS = 8192


def discarded_work(flow: Dataflow) -> Iterator[Advice]:
    """Each convolution or MATMUL of whose large result more than half is cut away.

    Only elementwise operators, RESHAPEs and TRANSPOSEs of the same graph may lie between it and the cut.
    """
    if flow.names.isdisjoint(_CUTS):
        return
    cuts = _cuts(flow)
    for operator in Pattern(*CONVOLUTIONS, "MATMUL", where=cuts.__contains__).find(flow):
        (kept, cut), result, macs = cuts[operator], operator.outputs[0].type, operator_macs(operator)
        count = result.element_count or 0
        if not macs or 2 * kept >= count or count - kept < _FEWEST_DISCARDED_ELEMENTS:
            continue
        place = f" ({shortened(cut.location.position, 100)})" if cut.location and cut.location.position else ""
        problem = f"it computes {count:,} elements, of which {cut.name} {cut.id}{place} keeps {kept:,}"
        remedy = "slice before this layer, as `head(x[:, -1:])` does for `head(x)[:, -1:]`"
        remedy += ", or slice its weights if channels are what goes"
        saved = macs * (count - kept) // count
        size = (result.byte_size or 0) * (count - kept) // count
        gain = f"{saved:,} MACs fewer, of its {macs:,}"
        yield Advice("discarded-work", flow.graph, operator, problem, remedy, 0, size, macs=saved, gain=gain)


def _cuts(flow: Dataflow) -> dict[Operator, tuple[int, Operator]]:
    """For each operator whose result is read only in part: how many elements at most, and the first that cuts it."""
    cuts: dict[Operator, tuple[int, Operator]] = {}
    for operator in reversed(flow.working):
        if operator not in flow.understood or flow.is_stored(operator.outputs[0]):
            continue
        count, reads = operator.outputs[0].type.element_count, []
        for reader, position in flow.uses(operator.outputs[0]):
            read = reader.outputs[0].type.element_count if reader in flow.understood else None
            if read is not None and reader.name in _CUTS and position == 0:
                reads.append((cuts[reader][0] if reader in cuts else read, reader))
            elif reader in cuts and reader.name in _KEEPING_ELEMENTS and read == count:
                reads.append(cuts[reader])
            else:
                reads = []
                break
        if reads and count is not None:
            cuts[operator] = min(count, sum(kept for kept, _ in reads)), reads[0][1]
    return cuts


_MOST_GROWTH_BYTES = 4096


def constant_expressions(flow: Dataflow) -> Iterator[Advice]:
    """Each connected group of such operators, at its last one.

    It is silent if the result is over 4 KiB larger than the operands, as when weights are widened at run time.
    """
    foldable: dict[Operator, None] = {}
    for operator in flow.operators:
        is_candidate = operator in flow.from_constants and operator in flow.needed
        if is_candidate and _is_worth_storing(operator) and all(each in foldable for each in producers(operator)):
            foldable[operator] = None
    for group in connected_groups(foldable):
        problem = "it reads only constants"
        if len(group) > 1:
            problem = f"it ends a group that reads only constants: {names_text(group)}"
        remedy = "compute the result as you export the model, and store it"
        size = written_bytes(group)
        yield Advice("constant-expression", flow.graph, group[-1], problem, remedy, len(group), size, by_exporter=True)


def _is_worth_storing(operator: Operator) -> bool:
    """A TILE of a constant, or a CAST of narrow weights to wide ones, is there to keep the file small."""
    written = written_bytes([operator])
    read = sum(value.type.byte_size or 0 for value in operator.inputs)
    return written is not None and written <= read + _MOST_GROWTH_BYTES


_RESCALE = Pattern("RESCALE")
_NARROW_TYPES = ("int8", "int16")


def rescale_chains(flow: Dataflow) -> Iterator[Advice]:
    """Each pair that one RESCALE could stand for.

    It is silent if a scale or a zero point is an input, if the two disagree on the zero point between them, or if TOSA
    forbids the one's unsigned types. One RESCALE rounds and clamps once, so results can change.
    """
    for first, second in _RESCALE.find_feeding_only(flow, _RESCALE):
        if not _can_be_one(flow, first, second):
            continue
        source, middle, result = (value.type.dtype for value in (first.inputs[0], first.outputs[0], second.outputs[0]))
        problem = f"it feeds only RESCALE {second.id}, going from {source} to {middle} to {result}"
        remedy = "try one RESCALE with the product of their scales, which rounds once"
        if middle != "int32":
            remedy += f" and no longer clamps to {middle}, so keep any ReLU that was folded into that clamp"
        yield Advice("rescale-chain", flow.graph, first, problem, remedy, 1, written_bytes([first]), by_exporter=True)


def _can_be_one(flow: Dataflow, first: Operator, second: Operator) -> bool:
    """The scales must be known in advance. TOSA rescales unsigned integers only to and from signed int8 and int16."""
    if not all(map(flow.is_fixed, first.inputs[1:] + second.inputs[1:])):
        return False
    # Otherwise the pair also adds an offset, which a product of scales does not.
    if not zero_points_agree(first.input("output_zp"), second.input("input_zp")):
        return False
    if bool(first.attributes.get("output_unsigned")) != bool(second.attributes.get("input_unsigned")):
        return False
    if first.attributes.get("input_unsigned"):
        return second.outputs[0].type.dtype in _NARROW_TYPES
    if second.attributes.get("output_unsigned"):
        return first.inputs[0].type.dtype in _NARROW_TYPES
    return True
