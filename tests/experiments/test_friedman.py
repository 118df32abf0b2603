import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deap_tsforecast as tsf
from deap_tsforecast.experiments.friedman import FriedmanTest


def results_of(errors):
    """Results whose runs have these test errors, by variant, series and seed."""
    rows = [
        (f"v{variant}", f"s{series}", seed, error, 1.0)
        for (variant, series, seed), error in np.ndenumerate(errors)
    ]
    runs = pd.DataFrame(rows, columns=["variant", "series", "seed", "test_error", "naive_error"])
    return tsf.Results(runs, runs[:0], runs[:0])


@pytest.mark.parametrize("seed", range(5))
def test_the_statistic_is_scipys_on_the_medians_with_ties_and_infinities(seed):
    errors = np.random.default_rng(seed).choice([0, 1, 2, 3, np.inf], (3 + seed, 9, 3))
    test = results_of(errors).friedman()
    medians = np.minimum(np.median(errors, axis=2), 99)
    assert (test.statistic, test.p) == pytest.approx(tuple(stats.friedmanchisquare(*medians)))
    expected = stats.rankdata(medians, axis=0).mean(axis=1)
    np.testing.assert_allclose(test.mean_ranks.sort_index(), expected)


def test_two_variants_give_the_sign_test_without_its_continuity_correction():
    test = FriedmanTest(pd.DataFrame({"a": [1] * 8 + [3] * 2, "b": [2] * 10}))
    assert test.p == pytest.approx(stats.chisquare([8, 2]).pvalue)
    assert test.pairs.at[("a", "b"), "p"] == pytest.approx(test.p, rel=1e-5)


@pytest.mark.parametrize(
    ("variants", "alpha", "q"),
    [(2, 0.05, 1.960), (4, 0.05, 2.569), (4, 0.1, 2.291), (10, 0.05, 3.164)],
)
def test_the_critical_difference_has_demsars_critical_values(variants, alpha, q):
    test = FriedmanTest(pd.DataFrame(np.ones((14, variants))), alpha)
    expected = q * np.sqrt(variants * (variants + 1) / (6 * 14))
    assert test.critical_difference == pytest.approx(expected, abs=1e-3)
    assert (test.statistic, test.p, test.groups) == (0, 1, [list(range(variants))])


def test_groups_overlap_and_agree_with_the_pairs():
    test = FriedmanTest(pd.DataFrame([[3, 1, 4, 2]] * 8, columns=[*"cadb"]))
    assert 1 < test.critical_difference < 2
    assert test.groups == [["a", "b"], ["b", "c"], ["c", "d"]]
    assert test.pairs.index[test.pairs["p"] < 0.05].tolist() == [("a", "c"), ("a", "d"), ("b", "d")]
    assert test.frame()["better than"].tolist() == ["c, d", "d", "", ""]
    assert FriedmanTest(test.scores, maximise=True).groups[0] == ["d", "c"]


def test_no_pair_is_told_apart_unless_friedmans_test_rejects():
    middle = [2, 3, 4, 5]
    rows = [[1, *np.roll(middle, at), 6] for at in range(4)]
    rows += [[rank, *np.roll(middle, at), 7 - rank] for at, rank in enumerate([3.4, 3.6, 3.4, 3.6])]
    test = FriedmanTest(pd.DataFrame(rows), alpha=0.1)
    assert test.pairs["p"].min() < 0.1 < test.p
    assert len(test.groups) == 1 and "No difference is shown" in str(test)


def test_bad_input():
    errors = np.ones((3, 4, 2))
    errors[1, 2] = np.nan
    results = results_of(errors)
    with pytest.raises(ValueError, match="'v1' has no score on series 's2'"):
        results.friedman()
    assert list(results.friedman(variants=["v2", "v0"]).scores) == ["v2", "v0"]
    with pytest.raises(ValueError, match="each of variants must be one of"):
        results.friedman(variants=["v0", "v7"])
    with pytest.raises(ValueError, match="at least 2 series"):
        results_of(errors[:, :1]).friedman()
    with pytest.raises(ValueError, match="'name' must be numbers"):
        FriedmanTest(pd.DataFrame({"name": ["a", "b"], "error": [1, 2]}))
