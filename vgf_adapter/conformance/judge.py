"""Judges one operator against TOSA 1.0, whatever the target."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache, lru_cache
from operator import attrgetter

from vgf_adapter.conformance import arguments
from vgf_adapter.conformance.element_types import check_types, draft_types_need
from vgf_adapter.conformance.findings import Fault
from vgf_adapter.conformance.levels import LevelFaults, level_faults
from vgf_adapter.conformance.operator_check import MAX_OPERAND_VALUES, Demand, OperatorCheck
from vgf_adapter.conformance.operators import check_operator
from vgf_adapter.conformance.operators.shapes import check_ranks, check_symbols
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.conformance.target import suggestion
from vgf_adapter.ir import Operator, Value
from vgf_adapter.ir.types import UNKNOWN_TYPE
from vgf_adapter.support.tables import load_table
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.specification import OperatorInfo

# Plain tuples hash far more quickly than types do.
_DTYPE_AND_SHAPE = attrgetter("type.dtype", "type.shape")
_NOT_CHECKED = {
    "tosa-draft": "an operator of the TOSA 1.1 draft",
    "extended": "an operator outside TOSA",
    "foreign": "an operator of another MLIR dialect",
    "unknown": "an unknown operator",
    "shader": "a shader",
}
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
    """The operator or the attribute, if it needs the 1.1 draft."""
    draft_types_need: frozenset[str] | None = None
    """If the draft may allow what an `operand.type` fault refuses: the extensions that this takes, such as `int64`."""


class Judge:
    """Large models repeat a few operator signatures, so each is judged once."""

    def __init__(self) -> None:
        self._judgements: dict[tuple[object, ...], Judgement] = {}
        self._content = cache(_content)

    def judge(self, operator: Operator, is_spirv: bool) -> Judgement:
        """The same object for all operators that no rule could tell apart."""
        if operator.kind == "unknown" and _claims_to_be_tosa(operator, is_spirv):
            return _judge_unknown(str(operator.attributes.get("instruction", operator.name)))
        if operator.kind != "tosa":
            return _judge_outside_tosa(operator.name, operator.kind)
        inputs, attributes = operator.inputs, operator.attributes
        key: list[object] = [operator.name, is_spirv, len(inputs), *map(_DTYPE_AND_SHAPE, inputs + operator.outputs)]
        if attributes:
            key += attributes.items()
            # In Python, True equals 1 and 1.0, but an attribute must have the right one of these types.
            key += map(type, attributes.values())
        for position in _constant_operands(operator.name, len(inputs)):
            key.append(self._content(inputs[position]))
        signature = tuple(key)
        judgement = self._judgements.get(signature)
        if judgement is None:
            judgement = self._judgements[signature] = _judge(OperatorCheck(operator, _info(operator.name), is_spirv))
        return judgement


@lru_cache(maxsize=256)
def _constant_operands(name: str, count: int) -> tuple[int, ...]:
    return tuple(position for position, argument in enumerate(_info(name).inputs[:count]) if argument.ctc)


def _info(name: str) -> OperatorInfo:
    info = specification.operator_info(name)
    assert info is not None, "an operator of the kind `tosa` is in the table"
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
def _judge_outside_tosa(name: str, kind: str) -> Judgement:
    # The reader has already said why a placeholder stands in for a module.
    what = _NOT_CHECKED.get(kind)
    return Judgement(
        faults=(Fault("not-checked.operator", f"{what} is not checked"),) if what else (),
        demands_are_complete=kind == "shader",
        draft_feature=name if kind == "tosa-draft" else None,
    )


def _judge(check: OperatorCheck) -> Judgement:
    if not arguments.check_counts(check):
        return Judgement(tuple(Fault(*fault) for fault in check.faults))
    is_shaped = _apply_rules(check)
    _note_what_is_not_checked(check)
    types = [value.type for value in check.tensors.values()]
    faults = tuple(Fault(*fault) for fault in check.faults)
    hides_scale = check.operator.name == "RESIZE" and any(fault.rule == "not-checked.value" for fault in faults)
    return Judgement(
        faults,
        tuple(check.demands),
        level_faults(check.measures),
        has_all_operands=True,
        is_sound=is_shaped and check.well_typed,
        has_padded_types=any(tensor_type.dtype in _PADDED_TYPES for tensor_type in types),
        demands_are_complete=check.well_typed,
        level_is_known=not hides_scale and all(tensor_type.element_count is not None for tensor_type in types),
        draft_feature=_draft_attribute(check.operator),
        draft_types_need=None if check.well_typed else draft_types_need(check),
    )


def _apply_rules(check: OperatorCheck) -> bool:
    """Returns whether the ranks and shapes were right, so that the operator's own rules could be applied."""
    attributes_usable = arguments.check_attributes(check)
    check_types(check)
    arguments.check_constants(check)
    is_shaped = check_ranks(check) and attributes_usable and check_symbols(check)
    if is_shaped:
        check_operator(check)
    if all(RULES[rule].severity != "error" for rule, _ in check.faults):
        arguments.check_dimensions(check)
    arguments.measure_levels(check)
    return is_shaped


def _note_what_is_not_checked(check: OperatorCheck) -> None:
    # The reader has already said why a tensor has no type at all.
    types = [value.type for value in check.tensors.values() if value.type.dtype != UNKNOWN_TYPE.dtype]
    if check.operator.name == "CUSTOM":
        check.fail("not-checked.operator", "what a custom operator does is not checked")
    elif attribute := _draft_attribute(check.operator):
        check.fail("not-checked.operator", f"{attribute} belongs to the TOSA 1.1 draft, and is not checked")
    elif any(tensor_type.element_count is None for tensor_type in types):
        message = "shapes are dynamic, so sizes and the level are not checked; --input-shape makes them static"
        check.fail("not-checked.dynamic-shape", message)


def _draft_attribute(operator: Operator) -> str | None:
    """The draft adds one attribute to the operators of 1.0. While it is false, it changes nothing."""
    return "input_unsigned" if operator.name == "CAST" and operator.attributes.get("input_unsigned") else None
