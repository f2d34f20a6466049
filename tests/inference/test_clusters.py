"""Cluster moves, against brute force and Kaufman's exact solution of the torus."""

import itertools

import numpy as np
import pytest
from inference.test_gibbs import agrees
from scipy.special import logsumexp

from lpsdsl import compile_model
from lpsdsl.inference import evidence
from lpsdsl.inference.sampler import Sampler
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.clusters import Clusters


def kaufman_log_z(side, coupling):
    """Kaufman (1949), for a square torus."""
    angles = np.arange(2 * side) * np.pi / side
    gamma = np.arccosh(np.cosh(2 * coupling) / np.tanh(2 * coupling) - np.cos(angles))
    gamma[0] = 2 * coupling + np.log(np.tanh(coupling))
    factors = np.array([2 * f(side * gamma[odd::2] / 2) for f in (np.cosh, np.sinh) for odd in (0, 1)])
    products = logsumexp(np.log(np.abs(factors)).sum(axis=1), b=np.sign(factors).prod(axis=1))
    return side**2 / 2 * np.log(2 * np.sinh(2 * coupling)) + products - np.log(2)


def torus(side):
    return compile_model(f"visible s[{side}, {side}] : spin\nterm K = sum(torus(s))")


def test_cluster_moves_alone_reach_the_model_with_fields_a_covariate_and_a_held_cell():
    model = compile_model(
        "visible x[3] : binary\nvisible s[2] : spin\ngiven z : 0..2\n"
        "term t = x[1], s[2], x[1] * x[2], x[2] * x[3], x[3] * s[1], x[1] * s[1], s[1] * s[2], x[2] * z"
    )
    theta, kernels, rng = (
        np.array([-0.8, 0.3, 1.5, -1.2, 0.9, -0.7, 0.6, 0.4]),
        model._kernels,
        np.random.default_rng(0),
    )
    a, b, c, s, t = np.array(list(itertools.product(*[(0, 1)] * 3, *[(-1, 1)] * 2))).T
    log_q = theta @ [a, t, a * b, b * c, c * s, a * s, s * t, 2 * b]
    rows = evidence.blank(kernels, 6000)
    rows.states[:, 5], rows.states[3000:, 2] = 2, 1
    chains = Chains(kernels, theta, rows, rng)
    chains.beta, clusters = np.repeat([1.0, 0.6], 3000), Clusters.of(chains)
    for _ in range(15):
        clusters.step(chains)
    free, held = (
        np.bincount(cells, minlength=32) for cells in np.ravel_multi_index(chains.states[:5], [2] * 5).reshape(2, -1)
    )
    assert agrees(free, np.exp(log_q)) and agrees(held, np.exp(0.6 * log_q) * c)
    np.testing.assert_allclose(chains.log_q(), kernels.joint.on(chains.rows()).at(theta).values, atol=1e-5)
    assert Clusters.of(Chains(kernels, np.abs(theta) * [1, 1, -1, 1, 1, 1, 1, 1], rows, rng)) is None


def test_a_critical_torus_needs_one_temperature_and_has_kaufmans_energy():
    assert torus(4).with_params([0.44]).log_z() == pytest.approx(kaufman_log_z(4, 0.44))
    model, theta = torus(12), np.array([0.44])
    kernels = model._kernels
    sampler = Sampler(kernels, theta, evidence.blank(kernels), np.random.default_rng(0))
    assert sampler.pilot.schedule.clusters and len(sampler.pilot.schedule.betas) == 1 and sampler.thin < 10
    spins = model.with_params(theta).sample(2000, seed=0).to_numpy().reshape(-1, 12, 12)
    bonds = (spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum(axis=(1, 2))
    below, at, above = (kaufman_log_z(12, 0.44 + step) for step in (-1e-4, 0, 1e-4))
    assert abs(bonds.mean() - (above - below) / 2e-4) < 4 * bonds.std() / np.sqrt(2000)
    assert bonds.var() == pytest.approx((above - 2 * at + below) / 1e-8, rel=0.12)
    assert (spins.sum(axis=(1, 2)) > 0).mean() == pytest.approx(0.5, abs=0.04)
