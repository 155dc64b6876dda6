"""Finds by experiment the modules of a quantised model that hurt an output, and what mending them would gain."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.causes import cause_of, place_of
from vgf_adapter.accuracy.culprit_search import CLEAR_GAIN, Search
from vgf_adapter.accuracy.experiments import Changes, Tensors, changed_outputs
from vgf_adapter.accuracy.grids import power
from vgf_adapter.accuracy.integer_tensors import is_activation_table
from vgf_adapter.accuracy.module_figures import Measured, module_figures, node_figures, with_harms
from vgf_adapter.accuracy.output_errors import PooledError
from vgf_adapter.accuracy.rounded_constants import rounded_constants
from vgf_adapter.accuracy.roundings import Roundings, find_roundings
from vgf_adapter.accuracy.samples import on_every_core
from vgf_adapter.accuracy.simulation import Activation, Simulation
from vgf_adapter.accuracy.tensor_graph import Node, TensorGraph
from vgf_adapter.analysis.numerics import Blame, Numerics, QuantiserSettings
from vgf_adapter.execution.runner import Progress
from vgf_adapter.execution.statistics import decibels

GOOD_SQNR_DB = 20.0
"""Unless a gate says otherwise, the search goes on while the output is below this."""
_REPRODUCED_DB = 3.0
_LEAST_CONFIRMED_GAIN = CLEAR_GAIN / 1.5
"""The samples of the search are those that were hurt most, so all together may gain a little less."""
_SEARCHED_ELEMENTS = 1 << 22
_MOST_SEARCHED, _MOST_CONFIRMED, _LEAST_CONFIRMED = 4, 16, 8


class Chosen(NamedTuple):
    """The indices of the samples that experiments are made on."""

    searched: list[int]
    """The worst first."""
    confirmed: list[int]
    """They stand for all, and the gains are measured on them."""


def choose_samples(flow: TensorGraph, error: PooledError, usable: Sequence[int]) -> Chosen:
    """A larger model gets fewer. Those for the search are picked in proportion to their noise."""
    ranked = sorted(usable, key=lambda index: -error.noises[index])
    affordable = _SEARCHED_ELEMENTS // max(sum(node.size for node in flow.nodes), 1)
    count = min(max(affordable, 1), _MOST_SEARCHED)
    running = np.cumsum([error.noises[index] for index in ranked])
    places = np.searchsorted(running, running[-1] * np.arange(count) / count)
    searched = ranked if len(ranked) <= count else [ranked[place] for place in dict.fromkeys(places.tolist())]
    count = min(max(affordable, _LEAST_CONFIRMED), _MOST_CONFIRMED, len(ranked))
    return Chosen(searched, [ranked[(2 * part + 1) * len(ranked) // (2 * count)] for part in range(count)])


class Evidence(NamedTuple):
    """What the experiments start from."""

    reference: TensorGraph
    measured: TensorGraph
    outputs: tuple[int, int]
    """The position of the studied output in each."""
    error: PooledError
    chosen: Chosen
    float_runs: Mapping[int, Tensors]
    """Every tensor, on each chosen sample."""
    quantised_run: Tensors
    """The same, on the first sample of the search."""


def with_blame(numerics: Numerics, evidence: Evidence, good_db: float, progress: Progress) -> Numerics:
    """Adds the figures of the modules, the culprits and their causes."""
    reference, measured, (output, own_output), error, chosen, float_runs, quantised_run = evidence
    float_run = float_runs[chosen.searched[0]]
    constants = rounded_constants(reference, measured)
    roundings = find_roundings(
        (reference, measured), (float_run, quantised_run), constants, lambda share: progress(0.15 * share)
    )
    if not roundings.found:
        note = "no module was blamed, since no quantised tensor is like any of the float model"
        return replace(numerics, notes=(*numerics.notes, note))
    read_through = output, roundings.output_parents[own_output]
    simulation = Simulation(reference, roundings.found, constants, read_through, list(float_runs.values()))
    lab = _Experiments(evidence)

    harms: dict[str, float] = {}
    alone = on_every_core(lambda module: lab.noise(simulation.alone([module]), chosen.searched), simulation.modules)
    for module, noise in zip(simulation.modules, alone, strict=True):
        harms[module] = noise
        progress(0.15 + 0.45 * len(harms) / len(simulation.modules))
    signal = sum(error.signals[index] for index in chosen.searched)
    acceptable = signal / 10 ** (good_db / 10)
    culprits = _search(simulation, harms, lab, acceptable, lambda share: progress(0.6 + 0.3 * share))

    measured_db = lab.sqnr(sum(error.noises[index] for index in chosen.confirmed))
    modelled_db = lab.confirm(simulation.mended(()))
    mended_db = lab.confirm(simulation.mended(culprits)) if culprits else modelled_db
    if mended_db - modelled_db < 10 * math.log10(_LEAST_CONFIRMED_GAIN):
        culprits = []
    progress(0.95)
    reproduced = abs(modelled_db - measured_db) <= _REPRODUCED_DB
    raised = [each for each in simulation.activations.values() if not culprits or each.module in culprits]
    has_8_bits = any(each.rounding.grid.bits <= 8 for each in raised)
    in_16_bits = simulation.mended(culprits or simulation.modules, in_16_bits=True)
    parting = None if reproduced else _parting(roundings, simulation, measured.outputs[own_output], own_output)

    runs = [float_runs[index] for index in chosen.searched]
    left = signal / 10 ** (mended_db / 10)
    causes = []
    for module in culprits:
        far_worse = [other for other in culprits if harms[module] < min(harms[other] / CLEAR_GAIN, 2 * left)]
        causes.append(cause_of(module, far_worse, simulation, runs))
    has_modules = reference.has_modules or measured.has_modules
    blame = Blame(
        output=error.output.position,
        samples=tuple(chosen.searched),
        measured_sqnr_db=measured_db,
        modelled_sqnr_db=modelled_db,
        reproduced=reproduced,
        parts_at=place_of(parting[0]) if parting else None,
        parts_in=parting[1] if parting else None,
        sqnr_db_in_16_bits=lab.confirm(in_16_bits) if reproduced and has_8_bits else None,
        has_tables=any(is_activation_table(each.rounding.quantised) for each in raised),
        causes=tuple(causes),
        settings=_settings(culprits, simulation, reference) if culprits and has_modules else None,
    )
    figures = {each.rounding.quantised: _measured(each, float_run) for each in simulation.activations.values()}
    modules = with_harms(module_figures(measured, figures), harms, signal)
    return replace(
        numerics,
        modules=tuple(modules),
        nodes=node_figures(measured, figures, modules),
        culprits=tuple(culprits),
        worst_module=culprits[0] if culprits else None,
        sqnr_db_if_mended=mended_db if culprits and reproduced else None,
        blame=blame,
    )


class _Experiments:
    """Measures the noise in the studied output."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def noise(self, changes: Changes, samples: Sequence[int]) -> float:
        flow, output = self.evidence.reference, self.evidence.outputs[0]
        runs = [self.evidence.float_runs[index] for index in samples]
        noise = 0.0
        for run, found in zip(runs, changed_outputs(flow, changes, output, runs), strict=True):
            wanted = run[flow.runner.outputs[output]].array()
            noise += power((found - wanted)[np.isfinite(wanted)])
        # Rounding one module alone can make another divide by zero.
        return noise if math.isfinite(noise) else sum(self.evidence.error.signals[index] for index in samples)

    def sqnr(self, noise: float) -> float:
        return decibels(sum(self.evidence.error.signals[index] for index in self.evidence.chosen.confirmed), noise)

    def confirm(self, changes: Changes) -> float:
        return self.sqnr(self.noise(changes, self.evidence.chosen.confirmed))


def _search(
    simulation: Simulation, harms: Mapping[str, float], lab: _Experiments, acceptable: float, progress: Progress
) -> list[str]:
    made = 0

    def noise(mended: frozenset[str]) -> float:
        nonlocal made
        made += 1
        # How many it will take is not known.
        progress(made / (made + len(harms) / 4))
        return lab.noise(simulation.mended(mended), lab.evidence.chosen.searched)

    return Search(harms, simulation.readers, noise).culprits(acceptable)


def _parting(roundings: Roundings, simulation: Simulation, result: Node, output: int) -> tuple[Node, str | None]:
    """The quantised result that the float model with its roundings accounts for least, and its module."""
    if lost := roundings.first_lost[output]:
        return lost, lost.module
    worst = max(roundings.found, key=lambda each: each.unexplained)
    if not worst.unexplained:
        return result, result.module
    if worst.first_lost:
        return worst.first_lost, worst.first_lost.module
    return worst.quantised, simulation.activations[worst].maker


def _measured(activation: Activation, float_run: Tensors) -> Measured:
    rounding = activation.rounding
    wanted = float_run[rounding.node.key].array()
    # What a fused ReLU or a mask would cut off is no error.
    is_cut = (wanted < rounding.grid.low) & (activation.shown is not rounding.node or activation.is_masked)
    wanted = np.where(is_cut, rounding.grid.low, wanted)
    noise = power(rounding.values - wanted)
    return Measured(activation.maker, decibels(power(wanted), noise) if noise else math.inf)


def _settings(culprits: Sequence[str], simulation: Simulation, flow: TensorGraph) -> QuantiserSettings:
    own = [each for each in simulation.activations.values() if each.module in culprits]
    fused = [each.shown.module for each in own if each.shown.module not in simulation.modules]
    named = {module for module in [*culprits, *fused] if module}
    others = [module for module in simulation.modules if module not in culprits]

    def holders(module: str, among: Sequence[str] | set[str]) -> list[str]:
        return [outer for outer in among if module.startswith(f"{outer}.")]

    inner = {module for module in others if holders(module, named)}
    at_interface = any(
        each.rounding.node in flow.inputs or any(read.reader is None for read in each.reads) for each in own
    )
    return QuantiserSettings(_in_order(named, flow), _in_order(inner, flow), at_interface)


def _in_order(modules: set[str], flow: TensorGraph) -> tuple[str, ...]:
    places = {node.module: node.place for node in reversed(flow.nodes)}
    return tuple(sorted(modules, key=lambda module: (places.get(module, 0), module)))
