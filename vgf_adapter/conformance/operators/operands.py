"""Conditions that several families share."""

from __future__ import annotations

from vgf_adapter.conformance.verdict import Verdict


def check_zero_points(verdict: Verdict, *names: str) -> None:
    for name in names:
        if verdict.well_typed and verdict.dtype(name) != "int8" and (values := verdict.values(name)):
            message = f"{name} is {values[0]}; for {verdict.dtype(name)} it must be 0, as only int8 has a zero point"
            verdict.require(values[0] == 0, "operand.zero-point", message)


def check_axis(verdict: Verdict, tensor: str) -> bool:
    axis, rank = verdict.integer("axis"), len(verdict.shape(tensor))
    message = f"axis is {axis}; for an input of rank {rank} it must be 0 to {rank - 1}"
    return verdict.require(0 <= axis < rank, "operand.axis", message)
