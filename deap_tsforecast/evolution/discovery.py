"""Letting the rate at which new lag sets are found drive the search."""

from dataclasses import dataclass
from typing import Any

from .._core import checks
from .halloffame import LagHallOfFame
from .population import lag_set
from .search import Search
from .selection import merit


@dataclass(frozen=True)
class DiscoveryDriven:
    """An `eaElitist` callback that acts when discoveries dry up (Novobilski & Kamangar's idea).

    A discovery is a lag set that is new to the run's `LagHallOfFame`, and a drought is a stretch
    with too few. The elite is spared, and the logbook's `renewed` counts who was replaced.

    :param action: What a drought brings. "restart" replaces the worst by random individuals,
        "mutate" mutates those with the champion's lags until their lags differ, and "stop" ends
        the run.
    :param patience: The length of a drought, in generations.
    :param rate: The most discoveries a generation that still count as a drought.
    :param share: The share of those individuals that is replaced or mutated.
    """

    action: str = "restart"
    patience: int = 5
    rate: float = 0.0
    share: float = 0.5

    def __post_init__(self) -> None:
        checks.one_of("action", self.action, ("restart", "mutate", "stop"))
        checks.whole("patience", self.patience)
        checks.number("rate", self.rate)
        checks.number("share", self.share, 0, 1)

    def start(self, search: Search) -> None:
        """Check the hall of fame, and catch up on a generation saved before this callback ran."""
        if not isinstance(search.halloffame, LagHallOfFame):
            raise ValueError("DiscoveryDriven needs a LagHallOfFame, passed as halloffame=")
        if search.logbook:
            self(search)

    def __call__(self, search: Search) -> None:
        record = search.logbook[-1]
        if self.action == "stop":
            if self._drought(search):
                search.stop = "discovery"
        elif "renewed" not in record:
            # Nothing would breed from newcomers to the last generation.
            due = self._drought(search) and search.generation < search.ngen
            record["renewed"] = self._renew(search) if due else 0
            record["nevals"] += record["renewed"]

    def _drought(self, search: Search) -> bool:
        logbook = search.logbook
        if len(logbook) <= self.patience:
            return False
        recent = [logbook[-back] for back in range(1, self.patience + 1)]
        found = sum(record["discoveries"] for record in recent)
        return found <= self.rate * self.patience and not any(r.get("renewed") for r in recent)

    def _renew(self, search: Search) -> int:
        toolbox, individuals, ranking = search.toolbox, search.individuals(), search.ranking()
        spared = set(ranking[: max(1, search.elite)].tolist())
        ruling = lag_set(individuals[ranking[0]])
        worst_first = sorted(
            range(len(individuals)), key=lambda at: merit(individuals[at].fitness.wvalues)
        )
        places = [at for at in worst_first if at not in spared]
        if self.action == "mutate":
            places = [at for at in places if lag_set(individuals[at]) == ruling]
        places = places[: round(self.share * len(places))]
        for at in places:
            individuals[at] = (
                toolbox.individual()
                if self.action == "restart"
                else _moved_on(toolbox, individuals[at], ruling)
            )
        search.replace(individuals)
        return len(places)


def _moved_on(toolbox: Any, individual: Any, ruling: frozenset[str], tries: int = 10) -> Any:
    """A mutant with other lags than `ruling`, if a few tries find one."""
    for _ in range(tries):
        (mutant,) = toolbox.mutate(toolbox.clone(individual))
        if lag_set(mutant) != ruling:
            break
    del mutant.fitness.values
    return mutant
