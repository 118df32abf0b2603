"""A series under one transform: its tables of cases, and the models that are fitted on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.arrays import Floats, Ints
from ..formula.model import FormulaModel
from ..models.autoregression import Autoregression, fit_autoregression, growth
from ..models.average import ModelAverage
from ..models.bounded import Bounded
from ..models.model import Model
from ..models.recipe import Recipe
from ..models.screening import curved
from ..models.simulation import drivers_read
from ..models.transform import Transform, Transformed
from ..series.features import Feature
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.table import LagTable
from .horizon import strays
from .searcher import Run, Start


@dataclass(frozen=True, eq=False)
class Design:
    """`observed` under a transform, with the `inputs` that its models may read.

    A search gets those that are `always_searched`, and any others that show an effect.
    """

    observed: Observed
    transform: Transform
    inputs: Sequence[Feature]
    recipe: Recipe
    always_searched: Sequence[Feature] = ()
    screened: "Design | None" = None  # the shorter design that chose the searched inputs

    def on(self, observed: Observed) -> "Design":
        """The same design on a longer series, whose search reads the same inputs."""
        own = self.transform
        again = Transform.learn(observed.history(), own.power, own.trend, own.period)
        return replace(self, observed=observed, transform=again, screened=self)

    @cached_property
    def history(self) -> History:
        """The transformed series, after any earlier recordings."""
        return self.transform.apply_to(self.observed.pooled())

    @cached_property
    def _rounded(self) -> History:
        drivers = {name: column.round(6) for name, column in self.history.drivers.items()}
        return replace(self.history, values=self.history.values.round(6), drivers=drivers)

    def _origins(self, inputs: Sequence[Feature]) -> Ints:
        reach = max(own.reach for own in inputs) + (self.transform.trend == "difference")
        return self.observed.pooled_origins(reach)

    def _table(self, history: History, inputs: Sequence[Feature], most: int) -> LagTable:
        origins = self._origins(inputs)
        if len(origins) > most:
            origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
        return LagTable.from_rows(Rows(history, origins), inputs)

    @cached_property
    def linear_table(self) -> LagTable:
        """The cases of the linear model."""
        return self._table(self.history, self.inputs, self.recipe.linear_rows)

    @cached_property
    def searched(self) -> list[Feature]:
        """The inputs of a search."""
        if self.screened is not None:
            return self.screened.searched
        lines = self.linear_table.matrix(self.inputs)
        bent = curved(lines, self.linear.residuals, self.recipe.curvature_evidence)
        wanted = {*self.always_searched, *self.linear.features, *(self.inputs[at] for at in bent)}
        return [own for own in self.inputs if own in wanted]

    @cached_property
    def table(self) -> LagTable:
        """The cases of a search. They are rounded, so that it is the same in any units."""
        return self._table(self._rounded, self.searched, self.recipe.most_rows)

    @cached_property
    def whole_table(self) -> LagTable:
        """The latest cases with every input, rounded too. None is skipped, as runs need."""
        origins = self._origins(self.inputs)[-self.recipe.run_rows :]
        return LagTable.from_rows(Rows(self._rounded, origins), self.inputs)

    @cached_property
    def unrounded_table(self) -> LagTable:
        """The same cases with every digit, on which a law leaves no error."""
        return self._table(self.history, self.searched, self.recipe.most_rows)

    @cached_property
    def linear(self) -> Autoregression:
        """The sparse linear autoregression of the transformed series."""
        return fit_autoregression(self.linear_table, self.transform.trend != "difference")

    @cached_property
    def linear_formula(self) -> FormulaModel:
        """`linear` as a model."""
        return FormulaModel.linear(self.linear.weights)

    @property
    def steady(self) -> bool:
        """Whether the transform takes out neither a trend nor a season."""
        return self.transform.trend == "none" and not self.transform.season

    def linear_member(self) -> Model | None:
        """`linear` in the series' units, if it is stable or exact, as Fibonacci's rule is."""
        model = Transformed(self.linear_formula, self.transform)
        if growth(self.linear.slopes) <= 1:
            return model
        if self.linear.exact and strays(model, self.observed, self.recipe):
            return Transformed(self.bounded(self.linear_formula), self.transform)
        return model if self.linear.exact else None

    def parameters(self, model: Model) -> int:
        """The numbers fitted for a model of the transformed series, the transform's included."""
        return min(model.parameters, self.recipe.most_parameters) + self.transform.parameters

    def _bic(self, residuals: Floats, table: LagTable, parameters: float) -> float:
        """The Bayesian information criterion a case, in the series' own units."""
        stretch = self.transform.log_stretch(self.observed.pooled().values[table.origins + 1])
        deviance = math.log(np.mean(residuals**2) + 1e-30) - 2 * stretch
        return deviance + parameters * math.log(len(table)) / len(table)

    def linear_score(self) -> float:
        """How well the transform suits a linear model; lower is better."""
        parameters = self.parameters(self.linear_formula)
        return self._bic(self.linear.residuals, self.linear_table, parameters)

    def score(self, model: Model) -> float:
        """How well a model suits the search's table; lower is better. Nodes count too."""
        table = self.table.with_features(model.inputs)  # a user's may reach further back
        residuals = np.nan_to_num(model.predict(table) - table.target, nan=1e9).clip(-1e9, 1e9)
        nodes = model.size if isinstance(model, FormulaModel) else 0
        return self._bic(residuals, table, self.parameters(model) + nodes * self.recipe.node_cost)

    def start(self, survivors: Sequence[object] = ()) -> Start:
        """The start of a run on this design."""
        return Start(self.table, survivors, self.linear.features)

    def generations(self, given: int | None, share: float) -> int:
        """A stage's `share` of the generations, which by default follow the number of rows."""
        recipe = self.recipe
        usual = max(recipe.fewest_generations, len(self.table) // recipe.rows_per_generation)
        return math.ceil(share * (min(usual, recipe.most_generations) if given is None else given))

    def bounded(self, model: Model) -> Bounded:
        """A model of the transformed series, kept near the range that it was fitted on."""
        low, high = float(np.nanmin(self.history.values)), float(np.nanmax(self.history.values))
        margin, slopes = self.recipe.bound_margin * (high - low), None
        if drivers_read(model.inputs):
            slopes = self.linear.slopes if growth(self.linear.slopes) < 1 else {}
        # Undoing a power stretches the top of the range, and any margin with it.
        stretch = {"none": 1, "sqrt": 2, "log": 4}[self.transform.power]
        return Bounded(model, low - margin, high + margin / stretch, slopes)

    def evolved_members(self, runs: Sequence[Run]) -> ModelAverage | None:
        """The average of the distinct models in the runs' halls of fame, if any can forecast."""
        found = dict.fromkeys(own for run in runs for own in run.models)
        models = [self.bounded(own) for own in sorted(found, key=self.score)]
        table = self.table.with_features(ModelAverage(models).inputs)
        if not any(np.isfinite(own.predict(table)).all() for own in models):
            return None
        weights = ModelAverage.fit(models, table, self.recipe.hall_weighting).weights
        members = [Transformed(models[at], self.transform) for at in np.flatnonzero(weights)]
        return ModelAverage(members, weights[weights > 0], feedback="own")
