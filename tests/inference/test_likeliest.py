"""The likeliest rows, against a list of all rows."""

import itertools
import json

import numpy as np
import pytest
from scipy.special import logsumexp

from lpsdsl import FitError, compile_model
from lpsdsl.budget import SAMPLED, limited

MODELS = {
    "dense": "visible x[8] : spin\nterm b = each(x)\nterm J = pairs(x)",
    "a chain of levels": "visible x[6] : categorical(3)\nterm b = each(x)\nterm J[i] = x[i] * x[i + 1] for i in 1..5",
    "independent": "visible x[7] : binary\nterm b = each(x)",
    "totals and a rule": "visible x[13] : binary\nterm b = each(x)\nterm V[k] = sum(x) == k for k in 4..6"
    "\nrequire sum(x) <= 6",
    "hidden": "visible x[7] : binary\nhidden h[3] : spin\nterm b = each(x, h)\nterm W = cross(x, h)",
}


def ranked(model, theta):
    variables = [v for v in model._structure.variables if v.role == "visible"]
    rows = np.array(list(itertools.product(*(map(int, v.state_names) for v in variables))))
    rows = rows[rows.sum(axis=1) <= 6] if model._structure.rules else rows
    return rows, model.psi(theta, rows)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_rows_are_the_top_of_the_list(name, sampled):
    model = compile_model(MODELS[name])
    theta = np.random.default_rng(1).normal(size=len(model.param_names))
    rows, values = ranked(model, theta)
    order = np.argsort(-np.where(rows[:, 1] == 1, values, -np.inf))[:6]
    with limited(**({"listed_rows": 0} if name == "hidden" else SAMPLED) if sampled else {}):
        best = model.with_params(theta).query(most_likely=6, given={"x2": 1})
    assert best.drop("log_weight", "exact").to_numpy().tolist() == rows[order].tolist()
    assert best["log_weight"].to_list() == pytest.approx(values[order]) and best["exact"][0] != sampled


def test_named_variables_are_maximised_with_the_others_summed_out():
    model = compile_model(MODELS["dense"])
    theta = np.random.default_rng(2).normal(size=36)
    rows, values = ranked(model, theta)
    sums = [logsumexp(values[(rows[:, :2] == pair).all(axis=1)]) for pair in itertools.product((-1, 1), repeat=2)]
    assert model.with_params(theta).query("x1", "x2", most_likely=9)["log_weight"].to_list() == pytest.approx(
        sorted(sums)[::-1]
    )
    with pytest.raises(FitError, match="both asked for and given"):
        model.with_params(theta).query("x1", most_likely=1, given={"x1": 1})


@pytest.mark.parametrize(("side", "exact"), [(6, True), (20, False)])
def test_a_ferromagnet_has_two_ground_states(scratch, command, side, exact):
    (scratch / "m.bm").write_text(f"visible s[{side}, {side}] : spin\nterm J = sum(torus(s))\nfix J = 0.3")
    command("sample", "m.bm", "-n", 1, "--save-truth", "t.json")
    result = json.loads(command("query", "t.json", "--most-likely", 3, "--json").out)
    energies = [row["log_weight"] / 0.3 for row in result["rows"]]
    assert result["exact"] == exact and energies == pytest.approx(np.array([0, 0, -8]) + 2 * side**2)
