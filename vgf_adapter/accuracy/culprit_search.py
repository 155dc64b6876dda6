"""Searches for the fewest modules that would mend an output. Noise is the power of the output's error."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Mapping
from functools import cache

CLEAR_GAIN_DB = 10.0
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


def ratio(decibels: float) -> float:
    """Of two powers."""
    return float(10 ** (decibels / 10))


class Search:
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
        clearly_less, goal = present / ratio(CLEAR_GAIN_DB), present / ratio(goal_db)
        few = self._fewest(clearly_less, _FEW)
        if few and self.noise(frozenset(few)) <= present / ratio(lacking_db):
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
