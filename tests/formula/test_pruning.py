import math

import numpy as np
import pytest
from formula_helpers import tree, typed_pset

import deap_tsforecast as tsf

A, B, C, NOISE = np.random.default_rng(0).normal(size=(4, 400))


def toolbox_for(y, pset=None, scaling="terms"):
    table = tsf.LagTable(y, [], exog={"a": A, "b": B, "c": C}, exog_lags=[0])
    return tsf.formula_toolbox(table, pset, scaling=scaling)


def pruned(text, toolbox, **options):
    individual = tree(text, toolbox.pset)
    individual.fitness.values = toolbox.evaluate(individual)
    assert toolbox.prune(individual, **options)[0] is individual
    return individual


def test_a_term_goes_when_its_squared_t_statistic_is_under_the_threshold():
    y = A + 0.2 * B + NOISE
    design = np.column_stack([A, B, np.ones(400)])[1:]
    weights, (loss,), *_ = np.linalg.lstsq(design, y[1:])
    evidence = weights[1] ** 2 / np.linalg.inv(design.T @ design)[1, 1] / (loss / 399)
    toolbox = toolbox_for(y)
    assert pruned("add(x_a_0, x_b_0)", toolbox, threshold=0.999 * evidence).fitness.valid
    shorter = pruned("add(x_a_0, x_b_0)", toolbox, threshold=1.001 * evidence)
    assert str(shorter) == "x_a_0" and not shorter.fitness.valid
    assert pruned("add(x_a_0, x_b_0)", toolbox).fitness.valid == (evidence > math.log(399) + 8)


@pytest.mark.parametrize("noise", [0, 1])
def test_sums_are_multiplied_out_and_like_terms_merged(noise):
    toolbox = toolbox_for(2 * A - B * B + noise * NOISE)
    text = "add(mul(0.5, add(x_a_0, x_c_0)), sub(mul(x_b_0, x_b_0), add(x_a_0, tanh(x_c_0))))"
    assert str(pruned(text, toolbox)) in {
        "add(x_a_0, mul(x_b_0, x_b_0))",
        "add(mul(x_b_0, x_b_0), x_a_0)",
    }


def test_noise_leaves_its_mean():
    toolbox = toolbox_for(5 + NOISE)
    constant = pruned("add(x_a_0, mul(x_b_0, x_c_0))", toolbox)
    assert len(constant) == 1
    np.testing.assert_allclose(toolbox.model(constant).predict(toolbox.table), 5 + NOISE[1:].mean())


def test_a_typed_tree_loses_its_own_terms():
    toolbox = toolbox_for(3 * np.minimum(A, B) + NOISE, typed_pset())
    least = "if_then_else(lt(ARG0, ARG1), ARG0, ARG1)"
    assert str(pruned(f"add(ARG2, {least})", toolbox)) == least


@pytest.mark.parametrize("scaling", [None, "linear"])
def test_without_term_weights_nothing_is_pruned(scaling):
    assert len(pruned("add(x_a_0, x_b_0)", toolbox_for(NOISE, scaling=scaling))) == 3
