"""The Gibbs kernel, against the brute-force reference."""

import numpy as np
import pytest
from reference import CASES
from scipy.stats import chi2

from lpsdsl import compile_model
from lpsdsl.inference.evidence import opened
from lpsdsl.patterns import MISSING
from lpsdsl.read_options import ReadOptions
from lpsdsl.sampling.chains import Chains

CHAINS = 4_000


def agrees(counts, chances):
    """Pearson's test, with the rare cells pooled."""
    expected = counts.sum() * chances / chances.sum()
    assert not counts[expected == 0].any()
    rare = expected < 5
    counts, expected = (np.append(figures[~rare], figures[rare].sum()) for figures in (counts, expected))
    return chi2.sf(((counts - expected) ** 2 / np.maximum(expected, 1)).sum(), len(counts) - 1) > 1e-4


@pytest.mark.parametrize("name", CASES)
def test_each_chain_follows_its_own_temperature_and_held_cells(name):
    case, model = CASES[name], compile_model(CASES[name].source)
    kernels, theta, cells = model._kernels, case.theta(1), np.array(case.cells, object)
    last = model._compiled.complete_rows({label: values[-1:] for label, values in case.table().items()}, ReadOptions())
    evidence = opened(kernels, last, kernels.modelled).repeated(2 * CHAINS)
    evidence.states[CHAINS:, kernels.visible[1]] = last.states[0, kernels.visible[1]]
    chains = Chains(kernels, 0 * theta, evidence, np.random.default_rng(0))
    chains.follow(theta)
    for _ in range(15):
        chains.sweep(np.repeat([1.0, 0.6], CHAINS))
    assert (chains.states != MISSING).all()
    sizes = kernels.sizes[kernels.visible]
    cell = np.ravel_multi_index(chains.states[kernels.visible], sizes).reshape(2, CHAINS)
    log_q = case.log_q(theta)[-1]
    free, held = (np.bincount(drawn, minlength=sizes.prod()) for drawn in cell)
    assert agrees(free, np.exp(log_q).sum(axis=1))
    assert agrees(held, np.exp(0.6 * log_q).sum(axis=1) * (cells[:, 1] == cells[-1, 1]))
    np.testing.assert_allclose(chains.log_q(), kernels.joint.on(chains.rows()).at(theta).values, atol=1e-4)


def test_a_large_covariate_is_not_rounded_to_single_precision():
    model = compile_model("visible x : binary\ngiven time : real\nterm b = x\nterm g = x * time")
    row = model._compiled.complete_rows({"x": [0], "time": [1.7e9 + 1]}, ReadOptions())
    evidence = opened(model._kernels, row, model._kernels.visible).repeated(CHAINS)
    chains = Chains(model._kernels, np.array([-1.7e9, 1.0]), evidence, np.random.default_rng(0))
    chains.sweep()
    assert chains.states[0].mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)
