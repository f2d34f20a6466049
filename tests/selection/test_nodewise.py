import math

import numpy as np
import pytest
from fits import as_saved, codes, quiet
from scipy.optimize import minimize
from scipy.special import expit

from lpsdsl import FitError, LpsdslWarning, compile_model, load_fit

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


def regression(x, i, gamma):
    """The definition, point by point, with each coefficient split into its positive and negative part."""
    y, others = x[:, i], np.delete(x, i, axis=1)
    (n, d), means, spreads = others.shape, others.mean(axis=0), others.std(axis=0)
    z = (others - means) / spreads

    def loss(w, penalty):
        fields = w[-1] + z @ (w[:d] - w[d:-1])
        errors = (expit(fields) - y) / n
        value = (np.logaddexp(0, fields) - y * fields).mean() + penalty * w[:-1].sum()
        return value, np.concatenate([errors @ z + penalty, penalty - errors @ z, [errors.sum()]])

    w, best = np.zeros(2 * d + 1), (math.inf,)
    for penalty in (1 + 1e-6) * np.abs(y @ z).max() / n * np.logspace(0, -4, 100)[:45]:
        bounds = [(0, None)] * 2 * d + [(None, None)]
        w = minimize(loss, w, (penalty,), jac=True, bounds=bounds, tol=1e-11).x
        slopes = (w[:d] - w[d:-1]) / spreads
        criterion = 2 * n * loss(w, 0)[0] + (slopes != 0).sum() * (math.log(n) + 2 * gamma * math.log(d))
        best = min(best, (criterion, w[-1] - slopes @ means, np.insert(slopes, i, 0)), key=lambda point: point[0])
    return best[1:]


def test_it_follows_the_definition_by_either_rule(draw):
    couplings = np.triu(np.random.default_rng(4).normal(0, 0.9, (5, 5)), 1)
    data = draw(dict.fromkeys("abcde", (0, 1)), lambda *x: np.array(x) @ couplings @ x - 0.3 * sum(x), 250)
    x, upper = np.column_stack(list(data.values())), np.triu_indices(5, 1)
    thresholds, slopes = map(np.array, zip(*(regression(x, i, 0.5) for i in range(5)), strict=True))
    means, both = ((slopes + slopes.T) / 2)[upper], (slopes * slopes.T != 0)[upper]
    assert 0 < both.sum() < np.count_nonzero(means)
    for rule, edges in ((None, means * both), ("or", means)):
        fit = compile_model(NETWORK, data).fit(select="nodewise", rule=rule, ebic_gamma=0.5)
        assert fit.theta == pytest.approx(np.append(thresholds, edges), abs=2e-3)
        assert np.array_equal(fit.theta[5:] == 0, edges == 0) and f"{(rule or 'and').upper()} rule" in fit.summary()


def test_spins_give_the_same_distribution_which_is_not_vouched_for(chain):
    bits, spins = (
        compile_model(NETWORK.replace("binary", c), chain).fit(select="nodewise") for c in ("binary", "spin")
    )
    assert spins.llf == pytest.approx(bits.llf) and spins.theta[5:] == pytest.approx(bits.theta[5:] / 4)
    with pytest.warns(LpsdslWarning, match="shrunken"):
        bits.query("a")


def test_a_pair_that_is_fixed_at_zero_is_no_predictor(chain):
    fit = compile_model(NETWORK + "fix J[a, b] = 0", chain).fit(select="nodewise")
    assert fit.params["J[a,b]"] == 0 and fit.params["b[a]"] > -0.5 and "of 9 edges" in fit.summary()


@quiet
def test_constant_rare_and_equal_columns_are_reported_or_finite(chain):
    data = {**chain, "never": np.zeros(2000, int), "once": np.arange(2000) == 0, "twin": chain["a"]}
    fit = compile_model(NETWORK, data).fit(select="nodewise")
    assert codes(fit) == ["rare-state", "no-finite-estimate"] and "once" in fit.warnings[0].message
    assert "with --select ebic" in fit.warnings[1].message
    assert fit.converged and 8 < fit.params["J[a,twin]"] < 30 and fit.params["J[b,c]"] < -1
    assert not any(value for name, value in fit.params.items() if name.endswith(("never]", "once]")) and name[0] == "J")


@quiet
def test_a_surveys_weights_count_by_their_shares_and_its_clusters_are_resampled(chain):
    plain = compile_model(NETWORK, chain).fit(select="nodewise")
    data = {**chain, "w": np.full(2000, 37.5), "town": np.arange(2000) // 40}
    model = compile_model(NETWORK, data, weights="w", cluster="town")
    fit = model.fit(select="nodewise", bootstrap=5, stability=10)
    assert fit.theta == pytest.approx(plain.theta, abs=1e-3) and fit.replicates.std(axis=0).max() > 0.01
    assert fit.centrality().stability["strength"] > 0.25


@quiet
@pytest.mark.parametrize("name", ["fit.json", "fit.npz"])
def test_a_whole_study_is_saved(chain, tmp_path, name):
    few = {label: column[:150] for label, column in chain.items()}
    fit = compile_model(NETWORK, few).fit(select="nodewise", rule="or", bootstrap=3, stability=10)
    fit.save(tmp_path / name)
    opened = load_fit(tmp_path / name)
    assert as_saved(opened) == as_saved(fit) and opened.summary() == fit.summary()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (NETWORK + "term T = order(3, x)", {}, "other than single variables and pairs"),
        (NETWORK.replace("binary", "0..2"), {}, "exactly two states"),
        (NETWORK + "prior J ~ normal(0, 1)", {}, "takes no prior"),
        (NETWORK + "fix J[a, b] = 1", {}, "other than 0"),
        (NETWORK + "term V = sum(x) == 3", {}, "a total"),
        ("visible x[*] : binary\nterm J = pairs(x)", {}, "lacks a free threshold"),
        ("visible x[*] : binary\nterm b = each(x)", {}, "no edges"),
        (NETWORK, {"method": "mle"}, "does not take --method"),
        (NETWORK, {"missing": "marginalize"}, "does not take --missing"),
        (NETWORK, {"start": np.zeros(15)}, "does not take --start"),
        (NETWORK, {"penalize": "J"}, "--penalize needs"),
        (NETWORK, {"select": "ebic", "rule": "or"}, "--rule needs --select nodewise"),
    ],
)
def test_what_it_cannot_serve_is_refused(chain, source, options, message):
    with pytest.raises(FitError, match=message):
        compile_model(source, chain).fit(**{"select": "nodewise", **options})
