"""Mixtures and their scores, against SciPy's distributions and numerical integration."""

import numpy as np
import pytest
from scipy import integrate, stats

import deap_tsforecast as tsf
from deap_tsforecast.models import weightings
from deap_tsforecast.models.mixture import Mixture

WEIGHTS = np.array([[0.2, 0.5, 0.3], [0.9, 0.1, 0.0]])
MEANS = np.array([[-2.0, 0.5, 4.0], [1.0, 3.0, 50.0]])
DEVIATIONS = np.array([[0.5, 1.0, 2.0], [0.1, 1.5, 1.0]])
ACTUAL = np.array([1.2, -0.4])


@pytest.fixture(params=["own components", "shared components"])
def mixture(request):
    lines = slice(None if request.param == "own components" else 1)
    return Mixture(WEIGHTS, MEANS[lines], DEVIATIONS[lines])


def reference(mixture, row, function):
    at = row % len(mixture.means)
    return lambda x: mixture.weights[row] @ function(x, mixture.means[at], mixture.deviations[at])


def normal(mean, deviation, rows):
    return Mixture(np.ones((rows, 1)), np.full((1, 1), mean), np.full((1, 1), deviation))


@pytest.mark.parametrize("row", [0, 1])
def test_every_summary_equals_its_integral(mixture, row):
    cdf, pdf = (reference(mixture, row, own) for own in (stats.norm.cdf, stats.norm.pdf))
    y = ACTUAL[row]

    def integral(function, low=-30, high=30):
        return integrate.quad(function, low, high, points=[np.clip(1, low, high)], limit=200)[0]

    mean = integral(lambda x: x * pdf(x))
    crps = integral(lambda x: cdf(x) ** 2, high=y) + integral(lambda x: (1 - cdf(x)) ** 2, low=y)
    assert mixture.mean()[row] == pytest.approx(mean)
    assert mixture.variance()[row] == pytest.approx(integral(lambda x: (x - mean) ** 2 * pdf(x)))
    assert mixture.crps(ACTUAL)[row] == pytest.approx(crps)
    assert mixture.cdf(ACTUAL)[row] == pytest.approx(cdf(y))
    assert mixture.log_density(ACTUAL)[row] == pytest.approx(np.log(pdf(y)))
    assert cdf(mixture.quantile(0.07)[row]) == pytest.approx(0.07)
    assert mixture.take([row]).crps(y) == pytest.approx(crps)


def test_draws_follow_the_distribution_and_score_as_it_does(mixture):
    draws = mixture.sample(3000, seed=1)
    for row, line in enumerate(draws):
        assert (
            stats.kstest(line, np.vectorize(reference(mixture, row, stats.norm.cdf))).pvalue > 0.01
        )
    assert tsf.metrics.crps(ACTUAL, draws) == pytest.approx(tsf.metrics.crps(ACTUAL, mixture), 0.03)


def test_the_crps_of_draws_is_that_of_their_point_masses():
    draws = np.random.default_rng(0).integers(0, 5, (2, 7)).astype(float)
    pairs = np.abs(draws[:, :, None] - draws[:, None]).mean()
    expected = np.abs(draws - ACTUAL[:, None]).mean() - pairs / 2
    masses = Mixture(np.full((2, 7), 1 / 7), draws, 0 * draws)
    assert tsf.metrics.crps(ACTUAL, draws) == pytest.approx(expected)
    assert tsf.metrics.crps(ACTUAL, masses) == pytest.approx(expected)
    assert tsf.metrics.crps(ACTUAL, draws[:, 0]) == tsf.metrics.mae(ACTUAL, draws[:, 0])
    np.testing.assert_allclose(masses.quantile(0.5), np.median(draws, axis=1), atol=1e-12)
    np.testing.assert_allclose(masses.cdf(draws.max(axis=1)), 1)
    assert np.isfinite(tsf.metrics.log_score(ACTUAL, masses))


def test_an_exponential_of_a_normal_is_log_normal():
    mapped, exact = normal(1.0, 0.4, 1).mapped(np.exp, linear=False), stats.lognorm(0.4, 0, np.e)
    assert mapped.mean() == pytest.approx(exact.mean(), rel=1e-3)
    for chance in (0.01, 0.3, 0.5, 0.99):
        assert mapped.quantile(chance) == pytest.approx(exact.ppf(chance), rel=0.05)


@pytest.mark.parametrize("score", ["crps", "log_score"])
def test_stacking_recovers_the_planted_shares(score):
    generator, rows = np.random.default_rng(0), 3000
    actual = generator.normal(0, np.where(generator.random(rows) < 0.7, 1, 5))
    parts = [normal(0.0, 1.0, rows), normal(0.0, 5.0, rows), normal(6.0, 1.0, rows)]
    weights = weightings.POOL_STACKING[score](parts, actual)
    np.testing.assert_allclose(weights, [0.7, 0.3, 0], atol=0.04)


def test_a_row_with_no_forecast_is_nan_and_scores_inf():
    lost = Mixture(np.array([WEIGHTS[0], [np.nan] * 3]), MEANS[:1], DEVIATIONS[:1])
    for values in (lost.mean(), lost.quantile(0.3), lost.cdf(0), lost.sample(1)[:, 0]):
        assert np.isnan(values).tolist() == [False, True]
    assert tsf.metrics.crps(ACTUAL, lost) == tsf.metrics.log_score(ACTUAL, lost) == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda own: own.quantile(95), "probability"),
        (lambda own: own.sample(10**9), "n must be"),
        (lambda own: tsf.metrics.crps([1, 2, 3], own), "one number or 2"),
        (lambda own: tsf.metrics.crps([1, np.nan], own), "missing"),
        (lambda own: tsf.metrics.crps([1, 2], np.ones((5, 2))), "a line of draws"),
        (lambda own: tsf.metrics.log_score([1, 2], own.mean()), "needs a density"),
        (lambda own: Mixture(own.weights, own.means.T, own.deviations), "shapes"),
    ],
)
def test_bad_arguments_are_named(mixture, call, message):
    with pytest.raises(ValueError, match=message):
        call(mixture)
