"""Annealing and tempering, on models that are too large to sum and on small ones treated as if they were."""

import math
from itertools import product

import numpy as np
import pytest
from inference.small_models import KINDS, columns_of, random_rows
from inference.test_gibbs import agrees
from scipy.special import gammaln, logsumexp, softmax

from lpsdsl import LpsdslWarning, ModelError, compile_model
from lpsdsl.budget import SAMPLED, limited
from lpsdsl.inference.evidence import blank
from lpsdsl.inference.log_sums import annealed
from lpsdsl.sampling.settling import settle

pytestmark = pytest.mark.filterwarnings("error")
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def ferromagnet(size=60, coupling=1.8, field=0.01):
    """The distribution, and the log weight of each number of spins that are up."""
    model = compile_model(f"visible s[{size}] : spin\nterm h = sum(s)\nterm J = sum(pairs(s))")
    up = np.arange(size + 1)
    total = 2 * up - size
    logs = log_choose(size, up) + field * total + coupling / size * (total**2 - size) / 2
    return model.with_params([field, coupling / size]), logs


def spin_glass():
    """An 8 × 8 glass, with its log Z by transfer matrices."""
    model = compile_model("visible s[8, 8] : spin\nterm b = each(s)\nterm J = grid(s)")
    rng = np.random.default_rng(0)
    theta = {name: rng.normal(0, 0.2 if name[0] == "b" else 1) for name in model.param_names}
    rows, logs = np.array(list(product((-1, 1), repeat=8))), np.zeros(256)
    for r in range(1, 9):
        if r > 1:
            down = [theta[f"J[s{r - 1}_{c},s{r}_{c}]"] for c in range(1, 9)]
            logs = logsumexp(logs[:, None] + (rows * down) @ rows.T, axis=0)
        logs = logs + rows @ [theta[f"b[s{r}_{c}]"] for c in range(1, 9)]
        logs = logs + (rows[:, :-1] * rows[:, 1:]) @ [theta[f"J[s{r}_{c},s{r}_{c + 1}]"] for c in range(1, 8)]
    return model.with_params(theta), logsumexp(logs)


def restricted_machine():
    """30 visible and 10 hidden units, with its log Z by a sum over the hidden layer."""
    model = compile_model("visible x[30] : spin\nhidden h[10] : spin\nterm b = each(x, h)\nterm W = cross(x, h)")
    theta = np.random.default_rng(0).normal(0, 0.3, 340)
    hidden = np.array(list(product((-1, 1), repeat=10)))
    fields = theta[:30] + hidden @ theta[40:].reshape(30, 10).T
    return model.with_params(theta), logsumexp(hidden @ theta[30:40] + np.logaddexp(fields, -fields).sum(axis=1))


def test_log_z_of_a_ferromagnet_with_unequal_modes():
    truth, logs = ferromagnet()
    estimate = truth.log_z()
    assert not estimate.exact
    assert abs(estimate - logsumexp(logs)) < min(0.1, 3 * estimate.se)


def test_samples_of_a_ferromagnet_have_its_modes_in_proportion():
    truth, logs = ferromagnet()
    up, chances = (truth.sample(2000, seed=1, thin=12).to_numpy() > 0).sum(axis=1), softmax(logs)
    assert 0.7 < chances[31:].sum() < 0.8
    assert (up > 30).mean() == pytest.approx(chances[31:].sum(), abs=0.03)
    assert np.abs(up - 30).mean() == pytest.approx(chances @ np.abs(np.arange(61) - 30), abs=0.15)


@pytest.mark.parametrize("build", [spin_glass, restricted_machine])
def test_log_z_and_moments(build):
    truth, log_z = build()
    assert truth.log_z() == pytest.approx(log_z)
    with limited(**SAMPLED):
        estimate, rows = truth.log_z(), truth.sample(1000, seed=1)
    assert 0 < estimate.se < 0.06 and abs(estimate - log_z) < 3 * estimate.se
    gaps = truth.residuals(rows).statistics["residual"].to_numpy()
    assert np.abs(gaps).max() < 4.5 and gaps.std() < 1.4


def needle(height):
    """One state of 2^27 is higher than the others, and nothing leads there."""
    product = " * ".join(f"x[{i}]" for i in range(1, 28))
    return compile_model(f"visible x[27] : binary\nterm t = {product}").with_params([height])


def test_every_question_gives_a_narrow_mode_its_mass():
    truth = needle(27 * math.log(2))
    assert truth.log_z() == pytest.approx(28 * math.log(2), abs=0.03)
    assert truth.sample(4000, seed=0).to_numpy().all(axis=1).mean() == pytest.approx(0.5, abs=0.03)
    assert truth.entropy().bits == pytest.approx(14.5, abs=0.4)
    assert truth.residuals(np.ones((1, 27), int)).statistics["fitted"][0] == pytest.approx(0.5, abs=0.02)
    with limited(**SAMPLED):
        assert truth.query("x1")["probability"][1] == pytest.approx(0.75, abs=0.015)


def test_annealing_warns_of_a_mode_that_it_missed():
    kernels = needle(23.0).model._kernels
    sums = annealed(kernels, np.array([23.0]), blank(kernels), np.random.default_rng(0))
    assert sums.values[0] == pytest.approx(23 - 4.3, abs=0.1) and "at least 4.3" in sums.warnings[0].message


def test_chains_that_disagree_warn(limit):
    limit(seconds=0)
    with pytest.warns(LpsdslWarning, match="poor-mixing.*still disagree"):
        ferromagnet(30, coupling=3)[0].sample(8, seed=0)


def test_a_short_burn_in_warns():
    with pytest.warns(LpsdslWarning, match="poor-mixing.*burn-in of 1 "):
        KINDS["spins"].distribution().sample(10, seed=0, burn_in=1)


@each_kind
@pytest.mark.parametrize("chains", [None, 100], ids=["exact", "tempered"])
def test_samples_follow_the_conditional_distribution(kind, chains):
    truth, held = kind.distribution(), {"a": kind.visible["a"][1]}
    rows = truth.sample(6001, seed=0, given=kind.given | held, with_hidden=bool(kind.hidden), chains=chains)
    assert len(rows) == 6001
    counts = {tuple(row[:-1]): row[-1] for row in rows.group_by(*kind.domains).len().rows()}
    observed = np.array([counts.get(tuple(s[label] for label in kind.domains), 0) for s in kind.states(**held)])
    expected = 6001 * kind.weights(truth, **held) / kind.weights(truth, **held).sum()
    assert observed.sum() == 6001
    assert np.abs((observed - expected) / np.sqrt(expected)).max() < 4


@pytest.mark.parametrize("chains", [None, 64], ids=["exact", "tempered"])
def test_a_table_of_given_values_is_used_in_order(chains):
    kind = KINDS["given"]
    truth, table = kind.distribution(scale=1.5), {"age": [2.0, -1.0, 2.0, 0.5], "sex": ["m", "f", "m", "m"]}
    rows = truth.sample(8000, seed=0, given=table, chains=chains)
    assert rows["age"].to_list() == 2000 * table["age"] and rows["sex"].to_list() == 2000 * table["sex"]
    for place, label in product(range(4), "abc"):
        chance = kind.chance(truth, {label: 1}, age=table["age"][place], sex=table["sex"][place])
        assert rows[label][place::4].mean() == pytest.approx(chance, abs=0.04)
    assert len(truth.sample(given=table)) == 4


@pytest.mark.parametrize("name", ["categorical and integer", "latent classes", "given"])
def test_sampled_answers_lie_within_their_errors(name, limit):
    kind = KINDS[name]
    truth, data = kind.distribution(), columns_of(random_rows(kind, 12, 4, gaps=0.3))
    other = kind.distribution(1)

    def answers():
        return (
            (truth.log_z(kind.given), truth.score(data), truth.kl(other, kind.given)),
            truth.query("a", "c", given=kind.given),
            truth.residuals(data),
            truth.predict(data),
        )

    numbers, table, gaps, predicted = answers()
    limit()
    limit(draws=0.15)
    drawn_numbers, drawn_table, drawn_gaps, drawn = answers()
    for exact, estimate in zip(numbers, drawn_numbers, strict=True):
        assert not estimate.exact and abs(estimate - exact) < 4 * estimate.se < 0.2
    assert ((drawn_table["probability"] - table["probability"]).abs() < 4 * drawn_table["se"]).all()
    statistics = drawn_gaps.statistics
    assert not drawn_gaps.exact
    assert ((statistics["fitted"] - gaps.statistics["fitted"]).abs() < 4.5 * statistics["fitted_se"]).all()
    assert statistics["observed"].to_numpy() == pytest.approx(gaps.statistics["observed"].to_numpy(), abs=0.05)
    for column in (name for name in predicted.columns if "=" in name):
        assert ((drawn[column] - predicted[column]).abs() < 0.01 + 5 * drawn["se"]).all()


def test_entangled_hidden_variables_are_sampled_but_not_scored(limit):
    source = "visible a : spin\nhidden h[30] : spin\nterm b = sum(h)\nterm W = a * h[1]\nterm L = sum(pairs(h))"
    truth = compile_model(source).with_params([0.1, 1.0, 0.02])
    limit(draws=0.2)
    total = 2 * np.arange(31) - 30
    logs = log_choose(30, np.arange(31)) + 0.1 * total + 0.01 * (total**2 - 30)
    mean = softmax(logs) @ total / 30
    assert truth.sample(2000, seed=0)["a"].mean() == pytest.approx(math.tanh(1) * mean, abs=0.08)
    posterior = (1 + mean) * math.e / ((1 + mean) * math.e + (1 - mean) / math.e)
    assert truth.predict({"a": [1]})["h1=1"][0] == pytest.approx(posterior, abs=0.015)
    fitted = truth.residuals({"a": [1]}).statistics["fitted"][0]
    assert fitted == pytest.approx(30 * mean, abs=0.5)
    with pytest.raises(ModelError, match="too entangled"):
        truth.score({"a": [1]})


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if not kind.hidden])
def test_sampling_and_fitting_again_recovers_the_weights(name):
    kind = KINDS[name]
    truth, table = kind.distribution(), columns_of(random_rows(kind, 500, 5)) if kind.given else None
    fit = truth.model.fit(truth.sample(50_000, seed=0, given=table), "mle")
    errors = np.array([fit.bse[name] for name in truth.model.param_names])
    assert (np.abs(fit.theta - truth.theta) < 4 * errors).all() and errors.max() < 0.1


@pytest.mark.parametrize("hidden", ["spin", "categorical(2)"])
def test_sampling_and_fitting_again_recovers_hidden_weights_up_to_their_labels(hidden):
    model = compile_model(f"visible x[6] : spin\nhidden h : {hidden}\nterm b = each(x, h)\nterm W = cross(x, h)")
    truth = model.with_params([0.3, -0.2, 0, 0.1, 0.4, -0.3, 0.2, 0.9, -0.7, 0.8, 0.6, -1.0, 0.7])
    fit = model.fit(truth.sample(50_000, seed=0), "mle")
    assert fit.theta[7:] * np.sign(fit.theta[7]) == pytest.approx(truth.theta[7:], abs=0.06)
    assert truth.kl(fit) < 4e-4


def test_sampled_predictions_are_closer_than_counted_draws_and_keep_observed_cells(limit):
    model = compile_model("visible x[12] : spin\nterm b = each(x)\nterm J = pairs(x)")
    theta = np.random.default_rng(0).normal(0, 0.05, 78)
    rows = np.full((2, 12), np.nan)
    rows[0, 0], rows[1, 1] = 1, -1
    exact = model.with_params(theta).predict(rows)
    limit()
    limit(draws=1 / 40)
    drawn = model.with_params(theta).predict(rows)
    chances = [name for name in exact.columns if "=" in name]
    # Counting 800 draws a row would err by 0.018.
    assert np.abs(drawn[chances].to_numpy() - exact[chances].to_numpy()).max() < 4 * drawn["se"].min() < 0.04
    assert (drawn["x1=1"][0], drawn["x2=1"][1]) == (1, 0)


@pytest.mark.parametrize("name", ["tied and fixed", "latent classes", "given"])
@pytest.mark.parametrize("temperature", [0.5, 2])
def test_rows_at_a_temperature_follow_a_power_of_the_visible_distribution(name, temperature):
    kind = KINDS[name]
    truth, cells = kind.distribution(scale=1), list(product(*kind.visible.values()))
    chances = np.array([kind.chance(truth, dict(zip(kind.visible, cell, strict=True))) for cell in cells])
    rows = truth.sample(8_000, seed=0, given=kind.given, temperature=temperature)
    counts = {tuple(row[:-1]): row[-1] for row in rows.group_by(*kind.visible).len().rows()}
    assert agrees(np.array([counts.get(cell, 0) for cell in cells]), chances ** (1 / temperature))


def test_a_potts_lattice_at_its_transition_has_the_exact_energies(limit):
    source = """visible s[3, 3] : categorical(4)
    term K = sum((s[i, j] == s[i, j + 1]) + (s[j, i] == s[j + 1, i]) for i in 1..3 for j in 1..2)"""

    def bonds(rows):
        grids = rows.reshape(-1, 3, 3)
        return sum((np.diff(grids, axis=axis) == 0).sum(axis=(1, 2)) for axis in (1, 2))

    limit()
    rows = compile_model(source).with_params([1.5]).sample(4_000, seed=0).to_numpy().astype(int)
    ways = np.bincount(bonds(np.indices((4,) * 9, np.int8).reshape(9, -1).T))
    assert agrees(np.bincount(bonds(rows), minlength=13), ways * np.exp(1.5 * np.arange(13)))


def test_chains_obey_a_rule_on_a_real_covariate(limit):
    source = "given age : real\nvisible a, b : binary\nterm t = a, b, a * b\nrequire a == 0 or age > 18"
    truth, ages = compile_model(source).with_params([0.5, -0.5, 1.0]), {"age": [10.0, 30.0]}
    exact = truth.predict(ages)["a=1"].to_numpy()
    limit()
    assert truth.sample(4_000, seed=0, given=ages)["a"].to_numpy().reshape(-1, 2).mean(axis=0) == pytest.approx(
        exact, abs=0.03
    )
    assert exact[0] == pytest.approx(0, abs=1e-12)


def test_more_rows_than_chains_are_settled_after_a_pilot():
    kernels = compile_model("visible x[3] : binary\nterm b = each(x)")._kernels
    settled = settle(kernels, np.ones(3), blank(kernels, 5_000), np.random.default_rng(0))
    for chains in (settled.near, settled.far):
        assert len(chains) == 5_000 and chains.states.mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.015)
