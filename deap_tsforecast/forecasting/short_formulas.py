"""The search for one short formula of the series as it is, with no transform but a scale."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..formula import tidying
from ..formula.front import FormulaFront
from ..formula.model import FormulaModel
from ..formula.rewriting import rewritten
from ..models.model import Model
from ..models.transform import Transform, Transformed
from ..series.observed import Observed
from .alternatives import latest_cases, without_poles
from .design import Design
from .horizon import strays
from .searcher import Searcher, Start


class ShortFormulas(NamedTuple):
    """A front of formulas of a design's scaled series, the smallest first, and the best's place.

    `survivors` are the individuals that a later run may start from.
    """

    design: Design
    formulas: Sequence[FormulaModel]
    choice: int
    survivors: Sequence[object]

    @property
    def error(self) -> float:
        """The best one's mean squared error, in the series' units."""
        table = self.design.unrounded_table
        misses = self.formulas[self.choice].predict(table) - table.target
        return float(np.mean(misses**2)) * self.design.transform.scale**2

    @property
    def exact(self) -> bool:
        """Whether the best leaves nothing to explain."""
        return self.error <= self.design.recipe.exact_error * self.design.transform.scale**2

    def on(self, observed: Observed) -> "ShortFormulas":
        """The same formulas, with their numbers fitted to a longer series."""
        design = replace(self.design, observed=observed, screened=self.design)
        formulas = [tidying.refitted(own, design.unrounded_table) for own in self.formulas]
        return self._replace(design=design, formulas=formulas)

    def member(self) -> Model | None:
        """The best, as a member of an average: bounded, unless it is exact and never strays."""
        formula = self.in_own_units(self.choice)
        observed, recipe = self.design.observed, self.design.recipe
        if formula is None or (self.exact and not strays(formula, observed, recipe)):
            return formula
        cases = latest_cases(formula, observed, recipe)
        return replace(self.design, transform=Transform()).bounded(without_poles(formula, cases))

    def in_own_units(self, at: int) -> FormulaModel | None:
        """One of the formulas in the series' units, if it can be written so and is finite there."""
        design = self.design
        if (model := self.formulas[at].untransformed(design.transform)) is None:
            return None
        cases = latest_cases(model, design.observed, design.recipe)
        model = replace(model, tokens=rewritten(model.tokens, cases))
        scaled = Transformed(self.formulas[at], design.transform).predict(cases)
        same = np.allclose(model.predict(cases), scaled, 1e-9, 1e-6 * design.transform.scale)
        return model if same else None


def _scaled(design: Design) -> Design:
    """A shift would only hide a law, whereas a scale folds back into its coefficients."""
    history = design.observed.history()
    drivers = {name: (0.0, float(np.nanstd(own)) or 1.0) for name, own in history.drivers.items()}
    transform = Transform(scale=float(np.nanstd(history.values)), drivers=drivers)
    return replace(design, transform=transform, screened=None)


def _front(
    design: Design,
    searcher: Searcher,
    starts: Sequence[Start],
    share: float,
    known: Sequence[FormulaModel] = (),
) -> ShortFormulas | None:
    generations = design.generations(searcher.settings.generations, share)
    runs, table = searcher.evolve(starts, generations, 0.4), design.unrounded_table
    models = [own for run in runs for own in run.models if isinstance(own, FormulaModel)]
    models = [own for own in models if np.isfinite(own.predict(table)).all()]
    if not models:
        return None
    rows = design.recipe.trusted_rows if searcher.settings.average else design.recipe.lone_rows
    front = FormulaFront([*known, *models], table, trusted_rows=rows)
    survivors = [own for run in runs for own in run.survivors]
    return ShortFormulas(design, front.unrounded, front.choice, survivors)


def search_short(design: Design, searcher: Searcher, runs: int) -> ShortFormulas | None:
    """The front of several runs, unless the toolbox cannot `refine`."""
    design = _scaled(design)
    starts = [Start(design.table, mutation="refine")] * min(searcher.settings.runs, runs)
    return _front(design, searcher, starts, design.recipe.formula_share)


def carried_on(front: ShortFormulas, observed: Observed, searcher: Searcher) -> ShortFormulas:
    """A front on a longer series. Unless it is still exact, the search goes on there."""
    longer = front.on(observed)
    if longer.exact:
        return longer
    design, recipe = longer.design, longer.design.recipe
    start, known = Start(design.table, front.survivors, mutation="refine"), longer.formulas
    if searcher.settings.average:
        return _front(design, searcher, [start], recipe.refit_share, known) or longer
    # With no law in sight and no average to hide in, a formula with poles is too fragile.
    known = [own for own in known if without_poles(own, design.table) == own]
    # Shapes come from the training part, so one that fits a few of its rows by luck is found out.
    start = Start(front.design.table, mutation="soften")
    generations = design.generations(searcher.settings.generations, recipe.formula_share)
    runs = searcher.evolve([start] * recipe.formula_runs, generations, 0.4)
    start = start._replace(
        table=design.table, survivors=[own for run in runs for own in run.survivors]
    )
    return _front(design, searcher, [start], recipe.lone_share, known) or longer
