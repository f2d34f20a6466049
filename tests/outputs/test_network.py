"""Links and their weights, against log odds ratios taken from ψ."""

from itertools import combinations, product

import numpy as np
import pytest

from lpsdsl import compile_model
from lpsdsl.symbolic.network import Network


def links(source, weights):
    structure = compile_model(source)._structure
    network = Network(structure)
    names = [tuple(structure.variables[v].label for v in scope if v >= 0) for scope in network.scopes]
    values = network.weigh(np.array(weights, float))
    return network, dict(zip(names, zip(values.tolist(), network.signed.tolist(), strict=True), strict=True))


def test_tied_and_indicator_terms_add_up_on_their_pairs():
    source = "visible a, b, c : spin\nterm K = a*b + b*c\nterm t = (a == 1) * (b == -1)"
    network, found = links(source, [0.5, 4.0])
    assert found == {("a",): (1, True), ("a", "b"): (-0.5, True), ("b",): (-1, True), ("b", "c"): (0.5, True)}
    assert network.strengths(network.weigh(np.array([0.5, 4.0]))).tolist() == [0.5, 1.0, 0.5]
    assert network.touched_by(np.array([True, False])).tolist() == [False, True, False, True]


def test_a_strength_leaves_out_covariates_whose_weights_depend_on_their_units():
    network, _ = links("visible a, b, c : spin\ngiven age : real\nterm J = a*b\nterm w = a*age + c*age", [-0.5, 40.0])
    assert network.strengths(network.weigh(np.array([-0.5, 40.0]))).tolist() == [0.5, 0.5, 0.0, 0.0]
    assert network.coupled.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("second", "states", "term"),
    [
        ("{w, x, y, z}", "wxyz", "all(a, b)"),
        ("spin", (-1, 1), "all(a, b)"),
        ("1..4", (1, 2, 3, 4), "a*b, (a == q) * (b == 3)"),
        ("{p, q, r}", "pqr", "a == b"),
        ("{w, x, y, z}", "wxyz", "(a == r) * (b == y)"),
    ],
)
def test_a_magnitude_is_the_root_mean_square_log_odds_ratio(second, states, term):
    source = f"visible a : {{p, q, r}}\nvisible b : {second}\nterm u = {term}"
    model = compile_model(source)
    theta = np.random.default_rng(0).normal(size=len(model.param_names))
    a, b = zip(*product("pqr", states), strict=True)
    psi = model.psi(theta, {"a": a, "b": b}).reshape(3, -1)
    ratios = [
        psi[i, k] - psi[i, m] - psi[j, k] + psi[j, m]
        for i, j in combinations(range(3), 2)
        for k, m in combinations(range(len(states)), 2)
    ]
    assert links(source, theta)[1]["a", "b"] == (pytest.approx(np.sqrt(np.mean(np.square(ratios)))), False)


def test_given_variables_link_only_to_others():
    source = "given age : real\ngiven g : spin\nvisible x : spin\nterm s = age*x\nterm t = (g == 1)*(x == 1)"
    assert links(source, [-2, 4])[1] == {("age", "x"): (-2, True), ("g", "x"): (1, True), ("x",): (1, True)}


def test_one_product_of_many_categorical_variables_needs_no_table():
    source = "visible x[40] : {p, q, r}\nterm t = " + " * ".join(f"(x[{i}] == q)" for i in range(1, 41))
    ((magnitude, signed),) = links(source, [-1])[1].values()
    assert (magnitude, signed) == (pytest.approx((2 / 3) ** 20), False)
