"""Says what each module rounds, and so what to change in the float model to make it act as a quantised one.

It follows ExecuTorch's quantiser. A quantised module rounds its weights and all that it computes. A module that is left
in float rounds nothing, but a quantised module that reads its result rounds that, with a range calibrated afresh.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from vgf_adapter.accuracy.constants import RoundedConstant, number_in_16_bits
from vgf_adapter.accuracy.experiments import Changes, Interpolation, Read, Tensors
from vgf_adapter.accuracy.grids import ADVISED_EPSILON, MASKED, Grid, power, sixteen_bit_grid
from vgf_adapter.accuracy.roundings import Rounding
from vgf_adapter.accuracy.tensor_graph import (
    TensorGraph,
    TensorNode,
    elementwise_steps,
    is_activation_table,
    is_wide_table,
    upstream,
)
from vgf_adapter.ir.arrays import Array

_BADLY_CALIBRATED = 4.0
"""Calibration sees other data than the samples, so a range counts as sound unless it makes this much more noise."""
_SAME_STEP = 0.02


@dataclass(slots=True, eq=False)
class Activation:
    """A rounding, with the modules that it is due to."""

    rounding: Rounding
    shown: TensorNode
    """The float tensor whose values the grid is meant for: after the ReLU, if quantisation has fused one."""
    maker: str = ""
    module: str = ""
    """The one whose result calibration took the range from. It is the maker, unless that inherits a bad range."""
    reads: dict[Read, set[str]] = field(default_factory=dict)
    """For each operand of the float model that it applies to, the quantised modules that read it there."""
    low: float = 0
    high: float = 0
    """With `low`, the range of the float values."""
    is_masked: bool = False
    has_range_of_input: bool = False
    recalibrated: Grid = field(init=False)
    table_steps: tuple[TensorNode, ...] = ()
    """If it is a TABLE's result, the float operators that the table stands for, if they are known."""

    @property
    def in_16_bits(self) -> Grid:
        """The grid that it would have with 16-bit activations."""
        return sixteen_bit_grid(self.low, self.high, ADVISED_EPSILON)

    @property
    def readers(self) -> set[str]:
        """The modules that would still round it if `module` were left in float."""
        return {self.maker}.union(*self.reads.values()) - {self.module}

    def values(self, float_run: Tensors) -> Array:
        """Those of `shown`. What is masked or not finite lies at an end of the grid."""
        array, grid = float_run[self.shown.key].array(), self.rounding.grid
        return np.where(np.abs(array) < MASKED, array, np.where(array > 0, grid.high, grid.low)).astype(np.float32)


class Simulation:
    """Takes the roundings in running order, those that the studied output is read through, and some float runs."""

    def __init__(
        self,
        flow: TensorGraph,
        roundings: Sequence[Rounding],
        constants: Sequence[RoundedConstant],
        output: tuple[int, Sequence[Rounding]],
        float_runs: Sequence[Tensors],
    ) -> None:
        self.activations = {each: Activation(each, _past_fused_clamp(each)) for each in roundings}
        self.weights: dict[RoundedConstant, str] = {}
        """The module that each is due to."""
        self._constants = {read: each for each in constants for read in each.reads}
        self._numbers: dict[Read, tuple[str, Array]] = {}
        """For each single number that 16 bits would round, its module and its rounded value."""
        self._computed_in_integers = {each.node for each in roundings if not each.is_conversion}
        position, parents = output
        for parent in parents:
            if parent.node is flow.outputs[position]:
                self._add_read(parent, Read(None, position), set())
        self._follow(flow.outputs[position], parents, set())
        # A conversion is due to the module that reads it, so readers come first.
        for activation in reversed(self.activations.values()):
            rounding = activation.rounding
            activation.maker = activation.module = _maker(self.activations[_pooled(rounding) or rounding])
            is_quantised_work = not rounding.is_conversion
            self._follow(rounding.node, rounding.parents, {activation.maker} if is_quantised_work else set())
        for activation in self.activations.values():
            _calibrate(activation, float_runs)
            rounding = activation.rounding
            if is_activation_table(rounding.quantised) and len(rounding.parents) == 1:
                activation.table_steps = elementwise_steps(rounding.parents[0].node, rounding.node)
            shared = _shares_range_with(activation.rounding)
            activation.has_range_of_input = shared is not None and not activation.rounding.is_conversion
            if pooled := _pooled(rounding):
                activation.recalibrated = self.activations[pooled].recalibrated
            if shared and (activation.rounding.is_conversion or self.activations[shared].recalibrated != shared.grid):
                activation.module = self.activations[shared].module
        self.modules = list(
            dict.fromkeys([*(each.module for each in self.activations.values()), *self.weights.values()])
        )
        """Those that round anything, in running order."""

    def readers(self, module: str) -> list[str]:
        """The other modules that would round its results again if it were mended."""
        found = {reader for each in self.activations.values() if each.module == module for reader in each.readers}
        return [each for each in self.modules if each in found]

    def alone(self, module: str) -> Changes:
        """Only this module is quantised."""
        own = [each for each in self.activations.values() if each.module == module]
        grids = ((read, (each.rounding.grid,)) for each in own for read in each.reads)
        tables = [table for each in own for table in self.table_alone(each).tables]
        return Changes(self._operands(grids, self._weights_of(module)), tables)

    def weights_alone(self, module: str) -> Changes:
        """Only this module's constants are rounded."""
        return Changes(self._operands((), self._weights_of(module)))

    def table_alone(self, activation: Activation) -> Changes:
        """Only this result's 16-bit TABLE interpolates, if it has one. Another module's bad range is not its fault."""
        if not activation.table_steps or not is_wide_table(activation.rounding.quantised):
            return Changes({})
        operand = self.operand_of(activation)
        grid = operand.rounding.grid if operand.module == activation.module else operand.recalibrated
        return Changes({}, [Interpolation(activation.table_steps, grid, activation.rounding.grid)])

    def operand_of(self, table: Activation) -> Activation:
        """What a TABLE reads."""
        return self.activations[table.rounding.parents[0]]

    def mended(self, modules: Collection[str], in_16_bits: bool = False) -> Changes:
        """All is as in the quantised model, but these modules are in float, or else have 16-bit activations."""

        def is_mended(each: Activation) -> bool:
            return each.module in modules or each.maker in modules

        def grids(each: Activation, readers: set[str]) -> tuple[Grid, ...]:
            if not is_mended(each):
                return (each.rounding.grid,)
            is_read = not {each.maker, *readers} <= {*modules}
            return (each.recalibrated,) if is_read else (each.in_16_bits,) if in_16_bits else ()

        activations = self.activations.values()
        tables = []
        for each in (each for each in activations if each.table_steps):
            operand = self.operand_of(each)
            if is_mended(each) and in_16_bits:
                tables.append(Interpolation(each.table_steps, operand.in_16_bits, each.in_16_bits))
            elif not is_mended(each) and is_wide_table(each.rounding.quantised):
                grid = operand.recalibrated if is_mended(operand) else operand.rounding.grid
                tables.append(Interpolation(each.table_steps, grid, each.rounding.grid))
        reads = ((read, grids(each, readers)) for each in activations for read, readers in each.reads.items())
        weights = [
            each for each, owner in self.weights.items() if owner not in modules or (in_16_bits and each.is_weights)
        ]
        numbers = {read: number for read, (owner, number) in self._numbers.items() if in_16_bits and owner in modules}
        return Changes(self._operands(reads, weights) | numbers, tables)

    def _weights_of(self, module: str) -> list[RoundedConstant]:
        return [constant for constant, owner in self.weights.items() if owner == module]

    def _operands(
        self, grids: Iterable[tuple[Read, tuple[Grid, ...]]], weights: list[RoundedConstant]
    ) -> dict[Read, tuple[Grid, ...] | Array]:
        in_turn: dict[Read, tuple[Grid, ...]] = {}
        for read, more in grids:
            if more:
                in_turn[read] = in_turn.get(read, ()) + more
        return {**in_turn, **{read: constant.values for constant in weights for read in constant.reads}}

    def _follow(self, result: TensorNode, parents: Sequence[Rounding], makers: set[str]) -> None:
        """Goes back through the float operators that give a result, to what they read. Float work has no `makers`."""
        ends = {parent.node for parent in parents}
        if result in ends:
            return

        def is_inner(node: TensorNode) -> bool:
            return node not in ends and node not in self._computed_in_integers

        for node in [result, *filter(is_inner, upstream([result], is_inner))]:
            for position, operand in node.operands.items():
                for parent in parents:
                    if parent.node is operand:
                        self._add_read(parent, Read(node, position), makers)
                read, module = Read(node, position), min(makers, default=_operator_module(node))
                if read in self._constants:
                    self.weights.setdefault(self._constants[read], module)
                if makers and (number := number_in_16_bits(node, operand, ADVISED_EPSILON)) is not None:
                    self._numbers.setdefault(read, (module, number))

    def _add_read(self, rounding: Rounding | None, read: Read, readers: set[str]) -> None:
        while rounding is not None:
            self.activations[rounding].reads.setdefault(read, set()).update(readers)
            rounding = rounding.previous


def _maker(activation: Activation) -> str:
    rounding = activation.rounding
    node, quantised = rounding.node, rounding.quantised
    if rounding.is_conversion:
        if readers := set().union(*activation.reads.values()):
            return min(readers)
        return _operator_module(next((each for each in [*node.readers, node] if each.module is not None), quantised))
    # The exporter gives a TABLE no module.
    choices = (node, quantised) if is_activation_table(quantised) else (quantised, node)
    work = quantised.operands[0] if quantised.name == "RESCALE" and quantised.operands[0].operator else quantised
    return _operator_module(next((each for each in choices if each.module is not None), work))


def _operator_module(node: TensorNode) -> str:
    """Without debug info, each operator is a module of its own."""
    if node.module is not None:
        return node.module
    # Each delegate numbers its nodes afresh.
    is_first = node.graph.is_method or " delegate " not in node.graph.id or node.graph.id.endswith(" delegate 0")
    return f"{node.name} {node.node_id if is_first else f'{node.graph.id}/{node.node_id}'}".strip()


def _past_fused_clamp(rounding: Rounding) -> TensorNode:
    readers = rounding.node.past_layouts()
    is_clamped = len(readers) == 1 and readers[0].name == "CLAMP"
    is_still_clamped = any(each.name == "CLAMP" for each in rounding.quantised.past_layouts())
    return readers[0] if is_clamped and not is_still_clamped else rounding.node


def _pooled(rounding: Rounding) -> Rounding | None:
    """The quantised result that it averages. ExecuTorch gives a pool the setting of its input, whatever its own."""
    is_pool = rounding.quantised.name == "AVG_POOL2D" and len(rounding.parents) == 1
    return rounding.parents[0] if is_pool and not rounding.parents[0].is_conversion else None


def _shares_range_with(rounding: Rounding) -> Rounding | None:
    """The quantiser gives a pool's result its input's range, and repeats a range on both sides of a CPU call."""
    if len(rounding.parents) != 1 or not (rounding.quantised.name == "AVG_POOL2D" or rounding.is_conversion):
        return None
    (parent,) = rounding.parents
    has_same_step = math.isclose(parent.grid.step, rounding.grid.step, rel_tol=_SAME_STEP)
    is_same = has_same_step and parent.grid[1:] == rounding.grid[1:]
    return parent if is_same or rounding.quantised.name == "AVG_POOL2D" else None


def _calibrate(activation: Activation, float_runs: Sequence[Tensors]) -> None:
    key = activation.shown.key
    arrays = [activation.values(run) for run in float_runs if key in run]
    activation.low, activation.high = (
        min(float(each.min()) for each in arrays),
        max(float(each.max()) for each in arrays),
    )
    activation.is_masked = any(run[key].array().min() < -MASKED for run in float_runs if key in run)
    grid = activation.rounding.grid
    fresh = grid.spanning(activation.low, activation.high)
    noise, fresh_noise = (sum(power(each.rounded(array) - array) for array in arrays) for each in (grid, fresh))
    activation.recalibrated = fresh if noise > _BADLY_CALIBRATED * fresh_noise else grid
