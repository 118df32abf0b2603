"""How the width of an interval follows the seasons, the calendar and the drivers."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.dates import Holiday
from ..series.drivers import Hinge
from ..series.features import DriverLag, Feature, Fourier
from ..series.regression import forward_selection, least_squares
from ..series.rows import History, Rows
from ..series.terminals import waves
from .recipe import Recipe

_MOST_FEATURES = 8
_WIDEST = math.log(10)  # times the usual width, or a tenth of it


def width_features(
    seasons: Iterable[float], inputs: Collection[Feature], known_ahead: Collection[str]
) -> list[Feature]:
    """What the size of an error may depend on: seasons, drivers, and a model's calendar inputs."""
    found = [own for length in seasons for own in waves(length, 3)]
    found += [DriverLag(name, 0) for name in known_ahead]
    for own in sorted(inputs, key=lambda feature: feature.name):
        if isinstance(own, Holiday):
            found += [Holiday(own.region), Holiday(own.region, "", -2, 2)]
        elif isinstance(own, DriverLag) and (own.lag or own.driver not in known_ahead):
            continue
        elif own.exogenous and not isinstance(own, Fourier):
            found.append(own)
        if isinstance(own, Hinge):
            found.append(replace(own, side="above" if own.side == "below" else "below"))
    return list(dict.fromkeys(found))


def _log_widths(lines: Floats, sizes: Floats, cost: float) -> tuple[list[int], Floats]:
    """The lines that explain errors' sizes, and their weights in a gamma regression."""
    lines = lines - lines.mean(axis=1, keepdims=True)
    chosen = forward_selection(lines, np.sqrt(sizes) - np.sqrt(sizes).mean(), cost, _MOST_FEATURES)
    design, fitted = np.column_stack([np.ones(len(sizes)), *lines[chosen]]), np.zeros(len(sizes))
    for _ in range(4):
        aims = fitted + np.minimum(sizes / np.exp(fitted) - 1, 5)
        weights = least_squares(design, aims, ridge=0.05).weights
        fitted = np.clip(design @ weights, -_WIDEST, _WIDEST)
    return chosen, weights[1:]


@dataclass(frozen=True)
class Widths:
    """How many times its usual width an interval is, from features of the calendar and drivers.

    The factor's logarithm is the sum of `weight * (feature - centre)` over the `terms`.
    """

    terms: tuple[tuple[Feature, float, float], ...] = ()

    @classmethod
    def fit(
        cls,
        features: Sequence[Feature],
        history: History,
        origins: Ints,
        misses: Floats,
        recipe: Recipe,
    ) -> tuple["Widths", Floats]:
        """The widths that explain the sizes of some errors, and those sizes in units of them.

        `misses` has a row for each of the `origins`, and a column for each step ahead.
        """
        targets, seen = origins[:, None] + 1 + np.arange(misses.shape[1]), np.isfinite(misses)
        if not (features and misses[seen].any()):
            return cls(), misses
        # Errors at one time are alike from every origin, so each time counts once.
        times, which = np.unique(targets[seen], return_inverse=True)
        sizes = np.bincount(which, misses[seen]) / np.bincount(which)
        rows = Rows(history, times - 1)
        lines = np.nan_to_num(rows.matrix(features))
        chosen, weights = _log_widths(lines, sizes / sizes.mean(), recipe.width_cost)
        centres = lines[chosen].mean(axis=1).tolist()
        terms = zip([features[at] for at in chosen], weights.tolist(), centres, strict=True)
        widths, misses = cls(tuple(terms)), misses.copy()
        misses[seen] /= widths.of(rows)[which]
        return widths, misses

    @property
    def inputs(self) -> frozenset[Feature]:
        """The features that it reads."""
        return frozenset(own for own, _, _ in self.terms)

    def of(self, rows: Rows) -> Floats:
        """The factor for each row."""
        logs = (weight * np.nan_to_num(rows.column(own) - at) for own, weight, at in self.terms)
        return np.exp(np.clip(sum(logs, np.zeros(len(rows))), -_WIDEST, _WIDEST))

    def to_list(self) -> list[Any]:
        """Plain data."""
        return [[own.to_dict(), *numbers] for own, *numbers in self.terms]

    @classmethod
    def from_list(cls, data: Iterable[Any]) -> "Widths":
        """Rebuild from `to_list`."""
        number = partial(checks.number, "a width's number", least=-math.inf)
        return cls(tuple((Feature.from_dict(own), number(by), number(at)) for own, by, at in data))
