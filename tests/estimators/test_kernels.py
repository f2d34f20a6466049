"""Seeded random models, and large structured ones, against brute force, sympy and closed forms."""

import itertools
import math

import numpy as np
import pytest
import reference
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import CASES, RISKS, Case, derivative
from scipy.special import logsumexp

from lpsdsl import FitError, LpsdslWarning, ModelError, compile_model
from lpsdsl.read_options import ReadOptions
from lpsdsl.symbolic.formulas import variable_symbols, weight_symbols

# The formulas are checked on sparse tables on purpose.
pytestmark = pytest.mark.filterwarnings(r"ignore:\[sparse-patterns")
DOMAINS = {"spin": (-1, 1), "binary": (0, 1), "-1..1": (-1, 0, 1), "{a, b, c}": ("a", "b", "c")}


def random_case(seed):
    """Random domains and roles, a term for each variable, and sums of products of up to four variables."""
    rng = np.random.default_rng(seed)
    roles = ["visible"] * rng.integers(2, 5) + ["hidden"] * rng.integers(0, 4) + ["given"] * rng.integers(0, 2)
    domains = [list(DOMAINS)[i] for i in rng.integers(len(DOMAINS), size=len(roles))]

    def factor(v):
        if domains[v] != "{a, b, c}" and rng.random() < 0.6:
            return f"v{v}", lambda row: row[v]
        level = DOMAINS[domains[v]][rng.integers(len(DOMAINS[domains[v]]))]
        return f"(v{v} == {level})", lambda row: row[v] == level

    scopes = {(v,) if role == "visible" else (0, v) for v, role in enumerate(roles)}
    for _ in range(rng.integers(1, 7)):
        scope = tuple(sorted(rng.choice(len(roles), rng.integers(2, min(4, len(roles)) + 1), replace=False)))
        scopes.add(scope)
    products = [[factor(v) for v in scope] for scope in sorted(scopes)]
    terms = [products[i : i + 1 + (i % 3 == 0)] for i in range(len(products)) if i % 3 != 1]
    lines = [f"{role} v{v} : {domain}" for v, (role, domain) in enumerate(zip(roles, domains, strict=True))]
    lines += [
        f"term t{i} = " + " - ".join(" * ".join(text for text, _ in product) for product in term)
        for i, term in enumerate(terms)
    ]

    def features(x, h, g):
        values = [[math.prod(f(x + h + g) for _, f in product) for product in term] for term in terms]
        return [own[0] - sum(own[1:]) for own in values]

    visible, hiddens, givens = (
        {f"v{v}": DOMAINS[domains[v]] for v, own in enumerate(roles) if own == role}
        for role in ("visible", "hidden", "given")
    )
    return Case("\n".join(lines), visible, features, hiddens, givens)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10_000), st.sampled_from(list(RISKS)))
def test_random_models_match_brute_force(seed, method):
    case = random_case(seed)
    model, theta = compile_model(case.source), case.theta(seed)
    np.testing.assert_allclose(model.psi(theta, case.table()), case.psi(theta).ravel(), atol=1e-12)
    counts = case.draw(theta, 25, seed)
    risk = model.objective(case.table(), method, counts=counts.ravel())
    assert risk.risk(theta) == pytest.approx(RISKS[method](case, theta, counts), abs=1e-10)
    np.testing.assert_allclose(risk.gradient(theta), derivative(risk.risk, theta), atol=1e-7)
    np.testing.assert_allclose(risk.hessian(theta), derivative(risk.gradient, theta), atol=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_kernels_match_the_sympy_log_weight_and_its_derivative(name):
    case = CASES[name]
    model, theta = compile_model(case.source), case.theta(1)
    weights, variables = weight_symbols(model._structure), variable_symbols(model._structure)
    domains = {**case.visible, **case.given}
    row = {label: [values[-1]] for label, values in domains.items()}
    at_row = model.log_weight.xreplace(
        {
            symbol: sympy.S(len(values) - 1 if isinstance(values[-1], str) else values[-1])
            for symbol in variables
            if (values := domains.get(symbol.name))
        }
    )
    at_theta = dict(zip(weights, map(sympy.Float, theta), strict=True))
    assert model.psi(theta, row)[0] == pytest.approx(float(at_row.xreplace(at_theta)))
    psi = model._kernels.psi.on(model._compiled.complete_rows(row, ReadOptions())).at(theta)
    expected = [float(at_row.diff(weight).xreplace(at_theta)) for weight in weights]
    np.testing.assert_allclose(psi.pull(np.ones(1)), expected, atol=1e-10)
    if not case.hidden:
        np.testing.assert_allclose(model.phi(case.table()), case.phi.reshape(-1, case.size))


@pytest.mark.parametrize("name", ["spins", "coupled hidden", "latent classes", "given and hidden"])
@pytest.mark.parametrize("method", ["halo", "pl"])
def test_the_paths_for_large_data_give_the_same_risk(name, method, limit):
    limit(memory=0)
    case = CASES[name]
    theta, counts = case.theta(2), case.draw(case.theta(0), 12, 1)
    risk = compile_model(case.source).objective(case.table(), method, counts=counts.ravel())
    assert risk.risk(theta) == pytest.approx(RISKS[method](case, theta, counts))
    np.testing.assert_allclose(risk.hessian(theta), derivative(risk.gradient, theta), atol=1e-6)


def test_a_machine_with_hundreds_of_hidden_units_has_its_closed_form():
    model = compile_model("visible x[30] : spin\nhidden h[400] : spin\nterm c = each(h)\nterm W = cross(x, h)")
    rng = np.random.default_rng(0)
    theta, rows = rng.normal(0, 100, 400 + 30 * 400), rng.choice([-1, 1], (50, 30))
    fields = theta[:400] + rows @ theta[400:].reshape(30, 400)
    np.testing.assert_allclose(model.psi(theta, rows), np.logaddexp(fields, -fields).sum(axis=1))


def test_a_two_layer_machine_is_summed_over_its_smaller_layer():
    model = compile_model(
        "visible x[6] : binary\nhidden h[60], top[4] : binary\nterm W = cross(x, h)\nterm V = cross(h, top)"
    )
    rng = np.random.default_rng(0)
    theta, rows = rng.normal(size=600), rng.integers(2, size=(20, 6))
    tops = np.array(list(itertools.product((0, 1), repeat=4)))
    fields = (rows @ theta[:360].reshape(6, 60))[:, None] + tops @ theta[360:].reshape(60, 4).T
    np.testing.assert_allclose(model.psi(theta, rows), logsumexp(np.logaddexp(0, fields).sum(axis=2), axis=1))


def test_entangled_hidden_variables_are_refused_with_the_cost_but_sampling_runs():
    model = compile_model("visible x[3] : spin\nhidden h[40] : spin\nterm W = cross(x, h)\nterm L = pairs(h)")
    rows = np.random.default_rng(0).choice([-1, 1], (30, 3))
    for method in RISKS:
        with pytest.raises(ModelError, match=r"too entangled.*2\^40"):
            model.fit(rows, method)
    with pytest.warns(LpsdslWarning, match="not-converged"):
        fit = model.fit(rows, "cd", max_iter=3)
    assert fit.llf is None
    assert model.fit(rows).method == "mcmle"


def test_the_likelihood_of_a_long_chain_is_its_closed_form():
    model = compile_model("visible x[300] : spin\nterm J = grid(x)")
    rng = np.random.default_rng(0)
    rows = np.cumprod(rng.choice([-1, 1], (200, 300), p=[0.3, 0.7]), axis=1)
    fit = model.fit(rows)
    agreement = (rows[:, 1:] * rows[:, :-1]).mean(axis=0)
    assert fit.method == "mle"
    np.testing.assert_allclose(fit.theta, np.arctanh(agreement), atol=1e-7)
    np.testing.assert_allclose(list(fit.bse.values()), (200 * (1 - agreement**2)) ** -0.5, rtol=1e-4)
    assert fit.llf / 200 == pytest.approx(fit.theta @ agreement - np.log(2 * np.cosh(fit.theta)).sum() - np.log(2))


def test_a_narrow_grid_has_the_log_z_of_its_transfer_matrix():
    model = compile_model("visible s[4, 50] : spin\nterm b = sum(s)\nterm K = sum(grid(s))")
    field, coupling = 0.1, 0.4
    states = np.array(list(itertools.product((-1, 1), repeat=4)))
    within = field * states.sum(axis=1) + coupling * (states[:, 1:] * states[:, :-1]).sum(axis=1)
    logs = within
    for _ in range(49):
        logs = within + logsumexp(logs + coupling * states @ states.T, axis=1)
    all_up = 200 * field + (3 * 50 + 4 * 49) * coupling
    risk = model.objective(np.ones((1, 200), int), "mle")
    assert risk.risk([field, coupling]) == pytest.approx(logsumexp(logs) - all_up)


@pytest.mark.parametrize("domain", ["binary", "1..4", "{a, b, c}"])
def test_enumeration_gives_the_hessian_for_any_domain(domain):
    model = compile_model(f"visible x[6] : {domain}\nterm b = each(x)\nterm J = pairs(x)")
    values = {"binary": (0, 1), "1..4": (1, 2, 3, 4)}.get(domain, ("a", "b", "c"))
    cells = list(itertools.product(values, repeat=6))
    table = {f"x{i + 1}": [cell[i] for cell in cells] for i in range(6)}
    phi, theta = model.phi(table), np.random.default_rng(0).normal(0, 0.05, len(model.param_names))
    chances = np.exp(phi @ theta - logsumexp(phi @ theta))
    np.testing.assert_allclose(
        model.objective(table, "mle").hessian(theta), np.cov(phi.T, aweights=chances, ddof=0), atol=1e-9
    )


def test_the_exact_likelihood_is_refused_beyond_its_limit():
    rows = np.random.default_rng(0).integers(2, size=(20, 27))
    model = compile_model("visible x[*] : spin\nterm J = pairs(x)", rows)
    for method in ("mle", "ps"):
        with pytest.raises(FitError, match=r"2\^27 terms, and the limit is 2\^26\. Use `mcmle`"):
            model.fit(method=method)


@pytest.mark.parametrize("name", ["third order", "categorical", "integers", "latent classes", "real given"])
@pytest.mark.parametrize("most_listed", [1, 256])
def test_missing_cells_are_summed_out(name, most_listed, limit):
    limit(completions=most_listed)
    case, rng = CASES[name], np.random.default_rng(0)
    counts = case.draw(case.theta(0), 120 if most_listed > 1 else 25, 1)
    rows = [
        (stratum, tuple(None if rng.random() < 0.12 else value for value in case.cells[cell]))
        for stratum, cell in np.repeat(np.argwhere(counts), counts[counts > 0], axis=0)
    ]
    whole = [values + case.strata[stratum] for stratum, values in rows]
    table = {label: [row[i] for row in whole] for i, label in enumerate([*case.visible, *case.given])}
    model, theta = compile_model(case.source), case.theta(2)
    risk = model.objective(table, "mle")
    assert risk.risk(theta) == pytest.approx(reference.mle_with_missing(case, theta, rows))
    np.testing.assert_allclose(risk.hessian(theta), derivative(risk.gradient, theta), atol=1e-6)
    if most_listed > 1 and not case.hidden:
        fit = model.fit(table)
        assert (fit.method, fit.nobs) == ("mle", 120)
        assert fit.llf == pytest.approx(-120 * reference.mle_with_missing(case, fit.theta, rows))
        slopes = derivative(lambda at: reference.mle_with_missing(case, at, rows), fit.theta)
        np.testing.assert_allclose(slopes, 0, atol=1e-6)
