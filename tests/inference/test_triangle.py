"""Pairwise sums by matrix products, against a list of all states."""

import itertools

import numpy as np
import pytest
from inference.test_gibbs import agrees
from scipy.special import logsumexp, softmax
from scipy.stats import binom

from lpsdsl import compile_model
from lpsdsl.elimination import Problem
from lpsdsl.elimination.triangle import Triangle
from lpsdsl.inference import evidence

# A spin, a bit, two indicators of three levels, a score, and another spin.
COLUMNS = [(0, [-1, 1]), (1, [0, 1]), (2, [0, 1, 0]), (2, [0, 0, 1]), (3, [1, 2, 3, 4]), (4, [-1, 1])]
OWNERS, SIZES = np.array([owner for owner, _ in COLUMNS]), {owner: len(table) for owner, table in COLUMNS}
PAIRS = [(i, j) for i, j in itertools.combinations(range(6), 2) if OWNERS[i] != OWNERS[j]]
NO_OFFSETS = np.zeros((0, 2), int)


def triangle_and_statistics(monomials):
    tables = {column: np.array(table, float) for column, (_, table) in enumerate(COLUMNS)}
    states = np.array(list(itertools.product(*map(range, SIZES.values()))))
    values = [*(tables[column][states[:, owner]] for column, owner in enumerate(OWNERS)), np.ones(len(states))]
    statistics = np.array([values[i] * values[j] for i, j in monomials])
    return Triangle(Problem(SIZES, OWNERS, tables, np.array(monomials))), statistics


@pytest.mark.parametrize("monomials", [PAIRS + [(i, -1) for i in range(6)], PAIRS[:2]], ids=["all", "few"])
@pytest.mark.parametrize("scale", [0.4, 300])
def test_sums_and_their_derivatives(monomials, scale):
    (triangle, statistics), rng = triangle_and_statistics(monomials), np.random.default_rng(0)
    fields, directions = scale * rng.normal(size=(len(monomials), 2)), rng.normal(size=(len(monomials), 2))
    chances, posterior = softmax(statistics.T @ fields, axis=0), triangle.solve(fields, NO_OFFSETS)
    covariance = np.stack([np.cov(statistics, aweights=column, bias=True) for column in chances.T], axis=2)
    assert posterior.log_z == pytest.approx(logsumexp(statistics.T @ fields, axis=0))
    assert posterior.means == pytest.approx(statistics @ chances, abs=1e-10)
    assert posterior.covariance(96) == pytest.approx(covariance, abs=1e-9)
    table = chances.reshape(*SIZES.values(), 2)
    for axis, marginal in enumerate(posterior.marginals()):
        assert marginal == pytest.approx(np.einsum(table, range(6), [axis, 5]), abs=1e-10)
    assert posterior.covariance_product(directions) == pytest.approx(
        np.einsum("ijr,jr->ir", covariance, directions), abs=1e-9
    )
    one = triangle.solve(fields[:, :1], NO_OFFSETS)
    assert one.covariance_product(directions) == pytest.approx(covariance[:, :, 0] @ directions, abs=1e-9)


def test_draws_follow_each_rows_distribution():
    (triangle, statistics), rng = triangle_and_statistics(PAIRS), np.random.default_rng(1)
    fields, rows = 0.2 * rng.normal(size=(len(PAIRS), 2)), np.arange(40_000) % 2
    cells = np.ravel_multi_index(triangle.solve(fields, NO_OFFSETS).sample(rng, rows), list(SIZES.values()))
    for row in range(2):
        assert agrees(np.bincount(cells[rows == row], minlength=96), np.exp(statistics.T @ fields[:, row]))


def test_many_strata_are_summed_exactly_only_where_that_is_quick():
    source = "given age : real\nvisible x[20] : spin\nterm J = pairs(x)\nterm g = cross(x, age)\n"
    pairwise, higher = (compile_model(source + more)._kernels.partition for more in ("", "term T = x[1] * x[2] * x[3]"))
    assert evidence.is_exact(pairwise, 1000) and evidence.is_exact(higher, 10) and not evidence.is_exact(higher, 1000)


def test_log_z_of_26_spins_that_share_one_coupling():

    fit = compile_model("visible x[26] : spin\nterm J = sum(pairs(x))\nterm b = sum(x)").with_params([0.05, -0.1])
    total = 2 * np.arange(27) - 26
    logs = binom.logpmf(np.arange(27), 26, 0.5) + 26 * np.log(2) + 0.05 * (total**2 - 26) / 2 - 0.1 * total
    assert fit.log_z() == pytest.approx(logsumexp(logs), rel=1e-12)
