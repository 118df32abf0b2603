import random

import numpy as np
import pytest

import deap_tsforecast as tsf

DRAWS = 60_000
FITNESS = np.array([0.5, 0.1, 0.9, 0.3, 0.2, 0.7])
RANK = np.array([3, 6, 1, 4, 5, 2])
SCHEMES = [
    *((tsf.selProportional, {"scaling": s}) for s in (None, "exponential", "linear", "sigma")),
    (tsf.selTournament, {"tournsize": 3}),
    (tsf.selTruncation, {"threshold": 0.5}),
    (tsf.selLinearRanking, {}),
]
each_scheme = pytest.mark.parametrize(("select", "options"), SCHEMES)


def frequencies(select, values, kind=tsf.FormulaMax, **options):
    individuals = [kind([at]) for at in range(len(values))]
    for individual, value in zip(individuals, values, strict=True):
        individual.fitness.values = (value,)
    random.seed(0)
    chosen = select(individuals, DRAWS, **options)
    assert len(chosen) == DRAWS
    return np.bincount([individual[0] for individual in chosen], minlength=len(values)) / DRAWS


def assert_frequencies(observed, weights):
    expected = np.asarray(weights) / np.sum(weights)
    assert np.all(abs(observed - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / DRAWS))


@pytest.mark.parametrize("minimising", [False, True])
@pytest.mark.parametrize(
    ("select", "options", "weights"),
    [
        (tsf.selProportional, {}, FITNESS),  # equation 9
        (tsf.selProportional, {"scaling": "exponential", "beta": 3}, np.exp(3 * FITNESS)),
        # The mean, 0.45, is kept, and the best gets c times that.
        (tsf.selProportional, {"scaling": "linear", "c": 1.5}, 0.225 + FITNESS / 2),
        (tsf.selProportional, {"scaling": "linear", "c": 9}, FITNESS - 0.1),
        (
            tsf.selProportional,
            {"scaling": "sigma", "c": 1},
            np.maximum(FITNESS - 0.45 + FITNESS.std(), 0),
        ),
        *(  # equation 10
            (tsf.selTournament, {"tournsize": q}, (7.0 - RANK) ** q - (6.0 - RANK) ** q)
            for q in (1, 2, 5, 100)
        ),
        (tsf.selTruncation, {"threshold": 0.5}, RANK <= 3),  # equation 11
        (tsf.selTruncation, {"mu": 2}, RANK <= 2),
        (tsf.selTruncation, {"threshold": 0.001}, RANK == 1),
        (tsf.selLinearRanking, {"pressure": 1.5}, 1.5 - (RANK - 1) / 5),
    ],
)
def test_frequencies_follow_the_equations(select, options, weights, minimising):
    values, kind = (1 / FITNESS - 1, tsf.Formula) if minimising else (FITNESS, tsf.FormulaMax)
    assert_frequencies(frequencies(select, values, kind, **options), weights)


@each_scheme
@pytest.mark.parametrize("kind", [tsf.Formula, tsf.FormulaMax])
@pytest.mark.parametrize("value", [0.0, 0.1, -2.0, np.inf, -np.inf, np.nan])
def test_equal_fitness_gives_equal_chances(select, options, kind, value):
    assert_frequencies(frequencies(select, [value] * 3, kind, **options), [1, 1, 1])


@each_scheme
@pytest.mark.parametrize(("kind", "sign"), [(tsf.Formula, -1), (tsf.FormulaMax, 1)])
@pytest.mark.parametrize(
    "worst_first",
    [
        [np.nan, -np.inf, -3, 0, 2, 2],
        [np.nan, 0, 1, 5, np.inf, np.inf],
        [-1e308, -1e308, 0, 1, 1e308, 1e308],
    ],
)
def test_the_better_are_never_less_likely(select, options, kind, sign, worst_first):
    observed = frequencies(select, sign * np.array(worst_first), kind, **options)
    assert np.all(np.diff(observed) > -0.015)
    assert observed[-1] == pytest.approx(observed[-2], abs=0.015)
    assert observed[-1] > observed[0] + 0.1


def test_a_tie_across_the_truncation_point_is_shared():
    assert_frequencies(frequencies(tsf.selTruncation, [3, 2, 2, 1], mu=2), [2, 1, 1, 0])


@pytest.mark.parametrize(
    ("select", "options", "cause"),
    [
        (tsf.selTournament, {"tournsize": 0}, "tournsize"),
        (tsf.selTruncation, {}, "threshold"),
        (tsf.selTruncation, {"threshold": 0}, "threshold"),
        (tsf.selTruncation, {"mu": 7}, "mu"),
        (tsf.selLinearRanking, {"pressure": 3}, "pressure"),
        (tsf.selProportional, {"scaling": "log"}, "scaling"),
        (tsf.selProportional, {"scaling": "exponential", "beta": -1}, "beta"),
    ],
)
def test_impossible_parameters_are_named(select, options, cause):
    with pytest.raises(ValueError, match=cause):
        frequencies(select, FITNESS, **options)
