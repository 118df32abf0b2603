"""A weighted set of models that forecasts as one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from deap import base
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats
from ..formula.model import FormulaModel
from ..models import weightings
from ..models.model import Model
from ..network.model import NetworkModel
from ..series.features import MAX_LAG, Feature
from ..series.metrics import Metric, error_function
from ..series.rows import Rows
from .scored import common_rows, holds_out, scored_model

RULES = ("mean", "median", "confidence")
WEIGHTINGS = ("auto", "equal", "inverse_error", "bic", "stacking", "median", "confidence")
MAX_MEMBERS = 100_000
MAX_NESTING = 8
_BATCH_CELLS = 4_000_000


def _one_each(name: str, values: ArrayLike, count: int) -> Floats:
    numbers = checks.numeric_series(name, values)
    if len(numbers) != count or not (numbers >= 0).all():
        raise ValueError(f"{name} must be {count} numbers, one a model, with none negative")
    return numbers


class ModelAverage:
    """Models of either family, combined by `rule`. It is itself a `Model`.

    "mean" and "median" use the fixed `weights`. "confidence" divides them, for each forecast, by
    the variance that each member gives it. A formula has none of its own: it uses its element of
    `variances`, or else is as sure as the others are on average. A member with no finite forecast
    for a row is left out of that row.
    """

    def __init__(
        self,
        models: Iterable[Model],
        weights: ArrayLike | None = None,
        rule: str = "mean",
        variances: ArrayLike | None = None,
    ) -> None:
        self.models = tuple(models)
        count = checks.whole("the number of models", len(self.models), 1, MAX_MEMBERS)
        for model in self.models:
            if not hasattr(model, "predict"):
                raise TypeError(
                    f"a {type(model).__name__} is not a model; use toolbox.model(individual)"
                )
        checks.one_of("rule", rule, RULES)
        given = np.ones(count) if weights is None else _one_each("weights", weights, count)
        if not given.any():
            raise ValueError("weights must not all be zero")
        # Weights that already sum to one are kept to the bit, so a saved average is the same.
        if given.max() > 1 or abs(given.sum() - 1) > 1e-12:
            given /= given.max()
            given /= given.sum()
        self.weights, self.rule = given, rule
        self.variances = None if variances is None else _one_each("variances", variances, count)

    @classmethod
    def from_halloffame(
        cls,
        halloffame: Iterable[Any],
        toolbox: base.Toolbox,
        weighting: str = "auto",
        rows: Rows | None = None,
    ) -> Self:
        """Average a hall's members, weighed on the rows that scored them or on other `rows`.

        `weighting` is one of `WEIGHTINGS`. "auto" is "confidence" for networks alone, and else
        "stacking".
        """
        return cls.from_halls([(halloffame, toolbox)], weighting, rows)

    @classmethod
    def from_halls(
        cls,
        halls: Iterable[tuple[Iterable[Any], base.Toolbox]],
        weighting: str = "auto",
        rows: Rows | None = None,
    ) -> Self:
        """Average several `(halloffame, toolbox)` pairs, of either family, on one series.

        All members are weighed on the same rows, by the first toolbox's metric.
        """
        members = [(toolbox, member) for hall, toolbox in halls for member in hall]
        if not members:
            raise ValueError("the hall of fame is empty; pass it to the algorithm as halloffame=")
        models = [toolbox.model(member) for toolbox, member in members]
        metric = getattr(getattr(members[0][0], "scorer", None), "metric", "mse")
        if rows is not None:
            return cls.fit(models, rows, weighting, metric)
        scored, parameters = list(models), [_parameters(model) for model in models]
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
        """Average any models, weighed by how they forecast `rows`."""
        members = cls(models).models
        return cls(members, *_weigh(members, [*map(_parameters, members)], rows, weighting, metric))

    @property
    def inputs(self) -> frozenset[Feature]:
        """The features that any member reads."""
        return frozenset().union(*(model.inputs for model in self.models))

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
        forecasts = np.array([model.predict(rows) for model in self.models], float)
        usable = np.isfinite(forecasts)
        forecasts[~usable] = 0
        weights = usable * self.weights[:, None]
        # Members of weight zero stand in where all the others fail.
        weights = np.where(weights.any(axis=0), weights, usable)
        with np.errstate(all="ignore"):
            if self.rule == "confidence":
                weights = weights * self._confidence(rows, weights > 0)
            if self.rule == "median":
                combined = weightings.weighted_median(forecasts, weights)
            else:
                combined = (weights / weights.sum(axis=0) * forecasts).sum(axis=0)
        return np.where(usable.any(axis=0), combined, np.nan)

    def _confidence(self, rows: Rows, voting: Any) -> Floats:
        """Each member's precision in each row, as a share of the surest member's."""
        variances = np.full(voting.shape, np.nan)
        for at, model in enumerate(self.models):
            if hasattr(model, "variance"):
                variances[at] = model.variance(rows)
            elif self.variances is not None:
                variances[at] = self.variances[at]
        known = voting & np.isfinite(variances)
        variances = np.where(known, np.maximum(variances, np.finfo(float).tiny), np.inf)
        precisions = np.where(known, variances.min(axis=0) / variances, 0)
        usual = np.where(known.any(axis=0), precisions.sum(axis=0) / known.sum(axis=0), 1)
        return np.where(known, precisions, usual)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, which `model_from_dict` reads."""
        return {
            "kind": "average",
            "rule": self.rule,
            "weights": self.weights.tolist(),
            "variances": None if self.variances is None else self.variances.tolist(),
            "models": [model.to_dict() for model in self.models],
        }

    def __str__(self) -> str:
        title = "confidence-weighted mean" if self.rule == "confidence" else f"weighted {self.rule}"
        lines = [f"The {title} of {len(self.models)} model{'s' * (len(self.models) > 1)}:"]
        for at in np.argsort(-self.weights, kind="stable"):
            text = str(self.models[at]).replace("\n", "\n" + " " * 9)
            lines.append(f"  {self.weights[at]:.3f}  {text}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"ModelAverage({len(self.models)} models, rule={self.rule!r})"


def _parameters(model: Model) -> int:
    return getattr(model, "parameters", len(model.inputs))


def _weigh(
    models: Sequence[Model], parameters: Sequence[int], rows: Rows, weighting: str, metric: Metric
) -> tuple[Floats, str, Floats | None]:
    """The weights, rule and variances of a weighting. A model that fails on a row gets none."""
    checks.one_of("weighting", weighting, WEIGHTINGS)
    if weighting == "auto":
        all_networks = all(hasattr(model, "variance") for model in models)
        weighting = "confidence" if all_networks else "stacking"
    # NMSE gives the weights that MSE does, but is undefined on constant rows.
    error_of = error_function("mse" if metric == "nmse" else metric, rows)
    forecasts = np.array([model.predict(rows) for model in models], float)
    with np.errstate(all="ignore"):
        misses = forecasts - rows.target
        sound = np.isfinite(np.square(misses).sum(axis=1))
    if not sound.any():
        raise ValueError("no member has a finite forecast for every row that it is weighed on")
    misses, weights = misses[sound], np.zeros(len(models))
    if weighting == "equal":
        weights[sound] = 1
    elif weighting == "bic":
        weights[sound] = weightings.bic_posterior(misses, np.array(parameters, float)[sound])
    elif weighting == "stacking":
        weights[sound] = weightings.stacking(misses)
    else:
        weights[sound] = weightings.inverse_error(np.array([*map(error_of, forecasts[sound])]))
    if weighting != "confidence":
        return weights, "median" if weighting == "median" else "mean", None
    variances = np.full(len(models), np.square(misses).mean(axis=1).max())
    variances[sound] = np.square(misses).mean(axis=1)
    return weights, weighting, variances


Primitives = Mapping[str, Callable[..., Any]]


def model_from_dict(data: Any, primitives: Primitives | None = None) -> Model:
    """Rebuild a formula, a network or an average from `to_dict`. Damaged data is a ValueError.

    `primitives` gives the functions of a user's own primitives, which are stored by name.
    """
    try:
        model = _rebuild(data, primitives, 0)
    except KeyError as error:
        raise ValueError(f"the model's data has no {error}") from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"the model's data is damaged: {error}") from None
    for feature in model.inputs:
        checks.whole(f"the reach of {feature}", feature.reach, 1, 10 * MAX_LAG)
    return model


def _rebuild(data: Any, primitives: Primitives | None, depth: int) -> Model:
    if not isinstance(data, dict):
        raise ValueError(f"a model's data must be a dict, not {type(data).__name__}")
    checks.one_of("a model's kind", data["kind"], ("formula", "network", "average"))
    if data["kind"] == "network":
        return NetworkModel.from_dict(data)
    if data["kind"] == "formula":
        formula = FormulaModel.from_dict(data, primitives)
        for token in formula.tokens:
            if isinstance(token, int):
                float(token)  # JSON integers have no size limit
        return formula
    if depth >= MAX_NESTING:
        raise ValueError(f"averages are nested more than {MAX_NESTING} deep")
    checks.whole("the number of models", len(data["models"]), 1, MAX_MEMBERS)
    models = [_rebuild(member, primitives, depth + 1) for member in data["models"]]
    weights = _one_each("weights", data["weights"], len(models))
    return ModelAverage(models, weights, data["rule"], data.get("variances"))
