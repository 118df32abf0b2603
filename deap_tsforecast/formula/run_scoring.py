"""Errors and fitness of formulas in free runs, and the constants that minimise them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count, repeat
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Bits, Floats, Ints
from ..models import simulation
from ..models.bounded import checked_bounds, clipped
from ..series.cases import CaseTable
from ..series.memory import PastError
from ..series.metrics import Metric, error_function
from ..series.rows import Rows
from ..series.timeline import MAX_HORIZON
from .engine import tangents, terms
from .engine.forest import Forest
from .expression import Term
from .model import FormulaModel
from .runs import Runs
from .scoring import FormulaScorer

_BATCH_CELLS = 500_000
# Lags of a smooth series are nearly collinear, so any more damping would stall the first steps.
_FIRST_DAMPING = 1e-7
_TRIES = 6
_REMEMBERED = 20_000


class FreeRunScorer(FormulaScorer):
    """Scores trees by their free runs, in which each forecast is fed back as the next value.

    A run that is not finite scores worst. Weights start from the one-step fit.

    :param table: One-step cases, of one series or of several recordings of one system. A run
        starts at one of its origins, and is scored at each step that is one of its cases.
    :param pset: The primitive set. It may grow later.
    :param steps: The length of a run.
    :param metric: As for `FormulaScorer`.
    :param scaling: As for `FormulaScorer`.
    :param penalty: As for `FormulaScorer`.
    :param relative_penalty: As for `FormulaScorer`.
    :param ridge: How much the one-step fit shrinks the weights.
    :param fit_steps: Before a tree is scored, its weights and constants are fitted to the runs by
        up to so many Levenberg-Marquardt steps. The tree is not changed, but its `model` has them.
    :param runs: The number of origins. By default there are enough to cover the table once, up to
        20,000 steps in all, and at least 16.
    :param known_ahead: The drivers whose values after an origin may be read; by default all. The
        others stay at their latest value.
    :param bounds: The least and the greatest forecast, for a system that saturates.
    """

    def __init__(
        self,
        table: CaseTable,
        pset: gp.PrimitiveSetTyped,
        steps: int,
        metric: Metric = "nmse",
        scaling: str | None = None,
        penalty: float = 0.0,
        relative_penalty: float = 0.0,
        ridge: float = 0.0,
        fit_steps: int = 0,
        runs: int | None = None,
        known_ahead: Collection[str] | None = None,
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        if (table.steps != 1).any() or table.is_given("target"):
            raise ValueError("free runs need a table whose target is the series' next value")
        self.steps = checks.whole("steps", steps, 1, MAX_HORIZON)
        self.fit_steps = checks.whole("fit_steps", fit_steps, 0)
        self.run_count = None if runs is None else checks.whole("runs", runs)
        names = table.history.drivers if known_ahead is None else known_ahead
        self.known_ahead = (names,) if isinstance(names, str) else tuple(map(str, names))
        for name in self.known_ahead:
            table.history.driver(name)
        self.bounds = checked_bounds(*bounds)
        super().__init__(table, pset, metric, scaling, penalty, relative_penalty, ridge)
        own = (fit_steps, runs, self.known_ahead, self.bounds)
        self.arguments = (table, pset, steps, *self.arguments[2:], *own)

    def _bind(self) -> None:
        super()._bind()
        self._blind_to_errors = False
        features = self.features or self.table.features[:1]
        self._runs = Runs(
            self.table, features, self.steps, self.run_count, self.known_ahead, self.bounds
        )
        self._known: dict[bytes, tuple[float, Forest, int]] = {}
        self._run_error = error_function(self.metric, self._runs.cases)

    @property
    def runs(self) -> Runs:
        """The runs that a tree is scored on."""
        self.language  # noqa: B018 (a new argument changes them)
        return self._runs

    def _squares(self, outputs: Floats) -> Floats:
        with np.errstate(all="ignore"):
            misses = np.subtract(outputs, self._runs.cases.target, order="C")
            return np.fmin(np.square(misses, out=misses).sum(axis=1), np.inf)

    def _measured(self, forest: Forest, measure: Callable[[Floats], Floats]) -> Floats:
        symbols, runs = self.language.symbols, self.runs
        batches = self._batches(np.full(len(forest.starts), runs.size), _BATCH_CELLS)
        return np.concatenate([measure(runs.outputs(symbols, forest.take(own))) for own in batches])

    def _errors_of(self, forecasts: Floats) -> Floats:
        if self.power != 2:
            return np.array([*map(self._run_error, forecasts)])
        return self._errors_from(self._squares(forecasts))

    def _errors_from(self, squares: Floats) -> Floats:
        target = self._runs.cases.target
        means = squares / len(target)
        if self.metric == "rmse":
            return np.sqrt(means)
        return means / target.var() if self.metric == "nmse" else means

    def refit(self, forest: Forest, steps: int) -> tuple[Forest, Floats]:
        """Trees with their constants fitted to the runs, and their errors, which never rise.

        :param forest: Packed trees, which are taken as they are written, with no further weights.
        :param steps: The greatest number of Levenberg-Marquardt steps on the squared error.
        """
        symbols, runs, start = self.language.symbols, self.runs, forest.compact()
        forest, sizes = start._replace(values=start.values.copy()), start.sizes
        free = symbols.fitted[forest.codes] > 0
        squares, damping = np.empty(len(sizes)), np.full(len(sizes), _FIRST_DAMPING)
        going = np.logical_or.reduceat(free, forest.starts) & (steps > 0)
        if not going.all():
            squares[~going] = self._measured(forest.take(~going), self._squares)
        for _ in range(steps):
            if not len(active := np.flatnonzero(going)):
                break
            grams, counts, outputs = runs.grams(symbols, forest.take(active), free)
            going[:], squares[active] = False, self._squares(outputs)
            again = np.isfinite(squares[active])
            for failures in range(_TRIES):
                active, grams, counts = active[again], grams[again], counts[again]
                if not len(active):
                    break
                trial = forest.take(active).compact()
                step = tangents.damped_steps(grams, counts, damping[active])
                # A full step often overshoots into an unstable formula, in the right direction.
                trial.values[symbols.fitted[trial.codes] > 0] += step / 2**failures
                reached = self._measured(trial, self._squares)
                finite = np.logical_and.reduceat(np.isfinite(trial.values), trial.starts)
                better = (reached < squares[active]) & finite
                going[active] = better & (reached < squares[active] * (1 - 1e-4))
                shifts = (forest.starts[active] - trial.starts).repeat(trial.sizes)
                kept = np.flatnonzero(better.repeat(trial.sizes))
                forest.values[kept + shifts[kept]] = trial.values[kept]
                squares[active[better]] = reached[better]
                damping[active] *= np.where(better, 0.1, 30.0)
                again = ~better & ~(reached <= squares[active] * (1 + 1e-9))
        if self.power == 2:
            return forest, self._errors_from(squares)
        before, after = (self._measured(own, self._errors_of) for own in (start, forest))
        values = np.where((after < before).repeat(sizes), forest.values, start.values)
        return forest._replace(values=values), np.fmin(before, after)

    def fitted(self, forest: Forest) -> tuple[Forest, Floats]:
        """Packed trees as they are scored, with weights and constants written in; their errors."""
        if self.scaling is not None:
            errors = [code for code, own in enumerate(self.features) if isinstance(own, PastError)]
            spelled, counts = [], np.diff(self.split(forest)[1])
            for batch in self.weighing_batches(counts):
                parts, edges, (weights, intercepts, *_) = self.fit_terms(forest.take(batch))
                if errors:
                    # The one-step fit sees no errors, and a weight of zero would drop their terms.
                    seen = np.append(0, np.isin(parts.codes, errors).cumsum())
                    weights[(weights == 0) & (seen[parts.stops] > seen[parts.starts])] = 1e-100
                literal = self.language.literal
                spelled.append(terms.spell_out(parts, edges, weights, intercepts, literal)[0])
            forest = reduce(Forest.join, spelled)
        return self.refit(forest, self.fit_steps)

    def _remembered(self, forest: Forest) -> list[tuple[float, Forest, int]]:
        """Each tree's error, and a forest and place at which it lies `fitted`.

        Selection fills a population with copies, and each is fitted and run only once.
        """
        self.language  # noqa: B018 (a set that has grown has other runs)
        if len(self._known) > _REMEMBERED:
            self._known = {}  # not cleared, because another thread may be reading it
        keys, known = forest.tree_keys(), self._known
        if new := {key: at for at, key in enumerate(keys) if key not in known}:
            fitted, errors = self.fitted(forest.take(np.array([*new.values()])))
            known.update(zip(new, zip(errors.tolist(), repeat(fitted), count()), strict=True))
        return [known[key] for key in keys]

    def with_weights(self, forest: Forest) -> Forest:
        """Packed trees as they are scored, with weights and constants written in."""
        if self.scaling is None and not self.fit_steps:
            return forest
        spans = [
            (own, slice(own.starts[at], own.stops[at])) for _, own, at in self._remembered(forest)
        ]
        codes = np.concatenate([own.codes[span] for own, span in spans])
        values = np.concatenate([own.values[span] for own, span in spans])
        edges = np.cumsum([0, *(span.stop - span.start for _, span in spans)])
        return Forest(codes, values, edges[:-1], edges[1:])

    def errors(self, forest: Forest, nodes: Sequence[Any] | None = None) -> Floats:
        """Each tree's raw error. A forest from `Language.index` comes with its `nodes`."""
        if nodes is not None:
            return self.model_errors(map(self.model, self.language.unpack(forest, nodes)))
        return np.array([own[0] for own in self._remembered(forest)], float)

    @property
    def scored_rows(self) -> Rows:
        """The steps of the runs that an error is measured on."""
        return self.runs.cases

    def _packed_forecasts(self, forest: Forest, cases: Ints | slice) -> tuple[Floats, Ints]:
        return self._measured(forest, lambda own: own[:, cases]), np.arange(len(forest.starts))

    def _model_forecasts(self, model: FormulaModel) -> Floats:
        runs, history = self.runs, self.table.history
        if self.steps == 1:
            cases = runs.cases
            return model.predict(type(cases)(history, cases.origins + cases.steps - 1))
        future = history, runs.origins, runs.steps, self.known_ahead
        return simulation.interpreted_runs(model, *future)[runs.scored]

    def errors_on(self, cases: Bits, forest: Forest, nodes: Sequence[Any] | None = None) -> Floats:
        """Refused: a run cannot be scored on a share of its rows."""
        raise ValueError("free runs cannot be scored on a share of the rows; give fewer runs")

    def model(self, individual: Any) -> FormulaModel:
        """The model that an individual's fitness describes, with its constants and any bounds.

        :param individual: A tree of the primitive set.
        :returns: A `FormulaModel`, which needs neither the set nor this scorer.
        """
        forest, nodes = self.forest_of([individual])
        if nodes is not None:
            model = super().model(individual)
        else:
            model = FormulaModel(next(self.tokens(self.with_weights(forest))))
            short, tolerance = model.simplified(), 1e-9 * np.ptp(self.target)
            if np.allclose(short.predict(self.table), model.predict(self.table), 1e-12, tolerance):
                model = short
        return replace(model, tokens=clipped(Term(model.tokens), *self.bounds).tokens)

    def compile(self, expr: Any) -> Callable[..., Any]:
        """The one-step function of an individual's `model`.

        :param expr: The individual, under the name that `gp.compile` gives it.
        :returns: A function of the primitive set's arguments, each a number or an array.
        """
        function = super().compile(expr)
        return lambda *arguments, **named: clipped(function(*arguments, **named), *self.bounds)
