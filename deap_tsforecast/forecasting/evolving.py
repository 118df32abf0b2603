"""The searches behind `Forecaster`: ordinary toolboxes run by `eaElitist`."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from deap import base, tools
from tqdm import tqdm

from .._core.draws import seeded
from ..evolution.formula_toolbox import formula_toolbox
from ..evolution.loop import eaElitist
from ..evolution.network_toolbox import network_toolbox
from ..formula.sets import safe_pset
from ..models.model import Model
from ..parallel.pool import Pool
from ..series.features import Feature
from ..series.table import LagTable
from .linear import pruned
from .settings import Settings

Factory = Callable[[LagTable], base.Toolbox]

TERM_MUTATION = {"node": 2, "subtree": 1, "constant": 1, "insert": 2, "shrink": 1, "term": 3}
_PRIMITIVES = ("add", "sub", "mul", "aq", "tanh", "min", "max")
_NODES_A_PARAMETER = 3


def forecasting_toolbox(table: LagTable, **options: Any) -> base.Toolbox:
    """`Forecaster`'s formula toolbox: weighted terms, fitted constants and a BIC-like penalty."""
    rows = len(table)
    defaults: dict[str, Any] = {
        "scaling": "terms",
        "constant_steps": 3,
        "ridge": 1e-6,
        "mutation": TERM_MUTATION,
        "initial_heights": (0, 3),
        "max_size": min(70, max(25, rows // 9)),
        "relative_penalty": math.log(rows) / rows / _NODES_A_PARAMETER,
    }
    pset = options.pop("pset", None) or safe_pset(table, _PRIMITIVES)
    return formula_toolbox(table, pset, **defaults | options)


class Outcome(NamedTuple):
    """A run's champion as a model, its best individuals, and its log."""

    model: Model
    survivors: list[Any]
    logbook: tools.Logbook


class Start(NamedTuple):
    """Where one run starts: earlier survivors, and a linear member's inputs."""

    table: LagTable
    survivors: Sequence[Any] = ()
    linear: Sequence[Feature] = ()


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


def _evolve(
    factory: Factory,
    size: int,
    generations: int,
    seconds: float | None,
    private: bool,
    seeded_start: tuple[int, Start],
) -> Outcome:
    seed, run = seeded_start
    with seeded(seed, private):
        toolbox = factory(run.table)
        start = [*map(toolbox.clone, run.survivors), *_sum_of(toolbox, run.linear)][:size]
        for individual in start:
            del individual.fitness.values
        population, logbook = eaElitist(
            start + toolbox.population(n=(size - len(start))), toolbox, 0.7, 0.5, generations,
            improvepb=0.03, stagnation=max(8, generations // 3), max_time=seconds,
        )  # fmt: skip
        survivors = tools.selBest(population, max(1, size // 4))
        champion = toolbox.clone(survivors[0])
        for _ in range(4 if hasattr(toolbox, "improve") else 0):
            (champion,) = toolbox.improve(champion)
        model = toolbox.model(champion)
        if factory is forecasting_toolbox:
            model = pruned(model, run.table)
        return Outcome(model, survivors, logbook)


@dataclass(eq=False)
class Searcher:
    """Runs searches within one fit's seed, time limit and pool, and keeps their logs."""

    settings: Settings
    pool: Pool
    deadline: float
    bar: tqdm | None = None
    logbooks: list[tools.Logbook] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._seeds = random.Random(self.settings.seed)
        built_in = forecasting_toolbox if self.settings.family == "formula" else network_toolbox
        self.factory: Factory = self.settings.toolbox or built_in

    def evolve(
        self,
        starts: Sequence[Start],
        generations: int,
        share: float,
        factory: Factory | None = None,
    ) -> list[Outcome]:
        """One run from each start, in `share` of the time that is left."""
        runs = [(self._seeds.getrandbits(63), start) for start in starts]
        # One run is not worth starting workers for.
        pool, seconds = self.pool if len(runs) > 1 else None, None
        if self.deadline < np.inf:
            turns = math.ceil(len(runs) / (pool.size if pool else 1))
            seconds = share * max(0.0, self.deadline - time.time()) / turns
        task = partial(
            _evolve, factory or self.factory, self.settings.population, generations, seconds,
            self.settings.toolbox is None,
        )  # fmt: skip
        outcomes = pool.map(task, runs) if pool else [*map(task, runs)]
        self.logbooks = [outcome.logbook for outcome in outcomes]
        if self.bar is not None:
            self.bar.update(len(runs))
        return outcomes
