"""The members that compete for weight: simple ones first, then evolved ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..data.features import Lag
from ..data.model import Model
from ..data.summaries import Summary
from ..data.table import LagTable
from .evolving import Outcome, Searcher
from .linear import linear_formula
from .observed import Observed
from .views import View

SMOOTHING_WEIGHTS = {"level": 1.0, "season": 1.0, "damped": 0.5, "drift": 0.35, "repeat": 0.1}
FEWEST_SEARCH_ROWS = 30
_SEARCH_ROWS = 4000
_STABLE_STEPS = 12


@dataclass(frozen=True)
class Candidate:
    """Models that share one weight equally. `refit` gives their like for a longer series."""

    name: str
    prior: float
    parameters: float
    models: Sequence[Model]
    refit: Callable[[Observed], Sequence[Model]]


def smoothing_model(period: int) -> Model:
    """Level and season, with a blend of damped trend and long-run drift. Nothing in it is fitted."""
    weights = {
        p: w for p, w in SMOOTHING_WEIGHTS.items() if period > 1 or p not in ("season", "repeat")
    }
    return linear_formula([Summary(part, period) for part in weights], list(weights.values()))


def _rule(name: str, observed: Observed) -> list[Model]:
    values = observed.filled[: observed.length]
    if name == "smoothing":
        return [smoothing_model(observed.period)]
    if name == "mean":
        return [linear_formula([None], [np.nanmean(observed.values)])]
    drift = (values[-1] - values[0]) / max(1, len(values) - 1) if name == "drift" else 0.0
    lag = Lag(observed.period if name == "seasonal naive" else 1)
    return [linear_formula([lag, None], [1.0, drift])]


def simple_candidates(observed: Observed) -> list[Candidate]:
    """Smoothing, which comes first, and the rules that need no search."""
    rules = {"smoothing": (1.0, 0), "naive": (0.02, 0), "drift": (0.01, 1), "mean": (0.01, 1)}
    if 1 < observed.period <= observed.length // 2:
        rules["seasonal naive"] = (0.02, 0)
    return [
        Candidate(name, prior, parameters, _rule(name, observed), partial(_rule, name))
        for name, (prior, parameters) in rules.items()
    ]


def _parameters(view: View, model: Any) -> float:
    own = view.preparation
    return getattr(model, "parameters", 0) + max(0, len(own.season) - 1) + bool(own.slope)


def _linear(view: View) -> list[Model]:
    # An exact rule may grow without limit, as Fibonacci's does; a fitted one may not.
    fit = view.linear
    stable = fit.exact or view.is_stable(fit.model, _STABLE_STEPS)
    return [view.prepared(fit.model, bounded=False)] if stable else []


def _linear_score(view: View) -> float:
    table, fit = view.linear_table, view.linear
    cost = _parameters(view, fit.model) + 2 * (view.preparation.power != "none")
    return view.deviance(fit.residuals, table) + cost * math.log(len(table)) / len(table)


def linear_candidates(views: Sequence[View]) -> list[Candidate]:
    """The autoregression under the likeliest preparation, and the one on the plain level."""
    plain = next(v for v in views if (v.preparation.power, v.preparation.trend) == ("none", "none"))
    likeliest = plain if plain.linear.exact else min(views, key=_linear_score)
    return [
        Candidate(
            "linear", 0.05, _parameters(view, view.linear.model), models,
            lambda observed, view=view: _linear(view.on(observed)),  # type: ignore[misc]
        )
        for view in dict.fromkeys([likeliest, plain])
        if (models := _linear(view))
    ]  # fmt: skip


class Evolved:
    """The search on one series: probes that pick a preparation, then full runs."""

    def __init__(self, searcher: Searcher, notes: list[str]) -> None:
        self.searcher, self.settings, self.notes = searcher, searcher.settings, notes

    def _table(self, view: View) -> LagTable:
        return view.table(
            self._inputs[view.preparation.power, view.preparation.trend], _SEARCH_ROWS, 6
        )

    def _generations(self, table: LagTable, share: float) -> int:
        whole = self.settings.generations
        return math.ceil(share * (min(150, max(30, len(table) // 4)) if whole is None else whole))

    def _score(self, view: View, model: Any) -> float:
        """The BIC a case, in the series' units. A formula pays for its nodes too."""
        table = self._table(view)
        residuals = np.nan_to_num(model.predict(table) - table.target, nan=1e9).clip(-1e9, 1e9)
        cost = _parameters(view, model) + 2 * (view.preparation.power != "none")
        cost += getattr(model, "size", 0) / 8
        return view.deviance(residuals, table) + cost * math.log(len(table)) / len(table)

    def candidate(self, views: Sequence[View]) -> Candidate | None:
        """The evolved candidate, unless a short probe shows nothing that a linear model misses."""
        self._inputs = {
            (view.preparation.power, view.preparation.trend): view.search_inputs(self.settings.lags is not None)
            for view in views
        }  # fmt: skip
        optional, rows = self.settings.simple_members, len(self._table(views[0]))
        if optional and rows < FEWEST_SEARCH_ROWS:
            self.notes.append(f"No search was run: it needs {FEWEST_SEARCH_ROWS} training rows.")
            return None
        if optional and any(view.linear.exact for view in views):
            self.notes.append("No search was run: a linear rule is exact.")
            return None
        probed = views if rows >= 250 else dict.fromkeys([views[0], min(views, key=_linear_score)])
        probes = {}
        for view in probed:
            table = self._table(view)
            probes[view] = self.searcher.evolve(
                table, self._generations(table, 0.3), [()], view.linear.features, 0.3 / len(probed)
            )[0]
        view = min(probes, key=lambda own: self._score(own, probes[own].model))
        linear = min(self._score(own, own.linear.model) for own in probes)
        gated = optional and self.settings.family == "formula" and self.settings.toolbox is None
        if gated and self._score(view, probes[view].model) > linear - 2 / rows:
            self.notes.append("The search found nothing that a linear model misses.")
            return None
        table = self._table(view)
        starts = [probes[view].survivors, *[()] * (self.settings.runs - 1)]
        outcomes = self.searcher.evolve(
            table, self._generations(table, 0.6), starts, view.linear.features, 0.5
        )
        models = self._finalists(view, outcomes)
        if not models:
            self.notes.append("Every evolved model was rejected: its rollouts were unstable.")
            return None
        parameters = np.mean([_parameters(view, outcome.model) for outcome in outcomes])
        return Candidate("evolved", 0.05, parameters, models, partial(self._refit, view, outcomes))

    def _finalists(self, view: View, outcomes: Sequence[Outcome]) -> list[Model]:
        """The stable champions, best first, less the laggards and those that repeat a better one."""
        table = self._table(view)
        kept: list[tuple[Model, Any]] = []
        for outcome in sorted(outcomes, key=lambda own: self._score(view, own.model)):
            misses = outcome.model.predict(table) - table.target
            best = np.mean(kept[0][1] ** 2) if kept else np.inf
            novel = all(np.mean((misses - other) ** 2) > 0.05 * best for _, other in kept)
            if (
                novel
                and np.mean(misses**2) < 3 * best
                and view.is_stable(outcome.model, _STABLE_STEPS)
            ):
                kept.append((outcome.model, misses))
        return [view.prepared(model) for model, _ in kept]

    def _refit(self, view: View, outcomes: Sequence[Outcome], observed: Observed) -> list[Model]:
        view = view.on(observed)
        table = self._table(view)
        starts = [outcome.survivors for outcome in outcomes]
        return self._finalists(
            view, self.searcher.evolve(table, self._generations(table, 0.4), starts, share=0.8)
        )
