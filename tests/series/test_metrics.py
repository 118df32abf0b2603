import numpy as np
import pytest

from deap_tsforecast.series import metrics

ACTUAL, PREDICTED = [2, 4, -5, 7], [3, 4, -3, 4]
BY_HAND = {
    metrics.mae: 6 / 4,
    metrics.mse: 14 / 4,
    metrics.rmse: 3.5**0.5,
    metrics.nmse: 14 / 78,
    metrics.mape: (1 / 2 + 2 / 5 + 3 / 7) / 4,
    metrics.worst_ape: 1 / 2,
    metrics.smape: (2 / 5 + 4 / 8 + 6 / 11) / 4,
}


@pytest.mark.parametrize("metric", BY_HAND)
def test_values_and_refusals(metric):
    assert metric(ACTUAL, PREDICTED) == pytest.approx(BY_HAND[metric])
    for bad in (np.nan, np.inf, -np.inf):
        assert metric(ACTUAL, [3, 4, bad, 4]) == np.inf
    with pytest.raises(ValueError, match="shape"):
        metric(ACTUAL, PREDICTED[:3])
    with pytest.raises(ValueError, match="missing"):
        metric([1, np.nan], [1, 2])


def test_mase_scales_by_the_seasonal_naive_error():
    training = [1, 3, 2, 6]
    assert metrics.mase(ACTUAL, PREDICTED, training) == pytest.approx(1.5 / (7 / 3))
    assert metrics.mase(ACTUAL, PREDICTED, training, 2) == pytest.approx(1.5 / 2)


def test_direction_counts_up_down_and_flat():
    assert metrics.direction([2, 0, 1, 2, 2], [3, 2, 1, 1, np.inf], [1] * 5) == 2 / 5


def test_undefined_metrics_say_why():
    with pytest.raises(ValueError, match="constant"):
        metrics.nmse([0.1] * 3, [1, 2, 3])
    with pytest.raises(ValueError, match="zero"):
        metrics.mape([0, 1], [1, 1])
    with pytest.raises(ValueError, match="never change"):
        metrics.mase([1, 2], [1, 1], [3, 3, 3])
    assert metrics.smape([0, 1], [0, 1]) == 0
