"""Each move, the proposal and the bridge on their own, against brute force."""

import numpy as np
import pytest
from inference.test_gibbs import agrees
from reference import CASES
from scipy.special import comb, logsumexp, softmax
from scipy.stats import chi2, norm

from lpsdsl import compile_model
from lpsdsl.inference.evidence import blank, given_only
from lpsdsl.inference.tails import chi_squared_tail
from lpsdsl.read_options import ReadOptions
from lpsdsl.sampling.bridge import balance
from lpsdsl.sampling.chains import Chains
from lpsdsl.sampling.jumps import Jumps
from lpsdsl.sampling.proposal import Proposal
from lpsdsl.sampling.settling import settle
from lpsdsl.sampling.tempering import Tempering

NAMES = ["spins", "categorical", "integers", "latent classes", "real given"]


def started(name, held):
    """Chains at random, and q of each cell of the table."""
    case, model = CASES[name], compile_model(CASES[name].source)
    kernels, theta, cells = model._kernels, case.theta(1), np.array(case.cells, object)
    last = model._compiled.complete_rows({label: values[-1:] for label, values in case.table().items()}, ReadOptions())
    evidence, q = given_only(kernels, last).repeated(4_000), np.exp(case.log_q(theta)[-1]).sum(axis=1)
    if held:
        evidence.states[:, kernels.visible[1]], q = (
            last.states[0, kernels.visible[1]],
            q * (cells[:, 1] == cells[-1, 1]),
        )
    return Chains(kernels, theta, evidence, np.random.default_rng(0)), q


def counts(chains):
    sizes = chains.kernels.sizes[chains.kernels.visible]
    return np.bincount(np.ravel_multi_index(chains.states[chains.kernels.visible], sizes), minlength=sizes.prod())


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_jumps_alone_reach_the_model_and_their_weights_have_the_mean_z(name, held):
    chains, q = started(name, held)
    trained = started(name, False)[0]
    trained.sweep(0.7, count=3)
    jumps = Jumps(Proposal(chains.kernels, trained.rows(), chains.rng))
    weights = np.concatenate([jumps.jump(chains).proposed for _ in range(20)])
    assert agrees(counts(chains), q) and jumps.accepted > 0.4
    assert logsumexp(weights) - np.log(len(weights)) == pytest.approx(np.log(q.sum()), abs=0.02)


@pytest.mark.parametrize("name", NAMES[:2])
def test_tempering_alone_reaches_the_model(name):
    chains, q = started(name, True)
    tempering = Tempering(chains, np.array([0.0, 0.4, 0.8, 1.0]))
    for _ in range(60):
        tempering.step(chains)
    assert agrees(counts(chains), q)
    np.testing.assert_allclose(chains.log_q(), chains.joint().values, atol=1e-4)


def test_the_bridge_between_two_normal_laws_has_the_right_value_and_error():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(400), 20)
    first, second = rng.normal(1.5, 1, (30, len(group))), rng.normal(0, 1, (30, len(group)))
    values, variances = balance(*(7 + norm.logpdf(x, 1.5) - norm.logpdf(x) for x in (first, second)), group)
    errors = (values - 7) / np.sqrt(variances.mean())
    assert abs(errors.mean()) < 0.15 and errors.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("df", [1, 2, 3, 8, 97, 5_000, 200_001])
def test_the_chi_squared_tail(df):
    for statistic in (0, *chi2.isf([0.99, 0.5, 0.05, 1e-30], df)):
        assert chi_squared_tail(statistic, df) == pytest.approx(chi2.sf(statistic, df), rel=1e-5)


def test_chains_that_neither_sweeps_nor_jumps_mix_go_on_to_tempering():
    """Each of 21 magnets has two modes of its own, which no proposal of a few classes can cover."""
    pairs = "x[g, i] * x[g, j] for g in 1..21 for i in 1..20 for j in 1..20 if i < j"
    kernels = compile_model(f"visible x[21, 20] : spin\nterm b = sum(x)\nterm J = sum({pairs})")._kernels
    settled = settle(kernels, np.array([0.02, 0.12]), blank(kernels, 64), np.random.default_rng(0))
    ups = np.arange(21)
    chances = softmax(np.log(comb(20, ups)) + 0.02 * (2 * ups - 20) + 0.06 * (2 * ups - 20) ** 2)
    assert len(settled.schedule.betas) > 1 and settled.mixing.mixed
    for chains in (settled.near, settled.far):
        assert chains.states.mean() == pytest.approx(chances @ ups / 20, abs=0.045)
