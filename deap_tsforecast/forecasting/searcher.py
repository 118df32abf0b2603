"""Running a fit's searches: ordinary toolboxes, `eaElitist` and a `LagHallOfFame` each."""

import math
import random
import time
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from deap import base, tools
from tqdm import tqdm

from .._core.draws import seeded
from ..evolution.effects_toolbox import evolve_effects
from ..evolution.forecasting_toolbox import forecasting_toolbox
from ..evolution.halloffame import LagHallOfFame, SizeFront
from ..evolution.loop import eaElitist
from ..evolution.network_toolbox import network_toolbox
from ..evolution.pareto import selFront
from ..models.model import Model
from ..network.individual import TreeOfTrees
from ..parallel.pool import Pool
from ..series.cases import CaseTable
from ..series.features import Feature
from ..series.metrics import distribution_score
from .settings import Settings

_TOOLBOXES: dict[str, Callable[..., base.Toolbox]] = {
    "formula": forecasting_toolbox,
    "network": network_toolbox,
}


class Start(NamedTuple):
    """Where one run starts: its table, earlier survivors, and a linear model's inputs.

    A run that names a toolbox entry as its `mutation` hands in its whole front of formulas.
    `options` are keywords for the family's toolbox.
    """

    table: CaseTable
    survivors: Sequence[Any] = ()
    linear: Sequence[Feature] = ()
    mutation: str = ""
    options: Mapping[str, Any] = {}


class Run(NamedTuple):
    """The models of a run's hall of fame, best first; its best individuals; and its log."""

    models: list[Model]
    survivors: list[Any]
    logbook: tools.Logbook


def _sum_of(toolbox: base.Toolbox, features: Sequence[Feature]) -> list[Any]:
    """An individual that adds up the features, if the toolbox can spell it and weigh its terms."""
    scorer = getattr(toolbox, "scorer", None)
    if not features or getattr(scorer, "scaling", None) != "terms":
        return []
    room = (getattr(toolbox.mate, "keywords", {}).get("max_size", math.inf) + 1) / 3
    names = [own.name for own in features][: int(min(room, 16))]
    if not {"add", *names} <= toolbox.pset.mapping.keys():
        return []
    return [toolbox.decode(["add"] * (len(names) - 1) + names)]


def _carried(toolbox: base.Toolbox, survivor: Any) -> Any:
    """A copy for this toolbox, which may read as changes what the last one read as levels."""
    if isinstance(survivor, TreeOfTrees) and survivor.encoding != toolbox.encoding:
        return toolbox.decode(toolbox.encode(survivor))
    return toolbox.clone(survivor)


def _finished(toolbox: base.Toolbox, individual: Any, polishing_rounds: int) -> Model:
    """An individual's model, after whichever of `improve` and `prune` the toolbox has."""
    for operator in ["improve"] * polishing_rounds + ["prune"]:
        if hasattr(toolbox, operator):
            (individual,) = getattr(toolbox, operator)(toolbox.clone(individual))
    return toolbox.model(individual)


def _short_run(
    toolbox: base.Toolbox,
    mutation: str,
    first: list[Any],
    settings: Settings,
    generations: int,
    seconds: float | None,
) -> Run:
    """A run in which the entry `mutation` mutates, and the fittest of every size breed."""
    if not hasattr(toolbox, mutation):
        return Run([], [], tools.Logbook())
    toolbox, recipe, front = copy(toolbox), settings.recipe, SizeFront()
    toolbox.mutate = getattr(toolbox, mutation)
    toolbox.register("select", selFront)
    _, logbook = eaElitist(
        first + toolbox.population(n=settings.population - len(first)), toolbox,
        recipe.formula_cxpb,
        recipe.formula_mutpb, generations, halloffame=front, improvepb=recipe.improvepb,
        stagnation=max(8, generations // 3), max_time=seconds,
    )  # fmt: skip
    return Run([*map(toolbox.model, front)], [*front], logbook)


def _run(
    settings: Settings, family: str, generations: int, seconds: float | None, job: tuple[int, Start]
) -> Run:
    (seed, start), size, recipe = job, settings.population, settings.recipe
    with seeded(seed, private=settings.toolbox is None):
        toolbox = (settings.toolbox or partial(_TOOLBOXES[family], **start.options))(start.table)
        carried = [_carried(toolbox, own) for own in start.survivors]
        first = [*carried, *_sum_of(toolbox, start.linear)][:size]
        for individual in first:
            del individual.fitness.values
        if start.mutation:
            return _short_run(toolbox, start.mutation, first, settings, generations, seconds)
        hall = LagHallOfFame(recipe.hall_size)
        population, logbook = eaElitist(
            first + toolbox.population(n=size - len(first)), toolbox,
            recipe.cxpb, recipe.mutpb, generations, halloffame=hall, improvepb=recipe.improvepb,
            stagnation=max(8, generations // 3), max_time=seconds,
        )  # fmt: skip
        survivors = tools.selBest(population, max(1, int(size * recipe.survivor_share)))
        models = [_finished(toolbox, own, recipe.polishing_rounds) for own in hall or survivors[:1]]
        return Run(models, survivors, logbook)


@dataclass(eq=False)
class Searcher:
    """Runs searches within one fit's seed, time limit and pool, and keeps the latest logs."""

    settings: Settings
    pool: Pool
    deadline: float
    bar: tqdm | None = None
    logbooks: list[tools.Logbook] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._seeds = random.Random(self.settings.seed)

    def builds_polynomials(self, table: CaseTable) -> bool:
        """Whether the fit's toolbox makes formulas, and may add and multiply in them."""
        settings = self.settings
        with seeded(settings.seed, private=settings.toolbox is None):
            toolbox = (settings.toolbox or _TOOLBOXES[settings.family])(table)
        return hasattr(toolbox, "refine") and {"add", "mul"} <= toolbox.pset.mapping.keys()

    def gives_distributions(self, table: CaseTable) -> bool:
        """Whether the family is networks, or the user's toolbox scores their distributions."""
        settings = self.settings
        if settings.toolbox is None:
            return settings.family == "network"
        with seeded(settings.seed):
            scorer = getattr(settings.toolbox(table), "scorer", None)
        return bool(distribution_score(getattr(scorer, "metric", "mse")))

    def _seconds_left(self) -> float:
        return max(0.0, self.deadline - time.time())

    def evolve_effects(
        self, toolbox: base.Toolbox, survivors: Sequence[Any], generations: int, share: float
    ) -> list[Any]:
        """One run of an `effects_toolbox`, in `share` of the time left. The best comes first."""
        recipe = self.settings.recipe
        seconds = share * self._seconds_left() if self.deadline < math.inf else None
        with seeded(self.settings.seed + bool(survivors), private=True):
            population = [*map(toolbox.clone, survivors)]
            population += toolbox.population(n=recipe.effect_population - len(population))
            self.logbooks = [evolve_effects(population, toolbox, generations, recipe, seconds)]
        if self.bar is not None:
            self.bar.update()
        return population

    def evolve(
        self, starts: Sequence[Start], generations: int, share: float, family: str | None = None
    ) -> list[Run]:
        """One run from each start, in `share` of the time that is left."""
        jobs = [(self._seeds.getrandbits(63), start) for start in starts]
        # One run is not worth starting workers for.
        pool, seconds = self.pool if len(jobs) > 1 else None, None
        if self.deadline < math.inf:
            turns = math.ceil(len(jobs) / (pool.size if pool else 1))
            seconds = share * self._seconds_left() / turns
        task = partial(_run, self.settings, family or self.settings.family, generations, seconds)
        runs = pool.map(task, jobs) if pool else [*map(task, jobs)]
        self.logbooks = [run.logbook for run in runs if run.logbook] or self.logbooks
        if self.bar is not None:
            self.bar.update(len(jobs))
        return runs
