"""Errors and fitness of networks: learned on a table's earlier rows, scored on its later ones."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.pickling import Shipped
from .._core.thinning import thinned
from ..models.case_errors import EVERY_CASE, CaseErrors, as_fitness, case_error_function
from ..models.fitness import Score, objectives
from ..models.mixture import Mixture, mean_distance
from ..models.model import Model
from ..series.cases import CaseTable
from ..series.metrics import Metric, distribution_score, score_function
from ..series.rows import Rows
from . import counting
from .counting import Cells, States
from .encoding import Structure
from .individual import TreeOfTrees
from .model import NetworkModel
from .quantities import PERCENTILES, Quantity, choose_quantities, thresholds
from .variables import Variable

_WORST_LOG_SCORE = 300.0
_MOST_SCORED = 20_000  # rows whose distributions a fitness scores, since each is costly
_KEPT_STATES = 256  # networks share most states of the target, whose distances are costly
_BLOCK = 4096  # rows whose work arrays stay in the processor's cache


def _weighted_loss(target: Floats, weights: Floats, power: int, forecasts: Floats) -> float:
    misses = np.abs(forecasts - target)
    error = float(np.add.reduce(misses * weights * misses if power == 2 else misses * weights))
    return math.inf if math.isnan(error) else error


def _error_function(metric: Metric, rows: Rows) -> Callable[[Any], float]:
    """`score_function`, less its checks on every call, which cost as much as a fit."""
    target = rows.target
    if metric == "nmse" and np.ptp(target) == 0:
        metric = "mse"
    checked = score_function(metric, rows)
    if metric not in ("mape", "mae", "nmse", "mse"):
        return checked
    units = np.abs(target) if metric == "mape" else target.var() if metric == "nmse" else 1.0
    weights = np.ones(len(rows)) / (len(rows) * units)
    return partial(_weighted_loss, target, weights, 2 if metric in ("nmse", "mse") else 1)


class _Target:
    """One form of the target: its moments at each rank when learning, and its scored values."""

    def __init__(
        self, form: Quantity, learning: Rows, scored: Rows, ranks: States, sampled: Ints
    ) -> None:
        values, ranks = form.read(learning), ranks[: len(learning)]
        self.counts, self.sums = np.bincount(ranks), np.bincount(ranks, values)
        self.centres = self.sums / np.maximum(self.counts, 1)
        self.squares = np.bincount(ranks, (values - self.centres[ranks]) ** 2)
        self.base, self.actual = form.base(scored), form.read(scored)
        sample = self.actual[sampled]
        self.distances = lru_cache(_KEPT_STATES)(
            lambda mean, deviation: mean_distance(sample - mean, deviation)
        )

    def means(self, firsts: States) -> Floats:
        """The mean in each state, given the least rank of each."""
        return np.add.reduceat(self.sums, firsts) / np.add.reduceat(self.counts, firsts)

    def components(self, firsts: States) -> tuple[Floats, Floats]:
        """A line of its states' means, and one of their deviations, as a `Mixture` takes them."""
        means, state = self.means(firsts), firsts.searchsorted(range(len(self.counts)), "right") - 1
        squares = self.squares + self.counts * (self.centres - means[state]) ** 2
        spreads = np.add.reduceat(squares, firsts) / np.add.reduceat(self.counts, firsts)
        return means[None], np.sqrt(spreads)[None]


class NetworkScorer(Shipped):
    """Scores trees of trees. `split` is the share, or the number, of the rows that they learn from.

    The penalised error is `error * (1 + relative_penalty * size) + penalty * size`, in which a
    log score stands as its exponential. With `refit`, `model` counts its tables again on all rows.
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
        baseline: Model | None = None,
    ) -> None:
        self.arguments = (
            table,
            metric,
            split,
            variables,
            penalty,
            relative_penalty,
            refit,
            baseline,
        )
        self.table, self.metric, self.refit = table, metric, refit
        self.penalty = checks.number("penalty", penalty)
        self.relative_penalty = checks.number("relative_penalty", relative_penalty)
        if len(table) < 4:
            raise ValueError(f"a network needs at least 4 rows, and the table has {len(table)}")
        self.learning_rows, self.scored_rows = periods = table.split(split)
        self.error_of = _error_function(metric, self.scored_rows)
        self._of_distributions = distribution_score(metric)
        count = len(self.scored_rows)
        self._sampled = thinned(np.arange(count), _MOST_SCORED / count)
        inputs, targets = choose_quantities(table, variables, baseline)
        self.names = tuple(quantity.feature.name for quantity in inputs if quantity.feature)
        self.quantities, self._forms = [*inputs, *targets], len(targets)
        self._points = np.empty((len(self.quantities), PERCENTILES - 1))
        self._ranks = np.empty((len(self.quantities), sum(map(len, periods))), np.uint8)
        for quantity, points, ranks in zip(self.quantities, self._points, self._ranks, strict=True):
            # Reading from copies keeps the columns out of the periods' caches.
            columns = [quantity.read(rows.take(slice(None))) for rows in periods]
            points[:] = thresholds(columns[0])
            ranks[:] = points.searchsorted(np.concatenate(columns), "right")
        self._targets = [
            _Target(form, *periods, ranks, self._sampled)
            for form, ranks in zip(targets, self._ranks[len(inputs) :], strict=True)
        ]

    def _structure(self, individual: TreeOfTrees) -> tuple[Structure, list[int]]:
        """An individual's network, and the position in `quantities` of each of its variables."""
        names = individual.encoding.names
        if names is not self.names and names != self.names:
            raise ValueError("the individual was made for a toolbox with other inputs")
        structure = individual.structure
        target, *inputs = structure.choices
        return structure, [len(names) + target % self._forms, *inputs]

    def _posteriors(self, individual: TreeOfTrees) -> tuple[_Target, Floats, Cells, States]:
        """An individual's form of the target, and what `counting.forecast` gives for it."""
        structure, lines = self._structure(individual)
        plan = [len(lines), *structure.parents]
        for line, cuts in zip(lines, structure.percentiles, strict=True):
            plan += line, len(cuts), *cuts
        return self._targets[lines[0] - len(self.names)], *counting.forecast(
            np.array(plan), structure.strength, self._ranks, self._points, len(self.learning_rows)
        )

    def forecasts(self, individual: TreeOfTrees) -> Floats:
        """An individual's forecasts for `scored_rows`."""
        target, chances, patterns, firsts = self._posteriors(individual)
        return target.base + np.einsum("s,sp->p", target.means(firsts), chances).take(patterns)

    def _distribution_scores(self, individual: TreeOfTrees, cases: Ints | slice) -> Floats:
        """An individual's CRPS, or its log score if that is the metric, in some scored rows."""
        target, chances, patterns, firsts = self._posteriors(individual)
        patterns, actuals = patterns[cases], target.actual[cases]
        components, scores = target.components(firsts), np.empty(len(patterns))
        for block in (slice(at, at + _BLOCK) for at in range(0, len(patterns), _BLOCK)):
            mixture = Mixture(chances.take(patterns[block], axis=1).T, *components)
            actual, by_logs = actuals[block], self._of_distributions == "log_score"
            scores[block] = -mixture.log_density(actual) if by_logs else mixture.crps(actual)
        return scores

    def _sampled_crps(self, individual: TreeOfTrees) -> Floats:
        target, chances, patterns, firsts = self._posteriors(individual)
        means, deviations = target.components(firsts)
        mixture = Mixture(chances.take(patterns[self._sampled], axis=1).T, means, deviations)
        return mixture.crps_from(np.array([*map(target.distances, means[0], deviations[0])]).T)

    @cached_property
    def _case_errors_of(self) -> CaseErrors:
        return case_error_function(self.metric, self.scored_rows)

    def case_errors(self, individuals: Sequence[TreeOfTrees], cases: Ints | slice) -> Floats:
        """A line for each individual: its error on each of some `scored_rows`."""
        if self._of_distributions:
            return np.array([self._distribution_scores(own, cases) for own in individuals])
        forecasts = np.array([self.forecasts(own)[cases] for own in individuals])
        return self._case_errors_of(forecasts, cases)

    def error(self, individual: TreeOfTrees) -> float:
        """An individual's error on `scored_rows`, before any penalty."""
        if self._of_distributions == "crps":
            return float(self._sampled_crps(individual).mean())
        if self._of_distributions:
            return float(self._distribution_scores(individual, self._sampled).mean())
        return self.error_of(self.forecasts(individual))

    def score(self, individual: TreeOfTrees, error: float) -> Score:
        """The fitness values of an individual with this error."""
        size, weights, loss = len(individual), individual.fitness.weights, error
        if len(weights) > 2:
            by_case = as_fitness(self.case_errors([individual], EVERY_CASE), weights)
            return Score.of(by_case[0].tolist(), error)
        if self._of_distributions == "log_score":
            # Penalties and selection need a loss that is never negative, and stays finite.
            loss = math.exp(min(error, _WORST_LOG_SCORE))
        penalised = loss * (1 + self.relative_penalty * size) + self.penalty * size
        if len(weights) == 1 and weights[0] < 0:
            return Score.of((penalised,), error)
        values = objectives(np.array([penalised]), np.array([loss]), np.array([size]), weights)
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
    return scorer.score(individual, scorer.error(individual))
