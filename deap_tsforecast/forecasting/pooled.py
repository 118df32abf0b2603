"""Formulas shared by a whole panel: they correct smoothing, in units of each series' scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from .._core.arrays import Floats
from ..evolution.averaging import ModelAverage
from ..formula.expression import Tokens, evaluate
from ..formula.model import FormulaModel
from ..formula.simplify import terms_of, weighted_sum
from ..models.model import Model
from ..series.features import DriverLag, Feature
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.smoothing import PARTS
from ..series.summaries import DriverSurprise, Summary
from ..series.table import LagTable
from .candidates import smoothing_model
from .evolving import Searcher, Start, forecasting_toolbox

_SEASONAL_PARTS = ("season", "fast_season", "slow_season", "lag1", "lag2")
_SEARCH_ROWS = 6000
_GENERATIONS = 30


def pooled_inputs(observed: Observed) -> list[Feature]:
    """The summaries and drivers that a pooled formula may read. None has a unit."""
    period = observed.period
    parts = [part for part in PARTS[2:] if period > 1 or part not in _SEASONAL_PARTS]
    inputs: list[Feature] = [Summary(part, period, relative=True) for part in parts]
    for name in observed.drivers:
        lags = (0, 1) if name in observed.known_ahead else (1,)
        inputs += [DriverSurprise(name, lag, max(12, 2 * period)) for lag in lags]
    return inputs


def _as_rows(inputs: Sequence[Feature], lines: Floats) -> Rows:
    rows = Rows(History(np.zeros(1)), np.zeros(lines.shape[1], np.int64))
    rows.cache.update(zip(inputs, lines, strict=True))
    return rows


@dataclass(frozen=True, eq=False)
class Pooled:
    """`smoothing + scale * formulas`, with each input kept within its `bounds`."""

    period: int
    smoothing: Model
    formulas: ModelAverage
    bounds: Mapping[Feature, tuple[float, float]]

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        return self.formulas.inputs | self.smoothing.inputs

    def correction(self, lines: Floats) -> Floats:
        """The formulas' value, from one line for each input of `bounds`."""
        low, high = np.array(list(self.bounds.values())).T[:, :, None]
        return self.formulas.predict(
            _as_rows(list(self.bounds), np.nan_to_num(lines).clip(low, high))
        )

    def predict(self, rows: Rows) -> Floats:
        """One forecast a row, at the row's own step ahead."""
        scale = rows.column(Summary("scale", self.period))
        return self.smoothing.predict(rows) + scale * self.correction(
            rows.matrix(list(self.bounds))
        )

    def __str__(self) -> str:
        correction = str(self.formulas).replace("The", "the", 1)
        return f"{self.smoothing} + scale*correction\nwhere correction is {correction}"

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        bounds = [[feature.to_dict(), *limits] for feature, limits in self.bounds.items()]
        return {
            "kind": "pooled",
            "period": self.period,
            "smoothing": self.smoothing.to_dict(),
            "model": self.formulas.to_dict(),
            "bounds": bounds,
        }


class Cases(NamedTuple):
    """Multi-step cases from many series: one line an input, smoothing's scaled miss, a weight."""

    lines: Floats
    misses: Floats
    weights: Floats

    @classmethod
    def join(cls, parts: Sequence["Cases"]) -> "Cases":
        """All the parts' cases."""
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def bounds(self) -> Floats:
        """The low and high ends of each input, less its most extreme values."""
        return np.quantile(self.lines, [0.005, 0.995], axis=1)


def _search_toolbox(table: LagTable) -> Any:
    return forecasting_toolbox(
        table, constant_steps=0, ridge=1e-3, max_size=70, initial_heights=(0, 2),
        relative_penalty=max(2e-4, 1.2 / len(table)),
    )  # fmt: skip


def evolve_terms(inputs: Sequence[Feature], cases: Cases, searcher: Searcher) -> list[list[Tokens]]:
    """The terms of each run's champion. Each run sees its own sample of the cases."""
    # Clipped misses make least squares nearly as robust as the absolute error that is wanted.
    limit = 1.5 * np.median(np.abs(cases.misses))
    lines = cases.lines.clip(*cases.bounds()[:, :, None])
    columns = [DriverLag(feature.name, 0) for feature in inputs]
    generator, tables = np.random.default_rng(searcher.settings.seed), []
    for _ in range(searcher.settings.runs):
        sample = generator.permutation(len(cases.misses))[:_SEARCH_ROWS]
        drivers = {
            column.driver: line.round(6)
            for column, line in zip(columns, lines[:, sample], strict=True)
        }
        history = History(cases.misses[sample].clip(-limit, limit).round(6), drivers)
        tables.append(LagTable.from_rows(Rows(history, np.arange(len(sample) - 1)), columns))
    generations = searcher.settings.generations
    outcomes = searcher.evolve(
        [*map(Start, tables)],
        _GENERATIONS if generations is None else generations,
        0.5,
        searcher.settings.toolbox or _search_toolbox,
    )
    meaning = dict(zip(columns, inputs, strict=True))
    champions: list[Any] = [outcome.model for outcome in outcomes]
    if not all(
        isinstance(model, FormulaModel) and model.inputs <= meaning.keys() for model in champions
    ):
        raise ValueError("a pooled search needs a formula toolbox on the table's own inputs")
    return [
        terms_of(tuple(meaning.get(t, t) for t in model.simplified().tokens)) for model in champions
    ]


def _least_absolute(lines: Floats, cases: Cases) -> Floats:
    """Weights by reweighted least squares, lightly shrunk."""
    weights, floor = np.zeros(len(lines)), 0.05 * np.median(np.abs(cases.misses)) + 1e-12
    for _ in range(8):
        weighted = lines * (
            cases.weights / np.maximum(np.abs(cases.misses - weights @ lines), floor)
        )
        gram = weighted @ lines.T
        gram += np.diag(0.05 * np.diag(gram) + 1e-12)
        weights = np.linalg.solve(gram, weighted @ cases.misses)
    return weights


def fit_pooled(
    period: int, inputs: Sequence[Feature], terms: Sequence[Sequence[Tokens]], cases: Cases
) -> Pooled:
    """Give each run's terms the weights of least absolute multi-step error."""
    bounds = cases.bounds()
    rows, formulas = _as_rows(inputs, cases.lines.clip(*bounds[:, :, None])), []
    for own in terms:
        lines = np.array([evaluate(term, rows) for term in [*own, (1.0,)]])
        with threadpool_limits(1):  # threads only slow these small products, and change their bits
            weights = _least_absolute(np.nan_to_num(lines), cases)
        formulas.append(FormulaModel(weighted_sum([*own, ()], weights)))
    return Pooled(
        period,
        smoothing_model(period),
        ModelAverage(formulas),
        dict(zip(inputs, map(tuple, bounds.T.tolist()), strict=True)),
    )
