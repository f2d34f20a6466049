import itertools
import math
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from lpsdsl import FitError, compile_model
from lpsdsl.fitting.selection import path

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"
CHAIN = {"J[a,b]", "J[b,c]", "J[c,d]"}
ZEROS = "".join(f"fix J[{a}, {b}] = 0\n" for a, b in ("ac", "ad", "ae", "bd", "be", "ce", "de"))


def fitted(source, data, **options):
    return compile_model(source, data).fit(**{"select": "ebic", **options})


def kept(fit, family="J"):
    return {name for name, value in fit.params.items() if name.startswith(family + "[") and value != 0}


@pytest.mark.parametrize("method", ["auto", "mle", "halo", "lps", "rm", "ps"])
def test_every_method_with_a_risk_finds_the_chain(chain, method):
    fit = fitted(NETWORK, chain, method=method)
    assert kept(fit) == CHAIN and fit.converged
    assert fit.method == (compile_model(NETWORK + ZEROS, chain).fit().method if method == "auto" else method)
    assert fit.to_frame()["status"].to_list().count("zeroed") == 7
    assert np.isnan(list(fit.bse.values())).all()


def pseudo_likelihood_fit(x, edges):
    def loss(theta):
        couplings = np.zeros((x.shape[1],) * 2)
        for (i, j), weight in zip(edges, theta[x.shape[1] :], strict=True):
            couplings[i, j] = couplings[j, i] = weight
        fields = theta[: x.shape[1]] + x @ couplings
        return counts @ (np.logaddexp(0, fields) - x * fields).sum(axis=1)

    x, counts = np.unique(x, axis=0, return_counts=True)
    return minimize(loss, np.zeros(x.shape[1] + len(edges)), method="SLSQP", tol=1e-10)


def test_the_choice_has_the_lowest_criterion_of_all_graphs_and_is_refitted(chain):
    data = {name: chain[name][:300] for name in "abcd"}
    x, pairs = np.column_stack(list(data.values())), list(itertools.combinations(range(4), 2))
    graphs = [edges for k in range(7) for edges in itertools.combinations(pairs, k)]
    fits = [pseudo_likelihood_fit(x, edges) for edges in graphs]
    criteria = [
        own.fun + len(edges) * math.log(300) + (1.5 * math.log(6) - 2) * bool(edges)
        for own, edges in zip(fits, graphs, strict=True)
    ]
    fit, best = fitted(NETWORK, data, method="pl"), int(np.argmin(criteria))
    assert kept(fit) == {f"J[{'abcd'[i]},{'abcd'[j]}]" for i, j in graphs[best]}
    assert fit._record.selection.final_criterion == pytest.approx(criteria[best], abs=0.1)
    assert fit.theta[fit.theta != 0] == pytest.approx(fits[best].x, abs=1e-4)


def test_the_path_solves_the_lasso(chain):
    model = compile_model(NETWORK, chain)
    selection, risk = model.fit(select="ebic")._record.selection, model.objective(method="pl")
    x = np.column_stack(list(chain.values()))
    scales = np.outer(x.std(axis=0), x.std(axis=0))[np.triu_indices(5, 1)]
    assert selection.sizes[0] == 0 and (np.diff(selection.penalties) < 0).all()
    for penalty, theta in zip(selection.penalties, selection.weights.astype(float), strict=True):
        pulls, weights = -risk.gradient(theta)[5:] / scales, theta[5:]
        assert pulls[weights != 0] == pytest.approx(penalty * np.sign(weights[weights != 0]), abs=0.02)
        assert (np.abs(pulls[weights == 0]) < penalty + 0.02).all()


@settings(derandomize=True, max_examples=3, deadline=None)
@given(st.integers(0, 1000), st.sampled_from(["ebic", "cv"]))
def test_coding_changes_no_choice_at_any_order(draw, seed, rule):
    weights = np.random.default_rng(seed).normal(0, 1.2, 4)
    data = draw(
        dict.fromkeys("abcde", (0, 1)),
        lambda a, b, c, d, e: weights @ [a * b * c, c * d, d * e, b * d * e] - 0.5 * a - 0.5 * d,
        600,
        seed,
    )
    source = NETWORK + "term T = order(3, x)\n"
    bits, spins = (fitted(source.replace("binary", coding), data, select=rule) for coding in ("binary", "spin"))
    assert kept(bits) == kept(spins) and kept(bits, "T") == kept(spins, "T")
    assert bits.llf == pytest.approx(spins.llf, abs=1e-3)
    assert bits._record.selection.criterion == pytest.approx(spins._record.selection.criterion, rel=1e-6)


def test_a_triple_brings_its_pairs(draw):
    data = draw(dict.fromkeys("abcd", (-1, 1)), lambda a, b, c, d: 0.4 * a * b * c, 1500)
    fit = fitted(NETWORK.replace("binary", "spin") + "term T = order(3, x)", data)
    assert kept(fit, "T") == {"T[a,b,c]"} and kept(fit) == {"J[a,b]", "J[a,c]", "J[b,c]"}


@pytest.fixture(scope="module")
def levels(draw):
    return draw(dict.fromkeys("abcd", (1, 2, 3)), lambda a, b, c, d: (a == b == 2) + 0.4 * c * d - 0.8 * (c + d), 2500)


@pytest.mark.parametrize("most_dense", [3_000, 0], ids=["dense", "conjugate gradients"])
def test_a_categorical_pair_enters_whole_whatever_the_reference(levels, most_dense, monkeypatch):
    monkeypatch.setattr(path, "GroupSolver", partial(path.GroupSolver, most_dense=most_dense))
    first, second = (fitted(NETWORK.replace("binary", order), levels) for order in ("{1, 2, 3}", "{2, 3, 1}"))
    for fit in (first, second):
        assert sorted(re.sub(r"=\d", "", name) for name in kept(fit)) == ["J[a,b]"] * 4 + ["J[c,d]"] * 4
    assert first.llf == pytest.approx(second.llf, abs=1e-4)


def test_hessians_on_the_weights_in_play_choose_what_whole_ones_do(levels, limit):
    source = NETWORK.replace("binary", "{1, 2, 3}")
    whole = fitted(source, levels)
    limit(overhead=0)
    assert fitted(source, levels).theta == pytest.approx(whole.theta, abs=1e-5)


def test_integers_enter_by_their_values(levels):
    source = "visible x[*] : 1..3\nterm t[i, k] = x[i] == k for i in x, k in 2..3\nterm J = pairs(x)"
    fit = fitted(source, levels)
    assert kept(fit) == {"J[c,d]"} and fit.params["J[c,d]"] == pytest.approx(0.4, abs=0.1)


def test_a_covariate_explains_an_edge_away_and_can_itself_be_selected():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 1500)
    chances = 1 / (1 + np.exp(-np.outer([0.15, 0.15, 0.0], age - 50)))
    data = dict(zip("abc", (rng.random(chances.shape) < chances).astype(int), strict=True))
    source = "given age : real\n" + NETWORK + "term g = cross(x, age)"
    assert kept(fitted(NETWORK, data)) == {"J[a,b]"}
    fit = fitted(source, {**data, "age": age})
    assert not kept(fit) and len(kept(fit, "g")) == 3
    assert kept(fitted(source, {**data, "age": age}, penalize="J,g"), "g") == {"g[age,a]", "g[age,b]"}


def test_the_origin_of_a_covariate_changes_no_choice():
    rng = np.random.default_rng(0)
    time = rng.integers(-10, 11, 600)
    data = dict(zip("abc", (rng.random((3, 600)) * (1 + np.exp(1.8 - 0.05 * time**2)) < 1).astype(int), strict=True))
    source = f"given t : real\n{NETWORK}term g = cross(x, t)\nterm q[i] = x[i] * t^2 for i in x"
    centred, years = (fitted(source, {**data, "t": time + origin}) for origin in (0, 2010))
    assert not kept(years)
    assert years._record.selection.final_criterion == pytest.approx(centred._record.selection.final_criterion)


@pytest.mark.parametrize("prior", ["normal(0.1, 0.3)", "laplace(0, 0.2)"])
def test_priors_and_fixed_weights_hold_in_the_refit(chain, prior):
    source = NETWORK + f"prior J ~ {prior}\nfix J[a, e] = 0.05\n"
    fit = fitted(source, chain, method="pl")
    assert kept(fit) == CHAIN | {"J[a,e]"} and fit.params["J[a,e]"] == 0.05
    zeros = "".join(f"fix {name} = 0\n" for name, value in fit.params.items() if value == 0)
    assert fit.params == pytest.approx(compile_model(source + zeros, chain).fit(method="pl").params, abs=1e-5)


def test_tied_weights_are_selected_as_one(draw):
    data = draw(dict.fromkeys("abcd", (-1, 1)), lambda a, b, c, d: 0.3 * (a * b + c * d), 1000)
    fit = fitted("visible a, b, c, d : spin\nterm K = a*b + c*d\nterm L = a*c + b*d", data)
    assert fit.params == {"K": pytest.approx(0.3, abs=0.07), "L": 0}


@pytest.mark.filterwarnings("ignore:.no-finite-estimate")
def test_separation_and_a_constant_column_are_reported_and_derail_nothing(chain):
    data = {**chain, "f": chain["a"] * chain["e"] * (np.arange(2000) % 2), "z": np.zeros(2000, int)}
    fit = fitted(NETWORK, data)
    assert kept(fit) == CHAIN | {"J[a,f]", "J[e,f]", "J[a,e]"} and fit.converged
    status = dict(fit.to_frame().select("name", "status").rows())
    assert status["J[a,f]"] == status["b[z]"] == "infinite" and status["J[a,b]"] == "estimated"
    assert [warning.code for warning in fit.warnings] == ["no-finite-estimate"]


def test_independent_variables_get_no_edge(draw):
    assert not kept(fitted(NETWORK, draw(dict.fromkeys("abcde", (0, 1)), lambda *x: -0.3 * sum(x), 800)))


def test_a_larger_gamma_makes_each_of_the_first_groups_dearer(chain):
    plain, strict = (fitted(NETWORK, chain, ebic_gamma=gamma)._record.selection for gamma in (0, 1))
    assert plain.groups_kept == strict.groups_kept == 3
    assert strict.final_criterion - plain.final_criterion == pytest.approx(6 * math.log(10**3 / 6) - 3 * 2)


def test_screening_on_a_long_chain():
    steps = np.random.default_rng(0).random((1000, 25)) < 0.3
    assert kept(fitted(NETWORK, steps.cumsum(axis=1) % 2, ebic_gamma=0.5, method="pl")) == {
        f"J[x{i},x{i + 1}]" for i in range(1, 25)
    }


def test_missing_cells_can_be_summed_out(chain):
    data = {**chain, "a": np.where(np.arange(2000) % 4, chain["a"], np.nan)}
    fit = fitted(NETWORK, data, missing="marginalize")
    assert (fit.method, fit.nobs, kept(fit)) == ("mle", 2000, CHAIN)


def test_the_edges_of_a_hidden_unit(draw):
    data = draw(dict.fromkeys("abcdef", (-1, 1)), lambda *x: math.log(math.cosh(0.8 * sum(x[:4]))), 1500)
    source = "visible x[*] : spin\nhidden h : spin\nterm b = each(x)\nterm W = cross(x, h)"
    assert kept(fitted(source, data, restarts=2), "W") == {f"W[{name},h]" for name in "abcd"}


def test_cross_validation_keeps_the_true_edges_and_repeats(chain):
    fit = fitted(NETWORK, chain, select="cv")
    selection = fit._record.selection
    assert kept(fit) >= CHAIN and selection.criterion[selection.chosen] == selection.criterion.min()
    x = np.column_stack(list(chain.values()))
    assert selection.criterion[0] == pytest.approx(pseudo_likelihood_fit(x, []).fun / 2000, rel=2e-3)
    assert np.array_equal(fit.theta, fitted(NETWORK, chain, select="cv").theta)


def test_the_width_of_a_prior_follows_the_weights(draw):
    widths = []
    for size in (0.05, 1.5):
        couplings = np.triu(np.random.default_rng(1).normal(0, size, (6, 6)), 1)
        data = draw(dict.fromkeys("abcdef", (0, 1)), lambda *x, j=couplings: np.array(x) @ j @ x, 400)
        fit = fitted(NETWORK, data, select="cv", ridge=True, method="pl")
        prior = re.search(r"Priors +(.*)", fit.summary())[1]
        assert fit.theta == pytest.approx(
            compile_model(f"{NETWORK}prior {prior}", data).fit(method="pl").theta, abs=1e-5
        )
        widths.append(fit._record.selection.penalties[fit._record.selection.chosen])
    assert widths[0] < 0.15 and 0.4 < widths[1] < 4


def test_the_width_of_a_prior_suits_covariates_of_any_origin_and_size():
    rng = np.random.default_rng(0)
    time, income = rng.integers(-1, 2, 200), rng.normal(0, 1e4, (2, 200))
    data = {"a": rng.random(200) * (1 + np.exp(-2 * time)) < 1, "u": income[0], "v": income[1]}
    source = "given t, u, v : real\nvisible a : binary\nterm b = a\nterm g = a * t\nterm k = cross(a, {u, v})"

    def chosen(origin, terms):
        return fitted(source, {**data, "t": time + origin}, select="cv", ridge=True, penalize=terms)

    centred, years = chosen(0, "k"), chosen(2010, "k")
    assert years._record.selection.criterion == pytest.approx(centred._record.selection.criterion, abs=3e-3)
    assert chosen(0, "g,k").params["g"] == pytest.approx(centred.params["g"], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "ebc"}, "did you mean `ebic`"),
        ({"method": "mf"}, "does not take --select"),
        ({"select": "cv", "ebic_gamma": 0.5}, "--ebic-gamma needs --select ebic"),
        ({"ebic_gamma": -1}, "0 or more"),
        ({"ridge": True}, "--ridge needs --select cv"),
        ({"select": None, "penalize": "J"}, "--penalize needs --select"),
        ({"penalize": ["j"]}, "did you mean `J`"),
        ({"penalize": 3}, "names of terms"),
        ({"bootstrap": 1}, "at least 2"),
        ({"bootstrap": 10, "se": False}, "choose one"),
        ({"bootstrap": 10**9}, "too many"),
        ({"jobs": 2}, "none to spread"),
        ({"jobs": 0}, "whole number"),
        ({"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}, "choose one"),
        ({"scheduler": " "}, "takes an address"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(chain, options, message):
    with pytest.raises(FitError, match=message):
        fitted(NETWORK, chain, **options)


def test_what_cannot_be_selected_or_resampled_is_refused(chain):
    with pytest.raises(FitError, match="nothing to choose from"):
        fitted("visible x[*] : binary\nterm b = each(x)", chain)
    with pytest.raises(FitError, match="If the counts are proportions"):
        compile_model(NETWORK, chain, counts=np.full(2000, 1 / 2000)).fit(select="ebic")
    for options in ({"select": "cv"}, {"bootstrap": 10}):
        with pytest.raises(FitError, match="whole numbers"):
            compile_model(NETWORK, chain, counts=np.random.default_rng(0).random(2000)).fit(**options)
