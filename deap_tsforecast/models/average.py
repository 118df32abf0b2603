"""A weighted set of models that forecasts as one."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from deap import base
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Bools, Floats, Ints
from ..series.features import Feature
from ..series.metrics import Metric, distribution_score, score_function
from ..series.rows import History, Rows
from . import sampling, weightings
from .mixture import Mixture, mixture_of
from .model import Member, Model, Primitives, Reader, listed, read_model
from .scored import common_rows, holds_out, scored_model

RULES = ("mean", "median", "confidence")
WEIGHTINGS = ("auto", "equal", "inverse_error", "bic", "stacking", "median", "confidence")
FEEDBACKS = ("average", "own")
MAX_MEMBERS = 100_000
_BATCH_CELLS = 4_000_000


def _one_each(name: str, values: ArrayLike, count: int) -> Floats:
    numbers = checks.numeric_series(name, values)
    if len(numbers) != count or not (numbers >= 0).all():
        raise ValueError(f"{name} must be {count} numbers, one a model, with none negative")
    return numbers


@runtime_checkable
class Probabilistic(Protocol):
    """A model that says how sure it is of each forecast."""

    def variance(self, rows: Rows) -> Floats:
        """The variance of each row's predictive distribution."""


class ModelAverage(Model):
    """Several models that forecast as one (Novobilski & Kamangar, equations 2 to 4).

    A member with no finite forecast for a row is left out of that row.

    :param models: Models of any kinds.
    :param weights: One for each model, none negative; equal by default.
    :param rule: The weighted "mean" or "median"; or "confidence", a mean whose weights are
        divided, for each forecast, by the variance that each member gives it.
    :param variances: For "confidence", the variance of each member that gives none itself, as
        formulas do not. Without it such a member is as sure as the others are on average.
    :param feedback: What the members are fed in `simulate`: the "average" of their forecasts, or
        each its "own", in which case their whole paths are averaged.

    >>> import deap_tsforecast as tsf
    >>> last, before = (tsf.FormulaModel.linear({tsf.Lag(lag): 1}) for lag in (1, 2))
    >>> tsf.ModelAverage([last, before], weights=[3, 1]).simulate([0, 16], 2).tolist()
    [12.0, 13.0]
    """

    kind = "average"

    def __init__(
        self,
        models: Iterable[Model],
        weights: ArrayLike | None = None,
        rule: str = "mean",
        variances: ArrayLike | None = None,
        feedback: str = "average",
    ) -> None:
        self.models = tuple(models)
        count = checks.whole("the number of models", len(self.models), 1, MAX_MEMBERS)
        for model in self.models:
            if not hasattr(model, "predict"):
                raise TypeError(
                    f"a {type(model).__name__} is not a model; use toolbox.model(individual)"
                )
        checks.one_of("rule", rule, RULES)
        checks.one_of("feedback", feedback, FEEDBACKS)
        given = np.ones(count) if weights is None else _one_each("weights", weights, count)
        if not given.any():
            raise ValueError("weights must not all be zero")
        # Weights that already sum to one are kept to the bit, so a saved average is the same.
        if given.max() > 1 or abs(given.sum() - 1) > 1e-12:
            given /= given.max()
            given /= given.sum()
        self.weights, self.rule, self.feedback = given, rule, feedback
        self.variances = None if variances is None else _one_each("variances", variances, count)

    @classmethod
    def from_halloffame(
        cls,
        halloffame: Iterable[Any],
        toolbox: base.Toolbox,
        weighting: str = "auto",
        rows: Rows | None = None,
    ) -> Self:
        """Average the members of a hall of fame.

        :param halloffame: The individuals.
        :param toolbox: The toolbox that scored them.
        :param weighting: As in `fit`.
        :param rows: The table to weigh them on; by default, the rows that scored them.
        """
        return cls.from_halls([(halloffame, toolbox)], weighting, rows)

    @classmethod
    def from_halls(
        cls,
        halls: Iterable[tuple[Iterable[Any], base.Toolbox]],
        weighting: str = "auto",
        rows: Rows | None = None,
    ) -> Self:
        """Average the members of several halls of fame, of either family, on one series.

        :param halls: Pairs of a hall and its toolbox. The first toolbox's metric is used.
        :param weighting: As in `fit`.
        :param rows: The table to weigh them on; by default, the rows that all the toolboxes score.
        """
        members = [(toolbox, member) for hall, toolbox in halls for member in hall]
        if not members:
            raise ValueError("the hall of fame is empty; pass it to the algorithm as halloffame=")
        models = [toolbox.model(member) for toolbox, member in members]
        metric = getattr(getattr(members[0][0], "scorer", None), "metric", "mse")
        if distribution_score(metric) and not all(isinstance(own, Probabilistic) for own in models):
            metric = "mae"  # a formula has no distribution
        if rows is not None:
            return cls.fit(models, rows, weighting, metric)
        scored, parameters = list(models), [model.parameters for model in models]
        for at, (toolbox, member) in enumerate(members):
            if holds_out(toolbox):
                # Its tables did not learn from these rows: only its inputs were chosen on them.
                scored[at], parameters[at] = scored_model(toolbox, member), len(models[at].inputs)
        rows = common_rows(list({id(toolbox): toolbox for toolbox, _ in members}.values()))
        return cls(models, *_weigh(scored, parameters, rows, weighting, metric))

    @classmethod
    def fit(
        cls,
        models: Iterable[Model],
        rows: Rows,
        weighting: str = "auto",
        metric: Metric = "mse",
    ) -> Self:
        """Average any models, weighed by how they forecast a table.

        :param models: The members.
        :param rows: The table. It must not hold the test period.
        :param weighting: "equal", "inverse_error", "bic", "stacking", "median" or "confidence".
            "auto" is "confidence" for networks alone, and else "stacking".
        :param metric: The error behind inverse-error weights, by name or as a function. With
            "crps" or "log_score" the members' distributions are scored, "stacking" minimises that
            score of their pool, and "auto" is "inverse_error".
        """
        members = cls(models).models
        parameters = (model.parameters for model in members)
        return cls(members, *_weigh(members, parameters, rows, weighting, metric))

    @property
    def inputs(self) -> frozenset[Feature]:
        """The features that any member reads."""
        return frozenset().union(*(model.inputs for model in self.models))

    @property
    def reach(self) -> int:
        return max(model.reach for model in self.models)

    @property
    def parameters(self) -> int:
        return sum(model.parameters for model in self.models)

    @property
    def horizon(self) -> int:
        horizons = {model.horizon for model in self.models}
        if len(horizons) > 1:
            raise ValueError(f"the members forecast different steps ahead: {sorted(horizons)}")
        return horizons.pop()

    @property
    def direct(self) -> bool:
        return all(model.direct for model in self.models)

    def inclusion(self) -> pd.Series:
        """The total weight of the members that read each input, by its label, highest first."""
        shares: dict[str, float] = {}
        for model, weight in zip(self.models, self.weights.tolist(), strict=True):
            for label in sorted({feature.label for feature in model.inputs}):
                shares[label] = shares.get(label, 0.0) + weight
        series = pd.Series(shares, name="inclusion", dtype=float).clip(upper=1)
        return series.sort_values(ascending=False, kind="stable")

    def predict(self, rows: Rows) -> Floats:
        """One forecast a row; NaN where no member has one."""
        step = max(1, _BATCH_CELLS // len(self.models))
        if len(rows) > step:
            parts = (rows.take(slice(at, at + step)) for at in range(0, len(rows), step))
            return np.concatenate([self.predict(part) for part in parts])
        return self.combine(np.array([model.predict(rows) for model in self.models], float), rows)

    def paths(
        self, history: History, origins: Ints, steps: int, known_ahead: Collection[str] = ()
    ) -> Floats:
        if self.feedback == "average":
            return super().paths(history, origins, steps, known_ahead)
        each = [model.paths(history, origins, steps, known_ahead).ravel() for model in self.models]
        return self.combine(np.array(each)).reshape(len(origins), steps)

    def combine(self, forecasts: Floats, rows: Rows | None = None) -> Floats:
        """Combine the members' forecasts by the rule.

        :param forecasts: One line a member.
        :param rows: The rows that were forecast, without which "confidence" is a plain mean.
        """
        usable = np.isfinite(forecasts)
        forecasts = np.where(usable, forecasts, 0)
        with np.errstate(all="ignore"):
            weights = self._votes(usable, rows)
            if self.rule == "median":
                combined = weightings.weighted_median(forecasts, weights)
            else:
                combined = (weights / weights.sum(axis=0) * forecasts).sum(axis=0)
        return np.where(usable.any(axis=0), combined, np.nan)

    def mixture(self, rows: Rows) -> Mixture:
        """The predictive distribution of an average of networks: the weighted pool of theirs.

        Its mean is the forecast, unless the rule is "median".

        :param rows: A `LagTable` or a `CaseTable`.
        """
        parts = [mixture_of(model, rows) for model in self.models]
        with np.errstate(all="ignore"):
            votes = self._votes(np.isfinite([own.mean() for own in parts]), rows)
            return Mixture.pooled(parts, votes / votes.sum(axis=0))

    def sample_paths(
        self, y: Any, h: int, n: int = 1000, exog: Any = None, seed: int = 0
    ) -> Floats:
        """Simulate futures of an average of networks, by feeding back draws from its `mixture`.

        :param y: The series so far.
        :param h: The number of steps.
        :param n: The number of futures.
        :param exog: Drivers, as for `simulate`.
        :param seed: Decides the draws.
        :returns: A line for each step, and a column for each future.
        """
        return sampling.sample_paths(self, y, h, n, exog, seed)

    def _votes(self, usable: Bools, rows: Rows | None) -> Floats:
        """Each member's weight in each row, up to a factor."""
        weights = usable * self.weights[:, None]
        # Members of weight zero stand in where all the others fail.
        weights = np.where(weights.any(axis=0), weights, usable)
        if self.rule == "confidence" and rows is not None:
            return weights * self._confidence(rows, weights > 0)
        return weights

    def _confidence(self, rows: Rows, voting: Any) -> Floats:
        """Each member's precision in each row, as a share of the surest member's."""
        variances = np.full(voting.shape, np.nan)
        for at, model in enumerate(self.models):
            if isinstance(model, Probabilistic):
                variances[at] = model.variance(rows)
            elif self.variances is not None:
                variances[at] = self.variances[at]
        known = voting & np.isfinite(variances)
        variances = np.where(known, np.maximum(variances, np.finfo(float).tiny), np.inf)
        precisions = np.where(known, variances.min(axis=0) / variances, 0)
        usual = np.where(known.any(axis=0), precisions.sum(axis=0) / known.sum(axis=0), 1)
        return np.where(known, precisions, usual)

    def members(self) -> Iterator[Member]:
        for model, weight in zip(self.models, self.weights.tolist(), strict=True):
            yield from (own._replace(weight=weight * own.weight) for own in model.members())

    def expression(self, read: Reader) -> Any:
        if self.rule != "mean":
            raise ValueError(f"an average by {self.rule} has no formula")
        pairs = zip(self.models, self.weights.tolist(), strict=True)
        return sum(weight * model.expression(read) for model, weight in pairs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "rule": self.rule,
            "weights": self.weights.tolist(),
            "variances": None if self.variances is None else self.variances.tolist(),
            "feedback": self.feedback,
            "models": [model.to_dict() for model in self.models],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> Self:
        checks.whole("the number of models", len(data["models"]), 1, MAX_MEMBERS)
        models = [read_model(member, primitives) for member in data["models"]]
        weights = _one_each("weights", data["weights"], len(models))
        feedback = data.get("feedback", "average")
        return cls(models, weights, data["rule"], data.get("variances"), feedback)

    def __str__(self) -> str:
        title = "confidence-weighted mean" if self.rule == "confidence" else f"weighted {self.rule}"
        count = f"{len(self.models)} model{'s' * (len(self.models) > 1)}"
        return f"The {title} of {count}:\n{listed(map(Member, self.models, self.weights))}"

    def __repr__(self) -> str:
        return f"ModelAverage({len(self.models)} models, rule={self.rule!r})"


def _weigh(
    models: Sequence[Model], parameters: Iterable[int], rows: Rows, weighting: str, metric: Metric
) -> tuple[Floats, str, Floats | None]:
    """The weights, rule and variances of a weighting. A model that fails on a row gets none."""
    checks.one_of("weighting", weighting, WEIGHTINGS)
    score = distribution_score(metric)
    if weighting == "auto":
        all_networks = all(isinstance(model, Probabilistic) for model in models)
        # Favouring the surest member would make a pooled distribution too narrow.
        weighting = "inverse_error" if score else "confidence" if all_networks else "stacking"
    # NMSE gives the weights that MSE does, but is undefined on constant rows.
    error_of = score_function("mse" if metric == "nmse" else metric, rows)
    forecasts = np.array([model.predict(rows) for model in models], float)
    with np.errstate(all="ignore"):
        misses = forecasts - rows.target
        sound = np.isfinite(np.square(misses).sum(axis=1))
    if not sound.any():
        raise ValueError("no member has a finite forecast for every row that it is weighed on")
    misses, weights = misses[sound], np.zeros(len(models))
    if weighting == "equal":
        weights[sound] = 1
    elif weighting == "stacking" and score:
        parts = [mixture_of(model, rows) for model in compress(models, sound)]
        weights[sound] = weightings.POOL_STACKING[score](parts, rows.target)
    elif weighting == "bic":
        weights[sound] = weightings.bic_posterior(misses, np.fromiter(parameters, float)[sound])
    elif weighting == "stacking":
        weights[sound] = weightings.stacking(misses)
    elif score:
        scores = np.array([error_of(mixture_of(own, rows)) for own in compress(models, sound)])
        # A log score may be negative, so its exponential is the error.
        errors = scores if score == "crps" else np.exp(scores - scores.min())
        weights[sound] = weightings.inverse_error(errors)
    else:
        weights[sound] = weightings.inverse_error(np.array([*map(error_of, forecasts[sound])]))
    if weighting != "confidence":
        return weights, "median" if weighting == "median" else "mean", None
    variances = np.full(len(models), np.square(misses).mean(axis=1).max())
    variances[sound] = np.square(misses).mean(axis=1)
    return weights, weighting, variances
