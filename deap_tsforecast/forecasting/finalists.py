"""The evolved candidate of one series: probes that pick a preparation, then full runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.arrays import Floats
from ..models.model import Model
from ..series.features import Feature
from ..series.observed import Observed
from ..series.table import LagTable
from .candidates import Candidate, linear_score, parameters_of
from .evolving import Outcome, Searcher, Start
from .views import View

_FEWEST_ROWS, _MOST_ROWS, _ROWS_TO_PROBE_ALL = 30, 4000, 250


@dataclass(frozen=True, eq=False)
class _Ground:
    """A view with the inputs that are searched on it."""

    view: View
    inputs: Sequence[Feature]

    @cached_property
    def table(self) -> LagTable:
        return self.view.table(self.inputs, _MOST_ROWS, digits=6)

    def start(self, survivors: Sequence[Any] = ()) -> Start:
        return Start(self.table, survivors, self.view.linear.features)

    def score(self, model: Any) -> float:
        """The BIC a case, in the series' units. A formula pays for its nodes too."""
        table = self.table.with_features(model.inputs)  # a user's may reach further back
        residuals = np.nan_to_num(model.predict(table) - table.target, nan=1e9).clip(-1e9, 1e9)
        cost = parameters_of(self.view, model) + getattr(model, "size", 0) / 8
        cost += 2 * (self.view.preparation.power != "none")
        return self.view.deviance(residuals, table) + cost * math.log(len(table)) / len(table)


def _generations(searcher: Searcher, ground: _Ground, share: float) -> int:
    whole = searcher.settings.generations
    usual = min(150, max(30, len(ground.table) // 4))
    return math.ceil(share * (usual if whole is None else whole))


def _finalists(ground: _Ground, outcomes: Sequence[Outcome]) -> list[Model]:
    """The stable champions, best first, less the laggards and those that repeat a better one."""
    table = ground.table
    kept: list[tuple[Model, Floats]] = []
    for model in sorted((outcome.model for outcome in outcomes), key=ground.score):
        misses = model.predict(table) - table.target
        best = np.nanmean(kept[0][1] ** 2) if kept else np.inf
        novel = all(np.nanmean((misses - other) ** 2) > 0.05 * best for _, other in kept)
        if novel and np.nanmean(misses**2) < 3 * best and ground.view.is_stable(model):
            kept.append((model, misses))
    return [ground.view.prepared(model) for model, _ in kept]


def _refit(
    searcher: Searcher, ground: _Ground, outcomes: Sequence[Outcome], observed: Observed
) -> list[Model]:
    """Carry each run on over the whole series."""
    if searcher.settings.simple_members and not ground.view.holds_on(observed):
        return []
    longer = _Ground(ground.view.on(observed), ground.inputs)
    starts = [longer.start(outcome.survivors) for outcome in outcomes]
    carried = searcher.evolve(starts, _generations(searcher, longer, 0.4), 0.8)
    return _finalists(longer, carried) or _finalists(ground, outcomes)


def evolved_candidate(views: Sequence[View], searcher: Searcher) -> Candidate | str:
    """The candidate, or why there is none."""
    settings = searcher.settings
    optional = settings.simple_members
    if optional and any(view.linear.exact for view in views):
        return "No search was run: a linear rule is exact."
    rows = len(views[0].linear_table)
    if optional and rows < _FEWEST_ROWS:
        return f"No search was run: it needs {_FEWEST_ROWS} training rows."
    if views[0].preparation.trend == "none" and not views[0].preparation.season:
        # On a steady series a formula can bend by itself, and a power would only distort the error.
        views = views[:1]
    elif rows < _ROWS_TO_PROBE_ALL:
        views = list(dict.fromkeys([views[0], min(views, key=linear_score)]))
    grounds = [_Ground(view, view.search_inputs(settings.lags is not None)) for view in views]
    short = _generations(searcher, grounds[0], 0.3)
    probes = dict(
        zip(grounds, searcher.evolve([g.start() for g in grounds], short, 0.3), strict=True)
    )
    scores = {ground: ground.score(probe.model) for ground, probe in probes.items()}
    linear = min(ground.score(ground.view.linear.model) for ground in grounds)
    built_in = settings.family == "formula" and settings.toolbox is None
    if optional and built_in and min(scores.values()) > linear - 2 / rows:
        return "The search found nothing that a linear model misses."

    best = min(grounds, key=scores.__getitem__)
    starts = [best.start(probes[best].survivors), *[best.start()] * (settings.runs - 1)]
    outcomes = searcher.evolve(starts, _generations(searcher, best, 0.6), 0.5)
    models = _finalists(best, outcomes)
    if not models:
        return "Every evolved model was rejected: its rollouts were unstable."
    parameters = sum(parameters_of(best.view, own.model) for own in outcomes) / len(outcomes)
    return Candidate("evolved", 0.05, parameters, models, partial(_refit, searcher, best, outcomes))
