"""One run of an experiment, and what is measured of it."""

import copy
import inspect
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from deap import base, tools

from .._core.json_values import to_json
from ..evolution.dynamics import dynamics
from ..evolution.selection import best_first, merit, wvalues_of
from ..models.mixture import Mixture, forecast_for
from ..models.model import Model
from ..series.cases import CaseTable
from ..series.metrics import Metric, distribution_score, score_function
from .seeding import seeded_task

KEYS = ["variant", "series", "seed"]

Key = tuple[str, str, int]
Record = dict[str, Any]
Tables = tuple[CaseTable, CaseTable | None]


@dataclass(eq=False)
class Run:
    """A finished run, as the `measure` function of `run_experiment` sees it.

    :param variant: The variant's name.
    :param series: The series' name.
    :param seed: The seed of `random` and of NumPy's global generator.
    :param train: The table that the search saw.
    :param test: The held-out table, or None.
    :param toolbox: The toolbox that the variant made.
    :param population: The last population.
    :param logbook: A record for each generation.
    :param halloffame: The run's own hall of fame, or None.
    """

    variant: str
    series: str
    seed: int
    train: CaseTable
    test: CaseTable | None
    toolbox: base.Toolbox
    population: list[Any]
    logbook: tools.Logbook
    halloffame: Any

    @cached_property
    def best(self) -> Any:
        """The first of the hall of fame or, without one, the best of the last population."""
        if self.halloffame:
            return self.halloffame[0]
        return self.population[best_first(wvalues_of(self.population))[0]]

    @cached_property
    def model(self) -> Model:
        """The best individual's model."""
        return self.toolbox.model(self.best)


def _naive_forecast(metric: Metric, train: CaseTable, test: CaseTable) -> Any:
    """The last value; as a distribution, a normal one as wide as its misses in training."""
    if not distribution_score(metric):
        return test.last
    deviation = math.sqrt(np.square(train.target - train.last).mean())
    ones = np.ones((len(test), 1))
    return Mixture(ones, test.last[:, None], deviation * ones)


def _standard_measurements(run: Run) -> dict[str, Any]:
    fitness = run.best.fitness
    measured = {
        "fitness": float(merit(fitness.values)[0]),
        "train_error": float(getattr(fitness, "error", math.nan)),
    }
    if run.test is not None and hasattr(run.toolbox, "model"):
        metric = getattr(getattr(run.toolbox, "scorer", None), "metric", "nmse")
        error_of = score_function(metric, run.test)
        measured["test_error"] = error_of(forecast_for(metric, run.model, run.test))
        measured["naive_error"] = error_of(_naive_forecast(metric, run.train, run.test))
    return measured | {
        "size": len(run.best),
        "mean_size": sum(map(len, run.population)) / len(run.population),
        "generations": run.logbook[-1]["gen"],
    }


def perform(
    variants: Mapping[str, Mapping[str, Any]], series: Mapping[str, Tables], key: Key
) -> Record:
    """Make one run, and return its measurements and its log as plain data."""
    began = time.perf_counter()
    variant, name, seed = key
    options, (train, test) = dict(variants[variant]), series[name]
    make_toolbox, algorithm, count, measure = map(
        options.pop, ("toolbox", "algorithm", "population", "measure")
    )
    # A hall of fame or a callback must not carry anything from one run into the next.
    options = copy.deepcopy(options)
    with seeded_task(seed):
        toolbox = make_toolbox(train)
        if not hasattr(toolbox, "population"):
            raise TypeError(f"variant {variant!r} returned {toolbox!r}, not a toolbox")
        if callable(make_hall := options["halloffame"]):
            wanted = "toolbox" in inspect.signature(make_hall).parameters
            options["halloffame"] = make_hall(toolbox=toolbox) if wanted else make_hall()
        population, logbook = algorithm(toolbox.population(n=count), toolbox, **options)
        run = Run(*key, train, test, toolbox, population, logbook, options["halloffame"])
        measured = _standard_measurements(run) | _own_measurements(measure, run)
    log = dynamics(logbook).reset_index()
    return {
        "measured": to_json(measured | {"seconds": time.perf_counter() - began}, typed=True),
        "log": to_json({column: log[column].tolist() for column in log}, typed=True),
    }


def _own_measurements(measure: Callable[[Run], Any] | None, run: Run) -> dict[str, Any]:
    measured = {} if measure is None else measure(run)
    if not isinstance(measured, Mapping):
        raise TypeError(f"measure must return a dict, not {type(measured).__name__}")
    if taken := [name for name in KEYS if name in measured]:
        raise ValueError(f"measure cannot return {taken[0]!r}, which identifies the run")
    return dict(measured)
