import numba
import numpy as np
import pytest

from deap_tsforecast.formula.engine.polynomials import logarithms, sines


@pytest.mark.parametrize(
    ("function", "reference"), [(sines, np.sin), (logarithms, lambda x: np.log1p(abs(x)))]
)
def test_they_agree_with_numpy_to_the_last_bits(function, reference):
    rng = np.random.default_rng(0)
    sizes = 10 ** np.append(rng.uniform(-20, 20, 50_000), rng.uniform(-2, 5, 50_000))
    zeros = np.pi * np.arange(30_000)
    x = np.concatenate([sizes, -sizes, zeros, [1e-300, 1e308, np.inf, -np.inf, np.nan]])
    out = np.empty_like(x)
    numba.njit(error_model="numpy")(function)(x, out)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out, reference(x), rtol=2e-15)
