"""Finds by experiment the modules of a quantised model that hurt an output, and what mending them would gain."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from vgf_adapter.accuracy.causes import cause_of, place_of, table_cause
from vgf_adapter.accuracy.constants import RoundedConstant, rounded_constants
from vgf_adapter.accuracy.experiments import Changes, Tensors, changed_model, changed_outputs
from vgf_adapter.accuracy.grids import power
from vgf_adapter.accuracy.module_figures import Measured, module_figures, node_figures, with_harms
from vgf_adapter.accuracy.output_errors import PooledError
from vgf_adapter.accuracy.quantiser_settings import quantiser_settings
from vgf_adapter.accuracy.roundings import Rounding, Roundings, find_roundings
from vgf_adapter.accuracy.samples import on_every_core
from vgf_adapter.accuracy.simulation import Activation, Simulation
from vgf_adapter.accuracy.tensor_graph import TensorGraph, TensorNode, is_activation_table
from vgf_adapter.analysis.numerics import Blame, Cause, Numerics
from vgf_adapter.execution.runner import Progress
from vgf_adapter.execution.statistics import decibels
from vgf_adapter.ir.arrays import Array

_GOOD_DB = 20.0
"""Unless a gate says otherwise, the search goes on while the output is below this."""
_MARGIN_DB = 1.0
"""The search aims this far above a gate, since it sees few samples."""
_MOST_WEIGHED = 8
"""For this many culprits, an experiment tells the harm of the weights and of a table from the rest."""
_REPRODUCED_DB = 3.0
_CHANCE_DB = 17.4
"""Two sets of n errors from one source differ in power by up to this over the root of n, 19 times in 20."""
_EXACT_DB = 100.0
"""A higher SQNR only shows how float itself rounds."""
_CONFIRMED_SHARE = 0.7
"""The samples of the search are those that were hurt most, so all together may show only this share of the gain."""
_MOST_AT_ONCE = 8
"""Each experiment writes the model to the temporary folder."""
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


def with_blame(numerics: Numerics, evidence: Evidence, min_sqnr_db: float | None, progress: Progress) -> Numerics:
    """Adds the figures of the modules, the culprits and their causes. `min_sqnr_db` is the gate, if there is one."""
    graphs = evidence.reference, evidence.measured
    float_run = evidence.float_runs[evidence.chosen.searched[0]]
    constants = rounded_constants(*graphs, evidence.quantised_run)
    runs = float_run, evidence.quantised_run
    roundings = find_roundings(graphs, runs, constants, lambda share: progress(0.15 * share))
    if not roundings.found:
        note = "no module was blamed, since no quantised tensor is like any of the float model"
        return replace(numerics, notes=(*numerics.notes, note))

    study = _Study(evidence, roundings, constants)
    study.measure_harms(lambda share: progress(0.15 + 0.45 * share))
    study.find_culprits(min_sqnr_db, lambda share: progress(0.6 + 0.35 * share))
    blame = study.blame()
    figures = {
        rounding.quantised: Measured(activation.maker, _sqnr_db(activation, float_run, rounding.values))
        for rounding, activation in study.simulation.activations.items()
    }
    modules = module_figures(evidence.measured, figures)
    modules = with_harms(modules, study.harms, study.signal(evidence.chosen.searched))
    return replace(
        numerics,
        modules=tuple(modules),
        nodes=node_figures(evidence.measured, figures, modules),
        culprits=tuple(study.culprits),
        worst_module=study.culprits[0] if study.culprits else None,
        sqnr_db_if_mended=study.mended_db if study.culprits and blame.reproduced else None,
        blame=blame,
    )


class _Study:
    """The experiments on one output. Noise is the power of its error."""

    def __init__(self, evidence: Evidence, roundings: Roundings, constants: Sequence[RoundedConstant]) -> None:
        self._evidence, self._roundings = evidence, roundings
        self._searched, self._confirmed = evidence.chosen
        output, own_output = evidence.outputs
        read_through, runs = (output, roundings.output_parents[own_output]), list(evidence.float_runs.values())
        self.simulation = Simulation(evidence.reference, roundings.found, constants, read_through, runs)
        self._modelled_db = self.mended_db = self._confirm(self.simulation.mended(()))
        noise = sum(evidence.error.noises[index] for index in self._confirmed)
        self._measured_db = decibels(self.signal(self._confirmed), noise)
        value_count = sum(run[evidence.reference.runner.outputs[output]].size for run in self._runs(self._confirmed))
        tolerance_db = max(_REPRODUCED_DB, _CHANCE_DB / math.sqrt(value_count))
        self._is_reproduced = abs(self._modelled_db - self._measured_db) <= tolerance_db
        self.harms: dict[str, float] = {}
        self.culprits: list[str] = []

    def signal(self, samples: Sequence[int]) -> float:
        return sum(self._evidence.error.signals[index] for index in samples)

    def measure_harms(self, progress: Progress) -> None:
        def harm(module: str) -> float:
            return self._noise(self.simulation.alone(module), self._searched)

        modules = self.simulation.modules
        for module, noise in zip(modules, on_every_core(harm, modules, _MOST_AT_ONCE), strict=True):
            self.harms[module] = noise
            progress(len(self.harms) / len(modules))

    def find_culprits(self, min_sqnr_db: float | None, progress: Progress) -> None:
        # An error that only the experiments have is no module's fault.
        invented_db = 0 if self._is_reproduced else max(self._measured_db - self._modelled_db, 0)
        if invented_db > _CLEAR_GAIN_DB:
            return
        experiments = itertools.count(1)

        def noise(mended: frozenset[str]) -> float:
            made = next(experiments)
            # How many it will take is not known.
            progress(made / (made + len(self.harms) / 4))
            return self._noise(self.simulation.mended(mended), self._searched)

        search = CulpritSearch(self.harms, self.simulation.readers, noise)
        good_db = _GOOD_DB if min_sqnr_db is None else min_sqnr_db
        searched_db = decibels(self.signal(self._searched), search.noise(frozenset()))
        lacking_db = good_db - min(searched_db, self._modelled_db)
        # Passing a gate is worth mending for, even if it takes no clear gain.
        is_for_gate = min_sqnr_db is not None and self._modelled_db < min_sqnr_db
        least_gain_db = min(good_db - self._modelled_db, _CLEAR_GAIN_DB) if is_for_gate else _CLEAR_GAIN_DB
        goal_db = lacking_db + _MARGIN_DB if is_for_gate else max(lacking_db, _CLEAR_GAIN_DB)
        found = search.culprits(lacking_db, goal_db)
        confirm = cache(lambda mended: self._confirm(self.simulation.mended(mended)))
        if found and is_for_gate:
            # The other samples may be hurt elsewhere.
            found = search.widened(found, lambda mended: confirm(mended) >= good_db)
        if found and confirm(frozenset(found)) - self._modelled_db - invented_db >= _CONFIRMED_SHARE * least_gain_db:
            self.culprits, self.mended_db = found, confirm(frozenset(found))

    def blame(self) -> Blame:
        reference, measured, _, error, *_ = self._evidence
        simulation, culprits, reproduced = self.simulation, self.culprits, self._is_reproduced
        parting = None if reproduced else self._parting()
        raised = [each for each in simulation.activations.values() if not culprits or each.module in culprits]
        can_be_raised = reproduced and any(each.rounding.grid.bits <= 8 for each in raised)
        in_16_bits = simulation.mended(culprits or simulation.modules, in_16_bits=True)
        tables = [each for each in raised if is_activation_table(each.rounding.quantised)]
        at_outputs = [rounding for parents in self._roundings.output_parents for rounding in parents]
        settings = quantiser_settings(culprits, simulation, reference, at_outputs)
        has_modules = reference.has_modules or measured.has_modules
        return Blame(
            output=error.output.position,
            samples=tuple(self._searched),
            measured_sqnr_db=self._measured_db,
            modelled_sqnr_db=self._modelled_db,
            reproduced=reproduced,
            parts_at=place_of(parting[0]) if parting else None,
            parts_in=parting[1] if parting else None,
            sqnr_db_in_16_bits=self._confirm(in_16_bits) if can_be_raised else None,
            has_unmodelled_tables=not all(each.table_steps for each in tables),
            causes=tuple(map(self._cause, culprits)),
            settings=settings if culprits and has_modules else None,
        )

    def _cause(self, module: str) -> Cause:
        left = self.signal(self._searched) / _ratio(self.mended_db)
        harm = self.harms[module]
        far_worse = [each for each in self.culprits if harm < min(self.harms[each] / _ratio(_CLEAR_GAIN_DB), 2 * left)]
        simulation, runs = self.simulation, self._runs(self._searched)
        is_weights = None
        if module in self.culprits[:_MOST_WEIGHED]:
            for own in (each for each in simulation.activations.values() if each.module == module and not far_worse):
                changes = simulation.table_alone(own)
                if changes.tables and self._noise(changes, self._searched) > harm / 2:
                    return table_cause(own, simulation, runs)
            if module in simulation.weights.values():
                is_weights = self._noise(simulation.weights_alone(module), self._searched) > harm / 2
        return cause_of(module, far_worse, is_weights, simulation, runs)

    def _parting(self) -> tuple[TensorNode, str | None]:
        """The quantised result from which on the experiments' error is of another size, and its module."""
        output = self._evidence.outputs[1]
        last, lost = self._roundings.output_parents[output], self._roundings.first_lost[output]
        if lost or not last:
            node = lost or self._evidence.measured.outputs[output]
            return node, node.module
        gaps = self._gaps_db()
        found = max(last, key=gaps.__getitem__)
        least_db = max(gaps[found], _REPRODUCED_DB) / 2
        while wide := [parent for parent in found.parents if gaps[parent] > least_db]:
            found = max(wide, key=gaps.__getitem__)
        if found.first_lost:
            return found.first_lost, found.first_lost.module
        return found.quantised, self.simulation.activations[found].maker

    def _gaps_db(self) -> dict[Rounding, float]:
        """How far each tensor's SQNR in the experiments is from that in the quantised run."""
        activations, (run,) = self.simulation.activations, self._runs(self._searched[:1])
        with changed_model(self._evidence.reference, self.simulation.mended(())) as runner:
            inputs = [run[key].array() for key in runner.inputs]
            arrays = runner.compute(inputs, [rounding.node.key for rounding in activations])
        gaps = {}
        for (rounding, activation), array in zip(activations.items(), arrays, strict=True):
            both = rounding.values, rounding.grid.rounded(array)
            measured_db, modelled_db = (min(_sqnr_db(activation, run, each), _EXACT_DB) for each in both)
            gaps[rounding] = abs(measured_db - modelled_db)
        return gaps

    def _runs(self, samples: Sequence[int]) -> list[Tensors]:
        return [self._evidence.float_runs[index] for index in samples]

    def _noise(self, changes: Changes, samples: Sequence[int]) -> float:
        graph, output, runs = self._evidence.reference, self._evidence.outputs[0], self._runs(samples)
        noise = 0.0
        for run, found in zip(runs, changed_outputs(graph, changes, output, runs), strict=True):
            wanted = run[graph.runner.outputs[output]].array()
            is_finite = np.isfinite(wanted)
            noise += power(found[is_finite] - wanted[is_finite])
        # Rounding one module alone can make another divide by zero.
        return noise if math.isfinite(noise) else self.signal(samples)

    def _confirm(self, changes: Changes) -> float:
        return decibels(self.signal(self._confirmed), self._noise(changes, self._confirmed))


def _sqnr_db(activation: Activation, float_run: Tensors, values: Array) -> float:
    rounding = activation.rounding
    wanted = float_run[rounding.node.key].array()
    if activation.shown is not rounding.node or activation.is_masked:
        # What a fused ReLU or a mask cuts off is no error.
        kept = activation.values(float_run)
        wanted = np.clip(wanted, kept.min(), kept.max())
    noise = power(values - wanted)
    return decibels(power(wanted), noise) if noise else math.inf


_CLEAR_GAIN_DB = 10.0
"""Culprits stand out if mending them gains this much."""
_FEW = 2
"""One module, or one with its reader, always counts as standing out."""
_STANDING_OUT = 1 / 4
_WORTH_MENDING = 3 / 4
"""The share of the modules that may be culprits, when the output is good enough already and when it is not."""
_LEAST_LARGE_MODEL = 16
"""Of fewer modules than this, no more than a few can be said to stand out."""
_OPTIMISM = 0.75
"""Modules are not worth an experiment if they do less than this share of the harm that must go."""
_PATIENCE = 6
"""When this many modules in a row cannot be spared, those that do more harm are not tried."""


def _ratio(figure_db: float) -> float:
    """Of two powers."""
    return float(10 ** (figure_db / 10))


class CulpritSearch:
    """`harms` has the noise that each module makes alone, and `noise` tells what is left when some are mended.

    Noises add up only roughly, and a module's result stays rounded until its `readers` are mended too. So the harms
    only say what to try: the worst modules with all their readers, less each one that an experiment shows to be spare.
    """

    def __init__(
        self,
        harms: Mapping[str, float],
        readers: Callable[[str], list[str]],
        noise: Callable[[frozenset[str]], float],
    ) -> None:
        self._harms = harms
        self._ranked = sorted(harms, key=lambda module: -harms[module])
        self._readers = readers
        self.noise = cache(noise)

    def culprits(self, lacking_db: float, goal_db: float) -> list[str]:
        """The worst first, or none if the error is spread.

        `lacking_db` is the gain that would make the output good, and `goal_db` the one that more than a few must give.
        """
        present, count = self.noise(frozenset()), len(self._harms)
        clearly_less, goal = present / _ratio(_CLEAR_GAIN_DB), present / _ratio(goal_db)
        few = self._fewest(clearly_less, _FEW)
        if few and self.noise(frozenset(few)) <= present / _ratio(lacking_db):
            return few
        is_large_and_poor = count >= _LEAST_LARGE_MODEL and lacking_db > 0
        most = max(int(count * (_WORTH_MENDING if is_large_and_poor else _STANDING_OUT)), len(few) + 1 if few else 0)
        return self._fewest(goal, most) or few or self._fewest(max(goal, clearly_less), most)

    def widened(self, culprits: list[str], is_enough: Callable[[frozenset[str]], bool]) -> list[str]:
        """The culprits with as few of the next worst modules as are enough. If too many would be, none is added."""
        share = _WORTH_MENDING if len(self._harms) >= _LEAST_LARGE_MODEL else _STANDING_OUT
        others = [module for module in self._ranked if module not in culprits]
        others = others[: max(int(len(self._harms) * share) - len(culprits), 0)]
        if is_enough(frozenset(culprits)):
            return culprits
        counts = range(len(others) + 1)
        count = bisect.bisect_left(counts, True, key=lambda n: is_enough(frozenset(culprits + others[:n])))
        return (
            [module for module in self._ranked if module in culprits + others[:count]] if count in counts else culprits
        )

    def _fewest(self, goal: float, most: int) -> list[str]:
        """Empty if no more than `most` modules bring the noise down to the goal."""
        worst = self._ranked[:most]
        least_share = _OPTIMISM * (1 - goal / (self.noise(frozenset()) or 1))
        if sum(self._harms[module] for module in worst) < least_share * sum(self._harms.values()):
            return []

        def with_readers(count: int) -> frozenset[str]:
            return frozenset(worst[:count]).union(*map(self._readers, worst[:count]))

        if not worst or self.noise(with_readers(len(worst))) > goal:
            return []
        counts = range(1, len(worst))
        chosen = with_readers(1 + bisect.bisect_left(counts, True, key=lambda n: self.noise(with_readers(n)) <= goal))
        needed = needed_in_a_row = 0
        for module in reversed([module for module in self._ranked if module in chosen]):
            if needed > most or needed_in_a_row == _PATIENCE:
                break
            if self._harms[module] <= 2 * goal and self.noise(chosen - {module}) <= goal:
                chosen, needed_in_a_row = chosen - {module}, 0
            else:
                needed, needed_in_a_row = needed + 1, needed_in_a_row + 1
        return [module for module in self._ranked if module in chosen] if len(chosen) <= most else []
