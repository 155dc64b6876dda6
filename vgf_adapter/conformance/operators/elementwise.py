"""Elementwise operators, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Callable

from vgf_adapter.conformance.operators.operands import check_zero_points
from vgf_adapter.conformance.verdict import Verdict
from vgf_adapter.ir.text import element_text
from vgf_adapter.ir.types import shape_text
from vgf_adapter.tosa import specification


def broadcast(verdict: Verdict) -> None:
    shapes = [verdict.shape(name) for name in ("input1", "input2", "input3") if name in verdict.tensors]
    listed = " and ".join(map(shape_text, shapes))
    if len(set(map(len, shapes))) > 1:
        verdict.fail("broadcast.inputs", f"the inputs are {listed}; they must have the same rank")
        return
    result = []
    for dimension, extents in enumerate(zip(*shapes, strict=True)):
        large = set(extents) - {1, None}
        if len(large) > 1:
            verdict.fail("broadcast.inputs", f"the inputs are {listed}; dimension {dimension} must be equal, or 1")
            return
        result.append(large.pop() if large else None if None in extents else 1)
    verdict.expect_output("broadcast.output-shape", result, f"{listed} broadcast to")


def mul(verdict: Verdict) -> None:
    broadcast(verdict)
    if verdict.well_typed and (values := verdict.values("shift")):
        dtype = verdict.dtype("input1")
        most, allowed = (63, "0 to 63") if dtype == "int32" else (0, "0")
        verdict.require(0 <= values[0] <= most, "mul.shift", f"shift is {values[0]}; for {dtype} it must be {allowed}")


def negate(verdict: Verdict) -> None:
    check_zero_points(verdict, "input1_zp", "output_zp")


def clamp(verdict: Verdict) -> None:
    low, high = verdict.integer("min_val"), verdict.integer("max_val")
    problem = "neither may be NaN" if math.isnan(low) or math.isnan(high) else "max_val must not be the smaller"
    if verdict.well_typed:
        message = f"min_val is {element_text(low)} and max_val is {element_text(high)}; {problem}"
        verdict.require(low <= high, "clamp.bounds", message)


_BROADCASTING = specification.operator_names("elementwise-binary", "elementwise-ternary", "comparison")
RULES: dict[str, Callable[[Verdict], None]] = {
    **{name: broadcast for name in _BROADCASTING if name != "TABLE"},
    "MUL": mul,
    "NEGATE": negate,
    "CLAMP": clamp,
}
