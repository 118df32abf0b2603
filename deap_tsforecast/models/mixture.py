"""Predictive distributions, as mixtures of normal distributions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats
from ..series.metrics import Metric, distribution_score
from ..series.rows import Rows
from .model import Model

MAX_DRAWS = 50_000_000
_BATCH_CELLS = 250_000
_NARROWEST = 1e-3  # of the components' whole range: the width that gives a point mass a density
_HALVINGS = 60
# A normal distribution as five narrower ones, whose first nine moments are its own.
_NODES, _SHARES = np.polynomial.hermite_e.hermegauss(5)
_APART = 0.9


def mean_distance(centres: Floats, deviations: Floats) -> Floats:
    """The mean absolute value of normal variables."""
    from scipy.special import erf  # slow to import

    distances = np.abs(centres)
    with np.errstate(all="ignore"):
        scaled = np.fmin(distances / (deviations * math.sqrt(2)), 10)
    return distances * erf(scaled) + deviations * math.sqrt(2 / math.pi) * np.exp(-scaled * scaled)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A predictive distribution for each of some rows: a weighted mixture of normal ones.

    `model.mixture(rows)` makes one. A row that the model cannot forecast has NaN weights, and every
    method gives NaN for it.

    :param weights: A line for each row and a column for each component. A line sums to one.
    :param means: The components' means, in that shape or as one line that all rows share.
    :param deviations: Their standard deviations, in the shape of `means`. Zero is a point mass.

    >>> import numpy as np
    >>> from deap_tsforecast.models.mixture import Mixture
    >>> coin = Mixture(np.array([[0.5, 0.5]]), np.array([[0.0, 1.0]]), np.zeros((1, 2)))
    >>> coin.mean().tolist(), coin.crps([1]).tolist()
    ([0.5], [0.25])
    """

    weights: Floats
    means: Floats
    deviations: Floats

    def __post_init__(self) -> None:
        shape = self.weights.shape
        fits = len(shape) == 2 and self.means.shape in (shape, (1, shape[1]))
        if not fits or self.deviations.shape != self.means.shape:
            raise ValueError(
                "a mixture needs weights, means and deviations with a column for each component, "
                f"not of the shapes {shape}, {self.means.shape} and {self.deviations.shape}"
            )

    @classmethod
    def pooled(cls, parts: Sequence["Mixture"], shares: Floats) -> "Mixture":
        """The linear pool of several mixtures.

        :param parts: Mixtures for the same rows.
        :param shares: A line for each part and a column for each row. A column sums to one, and
            gives nothing to a part that has no forecast there.
        """
        pairs = [*zip(parts, shares[:, :, None], strict=True)]
        weights = [np.where(share == 0, 0, share * own.weights) for own, share in pairs]
        means = [np.where(share == 0, np.nan_to_num(own.means), own.means) for own, share in pairs]
        deviations = [np.broadcast_to(own.deviations, own.weights.shape) for own in parts]
        return cls(np.hstack(weights), np.hstack(means), np.nan_to_num(np.hstack(deviations)))

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, index: Any) -> "Mixture":
        """The distributions of the rows that a slice, a mask or positions pick."""
        own = index if len(self.means) == len(self) else slice(None)
        return Mixture(self.weights[index], self.means[own], self.deviations[own])

    def _gaps(self, name: str, values: ArrayLike) -> Floats:
        """How far each row's value is above each component's mean."""
        numbers = np.asarray(values, float)
        if numbers.shape not in ((), (len(self),)):
            raise ValueError(f"{name} must be one number or {len(self)}, not {numbers.shape}")
        # Components are few, so arithmetic is faster along the rows.
        return np.subtract(numbers.reshape(-1, 1), self.means, order="F")

    def _average(self, values: Floats) -> Floats:
        return np.einsum("rc,rc->r", self.weights, values)

    def mean(self) -> Floats:
        """Each row's expected value."""
        return self._average(self.means)

    def variance(self) -> Floats:
        """Each row's variance."""
        return self._average(self.deviations**2 + (self.means - self.mean()[:, None]) ** 2)

    def cdf(self, values: ArrayLike) -> Floats:
        """The chance that each row's target is at most a value.

        :param values: One number, or one for each row.
        """
        from scipy.special import ndtr

        gaps = self._gaps("values", values)
        with np.errstate(all="ignore"):
            on_a_point = (gaps == 0) & (self.deviations == 0)
            return self._average(np.where(on_a_point, 1, ndtr(gaps / self.deviations)))

    def quantile(self, probability: float) -> Floats:
        """The least value that each row's target stays within with some chance.

        :param probability: The chance, such as 0.5 for the median.
        """
        checks.number("probability", probability, 1e-12, 1 - 1e-12)
        zeros = 0 * self.mean()  # NaN where there is no forecast
        low = zeros + (self.means - 8 * self.deviations).min(axis=1)
        high = zeros + (self.means + 8 * self.deviations).max(axis=1)
        for _ in range(_HALVINGS):
            middle = low / 2 + high / 2
            below = self.cdf(middle) < probability
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return high

    def draw(self, uniforms: Floats) -> Floats:
        """A value for each row, from its own number in [0, 1).

        Evenly spread numbers give an evenly spread sample.
        """
        from scipy.special import ndtri

        totals, rows = self.weights.cumsum(axis=1), np.arange(len(self))
        wanted = uniforms * totals[:, -1]
        chosen = (totals > wanted[:, None]).argmax(axis=1)
        weights, means, deviations = (
            np.broadcast_to(own, totals.shape)[rows, chosen]
            for own in (self.weights, self.means, self.deviations)
        )
        within = 1 - (totals[rows, chosen] - wanted) / weights
        return means + deviations * ndtri(np.clip(within, 1e-12, 1 - 1e-12))

    def sample(self, n: int, seed: int = 0) -> Floats:
        """Independent random draws.

        :param n: How many for each row.
        :param seed: Decides the draws.
        :returns: A line for each row, and `n` columns.
        """
        checks.whole("n", n, 1, MAX_DRAWS // max(1, len(self)))
        generator = np.random.default_rng(checks.whole("seed", seed, 0))
        return np.column_stack([self.draw(generator.random(len(self))) for _ in range(n)])

    def log_density(self, values: ArrayLike) -> Floats:
        """The natural logarithm of each row's density at a value.

        A component counts as at least a thousandth as wide as all of them together, so that a
        point mass has a density.

        :param values: One number, or one for each row.
        """
        extent = np.ptp(self.means, axis=1) + self.deviations.max(axis=1)
        deviations = np.maximum(self.deviations, _NARROWEST * extent[:, None] + 1e-150)
        with np.errstate(all="ignore"):
            logs = np.square(self._gaps("values", values) / deviations) / -2
            logs = logs + np.log(self.weights / (deviations * math.sqrt(2 * math.pi)))
            top = np.maximum(logs.max(axis=1), -1e300)
            return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))

    def crps(self, actual: ArrayLike) -> Floats:
        """Each row's continuous ranked probability score, exactly.

        It is the mean distance from a draw to the actual value, less half that between two draws.

        :param actual: One number, or one for each row.
        """
        return self.crps_from(mean_distance(self._gaps("actual", actual), self.deviations))

    def crps_from(self, misses: Floats) -> Floats:
        """`crps`, given each component's mean distance from each row's actual value."""
        return self._average(misses) - self._distance_between_draws() / 2

    def _distance_between_draws(self) -> Floats:
        def pairs(span: slice) -> Floats:
            means, deviations = self.means[span, None], self.deviations[span, None]
            return mean_distance(means - means.mT, np.hypot(deviations, deviations.mT))

        if len(self.means) == 1:
            return self._average(self.weights @ pairs(slice(1))[0])
        step, distances = max(1, _BATCH_CELLS // self.weights.shape[1] ** 2), np.empty(len(self))
        for span in (slice(at, at + step) for at in range(0, len(self), step)):
            weights = self.weights[span]
            distances[span] = np.einsum("ra,rab,rb->r", weights, pairs(span), weights)
        return distances

    def moved(self, shifts: Floats) -> "Mixture":
        """With a number added to each row's target."""
        means = self.means + shifts[:, None]
        return Mixture(self.weights, means, np.broadcast_to(self.deviations, means.shape))

    def mapped(self, function: Callable[[Floats], Floats], linear: bool) -> "Mixture":
        """The distribution of a rising function of the target.

        :param function: Takes and gives a line for each component, and a column for each row.
        :param linear: Whether it is. If not, each component is split into five narrower ones, on
            each of which the function is taken as linear.
        """
        weights, means, deviations = self.weights, self.means, self.deviations
        if not linear:
            weights = np.kron(weights, _SHARES / _SHARES.sum())
            means = means.repeat(len(_NODES), axis=1) + np.kron(deviations, _APART * _NODES)
            deviations = deviations.repeat(len(_NODES), axis=1) * math.sqrt(1 - _APART**2)
        low, high = (
            function(np.broadcast_to(means + side * deviations, weights.shape).T).T
            for side in (-1, 1)
        )
        return Mixture(weights, low / 2 + high / 2, high / 2 - low / 2)


def mixture_of(model: Any, rows: Rows) -> Mixture:
    """A model's predictive distribution, or an error if it has none."""
    if not hasattr(model, "mixture"):
        raise ValueError(f"a {model.kind or 'model'} has no distribution; only networks do")
    return model.mixture(rows)


def forecast_for(metric: Metric, model: Model, rows: Rows) -> Any:
    """What a metric scores of a model: its distribution, or else its point forecasts."""
    return mixture_of(model, rows) if distribution_score(metric) else model.predict(rows)
