import numpy as np
import pytest
from statsmodels.regression.linear_model import WLS

from deap_tsforecast.series.regression import least_squares

RANDOM = np.random.default_rng(0)
DESIGN = np.column_stack([RANDOM.normal(size=(60, 3)), np.ones(60)])
TARGET = DESIGN @ [2, 0, -1, 5] + RANDOM.normal(size=60)


@pytest.mark.parametrize("weights", [None, RANDOM.uniform(0.1, 3, 60)])
def test_the_fit_is_that_of_statsmodels(weights):
    expected = WLS(TARGET, DESIGN, 1.0 if weights is None else weights).fit()
    fit = least_squares(DESIGN, TARGET, weights)
    assert fit.weights == pytest.approx(expected.params)
    assert fit.residuals == pytest.approx(expected.resid)
    assert fit.t_statistics == pytest.approx(expected.tvalues)


def test_a_case_with_no_weight_is_left_out_but_has_a_residual():
    fit = least_squares(DESIGN, TARGET, 1.0 * (np.arange(60) < 40))
    expected = least_squares(DESIGN[:40], TARGET[:40])
    assert fit.t_statistics == pytest.approx(expected.t_statistics)
    assert fit.residuals == pytest.approx(TARGET - DESIGN @ expected.weights)


def test_ridge_is_relative_to_each_column():
    gram = DESIGN.T @ DESIGN
    expected = np.linalg.solve(gram + 0.3 * np.diag(np.diag(gram)), DESIGN.T @ TARGET)
    units = np.array([1e-40, 1, 1e40, 3])
    assert least_squares(DESIGN * units, TARGET, ridge=0.3).weights * units == pytest.approx(
        expected
    )


def test_an_exact_rule_is_recovered_from_nearly_collinear_columns():
    y = np.arange(200.0) ** 2
    fit = least_squares(np.column_stack([y[1:-1], y[:-2], np.ones(198)]), y[2:])
    assert fit.weights == pytest.approx([2, -1, 2], abs=1e-9)


def test_degenerate_columns():
    x = DESIGN[:, 0]
    fit = least_squares(np.column_stack([x, x, 0 * x]), 4 * x)
    assert fit.weights == pytest.approx([2, 2, 0])
    assert np.isfinite(fit.t_statistics).all()
    assert np.array_equal(least_squares(DESIGN[:, :0], TARGET).residuals, TARGET)
