"""Works out what ExecuTorch's quantiser must be told, so that it mends the culprits as the experiments did."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from vgf_adapter.accuracy.roundings import Rounding
from vgf_adapter.accuracy.simulation import Simulation
from vgf_adapter.accuracy.tensor_graph import TensorGraph
from vgf_adapter.analysis.numerics import QuantiserSettings


def quantiser_settings(
    culprits: Sequence[str], simulation: Simulation, flow: TensorGraph, at_outputs: Collection[Rounding]
) -> QuantiserSettings:
    """`flow` is the float model, and `at_outputs` has the last roundings before its outputs."""
    own = [each for each in simulation.activations.values() if each.module in culprits]
    fused = [each.shown.module for each in own if each.shown.module not in simulation.modules]
    others = [module for module in simulation.modules if module not in culprits]
    named = {_outermost(module, others) for module in [*culprits, *fused] if module}
    inner = {module for module in others if any(_holds(outer, module) for outer in named)}
    return QuantiserSettings(
        modules=_in_order(named, flow),
        inner_modules=_in_order(inner, flow),
        interface=any(each.rounding.node in flow.inputs or each.rounding in at_outputs for each in own),
        has_16_bits=any(rounding.grid.bits > 8 for rounding in simulation.activations),
    )


def _outermost(module: str, quantised: Sequence[str]) -> str:
    """The largest module around this one that holds nothing that stays quantised.

    A module that only reshapes, such as a Flatten beside a pool, is in neither file, and would round the result again.
    """
    while (outer := module.rpartition(".")[0]) and not any(each == outer or _holds(outer, each) for each in quantised):
        module = outer
    return module


def _holds(outer: str, module: str) -> bool:
    return module.startswith(f"{outer}.")


def _in_order(modules: set[str], flow: TensorGraph) -> tuple[str, ...]:
    def first_place(module: str) -> int:
        inside = (node for node in flow.nodes if node.module == module or _holds(module, node.module or ""))
        return next((node.place for node in inside), 0)

    return tuple(sorted(modules, key=lambda module: (first_place(module), module)))
