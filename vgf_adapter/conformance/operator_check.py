"""One operator under judgement, and the rules that the generated table states: operands, attributes and levels."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple, cast

from vgf_adapter.conformance.findings import Fault
from vgf_adapter.conformance.target import Level, Need
from vgf_adapter.ir import AttributeValue, Operator, TensorType, Unknown, Value
from vgf_adapter.ir.types import BLOCK_SCALED_TYPES, ELEMENT_BITS, signless
from vgf_adapter.support.units import plural
from vgf_adapter.tosa import specification
from vgf_adapter.tosa.shapes.operator_shapes import evaluate
from vgf_adapter.tosa.specification import Argument, OperatorInfo

MAX_OPERAND_VALUES = 256
"""Rules read the values of an operand up to this size: zero points, shifts and shapes."""


class Measure(NamedTuple):
    """A figure that a level limits."""

    limit: str
    what: str
    value: int


class Demand(NamedTuple):
    """What an operator needs of a target, and the words for why."""

    need: Need
    why: str
    is_constant_rule: bool = False


class OperatorCheck:
    """Rules read the operands through this, and record what they find in it."""

    def __init__(self, operator: Operator, info: OperatorInfo, is_spirv: bool, is_draft: bool) -> None:
        self.operator = operator
        self.info = info
        self.is_spirv = is_spirv
        """It writes rank 0 as `[1]`, a shape as an int32 tensor, and int48 as it would int64."""
        self.is_draft = is_draft
        """Whether `info` is from the table of the 1.1 draft."""
        self.faults: list[tuple[str, str]] = []
        """(rule, message)"""
        self.demands: list[Demand] = []
        self.measures: list[Measure] = []
        self.symbols: dict[str, int] = {}
        """The specification's symbols, such as `IH` and `stride_y`, where they are known."""
        self.well_typed = False

        inputs = specification.operand_names(info.inputs, len(operator.inputs), "input")
        outputs = specification.operand_names(info.outputs, len(operator.outputs), "output")
        self.tensors: dict[str, Value] = {
            **dict(zip(inputs, operator.inputs, strict=True)),
            **dict(zip(outputs, operator.outputs, strict=True)),
        }
        arguments = {argument.name: argument for argument in info.inputs + info.outputs}
        self.arguments: dict[str, Argument] = {
            name: arguments[base] for name in self.tensors if (base := name.partition("[")[0]) in arguments
        }

    def fail(self, rule: str, message: str) -> None:
        """Records a fault."""
        self.faults.append((rule, message))

    def require(self, holds: bool, rule: str, message: str) -> bool:
        """Records a fault unless the condition holds, and returns the condition."""
        if not holds:
            self.fail(rule, message)
        return holds

    def dtype(self, name: str) -> str:
        """An operand's element type, without its sign."""
        return signless(self.tensors[name].type.dtype)

    def integer(self, attribute: str) -> int:
        """An attribute that is known to be a number."""
        return cast("int", self.operator.attributes[attribute])

    def integers(self, attribute: str) -> tuple[int, ...]:
        """An attribute that is known to be a list."""
        return cast("tuple[int, ...]", self.operator.attributes[attribute])

    def values(self, name: str) -> list[int] | None:
        """A small constant input's elements. None, with a note, if they are not known."""
        constant = self.tensors[name].constant
        values = constant.head(MAX_OPERAND_VALUES) if constant else None
        if values is None:
            self.fail("not-checked.value", f"the value of {name} is not known, so its rules are not checked")
        return cast("list[int] | None", values)


_ATTRIBUTE_TYPES = {"i32_t": int, "bool_t": bool, "tensor_t": tuple}
_DATA_IN_TENSOR = ("CONST", "CONST_SHAPE", "VARIABLE")
_OPTIONAL = (("CAST", "input_unsigned"),)
# Whether the result of an operator that we do not know is a constant is beyond us.
_MAY_GIVE_CONSTANTS = ("foreign", "unknown")


def check_counts(check: OperatorCheck) -> bool:
    """Whether the operator has the number of inputs and outputs that it takes."""
    operator, info = check.operator, check.info
    for side, arguments, values in (
        ("input", info.inputs, operator.inputs),
        ("output", info.outputs, operator.outputs),
    ):
        is_list = any(argument.is_list for argument in arguments)
        may_be_empty = is_list and not operator.name.startswith("CONCAT")
        least = len(arguments) - 1 if may_be_empty else len(arguments)
        if len(values) < least or (len(values) > least and not is_list):
            names = ", ".join(argument.name for argument in arguments)
            wanted = (f"at least {least}" if is_list else str(least)) + (f" ({names})" if names else "")
            check.fail("operand.count", f"it has {plural(len(values), side)}, but takes {wanted}")
    return not check.faults


def check_attributes(check: OperatorCheck) -> bool:
    """Whether the later rules can rely on every attribute."""
    if check.operator.name in _DATA_IN_TENSOR:
        return True
    usable = [_check_attribute(check, argument) for argument in check.info.attributes]
    return all(usable)


def _check_attribute(check: OperatorCheck, argument: Argument) -> bool:
    value = check.operator.attributes.get(argument.name)
    if value is None:
        is_optional = argument.name == "local_bound" or (check.operator.name, argument.name) in _OPTIONAL
        return check.require(is_optional, "operand.attribute", f"{argument.name} is missing")
    if specification.enum_members(argument.type, check.is_draft):
        _check_enum(check, argument, value)
        return True
    if isinstance(value, Unknown):
        check.fail("not-checked.value", f"the value of {argument.name} is not known, so its rules are not checked")
        return False
    if type(value) is not _ATTRIBUTE_TYPES.get(argument.type, type(value)):
        check.fail("operand.attribute", f"{argument.name} is {value!r}, not a {argument.type}")
        return False
    if argument.components and isinstance(value, tuple):
        check.symbols.update(zip(argument.components, value, strict=False))
        message = f"{argument.name} has {len(value)} values, but takes {len(argument.components)}"
        return check.require(len(value) == len(argument.components), "operand.attribute", message)
    return True


def _check_enum(check: OperatorCheck, argument: Argument, value: AttributeValue) -> None:
    members = {member.name: member for member in specification.enum_members(argument.type, check.is_draft)}
    if isinstance(value, str) and value in members:
        # The rows of types say what block scales need, and BLOCK_SIZE_1 means that there are none.
        if (extension := members[value].extension) and argument.name != "block_size":
            check.demands.append(Demand(((extension,),), f"{argument.name} {value}"))
    # The specification ignores nan_mode for integers.
    elif argument.name != "nan_mode" or "int" not in check.operator.inputs[0].type.dtype:
        check.fail("operand.attribute", f"{argument.name} is {value!s}; it must be one of {', '.join(members)}")


def check_constants(check: OperatorCheck) -> None:
    """An operand that should be a compile-time constant, and is none, needs the extension that lifts that."""
    for name, argument in check.arguments.items():
        value = check.tensors[name]
        # The draft's shape operators are evaluated at compile time.
        may_fold = value.producer is not None and (value.producer.kind in _MAY_GIVE_CONSTANTS or argument.is_shape)
        if not argument.ctc or value.constant is not None or may_fold:
            continue
        if argument.ctc_remove:
            need = tuple((extension,) for extension in argument.ctc_remove)
            check.demands.append(Demand(need, f"{name} is no compile-time constant", is_constant_rule=True))
            if check.is_spirv:
                message = f"{name} is no constant; EXT-DYNAMIC allows that, but SPIR-V's TOSA.001000.1 does not have it"
                check.fail("spirv.constant-operand", message)
        elif check.is_draft and argument.element_type == "int32":
            check.fail("operand.constant", f"{name} is no compile-time constant, and no extension allows that")


def check_dimensions(check: OperatorCheck) -> None:
    """Reports the first tensor that has no elements."""
    for name, value in check.tensors.items():
        if value.type.dtype != "shape" and 0 in (value.type.shape or ()):
            check.fail("operand.dimension", f"{name} is {value.type}; every dimension must be at least 1")
            return


def measure_levels(check: OperatorCheck) -> None:
    """Records each known figure of the operator that a level limits."""
    info, measures = check.info, check.measures
    for argument in info.inputs + info.attributes + info.outputs:
        for expression, limit in argument.level_limits:
            if limit == "MAX_TENSOR_LIST_SIZE":
                measures.append(Measure(limit, f"the length of {argument.name}", _list_length(check, argument)))
            elif limit == "MAX_SHAPE_LEN":
                length = check.tensors[argument.name].type.element_count or 0
                measures.append(Measure(limit, f"the length of {argument.name}", length))
            elif limit != "MAX_RANK" and (value := evaluate(expression, check.symbols)) is not None:
                measures.append(Measure(limit, expression, value))
    for name, tensor in check.tensors.items():
        rank = check.arguments[name].rank
        # Some operators state their limit only in their range of ranks, so that is what we go by.
        measures += tensor_measures(name, tensor.type, limits_rank=rank is not None and "MAX_RANK" in rank[1])


def tensor_measures(name: str, tensor_type: TensorType, limits_rank: bool) -> Iterator[Measure]:
    """The rank and the size of one tensor, where they are known."""
    if limits_rank and tensor_type.shape is not None:
        yield Measure("MAX_RANK", f"the rank of {name}", len(tensor_type.shape))
    bits = ELEMENT_BITS.get(BLOCK_SCALED_TYPES.get(tensor_type.dtype, tensor_type.dtype))
    if tensor_type.element_count is not None and bits:
        yield Measure("MAX_LOG2_SIZE", f"the size in bytes of {name}", tensor_type.element_count * max(1, bits // 8))


def _list_length(check: OperatorCheck, argument: Argument) -> int:
    return sum(found is argument for found in check.arguments.values())


LevelFaults = dict[Level, list[Fault]]
"""It has only the levels that the operator does not fit."""

_LEVELS: tuple[Level, ...] = ("8k", "none")


def level_faults(measures: list[Measure], is_draft: bool = False) -> LevelFaults:
    """For each limit, only the figure that is furthest past it."""
    largest = {measure.limit: measure for measure in sorted(measures, key=attrgetter("value"))}
    faults: LevelFaults = {}
    for level in _LEVELS:
        limits = specification.level_limits(level, is_draft)
        for limit, what, value in largest.values():
            most = (1 << limits[limit]) - 1 if limit == "MAX_LOG2_SIZE" else limits[limit]
            if value > most:
                rule = "level." + limit.replace("_LOG2", "").lower().replace("_", "-")
                fault = Fault(rule, f"{what} is {value}; level {level} allows at most {most}")
                faults.setdefault(level, []).append(fault)
    return faults
