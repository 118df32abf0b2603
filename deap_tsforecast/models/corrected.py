"""A baseline with a correction that series of any size can share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from ..series.features import Feature
from ..series.rows import Rows
from ..series.summaries import Summary
from ..series.timeline import MAX_SEASON
from .bounded import checked_bounds, clipped
from .model import Member, Model, Primitives, Reader, read_model

Bounds = Mapping[Feature, tuple[float, float]]


def within(rows: Rows, bounds: Bounds) -> dict[Feature, Floats]:
    """The column of each feature of `bounds`, kept within them. A missing value counts as 0."""
    return {own: clipped(np.nan_to_num(rows.column(own)), *bounds[own]) for own in bounds}


@dataclass(frozen=True, eq=False)
class Corrected(Model):
    """`baseline + scale * correction`, where `scale` is the `Summary` for seasons of `period`.

    :param baseline: A model in the series' units.
    :param correction: A model whose inputs and forecast have no units.
    :param bounds: The range that each input of the correction is kept within.
    """

    period: int
    baseline: Model
    correction: Model
    bounds: Bounds

    kind = "pooled"

    def __post_init__(self) -> None:
        if not self.correction.inputs <= self.bounds.keys():
            raise ValueError("a pooled model lacks the bounds of its inputs")

    @cached_property
    def _scale(self) -> Feature:
        return Summary("scale", self.period)

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        return self.correction.inputs | self.baseline.inputs

    @property
    def parameters(self) -> int:
        return self.correction.parameters

    def predict(self, rows: Rows) -> Floats:
        columns = within(rows, {own: self.bounds[own] for own in self.correction.inputs})
        correction = self.correction.predict(rows.with_columns(columns))
        return self.baseline.predict(rows) + rows.column(self._scale) * correction

    def expression(self, read: Reader) -> Any:
        correction = self.correction.expression(lambda own: clipped(read(own), *self.bounds[own]))
        return self.baseline.expression(read) + read(self._scale) * correction

    def members(self) -> Iterator[Member]:
        where = f"y[t] = {self.baseline} + scale*correction[t]"
        return (own._replace(symbol="correction", where=where) for own in self.correction.members())

    def __str__(self) -> str:
        correction = str(self.correction).replace("The", "the", 1)
        return f"{self.baseline} + scale*correction\nwhere correction is {correction}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "period": self.period,
            "smoothing": self.baseline.to_dict(),
            "model": self.correction.to_dict(),
            "bounds": [[feature.to_dict(), *ends] for feature, ends in self.bounds.items()],
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> "Corrected":
        bounds = {Feature.from_dict(own): checked_bounds(*ends) for own, *ends in data["bounds"]}
        baseline, correction = (read_model(data[key], primitives) for key in ("smoothing", "model"))
        return cls(
            checks.whole("period", data["period"], 1, MAX_SEASON), baseline, correction, bounds
        )
