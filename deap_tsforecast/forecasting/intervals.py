"""Prediction intervals from rolling-origin errors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.arrays import Floats

# Quantiles are kept at even steps of -log(1 - coverage), on which a Laplace's are a straight line.
_TAILS = np.linspace(0, 6, 31)
_COVERAGES = -np.expm1(-_TAILS)
POWERS = (1.0, 0.5, 0.25)
FEWEST_TO_SHAPE = 30  # origins in time: fewer share too much of their luck


def _bent(values: Floats, power: float) -> Floats:
    return values if power == 1 else np.maximum(values, 0) ** power


def _mean_by_step(misses: Floats) -> tuple[Floats, Floats]:
    counts = np.isfinite(misses).sum(axis=0)
    return np.nansum(misses, axis=0) / np.maximum(counts, 1), counts


@dataclass(frozen=True)
class Spread:
    """An error at step h is `scales[h - 1]` times a draw from `shape`, on y to the `power`."""

    power: float
    scales: Floats
    shape: Floats

    @classmethod
    def from_errors(
        cls, forecasts: Floats, actual: Floats, positive: bool, fallback: float
    ) -> "Spread":
        """From out-of-sample forecasts, one row an origin and one column a step.

        With few errors, the scale grows as a random walk's does and the tails are a Laplace's.
        `fallback` is the scale of a series with no errors at all.
        """
        seen = np.isfinite(forecasts + actual)
        power = 1.0
        if positive and seen[:, 0].sum() > 2:
            ahead, truth = forecasts[seen[:, 0], 0], actual[seen[:, 0], 0]

            def unlikeliness(own: float) -> float:
                spread = np.abs(_bent(truth, own) - _bent(ahead, own)).mean() + 1e-300
                return len(truth) * (
                    np.log(spread / own) + (1 - own) * np.log(truth).mean()
                ) + 2 * abs(own - 0.5)

            power = min(POWERS, key=unlikeliness)
        misses = np.abs(_bent(actual, power) - _bent(forecasts, power))
        recency = np.exp(np.arange(len(misses)) * 3 / max(100, len(misses)))
        misses *= (recency * len(recency) / (recency.sum() or 1))[:, None]
        means, counts = _mean_by_step(misses)
        # Growth from one step to the next is measured on the origins that have both.
        both = np.isfinite(misses[:, 1:] + misses[:, :-1])
        later, earlier = (
            np.where(both, own, 0).sum(axis=0) for own in (misses[:, 1:], misses[:, :-1])
        )
        steps = np.arange(2, misses.shape[1] + 1)
        independent = both.sum(axis=0) / steps
        trust = independent / (independent + 4) * (np.minimum(later, earlier) > 0)
        measured = np.log((later + 1e-300) / (earlier + 1e-300))
        growth = trust * measured + (1 - trust) * 0.5 * np.log(steps / (steps - 1))
        first = means[0] * (0.9 + 0.3 / counts[0] ** 0.5) if counts[0] else fallback
        return cls(power, first * np.exp(np.append(0, growth.cumsum())), _TAILS)

    @classmethod
    def unit(cls, steps: int) -> "Spread":
        """A Laplace of scale 1 at every step."""
        return cls(1.0, np.ones(steps), _TAILS)

    def misses(self, forecasts: Floats, actual: Floats) -> Floats:
        """Absolute errors in units of each step's scale."""
        misses = np.abs(_bent(actual, self.power) - _bent(forecasts, self.power))
        return misses / np.maximum(self.scales[: misses.shape[1]], 1e-300)

    def rescaled(self, misses: Floats, baseline_misses: Floats) -> "Spread":
        """For a model with these `misses` where this spread's own model had `baseline_misses`."""
        both = np.isfinite(misses + baseline_misses)
        own, counts = _mean_by_step(np.where(both, misses, np.nan))
        baseline, _ = _mean_by_step(np.where(both, baseline_misses, np.nan))
        usable = np.flatnonzero(baseline > 0)
        if not usable.size:
            return self
        independent = counts[usable] / np.sqrt(usable + 1)
        ratios = np.log(np.maximum(own[usable] / baseline[usable], 1e-15))
        ratios *= independent / (independent + 1)
        return replace(
            self, scales=self.scales * np.exp(np.interp(range(len(self.scales)), usable, ratios))
        )

    def reshaped(self, misses: Floats) -> "Spread":
        """With the quantiles of held-out `misses`, as far as there are enough of them."""
        known = misses[np.isfinite(misses)]
        if not known.size:
            return self
        # A quantile is trusted by the number of origins expected beyond it.
        beyond = np.isfinite(misses).any(axis=1).sum() * (1 - _COVERAGES[1:])
        ratios = np.quantile(known, _COVERAGES[1:]) / self.shape[1:]
        trust = beyond / (beyond + 4)
        blended = self.shape[1:] * (trust * ratios + 1 - trust)
        return replace(self, shape=np.maximum.accumulate(np.append(0, blended)))

    def bound(self, forecasts: Floats, signed_coverage: Any) -> Floats:
        """The upper end of a central interval, or for a negative coverage its lower end."""
        known, steps = len(self.scales), np.arange(1, forecasts.shape[-1] + 1)
        # Past the measured steps, the scale keeps its late rate of growth.
        late = max(self.scales[-1], 1e-300) / max(self.scales[known // 2 - 1], 1e-300)
        rate = np.clip(np.log(late) / np.log(known / (known // 2)), 0, 1.5)
        scales = self.scales[np.minimum(steps, known) - 1] * np.maximum(steps / known, 1) ** rate
        tails = -np.log1p(-np.abs(signed_coverage))
        widths = np.interp(tails, _TAILS, self.shape) * np.maximum(tails / _TAILS[-1], 1)
        moved = _bent(forecasts, self.power) + np.sign(signed_coverage) * widths * scales
        return _bent(moved, 1 / self.power)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Spread":
        """Rebuild from `dataclasses.asdict`."""
        checks.one_of("power", data["power"], POWERS)
        scales, shape = (checks.numeric_series(name, data[name]) for name in ("scales", "shape"))
        checks.whole("the number of scales", len(scales), 2)
        checks.whole("the number of quantiles", len(shape), len(_TAILS), len(_TAILS))
        return cls(data["power"], scales, shape)
