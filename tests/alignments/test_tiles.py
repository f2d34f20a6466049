"""The fit by tiles, against Newton's method and against pseudo-likelihood written out."""

import numpy as np
import pytest
from fits import quiet
from threadpoolctl import threadpool_limits

from lpsdsl import FitError, compile_model
from lpsdsl.compiler.predictors import Predictors
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.descent import can_descend, descended
from lpsdsl.fitting.options import FitOptions
from lpsdsl.patterns import MISSING, Rows

PAIRS = "\nterm h = each(s)\nterm J = pairs(s)\nprior h ~ normal(0.1, 2)\nprior J ~ normal(0, 0.5)"


def skewed(rows, sites, levels):
    rng = np.random.default_rng(0)
    states = np.minimum(rng.geometric(0.4, (rows, sites)), levels)
    states[::2, 1] = states[::2, 0]
    return states


def bound(source, data):
    model = compile_model(source, data)
    sample = Sample(model._kernels, model._compiled.dataset.patterns)
    return model, sample, Penalty.of(sample)


@pytest.mark.parametrize("domain", ["potts(30)", "categorical(30)", "potts(3)"])
def test_predictors_multiply_as_the_one_hot_rows_do(domain):
    _, sample, _ = bound(f"visible s[4] : {domain}" + PAIRS, skewed(200, 4, 30 if "30" in domain else 3))
    columns, states, rng = sample.kernels.columns, sample.patterns.rows.states.copy(), np.random.default_rng(1)
    states[rng.random(states.shape) < [0, 0.1, 0.7, 0]] = MISSING
    whole = columns.evaluate(Rows(states))
    whole[:-1] *= states.T[columns.owners] != MISSING
    predictors, matrix, by_row = Predictors.of(columns, Rows(states), float), rng.random((len(whole), 3)), whole[:3]
    assert predictors.times(matrix) == pytest.approx(matrix.T @ whole)
    assert predictors.pull(by_row) == pytest.approx(whole @ by_row.T)


@pytest.mark.parametrize(
    "source",
    [
        "visible s[4] : potts(3)" + PAIRS,
        "visible s[4] : categorical(3)\nterm h = each(s)\nterm J = pairs(s)\nprior J ~ normal(0, 1)",
        "visible s[4] : 1..3" + PAIRS + "\nfix J[s1, s2] = 0.3",
        "visible s[3] : potts(3)\ngiven z : real\nterm W = cross(s, z)\nprior W ~ normal(0, 1)" + PAIRS,
    ],
    ids=["potts", "free main effects", "scores and a fixed weight", "a covariate"],
)
def test_descent_ends_where_the_gradient_of_the_general_risk_vanishes(source, limit):
    limit(memory=0.05)
    model, sample, penalty = bound(source, skewed(600, 4, 3))
    assert can_descend(sample, penalty)
    solution = descended(sample, penalty, None, FitOptions())
    risk, gradient = model.objective(method="pl").risk_and_gradient(solution.theta)
    assert solution.converged and solution.value == pytest.approx(risk + penalty.value(solution.theta), rel=1e-12)
    assert np.abs(gradient + penalty.precision * (solution.theta - penalty.centre)).max() < 1e-5


def test_a_model_that_may_have_no_finite_minimum_is_left_to_newton():
    plain = "visible s[3] : categorical(4)\nterm h = each(s)\nterm J = pairs(s)\n"
    for prior, levels in [("", 4), ("prior J ~ laplace(0, 1)", 4), ("prior J ~ normal(0, 1)", 3)]:
        assert not can_descend(*bound(plain + prior, skewed(100, 3, levels))[1:])


def test_an_early_stop_is_within_its_bound_on_any_number_of_threads():
    _, sample, penalty = bound("visible s[8] : potts(21)" + PAIRS, skewed(100, 8, 21))
    with threadpool_limits(2):
        rough = descended(sample, penalty, None, FitOptions())
    with threadpool_limits(1):
        assert np.array_equal(rough.theta, descended(sample, penalty, None, FitOptions()).theta)
    best = descended(sample, penalty, rough.theta, FitOptions(tol=1e-10))
    assert rough.converged and 0 < rough.value / best.value - 1 < 5e-10 * len(best.theta)
    assert not descended(sample, penalty, None, FitOptions(max_iter=2)).converged


def test_extreme_weights_do_not_overflow_single_precision():
    _, sample, penalty = bound("visible s[3] : potts(3)" + PAIRS, skewed(60, 3, 3))
    far = 60 * np.random.default_rng(0).standard_normal(sample.kernels.size)
    near, back = (descended(sample, penalty, start, FitOptions()) for start in (None, far))
    assert back.theta == pytest.approx(near.theta, abs=1e-4)


@pytest.fixture
def gapped(tmp_path):
    sequences = ["".join("A-CGU"[state - 1] for state in row) for row in skewed(40, 3, 5)]
    sequences = [sequence for sequence in sequences if sequence != "---"]
    (tmp_path / "rna.fasta").write_text("".join(f">s{i}\n{each}\n" for i, each in enumerate(sequences)))
    return sequences, compile_model("visible s[*] : rna" + PAIRS, tmp_path / "rna.fasta", ignore_gaps=True)


@quiet
def test_an_ignored_gap_is_neither_predicted_nor_a_predictor(gapped):
    sequences, model = gapped

    def objective(weights):
        def field(row, i, letter):
            own = f"s{i + 1}={letter}"
            others = ((j, f"s{j + 1}={row[j]}") for j in range(3) if j != i and row[j] != "-")
            return weights[f"h[{own}]"] + sum(weights[f"J[{own},{o}]" if i < j else f"J[{o},{own}]"] for j, o in others)

        cells = [(row, i) for row in sequences for i in range(3) if row[i] != "-"]
        loss = sum(np.logaddexp.reduce([field(r, i, a) for a in "ACGU"]) - field(r, i, r[i]) for r, i in cells)
        return loss + sum((w - 0.1) ** 2 / 8 if name[0] == "h" else 2 * w**2 for name, w in weights.items())

    fit = model.fit()
    assert (fit.method, fit.nobs, fit.llf) == ("pl", len(sequences), None) and "summed out" not in fit.summary()
    for name in list(fit.params)[::7]:
        up, down = (objective(fit.params | {name: fit.params[name] + step}) for step in (1e-4, -1e-4))
        assert abs(up - down) / 2e-4 < 1e-3


@pytest.mark.parametrize("options", [{"method": "mle"}, {"method": "rm"}, {"select": "ebic"}, {"missing": "drop"}])
def test_what_would_take_a_gap_for_a_missing_cell_is_refused(gapped, options):
    with pytest.raises(FitError, match="--ignore-gaps"):
        gapped[1].fit(**options)


def test_a_fit_that_memory_cannot_hold_is_refused_with_the_figure(monkeypatch):
    model = compile_model("visible s[30] : potts(60)" + PAIRS, skewed(5, 30, 60))
    monkeypatch.setattr("lpsdsl.parallel.memory.free_memory", lambda: 1e8)
    with pytest.raises(FitError, match=r"would need about 0\.\d GB of memory, and 0\.1 GB are free"):
        model.fit(tol=1e-8)
