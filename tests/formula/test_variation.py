import random

import numpy as np
import pytest
from formula_helpers import TABLE, random_trees, tree, tutorial_pset, typed_pset

import deap_tsforecast as tsf
from deap_tsforecast.formula.engine.genetics import MUTATIONS

each_set = pytest.mark.parametrize(
    "make", [lambda: tsf.safe_pset(TABLE), tutorial_pset, typed_pset]
)


def assert_well_typed(individual, pset):
    wanted = [pset.ret]
    for node in individual:
        assert issubclass(node.ret, wanted.pop())
        assert node.arity or node.value == node.value
        wanted += reversed(getattr(node, "args", ()))
    assert not wanted


def spelling(individual):
    return [node.name if node.arity else str(float_or_name(node.value)) for node in individual]


def float_or_name(value):
    return value if isinstance(value, str) else float(value)


def test_ramped_trees_span_their_heights():
    trees = random_trees(tsf.paper_pset(TABLE), 400, (2, 5))
    assert {individual.height for individual in trees} == {2, 3, 4, 5}
    assert 0.5 < np.mean([len(t) == 2 ** (t.height + 1) - 1 for t in trees]) < 0.8
    constants = [n.value for t in trees for n in t if n.name == "unit_constant"]
    assert 0 <= min(constants) < 0.02 and 0.98 < max(constants) <= 1


@each_set
@pytest.mark.parametrize(("max_height", "max_size"), [(4, 1000), (17, 15)])
def test_limits_and_types_hold_and_limits_are_reached(make, max_height, max_size):
    toolbox = tsf.formula_toolbox(TABLE, make(), max_height=max_height, max_size=max_size)
    random.seed(0)
    trees, heights, sizes = toolbox.population(n=20), set(), set()
    for _ in range(500):
        first, second = random.sample(trees, 2)
        toolbox.mate(first, second)
        toolbox.mutate(first)
        for individual in (first, second):
            assert_well_typed(individual, toolbox.pset)
            heights.add(individual.height)
            sizes.add(len(individual))
    assert max(heights) <= max_height and max(sizes) <= max_size
    assert max(heights) == max_height or max(sizes) == max_size


@each_set
def test_crossover_swaps_one_pair_of_subtrees(make):
    pset = make()
    trees = random_trees(pset, 40, (1, 3))
    for first, second in zip(trees[::2], trees[1::2], strict=True):
        a, b = spelling(first), spelling(second)
        swaps = [
            [a[: s.start] + b[t] + a[s.stop :], b[: t.start] + a[s] + b[t.stop :]]
            for s in map(first.searchSubtree, range(len(a)))
            for t in map(second.searchSubtree, range(len(b)))
        ]
        assert [*map(spelling, tsf.cxSubtree(first, second, pset))] in swaps


def test_nine_crossover_points_in_ten_are_inner_nodes():
    pset = tsf.paper_pset(TABLE)
    random.seed(0)
    leaves = 0
    for _ in range(2000):
        first, _ = tsf.cxSubtree(tree("add(y1, y1)", pset), tree("y2", pset), pset)
        leaves += len(first) == 3
    assert leaves / 2000 == pytest.approx(0.1, abs=0.025)


def test_the_papers_mutation_changes_the_value_of_one_node():
    toolbox = tsf.formula_toolbox(TABLE, preset="kim-zhang")
    assert toolbox.mate.keywords["max_height"] == 20
    for parent in random_trees(toolbox.pset, 100):
        (child,) = toolbox.mutate(toolbox.clone(parent))
        assert [node.arity for node in child] == [node.arity for node in parent]
        assert sum(a != b for a, b in zip(spelling(child), spelling(parent), strict=True)) == 1


@pytest.mark.parametrize("kind", MUTATIONS)
def test_each_mutation_does_what_it_says_and_spares_the_parent(kind):
    toolbox = tsf.formula_toolbox(TABLE, mutation={kind: 1}, max_size=500)
    parent = toolbox.decode(["mul", "tanh", "y1", "sub", "y2", ["constant", 0.5]])
    before, changed = spelling(parent), 0
    random.seed(0)
    for _ in range(50):
        after = spelling(toolbox.mutate(toolbox.clone(parent))[0])
        changed += after != before
        assert {
            "node": len(after) == 6,
            "constant": after[:4] == before[:4] or len(after) == 6,
            "insert": len(after) > 6,
            "shrink": len(after) < 6 or after == before,
            "term": after[0] == "add" and after[-6:] == before,
            "subtree": len(after) <= 6 + 85,
        }[kind]
    assert changed > 40
    assert spelling(parent) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"max_size": 0}, "max_size"), ({"type_": str}, "gives"), ({"min_": 5}, "max_")],
)
def test_impossible_growth_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        tsf.genRamped(tsf.safe_pset(TABLE), **{"min_": 1, "max_": 3} | options)
