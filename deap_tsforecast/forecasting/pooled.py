"""Formulas shared by a whole panel: they correct smoothing, in units of each series' scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Floats
from ..data.features import DriverLag, Feature
from ..data.model import Model
from ..data.rows import History, Rows
from ..data.smoothing import PARTS
from ..data.summaries import DriverSurprise, Summary
from ..data.table import LagTable
from ..evolution.averaging import ModelAverage
from ..formula.expression import CALLS, Tokens, evaluate
from ..formula.model import FormulaModel
from .candidates import smoothing_model
from .evolving import Searcher, forecasting_toolbox
from .observed import Observed

_SEASONAL_PARTS = ("season", "fast_season", "slow_season", "lag1", "lag2")
_SEARCH_ROWS = 6000
TUNE = dict(size=70, gen=30, ridge=0.05, clip=1.5, rp=2e-4, linear=1)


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
    formulas: ModelAverage
    bounds: Mapping[Feature, tuple[float, float]]

    @cached_property
    def _smoothing(self) -> Model:
        return smoothing_model(self.period)

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        return self.formulas.inputs | self._smoothing.inputs

    def correction(self, lines: Floats) -> Floats:
        """The formulas' value, from one line for each input of `bounds`."""
        low, high = np.array(list(self.bounds.values())).T[:, :, None]
        return self.formulas.predict(
            _as_rows(list(self.bounds), np.nan_to_num(lines).clip(low, high))
        )

    def predict(self, rows: Rows) -> Floats:
        """One forecast a row, at the row's own step ahead."""
        scale = rows.column(Summary("scale", self.period))
        return self._smoothing.predict(rows) + scale * self.correction(
            rows.matrix(list(self.bounds))
        )

    def __str__(self) -> str:
        return f"smoothing + scale * correction, where correction is\n{self.formulas}"

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        bounds = [[feature.to_dict(), *limits] for feature, limits in self.bounds.items()]
        return {
            "kind": "pooled",
            "period": self.period,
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


def _terms(tokens: Tokens) -> list[Tokens]:
    """The terms of a simplified formula, without their weights."""
    terms, at = [], 0
    while at < len(tokens):
        if tokens[at] in (CALLS["add"], CALLS["sub"]):
            at += 1
            continue
        start, wanted = at, 1
        while wanted:
            wanted, at = wanted + getattr(tokens[at], "arity", 0) - 1, at + 1
        term = tokens[start:at]
        terms.append(term[2:] if term[0] == CALLS["mul"] and isinstance(term[1], float) else term)
    return [term for term in terms if any(isinstance(token, Feature) for token in term)]


def _search_toolbox(table: LagTable) -> Any:
    return forecasting_toolbox(
        table, constant_steps=0, ridge=1e-3, max_size=TUNE["size"], initial_heights=(0, 2),
        relative_penalty=max(TUNE["rp"], 1.2 / len(table)),
    )  # fmt: skip


def evolve_terms(inputs: Sequence[Feature], cases: Cases, searcher: Searcher) -> list[list[Tokens]]:
    """The terms of each run's champion. Each run sees its own sample of the cases."""
    # Clipped misses make least squares nearly as robust as the absolute error that is wanted.
    limit = TUNE["clip"] * np.median(np.abs(cases.misses))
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
    outcomes = searcher.evolve_each(
        searcher.settings.toolbox or _search_toolbox,
        tables,
        TUNE["gen"] if generations is None else generations,
    )
    meaning = dict(zip(columns, inputs, strict=True))
    champions = [outcome.model for outcome in outcomes]
    if not all(
        isinstance(model, FormulaModel) and model.inputs <= meaning.keys() for model in champions
    ):
        raise ValueError("a pooled search needs a formula toolbox on the table's own inputs")
    return [
        _terms(tuple(meaning.get(t, t) for t in model.simplified().tokens)) for model in champions
    ]  # type: ignore[attr-defined]


def _least_absolute(lines: Floats, cases: Cases) -> Floats:
    """Weights by reweighted least squares, lightly shrunk."""
    weights, floor = np.zeros(len(lines)), 0.05 * np.median(np.abs(cases.misses)) + 1e-12
    for _ in range(8):
        weighted = lines * (
            cases.weights / np.maximum(np.abs(cases.misses - weights @ lines), floor)
        )
        gram = weighted @ lines.T
        gram += np.diag(TUNE["ridge"] * np.diag(gram) + 1e-12)
        weights = np.linalg.solve(gram, weighted @ cases.misses)
    return weights


def fit_pooled(
    period: int, inputs: Sequence[Feature], terms: Sequence[Sequence[Tokens]], cases: Cases
) -> Pooled:
    """Give each run's terms the weights of least absolute multi-step error."""
    bounds = cases.bounds()
    rows, formulas = _as_rows(inputs, cases.lines.clip(*bounds[:, :, None])), []
    if TUNE["linear"]:
        step = Summary("step", period)
        terms = [
            *terms,
            *[[(f,) for f in inputs] + [(CALLS["mul"], step, f) for f in inputs]] * TUNE["linear"],
        ]
    for own in terms:
        lines = np.array([evaluate(term, rows) for term in [*own, (1.0,)]])
        *weights, constant = _least_absolute(np.nan_to_num(lines), cases).tolist()
        tokens: Tokens = ()
        for weight, term in zip(weights, own, strict=True):
            tokens += (CALLS["add"], CALLS["mul"], weight, *term)
        formulas.append(FormulaModel((*tokens, constant)).simplified())
    return Pooled(
        period,
        ModelAverage(formulas),
        dict(zip(inputs, map(tuple, bounds.T.tolist()), strict=True)),
    )
