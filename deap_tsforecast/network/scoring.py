"""Errors and fitness of networks: learned on a table's earlier rows, scored on its later ones."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.pickling import Shipped
from ..models.fitness import Score, objectives
from ..series.cases import CaseTable
from ..series.metrics import Metric, error_function
from ..series.rows import Rows
from . import counting
from .encoding import Structure
from .individual import TreeOfTrees
from .model import NetworkModel, Variable
from .quantities import PERCENTILES, choose_quantities, thresholds


def _weighted_loss(target: Floats, weights: Floats, power: int, forecasts: Floats) -> float:
    misses = np.abs(forecasts - target)
    error = float(np.add.reduce(misses * weights * misses if power == 2 else misses * weights))
    return math.inf if math.isnan(error) else error


def _error_function(metric: Metric, rows: Rows) -> Callable[[Floats], float]:
    """`error_function`, less its checks on every call, which cost as much as a fit."""
    target = rows.target
    if metric == "nmse" and np.ptp(target) == 0:
        metric = "mse"
    checked = error_function(metric, rows)
    if metric not in ("mape", "mae", "nmse", "mse"):
        return checked
    units = np.abs(target) if metric == "mape" else target.var() if metric == "nmse" else 1.0
    weights = np.ones(len(rows)) / (len(rows) * units)
    return partial(_weighted_loss, target, weights, 2 if metric in ("nmse", "mse") else 1)


class _Outcomes(NamedTuple):
    """The number and the sum of a target's values at each rank."""

    counts: Ints
    sums: Floats

    @classmethod
    def of(cls, values: Floats, ranks: counting.States) -> Self:
        return cls(np.bincount(ranks), np.bincount(ranks, values))

    def means(self, firsts: counting.States) -> Floats:
        """The mean in each state, given the least rank of each."""
        return np.add.reduceat(self.sums, firsts) / np.add.reduceat(self.counts, firsts)


class NetworkScorer(Shipped):
    """Scores trees of trees. `split` is the share, or the number, of the rows that they learn from.

    The penalised error is `error * (1 + relative_penalty * size) + penalty * size`. With `refit`,
    `model` counts its tables again on all the rows.
    """

    def __init__(
        self,
        table: CaseTable,
        metric: Metric = "nmse",
        split: float = 0.7,
        variables: str = "auto",
        penalty: float = 0.0,
        relative_penalty: float = 0.0,
        refit: bool = True,
    ) -> None:
        self.arguments = (table, metric, split, variables, penalty, relative_penalty, refit)
        self.table, self.metric, self.refit = table, metric, refit
        self.penalty = checks.number("penalty", penalty)
        self.relative_penalty = checks.number("relative_penalty", relative_penalty)
        if len(table) < 4:
            raise ValueError(f"a network needs at least 4 rows, and the table has {len(table)}")
        self.learning_rows, self.scored_rows = periods = table.split(split)
        self.error_of = _error_function(metric, self.scored_rows)
        inputs, targets = choose_quantities(table, variables)
        self.names = tuple(quantity.feature.name for quantity in inputs if quantity.feature)
        self.quantities, self._forms = [*inputs, *targets], len(targets)
        self._points = np.empty((len(self.quantities), PERCENTILES - 1))
        self._ranks = np.empty((len(self.quantities), sum(map(len, periods))), np.uint8)
        for quantity, points, ranks in zip(self.quantities, self._points, self._ranks, strict=True):
            # Reading from copies keeps the columns out of the periods' caches.
            columns = [quantity.read(rows.take(slice(None))) for rows in periods]
            points[:] = thresholds(columns[0])
            ranks[:] = points.searchsorted(np.concatenate(columns), "right")
        self._outcomes = [
            _Outcomes.of(target.read(self.learning_rows), ranks[: len(self.learning_rows)])
            for target, ranks in zip(targets, self._ranks[len(inputs) :], strict=True)
        ]
        self._bases = [self.scored_rows.last * target.relative for target in targets]

    def _structure(self, individual: TreeOfTrees) -> tuple[Structure, list[int]]:
        """An individual's network, and the position in `quantities` of each of its variables."""
        names = individual.encoding.names
        if names is not self.names and names != self.names:
            raise ValueError("the individual was made for a toolbox with other inputs")
        structure = individual.structure
        target, *inputs = structure.choices
        return structure, [len(names) + target % self._forms, *inputs]

    def forecasts(self, individual: TreeOfTrees) -> Floats:
        """An individual's forecasts for `scored_rows`."""
        structure, lines = self._structure(individual)
        plan = [len(lines), *structure.parents]
        for line, cuts in zip(lines, structure.percentiles, strict=True):
            plan += line, len(cuts), *cuts
        form = lines[0] - len(self.names)
        chances, patterns, firsts = counting.forecast(
            np.array(plan), structure.strength, self._ranks, self._points, len(self.learning_rows)
        )
        means = self._outcomes[form].means(firsts)
        return self._bases[form] + np.einsum("s,sp->p", means, chances).take(patterns)

    def score(self, individual: TreeOfTrees, error: float) -> Score:
        """The fitness values of an individual with this error."""
        size, weights = len(individual), individual.fitness.weights
        penalised = error * (1 + self.relative_penalty * size) + self.penalty * size
        if len(weights) == 1 and weights[0] < 0:
            return Score.of((penalised,), error)
        values = objectives(np.array([penalised]), np.array([error]), np.array([size]), weights)
        return Score.of(values[0].tolist(), error)

    def variables(self, individual: TreeOfTrees) -> list[Variable]:
        """An individual's variables, with the cut points that the learning rows give them."""
        structure, lines = self._structure(individual)
        return [
            Variable(
                self.quantities[line],
                tuple(sorted({float(self._points[line, cut - 1]) for cut in cuts} - {math.inf})),
                tuple(at for at in range(len(lines)) if parents >> at & 1),
            )
            for line, cuts, parents in zip(
                lines, structure.percentiles, structure.parents, strict=True
            )
        ]

    def _learn(self, individual: TreeOfTrees, rows: Rows) -> NetworkModel:
        return NetworkModel.learn(self.variables(individual), rows, individual.structure.strength)

    def scored_model(self, individual: TreeOfTrees) -> NetworkModel:
        """The model that an individual's fitness describes, which has not seen `scored_rows`."""
        return self._learn(individual, self.learning_rows)

    def model(self, individual: TreeOfTrees) -> NetworkModel:
        """The model to forecast with."""
        return self._learn(individual, self.table if self.refit else self.learning_rows)


def evalNetwork(individual: TreeOfTrees, scorer: NetworkScorer) -> Score:
    """Learn an individual's network on the earlier rows, and score it on the later ones.

    :param individual: The tree of trees. Its fitness weights decide which values are returned.
    :param scorer: The `toolbox.scorer` of a `network_toolbox`.
    :returns: The fitness values, as a tuple whose `error` is the error before any penalty.
    """
    return scorer.score(individual, scorer.error_of(scorer.forecasts(individual)))
