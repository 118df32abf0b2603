"""The front of size against error, and the choice of one formula from it."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from deap import base

from .._core.arrays import Floats
from ..models.html_tables import FormulaFrame, frame_html
from ..series.rows import Rows
from . import tidying
from .model import FormulaModel
from .poles import has_pole

_EXACT = 1e-9
_SHORTENED = 3  # cutting is slow, so only the likeliest choices get it
_LEAST_GAIN = 0.9  # a larger formula is listed if it has at most this share of the error


def _squares(model: FormulaModel, rows: Rows) -> Floats:
    with np.errstate(all="ignore"):
        return np.nan_to_num(
            np.square(model.predict(rows) - rows.target), nan=np.inf, posinf=np.inf
        )


class FormulaFront:
    """Tidy formulas, each more accurate than every smaller one, and the best of them.

    The best has the least `description_length`. Given `held_out` rows, it is instead the smallest
    whose squared error there is within one standard error of the least.

    :param models: Any formulas of one series.
    :param rows: The table that they were fitted to.
    :param held_out: A table that they have not seen. It must not hold the test period.
    :param trusted_rows: As in `description_length`.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable([3 + 0.8**t for t in range(30)], lags=1)
    >>> guesses = [{None: 3.1}, {tsf.Lag(1): 0.7, None: 0.9}]
    >>> front = tsf.FormulaFront(map(tsf.FormulaModel.linear, guesses), table)
    >>> print(front.best)
    0.8*y[t-1] + 0.6
    """

    def __init__(
        self,
        models: Iterable[FormulaModel],
        rows: Rows,
        held_out: Rows | None = None,
        trusted_rows: int = tidying.TRUSTED_ROWS,
    ) -> None:
        self.rows, self.held_out, self.trusted_rows = rows, held_out, trusted_rows
        models = [*models]
        # A pole between the rows is believed only if the formula is exact, or nothing else is left.
        exact = _EXACT * rows.target.var()
        sound = [
            own for own in models if self._error(own) < exact or not has_pole(own.tokens, rows)
        ]
        fitted = [tidying.refitted(own, rows) for own in self._undominated(sound or models, 1.0)]
        fitted.sort(key=self._length)
        cut = [tidying.shortened(own, rows, trusted_rows) for own in fitted[:_SHORTENED]]
        if not cut:
            raise ValueError("no formula has a finite forecast for every row of the table")
        shortest = min(cut, key=self._length)
        rivals = [
            own
            for own in self._undominated([*cut, *fitted], _LEAST_GAIN)
            if own.size < shortest.size or self._error(own) < _LEAST_GAIN * self._error(shortest)
        ]
        self.unrounded = sorted([shortest, *rivals], key=lambda own: own.size)
        self.choice = self.unrounded.index(shortest)
        if held_out is not None:
            self.choice = self._within_one_error(held_out)

    @classmethod
    def from_halloffame(
        cls, halloffame: Iterable[Any], toolbox: base.Toolbox, held_out: Rows | None = None
    ) -> Self:
        """The front of some individuals, such as those of a `SizeFront`.

        :param halloffame: The individuals.
        :param toolbox: The toolbox that scored them.
        :param held_out: As for `FormulaFront`.
        """
        return cls(map(toolbox.model, halloffame), toolbox.scorer.table, held_out)

    def _length(self, model: FormulaModel) -> float:
        return tidying.description_length(model, self.rows, self.trusted_rows)

    def _error(self, model: FormulaModel) -> float:
        return math.exp(tidying.log_error(model.tokens, self.rows))

    def _undominated(self, models: Iterable[FormulaModel], share: float) -> list[FormulaModel]:
        kept, least = [], math.inf
        scored = [(own.size, self._error(own), at, own) for at, own in enumerate(models)]
        for _, error, _, model in sorted(scored):
            if error < share * least:
                kept.append(model)
                least = error
        return kept

    def _within_one_error(self, rows: Rows) -> int:
        squares = np.array([_squares(own, rows) for own in self.unrounded])
        with np.errstate(all="ignore"):
            gaps = squares - squares[squares.mean(axis=1).argmin()]
            return int(np.argmax(gaps.mean(axis=1) <= gaps.std(axis=1) / math.sqrt(len(rows))))

    @cached_property
    def formulas(self) -> list[FormulaModel]:
        """The formulas with their numbers rounded, the smallest first."""
        return [tidying.rounded(own, self.rows) for own in self.unrounded]

    @cached_property
    def best(self) -> FormulaModel:
        """The chosen formula, which is `formulas[choice]`."""
        return tidying.rounded(self.unrounded[self.choice], self.rows)

    def frame(self) -> pd.DataFrame:
        """For each of `formulas`, its `size` before rounding, its mean squared errors and text."""
        tables = {"error": self.rows, "held-out error": self.held_out}
        errors = {
            name: [_squares(own, rows).mean() for own in self.formulas]
            for name, rows in tables.items()
            if rows is not None
        }
        texts = [own.to_text(tidying.MOST_DIGITS) for own in self.formulas]
        return FormulaFrame(
            {"size": [own.size for own in self.unrounded], **errors, "formula": texts}
        )

    def _repr_html_(self) -> str:
        return frame_html(self.frame(), notes=[f"The best is row {self.choice}."])
