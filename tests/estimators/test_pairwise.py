"""The quick pseudo-likelihood of an Ising network, against regressions written out and against the general one."""

import itertools

import numpy as np
import pytest
from fits import bursts, quiet

from lpsdsl import compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.lassos import LogisticLassos
from lpsdsl.estimators.pairwise.risk import pseudo_likelihood
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.pl import PseudoLikelihood
from lpsdsl.fitting.starts import ising_start


@quiet
@pytest.mark.parametrize(("domain", "values"), [("binary", (0, 1)), ("spin", (-1, 1)), ("1..2", (1, 2))])
def test_it_ends_near_the_minimum_in_any_coding(domain, values):
    y = bursts(3000, 14, 0.2, 0.7)
    x, pairs = np.array(values)[y], list(itertools.combinations(range(14), 2))[1:]
    source = f"visible x[14] : {domain}\nterm b = each(x)\nterm J = pairs(x)\nprior J ~ normal(0.1, 0.5)"
    model = compile_model(source + "\nfix J[x1, x2] = 0", x)
    fit, sample = model.fit(method="pl", se=False), Sample(model._kernels, model._compiled.dataset.patterns)
    design = np.zeros((3000, 14, 14 + len(pairs)))
    design[:, range(14), range(14)] = 1
    for weight, (i, j) in enumerate(pairs, 14):
        design[:, i, weight], design[:, j, weight] = x[:, j], x[:, i]
    design *= values[1] - values[0]
    gradient = np.einsum("ri,riw->w", 1 / (1 + np.exp(-design @ fit.theta)) - y, design)
    gradient[14:] += (fit.theta[14:] - 0.1) / 0.25
    assert np.abs(gradient).max() < 1e-3
    assert ising_start(sample, Penalty.of(sample))[14:] == pytest.approx(fit.theta[14:], abs=0.02)


@pytest.mark.parametrize(("rows", "items"), [(200, 5), (6000, 40)], ids=["one product", "a product for each variable"])
def test_the_regressions_agree_with_the_general_risk(rows, items):
    model = compile_model("visible x[*] : 1..2\nterm b = each(x)\nterm J = pairs(x)", 1 + bursts(rows, items, 0.2, 0.7))
    sample, rng = Sample(model._kernels, model._compiled.dataset.patterns), np.random.default_rng(0)
    for size in (0.05, 30.0):
        theta, direction = rng.normal(0, size, (2, sample.kernels.size))
        quick, general = pseudo_likelihood(sample).at(theta), PseudoLikelihood(sample).at(theta)
        assert type(quick) is not type(general) and quick.value == pytest.approx(general.value, rel=1e-12)
        assert quick.gradient == pytest.approx(general.gradient, abs=1e-12)
        assert np.abs(quick.hessian() - general.hessian()).max() < 1e-12
        assert quick.product(direction) == pytest.approx(general.product(direction), abs=1e-10)


SCORED = "visible a, b : 1..5\nvisible c : 2001..2003\nvisible d : binary\nterm J = pairs(a, b, c, d)\n"


@pytest.mark.parametrize(
    "more",
    [
        "term t[k] = a == k for k in 2..5\nterm m = each(b, c, d)\nterm square = b * b",
        "term tied = a + b\nterm m = each(c, d)\nfix J[a, b] = 0.3\nfix J[a, c] = 0",
    ],
)
def test_the_regressions_of_scores_agree_with_the_general_risk(more):
    rng = np.random.default_rng(0)
    data = dict(zip("abcd", rng.integers([1, 1, 2001, 0], [6, 6, 2004, 2], (200, 4)).T, strict=True))
    model = compile_model(SCORED + more, data)
    sample = Sample(model._kernels, model._compiled.dataset.patterns)
    for size in (1e-4, 3.0):
        theta, direction = rng.normal(0, size, (2, sample.kernels.size))
        quick, general = pseudo_likelihood(sample).at(theta), PseudoLikelihood(sample).at(theta)
        assert type(quick) is not type(general) and quick.value == pytest.approx(general.value, rel=1e-9)
        assert quick.gradient == pytest.approx(general.gradient, rel=1e-8, abs=1e-8)
        assert quick.hessian() == pytest.approx(general.hessian(), rel=1e-7, abs=1e-6)
        assert quick.product(direction) == pytest.approx(general.product(direction), rel=1e-7, abs=1e-5)


@quiet
def test_the_prior_alone_sets_the_couplings_of_a_constant_variable():
    x = bursts(6000, 40, 0.2, 0.7)
    x[:, 0] = 0
    source = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\nprior J ~ normal(0, 1)"
    assert compile_model(source, x).fit(method="pl", se=False).theta[40:79] == pytest.approx(0, abs=1e-3)


@quiet
def test_a_potts_variable_of_two_levels_is_no_ising_variable():
    """Its weights share their difference evenly, which makes it a spin under a narrower prior."""
    rows = bursts(500, 4, 0.2, 0.7)
    source = "visible x[3] : binary\nvisible t : {}\nterm b = each(x)\nterm u = t, cross(x, t)\nprior u ~ normal(0, {})"
    potts = compile_model(source.format("potts {0, 1}", 1), rows).fit(method="pl")
    spin = compile_model(source.format("spin", 0.5**0.5), rows).fit(method="pl")
    assert potts.params["u[t=1]"] == pytest.approx(spin.params["u[t]"], abs=1e-5)
    assert potts.params["u[t=0]"] == pytest.approx(-spin.params["u[t]"], abs=1e-5)


@pytest.mark.parametrize("start", [0.0, 4.0], ids=["from zero", "from where full steps overshoot"])
def test_the_batched_lassos_agree_with_the_one_newton_driver(start):
    x, penalties = bursts(400, 6, 0.3, 0.7), np.geomspace(0.1, 0.001, 6)
    model = compile_model("visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)", x)
    allowed = ~np.eye(6, dtype=bool)
    lassos = LogisticLassos(Sample(model._kernels, model._compiled.dataset.patterns), np.arange(6), allowed)
    batched, _ = lassos.solve(np.arange(6), penalties, np.column_stack([0 * allowed, np.full(6, start)]).astype(float))
    assert lassos.converged and 0 < np.count_nonzero(batched[:, :-1]) < 30
    standardised = (x - x.mean(axis=0)) / x.std(axis=0)
    for i, penalty in enumerate(penalties.tolist()):
        source = "visible y : binary\ngiven z[5] : real\nterm slope = cross(y, z)\nterm b = y\n"
        data = {"y": x[:, i]} | {f"z{j}": column for j, column in enumerate(standardised.T[allowed[i]], 1)}
        alone = compile_model(source + f"prior slope ~ laplace(0, {1 / (400 * penalty)})", data).fit(method="mle")
        assert np.delete(batched[i], i) == pytest.approx(alone.theta, abs=2e-3)
