"""Judges one operator against TOSA, whatever the target: its operands, element types, shapes and values.

These rules run once the operands' counts, ranks and symbolic shapes are right. Those on sizes are the formulas of
`tosa/shapes/`, which inference uses too. Each stops at a fault that would make its later conditions fail as well.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from operator import attrgetter

from vgf_adapter.conformance import operator_check
from vgf_adapter.conformance.findings import Fault
from vgf_adapter.conformance.operator_check import MAX_OPERAND_VALUES, Demand, LevelFaults, OperatorCheck, level_faults
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.conformance.target import DRAFT, suggestion
from vgf_adapter.ir import Operator, TensorType, Unknown, Value
from vgf_adapter.ir.graph import CONVOLUTIONS
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import BLOCK_SCALED_TYPES, ELEMENT_BITS, UNKNOWN_TYPE, signless, unsigned
from vgf_adapter.support.tables import load_table
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.shapes.formulas import FORMULAS
from vgf_adapter.tosa.shapes.operator_shapes import (
    Elements,
    OperatorShapes,
    bind_symbols,
    require_ranks,
    with_implied_ranks,
)
from vgf_adapter.tosa.specification import Argument, OperatorInfo, TypeRow

# Plain tuples hash far more quickly than types do.
_DTYPE_AND_SHAPE = attrgetter("type.dtype", "type.shape")
_NOT_CHECKED = {
    "extended": "an operator outside TOSA",
    "foreign": "an operator of another MLIR dialect",
    "unknown": "an unknown operator",
    "shader": "a shader",
}
_ELEMENT_TYPES = frozenset({*ELEMENT_BITS, *BLOCK_SCALED_TYPES})
_DYNAMIC = Fault(
    "not-checked.dynamic-shape",
    "shapes are dynamic, so sizes and the level are not checked; --input-shape makes them static",
)
_PADDED_TYPES = ("int4", "int48")


@dataclass(slots=True, eq=False)
class Judgement:
    """All that is known of an operator before its target and its large constants are looked at."""

    faults: tuple[Fault, ...] = ()
    demands: tuple[Demand, ...] = ()
    level_faults: LevelFaults = field(default_factory=dict)
    has_all_operands: bool = False
    is_sound: bool = False
    """Whether its types and shapes are right too, so that its constants can be examined."""
    has_padded_types: bool = False
    """Whether an operand is int4 or int48, whose stored bits can hold more than the type allows."""
    demands_are_complete: bool = False
    level_is_known: bool = True
    """False if a dynamic shape or an unknown operand hides a figure that levels limit."""
    draft_feature: str | None = None
    """The operator, its attribute or its tensors, if only the 1.1 draft has them."""
    in_release: Judgement | None = None
    """If the draft has judged an operator that TOSA 1.0 has too: the judgement of 1.0."""


class Judge:
    """Large models repeat a few operator signatures, so each is judged once."""

    def __init__(self) -> None:
        self._judgements: dict[tuple[object, ...], Judgement] = {}
        self._content = cache(_content)

    def judge(self, operator: Operator, is_spirv: bool, by_draft: bool = False) -> Judgement:
        """The same object for all operators that no rule could tell apart. Only the draft can judge what it adds."""
        if operator.kind == "unknown" and _claims_to_be_tosa(operator, is_spirv):
            return _judge_unknown(str(operator.attributes.get("instruction", operator.name)))
        if operator.kind not in ("tosa", "tosa-draft"):
            return _judge_outside_tosa(operator.kind)
        name, inputs, attributes = operator.name, operator.inputs, operator.attributes
        by_draft = by_draft or operator.kind == "tosa-draft"
        key: list[object] = [name, is_spirv, by_draft, len(inputs), *map(_DTYPE_AND_SHAPE, inputs + operator.outputs)]
        if attributes:
            key += attributes.items()
            # In Python, True equals 1 and 1.0, but an attribute must have the right one of these types.
            key += map(type, attributes.values())
        for position in _constant_operands(name, by_draft, len(inputs)):
            key.append(self._content(inputs[position]))
        signature = tuple(key)
        judgement = self._judgements.get(signature)
        if judgement is None:
            feature = draft_feature(operator)
            by_draft = by_draft or feature is not None
            judgement = _judge(OperatorCheck(operator, _info(name, by_draft, len(inputs)), is_spirv, by_draft))
            judgement.draft_feature = feature
            if not feature and (by_draft or any(fault.rule == "operand.type" for fault in judgement.faults)):
                _compare_versions(judgement, operator, is_spirv, by_draft)
            self._judgements[signature] = judgement
        return judgement


def draft_feature(operator: Operator) -> str | None:
    """The operator's name if it is the draft's, or else the one attribute that the draft adds, if that is set."""
    if operator.kind == "tosa-draft":
        return operator.name
    return "input_unsigned" if operator.name == "CAST" and operator.attributes.get("input_unsigned") else None


def _compare_versions(judgement: Judgement, operator: Operator, is_spirv: bool, by_draft: bool) -> None:
    """Adds to one version's judgement what the other makes of the operator's types."""
    info = _info(operator.name, not by_draft, len(operator.inputs))
    other = _judge(OperatorCheck(operator, info, is_spirv, not by_draft))
    if by_draft:
        judgement.in_release = other
        if judgement.demands_are_complete > other.demands_are_complete or judgement.is_sound > other.is_sound:
            judgement.draft_feature = f"{operator.name} of these tensors"
    elif other.demands_are_complete:
        hint = f"; a {DRAFT} target can allow these types"
        judgement.faults = tuple(
            fault._replace(message=fault.message + hint) if fault.rule == "operand.type" else fault
            for fault in judgement.faults
        )


def judge_idle_input(tensor_type: TensorType, is_draft: bool) -> Judgement:
    """An input that no operator of TOSA computes with needs no profile. It must still be a TOSA tensor."""
    dtype = signless(tensor_type.dtype)
    is_tosa = dtype in (UNKNOWN_TYPE.dtype, *_ELEMENT_TYPES) and dtype != "fp64"
    faults = [] if is_tosa else [Fault("operand.type", f"the input is {dtype}, which is no element type of TOSA")]
    if dtype != "shape" and 0 in (tensor_type.shape or ()):
        faults.append(Fault("operand.dimension", f"the input is {tensor_type}; every dimension must be at least 1"))
    measures = list(operator_check.tensor_measures("the input", tensor_type, limits_rank=True))
    is_static = tensor_type.element_count is not None
    if not is_static and not faults:
        faults.append(_DYNAMIC)
    too_large = level_faults(measures, is_draft)
    return Judgement(tuple(faults), level_faults=too_large, demands_are_complete=True, level_is_known=is_static)


@lru_cache(maxsize=256)
def _constant_operands(name: str, by_draft: bool, count: int) -> tuple[int, ...]:
    arguments = _info(name, by_draft, count).inputs
    if arguments and arguments[-1].is_list:
        arguments += arguments[-1:] * (count - len(arguments))
    return tuple(position for position, argument in enumerate(arguments[:count]) if argument.ctc)


def _info(name: str, by_draft: bool, input_count: int) -> OperatorInfo:
    info = specification.operator_info(name, by_draft, input_count)
    assert info is not None, "the kind of an operator tells which tables have it"
    # The IR keeps a variable's type and initial value as the declaration's output.
    return info._replace(outputs=info.attributes[-1:]) if name == "VARIABLE" else info


def _content(value: Value) -> object:
    """All that a rule can learn of an operand that should be a constant, besides its type."""
    constant = value.constant
    if constant is None:
        return value.producer.kind if value.producer else "input"
    if constant.stored is None:
        return None
    count = constant.type.element_count or 0
    is_read = count == 1 or (constant.type.dtype == "shape" and count <= MAX_OPERAND_VALUES)
    return bytes(constant.stored) if is_read else True


def _claims_to_be_tosa(unknown: Operator, is_spirv: bool) -> bool:
    """SPIR-V also has core instructions and other vendors' sets. Elsewhere, only TOSA's operators can be unknown."""
    return not is_spirv or str(unknown.attributes.get("instruction_set")).upper().startswith("TOSA")


@lru_cache(maxsize=256)
def _judge_unknown(instruction: str) -> Judgement:
    message = f"'{instruction}' is in no version of TOSA that we know"
    if instruction.startswith("tosa."):
        names = load_table("tosa_flatbuffer_schema")["enums"]["Op"].values()
        message += suggestion(instruction.removeprefix("tosa."), [name.lower() for name in names if name != "UNKNOWN"])
    return Judgement((Fault("operator.unknown", message),))


@lru_cache(maxsize=256)
def _judge_outside_tosa(kind: str) -> Judgement:
    # The reader has already said why a placeholder stands in for a module.
    what = _NOT_CHECKED.get(kind)
    return Judgement(
        faults=(Fault("not-checked.operator", f"{what} is not checked"),) if what else (),
        demands_are_complete=kind == "shader",
    )


def _judge(check: OperatorCheck) -> Judgement:
    if not operator_check.check_counts(check):
        return Judgement(tuple(Fault(*fault) for fault in check.faults))
    is_shaped = _apply_rules(check)
    _note_what_is_not_checked(check)
    types = [value.type for value in check.tensors.values()]
    faults = tuple(Fault(*fault) for fault in check.faults)
    hides_scale = check.operator.name == "RESIZE" and any(fault.rule == "not-checked.value" for fault in faults)
    return Judgement(
        faults,
        tuple(check.demands),
        level_faults(check.measures, check.is_draft),
        has_all_operands=True,
        is_sound=is_shaped and check.well_typed,
        has_padded_types=any(tensor_type.dtype in _PADDED_TYPES for tensor_type in types),
        demands_are_complete=check.well_typed,
        level_is_known=not hides_scale and all(tensor_type.element_count is not None for tensor_type in types),
    )


def _apply_rules(check: OperatorCheck) -> bool:
    """Returns whether the ranks and shapes were right, so that the operator's own rules could be applied."""
    attributes_usable = operator_check.check_attributes(check)
    check_types(check)
    operator_check.check_constants(check)
    shapes = _shapes_of(check)
    are_ranked = all(name in shapes.shapes for name in list(check.arguments)[: len(check.operator.inputs)])
    is_shaped = require_ranks(shapes) and are_ranked and attributes_usable and bind_symbols(shapes)
    if is_shaped:
        _check_sizes(check, shapes)
    if check.well_typed and attributes_usable and (is_shaped or not are_ranked) and check.operator.name in VALUE_RULES:
        VALUE_RULES[check.operator.name](check)
    if all(RULES[rule].severity != "error" for rule, _ in check.faults):
        operator_check.check_dimensions(check)
    operator_check.measure_levels(check)
    return is_shaped


def _note_what_is_not_checked(check: OperatorCheck) -> None:
    # The reader has already said why a tensor has no type at all.
    types = [value.type for value in check.tensors.values() if value.type.dtype != UNKNOWN_TYPE.dtype]
    if check.operator.name == "CUSTOM":
        check.fail("not-checked.operator", "what a custom operator does is not checked")
    elif any(tensor_type.element_count is None for tensor_type in types):
        check.fail(_DYNAMIC.rule, _DYNAMIC.message)


def check_types(check: OperatorCheck) -> None:
    """Reports one fault at most: the mismatches with the nearest row."""
    if any(value.type.dtype == UNKNOWN_TYPE.dtype for value in check.tensors.values()):
        return
    mode = check.operator.attributes.get("mode")
    rows = [row for row in check.info.type_rows if row.mode in (None, mode)] or list(check.info.type_rows)
    operands = [(name, check.dtype(name), argument) for name, argument in check.arguments.items()]
    if row := next((row for row in rows if not _mismatches(check, operands, row)), None):
        types = ", ".join(dict.fromkeys(dtype for dtype in row.types.values() if dtype in _ELEMENT_TYPES))
        check.demands.append(Demand(row.requires, f"{check.operator.name} of {types}".removesuffix(" of ")))
        check.symbols.update({symbol: int(size) for symbol, size in row.types.items() if size.isdigit()})
        check.well_typed = True
        return
    mismatches = [_mismatches(check, operands, row) for row in rows]
    nearest = min(mismatches, key=len)
    ties = [other for other in mismatches if other.keys() == nearest.keys()]
    actual = ", ".join(f"{name} is {found}" for name, (found, _) in list(nearest.items())[:5])
    options = dict.fromkeys("/".join(dict.fromkeys(wanted for _, wanted in tie.values())) for tie in ties)
    context = "with the other operands as they are, " if len(nearest) < len(check.tensors) else ""
    if check.is_spirv:
        actual = actual.replace("int48", "int48 or int64")
    version = "the TOSA 1.1 draft" if check.is_draft else "TOSA 1.0"
    check.fail("operand.type", f"{actual}; {context}{version} allows {', '.join(options)}")


def _mismatches(
    check: OperatorCheck, operands: list[tuple[str, str, Argument]], row: TypeRow
) -> dict[str, tuple[str, str]]:
    """Operand name to (found, wanted)."""
    attributes = check.operator.attributes
    symbols = dict(row.types)
    if isinstance(attributes.get("scale32"), bool):
        symbols["mul_t"] = "int32" if attributes["scale32"] else "int16"
    wrong = {}
    for name, found, argument in operands:
        declared = argument.element_type or ""
        wanted = symbols.get(declared, declared)
        if check.is_spirv and (found, wanted) == ("int48", "int64"):
            continue
        if argument.is_shape:
            # In SPIR-V, a shape that is not a constant stays an int32 tensor.
            wanted = found if check.is_spirv and found == "int32" else "shape"
        if wanted in _ELEMENT_TYPES and found != wanted:
            wrong[name] = found, wanted
    accumulator = attributes.get("acc_type")
    if "acc_t" in symbols and not isinstance(accumulator, Unknown | None) and accumulator != symbols["acc_t"].upper():
        wrong["acc_type"] = str(accumulator), symbols["acc_t"].upper()
    return wrong


def _check_sizes(check: OperatorCheck, shapes: OperatorShapes) -> None:
    """The operator's own conditions on its sizes, if it has any, and those that block-scaled types add."""
    name = check.operator.name
    if not check.is_draft:
        if name in FORMULAS:
            FORMULAS[name](shapes)
        return
    from vgf_adapter.tosa.shapes import draft

    if name in draft.FORMULAS:
        draft.FORMULAS[name](shapes)
    draft.require_block_layout(shapes, [each for each in shapes.shapes if check.dtype(each) in BLOCK_SCALED_TYPES])


def _shapes_of(check: OperatorCheck) -> OperatorShapes:
    """It shares the check's symbols and faults."""
    types = {name: check.tensors[name].type for name in check.arguments}
    shapes = {name: each.shape for name, each in types.items() if each.shape is not None}
    if len(shapes) < len(types):
        shapes = with_implied_ranks(check.operator.name, check.arguments, shapes)
    return OperatorShapes(
        check.info,
        check.operator.attributes,
        check.arguments,
        shapes,
        partial(_elements, check),
        check.is_spirv,
        is_dynamic=any(each.element_count is None for each in types.values()),
        symbols=check.symbols,
        faults=check.faults,
    )


def _elements(check: OperatorCheck, name: str) -> Elements | None:
    # SPIR-V writes a shape as int32. Any other type has been reported already.
    values = check.values(name) if check.dtype(name) in ("shape", "int32") else None
    return None if values is None else tuple(values)


_UINT16_ZERO_POINTS = (0, 32768)


def zero_points(check: OperatorCheck) -> None:
    """Only int8 may have one that is not 0."""
    for name in check.tensors:
        if name.endswith("_zp") and check.dtype(name) != "int8" and (values := check.values(name)):
            message = f"{name} is {values[0]}; for {check.dtype(name)} it must be 0, as only int8 has a zero point"
            check.require(values[0] == 0, "operand.zero-point", message)


def mul(check: OperatorCheck) -> None:
    """Only int32 products are shifted."""
    if values := check.values("shift"):
        dtype = check.dtype("input1")
        most, allowed = (63, "0 to 63") if dtype == "int32" else (0, "0")
        check.require(0 <= values[0] <= most, "mul.shift", f"shift is {values[0]}; for {dtype} it must be {allowed}")


def cast(check: OperatorCheck) -> None:
    """Only an integer can be unsigned."""
    if check.operator.attributes.get("input_unsigned"):
        message = f"input_unsigned is true, but the input is {check.dtype('input')}"
        check.require(check.dtype("input").startswith("int"), "operand.attribute", message)


def clamp(check: OperatorCheck) -> None:
    """The bounds are numbers, and in order."""
    low, high = check.integer("min_val"), check.integer("max_val")
    problem = "neither may be NaN" if math.isnan(low) or math.isnan(high) else "max_val must not be the smaller"
    message = f"min_val is {element_text(low)} and max_val is {element_text(high)}; {problem}"
    check.require(low <= high, "clamp.bounds", message)


def rescale(check: OperatorCheck) -> None:
    """The flags suit the types, and the zero points suit the flags."""
    _check_rescale_precision(check)
    if _check_rescale_signs(check):
        _check_rescale_zero_point(check, "input")
        _check_rescale_zero_point(check, "output")


def _check_rescale_precision(check: OperatorCheck) -> None:
    if check.integer("scale32"):
        check.require(check.dtype("input") != "int48", "rescale.mode", "scale32 is true; for int48 it must be false")
    elif check.operator.attributes["rounding_mode"] == "DOUBLE_ROUND":
        check.fail("rescale.mode", "DOUBLE_ROUND needs scale32, which is false")


def _check_rescale_signs(check: OperatorCheck) -> bool:
    flags = [flag for flag in ("input_unsigned", "output_unsigned") if check.integer(flag)]
    if len(flags) == 2:
        check.fail("rescale.mode", "input_unsigned and output_unsigned are both true; at most one may be")
        return False
    source, result = check.dtype("input"), check.dtype("output")
    narrow = {source, result} <= {"int8", "int16"}
    message = f"{''.join(flags)} is true for {source} to {result}; it is allowed only between int8 and int16"
    return check.require(not flags or narrow, "rescale.mode", message)


def _check_rescale_zero_point(check: OperatorCheck, side: str) -> None:
    dtype, is_unsigned = check.dtype(side), check.integer(f"{side}_unsigned")
    if dtype != "int8" and (values := check.values(f"{side}_zp")):
        allowed = _UINT16_ZERO_POINTS if is_unsigned else (0,)
        value = values[0] % (1 << 16) if is_unsigned else values[0]
        shown = unsigned(dtype) if is_unsigned else dtype
        message = f"{side}_zp is {value}; for {shown} it must be {' or '.join(map(str, allowed))}"
        check.require(value in allowed, "operand.zero-point", message)


VALUE_RULES: dict[str, Callable[[OperatorCheck], None]] = {
    # The 1.0.2 pseudocode has MATMUL's condition inverted. Its argument table, the 1.1 draft and Arm's tools do not.
    **dict.fromkeys((*CONVOLUTIONS, "AVG_POOL2D", "MATMUL", "NEGATE"), zero_points),
    **dict.fromkeys(("AVG_POOL2D_ADAPTIVE", "MATMUL_T"), zero_points),
    "CAST": cast,
    "CLAMP": clamp,
    "MUL": mul,
    "RESCALE": rescale,
}
