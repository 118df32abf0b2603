"""The state of one evolutionary run, and the step from one generation to the next."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from deap import base, tools

from .._core import checks
from .._core.arrays import Bits, Ints
from .._core.draws import uniforms
from ..formula.scoring import FormulaScorer
from .batching import scorer_of
from .dynamics import FIELDS, breeding_mean, describe
from .halloffame import LagHallOfFame, rescore_hall, update_hall
from .inheritance import DataInheritance
from .nsga2 import crowded_tournaments
from .population import Population, gather
from .select_dispatch import chooses_survivors, selected
from .selection import best_first

_NOBODY = np.empty(0, np.int64)


@dataclass(eq=False)
class Search:
    """A run of `eaElitist`, as its callbacks see it.

    `population`, `cases`, `logbook`, `halloffame` and the state of `random` are all that the next
    generation depends on. A callback may replace them, or end the run by setting `stop`.

    :param population: The individuals in the loop's own form; use `individuals` and `replace`.
    :param toolbox: As for `eaElitist`.
    :param cxpb: The chance that a pair of parents is crossed.
    :param mutpb: The chance that an offspring is mutated.
    :param ngen: The greatest number of generations.
    :param stats: A DEAP `Statistics`, or None.
    :param halloffame: A hall of fame, or None.
    :param elite: How many of the best go into the next generation unchanged.
    :param improvepb: The chance that an offspring goes through `toolbox.improve`.
    :param inheritance: A `DataInheritance`, or None.
    :param cases: Under inheritance, a bit for each stratum that each individual was scored on.
    :param logbook: The records so far.
    :param stop: None, or the reason to end the run.
    """

    population: Population
    toolbox: base.Toolbox
    cxpb: float
    mutpb: float
    ngen: int
    stats: Any = None
    halloffame: Any = None
    elite: int = 1
    improvepb: float = 0.1
    inheritance: DataInheritance | None = None
    cases: Bits | None = None
    logbook: tools.Logbook = field(default_factory=tools.Logbook)
    stop: str | None = None

    def __post_init__(self) -> None:
        for name in ("cxpb", "mutpb", "improvepb"):
            checks.number(name, getattr(self, name), 0, 1)
        checks.whole("ngen", self.ngen, 0)
        checks.whole("elite", self.elite, 0, len(self.population) - 1)
        if not isinstance(self.inheritance, DataInheritance | None):
            raise TypeError(f"inheritance must be a DataInheritance, not {self.inheritance!r}")
        if self.inheritance and not hasattr(getattr(self.toolbox, "scorer", None), "stratum_sizes"):
            raise ValueError("data inheritance needs a toolbox from formula_toolbox")
        self._scored_by = self._scoring()

    def _scoring(self) -> tuple[Any, int]:
        """What a callback can change a fitness by: `evaluate`, or an input that costs rows."""
        evaluate, scorer = getattr(self.toolbox, "evaluate", None), scorer_of(self.toolbox)
        return evaluate, scorer.rows if isinstance(scorer, FormulaScorer) else 0

    @property
    def generation(self) -> int:
        """The latest generation in the logbook; -1 before the first population is scored."""
        return self.logbook[-1]["gen"] if self.logbook else -1

    def individuals(self) -> list[Any]:
        """The population as DEAP individuals."""
        return self.population.individuals()

    def replace(self, individuals: list[Any]) -> None:
        """Continue from copies of these individuals, scored on all rows.

        :param individuals: The new population. A fitness that they bring is not relied on.
        """
        self.population = gather(individuals, self.toolbox)
        self._rescore_all()

    def _rescore_all(self) -> int:
        self.population, changed = self.population.rescored()
        if self.cases is not None:
            self.cases = np.full(len(self.population), self._all_cases)
        return changed

    def _catch_up(self) -> int:
        """Score again whatever another table or scorer may have scored; count who changed."""
        # A callback may have registered an operator or added a primitive.
        self.population = self.population.current()
        if self.logbook and self._scored_by == self._scoring():
            return 0
        self._scored_by = self._scoring()
        rescore_hall(self.halloffame, self.toolbox)
        if self.population.stale.all():
            return 0
        changed = self._rescore_all()
        if changed and self.logbook:
            # The next generation is to be compared with this one on the same terms.
            now = describe(self.population, self.ranking()[0], math.nan, None)
            self.logbook[-1].update(record=now["record"], adjusted=now["adjusted"])
        return changed

    def step(self) -> None:
        """Score the first population, or breed and score the next one; then record it."""
        changed, size = self._catch_up(), len(self.population)
        parents_mean, firsts, elite = math.nan, _NOBODY, None
        if self.logbook:
            parents_mean, firsts, elite = self._breed()
        elif self.inheritance:
            self.cases = np.where(self.population.stale, np.uint64(0), self._all_cases)
        stale = self.population.stale
        renewed = np.flatnonzero(stale)
        if self.inheritance and self.cases is not None:
            progress = (self.generation + 1) / max(1, self.ngen)
            count = len(self.population)
            self.cases[:count] = self.inheritance.inherit(
                self.cases[:count], firsts, stale, self._strata, progress
            )
        if len(renewed):
            self.population.evaluate(renewed, None if self.cases is None else self.cases[renewed])
        if elite is not None:
            self.population = self.population.join(elite)
        if len(self.population) > size:
            self.population, survivors = selected(self.population, self.toolbox, size)
            self.cases = None if self.cases is None else self.cases[survivors]
        if self.inheritance:
            self.rescore(
                best_first(self.population.wvalues)[: self.inheritance.champions + self.elite]
            )
        self._record(len(renewed) + changed, parents_mean)

    @property
    def _strata(self) -> int:
        return len(self.toolbox.scorer.stratum_sizes)

    @property
    def _all_cases(self) -> np.uint64:
        return np.uint64(2**self._strata - 1)

    def rescore(self, positions: Ints) -> None:
        """Score on all rows those at `positions` who were scored on a share of them."""
        if self.cases is not None:
            partial = positions[self.cases[positions] != self._all_cases]
            if len(partial):
                self.population = self.population.current()
                self.population.evaluate(partial)
                self.cases[partial] = self._all_cases

    def ranking(self) -> Ints:
        """The positions of the individuals scored on all rows, best first."""
        order = best_first(self.population.wvalues)
        return order if self.cases is None else order[self.cases[order] == self._all_cases]

    def _breed(self) -> tuple[float, Ints, Population | None]:
        """Replace the population by its unscored offspring, as `algorithms.varAnd` makes them.

        Return the parents' mean fitness, the first of each crossed pair, and those who live on.
        """
        population = self.population
        if chooses_survivors(self.toolbox.select):
            count, kept = len(population), np.arange(len(population))
            positions = crowded_tournaments(population.wvalues, population.sizes, count)
            offspring = population.take(positions)
        else:
            kept = self.ranking()[: self.elite]
            count = len(population) - len(kept)
            offspring, positions = selected(population, self.toolbox, count)
        elite = population.take(kept) if len(kept) else None
        parents_mean = breeding_mean(offspring)
        firsts = 2 * np.flatnonzero(uniforms(count // 2) < self.cxpb)
        offspring.mate(firsts)
        offspring.mutate(np.flatnonzero(uniforms(count) < self.mutpb))
        if hasattr(self.toolbox, "improve"):
            chosen = np.flatnonzero(uniforms(count) < self.improvepb)
            if len(chosen):
                offspring.improve(chosen)
        self.population = offspring
        if self.cases is not None:
            self.cases = self.cases[np.append(positions, kept)]
        return parents_mean, firsts, elite

    def _record(self, evaluations: int, parents_mean: float) -> None:
        population, ranking = self.population, self.ranking()
        previous = self.logbook[-1] if self.logbook else None
        record: dict[str, Any] = {"gen": self.generation + 1, "nevals": evaluations}
        record |= describe(population, ranking[0], parents_mean, previous)
        known = len(getattr(self.halloffame, "discovered", ()))
        if self.halloffame is not None:
            update_hall(
                self.halloffame, population if self.cases is None else population.take(ranking)
            )
        if isinstance(self.halloffame, LagHallOfFame):
            lag_sets = population.lag_sets()
            record["pbest"] = Counter(lag_sets)[lag_sets[ranking[0]]] / len(lag_sets)
            record["discoveries"] = len(self.halloffame.discovered) - known
        if self.stats is not None:
            for name, value in self.stats.compile(population.individuals()).items():
                if isinstance(value, dict):
                    # `Logbook.record` would write our fields over the chapter's own.
                    counts = {"gen": record["gen"], "nevals": evaluations}
                    self.logbook.chapters[name].record(**counts | value)
                else:
                    # The next record is computed from our fields, so they keep their names.
                    record[f"stats_{name}" if name in FIELDS else name] = value
        self.logbook.record(**record)
