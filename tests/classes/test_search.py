"""The quick likelihood of a class model, the search among its maxima, and the relabelling of hidden states."""

from dataclasses import replace

import numpy as np
import pytest
from class_models import drawn, model
from fits import quiet

from lpsdsl import compile_model
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.driver import fit_dataset
from lpsdsl.fitting.hidden.order import Aligner
from lpsdsl.fitting.options import FitOptions
from lpsdsl.inference.evidence import by_open_cells
from lpsdsl.latent.mixture import Mixture
from lpsdsl.latent.relabelling import relabelled
from lpsdsl.patterns import MISSING, Rows

HEAD = "visible a, b : binary\nvisible s : 1..3\nvisible c : {u, v, w}\ngiven z : spin\n"
TERMS = "term m = each(a, b, s, c, k)\nterm W = cross({a, b, s, c}, k)\nterm D = a * b, a * b * k, s * z, k * z"


def random_rows(kernels, rng, count=40):
    states = rng.integers(kernels.sizes, size=(count, len(kernels.sizes)))
    states[:, kernels.visible] = np.where(rng.random((count, 4)) < 0.3, MISSING, states[:, kernels.visible])
    states[:, kernels.hidden] = MISSING
    return Rows(states)


@pytest.mark.parametrize("memory", [0, 1])
@pytest.mark.parametrize(
    "terms", [TERMS, TERMS + "\nterm T = (a + b) * (c == v)\nfix m[a] = 0.5"], ids=["free", "tied"]
)
def test_the_mixture_agrees_with_the_general_sum(terms, memory, limit):
    limit(memory=memory)
    kernels, rng = compile_model(f"{HEAD}hidden k : categorical(3)\n{terms}")._kernels, np.random.default_rng(0)
    rows, (theta, direction), weights = random_rows(kernels, rng), rng.normal(size=(2, kernels.size)), rng.random(40)
    quick, curvature = Mixture.of(kernels, rows).at(theta), 0
    for own, marginal in by_open_cells(kernels, rows):
        general = marginal.on(rows.take(own)).at(theta)
        assert quick.values[own] == pytest.approx(general.values)
        assert quick.whole_jacobian()[:, own] == pytest.approx(general.whole_jacobian())
        curvature += general.curvature_matrix(weights[own])
    assert quick.curvature_matrix(weights) == pytest.approx(curvature, abs=1e-10)
    assert quick.curvature(weights, direction) == pytest.approx(curvature @ direction)
    assert quick.pull(weights) == pytest.approx(quick.whole_jacobian() @ weights)


@pytest.mark.parametrize("domain", ["categorical(3)", "binary", "spin"])
def test_relabelling_keeps_the_distribution(domain):
    compiled = compile_model(f"{HEAD}hidden k : {domain}\n{TERMS}")
    kernels, theta = compiled._kernels, np.random.default_rng(1).normal(size=len(compiled.param_names))
    k = int(kernels.hidden[0])
    order = np.roll(np.arange(kernels.sizes[k]), 1)
    before, after = (
        compiled.with_params(at).query("k", "a", "b", "s", "c", given={"z": 1})["probability"].to_numpy()
        for at in (theta, relabelled(kernels, theta, {k: (k, order)}))
    )
    assert after.reshape(len(order), -1) == pytest.approx(before.reshape(len(order), -1)[order])


@quiet
def test_labels_stay_where_the_model_gives_them_a_meaning():
    fit = model(drawn(400), 2, 'fix W["q1", class=2] = 2.8').fit()
    assert fit.query("class")["probability"][0] < 0.5 and fit.classes().shares["class"].to_list() == ["2", "1"]


def test_a_replicate_with_swapped_labels_is_matched_to_the_fit():
    compiled = model(drawn(300))
    theta, kernels = compiled.fit().theta, compiled._kernels
    swapped, flags = relabelled(kernels, theta, {5: (5, np.array([1, 0]))}), np.arange(11) == np.array([[6], [-1]])
    aligned, moved = Aligner(Sample(kernels, compiled._compiled.dataset.patterns), theta)(swapped, flags)
    assert aligned == pytest.approx(theta) and np.argwhere(moved).tolist() == [[0, 0], [0, 6]]


@quiet
def test_replicates_that_select_from_random_starts_are_aligned():
    source = "visible x[*] : spin\nhidden h : spin\nterm b = each(x)\nterm W = cross(x, h)"
    fit = compile_model(source, drawn(400)).fit(select="ebic", bootstrap=6, restarts=1)
    assert (np.sign(fit.replicates[:, 5:]) == np.sign(fit.theta[5:])).all()


@quiet
def test_the_search_goes_on_until_the_best_value_is_reached_twice():
    def spoiling(climb, batches):
        """A mapper under which each start of a round but the first ends at a higher value."""
        runs = [run for batch in batches for run in climb(batch)]
        return [[replace(run, value=run.value + i) for i, run in enumerate(runs)]]

    rng = np.random.default_rng(0)
    rows = (rng.random((8_000, 14)) < 0.3) ^ rng.integers(2, size=(8_000, 1))
    source = "visible x[*] : binary\nhidden c : binary\nterm b = each(x, c)\nterm W = cross(x, c)"
    compiled = compile_model(source, rows)._compiled
    twice, once = (
        fit_dataset(compiled.kernels, compiled.dataset, FitOptions(restarts=restarts), None, spoiling)
        for restarts in (None, 30)
    )
    assert (twice.starts, twice.reached, twice.warnings) == (40, 2, ())
    assert (once.starts, once.reached, once.warnings[0].code) == (30, 1, "local-maximum")


@quiet
def test_a_start_on_the_boundary_does_not_hold_the_fit_there():
    compiled = model(drawn(300), 2)
    best = compiled.fit()
    assert compiled.fit(start=best.theta + 36 * (np.arange(11) == 0)).llf == pytest.approx(best.llf)
