"""A total of many variables, summed along a chain of partial sums, against a table of all states."""

import numpy as np
import pytest

from lpsdsl.elimination import Lookup, Problem, Summation
from lpsdsl.elimination.transform import Transform


@pytest.mark.parametrize("coupled", [False, True])
@pytest.mark.parametrize("ruled", [False, True])
def test_running_sums_equal_the_enumeration(coupled, ruled):
    rng, sizes = np.random.default_rng(0), dict(enumerate([2] * 13 + [3]))
    steps, positions = {v: np.arange(size) for v, size in sizes.items()}, np.arange(18)
    lookup = Lookup(steps, rng.normal(size=(2, 18)), positions % 3 > 0 if ruled else None)
    monomials = np.array([(v, v + 1) for v in range(13)] if coupled else np.zeros((0, 2)), int)
    problem = Problem(sizes, np.arange(14), {v: step - 0.5 for v, step in steps.items()}, monomials, (lookup,))
    fields, offsets = rng.normal(size=(len(monomials) + 2, 3)), np.array([[0, 1, 2]])
    summation = Summation(problem)
    chained, listed = summation.solve(fields, offsets), Transform(problem).solve(fields, offsets)
    assert summation.cost < 3 * 2**13
    assert chained.log_z == pytest.approx(listed.log_z) and chained.means == pytest.approx(listed.means)
    assert chained.covariance() == pytest.approx(listed.covariance(1), abs=1e-10)
    assert list(chained.marginals()) == list(sizes)
    assert np.vstack(list(chained.marginals().values())) == pytest.approx(np.vstack(listed.marginals()))
    states = np.zeros((4_000, 14), int)
    chained.sample(rng, np.zeros(4_000, int), states)
    assert lookup.values[:, states.sum(axis=1)].mean(axis=1) == pytest.approx(listed.means[-2:, 0], abs=0.08)
